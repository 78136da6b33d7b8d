"""Reads several systems' records, from one run or from several."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from judge._analysis.stored import named_fields, results_of, tabulate
from judge._analysis.where import Where
from judge._core import InputError, Measure, Score, arg, fold, log
from judge._core.rows import ResultRow
from judge._core.score import score_row
from judge._report.text import counted
from judge._runs import StoredRun
from judge._runs.spec import RunSpec, cite_scorer
from judge._stats.table import Grouping, Ints, Table, field_text

RUN_NAME, RUN_FOLDER = RUN = ("run", "run_folder")
"""Fields that name each record's run, as it was given. The second is for records with a `run` of their own."""

DATASET, SEED = "dataset", "seed"
_ABSENT = score_row(Score.skipped("its run has no such rubric"))


class Runs(dict[str, StoredRun]):
    """Runs by the names that the user knows them by, and which of their records count."""

    def __init__(self, named: Mapping[str, StoredRun], where: Where | None = None) -> None:
        super().__init__(named)
        self.where = where or Where()

    @cached_property
    def specs(self) -> dict[str, RunSpec]:
        """Each run's scorers, judges and grouping, by its name."""
        return {name: RunSpec.of(run) for name, run in self.items()}

    @property
    def stubbed(self) -> set[str]:
        """The measures that hold the test judge's made-up scores, in any of the runs."""
        return {name for spec in self.specs.values() for name in spec.stubbed}

    def all_results(self, name: str) -> Iterator[ResultRow]:
        """A run's results, each with the run's name in the fields `RUN`."""
        for result in results_of(self[name]):
            result["record"] = dict.fromkeys(RUN, name) | result["record"]
            yield result

    def results(self, name: str) -> Iterator[ResultRow]:
        """Those of them that count."""
        return filter(self.where.keeps, self.all_results(name)) if self.where else self.all_results(name)

    def have(self, field: str) -> bool:
        """Whether each run's first record has a value for it."""
        firsts = (next(self.all_results(name), None) for name in self)
        return all(first and field_text(first, field) for first in firsts)

    @property
    def field(self) -> str:
        """The field that tells the runs apart: `run`, unless the records have one of their own."""
        firsts = (next(run.results(), None) for run in self.values())
        return (
            RUN_FOLDER
            if any(first and RUN_NAME in map(fold, first["record"]) for first in firsts)
            else RUN_NAME
        )

    def orders(self, fields: Sequence[str]) -> dict[str, Sequence[str]]:
        """For each of these fields that names runs, the order in which they were given."""
        return {name: list(self) for name in fields if fold(name) in RUN}

    def system_field(self, given: str, baseline: str | None) -> str:
        """The runs are the systems, if their records name no system, and any baseline is one of them."""
        if given != "system" or len(self) < 2 or self.have(given):
            return given
        if baseline is None:
            named = any(field_text(result, given) for name in self for result in self.all_results(name))
            return given if named else self.field
        return self.field if Path(baseline) in map(Path, self) else given

    def fill(self, table: Table, named: Sequence[str]) -> None:
        """Adds every record that counts. `named` are the fields that the user asked for."""
        rubrics = {columns.measure.rubric for columns in table.columns}
        table.orders |= self.orders([*RUN, *named])
        for name, run in self.items():
            absent = dict.fromkeys(rubrics - {m.rubric for m in self.specs[name].measures}, _ABSENT)
            results = self.all_results(name)
            if absent:
                results = ({**result, "scores": result["scores"] | absent} for result in results)
            tabulate(run, results, table, named, self.where)


def results_at(runs: Runs, rows: set[int]) -> dict[int, ResultRow]:
    """The results behind some rows of the table."""
    everything = itertools.chain.from_iterable(map(runs.results, runs))
    return {
        row: r for row, r in enumerate(itertools.islice(everything, max(rows, default=-1) + 1)) if row in rows
    }


def refuse_other_scales(runs: Runs, measures: Sequence[Measure]) -> None:
    """Two rubrics may share a name and nothing else."""
    for measure in measures:
        own = {run: m for run, spec in runs.specs.items() for m in spec.measures if m.name == measure.name}
        scales = {run: f"is from {m.scale[0]:g} to {m.scale[1]:g}" for run, m in own.items() if m.scale}
        directions = {run: f"is better when {m.better}" for run, m in own.items() if m.better}
        for said in (scales, directions):
            if len(set(said.values())) > 1:
                listed = "; ".join(f"in {run} it {text}" for run, text in said.items())
                raise InputError(
                    f"The runs mean different things by {measure.name}: {listed}. Judge them by the same rubric."
                )


