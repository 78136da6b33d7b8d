"""A comparison of systems, laid out as tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import asdict, dataclass

from judge._core import Measure
from judge._core.rows import Row
from judge._json import Json
from judge._report import rows as machine
from judge._report.checks import Check
from judge._report.figures import figure, gaps, group_cells, title, without_repeated_mean
from judge._report.grid import Grid, render
from judge._report.text import excerpt, figure_alone, interval, number, p_value, within_reach


@dataclass(frozen=True)
class Comparison:
    rows: list[Json]
    best_of_two: list[Json]
    changed: list[Json]
    flips: list[Json]
    checks: list[Check]
    measures: Sequence[Measure]
    by: Sequence[str]
    stubbed: Set[str]
    method: str
    is_paired: bool

    def format(self, form: str) -> str:
        if form in ("json", "csv"):
            rows = machine.labelled(self.rows, self.stubbed)
            more = {
                "best_of_two": machine.labelled(self.best_of_two, self.stubbed),
                "changed": self.changed,
                "flips": self.flips,
                "checks": list(map(asdict, self.checks)),
            }
            return machine.as_json_or_csv(rows, form, **more)
        grids = [grid for measure in self.measures for grid in self._grids(measure)]
        footer = [f"Method: {self.method}. Holm's adjustment is within each metric."]
        return render(grids, form, [*footer, *self._verdict()])

    def _verdict(self) -> Iterator[str]:
        if self.checks:
            outcomes = Counter(check.outcome for check in self.checks)
            said = f"Gate: {outcomes['missed']} of {outcomes['missed'] + outcomes['passed']} checks missed"
            yield said + (f", and {outcomes['skipped']} groups gave no test." if outcomes["skipped"] else ".")

    def _grids(self, measure: Measure) -> Iterator[Grid]:
        def own(rows: list[Json]) -> list[Json]:
            return [row for row in rows if row["rubric"] == measure.name]

        shown = without_repeated_mean(measure, own(self.rows), ("system_value", "baseline_value"))
        differences = self._differences(measure, shown)
        differences.notes += [_flips(row) for row in own(self.flips) if row["flipped"]]
        yield differences
        if best := without_repeated_mean(measure, own(self.best_of_two)):
            yield Grid(
                f"{title(measure, self.stubbed)} of the better of two outputs, chosen by {best[0]['chosen_by']}",
                ["system", *self.by, "metric", "n", "failed", "value [95% CI]"],
                [
                    [*self._labels(row), f"{row['n']:,}", f"{row['failed']:,}", figure(row, measure)]
                    for row in best
                ],
                labels=len(self.by) + 2,
            )
        if changed := own(self.changed):
            yield _changes(measure, changed)

    def _labels(self, row: Row) -> list[str]:
        return [row["system"], *(group_cells(row["group"], self.by) if self.by else ()), row["metric"]]

    def _differences(self, measure: Measure, rows: Sequence[Row]) -> Grid:
        ps = {"p": "p", "p_holm": "Holm p"} if any(row["p_holm"] != row["p"] for row in rows) else {"p": "p"}
        counted = {"pairs": "pairs"} if self.is_paired else {"system_n": "n", "baseline_n": "baseline n"}
        counted["failed"] = "failed"
        header = [
            "system",
            *self.by,
            "metric",
            *counted.values(),
            "value",
            "baseline",
            "difference [95% CI]",
            *ps.values(),
        ]
        lines, notes = [], []
        for row in rows:
            metric = measure.metric(row["metric"])
            digits, row = measure.digits_of(metric), within_reach(row, measure.reach_of(metric))
            values = [figure_alone(row[side], digits) for side in ("system_value", "baseline_value")]
            tests = [p_value(row[key]) for key in ps]
            counts = [f"{row[key]:,}" for key in counted]
            lines.append(
                [*self._labels(row), *counts, *values, interval(row, digits, "difference", True), *tests]
            )
            if row.get("settings"):
                verb = "wins" if measure.better_of(metric) else "is higher in"
                tally = f"{row['wins']} of {row['settings']} settings ({row['ties']} tied)"
                notes.append(f"{row['metric']}: {row['system']} {verb} {tally}.")
        heading = f"{title(measure, self.stubbed)} against {rows[0]['baseline']}"
        return Grid(heading, header, lines, len(self.by) + 2, notes + gaps(rows))


def _flips(row: Row) -> str:
    return (
        f"{row['system']}: {row['flipped']:,} of {row['pairs']:,} verdicts flipped ({row['flagged']:,} now flagged, "
        f"{row['cleared']:,} cleared). `judge diff` lists them."
    )


def _changes(measure: Measure, changes: list[Json]) -> Grid:
    texts = {"system_response": "response", "baseline_response": "baseline's response"}
    if not any(change[key] for change in changes for key in texts):
        texts = {}
    lines = [
        [
            change["system"],
            excerpt(", ".join(f"{name} {value}" for name, value in change["key"].items())),
            *(excerpt(change[key]) for key in texts),
            *(number(change[side], measure.digits) for side in ("system_value", "baseline_value")),
        ]
        for change in changes
    ]
    header = ["system", "record", *texts.values(), "value", "baseline"]
    return Grid(f"{measure.name}: the records that changed most", header, lines, len(header) - 2)
