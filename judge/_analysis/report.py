"""A report's figures, from one run or from several, and from all of their records or some."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from judge._analysis.health import Repeats
from judge._analysis.stored import named_fields
from judge._analysis.summary import ReportOptions, analyse, new_table
from judge._analysis.systems import (
    RUN_FOLDER,
    Runs,
    own_cluster,
    shared_measures,
    warn_if_unlike,
)
from judge._core import arg, fold, log
from judge._core.rows import InputRow, Manifest
from judge._json import dumps
from judge._report.figures import Figures
from judge._report.page import origin
from judge._runs.reader import record_of
from judge._stats.summary import method
from judge._stats.table import Grouping, Table


def own_grouping(runs: Runs, cluster: str | None, apart: bool) -> Grouping:
    """What the runs were grouped by. Several keep only the fields that all of them name.

    Args:
        runs: One or several.
        cluster: The field that the user named, if any.
        apart: Whether several runs are told apart first, so that no figure pools them unasked.
    """
    specs = list(runs.specs.values())
    first = specs[0].grouping
    by = tuple(name for name in first.by if all(name in spec.grouping.by for spec in specs))
    return replace(
        first,
        by=(runs.field, *by) if apart and len(runs) > 1 and runs.field not in by else by,
        cluster=cluster or own_cluster(runs),
        bootstrap=all(spec.grouping.bootstrap for spec in specs),
    )


def figures(runs: Runs, grouping: Grouping, options: ReportOptions) -> tuple[Figures, Table]:
    """Grouped by run, no figure spans several. Grouped in another way, they are pooled, and the user is told."""
    measures = options.measures(shared_measures(runs))
    table = new_table(measures, grouping)
    runs.fill(table, named_fields(grouping))
    how, apart = method(table, grouping) + runs.where.cited, None
    if len(runs) > 1:
        warn_if_unlike(runs, measures)
        by_run = [name for name in grouping.fields if fold(name) in (runs.field, RUN_FOLDER)]
        if not by_run:
            how += f"; {len(runs)} runs pooled"
            _warn_of_pooling(runs, grouping)
        elif grouping.macro not in by_run:  # a mean over the runs has been asked for
            apart = by_run[0]
    signature = " || ".join(dict.fromkeys(run.signature_with(how) for run in runs.values()))
    return analyse(table, grouping, signature, runs.stubbed, options, apart), table


def _warn_of_pooling(runs: Runs, grouping: Grouping) -> None:
    """A run warns of its own repeated ids, but cannot know those of another."""
    log.warning(
        "%s", f"The records of {len(runs)} runs are pooled. To keep them apart, add {arg('by', runs.field)}."
    )
    repeats = Repeats(grouping)
    for name in runs:
        for result in runs.results(name):
            repeats.add(record_of(result))
    for text in repeats.warnings():
        log.warning("%s", f"In the figures that pool runs, {text}")


def page_lines(runs: Runs) -> Iterator[bytes]:
    """The lines of the records that count, each with its place in its own run, by which labels find it."""
    for name, run in runs.items():
        if len(runs) == 1 and not runs.where:
            yield from run.lines()
            return
        for row, (own, named) in enumerate(zip(run.results(), runs.all_results(name), strict=True), 1):
            if runs.where.keeps(named):
                yield dumps({**own, **origin(run.manifest, row, own)})


def page_manifest(runs: Runs) -> Manifest:
    """The first run's `run.json`, with the inputs of those lines, whose folders are absolute."""
    manifest = next(iter(runs.values())).manifest
    if len(runs) == 1 and not runs.where:
        return manifest
    inputs: list[InputRow] = []
    for name, run in runs.items():
        results = runs.all_results(name)
        for source in run.manifest["inputs"]:
            kept = sum(
                runs.where.keeps(result) for _, result in zip(range(source["records"]), results, strict=False)
            )
            folder = str(run.folder.resolve() / source.get("folder", "."))
            inputs += [{**source, "records": kept, "folder": folder}] if kept else []
    warnings = list(dict.fromkeys(text for run in runs.values() for text in run.manifest.get("warnings", ())))
    return {**manifest, "inputs": inputs, "warnings": warnings, "cost": {}}
