"""The difference between two sets of scores, with its interval and p."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from judge._core import Estimate, Metric
from judge._stats import Floats, Scale, exact
from judge._stats.formula import formula_of
from judge._stats.intervals import (
    NO_SPREAD,
    Design,
    Resampled,
    Z,
    centre,
    effective_size,
    standard_error,
    t_critical,
)

NO_PAIRS = "no record has a score on both sides"
TOO_FEW = "too few pairs differ for the exact test to confirm the interval"


@dataclass(frozen=True)
class Difference:
    difference: float | None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    note: str | None = None


def of_means(ours: Floats, theirs: Floats, design: Design, scale: Scale = None) -> Difference:
    """Student's t, with a p that is no smaller than the exact test's.

    Args:
        ours: A value for each row. A row may be NaN on one side, so this serves unpaired rows too.
        theirs: The values that are subtracted.
        design: The rows' clusters and strata.
        scale: Where a value can lie. It bounds a difference that shows no spread.
    """
    sides = [~np.isnan(ours), ~np.isnan(theirs)]
    if not all(side.any() for side in sides):
        return Difference(None, note="one side has no such record")
    either = sides[0] | sides[1]
    notes = [design.where(side).lonely(int(side.sum())) for side in sides]
    ours, theirs, design = ours[either], theirs[either], design.where(either)
    (our_mean, our_shares), (their_mean, their_shares) = centre(ours, design), centre(theirs, design)
    difference = our_mean - their_mean
    if note := notes[0] or notes[1]:
        return Difference(difference, note=note)
    if np.array_equal(sides[0], sides[1]):
        error, df = standard_error(our_shares - their_shares, design)
    else:
        shares = np.concatenate([our_shares[~np.isnan(ours)], -their_shares[~np.isnan(theirs)]])
        error, df = standard_error(shares, _stacked(ours, theirs, design))
    noise = 1e-12 * max(np.nanmax(np.abs(ours)), np.nanmax(np.abs(theirs)))
    least = _exact_p(ours, theirs, design, noise)
    if error <= noise:  # every unit differs by the same amount, and only a sign test is left
        p = 1.0 if abs(difference) <= noise else max(least, 0.5**df)
        size = min(effective_size(int(side.sum()), design.where(side[either])) for side in sides)
        return _without_spread(difference, p, size, scale)
    half = t_critical(df) * error
    found = Difference(difference, difference - half, difference + half, _t_test(difference, error, df))
    return no_smaller(found, least)


def _t_test(difference: float, error: float, df: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(df, -abs(difference) / error))


def _stacked(ours: Floats, theirs: Floats, design: Design) -> Design:
    """The design of our values followed by theirs, in which each side has strata of its own."""
    rows = [np.flatnonzero(~np.isnan(side)) for side in (ours, theirs)]
    strata = np.zeros(len(ours), np.int32) if design.strata is None else design.strata
    means = np.concatenate([2 * strata[rows[0]], 2 * strata[rows[1]] + 1])
    units = np.concatenate(rows)
    return Design(units if design.clusters is None else design.clusters[units], means)


def _weights(values: Floats, design: Design) -> Floats:
    """Each row's weight in its side's mean."""
    present = ~np.isnan(values)
    if design.strata is None:
        return present / np.count_nonzero(present)
    counts = np.bincount(design.strata, present)
    weights: Floats = present / np.maximum(counts, 1)[design.strata] / np.count_nonzero(counts)
    return weights


def _exact_p(ours: Floats, theirs: Floats, design: Design, noise: float) -> float:
    """The exact test's p. For macro figures whose sides are not paired, the least that it can give."""

    def by_unit(values: Floats) -> Any:
        return values if design.clusters is None else np.bincount(design.clusters, values)

    weights = _weights(ours, design), _weights(theirs, design)
    our_weight, their_weight = map(by_unit, weights)
    if np.allclose(our_weight, their_weight, rtol=1e-9, atol=0):
        gaps = by_unit(weights[0] * np.nan_to_num(ours) - weights[1] * np.nan_to_num(theirs))
        gaps = gaps[np.abs(gaps) > noise * our_weight]
        return exact.of_gaps(gaps)
    if design.strata is None:
        sides = [[by_unit(np.nan_to_num(side)), by_unit(1.0 * ~np.isnan(side))] for side in (ours, theirs)]
        return exact.of_sides(*map(np.array, sides))
    return exact.least(int(np.count_nonzero(our_weight)), int(np.count_nonzero(their_weight)))


