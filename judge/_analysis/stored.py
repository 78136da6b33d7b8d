"""Reads a stored run's results into a table, under any grouping."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from judge._analysis.where import Where
from judge._core import InputError, fold, lookup, suggest
from judge._core.rows import ResultRow
from judge._report.figures import Figures
from judge._runs import StoredRun
from judge._runs.spec import RunSpec
from judge._runs.writer import RESULTS
from judge._stats.table import Grouping, Table


def results_of(stored: StoredRun) -> Iterator[ResultRow]:
    """A run's results, each knowing its file even if the run had only one."""
    inputs = stored.manifest["inputs"]
    for result in stored.results():
        if len(inputs) == 1:
            result["record"].setdefault("file", inputs[0]["name"])
        yield result


def tabulate(
    stored: StoredRun,
    results: Iterable[ResultRow],
    table: Table,
    named: Sequence[str],
    where: Where | None = None,
) -> None:
    """Fills the table. `named` are the fields that the user asked for, which some record must have."""
    unseen, size = {name for name in named if name != "id"}, table.size
    columns: dict[str, None] = {}
    for line, result in enumerate(results, 1):
        try:
            if not where or where.keeps(result):
                table.add(result)
        except (KeyError, TypeError, AttributeError):
            raise stored.damaged(RESULTS, line) from None
        if unseen:
            columns |= dict.fromkeys(result["record"])
            unseen = {name for name in unseen if lookup(result["record"], name) is None}
    if where and table.size == size:  # one of several runs, and left out whole
        return
    for name in sorted(unseen):
        if fold(name) not in map(fold, columns):
            raise InputError(f"No record in {stored.folder} has the field `{name}`. {suggest(name, columns)}")


def regrouped(
    own: Grouping, by: Sequence[str], cluster: str | None, bootstrap: bool, macro: str | None = None
) -> Grouping:
    """The run's own grouping, with whatever the user asks for now. `by` of "none" gives only the whole."""
    fields = () if list(by) == ["none"] else tuple(by) or own.by
    return replace(
        own, by=fields, cluster=cluster or own.cluster, bootstrap=bootstrap or own.bootstrap, macro=macro
    )


def named_fields(grouping: Grouping) -> list[str]:
    return [*grouping.fields, *([grouping.cluster] if grouping.cluster and grouping.cluster_field else [])]


def own_figures(stored: StoredRun) -> Figures:
    """What the run itself found, without reading its results again."""
    spec, manifest = RunSpec.of(stored), stored.manifest
    rows, findings = stored.summary(), manifest.get("findings", [])
    figures = Figures(rows, spec.measures, spec.grouping, manifest["signature"], spec.stubbed, findings)
    return replace(figures, pooling=manifest.get("pooling"))
