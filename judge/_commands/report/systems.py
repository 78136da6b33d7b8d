"""One table for a paper: systems down, each group's measures across, and differences from a baseline."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict, cast

import numpy as np

from judge._core import Estimate, InputError, Measure, Metric, arg, canonical, fold
from judge._core.measure import FROM
from judge._core.rows import Number, Row, SummaryRow
from judge._core.text import ARROWS, STUB_LABEL, group_label, number
from judge._core.values import natural
from judge._render.grid import Grid
from judge._render.result import Result
from judge._render.style import Style
from judge._render.summary import gaps, groups_named, remarks
from judge._runs.spec import Grouping
from judge._scores.columns import Columns
from judge._scores.differences import DifferenceRow, differences, refuse_no_scores
from judge._scores.figures import Figure, figures_of
from judge._scores.gates import Check, Gate
from judge._scores.matching import Matching, Pairs, find_baseline
from judge._scores.runs import RUN, RUN_FOLDER, Runs
from judge._scores.scores import Scores, named_fields
from judge._scores.summary import Choice, named_metrics
from judge._stats import Ints

_COVERAGE = ("missing_questions", "all_questions")
_Column = tuple[tuple[str, ...], str, str]
"""The group's values, the measure and the metric."""


class Gap(TypedDict):
    """A cell's paired difference from the baseline's."""

    value: Number
    low: Number
    high: Number
    p: Number
    p_holm: Number
    pairs: int
    note: NotRequired[str]
    baseline: str
    baseline_questions: int


class CellRow(SummaryRow):
    """A report's row, whose `group` starts with the system."""

    questions: int
    best: bool
    missing_questions: int
    all_questions: int
    difference: NotRequired[Gap]


