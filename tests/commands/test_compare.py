"""`judge compare`."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
from fake_endpoint import script
from pytest import approx
from scipy.stats import ttest_rel
from sklearn.metrics import f1_score

SCORE = "column,name=s"
COMPARE = ["compare", "run", "--system", "system", "--baseline", "old"]
RANDOM = np.random.default_rng(1)
OLD = RANDOM.integers(1, 6, 40)
NEW = OLD + RANDOM.integers(-1, 3, 40)


def records(**systems):
    return [
        {"id": i, "system": system, "s": int(s), "scene": i // 4, "task": "big" if i < 30 else "small"}
        for system, scores in systems.items()
        for i, s in enumerate(scores)
    ]


@pytest.mark.parametrize("command", [COMPARE, ["rank", "run", "--system", "system"]])
def test_by_none_gives_the_whole(cli, command):
    cli.run(records(old=OLD, new=NEW), "-r", f"{SCORE},better=higher", "--by", "task")
    assert cli.rows(*command, "--by", "none") == cli.rows(*command)
    cli(*command, "--by", "none", "--by", "task", code=2)


def test_differences_are_paired_by_id_not_position(cli):
    cli.run(records(old=OLD) + records(new=NEW)[::-1], "-r", SCORE)
    [row], expected = cli.rows(*COMPARE), ttest_rel(NEW, OLD)
    assert [row["low"], row["high"], row["p"]] == approx([*expected.confidence_interval(), expected.pvalue])
    assert (row["pairs"], row["system"], row["system_value"]) == (40, "new", approx(NEW.mean()))
    [row] = cli.rows(*COMPARE, "--cluster", "scene")
    fit = sm.OLS(NEW - OLD, np.ones(40)).fit(
        cov_type="cluster", cov_kwds={"groups": np.arange(40) // 4}, use_t=True
    )
    assert [row["low"], row["high"]] == approx(fit.conf_int()[0])
    assert fit.pvalues[0] < row["p"] == 2 / 2**8  # the exact test's
    [drawn] = cli.rows(*COMPARE, "--bootstrap")
    assert [drawn["low"], drawn["high"]] == approx(list(expected.confidence_interval()), abs=0.06)


def test_a_bound_just_below_zero_keeps_its_sign(cli):
    noise = np.resize([0.5, -0.5], 40)
    margin = -ttest_rel(OLD + noise, OLD).confidence_interval().low
    new = [r | {"s": r["s"] + noise[r["id"]] + margin - 1e-6} for r in records(new=OLD)]
    cli.run(records(old=OLD) + new, "-r", SCORE)
    assert "[-0.000, +0.324]" in cli(*COMPARE).out


def test_macro_differences_wins_and_holm(cli):
    cli.run(records(old=OLD, new=NEW, worse=OLD - (np.arange(40) % 2)), "-r", SCORE)
    new, worse = cli.rows(*COMPARE, "--macro", "task")
    assert new["difference"] == approx(((NEW - OLD)[:30].mean() + (NEW - OLD)[30:].mean()) / 2)
    assert (worse["wins"], worse["settings"]) == (0, 2)
    assert worse["p_holm"] == approx(2 * worse["p"])
    assert len(cli.rows(*COMPARE, "--by", "task")) == 6
    assert "is higher in 0 of 2 settings" in cli(*COMPARE, "--by", "task").out


@pytest.mark.parametrize("flags", [[], ["--bootstrap"], ["--macro", "task"]])
def test_a_system_does_not_beat_its_own_copy(cli, flags):
    answers = [
        r | {"response": "Yes" if r["s"] > 2 else "No", "label": "yes", "reference": "Yes it is"}
        for r in records(old=OLD, new=OLD)
    ]
    cli.run(answers, "-r", SCORE, "-r", "pope", "-r", "bleu")
    assert {(row["difference"], row["p"]) for row in cli.rows(*COMPARE, *flags)} == {(0, 1)}


def test_f1_is_compared_as_a_corpus_figure(cli):
    labels = np.arange(40) % 2 == 0
    said = {"old": labels ^ (np.arange(40) % 3 == 0), "new": labels ^ (np.arange(40) == 6)}
    rows = [
        {"id": i, "system": s, "response": "Yes" if own[i] else "No", "label": bool(labels[i])}
        for s, own in said.items()
        for i in range(40)
    ]
    cli.run(rows, "-r", "pope")
    [row] = [row for row in cli.rows(*COMPARE) if row["metric"] == "f1"]
    assert row["difference"] == approx(f1_score(labels, said["new"]) - f1_score(labels, said["old"]))
    assert 0 < row["low"] < row["difference"] < row["high"]
    assert row["p"] < 0.01


def test_failures_and_lone_records_are_counted_and_left_out(cli):
    rows = records(old=[1, 2, 3, 4], new=[2, 4, 9])
    rows[-1]["s"] = "broken"
    cli.run(rows, "-r", SCORE, code=1)
    [row] = cli.rows(*COMPARE)
    assert (row["difference"], row["pairs"], row["failed"], row["unpaired"]) == (1.5, 2, 1, 1)
    assert "1 record found no partner" in cli(*COMPARE).err


def test_no_pair_at_all_is_refused_with_its_cause(cli):
    cli.run([{"id": 1, "system": "old", "s": 1}, {"id": 2, "system": "new", "s": 1}], "-r", SCORE)
    assert "id 2, and id 1" in cli(*COMPARE, code=2).err
    cli.run([{"id": 1, "system": "old", "s": 1}, {"id": 1, "system": "new", "s": "?"}], "-r", SCORE, code=1)
    assert "new has 0 scored, 1 failed" in cli(*COMPARE, code=2).err


def test_ambiguous_keys_are_refused(cli):
    cli.run([row | {"id": row["id"] % 30} for row in records(old=OLD, new=NEW)], "-r", SCORE)
    assert "task" in cli(*COMPARE, code=2).err
    assert cli.rows(*COMPARE, "--pair", "id", "--pair", "task")[0]["pairs"] == 40
    cli.run([{"system": s, "question": "Why?", "s": 1} for s in ("old", "new")], "-r", SCORE)
    assert "row numbers" in cli(*COMPARE, code=2).err
    assert cli.rows(*COMPARE, "--pair", "question")[0]["pairs"] == 1
    assert (
        "Did you mean `old`" in cli("compare", "run", "--baseline", "olde", "--pair", "question", code=2).err
    )


def test_runs_whose_judges_differ_are_compared_only_on_request(cli, serve):
    server = serve(script(honest=1, bold=4))
    for name, model, word in (("a", "one", "honest"), ("b", "one", "bold"), ("c", "two", "bold")):
        rows = [{"id": i, "response": f"{word if i else 'honest'} {i}"} for i in range(3)]
        cli.run(rows, "-r", "h-score", "--model", model, "--base-url", server.url, output=name)
    same = cli("compare", "a", "b", "--system", "run", "--baseline", "a")
    assert "differ" not in same.err
    assert "bold 1" in same.out.partition("changed most")[2]
    assert "judges differ" in cli("compare", "a", "c", "--system", "run", "--baseline", "a", code=2).err
    for command in (
        ["rank"],
        ["report", "--by", "none"],
        ["report", "--baseline", "a"],
        ["compare", "--baseline", "a"],
    ):
        cli(*command, "a", "c", code=2)
        cli(*command, "a", "c", "--allow", "other-judges")
    cli("report", "a", "c")


def test_best_of_two_reports_the_chosen_outputs_other_score(cli):
    outputs = [
        ("old", 90, 10),
        ("new", 50, 0),
        ("old", 20, 0),
        ("new", 70, 40),
        ("old", 60, 1),
        ("new", 60, 99),
    ]
    rows = [{"id": i // 2, "system": s, "acc": a, "hal": h} for i, (s, a, h) in enumerate(outputs)]
    cli.run(rows, "-r", "column,name=acc", "-r", "column,name=hal")
    found = json.loads(cli(*COMPARE, "--best-of", "column,name=acc", "--format", "json").out)
    assert [row["value"] for row in found["best_of_two"]] == approx([220 / 3, 17])
    assert found["changed"][0]["key"] == {"id": "1"}


def test_the_order_of_the_runs_does_not_decide_the_clusters(cli):
    cli.run(records(old=OLD), "-r", SCORE, "--cluster", "scene", output="a")
    cli.run(records(new=NEW), "-r", SCORE, output="b")
    assert cli.rows("compare", "a", "b", "--baseline", "old") == cli.rows(
        "compare", "b", "a", "--baseline", "old"
    )
    assert "cluster=scene" in cli("compare", "b", "./a/", "--system", "run", "--baseline", "./a/").out


def test_levels_can_be_the_systems(cli):
    cli.run([{"id": i, "level": level, "s": i * level} for i in range(5) for level in (1, 2)], "-r", SCORE)
    assert cli.rows("compare", "run", "--system", "level", "--baseline", "1.0")[0]["difference"] == 2
