"""What a record's claims are checked against: its context, and what the system and the user have stated."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from judge._core import Record, as_list, as_text
from judge._core.passages import Passage, passages
from judge._core.rows import Evidence
from judge._core.sentences import ends_sentence
from judge._core.spans import CALL, chunks_of
from judge._records.names import snake_case
from judge._records.values import is_prose
from judge._scorers.detectors.grounded import evidence
from judge._scorers.detectors.grounded.evidence import Index
from judge._scorers.detectors.grounded.figures import Figure, figures, on_the_clock_of, work_out

NARROW, WIDE = (300, 650), (1000, 1400)
"""The least and the most characters of a premise. A claim that is in doubt is read again, with a wide one."""
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"')
_QUERY_ALONE = re.compile(r'\((?:\w+="\.\.\."(?:, )?)+\) gave')
"""A call with nothing but texts for arguments, such as a search, says nothing of what its result means."""
_SHOWN = 3
_TELLING = 30


@dataclass(frozen=True, slots=True)
class Check:
    """What one claim is checked against."""

    premise: str
    """With the sums that lead to the claim's figures."""
    has_new_figure: bool
    """Whether the claim has a figure that the sources lack, and that does not follow from theirs."""
    evidence: list[Evidence]
    """The premise's best passages, the closest first."""


class Sources:
    """The passages of one record.

    Args:
        record: It has a context, or a conversation.
        of_deeds: True for claims about what a tool was made to do. Then the call shows it, and not the user's wish.
            For other claims, a call only labels its result, and a text in its arguments states nothing.
    """

    def __init__(self, record: Record, of_deeds: bool = False) -> None:
        self._record, self._chunks = record, chunks_of(record)
        self._question = "" if of_deeds else as_text(record.get("question"))
        calls = {
            n: _call(n, chunk, of_deeds) for n, chunk in enumerate(self._chunks) if chunk.startswith(CALL)
        }
        self._tools = evidence.content(" ".join(call.text.partition("(")[0] for call in calls.values()))
        others = passages(["" if n in calls else chunk for n, chunk in enumerate(self._chunks)])
        telling = (call for call in calls.values() if of_deeds or not _QUERY_ALONE.search(call.text))
        self.passages = sorted([*telling, *others], key=lambda passage: passage.chunk)
        self._chunks = [calls[n].text if n in calls else chunk for n, chunk in enumerate(self._chunks)]
        self.passages += () if of_deeds else _stated(record, first_chunk=len(self._chunks))
        self._index = Index(self.passages)

    def for_claim(self, claim: str) -> Sources:
        """One that has a word of a tool's name, as "I booked it" has of `book_ferry`, is about what was done."""
        return self._of_deeds if self._tools and self._tools & evidence.content(claim) else self

    @cached_property
    def _of_deeds(self) -> Sources:
        return Sources(self._record, of_deeds=True)

    @property
    def prose(self) -> str:
        """Their first whole sentences, which tell the language. The names and values in a record of data do not."""
        whole = (passage.text for passage in self.passages if ends_sentence(passage.text))
        return " ".join(islice(whole, _TELLING))

    def quoting(self, *texts: str) -> list[Evidence] | None:
        """The evidence, if a text is one of their sentences. One under a key or a lead-in may mean otherwise."""
        found = [self._sentences[key] for key in map(str.casefold, texts) if key in self._sentences]
        return self._marked(found[:1]) if found else None

    def check(self, claim: str, size: tuple[int, int]) -> Check:
        """There must be a passage."""
        chosen = self._index.select(claim, *size)
        best = (self.passages[place] for place in self._index.closest(claim, chosen)[:_SHOWN])
        premise = on_the_clock_of(claim, self._index.premise(chosen))
        sums, left = work_out(claim, premise, self._question)
        is_new = any(not figure.is_among(self._figures) for figure in left)
        return Check(" ".join([premise, *sums]), is_new, self._marked(best))

    def _marked(self, found: Iterable[Passage]) -> list[Evidence]:
        return [passage.evidence for passage in found if passage.chunk < len(self._chunks)]

    @cached_property
    def _sentences(self) -> dict[str, Passage]:
        alone = (each for each in reversed(self.passages) if not each.lead_in and not each.path)
        return {each.text.casefold(): each for each in alone if ends_sentence(each.text)}

    @cached_property
    def _figures(self) -> list[Figure]:
        stated = (passage.text for passage in self.passages)
        return figures("\n".join([*self._chunks, *stated, self._question]))


def _call(number: int, chunk: str, is_whole: bool) -> Passage:
    name, _, arguments = chunk.removeprefix(CALL).partition("(")
    if not is_whole:
        arguments = _QUOTED.sub(lambda text: '"..."' if is_prose(text[0]) else text[0], arguments)
    return Passage(
        number, len(CALL), len(chunk), f"{snake_case(name).replace('_', ' ')} ({arguments} gave this result:"
    )


def _stated(record: Record, first_chunk: int) -> Iterator[Passage]:
    """Many systems paste what they retrieved into the prompt. A question or a bare query states nothing."""
    turns = (turn for turn in as_list(record.get("history")) if isinstance(turn, dict))
    said = [as_text(turn.get("content")) for turn in turns if turn.get("role") != "assistant"]
    for text in (*said, as_text(record.get("question"))):
        own = passages([text])
        for passage in own:
            if not passage.text.endswith(("?", "？")) and (len(own) > 1 or passage.text.endswith(".")):
                yield replace(passage, chunk=first_chunk)
