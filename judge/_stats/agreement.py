"""How well a judge agrees with labels. Every figure has an interval or a reason."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from judge._core import Estimate
from judge._stats import intervals
from judge._stats.intervals import NO_SPREAD, Design, Resampled, steady
from judge._stats.table import Floats, Ints

Figures = dict[str, Estimate]
FLAG_FIGURES = ("accuracy", "balanced_accuracy", "precision", "recall", "specificity", "f1", "kappa")
SCALE_FIGURES = ("accuracy", "within_one", "mean_error", "kappa", "weighted_kappa")
ONE_CLASS = "the labels are all alike"
ONE_SCORE = "the judge gave every labelled record the same score"
FEWEST, RARE = 10, 5
"""The records or clusters, and the labels of each kind, that large-sample methods need."""
MOST_STEPS = 21
"""A scale with more values than this has no confusion matrix and no unweighted kappa."""


def missing(note: str) -> Estimate:
    return Estimate(None, note=note)


def share(hits: Any, among: Any, design: Design, why_none: str) -> Estimate:
    if not among.any():
        return missing(why_none)
    return intervals.rate(hits[among].astype(float), design.where(among))


def too_few(size: int, design: Design, flags: Floats | None = None) -> str | None:
    """Why a bootstrap or a normal interval would be too narrow here, if it would."""
    if note := design.lonely(size):
        return note
    if design.units(size)[0] < FEWEST:
        return f"an interval needs {FEWEST} {'records' if design.clusters is None else 'clusters'}"
    if flags is not None and min(flags.sum(), size - flags.sum()) < RARE:
        return f"an interval needs {RARE} labels of each kind"
    return None


def drawn(
    resampled: Resampled, formula: Callable[..., Any], why_none: str | None, lowest: int = -1
) -> Estimate:
    """A bootstrap interval for a kappa, or for F1, whose `lowest` is 0. With `why_none`, the figure alone.

    Where clusters are few or unequal, a figure that comes out too high also seems too sure, as a rate near 1
    does. So the interval is then no narrower than Wilson's for the jackknife's error, between `lowest` and 1.
    """
    if why_none:
        return Estimate(resampled.value(formula), note=why_none)
    found = resampled.estimate(formula, (lowest, 1))
    spread = resampled.jackknife(formula) if resampled.is_clustered else None
    if found.value is None or found.low is None or found.high is None or not (spread and spread[0]):
        return found
    span = 1 - lowest
    place = (found.value - lowest) / span
    if not 0 < place < 1:
        return found
    size = place * (1 - place) * (span / spread[0]) ** 2
    low, high = (
        lowest + span * end for end in intervals.wilson(place, size, intervals.t_critical(spread[1]))
    )
    return Estimate(found.value, min(found.low, steady(low)), max(found.high, steady(high)))


def confusion(labels: Floats, flags: Floats) -> dict[str, Any]:
    """For each of the four outcomes, which records have it."""
    yes, flagged = labels == 1, flags == 1
    return {"tp": yes & flagged, "fn": yes & ~flagged, "fp": ~yes & flagged, "tn": ~yes & ~flagged}


def f1(tp: Any, fn: Any, fp: Any, tn: Any = 0) -> Any:
    return 2 * tp / (2 * tp + fp + fn)


def _kappa(tp: Any, fn: Any, fp: Any, tn: Any) -> Any:
    return 2 * (tp * tn - fn * fp) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def of_flags(labels: Floats, flags: Floats, design: Design) -> Figures:
    """Both hold 1 for flagged and 0 for not."""
    right = labels == flags
    found = dict.fromkeys(FLAG_FIGURES, missing(ONE_CLASS))
    found["accuracy"] = intervals.rate(right.astype(float), design)
    found["precision"] = share(right, flags == 1, design, "the judge flagged no labelled record")
    found["recall"] = share(right, labels == 1, design, ONE_CLASS)
    found["specificity"] = share(right, labels == 0, design, ONE_CLASS)
    # The area under a flag's ROC curve is its balanced accuracy, and that interval covers better than a bootstrap.
    found["balanced_accuracy"] = auroc(labels, flags, design)
    if np.ptp(labels):
        resampled = Resampled(np.column_stack([*confusion(labels, flags).values()]).astype(float), design)
        why_none = too_few(len(labels), design, labels)
        found["f1"], found["kappa"] = drawn(resampled, f1, why_none, 0), drawn(resampled, _kappa, why_none)
    return found


def weight_below(values: Floats, weights: Any) -> Floats:
    """For each value, the weight of all that are lower, and half the weight of its equals."""
    _, codes = np.unique(values, return_inverse=True)
    totals = np.bincount(codes, weights)
    return (np.cumsum(totals) - totals / 2)[codes]


def logit_interval(
    value: float, shares: Floats, design: Design, lowest: float, kinds: Ints | None = None
) -> Estimate:
    """A t interval from each row's share of the error, made on the logit scale of `lowest` to 1."""
    value, span = steady(value), 1 - lowest
    if note := too_few(len(shares), design):
        return Estimate(value, note=note)
    if kinds is not None and design.clusters is not None:  # a cluster may hold most of one kind
        design = Design(design.clusters, kinds)
        if design.lonely(len(shares)):
            return Estimate(value, note="the labels of one kind are all in one cluster")
    error, df = intervals.standard_error(shares, design)
    place = (value - lowest) / span
    if error < 1e-12 or not 0 < place < 1:
        return Estimate(value, note=NO_SPREAD)
    middle = math.log(place / (1 - place))
    half = intervals.t_critical(df) * error / span / (place * (1 - place))
    low, high = (lowest + span * (1 + math.tanh(end / 2)) / 2 for end in (middle - half, middle + half))
    return Estimate(value, steady(low), steady(high))


