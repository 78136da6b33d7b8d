"""`--fail-if-worse`: whether a comparison shows a system to be worse than its baseline."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from judge._analysis.sizes import Size
from judge._analysis.summary import leading_metrics
from judge._core import RATE, InputError, Measure, Metric, arg, log, suggest
from judge._json import Json
from judge._report.checks import Check, place
from judge._report.text import figure_alone, interval, p_value, within_reach
from judge._stats import exact
from judge._stats.differences import holm
from judge._stats.intervals import RESAMPLES, Z
from judge._stats.levels import is_its_flag
from judge._stats.table import Columns, Table

_LEVEL = 0.05


def parse_margins(given: Mapping[str, str | float] | Sequence[str | float]) -> dict[str, Size]:
    """The margin for each name, where the blank name stands for every figure."""
    texts = [f"{name}={size}" for name, size in given.items()] if isinstance(given, Mapping) else given
    margins: dict[str, Size] = {}
    for text in texts:
        name, _, written = (part.strip() for part in str(text).rpartition("="))
        size = Size.parse(written)
        if size is None or size.number < 0 or name in margins:
            raise InputError(
                f"{arg('margin', text)}: give one number of 0 or more for each figure, as in 0.02, 2% or rate=2%."
            )
        margins[name] = size
    return margins


@dataclass(frozen=True)
class _Watched:
    """A figure that must not get worse."""

    measure: Measure
    metric: Metric
    margin: float
    worst: float
    """The bad end of its scale, or else the worst value that was met."""

    @property
    def sign(self) -> int:
        """Makes a difference positive where it is for the worse."""
        return 1 if self.measure.better_of(self.metric) == "lower" else -1


def _names(measure: Measure, metric: Metric) -> list[str]:
    """What a margin may call it, the most exact first."""
    return [f"{measure.name}:{metric.name}", metric.name, measure.name, ""]


def _metrics(columns: Columns, table: Table, only: Sequence[str]) -> list[Metric]:
    """The named ones; or else the first, and the rate of flags. Scores of 0 and 1 count once."""
    measure = columns.measure
    chosen = leading_metrics(measure, only)
    if RATE in measure.metrics and not any(name in only for name in _names(measure, chosen[0])[:2]):
        same = chosen[0].numbers == ("value",) and is_its_flag(columns, table.everything)
        chosen = [RATE] if same else list(dict.fromkeys([*chosen, RATE]))
    return [metric for metric in chosen if measure.better_of(metric)]


def _watched(table: Table, only: Sequence[str], margins: Mapping[str, Size]) -> list[_Watched]:
    found, aimless = [], []
    for columns in table.columns:
        measure = columns.measure
        if measure.judge and not only:
            continue
        if not (metrics := _metrics(columns, table, only)):
            aimless.append(measure.name)
        values = columns.number("value", table.everything)
        values = values[~np.isnan(values)]
        for metric in metrics:
            low, high = measure.scale_of(metric) or ((values.min(), values.max()) if len(values) else (0, 0))
            size = next((margins[name] for name in _names(measure, metric) if name in margins), Size(0))
            margin = size.on(measure.scale_of(metric))
            if measure.scale_of(metric) and margin >= high - low:
                raise InputError(
                    f"{arg('margin')}: {measure.name}:{metric.name} is from {low:g} to {high:g}, so it can never be "
                    f"worse by more than {margin:g}. Write a percentage as 2%, or name the figure, as in mean=1."
                )
            worst = float(high if measure.better_of(metric) == "lower" else low)
            found.append(_Watched(measure, metric, margin, worst))
    said = (
        f"{arg('fail_if_worse')} cannot check {'; '.join(aimless)}, where neither way is known to be better."
    )
    if not found:
        raise InputError(f"{said} Give the rubric `better=lower` or `better=higher`, and run it again.")
    if aimless:
        log.warning("%s", said)
    known = dict.fromkeys(name for each in found for name in _names(each.measure, each.metric) if name)
    for name in margins:
        if name and name not in known:
            raise InputError(
                f"{arg('margin')}: no figure that is checked is called `{name}`. {suggest(name, known)}"
            )
    return found


def _p(row: Json) -> float | None:
    """The bootstrap's p stops at 0.001, which many tests would adjust past 5%. Below it, the interval tells."""
    if row["p"] != 2 / (RESAMPLES + 1) or row["low"] is None:
        return float(row["p"]) if row["p"] is not None else None
    error = (row["high"] - row["low"]) / (2 * Z)
    return min(2 / (RESAMPLES + 1), math.erfc(abs(row["difference"]) / error / math.sqrt(2)))


