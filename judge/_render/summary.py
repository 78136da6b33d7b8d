"""A run's summary, laid out as tables, and the parts that other tables share with it."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from judge._core import FLAG_TRUE, RATE, FlagRule, Measure, Metric
from judge._core.errors import printable
from judge._core.rows import Row
from judge._core.text import STUB_LABEL, counted, excerpt, group_label, number
from judge._render.grid import Grid
from judge._render.result import Result
from judge._render.style import Style
from judge._scores.gates import Check
from judge._scores.scores import in_order
from judge._scores.summary import Summary

R = TypeVar("R", bound=Row)
_WIDEST = 3
"""Metrics that fit side by side. More than that go one to a line."""
_MOST_ACROSS = 16
_NAMED_GROUPS = 4


def figure(row: Row, measure: Measure) -> str:
    """A row's figure and interval, in the plain style."""
    return Style().figure(row, measure)


def group_cells(group: dict[str, str], by: Sequence[str]) -> list[str]:
    """The cells that name a row's group."""
    return [group_label(group[name]) for name in by] if group else ["all"] * max(1, len(by))


def groups_named(rows: Sequence[Row]) -> str:
    """The groups that a note is about: the first few, and how many more."""
    names = [
        ", ".join(f"{field} {excerpt(group_label(value))}" for field, value in row["group"].items())
        or "the whole"
        for row in rows
    ]
    names = list(dict.fromkeys(names))
    rest = len(names) - _NAMED_GROUPS
    return " and ".join(names[:_NAMED_GROUPS]) + (f" and {rest:,} more" if rest > 0 else "")


def _directions(measure: Measure, metrics: Sequence[Metric]) -> list[str]:
    """Which way is better: first for the measure as a whole, and then for each metric that differs."""
    names: dict[str | None, list[str]] = {}
    for metric in metrics:
        names.setdefault(measure.better_of(metric), []).append(metric.name)
    usual = next(iter(names)) if len(names) == 1 else measure.better
    said = [f"{usual} is better"] if usual and usual in names else []
    others = (way for way in ("lower", "higher", None) if way in names and way != usual)
    return said + [f"{way or 'neither'} is better for {_listing(names[way])}" for way in others]


