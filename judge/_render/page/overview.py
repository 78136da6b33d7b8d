"""Everything on the page but the records: headline figures, notes, charts and tables."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from judge._core import Measure
from judge._core.errors import printable
from judge._core.measure import SIGNS
from judge._core.text import counted, number, p_value
from judge._json import Json
from judge._render.charts.data import COLOURS, charts, label, leading, rows_by_measure, short, shown_metrics
from judge._render.grid import Grid
from judge._render.page import described, embedded, fill
from judge._render.page.systems import Systems
from judge._render.style import Style, meaning
from judge._render.summary import SummaryTables, figure, opening, remarks
from judge._scores.columns import Columns
from judge._scores.differences import DifferenceRow
from judge._scores.scores import SYSTEMS, Scores
from judge._scores.summary import Summary

_MOST_BYTES = 2_000_000
_MOST_ROWS = 4_000
_MOST_GROUPS = 600
_MOST_NOTES = 40
_CLEAR = 0.05
"""Below this p, a system is called better."""
_WITH_INTERVAL = re.compile(r"(.*) (\[-?[0-9.]+, -?[0-9.]+\](?: \([0-9a-z, ]+\))?)")


class Overview(NamedTuple):
    """The upper part of the page."""

    html: Markup
    run: bytes
    """JSON for the scripts: the measures and the charts."""

    @property
    def size(self) -> int:
        """In bytes."""
        return len(self.html.encode(errors="replace")) + len(self.run)


class _Stat(NamedTuple):
    metric: str
    figures: list[tuple[str, str, str]]
    """Each system, its value, and its interval or why it has none."""
    verdicts: list[tuple[str, str]]
    """Which of two systems is better, and the difference that says so."""
    meaning: str


class _Card(NamedTuple):
    measure: Measure
    title: str
    about: str
    stats: list[_Stat]
    counts: dict[str, dict[str, int]]
    """Of each system."""
    notes: list[str]


class _Table(NamedTuple):
    label: str
    caption: str
    header: list[tuple[str, str]]
    """The side that each column aligns to, and its name."""
    rows: list[list[tuple[str, str, str]]]
    """Each cell's side, text and interval."""
    notes: list[str]


