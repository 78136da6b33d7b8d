"""`judge rank`: several systems in order, from their scores or from pairs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from judge._commands.arguments import grouping_of
from judge._commands.checking import checked, several
from judge._commands.finished_run import RunsLike, named_runs
from judge._core import Direction, Estimate, InputError, Measure, Metric, arg, fold
from judge._core.rows import Row, SummaryRow
from judge._core.text import BLANK, STUB_LABEL, counted, estimate_in, interval, reasons
from judge._core.values import loosely, natural
from judge._options import RankOptions
from judge._render.grid import Grid
from judge._render.result import Result
from judge._render.style import Style
from judge._render.summary import group_cells
from judge._scores.columns import Columns
from judge._scores.figures import Figure
from judge._scores.matching import Matching
from judge._scores.runs import RUN_FOLDER
from judge._scores.sample import Sample
from judge._scores.scores import DATASET, Group, Scores
from judge._scores.summary import Choice, named_metrics
from judge._stats import Bools, Ints, intervals, ranking
from judge._stats.formula import formula_of
from judge._stats.intervals import NO_RECORDS, RESAMPLES, Design
from judge._stats.ranking import Standing

_STRENGTH = Metric("strength", "mean", ("value",))
"""Stands first among a preference's metrics, for the Bradley-Terry fit of its values."""
_BASELINE = "baseline"
"""The opponent of records that name none."""
_MOST_SYSTEMS = 500
_MOST_NAMED = 3
_NO_SHARED = "no question has a score for every system"
_UNDEFINED = "the metric has no value on these questions"
_MOSTLY_UNSCORED = "it has no score for most of the questions, so it is not ranked"


class RankRow(SummaryRow):
    """One system's place by one metric, in one group. docs/topics/ranking.md explains the keys."""

    system: str
    rank: int | None
    rank_low: int | None
    rank_high: int | None
    unshared: int
    first: Direction


@dataclass(frozen=True)
class _Order:
    """The systems by one metric: the rows of the whole, then those of each group."""

    measure: Measure
    metric: Metric
    rows: list[RankRow]
    notes: list[str]


@checked
def rank(runs: RunsLike, **options: Unpack[RankOptions]) -> Result:
    """Orders systems, and gives each rank a 95% interval from a bootstrap over questions.

    Scores are ranked on the questions that every system has a score for. Pairs are ranked by their
    Bradley-Terry strength, which is the metric `strength`. A pair's second system is in the field named `baseline_`
    and then `system`, else in `baseline_system`, else is called `baseline`.

    Args:
        runs: A `Run` or a folder, or several. A dict gives each a name, for `system="run"`.

    Raises:
        InputError: If the runs differ in their rubrics, judges or questions, if the systems share no question, or if
            no comparisons connect them.
    """
    named, only = named_runs(runs, "rank", options), several(options.get("only"))
    system, grouping = (
        named.system_field(options["system"] or "system", None),
        named.clustered(grouping_of(options)),
    )
    every = [
        replace(m, metrics=(_STRENGTH, *m.metrics)) if m.role == "preference" else m
        for m in named.shared_measures()
    ]
    measures = [
        replace(m, metrics=tuple(named_metrics(m, only) or m.metrics[:1]))
        for m in Choice(only).measures(every)
    ]
    named.refuse_unlike(measures)
    matching = Matching(
        named, measures, grouping, system, several(options.get("pair")), fields=_opponent(system)
    )
    if not matching.rows:
        raise InputError(f"`{system}` is blank in every record. Name another field with {arg('system')}.")
    orders = []
    for each, columns in zip(matching.each.columns, matching.scores.columns, strict=True):
        for metric in columns.measure.metrics:
            try:
                orders.append(
                    _by_pairs(matching, each)
                    if metric == _STRENGTH
                    else _by_scores(matching, columns, metric)
                )
            except InputError as error:
                if metric == _STRENGTH or not any(_STRENGTH in measure.metrics for measure in measures):
                    raise
                raise InputError(
                    f"{error} To rank by the pairs alone, add {arg('only', _STRENGTH.name)}."
                ) from None
    drawn = _units(matching, matching.each)[0]
    method = f"ci=95%, from {RESAMPLES:,} seeded resamples by {drawn}{matching.averaging}{named.where.cited}"
    rows = [row for order in orders for row in order.rows]
    return Result(rows, lambda: [_grid(order, grouping.by) for order in orders], [f"Method: {method}."])


