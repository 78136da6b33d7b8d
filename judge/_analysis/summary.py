"""From a table of scores to the figures that are shown. A run and a report both go through here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from typing import TypeVar

from judge._analysis.pooling import pooling, system_fields
from judge._core import LARGEST, InputError, Measure, Metric, arg, canonical, suggest
from judge._core.rows import Row
from judge._json import Json
from judge._report.figures import Figures
from judge._report.findings import no_order, sentences
from judge._stats import levels
from judge._stats.distribution import distributions
from judge._stats.summary import summarise
from judge._stats.table import FROM, Grouping, Table

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class ReportOptions:
    """What a report shows, besides its grouping."""

    only: Sequence[str] = ()
    at_least: Sequence[float] = ()
    distribution: bool = False
    compact: bool = False

    def measures(self, measures: Sequence[Measure]) -> list[Measure]:
        for cut in self.at_least:
            if not any(_spans(measure, cut) for measure in measures):
                raise InputError(f"{arg('at_least')} {cut:g} is off the scale of every rubric in this run.")
        widened = [replace(m, metrics=(*m.metrics, *self._shares(m))) for m in measures]
        known = [name for m in widened for metric in m.metrics for name in _names(m, metric)]
        for name in self.only:
            if name not in known:
                raise InputError(
                    f"{arg('only', name)}: no such rubric or metric. {suggest(name, dict.fromkeys(known))}"
                )
        kept = [replace(m, metrics=tuple(x for x in m.metrics if self._shows(m, x))) for m in widened]
        return [measure for measure in kept if measure.metrics]

    def _shares(self, measure: Measure) -> list[Metric]:
        cuts = (cut for cut in dict.fromkeys(self.at_least) if _spans(measure, cut))
        return [Metric(f"share_from_{cut:g}", "rate", (f"{FROM}{cut!r}",)) for cut in cuts]

    def _shows(self, measure: Measure, metric: Metric) -> bool:
        """A share from `at_least` was asked for too, so it stays beside any other figure of its measure."""
        shares = self._shares(measure)
        others = [each for each in measure.metrics if each not in shares] if metric in shares else []
        named = (name for each in (metric, *others) for name in _names(measure, each))
        return not self.only or any(name in self.only for name in named)


def _spans(measure: Measure, cut: float) -> bool:
    low, high = measure.scale or (-LARGEST, LARGEST)
    return low <= cut <= high


def _names(measure: Measure, metric: Metric) -> tuple[str, ...]:
    return measure.name, metric.name, f"{measure.name}:{metric.name}"


def leading_metrics(measure: Measure, only: Sequence[str]) -> list[Metric]:
    """The metrics that `only` names, or else the measure's first."""
    named = [x for x in measure.metrics if x.name in only or f"{measure.name}:{x.name}" in only]
    return named or [measure.metrics[0]]


def new_table(measures: Sequence[Measure], grouping: Grouping) -> Table:
    key = levels.subject if levels.level_field(grouping.by) else None
    table = Table(measures, [*grouping.fields, *system_fields(measures)], grouping.cluster_field, key)
    if level := levels.level_field(grouping.by):
        table.orders[level] = grouping.levels
    return table


def with_levels(grouping: Grouping, given: Sequence[str]) -> Grouping:
    """The grouping with the user's order of levels, if there is one.

    Args:
        grouping: It must group by `level` or `tone`.
        given: The levels from first to last: a text for each, or one text with commas between them.
    """
    if not given:
        return grouping
    names = tuple(name.strip() for name in (given[0].split(",") if len(given) == 1 else given))
    if len(names) < 2 or not all(names) or len(set(map(canonical, names))) < len(names):
        raise InputError(f"{arg('levels')} names each level once, as in {arg('levels', 'low,medium,high')}.")
    if not levels.level_field(grouping.by):
        raise InputError(f"{arg('levels')} orders the groups of {arg('by', 'level')}. Add that.")
    return replace(grouping, levels=names)


def analyse(
    table: Table,
    grouping: Grouping,
    signature: str,
    stubbed: Set[str],
    options: ReportOptions,
    run_field: str | None = None,
) -> Figures:
    """With `run_field`, which is among the groups, every figure that would span several runs is left out."""

    def unpooled(rows: Iterable[R]) -> list[R]:
        return [row for row in rows if run_field is None or run_field in row["group"]]

    measures, by = [columns.measure for columns in table.columns], grouping.by
    curves = [] if grouping.macro and grouping.macro not in by else list(levels.curves(table, by))
    reversals = [] if run_field else list(levels.rank_reversals(table, by))
    details: Json = {name: rows for name, rows in (("levels", curves), ("reversals", reversals)) if rows}
    if len(by) > 1 and (margins := unpooled(summarise(table, replace(grouping, by=by[:-1])))):
        details["margins"] = margins
    if options.distribution:
        details["distribution"] = unpooled(distributions(table, by))
    findings = sentences(curves, reversals, measures, stubbed)
    if unordered := levels.unordered(table, by):
        findings.insert(0, no_order(unordered))
    rows = unpooled(summarise(table, grouping))
    figures = Figures(rows, measures, grouping, signature, stubbed, findings, details, options.compact)
    figures = replace(figures, pooling=pooling(table, grouping, run_field))
    if run_field is None:
        return figures
    each_run = rows if len(by) == 1 else unpooled(summarise(table, replace(grouping, by=(run_field,))))
    return replace(figures, each_run=each_run)
