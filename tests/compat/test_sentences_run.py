"""A stored run of `grounded` and `faithfulness`. It replays only while sentences, premises and weights stay the same."""

from pathlib import Path

RUN = Path(__file__).parent / "sentences1"


def test_it_replays_with_no_model(cli):
    assert "Electric bikes" in cli("replay", RUN).out