def _opponent(system: str) -> tuple[str, ...]:
    """The fields that may name a pair's second system. The first that has a value does."""
    return tuple(dict.fromkeys([f"baseline_{system}", "baseline_system"]))


def _units(matching: Matching, scores: Scores) -> tuple[str, Ints]:
    """What the bootstrap draws, and each row's: a question with all its levels, or a cluster of questions."""
    key = matching.key
    fields = (
        [name for name in key if name in ("id", DATASET)]
        if "id" in key
        else [n for n in key if fold(n) != "level"]
    )
    questions = np.unique(scores.key(*fields or key), return_inverse=True)[1]
    units = intervals.units_of(questions, scores.clusters(scores.everything))
    return (units.max() < questions.max() and scores.clustered_by()) or "+".join(fields or key), units


def _numbered(scores: Scores, field: str, names: Sequence[str]) -> Ints:
    """For every record, the place of its value of that field among the names, or -1."""
    places = {name: place for place, name in enumerate(names)}
    return np.array([places.get(label, -1) for label in scores.labels(field)])[
        scores.codes(field, scores.everything)
    ]


def _check_count(matching: Matching, names: Sequence[str]) -> None:
    system, runs = matching.system, matching.runs
    if len(names) > _MOST_SYSTEMS:
        raise InputError(
            f"{arg('system', system)} gives {len(names):,} systems, and at most {_MOST_SYSTEMS} can be ranked. "
            "Is that the field that tells systems apart?"
        )
    if len(names) < 2:
        advice = "Give the other systems' runs too."
        if len(runs) > 1:
            advice = f"To rank the runs, use {arg('system', RUN_FOLDER)}."
        if runs.where:
            advice = f"No other system has a record with {runs.where}."
        raise InputError(f"Every record's `{system}` is {names[0]}. {advice}")


def _by_scores(matching: Matching, columns: Columns, metric: Metric) -> _Order:
    """The systems by a metric of their own scores."""
    scores, names, found = matching.scores, list(matching.rows), []
    _check_count(matching, names)
    matching.refuse_unmatched()
    numbered, units, everyone = (
        _numbered(scores, matching.system, names),
        _units(matching, scores)[1],
        matching.everyone,
    )
    if not _shared(matching.keys[everyone], numbered[everyone], np.ones(len(everyone), bool))[0].any():
        sizes = ", ".join(f"{name} has {len(rows):,}" for name, rows in list(matching.rows.items())[:10])
        raise InputError(
            f"No question was answered by every system, so their scores cannot be ranked ({sizes} records). "
            f"Records are matched by {'+'.join(matching.key)}; {arg('pair')} names other fields."
        )
    for group, rows in scores.groups(scores.grouping.by, everyone):
        present, systems = np.unique(numbered[rows], return_inverse=True)
        standings = standings_of(columns, metric, rows, systems, matching.keys[rows], units[rows])
        played = [rows[systems == place] for place in range(len(present))]
        found += _rows(columns, metric, group, [names[system] for system in present], standings, played)
    note = "Only questions that every system has a score for count; `unshared` records do not."
    return _Order(columns.measure, metric, found, [note] * any(row["unshared"] for row in found))


def _shared(keys: Ints, systems: Ints, among: Bools) -> tuple[Bools, Bools]:
    """Which of the records `among` have a key that every ranked system has, and which systems are ranked.

    One that has less than half as many as another is not: the few questions that it answers would decide for all.
    """
    counts = np.bincount(systems, among)
    is_ranked = (counts > 0) & (2 * counts >= counts.max())
    among, codes = among & is_ranked[systems], np.unique(keys, return_inverse=True)[1]
    return among & (np.bincount(codes, among)[codes] == is_ranked.sum()), is_ranked


