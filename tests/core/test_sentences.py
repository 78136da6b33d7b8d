"""Answers and contexts as documents: their sentences and passages, and the offsets of those."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge._core.language import language_of
from judge._core.passages import passages
from judge._core.sentences import LONGEST, clauses, sentences, source_sentences

PROSE = st.text(st.sampled_from("aB1 .!?\"'\n-*[]。é😀\\"), max_size=200)
MARKUP = "* ** _ ` ``` # - 1. 12. > | |---| [ ] ( ) [1] ![ <b> <br> &amp; \\ ~~ . ! : • \0".split(" ")
PIECES = st.lists(
    st.sampled_from([*MARKUP, *["ж", " ", "\n"] * 6, "\r\n", "\r", "\t", "\u2028", "😀"]), max_size=60
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | PROSE,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(PROSE, inner, max_size=4),
    max_leaves=10,
)
FACTS = [
    "The pool opens at 8.",
    "Dr. Lee's dog is not allowed.",
    "Entry costs $4.50 (3*1.50).",
    "Is it warm?",
]
DRESS = ["{}", "**{}**", "_{}_", "- {}", "1. {}", "> {}", "{}[^1]", "{} [doc2]", "{} 【4:0†a】", "<b>{}</b>"]
DRESS += ["[{}](https://example.org/a.b)", "## Answer\n{}", "{}\n```sh\nls\n```", "{}\n---", "    {}", "• {}"]


def written(text):
    return [text[sentence.start : sentence.end] for sentence in sentences(text)]


def read(text):
    return [(sentence.lead_in, sentence.text) for sentence in sentences(text)]


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Lee paid $3.50 in the U.S.", "The shop opens at 9 a.m. on Monday.", "J. K. Smith runs it."],
        ['"Why?" she asked.', "See No. 5.", "I said no.", "It was 1999.", "45 people came."],
        ["It is free.[1]", "It is blue. [2, 3]", "**It is `new`.**", "Is it? [doc4]"],
        ["well , i like it .", "do you ?"],
        ["12.", "The pool is 25 metres long."],
        ["渡轮中午出发。", "票价45欧元！"],
        ["Die Fähre fährt ab dem 3. Juni täglich.", "Es gibt Kaffee bzw. Tee."],
        ["کشتی دوپہر کو جاتی ہے۔", "ٹکٹ مفت ہے۔"],
    ],
)
def test_a_text_is_split_where_a_reader_would_split_it(parts):
    assert written(" ".join(parts)) == parts


def test_lines_are_sentences_without_their_markers_unless_they_are_wrapped():
    wrapped = "This line goes on and on and on until it has to be wrapped at\r\nsome point."
    assert written(f"## Steps\n1. Boil it\n2. Eat it\n---\n{wrapped}") == ["Boil it", "Eat it", wrapped]


def test_an_item_has_its_lead_in_and_a_row_its_header():
    text = "Hi. Not allowed:\n- Dogs\n  - Big ones\n- Cats\n\n### Fares\n|Who|Fare|\n|-|-|\n|**Adult**|6 \\| 7|more|"
    assert read(text)[2:] == [
        ("Not allowed", "Dogs"),
        ("Not allowed: Dogs", "Big ones"),
        ("Not allowed", "Cats"),
        ("Fares", "Who: Adult; Fare: 6 | 7; more"),
    ]
    assert read("Bring:\nA towel") == [("", "Bring:"), ("Bring", "A towel")]


@pytest.mark.parametrize("text", ["# 15 euros", "```\n15 euros\n```", "| 15 euros |\n|---|"])
def test_an_answer_that_is_all_title_or_code_still_says_something(text):
    assert read(text) == [("", "15 euros")]


def test_headings_code_and_addresses_are_evidence():
    found = passages(["# Pro\nSee [the plans](https://example.org/p).\n```\nbuy --pro\n```"])
    assert [(passage.lead_in, passage.text) for passage in found] == [
        ("", "Pro"),
        ("Pro", "See the plans (https://example.org/p)."),
        ("Pro", "buy --pro"),
    ]


@given(
    st.lists(st.tuples(st.sampled_from(FACTS), st.sampled_from(DRESS)), min_size=1, max_size=5),
    st.sampled_from(["\n", "\r\n"]),
)
def test_markup_does_not_change_what_a_sentence_says(dressed, newline):
    text = "\n\n".join(dress.format(fact) for fact, dress in dressed).replace("\n", newline)
    assert [sentence.text for sentence in sentences(text)] == [fact for fact, _ in dressed]
    assert all(fact in own for (fact, _), own in zip(dressed, written(text), strict=True))


@given(PIECES, st.integers(1, 12))
def test_sentences_are_in_order_and_hold_the_letters_that_they_read(pieces, times):
    text = "".join(pieces) * times
    found = source_sentences(text)
    assert all(earlier.end <= later.start for earlier, later in pairwise(found))
    for sentence in found:
        own = text[sentence.start : sentence.end]
        assert own and own == own.strip() and (sentence.kind == "row" or len(sentence.text) <= LONGEST)
    if not any(mark in text for mark in ("```", "~~~", "|", "[")):  # a fence's tag, a header, a citation
        assert [s.text.count("ж") for s in found] == [text.count("ж", s.start, s.end) for s in found]
        assert sum(sentence.text.count("ж") for sentence in found) == text.count("ж")


@given(JSON, st.booleans(), st.sampled_from([None, 2]))
def test_a_passage_of_json_points_to_its_own_value_also_as_python_prints_it(value, ascii_only, indent):
    chunk = json.dumps([value], ensure_ascii=ascii_only, indent=indent)
    found = passages([chunk])
    for passage in found:
        whole = [value]
        for step in passage.path:
            whole = whole[step]
        own = chunk[passage.start : passage.end]
        if passage.text == whole or not isinstance(whole, str):
            assert json.dumps(whole, ensure_ascii=ascii_only).strip('"') in own
        else:
            assert json.loads(f'"{own}"') in whole
    assert {p.path for p in passages([repr([value])])} >= {
        p.path for p in found if any(map(str.isalnum, p.text))
    }


@pytest.mark.parametrize("mark", [*".؟।*[>`|\n", "- ", "1. ", "[a](", "<a ", "a. "])
def test_a_long_run_of_marks_is_read_once_and_hides_nothing(mark):
    """Read again from each of its marks, this would take hours."""
    assert "ж" in source_sentences(f"Why\n\n{mark * 20_000}\nж")[-1].text


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Gabriel García Márquez", "en"),
        ("1931", "en"),
        ("It stars Raymond Aimos, Arletty and Noël-Noël.", "en"),
        ("Il parcheggio è gratuito.", "it"),
        ("駐車場は無料です。", "ja"),
    ],
)
def test_a_language_is_told_by_its_words_and_not_by_names(text, language):
    assert language_of(text) == language


@given(st.text(" ,;:()-—andbutso1.", max_size=60))
def test_the_clauses_of_a_sentence_are_the_whole_of_it(text):
    assert "".join(clauses(text)) == text and all(clauses(text))
