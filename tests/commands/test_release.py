"""Did it get worse? `compare --fail-if-worse`, `--unpaired` and JUnit."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from pytest import approx
from scipy.stats import fisher_exact, ttest_ind
from sklearn.metrics import f1_score
from statsmodels.stats.proportion import confint_proportions_2indep

import judge

FLAGS = "column,name=x,threshold=1,better=lower"
COMPARE = ["compare", "old", "new", "--system", "run", "--baseline", "old"]
GATE = [*COMPARE, "--fail-if-worse"]


def scored(cli, output, flagged, failed=(), first=0, count=200, rubrics=(FLAGS,)):
    records = [
        {"id": first + i, "x": "?" if i in failed else int(i in flagged), "part": "ab"[i % 2]}
        for i in range(count)
    ]
    flags = [word for rubric in rubrics for word in ("-r", rubric)]
    return cli.run(records, *flags, output=output, code=1 if failed else 0)


def test_a_regression_misses_the_gate_unless_it_may_be_within_the_margin(cli):
    scored(cli, "old", range(20))
    scored(cli, "new", range(40))
    assert "worse: 0.100 to 0.200, +0.100 [+0.058, +0.142]" in cli(*GATE, code=4).err
    assert "Gate: 1 of 1 checks missed" in cli(*GATE, "--margin", "5%", code=4).out
    cli(*GATE, "--margin", "0.06")
    cli(*GATE, "--margin", "0", "--margin", "rate=6%")
    assert cli("compare", "old", "new", "--baseline", "old").out == cli(*COMPARE).out
    cli("compare", "old", "new", "--system", "run", "--baseline", "new", "--fail-if-worse")
    with pytest.raises(judge.GateMissed, match="worse") as missed:
        judge.compare(["old", "new"], system="run", baseline="old", fail_if_worse=True, margin={"rate": 0.05})
    assert (missed.value.run.folder.name, missed.value.result.rows[0]["difference"]) == ("new", approx(0.1))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--fail-if-worse", "--margin", "-1"], "0 or more"),
        (["--fail-if-worse", "--margin", "rat=1"], "Did you mean `rate`"),
        (["--fail-if-worse", "--margin", "2"], "percentage as 2%"),
        (["--margin", "1"], "Add --fail-if-worse"),
        (["--format", "junit"], "--fail-if-worse"),
        (["--unpaired", "--best-of", FLAGS], "within a pair"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(cli, flags, said):
    for name in ("old", "new"):
        scored(cli, name, range(2), count=5)
    assert said in cli(*COMPARE, *flags, code=2).err


def test_the_measure_says_which_way_is_worse(cli):
    for rubrics, code, said in (
        (["column,name=x,better=higher"], 4, "worse"),
        (["column,name=x,better=higher,flag=<1"], 4, "rate: worse: 0.700 to 0.900"),
        (["column,name=x"], 2, "better=lower"),
        (["column,name=x", FLAGS], 2, "cannot check column,name=x,"),
    ):
        scored(cli, "old", range(60), rubrics=rubrics)
        scored(cli, "new", range(20), rubrics=rubrics)
        assert said in cli(*GATE, code=code).err


def test_a_group_can_be_worse_where_the_whole_is_not(cli):
    scored(cli, "old", range(0, 60, 2))
    scored(cli, "new", range(1, 60, 2))
    assert "60 of 200 verdicts flipped (30 now flagged, 30 cleared)" in cli(*GATE).out
    assert "To list the flips: judge diff old new\n" in cli(*GATE).err
    assert "judge diff old new\n" in cli("compare", "old", "new", "--baseline", "old").err
    missed = cli(*GATE, "--by", "part", "--format", "junit", code=4)
    root = ElementTree.fromstring(missed.out)
    assert (root.get("tests"), root.get("failures")) == ("3", "1")
    assert [case.get("name") for case in root.iter("testcase") if case.find("failure") is not None] == [
        f"{FLAGS}:rate[part=b]"
    ]


def test_many_checks_do_not_make_noise_miss_the_gate():
    records = [
        {"id": i, "system": str(system), "x": int(system == 1 and i < 7)}
        for system in range(9)
        for i in range(50)
    ]
    run = judge.run(records, FLAGS)
    with pytest.raises(judge.GateMissed):
        judge.compare(run, baseline=0, where={"system": [0, 1]}, fail_if_worse=True)
    assert len(judge.compare(run, baseline=0, fail_if_worse=True).details["checks"]) == 8


def test_failed_judgments_cannot_hide_a_regression(cli):
    scored(cli, "old", range(20))
    scored(cli, "new", range(20), failed=range(100, 140))
    assert re.search("40 of 200 records have no score.* 195 scores", cli(*GATE, code=4).err)
    cli(*GATE, "--allow", "missing-scores")
    scored(cli, "new", range(20), failed=range(100, 103))
    cli(*GATE)
    for name in ("old", "new"):
        scored(cli, name, range(20), failed=range(50, 200))
    assert "150 of 200" in cli(*GATE, code=4).err


def test_one_pair_cannot_pass(cli):
    for name in ("old", "new"):
        scored(cli, name, (), count=1)
    assert "could not fail" in cli(*GATE, code=2).err


def test_unpaired_rates_get_newcombes_interval_and_fishers_test(cli):
    scored(cli, "old", range(2))
    scored(cli, "new", range(14), first=1000)
    assert "--unpaired" in cli(*COMPARE, code=2).err
    mean, rate = cli.rows(*COMPARE, "--unpaired")
    assert [rate["low"], rate["high"]] == approx(
        confint_proportions_2indep(14, 200, 2, 200, method="newcomb")
    )
    assert rate["p"] >= fisher_exact([[14, 186], [2, 198]]).pvalue * (1 - 1e-9)
    assert (rate["pairs"], rate["system_n"], mean["difference"]) == (0, 200, approx(0.06))
    assert len(cli.rows(*COMPARE, "--unpaired", "--by", "part")) == 6
    assert "baseline n" in cli(*GATE, "--unpaired", code=4).out


def test_unpaired_means_get_welchs_t_and_clusters_widen_it():
    random = np.random.default_rng(0)
    sides = {"old": random.normal(0, 1, 150).repeat(2), "new": random.normal(0.3, 2, 60).repeat(2)}
    records = [
        {"system": name, "s": s, "user": f"{name}{i // 2}"}
        for name in sides
        for i, s in enumerate(sides[name])
    ]
    run = judge.run(records, "column,name=s")
    for cluster, step in (("none", 1), ("user", 2)):
        [row] = judge.compare(run, baseline="old", unpaired=True, cluster=cluster).rows
        welch = ttest_ind(sides["new"][::step], sides["old"][::step], equal_var=False)
        assert [row["low"], row["high"]] == approx(list(welch.confidence_interval()), abs=0.005)


def test_unpaired_corpus_figures_even_against_a_perfect_score():
    labels = np.arange(120) % 2 == 0
    said = {"old": labels, "new": labels ^ (np.arange(120) % 5 == 0)}
    records = [
        {"system": name, "response": "Yes" if yes else "No", "label": bool(label)}
        for name in said
        for yes, label in zip(said[name], labels, strict=True)
    ]
    [row] = judge.compare(judge.run(records, "pope"), baseline="old", unpaired=True, only="f1").rows
    assert row["low"] < row["difference"] == approx(f1_score(labels, said["new"]) - 1)
    assert row["difference"] < row["high"] < 0 < row["p"] < 0.01


def test_rubrics_that_share_only_a_name_are_not_compared(cli):
    for name, better in (("old", "lower"), ("new", "higher")):
        measure = judge.scorer(better=better, name="size")(lambda record: 1)
        judge.run([{"id": 1, "response": "a"}], measure, output=name)
    assert "mean different things by size" in cli(*COMPARE, code=2).err


def test_runs_that_number_other_questions_alike_are_refused(cli):
    for name in ("old", "new"):
        cli.run([{"id": i, "x": 0, "question": f"{name} {i}?"} for i in range(3)], "-r", FLAGS, output=name)
    assert "another `question`" in cli(*COMPARE, code=2).err
    assert cli.rows(*COMPARE, "--allow", "other-questions")[0]["pairs"] == 3


def test_a_reports_gates_as_junit_keep_text_as_text(cli):
    cli.run([{"x": i % 2, "part": f'<a>&"\x00\uffff{i % 2}'} for i in range(8)], "-r", FLAGS, "--by", "part")
    printed = cli("report", "run", "--gate", "rate[*]<0.5", "--gate", "n>=8", "--format", "junit", code=4).out
    cases = list(ElementTree.fromstring(printed).iter("testcase"))
    assert [case[0].tag for case in cases] == ["system-out", "failure", "system-out"]
    assert '<a>&"' in cases[1].get("name")


def test_a_gate_does_not_pass_because_a_rubric_was_dropped(cli):
    other = "column,name=id,better=lower"
    scored(cli, "old", range(20), rubrics=(FLAGS, other))
    scored(cli, "new", range(20))
    assert f"cannot check {other}" in cli(*GATE, code=2).err
    cli(*GATE, "--only", FLAGS)
    assert "left out" in cli("compare", "old", "new", "--baseline", "new", "--fail-if-worse").err


def test_a_run_that_lacks_most_records_misses_the_gate_unless_it_is_a_sample(cli):
    scored(cli, "old", range(20))
    cli.run("in.jsonl", "-r", FLAGS, "--sample", 30, output="new")
    cli(*GATE)
    scored(cli, "new", range(20), count=30)
    assert "170 of 200" in cli(*GATE, code=4).err


def test_a_limit_that_is_off_the_scale_is_refused(cli):
    scored(cli, "run", range(100))
    assert "Write a percentage as 20%" in cli("report", "run", "--gate", "rate<20", code=2).err
    assert not cli("report", "run", "--gate", "rate<60%", "--gate", "n>20").err
