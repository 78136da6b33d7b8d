"""One measure's scores as compact columns: a few bytes a record, so that a million records fit in memory."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from judge._core import RATE, Measure, Metric, Record, as_text, is_blank, lookup
from judge._core.measure import ALL, FROM, SETS, UNREADABLE
from judge._core.rows import Counts, ResultRow
from judge._core.values import PERIODS, hashed, period_of
from judge._records.paths import follow
from judge._scorers.rules.control import is_control
from judge._scorers.rules.degenerate import is_error_message
from judge._stats import Bools, Floats, Ints, Scale
from judge._stats.control import controlled

OK, FAILED, SKIPPED, FALLBACK = range(4)
"""A record's outcome. FALLBACK is OK, with a vote from the fallback judge."""
_SYSTEM = ("system",)
FLAG = "flag"


def field_text(result: ResultRow, name: str) -> str:
    """A field of a line of `results.jsonl`, as the text that groups it."""
    return result["id"] if name == "id" else as_text(field_of(result, name)).strip()


def field_of(result: ResultRow, name: str) -> Any:
    """A field, or else what `MEASURE.flag`, `FIELD.day` or a path into a field stands for. None if nothing does."""
    value = lookup(result["record"], name)
    base, dot, part = name.rpartition(".")
    if value is not None or not dot:
        return value
    if part == FLAG and (key := measure_called(base, result["scores"])):
        return result["scores"][key]["flag"]
    whole = field_of(result, base)
    return period_of(whole, part) or None if part in PERIODS else follow(whole, (part,))


def measure_called(name: str, keys: Collection[str]) -> str | None:
    """The key of the scores that has this name, with or without its options, if just one has."""
    found = [name] if name in keys else [key for key in keys if key.partition(",")[0] == name]
    return found[0] if len(found) == 1 else None


def _stored_numbers(metric: Metric) -> list[str]:
    names = [name for name in (*metric.numbers, *metric.controls) if not name.startswith(FROM)]
    if metric.within:
        names = [name.removeprefix(ALL) for name in names if name != SETS]
    return [*names, UNREADABLE] if metric.official else names


def _set_fields(metric: Metric) -> Iterator[tuple[str, ...]]:
    if metric.within:
        yield from (metric.within, _SYSTEM)
    if metric.sum_over:
        yield (metric.sum_over,)


def _numbered(*keys: Ints) -> Ints:
    """A number from 0 for each combination of these keys."""
    numbers: Ints = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
    return numbers


def is_missing(measure: Measure, result: ResultRow, status: str) -> bool:
    """Whether a record should have had a score for an answer, and has none. An empty text or an error is no answer."""
    if status == "skipped":
        return not (measure.skips_by_design or is_control(Record(result["id"], result["record"])))
    response = result["record"].get("response")
    if status == "failed" or (isinstance(response, str) and is_blank(response)):
        return True
    return measure.by_paper and is_error_message(result["record"])


