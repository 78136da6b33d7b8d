"""`Summary`: a run's figures and what they show. A run, a replay and a report all go through here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from judge._core import LARGEST, InputError, Measure, Metric, arg, canonical, suggest
from judge._core.measure import FROM
from judge._core.rows import Pooling, Row, SummaryRow
from judge._json import Json
from judge._runs import StoredRun
from judge._runs.spec import Grouping, RunSpec
from judge._scores import levels
from judge._scores.columns import Columns
from judge._scores.figures import summarise
from judge._scores.scores import Scores
from judge._stats import Floats

R = TypeVar("R", bound=Row)
_MOST_VALUES = 11
_BINS = 10


def names_of_metric(measure: Measure, metric: Metric) -> list[str]:
    """What `only` and `margin` may call a metric, the most exact first."""
    return [*(f"{name}:{metric.name}" for name in measure.names), metric.name, *measure.names]


def named_metrics(measure: Measure, only: Sequence[str]) -> list[Metric]:
    """The metrics that `only` names themselves, and not only by their measure."""
    return [
        x
        for x in measure.metrics
        if (set(only) - set(measure.names)).intersection(names_of_metric(measure, x))
    ]


@dataclass(frozen=True)
class Choice:
    """Which metrics the user wants: those that `only` names, and a share for each cut of `at_least`."""

    only: Sequence[str] = ()
    at_least: Sequence[float] = ()

    def measures(self, measures: Sequence[Measure]) -> list[Measure]:
        """The measures with just those metrics. Raises InputError for a name or a cut that fits none."""
        for cut in self.at_least:
            if not any(_spans(measure, cut) for measure in measures):
                raise InputError(f"{arg('at_least')} {cut:g} is off the scale of every measure in this run.")
        widened = [replace(m, metrics=(*m.metrics, *self._shares(m))) for m in measures]
        known = [name for m in widened for metric in m.metrics for name in names_of_metric(m, metric)]
        for name in self.only:
            if name not in known:
                raise InputError(
                    f"{arg('only', name)}: no such measure or metric. {suggest(name, dict.fromkeys(known))}"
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
        named = (name for each in (metric, *others) for name in names_of_metric(measure, each))
        return not self.only or any(name in self.only for name in named)


def _spans(measure: Measure, cut: float) -> bool:
    low, high = measure.scale or (-LARGEST, LARGEST)
    return low <= cut <= high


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


@dataclass(frozen=True)
class Summary:
    """The figures of a run or of a report.

    Attributes:
        findings: Sentences about curves and rankings.
        details: More lists of rows: `levels` and `reversals` behind the findings, `margins`, and `distribution`.
        each_run: Where several runs are kept apart, the overall rows of each. `rows` then has none for the whole.
    """

    rows: list[SummaryRow]
    measures: Sequence[Measure]
    grouping: Grouping
    signature: str
    findings: list[str] = field(default_factory=list)
    details: Json = field(default_factory=dict)
    each_run: Sequence[SummaryRow] = ()
    pooling: Pooling | None = None

    @classmethod
    def of(
        cls, scores: Scores, signature: str, distribution: bool = False, run_field: str | None = None
    ) -> Summary:
        """With `run_field`, which is among the groups, every figure that would span several runs is left out."""

        def unpooled(rows: Iterable[R]) -> list[R]:
            return [row for row in rows if run_field is None or run_field in row["group"]]

        grouping, by = scores.grouping, scores.grouping.by
        curves = [] if grouping.macro and grouping.macro not in by else list(levels.curves(scores, by))
        reversals = [] if run_field else list(levels.rank_reversals(scores, by))
        details: Json = {name: rows for name, rows in (("levels", curves), ("reversals", reversals)) if rows}
        if len(by) > 1 and (margins := unpooled(summarise(scores, by[:-1]))):
            details["margins"] = margins
        if distribution:
            details["distribution"] = unpooled(_distributions(scores, by))
        findings = levels.findings(curves, reversals, scores.measures)
        if unordered := levels.unordered(scores, by):
            findings.insert(0, levels.no_order(unordered))
        rows, each_run = unpooled(summarise(scores, by)), []
        if run_field:
            each_run = rows if len(by) == 1 else unpooled(summarise(scores, [run_field]))
        return cls(
            rows,
            scores.measures,
            grouping,
            signature,
            findings,
            details,
            each_run,
            _pooling(scores, run_field),
        )

    @classmethod
    def stored(cls, run: StoredRun) -> Summary:
        """What a run itself found, without reading its results again."""
        spec, manifest = RunSpec.of(run), run.manifest
        findings, pooling = manifest.get("findings", []), manifest.get("pooling")
        return cls(
            run.summary(), spec.measures, spec.grouping, manifest["signature"], findings, pooling=pooling
        )

    @property
    def overall(self) -> Sequence[SummaryRow]:
        """The rows for the whole, or for the whole of each run."""
        return self.each_run or [row for row in self.rows if not row["group"]]

    @property
    def run_field(self) -> str | None:
        """The field that keeps several runs apart, if one does."""
        return next(iter(self.each_run[0]["group"])) if self.each_run else None

    def order_of(self, name: str) -> Sequence[str]:
        """The user's order for a field's values: that of the runs or of the levels, and else none."""
        if name != self.run_field:
            return self.grouping.order_of(name)
        return list(dict.fromkeys(row["group"][name] for row in self.each_run))

    @property
    def failed(self) -> int:
        """How many judgments failed."""
        pooled = {measure.name for measure in self.measures if measure.judge is None}
        return sum(
            {r["rubric"]: r["failed"] for r in self.rows if r["rubric"] in pooled and not r["group"]}.values()
        )


def _pooling(scores: Scores, run_field: str | None) -> Pooling | None:
    """A benchmark's figure is about one system. Where one spans several, this gives each its own."""
    grouping, fields, whole = scores.grouping, scores.system_fields, [run_field] if run_field else []
    names = [m.name for m in scores.measures if any(x.official or x.name == "official" for x in m.metrics)]

    def pools(by: Sequence[str]) -> bool:
        return any(len(np.unique(scores.codes(n, rows))) > 1 for _, rows in scores.cells(by) for n in fields)

    def count(by: Sequence[str]) -> int:
        return sum(1 for _ in scores.cells(by))

    if not names or not fields or grouping.macro in fields or not pools(whole):
        return None
    what = f"{count(fields):,} {'systems' if fields == ['system'] else 'pairs of systems'}"
    by, are_pooled = (*whole, *fields), pools(grouping.by)
    if run_field and not are_pooled:  # there is no row for the whole
        return None
    which = "figures above" if are_pooled else "macro figures" if grouping.macro else "figures for `all`"
    are_shown = not are_pooled and count(grouping.by) == count(by)
    rows = (
        [] if are_shown else [row for row in summarise(scores, by) if row["group"] and row["rubric"] in names]
    )
    return {"rubrics": names, "note": f"The {which} pool {what}.", "rows": rows}


