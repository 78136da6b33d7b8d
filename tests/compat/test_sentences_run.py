"""A stored run of `grounded` and `faithfulness`, from a release that divided and scored sentences otherwise."""

from pathlib import Path

import judge

RUN = Path(__file__).parent / "sentences1"


def test_it_replays_with_its_stored_scores_and_says_so(cli):
    said = cli("replay", RUN).out
    assert "Electric bikes" in said and "CHANGELOG.md" in said
    replay = judge.replay(RUN, output="again")
    assert replay.matches and {"grounded", "faithfulness"} <= set(replay.revised)
    assert (Path("again") / "results.jsonl").read_bytes() == (RUN / "results.jsonl").read_bytes()
    assert judge.replay("again").matches


def test_its_anonymous_copy_replays_too(cli):
    cli("replay", RUN, "--anonymous", "-o", "copy")
    assert judge.replay("copy").matches