class Columns:
    """One measure's outcomes and named numbers. A number that a record lacks is NaN."""

    def __init__(self, measure: Measure) -> None:
        self.measure = measure
        self._outcomes, self._split, self._missing = array("b"), array("b"), array("b")
        names = {name for metric in measure.metrics for name in _stored_numbers(metric)}
        self._sets = {fields: array("q") for metric in measure.metrics for fields in _set_fields(metric)}
        stats = sorted(names - {"value", "flag", "flagged_value"})
        self._numbers: dict[str, array[float]] = {name: array("d") for name in stats}
        self._values, self._flags = array("d"), array("b")

    def add(self, result: ResultRow) -> None:
        """Adds a row for a line of `results.jsonl`."""
        score = self.measure.pick(result["scores"])
        for fields, keys in self._sets.items():
            texts = [field_text(result, name) for name in fields]
            keys.append(hashed("\0".join(texts)) if all(texts) else -1)
        status, value, flag = score["status"], score["value"], score["flag"]
        outcome = OK if status == "ok" else FAILED if status == "failed" else SKIPPED
        votes = score.get("votes", ())
        for vote in votes:
            if outcome == OK and "fallback" in vote:
                outcome = FALLBACK
        self._split.append(len(votes) > 1 and len({vote["value"] for vote in votes} - {None}) > 1)
        self._outcomes.append(outcome)
        self._missing.append(is_missing(self.measure, result, status))
        self._values.append(math.nan if value is None else value)
        self._flags.append(-1 if flag is None else flag)
        stats = score.get("stats", {})
        for name, column in self._numbers.items():
            column.append(stats.get(name, math.nan))

    def extend(self, later: Columns) -> None:
        """Adds the rows of the same measure's later records."""
        self._outcomes += later._outcomes
        self._split += later._split
        self._missing += later._missing
        self._values += later._values
        self._flags += later._flags
        for fields, keys in self._sets.items():
            keys += later._sets[fields]
        for name, column in self._numbers.items():
            column += later._numbers[name]

    @property
    def everything(self) -> Ints:
        """Every row."""
        return np.arange(len(self._outcomes))

    @property
    def outcomes(self) -> Ints:
        """For each record: `OK`, `FAILED`, `SKIPPED` or `FALLBACK`."""
        return np.frombuffer(self._outcomes, np.int8)

    @property
    def split(self) -> Bools:
        """Whether a record's valid votes differ."""
        return np.frombuffer(self._split, np.bool_)

    def number(self, name: str, rows: Ints) -> Floats:
        """One of the numbers that `Metric.numbers` may name."""
        if name in self._numbers:
            return np.frombuffer(self._numbers[name])[rows]
        values, flags = np.frombuffer(self._values)[rows], np.frombuffer(self._flags, np.int8)[rows]
        if name.startswith(FROM):
            return np.where(np.isnan(values), np.nan, values >= float(name.removeprefix(FROM)))
        if name == "flag":
            return np.where(flags < 0, np.nan, flags)
        return values if name == "value" else np.where(flags == 1, values, np.nan)

    def numbers(self, metric: Metric, rows: Ints, *, known_only: bool = False) -> Floats:
        """A column for each of the metric's numbers. With `known_only`, what is `missing` is NaN too."""
        if metric.within:
            numbers = self._within_sets(metric, rows)
        elif metric.controls:
            numbers = self._controlled(metric, rows)
        else:
            numbers = np.column_stack([self.number(name, rows) for name in metric.numbers])
        if metric.sum_over:
            numbers[self.keys((metric.sum_over,), rows) < 0] = np.nan
        if known_only:
            numbers[self.missing(rows) > 0] = np.nan
        return numbers

    def _controlled(self, metric: Metric, rows: Ints) -> Floats:
        """The fit is to these rows alone."""
        percent, *others = given = np.array(
            [self.number(name, rows) for name in (*metric.numbers, *metric.controls)]
        )
        known, numbers = ~np.isnan(given).any(axis=0), np.full((len(rows), 1), np.nan)
        numbers[known, 0] = 100 * controlled(percent[known] / 100, *(each[known] for each in others))
        return numbers

    def _within_sets(self, metric: Metric, rows: Ints) -> Floats:
        """A set's own numbers are shared out among its records, so that they add up like any others."""
        own = {name: self.number(name.removeprefix(ALL), rows) for name in metric.numbers if name != SETS}
        sets = self.sets(metric, rows)
        present = (self.keys(metric.within, rows) >= 0) & self.usable(metric, rows)
        for values in own.values():
            present &= ~np.isnan(values)
        share = 1 / np.maximum(np.bincount(sets, present), 1)[sets]

        def column(name: str) -> Floats:
            if name == SETS:
                return share
            if not name.startswith(ALL):
                return own[name]
            products = np.ones(len(rows))
            np.multiply.at(products, sets[present], own[name][present])
            return products[sets] * share

        return np.where(present[:, None], np.column_stack([column(name) for name in metric.numbers]), np.nan)

    def scored(self, rows: Ints, metric: Metric | None = None) -> Bools:
        """Which rows have a score. For an official metric, a record whose reply is unreadable has one too."""
        if metric and metric.official:
            return ~np.isnan(self.number(UNREADABLE, rows))
        outcomes = self.outcomes[rows]
        scored: Bools = (outcomes == OK) | (outcomes == FALLBACK)
        return scored

    def failed(self, rows: Ints, metric: Metric) -> Bools:
        """Which rows' judgments failed. For an official metric, those that lack any reply."""
        failed: Bools = (self.outcomes[rows] != SKIPPED) & ~self.scored(rows, metric)
        return failed

    def missing(self, rows: Ints) -> Floats:
        """The share of each row's score that a gate must do without: failed, skipped, or of an empty answer.

        A record that the measure is not meant for, such as a control, is not missing.
        """
        return np.frombuffer(self._missing, np.int8)[rows].astype(float)

    def usable(self, metric: Metric, rows: Ints) -> Bools:
        """Which rows have a score, and share no set with a failed record. Ask this before rows are left out."""
        scored = self.scored(rows, metric)
        if not metric.within:
            return scored
        sets = self.sets(metric, rows)  # one with a failed record would be all correct more easily
        return scored & ~np.isin(sets, sets[self.failed(rows, metric)])

    def keys(self, fields: tuple[str, ...], rows: Ints) -> Ints:
        """For the fields of a metric's `within` or `sum_over`: a number for their values, or -1 if one is blank."""
        return np.frombuffer(self._sets[fields], np.int64)[rows]

    def sets(self, metric: Metric, rows: Ints) -> Ints:
        """Each row's set under the metric's `within`, numbered from 0. Two systems never share one."""
        return _numbered(self.keys(metric.within, rows), self.keys(_SYSTEM, rows))

    def counts(self, rows: Ints) -> Counts:
        """How many of these judgments had each outcome."""
        ok, failed, skipped, fallback = map(int, np.bincount(self.outcomes[rows], minlength=4))
        return {"n": ok + fallback, "failed": failed, "skipped": skipped, "fallback": fallback}

    def unreadable(self, rows: Ints) -> int:
        """How many of these records' replies a paper's script cannot read."""
        return int(np.nansum(self.number(UNREADABLE, rows)))

    def scale_of(self, metric: Metric) -> Scale:
        """Where a record's part of the figure can lie. Without a scale, scores that are all 0 or 1 are flags."""
        scale = metric.part_scale or self.measure.reach_of(metric)
        if scale is None and metric.numbers == ("value",) and self.are_flags:
            return 0, 1
        return scale

    @cached_property
    def are_flags(self) -> bool:
        """Whether each value is just its flag."""
        values, flags = (self.number(name, self.everything) for name in ("value", "flag"))
        return np.array_equal(values, flags, equal_nan=True)

    def headline(self, metrics: Sequence[Metric] = ()) -> Metric:
        """The figure that stands for the measure: the first of its metrics, or its rate if that says the same."""
        first = (metrics or self.measure.metrics)[0]
        return (
            RATE if first.numbers == ("value",) and RATE in self.measure.metrics and self.are_flags else first
        )


