"""The sentences that a run's scores mark: all of them as a table, and the worst few as quotations."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Iterator

from judge._core.errors import printable
from judge._core.rows import ResultRow
from judge._core.spans import CONTRADICTED, SUPPORTED, evidence_of, text_of
from judge._core.text import excerpt, number
from judge._json import Json
from judge._render.grid import Grid
from judge._render.result import Result
from judge._scores.columns import field_text

_WIDTH, _WORST = 200, 3


def _rows(results: Iterable[ResultRow], fields: Collection[str] = ()) -> Iterator[Json]:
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


def _worst(results: Iterable[ResultRow], rubrics: Collection[str]) -> tuple[list[Json], int]:
    """The surest few of these rubrics' sentences that are not supported, and how many there are in all."""
    count = 0

    def faults() -> Iterator[Json]:
        nonlocal count
        for result in results:
            rows = (r for r in _rows([result]) if r["label"] != SUPPORTED and r["rubric"] in rubrics)
            once = {(row["start"], row["end"]): row for row in sorted(rows, key=_sureness)}
            count += len(once)
            yield from once.values()

    return heapq.nlargest(_WORST, faults(), key=_sureness), count


def _sureness(row: Json) -> tuple[float, bool]:
    """A single vote has no probability, and counts as sure."""
    return 1.0 if row["probability"] is None else row["probability"], row["label"] == CONTRADICTED


def sentences_of(results: Iterable[ResultRow], fields: Collection[str]) -> Result:
    """A row for each span. Its `group` holds these fields of its record."""
    rows = list(_rows(results, fields))

    def grids() -> Iterator[Grid]:
        cells = [
            [
                row["id"],
                row["rubric"],
                row["label"],
                excerpt(row["sentence"], 80),
                number(row["probability"], 2),
            ]
            for row in rows
        ]
        yield Grid("Sentences", ["id", "rubric", "label", "sentence", "probability"], cells, 4)

    return Result(rows, grids)


def quoted(results: Iterable[ResultRow], rubrics: Collection[str]) -> str:
    """These rubrics' worst few sentences. It is empty if there is none."""
    worst, count = _worst(results, rubrics)
    if not worst:
        return ""
    lines = [
        f"Sentences that are not supported{f' ({len(worst)} of {count:,})' if count > len(worst) else ''}:"
    ]
    for row in worst:
        sure = "" if row["probability"] is None else f", {row['probability']:.2f}"
        lines.append(f'  {excerpt(row["id"])} ({row["label"]}{sure}): "{excerpt(row["sentence"], _WIDTH)}"')
        if row["reasoning"]:
            lines.append(f"    because: {excerpt(row['reasoning'], _WIDTH)}")
        elif row["evidence"]:
            closest = row["evidence"].partition("\n")[0]
            lines.append(f'    closest evidence: "{excerpt(closest, _WIDTH)}"')
    return "\n".join(map(printable, lines))
