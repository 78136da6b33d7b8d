"""Reads one run or several for a ranking, and chooses the metrics to order their systems by."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from judge._analysis.contest import STRENGTH, Contest, RankOptions, is_strength
from judge._analysis.summary import ReportOptions, leading_metrics
from judge._analysis.systems import (
    Runs,
    keyed_by_position,
    own_cluster,
    refuse_row_numbers,
    shared_measures,
    table_of,
    warn_if_unlike,
)
from judge._core import InputError, Measure, arg, log
from judge._report.ranking import Ranking


def _chosen(measures: Sequence[Measure], only: Sequence[str]) -> list[Measure]:
    """Each measure with the metrics to rank by: those that are named, or else its first."""
    widened = [replace(m, metrics=(STRENGTH, *m.metrics)) if m.role == "preference" else m for m in measures]
    return [
        replace(m, metrics=tuple(leading_metrics(m, only))) for m in ReportOptions(only).measures(widened)
    ]


def rank(runs: Runs, options: RankOptions) -> Ranking:
    """Orders the systems by each chosen metric.

    Args:
        runs: The stored runs, by name.
        options: What tells systems and questions apart, and what to rank by.
    """
    options = replace(options, system=runs.system_field(options.system, None))
    grouping = replace(options.grouping, cluster=options.grouping.cluster or own_cluster(runs))
    measures = _chosen(shared_measures(runs), options.only)
    paired = [m.name for m in measures for metric in m.metrics if is_strength(m, metric)]
    has_scores = any(not is_strength(m, metric) for m in measures for metric in m.metrics)
    warn_if_unlike(runs, measures)
    also = [*options.question, *(options.opponent if paired else ())]
    table = table_of(runs, measures, options.system, options.pair, grouping, also)
    contest = Contest(runs, table, options)
    if has_scores:
        try:
            refuse_row_numbers(runs, options.key)
            contest.check_scores()
        except InputError as error:
            if not paired:
                raise
            raise InputError(
                f"{error} To rank by the pairs alone, add {arg('only', STRENGTH.name)}."
            ) from None
    elif name := keyed_by_position(runs, options.key):
        log.warning(
            "%s",
            f"The ids in {name} are row numbers, so each pair counts as a question of its own. If pairs share "
            f"questions, the intervals are too narrow: name the question, as in {arg('pair', 'question')}.",
        )
    orders = [
        contest.by_pairs(columns)
        if is_strength(columns.measure, metric)
        else contest.by_scores(averaged, metric)
        for columns, averaged in zip(table.columns, contest.answered.table.columns, strict=True)
        for metric in columns.measure.metrics
    ]
    return Ranking(orders, grouping.by, runs.stubbed, contest.method)