class Averaged(Columns):
    """The same with a row for each question, which holds the mean of a system's answers to it.

    A question has a score if any of its answers has.

    Args:
        each: The columns with a row for each answer.
        questions: For each answer, the row of its question, or -1.
        first: For each question, the row of its first answer.
        seeds: For each answer, a number for its seed.
    """

    def __init__(self, each: Columns, questions: Ints, first: Ints, seeds: Ints) -> None:
        super().__init__(each.measure)
        self._each, self._questions, self._first, self._seeds = each, questions, first, seeds
        self.are_flags = each.are_flags

    def _answers(self, rows: Ints) -> Ints:
        return np.flatnonzero(np.isin(self._questions, rows))

    def _mean(self, rows: Ints, of: Callable[[Ints], Any]) -> Any:
        """For each row, the mean of what `of` gives for its answers, leaving out NaN."""
        answers = self._answers(rows)
        found, size = np.asarray(of(answers), float), len(self._first)
        present, means = ~np.isnan(found), np.empty((size, *found.shape[1:]))
        for column in np.ndindex(found.shape[1:]):
            own = present[:, *column]
            questions = self._questions[answers[own]]
            with np.errstate(invalid="ignore"):
                means[:, *column] = np.bincount(questions, found[own, *column], size) / np.bincount(
                    questions, None, size
                )
        return means[rows]

    @property
    def everything(self) -> Ints:
        return np.arange(len(self._first))

    def number(self, name: str, rows: Ints) -> Floats:
        means: Floats = self._mean(rows, partial(self._each.number, name))
        return means

    def numbers(self, metric: Metric, rows: Ints, *, known_only: bool = False) -> Floats:
        def of(answers: Ints) -> Floats:
            numbers = np.empty((len(answers), len(metric.numbers)))
            seeds = self._seeds[answers] * bool(metric.within)  # each seed's answers make sets of their own
            for own in (seeds == seed for seed in np.unique(seeds)):
                numbers[own] = self._each.numbers(metric, answers[own], known_only=known_only)
            return numbers

        means: Floats = self._mean(rows, of)
        return means

    def scored(self, rows: Ints, metric: Metric | None = None) -> Bools:
        scored: Bools = self._mean(rows, lambda answers: self._each.scored(answers, metric)) > 0
        return scored

    def failed(self, rows: Ints, metric: Metric) -> Bools:
        some: Bools = self._mean(rows, lambda answers: self._each.failed(answers, metric)) > 0
        return some if metric.official else some & ~self.scored(rows, metric)

    def missing(self, rows: Ints) -> Floats:
        shares: Floats = self._mean(rows, self._each.missing)
        return shares

    def usable(self, metric: Metric, rows: Ints) -> Bools:
        scored = self.scored(rows, metric)
        return scored & ~np.isnan(self.numbers(metric, rows)[:, 0]) if metric.within else scored

    def keys(self, fields: tuple[str, ...], rows: Ints) -> Ints:
        return self._each.keys(fields, self._first[rows])

    def counts(self, rows: Ints) -> Counts:
        """Of the judgments, so that no failure is hidden by another seed's score."""
        return self._each.counts(self._answers(rows))

    def unreadable(self, rows: Ints) -> int:
        return self._each.unreadable(self._answers(rows))
