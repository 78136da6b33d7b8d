"""The numbers behind one figure, and the one way from them to its value and its interval."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from judge._core import Estimate, Metric
from judge._scores.columns import Columns
from judge._stats import Bools, Floats, Ints, Scale, intervals
from judge._stats.formula import formula_of, ratio_of
from judge._stats.intervals import Design, Resampled

_RATIO = Metric("ratio", "corpus", ("total", "size"), "total / size")


@dataclass(frozen=True)
class Sample:
    """One metric's numbers for some records.

    Attributes:
        numbers: A row for each record, which is NaN if the record is left out.
        design: The records' clusters, and the parts of a macro figure or of a sum.
        scale: Where one part's figure can lie.
    """

    metric: Metric
    numbers: Floats
    design: Design
    scale: Scale

    @classmethod
    def of(
        cls,
        columns: Columns,
        metric: Metric,
        rows: Ints,
        design: Design | None = None,
        *,
        known_only: bool = False,
    ) -> Sample:
        """`design` has the rows' clusters and macro parts. `known_only` is as for `Columns.numbers`."""
        numbers, design = columns.numbers(metric, rows, known_only=known_only), design or Design()
        if metric.within and len(rows):  # a set's records share its outcome
            design = replace(design, clusters=intervals.units_of(columns.sets(metric, rows), design.clusters))
        if metric.sum_over:  # with macro parts too, the figure is the mean of their sums
            macro = np.zeros(len(rows), np.int64) if design.strata is None else design.strata
            parts = np.column_stack([macro, columns.keys((metric.sum_over,), rows)])
            strata, present = (
                np.unique(parts, axis=0, return_inverse=True)[1].ravel(),
                ~np.isnan(numbers[:, 0]),
            )
            times = len(np.unique(strata[present])) / max(1, len(np.unique(macro[present])))
            design = replace(design, strata=strata, times=times)
        return cls(metric, numbers, design, columns.scale_of(metric))

    @cached_property
    def present(self) -> Bools:
        """Which records are not left out."""
        return np.asarray(~np.isnan(self.numbers).any(axis=1))

    @cached_property
    def used(self) -> Sample:
        """The sample without the records that are left out."""
        return replace(self, numbers=self.numbers[self.present], design=self.design.where(self.present))

    @property
    def sums(self) -> tuple[Floats, Callable[..., Any]]:
        """Columns to sum, with 0 for a record that is left out, and the figure as a function of their sums."""
        numbers = np.where(self.present[:, None], self.numbers, 0)
        if self.metric.formula:
            return numbers, formula_of(self.metric)
        return np.column_stack([numbers, self.present]), np.divide

    @property
    def value(self) -> float | None:
        """The figure alone."""
        used = self.used
        if not len(used.numbers):
            return None
        if self.metric.formula:
            return Resampled(used.numbers, used.design).value(formula_of(self.metric))
        return intervals.centre(used.numbers[:, 0], used.design)[0]

    def estimate(self, bootstrap: bool = False) -> Estimate:
        """The figure with its interval: Wilson's on a bounded scale, else Student's t, else a bootstrap's."""
        used, metric = self.used, self.metric
        numbers, design = used.numbers, used.design
        if not len(numbers):
            return Estimate(None, note=intervals.NO_RECORDS)
        scale = self.scale and (self.scale[0] * design.times, self.scale[1] * design.times)
        if metric.controls and scale:  # its numbers are pseudo-values, which may lie off the scale
            found = intervals.mean(numbers[:, 0], design)
            ends = (end if end is None else float(np.clip(end, *scale)) for end in (found.low, found.high))
            return Estimate(found.value, next(ends), next(ends), found.note)
        if not metric.formula and not (bootstrap and np.ptp(numbers)):  # equal values resample to a point
            values = numbers[:, 0]
            return (
                intervals.rate(values, design)
                if metric.kind == "rate"
                else intervals.mean(values, design, scale)
            )
        if scale and design.strata is None and not bootstrap and (sides := used._sides()):
            totals, sizes = sides
            found = intervals.bounded(totals[sizes > 0], sizes[sizes > 0], design.where(sizes > 0), scale)
        else:
            columns, formula = used.sums
            found = Resampled(columns, design).estimate(formula, scale)
            found = intervals.with_unseen(found, len(numbers), design, scale)
        return replace(found, value=self.value)

    def _sides(self) -> tuple[Floats, Floats] | None:
        """Each record's part of the numerator and of the denominator, if the figure is such a ratio."""
        if (ratio := ratio_of(self.metric)) is None:
            return None
        totals, sizes = (side(*self.numbers.T) for side in ratio)
        return (totals, sizes) if (sizes > 0).any() and not (sizes < 0).any() else None

    def _pseudo_values(self) -> Floats:
        """Each record's pull on its part's figure, by the jackknife. Their mean is that figure."""
        values, formula = np.full(len(self.numbers), np.nan), formula_of(self.metric)
        strata = np.zeros(len(values), int) if self.design.strata is None else self.design.strata
        for part in np.unique(strata[self.present]):
            own = self.present & (strata == part)
            sums = self.numbers[own].sum(axis=0)
            whole, without = formula(*sums), formula(*(sums - self.numbers[own]).T)
            without = np.where(np.isfinite(without), without, whole)
            values[own] = whole + (len(without) - 1) * (without.mean() - without)
        return values

    def supposing(self, missing: Floats, score: float) -> Sample:
        """The sample if every missing record had this score. A formula is first written as a ratio of two sums.

        In a ratio, a missing record is taken to be as large as the largest that is known.

        Args:
            missing: The share of each record's score that is missing.
            score: What stands in for it, on `scale`.
        """
        metric, numbers, filling = self.metric, self.numbers, np.array([score])
        if metric.formula:
            sides = self._sides() or (self._pseudo_values(), np.where(self.present, 1, np.nan))
            metric, numbers = _RATIO, np.column_stack(sides)
            filling = np.array([score, 1]) * (np.nanmax(sides[1]) if self.present.any() else 1)
        share = missing[:, None]
        filled = (1 - share) * np.nan_to_num(numbers) + share * filling
        return replace(self, metric=metric, numbers=np.where(share > 0, filled, numbers))
