"""What `grounded`'s default model finds."""

import random
from pathlib import Path

import pytest

import judge

pytestmark = pytest.mark.model

ROOT = Path(__file__).parents[2]
TRUE = [
    "The museum opens at 10 am on weekdays.",
    "An adult ticket costs 14 euros.",
    "The east wing was designed by Marta Oske.",
    "Photography is allowed in the sculpture garden.",
    "Bags must be left in the cloakroom.",
    "The audio guide is available in five languages.",
]
CONTEXT = [
    " ".join(TRUE)
    + " The west wing was designed by Paul Renner. Umbrellas are not allowed in the galleries.",
    "| Tour | Length |\n|---|---|\n| Highlights | 45 minutes |\n| Architecture | 90 minutes |",
]
FALSE = [
    "The museum opens at 7 am on weekdays.",
    "The east wing was designed by Paul Renner.",
    "Photography is not allowed in the sculpture garden.",
    "There is a rooftop restaurant with a view of the river.",
]
TALK = [
    "Thanks for asking!",
    "I'm sorry, but I couldn't find anything about wheelchairs.",
    "Would you like to know anything else?",
    "I can't share other visitors' details.",
    "Have a lovely visit!",
]
HEDGES = ["{}", "{} [1]", "**{}**", "The guide says nothing about lockers, but {}", "Good question, and {}"]


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    """Gives the sentences of a response that are marked."""

    def marked(response, question=""):
        record = {"context": CONTEXT, "question": question, "response": response}
        spans = client.score(record, "grounded")["grounded"].spans
        return [response[span["start"] : span["end"]] for span in spans if span["label"] != "supported"]

    with judge.Client(cache=tmp_path_factory.mktemp("cache")) as client:
        yield marked


@pytest.mark.parametrize("seed", range(12))
def test_only_the_false_sentence_is_marked_whatever_is_around_it(faults, seed):
    rng = random.Random(seed)
    around = rng.sample(TRUE + TALK, rng.randrange(7))
    hedge, false = rng.choice(HEDGES), FALSE[seed % len(FALSE)]
    false = hedge.format(false[0].lower() + false[1:] if hedge[0].isalpha() else false)
    layout = rng.choice([" ".join, "\n\n".join, lambda own: "## Your visit\n\n- " + "\n- ".join(own)])
    assert faults(layout(rng.sample([*around, false], len(around) + 1))) == [false]
    assert faults(layout([*around, TRUE[0]])) == []


@pytest.mark.parametrize(
    ("frame", "right", "wrong"),
    [
        ("These are {} in the galleries:\n- Umbrellas", "not allowed", "allowed"),
        ("| Tour | Length |\n|---|---|\n| Highlights | {} minutes |", "45", "90"),
        ("The architecture tour takes {} minutes.", "90", "45"),
        ("Three adult tickets cost {} euros.", "42", "44"),
        ("The audio guide comes in {} languages:", "five", "12"),
    ],
)
def test_lists_tables_and_sums_are_read_as_a_reader_would(faults, frame, right, wrong):
    assert faults(frame.format(right)) == [] and faults(frame.format(wrong))


def test_a_bare_answer_is_read_after_its_question(faults):
    question = "Who designed the east wing?"
    assert faults("Marta Oske", question) == [] and faults("Paul Renner", question) == ["Paul Renner"]


def test_both_faults_in_the_sample_conversations_are_found(cli):
    run = cli.run(ROOT / "fixtures/rag.jsonl", "-r", "grounded")
    found = [row for row in judge.load(run.folder).sentences().rows if row["label"] != "supported"]
    assert [(row["id"], row["label"]) for row in found] == [
        ("bikes", "unsupported"),
        ("refund", "contradicted"),
    ]
    assert all(row["sentence"] in run.out for row in found)
    assert found[1]["evidence"].startswith("Tickets are refunded in full")
