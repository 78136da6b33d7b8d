"""`judge report`: regroups stored runs without judging again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from judge._analysis import gates
from judge._analysis import report as analysis
from judge._analysis.paper import Layout, paper
from judge._analysis.stored import regrouped
from judge._analysis.summary import ReportOptions, with_levels
from judge._analysis.where import Conditions
from judge._commands.checking import Names, Pathlike, Whole, checked, listed, several
from judge._commands.finished_run import GateMissed
from judge._commands.named_runs import Baseline, RunsLike, baseline_in, last_run, named_runs
from judge._commands.result import Result
from judge._core import InputError, Measure, arg, log
from judge._core.rows import Row
from judge._report.charts import export
from judge._report.page import page
from judge._report.style import Style, names_of

_MOST_DIGITS = 12


@checked
def report(
    run: RunsLike,
    *,
    by: Names | None = None,
    cluster: str | None = None,
    bootstrap: bool = False,
    levels: Names | None = None,
    macro: str | None = None,
    only: Names | None = None,
    at_least: float | Sequence[float] | None = None,
    distribution: bool = False,
    compact: bool = False,
    charts: Pathlike | None = None,
    gate: Names | None = None,
    where: Conditions | None = None,
    system: str | None = None,
    baseline: Baseline | None = None,
    pair: Names | None = None,
    name: Mapping[str, str] | str | Sequence[str] | None = None,
    digits: Whole | None = None,
    percent: bool = False,
) -> Result:
    """Gives a run's figures, grouped in any way, without judging again. Its `format("html")` is the whole page.

    With `system` or `baseline`, it gives one table for a paper: systems down, and each group's measures across.

    Args:
        run: A `Run` or a folder, or several. The field `run` tells them apart, and a dict gives each a name.
        by: Gives figures for each value of these fields. The default is the run's; `"none"` gives only the whole.
            Several runs are kept apart by default, and are pooled if these fields leave out `run`.
        cluster: Records that share this field are not independent. The default is the run's.
        bootstrap: Percentile bootstrap intervals, not Student's t and Wilson.
        levels: The order of the levels, from first to last, where they are words.
        macro: Weighs this field's values equally, not the records.
        only: Keeps only these: each a rubric, a metric, or `RUBRIC:METRIC`.
        at_least: Adds the share of records that score this or more.
        distribution: Adds the number of records at each score.
        compact: Leaves the intervals out of tables.
        charts: A folder in which to write each chart as SVG and PDF (extra `charts`).
        gate: What must hold of the figures, such as `"h-score:mean<=2"`.
        where: Keeps only the records with these values: texts of the form `FIELD=VALUE`, or a dict.
        system: The field whose values go down the paper's table. With `baseline`, the default is `system`.
        baseline: Adds each system's paired difference from this system or run. Seeds are averaged first.
        pair: The fields that identify a record. The default is `id` and `level`, and `dataset` where those repeat.
        name: What tables print for a value, a field, a rubric, a metric or `RUBRIC:METRIC`: texts of the form
            `OLD=NEW`, or a dict. What is named comes first, in this order.
        digits: The decimals of every figure in a table.
        percent: Shows figures that lie from 0 to 1 as percentages.

    Raises:
        GateMissed: When a gate does not hold. Its `result` has the figures.
    """
    runs, is_paper = named_runs(run, "report", where, baseline), system is not None or baseline is not None
    if digits is not None and digits > _MOST_DIGITS:
        raise InputError(f"{arg('digits')} should be at most {_MOST_DIGITS}.")
    if is_paper and (charts or distribution):
        raise InputError(
            f"{arg('charts')} and {arg('distribution')} are no part of the table of systems. Ask for them in a "
            f"report of their own, with {arg('by', system or 'system')}."
        )
    if pair and not is_paper:
        raise InputError(f"{arg('pair')} matches the records of systems. Add {arg('baseline', 'NAME')}.")
    own = analysis.own_grouping(runs, cluster, apart=not is_paper)
    grouping = with_levels(regrouped(own, several(by), cluster, bootstrap, macro), several(levels))
    options = ReportOptions(several(only), listed(at_least), distribution, compact)

    def styled(rows: Sequence[Row], measures: Sequence[Measure]) -> Style:
        style = Style(names_of(name if isinstance(name, Mapping) else several(name), rows), digits, percent)
        if percent and not any(
            style.in_percent(each, metric) for each in measures for metric in each.metrics
        ):
            log.warning("%s", f"{arg('percent')} changes nothing, since no figure has a scale from 0 to 1.")
        return style

    if is_paper:
        system = system or "system"
        system, base = (system, None) if baseline is None else baseline_in(runs, system, baseline)
        layout = Layout(system, base, several(pair), is_grouped=bool(by))
        found = paper(runs, layout, grouping, options)
        found = replace(found, style=styled(found.rows, found.measures))
        checks = gates.checks(several(gate), found.rows, found.measures, (found.system, *found.grouping.by))
        result = Result(found.format, checks=checks)
    else:
        figures, table = analysis.figures(runs, grouping, options)
        figures = replace(figures, style=styled(figures.rows, figures.measures))
        checks = gates.checks(several(gate), figures.rows, figures.measures, grouping.by, figures.each_run)
        if charts:
            log.info("Wrote %d files to %s.", len(export(figures, table, Path(charts).expanduser())), charts)

        def whole_page(kept: RunsLike = run) -> str:  # a temporary folder lasts as long as its Run
            folder = next(iter(runs.values())).folder
            return page(figures, table, analysis.page_lines(runs), analysis.page_manifest(runs), folder)

        result = Result(figures.format, page=whole_page, checks=checks)
    if misses := gates.misses(checks):
        raise GateMissed(last_run(run), misses, result)
    return result