def standings_of(
    columns: Columns, metric: Metric, rows: Ints, systems: Ints, keys: Ints, units: Ints
) -> list[Standing]:
    """Each system's standing, on the questions that all the ranked ones have a score for.

    Args:
        columns: The measure's scores.
        metric: What orders the systems.
        rows: The records to use. The next three have an item for each.
        systems: Each record's system, numbered from 0.
        keys: What matches a record with those of the other systems.
        units: What the bootstrap draws.
    """
    members = [systems == system for system in range(int(systems.max()) + 1)]
    scored = np.zeros(len(rows), bool)
    for own in members:
        scored[own] = columns.usable(metric, rows[own])
    kept, is_ranked = _shared(keys, systems, scored)
    if metric.within:  # a set's records share its outcome; one without a set stays alone
        sets = columns.keys(metric.within, rows)
        sets = np.where(sets < 0, -1 - np.arange(len(rows)), sets)
        units = intervals.units_of(units, np.unique(sets, return_inverse=True)[1])
    numbers, standings, support = (
        np.full((len(rows), len(metric.numbers)), np.nan),
        [],
        np.zeros(len(members), int),
    )
    for system, own in enumerate(members):
        taken = own & (kept if is_ranked[system] else scored)
        sample = Sample.of(columns, metric, rows[taken], Design(units).where(taken))
        estimate, size = sample.estimate(), int(np.count_nonzero(taken))
        if estimate.value is None:
            estimate = Estimate(
                None, note=_UNDEFINED if size else _NO_SHARED if scored[own].any() else NO_RECORDS
            )
        elif is_ranked[system]:
            numbers[taken] = sample.numbers
            support[system] = Design(units[taken]).where(sample.present).units(len(sample.used.numbers))[0]
        else:
            estimate = Estimate(None, note=_MOSTLY_UNSCORED)
        standings.append(Standing(estimate, size))
    used = ~np.isnan(numbers).any(axis=1)  # an unflagged record has a score, and no severity
    parts = columns.keys((metric.sum_over,), rows) if metric.sum_over else np.zeros(len(rows), int)
    within = [used & (parts == part) for part in np.unique(parts[used])] or [used]
    formula = formula_of(metric) if metric.formula else None
    draws = ranking.summed_draws(numbers, formula, systems, units, within, len(members))
    return ranking.placed(
        standings, draws, support, -1 if columns.measure.better_of(metric) == "lower" else 1
    )


def _sides(matching: Matching) -> tuple[list[str], Ints, Ints, list[str]]:
    """The names of all who took part, every record's system and opponent among them, and notes."""
    scores, fields = matching.each, _opponent(matching.system)
    systems = np.array(scores.labels(matching.system), object)[
        scores.codes(matching.system, scores.everything)
    ]
    spelt, opponents = {loosely(name): name for name in matching.rows}, np.full(scores.size, "", object)
    for field in fields:
        labels = np.array([spelt.get(loosely(label), label) for label in scores.labels(field)], object)
        opponents = np.where(opponents == "", labels[scores.codes(field, scores.everything)], opponents)
    notes = []
    if unnamed := np.count_nonzero(opponents[systems != ""] == ""):
        named = " or ".join(f"`{field}`" for field in fields)
        notes.append(f"{unnamed:,} records have no {named}, and share one opponent called {_BASELINE}.")
    opponents[opponents == ""] = _BASELINE
    names = sorted({*matching.rows, *opponents[systems != ""]}, key=natural)
    places = {name: place for place, name in enumerate(names)}
    second = np.array([places.get(name, -1) for name in opponents])
    return names, _numbered(scores, matching.system, names), second, notes


def _by_pairs(matching: Matching, columns: Columns) -> _Order:
    """The systems by their Bradley-Terry strengths."""
    scores, (names, first, second, notes) = matching.each, _sides(matching)
    _check_count(matching, names)
    outcomes, units = columns.number("value", scores.everything), _units(matching, scores)[1]
    if len(odd := outcomes[(outcomes < 0) | (outcomes > 1)]):
        raise InputError(
            f"{columns.measure.name} is a preference, whose values lie from 0 to 1, and one is {odd[0]:g}."
        )
    rivals = np.flatnonzero((first >= 0) & (first != second))
    if not len(rivals):
        raise InputError("Every record sets a system against itself, so there is nothing to rank.")
    if selves := np.count_nonzero(first >= 0) - len(rivals):
        said = "record sets a system against itself, and is", "records set a system against itself, and are"
        notes.append(f"{counted(int(selves), *said)} left out.")
    found = []
    for group, rows in scores.groups(scores.grouping.by, rivals):
        present = np.union1d(first[rows], second[rows])
        scored = rows[~np.isnan(outcomes[rows])]
        ours, theirs = (np.searchsorted(present, side[scored]) for side in (first, second))
        sets = ranking.separate_sets(ours, theirs, len(present))
        played = [rows[(first[rows] == system) | (second[rows] == system)] for system in present]
        if len(sets) == 1:
            standings = ranking.from_pairs(ours, theirs, outcomes[scored], units[scored], len(present))
        elif len(scored) and not group:
            raise _unconnected(columns.measure, [[names[n] for n in present[own]] for own in sets])
        else:
            why = "no comparisons connect all the systems of this group" if len(scored) else NO_RECORDS
            standings = [Standing(Estimate(None, note=why), columns.counts(own)["n"]) for own in played]
        found += _rows(columns, _STRENGTH, group, [names[system] for system in present], standings, played)
    return _Order(columns.measure, _STRENGTH, found, notes)


