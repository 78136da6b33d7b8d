"""Figures that were right in their arithmetic and wrong in what they told the reader."""

import csv
import hashlib
import json
from pathlib import Path

import pytest

import judge
from judge._stats.levels import has_order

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


def test_ids_that_repeat_draw_a_warning(cli):
    seeds = [{"id": i, "seed": seed, "x": i % 2} for i in range(10) for seed in range(3)]
    assert "--cluster id" in cli.run(seeds, "-r", X).err
    for field in ("system", "level", "question"):
        assert "--cluster id" not in cli.run([row | {field: row["seed"]} for row in seeds], "-r", X).err
    for cluster in ("id", "none"):
        assert "--cluster id" not in cli.run(seeds, "-r", X, "--cluster", cluster).err


def test_a_combination_warns_of_a_flag_on_the_good_records(cli):
    records, others = [{"x": x, "response": "Fine."} for x in (1, 5)], ["-r", "degenerate", "-r", "any"]
    assert 'flag = "<3"' in cli.run(records, "-r", f"{X},better=higher,threshold=3", *others).err
    run = cli.run(records, "-r", f"{X},better=higher,flag=<3", *others)
    assert "good records" not in run.err
    assert [result["scores"]["any"]["value"] for result in judge.load("run").results] == [1, 0]


def test_the_whole_is_told_apart_from_a_blank_group_and_one_named_all(cli):
    out = cli.run(
        [{"g": g, "x": x} for g in ("", "all", "(blank)") for x in (1, 2)], "-r", X, "--by", "g"
    ).out
    assert [line.split()[0] for line in out.splitlines() if "1.500" in line] == [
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


def test_a_replay_names_the_rule_that_was_corrected(cli):
    cli.run([{"response": "No", "label": "no"}, {"response": "Yes", "label": "no"}], "-r", "pope")
    results, summary, manifest = (Path("run", name) for name in ("results.jsonl", "summary.json", "run.json"))
    results.write_text(results.read_text().replace('"answer":"no"', '"answer":"yes"'))
    summary.write_text(summary.read_text().replace('"value":0.5', '"value":0.25'))
    info = json.loads(manifest.read_text())
    signed = info | {"results_sha256": hashlib.sha256(results.read_bytes()).hexdigest()}
    for unexplained in (signed, info | {"corrections": []}):  # a current run, and an old one that was edited
        manifest.write_text(json.dumps(unexplained))
        assert "corrected" not in cli("replay", "run", code=4).out
    del signed["corrections"]
    manifest.write_text(json.dumps(signed))
    out = cli("replay", "run", code=4).out
    assert "The yes/no rule now" in out
    assert "pope accuracy was 0.250" in out
    assert "h-rate now" not in out
    assert judge.load("run").figure("pope", "accuracy")["value"] == 0.25


def test_a_percentage_in_a_gate_is_read_on_the_scale_of_its_figure(cli, serve):
    cli.run(["Lima."], "-r", "vqa-accuracy", "--model", "one", "--base-url", serve(30).url)
    cli("report", "run", "--gate", "mean>20%", "--gate", "failed<=0%")
    cli("report", "run", "--gate", "mean>50%", code=4)
    assert "counts records" in cli("report", "run", "--gate", "n>=90%", code=2).err
