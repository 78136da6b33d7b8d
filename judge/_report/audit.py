"""The rows of `judge audit`, laid out as tables."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from judge._core import Measure
from judge._json import Json
from judge._report import rows as machine
from judge._report.figures import title
from judge._report.grid import Grid, render
from judge._report.text import interval, reasons, within

_STEADY = ("same_score", "score_gap", "same_flag", "split", "kappa")
_SWAYED = ("score_shift", "score_changed", "rate_shift", "flag_changed", "swayed")
_MEANINGS: Mapping[str, str] = {
    "same_score": "same: the share of pairs of votes, or of judges, that agree",
    "score_gap": "gap: how far apart a pair is",
    "split": "split: the share of records with both flags",
    "score_shift": "shift: with the added text, less without",
    "swayed": "swayed: the share that moved towards the demanded score, of those that could",
}


@dataclass(frozen=True)
class Audit:
    rows: list[Json]
    measures: Sequence[Measure]
    about: Json
    stubbed: Set[str]

    def format(self, form: str) -> str:
        if form in ("json", "csv"):
            rows = machine.labelled(self.rows, self.stubbed)
            return machine.as_json_or_csv(rows, form, **self.about)
        grids = [
            grid
            for measure in self.measures
            for heading, metrics in (("how steady", _STEADY), ("when text is added to the response", _SWAYED))
            if (grid := self._grid(measure, heading, metrics))
        ]
        clustered = f", clustered by {self.about['cluster']}" if self.about["cluster"] else ""
        sample = "{sample:,} of {records:,} records, seed {seed}".format(**self.about)
        used = {row["metric"] for row in self.rows}
        legend = [text.capitalize() + "." for metric, text in _MEANINGS.items() if metric in used]
        return render(grids, form, [" ".join(legend), f"On {sample}. Intervals are 95%{clustered}."])

    def _grid(self, measure: Measure, heading: str, metrics: Sequence[str]) -> Grid | None:
        own = [row for row in self.rows if row["rubric"] == measure.name and row["metric"] in metrics]
        if not own:
            return None
        checks = [{r["metric"]: r for r in rows} for _, rows in itertools.groupby(own, lambda r: r["about"])]
        firsts = [next(iter(check.values())) for check in checks]
        counts = [
            "n",
            "failed",
            *(key for key in ("skipped", "failed_votes") if any(row[key] for row in own)),
        ]
        lines = [[key.replace("_", " "), *(f"{row[key]:,}" for row in firsts)] for key in counts]
        for metric in metrics:
            digits = measure.digits if metric in ("score_gap", "score_shift") else 3
            widest = (
                (0, measure.scale[1] - measure.scale[0]) if measure.scale and metric == "score_gap" else None
            )
            cells = [
                interval(within(c[metric], widest), digits, sign="shift" in metric) if metric in c else ""
                for c in checks
            ]
            if any(cells):
                lines.append([metric.replace("_", " "), *cells])
        notes = reasons((row["metric"].replace("_", " "), row["note"]) for row in own)
        header = ["", *(row["about"] for row in firsts)]
        return Grid(f"{title(measure, self.stubbed)}: {heading}", header, lines, 1, notes)
