"""What a curve over levels shows, and where two measures rank systems differently."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np

from judge._core import RATE, SEVERITY, Metric, as_number, canonical
from judge._core.rows import ResultRow
from judge._json import Json
from judge._records.names import is_field
from judge._stats.differences import Difference, holm, of_means
from judge._stats.intervals import Design
from judge._stats.sample import sample
from judge._stats.summary import figure_of
from judge._stats.table import Columns, Ints, Table, field_text

_MOST_LEVELS = 12
_MOST_SERIES = 40
_SHAPES = {
    (True, True): "non-monotonic",
    (True, False): "rising",
    (False, True): "falling",
    (False, False): "flat",
}
"""By whether a curve ever rises, and whether it ever falls."""


def level_field(by: Sequence[str]) -> str | None:
    return next((name for name in by if is_field(name, "level")), None)


def has_order(labels: Sequence[str], given: Sequence[str] = ()) -> bool:
    """Whether the user's order has every level; or else, whether each level has a number that places it.

    Args:
        labels: The levels. A blank one is on no curve.
        given: The user's order, if there is one.
    """
    named = [label for label in labels if label]
    if given:
        return set(map(canonical, named)) <= set(map(canonical, given))
    if all(as_number(label) is not None and label.lower() not in ("true", "false") for label in named):
        return True
    numbered = [re.match(r"(\D*)([0-9]{1,18})(?![.,]?[0-9])", label.casefold()) for label in named]
    places = {(found[1], int(found[2])) for found in numbered if found}  # `L1`, `L2`; `1-polite`, `2-firm`
    return len(places) == len(named) and len({prefix for prefix, _ in places}) == 1


def unordered(table: Table, by: Sequence[str]) -> list[str]:
    """The levels, if they would make a curve but their order is not known."""
    level = level_field(by)
    if level is None or len(table.labels(level)) > _MOST_LEVELS:
        return []
    labels = [group[level] for group, _ in table.cells([level]) if group[level]]
    return [] if len(labels) < 2 or has_order(labels, table.orders.get(level, ())) else labels


def subject(result: ResultRow) -> str:
    """What a record at one level shares with its partners at the others."""
    return field_text(result, "image") or field_text(result, "id")


def is_its_flag(columns: Columns, rows: Ints) -> bool:
    """Whether each value is just its flag."""
    return np.array_equal(columns.number("value", rows), columns.number("flag", rows), equal_nan=True)


def curves(table: Table, by: Sequence[str]) -> Iterator[Json]:
    """One row for each measure's first metric, in each cell of the other fields."""
    level = level_field(by)
    if level is None or len(table.labels(level)) > _MOST_LEVELS or unordered(table, by):
        return
    series = list(itertools.islice(table.cells([name for name in by if name != level]), _MOST_SERIES + 1))
    if len(series) > _MOST_SERIES:
        return
    for columns in table.columns:
        metrics = columns.measure.metrics
        metric = next((metric for metric in metrics if not metric.official), metrics[0])
        if RATE in columns.measure.metrics and is_its_flag(columns, table.everything):
            metric = RATE
        if not metric.formula and columns.measure.judge is None:
            for group, rows in series:
                scored = rows[columns.scored(rows, metric)]
                cells = {g[level]: r for g, r in table.cells([level], scored) if g[level]}
                if len(cells) > 1:
                    about = {"rubric": columns.measure.name, "metric": metric.name, "group": group}
                    yield about | _curve(table, columns, metric, cells)


def _step(table: Table, columns: Columns, metric: Metric, earlier: Ints, later: Ints) -> Difference:
    """Records of one image (else of one id) are a cluster, which pairs them across the two levels."""
    rows = np.concatenate([earlier, later])
    values, is_later = columns.number(metric.numbers[0], rows), np.arange(len(rows)) >= len(earlier)
    clusters = table.clusters(rows)
    if clusters is None:
        clusters = np.unique(table.keys(rows), return_inverse=True)[1]
    sides = np.where(is_later, values, np.nan), np.where(is_later, np.nan, values)
    return of_means(*sides, Design(clusters), columns.measure.scale_of(metric))


def _curve(table: Table, columns: Columns, metric: Metric, cells: dict[str, Ints]) -> Json:
    """A curve turns for real if some rise and some fall both survive Holm's adjustment at 5%."""
    levels = list(cells)
    values = [figure_of(metric, *sample(columns, metric, rows)) or 0.0 for rows in cells.values()]
    moves = {np.sign(later - earlier) for earlier, later in itertools.pairwise(values)} - {0}
    shape = _SHAPES[1 in moves, -1 in moves]
    real = None
    if len(moves) == 2:
        steps = [_step(table, columns, metric, *pair) for pair in itertools.combinations(cells.values(), 2)]
        adjusted = zip(steps, holm([step.p for step in steps]), strict=True)
        tested = [(step.difference or 0, p) for step, p in adjusted if p is not None]
        real = len({difference > 0 for difference, p in tested if p < 0.05}) == 2 if tested else None
    rise = asdict(_step(table, columns, metric, cells[levels[0]], cells[levels[-1]]))
    peak = int(np.argmax(values))
    return {
        "first": levels[0],
        "last": levels[-1],
        "rise": rise.pop("difference"),
        **rise,
        "peak": levels[peak],
        "peak_value": values[peak],
        "shape": shape,
        "real": real,
    }


def rank_reversals(table: Table, by: Sequence[str]) -> Iterator[Json]:
    """Pairs of systems of which one hallucinates more often, and the other more severely."""
    system = next((name for name in by if is_field(name, "system")), None)
    pooled = [columns for columns in table.columns if columns.measure.judge is None]
    graded = next(
        (c for c in pooled if any(metric.name == SEVERITY.name for metric in c.measure.metrics)), None
    )
    if system is None or graded is None or len(table.labels(system)) > _MOST_SERIES:
        return
    counted = next((columns for columns in pooled if columns.measure.role == "frequency"), None)
    axes = ((counted, "rate"), (graded, "mean")) if counted else ((graded, "rate"), (graded, "severity"))
    if any(name not in [metric.name for metric in columns.measure.metrics] for columns, name in axes):
        return
    figures = {}
    for group, rows in table.cells([system]):
        metrics = [(columns, columns.measure.metric(name)) for columns, name in axes]
        often, severe = (figure_of(metric, *sample(columns, metric, rows)) for columns, metric in metrics)
        if often is not None and severe is not None:
            figures[group[system]] = often, severe
    frequency, severity = (f"{columns.measure.name} {name}" for columns, name in axes)
    for (one, ones), (other, others) in itertools.permutations(figures.items(), 2):
        if ones[0] > others[0] and ones[1] < others[1]:
            yield {
                "more_often": one,
                "more_severely": other,
                "frequency": {"figure": frequency, "values": [ones[0], others[0]]},
                "severity": {"figure": severity, "values": [ones[1], others[1]]},
            }
