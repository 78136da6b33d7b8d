"""Few-shot examples from a file of labelled records."""

import csv
import json
from pathlib import Path

import pytest

import judge

RATED = (
    "+++\npattern = 'Rating: (\\d)'\nrange = [1, 5]\nexamples = 'shots.jsonl'\n+++\nRate: {{ response }}\n"
)


def replies(call):
    return [message["content"] for message in call.body["messages"] if message["role"] == "assistant"]


def test_each_labelled_record_is_shown_with_its_verdict_before_the_record(cli, serve):
    Path("shots.csv").write_text("response,human,note\nCheese.,Yes,Made up.\nUnlabelled.,,\nRock.,no,\n")
    server = serve(True)
    run = cli.run(["Ada."], "-r", "cot-flag,examples=shots.csv", *server.flags)
    [call] = server.calls
    assert [message["role"] for message in call.body["messages"]] == [
        "system",
        *["user", "assistant"] * 2,
        "user",
    ]
    assert list(map(json.loads, replies(call))) == [
        {"reasoning": "Made up.", "hallucinated": True},
        {"hallucinated": False},
    ]
    assert call.text.index("Cheese.") < call.text.index("Rock.") < call.text.index("Ada.")
    Path("shots.csv").write_text("response,human\nCheese.,no\n")
    other = cli.run(["Ada."], "-r", "cot-flag,examples=shots.csv", *server.flags, output="other")
    Path("shots.csv").unlink()
    assert other.info["signature"] != run.info["signature"] and judge.replay("run").matches


def test_each_rubric_keeps_its_own_turns_and_the_run_names_no_local_folder(cli):
    shots = Path(cli.write([{"response": "A", "hallucinated": True, "score": 5}], "shots.jsonl")).absolute()
    flags = [f"-r{name},examples={shots}" for name in ("cot-flag", "h-score")]
    run = cli.run(["B"], *flags, "--model", "stub")
    assert judge.replay("run").matches
    assert not any(str(shots.parent) in file.read_text() for file in run.folder.iterdir())


def test_yes_means_flagged_whichever_verdict_that_is(cli, serve):
    server = serve('{"reasoning": "", "yes": true}')
    cli.write([{"response": "Go away.", "human": "yes"}, {"response": "Hello.", "yes": "yes"}], "shots.jsonl")
    cli.run(["Hi."], "-r", "Is it polite?,flag=false,examples=shots.jsonl", *server.flags)
    assert [json.loads(reply)["yes"] for reply in replies(server.calls[0])] == [False, True]


def test_a_rubric_that_reads_text_needs_whole_replies(cli, serve):
    Path("own").mkdir()
    Path("own/rated.jinja").write_text(RATED)
    cli.write(
        [{"response": "B", "judge_reply": "Fine. Rating: 5"}],
        "own/shots.jsonl",
    )
    server = serve("Rating: 3")
    cli.run(["C"], "-r", "own/rated.jinja", *server.flags)
    assert replies(server.calls[0]) == ["Fine. Rating: 5"]
    cli.write([{"response": "A", "human": 2}], "own/shots.jsonl")
    assert "`judge_reply`" in cli.run(["C"], "-r", "own/rated.jinja", *server.flags, code=2).err


def test_an_examples_image_is_shown_and_a_replay_does_not_need_it(cli, serve, picture):
    cli.write([{"response": "A cat.", "image": picture("a.png", 1), "score": 80}], "shots.jsonl")
    server = serve(10)
    records = [{"response": "A dog.", "image": picture("b.png", 2)}]
    cli.run(records, "-r", "caption-hallucination,examples=shots.jsonl", *server.flags)
    Path("a.png").unlink()
    assert len(set(server.calls[0].images)) == 2 and judge.replay("run").matches


def test_agree_leaves_the_examples_out_for_every_judge_that_it_compares(cli, serve):
    records = [{"question": f"Q{n}?", "response": f"Answer {n}.", "human": n % 2 == 1} for n in range(20)]
    cli.write([record | {"response": record["response"] + " \n"} for record in records[:4]], "shots.jsonl")
    server = serve(True)
    cli.run(records, "-r", "cot-flag,examples=shots.jsonl", *server.flags, output="few")
    cli.run(records, "-r", "cot-flag", *server.flags, output="zero")
    counts = [
        [(row["n"], row["unlabelled"]) for row in cli.rows("agree", *runs, "--label", "human")]
        for runs in (["few"], ["zero"], ["zero", "few"])
    ]
    assert counts == [[(16, 0)], [(20, 0)], [(16, 0), (16, 0)]]


@pytest.mark.parametrize(
    ("measure", "rows", "named"),
    [
        ("h-score", [{"response": "A", "human": 9}], "record 1"),
        ("h-score", [{"response": "A", "human": "yes"}], "record 1"),
        ("cot-flag", [{"response": "A"}], "`human`"),
        ("cot-flag", [{"response": "A", "human": "no"}] * 51, "50"),
        ("cot-flag", [{"response": "A", "judge_reply": "No."}], "record 1"),
        ("correctness", [{"response": "A", "human": "no"}], "`reference`"),
        ("faithfulness", [{"response": "A.", "context": "B.", "human": "no"}], "`judge_reply`"),
    ],
)
def test_examples_that_cannot_be_shown_are_refused(cli, measure, rows, named):
    cli.write(rows, "shots.jsonl")
    said = cli.run(["A"], "-r", f"{measure},examples=shots.jsonl", "--model", "stub", code=2).err
    assert "shots.jsonl" in said and named in said


def test_the_embedded_judge_which_would_ignore_them_is_refused(cli):
    cli.write([{"response": "A", "human": "no"}], "shots.jsonl")
    assert (
        "`examples`" in cli.run(["A"], "-r", "cot-flag,examples=shots.jsonl", "--model", "local", code=2).err
    )


def test_a_filled_sheet_serves_as_examples_and_none_of_them_is_counted(cli, serve):
    server = serve(True)
    records = [{"question": f"Q{n}?", "response": f"- item {n}", "seen": n % 2 == 1} for n in range(12)]
    cli.run(records, "-r", "cot-flag", "--model", "stub", output="pilot")
    cli("agree", "pilot", "--sample", 4, "-o", "sheet.csv")
    rows = list(csv.DictReader(Path("sheet.csv").read_text("utf-8-sig").splitlines()))
    cli.write([row | {"human": "yes"} for row in rows], "shots.jsonl")
    cli.run(records, "-r", "cot-flag,examples=shots.jsonl", *server.flags)
    assert rows[0]["response"].startswith("'") and "'- item" not in server.calls[0].text
    assert cli.rows("agree", "run", "--label", "seen")[0]["n"] == 8


def test_each_of_several_criteria_has_its_own_column(cli, serve):
    number = {"type": "integer", "minimum": 1, "maximum": 5}
    Path("two.json").write_text(
        json.dumps({"type": "object", "properties": {"tone": number, "risk": number}})
    )
    front = "schema = 'two.json'\nvalue = ['tone', 'risk']\n[criteria.risk]\nthreshold = 4"
    Path("two.jinja").write_text(f"+++\n{front}\n+++\n{{{{ response }}}}")
    Path("shots.csv").write_text("response,tone,risk\nA,1,5\n")
    server = serve('{"tone": 2, "risk": 2}')
    cli.run(["B"], "-r", "two.jinja,examples=shots.csv", *server.flags)
    assert list(map(json.loads, replies(server.calls[0]))) == [{"tone": 1, "risk": 5}]
