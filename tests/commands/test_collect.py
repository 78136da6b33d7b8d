"""`judge collect`: asking the model under test."""

import base64
from pathlib import Path

from fake_endpoint import completion, error, script
from jsonl import lines


def collected(path="out.jsonl"):
    return lines(path)


def test_answers_become_records_and_failures_are_marked(cli, serve):
    server = serve(
        script(
            plain="Paris.",
            silent="",
            thinks="<think>Hm.</think>\nRome.",
            refuses=completion(None, refusal="I won't."),
            long=completion("It is", finish="length"),
            spent=completion("", finish="length"),
            huge=error(400, code="context_length_exceeded"),
        )
    )
    words = ["plain", "silent", "thinks", "refuses", "long", "spent", "huge"]
    source = cli.write([{"prompt": word, "prediction": "stale", "error": "mine"} for word in words])
    said = cli("collect", source, "-o", "out.jsonl", *server.flags, "--param", "max_tokens=9", code=1).err
    rows = collected()
    assert [row["response"] for row in rows] == ["Paris.", "", "Rome.", "I won't.", "It is", None, None]
    assert ["error" in row for row in rows] == [False] * 5 + [True] * 2
    assert (rows[0]["system"], rows[2]["thinking"], rows[4]["cut_off"]) == ("fake", "Hm.", True)
    assert "2 failed" in said
    assert rows[0]["original_error"] == "mine"
    assert server.calls[0].body["messages"] == [{"role": "user", "content": "plain"}]
    assert "response_format" not in server.calls[0].body
    run = cli.run("out.jsonl", "-r", "degenerate", code=1)
    assert [score["status"] for score in run.scores()] == ["ok"] * 5 + ["failed"] * 2


def test_samples_are_separate_and_paid_once_for_each_token_limit(cli, serve):
    server = serve(lambda call: f"Answer {call.nth}.")
    command = [
        "collect",
        cli.write([{"question": "Why?"}]),
        "-o",
        "out.jsonl",
        *server.flags,
        "--cache-tag",
        "v1",
    ]
    cli(*command, "--samples", 3)
    assert "3 answers from the cache" in cli(*command, "--samples", 5).err
    [row] = collected()
    assert sorted([row["response"], *row["samples"]]) == [f"Answer {i}." for i in range(5)]
    assert {call.body["temperature"] for call in server.calls} == {0.7}
    cli(*command, "--samples", 5, "--param", "max_tokens=9")
    assert (len(server.calls), server.calls[-1].body["max_tokens"]) == (10, 9)


def test_images_are_sent_and_still_found_from_the_output(cli, serve, picture):
    server = serve("A wall.")
    inline = base64.b64encode(Path(picture("b.png", 9)).read_bytes()).decode()
    picture("set/a.png")
    source = cli.write(
        [{"question": "What?", "image_file": i} for i in ("a.png", inline, "gone.png")], "set/in.jsonl"
    )
    cli("collect", source, "-o", "deep/down/out.jsonl", *server.flags, code=1)
    rows = collected("deep/down/out.jsonl")
    assert rows[0]["image"] == "../../set/a.png"
    assert "gone.png" in rows[2]["error"]
    judge = serve(50)
    assert cli.run("deep/down/out.jsonl", "-r", "caption-accuracy", *judge.flags, code=1).values() == [
        50,
        50,
        None,
    ]
    assert sorted(call.images for call in judge.calls) == sorted(call.images for call in server.calls)


def test_several_models_context_and_choices(cli, serve):
    server = serve(lambda call: call.body["model"])
    source = cli.write([{"question": "Which?", "context": "Facts.", "choices": ["A. x", "B. y"]}])
    cli(
        "collect",
        source,
        "-o",
        "out.jsonl",
        *server.flags,
        "--model",
        "other",
        "--system-prompt",
        "Be brief.",
    )
    assert [(row["id"], row["system"], row["response"]) for row in collected()] == [
        ("1", "fake", "fake"),
        ("1", "other", "other"),
    ]
    assert server.calls[0].text == "Be brief.\nFacts.\n\nWhich?\nA. x\nB. y"


def test_nothing_is_sent_for_a_dry_run_or_a_bad_call(cli, serve):
    server, source = serve(), cli.write([{"question": "Why?"}])
    assert "Why?" in cli("collect", source, "--dry-run", *server.flags).out
    assert "overwrite the input" in cli("collect", source, "-o", source, *server.flags, code=2).err
    assert (
        "question"
        in cli("collect", cli.write([{"text": "Why?"}]), "-o", "out.jsonl", *server.flags, code=2).err
    )
    joined = ["--join", cli.write([{"id": 1, "level": 1}], "more.jsonl"), "-o", "more.jsonl"]
    keyed = cli.write([{"id": 1, "question": "Why?"}])
    assert "overwrite the input" in cli("collect", keyed, *joined, *server.flags, code=2).err
    assert server.calls == []
