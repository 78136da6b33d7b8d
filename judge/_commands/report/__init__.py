"""`judge report`: regroups stored runs without judging again. `systems` has the table of systems."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from judge._commands.arguments import grouping_of
from judge._commands.checking import checked, listed, several
from judge._commands.finished_run import RunsLike, gated, named_runs, sides_in
from judge._commands.report.systems import Systems
from judge._core import InputError, Measure, arg, fold, log
from judge._core.rows import Row
from judge._options import ReportOptions
from judge._render.charts import export
from judge._render.page.report import page
from judge._render.result import Result
from judge._render.style import Style, names_of
from judge._render.summary import SummaryTables
from judge._runs.spec import Grouping
from judge._scores.gates import checks_of
from judge._scores.runs import RUN_FOLDER, Runs
from judge._scores.scores import DATASET, Scores
from judge._scores.summary import Choice, Summary, with_levels


@checked
def report(run: RunsLike, **options: Unpack[ReportOptions]) -> Result:
    """Gives a run's figures, grouped in any way, without judging again. Its `format("html")` is the whole page.

    With `system` or `baseline`, it gives one table for a paper: systems down, and each group's measures across.

    Args:
        run: A `Run` or a folder, or several. The field `run` tells them apart, and a dict gives each a name. They
            are pooled if `by` leaves that field out.

    Raises:
        GateMissed: When a gate does not hold. Its `result` has the figures.
    """
    runs, system, charts = named_runs(run, "report", options), options.get("system"), options.get("charts")
    of_systems = system is not None or options.get("baseline") is not None
    if of_systems and (charts or options.get("distribution")):
        raise InputError(
            f"{arg('charts')} and {arg('distribution')} are no part of the table of systems. Ask for them in a "
            f"report of their own, with {arg('by', system or 'system')}."
        )
    if options.get("pair") and not of_systems:
        raise InputError(f"{arg('pair')} matches the records of systems. Add {arg('baseline', 'NAME')}.")
    grouping, gates = _grouping(runs, options, apart=not of_systems), several(options.get("gate"))
    choice = Choice(several(options.get("only")), listed(options.get("at_least")))
    if of_systems:
        system, baseline = sides_in(runs, system or "system", options.get("baseline"))
        if not options.get("by") and not grouping.by and fold(system) != DATASET and runs.have(DATASET):
            grouping = replace(grouping, by=(DATASET,))
        table = Systems(runs, system, baseline, several(options.get("pair")), grouping, choice)
        return gated(table.result(_style(options, table.rows, table.measures), table.checks(gates)), run)

    measures = choice.measures(runs.shared_measures())
    by_run = next((name for name in grouping.fields if fold(name) in (runs.field, RUN_FOLDER)), None)
    apart = (
        by_run if len(runs) > 1 and by_run != grouping.macro else None
    )  # else a mean over them is asked for
    if not apart:
        runs.refuse_unlike(measures)
    scores = Scores.load(runs, measures, runs.clustered(grouping))
    how = scores.method() + (f"; {len(runs)} runs pooled" if len(runs) > 1 and not by_run else "")
    signature = " || ".join(dict.fromkeys(each.signature_with(how) for each in runs.values()))
    summary = Summary.of(scores, signature, options.get("distribution", False), apart)
    tables = SummaryTables(summary, _style(options, summary.rows, measures))
    checks = checks_of(gates, scores, [apart] if apart else [])
    if charts:
        log.info("Wrote %d files to %s.", len(export(summary, scores, Path(charts).expanduser())), charts)

    def whole_page(kept: RunsLike = run) -> str:  # a temporary folder lasts as long as its Run
        return page(tables, scores)

    return gated(tables.result(checks, whole_page), run)


def _grouping(runs: Runs, options: ReportOptions, apart: bool) -> Grouping:
    """The runs' own, with whatever the user asks for now. Several keep only the fields that all of them name.

    With `apart`, several runs are told apart first, so that no figure pools them unasked.
    """
    asked, own = grouping_of(options), [spec.grouping for spec in runs.specs.values()]
    by = tuple(name for name in own[0].by if all(name in each.by for each in own))
    if apart and len(runs) > 1 and runs.field not in by:
        by = (runs.field, *by)
    grouping = replace(
        asked,
        by=asked.by if options.get("by") else by,
        bootstrap=asked.bootstrap or all(each.bootstrap for each in own),
        levels=own[0].levels,
    )
    return with_levels(grouping, several(options.get("levels")))


def _style(options: ReportOptions, rows: Sequence[Row], measures: Sequence[Measure]) -> Style:
    name = options.get("name")
    names = names_of(name if isinstance(name, Mapping) else several(name), rows, measures)
    style = Style(names, options.get("digits"), options.get("percent", False), options.get("compact", False))
    if style.percent and not any(
        style.in_percent(each, metric) for each in measures for metric in each.metrics
    ):
        log.info("%s", f"{arg('percent')} changes nothing, since no figure has a scale from 0 to 1.")
    return style
