"""The systems of one table side by side, and their order by one metric: from scores, or from pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judge._analysis.pairing import Questions, questions
from judge._analysis.systems import (
    RUN_FOLDER,
    Runs,
    record_key,
    rows_by_system,
)
from judge._core import Estimate, InputError, Measure, Metric, arg, fold, log
from judge._json import Json
from judge._report.ranking import Order
from judge._report.text import counted
from judge._stats import bradley_terry, ranking
from judge._stats.intervals import NO_RECORDS, RESAMPLES
from judge._stats.ranking import Standing
from judge._stats.table import Columns, Floats, Grouping, Ints, Table, hashed, natural

STRENGTH = Metric("strength", "mean", ("value",))
"""Stands first among a preference's metrics, for the Bradley-Terry fit of its values."""
BASELINE = "baseline"
"""The opponent of records that name none."""
MOST_SYSTEMS = 500


@dataclass(frozen=True)
class RankOptions:
    """The arguments of `judge.rank`."""

    system: str
    pair: tuple[str, ...]
    grouping: Grouping
    only: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, ...]:
        """The fields that match one system's record with another's."""
        return record_key(self.system, self.pair)

    @property
    def question(self) -> tuple[str, ...]:
        """The fields that name a question. Its levels are one question."""
        if "id" in self.key:
            return ("id",)
        return tuple(name for name in self.key if fold(name) != "level") or self.key

    @property
    def opponent(self) -> tuple[str, ...]:
        """The fields that may name a pair's second system. The first that has a value does."""
        return tuple(dict.fromkeys([f"baseline_{self.system}", "baseline_system"]))


def is_strength(measure: Measure, metric: Metric) -> bool:
    return measure.role == "preference" and metric == STRENGTH


def _questions(table: Table, fields: Sequence[str]) -> Ints:
    """Each record's question, numbered from 0 whatever the order of the records."""
    numbers = np.zeros(table.size, np.int64)
    for name in fields:
        hashes = np.array([hashed(label) for label in table.labels(name)])
        codes = np.argsort(np.argsort(hashes))[table.codes(name, table.everything)]
        numbers = np.unique(numbers * len(hashes) + codes, return_inverse=True)[1]
    return numbers


