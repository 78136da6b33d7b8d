"""Orders systems, by a figure or by their Bradley-Terry strengths, with an interval for each rank from a bootstrap.

A *unit* is what the bootstrap draws: a question with all its records, or a cluster of questions.

The prior is made-up ties between systems that met: about one for each system, shared among its opponents.
It keeps an unbeaten or winless system's strength finite, and every bootstrap draw connected.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from judge._core import Estimate
from judge._stats import Floats, Ints, intervals
from judge._stats.intervals import ONE_CLUSTER, RESAMPLES, Z, linked, steady

FEWEST = 6
"""The units that a system needs to be told from another. With fewer, equals sweep more than once in twenty."""
_BATCH = 50
FEW = f"fewer than {FEWEST} independent questions cannot tell a system from the others"


@dataclass(frozen=True)
class Standing:
    """One system's figure and rank. Rank 1 is the first."""

    estimate: Estimate
    n: int
    """The records behind the figure."""
    rank: int | None = None
    rank_low: int | None = None
    rank_high: int | None = None


def resampled_sums(units: Ints, cells: Ints, amounts: Floats, width: int) -> Iterator[Floats]:
    """Seeded bootstrap draws of some sums, in batches with a row for each draw.

    Args:
        units: The unit of each amount.
        cells: Which sum each amount adds to.
        amounts: What is summed.
        width: How many sums there are.
    """
    random = np.random.RandomState(0)  # the legacy generator's stream never changes
    units, count = intervals.bundled(np.unique(units, return_inverse=True)[1], random)
    totals = sparse.csr_array((amounts, (cells, units)), shape=(width, count))
    for _ in range(RESAMPLES // _BATCH):
        picks = random.randint(count, size=(_BATCH, count), dtype=np.int32)
        times = np.bincount((picks * _BATCH + np.arange(_BATCH)[:, None]).ravel(), minlength=count * _BATCH)
        yield (totals @ times.reshape(count, _BATCH)).T


def _quantiles(draws: Floats, shares: Sequence[float]) -> Any:
    """Down each column, without the draws that have no figure. NaN where none has."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return (np.nanquantile if np.isnan(draws).any() else np.quantile)(np.sort(draws.T), shares, axis=-1)


def percentile_estimate(value: float, draws: Floats) -> Estimate:
    """A figure with the middle 95% of its draws."""
    low, high = _quantiles(draws, [0.025, 0.975])
    return Estimate(value, steady(low), steady(high))


def _leads(gaps: Floats, units: Ints) -> tuple[Floats, Floats]:
    """Bounds on one system's lead over each of the others, which all hold at once 95% of the time.

    Each percentile interval is stretched by one factor, until 95% of the draws lie within all of them.

    Args:
        gaps: The leads, with a row for each draw.
        units: For each lead, the units behind it. Few of them widen it as Student's t would.
    """
    low, middle, high = _quantiles(gaps, [0.025, 0.5, 0.975])
    reach = np.where(gaps > middle, high - middle, middle - low)
    measured = (reach > 1e-9 * (np.abs(middle) + high - low)) & ~np.isnan(gaps)
    strayed = np.divide(np.abs(gaps - middle), reach, out=np.zeros_like(gaps), where=measured)
    stretch = max(1.0, float(np.quantile(strayed.max(axis=1), 0.95)))
    factors = stretch * np.array([intervals.t_critical(n - 1) / Z * math.sqrt(n / (n - 1)) for n in units])
    return middle - factors * (middle - low), middle + factors * (high - middle)


def placed(standings: Sequence[Standing], draws: Floats, units: Ints, sign: int = 1) -> list[Standing]:
    """The standings with their ranks. Equal figures share a rank, and a system without a figure has none.

    A rank's interval leaves out only the places of systems that are surely ahead or surely behind. The
    percentiles of the drawn ranks would be simpler, but miss the true rank too often among close systems.

    Args:
        standings: One for each system.
        draws: The figures in each bootstrap draw, with a column for each system.
        units: How many units each system's figure rests on.
        sign: 1 if the highest figure is first, and -1 if the lowest is.
    """
    figures = [standing.estimate.value for standing in standings]
    values = sign * np.array([math.nan if figure is None else steady(figure) for figure in figures])
    ranked = ~np.isnan(values)
    solid = np.flatnonzero(ranked & (units >= FEWEST))
    found = list(standings)
    for system in map(int, np.flatnonzero(ranked)):
        standing, ahead, behind = standings[system], 0, 0
        others = solid[solid != system]
        if units[system] < FEWEST:
            standing = replace(standing, estimate=replace(standing.estimate, note=FEW))
        elif len(others):
            gaps = sign * (draws[:, [system]] - draws[:, others])
            least, most = _leads(gaps, np.minimum(units[system], units[others]))
            ahead = int(np.count_nonzero((most < 0) & (values[others] > values[system])))
            behind = int(np.count_nonzero((least > 0) & (values[others] < values[system])))
        rank = 1 + int(np.count_nonzero(values > values[system]))
        found[system] = replace(standing, rank=rank, rank_low=1 + ahead, rank_high=int(ranked.sum()) - behind)
    return found


def summed_draws(
    numbers: Floats,
    formula: Callable[..., Any] | None,
    systems: Ints,
    units: Ints,
    parts: list[Any],
    count: int,
) -> Floats:
    """Every system's figure in each draw of the units, and NaN where it has none.

    `parts` holds a mask of the records for each part of a sum, or one mask for a figure that is no sum.
    """
    used = np.flatnonzero(np.any(parts, axis=0))
    if not len(used):
        return np.full((RESAMPLES, count), np.nan)
    amounts = np.column_stack([numbers[used], np.ones(len(used))])
    width, size = amounts.shape[1], count * len(parts)
    cells = (systems * len(parts) + np.argmax(parts, axis=0))[used, None] + size * np.arange(width)
    batches = resampled_sums(units[used].repeat(width), cells.ravel(), amounts.ravel(), size * width)
    *sums, sizes = np.hsplit(np.vstack(list(batches)), width)
    with np.errstate(all="ignore"):
        figures = formula(*sums) if formula else sums[0] / sizes
    figures = np.where((sizes > 0) & np.isfinite(figures), figures, np.nan)
    summed: Floats = figures.reshape(RESAMPLES, count, len(parts)).sum(axis=2)
    return summed


CENTRE, POINTS = 1000, 400 / math.log(10)
"""The mean strength, and the points for one unit of log odds: 400 points are odds of ten to one."""
UNBEATEN = "unbeaten, so only the prior limits its strength from above"
WINLESS = "winless, so only the prior limits its strength from below"
_LEAST_PRIOR = 0.02
"""The share of the prior that every draw keeps."""
_MOST_STEPS, _CLOSE = 200, 1e-5
_ROUGHLY = 1e-5
"""The share of a step's squared slope that may be left to the next step."""


def separate_sets(first: Ints, second: Ints, count: int) -> list[Ints]:
    """The sets of systems that comparisons connect, where `first[i]` met `second[i]`."""
    sets = linked(first, second, count)
    return [np.flatnonzero(sets == number) for number in range(int(sets.max()) + 1)]


def prior(one: Ints, other: Ints, count: int) -> Floats:
    """For each two systems that met, the made-up wins that either has over the other."""
    opponents = np.bincount(np.concatenate([one, other]), minlength=count)
    return 0.5 / np.minimum(opponents[one], opponents[other])


class _Model:
    """Fits strengths as log odds with a mean of 0, for several draws at once: arrays have a column for each.

    Args:
        one: The first system of each two that met.
        other: The second.
        count: How many systems there are.
    """

    def __init__(self, one: Ints, other: Ints, count: int) -> None:
        places = np.tile(np.arange(len(one)), 2), np.concatenate([one, other])
        self._gaps = sparse.csr_array((np.repeat([1.0, -1.0], len(one)), places), shape=(len(one), count))
        """From strengths to each meeting's difference."""
        self._sums = self._gaps.T.tocsr()
        self._guide = np.eye(count)
        """Roughly the inverse of a draw's curvature."""

    def fit(self, wins: Floats, start: Floats, guides: bool = False) -> Floats:
        """By Newton's method. `wins` has the first systems' wins, and below them their losses."""
        won, lost = np.vsplit(wins, 2)
        games, strengths = won + lost, np.tile(start[:, None], wins.shape[1])
        for _ in range(_MOST_STEPS):
            chance = expit(self._gaps @ strengths)
            expected = games * chance
            weight = expected * (1 - chance)
            if guides:  # the 1 holds the mean at 0
                self._guide = np.linalg.inv((self._sums @ self._gaps.multiply(weight)).toarray() + 1)
            step = self._solve(weight, self._sums @ (won - expected))
            longest = np.abs(self._gaps @ step).max(axis=0) + 1e-300
            strengths += step * np.log1p(longest) / longest  # a step cut so can never lower the likelihood
            if longest.max() < _CLOSE:
                break
        centred: Floats = strengths - strengths.mean(axis=0)
        return centred

    def _solve(self, weight: Floats, slope: Floats) -> Floats:
        """Newton's step, by conjugate gradients, whose cost follows the meetings and not the cube of the systems."""
        step, way = np.zeros_like(slope), self._guide @ slope
        left = first = (slope * way).sum(axis=0) + 1e-300
        for _ in slope:
            bent = self._sums @ (weight * (self._gaps @ way)) + way.sum(axis=0)
            far = left / ((way * bent).sum(axis=0) + 1e-300)
            step, slope = step + far * way, slope - far * bent
            guided = self._guide @ slope
            before, left = left, (slope * guided).sum(axis=0) + 1e-300
            if (left <= _ROUGHLY * first + 1e-24).all():
                break
            way = guided + left / before * way
        return step


def from_pairs(first: Ints, second: Ints, outcomes: Floats, units: Ints, count: int) -> list[Standing]:
    """Each system's standing. The comparisons must connect them all.

    Args:
        first: Each comparison's system, numbered from 0.
        second: Its opponent, which is another system.
        outcomes: 1 where the first won, 0 where it lost, and between for a tie or a probability.
        units: What the bootstrap draws.
        count: How many systems there are.
    """
    meetings = np.minimum(first, second).astype(np.int64) * count + np.maximum(first, second)
    met, meetings = np.unique(meetings, return_inverse=True)
    one, other = np.divmod(met, count)
    # Each comparison is entered twice: as the first's share of a win, and as the second's.
    systems, shares = np.concatenate([first, second]), np.concatenate([outcomes, 1 - outcomes])
    cells = np.tile(meetings, 2) + len(met) * (systems > np.concatenate([second, first]))
    units, made_up = np.tile(units, 2), np.tile(prior(one, other, count), 2)

    model, observed = _Model(one, other, count), np.bincount(cells, shares, len(made_up)) + made_up
    [strengths] = model.fit(observed[:, None], np.zeros(count), guides=True).T
    random, batches = np.random.RandomState(1), []
    for wins in resampled_sums(units, cells, shares, len(made_up)):
        # The prior is drawn too. Were it fixed, a system that never lost would look the same in every draw.
        drawn = np.maximum(random.gamma(made_up, size=wins.shape), _LEAST_PRIOR * made_up)
        batches.append(model.fit(np.ascontiguousarray((wins + drawn).T), strengths).T)
    draws = CENTRE + POINTS * np.vstack(batches)

    standings, support = [], np.zeros(count, int)
    for system in range(count):
        own = systems == system
        support[system] = len(np.unique(units[own]))
        value = round(float(CENTRE + POINTS * strengths[system]), 6)  # so that equal systems tie
        estimate = percentile_estimate(value, draws[:, system])
        if support[system] < 2:
            estimate = Estimate(value, note=ONE_CLUSTER)
        elif shares[own].min() == 1:
            estimate = replace(estimate, note=UNBEATEN)
        elif shares[own].max() == 0:
            estimate = replace(estimate, note=WINLESS)
        standings.append(Standing(estimate, int(np.count_nonzero(own))))
    return placed(standings, draws, support)