def _listing(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def title(measure: Measure, name: str | None = None, *, metric: Metric | None = None) -> str:
    """A measure's name, and which way is better. With `metric`, for a table of that one alone."""
    name, notes = name or measure.brief, _directions(measure, [metric] if metric else measure.metrics)
    if measure.is_stub:
        notes.append(STUB_LABEL)
    return f"{name} ({'; '.join(notes)})" if notes else name


def mean_is_rate(measure: Measure, rows: Sequence[Row], keys: Sequence[str] = ("value",)) -> bool:
    """True for scores of 0 or 1. Their mean is then left out, since the rate has the better interval."""
    means, rates = (
        [row[key] for row in rows if row["metric"] == name for key in keys] for name in ("mean", "rate")
    )
    return means == rates and measure.scale in (None, (0, 1))


def without_repeated_mean(measure: Measure, rows: list[R], keys: Sequence[str] = ("value",)) -> list[R]:
    """`keys` are those that hold a row's figures."""
    return [row for row in rows if row["metric"] != "mean"] if mean_is_rate(measure, rows, keys) else rows


def gaps(rows: Sequence[Row]) -> list[str]:
    """A note on why some figures or intervals are missing, if any are."""
    noted: dict[tuple[str, str], list[Row]] = {}
    for row in (row for row in rows if "note" in row):
        noted.setdefault((row["metric"], row["note"]), []).append(row)
    missing: dict[str, list[str]] = {}
    for (metric, note), own in noted.items():
        everywhere = len(own) == sum(row["metric"] == metric for row in rows)
        named = "" if everywhere or not any(row["group"] for row in rows) else f" ({groups_named(own)})"
        missing.setdefault(f"{named}: {note}", []).append(metric)
    said = "; ".join(", ".join(metrics) + why for why, metrics in missing.items())
    return [f"Note: {said}."] if said else []


def remarks(rows: Sequence[Row], measure: Measure) -> list[str]:
    """What the official figures did with unreadable replies, and the measure's own notes.

    No record may be in two of the rows of one metric.
    """
    counts: Counter[str] = Counter()
    for row in rows:
        counts[row["metric"]] += row.get("unreadable", 0)
    count = max(counts.values(), default=0)
    replies = counted(count, "unreadable reply is", "unreadable replies are")
    said = (
        f"In the official figures, {replies} {measure.unreadable}, as in the paper. The other figures "
        "leave failed records out."
    )
    return [said, *measure.notes] if count else list(measure.notes)


def opening(summary: Summary, systems: int = 1) -> Iterator[str]:
    """A plain sentence for each measure: how many answers it flagged, or else its first figure.

    A panel's judges each get one too, and so does each system of a benchmark, or of a run that is grouped by system.
    """
    if summary.grouping.macro:  # its rate is no count over n
        return
    each_system = summary.pooling["rows"] if summary.pooling else []
    if not each_system and (
        summary.pooling or summary.grouping.by == ("system",)
    ):  # the groups are the systems
        each_system = [row for row in summary.rows if row["group"]]
    for measure in summary.measures:
        rows = [row for row in each_system if row["rubric"] == measure.name]
        rows = rows or [row for row in summary.overall if row["rubric"] == measure.name]
        metric = min(measure.metrics, key=lambda each: (not each.official, each.numbers != RATE.numbers))
        yield from (_sentence(measure, metric, row, systems) for row in rows if row["metric"] == metric.name)


def _sentence(measure: Measure, metric: Metric, row: Row, systems: int) -> str:
    whose = "".join(f" of {excerpt(group_label(name))}" for name in row["group"].values())
    if not whose and systems > 1 and measure.role != "preference":
        whose = f" of {systems:,} systems"
    answers = counted(row["n"], "pair" if measure.role == "preference" else "answer") + whose
    if row["value"] is not None and metric.numbers == RATE.numbers and not metric.official:
        count = round(row["value"] * row["n"])
        said = (
            f"{count:,} of {answers} {'was' if 1 in (count, row['n']) else 'were'} flagged by {measure.brief}"
        )
        is_plain = measure.words[1] in ("flagged", "yes") if measure.words else True
        if not (is_plain and measure.flag_rule in (FLAG_TRUE, FlagRule(">", 0), None)):
            said += f", for {measure.flag_means}"
    else:
        value = "unknown" if row["value"] is None else number(row["value"], measure.digits_of(metric))
        said = f"{measure.brief}: {metric.name} is {value}, over {answers}"
    missing = {"failed": row["failed"], "skipped": row["skipped"]}
    said += "".join(f"; {count:,} more {how}" for how, count in missing.items() if count)
    return printable(f"{said} ({STUB_LABEL})." if measure.is_stub else f"{said}.")


@dataclass(frozen=True)
class SummaryTables:
    """A summary in a style."""

    summary: Summary
    style: Style = field(default_factory=Style)

    def result(self, checks: Sequence[Check] = (), page: Callable[[], str] | None = None) -> Result:
        """As a command gives it."""
        summary, details = self.summary, dict(self.summary.details)
        if notes := {measure.name: list(measure.notes) for measure in summary.measures if measure.notes}:
            details["notes"] = notes
        if summary.pooling:
            details["pooling"] = summary.pooling
        footer = [*summary.findings, f"Signature: {summary.signature}"]
        return Result(summary.rows, self.grids, footer, details=details, checks=checks, page=page)

    def grids(self) -> list[Grid]:
        """A table for each measure, or for each of its metrics where two fields are crossed."""
        grids: list[Grid] = []
        for measure in sorted(self.summary.measures, key=lambda measure: self.style.place(measure.name)):
            own = without_repeated_mean(measure, self._of(measure, self.summary.rows))
            across = {row["group"][self.summary.grouping.by[-1]] for row in own if row["group"]}
            if "margins" in self.summary.details and len(across) <= _MOST_ACROSS:
                labels = in_order(across, self.summary.grouping.order_of(self.summary.grouping.by[-1]))
                grids += self._crossed(measure, own, sorted(labels, key=self.style.place))
                down = self.summary.grouping.by[:-1]
            else:
                grids.append(self._listed(measure, sorted(own, key=lambda row: not row["group"])))
                down = ()
            self._add_systems(grids, measure, own, down)
            grids[-1].notes += remarks(self._of(measure, self.summary.overall), measure)
            if spread := self._of(measure, self.summary.details.get("distribution", ())):
                grids.append(self._spread(measure, spread))
        return grids

    def _add_systems(
        self, grids: list[Grid], measure: Measure, shown: Sequence[Row], down: tuple[str, ...]
    ) -> None:
        """Marks a benchmark's pooled figures, and adds each system's own. `down` is a crossed table's fields."""
        if not self.summary.pooling or measure.name not in self.summary.pooling["rubrics"]:
            return
        metrics = {row["metric"] for row in shown}
        each = [row for row in self._each_system(measure) if row["metric"] in metrics]
        by = tuple(each[0]["group"]) if each else ()
        if not (by and set(by) <= set(down)):  # else no figure that is shown spans systems
            grids[-1].notes.insert(0, self.summary.pooling["note"])
        if by and by != down:  # else the last column has these
            apart = replace(
                self.summary,
                rows=[],
                each_run=(),
                pooling=None,
                grouping=replace(self.summary.grouping, by=by),
            )
            grids.append(replace(self, summary=apart)._listed(measure, each))

    def _each_system(self, measure: Measure) -> list[Row]:
        return self._of(measure, self.summary.pooling["rows"]) if self.summary.pooling else []

    def _of(self, measure: Measure, rows: Sequence[Row]) -> list[Row]:
        """The measure's rows, with the groups that the user has named first."""
        own = [row for row in rows if row["rubric"] == measure.name]
        if not self.style.names:
            return own
        labels = [list(row["group"].values()) for row in own]
        ranks: dict[tuple[str, ...], int] = {}  # a group that is not named keeps its place
        places = [
            [
                (self.style.place(x), ranks.setdefault(tuple(group[: n + 1]), len(ranks)))
                for n, x in enumerate(group)
            ]
            for group in labels
        ]
        return [own[n] for n in sorted(range(len(own)), key=places.__getitem__)]

    def _title(self, measure: Measure, metric: Metric | None = None) -> str:
        return title(measure, self.style.measure(measure), metric=metric)

    def _heading(self, measure: Measure, metric: str) -> str:
        return self.style.heading(measure, measure.metric(metric), self.style.name(metric))

    def _cells(self, group: dict[str, str], by: Sequence[str]) -> list[str]:
        return group_cells({name: self.style.name(label) for name, label in group.items()}, by)

    def _labels(self, group: dict[str, str], by: Sequence[str]) -> list[str]:
        return (
            ["macro"] * max(1, len(by))
            if self.summary.grouping.macro and not group
            else self._cells(group, by)
        )

    def _listed(self, measure: Measure, rows: Sequence[Row]) -> Grid:
        """A line for each group."""
        cells = [list(own) for _, own in itertools.groupby(rows, key=lambda row: row["group"])]
        counts = ["n", "failed", *(name for name in ("skipped", "fallback") if any(r[name] for r in rows))]
        by, suffix = (
            list(map(self.style.name, self.summary.grouping.by)) or [""],
            "" if self.style.compact else " [95% CI]",
        )

        def line(own: Sequence[Row], *named: str) -> list[str]:
            counted = (f"{own[0][name]:,}" for name in counts)
            shown = (self.style.figure(row, measure) for row in own)
            return [*self._labels(own[0]["group"], self.summary.grouping.by), *named, *counted, *shown]

        if len(cells[0]) <= _WIDEST or self.style.compact:
            header = [*by, *counts, *(self._heading(measure, row["metric"]) + suffix for row in cells[0])]
            lines = [line(cell) for cell in cells]
        else:
            by.append("metric")
            header = [*by, *counts, f"value{suffix}"]
            lines = [line([row], self._heading(measure, row["metric"])) for row in rows]
        return Grid(self._title(measure), header, lines, len(by), self._bounds(measure, rows) + gaps(rows))

    def _crossed(self, measure: Measure, rows: Sequence[Row], across: list[str]) -> Iterator[Grid]:
        """The papers' layout, a table for each metric: the last field across, and the others down."""
        *down, last = self.summary.grouping.by
        margins = [row for row in self._of(measure, self.summary.details["margins"]) if row["group"]]
        whole = "macro" if self.summary.grouping.macro else "all"
        for metric in map(measure.metric, dict.fromkeys(row["metric"] for row in rows)):
            cells = {tuple(row["group"].values()): row for row in rows if row["metric"] == metric.name}
            lines = []
            for margin in (row for row in margins if row["metric"] == metric.name):
                found = [*(cells.get((*margin["group"].values(), label)) for label in across), margin]
                shown = (self._counted(row, measure) if row else "" for row in found)
                lines.append([*self._cells(margin["group"], down), *shown, f"{margin['n']:,}"])
            named = map(self.style.name, across)
            labels = (f"{self.style.name(last)} {x}" if x.isdigit() else group_label(x) for x in named)
            header = [*map(self.style.name, down), *labels, whole, "n"]
            heading = f"{self._title(measure, metric)}: {self._heading(measure, metric.name)}"
            heading += "" if self.style.compact else " [95% CI]"
            own = list(cells.values())
            yield Grid(heading, header, lines, len(down), self._bounds(measure, own) + gaps(own))

    def _counted(self, row: Row, measure: Measure) -> str:
        missing = ", ".join(
            f"{row[name]:,} {name}" for name in ("failed", "skipped", "fallback") if row[name]
        )
        return self.style.figure(row, measure) + (f" ({missing})" if missing else "")

    def _spread(self, measure: Measure, rows: Sequence[Row]) -> Grid:
        by = self.summary.grouping.by
        lines = [
            [*self._cells(row["group"], by), *(f"{count:,}" for count in (*row["counts"], row["failed"]))]
            for row in sorted(rows, key=lambda row: not row["group"])
        ]
        header = [*map(self.style.name, by or [""]), *rows[0]["bins"], "failed"]
        return Grid(f"{self._title(measure)}: records at each score", header, lines, max(1, len(by)))

    def _bounds(self, measure: Measure, shown: Sequence[Row]) -> list[str]:
        """How far the missing scores could have moved the overall figures of the metrics that are shown."""
        notes, metrics = [], {row["metric"] for row in shown}
        for row in self._each_system(measure) or self._of(measure, self.summary.overall):
            if "bounds" in row and row["metric"] in metrics:
                digits = measure.digits_of(measure.metric(row["metric"]))
                low, high = (number(end, digits) for end in row["bounds"])
                what = row["metric"] + "".join(f" of {self.style.name(run)}" for run in row["group"].values())
                notes.append(
                    f"Whatever the missing scores would have been, the overall {what} is {low} to {high}."
                )
        return notes
