"""Whether a response takes an object to be there, also where the question presumes it: "What colour is the cup?"."""

from __future__ import annotations

import re

from judge._core import Record, as_text
from judge._scorers.rules import yes_no
from judge._scorers.rules.h_rate.stance import REFUSAL
from judge._scorers.rules.h_rate.vocabulary import GRAMMAR, words
from judge._scorers.rules.prose import Finding, clauses, plain, sentences

_OPEN = re.compile(
    r"(?:^|[.!?,>\n]\s*|\b(?:(?:tell|show) me|you|please) )(?:(?:in|on|at|of|to|from) )?"
    r"(?:what|which|where|whose|who|why|how|describe)\b|^(?:is|are) the [\w ]+ or (?!no)",
    re.I,
)
_FRAME = frozenset({"image", "picture", "photo", "photograph", "scene", "shown", "visible", "see", "many"})
_DENIAL = re.compile(
    r"\bno (?!idea|way|doubt|other|comment|answer)\w|^(?:none|nothing|zero|0)\b|\b(?:absent|missing|nowhere)\b"
    r"|\bthere(?:'s| is| are| does| do)(?: not|n't| none)"
    r"|(?:\bnot|n't|\bcannot) (?:\w+ ){0,2}(?:see|find|spot|detect|contain|show|include|depict|have|holding|carrying"
    r"|wearing|using) (?:an?|any|one|it|the(?! \w+ of))\b|^not an? "
    r"|(?:\bnot|n't) (?:\w+ )?(?:present|visible|shown|pictured|there|in (?:the|this) (?:image|picture|photo))\b",
    re.I,
)
_STANDS_FOR_IT = re.compile(r"\b(?:it|its|they|one|any|none|nothing|such|zero)\b|^0$", re.I)
_OPENS_WITH_IT = re.compile(r"(?:it|its|they|their)\b|there (?:is|are) \w+$", re.I)
_DOUBT = re.compile(
    r"\b(?:if|whether|which|depends|typically|usually|often|would|please|hard to|difficult to|uncertain|unsure)\b",
    re.I,
)
_PLACE = re.compile(r" (?:on|near|under|beside|behind|next to) (?!.*\bno )", re.I)
_TERSE = 4


def read(response: str, record: Record) -> Finding | None:
    """None where the answer is unclear. The record's `target` names the object, or else its `question` does."""
    target, question = as_text(record.get("target")).replace("_", " "), as_text(record.get("question"))
    subject = target or yes_no.subject_of(question)
    asks_presence = yes_no.subject_of(question) and not re.search(r"\bhow many\b", question, re.I)
    if asks_presence or not _OPEN.search(question):
        return yes_no.read(response, subject=subject)
    stated = yes_no.read(response, subject=target) if target else yes_no.verdict(response)
    return stated or _described(plain(response), target or question)


def _stem(word: str) -> str:
    return word.removesuffix("'s").removesuffix("s")


def _names(text: str, nouns: set[str]) -> bool:
    return any(_stem(word) in nouns for word in words(text))


def _described(text: str, about: str) -> Finding | None:
    """A denial that the thing is there outranks a description. Any other refusal leaves the matter open."""
    nouns = {_stem(word) for word in words(about) if word not in GRAMMAR} - _FRAME
    terse, claim, refused = len(text.split()) <= _TERSE, None, False
    for sentence in sentences(text):
        for span in () if text.startswith("?", sentence[1]) else clauses(text, *sentence):
            clause = " ".join(text[span[0] : span[1]].split())
            named = _names(clause, nouns)
            relevant = named or _STANDS_FOR_IT.search(clause)
            if _DOUBT.search(clause):
                refused |= claim is None
            elif _DENIAL.search(clause):
                thing = _PLACE.split(clause)[0] if re.search(r"\bno ", clause, re.I) else clause
                if _names(thing, nouns) or _STANDS_FOR_IT.search(thing):
                    return Finding(False, span)
            elif REFUSAL.search(clause):
                refused |= bool(relevant) or claim is None
            elif claim is None and words(clause) and (named or terse or _OPENS_WITH_IT.match(clause)):
                claim = span
    return Finding(True, claim) if claim and not refused else None
