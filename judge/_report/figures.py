"""A run's summary rows, laid out as tables."""

from __future__ import annotations

import itertools
from collections.abc import Sequence, Set
from dataclasses import dataclass

from judge._core import Measure
from judge._json import Json
from judge._report import rows as machine
from judge._report.grid import Grid, render
from judge._report.text import interval, number
from judge._stats.table import Grouping

STUB_LABEL = "STUB judge: made-up scores, not results"
_WIDEST = 3
"""Metrics that fit side by side. More than that go one to a line."""


def figure(row: Json, measure: Measure) -> str:
    """A value with its interval, cut to the scale: a t interval on a few records can reach past it."""
    metric = measure.metric(row["metric"])
    if row["low"] is not None and (scale := measure.scale_of(metric)):
        row = row | {"low": max(row["low"], scale[0]), "high": min(row["high"], scale[1])}
    return interval(row, measure.digits_of(metric))


def group_cells(group: dict[str, str], by: Sequence[str]) -> list[str]:
    return [group[name] or "(blank)" for name in by] if group else ["all"] * max(1, len(by))


def title(measure: Measure, stubbed: Set[str]) -> str:
    notes = [f"{measure.better} is better"] * bool(measure.better) + [STUB_LABEL] * (measure.name in stubbed)
    return f"{measure.name} ({'; '.join(notes)})" if notes else measure.name


@dataclass(frozen=True)
class Figures:
    rows: list[Json]
    measures: Sequence[Measure]
    grouping: Grouping
    signature: str
    stubbed: Set[str]

    @property
    def failed(self) -> bool:
        pooled = {measure.name for measure in self.measures if measure.judge is None}
        return any(row["failed"] for row in self.rows if row["rubric"] in pooled)

    def format(self, form: str) -> str:
        if form in ("json", "csv"):
            rows = [row | {"stub": True} if row["rubric"] in self.stubbed else row for row in self.rows]
            return machine.as_json(rows) if form == "json" else machine.as_csv(rows)
        return render(self.grids(), form, [f"Signature: {self.signature}"])

    def grids(self) -> list[Grid]:
        return [self._grid(measure) for measure in self.measures]

    def _grid(self, measure: Measure) -> Grid:
        own = sorted(
            (row for row in self.rows if row["rubric"] == measure.name), key=lambda row: not row["group"]
        )
        cells = [list(rows) for _, rows in itertools.groupby(own, key=lambda row: row["group"])]
        metrics = [row["metric"] for row in cells[0]]
        counts = ["n", "failed", *(name for name in ("skipped", "fallback") if cells[-1][0][name])]
        by = list(self.grouping.by)

        def counted(row: Json) -> list[str]:
            return [f"{row[name]:,}" for name in counts]

        if len(metrics) <= _WIDEST:
            header = [*(by or [""]), *counts, *(f"{metric} [95% CI]" for metric in metrics)]
            lines = [
                [*group_cells(c[0]["group"], by), *counted(c[0]), *(figure(r, measure) for r in c)]
                for c in cells
            ]
            labels = max(1, len(by))
        else:
            header = [*(by or [""]), "metric", *counts, "value [95% CI]"]
            lines = [
                [*group_cells(r["group"], by), r["metric"], *counted(r), figure(r, measure)] for r in own
            ]
            labels = max(1, len(by)) + 1
        return Grid(title(measure, self.stubbed), header, lines, labels, _notes(own, measure))


def _notes(rows: list[Json], measure: Measure) -> list[str]:
    notes = []
    for row in rows:
        if not row["group"] and "bounds" in row:
            low, high = (
                number(end, measure.digits_of(measure.metric(row["metric"]))) for end in row["bounds"]
            )
            notes.append(
                f"Whatever the failed judgments would have been, the overall {row['metric']} is {low} to {high}."
            )
    missing = dict.fromkeys(f"{row['metric']}: {row['note']}" for row in rows if "note" in row)
    return notes + ([f"Not everything could be computed ({'; '.join(missing)})."] if missing else [])
