"""Ratios of sums, sets that must be all correct, sums over groups, and groups from a list."""

import itertools
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from imitations import RATING, compared, figures, put, rows_of, rubric
from pytest import approx

import judge

SETS = """
pattern = '([01])'
range = [0, 1]
better = "higher"
replies = "r"
[numbers]
right = "value"
one = "1"
[metrics.whole]
formula = "all_right / sets"
within = ["task", "set"]
[metrics.total]
formula = "right / one + all_right / sets"
within = ["task", "set"]
sum_over = "task"
[metrics.summed]
formula = "right / one"
sum_over = "task"
"""
GOOD = {"x": ["11", "11", "10"], "y": ["111", "00"]}
POOR = {"x": ["10", "01", "11"], "y": ["110", "00"]}


def marks(tasks, **more):
    """A record for each character, where each text is a set."""
    return [
        {"id": f"{task}{number}.{place}", "task": task, "set": number, "r": mark, **more}
        for task, sets in tasks.items()
        for number, own in enumerate(sets)
        for place, mark in enumerate(own)
    ]


def expected(tasks):
    def whole(sets):
        return sum("0" not in own for own in sets) / len(sets)

    accuracies = [("".join(sets).count("1") / len("".join(sets))) for sets in tasks.values()]
    return {
        "whole": whole(list(itertools.chain(*tasks.values()))),
        "total": sum(accuracies) + sum(map(whole, tasks.values())),
        "summed": sum(accuracies),
    }


def test_a_ratio_is_of_sums_and_not_a_mean_of_ratios(cli):
    keys = 'replies = "r"\n[numbers]\ngot = "value"\nmost = "best"\n[metrics.ratio]\nformula = "100 * got / most"'
    rows = [{"r": f"Rating: {got}", "best": best} for got, best in [(1, 2), (9, 10), (2, 8)]]
    row = rows_of(cli.run(rows, "-r", rubric(RATING + keys)))["ratio"]
    assert row["value"] == approx(60)
    assert row["low"] < 60 < row["high"]


def test_a_ratio_over_nothing_has_no_figure(cli):
    keys = 'replies = "r"\n[numbers]\ngot = "value"\nnone = "0"\n[metrics.ratio]\nformula = "got / none"'
    run = cli.run([{"r": "Rating: 1"}] * 2, "-r", rubric(RATING + keys))
    assert figures(run, "ratio") == [None]
    assert "inf" not in run.out and "the formula has no value" in run.out


def test_a_ratio_keeps_its_interval_where_some_draws_divide_by_zero(cli):
    keys = 'replies = "r"\n[numbers]\ngot = "value"\nmost = "best"\n[metrics.ratio]\nformula = "got / most"'
    rows = [{"r": "Rating: 1", "best": best} for best in (0, 0, 0, 2)]
    row = rows_of(cli.run(rows, "-r", rubric(RATING + keys)))["ratio"]
    assert row["low"] < row["value"] == 2 <= row["high"] < 10


def test_sets_and_sums(cli):
    run = cli.run(marks(GOOD), "-r", rubric(SETS), "--by", "task")
    assert figures(run, "whole", "summed", "total") == approx(
        [3 / 5, 5 / 6 + 3 / 5, 5 / 6 + 3 / 5 + 2 / 3 + 1 / 2]
    )
    assert figures(run, "total", task="y") == approx([3 / 5 + 1 / 2])


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(
        st.sampled_from("xyz"),
        st.lists(st.text("01", min_size=1, max_size=3), min_size=1, max_size=4),
        min_size=1,
    ),
    st.randoms(),
)
def test_sets_and_sums_match_a_plain_count_in_any_order(cli, tmp_path_factory, tasks, random):
    rows = marks(tasks)
    random.shuffle(rows)
    run = cli.run(rows, "-r", rubric(SETS), output=tmp_path_factory.mktemp("sets") / "run")
    assert figures(run, *expected(tasks)) == approx(list(expected(tasks).values()))