def _without_spread(difference: float, p: float, size: float, scale: Scale) -> Difference:
    """Equal differences show no spread, yet a share of other differences may not have been met."""
    if scale is None or scale[0] == scale[1]:
        return Difference(difference, p=p, note=NO_SPREAD)
    span, unseen = scale[1] - scale[0], 1 - 0.025 ** (1 / size)
    low, high = (
        difference - unseen * max(0, span + difference),
        difference + unseen * max(0, span - difference),
    )
    return Difference(difference, low, high, p)


def no_smaller(found: Difference, least: float) -> Difference:
    """With a p of at least `least`, and a note if the interval then says more than p does."""
    if found.p is None or found.p >= least:
        return found
    return replace(found, p=least, note=TOO_FEW if found.p < 0.05 <= least else found.note)


def resampled(formula: Callable[..., Any], ours: Floats, theirs: Floats, design: Design) -> Difference:
    """A paired bootstrap: both sides are resampled by the same draws. p is no smaller than the exact test's."""
    width = ours.shape[1]

    def gap(*sums: Any) -> Any:
        return formula(*sums[:width]) - formula(*sums[width:])

    drawn = Resampled(np.hstack([ours, theirs]), design)
    estimate = drawn.estimate(gap)
    if estimate.value is None or estimate.note not in (None, NO_SPREAD):
        return Difference(estimate.value, note=estimate.note)
    draws = drawn.draws(gap)
    rarer = min(np.count_nonzero(draws <= 0), np.count_nonzero(draws >= 0))
    p = min(1.0, 2 * (int(rarer) + 1) / (len(draws) + 1))
    if (spread := drawn.jackknife(gap)) and spread[0]:
        p = max(p, _t_test(estimate.value, *spread))
    found = Difference(estimate.value, estimate.low, estimate.high, p, estimate.note)
    least = _swapped_p(drawn, gap, width)
    return replace(found, p=max(p, least)) if estimate.low is None else no_smaller(found, least)


def _swapped_p(drawn: Resampled, gap: Callable[..., Any], width: int) -> float:
    """The exact test's p for a figure of sums; 0 where too many clusters differ to need it."""
    moved = drawn.totals[width:-1] - drawn.totals[:width]
    moved = moved[:, moved.any(axis=(0, 2))]
    swaps = exact.swaps(moved.shape[1])
    if swaps is None:
        return 0.0
    change = swaps @ moved
    changes = np.concatenate([change, -change, np.zeros_like(change[:1])])
    return exact.share_as_large(drawn.apply(gap, drawn.totals.sum(axis=1, keepdims=True) + changes))


def paired(
    metric: Metric, ours: Floats, theirs: Floats, design: Design, bootstrap: bool, scale: Scale = None
) -> Difference:
    """The difference in one metric.

    Args:
        metric: The figure that is compared.
        ours: The metric's numbers, a row for each pair.
        theirs: The same for the side that is subtracted.
        design: The pairs' clusters and strata.
        bootstrap: Whether a mean is resampled too.
        scale: Where the figure can lie.
    """
    if not len(ours):
        return Difference(None, note=NO_PAIRS)
    if metric.formula:
        return resampled(formula_of(metric), np.nan_to_num(ours), np.nan_to_num(theirs), design)
    if bootstrap:
        sides = [np.hstack([np.nan_to_num(side), ~np.isnan(side)]) for side in (ours, theirs)]
        found = resampled(np.divide, sides[0], sides[1], design)
        if found.note != NO_SPREAD:
            return found
    return of_means(ours[:, 0], theirs[:, 0], design, scale)


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Holm's adjustment for a family of tests. One that could not be made is not in the family."""
    ranked = sorted((p, place) for place, p in enumerate(ps) if p is not None)
    adjusted: list[float | None] = [None] * len(ps)
    floor = -math.inf
    for rank, (p, place) in enumerate(ranked):
        adjusted[place] = floor = max(floor, min(1.0, p * (len(ranked) - rank)))
    return adjusted


def newcombe(ours: Estimate, theirs: Estimate) -> Difference:
    """The difference between two independent figures, from their own intervals."""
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
