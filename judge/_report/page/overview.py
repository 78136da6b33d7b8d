"""Everything on the page but the records: headline figures, notes, charts and tables."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from dataclasses import replace

from judge._core import Measure
from judge._json import Json
from judge._report.charts.data import (
    COLOURS,
    brief_names,
    charts,
    leading,
    rows_by_measure,
    short,
    shown_metrics,
)
from judge._report.figures import STUB_LABEL, Figures, figure
from judge._report.grid import Grid, render
from judge._report.page.records import Chosen
from judge._report.page.size import embedded
from judge._report.text import cost_line, number
from judge._stats.table import Table

_MOST_BYTES = 2_000_000
_MOST_ROWS = 4_000
_MOST_GROUPS = 600
_MOST_NOTES = 40
_INTERVAL = re.compile(r" (\[-?[0-9.]+, -?[0-9.]+\](?: \([0-9a-z, ]+\))?)</td>")


def _text(text: str, most: int = 200) -> str:
    return html.escape(short(text, most))


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size(parts: dict[str, str]) -> int:
    return sum(len(part.encode()) for part in parts.values())


def parts(figures: Figures, table: Table, manifest: Json) -> dict[str, str]:
    """The pieces that `page.html` names."""
    own = rows_by_measure(figures)
    names = [source["name"].replace("\\", "/").rpartition("/")[2] for source in manifest["inputs"]]
    by = [short(name) for name in figures.grouping.by]
    facts = [_count(table.size, "record"), *([f"by {' and '.join(by)}"] if by else [])]
    if figures.grouping.macro:
        facts.append(f"macro means over {figures.grouping.macro}")
    if started := manifest.get("started"):
        facts.append(f"{started[:16].replace('T', ' ')} UTC")
    cost = cost_line(manifest["cost"]) if manifest.get("cost") else None
    fixed = {
        "title": _text(", ".join(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3)),
        "facts": " · ".join(map(_text, facts)),
        "caution": f'<p class="caution">{STUB_LABEL}</p>' if figures.stubbed else "",
        "cards": "".join(_card(m, figures, own) for m in leading(figures.measures)),
        "warnings": _notes("Warnings", manifest.get("warnings", ())),
        "findings": _notes("Findings", figures.findings),
        "signature": _text(figures.signature, 20_000),
        "cost": f"<p>{_text(cost, 2_000)}</p>" if cost else "",
    }
    brief, leaders = brief_names(figures.measures), leading(figures.measures)
    measures = [
        {"name": m.name, "brief": brief[m.name], "rubric": m.rubric, "judge": m.judge, "digits": m.digits}
        | {"leads": m in leaders, "caution": STUB_LABEL if m.name in figures.stubbed else None}
        for m in figures.measures
    ]
    total = max(len(own[m.name]) // len(m.metrics) - 1 for m in figures.measures)
    groups = min(_MOST_GROUPS, _MOST_ROWS // sum(len(m.metrics) for m in figures.measures))
    while True:
        fewer, note = figures, ""
        if total > groups:
            rows = [row for m in figures.measures for row in own[m.name][: (groups + 1) * len(m.metrics)]]
            fewer = replace(figures, rows=rows, details={})
            note = (
                f'<p class="note">Charts and tables draw on the first {groups:,} of {total:,} groups. '
                "<code>judge report RUN --format csv</code> gives them all.</p>"
            )
        run = {"by": by, "measures": measures, "colours": COLOURS, "charts": charts(fewer, table)}
        found = {"run": embedded(run).decode(), "tables": _tables(fewer), "groups": note}
        if size(found) <= _MOST_BYTES or not groups:
            return fixed | found
        groups //= 2


def _tables(figures: Figures) -> str:
    """The tables of a panel's judges start folded away."""
    leaders = leading(figures.measures)
    pooled, each = (
        "".join(map(_table, replace(figures, measures=measures).grids()))
        for measures in (leaders, [m for m in figures.measures if m not in leaders])
    )
    folded = f'<details><summary>Each judge of the panel</summary><div class="tables">{each}</div></details>'
    return f'<div class="tables">{pooled}</div>{folded * bool(each)}'


