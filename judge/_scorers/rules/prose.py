"""What the rules share about English prose. Every step keeps offsets, so that a span points into the response."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from judge._core.thinking import blank_out, thinking_spans

_ALIKE = str.maketrans("‘’ʼ“”„«»「」：，。\u00a0\u202f\r\t", '\'\'\'""""""":,.    ')
_MARKUP = re.compile(r"[*_`#]+|\\(?:boxed|text|textbf)\b|[{}$]|</?[a-z|_]{1,20}>|<\|\w{1,20}\|>")

_ABBREVIATIONS = "".join(
    rf"(?<!\b{short})" for short in ("[A-Z]", "[Dd]r", "[Mm][rs]", "Mrs", "Sgt", "Lt", "e.g")
)
_SENTENCE_END = re.compile(
    # A run of dots is tried from its first, or from its second where the first ends an abbreviation.
    rf"(?=[\n!?.])(?:\n|[!?]+|(?<!\.\.){_ABBREVIATIONS}\.++[\"')]?(?= |$))"
)
_CLAUSE_END = re.compile(
    r"[;—–]|,(?!\d)| - |\.\.\.|…|\b(?:but|however|although|though|yet|so|because|while|whereas|except)\b",
    re.I,
)

_SPACES = re.compile("  +")
_LINE_BREAK = re.compile(r"[\w,] {0,4}\n {0,8}(?=\w)(?!\w+(?: \w+)? ?:|\d+[.)] )")
_DANGLING = re.compile(
    r"(?:^| )(?:an?|the|any|of|in|and|or|but|(?:[Tt]here (?:is|are)|see) no)$|^(?:I|There)$"
)
_ENDS_IN_VERDICT = re.compile(
    r"(?:[:,.?]|\b(?:answer is|say)) *(?:yes|no|present|absent|true|false)$|\byes$", re.I
)

NEGATION = re.compile(
    r"\b(?:no|not|never|none|nothing|neither|nor|cannot|without|unable|impossible|lacks?|lacking"
    r"|(?:ca|do|does|is|are|wo)nt)\b|n't\b",
    re.I,
)
CORRECTION = re.compile(
    r"\b(?:wait|correction|scratch that|i was wrong|my mistake|i take that back|on reflection"
    r"|(?:on|upon|after) (?:a )?(?:second|closer|further) \w+|looking (?:again|closer|more closely))\b"
    r"|(?:^|(?<=[.!?,;\n—])|\bbut) {0,3}actually\b",
    re.I,
)
"""Marks the place where a response takes back what it has said."""


@dataclass(frozen=True, slots=True)
class Finding:
    """What a rule decided, and the characters of the response that it rests on."""

    yes: bool
    span: tuple[int, int] | None = None


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def visible(response: str) -> str:
    """The response with plain punctuation, and spaces in place of its thinking."""
    return blank_out(response, thinking_spans(response, mentions=True)).translate(_ALIKE)


def plain(response: str) -> str:
    """As `visible`, with spaces in place of markup too."""
    return _MARKUP.sub(_blank, _unwrapped(visible(response)))


def _unwrapped(text: str) -> str:
    """With a space for each line break that falls inside a sentence."""

    def joined(found: re.Match[str]) -> str:
        line = text[max(found.start() - 40, 0) : found.start() + 1].rpartition("\n")[2].strip()
        goes_on = text[found.end()].islower() and " " in line and not _ENDS_IN_VERDICT.search(line)
        return found[0].replace("\n", " ") if goes_on or _DANGLING.search(line) else found[0]

    return _LINE_BREAK.sub(joined, text) if "\n" in text else text


def _pieces(ends: re.Pattern[str], text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    for end in ends.finditer(text, start, stop):
        yield start, end.start()
        start = end.end()
    yield start, stop


def trimmed(text: str, start: int, stop: int) -> tuple[int, int]:
    piece = text[start:stop]
    return stop - len(piece.lstrip()), start + len(piece.rstrip())


def sentences(text: str) -> Iterator[tuple[int, int]]:
    for piece in _pieces(_SENTENCE_END, text, 0, len(text)):
        start, stop = trimmed(text, *piece)
        if start < stop:
            yield start, stop


def clauses(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    for piece in _pieces(_CLAUSE_END, text, start, stop):
        first, last = trimmed(text, *piece)
        if first < last:
            yield first, last


def clause_at(text: str, at: int) -> tuple[int, int] | None:
    return next((c for sentence in sentences(text) for c in clauses(text, *sentence) if c[1] > at), None)


def before(text: str, at: int, reach: int = 160) -> tuple[str, str]:
    """The part of the sentence, and of the clause, that comes before this offset, with single spaces."""
    sentence = sentence_before(text, at, reach)
    return sentence, _CLAUSE_END.split(sentence)[-1]


def sentence_before(text: str, at: int, reach: int = 160) -> str:
    """The first of those."""
    return _SPACES.sub(" ", _SENTENCE_END.split(text[max(at - reach, 0) : at])[-1])


def after(text: str, at: int, reach: int = 120) -> str:
    """The rest of the sentence, with single spaces."""
    return _SPACES.sub(" ", _SENTENCE_END.split(text[at : at + reach], maxsplit=1)[0])
