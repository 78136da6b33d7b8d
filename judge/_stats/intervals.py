"""95% intervals for one figure, each aware of clusters: Wilson's, Student's t, and a seeded bootstrap.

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
from judge._stats import Floats, Ints, Scale

Z = 1.959963984540054
RESAMPLES = 2000
_MOST_UNITS = 4000
"""Beyond this many clusters, the bootstrap draws random bundles of them, which has the same spread."""
_ENOUGH_CLUSTERS, _ENOUGH_RECORDS = 100, 30
"""The degrees of freedom below which a percentile interval is too narrow."""
_SHARED = 0.2
"""Bell and McCaffrey's degrees of freedom suppose that a cluster's rows are independent, and cover only 92 to 93%
of rates on Zipf clusters whose rows are not. So 1/df goes this part of the way to its value for rows that agree."""
NO_RECORDS = "no record has a score"
ONE_RECORD = "one record gives no interval"
ONE_CLUSTER = "one cluster gives no interval (--cluster none takes its records as independent)"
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


def leverage_factors(clusters: Ints, means: Ints) -> tuple[Floats, float]:
    """The factor for each row's share of the error, and the degrees of freedom.

    A large cluster pulls the mean towards itself, so its residuals understate its error. This is Bell and
    McCaffrey's CR2 correction, for a sum of means. With equal clusters it gives the usual C/(C-1) and C-1.

    Args:
        clusters: Each row's cluster, numbered from 0.
        means: Which of the summed means each row is in, numbered from 0.
    """
    sizes = np.bincount(means)
    cell_of_row = clusters.astype(np.int64) * len(sizes) + means
    if len(sizes) <= 2:  # every cell gets a place, which needs no sort
        counts = np.bincount(cell_of_row, minlength=(int(clusters.max()) + 1) * len(sizes))
        cells = np.arange(len(counts), dtype=np.int32)
    else:
        cells, cell_of_row, counts = np.unique(cell_of_row, return_inverse=True, return_counts=True)
    cluster, mean = np.divmod(cells, len(sizes))
    size = sizes[mean]
    factors = np.sqrt(size / np.maximum(size - counts, 1))
    leverage = counts / size
    # The variance is a quadratic form in the clusters' errors. These are its diagonal, and the roots of the rest.
    diagonal, roots = np.bincount(cluster, leverage / size), leverage * factors / np.sqrt(size)
    off_diagonal = _squared_products(roots, cluster, mean) - np.sum(np.bincount(cluster, roots**2) ** 2)
    df = diagonal.sum() ** 2 / (np.sum(diagonal**2) + max(0.0, off_diagonal))
    weights = np.bincount(cluster, leverage) ** 2
    df = 1 / (1 / df + _SHARED * max(0.0, np.sum(weights**2) / weights.sum() ** 2 - 1 / df))
    return factors[cell_of_row], max(1.0, float(f"{df:.8g}"))  # rounded, so that a replay cannot differ


def _squared_products(entries: Floats, rows: Ints, columns: Ints) -> float:
    """The sum of the squares of B'B, for the sparse matrix B with these entries."""
    if (width := int(columns.max()) + 1) <= 2:  # no entry is left out
        dense = entries.reshape(-1, width)
        return float(np.sum((dense.T @ dense) ** 2))
    from scipy.sparse import csr_array

    matrix = csr_array((entries, (rows, columns)))
    product = matrix.T @ matrix if matrix.shape[1] <= matrix.shape[0] else matrix @ matrix.T
    return float(np.sum(product.data**2))


def standard_error(shares: Floats, design: Design) -> tuple[float, float]:
    """The standard error and its degrees of freedom: with clusters, those of `leverage_factors`."""
    if design.clusters is not None:
        strata = np.zeros(len(shares), np.int8) if design.strata is None else design.strata
        factors, freedom = leverage_factors(design.clusters, strata)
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


def with_unseen(found: Estimate, size: int, design: Design, scale: Scale) -> Estimate:
    """Widens an interval to allow for a share of records, at either end of the scale, that were not met."""
    if scale is None or found.value is None or found.note not in (None, NO_SPREAD):
        return found
    value, unseen = found.value, wilson(0, effective_size(size, design))[1]
    low, high = value - unseen * max(0, value - scale[0]), value + unseen * max(0, scale[1] - value)
    if found.low is None or found.high is None:
        return Estimate(value, low, high)
    return Estimate(value, min(low, found.low), max(high, found.high))