def _unconnected(measure: Measure, sets: Sequence[Sequence[str]]) -> InputError:
    listed = "; ".join("{" + ", ".join(names) + "}" for names in sets)
    return InputError(
        f"{measure.name}: no scored comparison connects these sets of systems, so they cannot be ranked "
        f"together: {listed}. Compare a system of each set with one of another, or rank each set alone."
    )


def _rows(
    columns: Columns,
    metric: Metric,
    group: Group,
    names: Sequence[str],
    standings: Sequence[Standing],
    played: Sequence[Ints],
) -> list[RankRow]:
    """One group's rows, from the first system to the last. `played` holds each system's records."""
    measure, found = columns.measure, list[RankRow]()
    for name, standing, rows in zip(names, standings, played, strict=True):
        figure = Figure(measure, metric, group, standing.estimate, columns.counts(rows) | {"n": standing.n})
        found.append(
            {
                "rubric": measure.name,
                "metric": metric.name,
                "group": group,
                "system": name,
                "rank": standing.rank,
                "rank_low": standing.rank_low,
                "rank_high": standing.rank_high,
                **figure.row,
                "unshared": max(0, int(np.count_nonzero(columns.scored(rows))) - standing.n),
                "first": "lower"
                if metric != _STRENGTH and measure.better_of(metric) == "lower"
                else "higher",
            }
        )
    return sorted(found, key=lambda row: row["rank"] or len(found) + 1)


def _grid(order: _Order, by: Sequence[str]) -> Grid:
    measure, metric, rows = order.measure, order.metric, list[Row](order.rows)
    better = measure.better_of(metric)
    about = [f"{better} is better" if better else "no direction is known, so higher was taken as first"]
    if metric == _STRENGTH:
        about = ["Bradley-Terry, on Elo's scale"]
    heading = (
        f"{measure.brief}: ranked by {metric.name} ({'; '.join(about + [STUB_LABEL] * measure.is_stub)})"
    )
    counts = [
        "n",
        "failed",
        *(name for name in ("skipped", "fallback", "unshared") if any(row[name] for row in rows)),
    ]
    lines = [
        [
            *(group_cells(row["group"], by) if by else ()),
            row["system"],
            interval(estimate_in(row, "rank"), 0),
            interval(row, 0) if metric == _STRENGTH else Style().figure(row, measure),
            *(f"{row[name]:,}" for name in counts),
        ]
        for row in sorted(rows, key=lambda row: not row["group"])
    ]
    header = [*by, "system", "rank [95% CI]", f"{metric.name} [95% CI]", *counts]
    return Grid(heading, header, lines, len(by) + 1, _notes(rows) + order.notes)


def _notes(rows: Sequence[Row]) -> list[str]:
    """Each reason once for the whole and once for the groups, whose rows are only counted if they are many."""
    whole = [(row["system"], row.get("note")) for row in rows if not row["group"]]
    grouped = [row for row in rows if row["group"] and "note" in row]
    counts = Counter(row["note"] for row in grouped)
    named = [(_named(row), row["note"]) for row in grouped if counts[row["note"]] <= _MOST_NAMED]
    counted = [
        (f"{count:,} rows of the groups", note) for note, count in counts.items() if count > _MOST_NAMED
    ]
    return reasons(whole) + reasons(named + counted)


def _named(row: Row) -> str:
    where = ", ".join(f"{name} {value or BLANK}" for name, value in row["group"].items())
    return f"{row['system']} ({where})"
