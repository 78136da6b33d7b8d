"""`judge agree` does one of three things: it checks judges against labels, plans how many labels or records are
needed (`planning`), or draws records to label (`drawing`).
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from judge._commands.agree.drawing import draw_to_label
from judge._commands.agree.judges import Judge, among_people, side_by_side
from judge._commands.agree.planning import Goal, labels_needed, plan_grids, records_needed
from judge._commands.agree.subject import Subject
from judge._commands.agree.tables import JudgeTables, judges_grid, people_grids
from judge._commands.arguments import grouping_of, labels_of
from judge._commands.checking import checked, several
from judge._commands.finished_run import RunsLike, gated, named_runs
from judge._core import Estimate, InputError, Measure, Metric, arg, as_text, log
from judge._core.measure import told_apart
from judge._core.rows import ResultRow
from judge._core.text import counted
from judge._json import Json
from judge._labels.label import Label
from judge._labels.labels import Labels, Truth
from judge._labels.spans import overlaps
from judge._options import AgreeOptions
from judge._records import Selection
from judge._render.grid import Grid
from judge._render.result import Result
from judge._runs.costs import Costs
from judge._scores.figures import Figure
from judge._scores.gates import Check, Gate
from judge._scores.matching import ANSWER, answer_of
from judge._scores.runs import Runs
from judge._scores.scores import Group
from judge._stats import Ints, Scale
from judge._stats.agreement import CORRELATIONS

_CORRECTED = ("corrected", "raw", "labels_alone")
"""The figures that are about the systems which were judged. The others are about the judge."""
_SIGNED = ("kappa", "weighted_kappa", "difference", *CORRELATIONS)


@checked
def agree(run: RunsLike, **options: Unpack[AgreeOptions]) -> Result:
    """Checks each measure of a run against labels, and corrects its figure for the judge's errors.

    Several measures, a panel's judges and several runs are also set side by side. The result's `details` hold
    `people` where several labelled, and `needed` for `width` or `difference`. Without labels, those two count
    records, and the plan is the rows. With `sample` and `output`, it writes records to label instead, and gives
    one row that describes them.

    Args:
        run: A `Run` or its folder, or several on the same records. A dict gives each a name.

    Raises:
        GateMissed: When a gate does not hold. Its `result` has the figures.
    """
    (labels, source), goal = labels_of(options), Goal.parse(options.get("width"), options.get("difference"))
    has_labels = bool(labels) or source.join is not None
    for_labels = ["by", "macro", "gate", *([] if has_labels else ["map"])]
    drawing = f"{arg('sample', 100)} and {arg('output', 'labels.csv')}"
    size, output, show = options.get("sample"), options.get("output"), several(options.get("show"))
    if size or output or show:
        said = f"{arg('sample')} draws from the whole run. Give {{}} when reading it back."
        _refuse(said, options, ["where", *for_labels, "width", "difference"])
        if not (size and output):
            raise InputError(f"A sheet needs both a size and a name, such as {drawing}.")
        stored, *others = named_runs(run, "draw from", options).values()
        if others:
            raise InputError(
                f"{arg('sample')} draws from one run. Its labels serve every run of the same records."
            )
        return draw_to_label(stored, Path(output).expanduser(), size, options["seed"], labels, source, show)
    if has_labels:
        return gated(_checked(named_runs(run, "check", options), labels, source, goal, options), run)
    if not goal:
        raise InputError(f"Name the labels with {arg('label', 'COLUMN')}, or draw a sheet with {drawing}.")
    _refuse(f"Give {{}} only with labels. To plan for one group, use {arg('where')}.", options, for_labels)
    runs = named_runs(run, "plan from", options)
    rows = records_needed(runs, goal, grouping_of(options))
    return Result(rows, lambda: plan_grids(rows, runs.measures))


def _refuse(message: str, options: Mapping[str, Any], unfit: Sequence[str]) -> None:
    if given := [arg(name) for name in unfit if options.get(name)]:
        raise InputError(message.format(" and ".join(given)))


def _checked(
    runs: Runs, labels: Sequence[Label], source: Selection, goal: Goal, options: AgreeOptions
) -> Result:
    """Every measure against the labels, the judges side by side, and the people against one another."""
    grouping, are_several = grouping_of(options), len(runs) > 1
    everyone: list[Judge] = []
    examples = 0
    for name, stored in runs.items():
        one = Runs({name: stored}, runs.where)
        read = Labels(
            one, labels, source, one.clustered(grouping), {ANSWER: answer_of} if are_several else None, runs
        )
        examples = max(examples, read.examples_left_out)
        everyone += _judges(name if are_several else None, read, options)
    contests = side_by_side(everyone)
    people = [row for contest in contests for row in among_people(contest)]
    needed = [row for contest in contests for row in labels_needed(contest, goal)]

    def grids() -> Iterator[Grid]:
        """Several runs get only the tables that set them side by side."""
        for judge in () if are_several else everyone:
            yield from JudgeTables(grouping.by).of(judge)
        yield from (
            judges_grid(contest, grouping.by) for contest in contests if are_several or len(contest) > 1
        )
        yield from (*people_grids(people, runs.measures), *plan_grids(needed, runs.measures))

    clusters = " or ".join(sorted(filter(None, {judge.subject.scores.clustered_by() for judge in everyone})))
    footer = [f"Only records with {runs.where}."] * bool(runs.where)
    if examples:
        footer.append(
            f"{counted(examples, 'record is', 'records are')} left out, which a judge saw as examples."
        )
    footer.append(f"Intervals are 95%{f', clustered by {clusters}' if clusters else ''}.")
    details = {key: rows for key, rows in (("people", people), ("needed", needed)) if rows}
    checks = [check for text in several(options.get("gate")) for check in _checks(text, everyone, options)]
    return Result(
        [row for judge in everyone for row in judge.rows], grids, footer, details=details, checks=checks
    )


def _subjects(read: Labels, options: AgreeOptions) -> list[Subject]:
    """Each measure that the labels are about. Raises InputError if they cannot give what is asked for."""
    scores, macro = read.scores, options.get("macro")
    truths = [(columns, read.truth(columns.measure)) for columns in scores.columns]
    subjects = [Subject(scores, columns, truth) for columns, truth in truths if truth]
    if unasked := [columns.measure for columns, truth in truths if not truth]:
        if not subjects:
            raise InputError(read.not_about(unasked))
        log.info("%s", read.not_about(unasked))
    if not any(subject.paired.any() for subject in subjects):
        raise InputError(
            f"Every labelled record of {read.stored.folder} failed or was skipped, so there is nothing to "
            "check. The same `judge run` tries failed judgments again."
        )
    for truth in dict.fromkeys(subject.truth for subject in subjects):
        label = truth.raters[-1].label
        if options["correction"] != "ppi" and not truth.is_flag:
            raise InputError(
                f"{arg('correction', options['correction'])} corrects a rate, and `{label.column}` is a scale. "
                f"Say what is flagged, as in {arg('label', f'{label.column}>=3')}."
            )
        if macro and not truth.is_numeric:
            raise InputError(
                f"{arg('macro', macro)} averages correlations, which need labels that are numbers, and "
                f"{arg('label', str(label))} gives none. For each group's own figures, use {arg('by')}."
            )
        if truth.holds_spans:
            _add_overlaps(read, truth, [subject for subject in subjects if subject.truth is truth])
    return subjects


def _add_overlaps(read: Labels, truth: Truth, subjects: Sequence[Subject]) -> None:
    scores, measures = read.scores, [subject.measure for subject in subjects]
    marking = {
        m.name: m
        for result in read.stored.marked_results()
        for m in measures
        if m.pick(result["scores"]).get("spans")
    }
    rows = np.flatnonzero(~np.isnan(truth.labels))
    cells = zip(
        scores.places(rows)[1].tolist(), scores.results(rows), map(truth.text, rows.tolist()), strict=True
    )
    found = overlaps(cells, list(marking.values()), truth.name)
    for subject in subjects:
        subject.overlaps = np.full((scores.size, 6), np.nan)
        subject.overlaps[rows] = found.get(subject.measure.name, np.nan)


def _judges(run: str | None, read: Labels, options: AgreeOptions) -> Iterator[Judge]:
    """`run` is None where there is only one."""
    scores, costs = read.scores, Costs(read.stored, read.spec)
    groups = list(scores.groups(scores.grouping.by))
    for subject in _subjects(read, options):
        named, cost = {"run": run} if run else {}, costs.of(subject.measure)
        rows = [
            named | subject.row(*group, options["correction"], options.get("macro")) | cost
            for group in groups
        ]
        worst = subject.worst(options["worst"])
        found = zip(
            worst, scores.places(np.array(worst, int))[1].tolist(), scores.results(worst), strict=True
        )
        rows[0]["worst"] = [
            {"line": line}
            | _example(result, subject.measure, subject.truth.text(row))
            | ({"note": note} if (note := subject.truth.note(line)) else {})
            for row, line, result in found
        ]
        yield Judge(run, subject, rows, [members for _, members in groups])


def _example(result: ResultRow, measure: Measure, label: str) -> Json:
    score, record = measure.pick(result["scores"]), result["record"]
    votes = result["scores"][measure.rubric].get("votes", ())
    reasons = (vote.get("reasoning") for vote in votes if measure.judge in (None, vote.get("model")))
    return {
        "id": result["id"],
        **{name: as_text(record[name]) for name in ("system", "level") if name in record},
        "label": label,
        "value": score["value"],
        "flag": score["flag"],
        "response": record.get("response"),
        "reasoning": next(filter(None, reasons), None),
    }


def _estimates(row: Json) -> dict[str, Estimate]:
    """Each figure of a row that a gate may name."""
    plain = (name for name in row if f"{name}_low" in row)
    found = {
        name: Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"], row["notes"].get(name))
        for name in plain
    }
    found |= {
        name: Estimate(*(row[name][key] for key in ("value", "low", "high", "note"))) for name in _CORRECTED
    }
    return found | {"cost_per_1000": Estimate(row.get("cost_per_1000"), note=row.get("cost_note"))}


def _as_measure(judge: Judge) -> Measure:
    """The judge's measure, with its figures of agreement for metrics."""

    def scale_of(name: str) -> Scale:
        if name in ("mean_error", "cost_per_1000"):
            return 0, math.inf
        if name in _CORRECTED and not judge.subject.is_flag:
            return None
        return (-1, 1) if name in _SIGNED else (0, 1)

    metrics = (Metric(name, "mean", (), scale=scale_of(name), digits=3) for name in _estimates(judge.rows[0]))
    return replace(judge.subject.measure, metrics=tuple(metrics))


