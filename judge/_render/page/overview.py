"""Everything on the page but the records: headline figures, notes, charts and tables."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from judge._core import Measure
from judge._core.errors import printable
from judge._core.measure import SIGNS
from judge._core.rows import SummaryRow
from judge._core.text import STUB_LABEL, number
from judge._json import Json
from judge._render.charts.data import COLOURS, charts, leading, rows_by_measure, short, shown_metrics
from judge._render.grid import Grid
from judge._render.page.rendering import fill
from judge._render.page.size import embedded
from judge._render.style import Style, meaning
from judge._render.summary import SummaryTables, figure
from judge._scores.columns import Columns
from judge._scores.scores import Scores
from judge._scores.summary import Summary

_MOST_BYTES = 2_000_000
_MOST_ROWS = 4_000
_MOST_GROUPS = 600
_MOST_NOTES = 40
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


class _Card(NamedTuple):
    name: str
    run: str
    """Blank, unless several runs are kept apart."""
    about: str
    stubbed: bool
    rems: int
    """Its preferred width."""
    stats: list[tuple[str, str, str, str]]
    """A metric, its value, its interval or why it has none, and its meaning."""
    counts: dict[str, int]
    notes: list[str]


class _Table(NamedTuple):
    label: str
    caption: str
    header: list[tuple[str, str]]
    """The side that each column aligns to, and its name."""
    rows: list[list[tuple[str, str, str]]]
    """Each cell's side, text and interval."""
    notes: list[str]


def overview(tables: SummaryTables, scores: Scores, warnings: Sequence[str]) -> Overview:
    """Shows as many of the groups as fit the page."""
    summary = tables.summary
    own = rows_by_measure(summary)
    leaders = leading(summary.measures)
    judges = [measure for measure in summary.measures if measure not in leaders]
    wholes: dict[str, list[SummaryRow]] = {}
    for row in summary.overall:
        wholes.setdefault("".join(row["group"].values()), []).append(row)
    cards = [
        _card(columns, summary, run, rows)
        for columns in scores.columns
        if columns.measure in leaders
        for run, rows in wholes.items()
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
            cards=cards,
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
    leaders = leading(summary.measures)
    measures = [
        {
            "name": measure.name,
            "brief": short(measure.brief),
            "rubric": measure.rubric,
            "judge": measure.judge,
            "digits": measure.digits,
            "question": short(measure.question, 2_000),
            "flag_means": short(measure.flag_means, 200),
            "rule": measure.flag_rule and asdict(measure.flag_rule),
            "wrong": measure.wrong and asdict(measure.wrong),
            "words": measure.words,
            "outcomes": measure.outcomes,
            "leads": measure in leaders,
            "caution": STUB_LABEL if measure.is_stub else None,
        }
        for measure in summary.measures
    ]
    by = [short(name) for name in summary.grouping.by]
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


def _card(columns: Columns, summary: Summary, run: str, whole: Sequence[SummaryRow]) -> _Card:
    """`whole` holds every measure's overall rows in that run."""
    measure = columns.measure
    rows = [row for row in whole if row["rubric"] == measure.name]
    overall = {row["metric"]: row for row in rows}
    stats, bounds = [], []
    for metric in shown_metrics(measure, [row for row in summary.rows if row["rubric"] == measure.name]):
        row, name = overall[metric.name], short(metric.name, 200)
        value, _, interval = figure(row, measure).partition(" ")
        stats.append((name, value, short(interval or row.get("note", ""), 200), meaning(measure, metric)))
        if "bounds" in row:
            low, high = (number(end, measure.digits_of(metric)) for end in row["bounds"])
            bounds.append(f"{name} {low} to {high}")

    counts = {"scored": rows[0]["n"], "failed": rows[0]["failed"]}
    counts |= {status: rows[0][status] for status in ("skipped", "fallback") if rows[0][status]}

    notes = [f"Whatever the missing scores would have been: {'; '.join(bounds)}."] if bounds else []
    notes += _flags_by_count(columns)
    if summary.pooling and measure.name in summary.pooling["rubrics"]:
        notes.insert(0, "These figures pool several systems. The tables below give each one's own.")
    for member in summary.measures:
        if member.rubric == measure.name and member.judge:
            first = next(row for row in whole if row["rubric"] == member.name)
            shown = f"{first['metric']} {figure(first, member)}, {first['failed']:,} failed"
            notes.append(f"{short(member.judge, 200)}: {shown}")
    rems = 4 + 12 * min(len(stats), 8)
    about = measure.question if measure.flag_rule or measure.wrong else measure.about
    return _Card(measure.brief, run, about, measure.is_stub, rems, stats, counts, notes)
