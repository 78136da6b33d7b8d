"""One table for a paper: systems down, and each group's measures across."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from judge._core import Measure, Metric, canonical
from judge._core.rows import Row
from judge._json import Json
from judge._report import rows as machine
from judge._report.figures import STUB_LABEL, gaps, groups_named, remarks
from judge._report.grid import Grid, render
from judge._report.style import Style
from judge._report.text import ARROWS, group_label, number
from judge._stats.table import Grouping, natural

_COVERAGE = ("missing_questions", "all_questions")
_Column = tuple[tuple[str, ...], str, str]
"""The group's values, the measure and the metric."""


@dataclass(frozen=True)
class Paper:
    rows: list[Json]
    """A report's rows, whose `group` starts with the system. `best` and `difference` are added."""
    measures: Sequence[Measure]
    system: str
    baseline: str | None
    grouping: Grouping
    seeds: int
    stubbed: Set[str]
    signatures: Sequence[str]
    orders: Mapping[str, Sequence[str]]
    """For a field that names runs, the order in which they were given."""
    compact: bool = False
    style: Style = field(default_factory=Style)

    def format(self, form: str) -> str:
        if form in ("json", "csv"):
            rows = machine.labelled(self.rows, self.stubbed)
            return machine.as_json_or_csv(rows, form)
        grid = self._grid("*" if form == "table" else "Bold")
        return render([grid], form, [f"Signature: {signature}" for signature in self.signatures])

    def _measure(self, name: str) -> Measure:
        return next(measure for measure in self.measures if measure.name == name)

    def _place(self, by: str, label: str) -> tuple[object, ...]:
        """What the user has named comes first, then the baseline, then runs and levels in their order."""
        order = list(map(canonical, self.orders.get(by) or self.grouping.order_of(by)))
        place = order.index(canonical(label)) if canonical(label) in order else len(order)
        return self.style.place(label), (by, label) != (self.system, self.baseline), place, natural(label)

    def _order(self, column: _Column) -> tuple[object, ...]:
        """The macro figures come last."""
        group, rubric, metric = column
        measure = self._measure(rubric)
        return (
            not group,
            [self._place(by, label) for by, label in zip(self.grouping.by, group, strict=False)],
            self.style.place(f"{rubric}:{metric}", rubric, metric),
            self.measures.index(measure),
            measure.metrics.index(measure.metric(metric)),
        )

    def _heading(self, measure: Measure, metric: Metric) -> str:
        name = self.style.names.get(measure.name)
        if name is None or len(measure.metrics) > 1:
            name = f"{name or measure.name} {self.style.name(metric.name)}"
        return self.style.heading(measure, metric, name) + ARROWS[measure.better_of(metric)]

    def _above(self, group: tuple[str, ...]) -> str:
        labels = (
            self.style.names.get(label)
            or (f"{self.style.name(by)} {label}" if label.isdigit() else group_label(label))
            for by, label in zip(self.grouping.by, group, strict=False)
        )
        return ", ".join(labels) or ("macro" if self.grouping.macro else "")

    def _grid(self, mark: str) -> Grid:
        cells: dict[_Column, dict[str, Json]] = {}
        for cell in self.rows:
            system, *group = cell["group"].values()
            cells.setdefault((tuple(group), cell["rubric"], cell["metric"]), {})[system] = cell
        columns = sorted(cells, key=self._order)
        systems = sorted(
            {system for own in cells.values() for system in own},
            key=lambda system: self._place(self.system, system),
        )
        headings = [self._heading(m := self._measure(rubric), m.metric(name)) for _, rubric, name in columns]
        grid = Grid(self._title(), [self.style.name(self.system), *headings], [])
        grid.above = ["", *(self._above(group) for group, _, _ in columns)]
        best = [{self._value(r, True) for r in cells[column].values() if r["best"]} for column in columns]
        for system in systems:
            own = [cells[column].get(system) for column in columns]
            for place, row in enumerate(own):
                if row and self._value(row, True) in best[place]:  # a reader cannot see a smaller lead
                    grid.bold.add((len(grid.rows), place + 1))
            compact = self.compact or self.baseline is not None
            grid.rows.append([self.style.name(system), *(self._value(row, compact) for row in own)])
            if self.baseline is not None and system != self.baseline:
                grid.minor.add(len(grid.rows))
                grid.rows.append(["Δ", *map(self._difference, own)])
        grid.notes = [*([f"{mark} marks the best in each column."] if grid.bold else []), *self._notes()]
        return grid

    def _value(self, row: Row | None, compact: bool) -> str:
        return self.style.figure(row, self._measure(row["rubric"]), compact) if row else number(None, 0)

    def _difference(self, row: Row | None) -> str:
        if not row or "difference" not in row:
            return number(None, 0)
        gap = row["difference"] | {"metric": row["metric"], "difference": row["difference"]["value"]}
        return self.style.figure(gap, self._measure(row["rubric"]), self.compact, "difference")

    def _title(self) -> str:
        by = " and ".join(map(self.style.name, (self.system, *self.grouping.by)))
        intervals = "" if self.compact or self.baseline is not None else ", with 95% intervals"
        return f"Scores by {by}{intervals}" + (f" ({STUB_LABEL})" if self.stubbed else "")

    def _notes(self) -> Iterator[str]:
        if self.baseline is not None:
            interval = "" if self.compact else ", with its 95% interval"
            yield f"Δ is the paired difference from {self.style.name(self.baseline)}{interval}."
        if self.seeds > 1:
            yield f"Each question's scores are first averaged over its seeds (up to {self.seeds})."
        if self.grouping.macro:
            yield f"Macro figures weigh each {self.style.name(self.grouping.macro)} equally."
        differences = [(row, row["difference"]) for row in self.rows if "difference" in row]
        if any(gap["pairs"] < max(row["questions"], gap["baseline_questions"]) for row, gap in differences):
            yield "Δ uses only the questions that both have a score for."
        cells = [row for row in self.rows if len(row["group"]) > len(self.grouping.by)]  # no macro figures
        yield from self._unequal(cells)
        for measure in self.measures:
            own = [row for row in cells if row["rubric"] == measure.name]
            yield from self._left_out(measure, [r for r in own if r["metric"] == measure.metrics[0].name])
            yield from remarks(own, measure)
        yield from gaps(
            [
                *self.rows,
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
                {"group": {self.style.name(by): self.style.name(row["group"][by]) for by in self.grouping.by}}
                for row in rows.values()
            ]
            place = f" of {groups_named(groups)}" if self.grouping.by else ""
            yield f"{self.style.name(system)} has {every - missing:,} of the {every:,} questions{place}."

    def _left_out(self, measure: Measure, rows: Sequence[Row]) -> Iterator[str]:
        for kind in ("failed", "skipped"):
            counts: Counter[str] = Counter()
            for row in rows:
                counts[self.style.name(row["group"][self.system])] += row[kind]
            if listed := ", ".join(f"{count:,} of {name}" for name, count in counts.items() if count):
                yield f"{self.style.name(measure.name)} leaves out {kind} judgments: {listed}."
