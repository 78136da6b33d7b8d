"""The difference between two sets of scores whose records are not the same."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from judge._core import Estimate, Metric
from judge._stats import exact
from judge._stats.differences import Difference, no_smaller, of_means
from judge._stats.intervals import NO_SPREAD, Design, Z, without_spread
from judge._stats.sample import sample
from judge._stats.summary import design_of, estimates
from judge._stats.table import Columns, Grouping, Ints, Table

ONE_SIDED = "one side has no score"


def unpaired(
    table: Table, columns: Columns, metric: Metric, ours: Ints, theirs: Ints, grouping: Grouping
) -> Difference:
    """Means get Welch's t. Any other figure gets Newcombe's interval, which is made from the two sides' own.

    Args:
        table: It has the clusters and the macro parts. A cluster may have rows on both sides.
        columns: The measure's.
        metric: One of its metrics.
        ours: The scored rows of one side.
        theirs: Those of the side that is subtracted.
        grouping: Says whether the figure is a macro one, and whether means are resampled.
    """
    if not len(ours) or not len(theirs):
        return Difference(None, note=ONE_SIDED)
    by_t = None
    if not metric.formula:
        rows = np.concatenate([ours, theirs])
        values, is_ours = sample(columns, metric, rows)[0][:, 0], np.arange(len(rows)) < len(ours)
        sides = np.where(is_ours, values, np.nan), np.where(is_ours, np.nan, values)
        design = design_of(table, rows, grouping.macro)
        by_t = of_means(*sides, design, columns.measure.scale_of(metric))
        if by_t.p is None or (metric.kind == "mean" and not grouping.bootstrap):
            return by_t
    found = _newcombe(*(_estimate(table, columns, metric, rows, grouping) for rows in (ours, theirs)))
    if by_t and found.low is None:
        return by_t
    units = [int(Design(table.clusters(rows)).units(len(rows))[0]) for rows in (ours, theirs)]
    return no_smaller(found, (by_t.p or 0) if by_t else exact.least(*units))


def _estimate(table: Table, columns: Columns, metric: Metric, rows: Ints, grouping: Grouping) -> Estimate:
    design, scale = design_of(table, rows, grouping.macro), columns.measure.scale_of(metric)
    [(_, found)] = estimates(columns, rows, design, grouping.bootstrap, [metric])
    if found.note != NO_SPREAD or found.value is None or scale is None:
        return found
    low, high = without_spread(found.value, len(rows), design, scale)
    return replace(found, low=low, high=high)


def _newcombe(ours: Estimate, theirs: Estimate) -> Difference:
    if ours.value is None or theirs.value is None:
        return Difference(None, note=ours.note or theirs.note)
    difference = ours.value - theirs.value
    if ours.low is None or ours.high is None or theirs.low is None or theirs.high is None:
        return Difference(difference, note=ours.note or theirs.note)
    below = math.hypot(ours.value - ours.low, theirs.high - theirs.value)
    above = math.hypot(ours.high - ours.value, theirs.value - theirs.low)
    reach = below if difference > 0 else above
    p = math.erfc(Z * abs(difference) / reach / math.sqrt(2)) if reach else float(not difference)
    return Difference(difference, difference - below, difference + above, p)
