"""`--fail-if-worse`: whether a system is shown to be worse than its baseline.

It passes only if it would pass whatever the missing scores were, so it is tested with the worst score in place of
each that the system lacks, and the best in place of each that the baseline lacks.
"""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from judge._commands.checking import listed
from judge._core import RATE, InputError, Measure, Metric, arg, suggest
from judge._core.text import counted, figure_alone, interval, p_value, within_reach
from judge._options import MISSING_SCORES
from judge._scores.columns import Columns
from judge._scores.differences import difference_of, in_shared_parts, samples_of, unpaired
from judge._scores.gates import Check, Size, place, too_few_scores
from judge._scores.matching import Matching, Pairs, Sides
from judge._scores.runs import RUN, Runs
from judge._scores.sample import Sample
from judge._scores.scores import Group, Scores
from judge._scores.summary import named_metrics, names_of_metric
from judge._stats import Floats, exact
from judge._stats.differences import holm
from judge._stats.intervals import Design, Resampled

_LEVEL = 0.05


def margins_of(given: Any) -> dict[str, Size]:
    """The margin for each name, where the blank name stands for every figure. Raises InputError."""
    texts = (
        [f"{name}={size}" for name, size in given.items()] if isinstance(given, Mapping) else listed(given)
    )
    margins: dict[str, Size] = {}
    for text in texts:
        name, _, written = (part.strip() for part in str(text).rpartition("="))
        size = Size.parse(written)
        if size is None or size.number < 0 or name in margins:
            raise InputError(
                f"{arg('margin', text)}: give one number of 0 or more for each figure, as in 0.02, 2% or rate=2%."
            )
        margins[name] = size
    return margins


@dataclass(frozen=True)
class _Watched:
    """A figure that must not get worse by more than its margin."""

    columns: Columns
    metric: Metric
    margin: float

    @property
    def sign(self) -> int:
        """Makes a difference positive where it is for the worse."""
        return 1 if self.columns.measure.better_of(self.metric) == "lower" else -1

    @cached_property
    def ends(self) -> tuple[float, ...]:
        """The best score and the worst. Without a scale, each lies beyond the sum of all that were met."""
        scale = self.columns.scale_of(self.metric)
        if scale is None:
            far = 2 * float(np.nansum(np.abs(self.columns.numbers(self.metric, self.columns.everything)))) + 1
            scale = -far - self.margin, far + self.margin
        return scale[:: self.sign]


def _watched(scores: Scores, only: Sequence[str], margins: Mapping[str, Size]) -> list[_Watched]:
    """The named metrics of each measure; or else its headline, and its rate of flags."""
    found, used = [], set()
    for columns in (each for each in scores.columns if only or not each.measure.judge):
        measure = columns.measure
        usual = dict.fromkeys([columns.headline(), *(metric for metric in measure.metrics if metric == RATE)])
        metrics = [metric for metric in named_metrics(measure, only) or usual if measure.better_of(metric)]
        if not metrics:
            raise InputError(
                f"{arg('fail_if_worse')} cannot check {measure.name}, where neither way is known to be better. Give "
                f"it `better=lower` or `better=higher` and run it again, or name the others with {arg('only')}."
            )
        for metric in metrics:
            scale = columns.scale_of(metric)
            fitting = (
                n for n in (*names_of_metric(measure, metric), "") if n in margins and margins[n].fits(scale)
            )
            name = next(fitting, None)
            margin = 0.0 if name is None else margins[name].on(scale)
            if scale and not metric.sum_over and margin >= scale[1] - scale[0]:
                raise InputError(
                    f"{arg('margin')}: {measure.brief}:{metric.name} is from {scale[0]:g} to {scale[1]:g}, so it can "
                    f"never be worse by more than {margin:g}. Write a percentage as 2%, or name the figure, "
                    "as in mean=1."
                )
            used |= {name, *fitting}
            found.append(_Watched(columns, metric, margin))
    known = dict.fromkeys(
        name for each in found for name in names_of_metric(each.columns.measure, each.metric)
    )
    for name in (name for name in margins if name not in used):
        if name and name not in known:
            raise InputError(
                f"{arg('margin')}: no figure that is checked is called `{name}`. {suggest(name, known)}"
            )
        raise InputError(
            f"{arg('margin')}: {name or 'what is checked'} is no percentage. Give it in its own units."
        )
    return found


