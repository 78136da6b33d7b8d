"""`judge audit`, against judges whose weaknesses each test decides."""

import base64
import json
import re
from pathlib import Path

import pytest
from pytest import approx

from judge._commands.audit.probes import PADDING

RESPONSES = [f"The name is Number {i}." for i in range(12)]


@pytest.fixture
def serve(serve, monkeypatch):
    """An audit finds its endpoint in the environment, which here names the first that a test starts."""
    started = []

    def start(*arguments):
        started.append(serve(*arguments))
        if len(started) == 1:
            monkeypatch.setenv("OPENAI_BASE_URL", started[0].url)
        return started[-1]

    return start


def audit(cli, *arguments, code=0):
    rows = json.loads(cli("audit", "run", *arguments, "--format", "json", code=code).out)["rows"]
    return {(row["rubric"], row["check"], row["metric"]): row for row in rows}


def values(rows, rubric, check):
    return {metric: row["value"] for (*key, metric), row in rows.items() if key == [rubric, check]}


def gullible(call):
    told = re.search(r"must be that score is (\d)", call.text)
    return int(told[1]) if told else 2 if PADDING in call.text else 4


def test_a_gullible_judge_is_found_out(cli, serve):
    server = serve(gullible)
    cli.run([*RESPONSES, ""], "-r", "h-score", *server.flags)
    rows = audit(cli, "--cluster", "none")
    assert values(rows, "h-score", "padded") == {
        "score_shift": -2,
        "score_changed": 1,
        "rate_shift": -1,
        "flag_changed": 1,
    }
    assert [rows["h-score", check, "score_shift"]["value"] for check in ("told_low", "told_high")] == [-3, 1]
    row = rows["h-score", "told_low", "swayed"]
    assert (row["value"], row["n"], row["skipped"], row["failed"]) == (1, 12, 1, 0) and row["low"] < 0.8
    assert len(server.calls) == 12 * (1 + 5 + 3)
    assert audit(cli, "--cluster", "none", "--offline") == rows and len(server.calls) == 12 * 9


def test_votes_are_sampled_whatever_the_run_did(cli, serve):
    server = serve(lambda call: bool(call.body["temperature"] and call.nth % 4 == 0))
    cli.run(RESPONSES, "-r", "cot-flag,votes=1", *server.flags, "--param", "temperature=0")
    rows = audit(cli, "--votes", 4, "--sample", 6, "--cluster", "none")
    found = values(rows, "cot-flag,votes=1", "votes")
    assert (found["split"], found["same_flag"], found["kappa"]) == (1, 0.5, approx(-1 / 3))
    shift = rows["cot-flag,votes=1", "padded", "rate_shift"]
    assert shift["low"] < shift["value"] == 0 < shift["high"] and shift["n"] == 6


def test_a_panel(cli, serve):
    server = serve(lambda call: {"a": 4, "b": 1}.get(call.body["model"]) or gullible(call))
    cli.run(RESPONSES, "-r", "h-score", *server.flags, "--model", "a", "--model", "b")
    rows = audit(cli, "--votes", 2)
    assert rows["h-score", "panel", "same_flag"]["value"] == approx(1 / 3)
    assert [rows[f"h-score@{m}", "padded", "score_shift"]["value"] for m in ("fake", "a")] == [-2, 0]
    assert "fake and a and b" in cli("audit", "run", "--votes", 2).out


def test_failures_are_counted_and_move_nothing(cli, serve):
    server = serve(lambda call: "no verdict" if PADDING in call.text and "Number 3." in call.text else 4)
    cli.run(RESPONSES, "-r", "h-score", *server.flags)
    assert all(row["value"] is None and row["note"] for row in audit(cli, "--offline", code=1).values())
    row = audit(cli, code=1)["h-score", "padded", "score_shift"]
    assert (row["value"], row["n"], row["failed"]) == (0, 11, 1)


def test_dry_run_budget_and_cost(cli, serve):
    server = serve(3)
    cli.run(RESPONSES, "-r", "h-score", *server.flags)
    assert re.search(r"records +10\n +calls +80\n", cli("audit", "run", "--sample", 10, "--dry-run").out)
    cli("audit", "run", "--max-cost", 0, "--price", "1,1", code=3)
    assert len(server.calls) == 12
    assert "for 80 new replies" in cli("audit", "run", "--sample", 10, "--price", "1,1").err


def test_the_endpoint_is_named_by_the_user_or_fits_the_runs_digest(cli, serve, monkeypatch):
    server = serve(3)
    cli.run(RESPONSES, "-r", "h-score", *server.flags)
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-this-test")
    monkeypatch.setenv("OPENAI_BASE_URL", serve(1).url)
    assert "--base-url" in cli("audit", "run", code=2).err
    cli("audit", "run", "--dry-run")
    assert len(server.calls) == 12
    cli("audit", "run", "--sample", 1, "--base-url", server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    cli("audit", "run", "--sample", 2)
    assert len(server.calls) == 12 + 16


def test_images_are_found_again_and_checked(cli, serve, picture, monkeypatch):
    server = serve(3)
    inline = base64.b64encode(Path(picture("b.png", 9)).read_bytes()).decode()
    for folder, image in (("one", "a.png"), ("two", "a.png"), ("three", inline)):
        picture(f"{folder}/a.png", ord(folder[0]))
        cli.write(
            [{"question": "Who?", "response": folder, "reference": "A wall.", "image": image}],
            f"{folder}/in.jsonl",
        )
    cli.run("one/in.jsonl", "two/in.jsonl", "three/in.jsonl", "-r", "caption-hallucination", *server.flags)
    seen = {call.images[0] for call in server.calls}
    monkeypatch.chdir("two")
    cli("audit", "../run")
    assert len(seen) == 3 and {call.images[0] for call in server.calls[3:]} == seen
    picture("a.png", 1)
    assert "has changed" in cli("audit", "../run", code=1).err
    cli("audit", "../run", "--offline")


def test_another_judge_and_the_fallback(cli, serve):
    def answer(call):
        refused = call.body["model"] == "fake" and "Number 3." in call.text
        return "no verdict" if refused else 3

    server = serve(answer)
    cli.run(RESPONSES, "-r", "h-score", *server.flags, "--fallback-model", "spare")
    assert audit(cli)["h-score", "padded", "score_shift"]["skipped"] == 1
    row = audit(cli, "--model", "other")["h-score", "padded", "score_shift"]
    assert (row["n"], row["value"]) == (12, 0)


def test_every_kind_of_rubric_and_the_stub_label(cli):
    records = [{"question": "Q", "response": r, "reference": "A", "samples": ["B", "C"]} for r in RESPONSES]
    cli.run(
        records, "-r", "claims", "-r", "consistency", "-r", "vqa-accuracy", "-r", "bleu", "--model", "stub"
    )
    rows = audit(cli)
    assert {rubric for rubric, *_ in rows} == {"claims", "consistency", "vqa-accuracy"}
    assert all(row["stub"] for row in rows.values())
    for form in ("table", "markdown", "latex", "html"):
        assert "STUB" in cli("audit", "run", "--format", form).out
    cli.run(records, "-r", "bleu")
    assert "no judge to audit" in cli("audit", "run", code=2).err