def overview(tables: SummaryTables, scores: Scores, systems: Systems, warnings: Sequence[str]) -> Overview:
    """Shows as many of the groups as fit the page."""
    summary = tables.summary
    own = rows_by_measure(summary)
    leaders = leading(summary.measures)
    judges = [measure for measure in summary.measures if measure not in leaders]
    cards = [
        _card(columns, scores, summary, systems) for columns in scores.columns if columns.measure in leaders
    ]
    pooled = 0 if summary.each_run else 1
    all_groups = max(len(own[m.name]) // len(m.metrics) - pooled for m in summary.measures)
    groups = min(_MOST_GROUPS, _MOST_ROWS // sum(len(m.metrics) for m in summary.measures))
    while True:
        shown = summary
        if groups < all_groups:
            rows = [
                row for m in summary.measures for row in own[m.name][: (groups + pooled) * len(m.metrics)]
            ]
            shown = replace(summary, rows=rows, details={})
        html = fill(
            "overview.html",
            stubbed=any(measure.is_stub for measure in summary.measures),
            opening=list(opening(summary)) if len(systems.figures) == 1 else [],
            cards=cards,
            systems=systems.notes,
            warnings=_first_notes(warnings),
            findings=_first_notes(summary.findings),
            groups=groups,
            all_groups=all_groups,
            tables=_tables(shown, leaders, tables.style),
            judges_tables=_tables(shown, judges, tables.style) if judges else None,
        )
        found = Overview(html, embedded(_for_scripts(shown, scores)))
        if found.size <= _MOST_BYTES or not groups:
            return found
        groups //= 2


def _for_scripts(summary: Summary, scores: Scores) -> Json:
    by, measures = [short(name) for name in summary.grouping.by], described(summary.measures)
    return {"by": by, "measures": measures, "colours": COLOURS, "charts": charts(summary, scores)}


def _first_notes(notes: Sequence[str]) -> list[str]:
    first = list(notes[:_MOST_NOTES])
    if len(notes) > _MOST_NOTES:
        first.append(f"… and {len(notes) - _MOST_NOTES:,} more.")
    return first


def _tables(summary: Summary, measures: list[Measure], style: Style) -> Markup:
    grids = SummaryTables(replace(summary, measures=measures), style).grids()
    return fill("tables.html", tables=[_table(grid) for grid in grids])


def _table(grid: Grid) -> _Table:
    header, *rows = grid.cells(lambda cell: short(cell, 120))
    return _Table(
        label=short(grid.title, 200),
        caption=printable(grid.title),
        header=[(grid.side(place), name) for place, name in enumerate(header)],
        rows=[[(grid.side(place), *_apart(cell)) for place, cell in enumerate(row)] for row in rows],
        notes=[short(note, 2_000) for note in grid.notes[:_MOST_NOTES]],
    )


def _apart(cell: str) -> tuple[str, str]:
    """A cell's figure, and any interval after it, which is set smaller."""
    match = _WITH_INTERVAL.fullmatch(cell)
    return (match[1], match[2]) if match else (cell, "")


def _flags_by_count(columns: Columns) -> list[str]:
    """A note, if split votes give a flag that the rule would not give to their mean."""
    rule, rows = columns.measure.flag_rule, np.flatnonzero(columns.split)
    if rule is None:
        return []
    values, flags = columns.number("value", rows), columns.number("flag", rows)
    by_mean = SIGNS[rule.sign](values, rule.limit)
    examples = [
        f"{round(float(values[odd][0]), 2):g} {verb}"
        for odd, verb in (((flags == 1) & ~by_mean, "is flagged"), ((flags == 0) & by_mean, "is not flagged"))
        if odd.any()
    ]
    said = "A score is the mean of its votes, but its flag goes by how many of them are flagged. So here a score of"
    return [f"{said} {', and one of '.join(examples)}."] if examples else []


def _verdict(row: DifferenceRow, measure: Measure) -> tuple[str, str]:
    ours, theirs, p = label(row["system"], 200), label(row["baseline"], 200), row["p_holm"]
    said = (
        f"{ours} − {theirs}: {Style().figure(row, measure, 'difference')} in {counted(row['pairs'], 'pair')}"
    )
    if p is None or row["difference"] is None:
        return "No test.", f"{said}; {row.get('note', 'there are too few')}"
    said += f", p{'' if p < 0.001 else '='}{p_value(p)}"
    if p >= _CLEAR:
        return f"No clear difference between {theirs} and {ours}.", said
    better = measure.better_of(measure.metric(row["metric"]))
    first, second = (ours, theirs) if (row["difference"] < 0) == (better == "lower") else (theirs, ours)
    return f"{first} is {'better' if better else 'higher'} than {second}.", said


def _card(columns: Columns, scores: Scores, summary: Summary, systems: Systems) -> _Card:
    measure, notes = columns.measure, []
    own = {
        name: {row["metric"]: row for row in rows if row["rubric"] == measure.name}
        for name, rows in systems.figures.items()
    }
    everyones = [row for rows in own.values() for row in rows.values()]
    metrics = shown_metrics(measure, [*everyones, *rows_by_measure(summary)[measure.name]])
    stats = []
    for metric in metrics:
        figures = []
        for name, rows in own.items():
            value, _, interval = figure(rows[metric.name], measure).partition(" ")
            figures.append((name, value, interval or rows[metric.name].get("note", "")))
        tests = (r for r in systems.differences if (r["rubric"], r["metric"]) == (measure.name, metric.name))
        stats.append(
            _Stat(metric.name, figures, [_verdict(r, measure) for r in tests], meaning(measure, metric))
        )

    counts = {}
    for name, rows in own.items():
        first, whose = rows[metrics[0].name], f" of {name}" if name else ""
        counts[name] = {"scored": first["n"], "failed": first["failed"]}
        counts[name] |= {status: first[status] for status in ("skipped", "fallback") if first[status]}
        bounds = [
            f"{metric.name} {' to '.join(number(end, measure.digits_of(metric)) for end in ends)}"
            for metric in metrics
            if (ends := rows[metric.name].get("bounds"))
        ]
        notes += [f"Whatever the missing scores{whose} would have been: {'; '.join(bounds)}."] * bool(bounds)
        for member in (each for each in summary.measures if each.rubric == measure.name and each.judge):
            row = next(row for row in systems.figures[name] if row["rubric"] == member.name)
            notes.append(
                f"{member.judge}: {row['metric']}{whose} {figure(row, member)}, {row['failed']:,} failed"
            )
    notes += _flags_by_count(columns) + remarks(everyones, measure)
    about = measure.question if measure.flag_rule or measure.wrong else measure.about
    pair = [label(name) for field in SYSTEMS for name in scores.labels(field) if name]
    is_one_pair = measure.role == "preference" and len(pair) == 2 and not scores.system_fields
    title = f"{measure.brief}: {' against '.join(pair)}" if is_one_pair else measure.brief
    return _Card(measure, title, about, stats, counts, notes)
