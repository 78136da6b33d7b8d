"""Several answers of one system to one question, as one record that holds their mean."""

from __future__ import annotations

import copy

import numpy as np
from numpy.typing import NDArray

from judge._core import Metric
from judge._core.rows import Counts
from judge._stats.table import Columns, Floats, Ints, Table


def mean_by(slots: Ints, values: Floats, size: int) -> Floats:
    """The mean of each slot's values, leaving out NaN. It is NaN for a slot without any."""
    present = ~np.isnan(values)
    counts = np.bincount(slots, present, size)
    sums = np.bincount(slots, np.where(present, values, 0), size)
    means: Floats = np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)
    return means


class Averaged(Columns):
    """A measure's columns, in which the first of a question's rows stands for the mean of them all.

    Ask it only about such first rows. It has a score if any of its seeds has.

    Args:
        each: The columns with a row for each answer.
        first: For each row, the one that stands for it.
        seeds: For each row, a number for its seed.
    """

    def __init__(self, each: Columns, first: Ints, seeds: Ints) -> None:
        vars(self).update(vars(each))
        self.each, self.seeds, self._first = each, seeds, first

    def answers(self, rows: Ints) -> tuple[Ints, Ints]:
        """The rows that these stand for, and for each the place of the one that stands for it."""
        places = np.full(len(self._first), -1)
        places[rows] = np.arange(len(rows))
        found = np.flatnonzero(places[self._first] >= 0)
        return found, places[self._first[found]]

    def number(self, name: str, rows: Ints) -> Floats:
        answers, places = self.answers(rows)
        return mean_by(places, self.each.number(name, answers), len(rows))

    def scored(self, rows: Ints, metric: Metric | None = None) -> NDArray[np.bool_]:
        answers, places = self.answers(rows)
        return np.bincount(places, self.each.scored(answers, metric), len(rows)) > 0

    def lost(self, rows: Ints, metric: Metric) -> NDArray[np.bool_]:
        answers, places = self.answers(rows)
        some = np.bincount(places, self.each.lost(answers, metric), len(rows)) > 0
        return some if metric.official else some & ~self.scored(rows, metric)

    def counts(self, rows: Ints) -> Counts:
        """Of the judgments, so that no failure is hidden by another seed's score."""
        return self.each.counts(self.answers(rows)[0])


def averaged(table: Table, first: Ints, seeds: Ints) -> Table:
    """The same table with `Averaged` columns."""
    merged = copy.copy(table)
    merged.columns = [Averaged(columns, first, seeds) for columns in table.columns]
    return merged
