"""What each chart shows, as plain JSON, so that the page and the exported files cannot disagree."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from judge._core import Measure, Metric, as_number
from judge._core.errors import printable
from judge._core.rows import SummaryRow
from judge._core.text import BLANK, STUB_LABEL, within
from judge._json import Json
from judge._render.style import meaning
from judge._render.summary import figure, groups_named, mean_is_rate
from judge._scores.columns import Columns
from judge._scores.levels import has_order, level_field
from judge._scores.scores import Scores, in_order
from judge._scores.summary import Summary
from judge._stats import Floats, Ints

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#b05fa0", "#b8860b", "#444b55")
"""After Okabe and Ito, darkened for white paper. Each series also has its own marker or dash."""
MOST_SERIES = 12
NOT_COMPARABLE = "Not comparable with the paper's figures"
_MOST_LEVELS, _MOST_DOTS, _MOST_HISTOGRAMS, _MOST_BARS = 50, 160, 10, 13


def short(text: str, most: int = 60) -> str:
    """Loses the middle, since names often differ only at their end."""
    return printable(text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}")


def label(text: str, most: int = 60) -> str:
    return short(text, most) or BLANK


def leading(measures: Sequence[Measure]) -> list[Measure]:
    """Leaves out the judges of a panel, unless they were asked for without it."""
    panels = {measure.rubric for measure in measures if measure.judge is None}
    return [measure for measure in measures if measure.judge is None or measure.rubric not in panels]


def axes_of(by: Sequence[str]) -> tuple[str | None, list[str]]:
    """The field along the axis, and the fields that tell the series apart."""
    along = level_field(by) or (by[-1] if by else None)
    return along, [name for name in by if name != along]


def shown_metrics(measure: Measure, rows: Sequence[SummaryRow]) -> list[Metric]:
    """Leaves out a mean that only repeats the rate, as that of a yes/no score does."""
    repeats = mean_is_rate(measure, rows)
    return [metric for metric in measure.metrics if not (repeats and metric.name == "mean")]


def rows_by_measure(summary: Summary) -> dict[str, list[SummaryRow]]:
    found: dict[str, list[SummaryRow]] = {measure.name: [] for measure in summary.measures}
    for row in summary.rows:
        found[row["rubric"]].append(row)
    return found


def charts(summary: Summary, scores: Scores) -> list[Json]:
    """Curves or dot plots for each metric, then a distribution for each measure. A panel is drawn whole."""
    rows = rows_by_measure(summary)
    drawn = leading(summary.measures)
    found: list[tuple[Measure, Json | None]] = []
    for measure in drawn:
        own = rows[measure.name]
        for metric in shown_metrics(measure, own):
            found.append((measure, _estimates(measure, metric, own, summary)))
    for columns in (columns for columns in scores.columns if columns.measure in drawn):
        found.append((columns.measure, _distribution(columns, scores, summary)))
    return [
        chart
        | {
            "measure": measure.name,
            "name": short(measure.brief),
            "better": chart.get("better", measure.better),
            "caution": STUB_LABEL if measure.is_stub else None if measure.is_comparable else NOT_COMPARABLE,
        }
        for measure, chart in found
        if chart
    ]


def _point(row: SummaryRow, measure: Measure, place: int) -> Json:
    shown = within(row, measure.reach_of(measure.metric(row["metric"])))
    low, high = shown["low"], shown["high"]
    text = f"{figure(row, measure)}, n = {row['n']:,}, {row['failed']:,} failed"
    group = [label(name) for name in row["group"].values()]
    return {"at": place, "value": row["value"], "low": low, "high": high, "text": text, "group": group}


def _estimates(measure: Measure, metric: Metric, own: Sequence[SummaryRow], summary: Summary) -> Json | None:
    along, apart = axes_of(summary.grouping.by)
    rows = [row for row in own if row["metric"] == metric.name and row["group"]]
    if along is None or not rows:
        return None
    order = summary.order_of(along)
    places = in_order({row["group"][along] for row in rows}, order)
    names = list(dict.fromkeys(tuple(row["group"][name] for name in apart) for row in rows))
    levels = bool(level_field([along])) or all(as_number(text) is not None for text in places if text)
    curve, notes = levels and len(set(places) - {""}) > 1 and has_order(places, order), []
    if curve and "" in places:
        places.remove("")
        notes.append(f"Records with no {short(along)} are not drawn.")
    if len(names) > MOST_SERIES:
        notes.append(f"Only the first {MOST_SERIES} series are drawn.")
    names = names[:MOST_SERIES]
    most = _MOST_LEVELS if curve else _MOST_DOTS // max(4, len(names))
    if len(places) > most:
        notes.append(f"Only the first {most} values of {short(along)} are drawn.")
    at = {text: place for place, text in enumerate(places[:most])}
    points: dict[tuple[str, ...], list[Json]] = {name: [] for name in names}
    for row in rows:
        name, place = tuple(row["group"][field] for field in apart), at.get(row["group"][along])
        if name in points and place is not None and row["value"] is not None:
            points[name].append(_point(row, measure, place))
    ends = [p[end] for line in points.values() for p in line for end in ("low", "value", "high")]
    if not (known := [end for end in ends if end is not None]):
        return None
    notes += _of_failures(measure, metric, rows)
    low, high = min(known), max(known)
    scale = measure.reach_of(metric)
    # The whole scale, unless it would hide differences that the tables show.
    if scale and not 10.0 ** -measure.digits_of(metric) <= high - low < (scale[1] - scale[0]) / 3:
        low, high = min(low, scale[0]), max(high, scale[1])
    return {
        "kind": "curve" if curve else "dots",
        "metric": metric.name,
        "better": measure.better_of(metric),
        "meaning": short(meaning(measure, metric), 400),
        "along": short(along),
        "places": [label(text) for text in at],
        "ticks": _ticks(low, high),
        "series": [{"name": " / ".join(map(label, name)), "points": line} for name, line in points.items()],
        "notes": notes,
    }


def _of_failures(measure: Measure, metric: Metric, rows: Sequence[SummaryRow]) -> Iterator[str]:
    said = "Failed judgments are left out"
    if metric.official:
        said = f"Unreadable replies are {measure.unreadable}, as in the paper"
        if lacking := [row for row in rows if row["value"] is None and row["failed"]]:
            yield f"Judgments got no reply, so there is no figure, in {groups_named(lacking)}."
    counts = [row.get("unreadable", row["failed"]) for row in rows]
    if any(counts):
        yield f"{said}: {sum(counts):,}, in {groups_named(list(itertools.compress(rows, counts)))}."


def _ticks(low: float, high: float, about: int = 5) -> list[float]:
    """Round numbers that reach from `low` to `high`."""
    if high - low <= 1e-9 * max(1, abs(high)):
        high = low + max(1, abs(low) / 10)
    rough = (high - low) / about
    unit = 10.0 ** np.floor(np.log10(rough))
    step = next(unit * times for times in (1, 2, 2.5, 5, 10) if unit * times >= rough * 0.999)
    first, last = int(np.floor(low / step + 1e-6)), int(np.ceil(high / step - 1e-6))
    return [float(f"{count * step:.12g}") for count in range(first, last + 1)]


def _bins(values: Floats, measure: Measure) -> tuple[list[str], Floats, bool]:
    """The bars' names, the borders between them, and whether they are ranges."""
    low, high = float(values.min()), float(values.max())
    ends = (min(low, measure.scale[0]), max(high, measure.scale[1])) if measure.scale else (low, high)
    for parts in range(1, 6):  # whole scores, or the halves, thirds and so on that a few votes average to
        first, last = round(ends[0] * parts), round(ends[1] * parts)
        steps = values * parts
        if last - first < _MOST_BARS and abs(last) < 1e5 and (abs(steps - np.round(steps)) < 1e-12).all():
            names = [f"{round(step / parts, 2):g}" for step in range(first, last + 1)]
            return names, (np.arange(first, last) + 0.5) / parts, False
    edges = _ticks(*ends, about=10)
    return [f"{a:g}–{b:g}" for a, b in itertools.pairwise(edges)], np.array(edges[1:-1]), True


