"""What the charts show, and their export as SVG and PDF."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge._core import MEAN, RATE, InputError, Measure
from judge._render import charts as package
from judge._render.charts import export
from judge._render.charts.data import charts
from judge._render.summary import SummaryTables
from judge._runs.spec import Grouping
from judge._scores.scores import Scores
from judge._scores.summary import Summary


def study(rows, *by, scale=(1, 5), is_stub=False):
    """`rows` are records with a `score`; None is a failure."""
    measure, grouping = Measure("m", (MEAN, RATE), "lower", scale, is_stub=is_stub), Grouping(by, "none")
    table = Scores([measure], grouping)
    for row in rows:
        value = row["score"]
        score = {"status": "failed" if value is None else "ok", "value": value}
        table.add(
            {
                "id": "1",
                "record": row,
                "scores": {"m": score | {"flag": None if value is None else value >= 3}},
            }
        )
    return Summary.of(table, ""), table


def crossed(systems=("a", "b"), levels=(1, 2, 10)):
    return [{"system": s, "level": level, "score": v} for s in systems for level in levels for v in (1, 2, 5)]


@pytest.mark.parametrize("by", [("system", "level"), ("level", "system")])
def test_levels_run_along_the_axis_with_the_summarys_figures(by):
    figures, table = study(crossed(), *by)
    chart = charts(figures, table)[0]
    assert (chart["kind"], chart["places"]) == ("curve", ["1", "2", "10"])
    assert [series["name"] for series in chart["series"]] == ["a", "b"]
    point = chart["series"][0]["points"][0]
    row = next(row for row in figures.rows if row["group"])
    assert (point["low"], point["value"], point["high"]) == (row["low"], pytest.approx(8 / 3), row["high"])


@pytest.mark.parametrize(
    ("field", "values", "kind"),
    [
        ("system", ["gpt4", "gpt5"], "dots"),
        ("level", ["low", "high"], "dots"),
        ("level", ["L1", "L2"], "curve"),
        ("level", [1], "dots"),
        ("heat", [0.5, 1, None], "curve"),
    ],
)
def test_only_ordered_groups_are_joined_by_a_line(field, values, kind):
    assert charts(*study([{field: value, "score": 2} for value in values], field))[0]["kind"] == kind


def test_a_note_names_the_groups_that_it_is_about():
    rows = [{"level": level, "score": n} for level, size in enumerate([1, 3, 1]) for n in range(size)]
    assert (
        "mean (level 0 and level 2): one record gives"
        in SummaryTables(study(rows, "level")[0]).result().format()
    )


def test_what_is_not_drawn_is_said():
    rows = [*crossed(systems=map(str, range(13))), {"system": "0", "level": 1, "score": None}]
    chart = charts(*study(rows, "system", "level"))[0]
    assert chart["notes"] == [
        "Only the first 12 series are drawn.",
        "Failed judgments are left out: 1, in system 0, level 1.",
    ]
    assert charts(*study([{"level": 1, "score": None}], "level")) == []


@given(st.lists(st.floats(-1e99, 1e99) | st.integers(0, 12), min_size=1, max_size=20))
def test_a_distribution_counts_every_score_once(scores):
    for chart in charts(*study([{"score": score} for score in scores], scale=None)):
        [series] = chart["series"]
        assert sum(series["counts"]) == len(scores) and len(series["counts"]) == len(chart["places"]) <= 13


def test_a_scales_unused_scores_keep_their_place():
    [chart] = charts(*study([{"score": score} for score in (2, 2, 4)]))
    assert (chart["places"], chart["series"][0]["counts"]) == (list("12345"), [0, 2, 0, 1, 0])


@pytest.mark.parametrize("by", [("system", "level"), ("level", "file", "system"), ("system",)])
def test_exports_are_vectors_in_which_text_stays_text(by):
    names = ("$a^$ <b>&", "_hidden", "bell\x07")
    paths = export(*study(crossed(names), *by, is_stub=True), Path("new/folder"))
    stems = ("m-mean", "m-rate", "m-distribution")
    assert [path.name for path in paths] == [f"{stem}.{end}" for stem in stems for end in ("svg", "pdf")]
    [sheet] = pypdf.PdfReader(paths[1]).pages
    assert not sheet.images and b"/Type3" not in paths[1].read_bytes()
    for text in ("".join(ElementTree.parse(paths[0]).getroot().itertext()), sheet.extract_text()):
        assert all(name in text for name in ("$a^$ <b>&", "_hidden", r"bell\x07", "STUB"))


def test_exports_are_the_same_bytes_each_time():
    first, second = (export(*study([{"score": 2}]), Path(name)) for name in "ab")
    assert first and [path.read_bytes() for path in first] == [path.read_bytes() for path in second]


def test_a_missing_extra_or_a_bad_folder_names_the_way_out(monkeypatch):
    Path("taken").touch()
    with pytest.raises(InputError, match="Name another folder"):
        export(*study(crossed()), Path("taken"))
    monkeypatch.delattr(package, "paper")
    monkeypatch.setitem(sys.modules, "judge._render.charts.paper", None)
    with pytest.raises(InputError, match=r"\.\[charts\]"):
        export(*study(crossed()), Path("out"))


def test_means_of_a_few_votes_get_a_bar_each():
    [chart] = charts(*study([{"score": score} for score in (4 / 3, 5 / 3, 5)]))
    counted = dict(zip(chart["places"], chart["series"][0]["counts"], strict=True))
    assert len(counted) == 13 and [name for name in counted if counted[name]] == ["1.33", "1.67", "5"]
