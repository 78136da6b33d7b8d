"""How well the people who labelled agree with one another, and each judge with each of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from judge._analysis.judges import Judge
from judge._analysis.subject import Subject, cells_of
from judge._json import Json
from judge._stats import agreement, raters
from judge._stats.intervals import Design
from judge._stats.table import Floats

EVERYONE = "all people"


def _row(one: str, other: str, size: int, figures: agreement.Figures, names: Sequence[str]) -> Json:
    row: Json = {"one": one, "other": other, "n": size}
    for name in names:
        row |= cells_of(name, figures[name])
    return row | {"notes": {name: figures[name].note for name in names if figures[name].note}}


def _two(subject: Subject, one: tuple[str, Floats], other: tuple[str, Floats]) -> Iterator[Json]:
    rows = np.flatnonzero(~np.isnan(one[1] + other[1]))
    if len(rows):
        sides = other[1][rows], one[1][rows], Design(subject.table.clusters(rows))
        figures = agreement.of_flags(*sides) if subject.is_flag else agreement.of_scale(*sides)
        names = ("accuracy", "kappa") if subject.is_flag else ("accuracy", "kappa", "weighted_kappa")
        yield _row(one[0], other[0], len(rows), figures, names)


def _people(judge: Judge) -> list[tuple[str, Floats]]:
    return list(zip((rater.name for rater in judge.question.raters), judge.question.ratings.T, strict=True))


def _shared(judge: Judge) -> Floats:
    """1 for a record that several people labelled, and else NaN."""
    return np.where(np.count_nonzero(~np.isnan(judge.question.ratings), axis=1) > 1, 1, np.nan)


def _rows(contest: Sequence[Judge]) -> Iterator[Json]:
    first = contest[0]
    subject, people, shared = first.subject, _people(first), np.flatnonzero(_shared(first) == 1)
    if not len(shared):
        return
    for one, other in combinations(people, 2):
        yield from _two(subject, one, other)
    if len(people) > 2 and subject.is_flag:
        flags = first.question.ratings[shared]
        found = raters.among_raters(flags, flags, Design(subject.table.clusters(shared)))
        yield _row(EVERYONE, "", len(shared), found | {"accuracy": found["same_flag"]}, ("accuracy", "kappa"))
    for judge in contest:
        for person in _people(judge) if judge.subject.comparable else ():
            said = judge.subject.judged * _shared(judge)
            yield from (row | judge.stub_mark for row in _two(judge.subject, (judge.name, said), person))


def among_people(contest: Sequence[Judge]) -> list[Json]:
    """A row for each two, on the records that several people labelled. There is none where no two did."""
    return [{"rubric": contest[0].question.key} | row for row in _rows(contest)]
