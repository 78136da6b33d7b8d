"""`Figure`: one metric's value for one group, with its interval, its counts and what it could have been."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from judge._core import SEVERITY, Estimate, Measure, Metric
from judge._core.rows import Counts, SummaryRow
from judge._scores.columns import Columns
from judge._scores.sample import Sample
from judge._scores.scores import Group, Scores
from judge._stats import Floats, Ints
from judge._stats.intervals import Design


@dataclass(frozen=True)
class Figure:
    """What a table shows in one cell, and what a gate is held against.

    Attributes:
        missing: How many of its records should have a score, and have none.
        records: How many should have one.
        supposed: Gives the figure as it would be at the extremes of what the missing scores could have been.
        unreadable: For an official figure, the replies that the paper's script cannot read.
    """

    measure: Measure
    metric: Metric
    group: Group
    estimate: Estimate
    counts: Counts
    missing: int = 0
    records: int = 0
    supposed: Callable[[], Sequence[Estimate]] = tuple
    unreadable: int | None = None

    @property
    def row(self) -> SummaryRow:
        """As `summary.json` holds it."""
        estimate, metric, counts = self.estimate, self.metric, self.counts
        row: SummaryRow = {
            "rubric": self.measure.name,
            "metric": metric.name,
            "group": self.group,
            "value": estimate.value,
            "low": estimate.low,
            "high": estimate.high,
            "n": counts["n"],
            "failed": counts["failed"],
            "skipped": counts["skipped"],
            "fallback": counts["fallback"],
        }
        self.measure.mark(row)
        if estimate.note:
            row["note"] = estimate.note
        is_plain = not (
            metric.formula or metric.controls or metric.official or metric.numbers == SEVERITY.numbers
        )
        if is_plain and self.missing and (counts["failed"] or counts["skipped"]):
            bounds = [
                each.value for each in self.supposed() if each.value is not None and math.isfinite(each.value)
            ]
            if bounds:
                row["bounds"] = bounds
        if self.unreadable is not None:
            row["unreadable"] = self.unreadable
        return row


def figures_of(
    scores: Scores,
    columns: Columns,
    group: Group,
    rows: Ints,
    metrics: Sequence[Metric] = (),
    *,
    design: Design | None = None,
    lost: Ints | None = None,
) -> Iterator[Figure]:
    """One measure's figures for one group.

    Args:
        scores: They have the clusters and the macro parts.
        columns: The measure's.
        group: What the rows share.
        rows: The group's.
        metrics: Those that are wanted, if not all.
        design: The rows', if it is at hand.
        lost: Rows of another system, whose questions this group should have answered too.
    """
    design, counts = design or scores.design(rows), columns.counts(rows)
    wanted, missing = rows, columns.missing(rows)
    if lost is not None:
        wanted, missing = np.append(rows, lost), np.append(missing, np.ones(len(lost)))
    records = np.count_nonzero(columns.scored(wanted) | (missing > 0))
    for metric in metrics or columns.measure.metrics:
        yield Figure(
            columns.measure,
            metric,
            group,
            _estimate(columns, metric, rows, design, scores.grouping.bootstrap),
            counts,
            int(np.count_nonzero(missing)),
            int(records),
            partial(_supposed, scores, columns, metric, wanted, missing),
            columns.unreadable(rows) if metric.official else None,
        )


def _estimate(columns: Columns, metric: Metric, rows: Ints, design: Design, bootstrap: bool) -> Estimate:
    if metric.official and (unanswered := np.count_nonzero(columns.failed(rows, metric))):
        return Estimate(None, note=f"{unanswered:,} judgment(s) got no reply, so there is no figure")
    sample = Sample.of(columns, metric, rows, design)
    estimate = sample.estimate(bootstrap)
    if estimate.value is None:
        is_unflagged = metric.numbers == SEVERITY.numbers and columns.counts(rows)["n"]
        return Estimate(None, note="no record is flagged") if is_unflagged else estimate
    every, used = sample.design.strata, sample.used.design.strata
    if every is not None and used is not None and used.max() < every.max():
        what = "sum" if metric.sum_over else "macro figure"
        return replace(estimate, note=f"the {what} covers {used.max() + 1} of {every.max() + 1} parts")
    return estimate


def _supposed(
    scores: Scores, columns: Columns, metric: Metric, rows: Ints, missing: Floats
) -> list[Estimate]:
    """The figure if every missing score were the lowest on the scale, and if it were the highest."""
    known = Sample.of(columns, metric, rows, scores.design(rows), known_only=True)
    if known.scale is None:
        return [Estimate(end, end, end) for end in (-math.inf, math.inf)]
    return [known.supposing(missing, end).estimate(scores.grouping.bootstrap) for end in known.scale]


def summarise(scores: Scores, by: Sequence[str]) -> list[SummaryRow]:
    """The rows of `summary.json`: each metric of each measure, overall and for each group."""
    found: list[list[SummaryRow]] = [[] for _ in scores.columns]
    for group, rows in scores.groups(by):
        design = scores.design(rows)
        for columns, listed in zip(scores.columns, found, strict=True):
            listed += (figure.row for figure in figures_of(scores, columns, group, rows, design=design))
    return [row for listed in found for row in listed]