def _edges(columns: Columns, values: Floats) -> tuple[list[str], Floats]:
    """Each bin's label and lower edge: a bin for each value if there are few, else ten equal ones."""
    distinct, scale = np.unique(values), columns.measure.scale
    if scale and scale[1] - scale[0] < _MOST_VALUES and (distinct == distinct.round()).all():
        distinct = np.union1d(distinct, np.arange(np.ceil(scale[0]), np.floor(scale[1]) + 1))
    if len(distinct) <= _MOST_VALUES:
        return [f"{value:.4g}" for value in distinct], distinct
    low, high = (
        (min(scale[0], distinct[0]), max(scale[1], distinct[-1])) if scale else (distinct[0], distinct[-1])
    )
    edges = np.array([float(f"{edge:.12g}") for edge in np.linspace(low, high, _BINS + 1)])
    labels = [f"{edges[i]:.3g} to {'' if i == _BINS - 1 else '<'}{edges[i + 1]:.3g}" for i in range(_BINS)]
    return labels, edges[:-1]


def _distributions(scores: Scores, by: Sequence[str]) -> Iterator[Json]:
    groups = list(scores.groups(by))
    for columns in scores.columns:
        everything = scores.everything
        values = columns.number("value", everything[columns.scored(everything)])
        if len(values):
            labels, edges = _edges(columns, values)
            for group, rows in groups:
                places = np.searchsorted(
                    edges[1:], columns.number("value", rows[columns.scored(rows)]), "right"
                )
                counts = np.bincount(places, minlength=len(labels)).tolist()
                yield {
                    "rubric": columns.measure.name,
                    "group": group,
                    "bins": labels,
                    "counts": counts,
                    **columns.counts(rows),
                }
