"""How a judge's scores agree and correlate with labels, each figure with an interval.

Every figure has an interval or a reason.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from judge._core import Estimate
from judge._stats import Floats, Ints, intervals
from judge._stats.intervals import NO_SPREAD, Design, Resampled, steady

Figures = dict[str, Estimate]
FLAG_FIGURES = ("accuracy", "balanced_accuracy", "precision", "recall", "specificity", "f1", "kappa")
SCALE_FIGURES = ("accuracy", "within_one", "mean_error", "kappa", "weighted_kappa")
SPAN_FIGURES = ("sentence_precision", "sentence_recall", "sentence_f1", "character_f1")
_UNMARKED = "people marked nothing in these records"
FOLDS = 5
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


def mean_distance(distances: Floats, design: Design) -> Estimate:
    """A mean whose interval stops at 0."""
    found = intervals.mean(distances, design)
    return found if found.low is None else replace(found, low=max(0.0, found.low))


def _fleiss(size: Any, agreed: Any, flagged: Any) -> Any:
    return 1 - (size - agreed) / (2 * flagged * (1 - flagged / size))


def among_raters(values: Floats, flags: Floats | None, design: Design) -> Figures:
    """A row a record, a column a vote or judge, NaN where it failed. Each row has two that did not."""

    def distances(table: Floats) -> Floats:
        pairs = combinations(table.T, 2)
        return np.column_stack([np.abs(one - other) for one, other in pairs])

    apart = distances(values)
    same = np.count_nonzero(apart < 1e-9, axis=1) / np.count_nonzero(~np.isnan(apart), axis=1)
    found = {
        "same_score": intervals.mean(same, design, (0, 1)),
        "score_gap": mean_distance(np.nanmean(apart, axis=1), design),
    }
    if flags is not None:
        agreed, flagged = 1 - np.nanmean(distances(flags), axis=1), np.nanmean(flags, axis=1)
        found["same_flag"] = intervals.mean(agreed, design, (0, 1))
        found["split"] = intervals.rate((agreed < 1).astype(float), design)
        found["kappa"] = missing("every flag is the same")
        if 0 < flagged.mean() < 1:
            sums = np.column_stack([np.ones(len(flags)), agreed, flagged])
            found["kappa"] = drawn(Resampled(sums, design), _fleiss, too_few(len(flags), design))
    return found


def middle_rater(values: Floats) -> Ints:
    """For each row, a column that holds its median, which for flags is the majority. NaN is no rating.

    Where two values share the middle, the later column decides. To leave ties out would keep only the easy rows.
    """
    counts, ordered = np.count_nonzero(~np.isnan(values), axis=1)[:, None], np.sort(values, axis=1)
    low, high = (np.take_along_axis(ordered, at, 1) for at in ((counts - 1) // 2, counts // 2))
    last: Ints = values.shape[1] - 1 - np.argmax(((values == low) | (values == high))[:, ::-1], axis=1)
    return last


def _share_of_sentences(hits: Floats, others: Floats, clusters: Ints, why_none: str) -> Estimate:
    counts = np.concatenate([hits, others]).astype(int)
    is_hit = np.repeat(np.arange(len(counts)) < len(hits), counts)
    return share(
        is_hit, np.ones(len(is_hit), bool), Design(np.repeat(np.tile(clusters, 2), counts)), why_none
    )


def _f1_of_spans(counts: Floats, clusters: Ints) -> Estimate:
    marked = np.count_nonzero(counts[:, :2].any(axis=1))
    if not marked:
        return missing(_UNMARKED)
    used = counts.any(axis=1)  # a record in which nothing is marked says nothing of F1
    design = Design(np.unique(clusters[used], return_inverse=True)[1])
    why_none = f"an interval needs {RARE} records with a labelled span" if marked < RARE else None
    if too_few(int(used.sum()), design):
        why_none = f"an interval needs spans in {FEWEST} records or clusters"
    return drawn(Resampled(counts[used], design), f1, why_none, 0)


def of_spans(counts: Floats, design: Design) -> Figures:
    """Each of `SPAN_FIGURES`, pooled over the records. A record's sentences are one cluster, or lie in one.

    Args:
        counts: A row a record: hits, misses and false alarms in sentences, and the same in characters.
        design: The records' clusters.
    """
    clusters = np.arange(len(counts)) if design.clusters is None else design.clusters
    hits, misses, alarms = counts[:, :3].T
    return {
        "sentence_precision": _share_of_sentences(hits, alarms, clusters, "the judge marked no sentence"),
        "sentence_recall": _share_of_sentences(hits, misses, clusters, _UNMARKED),
        "sentence_f1": _f1_of_spans(counts[:, :3], clusters),
        "character_f1": _f1_of_spans(counts[:, 3:], clusters),
    }


def flagged_at(scores: Floats, cut: float, high: bool) -> Floats:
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


def suggested_cut(
    labels: Floats, scores: Floats, high: bool, design: Design
) -> tuple[float | None, Estimate]:
    """The cut from all labels, and the balanced accuracy of cuts that were each chosen without one fold."""
    cut = best_cut(labels, scores, high)
    if cut is None:
        return None, missing(ONE_SCORE if np.ptp(labels) else ONE_CLASS)
    if min(labels.sum(), (1 - labels).sum(), design.units(len(labels))[0]) < FOLDS:
        return None, missing(f"it needs {FOLDS} labels of each kind, in {FOLDS} or more clusters")
    folds, predicted = _folds(labels, design), np.zeros(len(labels))
    for fold in range(FOLDS):
        held = folds == fold
        chosen = best_cut(labels[~held], scores[~held], high)
        if chosen is None:
            return None, missing("the labels or scores vary too little to cross-validate")
        predicted[held] = flagged_at(scores[held], chosen, high)
    return cut, of_flags(labels, predicted, design)["balanced_accuracy"]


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
