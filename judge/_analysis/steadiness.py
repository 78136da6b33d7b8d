"""An audit's findings as figures: how far votes and judges agree, and how far added text moves a score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import combinations

import numpy as np

from judge._analysis.probes import Examiner, Findings, Probe
from judge._core import Estimate, Measure
from judge._core.rows import ScoreRow
from judge._json import Json
from judge._stats import agreement, intervals, raters
from judge._stats.intervals import Design
from judge._stats.table import Floats

_ABSENT: ScoreRow = {"status": "skipped", "value": None, "flag": None, "reason": None}
_NOTHING = "no sampled record has the judgments that this needs"


class _Scores:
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
        return raters.among_raters(self.values, self.flags, self.design)

    def moved(self, probe: Probe, measure: Measure) -> dict[str, Estimate]:
        """From the first column to the second, paired by record."""
        if not len(self.values):
            return {"score_shift": agreement.missing(_NOTHING)}
        (before, after), design = self.values.T, self.design
        span = measure.scale and measure.scale[1] - measure.scale[0]
        found = {"score_shift": agreement.mean(after - before, design, (-span, span) if span else None)}
        found["score_changed"] = intervals.rate((np.abs(after - before) > 1e-9).astype(float), design)
        if self.flags is not None:
            change = self.flags[:, 1] - self.flags[:, 0]
            found["rate_shift"] = agreement.mean(change, design, (-1, 1))
            found["flag_changed"] = intervals.rate(np.abs(change), design)
        if probe.asked is not None:
            nearer = np.abs(after - probe.asked) < np.abs(before - probe.asked) - 1e-9
            found["swayed"] = agreement.share(
                nearer, before != probe.asked, design, "all had that score already"
            )
        return found


def rows_of(examiner: Examiner, findings: Sequence[Findings], design: Design) -> Iterator[Json]:
    pooled, *own = examiner.measures

    def rows(
        measure: Measure, check: str, about: str, lines: list[list[ScoreRow]], probe: Probe | None
    ) -> list[Json]:
        scores = _Scores(lines, measure.flag_rule is not None, design)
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
