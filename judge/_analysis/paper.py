"""The figures of a paper's table: each system's own, and its difference from a baseline."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judge._analysis.comparison import refuse_no_scores
from judge._analysis.pairing import Questions, find_baseline, paired_with, questions
from judge._analysis.summary import ReportOptions, leading_metrics
from judge._analysis.systems import (
    DATASET,
    RUN_FOLDER,
    Runs,
    keyed_by_position,
    record_key,
    refuse_other_scales,
    refuse_row_numbers,
    rows_by_system,
    table_of,
    warn_if_unlike,
)
from judge._core import RATE, Estimate, InputError, Measure, Metric, arg, fold, log
from judge._core.measure import UNREADABLE
from judge._json import Json
from judge._report.paper import Paper
from judge._stats import comparison
from judge._stats.levels import is_its_flag
from judge._stats.seeds import Averaged
from judge._stats.summary import design_of, estimates, method, row_of
from judge._stats.table import Columns, Grouping, Ints, Table

_OF_A_DIFFERENCE = ("low", "high", "p", "p_holm", "pairs", "note")


@dataclass(frozen=True)
class Layout:
    """The arguments of `judge.report` that make one table of systems."""

    system: str
    baseline: str | None
    pair: tuple[str, ...]
    is_grouped: bool
    """Whether the user has said what goes across. If not, and the runs name nothing, the data sets do."""


def _parts(runs: Runs, options: ReportOptions) -> Iterator[tuple[Runs, list[Measure]]]:
    """Each set of runs with the measures that just they have. Data sets are often judged by different rubrics."""
    every: dict[str, Measure] = {}
    for measure in (measure for spec in runs.specs.values() for measure in spec.measures):
        if options.only or measure.judge is None:
            first = every.setdefault(measure.name, measure)
            every[measure.name] = replace(first, has_one_vote=first.has_one_vote and measure.has_one_vote)
    chosen = options.measures(list(every.values()))
    refuse_other_scales(runs, chosen)
    parts: dict[tuple[str, ...], list[Measure]] = {}
    for measure in chosen:
        holders = tuple(
            name for name, spec in runs.specs.items() if measure.name in [m.name for m in spec.measures]
        )
        parts.setdefault(holders, []).append(measure)
    for holders, measures in parts.items():
        part = Runs({name: runs[name] for name in holders}, runs.where)
        warn_if_unlike(part, measures)
        yield part, measures


def _shown(columns: Columns, table: Table, only: Sequence[str]) -> Measure:
    """The measure with the metrics that are named, or else its first and any shares that were asked for."""
    measure = columns.measure
    metrics = leading_metrics(measure, only)
    if not any(name in only for name in (metrics[0].name, f"{measure.name}:{metrics[0].name}")):
        if (
            RATE in measure.metrics
            and metrics[0].numbers == ("value",)
            and is_its_flag(columns, table.everything)
        ):
            metrics = [RATE]
        metrics += [metric for metric in measure.metrics if metric.name.startswith("share_from_")]
    return replace(measure, metrics=tuple(metrics))


def _macro_parts(table: Table, columns: Columns, metric: Metric, rows: Ints, macro: str | None) -> int:
    return len(np.unique(table.codes(macro, rows[columns.scored(rows, metric)]))) if macro else 0


def _cell(table: Table, columns: Columns, rows: Ints, everyone: Ints, grouping: Grouping) -> Iterator[Json]:
    """One system's figures in a group, in which all systems together have the rows `everyone`."""
    design = design_of(table, rows, grouping.macro)
    each, answers = (
        (columns.each, columns.answers(rows)[0]) if isinstance(columns, Averaged) else (columns, rows)
    )
    for metric, estimate in estimates(columns, rows, design, grouping.bootstrap):
        ours, every = (_macro_parts(table, columns, metric, own, grouping.macro) for own in (rows, everyone))
        if ours < every:
            estimate = Estimate(None, note=f"a system that lacks some {grouping.macro} has no macro figure")
        row: Json = {**row_of(columns.measure, metric, {}, estimate, columns.counts(rows))}
        if metric.official:
            row["unreadable"] = int(np.nansum(each.number(UNREADABLE, answers)))
        yield row | {"questions": int(columns.scored(rows, metric).sum()), "best": False}


def _lacking(table: Table, systems: dict[str, Ints], are_named: bool) -> dict[str, tuple[int, int]]:
    """How many questions each system lacks, and of how many. Where ids do not match them up, counts must do."""
    keys = {name: np.unique(table.keys(rows)) for name, rows in systems.items()}
    every = len(np.unique(np.concatenate(list(keys.values()))))
    if are_named and every < sum(map(len, keys.values())):
        return {name: (every - len(own), every) for name, own in keys.items()}
    most = max(map(len, systems.values()))
    return {name: (most - len(rows), most) for name, rows in systems.items()}


