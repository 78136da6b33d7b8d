"""A system's figures less a baseline's, on the records that they share or unpaired."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NotRequired

import numpy as np

from judge._core import InputError, Measure, Metric
from judge._core.rows import Marks, Number, Row
from judge._scores.columns import Columns
from judge._scores.matching import Pairs, Sides
from judge._scores.sample import Sample
from judge._scores.scores import Group, Scores
from judge._stats import exact
from judge._stats.differences import Difference, holm, newcombe, no_smaller, of_means, paired
from judge._stats.intervals import Design

_ONE_SIDED = "one side has no score"


class DifferenceRow(Marks):
    """One metric of one system against the baseline, in one group. docs/topics/statistics.md explains the keys."""

    rubric: str
    metric: str
    group: Group
    system: str
    baseline: str
    difference: Number
    low: Number
    high: Number
    p: Number
    p_holm: Number
    pairs: int
    failed: int
    skipped: int
    system_value: Number
    baseline_value: Number
    system_n: int
    system_failed: int
    system_skipped: int
    baseline_n: int
    baseline_failed: int
    baseline_skipped: int
    note: NotRequired[str]
    unpaired: NotRequired[int]
    wins: NotRequired[int]
    ties: NotRequired[int]
    settings: NotRequired[int]


def samples_of(
    scores: Scores, columns: Columns, metric: Metric, pairs: Pairs, *, known_only: bool = False
) -> tuple[Sample, Sample]:
    """The system's sample and the baseline's. Paired ones both have the baseline's design."""
    design = None if isinstance(pairs, Sides) else scores.design(pairs.theirs)
    ours, theirs = (
        Sample.of(columns, metric, rows, design or scores.design(rows), known_only=known_only)
        for rows in (pairs.ours, pairs.theirs)
    )
    return (replace(ours, design=theirs.design) if design else ours), theirs


def unpaired(scores: Scores, sides: Pairs, ours: Sample, theirs: Sample) -> Difference:
    """Means get Welch's t. Any other figure gets Newcombe's interval, which is made from the two sides' own."""
    if not len(sides.ours) or not len(sides.theirs):
        return Difference(None, note=_ONE_SIDED)
    by_t, metric, bootstrap = None, ours.metric, scores.grouping.bootstrap
    if not metric.formula:
        rows, values = np.append(sides.ours, sides.theirs), np.append(ours.numbers, theirs.numbers)
        is_ours = np.arange(len(rows)) < len(sides.ours)
        apart = np.where(is_ours, values, np.nan), np.where(is_ours, np.nan, values)
        by_t = of_means(*apart, scores.design(rows), ours.scale)  # a cluster may have rows on both sides
        if by_t.p is None or (metric.kind == "mean" and not bootstrap):
            return by_t
    found = newcombe(ours.estimate(bootstrap), theirs.estimate(bootstrap))
    if by_t and found.low is None:
        return by_t
    units = [int(Design(scores.clusters(rows)).units(len(rows))[0]) for rows in (sides.ours, sides.theirs)]
    return no_smaller(found, (by_t.p or 0) if by_t else exact.least(*units))


def in_shared_parts(scores: Scores, sides: Pairs) -> Pairs:
    """Without the macro parts that one side lacks: means over different parts would differ for that reason alone."""
    if not (macro := scores.grouping.macro):
        return sides
    ours, theirs = scores.codes(macro, sides.ours), scores.codes(macro, sides.theirs)
    return replace(sides, ours=sides.ours[np.isin(ours, theirs)], theirs=sides.theirs[np.isin(theirs, ours)])