def _distribution(columns: Columns, scores: Scores, summary: Summary) -> Json | None:
    measure, values = columns.measure, columns.number("value", scores.everything)
    scored = ~np.isnan(values)
    if not scored.any():
        return None
    values = values[scored]
    flags = columns.number("flag", scores.everything)[scored]
    if np.array_equal(values, flags) or np.array_equal(values, 1 - flags):
        return None  # a yes/no score: its rate says it all
    names, borders, ranges = _bins(values, measure)
    bars = np.searchsorted(borders, values, side="right")
    parts: list[tuple[str, Ints]] = [] if summary.run_field else [("all", bars)]
    along, apart = axes_of(summary.grouping.by)
    notes = ["A bar includes its lower end; the last includes both."] if ranges else []
    if field := summary.run_field or next(iter([*apart, along] if along else scores.system_fields), None):
        codes, labels = scores.codes(field, scores.everything)[scored], scores.labels(field)
        if len(labels) > _MOST_HISTOGRAMS:
            notes.append(f"{short(field)} has too many values to draw each.")
        elif len(labels) > 1 or summary.run_field:
            for text in in_order(labels, summary.order_of(field)):
                name = label(text) if as_number(text) is None else f"{short(field, 20)} {label(text)}"
                parts.append((name, bars[codes == labels.index(text)]))
    series = [
        {"name": name, "counts": np.bincount(part, minlength=len(names)).tolist()}
        for name, part in parts
        if len(part)
    ]
    if not series:
        return None
    said = "The share of scored records at each score."
    return {
        "kind": "bars",
        "metric": "distribution",
        "meaning": said,
        "places": names,
        "series": series,
        "notes": notes,
    }
