"""`judge cascade`: which records a cheap measure can settle without the judge."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

import numpy as np

from judge._commands.arguments import grouping_of, labels_of
from judge._commands.checking import checked, several
from judge._commands.finished_run import RunLike, named_runs
from judge._core import Estimate, InputError, Measure, arg, as_text, log, suggest
from judge._core.rows import Number
from judge._core.text import STUB_LABEL, counted, dollars, estimate_in, interval
from judge._labels.labels import Labels
from judge._options import CascadeOptions, Stages
from judge._render.grid import Grid
from judge._render.result import Result
from judge._runs.costs import Costs
from judge._runs.spec import RunSpec
from judge._scores.scores import Scores
from judge._stats import Floats, bands, intervals
from judge._stats.intervals import Design

_TOLERANCE, _WORST_CASE = 0.02, 0.05
"""The proposal is the cheapest band that loses no more accuracy than the first against the judge alone, and whose
interval rules out a loss of more than the second."""
_FEWEST = 30
_STEPS = 10


class BandRow(TypedDict):
    """One band, with what it costs and how often it is right."""

    rubric: str
    judge: str | None
    against: Literal["labels", "judge"]
    stub: bool
    n: int
    band_low: Number
    band_high: Number
    asked: float
    accuracy: Number
    accuracy_low: Number
    accuracy_high: Number
    difference: Number
    difference_low: Number
    difference_high: Number
    cost_per_1000: Number
    proposed: bool


@dataclass(frozen=True)
class _Trial:
    """The records that have all three of the cheap measure's value, the judge's flag and the truth."""

    values: Floats
    first_right: Floats
    second_right: Floats
    design: Design


@checked
def cascade(run: RunLike, rubrics: Stages = None, **options: Unpack[CascadeOptions]) -> Result:
    """Proposes a cascade's band, and gives its accuracy against the share of records that go to the judge.

    Without labels, the judge's flags are taken for the truth.

    Args:
        run: A run of a cheap measure and a judge on the same records. With labels, the cheap measure is enough.
    """
    (labels, source), runs = labels_of(options), named_runs(run, "try", options)
    [stored], [spec], grouping = runs.values(), runs.specs.values(), runs.clustered(grouping_of(options))
    has_labels = bool(labels) or source.join is not None
    first, second = _stages(spec, several(rubrics), has_labels)
    if has_labels:
        read = Labels(runs, labels, source, grouping, judged=runs)
        trial = _trial(read.scores, first, second, _random_labels(read, first))
    else:
        trial = _trial(Scores.load(runs, spec.measures, grouping), first, second, None)
    cost = Costs(stored, spec).of(second)["cost_per_1000"] if second else None
    distinct: dict[bands.Band | None, BandRow] = {}
    for step in range(_STEPS + 1):
        band, accuracy, difference = _tried(trial, first, step / _STEPS)
        asked = float(bands.inside(trial.values, band).mean())
        row: BandRow = {
            "rubric": first.rubric,
            "judge": second.rubric if second else None,
            "against": "labels" if has_labels else "judge",
            "stub": first.is_stub or bool(second and second.is_stub),
            "n": len(trial.values),
            "band_low": band[0] if band else None,
            "band_high": band[1] if band else None,
            "asked": asked,
            "accuracy": accuracy.value,
            "accuracy_low": accuracy.low,
            "accuracy_high": accuracy.high,
            "difference": difference.value,
            "difference_low": difference.low,
            "difference_high": difference.high,
            "cost_per_1000": None if cost is None else cost * asked,
            "proposed": False,
        }
        distinct[band] = row if step == _STEPS else distinct.get(band, row)
    rows = sorted(distinct.values(), key=lambda row: row["asked"])
    next(filter(_is_close_enough, rows))["proposed"] = True
    refs = {key: scorer.ref for scorer in spec.scorers for key in scorer.keys}
    return Result(
        rows, lambda: [_grid(rows, f"{first.brief}, then {second.brief if second else 'a judge'}", refs)]
    )


def _random_labels(read: Labels, first: Measure) -> Floats:
    """Those about the cheap measure's question, or else about another's."""
    truth = next(filter(None, map(read.truth, [first, *read.spec.measures])), None)
    if truth is None:
        raise InputError(read.not_about([first]))
    if truth.by_hand.any():
        labels = counted(int(truth.by_hand.sum()), "label was", "labels were")
        log.info("%s", f"{labels} picked by hand, and left out: no random sample.")
    return np.where(truth.by_hand, np.nan, truth.flags())


def _tried(trial: _Trial, first: Measure, share: float) -> tuple[bands.Band | None, Estimate, Estimate]:
    """The band that passes on so many records, its accuracy, and that accuracy less the judge's."""
    values, gains, design = trial.values, trial.second_right - trial.first_right, trial.design
    if share == 1:
        return (
            (float(values.min()), float(values.max())),
            intervals.rate(trial.second_right, design),
            Estimate(0.0),
        )
    threshold = first.flag_rule.limit if first.flag_rule else math.nan
    band = bands.best_band(values, gains, threshold, share)
    passed = bands.cross_validated(values, gains, threshold, share, design.clusters) & (band is not None)
    right = np.where(passed, trial.second_right, trial.first_right)
    return band, intervals.rate(right, design), intervals.mean(right - trial.second_right, design, (-1, 1))


