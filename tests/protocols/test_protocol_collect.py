"""`judge collect` on a protocol, and on a list of turns."""

import json
from pathlib import Path

from fake_endpoint import completion, error
from imitations import imitating, jsonl, put, rubric, said, sha256
from jsonl import lines

import judge

QUESTIONS = jsonl(
    [
        {"question_id": 1, "category": "writing", "turns": ["Write.", "Again."]},
        {"question_id": 2, "category": "math", "turns": ["Add.", "Halve."]},
    ]
)


def mt_bench(site):
    code = "\n" * 1075 + 'system = "Be kind."\n'
    return imitating(
        "mt-bench",
        site,
        tables__questions=("fastchat/llm_judge/data/mt_bench/question.jsonl", QUESTIONS, QUESTIONS),
        collect__texts__system=("fastchat/conversation.py", code, "Be kind."),
    )


def counting(call):
    return f"Answer {len(call.body['messages'])}"


def asked(server, last):
    return next(call.body for call in server.calls if call.body["messages"][-1]["content"] == last)


def test_a_protocol_asks_its_turns_with_its_settings_and_writes_its_own_file(cli, serve, site):
    server, name = serve(counting), mt_bench(site)
    assert judge.collect(name, model="m", base_url=server.url, dry_run=True).calls == 4
    cli("collect", name, *server.flags, "-o", "out.jsonl")
    choices = [{"index": 0, "turns": ["Answer 2", "Answer 4"]}]
    assert lines("out.jsonl") == [{"question_id": n, "model_id": "fake", "choices": choices} for n in (1, 2)]
    assert [each["content"] for each in asked(server, "Again.")["messages"]] == [
        "Be kind.",
        "Write.",
        "Answer 2",
        "Again.",
    ]
    assert [asked(server, last)["temperature"] for last in ("Again.", "Halve.")] == [0.7, 0]


def test_the_users_settings_outrank_the_protocols(cli, serve, site):
    server = serve(counting)
    cli(
        "collect",
        mt_bench(site),
        *server.flags,
        "--param",
        "temperature=0.2",
        "--system-prompt",
        "Mine.",
        "-o",
        "o.jsonl",
    )
    assert {(call.body["temperature"], call.body["messages"][0]["content"]) for call in server.calls} == {
        (0.2, "Mine.")
    }


def test_the_protocols_limit_keeps_a_cut_answer_and_a_failed_turn_ends_its_conversation(cli, serve, site):
    server = serve(lambda call: error(400) if "Add." in call.text else completion("It is", finish="length"))
    cli("collect", mt_bench(site), *server.flags, "-o", "out.jsonl", code=1)
    cut, failed = lines("out.jsonl")
    assert (cut["choices"][0]["turns"], cut["cut_off"]) == (["It is", "It is"], True)
    assert failed["choices"][0]["turns"] == [None, None] and "error" in failed
    assert not any("Halve." in call.text for call in server.calls)


def test_images_are_all_there_before_any_request_and_are_sent(cli, serve, picture):
    server = serve(lambda call: "Red.")
    command = "collect", "mmhal,data=bench", *server.flags, "-o", "out.json"
    assert "Shengcao1006/MMHal-Bench" in cli("collect", "mmhal", *command[2:], code=2).err
    rows = [
        {"image_id": n, "image_src": f"https://example.org/{n}.png", "question": f"{n}?", "model_answer": ""}
        for n in "ab"
    ]
    put("bench/response_template.json", json.dumps(rows))
    Path("bench/images").mkdir()
    picture("bench/images/a.png")
    assert "b.png" in cli(*command, code=2).err and not server.calls
    picture("bench/images/b.png")
    for _ in range(2):  # its own file may be replaced
        cli(*command)
    assert json.loads(Path("out.json").read_text()) == [
        row | {"model_answer": "Red.", "system": "fake"} for row in rows
    ]
    assert all("image_url" in json.dumps(call.body) for call in server.calls)


def test_a_protocol_without_questions_names_those_that_have_some(cli):
    assert "mt-bench" in said(cli("collect", "mme", "--model", "stub", "-o", "out.jsonl", code=2))


def test_plain_turns_give_a_record_each_and_every_sample_has_its_own_conversation(cli, serve):
    server = serve(
        lambda call: (
            f"{call.body['messages'][1]['content']}+" if "Again." in call.text else f"Draft {call.nth}"
        )
    )
    cli(
        "collect",
        cli.write([{"id": "q", "turns": ["Write.", "Again."]}]),
        *server.flags,
        "--samples",
        "2",
        "-o",
        "out.jsonl",
    )
    first, second = lines("out.jsonl")
    assert [(row["id"], row["turn"], row["question"]) for row in (first, second)] == [
        ("q-1", 1, "Write."),
        ("q-2", 2, "Again."),
    ]
    assert [turn["content"] for turn in second["history"]] == ["Write.", first["response"]]
    assert (second["response"], second["samples"]) == (first["response"] + "+", [first["samples"][0] + "+"])


def test_a_failed_request_is_no_answer_to_arena_hard(cli, serve, site):
    questions = jsonl([{"uid": name, "category": "all", "prompt": f"{name}?"} for name in ("fine", "broken")])
    site.publish({"data/arena-hard-v0.1/question.jsonl": questions})
    table = f'[when.version."v0.1".tables.questions]\nsha256 = "{sha256(questions)}"'
    server = serve(lambda call: error(400) if "broken" in call.text else "Yes.")
    cli("collect", rubric(f'extends = "arena-hard"\n{table}', ""), *server.flags, "-o", "out.jsonl", code=1)
    assert [row["messages"][1:] for row in lines("out.jsonl")] == [
        [{"role": "assistant", "content": {"answer": "Yes."}}],
        [],
    ]