def shared_measures(runs: Runs) -> list[Measure]:
    """The measures that every run has, with the same metrics."""
    specs = list(runs.specs.values())
    names = [{m.name: [metric.name for metric in m.metrics] for m in spec.measures} for spec in specs]
    shared = [m for m in specs[0].measures if all(own.get(m.name) == names[0][m.name] for own in names)]
    if not shared:
        listed = "; ".join(f"{run} has {', '.join(own)}" for run, own in zip(runs, names, strict=True))
        raise InputError(f"The runs have no rubric in common: {listed}. Judge them by the same rubrics.")
    if left := sorted({name for own in names for name in own} - {measure.name for measure in shared}):
        log.warning("The runs' rubrics differ; only some have %s, which is left out.", ", ".join(left))
    refuse_other_scales(runs, shared)
    several_votes = {m.name for spec in specs for m in spec.measures if not m.has_one_vote}
    return [replace(m, has_one_vote=m.name not in several_votes) for m in shared]


def warn_if_unlike(runs: Runs, measures: Sequence[Measure]) -> None:
    """Warns where the runs got these measures from different rubrics or judges."""

    def unlike(what: str, values: Sequence[str]) -> None:
        if len(set(values)) > 1:
            listed = "; ".join(f"{run}: {value}" for run, value in zip(runs, values, strict=True))
            log.warning("The runs' %s differ, so a difference may come from that (%s).", what, listed)

    rubrics, specs = {measure.rubric for measure in measures}, runs.specs.values()
    served = [run.served() for run in runs.values()]
    used = [[scorer for scorer in spec.scorers if rubrics.intersection(scorer.keys)] for spec in specs]
    versions = [
        sorted(cite_scorer(scorer, notes) for scorer in own) for own, notes in zip(used, served, strict=True)
    ]
    unlike("rubrics", [", ".join(own) for own in versions])
    if any(scorer.asks_judge for scorer in used[0]):
        unlike(
            "judges", [", ".join(spec.cite_judges(notes)) for spec, notes in zip(specs, served, strict=True)]
        )


def own_cluster(runs: Runs) -> str | None:
    """The field that the runs were clustered by, if any names one."""
    specs = runs.specs.values()
    named = sorted({spec.grouping.cluster for spec in specs if spec.grouping.cluster})
    if len(named) > 1:
        raise InputError(
            f"The runs were clustered differently ({', '.join(named)}). Choose one with {arg('cluster')}."
        )
    if named and named != ["none"] and not all(spec.grouping.cluster for spec in specs):
        log.info(
            "%s", f"Clustering by `{named[0]}`, as only some of the runs do. {arg('cluster')} changes that."
        )
    return named[0] if named else None


def record_key(system: str, pair: Sequence[str]) -> tuple[str, ...]:
    """The fields that match one system's record with another's.

    A record without a level has a blank one, so `level` does no harm where there is none.
    """
    return tuple(pair) or tuple(name for name in ("id", "level") if name != fold(system))


def keyed_by_position(runs: Runs, key: Sequence[str]) -> str | None:
    """The first run in which the key would be a row number."""
    if "id" not in key:
        return None
    for name, run in runs.items():
        if any(source["numbered"] for source in run.manifest["inputs"]):
            return name
    return None


def refuse_row_numbers(runs: Runs, key: Sequence[str], way_out: str = "") -> None:
    """Records are never matched by their position."""
    if name := keyed_by_position(runs, key):
        raise InputError(
            f"The ids in {name} are row numbers, and records are never paired by position. Name the "
            f"fields that identify a record, as in {arg('pair', 'question')}, or run with "
            f"{arg('map', 'id=COLUMN')}. {way_out}".rstrip()
        )


def table_of(
    runs: Runs,
    measures: Sequence[Measure],
    system: str,
    pair: Sequence[str],
    grouping: Grouping,
    also: Sequence[str] = (),
) -> Table:
    """Every run's records in one table.

    Args:
        runs: Read in this order.
        measures: The table's columns.
        system: The field that tells systems apart.
        pair: The fields that the user named to identify a record, if any.
        grouping: The fields to group and to cluster by.
        also: Further fields to keep, which the records need not have.
    """
    if system in grouping.fields or system in pair:
        raise InputError(f"`{system}` tells the systems apart, so it cannot also group or pair them.")
    key, fields = record_key(system, pair), [system, *grouping.fields, DATASET, SEED, *also]
    table = Table(
        measures, fields, grouping.cluster_field, lambda r: "\0".join([field_text(r, n) for n in key])
    )
    runs.fill(table, [system, *pair, *named_fields(grouping)])
    return table


def rows_by_system(table: Table, system: str) -> dict[str, Ints]:
    """Each system's rows. Runs keep the order in which they were given. Records that name none are left out."""
    rows = {group[system]: members for group, members in table.cells([system])}
    if "" in rows:
        said = f"record has no `{system}`, and is", f"records have no `{system}`, and are"
        log.warning("%s left out.", counted(len(rows.pop("")), *said))
    return rows