def _is_close_enough(row: BandRow) -> bool:
    loss, at_worst = -row["difference"], -(row["difference_low"] or row["difference"])
    return bool(loss <= _TOLERANCE + 1e-9 and at_worst <= _WORST_CASE)


def _stages(spec: RunSpec, named: Sequence[str], has_labels: bool) -> tuple[Measure, Measure | None]:
    """The cheap measure, and the judge if the run has one."""
    scorers = sorted((info for info in spec.scorers if not info.after), key=lambda info: info.asks_judge)
    flagging = {m.rubric: m for m in spec.measures if m.flag_rule and m.judge is None}
    known = {key: flagging[key] for info in scorers for key in info.keys if key in flagging}
    for name in named:
        if name not in known:
            raise InputError(
                f"{arg('rubrics', name)}: the run has no such measure with a flag. {suggest(name, known)}"
            )
    match [known[name] for name in dict.fromkeys(named or known)]:
        case [first, second]:
            return first, second
        case [first] if has_labels:
            return first, None
        case [] | [_]:
            raise InputError(
                "A band is proposed from a cheap measure that flags records, beside a judge or beside labels. Run "
                f"both measures on a sample, as with {arg('sample', 300)}, or give {arg('label', 'COLUMN')}."
            )
    raise InputError(
        f"Name the cheap measure and then the judge with {arg('rubrics')}, from: {', '.join(known)}."
    )


def _trial(scores: Scores, first: Measure, second: Measure | None, labels: Floats | None) -> _Trial:
    """Without a judge, it is taken to be always right. Without labels, it is the truth."""

    def column(measure: Measure, name: str) -> Floats:
        return scores.of(measure.name).number(name, scores.everything)

    known = [flags for flags in (labels, column(second, "flag") if second else None) if flags is not None]
    truth, judged, flags = known[0], known[-1], column(first, "flag")
    rows = np.flatnonzero(~np.isnan(truth + judged + flags))
    if len(rows) < _FEWEST:
        raise InputError(
            f"Only {len(rows)} records have all the scores and labels, and a band needs at least {_FEWEST}. "
            "A few hundred give a steady one."
        )
    design = Design(scores.clusters(rows))
    if design.lonely(len(rows)):
        raise InputError(
            f"All the records have the same `{scores.clustered_by()}`, so no band can be tried on others than those "
            f"that chose it. If they are independent, add {arg('cluster', 'none')}."
        )
    if left_out := int(np.count_nonzero(~np.isnan(truth))) - len(rows):
        records = counted(left_out, "record is", "records are")
        log.warning("%s", f"{records} left out, since a score failed or was skipped.")
    right = ((own[rows] == truth[rows]).astype(float) for own in (flags, judged))
    return _Trial(column(first, "value")[rows], next(right), next(right), design)


def _grid(rows: Sequence[BandRow], stages: str, refs: Mapping[str, str]) -> Grid:
    """`refs` has each rubric as it is given to `judge run`, which for a file is its path."""
    about = rows[0]
    measured = "accuracy" if about["against"] == "labels" else "same flag as the judge"
    title = f"{stages}, on {about['n']:,} records"
    if about["stub"]:
        title += f" ({STUB_LABEL})"
    header = ["band", "", "sent to the judge", measured, "from the judge alone"]
    lines = [
        [
            _band(row),
            "proposed" if row["proposed"] else "",
            f"{row['asked']:.0%}",
            interval(estimate_in(row, "accuracy"), 3),
            interval(estimate_in(row, "difference"), 3, sign=True),
        ]
        for row in rows
    ]
    if about["cost_per_1000"] is not None:
        header.append("1,000 records")
        lines = [[*line, dollars(row["cost_per_1000"])] for line, row in zip(lines, rows, strict=True)]
    notes = ["Each record is judged by a band that was chosen without it. Intervals are 95%."]
    if not about["judge"]:
        notes.append("The run has no judge, so one that is never wrong is assumed. A real one will do worse.")
    notes.append(_proposal(next(row for row in rows if row["proposed"]), refs))
    return Grid(title, header, lines, 2, notes)


def _band(row: BandRow) -> str:
    """Its ends are values that records have, so rounding one could leave out all of those."""
    return "none" if row["band_low"] is None else f"{as_text(row['band_low'])}:{as_text(row['band_high'])}"


def _proposal(row: BandRow, refs: Mapping[str, str]) -> str:
    if not row["asked"]:
        return f"{row['rubric']} alone is within two points of the judge."
    if row["asked"] == 1:
        return "No band can be shown to stay within two points of the judge alone. More records may show one."
    second = f"{refs.get(row['judge'] or '', 'RUBRIC')},cascade={row['rubric'].partition(',')[0]},band={_band(row)}"
    flags = shlex.join(["-r", refs[row["rubric"]], "-r", second])
    return f"The cheapest band that is safely within two points of the judge: {flags}"
