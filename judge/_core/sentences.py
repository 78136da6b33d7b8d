"""Reads a text as a document of sentences and clauses, each with its offsets and with what introduces it.

Prompts number these sentences, so a change here needs a new `READING`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import sentencex

from judge._core.language import language_of
from judge._core.markdown import Block, Kind, blocks

Stretch = tuple[int, int]
"""A start and an end, as in a slice."""

READING = 2
"""Counts the ways in which texts have been divided. It is in the signature of each measure that divides them."""
LONGEST = 600
"""Characters. A longer sentence is cut, so that each part fits a small model's window beside its evidence."""

_WRAP = re.compile(r"(?<=[^\n]{60}[\w,])\n(?=\w)")
"""The end of a line that may have been wrapped in the middle of a sentence."""
_STOP = re.compile(r"[.!?…。！？؟।۔．][^\w\n]{0,5}\Z")
_OPENING_MARKUP = "*_`~[\\"
_PAUSES = ("; ", ", ", "，", " ")


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence, an item of a list or a row of a table."""

    start: int
    end: int
    text: str
    """Without markup and citations. A row has each cell after its column's header."""
    kind: Kind = "prose"
    lead_in: str = ""
    """For an item or a row: the words that introduce its list or table."""
    heading: str = ""
    """The nearest one above it."""

    @property
    def is_whole(self) -> bool:
        """Whether it ends as a sentence does, and not as a label or a lead-in does."""
        return ends_sentence(self.text)


def ends_sentence(text: str) -> bool:
    """Whether it ends with a full stop or the like."""
    return _STOP.search(text[-8:]) is not None


@lru_cache(maxsize=64)
def sentences(answer: str) -> tuple[Sentence, ...]:
    """Those of an answer that could assert something. Titles and code do not, unless there is nothing else."""
    found = tuple(_sentences(answer, with_urls=False))
    stated = (s for s in found if s.kind in ("prose", "row") or (s.kind == "heading" and s.is_whole))
    return tuple(stated) or found


@lru_cache(maxsize=256)
def source_sentences(source: str) -> tuple[Sentence, ...]:
    """Those of a source, in which headings, code and the addresses of links are evidence too."""
    return tuple(_sentences(source, with_urls=True))


def _sentences(source: str, with_urls: bool) -> Iterator[Sentence]:
    language, heading = language_of(source), ""
    lead_ins: list[str] = []
    """For each depth of lists: the last words there, if they introduce what follows."""
    for block in blocks(source, with_urls=with_urls):
        depth = block.depth + (block.kind in ("row", "code"))
        outer = inner = ": ".join(filter(None, lead_ins[:depth]))[-LONGEST:]
        for sentence in _of_block(source, block, language):
            yield replace(sentence, lead_in=inner, heading="" if block.kind == "heading" else heading)
            own = "" if sentence.is_whole else sentence.text.rstrip(":： ")
            if block.kind in ("prose", "heading"):
                lead_ins = [*lead_ins[:depth], *[""] * (depth - len(lead_ins)), own]
            if block.kind == "heading":
                heading = sentence.text
            elif block.kind == "prose" and sentence.text.endswith((":", "：")):  # a list without markers
                inner = f"{outer}: {own}".removeprefix(": ")


def _of_block(source: str, block: Block, language: str) -> Iterator[Sentence]:
    """Markup and citations stay within the offsets of the sentence that they belong to."""
    if block.kind == "row":
        if any(map(str.isalnum, block.text)):
            yield Sentence(
                block.start, block.start + len(source[block.start : block.end].rstrip()), block.text, "row"
            )
        return
    stretches = list(_stretches(block, language))
    ends = [block.offsets[end - 1] + 1 for _, end in stretches]
    starts = [block.offsets[start] for start, _ in stretches]
    for place, after in enumerate([block.start, *ends][: len(starts)]):
        starts[place] = after + len(source[after : starts[place]].rstrip(_OPENING_MARKUP))
    for (first, last), start, end, following in zip(
        stretches, starts, ends, [*starts[1:], block.end], strict=False
    ):
        end += len("".join(source[end:following].splitlines()[:1]).rstrip())
        yield Sentence(start, end, " ".join(block.text[first:last].split()), block.kind)


def _stretches(block: Block, language: str) -> Iterator[Stretch]:
    """In the block's own text. A line's end ends a sentence, unless the line was wrapped."""
    text = _WRAP.sub(lambda wrap: " " if block.text[wrap.end()].islower() else "\n", block.text)
    for line in re.finditer(r"[^\n]+", text):
        cuts = [0, len(line[0])]
        if block.kind != "code":
            whole = line[0].encode("utf-8", "replace").decode()  # half of an emoji is no UTF-8
            found = sentencex.get_sentence_boundaries(language, whole)
            cuts[1:1] = (boundary["start_index"] for boundary in found[1:])
        for start, end in pairwise(cuts):
            yield from _trimmed(text, line.start() + start, line.start() + end)


def _trimmed(text: str, start: int, end: int) -> Iterator[Stretch]:
    """A stretch with no letter or digit is left out."""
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


CLAUSE = "clause"
"""The role of each message in a request that asks a classifier about a sentence's clauses."""
CONJUNCTION = r"(?:and|but|so|although|though|while|because)"
_CUT = re.compile(
    rf"""(?<=[,;:)]\ ) | (?<=\ [-–]\ ) | (?<=—)(?!\ ) | (?<=—\ ) | (?<=\ )(?=\()
    | (?<=\ )(?<!\band\ )(?<!\bbut\ )(?<!\beven\ )(?={CONJUNCTION}\ )""",
    re.VERBOSE,
)


def clauses(sentence: str) -> list[str]:
    """Joined, they are the sentence. A comma ends a clause, and a conjunction opens one."""
    return [clause for clause in _CUT.split(sentence) if clause]