def _unscored(row: Json, side: str) -> tuple[int, int]:
    """How many of that side's judgments gave no score, and how many there were."""
    missing = row[f"{side}_failed"] + row[f"{side}_skipped"]
    return missing, missing + row[f"{side}_n"]


def _hidden(row: Json, watched: _Watched) -> float:
    """How much worse the figure could be, where the system lacks more scores than chance explains."""
    (ours, our_total), (theirs, their_total) = _unscored(row, "system"), _unscored(row, "baseline")
    excess = ours / our_total - theirs / their_total
    if excess <= 0 or exact.of_counts(ours, our_total, theirs, their_total) >= _LEVEL:
        return 0.0
    return excess * abs(watched.worst - float(row["system_value"]))


def _check(row: Json, watched: _Watched, p: float | None) -> Check:
    figure = f"{row['rubric']}:{row['metric']}{place(row['group'])}"
    digits = watched.measure.digits_of(watched.metric)
    suite = f"{row['system']} against {row['baseline']}"
    (ours, our_total), (theirs, their_total) = _unscored(row, "system"), _unscored(row, "baseline")
    lacking = f"{ours:,} of {our_total:,} judgments have no score, against the baseline's {theirs:,} of {their_total:,}"
    if any(row[f"{side}_failed"] > row[f"{side}_n"] for side in ("system", "baseline")):
        return Check(suite, figure, "missed", f"most judgments failed: {lacking}")
    if p is None:
        emptied = row["baseline_n"] and our_total and not row["system_n"]
        why = lacking if emptied else row.get("note")
        return Check(
            suite, figure, "skipped" if row["group"] and not emptied else "missed", f"no test: {why}"
        )
    ends = [row["difference"]] if row["low"] is None else [row["low"], row["high"]]
    least = min(watched.sign * end for end in ends)
    before, now = (figure_alone(row[side], digits) for side in ("baseline_value", "system_value"))
    gap = interval(within_reach(row, watched.measure.reach_of(watched.metric)), digits, "difference", True)
    said = f"{before} to {now}, {gap}, adjusted p {p_value(p)}"
    said += f", margin {watched.margin:g}" if watched.margin else ""
    if p < _LEVEL and least > watched.margin:
        return Check(suite, figure, "missed", f"worse: {said}")
    if (hidden := _hidden(row, watched)) and least + hidden > watched.margin:
        return Check(suite, figure, "missed", f"missing scores could hide a worse figure: {lacking}")
    if least > watched.margin and not row["group"]:
        log.warning("%s, %s may be worse, but there are too few records to be sure: %s", suite, figure, said)
    return Check(suite, figure, "passed", f"not shown to be worse: {said}")


def checks(
    table: Table, rows: Sequence[Json], only: Sequence[str], margins: Mapping[str, Size]
) -> list[Check]:
    """One check for each watched figure, system and group.

    Holm's adjustment is over all the overall figures, and apart from those over all the groups'. Only a change
    for the worse counts, so noise alone misses some check at most 5% of the time, however many there are.

    Args:
        table: The scores that were compared.
        rows: The comparison's.
        only: The names of the rubrics and metrics to watch, if the user gave any.
        margins: From `parse_margins`.
    """
    watched = {(each.measure.name, each.metric.name): each for each in _watched(table, only, margins)}
    found = []
    for grouped in (False, True):
        family = [r for r in rows if (r["rubric"], r["metric"]) in watched and bool(r["group"]) == grouped]
        for row, p in zip(family, holm([_p(row) for row in family]), strict=True):
            found.append(_check(row, watched[row["rubric"], row["metric"]], p))
    return found
