"""Pairs each system's records with a baseline's, within one run or across several."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from judge._analysis import worse
from judge._analysis.pairing import find_baseline, paired_with, questions, warn_if_other_questions
from judge._analysis.sizes import Size
from judge._analysis.summary import ReportOptions
from judge._analysis.systems import (
    RUN,
    Runs,
    own_cluster,
    record_key,
    refuse_row_numbers,
    results_at,
    rows_by_system,
    shared_measures,
    table_of,
    warn_if_unlike,
)
from judge._core import InputError, Measure, arg, suggest
from judge._json import Json
from judge._report.checks import Check
from judge._report.comparison import Comparison
from judge._stats import comparison
from judge._stats.comparison import Pairs, Sides
from judge._stats.summary import method
from judge._stats.table import Columns, Grouping, Table, field_text


@dataclass(frozen=True)
class CompareOptions:
    """The arguments of `judge.compare`."""

    system: str
    baseline: str
    pair: tuple[str, ...]
    grouping: Grouping
    best_of: str | None = None
    only: tuple[str, ...] = ()
    unpaired: bool = False
    margins: Mapping[str, Size] | None = None
    """None if no gate is wanted."""


def _chooser(table: Table, name: str | None) -> Columns | None:
    named = {columns.measure.name: columns for columns in table.columns}
    if name is None:
        return next((columns for columns in table.columns if columns.measure.role == "best_of"), None)
    if name not in named:
        raise InputError(f"{arg('best_of', name)}: there is no such rubric here. {suggest(name, named)}")
    return named[name]


def _changes(table: Table, runs: Runs, everyone: list[Pairs], key: Sequence[str]) -> list[Json]:
    chosen = [
        (c.measure, comparison.changed_most(c, p))
        for c in table.columns
        if not c.measure.judge
        for p in everyone
    ]
    results = results_at(runs, {int(row) for _, pairs in chosen for row in (*pairs.ours, *pairs.theirs)})
    changes = []
    for measure, pairs in chosen:
        for ours, theirs in zip(pairs.ours, pairs.theirs, strict=True):
            found = {name: text for name in key if (text := field_text(results[theirs], name))}
            change: Json = {
                "rubric": measure.name,
                "system": pairs.system,
                "baseline": pairs.baseline,
                "key": found,
            }
            for side, result in (("system", results[ours]), ("baseline", results[theirs])):
                change[f"{side}_value"] = measure.pick(result["scores"])["value"]
                change[f"{side}_response"] = field_text(result, "response")
            changes.append(change)
    return changes


def _flips(table: Table, everyone: Sequence[Pairs]) -> list[Json]:
    """How many verdicts changed each way, which a difference near 0 can hide."""
    found = []
    for columns in table.columns:
        for pairs in everyone if columns.measure.flag_rule and not columns.measure.judge else ():
            both, changed = comparison.flipped(columns, columns, pairs)
            flagged = int(columns.number("flag", changed.ours).sum())
            about = {"rubric": columns.measure.name, "system": pairs.system, "baseline": pairs.baseline}
            counts = {
                "flipped": len(changed.ours),
                "flagged": flagged,
                "cleared": len(changed.ours) - flagged,
            }
            found.append(about | {"pairs": len(both.ours)} | counts)
    return found


def refuse_no_scores(rows: Sequence[Json]) -> None:
    """A comparison without one difference in it is none."""
    if all(row["difference"] is None for row in rows):
        row = rows[0]
        sides = (
            f"{row[side]} has {row[f'{side}_n']:,} scored, {row[f'{side}_failed']:,} failed and "
            f"{row[f'{side}_skipped']:,} skipped"
            for side in ("system", "baseline")
        )
        raise InputError(
            f"There is nothing to compare, since {row['note']}. For {row['rubric']}, {'; '.join(sides)}. "
            "The same `judge run` tries failed judgments again."
        )


def _refuse_unchecked(runs: Runs, baseline: str, measures: Sequence[Measure]) -> None:
    """A gate must not pass because a rubric was dropped or renamed. One that is new has nothing to be worse than."""
    names = {measure.name for measure in measures}
    for run in [baseline] if baseline in runs else runs:
        for measure in runs.specs[run].measures:
            if measure.judge is None and measure.name not in names:
                raise InputError(
                    f"{arg('fail_if_worse')} cannot check {measure.name}, which {run} has and another run lacks. "
                    f"Judge the runs by the same rubrics, or name those to check with {arg('only', 'RUBRIC')}."
                )


def _mostly_missing(runs: Runs, everyone: Sequence[Pairs], expected: int) -> Iterator[Check]:
    """A system that lacks most of the baseline's records misses the gate, unless only a part was asked for."""
    for pairs in everyone:
        own = [runs[pairs.system]] if pairs.system in runs else runs.values()
        chosen = [run.manifest.get("selection", {}) for run in own]
        if 2 * len(pairs.ours) < expected and not any(c.get("sample") or c.get("limit") for c in chosen):
            said = f"most records are missing: it has {len(pairs.ours):,} of the baseline's {expected:,}"
            yield Check(f"{pairs.system} against {pairs.baseline}", "records", "missed", said)


def compare(runs: Runs, options: CompareOptions) -> Comparison:
    system = runs.system_field(options.system, options.baseline)
    grouping = replace(options.grouping, cluster=options.grouping.cluster or own_cluster(runs))
    measures = ReportOptions(options.only).measures(shared_measures(runs))
    way_out = f"If the records differ, add {arg('unpaired', True)}."
    if not options.unpaired:
        refuse_row_numbers(runs, record_key(system, options.pair), way_out)
    warn_if_unlike(runs, measures)
    each = table_of(runs, measures, system, options.pair, grouping)
    members = rows_by_system(each, system)
    baseline = find_baseline(members, runs, system, options.baseline)
    if options.margins is not None and not options.only:
        _refuse_unchecked(runs, baseline, measures)
    found = questions(each, runs, members, system, options.pair, grouping, must_pair=not options.unpaired)
    table, own = found.table, found.rows
    if options.unpaired:
        everyone: list[Pairs] = [
            Sides(name, baseline, rows, own[baseline], len(rows) + len(own[baseline]))
            for name, rows in own.items()
            if name != baseline
        ]
    else:
        everyone = paired_with(baseline, found, runs, way_out)
        if system in RUN and not options.pair:
            warn_if_other_questions(runs, everyone[0], way_out)
    rows = comparison.compare(table, everyone, grouping)
    refuse_no_scores(rows)
    matched = [] if options.unpaired else everyone
    single = matched if found.seeds == 1 else []  # a mean over seeds has no one response or verdict
    chooser = _chooser(table, options.best_of)
    how = "unpaired" if options.unpaired else f"paired by {'+'.join(found.key)}"
    checks: list[Check] = []
    if options.margins is not None:
        checks += worse.checks(each, rows, options.only, options.margins)
        checks += _mostly_missing(runs, matched, len(own[baseline]))
    return Comparison(
        rows=rows,
        best_of_two=[
            row for p in matched if chooser for row in comparison.best_of_two(table, p, chooser, grouping)
        ],
        changed=_changes(table, runs, single, found.key),
        flips=_flips(table, single),
        checks=checks,
        measures=measures,
        by=grouping.by,
        stubbed=runs.stubbed,
        method=f"{how}{found.averaging}; {method(table, grouping, own[baseline])}{runs.where.cited}",
        is_paired=not options.unpaired,
    )
