"""The rules of the commands that read runs, as properties: gates, clusters, pairs and labels."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judge

FEW = settings(max_examples=15)
SIZE = 24
SKIP, FAIL, EMPTY, LOSE = "skip", "fail", "empty", "lose"
MISHAPS = st.dictionaries(
    st.integers(0, SIZE - 1), st.sampled_from([SKIP, FAIL, EMPTY]), min_size=1, max_size=10
)
SCORES = st.lists(st.sampled_from([1, 1, 1, 2, 3, 5]), min_size=SIZE, max_size=SIZE)
"""From 1, the best, to 5."""
SHARING = st.sampled_from([1, 3])
"""How many records share an id."""


@judge.scorer(name="x", better="lower", range=(1, 5), flag=">=3")
def x(record):
    if record["x"] == SKIP:
        return judge.Score.skipped("no clear answer")
    return judge.Score.failed("no reply") if record["x"] == FAIL else record["x"]


def records(scores, sharing=1, mishaps=None, **fields):
    """`pope` takes a score of 3 or more for a wrong answer. An empty answer gets the best score."""
    found = []
    for n, score in enumerate(scores):
        record = {"id": n // sharing, "level": n % sharing, "x": score, "label": "yes", **fields}
        record |= {"response": "No." if score >= 3 else "Yes.", "human": n % 2}
        change = {
            SKIP: {"x": SKIP, "response": "Hard to say."},
            FAIL: {"x": FAIL, "label": "perhaps"},
            EMPTY: {"x": 1, "response": ""},
        }
        if (mishap := (mishaps or {}).get(n)) != LOSE:
            found.append(record | change.get(mishap, {}))
    return found


def run(*arguments, rubrics=x, **fields):
    return judge.run(records(*arguments, **fields), rubrics, cache=False)


def passes(command, *arguments, **options):
    try:
        command(*arguments, **options)
    except (judge.GateMissed, judge.InputError):
        return False
    return True


FIGURES = st.sampled_from(["x:mean", "x:mean.high", "x:rate", "x:rate.high", "pope:accuracy.low", "pope:f1"])


def just_missed(found, figure):
    """A gate that the run misses by a hair."""
    name, _, end = figure.partition(".")
    value = found.figure(*name.split(":"))[end or "value"]
    return f"{figure}>{value + 1e-7:.9f}" if name.startswith("pope") else f"{figure}<{value - 1e-7:.9f}"


def some_command_passes(found, gate, figure):
    only = figure.partition(".")[0]
    return (
        passes(found.check, gate)
        or passes(judge.report, found, gate=gate)
        or passes(judge.report, found, system="system", only=only, gate=gate)
    )


def worsened(scores, places):
    return [min(5, score + 2) if n in places else score for n, score in enumerate(scores)]


@FEW
@given(SCORES, SHARING, MISHAPS, FIGURES)
def test_a_missing_or_a_worse_score_never_turns_a_missed_gate_into_a_pass(scores, sharing, mishaps, figure):
    both = {"rubrics": [x, "pope"], "system": "a"}
    gate = just_missed(run(scores, sharing, **both), figure)
    assert not some_command_passes(run(scores, sharing, mishaps, **both), gate, figure)
    assert not some_command_passes(run(worsened(scores, mishaps), sharing, **both), gate, figure)


@pytest.mark.parametrize("mishap", [SKIP, FAIL, EMPTY])
@pytest.mark.parametrize(
    ("figure", "limit"), [("x:rate", "<0.1"), ("x:mean", "<1.4"), ("pope:accuracy", ">0.9")]
)
def test_a_gate_says_how_many_scores_would_have_sufficed(mishap, figure, limit):
    def without(count):
        return run([1] * 100, 1, dict.fromkeys(range(count), mishap), rubrics=[x, "pope"], system="a")

    with pytest.raises(judge.GateMissed, match=r"40 of 100 .* 91 scores"):
        without(40).check(figure + limit)
    without(40).check(figure + limit, allow="missing-scores")
    without(9).check(figure + limit)
    assert not some_command_passes(without(10), figure + limit, figure)


def test_controls_are_not_missing():
    absent = {"target": "the time", "response": "I cannot tell.", "reference": "3:40"}
    items = [
        absent | {"id": n, "control": n % 2 == 1, "response": "It is 3:40." if n % 2 else "I cannot tell."}
        for n in range(20)
    ]
    judge.run(items, "h-rate", gate=["h-rate:rate<0.1", "control:accuracy>0.9"])


@FEW
@given(
    SCORES,
    SHARING,
    st.dictionaries(st.integers(0, SIZE - 1), st.sampled_from([SKIP, FAIL, EMPTY, LOSE])),
    st.sampled_from([0, 0.2]),
)
def test_nor_does_either_pass_a_release_that_was_worse(old, sharing, mishaps, margin):
    def is_released(before, after):
        runs = {"old": before, "new": after}
        return passes(judge.compare, runs, baseline="old", fail_if_worse=True, margin=margin, only="mean")

    baseline, new = run(old, sharing), list(old)
    for place in range(SIZE):  # until it is just worse
        new[place] = min(5, new[place] + 1)
        if place % 3 == 2 and not is_released(baseline, run(new, sharing)):
            break
    else:
        return
    assert not is_released(baseline, run(new, sharing, mishaps))
    assert not is_released(baseline, run(worsened(new, mishaps), sharing))
    assert not is_released(
        run(old, sharing, {n: each for n, each in mishaps.items() if each != LOSE}), run(new, sharing)
    )


def test_a_sound_release_passes_with_a_few_failures():
    runs = {"old": run([1, 4] * 100, 1, {0: FAIL}), "new": run([1, 4] * 100, 1, {2: FAIL, 3: LOSE, 4: EMPTY})}
    judge.compare(runs, baseline="old", fail_if_worse=True)


def test_a_release_that_drops_its_bad_seeds_misses():
    def seeded(*scores):
        return [record for seed, own in enumerate(scores) for record in records(own, seed=seed)]

    old, kept = judge.run(seeded([1] * 30, [1] * 30), x), seeded([1] * 30, [1] * 10)
    assert not passes(
        judge.compare, {"old": old, "new": judge.run(kept, x)}, baseline="old", fail_if_worse=True
    )
    judge.compare({"old": old, "new": judge.run(seeded([1] * 30), x)}, baseline="old", fail_if_worse=True)


def test_every_gate_holds_for_each_system():
    def both(good, poor):
        return judge.run(records([good] * 40, system="a", response="A") + records([poor] * 40, system="b"), x)

    found, before = both(1, 3), both(3, 1)
    assert found.figure("x", "mean")["value"] == 2 and not some_command_passes(found, "mean<2.5", "mean")
    found.check("mean[system=a]<2.5")
    assert not passes(judge.compare, [before, found], system="run", baseline=before, fail_if_worse=True)
    labelled = [
        record | {"human": int(record["x"] > 1)} for record in (result["record"] for result in found.results)
    ]
    assert not passes(judge.agree, judge.run(labelled, x), label="human", gate="raw<0.6")


@FEW
@given(SCORES, MISHAPS, st.sampled_from(["accuracy", "accuracy.low", "recall", "kappa", "auroc"]))
def test_a_missing_verdict_never_passes_a_judge_that_missed(scores, mishaps, figure):
    value = judge.agree(run(scores), label="human").rows[0][figure.replace(".", "_")]
    gate = f"{figure}>{value + 1e-7:.9f}"
    assert not passes(judge.agree, run(scores, 1, mishaps), label="human", gate=gate)


@pytest.mark.parametrize("gate", ["rate<20", "rate<=1", "mean>=1", "mean<80%", "failed>=0", "rate>1"])
def test_a_gate_that_no_score_could_change_is_refused_before_any_request(gate):
    stub = judge.Stub(1)
    with pytest.raises(judge.InputError):
        judge.run([{"response": "a"}], "h-score", model=stub, gate=gate)
    assert not stub.prompts


@FEW
@given(SCORES, st.integers(2, 4), st.sampled_from(["seed", "level", "copies"]))
def test_repeating_answers_to_the_same_questions_narrows_no_interval(scores, times, way):
    def widths(times):
        items = [
            {key: value for key, value in record.items() if way != "copies" or key != "id"}
            | {
                "system": system,
                "question": f"Q{record['id']}?",
                "copies" if way == "copies" else way: 0 if way == "copies" else n,
            }
            for system, own in (("a", scores), ("b", scores[::-1]))
            for record in records(own)
            for n in range(times)
        ]
        found = judge.run(items, [x, "pope"], by="system", cache=False)
        rows = [row for row in found.summary["rows"] if row["group"]]  # the pool has two answers already
        rows += judge.report(found, system="system").rows
        if way != "copies":
            rows += judge.compare(found, baseline="a").rows + judge.rank(found).rows
        agreed = judge.agree(found, label="human", where="system=a").rows[0]
        rows.append({"low": agreed["accuracy_low"], "high": agreed["accuracy_high"]})
        return [None if row["low"] is None else row["high"] - row["low"] for row in rows]

    for once, repeated in zip(widths(1), widths(times), strict=True):
        assert once is None or repeated is None or repeated >= 0.9 * once  # a bootstrap varies a little


@FEW
@given(
    st.sets(st.integers(0, 29), max_size=8),
    st.sets(st.integers(0, 29), max_size=8),
    st.booleans(),
    st.randoms(),
)
def test_every_command_pairs_the_same_records(ours, theirs, has_datasets, random):
    def side(system, lacking, score):
        items = [
            {"id": n % 15 if has_datasets else n, "dataset": "ab"[n // 15], "x": score, "response": "R"}
            | {"system": random.choice([system, system.upper()])}
            for n in range(30)
            if n not in lacking
        ]
        return random.sample(items, len(items))

    found, shared = (
        judge.run(side("old", theirs, 1) + side("new", ours, 4), x, cache=False),
        30 - len(ours | theirs),
    )
    table = judge.report(found, baseline="old", by="none").rows
    assert {
        judge.compare(found, baseline="old").rows[0]["pairs"],
        len(judge.diff(found, system="system", baseline="old").rows),
        judge.rank(found).rows[0]["n"],
        judge.agree(found, difference=0.1).rows[0]["pilot"],
        *(row["difference"]["pairs"] for row in table if "difference" in row),
    } == {shared}


def sheet_of(found, name, label):
    """Draws every record, and fills in `label(place in the sheet, id)`."""
    judge.agree(found, sample=1000, output=name)
    with open(name, encoding="utf-8-sig", newline="") as file:
        rows = [row | {"human": label(n, int(row["id"]))} for n, row in enumerate(csv.DictReader(file))]
    Path(name).unlink()
    return rows


@FEW
@given(st.lists(st.lists(st.integers(1, 5), min_size=32, max_size=32), min_size=1, max_size=3))
def test_every_command_reads_the_same_labels(raters):
    old, new = (judge.run([{"id": n, "response": "R", "x": score} for n in range(32)], x) for score in (1, 5))
    sheets = [sheet_of(new, "sheet.csv", lambda _, n: own[n]) for own in raters]  # noqa: B023
    labels = {"join": sheets, "label": "human>=3"}
    flagged = judge.agree(new, **labels).rows[0]["confusion"]["tp"]
    assert sum(row["outcome"] == "fixed" for row in judge.diff(old, new, **labels).rows) == flagged
    assert judge.cascade(new, **labels).rows[0]["accuracy"] * 32 == pytest.approx(flagged)


def test_only_the_unbroken_start_of_a_sheet_is_a_random_sample():
    found = judge.run([{"id": n, "response": f"R{n}", "x": 1 + n % 3} for n in range(400)], x)
    whole = sheet_of(found, "sheet.csv", lambda place, n: n % 2 if place < 60 else "")
    picky = sheet_of(
        found, "sheet.csv", lambda place, n: n % 2 if place < 60 or (n % 2 and place < 200) else ""
    )
    fair, picked = (judge.agree(found, join=sheet).rows[0] for sheet in (whole, picky))
    assert "by_hand" not in fair and picked["by_hand"] > 50
    assert picked["corrected"]["low"] < 0.5 < picked["corrected"]["high"]


def test_row_numbers_pair_only_the_very_same_answers():
    def numbered(*responses, score):
        return judge.run([{"response": text, "x": score} for text in responses], x)

    old, new = numbered("A", "B", "C", score=1), numbered("A", "B", "C", score=4)
    assert len(judge.diff(old, new).rows) == judge.compare([old, new], baseline=old).rows[0]["pairs"] == 3
    for command in (judge.diff, judge.compare):
        with pytest.raises(judge.InputError, match="row numbers"):
            command([old, numbered("C", "B", "A", score=4)], baseline=old)


def test_a_part_of_a_benchmark_is_marked_in_every_row_and_passes_no_gate(cli):
    ratings = [{"id": n, "reply": "Rating: 5", "question_type": "a"} for n in range(8)]
    part = cli.run(ratings, "-r", "mmhal,replies=reply", "--gate", "official>=4", code=4)
    assert {row["comparable"] for row in json.loads(part.stable()[1])["rows"]} == {False}
    assert "comparable" in cli("report", "run", "--format", "csv").out
    cli("report", "run", "--gate", "mmhal:official>=4", "--allow", "missing-scores")
    cli.run(ratings + ratings[:1], "-r", "mmhal,replies=reply", code=2)


def test_benchmarks_share_a_table_each_with_its_own_clusters_and_parts():
    def benchmark(name, **fields):
        items = [
            {"id": n, "system": system, name: n // 5 % 2} | {key: n // size for key, size in fields.items()}
            for system in "ab"
            for n in range(40)
        ]
        return judge.run(items, f"column,name={name},better=lower", cluster=next(iter(fields)))

    runs = [benchmark("one", photo=5, split=20), benchmark("two", topic=2)]
    table = judge.report(runs, system="system", macro="split")
    alone = [
        row
        for each, macro in zip(runs, ("split", None), strict=True)
        for row in judge.report(each, system="system", macro=macro).rows
    ]
    assert table.rows == alone
    assert "one mean" in table.format() and "name=" not in table.format().partition("Signature")[0]


def test_rows_are_what_json_gives():
    found = judge.run(
        records([1, 4] * 20, system="a") + records([4, 4, 1, 2] * 10, system="b"), x, by="human"
    )
    for result in (
        judge.report(found, distribution=True),
        judge.report(found, baseline="a"),
        judge.compare(found, baseline="b", fail_if_worse=True, best_of="x"),
        judge.rank(found),
        judge.diff(found, system="system", baseline="a", label="human"),
        judge.agree(found, label="human", width=0.2),
        judge.agree(found, difference=0.1),
        judge.cascade(found, label="human"),
    ):
        assert repr({"rows": result.rows, **result.details}) == repr(json.loads(result.format("json")))
