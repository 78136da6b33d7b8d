"""F1 over the objects, attributes and relations that a caption and its references mention."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from judge._core import Measure, Record, Score
from judge._rubric import ScorerRef
from judge._scorers.base import Setup
from judge._scorers.captions.kept import Kept
from judge._scorers.captions.overlap import (
    MEAN_SCORE,
    PRECISION_AND_RECALL,
    caption_info,
    caption_measure,
    set_overlap,
    texts_of,
)
from judge._scorers.captions.scene import MODEL, Fact, facts_of, parser
from judge._scorers.context import Context

_LONGEST = 100_000
"""Characters. The parser needs memory in proportion."""


def _extract(response: str, references: list[str]) -> list[list[Fact]]:
    return [sorted(facts_of(response)), sorted({fact for text in references for fact in facts_of(text)})]


def _are_facts(stored: Any) -> bool:
    return len(stored) == 2 and all(type(word) is str for side in stored for fact in side for word in fact)


class TupleF1:
    info = caption_info(
        "F1 over the objects, attributes and relations that a caption shares with its references",
        measures=(Measure("", (MEAN_SCORE, *PRECISION_AND_RECALL)),),
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self._kept = Kept(ref.name, setup.files, lambda: f"{MODEL} {parser().meta['version']}")
        measure = replace(caption_measure(ref, MEAN_SCORE, *PRECISION_AND_RECALL), skips_by_design=True)
        self.info = self.info.of(ref, measure, version=f"{ref.name} ({self._kept.tool})")

    async def score(self, record: Record, context: Context) -> Score:
        response, references = texts_of(record)
        if max(map(len, [response, *references])) > _LONGEST:
            return Score.failed(f"a caption of over {_LONGEST:,} characters is too long to parse")
        sides = self._kept.get(
            [response, *references], context, lambda: _extract(response, references), _are_facts
        )
        ours, theirs = (set(map(tuple, side)) for side in sides)
        if not theirs:
            return Score.skipped("no object was found in the references")
        score = set_overlap(ours, theirs)
        score.details = {**(score.details or {}), "unmatched": sorted(ours - theirs)}
        return score
