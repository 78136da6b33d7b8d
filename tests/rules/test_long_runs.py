"""A broken model repeats one character. What reads its text must take time in proportion to its length."""

import time

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import judge

LENGTH = 30_000
MOST_SECONDS = 3
"""Of CPU. One pass takes hundredths of a second, and a pass from each character many seconds."""
RUBRICS = ["pope", "h-rate", "degenerate", "bleu", "faithfulness", "h-score,replies=response", "mme"]


@pytest.fixture(scope="module")
def client():
    with judge.Client(model="stub", cache=False) as own:
        yield own


@settings(max_examples=25, deadline=None)
@given(
    before=st.sampled_from(["", "It is ", "The name is ", "Yes", "<think>", '{"a": ']),
    character=st.sampled_from(' \n\t.a1-*#`<[({"_,:/\\!é'),
    after=st.sampled_from(["", "x", " ok.", "Yes."]),
    target=st.sampled_from(["a legible name", "the time", "a dog"]),
)
@example(before="", character="\n", after="Yes.", target="a dog")
@example(before="It is ", character=".", after="x", target="a legible name")
def test_a_long_run_of_one_character_is_read_quickly(client, before, character, after, target):
    record = {
        "question": "Is there a dog?",
        "reference": "No.",
        "context": "No dog.",
        "label": "no",
        "target": target,
    }
    record["response"] = before + character * LENGTH + after
    for rubric in RUBRICS:
        began = time.process_time()
        assert client.score(record, rubric)
        assert time.process_time() - began < MOST_SECONDS, rubric