def _table(grid: Grid) -> str:
    header, *rows = grid.cells(lambda cell: short(cell, 120))
    notes = [short(note, 2_000) for note in grid.notes[:_MOST_NOTES]]
    drawn = render([replace(grid, header=header, rows=rows, notes=notes)], "html")
    drawn = _INTERVAL.sub(r" <small>\1</small></td>", drawn)
    return (
        f'<div class="panel table" tabindex="0" role="group" aria-label="{_text(grid.title)}">{drawn}</div>'
    )


def _notes(heading: str, notes: Sequence[str]) -> str:
    if not notes:
        return ""
    more = [f"… and {len(notes) - _MOST_NOTES:,} more."] * (len(notes) > _MOST_NOTES)
    items = "".join(f"<li>{_text(note, 1_500)}</li>" for note in (*notes[:_MOST_NOTES], *more))
    return f'<div class="panel notes {heading.lower()}"><h2>{heading}</h2><ul>{items}</ul></div>'


def _panel(measure: Measure, figures: Figures, own: dict[str, list[Json]]) -> str:
    """Each judge's first figure."""
    firsts = [(m, own[m.name][0]) for m in figures.measures if m.rubric == measure.name and m.judge]
    return "".join(
        f'<p class="note">{_text(m.judge or "")}: {row["metric"]} {figure(row, m)}, {row["failed"]:,} failed</p>'
        for m, row in firsts
    )


def _card(measure: Measure, figures: Figures, own: dict[str, list[Json]]) -> str:
    rows, stubbed = own[measure.name], measure.name in figures.stubbed
    overall = {row["metric"]: row for row in rows[: len(measure.metrics)]}
    stats, remarks = [], []
    for metric in shown_metrics(measure, rows):
        row = overall[metric.name]
        value, _, interval = figure(row, measure).partition(" ")
        below = interval or row.get("note", "")
        stats.append(f"<div><dt>{_text(metric.name)}</dt><dd><b>{value}</b>{_text(below)}</dd></div>")
        if "bounds" in row:
            low, high = (number(end, measure.digits_of(metric)) for end in row["bounds"])
            remarks.append(f"{_text(metric.name)} {low} to {high}")
    counts = [f"<span>{rows[0]['n']:,} scored</span>"]
    for status in ("failed", "skipped", "fallback"):
        if count := rows[0][status]:
            target = f'data-status="{status}" data-measure="{html.escape(measure.name)}"'
            counts.append(f'<button class="pill {status}" {target}>{count:,} {status}</button>')
        elif status == "failed":
            counts.append("<span>0 failed</span>")
    better = f"<small>{measure.better} is better</small>" if measure.better else ""
    caution = f'<p class="caution">{STUB_LABEL}</p>' if stubbed else ""
    bounds = f'<p class="note">Whatever the failures would have been: {"; ".join(remarks)}.</p>'
    return (
        f'<article class="panel card" style="flex-basis:{5 + 8 * min(len(stats), 8)}rem">'
        f"<h3>{_text(measure.name)} {better}</h3>{caution}<dl>{''.join(stats)}</dl>"
        f'<p class="counts">{"".join(counts)}</p>{bounds * bool(remarks)}{_panel(measure, figures, own)}</article>'
    )


def shortcuts(chosen: Chosen) -> str:
    """One click to the records that most need reading."""
    offered = (("failed", chosen.failed[1], "failed"), ("split", chosen.split[1], "with split votes"))
    return "".join(
        f'<button class="pill {status}" data-status="{status}">{count:,} {words}</button>'
        for status, count, words in offered
        if count
    )


def left_out(chosen: Chosen, records: int, images: int) -> str:
    said = []
    if len(chosen.records) < records:
        firsts = [
            f"{held:,} of {total:,} {what}"
            for (held, total), what in ((chosen.failed, "that failed"), (chosen.split, "with split votes"))
            if total
        ]
        said.append(
            f"This page holds {len(chosen.records):,} of {records:,} records: "
            f"{', '.join(firsts) + ', and ' if firsts else ''}an even sample of the run. "
            "The figures above count every record, and <code>results.jsonl</code> holds them all."
        )
    if images:
        said.append(f"Left out, to keep the page small and quick: {_count(images, 'image')}.")
    return f'<p class="note" id="left-out">{" ".join(said)}</p>' if said else ""