class Systems:
    """The figures of the table. Data sets are often judged by different rubrics, so it is read in parts: each set
    of runs with the measures that just they have, and with its own clusters.

    Args:
        runs: What is read.
        system: The field whose values go down.
        baseline: The system that the others are set against, if any.
        pair: The fields that the user named to identify a record, if any.
        grouping: What goes across. A part that lacks one of its fields is not split by it.
        choice: The metrics that the user has asked for.
    """

    def __init__(
        self,
        runs: Runs,
        system: str,
        baseline: str | None,
        pair: Sequence[str],
        grouping: Grouping,
        choice: Choice,
    ) -> None:
        self._runs, self.system = runs, system
        self.grouping = replace(
            grouping, by=tuple(name for name in grouping.by if fold(name) != fold(system))
        )
        self._parts = [part for part in self._read(pair, choice) if part.rows]
        for name in self.grouping.fields:
            if self._parts and not any(any(part.scores.labels(name)) for part in self._parts):
                raise InputError(
                    f"No record in {' or '.join(runs)} has the field `{name}`. Check {arg('by')}."
                )
        self.measures = [_shown(columns, choice) for part in self._parts for columns in part.scores.columns]
        self.seeds = max((part.seeds for part in self._parts), default=1)
        everyone = dict.fromkeys(name for part in self._parts for name in part.rows)
        self.baseline = (
            None if baseline is None or not everyone else find_baseline(everyone, runs, system, baseline)
        )
        self._figures: list[Figure] = []
        self.rows: list[CellRow] = []
        compared: list[DifferenceRow] = []
        for part in self._parts:
            is_compared = self.baseline is not None and self.baseline in part.rows and len(part.rows) > 1
            pairs = part.against(self.baseline or "") if is_compared else []
            self._add(part, pairs)
            compared += differences(part.scores, pairs, self.measures)
        if not self.rows:
            raise InputError(f"No record has both a `{system}` and a judgment. Check {arg('system')}.")
        self._mark_best()
        if self.baseline is not None:
            self._add_differences(compared)

    def _read(self, pair: Sequence[str], choice: Choice) -> Iterator[Matching]:
        runs = self._runs
        parts: dict[tuple[str, ...], list[Measure]] = {}
        for measure in choice.measures([m for m in runs.measures if choice.only or m.judge is None]):
            parts.setdefault(tuple(runs.holders(measure.name)), []).append(measure)
        for holders, measures in parts.items():
            part = runs.part(holders)
            part.refuse_other_scales(measures)
            part.refuse_unlike(measures)
            grouping = part.clustered(self.grouping)
            required = named_fields(grouping if len(parts) == 1 else replace(grouping, by=(), macro=None))
            yield Matching(
                part, measures, grouping, self.system, pair, fields=[RUN_FOLDER], required=required
            )

    def has(self, rubric: str, field: str) -> bool:
        """Whether the records of this measure have that field."""
        own = (part.scores for part in self._parts if rubric in [m.name for m in part.scores.measures])
        return any(next(own).labels(field))

    def order_of(self, field: str) -> Sequence[str]:
        """The user's order for a field's values."""
        return list(self._runs) if fold(field) in RUN else self.grouping.order_of(field)

    def _add(self, part: Matching, everyone: Sequence[Pairs]) -> None:
        """Records of several groups are pooled only in a macro figure."""
        scores, by, macro = part.scores, self.grouping.by, self.grouping.macro
        lost = {pairs.system: pairs.lost for pairs in everyone if pairs.lost is not None}
        for group, rows in scores.groups(by, part.everyone):
            if by and not group and not (macro and any(scores.labels(macro))):
                continue
            judged = [c for c in scores.columns if (counts := c.counts(rows))["n"] or counts["failed"]]
            systems = {name: rows[np.isin(rows, members)] for name, members in part.rows.items()}
            for name, (missing, every) in _lacking(part, systems).items():
                own, unanswered = systems[name], np.intersect1d(lost.get(name, rows[:0]), rows)
                for columns in judged if len(own) else ():
                    metrics = next(m.metrics for m in self.measures if m.name == columns.measure.name)
                    for figure in figures_of(
                        scores, columns, {self.system: name, **group}, own, metrics, lost=unanswered
                    ):
                        ours, all_parts = (
                            _macro_parts(scores, columns, figure.metric, each) for each in (own, rows)
                        )
                        if ours < all_parts:
                            note = f"a system that lacks some {macro} has no macro figure"
                            figure = replace(figure, estimate=Estimate(None, note=note))
                        self._figures.append(figure)
                        cell = {
                            **figure.row,
                            "questions": int(columns.scored(own, figure.metric).sum()),
                            "best": False,
                            "missing_questions": missing,
                            "all_questions": every,
                        }
                        self.rows.append(cast(CellRow, cell))

    def _column(self, row: Row) -> tuple[str, ...]:
        return (
            row["rubric"],
            row["metric"],
            *(label for name, label in row["group"].items() if name != self.system),
        )

    def _mark_best(self) -> None:
        columns: dict[tuple[str, ...], list[tuple[Figure, CellRow]]] = {}
        for figure, row in zip(self._figures, self.rows, strict=True):
            if row["value"] is not None:
                columns.setdefault(self._column(row), []).append((figure, row))
        for own in columns.values():
            better = own[0][0].measure.better_of(own[0][0].metric)
            best = (min if better == "lower" else max)(row["value"] for _, row in own)
            for _, row in own:
                row["best"] = bool(better) and len(own) > 1 and math.isclose(row["value"], best)

    def _add_differences(self, compared: Sequence[DifferenceRow]) -> None:
        if not compared:
            raise InputError(
                f"{self.baseline} shares no measure with another system. Judge them by the same measures."
            )
        refuse_no_scores(compared)
        cells = {
            (row["group"][self.system], *self._column(row)): row
            for row in self.rows
            if row["value"] is not None
        }
        for gap in compared:
            ours, theirs = (
                cells.get((name, *self._column(gap))) for name in (gap["system"], gap["baseline"])
            )
            if ours and theirs:
                ours["difference"] = {
                    "value": gap["difference"],
                    "low": gap["low"],
                    "high": gap["high"],
                    "p": gap["p"],
                    "p_holm": gap["p_holm"],
                    "pairs": gap["pairs"],
                    "baseline": gap["baseline"],
                    "baseline_questions": theirs["questions"],
                }
                if "note" in gap:
                    ours["difference"]["note"] = gap["note"]

    @property
    def pools_runs(self) -> bool:
        """Whether some figure pools several runs. Seeds from several are averaged, and not pooled."""
        return any(
            len(np.unique(part.scores.codes(RUN_FOLDER, cell))) > 1
            for part in self._parts
            if part.seeds == 1
            for rows in part.rows.values()
            for _, cell in part.scores.cells(self.grouping.by, rows)
        )

    def checks(self, gates: Sequence[str]) -> list[Check]:
        """A gate without brackets must hold in every cell."""
        found = []
        for gate in [Gate.parse(text, self.measures, (self.system, *self.grouping.by)) for text in gates]:
            own = (
                each
                for each in self._figures
                if (each.measure.name, each.metric) == (gate.measure.name, gate.metric)
            )
            found += gate.checks((figure for figure in own if gate.covers(figure.group)), self._runs.allowed)
        return found

    def result(self, style: Style, checks: Sequence[Check]) -> Result:
        """The table, with each run's signature under it."""
        signatures = dict.fromkeys(
            run.signature_with(part.scores.method(next(iter(part.rows.values()))))
            for part in self._parts
            for run in part.runs.values()
        )
        footer = [f"Signature: {signature}" for signature in signatures]
        return Result(self.rows, lambda: [_Layout(self, style).grid()], footer, checks=checks)


