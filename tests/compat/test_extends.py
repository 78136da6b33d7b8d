"""In the first release, a template replaced the whole of the one that it extended."""

import shutil
from pathlib import Path

import pytest

OLD = Path(__file__).parent / "extends1"


@pytest.fixture(autouse=True)
def files(sandbox):
    shutil.copytree(OLD, ".", dirs_exist_ok=True)


def test_its_run_replays_and_so_does_the_replay(cli):
    assert "matches" in cli("replay", "run", "-o", "again").out
    assert "matches" in cli("replay", "again").out
    assert [row["value"] for row in cli.rows("report", "run")] == [3, 0.5]


def test_an_empty_system_block_gives_the_earlier_prompt_and_cache_keys(cli):
    cli("cache", "import", "run")
    flags = ["-r", "child.jinja", "--model", "fake", "--offline"]
    inheriting = cli.run("in.jsonl", *flags, output="new", code=1)
    assert inheriting.values() == [None, None]
    with Path("child.jinja").open("a") as file:
        file.write("{% block system %}{% endblock %}\n")
    assert cli.run("in.jsonl", *flags, output="new").values() == [1, 5]