def _root(rising: Callable[[float], float], low: float, high: float, close: float) -> float:
    """Where a rising function is 0, or else the nearer end. This is the Illinois method."""
    at_low, at_high = rising(low), rising(high)
    if at_low >= 0 or at_high <= 0:
        return low if at_low >= 0 else high
    for _ in range(200):
        guess = (low * at_high - high * at_low) / (at_high - at_low)
        if abs(found := rising(guess)) < close:
            break
        low, at_low = (high, at_high) if found * at_high < 0 else (low, at_low / 2)
        high, at_high = guess, found
    return guess


def _highest_mean(values: Floats, shares: Floats, top: float, radius: float) -> float:
    """The highest mean of any distribution up to `top` that lies within Pearson's chi-square `radius` of this one.

    By duality that is the least, over all t from `top` on, of t - E[sqrt(t - x)]² / (1 + radius).
    """
    top = max(top, float(values.max()))
    if not (span := top - float(values.min())):
        return top
    gaps = (top - values) / span

    def slope(shift: float) -> float:
        roots = np.sqrt(gaps + shift + 1e-200)
        return math.sqrt(radius / max(1e-200, float((shares @ roots) * (shares @ (1 / roots))) - 1)) - 1

    shift = _root(slope, 0, 1 / math.sqrt(radius), 1e-7)
    return top + span * (shift - float(shares @ np.sqrt(gaps + shift)) ** 2 / (1 + radius))


def _score_interval(
    totals: Floats, sizes: Floats, scale: tuple[float, float], radius: float
) -> tuple[float, float]:
    """For the ratio of two sums over independent units. A unit that was not met has a typical record's size."""
    unseen = float(sizes @ sizes / sizes.sum())
    distinct, counts = np.unique(totals + 1j * sizes, return_counts=True)
    sizes, shares = distinct.imag / unseen, counts / counts.sum()

    def upper(totals: Floats, bottom: float, top: float) -> float:
        if not np.ptp(sizes):
            return min(top, _highest_mean(totals, shares, top, radius))

        def beyond(end: float) -> float:
            return -_highest_mean(totals - end * sizes, shares, top - end, radius)

        return _root(beyond, bottom, top, 1e-13 * (top - bottom))

    low, high = -upper(-distinct.real / unseen, -scale[1], -scale[0]), upper(distinct.real / unseen, *scale)
    return max(scale[0], float(f"{low:.10g}")), min(scale[1], float(f"{high:.10g}"))


def bounded(totals: Floats, sizes: Floats, design: Design, scale: tuple[float, float]) -> Estimate:
    """Wilson's interval, for any ratio of two sums that lies on a bounded scale. The design has no strata.

    Wilson's holds the rates that Pearson's chi-square test does not reject. This holds the figures of all the
    distributions on the scale that it does not reject, so it allows for scores that the sample did not meet, and a
    worse score never lowers either end. With clusters, it is never narrower than for independent records.
    """
    value = math.fsum(totals) / math.fsum(sizes)
    if note := design.lonely(len(totals)):
        return Estimate(value, note=note)
    low, high = _score_interval(totals, sizes, scale, Z * Z / len(totals))
    if design.clusters is not None:
        totals, sizes = (np.bincount(design.clusters, each).astype(float) for each in (totals, sizes))
        freedom = leverage_factors(design.clusters, np.zeros_like(design.clusters))[1]
        z = Z * t_critical(freedom) / t_critical(len(totals) - 1)  # Z itself, if the clusters are equal
        below, above = _score_interval(totals, sizes, scale, z * z / (len(totals) - 1))
        low, high = min(low, below), max(high, above)
    return Estimate(value, min(low, value), max(high, value))


def mean(values: Floats, design: Design, scale: Scale = None) -> Estimate:
    """By `bounded` where there is a scale. Else, and for a macro figure, by Student's t."""
    if scale and scale[0] < scale[1] and design.strata is None:
        return bounded(values, np.ones(len(values)), design, scale)
    value, shares = centre(values, design)
    if note := design.lonely(len(values)):
        return Estimate(value, note=note)
    error, df = standard_error(shares, design)
    found = Estimate(value, value - t_critical(df) * error, value + t_critical(df) * error)
    if error <= 1e-12 * np.abs(values).max():
        found = Estimate(value, note=NO_SPREAD)
    return with_unseen(found, len(values), design, scale)