def _shown(columns: Columns, choice: Choice) -> Measure:
    """The measure with the metrics that are named, or else its headline, and any shares that were asked for."""
    measure = columns.measure
    shares = [metric for metric in measure.metrics if metric.numbers[0].startswith(FROM)]
    metrics = named_metrics(measure, choice.only) or dict.fromkeys([columns.headline(), *shares])
    return replace(measure, metrics=tuple(metrics))


def _macro_parts(scores: Scores, columns: Columns, metric: Metric, rows: Ints) -> int:
    macro = scores.grouping.macro
    return len(np.unique(scores.codes(macro, rows[columns.scored(rows, metric)]))) if macro else 0


def _lacking(part: Matching, systems: dict[str, Ints]) -> dict[str, tuple[int, int]]:
    """How many questions each system lacks, and of how many. Where ids do not match them up, counts must do."""
    keys = {name: np.unique(part.keys[rows]) for name, rows in systems.items()}
    every = len(np.unique(np.concatenate(list(keys.values()))))
    if not part.numbered and every < sum(map(len, keys.values())):
        return {name: (every - len(own), every) for name, own in keys.items()}
    most = max(map(len, systems.values()))
    return {name: (most - len(rows), most) for name, rows in systems.items()}


@dataclass(frozen=True)
class _Layout:
    """The table in a style."""

    table: Systems
    style: Style

    def _measure(self, name: str) -> Measure:
        return next(measure for measure in self.table.measures if measure.name == name)

    def _place(self, by: str, label: str) -> tuple[object, ...]:
        """What the user has named comes first, then the baseline, then runs and levels in their order."""
        order = list(map(canonical, self.table.order_of(by)))
        place = order.index(canonical(label)) if canonical(label) in order else len(order)
        return (
            self.style.place(label),
            (by, label) != (self.table.system, self.table.baseline),
            place,
            natural(label),
        )

    def _order(self, column: _Column) -> tuple[object, ...]:
        """The macro figures come last."""
        group, rubric, metric = column
        measure = self._measure(rubric)
        return (
            not group,
            [self._place(by, label) for by, label in zip(self.table.grouping.by, group, strict=False)],
            self.style.place(f"{rubric}:{metric}", rubric, metric),
            self.table.measures.index(measure),
            measure.metrics.index(measure.metric(metric)),
        )

    def _heading(self, measure: Measure, metric: Metric) -> str:
        name = self.style.names.get(measure.name)
        if name is None or len(measure.metrics) > 1:
            name = f"{name or measure.brief} {self.style.name(metric.name)}"
        return self.style.heading(measure, metric, name) + ARROWS[measure.better_of(metric)]

    def _above(self, group: tuple[str, ...], rubric: str) -> str:
        labels = (
            self.style.names.get(label)
            or (f"{self.style.name(by)} {label}" if label.isdigit() else group_label(label))
            for by, label in zip(self.table.grouping.by, group, strict=False)
            if label or self.table.has(rubric, by)
        )
        macro = self.table.grouping.macro
        return ", ".join(labels) or ("macro" if macro and not group and self.table.has(rubric, macro) else "")

    def grid(self) -> Grid:
        cells: dict[_Column, dict[str, Row]] = {}
        for cell in self.table.rows:
            system, *group = cell["group"].values()
            cells.setdefault((tuple(group), cell["rubric"], cell["metric"]), {})[system] = cell
        columns = sorted(cells, key=self._order)
        systems = sorted(
            {system for own in cells.values() for system in own},
            key=lambda system: self._place(self.table.system, system),
        )
        headings = [self._heading(m := self._measure(rubric), m.metric(name)) for _, rubric, name in columns]
        grid = Grid(self._title(), [self.style.name(self.table.system), *headings], [])
        grid.above = ["", *(self._above(group, rubric) for group, rubric, _ in columns)]
        best = [{self._value(r, True) for r in cells[column].values() if r["best"]} for column in columns]
        for system in systems:
            own = [cells[column].get(system) for column in columns]
            for place, row in enumerate(own):
                if row and self._value(row, True) in best[place]:  # a reader cannot see a smaller lead
                    grid.bold.add((len(grid.rows), place + 1))
            compact = self.style.compact or self.table.baseline is not None
            grid.rows.append([self.style.name(system), *(self._value(row, compact) for row in own)])
            if self.table.baseline is not None and system != self.table.baseline:
                grid.minor.add(len(grid.rows))
                grid.rows.append(["Δ", *map(self._difference, own)])
        grid.notes = list(self._notes())
        return grid

    def _value(self, row: Row | None, compact: bool) -> str:
        return (
            replace(self.style, compact=compact).figure(row, self._measure(row["rubric"]))
            if row
            else number(None, 0)
        )

    def _difference(self, row: Row | None) -> str:
        if not row or "difference" not in row:
            return number(None, 0)
        gap = row["difference"] | {"metric": row["metric"], "difference": row["difference"]["value"]}
        return self.style.figure(gap, self._measure(row["rubric"]), "difference")

    def _title(self) -> str:
        by = " and ".join(map(self.style.name, (self.table.system, *self.table.grouping.by)))
        intervals = "" if self.style.compact or self.table.baseline is not None else ", with 95% intervals"
        return f"Scores by {by}{intervals}" + (
            f" ({STUB_LABEL})" if any(m.is_stub for m in self.table.measures) else ""
        )

    def _notes(self) -> Iterator[str]:
        if self.table.baseline is not None:
            interval = "" if self.style.compact else ", with its 95% interval"
            yield f"Δ is the paired difference from {self.style.name(self.table.baseline)}{interval}."
        if self.table.seeds > 1:
            yield f"Each question's scores are first averaged over its seeds (up to {self.table.seeds})."
        if self.table.grouping.macro:
            yield f"Macro figures weigh each {self.style.name(self.table.grouping.macro)} equally."
        if self.table.pools_runs:
            yield f"Some figures pool what one {self.table.system} has in several runs. --by run parts them."
        differences = [(row, row["difference"]) for row in self.table.rows if "difference" in row]
        if any(gap["pairs"] < max(row["questions"], gap["baseline_questions"]) for row, gap in differences):
            yield "Δ uses only the questions that both have a score for."
        cells = [
            row for row in self.table.rows if len(row["group"]) > len(self.table.grouping.by)
        ]  # no macro figures
        yield from self._unequal(cells)
        for measure in self.table.measures:
            own: list[Row] = [row for row in cells if row["rubric"] == measure.name]
            yield from self._left_out(measure, [r for r in own if r["metric"] == measure.metrics[0].name])
            yield from remarks(own, measure)
        yield from gaps(
            [
                *self.table.rows,
                *({"metric": row["metric"], "group": row["group"], **gap} for row, gap in differences),
            ]
        )

    def _unequal(self, cells: Sequence[Row]) -> Iterator[str]:
        """Figures on different questions do not compare."""
        short: dict[str, dict[tuple[object, ...], Row]] = {}
        for row in (row for row in cells if row["missing_questions"]):
            system, *group = row["group"].values()
            short.setdefault(system, {})[*group, row["missing_questions"], row["all_questions"]] = row
        for system, rows in short.items():
            missing, every = (sum(r[key] for r in rows.values()) for key in _COVERAGE)
            groups = [
                {
                    "group": {
                        self.style.name(by): self.style.name(row["group"][by])
                        for by in self.table.grouping.by
                    }
                }
                for row in rows.values()
            ]
            place = f" of {groups_named(groups)}" if self.table.grouping.by else ""
            yield f"{self.style.name(system)} has {every - missing:,} of the {every:,} questions{place}."

    def _left_out(self, measure: Measure, rows: Sequence[Row]) -> Iterator[str]:
        for kind in ("failed", "skipped"):
            counts: Counter[str] = Counter()
            for row in rows:
                counts[self.style.name(row["group"][self.table.system])] += row[kind]
            if listed := ", ".join(f"{count:,} of {name}" for name, count in counts.items() if count):
                yield f"{self.style.measure(measure)} leaves out {kind} judgments: {listed}."