def _checks(text: str, everyone: Sequence[Judge], options: AgreeOptions) -> list[Check]:
    """A gate is held against every run that has its rubric."""
    measures = {judge.subject.measure.name: _as_measure(judge) for judge in everyone}
    gate = Gate.parse(text, told_apart(list(measures.values())), everyone[0].subject.scores.grouping.by)
    figures = (
        _figure(gate, judge, group, rows, options)
        for judge in everyone
        if judge.subject.measure.name == gate.measure.name
        for group, rows in gate.cells(judge.subject.scores, each_system=gate.metric.name in _CORRECTED)
    )
    return gate.checks(figures, several(options.get("allow")))


def _figure(gate: Gate, judge: Judge, group: Group, rows: Ints, options: AgreeOptions) -> Figure:
    subject, name = judge.subject, gate.metric.name

    def row_of(subject: Subject) -> Json:
        return subject.row(group, rows, options["correction"], options.get("macro"))

    def estimate_in(row: Json, name: str = name) -> Estimate:
        return _estimates(row).get(name, Estimate(None, note="this judge has no such figure"))

    row = next((row for row in judge.rows if row["group"] == group), None) or row_of(subject)
    found, labelled = estimate_in(row), rows[~np.isnan(subject.labels[rows])]
    counted = rows if name in _CORRECTED else labelled
    missing = 0 if name == "cost_per_1000" else int(np.count_nonzero(subject.columns.missing(counted)))

    def supposed() -> list[Estimate]:
        if name != "difference":
            return [estimate_in(row_of(each)) for each in subject.extremes]
        shifts = (sign * missing / len(counted) for sign in (-1, 1))
        ends = found.value, found.low, found.high
        return [Estimate(*(None if end is None else end + shift for end in ends)) for shift in shifts]  # type: ignore[arg-type]

    named = group | ({"run": judge.run} if judge.run else {})
    return Figure(
        gate.measure,
        gate.metric,
        named,
        found,
        subject.columns.counts(labelled),
        missing,
        len(counted),
        supposed,
    )
