"""Sentences and passages, by their offsets. Prompts number them, so these splits must never change."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge._core.passages import passages
from judge._core.sentences import LONGEST, sentences

PROSE = st.text(st.sampled_from('aB1 .!?"\n-*[]。é😀\\'), max_size=200)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | PROSE,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(PROSE, inner, max_size=4),
    max_leaves=10,
)


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Lee paid $3.50 in the U.S.", "The shop opens at 9 a.m. on Monday.", "J. K. Smith runs it."],
        ['"Why?" she asked.', "See No. 5.", "I said no.", "It was 1999.", "45 people came."],
        ["It is free.[1]", "It is blue. [2, 3]", "Is it?"],
        ["well , i like it .", "do you ?"],
        ["渡轮中午出发。", "票价45欧元！"],
    ],
)
def test_a_text_is_split_where_a_reader_would_split_it(parts):
    text = " ".join(parts)
    assert [text[start:end] for start, end in sentences(text)] == parts


def test_lines_are_sentences_without_their_markers_unless_they_are_wrapped():
    wrapped = "This line goes on and on and on until it has to be wrapped at\r\nsome point."
    text = f"## Steps\n1. Boil it\n- Eat it\n---\n{wrapped}"
    assert [text[start:end] for start, end in sentences(text)] == ["Steps", "Boil it", "Eat it", wrapped]


@given(PROSE, st.integers(1, 20))
def test_every_letter_is_in_exactly_one_sentence_of_a_bounded_length(text, times):
    text *= times
    found = sentences(text)
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(found))
    assert all(
        0 < end - start <= LONGEST and text[start:end] == text[start:end].strip() for start, end in found
    )
    kept = "".join(text[start:end] for start, end in found)
    assert list(filter(str.isalpha, kept)) == list(filter(str.isalpha, text))


@given(JSON, st.booleans(), st.sampled_from([None, 2]))
def test_a_passage_of_json_points_to_its_own_value(value, ascii_only, indent):
    chunk = json.dumps([value], ensure_ascii=ascii_only, indent=indent)
    for passage in passages([chunk]):
        whole = [value]
        for step in passage.path:
            whole = whole[step]
        assert passage.text in (whole if isinstance(whole, str) else json.dumps(whole))
        written = json.dumps(passage.text, ensure_ascii=ascii_only)[1:-1]
        assert chunk[passage.start : passage.end].endswith((written, f'{written}"'))


@pytest.mark.parametrize("mark", ".؟।")
def test_a_long_run_of_marks_is_read_once(mark):
    """Read again from each of its marks, this would take hours."""
    assert len(sentences(f"Why{mark * 300_000}so")) == 2
