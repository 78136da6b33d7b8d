"""The sentences that a run's scores mark: all of them as rows, and the worst few to quote."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Iterator

from judge._core.rows import ResultRow
from judge._core.spans import CONTRADICTED, SUPPORTED, evidence_of, text_of
from judge._json import Json
from judge._stats.table import field_text

WORST = 3


def sentence_rows(results: Iterable[ResultRow], fields: Collection[str] = ()) -> Iterator[Json]:
    """A row for each span, in the order of the records. Its `group` holds these fields of its record."""
    for result in results:
        record = result["record"]
        for rubric, score in result["scores"].items():
            for span in score.get("spans", ()):
                yield {
                    "id": result["id"],
                    "rubric": rubric,
                    "group": {name: field_text(result, name) for name in fields},
                    "sentence": text_of(span, record),
                    "label": span["label"],
                    "probability": span.get("probability"),
                    "evidence": "\n".join(evidence_of(span, record)),
                    "reasoning": span.get("reasoning"),
                    "start": span["start"],
                    "end": span["end"],
                }


def worst(results: Iterable[ResultRow], rubrics: Collection[str]) -> tuple[list[Json], int]:
    """The surest few of these rubrics' sentences that are not supported, and how many there are in all."""
    count = 0

    def faults() -> Iterator[Json]:
        nonlocal count
        for result in results:
            rows = (r for r in sentence_rows([result]) if r["label"] != SUPPORTED and r["rubric"] in rubrics)
            once = {(row["start"], row["end"]): row for row in sorted(rows, key=_sureness)}
            count += len(once)
            yield from once.values()

    return heapq.nlargest(WORST, faults(), key=_sureness), count


def _sureness(row: Json) -> tuple[float, bool]:
    """A single vote has no probability, and counts as sure."""
    return 1.0 if row["probability"] is None else row["probability"], row["label"] == CONTRADICTED
