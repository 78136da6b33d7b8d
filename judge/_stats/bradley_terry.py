"""Systems' strengths from pairs, by the Bradley-Terry model, on Elo's scale.

The prior is made-up ties between systems that met: about one for each system, shared among its opponents.
It keeps an unbeaten or winless system's strength finite, and every bootstrap draw connected.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from judge._core import Estimate
from judge._stats import Floats, Ints
from judge._stats.intervals import ONE_CLUSTER, linked
from judge._stats.ranking import Standing, percentile_estimate, placed, resampled_sums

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
