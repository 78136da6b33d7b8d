"""The run folder: replay, offline runs, import and regrouping."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from fake_endpoint import error, script

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def recorded(cli, serve, picture):
    """A run with every kind of outcome, and its flags."""
    server = serve(
        script(
            fine=[10, 20, 30],
            mended=["Hm.", 40],
            broken="Hm.",
            long=error(400, code="context_length_exceeded"),
        )
    )
    asked = {"question": "Why?", "reference": "So.", "image": picture("a.png"), "level": 1}
    records = [
        asked | {"response": word} for word in ("fine", "mended", "broken", "fine", "broken", "long", "")
    ]
    records.append(asked | {"response": "fine", "image": "gone.png"})
    flags = ["-r", "vqa-accuracy", "--votes", 3, "--by", "level", *server.flags]
    run = cli.run(records, *flags, code=1)
    server.stop()
    assert run.values() == [20, 40, None, 20, None, None, 0, None]
    return run, flags


def test_an_offline_run_gives_the_same_bytes(cli, recorded):
    live, flags = recorded
    assert cli.run("in.jsonl", *flags, "--offline", output="offline", code=1).stable() == live.stable()


def test_a_replay_needs_nothing_but_the_folder(cli, recorded):
    live, _ = recorded
    shutil.rmtree("cache")
    Path("in.jsonl").unlink()
    Path("a.png").unlink()
    assert "replay matches" in cli("replay", "run", "-o", "again", code=1).out
    assert "replay matches" in cli("replay", "again", "-o", "third", code=1).out
    for name in ("results.jsonl", "summary.json", "replies.jsonl"):
        assert Path("third", name).read_bytes() == (live.folder / name).read_bytes()
    assert not Path("cache").exists()


def test_an_imported_run_fills_a_new_cache(cli, recorded):
    live, flags = recorded
    shutil.rmtree("cache")
    missed = cli.run("in.jsonl", *flags, "--offline", output="missed", code=1)
    assert "not in the cache" in missed.scores()[0]["reason"]
    assert "Imported 25 replies" in cli("cache", "import", "run").out
    assert "25 entries" in cli("cache", "info").out
    assert cli.run("in.jsonl", *flags, "--offline", output="again", code=1).stable() == live.stable()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("results.jsonl", '"value":20.0', '"value":21.0'),
        ("results.jsonl", '"id":"1"', '"id":"9"'),
        ("results.jsonl", '"Why?"', '"How?"'),
        ("summary.json", '"failed":4', '"failed":0'),
        ("replies.jsonl", ": 40}", ": 41}"),
    ],
)
def test_a_replay_notices_an_edit(cli, recorded, name, old, new):
    path = Path("run", name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert "replay differs" in cli("replay", "run", "-o", "again", code=4).out


@pytest.mark.parametrize("name", ["run.json", "results.jsonl", "replies.jsonl"])
def test_a_damaged_folder_is_named(cli, recorded, name):
    path = Path("run", name)
    path.write_bytes(path.read_bytes()[:-20])
    assert name in cli("replay", "run", "-o", "again", code=2).err


def test_a_replay_never_overwrites_its_run_and_refuses_a_newer_format(cli, recorded):
    assert "the run itself" in cli("replay", "run", "-o", "./run", code=2).err
    Path("run/run.json").write_text(json.dumps(recorded[0].info | {"format": 99}))
    assert "Upgrade" in cli("replay", "run", "-o", "again", code=2).err


def test_a_replay_uses_the_prompt_that_the_run_used(cli, monkeypatch, tmp_path):
    cli.run(["word"], "-r", "self-consistency", "--model", "stub")
    monkeypatch.setattr("judge._rubric.files.ASSETS", tmp_path / "no-prompts")
    assert "replay matches" in cli("replay", "run", "-o", "again").out


@pytest.mark.parametrize("folder", ["recorded", "tone/run"])
def test_the_shipped_runs_replay_with_no_notice(cli, folder):
    said = cli("replay", FIXTURES / folder, "-o", "again").out
    assert said.rstrip().endswith("are the same, byte for byte.")


def test_a_report_regroups_without_judging(cli):
    records = [{"s": i, "system": "ab"[i % 2], "level": 10 if i < 4 else 2} for i in range(8)]
    run = cli.run(records, "-r", "column,name=s", "--by", "system")
    assert cli.rows("report", "run") == json.loads(run.stable()[1])["rows"]
    by_level = [(row["group"], row["value"]) for row in cli.rows("report", "run", "--by", "level")]
    assert by_level == [({}, 3.5), ({"level": "2"}, 5.5), ({"level": "10"}, 1.5)]
    assert cli.rows("report", "run", "--by", "file")[1]["group"] == {"file": "in.jsonl"}
    table = list(csv.DictReader(cli("report", "run", "--format", "csv").out.splitlines()))
    assert [(row["system"], row["value"]) for row in table] == [("", "3.5"), ("a", "3.0"), ("b", "4.0")]
    assert "| a | 4 | 0 | 3.000 [" in cli("report", "run", "--format", "markdown").out
    assert "Did you mean `level`?" in cli("report", "run", "--by", "levle", code=2).err


def test_integers_of_any_size_survive(cli):
    records = [
        {"question": "How many?", "response": "Many.", "reference": 2**80 + i, "uid": -(2**70) - i}
        for i in (0, 1)
    ]
    cli.run(records, "-r", "cot-flag", "--by", "uid", "--model", "stub")
    assert "replay matches" in cli("replay", "run", "-o", "again").out
    assert {row["group"].get("uid") for row in cli.rows("report", "run")} == {
        None,
        *(str(r["uid"]) for r in records),
    }


def test_a_run_never_overwrites_its_input(cli):
    cli.run(["word"], "-r", "degenerate")
    flags = ["--map", "response=record.response", "-r", "degenerate"]
    assert "overwrite the input" in cli.run("run/results.jsonl", *flags, code=2).err
