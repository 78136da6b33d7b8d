"""The run folders and the cache of the first release still open."""

import shutil
from pathlib import Path

import pytest

import judge

FORMAT_1 = Path(__file__).parent / "format1"


def test_any_flagging_rubric_takes_a_cascade():
    rubrics = ["degenerate", "cot-flag,cascade=degenerate,band=0:1"]
    assert judge.run([{"response": "a"}], rubrics, model="stub").figure(rubrics[1], "asked")["value"] == 1


@pytest.fixture
def stored():
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    return judge.load("run")


def test_a_run_of_format_1_opens_and_replays_whatever_the_prompts_are_now(cli, stored, monkeypatch, tmp_path):
    monkeypatch.setattr("judge._rubric.files.ASSETS", tmp_path / "edited-prompts")
    assert (stored.info["format"], len(stored.results)) == (1, 8)
    assert "CHANGELOG.md" in cli("replay", "run", "-o", "again", code=1).out
    assert Path("again/results.jsonl").read_bytes() == Path("run/results.jsonl").read_bytes()
    assert cli.rows("report", "run") == judge.load("again").summary["rows"]
    assert [row["value"] for row in cli.rows("report", "run")] == [
        row["value"] for row in stored.summary["rows"]
    ]
    assert "grade" in cli("report", "run", "--format", "html").out


@pytest.mark.parametrize("cache", ["cache", "imported"])
def test_a_cache_of_format_1_answers_the_same_requests(cli, stored, cache):
    cli("cache", "import", "run", "--cache", "imported")
    assert cli("cache", "info", "--cache", cache).out.count("format 1, 62 entries") == 1
    flags = [
        "--model",
        "fake",
        "--fallback-model",
        "spare",
        "--cache-tag",
        "t",
        "--cache",
        cache,
        "--offline",
    ]
    run = cli.run("in.jsonl", "-r", "grade.jinja,votes=3", *flags, output="again", code=1)
    assert run.scores() == [result["scores"]["grade,votes=3"] for result in stored.results]
    assert run.values() == [1, 10 / 3, 2, None, 4, None, 1, None]
