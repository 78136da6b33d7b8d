"""What a curve over levels shows, and where two measures rank systems differently."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np

from judge._core import SEVERITY, Measure, Metric, as_number, canonical
from judge._core.rows import Row
from judge._core.text import excerpt, figure_alone, interval, p_value, within_reach
from judge._json import Json
from judge._records.names import is_field
from judge._scores.columns import Columns
from judge._scores.sample import Sample
from judge._scores.scores import Scores
from judge._stats import Ints
from judge._stats.differences import TOO_FEW, Difference, holm, of_means
from judge._stats.intervals import Design

_REVERSALS_SHOWN = 3
_TURNS = {
    True: "The curve is not monotonic, and that is more than noise.",
    False: "The curve is not monotonic, but that may be noise.",
    None: "The curve is not monotonic; there are too few records to tell that from noise.",
}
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
    """The one of these fields that holds levels, if any does."""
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


def unordered(scores: Scores, by: Sequence[str]) -> list[str]:
    """The levels, if they would make a curve but their order is not known."""
    level = level_field(by)
    if level is None or len(scores.labels(level)) > _MOST_LEVELS:
        return []
    labels = [group[level] for group, _ in scores.cells([level]) if group[level]]
    return [] if len(labels) < 2 or has_order(labels, scores.order_of(level)) else labels


def curves(scores: Scores, by: Sequence[str]) -> Iterator[Json]:
    """One row for each measure's first metric, in each cell of the other fields."""
    level = level_field(by)
    if level is None or len(scores.labels(level)) > _MOST_LEVELS or unordered(scores, by):
        return
    series = list(itertools.islice(scores.cells([name for name in by if name != level]), _MOST_SERIES + 1))
    if len(series) > _MOST_SERIES:
        return
    for columns in scores.columns:
        metric = columns.headline([metric for metric in columns.measure.metrics if not metric.official])
        if not (metric.formula or metric.controls) and columns.measure.judge is None:
            for group, rows in series:
                scored = rows[columns.scored(rows, metric)]
                cells = {g[level]: r for g, r in scores.cells([level], scored) if g[level]}
                if len(cells) > 1:
                    about = {"rubric": columns.measure.name, "metric": metric.name, "group": group}
                    yield about | _curve(scores, columns, metric, cells)


def _step(scores: Scores, columns: Columns, metric: Metric, earlier: Ints, later: Ints) -> Difference:
    """Records of one image (else of one question) are a cluster, which pairs them across the two levels."""
    rows = np.concatenate([earlier, later])
    values, is_later = columns.number(metric.numbers[0], rows), np.arange(len(rows)) >= len(earlier)
    clusters = scores.clusters(rows)
    if clusters is None:
        clusters = np.unique(scores.subjects[rows], return_inverse=True)[1]
    sides = np.where(is_later, values, np.nan), np.where(is_later, np.nan, values)
    return of_means(*sides, Design(clusters), columns.measure.scale_of(metric))


def _curve(scores: Scores, columns: Columns, metric: Metric, cells: dict[str, Ints]) -> Json:
    """A curve turns for real if some rise and some fall both survive Holm's adjustment at 5%."""
    levels = list(cells)
    values = [Sample.of(columns, metric, rows).value or 0.0 for rows in cells.values()]
    moves = {np.sign(later - earlier) for earlier, later in itertools.pairwise(values)} - {0}
    shape = _SHAPES[1 in moves, -1 in moves]
    real = None
    if len(moves) == 2:
        steps = [_step(scores, columns, metric, *pair) for pair in itertools.combinations(cells.values(), 2)]
        adjusted = zip(steps, holm([step.p for step in steps]), strict=True)
        tested = [(step.difference or 0, p) for step, p in adjusted if p is not None]
        real = len({difference > 0 for difference, p in tested if p < 0.05}) == 2 if tested else None
    rise = asdict(_step(scores, columns, metric, cells[levels[0]], cells[levels[-1]]))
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


def rank_reversals(scores: Scores, by: Sequence[str]) -> Iterator[Json]:
    """Pairs of systems of which one hallucinates more often, and the other more severely."""
    system = next((name for name in by if is_field(name, "system")), None)
    pooled = [columns for columns in scores.columns if columns.measure.judge is None]
    graded = next(
        (c for c in pooled if any(metric.name == SEVERITY.name for metric in c.measure.metrics)), None
    )
    if system is None or graded is None or len(scores.labels(system)) > _MOST_SERIES:
        return
    counted = next((columns for columns in pooled if columns.measure.role == "frequency"), None)
    axes = ((counted, "rate"), (graded, "mean")) if counted else ((graded, "rate"), (graded, "severity"))
    if any(name not in [metric.name for metric in columns.measure.metrics] for columns, name in axes):
        return
    figures = {}
    for group, rows in scores.cells([system]):
        metrics = [(columns, columns.measure.metric(name)) for columns, name in axes]
        often, severe = (Sample.of(columns, metric, rows).value for columns, metric in metrics)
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


def _about_curve(row: Row, measure: Measure) -> str:
    metric = measure.metric(row["metric"])
    digits, row = measure.digits_of(metric), within_reach(row, measure.reach_of(metric))
    series = f" ({', '.join(row['group'].values())})" if row["group"] else ""
    tested = "" if row["p"] is None else f", p {'' if row['p'] < 0.001 else '= '}{p_value(row['p'])}"
    tested += " by the exact test" if row["note"] == TOO_FEW else ""  # its interval alone would say more
    said = f"{measure.brief} {row['metric']}{series}: {interval(row, digits, 'rise', sign=True)}"
    said += f" from level {row['first']} to {row['last']}{tested}"
    if row["shape"] == "flat":
        return f"{said}. These records give the same figure at every level."
    said += f"; peak {figure_alone(row['peak_value'], digits)} at level {row['peak']}."
    return f"{said} {_TURNS[row['real']]}" if row["shape"] == "non-monotonic" else said


def no_order(levels: Sequence[str]) -> str:
    """Why these levels have no curve."""
    return (
        f"The order of the levels ({', '.join(map(excerpt, levels))}) is not known, so no trend is given. "
        "Name them all, from first to last, with --levels."
    )


def _about_reversal(row: Json) -> str:
    often, severe = (
        "{} {:.3f} against {:.3f}".format(row[axis]["figure"], *row[axis]["values"])
        for axis in ("frequency", "severity")
    )
    return (
        f"Frequency and severity rank systems differently: {row['more_often']} hallucinates more often than "
        f"{row['more_severely']} ({often}), but less severely ({severe})."
    )


def findings(curves: Sequence[Json], reversals: Sequence[Json], measures: Sequence[Measure]) -> list[str]:
    """Plain sentences about curves and reversals. Nothing is said about made-up scores."""
    stubbed = {measure.name for measure in measures if measure.is_stub}
    reversals = [row for row in reversals if row["severity"]["figure"].rpartition(" ")[0] not in stubbed]
    named = {measure.name: measure for measure in measures}
    found = [_about_curve(row, named[row["rubric"]]) for row in curves if row["rubric"] not in stubbed]
    found += map(_about_reversal, reversals[:_REVERSALS_SHOWN])
    if len(reversals) > _REVERSALS_SHOWN:
        found.append(f"{len(reversals) - _REVERSALS_SHOWN} more pairs of systems are ranked differently.")
    return found
