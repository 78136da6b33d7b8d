"""`judge rank`, from scores and from pairs."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import f1_score

import judge

SCORE = "column,name=s,better=higher"
RANDOM = np.random.default_rng(1)
BASE = RANDOM.normal(size=40)
NOISE = RANDOM.normal(size=40) / 10
NOISE -= NOISE.mean()


def records(**systems):
    return [
        {"id": i, "system": system, "s": s, "scene": i // 10, "task": "ab"[i % 2]}
        for system, scores in systems.items()
        for i, s in enumerate(np.asarray(scores, object).tolist())
    ]


def places(rows):
    return {row["system"]: (row["rank"], row["rank_low"], row["rank_high"]) for row in rows}


def met(system, opponent, outcomes, **more):
    return [
        {"id": i, "system": system, "baseline_system": opponent, "s": s, **more}
        for i, s in enumerate(outcomes)
    ]


def run_pairs(cli, rows, *more, output="run", code=0):
    cli.run(rows, "-r", "column,name=s", *more, output=output, code=code)
    path = Path(output, "run.json")
    manifest = json.loads(path.read_text())
    manifest["scorers"][0]["measures"][0]["role"] = "preference"
    path.write_text(json.dumps(manifest))


def test_systems_are_ordered_on_the_same_draws_of_questions(cli):
    cli.run(records(low=BASE - 0.2, twin=BASE + NOISE, high=BASE + 0.001), "-r", SCORE)
    rows = cli.rows("rank", "run", "--system", "system")
    assert list(places(rows).items()) == [("high", (1, 1, 2)), ("twin", (2, 1, 2)), ("low", (3, 3, 3))]
    assert rows[2]["high"] > rows[0]["low"]  # the figures' own intervals overlap
    reported = judge.report("run", by="system").rows[1]
    assert [rows[0][key] for key in ("value", "low", "high", "n")] == approx(
        [reported[key] for key in ("value", "low", "high", "n")]
    )
    assert judge.rank("run", system="system").rows == rows


def test_equal_figures_share_a_rank(cli):
    cli.run(records(a=BASE, b=BASE, c=BASE - 1), "-r", SCORE)
    assert places(cli.rows("rank", "run")) == {"a": (1, 1, 2), "b": (1, 1, 2), "c": (3, 3, 3)}


@pytest.mark.parametrize(
    ("option", "first", "said"),
    [(",better=lower", "small", "lower is better"), ("", "big", "higher was taken as first")],
)
def test_the_direction_is_the_measures(cli, option, first, said):
    cli.run(records(small=BASE, big=BASE + 1), "-r", f"column,name=s{option}")
    assert places(cli.rows("rank", "run"))[first] == (1, 1, 1)
    assert said in cli("rank", "run").out


def test_only_chooses_the_metric_and_a_formula_is_resampled(cli):
    labels = np.arange(40) % 2 == 0
    said = {"old": labels ^ (np.arange(40) % 3 == 0), "new": labels ^ (np.arange(40) == 6)}
    rows = [
        {"id": i, "system": s, "response": "Yes" if own[i] else "No", "label": bool(labels[i]), "s": i}
        for s, own in {**said, "never": np.zeros(40)}.items()
        for i in range(40)
    ]
    cli.run(rows, "-r", "pope", "-r", SCORE)
    assert [row["rubric"] for row in cli.rows("rank", "run")] == ["pope"] * 3 + [SCORE] * 3
    new, old, _ = cli.rows("rank", "run", "--only", "pope:f1")
    assert [new["value"], old["value"]] == approx([f1_score(labels, said[s]) for s in ("new", "old")])
    assert (new["metric"], new["rank_high"]) == ("f1", 1) and old["low"] < old["value"] < old["high"]
    assert "no such measure" in cli("rank", "run", "--only", "f2", code=2).err


def test_severity_rests_on_each_systems_own_flagged_records(cli):
    scores = {"often": [3] * 12, "worse": [5] * 8 + [1] * 4, "once": [1] * 11 + [4], "never": [1] * 12}
    rows = [
        row | {"response": "r", "reply": json.dumps({"reasoning": "", "score": row["s"]})}
        for row in records(**scores)
    ]
    cli.run(rows, "-r", "h-score,replies=reply")
    found = cli.rows("rank", "run", "--only", "severity")
    assert places(found) == {"often": (1, 1, 2), "once": (2, 1, 3), "worse": (3, 2, 3), "never": (None,) * 3}
    assert [(row["value"], row["n"]) for row in found] == [(3, 12), (4, 12), (5, 12), (None, 12)]


def test_a_system_gains_nothing_by_missing_the_hard_questions(cli):
    cli.run(records(full=[5] * 10 + [1] * 10, part=[4] * 10 + ["broken"] * 2), "-r", SCORE, code=1)
    full, part = cli.rows("rank", "run")
    assert (full["system"], full["value"], full["n"], full["unshared"]) == ("full", 5, 10, 10)
    assert (part["value"], part["n"], part["failed"], part["unshared"]) == (4, 10, 2, 0)
    shown = cli("rank", "run")
    assert "unshared" in shown.out


def test_a_system_without_a_score_is_unranked_and_costs_the_others_nothing(cli):
    cli.run(records(a=BASE + 1, b=BASE, broken=["x"] * 40), "-r", SCORE, code=1)
    rows = cli.rows("rank", "run")
    assert places(rows) == {"a": (1, 1, 1), "b": (2, 2, 2), "broken": (None, None, None)}
    assert [(row["n"], row["failed"]) for row in rows] == [(40, 0), (40, 0), (0, 40)]
    assert "broken: no record has a score" in cli("rank", "run").out


def test_groups_and_clusters(cli):
    cli.run(records(a=BASE + np.resize([2, -1], 40), b=BASE), "-r", SCORE)
    rows = cli.rows("rank", "run", "--by", "task")
    firsts = [(row["group"], row["system"]) for row in rows if row["rank_high"] == 1]
    assert firsts == [({}, "a"), ({"task": "a"}, "a"), ({"task": "b"}, "b")]
    assert places(cli.rows("rank", "run", "--cluster", "scene")) == {"a": (1, 1, 2), "b": (2, 1, 2)}
    shown = cli("rank", "run", "--cluster", "scene").out
    assert "fewer than 6 independent questions" in shown and "resamples by scene" in shown
    assert "4 rows of the groups: fewer" in cli("rank", "run", "--cluster", "scene", "--by", "task").out


def test_the_levels_of_a_question_are_drawn_together(cli):
    once = records(a=BASE + 10 * NOISE + 0.2, b=BASE)
    cli.run([row | {"level": level} for row in once for level in range(8)], "-r", SCORE)
    assert places(cli.rows("rank", "run")) == {"a": (1, 1, 2), "b": (2, 1, 2)}


def test_each_run_can_be_a_system_in_any_order(cli):
    for name, scores in (("a", BASE), ("b", BASE + 1)):
        cli.run(records(same=scores)[:: 1 if name == "a" else -1], "-r", SCORE, output=name)
    rows = cli.rows("rank", "a", "b", "--system", "run")
    assert places(rows) == {"b": (1, 1, 1), "a": (2, 2, 2)}
    assert rows == cli.rows("rank", "b", "a", "--system", "run")
    assert list(places(judge.rank({"old": "a", "new": "b"}, system="run").rows)) == ["new", "old"]
    assert "To rank the runs" in cli("rank", "a", "b", code=2).err


@pytest.mark.parametrize(
    ("rows", "flags", "said"),
    [
        (records(a=BASE), [], "Every record's `system` is a"),
        (records(a=BASE, b=BASE), ["--system", "sytem"], "Did you mean `system`"),
        (records(a=BASE, b=BASE), ["--by", "system"], "cannot also group"),
        (records(a=BASE, b=BASE) * 2, [], "more than one record with id 0"),
        ([{"system": s, "s": 1} for s in "ab"], [], "row numbers"),
        ([{"id": s, "system": s, "s": 1} for s in "ab"], [], "No question was answered by every system"),
        ([{"id": 1, "system": "", "s": 1}], [], "blank in every record"),
        ([{"id": 1, "system": i, "s": 1} for i in range(501)], [], "at most 500"),
    ],
)
def test_bad_input_is_refused(cli, rows, flags, said):
    cli.run(rows, "-r", SCORE)
    assert said in cli("rank", "run", *flags, code=2).err


@pytest.mark.parametrize("form", ["table", "json", "csv", "markdown", "latex", "html"])
def test_every_format_labels_the_stubs_scores(cli, form):
    rows = [{"id": i, "system": s, "response": f"{s} {i}"} for s in ("alpha", "beta") for i in range(8)]
    cli.run(rows, "-r", "h-score", "--model", "stub")
    shown = cli("rank", "run", "--format", form).out
    assert "stub" in shown.lower() and "alpha" in shown


def test_pairs_give_strengths_on_elos_scale(cli):
    run_pairs(cli, met("a", "b", [1, 1, 1, 0] * 25) + met("c", "b", [0, 0.5, 0.25, 0.25] * 25))
    a, b, c = rows = cli.rows("rank", "run")
    assert places(rows) == {"a": (1, 1, 1), "b": (2, 2, 2), "c": (3, 3, 3)}
    gap = 400 * np.log10(75.5 / 25.5)
    assert [row["value"] for row in rows] == approx([1000 + gap, 1000, 1000 - gap])
    assert (a["metric"], a["n"], b["n"]) == ("strength", 100, 200) and c["low"] < c["value"] < c["high"]
    assert [row["value"] for row in cli.rows("rank", "run", "--only", "mean")] == [0.75, 0.25]


def test_unbeaten_and_winless_systems_get_finite_strengths_and_a_note(cli):
    run_pairs(cli, met("top", "mid", [1] * 30) + met("last", "mid", [0] * 30))
    top, _, last = rows = cli.rows("rank", "run")
    assert places(rows) == {"top": (1, 1, 1), "mid": (2, 2, 2), "last": (3, 3, 3)}
    assert "unbeaten" in top["note"] and "winless" in last["note"]
    assert top["low"] + 100 < top["value"] < top["high"] - 100


def test_the_opponents_field(cli):
    rows = [{"id": i, "engine": s, "s": 0.5} for s in "ab" for i in range(8)]
    run_pairs(cli, rows)
    assert places(cli.rows("rank", "run", "--system", "engine")) == dict.fromkeys(
        ("a", "b", "baseline"), (1, 1, 3)
    )
    assert "share one opponent called baseline" in cli("rank", "run", "--system", "engine").out
    for fields in ({"baseline_system": "z"}, {"baseline_system": "y", "baseline_engine": "z"}):
        run_pairs(cli, [row | fields for row in rows])
        assert list(places(cli.rows("rank", "run", "--system", "engine"))) == ["a", "b", "z"]


def test_unconnected_systems_are_refused_and_a_failure_connects_nothing(cli):
    apart = met("a", "b", [1, 0], task="x") + met("c", "d", [1, 1], task="x")
    run_pairs(cli, apart + met("b", "c", ["broken"]), code=1)
    assert "{a, b}; {c, d}" in cli("rank", "run", code=2).err
    run_pairs(cli, apart + met("b", "c", [1, "broken"], task="y"), code=1)
    rows = cli.rows("rank", "run", "--by", "task")
    assert {row["system"]: row["failed"] for row in rows[:4]} == {"a": 0, "b": 1, "c": 1, "d": 0}
    assert [row["rank"] for row in rows[4:]] == [None] * 4 + [1, 2]
    assert "no comparisons connect" in rows[4]["note"]


def test_odd_pairs(cli):
    run_pairs(cli, met("a", "b", [1, 2]))
    assert "from 0 to 1" in cli("rank", "run", code=2).err
    run_pairs(cli, met("a", "b", [1, 0]) + met("a", "a", [1]))
    assert "against itself" in cli("rank", "run").out
    run_pairs(cli, met("a", "b", ["broken"]), code=1)
    assert [(row["rank"], row["failed"]) for row in cli.rows("rank", "run")] == [(None, 1)] * 2
    run_pairs(cli, [{"system": "a", "question": f"Q{i % 2}", "s": 1} for i in range(30)])
    assert "resamples by question" in cli("rank", "run").out
    assert places(cli.rows("rank", "run", "--pair", "question"))["a"] == (1, 1, 2)


def test_a_score_that_cannot_be_ranked_beside_pairs_names_the_way_out(cli):
    run_pairs(cli, met("a", "b", [1]) + met("a", "c", [1]) + met("b", "c", [1]), "-r", SCORE)
    assert "--only strength" in cli("rank", "run", code=2).err
    assert list(places(cli.rows("rank", "run", "--only", "strength"))) == ["a", "b", "c"]
