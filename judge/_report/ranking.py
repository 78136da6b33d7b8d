"""A ranking of systems, laid out as tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

from judge._core import Measure, Metric
from judge._json import Json
from judge._report import rows as machine
from judge._report.figures import STUB_LABEL, figure, group_cells
from judge._report.grid import Grid, render
from judge._report.text import BLANK, estimate_in, interval, reasons

_MOST_NAMED = 3


@dataclass(frozen=True)
class Order:
    """The systems by one metric: the rows of the whole, then those of each group."""

    measure: Measure
    metric: Metric
    from_pairs: bool
    rows: list[Json]
    notes: list[str]


@dataclass(frozen=True)
class Ranking:
    """The result of `judge rank`."""

    orders: Sequence[Order]
    by: Sequence[str]
    stubbed: Set[str]
    method: str

    def format(self, form: str) -> str:
        """The ranking in one of the forms of `--format`."""
        if form in ("json", "csv"):
            rows = machine.labelled([row for order in self.orders for row in order.rows], self.stubbed)
            return machine.as_json_or_csv(rows, form)
        return render([self._grid(order) for order in self.orders], form, [f"Method: {self.method}."])

    def _title(self, order: Order) -> str:
        better = order.measure.better_of(order.metric)
        if order.from_pairs:
            notes = ["Bradley-Terry, on Elo's scale"]
        elif better:
            notes = [f"{better} is better"]
        else:
            notes = ["no direction is known, so higher was taken as first"]
        if order.measure.name in self.stubbed:
            notes.append(STUB_LABEL)
        return f"{order.measure.name}: ranked by {order.metric.name} ({'; '.join(notes)})"

    def _grid(self, order: Order) -> Grid:
        counts = ["n", "failed"]
        counts += [name for name in ("skipped", "fallback", "unshared") if any(r[name] for r in order.rows)]
        lines = []
        for row in sorted(order.rows, key=lambda row: not row["group"]):
            rank = estimate_in(row, "rank")
            value = interval(row, 0) if order.from_pairs else figure(row, order.measure)
            labels = [*(group_cells(row["group"], self.by) if self.by else ()), row["system"]]
            lines.append([*labels, interval(rank, 0), value, *(f"{row[name]:,}" for name in counts)])
        header = [*self.by, "system", "rank [95% CI]", f"{order.metric.name} [95% CI]", *counts]
        return Grid(self._title(order), header, lines, len(self.by) + 1, _notes(order.rows) + order.notes)


def _notes(rows: Sequence[Json]) -> list[str]:
    """Each reason once for the whole and once for the groups, whose rows are only counted if they are many."""
    whole = [(row["system"], row.get("note")) for row in rows if not row["group"]]
    grouped = [row for row in rows if row["group"] and "note" in row]
    counts = Counter(row["note"] for row in grouped)
    named = [(_named(row), row["note"]) for row in grouped if counts[row["note"]] <= _MOST_NAMED]
    counted = [
        (f"{count:,} rows of the groups", note) for note, count in counts.items() if count > _MOST_NAMED
    ]
    return reasons(whole) + reasons(named + counted)


def _named(row: Json) -> str:
    where = ", ".join(f"{name} {value or BLANK}" for name, value in row["group"].items())
    return f"{row['system']} ({where})"
