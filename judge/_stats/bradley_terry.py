"""Systems' strengths from pairs, by the Bradley-Terry model, on Elo's scale.

The prior is made-up ties between systems that met: about one for each system, shared among its opponents.
It keeps an unbeaten or winless system's strength finite, and every bootstrap draw connected.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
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
_MOST_STEPS, _CLOSE = 200, 1e-7


def separate_sets(first: Ints, second: Ints, count: int) -> list[Ints]:
    """The sets of systems that comparisons connect, where `first[i]` met `second[i]`."""
    sets = linked(first, second, count)
    return [np.flatnonzero(sets == number) for number in range(int(sets.max()) + 1)]


def prior(one: Ints, other: Ints, count: int) -> Floats:
    """For each two systems that met, the made-up wins that either has over the other."""
    opponents = np.bincount(np.concatenate([one, other]), minlength=count)
    return 0.5 / np.minimum(opponents[one], opponents[other])


def _fit(one: Ints, other: Ints, won: Floats, lost: Floats, start: Floats) -> Floats:
    """The likeliest strengths as log odds with a mean of 0, by Newton's method, for several draws at once.

    Args:
        one: The first system of each two that met.
        other: The second.
        won: How often the first won, with a row for each draw.
        lost: How often it lost.
        start: The strengths to start from, with a mean of 0.
    """
    strengths = np.tile(start, (len(won), 1))
    count = len(start)
    for _ in range(_MOST_STEPS):
        chance = expit(strengths[:, one] - strengths[:, other])
        surprise, weight = np.zeros((2, len(won), count, count))
        surprise[:, one, other] = won * (1 - chance) - lost * chance
        weight[:, one, other] = weight[:, other, one] = (won + lost) * chance * (1 - chance)
        slope = surprise.sum(axis=2) - surprise.sum(axis=1)
        curvature = weight.sum(axis=2)[:, None] * np.eye(count) - weight + 1  # the 1 holds the mean at 0
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        longest = np.abs(step[:, one] - step[:, other]).max(axis=1, keepdims=True) + 1e-300
        strengths += step * np.log1p(longest) / longest  # a step cut so can never lower the likelihood
        if longest.max() < _CLOSE:
            break
    return strengths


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

    def fitted(wins: Floats, start: Floats) -> Floats:
        won, lost = np.hsplit(wins, 2)
        return _fit(one, other, won, lost, start)

    [strengths] = fitted((np.bincount(cells, shares, len(made_up)) + made_up)[None], np.zeros(count))
    random, batches = np.random.RandomState(1), []
    for wins in resampled_sums(units, cells, shares, len(made_up)):
        # The prior is drawn too. Were it fixed, a system that never lost would look the same in every draw.
        drawn = np.maximum(random.gamma(made_up, size=wins.shape), _LEAST_PRIOR * made_up)
        batches.append(fitted(wins + drawn, strengths))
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
