"""Judges side by side, each against the best on the records that both scored, and people against one another."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from judge._commands.agree.subject import Subject, cells_of
from judge._core import InputError, log
from judge._json import Json
from judge._scores.matching import same_answers
from judge._stats import Floats, Ints, agreement
from judge._stats.differences import NO_PAIRS, Difference, holm, of_means
from judge._stats.intervals import Design


@dataclass(frozen=True, eq=False)
class Judge:
    """One measure of one run.

    Attributes:
        run: Its name, if there are several.
        rows: Its figures: those of the whole, and then of each group.
        members: For each of those, the rows of the run's scores.
    """

    run: str | None
    subject: Subject
    rows: list[Json]
    members: list[Ints]

    @property
    def name(self) -> str:
        """Its measure's, with its run."""
        return self.subject.measure.name + (f" in {self.run}" if self.run else "")


@dataclass(frozen=True, eq=False)
class Entry:
    """A judge within one group."""

    judge: Judge
    row: Json
    members: Ints


def _matched(one: Entry, other: Entry) -> tuple[Ints, Ints]:
    """The labelled records that both have, as rows of each one's scores."""
    sides = [(e.judge.subject, e.members[~np.isnan(e.judge.subject.labels[e.members])]) for e in (one, other)]
    (first, ours), (second, theirs) = sides
    return (
        (ours, ours)
        if first.scores is second.scores
        else same_answers(first.scores, ours, second.scores, theirs)
    )


def both_scored(one: Entry, other: Entry) -> tuple[Ints, Ints]:
    """Those of the labelled records that count in the accuracy of both."""
    ours, theirs = _matched(one, other)
    both = ~np.isnan(one.judge.subject.right[ours] + other.judge.subject.right[theirs])
    return ours[both], theirs[both]


def whole(judge: Judge) -> Entry:
    """The judge on all its records."""
    return Entry(judge, judge.rows[0], judge.members[0])


def _check_records(one: Judge, other: Judge) -> None:
    ours, theirs = _matched(whole(one), whole(other))
    runs = f"{one.run} and {other.run}"
    counts = [np.count_nonzero(~np.isnan(judge.subject.labels)) for judge in (one, other)]
    if not len(ours) and any(counts):
        raise InputError(
            f"{runs} share no labelled record, so their judges cannot be compared. Records are matched by their "
            "id, system, level, question and response. Judge the same input in both."
        )
    if differing := np.count_nonzero(one.subject.labels[ours] != other.subject.labels[theirs]):
        raise InputError(
            f"{runs} have different labels for {differing:,} of the same records, so their judges cannot be "
            "compared. Give both the same labels."
        )
    if len(ours) < max(counts):
        log.warning(
            "%s",
            f"{runs} have {counts[0]:,} and {counts[1]:,} labelled records, and share {len(ours):,}. The accuracies "
            "are on each one's own records, and only their difference is on the same.",
        )


def _difference(one: Entry, other: Entry) -> tuple[Difference, int]:
    ours, theirs = both_scored(one, other)
    if not len(ours):
        return Difference(None, note=NO_PAIRS), 0
    sides = one.judge.subject, other.judge.subject
    clusters = sides[0].scores.clusters(ours)
    design = Design(sides[1].scores.clusters(theirs) if clusters is None else clusters)
    return of_means(sides[0].right[ours], sides[1].right[theirs], design, (0, 1)), len(ours)


def _standing(entry: Entry) -> tuple[float, float]:
    cost = entry.row["cost_per_1000"]
    return -entry.row["accuracy"], math.inf if cost is None else cost


