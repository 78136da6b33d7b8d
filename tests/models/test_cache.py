"""What is a hit, what is a miss, and what a damaged cache does."""

import contextlib
import os
import pickle
import sqlite3
from pathlib import Path

import pytest
from fake_endpoint import script

from judge._core import Message, Prompt, Reply
from judge._models.layers.cache import Cache, digest

H = ["-r", "h-score"]


def sql(statement, *values):
    with contextlib.closing(sqlite3.connect("cache/cache.db")) as database, database:
        database.execute(statement, values)


def test_five_votes_are_five_replies_and_then_none(cli, serve):
    server = serve(lambda call: call.nth + 1)
    run = cli.run(["a"], *H, "--votes", 5, *server.flags)
    assert sorted(vote["value"] for vote in run.scores()[0]["votes"]) == [1, 2, 3, 4, 5]
    assert cli.run(["a"], *H, "--votes", 5, *server.flags, output="again").stable() == run.stable()
    assert len(server.calls) == 5


def test_identical_records_share_one_call(cli, serve):
    server = serve(4)
    assert cli.run(["a"] * 20, *H, *server.flags).values() == [4] * 20
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("flags", "calls"),
    [
        (["--model", "other"], 2),
        (["--param", "temperature=0.5"], 2),
        (["--cache-tag", "new"], 2),
        (["--param", "temperature=0.0"], 1),
        (["--param", "max_tokens=99", "--timeout", 9], 1),
    ],
    ids=str,
)
def test_only_what_changes_the_question_is_a_miss(cli, serve, flags, calls):
    server = serve(4)
    cli.run(["a"], *H, *server.flags)
    cli.run(["a"], *H, *server.flags, *flags)
    assert len(server.calls) == calls


def test_prompt_and_schema_are_in_the_key():
    schemas = [{"properties": {"a": {}, "b": {}}}, {"properties": {"b": {}, "a": {}}}]
    shapes = [
        "system:s user:u",
        "system:t user:u",
        "system:s user:v",
        "user:su",
        "system:su",
        "user:s user:u",
    ]
    shapes += ["user:s assistant:a user:u", "user:s assistant:b user:u", "system:s assistant:u"]
    turns = [tuple(Message(*turn.split(":")) for turn in shape.split()) for shape in shapes]
    prompts = [*map(Prompt, turns), *(Prompt(turns[0], schema) for schema in schemas)]
    assert len({digest("m", prompt, {}, None) for prompt in prompts}) == len(prompts)


def test_an_image_is_known_by_its_bytes(cli, serve, picture):
    server = serve(4)
    for name, shade, calls in [("a.png", 0, 1), ("b.png", 0, 1), ("a.png", 99, 2)]:
        record = {
            "question": "Who?",
            "reference": "Nobody.",
            "response": "Al.",
            "image": picture(name, shade),
        }
        cli.run([record], "-r", "caption-hallucination", *server.flags)
        assert len(server.calls) == calls


def test_a_rerun_mends_a_bad_reply_and_pays_for_no_other(cli, serve):
    server = serve(script(good=2, spoilt="No idea."))
    assert cli.run(["good", "spoilt"], *H, *server.flags, code=1).values() == [2, None]
    assert len(server.calls) == 1 + 5
    server.answer = 4
    assert cli.run(["good", "spoilt"], *H, *server.flags).values() == [2, 4]
    assert len(server.calls) == 1 + 5 + 1


@pytest.mark.parametrize(
    "damage",
    [
        "value = x''",
        "value = substr(value, 1, 30)",
        "value = NULL",
        "value = 7",
        "value = CAST(x'fffe' AS TEXT)",
        "value = CAST('[1]' AS BLOB)",
        """value = CAST('{"key": "another", "model": "fake"}' AS BLOB)""",
        "value = CAST(replace(hex(zeroblob(5000)), '0', '[') AS BLOB)",
        "mode = 2, filename = '../in.jsonl'",
    ],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(cli, serve, damage):
    server = serve(4)
    cli.run(["a"], *H, *server.flags)
    sql(f"UPDATE Cache SET {damage} WHERE key != 'format'")
    for _ in range(2):
        assert cli.run("in.jsonl", *H, *server.flags).values() == [4]
    assert len(server.calls) == 2


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_a_pickled_entry_or_key_is_never_loaded(cli, serve):
    server = serve(4)
    cli.run(["a"], *H, *server.flags)
    sql("UPDATE Cache SET mode = 4, value = ?", pickle.dumps(Trap()))
    sql("INSERT INTO Cache (key, raw, mode, value) VALUES (?, 0, 1, 1)", pickle.dumps(Trap()))
    assert cli.run(["a"], *H, *server.flags).values() == [4]
    cli("cache", "info")
    assert not Path("unpickled").exists()


def test_a_damaged_database_is_named_and_nothing_is_paid(cli, serve):
    server = serve(4)
    Path("cache").mkdir()
    Path("cache/cache.db").write_bytes(b"not a database" * 500)
    assert "cache.db aside" in cli.run(["a"], *H, *server.flags, code=2).err
    assert not server.calls


def test_a_newer_format_is_refused(cli, serve):
    Cache().close()
    sql("UPDATE Cache SET value = 99")
    assert "Upgrade" in cli.run(["a"], *H, *serve().flags, code=2).err


def test_the_first_reply_under_a_key_stands():
    with contextlib.closing(Cache()) as one, contextlib.closing(Cache()) as other:
        one.put(Reply("k", "m", "first"))
        assert other.put(Reply("k", "m", "second")).text == "first"