def rate(flags: Floats, design: Design) -> Estimate:
    """Wilson's interval. For a macro figure, it is that of the sample size that would give its standard error."""
    if design.strata is None and design.clusters is not None:
        return mean(flags, design, (0, 1))
    value, shares = centre(flags, design)
    found = Estimate(value, *wilson(value, len(flags)))
    if design.strata is None:
        return found
    if note := design.lonely(len(flags)):
        return Estimate(value, note=note)
    error, df = standard_error(shares, design)
    if error and value * (1 - value) / error**2 <= len(flags) * (t_critical(df) / Z) ** 2:
        found = Estimate(value, *wilson(value, value * (1 - value) / error**2, t_critical(df)))
    return with_unseen(found, len(flags), design, (0, 1))


def linked(first: Ints, second: Ints, size: int) -> Ints:
    """For each of `size` things, the number of its set, where `first[i]` and `second[i]` share a set."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    sets: Ints = csgraph.connected_components(links, directed=False)[1]
    return sets


def units_of(questions: Ints, clusters: Ints | None) -> Ints:
    """Each record's unit. Records that share a question or a cluster, each numbered from 0, are drawn together."""
    if clusters is None:
        return questions
    count = int(questions.max()) + 1
    return linked(questions, count + clusters, count + int(clusters.max()) + 1)[questions]


def bundled(units: Ints, random: np.random.RandomState) -> tuple[Ints, int]:
    """What the bootstrap draws, for units that are numbered from 0; and how many of those there are."""
    count = int(units.max()) + 1
    if count > _MOST_UNITS:
        return (random.permutation(count) % _MOST_UNITS)[units], _MOST_UNITS
    return units, count


@lru_cache(maxsize=2)  # the figures of one table mostly have the same clusters
def _times_drawn(units: int) -> Ints:
    """How often each unit or bundle is picked, with a row for each draw."""
    random = np.random.RandomState(0)  # the legacy generator's stream never changes
    count, batches = bundled(np.arange(units), random)[1], []
    for _ in range(RESAMPLES // 100):
        picks = random.randint(count, size=(100, count), dtype=np.int32) + np.arange(100)[:, None] * count
        batches.append(np.bincount(picks.ravel(), minlength=100 * count).astype(np.uint8))
    return np.concatenate(batches).reshape(RESAMPLES, count)


class Resampled:
    """Column sums of some rows, in each stratum: as observed, and in bootstrap draws of whole clusters."""

    def __init__(self, numbers: Floats, design: Design) -> None:
        self._design, self._size = design, len(numbers)
        self.is_clustered = design.clusters is not None
        self._strata = np.zeros(self._size, np.int32) if design.strata is None else design.strata
        self._units = np.arange(self._size) if design.clusters is None else design.clusters
        self._columns = [*numbers.T, np.ones(self._size)]
        self._drawn: dict[Callable[..., Any], Floats] = {}

    @cached_property
    def _bundles(self) -> Any:
        """A row for each cluster or bundle, and a column for each column and stratum. With strata, it is sparse."""
        (units, count), parts = bundled(self._units, np.random.RandomState(0)), int(self._strata.max()) + 1
        if parts == 1:
            return np.column_stack([np.bincount(units, column, count) for column in self._columns])
        from scipy.sparse import csr_array

        width = len(self._columns)
        cells = np.tile(units, width), (self._strata + parts * np.arange(width)[:, None]).ravel()
        return csr_array((np.concatenate(self._columns), cells), shape=(count, width * parts))

    def _by_column(self, sums: Floats) -> Any:
        return sums.reshape(len(sums), len(self._columns), -1).transpose(1, 0, 2)

    @cached_property
    def totals(self) -> Any:
        """Sums by column, cluster and stratum. The last column counts the rows."""
        return self._by_column(self._bundles.toarray() if self._strata.any() else self._bundles)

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
        if formula not in self._drawn:
            batches = np.split(_times_drawn(int(self._units.max()) + 1), RESAMPLES // 50)
            sums = (self._by_column(times.astype(float) @ self._bundles) for times in batches)
            figures = np.concatenate([self.apply(formula, each) for each in sums])
            self._drawn[formula] = figures[~np.isnan(figures)]
        return self._drawn[formula]

    @cached_property
    def _scant_freedom(self) -> float | None:
        """The degrees of freedom, if they are too few for a percentile interval."""
        if self._design.clusters is None:
            df = self._size - int(self._strata.max()) - 1
            return df if df < _ENOUGH_RECORDS else None
        freedom = leverage_factors(self._design.clusters, self._strata)[1]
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

    def estimate(self, formula: Callable[..., Any], scale: Scale = None) -> Estimate:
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