def difference_of(
    scores: Scores, columns: Columns, metric: Metric, group: Group, pairs: Pairs
) -> DifferenceRow:
    """The difference in one group, and what it rests on. Its p is not yet adjusted."""
    both = pairs.scored(columns, metric)
    system, baseline = columns.counts(pairs.ours), columns.counts(pairs.theirs)
    if isinstance(pairs, Sides):
        shared = in_shared_parts(scores, both)
        ours, theirs = samples_of(scores, columns, metric, shared)
        found = unpaired(scores, shared, ours, theirs)
        if len(shared.ours) + len(shared.theirs) < len(both.ours) + len(both.theirs) and not found.note:
            found = replace(
                found, note=f"the macro figures leave out each `{scores.grouping.macro}` that one side lacks"
            )
        used, failed, skipped = (
            0,
            system["failed"] + baseline["failed"],
            system["skipped"] + baseline["skipped"],
        )
    else:
        ours, theirs = samples_of(scores, columns, metric, both)
        scale = columns.measure.scale_of(metric)
        found = paired(metric, ours.numbers, theirs.numbers, theirs.design, scores.grouping.bootstrap, scale)
        used = len(both.ours)
        failed = int(
            np.count_nonzero(columns.failed(pairs.ours, metric) | columns.failed(pairs.theirs, metric))
        )
        skipped = max(0, len(pairs.ours) - used - failed)
    row: DifferenceRow = {
        "rubric": columns.measure.name,
        "metric": metric.name,
        "group": group,
        "system": pairs.system,
        "baseline": pairs.baseline,
        "difference": found.difference,
        "low": found.low,
        "high": found.high,
        "p": found.p,
        "p_holm": None,
        "pairs": used,
        "failed": failed,
        "skipped": skipped,
        "system_value": ours.value,
        "baseline_value": theirs.value,
        "system_n": system["n"],
        "system_failed": system["failed"],
        "system_skipped": system["skipped"],
        "baseline_n": baseline["n"],
        "baseline_failed": baseline["failed"],
        "baseline_skipped": baseline["skipped"],
    }
    columns.measure.mark(row)
    if found.note:
        row["note"] = found.note
    return row


def differences(
    scores: Scores, everyone: Sequence[Pairs], shown: Sequence[Measure] = ()
) -> list[DifferenceRow]:
    """A row for each system, metric and group. Holm adjusts a metric's overall rows apart from its groups'.

    A measure that is among `shown` gets rows only for the metrics that it has there.
    """
    metrics = {measure.name: measure.metrics for measure in (*scores.measures, *shown)}
    found: defaultdict[tuple[str, str], list[DifferenceRow]] = defaultdict(list)
    for pairs in everyone:
        groups = list(pairs.groups(scores, scores.grouping.by))
        settings = [cell for group, cell in pairs.groups(scores, scores.grouping.fields) if group]
        for columns in scores.columns:
            for metric in metrics[columns.measure.name]:
                rows = [difference_of(scores, columns, metric, group, cell) for group, cell in groups]
                rows[0]["unpaired"] = pairs.unpaired
                if settings and not metric.neutral:
                    leads = _leads(columns, metric, settings)
                    rows[0]["wins"], rows[0]["ties"] = sum(lead > 0 for lead in leads), leads.count(0)
                    rows[0]["settings"] = len(leads)
                found[columns.measure.name, metric.name] += rows
    for rows in found.values():
        for family in ([row for row in rows if row["group"]], [row for row in rows if not row["group"]]):
            for row, adjusted in zip(family, holm([row["p"] for row in family]), strict=True):
                row["p_holm"] = adjusted
    return [row for rows in found.values() for row in rows]


def _leads(columns: Columns, metric: Metric, settings: Sequence[Pairs]) -> list[float]:
    """By how much the system's figure is the better one in each cell. Where no way is better, higher leads."""
    sign = -1 if columns.measure.better_of(metric) == "lower" else 1
    leads = []
    for both in (cell.scored(columns, metric) for cell in settings):
        ours, theirs = (Sample.of(columns, metric, rows).value for rows in (both.ours, both.theirs))
        if ours is not None and theirs is not None:
            leads.append(sign * (ours - theirs))
    return leads


def refuse_no_scores(rows: Sequence[Row]) -> None:
    """A comparison without one difference in it is none."""
    if all(row["difference"] is None for row in rows):
        row = rows[0]
        sides = (
            f"{row[side]} has {row[f'{side}_n']:,} scored, {row[f'{side}_failed']:,} failed and "
            f"{row[f'{side}_skipped']:,} skipped"
            for side in ("system", "baseline")
        )
        raise InputError(
            f"There is nothing to compare, since {row['note']}. For {row['rubric']}, {'; '.join(sides)}. "
            "The same `judge run` tries failed judgments again."
        )