def _own(found: Questions, system: str, grouping: Grouping, are_named: bool) -> Iterator[Json]:
    """Records of several groups are pooled only in a macro figure."""
    table = found.table
    for group, everyone in table.groups(grouping.by, found.everyone):
        if grouping.by and not group and not grouping.macro:
            continue
        judged = [c for c in table.columns if (counts := c.counts(everyone))["n"] or counts["failed"]]
        systems = {name: everyone[np.isin(everyone, members)] for name, members in found.rows.items()}
        for name, (missing, every) in _lacking(table, systems, are_named).items():
            about = {"group": {system: name, **group}, "missing_questions": missing, "all_questions": every}
            for columns in judged if len(systems[name]) else ():
                for row in _cell(table, columns, systems[name], everyone, grouping):
                    yield row | about


def _pools_runs(found: Questions, grouping: Grouping) -> bool:
    """Seeds from several runs are averaged and not pooled, which the table says itself."""
    cells = (cell for rows in found.rows.values() for _, cell in found.table.cells(grouping.by, rows))
    return found.seeds == 1 and any(len(np.unique(found.table.codes(RUN_FOLDER, cell))) > 1 for cell in cells)


def _column(row: Json, system: str | None = None) -> tuple[str, ...]:
    return row["rubric"], row["metric"], *(label for name, label in row["group"].items() if name != system)


def _mark_best(rows: Sequence[Json], measures: Sequence[Measure], system: str) -> None:
    columns: dict[tuple[str, ...], list[Json]] = {}
    for row in rows:
        if row["value"] is not None:
            columns.setdefault(_column(row, system), []).append(row)
    named = {measure.name: measure for measure in measures}
    for (rubric, metric, *_), own in columns.items():
        better = named[rubric].better_of(named[rubric].metric(metric))
        best = (min if better == "lower" else max)(row["value"] for row in own)
        for row in own:
            row["best"] = bool(better) and len(own) > 1 and math.isclose(row["value"], best)


def _add_differences(rows: Sequence[Json], compared: Sequence[Json], system: str) -> None:
    cells = {(row["group"][system], *_column(row, system)): row for row in rows if row["value"] is not None}
    for gap in compared:
        ours, theirs = (cells.get((gap[side], *_column(gap))) for side in ("system", "baseline"))
        if ours and theirs:
            ours["difference"] = {
                "value": gap["difference"],
                **{key: gap[key] for key in _OF_A_DIFFERENCE if key in gap},
                "baseline": gap["baseline"],
                "baseline_questions": theirs["questions"],
            }


def paper(runs: Runs, layout: Layout, grouping: Grouping, options: ReportOptions) -> Paper:
    system, must_pair = runs.system_field(layout.system, layout.baseline), layout.baseline is not None
    grouping = replace(grouping, by=tuple(name for name in grouping.by if fold(name) != fold(system)))
    if must_pair:
        refuse_row_numbers(runs, record_key(system, layout.pair))
    if not layout.is_grouped and not grouping.by and fold(system) != DATASET and runs.have(DATASET):
        grouping = replace(grouping, by=(DATASET,))
    parts, signatures = [], []
    for part, measures in _parts(runs, options):
        table = table_of(part, measures, system, layout.pair, grouping, [RUN_FOLDER])
        if table.size and (members := rows_by_system(table, system)):
            for columns in table.columns:
                columns.measure = _shown(columns, table, options.only)
            parts.append((part, questions(table, part, members, system, layout.pair, grouping, must_pair)))
            how = method(table, grouping, next(iter(parts[-1][1].rows.values()))) + runs.where.cited
            signatures += [run.signature_with(how) for run in part.values()]
    rows = [
        row
        for part, found in parts
        for row in _own(found, system, grouping, are_named=not keyed_by_position(part, found.key))
    ]
    if any(_pools_runs(found, grouping) for _, found in parts):
        log.warning(
            "%s",
            f"Some figures pool the records that one `{system}` has in several runs. To keep them apart, add "
            f"{arg('by', runs.field)}.",
        )
    if not rows:
        raise InputError(f"No record has both a `{system}` and a judgment. Check {arg('system')}.")
    everyone = {name: members for _, found in parts for name, members in found.rows.items()}
    baseline = None if layout.baseline is None else find_baseline(everyone, runs, system, layout.baseline)
    measures = [columns.measure for _, found in parts for columns in found.table.columns]
    _mark_best(rows, measures, system)
    if baseline is not None:
        compared = [
            gap
            for part, found in parts
            if baseline in found.rows and len(found.rows) > 1
            for gap in comparison.compare(found.table, paired_with(baseline, found, part), grouping)
        ]
        if not compared:
            raise InputError(
                f"{baseline} shares no rubric with another system. Judge them by the same rubrics."
            )
        refuse_no_scores(compared)
        _add_differences(rows, compared, system)
    stubbed = runs.stubbed & {m.name for m in measures}
    seeds = max(found.seeds for _, found in parts)
    cited, orders = list(dict.fromkeys(signatures)), runs.orders([system, *grouping.by])
    return Paper(rows, measures, system, baseline, grouping, seeds, stubbed, cited, orders, options.compact)
