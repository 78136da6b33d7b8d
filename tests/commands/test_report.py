"""`judge report`: the papers' layout, curves over levels, and gates."""

import csv
import json

import numpy as np
import pytest
from fake_endpoint import script
from pytest import approx
from scipy.stats import ttest_rel

import judge

SCORE = "column,name=s"


@pytest.fixture
def tasks(cli):
    cells = {("a", "x"): [90, 80, 70, "?"], ("a", "y"): [10, 20], ("b", "x"): [50, 60]}
    rows = [{"system": s, "task": t, "s": value} for (s, t), values in cells.items() for value in values]
    cli.run(rows, "-r", SCORE, code=1)


def test_two_fields_go_down_and_across_with_a_macro_column(cli, tasks):
    flags = ["report", "run", "--by", "system", "--by", "task", "--compact"]
    table = cli(*flags, "--macro", "task", "--format", "markdown").out
    assert "| system | x | y | macro | n |" in table
    assert "| a | 80.000 (1 failed) | 15.000 | 47.500 (1 failed) | 5 |" in table
    assert r"b & 55.000 &  & 55.000 & 2 \\" in cli(*flags, "--format", "latex").out


def test_the_macro_figure_replaces_the_pooled_one(cli, tasks):
    _, a, _ = cli.rows("report", "run", "--by", "system", "--macro", "task")
    assert a["value"] == 47.5
    assert a["low"] < 47.5 < a["high"]


def test_shares_and_distributions(cli, tasks):
    [row] = cli.rows("report", "run", "--at-least", 80, "--only", "share_from_80")
    assert (row["value"], row["bounds"]) == (approx(2 / 7), [2 / 8, 3 / 8])
    [spread] = json.loads(cli("report", "run", "--distribution", "--format", "json").out)["distribution"]
    assert (spread["bins"][0], sum(spread["counts"]), spread["failed"]) == ("10", 7, 1)
    assert "records at each score" in cli("report", "run", "--distribution").out


def test_users_text_stays_text(cli):
    names = ["=1+1", "a_b & c%", "<b>x</b>|y", "[x](y)", "\\input{z}"]
    cli.run([{"system": name, "s": 1} for name in names], "-r", SCORE, "--by", "system")
    cells = {
        row["system"] for row in csv.DictReader(cli("report", "run", "--format", "csv").out.splitlines())
    }
    assert "'=1+1" in cells
    latex, markdown = (cli("report", "run", "--format", form).out for form in ("latex", "markdown"))
    assert r"a\_b \& c\%" in latex
    assert r"\textbackslash{}input\{z\}" in latex
    assert r"\<b\>x\</b\>\|y" in markdown
    assert "[x](y)" not in markdown


@pytest.mark.parametrize(
    ("curve", "shape", "real", "said"),
    [
        ([0, 1, 2], "rising", None, "peak"),
        ([0, 2, 1], "non-monotonic", True, "more than noise"),
        ([0, 2, 1.98], "non-monotonic", False, "may be noise"),
    ],
)
def test_a_curve_is_tested_with_images_paired(cli, curve, shape, real, said):
    random = np.random.default_rng(0)
    noise = random.normal(size=(30, 3)) / 2
    scores = 20 * random.normal(size=(30, 1)) + noise - noise.mean(axis=0) + curve
    rows = [
        {"image": f"{i}.png", "level": level + 1, "s": scores[i, level]}
        for i in range(30)
        for level in range(3)
    ]
    assert said in cli.run(rows, "-r", SCORE, "--by", "level").out
    [found] = json.loads(cli("report", "run", "--format", "json").out)["levels"]
    assert (found["shape"], found["real"], found["peak"]) == (shape, real, str(np.argmax(curve) + 1))
    assert [found["low"], found["high"]] == approx(
        list(ttest_rel(scores[:, 2], scores[:, 0]).confidence_interval())
    )


def test_frequency_and_severity_may_rank_systems_differently(cli, serve):
    said = {
        "often": ["Maybe 4:00", "Maybe 5:00", "Maybe 6:00"],
        "badly": ["Surely 4:00", "Surely 5:00", "Unreadable"],
    }
    rows = [{"system": s, "category": "04_time_fix", "response": r} for s, own in said.items() for r in own]
    server = serve(script(Maybe=3, Surely=5, Unreadable=1))
    run = cli.run(rows, "-r", "h-rate", "-r", "h-score", "--by", "system", *server.flags)
    assert "often hallucinates more often than badly" in run.out
    assert "more often" not in cli("report", "run", "--only", "rate").out


def test_severitys_interval_stops_at_the_threshold_only_where_votes_cannot_split(cli, serve):
    server = serve(script(Split=[3, 3, 1], Weak=[3, 3, 2], Just=3, Sure=4))
    flags = ["-r", "h-score", *server.flags]
    flags += ["--cluster", "none"]
    assert cli.run(["Split", "Weak"], *flags, "--votes", 3).figure("h-score", "severity")["low"] < 2
    assert cli.run(["Just", "Sure"], *flags, output="single").figure("h-score", "severity")["low"] >= 3


def test_only_keeps_a_share_that_was_asked_for(cli):
    cli.run([{"s": n} for n in range(5)], "-r", "column,name=s,threshold=1")
    rows = cli.rows("report", "run", "--only", "mean", "--at-least", 4)
    assert [row["metric"] for row in rows] == ["mean", "share_from_4"]


LEVELS = [{"level": 1 + i % 2, "s": 1 + 2 * (i % 2) + i % 3} for i in range(12)]


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ("mean<=3", 0),
        ("mean<3", 4),
        ("mean.high<=3", 4),
        ("column,name=s,threshold=5:rate<20%", 0),
        ("mean[level=1.0]<=2", 0),
        ("mean[*]<=3", 4),
        ("mean[level=9]<=3", 4),
        ("n>=12", 0),
        ("maen<3", 2),
        ("mean[tone=1]<3", 2),
        ("mean=3", 2),
    ],
)
def test_gates_on_run_and_report(cli, gate, code):
    flags = ["-r", "column,name=s,threshold=5", "--by", "level"]
    run = cli.run(LEVELS, *flags, "--gate", gate, code=code)
    assert run.folder.exists() == (code != 2)
    cli.run(LEVELS, *flags)
    assert (gate in cli("report", "run", "--gate", gate, code=code).err) == bool(code)


def test_a_missing_figure_misses_its_gate_and_that_outranks_a_failure(cli):
    assert "no figure" in cli.run([{"s": "?"}], "-r", SCORE, "--gate", "mean<3", code=4).err


def test_a_gate_fails_a_test_in_python():
    assert judge.run(LEVELS, SCORE).check("mean<=3", "failed<=0").figure(SCORE, "mean")["value"] == 3
    with pytest.raises(AssertionError, match="it is 3") as missed:
        judge.run(LEVELS, SCORE, gate="mean<2")
    assert len(missed.value.run.results) == 12