def auroc(labels: Floats, scores: Floats, design: Design) -> Estimate:
    """A higher score stands for a flag. The error is DeLong's, summed by cluster."""
    if not np.ptp(labels):
        return missing(ONE_CLASS)
    yes = labels == 1
    ones, zeros = np.count_nonzero(yes), np.count_nonzero(~yes)
    outranked = np.where(yes, weight_below(scores, ~yes) / zeros, 1 - weight_below(scores, yes) / ones)
    value = float(outranked[yes].mean())
    if note := too_few(len(labels), design, labels):
        return Estimate(steady(value), note=note)
    return logit_interval(
        value, (outranked - value) / np.where(yes, ones, zeros), design, 0, yes.astype(np.int8)
    )


def steps(labels: Floats, scores: Floats) -> tuple[Floats, Floats | None]:
    """The scores, rounded where the labels are whole; and the scale's values, if they are few."""
    if (labels == np.round(labels)).all():
        scores = np.floor(scores + 0.5)
    values = np.union1d(labels, scores)
    return scores, values if len(values) <= MOST_STEPS else None


def matrix(labels: Floats, scores: Floats, values: Floats) -> Ints:
    """Counts, with labels down and scores across."""
    cells = np.searchsorted(values, labels) * len(values) + np.searchsorted(values, scores)
    return np.bincount(cells, minlength=len(values) ** 2).reshape(len(values), -1)


def _quadratic_kappa(size: Any, x: Any, y: Any, squares: Any, misses: Any) -> Any:
    return 1 - misses / (squares - 2 * x * y / size)


def _plain_kappa(size: Any, same: Any, *margins: Any) -> Any:
    chance = sum(x * y for x, y in zip(margins[::2], margins[1::2], strict=True)) / size
    return (same - chance) / (size - chance)


def of_scale(labels: Floats, scores: Floats, design: Design) -> Figures:
    """For labels and scores on one scale."""
    rounded, values = steps(labels, scores)
    miss, ones = np.abs(labels - rounded), np.ones(len(labels))
    found = dict.fromkeys(SCALE_FIGURES, missing(ONE_CLASS))
    found["accuracy"] = intervals.rate((miss == 0).astype(float), design)
    found["within_one"] = intervals.rate((miss <= 1).astype(float), design)
    found["mean_error"] = mean_distance(np.abs(labels - scores), design)
    if not np.ptp(labels):
        return found
    why_none = too_few(len(labels), design)
    sums = np.column_stack([ones, labels, rounded, labels**2 + rounded**2, miss**2])
    found["weighted_kappa"] = drawn(Resampled(sums, design), _quadratic_kappa, why_none)
    found["kappa"] = missing(f"the scale has more than {MOST_STEPS} values")
    if values is not None:
        margins = [side == value for value in values for side in (labels, rounded)]
        sums = np.column_stack([ones, miss == 0, *margins])
        found["kappa"] = drawn(Resampled(sums, design), _plain_kappa, why_none)
    return found


def mean(values: Floats, design: Design, scale: tuple[float, float] | None) -> Estimate:
    """A mean whose interval stays on its scale, and is never a single point."""
    found = intervals.mean(values, design, scale)
    if found.low is None or found.high is None:
        return found
    if found.high - found.low < 1e-12:
        return Estimate(found.value, note=NO_SPREAD)
    return replace(found, low=max(found.low, scale[0]), high=min(found.high, scale[1])) if scale else found


def mean_distance(distances: Floats, design: Design) -> Estimate:
    """A mean whose interval stops at 0."""
    found = mean(distances, design, None)
    return found if found.low is None else replace(found, low=max(0.0, found.low))