@pytest.mark.parametrize("metric", ["whole", "total", "summed"])
@pytest.mark.parametrize("apart", [False, True])
def test_two_systems_have_the_same_figures_in_every_command(cli, metric, apart):
    wanted = {"good": expected(GOOD)[metric], "poor": expected(POOR)[metric]}
    if apart:
        runs, options = ["good", "poor"], {"system": "run"}
        cli.run(marks(GOOD), "-r", rubric(SETS), output="good")
        cli.run(marks(POOR), "-r", rubric(SETS), output="poor")
    else:
        runs, options = ["run"], {}
        run = cli.run(marks(GOOD, system="good") + marks(POOR, system="poor"), "-r", rubric(SETS))
        assert {name: figures(run, metric, system=name)[0] for name in wanted} == approx(wanted)
        assert figures(run, metric) == approx([sum(wanted.values()) / 2])
    row = compared(metric, runs, baseline="poor", **options)
    assert [row["system_value"], row["baseline_value"]] == approx(list(wanted.values()))
    assert row["difference"] == approx(wanted["good"] - wanted["poor"])
    ranked = judge.rank(runs, only=metric, **options).rows
    assert {row["system"]: row["value"] for row in ranked} == approx(wanted)


def test_a_set_with_a_failed_record_is_never_all_correct(cli):
    rows = marks({"x": ["1?", "10", "11"]}, system="a") + marks({"x": ["11", "00", "00"]}, system="b")
    run = cli.run(rows, "-r", rubric(SETS), code=1)
    assert figures(run, "whole", system="a") == [0.5]
    row = compared("whole", baseline="b")
    assert (row["system_value"], row["baseline_value"], row["pairs"]) == (0.5, 0, 4)
    assert {row["system"]: row["value"] for row in judge.rank("run", only="whole").rows} == {"a": 0.5, "b": 0}


def test_rank_resamples_whole_sets(cli):
    tasks = {"x": ["1" * 20, "0" * 20] * 4}
    run = cli.run(marks(tasks, system="a") + marks(tasks, system="b"), "-r", rubric(SETS))
    reported, ranked = rows_of(run, system="a")["whole"], judge.rank("run", only="whole").rows[0]
    assert (ranked["low"], ranked["high"]) == approx((reported["low"], reported["high"]), abs=0.13)


def test_a_sum_that_lacks_a_part_says_so(cli):
    run = cli.run(marks({"x": ["11", "10"], "y": ["??"]}), "-r", rubric(SETS), code=1)
    row = rows_of(run)["summed"]
    assert (row["value"], row["note"]) == (0.75, "the sum covers 1 of 2 parts")


def test_a_macro_figure_is_the_mean_of_each_parts_sum(cli):
    rows = marks(GOOD, lab="p") + marks({"z": ["10"]}, lab="q")
    run = cli.run(rows, "-r", rubric(SETS))
    [row] = cli.rows("report", run.folder, "--macro", "lab", "--only", "summed")
    assert row["value"] == approx((expected(GOOD)["summed"] + 0.5) / 2)


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_a_list_puts_its_record_in_each_group(cli, form):
    rows = [(["ocr", "math"], 2), (["ocr"], 4), (["math", "math"], 9), ([], 1)]
    if form == "csv":
        source = put("in.csv", "skills,r\n" + "".join(f'"{skills}",Rating: {n}\n' for skills, n in rows))
    else:
        source = cli.write([{"skills": skills, "r": f"Rating: {n}"} for skills, n in rows])
    run = cli.run(source, "-r", rubric(RATING + 'replies = "r"\nby = ["skills"]'))
    found = defaultdict(list)
    for row in judge.report("run").rows:
        found[row["group"].get("skills")] += [row["value"], row["n"]]
    assert found == {None: [4, 4], "ocr": [3, 2], "math": [5.5, 2], "": [1, 1]}
    assert "several groups" in cli("report", run.folder, "--macro", "skills", code=2).err


def test_a_rate_outside_0_to_1_fails_its_record(cli):
    Path("own.jinja").write_text(
        "+++\npattern = '(\\d)'\nrange = [1, 5]\nreplies = 'r'\n[metrics.good]\nrate = 'value'\n+++\n"
    )
    run = cli.run([{"r": "1"}, {"r": "4"}], "-r", "own.jinja", code=1)
    assert run.scores()[1]["reason"] == "`metrics.good` gives 4, but a `rate` is from 0 to 1; use `mean`"
