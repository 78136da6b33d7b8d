"""95% intervals for one figure: Student's t, Wilson, and a seeded bootstrap, each aware of clusters.

With strata, the figure is the macro one: the plain mean of each stratum's own figure.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from judge._core import Estimate
from judge._stats import leverage
from judge._stats.table import Floats, Ints

Z = 1.959963984540054
RESAMPLES = 2000
_MOST_UNITS = 4000
"""Beyond this many clusters, the bootstrap draws random bundles of them, which has the same spread."""
_ENOUGH_CLUSTERS, _ENOUGH_RECORDS = 100, 30
"""The degrees of freedom below which a percentile interval is too narrow."""
NO_RECORDS = "no record has a score"
ONE_RECORD = "one record gives no interval"
ONE_CLUSTER = "one cluster gives no interval"
NO_SPREAD = "the records show no spread, which gives no interval"
THIN_STRATUM = "a part with only one record or cluster gives no interval"


@dataclass(frozen=True)
class Design:
    """How some rows were sampled: a cluster number and a stratum number for each, if there are any."""

    clusters: Ints | None = None
    strata: Ints | None = None
    times: float = 1
    """What the mean of the strata's figures is multiplied by, to make it their sum."""

    def where(self, keep: Any) -> Design:
        """The design of some of the rows, numbered from 0 again."""
        clusters, strata = (
            None if part is None else np.unique(part[keep], return_inverse=True)[1]
            for part in (self.clusters, self.strata)
        )
        repeats = clusters is not None and len(clusters) > clusters.max(initial=0) + 1
        return Design(clusters if repeats else None, strata, self.times)

    def lonely(self, size: int) -> str | None:
        """Why these rows give no interval, if they do not."""
        if size < 2:
            return ONE_RECORD
        units = self.units(size)
        return None if units.min() > 1 else ONE_CLUSTER if len(units) == 1 else THIN_STRATUM

    def units(self, size: int) -> Ints:
        """The number of independent units in each stratum."""
        if self.strata is None:
            return np.array([size if self.clusters is None else self.clusters.max() + 1])
        if self.clusters is None:
            return np.bincount(self.strata)
        width = int(self.clusters.max()) + 1
        return np.bincount(np.unique(self.strata.astype(np.int64) * width + self.clusters) // width)


def steady(number: float) -> float:
    """Twelve digits, so that the last bits of a library's arithmetic cannot make a replay differ."""
    return float(f"{number:.12g}")


@lru_cache(maxsize=1024)
def t_critical(df: float) -> float:
    from scipy.special import stdtrit

    return steady(stdtrit(df, 0.975))


def centre(values: Floats, design: Design) -> tuple[float, Floats]:
    """The mean, and each row's share of its error. Rows that are NaN have no share."""
    present = ~np.isnan(values)
    if design.strata is None:
        count = int(np.count_nonzero(present))
        mean = math.fsum(values[present]) / count
        return mean, np.where(present, values - mean, 0) / count
    counts = np.bincount(design.strata, present)
    means = np.bincount(design.strata, np.where(present, values, 0)) / np.maximum(counts, 1)
    parts = int(np.count_nonzero(counts))
    shares = (
        np.where(present, values - means[design.strata], 0) / np.maximum(counts, 1)[design.strata] / parts
    )
    return math.fsum(means) / parts, shares


def standard_error(shares: Floats, design: Design) -> tuple[float, float]:
    """The standard error and its degrees of freedom: with clusters, those of `leverage`."""
    if design.clusters is not None:
        strata = np.zeros(len(shares), np.int8) if design.strata is None else design.strata
        factors, freedom = leverage.corrected(design.clusters, strata)
        return math.sqrt(math.fsum(np.bincount(design.clusters, shares * factors) ** 2)), freedom
    units = design.units(len(shares))
    factor = np.sqrt(units / (units - 1))
    scaled = shares * (factor[0] if design.strata is None else factor[design.strata])
    df = int(units.sum()) - len(units)
    if design.strata is not None and scaled.any():
        variances = np.bincount(design.strata, scaled**2)  # Welch: a small stratum weighs as much as a large
        df = max(1, round(variances.sum() ** 2 / (variances**2 / (units - 1)).sum()))
    return math.sqrt(math.fsum(scaled**2)), df


def wilson(rate: float, size: float, z: float = Z) -> tuple[float, float]:
    middle = (rate + z * z / (2 * size)) / (1 + z * z / size)
    half = z * math.sqrt(rate * (1 - rate) / size + z * z / (4 * size * size)) / (1 + z * z / size)
    return (0.0 if rate == 0 else middle - half), (1.0 if rate == 1 else middle + half)


def effective_size(size: int, design: Design) -> float:
    """How many independent records these are worth if each cluster's records always agree."""
    weights = np.full(size, 1 / size)
    if design.strata is not None:
        counts = np.bincount(design.strata)
        weights = 1 / (counts[design.strata] * len(counts))
    totals = weights if design.clusters is None else np.bincount(design.clusters, weights)
    return steady(1 / math.fsum(totals**2))


def without_spread(
    value: float, size: int, design: Design, scale: tuple[float, float]
) -> tuple[float, float]:
    """The interval for records that all have one value. It allows for a share of others that were not met."""
    unseen = wilson(0, effective_size(size, design))[1]
    return value - unseen * max(0, value - scale[0]), value + unseen * max(0, scale[1] - value)


def mean(values: Floats, design: Design, scale: tuple[float, float] | None = None) -> Estimate:
    value, shares = centre(values, design)
    if note := design.lonely(len(values)):
        return Estimate(value, note=note)
    if scale and values.min() == values.max():
        return Estimate(value, *without_spread(value, len(values), design, scale))
    error, df = standard_error(shares, design)
    if error <= 1e-12 * np.abs(values).max():
        return Estimate(value, note=NO_SPREAD)
    half = t_critical(df) * error
    return Estimate(value, value - half, value + half)


def rate(flags: Floats, design: Design) -> Estimate:
    value, shares = centre(flags, design)
    if design.clusters is None and design.strata is None:
        return Estimate(value, *wilson(value, len(flags)))
    if note := design.lonely(len(flags)):
        return Estimate(value, note=note)
    error, df = standard_error(shares, design)
    if value in (0, 1):
        return Estimate(value, *wilson(value, effective_size(len(flags), design)))
    critical = t_critical(df)
    if not error or value * (1 - value) / error**2 > len(flags) * (critical / Z) ** 2:
        return Estimate(value, *wilson(value, len(flags)))  # never narrower than for independent records
    return Estimate(value, *wilson(value, value * (1 - value) / error**2, critical))


def bundled(units: Ints, random: np.random.RandomState) -> tuple[Ints, int]:
    """What the bootstrap draws, for units that are numbered from 0; and how many of those there are."""
    count = int(units.max()) + 1
    if count > _MOST_UNITS:
        return (random.permutation(count) % _MOST_UNITS)[units], _MOST_UNITS
    return units, count


class Resampled:
    """Column sums of some rows, in each stratum: as observed, and in bootstrap draws of whole clusters."""

    def __init__(self, numbers: Floats, design: Design) -> None:
        self._design, self._size = design, len(numbers)
        self.is_clustered = design.clusters is not None
        self._strata = np.zeros(self._size, np.int32) if design.strata is None else design.strata
        self._columns = [*numbers.T, np.ones(self._size)]

    def _bundled(self, random: np.random.RandomState) -> Floats:
        """A row for each cluster or bundle, and a column for each column and stratum."""
        units = np.arange(self._size) if self._design.clusters is None else self._design.clusters
        (units, count), parts = bundled(units, random), int(self._strata.max()) + 1
        cells = units * parts + self._strata
        return np.hstack([np.bincount(cells, c, count * parts).reshape(count, parts) for c in self._columns])

    @cached_property
    def totals(self) -> Any:
        """Sums by column, cluster and stratum. The last column counts the rows."""
        totals = self._bundled(np.random.RandomState(0))
        return totals.reshape(len(totals), len(self._columns), -1).transpose(1, 0, 2)

    @cached_property
    def _drawn(self) -> Any:
        """Sums by column, draw and stratum."""
        random = np.random.RandomState(0)  # the legacy generator's stream never changes
        totals = self._bundled(random)
        count, parts = len(totals), int(self._strata.max()) + 1
        draws = []
        for _ in range(RESAMPLES // 100):
            picks = random.randint(count, size=(100, count), dtype=np.int32) + np.arange(100)[:, None] * count
            draws.append(np.bincount(picks.ravel(), minlength=100 * count).reshape(100, count) @ totals)
        return np.vstack(draws).reshape(RESAMPLES, len(self._columns), parts).transpose(1, 0, 2)

    def apply(self, formula: Callable[..., Any], sums: Any) -> Any:
        """The figure for each set of sums, which are by column first and by stratum last."""
        with np.errstate(all="ignore"):
            figures = formula(*sums[:-1])
            figures = np.where((sums[-1] > 0) & np.isfinite(figures), figures, np.nan)
            return np.nansum(figures, axis=-1) / np.sum(~np.isnan(figures), axis=-1) * self._design.times

    def value(self, formula: Callable[..., Any]) -> float | None:
        value = float(self.apply(formula, np.array([np.bincount(self._strata, c) for c in self._columns])))
        return None if math.isnan(value) else steady(value)

    def draws(self, formula: Callable[..., Any]) -> Floats:
        figures: Floats = self.apply(formula, self._drawn)
        return figures[~np.isnan(figures)]

    @cached_property
    def _scant_freedom(self) -> float | None:
        """The degrees of freedom, if they are too few for a percentile interval."""
        if self._design.clusters is None:
            df = self._size - int(self._strata.max()) - 1
            return df if df < _ENOUGH_RECORDS else None
        freedom = leverage.corrected(self._design.clusters, self._strata)[1]
        return freedom if freedom < _ENOUGH_CLUSTERS else None

    def jackknife(self, formula: Callable[..., Any]) -> tuple[float, float] | None:
        """The error from leaving out each cluster, and its degrees of freedom; None where the bootstrap will do.

        It is scaled so that, for a mean, it is the error of `standard_error`.
        """
        if self._scant_freedom is None:
            return None
        whole = self.totals.sum(axis=1, keepdims=True)
        moves = self.apply(formula, whole - self.totals) - self.apply(formula, whole)
        shares = self.totals[-1] / whole[-1]
        pull = (shares**2).sum(axis=1) / shares.sum(axis=1)
        return math.sqrt(math.fsum(((1 - pull) * moves**2)[np.isfinite(moves)])), self._scant_freedom

    def estimate(self, formula: Callable[..., Any], scale: tuple[float, float] | None = None) -> Estimate:
        """The percentile interval, widened to the jackknife's where clusters are few or unequal.

        Args:
            formula: The figure, from the sum of each column.
            scale: Where the figure can lie. The interval is not widened past it.
        """
        value = self.value(formula)
        if value is None:
            return Estimate(None, note="the formula has no value here" if self._size else NO_RECORDS)
        if note := self._design.lonely(self._size):
            return Estimate(value, note=note)
        low, high = np.quantile(self.draws(formula), [0.025, 0.975])
        if found := self.jackknife(formula):
            half = t_critical(found[1]) * found[0]
            least, most = scale or (-math.inf, math.inf)
            low, high = min(low, max(least, value - half)), max(high, min(most, value + half))
        if high - low <= 1e-11 * abs(value) + 1e-15:
            return Estimate(value, note=NO_SPREAD)
        return Estimate(value, steady(low), steady(high))
