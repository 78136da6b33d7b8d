"""The numbers behind one metric for some rows of a table, and how those rows are resampled."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from judge._core import Metric
from judge._core.measure import ALL, SETS
from judge._stats.intervals import Design
from judge._stats.seeds import Averaged, mean_by
from judge._stats.table import Columns, Floats, Ints


def sample(
    columns: Columns, metric: Metric, rows: Ints, design: Design | None = None
) -> tuple[Floats, Design]:
    """A column for each of the metric's numbers, with NaN where a row is left out; and the design to use.

    Args:
        columns: The measure's.
        metric: One of its metrics.
        rows: Those of one group.
        design: Their clusters and macro parts.
    """
    design = design or Design()
    if metric.within:
        sets = _numbered(columns.keys(metric.within, rows), columns.systems(rows))
        numbers = _within_sets(columns, metric, rows, sets)
        if design.clusters is None:  # a set's records share its outcome
            design = replace(design, clusters=sets)
    else:
        numbers = np.column_stack([columns.number(name, rows) for name in metric.numbers])
    if metric.sum_over:
        parts = columns.keys((metric.sum_over,), rows)
        numbers[parts < 0] = np.nan
        design = _summed(design, parts, np.flatnonzero(~np.isnan(numbers).any(axis=1)))
    return numbers, design


def usable(columns: Columns, metric: Metric, rows: Ints) -> NDArray[np.bool_]:
    """Which rows have a score, and share no set with a failed record. Ask this before rows are left out."""
    scored = columns.scored(rows, metric)
    if not metric.within:
        return scored
    if isinstance(columns, Averaged):
        return scored & ~np.isnan(_over_seeds(columns, metric, rows)[:, 0])
    # A set with a failed record would be all correct more easily than a whole one.
    sets = _numbered(columns.keys(metric.within, rows), columns.systems(rows))
    return scored & ~np.isin(sets, sets[columns.lost(rows, metric)])


def _numbered(*keys: Ints) -> Ints:
    """A number from 0 for each combination of these keys."""
    numbers: Ints = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
    return numbers


def _within_sets(columns: Columns, metric: Metric, rows: Ints, sets: Ints) -> Floats:
    """A set's own numbers are shared out among its records, so that they add up like any others."""
    if isinstance(columns, Averaged):
        return _over_seeds(columns, metric, rows)
    own = {name: columns.number(name.removeprefix(ALL), rows) for name in metric.numbers if name != SETS}
    present = (columns.keys(metric.within, rows) >= 0) & usable(columns, metric, rows)
    for values in own.values():
        present &= ~np.isnan(values)
    share = 1 / np.maximum(np.bincount(sets, present), 1)[sets]

    def column(name: str) -> Floats:
        if name == SETS:
            return share
        if not name.startswith(ALL):
            return own[name]
        products = np.ones(len(rows))
        np.multiply.at(products, sets[present], own[name][present])
        return products[sets] * share

    return np.where(present[:, None], np.column_stack([column(name) for name in metric.numbers]), np.nan)


def _over_seeds(columns: Averaged, metric: Metric, rows: Ints) -> Floats:
    """Each seed's answers make sets of their own."""
    answers, places = columns.answers(rows)
    numbers = np.empty((len(answers), len(metric.numbers)))
    for seed in np.unique(columns.seeds[answers]):
        own = columns.seeds[answers] == seed
        numbers[own] = sample(columns.each, metric, answers[own])[0]
    return np.column_stack([mean_by(places, column, len(rows)) for column in numbers.T])


def _summed(design: Design, parts: Ints, present: Ints) -> Design:
    """With macro parts too, the figure is the mean of their sums."""
    macro = np.zeros(len(parts), np.int64) if design.strata is None else design.strata
    strata = _numbered(macro, parts)
    times = len(np.unique(strata[present])) / max(1, len(np.unique(macro[present])))
    return replace(design, strata=strata, times=times)