class Contest:
    """The records of all systems, with what the bootstrap draws."""

    def __init__(self, runs: Runs, table: Table, options: RankOptions) -> None:
        self.runs, self.table, self.options = runs, table, options
        self.members = rows_by_system(table, options.system)
        if not self.members:
            raise InputError(
                f"`{options.system}` is blank in every record. Name another field with {arg('system')}."
            )
        self.rows = np.sort(np.concatenate(list(self.members.values())))
        self.answered = Questions(table, self.members, options.key)
        """The records that scores are ranked on. `check_scores` leaves one for each question."""
        self._draw_by(options.question)

    def _draw_by(self, fields: tuple[str, ...]) -> None:
        self._drawn, self.questions = fields, _questions(self.table, fields)
        self.units = ranking.units_of(self.questions, self.table.clusters(self.table.everything))

    @property
    def method(self) -> str:
        coarser = self.units.max() < self.questions.max()
        drawn = self.table.cluster_field if coarser else "+".join(self._drawn)
        return f"ci=95%, from {RESAMPLES:,} seeded resamples by {drawn}{self.answered.averaging}{self.runs.where.cited}"

    def _numbered(self, field: str, names: Sequence[str]) -> Ints:
        """For every record, the place of its value of that field among the names, or -1."""
        places = {name: place for place, name in enumerate(names)}
        by_code = np.array([places.get(label, -1) for label in self.table.labels(field)])
        return by_code[self.table.codes(field, self.table.everything)]

    def _check_count(self, names: Sequence[str]) -> None:
        system = self.options.system
        if len(names) > MOST_SYSTEMS:
            raise InputError(
                f"{arg('system', system)} gives {len(names):,} systems, and at most {MOST_SYSTEMS} can be ranked. "
                "Is that the field that tells systems apart?"
            )
        if len(names) < 2:
            advice = "Give the other systems' runs too."
            if len(self.runs) > 1:
                advice = f"To rank the runs, use {arg('system', RUN_FOLDER)}."
            if self.runs.where:
                advice = f"No other system has a record with {self.runs.where}."
            raise InputError(f"Every record's `{system}` is {names[0]}. {advice}")

    def check_scores(self) -> None:
        """Refuses systems whose records cannot be matched."""
        names, options = list(self.members), self.options
        self._check_count(names)
        self.answered = questions(
            self.table, self.runs, self.members, options.system, options.pair, options.grouping
        )
        key, rows = self.answered.key, self.answered.everyone
        if added := key[len(options.key) :]:
            self._draw_by((*options.question, *added))
        systems = self._numbered(options.system, names)[rows]
        if not ranking.shared(self.table.keys(rows), systems, np.ones(len(systems), bool)).any():
            sizes = ", ".join(f"{name} has {len(rows):,}" for name, rows in list(self.members.items())[:10])
            raise InputError(
                f"No question was answered by every system, so their scores cannot be ranked ({sizes} records). "
                f"Records are matched by {'+'.join(key)}; {arg('pair')} names other fields."
            )

    def by_scores(self, columns: Columns, metric: Metric) -> Order:
        """The systems by a metric of their own scores."""
        names, found = list(self.members), []
        numbered = self._numbered(self.options.system, names)
        for group, rows in self.table.groups(self.options.grouping.by, self.answered.everyone):
            present, systems = np.unique(numbered[rows], return_inverse=True)
            keys, units = self.table.keys(rows), self.units[rows]
            standings = ranking.from_scores(columns, metric, rows, systems, keys, units)
            found += _in_order(
                [
                    _row(columns, metric, group, names[system], standing, rows[numbered[rows] == system])
                    for system, standing in zip(present, standings, strict=True)
                ]
            )
        notes = []
        if any(row["unshared"] for row in found):
            notes.append("Only questions that every system has a score for count; `unshared` records do not.")
        if left := sum(row["unshared"] for row in found if not row["group"]):
            records = counted(left, "scored record is", "scored records are")
            log.warning(
                "%s",
                f"{columns.measure.name}: {records} left out, since some system has no score "
                "for the question.",
            )
        return Order(columns.measure, metric, False, found, notes)

    def _sides(self) -> tuple[list[str], Ints, Ints, list[str]]:
        """The names of all who took part, every record's system and opponent among them, and notes."""
        opponents = np.full(self.table.size, "", object)
        for field in self.options.opponent:
            labels = np.array(self.table.labels(field), object)[
                self.table.codes(field, self.table.everything)
            ]
            opponents = np.where(opponents == "", labels, opponents)
        notes = []
        if unnamed := np.count_nonzero(opponents[self.rows] == ""):
            fields = " or ".join(f"`{field}`" for field in self.options.opponent)
            notes.append(f"{unnamed:,} records have no {fields}, and share one opponent called {BASELINE}.")
            if unnamed < len(self.rows):
                log.warning("%s", notes[0])
        opponents[opponents == ""] = BASELINE
        names = sorted({*self.members, *opponents[self.rows]}, key=natural)
        places = {name: place for place, name in enumerate(names)}
        second = np.array([places.get(name, -1) for name in opponents])
        return names, self._numbered(self.options.system, names), second, notes

    def by_pairs(self, columns: Columns) -> Order:
        """The systems by their Bradley-Terry strengths."""
        names, first, second, notes = self._sides()
        self._check_count(names)
        outcomes = _outcomes(columns, self.table.everything)
        rivals = self.rows[first[self.rows] != second[self.rows]]
        if not len(rivals):
            raise InputError("Every record sets a system against itself, so there is nothing to rank.")
        if selves := len(self.rows) - len(rivals):
            said = (
                "record sets a system against itself, and is",
                "records set a system against itself, and are",
            )
            log.warning("%s left out.", counted(selves, *said))
        found = []
        for group, rows in self.table.groups(self.options.grouping.by, rivals):
            present = np.union1d(first[rows], second[rows])
            scored = rows[~np.isnan(outcomes[rows])]
            ours, theirs = (np.searchsorted(present, side[scored]) for side in (first, second))
            sets = bradley_terry.separate_sets(ours, theirs, len(present))
            played = [rows[(first[rows] == system) | (second[rows] == system)] for system in present]
            if len(sets) == 1:
                units = self.units[scored]
                standings = bradley_terry.from_pairs(ours, theirs, outcomes[scored], units, len(present))
            elif len(scored) and not group:
                raise _unconnected(columns.measure, [[names[n] for n in present[own]] for own in sets])
            else:
                why = "no comparisons connect all the systems of this group" if len(scored) else NO_RECORDS
                standings = [Standing(Estimate(None, note=why), columns.counts(own)["n"]) for own in played]
            found += _in_order(
                [
                    _row(columns, STRENGTH, group, names[system], standing, own)
                    for system, standing, own in zip(present, standings, played, strict=True)
                ]
            )
        return Order(columns.measure, STRENGTH, True, found, notes)


def _outcomes(columns: Columns, rows: Ints) -> Floats:
    outcomes = columns.number("value", rows)
    if len(odd := outcomes[(outcomes < 0) | (outcomes > 1)]):
        raise InputError(
            f"{columns.measure.name} is a preference, whose values lie from 0 to 1, and one is {odd[0]:g}."
        )
    return outcomes


def _unconnected(measure: Measure, sets: Sequence[Sequence[str]]) -> InputError:
    listed = "; ".join("{" + ", ".join(names) + "}" for names in sets)
    return InputError(
        f"{measure.name}: no scored comparison connects these sets of systems, so they cannot be ranked "
        f"together: {listed}. Compare a system of each set with one of another, or rank each set alone."
    )


def _row(
    columns: Columns, metric: Metric, group: dict[str, str], system: str, standing: Standing, rows: Ints
) -> Json:
    counts, estimate = columns.counts(rows), standing.estimate
    lowest_first = not is_strength(columns.measure, metric) and columns.measure.better_of(metric) == "lower"
    row: Json = {
        "rubric": columns.measure.name,
        "metric": metric.name,
        "group": group,
        "system": system,
        "rank": standing.rank,
        "rank_low": standing.rank_low,
        "rank_high": standing.rank_high,
        "value": estimate.value,
        "low": estimate.low,
        "high": estimate.high,
        **counts,
        "n": standing.n,
        "unshared": max(0, int(np.count_nonzero(columns.scored(rows))) - standing.n),
        "first": "lower" if lowest_first else "higher",
    }
    if estimate.note:
        row["note"] = estimate.note
    return row


def _in_order(rows: list[Json]) -> list[Json]:
    return sorted(rows, key=lambda row: row["rank"] or len(rows) + 1)