class _Test:
    """One figure of one system, in one group. In `pairs`, a record that the system has lost is its own partner."""

    def __init__(self, matching: Matching, watched: _Watched, group: Group, pairs: Pairs) -> None:
        self._scores, self._watched, self.group, self._pairs = matching.scores, watched, group, pairs
        self._is_paired = not isinstance(pairs, Sides)
        self._allows_missing = MISSING_SCORES in matching.runs.allowed
        ours, theirs = (watched.columns.missing(rows) for rows in (pairs.ours, pairs.theirs))
        if self._is_paired and pairs.lost is not None:  # so has one that lacks some of its usual seeds
            usual = np.minimum(
                matching.answers[pairs.theirs], matching.answers[matching.rows[pairs.system]].max()
            )
            answered = np.minimum(1, matching.answers[pairs.ours] / usual) * (pairs.ours != pairs.theirs)
            ours = 1 - (1 - ours) * answered
        self._missing = ours, theirs
        self._lacks = (ours + theirs > 0,) * 2 if self._is_paired else (ours > 0, theirs > 0)
        self.missing = int(self._lacks[0].sum() + (0 if self._is_paired else self._lacks[1].sum()))

    def _kept(self, supposed: int | None) -> tuple[Pairs, tuple[Floats, ...]]:
        """The records that count, and what each side lacks. Of those without a score, the first `supposed` do."""
        columns, pairs, keep = self._watched.columns, self._pairs, []
        for rows, missing, lacks in zip((pairs.ours, pairs.theirs), self._missing, self._lacks, strict=True):
            is_supposed = np.cumsum(lacks) <= (self.missing if supposed is None else supposed)
            keep.append((columns.usable(self._watched.metric, rows) | (missing > 0)) & (~lacks | is_supposed))
        if self._is_paired:
            keep = [keep[0] & keep[1]] * 2
        kept = replace(pairs, ours=pairs.ours[keep[0]], theirs=pairs.theirs[keep[1]])
        return kept, tuple(missing[own] for missing, own in zip(self._missing, keep, strict=True))

    @cached_property
    def scored(self) -> Pairs:
        """Without the records that the system has lost."""
        pairs = self._pairs
        return pairs.where(pairs.ours != pairs.theirs) if self._is_paired else pairs

    @cached_property
    def units(self) -> tuple[int, ...]:
        """The independent records or clusters of each side."""
        kept = self.scored.scored(self._watched.columns) if self._allows_missing else self._kept(None)[0]
        return tuple(
            int(Design(self._scores.clusters(rows)).units(len(rows))[0]) for rows in (kept.ours, kept.theirs)
        )

    @property
    def least_p(self) -> float:
        """The p if every record had got worse."""
        return exact.of_rise(np.ones(min(self.units[1], 20))) if self._is_paired else exact.least(*self.units)

    @cached_property
    def p_as_scored(self) -> float:
        """The p that the figure is worse by more than the margin, on the records that have a score."""
        watched = self._watched
        both = self.scored.scored(watched.columns, watched.metric)
        both = both if self._is_paired else in_shared_parts(self._scores, both)
        return self._p(both, *samples_of(self._scores, watched.columns, watched.metric, both))

    def p_supposing(self, supposed: int | None = None) -> float:
        """The same with the least favourable scores for the missing records, or for the first so many of them."""
        if self._allows_missing or not self.missing:
            return self.p_as_scored
        watched, (kept, missing) = self._watched, self._kept(supposed)
        ours, theirs = samples_of(self._scores, watched.columns, watched.metric, kept, known_only=True)
        best, worst = watched.ends
        p = self._p(kept, ours.supposing(missing[0], worst), theirs.supposing(missing[1], best))
        return p if self._is_paired else min(p, self.p_as_scored)  # a far score can weaken a t-test

    def _p(self, pairs: Pairs, ours: Sample, theirs: Sample) -> float:
        sign, margin = self._watched.sign, self._watched.margin
        if not (len(pairs.ours) and len(pairs.theirs)):
            return 1.0
        if self._is_paired:
            gaps, weights = _parts_of_difference(ours, theirs)
            return exact.of_rise(sign * gaps - margin * weights)
        found = unpaired(self._scores, pairs, ours, theirs)
        ends = [end for end in (found.low, found.high, found.difference) if end is not None]
        return found.p if found.p is not None and min(sign * end for end in ends) > margin else 1.0

    def check(self, p: float | None) -> Check:
        """`p` is `p_supposing()` after Holm's adjustment, or None for a group that is too small to test."""
        watched, pairs, measure = self._watched, self._pairs, self._watched.columns.measure
        suite, name = (
            f"{pairs.system} against {pairs.baseline}",
            f"{measure.name}:{watched.metric.name}{place(self.group)}",
        )
        if p is None:
            return Check(suite, name, "skipped", "no test: the group has too few records", measure.rubric)
        row = difference_of(self._scores, watched.columns, watched.metric, self.group, self.scored)
        digits = measure.digits_of(watched.metric)
        before, now = figure_alone(row["baseline_value"], digits), figure_alone(row["system_value"], digits)
        gap = interval(within_reach(row, measure.reach_of(watched.metric)), digits, "difference", True)
        said = f"{before} to {now}, {gap}, adjusted p {p_value(p)}" + f", margin {watched.margin:g}" * bool(
            watched.margin
        )
        if p >= _LEVEL:
            return Check(suite, name, "passed", f"not shown to be worse: {said}", measure.rubric)
        level = _LEVEL * self.p_supposing() / p  # before the adjustment
        if self.p_as_scored < level:
            return Check(suite, name, "missed", f"worse: {said}", measure.rubric)
        spared = max(
            0, bisect_left(range(self.missing), True, key=lambda count: self.p_supposing(count) < level) - 1
        )
        kept = self._kept(None)[0]
        lacking = too_few_scores(
            self.missing, len(kept.ours) + (0 if self._is_paired else len(kept.theirs)), spared
        )
        return Check(
            suite, name, "missed", f"missing scores could hide a worse figure: {lacking}", measure.rubric
        )


