"""A cascade's accuracy against its cost, from a run of its cheap scorer with the judge, with labels, or both."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judge._analysis.costs import Costs
from judge._analysis.labelled import Labelled, Reading
from judge._analysis.stored import named_fields, regrouped, tabulate
from judge._analysis.subject import cells_of
from judge._core import Estimate, InputError, Measure, arg, log, suggest
from judge._json import Json
from judge._report.text import counted
from judge._runs import StoredRun
from judge._runs.spec import RunSpec
from judge._stats import bands, intervals
from judge._stats.intervals import Design
from judge._stats.table import Floats, Table

TOLERANCE, WORST_CASE = 0.02, 0.05
"""The proposal is the cheapest band that loses no more accuracy than the first against the judge alone, and whose
interval rules out a loss of more than the second."""
FEWEST = 30
_STEPS = 10


@dataclass(frozen=True)
class _Sample:
    """The records that have all three of the cheap scorer's value, the judge's flag and the truth."""

    values: Floats
    first_right: Floats
    second_right: Floats
    design: Design


def curve(stored: StoredRun, rubrics: Sequence[str], reading: Reading) -> list[Json]:
    """A row for each tenth of the calls, with one of them `proposed`."""
    spec, has_labels = RunSpec.of(stored), bool(reading.labels or reading.source.join is not None)
    first, second = _stages(spec, rubrics, has_labels)
    table, labels = _labelled(stored, reading, first) if has_labels else (_table(stored, spec, reading), None)
    sample = _sample(table, first, second, labels)
    cost = Costs(stored, spec).of(second)["cost_per_1000"] if second else None
    about: Json = {
        "rubric": first.rubric,
        "judge": second.rubric if second else None,
        "against": "labels" if has_labels else "judge",
        "stub": bool({first.rubric, second and second.rubric} & set(spec.stubbed)),
        "n": len(sample.values),
    }
    found = (_row(sample, first, step / _STEPS) for step in range(_STEPS + 1))
    distinct = {(row["band_low"], row["band_high"]): row for row in reversed(list(found))}
    rows = [about | row for row in sorted(distinct.values(), key=lambda row: row["asked"])]
    proposed = next(filter(_is_close_enough, rows))
    for row in rows:
        row["cost_per_1000"] = None if cost is None else cost * row["asked"]
        row["proposed"] = row is proposed
    return rows


def _is_close_enough(row: Json) -> bool:
    loss, at_worst = -row["difference"], -(row["difference_low"] or row["difference"])
    return bool(loss <= TOLERANCE + 1e-9 and at_worst <= WORST_CASE)


def _row(sample: _Sample, first: Measure, share: float) -> Json:
    values, gains = sample.values, sample.second_right - sample.first_right
    band: bands.Band | None
    if share == 1:
        band, passed = (float(values.min()), float(values.max())), np.ones(len(values), bool)
    else:
        threshold = first.flag_rule.limit if first.flag_rule else math.nan
        band = bands.best_band(values, gains, threshold, share)
        passed = bands.cross_validated(values, gains, threshold, share, sample.design.clusters)
        passed &= band is not None
    right = np.where(passed, sample.second_right, sample.first_right)
    difference = (
        Estimate(0.0) if share == 1 else intervals.mean(right - sample.second_right, sample.design, (-1, 1))
    )
    low, high = band or (None, None)
    row = {"band_low": low, "band_high": high, "asked": float(bands.inside(values, band).mean())}
    return (
        row | cells_of("accuracy", intervals.rate(right, sample.design)) | cells_of("difference", difference)
    )


def _stages(spec: RunSpec, named: Sequence[str], has_labels: bool) -> tuple[Measure, Measure | None]:
    """The cheap scorer, and the judge if the run has one."""
    scorers = sorted((info for info in spec.scorers if not info.after), key=lambda info: info.asks_judge)
    known = {m.rubric: m for info in scorers for m in info.measures if m.flag_rule and m.judge is None}
    for name in named:
        if name not in known:
            raise InputError(
                f"{arg('rubrics', name)}: the run has no such rubric with a flag. {suggest(name, known)}"
            )
    match [known[name] for name in dict.fromkeys(named or known)]:
        case [first, second]:
            return first, second
        case [first] if has_labels:
            return first, None
        case [] | [_]:
            raise InputError(
                "A band is proposed from a cheap scorer that flags records, beside a judge or beside labels. Run "
                f"both rubrics on a sample, as with {arg('sample', 300)}, or give {arg('label', 'COLUMN')}."
            )
    raise InputError(
        f"Name the cheap scorer and then the judge with {arg('rubrics')}, from: {', '.join(known)}."
    )


def _labelled(stored: StoredRun, reading: Reading, first: Measure) -> tuple[Table, Floats]:
    labelled = Labelled(stored, reading)
    own = (q for q in labelled.questions if any(subject.measure.name == first.name for subject in q.subjects))
    truth = next(own, labelled.questions[0]).truth
    if not truth.is_flag:
        raise InputError(f"The labels are a scale. Say which are flagged, as in {arg('label', 'COLUMN>=3')}.")
    if truth.by_hand.any():
        labels = counted(truth.by_hand.sum(), "label was", "labels were")
        log.warning("%s", f"{labels} picked by hand, and left out: no random sample.")
    return labelled.table, np.where(truth.by_hand, np.nan, truth.labels)


def _table(stored: StoredRun, spec: RunSpec, reading: Reading) -> Table:
    grouping = regrouped(spec.grouping, ["none"], reading.cluster, False)
    table = Table(spec.measures, (), grouping.cluster_field)
    tabulate(stored, reading.where.apply(stored.results()), table, named_fields(grouping))
    return table


def _sample(table: Table, first: Measure, second: Measure | None, labels: Floats | None) -> _Sample:
    """Without a judge, it is taken to be always right. Without labels, it is the truth."""

    def column(measure: Measure, name: str) -> Floats:
        return next(c for c in table.columns if c.measure.name == measure.name).number(name, table.everything)

    known = [flags for flags in (labels, column(second, "flag") if second else None) if flags is not None]
    truth, judged, flags = known[0], known[-1], column(first, "flag")
    rows = np.flatnonzero(~np.isnan(truth + judged + flags))
    if len(rows) < FEWEST:
        raise InputError(
            f"Only {len(rows)} records have all the scores and labels, and a band needs at least {FEWEST}. "
            "A few hundred give a steady one."
        )
    design = Design(table.clusters(rows))
    if design.lonely(len(rows)):
        raise InputError(
            f"All the records have the same `{table.cluster_field}`, so no band can be tried on others than those "
            f"that chose it. If they are independent, add {arg('cluster', 'none')}."
        )
    if left_out := int(np.count_nonzero(~np.isnan(truth))) - len(rows):
        records = counted(left_out, "record is", "records are")
        log.warning("%s", f"{records} left out, since a score failed or was skipped.")
    right = ((own[rows] == truth[rows]).astype(float) for own in (flags, judged))
    return _Sample(column(first, "value")[rows], next(right), next(right), design)
