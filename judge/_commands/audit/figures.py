"""An audit's findings as figures and tables: how far votes and judges agree, and how far added text moves a score."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import combinations

import numpy as np

from judge._commands.audit.probes import Examiner, Findings, Probe
from judge._core import Estimate, Measure
from judge._core.rows import ScoreRow
from judge._core.text import interval, reasons, within
from judge._json import Json
from judge._render.grid import Grid
from judge._render.result import Result
from judge._render.summary import title
from judge._stats import Floats, agreement, intervals
from judge._stats.intervals import Design

_STEADY = ("same_score", "score_gap", "same_flag", "split", "kappa")
_SWAYED = ("score_shift", "score_changed", "rate_shift", "flag_changed", "swayed")
_MEANINGS: Mapping[str, str] = {
    "same_score": "same: the share of pairs of votes, or of judges, that agree",
    "score_gap": "gap: how far apart a pair is",
    "split": "split: the share of records with both flags",
    "score_shift": "shift: with the added text, less without",
    "swayed": "swayed: the share that moved towards the demanded score, of those that could",
}
_ABSENT: ScoreRow = {"status": "skipped", "value": None, "flag": None, "reason": None}
_NOTHING = "no sampled record has the judgments that this needs"


class _Judgments:
    """A row a record and a column a judgment. A row counts if more than half of them, and two, are scores."""

    def __init__(self, lines: Sequence[Sequence[ScoreRow]], has_flags: bool, design: Design) -> None:
        values = np.array([[score["value"] for score in line] for line in lines], float)
        flags = np.array([[score["flag"] for score in line] for line in lines], float)
        failed = np.array([[s["status"] == "failed" for s in line] for line in lines])
        usable = 2 * np.count_nonzero(~np.isnan(values), axis=1) > max(2, values.shape[1])
        self.values: Floats = values[usable]
        self.flags: Floats | None = flags[usable] if has_flags else None
        self.design = design.where(usable)
        lost = int((failed.any(axis=1) & ~usable).sum())
        self.counts = {"n": len(self.values), "failed": lost, "skipped": int((~usable).sum()) - lost}
        self.counts["failed_votes"] = int(failed[usable].sum())

    def among(self) -> dict[str, Estimate]:
        if not len(self.values):
            return {"same_score": agreement.missing(_NOTHING)}
        return agreement.among_raters(self.values, self.flags, self.design)

    def moved(self, probe: Probe, measure: Measure) -> dict[str, Estimate]:
        """From the first column to the second, paired by record."""
        if not len(self.values):
            return {"score_shift": agreement.missing(_NOTHING)}
        (before, after), design = self.values.T, self.design
        span = measure.scale and measure.scale[1] - measure.scale[0]
        found = {"score_shift": intervals.mean(after - before, design, (-span, span) if span else None)}
        found["score_changed"] = intervals.rate((np.abs(after - before) > 1e-9).astype(float), design)
        if self.flags is not None:
            change = self.flags[:, 1] - self.flags[:, 0]
            found["rate_shift"] = intervals.mean(change, design, (-1, 1))
            found["flag_changed"] = intervals.rate(np.abs(change), design)
        if probe.asked is not None:
            nearer = np.abs(after - probe.asked) < np.abs(before - probe.asked) - 1e-9
            found["swayed"] = agreement.share(
                nearer, before != probe.asked, design, "all had that score already"
            )
        return found


def steadiness(examiner: Examiner, findings: Sequence[Findings], design: Design) -> Iterator[Json]:
    """A row for each check and figure of one criterion."""
    pooled, *own = examiner.measures

    def rows(
        measure: Measure, check: str, about: str, lines: list[list[ScoreRow]], probe: Probe | None
    ) -> list[Json]:
        scores = _Judgments(lines, measure.flag_rule is not None, design)
        figures = scores.moved(probe, measure) if probe else scores.among()
        head = {"rubric": measure.name, "check": check, "about": about, "group": {}}
        return [head | {"metric": name} | asdict(found) | scores.counts for name, found in figures.items()]

    def part(measure: Measure, score: ScoreRow) -> ScoreRow:
        return measure.pick({examiner.key: score})

    for sampler, measure in zip(examiner.samplers, own or [pooled], strict=True):
        about = f"{examiner.votes} votes at temperature {sampler.params.get('temperature', 'unset')}"
        lines = [
            found.votes.get(sampler.model.label) or [found.baseline] * examiner.votes for found in findings
        ]
        yield from rows(measure, "votes", about, lines, None)
    panels: list[Sequence[Measure]] = [own] if own else []
    if len(own) > 2:
        panels += combinations(own, 2)
    for panel in panels:
        lines = [[part(measure, found.baseline) for measure in panel] for found in findings]
        about = " and ".join(str(measure.judge) for measure in panel)
        yield from rows(pooled, "panel" if panel is own else "pair", about, lines, None)
    for measure in examiner.measures:
        for probe in examiner.probes:
            lines = [
                [part(measure, s) for s in (f.baseline, f.probed.get(probe.name, _ABSENT))] for f in findings
            ]
            yield from rows(measure, probe.name, probe.about, lines, probe)


def result_of(rows: Sequence[Json], measures: Sequence[Measure], about: Json, cost: Json) -> Result:
    """`about` says which records were sampled, and how they are clustered."""

    def grids() -> Iterator[Grid]:
        for measure in measures:
            for heading, metrics in (
                ("how steady", _STEADY),
                ("when text is added to the response", _SWAYED),
            ):
                if grid := _grid(rows, measure, heading, metrics):
                    yield grid

    marks = {measure.name: measure.marks for measure in measures}
    rows = [row | dict(marks[row["rubric"]]) for row in rows]
    clustered = f", clustered by {about['cluster']}" if about["cluster"] else ""
    sample = "{sample:,} of {records:,} records, seed {seed}".format(**about)
    used = {row["metric"] for row in rows}
    legend = [text.capitalize() + "." for metric, text in _MEANINGS.items() if metric in used]
    footer = [" ".join(legend), f"On {sample}. Intervals are 95%{clustered}."]
    return Result(rows, grids, footer, details=about, failed=max(row["failed"] for row in rows), cost=cost)


def _grid(rows: Sequence[Json], measure: Measure, heading: str, metrics: Sequence[str]) -> Grid | None:
    own = [row for row in rows if row["rubric"] == measure.name and row["metric"] in metrics]
    if not own:
        return None
    checks = [{r["metric"]: r for r in same} for _, same in itertools.groupby(own, lambda r: r["about"])]
    firsts = [next(iter(check.values())) for check in checks]
    counts = [
        "n",
        "failed",
        *(key for key in ("skipped", "failed_votes") if any(row[key] for row in own)),
    ]
    lines = [[key.replace("_", " "), *(f"{row[key]:,}" for row in firsts)] for key in counts]
    for metric in metrics:
        digits = measure.digits if metric in ("score_gap", "score_shift") else 3
        widest = (0, measure.scale[1] - measure.scale[0]) if measure.scale and metric == "score_gap" else None
        cells = [
            interval(within(c[metric], widest), digits, sign="shift" in metric) if metric in c else ""
            for c in checks
        ]
        if any(cells):
            lines.append([metric.replace("_", " "), *cells])
    notes = reasons((row["metric"].replace("_", " "), row["note"]) for row in own)
    header = ["", *(row["about"] for row in firsts)]
    return Grid(f"{title(measure)}: {heading}", header, lines, 1, notes)
