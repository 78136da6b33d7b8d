"""Finds the sentences of a text, by their offsets.

Prompts number these sentences, so a change here changes cache keys, and needs a new format.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

Stretch = tuple[int, int]
"""A start and an end, as in a slice."""

LONGEST = 600
"""Characters. A longer sentence is cut, so that each part fits a small model's window beside its evidence."""

_BREAK = re.compile(
    r"""
    (?P<stop>(?<![.!?…؟।])[.!?…؟।]+) ["'”’»)\]*_]* (?:[ ]?\[[0-9, ]{1,20}\]){0,9} (?=\s)  # and its citations
    | [。！？]+ ["”’」』）]*
    | (?P<line>\n)
    """,
    re.VERBOSE,
)
_MARKER = re.compile(r"\s*(?:(?:[-*+•–>]|#{1,6}|\(?[0-9]{1,3}[.)])\s+)*")
_FULL_LINE = re.compile(r"[^\n]{60}[\w,][ \r]*\Z")
"""A line that may have been wrapped in the middle of a sentence."""
_LAST_WORD = re.compile(r"[\w.]*\Z")
_DOTTED = re.compile(r"(?:[^\W\d]{1,2}\.)*[^\W\d]")
_NEXT = re.compile(r"\s*(\S\w*)")
_BEFORE_A_NAME = frozenset(
    "mr mrs ms dr prof st mt ft gen gov sen rep lt col sgt capt rev pres bros vs v cf e.g i.e approx".split()
)
_ABBREVIATIONS = frozenset(
    "inc ltd co corp jr sr etc no nos fig vol pp al ave blvd rd dept est ca min oz lb lbs tsp tbsp "
    "jan feb mar apr jun jul aug sep sept oct nov dec".split()
)
_OPENERS = frozenset(
    "The This That These Those It He She They We You I In On At But And However There If When An".split()
)
_PAUSES = ("; ", ", ", "，", " ")


def sentences(text: str) -> list[Stretch]:
    """Without the white space and list markers around them. A stretch with no letter or digit is left out."""
    found: list[Stretch] = []
    start = 0
    for mark in _BREAK.finditer(text):
        if _ends_sentence(text, start, mark):
            found += _trimmed(text, start, mark.end())
            start = mark.end()
    return [*found, *_trimmed(text, start, len(text))]


def _ends_sentence(text: str, start: int, mark: re.Match[str]) -> bool:
    before = text[max(start, mark.start() - 100) : mark.start()]
    if mark["line"]:
        return not (_FULL_LINE.search(before) and text[mark.end() : mark.end() + 1].islower())
    following = _NEXT.match(text, mark.end(), mark.end() + 40)
    if not mark["stop"] or not following:
        return True
    if mark[0] != ".":  # as in: "Why?" she asked.
        return not following[1].islower() or before.islower()
    if _MARKER.fullmatch(before + ". "):
        return False
    word = _LAST_WORD.findall(before[-12:])[0]
    if word.lower() in _BEFORE_A_NAME:
        return False
    if _DOTTED.fullmatch(word):  # an initial, or such as U.S. and p.m.
        return following[1] in _OPENERS
    if word.lower() in _ABBREVIATIONS:
        return following[1][0].isupper()
    return True


def _trimmed(text: str, start: int, end: int) -> Iterator[Stretch]:
    marker = _MARKER.match(text, start, end)
    start = marker.end() if marker else start
    end = start + len(text[start:end].rstrip())
    while start < end:
        stop = end if end - start <= LONGEST else _pause(text, start)
        part = text[start:stop]
        if any(map(str.isalnum, part)):
            yield start + len(part) - len(part.lstrip()), start + len(part.rstrip())
        start = stop


def _pause(text: str, start: int) -> int:
    """Where to cut a sentence that is too long."""
    for pause in _PAUSES:
        if (at := text.rfind(pause, start + LONGEST // 2, start + LONGEST)) >= 0:
            return at + len(pause)
    return start + LONGEST
