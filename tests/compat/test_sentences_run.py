"""A stored run of `grounded` and `faithfulness`. It pins the sentences, the premises and the weights."""

from pathlib import Path

RUN = Path(__file__).parent / "sentences1"


def test_it_replays_with_no_model(cli):
    assert "Electric bikes" in cli("replay", RUN).out
