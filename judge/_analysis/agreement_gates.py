"""Gates on the figures of `judge agree`, such as `cot-flag:kappa.low>0.6`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import cast

from judge._analysis.gates import Gate
from judge._core import Measure, Metric
from judge._core.rows import SummaryRow
from judge._json import Json

_NESTED = ("corrected", "raw", "labels_alone")


def _figures(row: Json) -> Iterator[SummaryRow]:
    """A row for each of its figures, in the form that gates read."""
    figures = {
        name: {"value": row[name], "low": row[f"{name}_low"], "high": row[f"{name}_high"]}
        | {"note": row["notes"].get(name)}
        for name in row
        if f"{name}_low" in row
    }
    figures |= {name: row[name] for name in _NESTED}
    figures["cost_per_1000"] = {"value": row["cost_per_1000"], "note": row["cost_note"]}
    return (cast(SummaryRow, row | figure | {"metric": name}) for name, figure in figures.items())


def missed(gates: Sequence[str], rows: Sequence[Json], by: Sequence[str]) -> Iterator[tuple[str | None, str]]:
    """Each miss, after its run's name if there are several. A gate holds for every run that has its rubric."""
    figures = [figure for row in rows for figure in _figures(row)] if gates else []
    names: dict[str, dict[str, Metric]] = {}
    for figure in figures:
        names.setdefault(figure["rubric"], {})[figure["metric"]] = Metric(figure["metric"], "mean", ())
    measures = [Measure(name, tuple(metrics.values())) for name, metrics in names.items()]
    for gate in [Gate.parse(text, measures, by) for text in gates]:
        for run in dict.fromkeys(row.get("run") for row in rows if row["rubric"] == gate.rubric):
            own = [figure for figure in figures if figure.get("run") == run]
            yield from ((run, f"{miss}, in {run}" if run else miss) for miss in gate.misses(own))
