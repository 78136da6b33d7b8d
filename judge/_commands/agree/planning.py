"""Takes a run for a pilot, and says how many labels or records a width or a difference needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from judge._commands.agree.judges import Judge, both_scored, whole
from judge._commands.agree.tables import briefly, marked
from judge._core import SEVERITY, InputError, Measure, Metric, arg, log
from judge._core.rows import Row
from judge._core.text import reasons
from judge._json import Json
from judge._render.grid import Grid
from judge._runs.spec import Grouping
from judge._scores.columns import Columns
from judge._scores.gates import Size
from judge._scores.matching import Matching, Pairs
from judge._scores.runs import RUN_FOLDER, Runs
from judge._stats import Floats, Ints, sample_size
from judge._stats.agreement import FEWEST, ONE_CLASS
from judge._stats.intervals import Design
from judge._stats.sample_size import POWER

_UNPAIRED = "a system that is like it, unpaired"


@dataclass(frozen=True)
class Goal:
    """The width that intervals should have, from end to end, and the true difference that a test should find."""

    width: float | None = None
    difference: float | None = None
    given: tuple[Size | None, Size | None] = (None, None)
    """The two as they were written. Until `on` is told of another scale, a percentage is a fraction."""

    @classmethod
    def parse(cls, width: str | float | None, difference: str | float | None) -> Goal:
        """Raises InputError."""
        return cls(given=(_size("width", width), _size("difference", difference))).on(None)

    def on(self, scale: tuple[float, float] | None) -> Goal:
        """In the units of a figure with this scale."""
        width, difference = (size.on(scale) if size else None for size in self.given)
        return Goal(width, difference, self.given)

    def __bool__(self) -> bool:
        return bool(self.width or self.difference)

    def check_for_rates(self) -> None:
        """Raises InputError for a size that no rate can have."""
        for name, size in (("width", self.width), ("difference", self.difference)):
            if size and size >= 1:
                raise InputError(
                    f"{arg(name, f'{size:g}')}: rates and accuracies lie between 0 and 1. For five points, "
                    f"give {arg(name, 0.05)} or {arg(name, '5%')}."
                )


def _size(name: str, given: str | float | None) -> Size | None:
    if given is None:
        return None
    size = Size.parse(given)
    if size is None or size.number <= 0:
        raise InputError(f"{arg(name, given)}: give a number greater than 0, as in 0.05 or 5%.")
    return size


def _row(about: Row, pilot: Floats, design: Design, is_rate: bool, count: Callable[[], int | None]) -> Json:
    """`count` is asked only if the pilot can tell."""
    needed, note = None, None
    if not len(pilot) or design.units(len(pilot))[0] < FEWEST:
        random = "random " if about["unit"] == "labels" else ""
        note = f"a pilot needs {FEWEST} {random}{about['unit'] if design.clusters is None else 'clusters'}"
    elif not is_rate and not np.ptp(pilot):
        note = ONE_CLASS if about["unit"] == "labels" else "the pilot shows no spread"
    elif (needed := count()) is None:
        note = "labels on all of the run's records would not do; judge more records"
    return {
        "against": None,
        **about,
        "pilot": len(pilot),
        "needed": needed and max(needed, FEWEST),
        "note": note,
    }


def _labels_for_width(judge: Judge, width: float) -> Iterator[Json]:
    subject = judge.subject
    about = {
        "of": judge.name,
        "unit": "labels",
        "goal": "width",
        "size": width,
        **judge.subject.measure.marks,
    }
    rows = np.flatnonzero(subject.paired & ~subject.by_hand)
    design, right = Design(subject.scores.clusters(rows)), subject.right[rows]
    if subject.comparable and width < 1:
        count = partial(sample_size.for_width, right, design, width, True)
        yield _row(about | {"figure": "accuracy"}, right, design, True, count)
    scored = np.flatnonzero(subject.scored & ~subject.by_hand)
    everything = subject.labels[scored], subject.judged[scored], Design(subject.scores.clusters(scored))
    yield _row(
        about | {"figure": f"corrected {'rate' if subject.is_flag else 'mean'}"},
        subject.labels[rows],
        design,
        False,
        partial(sample_size.labels_for_corrected, *everything, width),
    )


def _labels_for_difference(contest: Sequence[Judge], difference: float) -> Iterator[Json]:
    ranked = [judge for judge in contest if "best" in judge.rows[0]]
    if not ranked:
        raise InputError(
            f"With labels, {arg('difference')} is between the accuracies of two judges. Give several runs, or a "
            "panel's. For a difference between systems, leave the labels out."
        )
    best, tests = next(judge for judge in ranked if judge.rows[0]["best"]), math.comb(len(ranked), 2)
    for judge in (judge for judge in ranked if judge is not best):
        ours, theirs = both_scored(whole(judge), whole(best))
        random = ~judge.subject.by_hand[ours]
        sides = judge.subject.right[ours[random]], best.subject.right[theirs[random]]
        design = Design(judge.subject.scores.clusters(ours[random]))
        about = {
            "of": judge.name,
            "against": best.name,
            "figure": "accuracy",
            "unit": "labels",
            **judge.subject.measure.marks,
        }
        count = partial(sample_size.for_difference, *sides, design, difference, True, tests)
        yield _row(about | {"goal": "difference", "size": difference}, sides[0], design, True, count)


def labels_needed(contest: Sequence[Judge], goal: Goal) -> Iterator[Json]:
    """For the judges of one question. Labels that were picked by hand are no pilot."""
    if contest[0].subject.is_flag:
        goal.check_for_rates()
    for judge in contest:
        yield from _labels_for_width(judge, goal.width) if goal.width else ()
    if goal.difference:
        Goal(difference=goal.difference).check_for_rates()
        yield from _labels_for_difference(contest, goal.difference)


def records_needed(runs: Runs, goal: Goal, grouping: Grouping) -> list[Json]:
    """For each measure's rate, or its mean if it flags nothing, and for each run, or in one run each system.

    The first is the baseline, with which the others are paired as `judge compare` would pair them.
    """
    system = "system" if len(runs) == 1 and runs.have("system") else RUN_FOLDER
    matching = Matching(runs, runs.shared_measures(), runs.clustered(grouping), system)
    baseline, *others = matching.rows
    paired: dict[str, Pairs] = {}
    with suppress(InputError):  # what cannot be paired is planned unpaired, and its row says so
        matching.refuse_unmatched()
        paired = {name: matching.pairs(name, baseline) for name in others}
    found: list[Json] = []
    for each in matching.each.columns:
        measure = each.measure
        plain = [m for m in measure.metrics if m.kind != "corpus" and m.numbers != SEVERITY.numbers]
        metric = next((m for m in plain if m.kind == "rate"), plain[0] if plain else None)
        if metric is None:
            log.warning("%s", f"{measure.name} has no rate or mean over records, and gets no plan.")
            continue
        if metric.kind == "rate":
            goal.check_for_rates()
        own = goal.on(measure.scale_of(metric))
        for group, rows in matching.each.cells([system]):
            name = group[system]
            of = f"{measure.name} of {name}" if others or system == "system" else measure.name
            about = {"of": of, "figure": metric.name, "unit": "records", **measure.marks}
            own_goal = replace(own, difference=None) if others and name == baseline else own
            found += _records(matching, each, metric, rows, paired.get(name), own_goal, about) if name else ()
    return found


def _records(
    matching: Matching,
    each: Columns,
    metric: Metric,
    rows: Ints,
    pairs: Pairs | None,
    goal: Goal,
    about: Json,
) -> Iterator[Json]:
    """One system's rows of the plan. `rows` are its answers, and `pairs` its questions beside the baseline's."""
    is_rate, number = metric.kind == "rate", metric.numbers[0]
    rows = rows[~np.isnan(each.number(number, rows))]
    values, design = each.number(number, rows), Design(matching.each.clusters(rows))
    if goal.width:
        count = partial(sample_size.for_width, values, design, goal.width, is_rate)
        yield _row(about | {"goal": "width", "size": goal.width}, values, design, is_rate, count)
    if not goal.difference:
        return
    about = about | {"against": _UNPAIRED, "goal": "difference", "size": goal.difference}
    columns, theirs, seeds = matching.scores.of(each.measure.name), None, 1
    if pairs and len((both := pairs.scored(columns, metric)).ours) >= FEWEST:
        values, theirs = columns.number(number, both.ours), columns.number(number, both.theirs)
        design, seeds = Design(matching.scores.clusters(both.ours)), round(matching.answers[both.ours].mean())
        about["against"] = pairs.baseline
    count = partial(sample_size.for_difference, values, theirs, design, goal.difference, is_rate)
    row = _row(about, values if theirs is None else values - theirs, design, is_rate, count)
    yield row | {"pilot": row["pilot"] * seeds, "needed": row["needed"] and row["needed"] * seeds}


def plan_grids(rows: Sequence[Json], measures: Sequence[Measure]) -> Iterator[Grid]:
    """A table for the width, and one for the difference."""
    for goal in dict.fromkeys(row["goal"] for row in rows):
        own = [row for row in rows if row["goal"] == goal]
        unit, size, texts = own[0]["unit"], own[0]["size"], ["against"] * (goal == "difference") + ["figure"]
        lines = [
            [
                marked(briefly(r["of"], measures), r),
                *(briefly(r[key], measures) for key in texts),
                f"{r['pilot']:,}",
                f"{r['needed']:,}" if r["needed"] else "–",
            ]
            for r in own
        ]
        title = f"a 95% interval that is {size:g} wide (±{size / 2:g})"
        if goal == "difference":
            title = f"an {POWER:.0%} chance to find a true difference of {size:g}, at p < 0.05"
        notes = reasons((row["figure"], row["note"]) for row in own)
        each = "for each system" if unit == "records" else "in all"
        notes.append(
            f"These are scored {unit} {each}, the pilot's included, if the rest are like the pilot's."
        )
        yield Grid(
            f"{unit.capitalize()} for {title}", ["", *texts, "pilot", "needed"], lines, 1 + len(texts), notes
        )
