"""`judge compare`: systems against a baseline, record by record. `release_gate` has `--fail-if-worse`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import TypedDict, Unpack

import numpy as np

from judge._commands.arguments import grouping_of
from judge._commands.checking import checked, several
from judge._commands.compare import release_gate
from judge._commands.finished_run import RunsLike, gated, named_runs, sides_in
from judge._core import InputError, Measure, arg, suggest
from judge._core.rows import Number, Row, SummaryRow
from judge._core.text import excerpt, figure_alone, interval, number, p_value, within_reach
from judge._options import CompareOptions
from judge._render.grid import Grid
from judge._render.result import Result
from judge._render.summary import figure, gaps, group_cells, title, without_repeated_mean
from judge._scores.columns import Columns, field_text
from judge._scores.differences import differences, refuse_no_scores
from judge._scores.figures import figures_of
from judge._scores.gates import Check
from judge._scores.matching import Matching, Pairs, find_baseline
from judge._scores.scores import Group, Scores
from judge._scores.summary import Choice

_CHANGES = 5


class _Sides(TypedDict):
    rubric: str
    system: str
    baseline: str


class ChangeRow(_Sides):
    """One of the records whose score changed most."""

    key: Group
    system_value: Number
    system_response: str
    baseline_value: Number
    baseline_response: str


class FlipsRow(_Sides):
    """How many verdicts changed each way, which a difference near 0 can hide."""

    pairs: int
    flipped: int
    flagged: int
    cleared: int


class BestRow(SummaryRow):
    """A figure of whichever of two outputs another rubric prefers."""

    system: str
    baseline: str
    chosen_by: str


@checked
def compare(runs: RunsLike, **options: Unpack[CompareOptions]) -> Result:
    """Gives each system's paired difference from a baseline, with its interval and p.

    Args:
        runs: A `Run` or a folder, or several. A dict gives each a name, for `system="run"`.

    Raises:
        InputError: If the runs differ in their rubrics, judges or questions, or no record has a partner.
        GateMissed: With `fail_if_worse`, if a system is worse than the baseline by more than noise and the margin,
            or could be for all that its missing scores tell. Its `result` has the comparison.
    """
    is_gated, is_paired, only = (
        options.get("fail_if_worse"),
        not options.get("unpaired"),
        several(options.get("only")),
    )
    margins = release_gate.margins_of(options.get("margin"))
    if margins and not is_gated:
        raise InputError(f"{arg('margin')} is a part of the gate. Add {arg('fail_if_worse', True)}.")
    if options.get("best_of") and not is_paired:
        raise InputError(f"{arg('best_of')} chooses within a pair, so it cannot go with {arg('unpaired')}.")
    named = named_runs(runs, "compare", options)
    system, given = sides_in(named, options["system"] or "system", options["baseline"])
    measures = Choice(only).measures(named.shared_measures())
    named.refuse_unlike(measures)
    matching = Matching(
        named, measures, named.clustered(grouping_of(options)), system, several(options.get("pair"))
    )
    baseline, scores = find_baseline(matching.rows, named, system, given or ""), matching.scores
    if is_paired:
        everyone = matching.against(baseline, f"If the records differ, add {arg('unpaired', True)}.")
    else:
        everyone = matching.beside(baseline)
    rows = differences(scores, everyone)
    refuse_no_scores(rows)

    checks = release_gate.checks(matching, everyone, only, margins) if is_gated else []
    matched = everyone if is_paired else []
    single = matched if matching.seeds == 1 else []  # a mean over seeds has no one response or verdict
    chooser = _chooser(scores, options.get("best_of"))
    best = [row for pairs in matched if chooser for row in _best_of_two(scores, pairs, chooser)]
    changed, flips = list(_changes(matching, single)), list(_flips(scores, single))

    def grids() -> Iterator[Grid]:
        for measure in measures:
            yield from _Tables(measure, scores.grouping.by, is_paired).of(rows, flips, best, changed)

    how = f"paired by {'+'.join(matching.key)}" if is_paired else "unpaired"
    method = f"{how}{matching.averaging}; {scores.method(matching.rows[baseline])}"
    footer = [f"Method: {method}. Holm's adjustment is within each metric.", *_verdict(checks)]
    details = {"best_of_two": best, "changed": changed, "flips": flips, "checks": list(map(asdict, checks))}
    return gated(Result(rows, grids, footer, details=details, checks=checks), runs)


def _chooser(scores: Scores, name: str | None) -> Columns | None:
    if name is None:
        return next((columns for columns in scores.columns if columns.measure.role == "best_of"), None)
    named = {own: columns for columns in scores.columns for own in columns.measure.names}
    if name not in named:
        raise InputError(f"{arg('best_of', name)}: there is no such measure here. {suggest(name, named)}")
    return named[name]


def _best_of_two(scores: Scores, pairs: Pairs, chooser: Columns) -> Iterator[BestRow]:
    """Every measure of whichever output `chooser` scores better. A tie goes to the baseline."""
    sign = -1 if chooser.measure.better == "lower" else 1
    for group, cell in pairs.groups(scores, scores.grouping.by):
        both = cell.scored(chooser)
        gain = sign * (chooser.number("value", both.ours) - chooser.number("value", both.theirs))
        chosen, design = np.where(gain > 0, both.ours, both.theirs), scores.design(both.theirs)
        for columns in scores.columns:
            for found in figures_of(scores, columns, group, chosen, design=design):
                row = replace(found, missing=0).row
                row["failed"] += len(cell.ours) - len(both.ours)  # no choice could be made
                yield {
                    **row,
                    "system": pairs.system,
                    "baseline": pairs.baseline,
                    "chosen_by": chooser.measure.name,
                }


def _changes(matching: Matching, everyone: Sequence[Pairs]) -> Iterator[ChangeRow]:
    scores = matching.scores
    for columns, pairs in product((each for each in scores.columns if not each.measure.judge), everyone):
        both, measure = pairs.scored(columns), columns.measure
        size = np.abs(columns.number("value", both.ours) - columns.number("value", both.theirs))
        largest = np.argsort(-size, kind="stable")[:_CHANGES]
        most = both.where(largest[size[largest] > 0])
        for ours, theirs in zip(scores.results(most.ours), scores.results(most.theirs), strict=True):
            yield {
                "rubric": measure.name,
                "system": pairs.system,
                "baseline": pairs.baseline,
                "key": matching.named(theirs),
                "system_value": measure.pick(ours["scores"])["value"],
                "system_response": field_text(ours, "response"),
                "baseline_value": measure.pick(theirs["scores"])["value"],
                "baseline_response": field_text(theirs, "response"),
            }


def _flips(scores: Scores, everyone: Sequence[Pairs]) -> Iterator[FlipsRow]:
    flagging = (each for each in scores.columns if each.measure.flag_rule and not each.measure.judge)
    for columns, pairs in product(flagging, everyone):
        both, changed = pairs.flipped(columns, columns)
        flagged = int(columns.number("flag", changed.ours).sum())
        yield {
            "rubric": columns.measure.name,
            "system": pairs.system,
            "baseline": pairs.baseline,
            "pairs": len(both.ours),
            "flipped": len(changed.ours),
            "flagged": flagged,
            "cleared": len(changed.ours) - flagged,
        }


def _verdict(checks: Sequence[Check]) -> Iterator[str]:
    if checks:
        outcomes = Counter(check.outcome for check in checks)
        said = f"Gate: {outcomes['missed']} of {outcomes['missed'] + outcomes['passed']} checks missed"
        yield said + (f", and {outcomes['skipped']} groups gave no test." if outcomes["skipped"] else ".")


@dataclass(frozen=True)
class _Tables:
    """Lays out one measure's part of a comparison."""

    measure: Measure
    by: Sequence[str]
    is_paired: bool

    def of(self, *found: Sequence[Row]) -> Iterator[Grid]:
        measure = self.measure
        rows, flips, best, changed = ([row for row in own if row["rubric"] == measure.name] for own in found)
        grid = self._differences(without_repeated_mean(measure, rows, ("system_value", "baseline_value")))
        grid.notes += [
            f"{row['system']}: {row['flipped']:,} of {row['pairs']:,} verdicts flipped ({row['flagged']:,} now "
            f"flagged, {row['cleared']:,} cleared). `judge diff` lists them."
            for row in flips
            if row["flipped"]
        ]
        yield grid
        if best := without_repeated_mean(measure, best):
            yield Grid(
                f"{title(measure)} of the better of two outputs, chosen by {best[0]['chosen_by']}",
                ["system", *self.by, "metric", "n", "failed", "value [95% CI]"],
                [
                    [*self._labels(row), f"{row['n']:,}", f"{row['failed']:,}", figure(row, measure)]
                    for row in best
                ],
                labels=len(self.by) + 2,
            )
        if changed:
            yield self._changed(changed)

    def _labels(self, row: Row) -> list[str]:
        return [row["system"], *(group_cells(row["group"], self.by) if self.by else ()), row["metric"]]

    def _differences(self, rows: Sequence[Row]) -> Grid:
        measure = self.measure
        ps = {"p": "p", "p_holm": "Holm p"} if any(row["p_holm"] != row["p"] for row in rows) else {"p": "p"}
        counted = {"pairs": "pairs"} if self.is_paired else {"system_n": "n", "baseline_n": "baseline n"}
        counted["failed"] = "failed"
        header = [
            "system",
            *self.by,
            "metric",
            *counted.values(),
            "value",
            "baseline",
            "difference [95% CI]",
            *ps.values(),
        ]
        lines, notes = [], []
        for row in rows:
            metric = measure.metric(row["metric"])
            digits, row = measure.digits_of(metric), within_reach(row, measure.reach_of(metric))
            values = [figure_alone(row[side], digits) for side in ("system_value", "baseline_value")]
            tests = [p_value(row[key]) for key in ps]
            counts = [f"{row[key]:,}" for key in counted]
            lines.append(
                [*self._labels(row), *counts, *values, interval(row, digits, "difference", True), *tests]
            )
            if row.get("settings"):
                verb = "wins" if measure.better_of(metric) else "is higher in"
                tally = f"{row['wins']} of {row['settings']} settings ({row['ties']} tied)"
                notes.append(f"{row['metric']}: {row['system']} {verb} {tally}.")
        heading = f"{title(measure)} against {rows[0]['baseline']}"
        return Grid(heading, header, lines, len(self.by) + 2, notes + gaps(rows))

    def _changed(self, changes: Sequence[Row]) -> Grid:
        texts = {"system_response": "response", "baseline_response": "baseline's response"}
        if not any(change[key] for change in changes for key in texts):
            texts = {}
        lines = [
            [
                change["system"],
                excerpt(", ".join(f"{name} {value}" for name, value in change["key"].items())),
                *(excerpt(change[key]) for key in texts),
                *(number(change[side], self.measure.digits) for side in ("system_value", "baseline_value")),
            ]
            for change in changes
        ]
        header = ["system", "record", *texts.values(), "value", "baseline"]
        return Grid(f"{self.measure.brief}: the records that changed most", header, lines, len(header) - 2)
