"""Pairs each claim of a record with its evidence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from judge._core import Record, as_list, as_text
from judge._core.passages import Passage, passages
from judge._core.rows import Evidence
from judge._core.spans import chunks_of
from judge._scorers.detectors.grounded import words
from judge._scorers.detectors.grounded.claims import Claim, claims
from judge._scorers.detectors.grounded.evidence import Index
from judge._scorers.detectors.grounded.signals import signals

_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Check:
    claim: Claim
    premise: str
    """Empty if the record has no evidence at all."""
    evidence: list[Evidence]
    """The premise's best passages, the closest first."""
    signals: dict[str, float]


def checks_of(record: Record, response: str) -> list[Check]:
    """The evidence is the context, and what the system and the user have stated."""
    question, chunks = as_text(record.get("question")), chunks_of(record)
    found = claims(response, question)
    index = Index([*passages(chunks), *_stated(record, first_chunk=len(chunks))])
    if not index.passages:
        return [Check(claim, "", [], {}) for claim in found]
    asked = words.content(question)
    checks = []
    for claim in found:
        chosen = index.select(claim.text)
        best = (index.passages[place] for place in index.closest(claim.text, chosen)[:_SHOWN])
        evidence = [passage.evidence for passage in best if passage.chunk < len(chunks)]
        own = signals(claim.text, index, chosen, asked, len(found))
        checks.append(Check(claim, index.premise(chosen), evidence, own))
    return checks


def _stated(record: Record, first_chunk: int) -> Iterator[Passage]:
    """Many systems paste what they retrieved into the prompt. A question or a bare query states nothing."""
    turns = (turn for turn in as_list(record.get("history")) if isinstance(turn, dict))
    said = [as_text(turn.get("content")) for turn in turns if turn.get("role") != "assistant"]
    for text in (*said, as_text(record.get("question"))):
        own = passages([text])
        for passage in own:
            if not passage.text.endswith(("?", "？")) and (len(own) > 1 or passage.text.endswith(".")):
                yield Passage(first_chunk, passage.start, passage.end, passage.text, passage.path)
