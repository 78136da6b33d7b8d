"""How a judge's scores correlate with labels: Pearson's, Spearman's and Kendall's, each with an interval."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from judge._core import Estimate
from judge._stats import Floats, Ints, intervals
from judge._stats.agreement import ONE_CLASS, ONE_SCORE, Figures, logit_interval, missing, weight_below
from judge._stats.intervals import Design, Resampled

CORRELATIONS = ("spearman", "pearson", "kendall")


def _pearson(size: Any, x: Any, y: Any, xx: Any, yy: Any, xy: Any) -> Any:
    return (size * xy - x * y) / np.sqrt((size * xx - x * x) * (size * yy - y * y))


def _pull(x: Floats, y: Floats, design: Design) -> float:
    """By how much a correlation's error grows when each cluster is left out in turn.

    A large cluster draws the fitted line to itself, which hides its part of the error.
    """
    if design.clusters is None or design.lonely(len(x)):
        return 1.0
    x, y = ((side - side.mean()) / side.std() for side in (x, y))
    shares = (x * y - np.mean(x * y) * (x * x + y * y) / 2) / len(x)
    error = intervals.standard_error(shares, design)[0]
    sums = np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y])
    found = Resampled(sums, design).jackknife(_pearson)
    return max(1.0, found[0] / error) if found and error > 1e-12 else 1.0


def correlation(labels: Floats, scores: Floats, design: Design, ranked: bool) -> Estimate:
    """Pearson's, or with `ranked` Spearman's."""
    if not np.ptp(labels) or not np.ptp(scores):
        return missing(ONE_SCORE if np.ptp(labels) else ONE_CLASS)
    size = len(labels)
    sides = [weight_below(side, np.ones(size)) / size if ranked else side for side in (labels, scores)]
    x, y = ((side - side.mean()) / side.std() for side in sides)
    value = float(np.mean(x * y))
    influence = x * y - value * (x * x + y * y) / 2
    if ranked:  # a record also shifts the rank of every record above it
        for side, own, other in ((sides[0], x, y), (sides[1], y, x)):
            influence = influence + weight_below(-side, (other - value * own) / side.std() / size)
    shares = (influence - influence.mean()) / size
    return logit_interval(value, shares * _pull(x, y, design), design, -1)


def _concordance(x: Ints, y: Ints) -> Ints:
    """For each record, how many others both sides order alike, less how many they order oppositely.

    Both hold ranks from 0. Two records are compared at the highest bit in which their `x` differ, so that this
    takes one sort for each bit, and not a step for each two records.
    """
    found, width = np.zeros(len(x), np.int64), int(y.max()) + 1
    for bit in range(int(x.max()).bit_length()):
        half = x.astype(np.int64) >> bit
        ordered, facing = np.sort(half * width + y), (half ^ 1) * width
        start, below, upto, end = (np.searchsorted(ordered, facing + at) for at in (0, y, y + 1, width))
        found += np.where(half & 1, 1, -1) * ((below - start) - (end - upto))
    return found


def kendall(labels: Floats, scores: Floats, design: Design) -> Estimate:
    """Kendall's tau-b, which allows for ties on either side."""
    if not np.ptp(labels) or not np.ptp(scores):
        return missing(ONE_SCORE if np.ptp(labels) else ONE_CLASS)
    size = len(labels)
    x, y = sorted((np.unique(side, return_inverse=True)[1] for side in (labels, scores)), key=np.max)
    untied_x, untied_y = (size - np.bincount(side)[side] for side in (x, y))
    alike = _concordance(x, y) / math.sqrt(untied_x.mean() * untied_y.mean())
    value = float(alike.mean())
    influence = 2 * alike - value * (untied_x / untied_x.mean() + untied_y / untied_y.mean())
    one, other = (weight_below(side, np.ones(size)) for side in (labels, scores))
    return logit_interval(value, influence / size * _pull(one, other, design), design, -1)


def correlations(labels: Floats, scores: Floats, design: Design) -> Figures:
    """Each of `CORRELATIONS`, over all these records."""
    return {
        "spearman": correlation(labels, scores, design, ranked=True),
        "pearson": correlation(labels, scores, design, ranked=False),
        "kendall": kendall(labels, scores, design),
    }


def mean_correlations(
    labels: Floats, scores: Floats, parts: Ints, design: Design
) -> tuple[Figures, int, int]:
    """Each of `CORRELATIONS` within each part, averaged, with an interval over the parts.

    Args:
        labels: People's numbers.
        scores: The judge's.
        parts: Each record's part.
        design: Its clusters count where each part lies within one of them.

    Returns:
        The figures; how many parts they average; and how many were skipped, since one side is constant there.
    """
    order = np.argsort(parts, kind="stable")
    every = np.split(order, np.unique(parts[order], return_index=True)[1])[1:]
    varied = [rows for rows in every if np.ptp(labels[rows]) and np.ptp(scores[rows])]
    if not varied:
        why = "the labels or the scores are constant within every group"
        return dict.fromkeys(CORRELATIONS, missing(why)), 0, len(every)
    across = Design()
    if design.clusters is not None and not any(np.ptp(design.clusters[rows]) for rows in varied):
        across = design.where([rows[0] for rows in varied])
    within = [correlations(labels[rows], scores[rows], Design()) for rows in varied]
    found = {}
    for name in CORRELATIONS:
        values = np.array([figures[name].value for figures in within], float)
        if len(values) == 1:
            found[name] = Estimate(float(values[0]), note="one group gives no interval")
        else:
            found[name] = intervals.mean(values, across, (-1, 1))
    return found, len(varied), len(every) - len(varied)
