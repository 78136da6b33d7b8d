"""A benchmark's figure is about one system. Where a run has several, this gives each its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judge._core import Measure
from judge._core.rows import Pooling
from judge._stats.summary import summarise
from judge._stats.table import Grouping, Table


def _is_benchmark(measure: Measure) -> bool:
    return any(metric.official or metric.name == "official" for metric in measure.metrics)


def system_fields(measures: Sequence[Measure]) -> tuple[str, ...]:
    """The fields that a table must keep for `pooling`."""
    return ("system", "baseline_system") if any(map(_is_benchmark, measures)) else ()


def pooling(table: Table, grouping: Grouping, run_field: str | None) -> Pooling | None:
    """None unless some benchmark's figure spans several systems. Runs are kept apart by `run_field`, if given."""
    measures = [columns.measure for columns in table.columns]
    fields = [name for name in system_fields(measures) if len(table.labels(name)) > 1]
    whole = [run_field] if run_field else []

    def pools(by: Sequence[str]) -> bool:
        return any(len(np.unique(table.codes(n, rows))) > 1 for _, rows in table.cells(by) for n in fields)

    def count(by: Sequence[str]) -> int:
        return sum(1 for _ in table.cells(by))

    if not fields or grouping.macro in fields or not pools(whole):
        return None
    what = f"{count(fields):,} {'systems' if fields == ['system'] else 'pairs of systems'}"
    by, are_pooled = (*whole, *fields), pools(grouping.by)
    if run_field and not are_pooled:  # there is no row for the whole
        return None
    which = "figures above" if are_pooled else "macro figures" if grouping.macro else "figures for `all`"
    note = f"The {which} pool {what}."
    are_shown = not are_pooled and count(grouping.by) == count(by)
    rows = [] if are_shown else summarise(table, replace(grouping, by=by))
    names = [measure.name for measure in measures if _is_benchmark(measure)]
    return {"rubrics": names, "note": note, "rows": [r for r in rows if r["group"] and r["rubric"] in names]}
