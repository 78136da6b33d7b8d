"""The cut that best tells flagged labels from others, and how well it does on labels that it has not seen."""

from __future__ import annotations

import math

import numpy as np

from judge._core import Estimate
from judge._stats import agreement
from judge._stats.intervals import Design
from judge._stats.table import Floats, Ints

FOLDS = 5


def flagged(scores: Floats, cut: float, high: bool) -> Floats:
    """As rubrics flag: high scores from the cut on, or low ones below it."""
    return (scores >= cut if high else scores < cut).astype(float)


def _between(lower: float, upper: float, whole: bool) -> float:
    """A short number that parts two neighbouring scores."""
    if whole:
        return float(math.ceil((lower + upper) / 2))
    shortened = (round((lower + upper) / 2, digits) for digits in range(16))
    return next((cut for cut in shortened if lower < cut < upper), upper)


def best_cut(labels: Floats, scores: Floats, high: bool) -> float | None:
    """The cut with the highest balanced accuracy; None without two kinds of label and two scores."""
    values, codes = np.unique(scores, return_inverse=True)
    if len(values) < 2 or not np.ptp(labels):
        return None
    ones, zeros = (np.cumsum(np.bincount(codes, side))[:-1] / side.sum() for side in (labels, 1 - labels))
    place = int(np.argmax(zeros - ones if high else ones - zeros))
    return _between(float(values[place]), float(values[place + 1]), bool((values % 1 == 0).all()))


def _folds(labels: Floats, design: Design) -> Ints:
    """Clusters stay whole, and each fold gets its part of either label."""
    units = np.arange(len(labels)) if design.clusters is None else design.clusters
    shares = np.bincount(units, labels) / np.bincount(units)
    order = np.lexsort((np.random.RandomState(0).permutation(len(shares)), shares))
    return (np.argsort(order) % FOLDS)[units]


def suggest(labels: Floats, scores: Floats, high: bool, design: Design) -> tuple[float | None, Estimate]:
    """The cut from all labels, and the balanced accuracy of cuts that were each chosen without one fold."""
    cut = best_cut(labels, scores, high)
    if cut is None:
        return None, agreement.missing(agreement.ONE_SCORE if np.ptp(labels) else agreement.ONE_CLASS)
    if min(labels.sum(), (1 - labels).sum(), design.units(len(labels))[0]) < FOLDS:
        return None, agreement.missing(f"it needs {FOLDS} labels of each kind, in {FOLDS} or more clusters")
    folds, predicted = _folds(labels, design), np.zeros(len(labels))
    for fold in range(FOLDS):
        held = folds == fold
        chosen = best_cut(labels[~held], scores[~held], high)
        if chosen is None:
            return None, agreement.missing("the labels or scores vary too little to cross-validate")
        predicted[held] = flagged(scores[held], chosen, high)
    return cut, agreement.of_flags(labels, predicted, design)["balanced_accuracy"]
