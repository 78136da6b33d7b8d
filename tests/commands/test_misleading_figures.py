"""Figures that were right in their arithmetic and wrong in what they told the reader."""

import csv
from pathlib import Path

import pytest

import judge
from judge._scores.levels import has_order

X = "column,name=x"
WORDS = [
    {"level": level, "x": k + i / 20} for k, level in enumerate(["low", "medium", "high"]) for i in range(20)
]


def test_levels_in_words_have_a_trend_only_in_a_given_order(cli):
    out = cli.run(WORDS, "-r", X, "--by", "level").out
    assert "--levels" in out
    assert "from level" not in out
    ordered = judge.report("run", levels=["LOW", "medium", "high"])
    assert [row["group"].get("level") for row in ordered.rows] == [None, "low", "medium", "high"]
    assert [(row["shape"], row["last"]) for row in ordered.details["levels"]] == [("rising", "high")]
    assert "levels" not in judge.report("run", levels="low,high").details
    assert "--by level" in cli("report", "run", "--by", "none", "--levels", "a,b", code=2).err
    assert "once" in cli("report", "run", "--levels", "low,low", code=2).err


def test_a_run_keeps_its_order_of_levels(cli):
    cli.run(WORDS, "-r", X, "--by", "level", "--levels", "low, medium, high")
    assert "from level low to high" in cli("report", "run").out
    assert "replay matches" in cli("replay", "run").out


@pytest.mark.parametrize(
    ("labels", "known"),
    [
        ("1 2 10", True),
        ("L1 L2 L10", True),
        ("1-polite 2-firm", True),
        ("true false", False),
        ("1 2 max", False),
        ("a1 b2", False),
        ("1a 1b", False),
    ],
)
def test_which_levels_have_an_order(labels, known):
    assert has_order(labels.split()) == known


@pytest.mark.parametrize("flag", ["threshold=3", "flag=<3"])
def test_a_combination_counts_the_bad_end(cli, flag):
    records = [{"x": x, "response": "Fine."} for x in (1, 5)]
    cli.run(records, "-r", f"{X},better=higher,{flag}", "-r", "degenerate", "-r", "any")
    assert [result["scores"]["any"]["value"] for result in judge.load("run").results] == [1, 0]


def test_the_whole_is_told_apart_from_a_blank_group_and_one_named_all(cli):
    out = cli.run(
        [{"g": g, "x": x} for g in ("", "all", "(blank)") for x in (1, 2)], "-r", X, "--by", "g"
    ).out
    assert [line.split()[0] for line in out.splitlines()[1:] if "1.500" in line] == [
        '"(blank)"',
        '"all"',
        "(blank)",
        "all",
    ]
    table = csv.DictReader(cli("report", "run", "--format", "csv").out.splitlines())
    assert [row["g"] for row in table] == ["", '"(blank)"', "all", "(blank)"]


def test_small_figures_get_enough_digits(cli):
    assert "0.00020 [0.00012, 0.00028]" in cli.run([{"x": x} for x in (1e-4, 3e-4) * 5], "-r", X).out
    assert "0.00020" in cli("report", "run", "--compact").out


def test_a_percentage_in_a_gate_is_read_on_the_scale_of_its_figure(cli, serve):
    cli.run(["Lima."], "-r", "vqa-accuracy", "--model", "one", "--base-url", serve(30).url)
    cli("report", "run", "--gate", "mean>20%", "--gate", "failed<=0%")
    cli("report", "run", "--gate", "mean>50%", code=4)
    assert "counts records" in cli("report", "run", "--gate", "n>=90%", code=2).err


def test_a_rule_that_has_changed_replays_as_stored_and_is_not_compared(cli):
    records = [{"id": i, "response": "No", "label": "no"} for i in range(8)]
    for name in ("old", "new"):
        cli.run(records, "-r", "pope", output=name)
    manifest = Path("old/run.json")
    manifest.write_text(manifest.read_text().replace(f'"judge": "{judge.__version__}"', '"judge": "0.1.0"'))
    assert judge.replay("old").revised == ["pope"]
    assert "rubrics differ" in cli("compare", "old", "new", "--baseline", "old", code=2).err
    cli.run(records, "-r", "pope", output="again")
    assert cli.rows("compare", "again", "new", "--baseline", "again")[0]["difference"] == 0