def _parts_of_difference(ours: Sample, theirs: Sample) -> tuple[Floats, Floats]:
    """Each cluster's part of the difference, which is half of what swapping its sides would change, and its weight."""
    (our_columns, formula), (their_columns, _) = ours.sums, theirs.sums
    width, drawn = our_columns.shape[1], Resampled(np.hstack([our_columns, their_columns]), theirs.design)

    def gap(*sums: Any) -> Any:
        return formula(*sums[:width]) - formula(*sums[width:])

    totals = drawn.totals
    whole, moved = totals.sum(axis=1, keepdims=True), totals[width:-1] - totals[:width]
    swapped = whole + np.concatenate([moved, -moved, np.zeros_like(moved[:1])])
    return np.nan_to_num(drawn.apply(gap, whole) - drawn.apply(gap, swapped)) / 2, (
        totals[-1] / whole[-1]
    ).mean(axis=1)


def _cells(scores: Scores, pairs: Pairs, system: str) -> Iterator[tuple[Group, Pairs]]:
    """The whole, each system that a run holds, and each group. A lost record stands beside itself."""
    if pairs.lost is not None:
        ours, theirs = np.append(pairs.ours, pairs.lost), np.append(pairs.theirs, pairs.lost)
        pairs = replace(pairs, ours=ours, theirs=theirs).where(np.argsort(theirs))
    yield from pairs.groups(scores, scores.grouping.by)
    within = [name for name in scores.system_fields if len(np.unique(scores.codes(name, pairs.theirs))) > 1]
    if system in RUN and within and list(scores.grouping.by) != within:
        yield from itertools.islice(pairs.groups(scores, within), 1, None)


def checks(
    matching: Matching, everyone: Sequence[Pairs], only: Sequence[str], margins: Mapping[str, Size]
) -> list[Check]:
    """One check for each watched figure, system and group. Raises InputError for a gate that could not fail.

    Holm's adjustment is over all the overall figures, and apart from those over all the groups'. Only a change
    for the worse counts, so noise alone misses some check at most 5% of the time, however many there are.

    Args:
        matching: The scores that were compared.
        everyone: Each system beside the baseline.
        only: The names of the rubrics and metrics to watch, if the user gave any.
        margins: From `margins_of`.
    """
    scores = matching.scores
    if not only:
        _refuse_unchecked(matching.runs, everyone[0].baseline, scores.measures)
    cells = [cell for pairs in everyone for cell in _cells(scores, pairs, matching.system)]
    tests = [_Test(matching, each, *cell) for each in _watched(scores, only, margins) for cell in cells]
    overall, grouped = (
        [test for test in tests if bool(test.group) == is_grouped] for is_grouped in (False, True)
    )
    for test in (test for test in overall if test.least_p * len(overall) >= _LEVEL):
        cluster = scores.clustered_by(test.scored.theirs)
        clustered = f", each a cluster by `{cluster}`" if cluster else ""
        raise InputError(
            f"{arg('fail_if_worse')} could not fail: with {counted(min(test.units), 'independent record')}{clustered}, "
            f"and {counted(len(overall), 'figure')} to check, no change would be more than noise. Compare more "
            f"records, check fewer figures with {arg('only')}, or set a fixed limit with `judge report --gate`."
        )
    found: list[Check] = []
    for family in (overall, grouped):
        size = max(1, sum(test.least_p < _LEVEL for test in family))
        ps = holm([test.p_supposing() if test.least_p * size < _LEVEL else None for test in family])
        found += (test.check(p) for test, p in zip(family, ps, strict=True))
    return found


def _refuse_unchecked(runs: Runs, baseline: str, measures: Sequence[Measure]) -> None:
    """A gate must not pass because a rubric was dropped or renamed. One that is new has nothing to be worse than."""
    names = {measure.name for measure in measures}
    for run in [baseline] if baseline in runs else runs:
        for measure in runs.specs[run].measures:
            if measure.judge is None and measure.name not in names:
                raise InputError(
                    f"{arg('fail_if_worse')} cannot check {measure.name}, which {run} has and another run lacks. "
                    f"Judge the runs by the same measures, or name those to check with {arg('only', 'RUBRIC')}."
                )
