"""`judge agree` on the labels that a page exports, and what it draws to be labelled next."""

import csv

import pytest
from pytest import approx

import judge
from judge._runs.reader import record_digest

RECORDS = [
    {"id": n % 3, "question": "Q", "response": f"item{n} {'bad' * (n % 2)}", "reference": "R"}
    for n in range(100)
]


def judged(output="run", rubrics="cot-flag", records=RECORDS, word="bad"):
    stub = judge.Stub(lambda text: word in text.split())
    return judge.run(records, rubrics, model=stub, output=output)


def export(cli, run, rows, name="labels.jsonl", human=lambda row: row % 2 == 0, **changes):
    lines = [
        {"run": run.info["results_sha256"][:12], "row": row, "id": run.results[row - 1]["id"]}
        | {"record": record_digest(run.results[row - 1]), "rubric": "cot-flag", "human": human(row)}
        | {"note": "", "picked": "at random", **changes}
        for row in rows
    ]
    return cli.write(lines, name)


def test_a_record_keeps_its_digest():
    result = {"id": "1", "record": {"response": "é", "level": 3, "file": "a.csv"}, "scores": {}}
    assert record_digest(result) == "a55a6649b5aa4ef0"


@pytest.mark.parametrize("label", [[], ["--label", "human"]])
@pytest.mark.parametrize("numbered", [False, True])
def test_an_export_is_taken_as_it_is(cli, label, numbered):
    run = judged(records=[{k: v for k, v in r.items() if k != "id" or not numbered} for r in RECORDS])
    export(cli, run, range(1, 41), human=lambda row: row % 2 == 0 or row == 7)
    [row] = cli.rows("agree", "run", "--join", "labels.jsonl", *label)
    assert (row["confusion"], row["worst"][0]["line"]) == ({"tp": 20, "fn": 1, "fp": 0, "tn": 19}, 7)


def test_labels_are_for_their_own_question(cli):
    export(cli, judged(rubrics=["cot-flag", "degenerate", "cot-flag,votes=3"]), range(1, 21))
    assert [row["rubric"] for row in cli.rows("agree", "run", "--join", "labels.jsonl")] == [
        "cot-flag",
        "cot-flag,votes=3",
    ]
    judged("other", "self-consistency")
    assert "--label cot-flag" in cli("agree", "other", "--join", "labels.jsonl", code=2).err
    rows = cli.rows("agree", "run", "other", "--join", "labels.jsonl", "--label", "cot-flag")
    assert [row["n"] for row in rows] == [20] * 4


def test_labels_carry_over_only_to_the_very_same_records(cli):
    run = judged()
    export(cli, run, range(1, 21))
    judged("other", records=RECORDS[::-1], word="never")
    assert "carried over" in cli("agree", "other", "--join", "labels.jsonl").err
    assert [row["accuracy"] for row in cli.rows("agree", "run", "other", "--join", "labels.jsonl")] == [
        1,
        0.5,
    ]
    judged("changed", records=[RECORDS[0] | {"reference": "S"}, *RECORDS[1:]])
    assert (
        "label 1: it was made on another run" in cli("agree", "changed", "--join", "labels.jsonl", code=2).err
    )
    export(cli, run, range(1, 21), record=None)
    assert "no `record`" in cli("agree", "other", "--join", "labels.jsonl", code=2).err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"row": 101}, "is not its record"),
        ({"row": 2}, "is not its record"),
        ({"row": "x"}, "not a line's number"),
        ({"picked": None}, "has no `picked`"),
        ({"picked": "well"}, '"by hand" or'),
        ({"human": lambda row: None}, "has a label"),
    ],
)
def test_a_spoiled_export_is_refused(cli, changes, message):
    export(cli, judged(records=RECORDS[:3]), [1], **changes)
    assert message in cli("agree", "run", "--join", "labels.jsonl", code=2).err


def test_a_pilots_labels_serve_the_whole_run(cli):
    records = [{key: value for key, value in record.items() if key != "id"} for record in RECORDS]
    pilot = judge.run(records, "cot-flag", model="stub", sample=20)
    export(cli, pilot, range(1, 21), human=lambda row: "bad" in pilot.results[row - 1]["record"]["response"])
    [row] = judge.agree(judged(records=records), join="labels.jsonl").rows
    assert (row["n"], row["accuracy"]) == (20, 1)


def test_one_file_gives_a_record_one_label(cli):
    answers = iter([True, False])
    export(cli, judged(records=RECORDS[:3]), [1, 1], human=lambda row: next(answers))
    assert "another label" in cli("agree", "run", "--join", "labels.jsonl", code=2).err


def test_picked_records_measure_mistakes_and_stand_for_no_others(cli):
    run = judged()
    export(cli, run, range(1, 40, 2), "picked.jsonl", human=lambda row: True, picked="by hand")
    [row] = cli.rows("agree", "run", "--join", "picked.jsonl")
    assert (row["accuracy"], row["by_hand"], row["corrected"]["value"], row["labels_alone"]["value"]) == (
        0,
        20,
        None,
        None,
    )
    assert "picked by hand" in cli("agree", "run", "--join", "picked.jsonl").out
    # Half of the other 80, of which 50 are to be flagged.
    export(cli, run, [*range(2, 52, 2), *range(41, 71, 2)])
    [row] = cli.rows("agree", "run", "--join", "picked.jsonl", "--join", "labels.jsonl", "--cluster", "none")
    assert (row["n"], row["corrected"]["value"], row["labels_alone"]["value"]) == (
        60,
        approx(0.7),
        approx(0.7),
    )


def test_the_next_sheet_leaves_out_what_is_labelled_and_states_the_question(cli):
    export(cli, judged(rubrics=["cot-flag", "degenerate"]), range(1, 91))
    said = cli("agree", "run", "--join", "labels.jsonl", "--sample", 30, "-o", "next.csv").err
    assert "all 10 records" in said and "--join labels.jsonl --join next.csv" in said
    with open("next.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["response"].split()[0] for row in rows} == {f"item{n}" for n in range(90, 100)}
    assert rows[0]["to_decide"].startswith("cot-flag: Whether an answer is") and "degenerate" not in said
    filled = [row | {"human": "yes" if "bad" in row["response"] else "no"} for row in rows]
    assert judge.agree("run", join=["labels.jsonl", filled]).rows[0]["n"] == 100
    with pytest.raises(judge.InputError, match="Every record"):
        judge.agree("run", join=["labels.jsonl", filled], sample=5, output="more.csv")


def test_an_export_marks_flips_as_fixed_or_broken(cli):
    records = [record | {"id": n} for n, record in enumerate(RECORDS[:10])]
    export(cli, judged("old", records=records, word="never"), range(1, 5))
    judged("new", records=records)
    flips = cli.rows("diff", "old", "new", "--join", "labels.jsonl", "--label", "human")
    assert [flip["outcome"] for flip in flips] == ["fixed", "fixed", None, None, None]
