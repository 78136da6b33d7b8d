"""`judge replay --anonymous`: a copy for blind review."""

import json
import shutil
from pathlib import Path

import pytest
from fake_endpoint import error, script

import judge

RUBRIC = '+++\nschema = "../shapes/score.json"\nvalue = "score"\nthreshold = 3\n+++\nRate {{ response }} of {{ log }}'


def everything(folder):
    return "".join(path.read_text(encoding="utf-8") for path in Path(folder).iterdir())


def test_the_copy_names_no_host_or_folder_and_replays(cli, serve, picture, tmp_path):
    home = tmp_path / "home" / "Ada Byron"
    for folder in ("rubrics", "shapes"):
        (home / folder).mkdir(parents=True)
    shutil.copy(Path(judge.__file__).parents[1] / "schemas/score-1-5.json", home / "shapes/score.json")
    (home / "rubrics/own.jinja").write_text(RUBRIC)
    (home / "mine.py").write_text("def words(record):\n    return len(record['response'])\n")
    server = serve()
    host = server.url.split("/")[2]
    server.answer = script(
        fine=1,
        mended=["Hm.", 4],
        refused=error(400, f"{host} cannot read {home}/x", code="context_length_exceeded"),
    )
    asked = {"question": "Why?", "reference": "So.", "log": f"{home}/logs/a.txt"}
    records = [
        asked | {"id": n, "response": word, "image": picture(f"{home}/{n % 2}/a.png", n % 2)}
        for n, word in enumerate(("fine", "mended", "refused", "fine"))
    ]
    records.append(records[0] | {"id": 9, "image": f"{home}/gone.png"})
    rubrics = ["-r", home / "rubrics/own.jinja", "-r", "vqa-accuracy", "-r", f"{home}/mine.py:words"]
    flags = [*rubrics, "--model", f"{home}/checkpoints/judge-7b", "--base-url", server.url, "--by", "image"]
    run = cli.run(cli.write(records, home / "in.jsonl"), *flags, code=1)
    assert all(word in everything("run") for word in ("Ada Byron", "reply-1"))

    assert "replay matches" in cli("replay", "run", "-o", "blind", "--anonymous", code=1).out
    assert [
        word
        for word in ("Ada", "Byron", tmp_path.name, "127.0.0.1", "reply-1")
        if word in everything("blind")
    ] == []
    assert "judge-7b" in judge.load("blind").signature
    shutil.rmtree(home)
    assert "replay matches" in cli("replay", "blind", code=1).out
    assert (
        [r["scores"]["own"]["value"] for r in judge.load("blind").results]
        == run.values("own")
        == [1, 4, None, 1, 1]
    )
    assert len({row["group"].get("image") for row in judge.load("blind").summary["rows"]}) == 4


def test_a_name_in_a_response_is_left_and_pointed_out(cli):
    cli.run([{"response": "Ask byron.", "log": "/home/byron/a.txt"}], "-r", "degenerate")
    assert "`byron` is still in results.jsonl" in cli("replay", "run", "-o", "blind", "--anonymous").err
    assert judge.load("blind").results[0]["record"] == {"response": "Ask byron.", "log": "folder1/a.txt"}


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (r"C:\Users\ada\a.png", "folder1/a.png"),
        ("~/data/a.png", "folder1/a.png"),
        ("../../ada/a.png", "folder1/a.png"),
        ("file:///srv/lab/a.png", "folder1/a.png"),
        ("images/a.png", "images/a.png"),
        ("https://example.org/a/b.png", "https://example.org/a/b.png"),
        ("yes/no/maybe", "yes/no/maybe"),
    ],
)
def test_only_paths_that_lead_outside_lose_their_folders(given, kept):
    copy = judge.replay(judge.run([{"s": 1, "log": given}], "column,name=s"), output="blind", anonymous=True)
    assert copy.run.results[0]["record"]["log"] == kept


def test_the_copy_needs_an_empty_folder_and_a_run_that_matches(cli):
    cli.run([{"s": 1}], "-r", "column,name=s")
    assert "new or empty folder" in cli("replay", "run", "--anonymous", code=2).err
    assert "new or empty folder" in cli("replay", "run", "--anonymous", "-o", "run", code=2).err
    Path("run/summary.json").write_text(json.dumps({"rows": []}))
    assert "No copy" in cli("replay", "run", "--anonymous", "-o", "blind", code=4).err
    assert not Path("blind").exists()