def _rank(entries: Sequence[Entry]) -> None:
    """Adds to each row its difference from the best. Any judge might have come first, so p allows for every pair."""
    rated = [entry for entry in entries if entry.row["accuracy"] is not None]
    if len(rated) < 2:
        return
    most = max(entry.row["n"] for entry in rated)
    best = min((entry for entry in rated if 2 * entry.row["n"] >= most), key=_standing)
    others = [entry for entry in rated if entry is not best]
    found = [_difference(entry, best) for entry in others]
    among_others = [_difference(*pair)[0].p for pair in combinations(others, 2)]
    adjusted = holm([*(gap.p for gap, _ in found), *among_others])
    best.row.update(
        best=True, difference=0.0, difference_low=0.0, difference_high=0.0, p=None, pairs=best.row["n"]
    )
    for entry, (gap, pairs), p in zip(others, found, adjusted, strict=False):
        entry.row.update(
            best=False,
            difference=gap.difference,
            difference_low=gap.low,
            difference_high=gap.high,
            p=p,
            pairs=pairs,
        )
        if gap.note:
            entry.row["notes"]["difference"] = gap.note


def side_by_side(everyone: Sequence[Judge]) -> list[list[Judge]]:
    """The judges of each question, whose rows gain their difference from the best."""
    contests: defaultdict[str | None, list[Judge]] = defaultdict(list)
    for judge in everyone:
        contests[judge.subject.truth.key].append(judge)
    for contest in contests.values():
        first, *others = {judge.run: judge for judge in contest}.values()
        for other in others:
            _check_records(first, other)
        groups: defaultdict[tuple[str, ...], list[Entry]] = defaultdict(list)
        for judge in contest:
            for row, members in zip(judge.rows, judge.members, strict=True):
                groups[tuple(row["group"].values())].append(Entry(judge, row, members))
        for entries in groups.values():
            _rank(entries)
    return list(contests.values())


def _pair_row(one: str, other: str, size: int, figures: agreement.Figures, names: Sequence[str]) -> Json:
    row: Json = {"one": one, "other": other, "n": size}
    for name in names:
        row |= cells_of(name, figures[name])
    return row | {"notes": {name: figures[name].note for name in names if figures[name].note}}


def _two(subject: Subject, one: tuple[str, Floats], other: tuple[str, Floats]) -> Iterator[Json]:
    rows = np.flatnonzero(~np.isnan(one[1] + other[1]))
    if len(rows):
        sides = other[1][rows], one[1][rows], Design(subject.scores.clusters(rows))
        figures = agreement.of_flags(*sides) if subject.is_flag else agreement.of_scale(*sides)
        names = ("accuracy", "kappa") if subject.is_flag else ("accuracy", "kappa", "weighted_kappa")
        yield _pair_row(one[0], other[0], len(rows), figures, names)


def _people(judge: Judge) -> list[tuple[str, Floats]]:
    return list(
        zip((rater.name for rater in judge.subject.truth.raters), judge.subject.truth.ratings.T, strict=True)
    )


def _shared(judge: Judge) -> Floats:
    """1 for a record that several people labelled, and else NaN."""
    return np.where(np.count_nonzero(~np.isnan(judge.subject.truth.ratings), axis=1) > 1, 1, np.nan)


def _pair_rows(contest: Sequence[Judge]) -> Iterator[Json]:
    first = contest[0]
    subject, people, shared = first.subject, _people(first), np.flatnonzero(_shared(first) == 1)
    if not len(shared):
        return
    for one, other in combinations(people, 2):
        yield from _two(subject, one, other)
    if len(people) > 2 and subject.is_flag:
        flags = first.subject.truth.ratings[shared]
        found = agreement.among_raters(flags, flags, Design(subject.scores.clusters(shared)))
        yield _pair_row(
            "all people", "", len(shared), found | {"accuracy": found["same_flag"]}, ("accuracy", "kappa")
        )
    for judge in contest:
        for person in _people(judge) if judge.subject.comparable else ():
            said = judge.subject.judged * _shared(judge)
            yield from (
                row | dict(judge.subject.measure.marks)
                for row in _two(judge.subject, (judge.name, said), person)
            )


def among_people(contest: Sequence[Judge]) -> list[Json]:
    """A row for each two, on the records that several people labelled. There is none where no two did."""
    return [{"rubric": contest[0].subject.truth.key} | row for row in _pair_rows(contest)]
