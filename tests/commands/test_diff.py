"""`judge diff`."""

import csv
import json
from pathlib import Path

from fake_endpoint import completion

import judge

FLAGS = "column,name=x,threshold=1"


def scored(cli, output, flagged, rubric=FLAGS, column="x"):
    records = [
        {"id": i, "response": f"Answer {i}", column: int(i in flagged), "human": i < 4} for i in range(10)
    ]
    cli.run(records, "-r", rubric, output=output)


def changes(rows, key="change"):
    return {row["id"]: row[key] for row in rows}


def test_every_flip_has_the_reasoning_of_a_vote_on_its_side(cli, serve):
    def answer(call):
        score = (
            {"old": [5, 1, 1], "new": [1, 4, 4]}[call.body["model"]][call.nth] if "Zed" in call.text else 1
        )
        return completion(json.dumps({"reasoning": f"I say\n{score}.", "score": score}))

    server = serve(answer)
    for name in ("old", "new"):  # ids are row numbers, of the very same records
        flags = ["--votes", 3, "--concurrency", 1, "--model", name, "--base-url", server.url]
        cli.run(["It says Zed.", "Blurred."], "-r", "h-score", *flags, output=name)
    [row] = cli.rows("diff", "old", "new")
    assert (row["id"], row["old_reasoning"], row["new_reasoning"]) == ("1", "I say\n1.", "I say\n4.")
    assert judge.diff("old", "new").rows == [row]
    listed = cli("diff", "old", "new").out
    assert "  old: not flagged, 2.333. I say 1.\n  new: flagged, 3. I say 4.\n" in listed
    assert "1 of 2 verdicts changed: 1 flagged." in listed
    cli.run(["Blurred.", "It says Zed."], "-r", "h-score", *flags, output="other")
    assert "never paired by position" in cli("diff", "old", "other", code=2).err


def test_labels_make_flips_fixed_or_broken(cli):
    scored(cli, "old", {0, 1, 8})
    scored(cli, "new", {0, 2, 9})
    expected = {"1": "broken", "2": "fixed", "8": "fixed", "9": "broken"}
    assert changes(cli.rows("diff", "old", "new", "--label", "human"), "outcome") == expected
    Path("labels.csv").write_text("id,verdict\n1,bad\n9,good\n")
    joined = cli.rows(
        "diff", "old", "new", "--join", "labels.csv", "--label", "verdict=bad", "--where", "human=true"
    )
    assert changes(joined, "outcome") == {"1": "broken", "2": None}
    assert "`humna`" in cli("diff", "old", "new", "--label", "humna", code=2).err
    assert len(list(csv.DictReader(cli("diff", "old", "new", "--format", "csv").out.splitlines()))) == 4


