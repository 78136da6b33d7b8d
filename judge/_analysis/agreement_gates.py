"""Gates on the figures of `judge agree`, such as `cot-flag:kappa.low>0.6`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judge._analysis.gates import Gate
from judge._core import Measure, Metric
from judge._json import Json
from judge._report.checks import Check

_NESTED = ("corrected", "raw", "labels_alone")


def _figures(row: Json) -> Iterator[Json]:
    """A row for each of its figures, in the form that gates read."""
    figures = {
        name: {"value": row[name], "low": row[f"{name}_low"], "high": row[f"{name}_high"]}
        | {"note": row["notes"].get(name)}
        for name in row
        if f"{name}_low" in row
    }
    figures |= {name: row[name] for name in _NESTED}
    figures["cost_per_1000"] = {"value": row["cost_per_1000"], "note": row["cost_note"]}
    return (row | figure | {"metric": name} for name, figure in figures.items())


def checks(gates: Sequence[str], rows: Sequence[Json], by: Sequence[str]) -> Iterator[Check]:
    """A gate is held against every run that has its rubric."""
    figures = [figure for row in rows for figure in _figures(row)] if gates else []
    names: dict[str, dict[str, Metric]] = {}
    for figure in figures:
        names.setdefault(figure["rubric"], {})[figure["metric"]] = Metric(figure["metric"], "mean", ())
    measures = [Measure(name, tuple(metrics.values())) for name, metrics in names.items()]
    for gate in [Gate.parse(text, measures, by) for text in gates]:
        for run in dict.fromkeys(row.get("run") for row in rows if row["rubric"] == gate.rubric):
            own = [figure for figure in figures if figure.get("run") == run]
            for check in gate.checks(own):
                yield (
                    replace(check, name=f"{check.name} in {run}", message=f"{check.message}, in {run}")
                    if run
                    else check
                )
