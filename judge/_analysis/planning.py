"""Takes a run for a pilot, and says how many labels or records a width or a difference needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from judge._analysis import systems
from judge._analysis.judges import Judge, both_scored, whole
from judge._analysis.sizes import Size
from judge._analysis.stored import named_fields
from judge._core import InputError, Metric, arg, log
from judge._json import Json
from judge._stats import sample_size
from judge._stats.agreement import FEWEST, ONE_CLASS
from judge._stats.comparison import Pairs, repeated_key
from judge._stats.intervals import Design
from judge._stats.table import Columns, Floats, Grouping, Ints, Table, field_text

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
        return cls(given=(_size("width", width), _size("difference", difference))).on(None)

    def on(self, scale: tuple[float, float] | None) -> Goal:
        width, difference = (size.on(scale) if size else None for size in self.given)
        return Goal(width, difference, self.given)

    def __bool__(self) -> bool:
        return bool(self.width or self.difference)

    def check_for_rates(self) -> None:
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


NO_GOAL = Goal()


def _row(about: Json, pilot: Floats, design: Design, is_rate: bool, count: Callable[[], int | None]) -> Json:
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
    about = {"of": judge.name, "unit": "labels", "goal": "width", "size": width, **judge.stub_mark}
    rows = np.flatnonzero(subject.paired & ~subject.by_hand)
    design, right = Design(subject.table.clusters(rows)), subject.right[rows]
    if subject.comparable and width < 1:
        count = partial(sample_size.for_width, right, design, width, True)
        yield _row(about | {"figure": "accuracy"}, right, design, True, count)
    scored = np.flatnonzero(subject.scored & ~subject.by_hand)
    everything = subject.labels[scored], subject.judged[scored], Design(subject.table.clusters(scored))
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
        design = Design(judge.subject.table.clusters(ours[random]))
        about = {
            "of": judge.name,
            "against": best.name,
            "figure": "accuracy",
            "unit": "labels",
            **judge.stub_mark,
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


class _Systems:
    """The records of each run, or in one run of each system, as `judge compare` would pair them."""

    def __init__(self, runs: systems.Runs, cluster: str | None) -> None:
        self.stubbed = runs.stubbed
        system = systems.RUN_FOLDER if len(runs) > 1 else "system"
        key = ("id", "level", "system") if len(runs) > 1 else ("id", "level")
        grouping = Grouping(cluster=cluster or systems.own_cluster(runs))
        self.table = Table(
            systems.shared_measures(runs),
            [system],
            grouping.cluster_field,
            lambda result: "\0".join(field_text(result, name) for name in key),
        )
        runs.fill(self.table, named_fields(grouping))
        self.rows = {group[system]: members for group, members in self.table.cells([system])}
        self.can_pair = not systems.keyed_by_position(runs, key) and not any(
            repeated_key(self.table, rows) for rows in self.rows.values()
        )

    def needs(self, columns: Columns, metric: Metric, goal: Goal) -> Iterator[Json]:
        """The first system is the baseline. One that shares too few records with it is planned alone."""
        is_rate, name = metric.kind == "rate", columns.measure.name
        values, baseline = columns.number(metric.numbers[0], self.table.everything), next(iter(self.rows))
        scored = {system: rows[~np.isnan(values[rows])] for system, rows in self.rows.items()}

        def row(rows: Ints, about: Json, count: Callable[..., int]) -> Json:
            design = Design(self.table.clusters(rows))
            pilot = about.pop("pilot", values[rows])
            about |= {"figure": metric.name, "unit": "records"} | (
                {"stub": True} if name in self.stubbed else {}
            )
            return _row(about, pilot, design, is_rate, partial(count, design=design, is_rate=is_rate))

        for system, rows in scored.items():
            of = {"of": f"{name} of {system}" if system else name}
            if goal.width:
                count = partial(sample_size.for_width, values[rows], width=goal.width)
                yield row(rows, of | {"goal": "width", "size": goal.width}, count)
            if not goal.difference or (system == baseline and len(scored) > 1):
                continue
            about, theirs = of | {"against": _UNPAIRED, "goal": "difference", "size": goal.difference}, None
            pairs = (
                Pairs.of(self.table, system, baseline, scored)
                if self.can_pair and system != baseline
                else None
            )
            if pairs and len(pairs.ours) >= FEWEST:
                rows, theirs = pairs.ours, values[pairs.theirs]
                about |= {"against": baseline, "pilot": values[rows] - theirs}
            yield row(
                rows,
                about,
                partial(sample_size.for_difference, values[rows], theirs, difference=goal.difference),
            )


def records_needed(runs: systems.Runs, goal: Goal, cluster: str | None) -> list[Json]:
    """For each measure's rate, or its mean if it flags nothing, and for each system."""
    pilot = _Systems(runs, cluster)
    found: list[Json] = []
    for columns in pilot.table.columns:
        plain = [m for m in columns.measure.metrics if m.kind != "corpus" and m.numbers != ("flagged_value",)]
        metric = next((m for m in plain if m.kind == "rate"), plain[0] if plain else None)
        if metric is None:
            log.warning("%s", f"{columns.measure.name} has no rate or mean over records, and gets no plan.")
            continue
        if metric.kind == "rate":
            goal.check_for_rates()
        found += pilot.needs(columns, metric, goal.on(columns.measure.scale_of(metric)))
    return found
