"""What a sentence asserts, once a model has said which of its clauses are claims."""

from __future__ import annotations

import re
from collections.abc import Sequence

from judge._core.clauses import CONJUNCTION, clauses
from judge._core.sentences import Sentence, sentences

_YES_OR_NO = re.compile(r"\W*(?:yes|no)\W*", re.IGNORECASE)
_OPENING = re.compile(rf"\A{CONJUNCTION} ")
_PAUSE = " ,;:-–—"
_BARE_WORDS = 3


def parts_of(sentence: Sentence) -> list[str]:
    """The clauses that the model is asked about. Those of a list's item follow its lead-in."""
    lead_in = _lead_in(sentence)
    return [*[lead_in][: bool(lead_in)], *clauses(sentence.text)]


def claim_of(sentence: Sentence, is_claim: Sequence[bool], question: str) -> str:
    """The sentence from its first claim to its last; empty if it has none.

    Args:
        sentence: Of the response.
        is_claim: For each of `parts_of` it.
        question: A bare answer such as "1931" states nothing without it.
    """
    own = clauses(sentence.text)
    places = [place for place, each in enumerate(is_claim[-len(own) :]) if each]
    if not places:
        return ""
    text = sentence.text
    if sentence.kind != "row" and (kept := own[places[0] : places[-1] + 1]) != own:
        text = _OPENING.sub("", "".join(kept)).rstrip(_PAUSE)
        text = text[:1].upper() + text[1:] + ("." if places[-1] < len(own) - 1 else "")
    if lead_in := _lead_in(sentence):
        return lead_in + text
    if is_yes_or_no(text):
        return ""
    if len(text.split()) <= _BARE_WORDS and (
        asked := [s for s in sentences(question) if s.text.endswith("?")]
    ):
        return f"{asked[-1].text} {text}"
    return text


def is_yes_or_no(text: str) -> bool:
    """Whether it is that one word."""
    return _YES_OR_NO.fullmatch(text) is not None


def _lead_in(sentence: Sentence) -> str:
    """For an item that says nothing by itself, such as "Dogs": the last clause of what introduces it."""
    if (
        not sentence.lead_in
        or sentence.kind == "row"
        or (sentence.is_whole and len(sentence.text.split()) > _BARE_WORDS)
    ):
        return ""
    last = _OPENING.sub("", clauses(sentence.lead_in)[-1])
    return f"{last[:1].upper()}{last[1:]}: "
