"""The rows of `summary.json`: each metric of each measure, overall and for each group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from judge._core import Estimate, InputError, Measure, Metric, arg
from judge._core.measure import UNREADABLE
from judge._core.rows import Counts, SummaryRow
from judge._stats import intervals
from judge._stats.formula import formula_of
from judge._stats.intervals import Design, Resampled
from judge._stats.sample import sample
from judge._stats.table import FAILED, Columns, Floats, Grouping, Ints, Table, members


def design_of(table: Table, rows: Ints, macro: str | None) -> Design:
    if macro and any(len(members(label)) > 1 for label in table.labels(macro)):
        raise InputError(
            f"`{macro}` puts a record in several groups, so they have no macro figure. Use {arg('by', macro)}."
        )
    parts, strata = np.unique(table.codes(macro, rows), return_inverse=True) if macro else ((), None)
    return Design(table.clusters(rows), strata if len(parts) > 1 else None)


def method(table: Table, grouping: Grouping, rows: Ints | None = None) -> str:
    """How the intervals are made, for the signature."""
    clustered = table.clusters(table.everything if rows is None else rows) is not None
    parts = ["ci=95% bootstrap" if grouping.bootstrap else "ci=95%"]
    parts.append(f"cluster={table.cluster_field if clustered else 'none'}")
    if grouping.macro:
        parts.append(f"macro={grouping.macro}")
    return " ".join(parts)


def row_of(
    measure: Measure, metric: Metric, group: dict[str, str], estimate: Estimate, counts: Counts
) -> SummaryRow:
    row: SummaryRow = {
        "rubric": measure.name,
        "metric": metric.name,
        "group": group,
        "value": estimate.value,
        "low": estimate.low,
        "high": estimate.high,
        "n": counts["n"],
        "failed": counts["failed"],
        "skipped": counts["skipped"],
        "fallback": counts["fallback"],
    }
    if estimate.note:
        row["note"] = estimate.note
    return row


def summarise(table: Table, grouping: Grouping) -> list[SummaryRow]:
    found: list[list[SummaryRow]] = [[] for _ in table.columns]
    for group, rows in table.groups(grouping.by):
        design = design_of(table, rows, grouping.macro)
        for columns, listed in zip(table.columns, found, strict=True):
            counts = columns.counts(rows)
            for metric, estimate in estimates(columns, rows, design, grouping.bootstrap):
                listed.append(row_of(columns.measure, metric, group, estimate, counts))
                if counts["failed"] and (bounds := _bounds(columns, metric, rows, design)):
                    listed[-1]["bounds"] = bounds
                if metric.official:
                    listed[-1]["unreadable"] = int(np.nansum(columns.number(UNREADABLE, rows)))
    return [row for listed in found for row in listed]


def figure_of(metric: Metric, numbers: Floats, design: Design | None = None) -> float | None:
    """The figure alone, without its interval."""
    present = ~np.isnan(numbers).any(axis=1)
    if not present.any():
        return None
    numbers, design = numbers[present], (design or Design()).where(present)
    if metric.formula:
        return Resampled(numbers, design).value(formula_of(metric))
    return intervals.centre(numbers[:, 0], design)[0]


def estimates(
    columns: Columns, rows: Ints, whole: Design, bootstrap: bool, metrics: Sequence[Metric] = ()
) -> Iterator[tuple[Metric, Estimate]]:
    resampled: dict[object, Resampled] = {}
    for metric in metrics or columns.measure.metrics:
        numbers, design = sample(columns, metric, rows, whole)
        present = ~np.isnan(numbers).any(axis=1)
        numbers, within = numbers[present], design.where(present)
        if metric.official and (unanswered := _unanswered(columns, metric, rows)):
            estimate = Estimate(None, note=f"{unanswered:,} judgment(s) got no reply, so there is no figure")
        elif not len(numbers):
            unflagged = metric.numbers == ("flagged_value",) and columns.counts(rows)["n"]
            estimate = Estimate(None, note="no record is flagged" if unflagged else intervals.NO_RECORDS)
        elif metric.formula:
            drawn_from = metric.numbers, metric.within, metric.sum_over
            if drawn_from not in resampled:
                resampled[drawn_from] = Resampled(numbers, within)
            scale = columns.measure.scale_of(metric)
            if metric.part_scale:
                scale = metric.part_scale[0] * within.times, metric.part_scale[1] * within.times
            estimate = resampled[drawn_from].estimate(formula_of(metric), scale)
        elif bootstrap and numbers.min() < numbers.max():  # equal values would resample to a single point
            drawn = Resampled(np.column_stack([numbers, np.ones(len(numbers))]), within).estimate(
                np.divide, columns.measure.scale_of(metric)
            )
            estimate = replace(drawn, value=intervals.centre(numbers[:, 0], within)[0])
        elif metric.kind == "rate":
            estimate = intervals.rate(numbers[:, 0], within)
        else:
            estimate = intervals.mean(numbers[:, 0], within, columns.measure.scale_of(metric))
        if design.strata is not None and within.strata is not None and estimate.value is not None:
            parts, scored = int(design.strata.max()) + 1, int(within.strata.max()) + 1
            if scored < parts:
                what = "sum" if metric.sum_over else "macro figure"
                estimate = replace(estimate, note=f"the {what} covers {scored} of {parts} parts")
        yield metric, estimate


def _unanswered(columns: Columns, metric: Metric, rows: Ints) -> int:
    return int(np.count_nonzero(columns.lost(rows, metric)))


def _bounds(columns: Columns, metric: Metric, rows: Ints, design: Design) -> list[float] | None:
    """The figure if every failed judgment had come out lowest, and highest."""
    scale = columns.measure.scale_of(metric)
    if scale is None or metric.formula or metric.official or metric.numbers == ("flagged_value",):
        return None
    values, failed = columns.number(metric.numbers[0], rows), columns.outcomes[rows] == FAILED
    return [intervals.centre(np.where(failed, end, values), design)[0] for end in scale]