def test_a_sheet_of_either_run_serves(cli):
    for name, flagged in (("old", {1}), ("new", {2})):
        cli.run(
            [{"id": i, "response": f"Answer {i}", "x": int(i in flagged)} for i in range(4)],
            "-r",
            FLAGS,
            output=name,
        )
    cli("agree", "new", "--sample", 4, "-o", "sheet.csv")
    with open("sheet.csv", encoding="utf-8-sig", newline="") as file:
        rows = [
            row | {"human": "yes" if row["response"] == "Answer 2" else "no"} for row in csv.DictReader(file)
        ]
    with open("sheet.csv", "w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    found = cli.rows("diff", "old", "new", "--join", "sheet.csv", "--label", "human")
    assert changes(found, "outcome") == {"1": "fixed", "2": "fixed"}


def test_a_label_says_nothing_of_another_response(cli):
    for name, x in (("old", 0), ("new", 1)):
        cli.run([{"id": 1, "response": name, "x": x, "human": "yes"}], "-r", FLAGS, output=name)
    assert "neither fixed nor broken" in cli("diff", "old", "new", "--label", "human").err
    assert cli.rows("diff", "old", "new", "--label", "human")[0]["outcome"] is None


def test_rubrics_of_different_names(cli):
    other = "column,name=y,threshold=1"
    scored(cli, "old", {1})
    scored(cli, "new", {2}, other, "y")
    assert changes(cli.rows("diff", "old", "new")) == {"1": "cleared", "2": "flagged"}
    cli.run([{"id": i, "x": i, "y": 1} for i in range(2)], "-r", "column,name=x", "-r", other, output="both")
    assert "in common" in cli("diff", "old", "both", code=2).err
    assert changes(cli.rows("diff", "old", "both", "-r", FLAGS, "-r", other)) == {"0": "flagged"}
    assert changes(cli.rows("diff", "both", "-r", "column,name=x", "-r", other)) == {"0": "higher"}
    assert "Give the old run and the new" in cli("diff", "both", code=2).err
    assert "new has no such measure" in cli("diff", "old", "new", "-r", FLAGS, code=2).err


def test_systems_within_a_run_and_ids_that_repeat(cli):
    def records(flip):
        return [
            {"id": 1, "system": system, "dataset": name, "seed": seed, "x": int((system, name, seed) == flip)}
            for system in "ab"
            for name in "de"
            for seed in (0, 1)
        ]

    cli.run(records(None), "-r", FLAGS, output="old")
    cli.run(records(("b", "e", 1)), "-r", FLAGS, output="new")
    [row] = cli.rows("diff", "old", "new")
    assert row["key"] == {"id": "1", "system": "b", "dataset": "e", "seed": "1"}
    [row] = cli.rows("diff", "new", "--system", "system", "--baseline", "a")
    assert (row["system"], row["baseline"], row["change"]) == ("b", "a", "flagged")
    assert "no record of old has x=1" in cli("diff", "old", "new", "--where", "x=1", code=2).err


def test_what_has_no_verdict_on_both_sides_is_counted(cli):
    cli.run([{"id": i, "x": 0} for i in range(4)], "-r", FLAGS, output="old")
    cli.run([{"id": 0, "x": "?"}, {"id": 1, "x": 0}], "-r", FLAGS, output="new", code=1)
    assert "1 scored on one side only, and 2 with no partner" in cli("diff", "old", "new").out
    cli.run([{"id": 7, "x": 0}], "-r", FLAGS, output="new")
    assert "share no id" in cli("diff", "old", "new", code=2).err


def test_faulty_sentences_stand_for_a_missing_reasoning():
    def marks(label):
        spans = [{"start": 0, "end": 6, "label": "supported"}, {"start": 7, "end": 14, "label": label}]
        score = judge.Score("ok", float(label != "supported"), spans=spans)
        return judge.run(
            [{"id": 1, "response": "A dog. It sat."}], judge.scorer(name="m")(lambda record: score)
        )

    [row] = judge.diff(marks("supported"), marks("contradicted")).rows
    assert (row["old_reasoning"], row["new_reasoning"]) == (
        "Every sentence is supported.",
        'Contradicted: "It sat."',
    )


def test_one_file_without_ids_or_questions_may_have_an_empty_response(cli):
    cli.write([{"response": text, "x": 1, "y": 0} for text in ("One.", "", "Three.")])
    cli.run("in.jsonl", "-r", FLAGS, output="old")
    cli.run("in.jsonl", "-r", "column,name=y,threshold=1", output="new")
    assert changes(cli.rows("diff", "old", "new")) == dict.fromkeys("123", "cleared")


def test_a_rubric_that_only_some_runs_have_is_never_dropped_quietly(cli):
    scored(cli, "old", {1})
    cli.run("in.jsonl", "-r", FLAGS, "-r", "degenerate", output="more")
    cli.run("in.jsonl", "-r", "degenerate", output="other")
    assert "Only one run has degenerate" in cli("diff", "old", "more").err
    assert f"other has no {FLAGS}" in cli("diff", "old", "more", "other", code=2).err


def test_labels_are_joined_as_for_agree(cli):
    scored(cli, "old", {1})
    scored(cli, "new", {2})
    Path("labels.csv").write_text("key,verdict\n1,é\n2,é\n3,no\n", encoding="utf-16-le")
    joined = ["--join", "labels.csv", "--join-on", "id=key", "--encoding", "utf-16-le", "--map", "v=verdict"]
    rows = cli.rows("diff", "old", "new", *joined, "--label", "v=é")
    assert changes(rows, "outcome") == {"1": "broken", "2": "fixed"}
