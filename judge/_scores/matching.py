"""Which records are the same: the one place that decides it, for every command.

Two systems' records are the same question if they share a key, which `Matching` finds. Two judges' records are the
same answer if their texts are equal too, which `same_answers` finds.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from judge._core import InputError, Measure, Metric, arg, as_text, fold, is_blank, log, lookup, suggest
from judge._core.rows import ResultRow
from judge._core.text import counted, excerpt
from judge._core.values import loosely
from judge._options import OTHER_QUESTIONS
from judge._records.names import is_field
from judge._runs.spec import Grouping
from judge._scores.columns import Columns, field_text
from judge._scores.runs import RUN, RUN_FOLDER, Runs
from judge._scores.scores import DATASET, Group, Key, Scores, named_fields
from judge._stats import Bools, Ints

SEED, ANSWER = "seed", "\0answer"
_ASKED = "\0asked"


def answer_of(result: ResultRow) -> str:
    """What two records share if they are one answer. A record without texts is known by all its fields."""
    texts = [field_text(result, name) for name in ("id", "system", "level", "question", "response")]
    if any(texts[-2:]) or not is_blank(result["record"].get("id")):
        return "\0".join(texts)
    return as_text([result["id"], {k: v for k, v in result["record"].items() if k not in (*RUN, "file")}])


def _question_of(result: ResultRow) -> str:
    return " ".join(as_text(result["record"].get("question")).split())


def _partners(ours: Ints, theirs: Ints) -> tuple[Ints, Ints]:
    """The places of the keys that both have, in their order. A key that repeats is matched turn by turn."""

    def numbered(keys: Ints) -> Ints:
        order = np.argsort(keys, kind="stable")
        earlier = np.empty(len(keys), np.int64)
        earlier[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
        return keys + earlier

    _, at_ours, at_theirs = np.intersect1d(numbered(ours), numbered(theirs), True, return_indices=True)
    order = np.argsort(at_theirs)
    return at_ours[order], at_theirs[order]


def same_answers(one: Scores, ours: Ints, other: Scores, theirs: Ints) -> tuple[Ints, Ints]:
    """Those of these rows that hold the same answer, side by side. Both must keep the key `ANSWER`."""
    at_ours, at_theirs = _partners(one.key(ANSWER)[ours], other.key(ANSWER)[theirs])
    return ours[at_ours], theirs[at_theirs]


def _disagreeing(keys: Ints, values: Ints, rows: Ints) -> Ints:
    """Pairs of these rows that share a key, and have different values. A blank value differs from none."""
    rows = rows[values[rows] != 0]
    _, first, numbers = np.unique(keys[rows], return_index=True, return_inverse=True)
    pairs = np.column_stack([rows[first][numbers], rows])
    found: Ints = pairs[values[pairs[:, 0]] != values[pairs[:, 1]]]
    return found


@dataclass(frozen=True)
class Pairs:
    """One system's rows, and beside them the baseline's rows for the same questions.

    Attributes:
        unpaired: How many rows of either found no partner.
        lost: The baseline's rows that have no partner. None if the system was not meant to answer them all.
    """

    system: str
    baseline: str
    ours: Ints
    theirs: Ints
    unpaired: int = 0
    lost: Ints | None = None

    def where(self, keep: Ints | Bools) -> Pairs:
        """Some of the pairs."""
        return replace(self, ours=self.ours[keep], theirs=self.theirs[keep])

    def groups(self, scores: Scores, by: Sequence[str]) -> Iterator[tuple[Group, Pairs]]:
        """The whole, then each cell. A pair is in the group of its baseline record."""
        for group, rows in scores.groups(by, self.theirs):
            yield group, self.where(np.searchsorted(self.theirs, rows))

    def scored(self, columns: Columns, metric: Metric | None = None) -> Pairs:
        """Those that have a score on both sides, or one that this metric can use."""
        return self.where(_usable(columns, metric, self.ours) & _usable(columns, metric, self.theirs))

    def flipped(self, ours: Columns, theirs: Columns) -> tuple[Pairs, Pairs]:
        """The pairs with a verdict on both sides, and those of them in which it differs.

        A verdict is the flag, or the value where either measure has no flag.
        """
        name = "flag" if ours.measure.flag_rule and theirs.measure.flag_rule else "value"
        now, before = ours.number(name, self.ours), theirs.number(name, self.theirs)
        both = ours.scored(self.ours) & theirs.scored(self.theirs) & ~np.isnan(now + before)
        return self.where(both), self.where(both & ~np.isclose(now, before, rtol=1e-9, atol=0))


class Sides(Pairs):
    """All of one system's rows and all of the baseline's, which are not matched."""

    def groups(self, scores: Scores, by: Sequence[str]) -> Iterator[tuple[Group, Pairs]]:
        """The whole, then each cell. Each record is in its own group."""
        for group, rows in scores.groups(by, np.union1d(self.ours, self.theirs)):
            ours, theirs = (side[np.isin(side, rows)] for side in (self.ours, self.theirs))
            yield group, replace(self, ours=ours, theirs=theirs)

    def scored(self, columns: Columns, metric: Metric | None = None) -> Pairs:
        """Each side's rows that have a score, or one that this metric can use."""
        ours, theirs = (rows[_usable(columns, metric, rows)] for rows in (self.ours, self.theirs))
        return replace(self, ours=ours, theirs=theirs)


def _usable(columns: Columns, metric: Metric | None, rows: Ints) -> Bools:
    return columns.usable(metric, rows) if metric else columns.scored(rows)


class Matching:
    """Reads several systems' records, and finds those that answer the same question.

    The key is `id` and `level`, or the fields that the user names. Where it repeats within a system, `system` and
    `dataset` are added to it if they help. Answers that then differ only in their `seed` are averaged.

    Args:
        runs: What is read.
        measures: Those to read.
        grouping: The fields to group and to cluster by.
        system: The field that tells systems apart.
        pair: The fields that the user named to identify a record, if any.
        fields: Further fields to keep.
        required: The fields that the records must have. The default is all that the user named.
        averages: If False, `seed` is added to the key instead, so that each answer keeps its verdict.
        quiet: If True, nothing is logged about the records that are left out.

    Attributes:
        each: A row for each answer.
        scores: A row for each system and question.
        rows: Each system's rows in `scores`. Records that name no system are left out.
        key: The fields that name a question.
        answers: For each row of `scores`, how many answers it is the mean of.
    """

    def __init__(
        self,
        runs: Runs,
        measures: Sequence[Measure],
        grouping: Grouping,
        system: str,
        pair: Sequence[str] = (),
        *,
        fields: Sequence[str] = (),
        required: Sequence[str] | None = None,
        averages: bool = True,
        quiet: bool = False,
    ) -> None:
        if system in grouping.fields or system in pair:
            raise InputError(f"`{system}` tells the systems apart, so it cannot also group or pair them.")
        self.runs, self.system, self._quiet = runs, system, quiet
        self.key = tuple(pair) or tuple(name for name in ("id", "level") if name != fold(system))
        numbered = (
            name for name, run in runs.items() if any(each["numbered"] for each in run.manifest["inputs"])
        )
        self.numbered = next(numbered, None) if "id" in self.key else None
        """The first run in which the key is only a row number."""

        fields = [system, "level", DATASET, SEED, *fields]
        keys: dict[str, Key] = {
            name: partial(field_text, name=name) for name in self.key if name not in fields
        }
        keys |= {ANSWER: answer_of} if self.numbered else {_ASKED: _question_of}
        named = [system, *pair, *(named_fields(grouping) if required is None else required)]
        self.each = self.scores = Scores.load(
            runs, measures, grouping, required=named, fields=fields, keys=keys
        )
        self.rows = {group[system]: rows for group, rows in self.each.cells([system])}
        if (nameless := len(self.rows.pop("", ()))) and not quiet:
            said = f"record has no `{system}`, and is", f"records have no `{system}`, and are"
            log.warning("%s left out.", counted(nameless, *said))
        self.answers: Ints = np.ones(self.each.size, np.int32)
        self._varying: str | None = None

        for name in () if pair or self.numbered else ("system", DATASET, *(() if averages else (SEED,))):
            if (
                name != fold(system)
                and self._repeats
                and self._count_repeats(*self.key, name) < self._repeats
            ):
                self.key += (name,)
                del self._repeats
        if averages and self._repeats and not self.numbered:
            self._average()

    def _count_repeats(self, *key: str) -> int:
        keys = self.scores.key(*key)
        return sum(len(rows) - len(np.unique(keys[rows])) for rows in self.rows.values())

    @cached_property
    def _repeats(self) -> int:
        """How many records have the key of an earlier one of their system."""
        return self._count_repeats(*self.key)

    def _average(self) -> None:
        """Any record may note a seed, so repeats are averaged only if they are one system's, for one question."""
        each, rows = self.each, self.everyone
        keys = each.key(self.system, *self.key)
        if self._count_repeats(*self.key, SEED) or len(_disagreeing(keys, each.key(_ASKED, "system"), rows)):
            return
        for name in each.grouping.fields:
            if len(_disagreeing(keys, each.codes(name, each.everything) + 1, rows)):
                self._varying = name
                return
        _, first, numbers = np.unique(keys[rows], return_index=True, return_inverse=True)
        questions = np.full(each.size, -1)
        questions[rows] = np.argsort(np.argsort(first))[numbers]
        self.scores = each.averaged(questions, each.codes(SEED, each.everything))
        self.rows = {name: np.unique(questions[own]) for name, own in self.rows.items()}
        self.answers, self._repeats = np.bincount(questions[rows]), 0

    @property
    def everyone(self) -> Ints:
        """The rows of all the systems."""
        return np.sort(np.concatenate([np.zeros(0, np.int32), *self.rows.values()]))

    @cached_property
    def keys(self) -> Ints:
        """For every row of `scores`, a digest of its key."""
        return self.scores.key(*self.key)

    @property
    def seeds(self) -> int:
        """The most answers that were averaged for one question."""
        return int(self.answers.max(initial=1))

    @property
    def averaging(self) -> str:
        """What that adds to a line about the method."""
        return f", after averaging up to {self.seeds} seeds" if self.seeds > 1 else ""

    def named(self, result: ResultRow) -> Group:
        """A record's key."""
        return {name: text for name in self.key if (text := field_text(result, name))}

    def _described(self, result: ResultRow) -> str:
        return (
            ", ".join(f"{name} {excerpt(text)}" for name, text in self.named(result).items()) or "a blank key"
        )

    def refuse_unmatched(self, way_out: str = "") -> None:
        """Raises InputError unless each key names one question, and one record of each system.

        Args:
            way_out: What else the user can do if the records are not the same.
        """
        scores, rows = self.scores, self.everyone
        if self.numbered:  # a row number does name a record, if the very same record stands there in each
            shares_none = len(np.unique(self.keys[rows])) == len(rows)
            if shares_none or self._repeats or len(_disagreeing(self.keys, scores.key(ANSWER), rows)):
                raise InputError(
                    f"The ids in {self.numbered} are row numbers, and records are never paired by position. Name "
                    f"the fields that identify a record, as in {arg('pair', 'question')}, or run with "
                    f"{arg('map', 'id=COLUMN')}. {way_out}".rstrip()
                )
            return
        if self._varying:
            raise InputError(
                f"A question's seeds are averaged before pairing, and they differ in `{self._varying}`, so that "
                f"cannot group them. Take one value at a time, as in {arg('where', f'{self._varying}=VALUE')}."
            )
        if self._repeats:
            self._refuse_repeats()
        # Any other field that tells systems apart, such as a level, may be just what changes the question.
        is_of_systems = self.system in RUN or is_field(self.system, "system")
        if is_of_systems and OTHER_QUESTIONS not in self.runs.allowed:
            for name, key in ((DATASET, DATASET), ("question", _ASKED)):
                if len(unlike := _disagreeing(self.keys, scores.key(key), rows)):
                    self._refuse_other_questions(name, unlike, way_out)

    def _refuse_repeats(self) -> None:
        seeded = (*self.key, SEED)
        keys = self.scores.key(*seeded) if self._count_repeats(*seeded) else self.keys
        for system, rows in self.rows.items():
            if len(twins := _disagreeing(keys, self.scores.everything + 1, rows)):
                first, second = self.scores.results(twins[0])
                apart = [
                    name for name, value in first["record"].items() if value != lookup(second["record"], name)
                ]
                hint = f" The two differ in: {', '.join(apart[:8])}." if apart else ""
                raise InputError(
                    f"{system} has more than one record with {self._described(first)}, so its partner is ambiguous. "
                    f"Name every field that identifies a record, as in {arg('pair', 'id', 'FIELD')}.{hint}"
                )

    def _refuse_other_questions(self, name: str, unlike: Ints, way_out: str) -> None:
        both = list(self.scores.results(unlike[0]))
        texts = (
            f'"{excerpt(field_text(each, name), 60)}" in {field_text(each, self.system)}' for each in both
        )
        raise InputError(
            f"{counted(len(unlike), 'record shares', 'records share')} a key with one that has another `{name}`: "
            f"{self._described(both[0])} has {' and '.join(texts)}. If they ask the same in other words, add "
            f"{arg('allow', OTHER_QUESTIONS)}. {way_out}".rstrip()
        )

    def pairs(self, system: str, baseline: str) -> Pairs:
        """One system's rows with the baseline's. Call `refuse_unmatched` first."""
        ours, theirs = self.rows[system], self.rows[baseline]
        at_ours, at_theirs = _partners(self.keys[ours], self.keys[theirs])
        own = [self.runs[system]] if system in self.runs else self.runs.values()
        is_a_part = any(
            run.manifest.get("selection", {}).get(way) for run in own for way in ("sample", "limit")
        )
        lost = None if is_a_part else np.delete(theirs, at_theirs)
        return Pairs(
            system,
            baseline,
            ours[at_ours],
            theirs[at_theirs],
            len(ours) + len(theirs) - 2 * len(at_ours),
            lost,
        )

    def against(self, baseline: str, way_out: str = "") -> list[Pairs]:
        """Each other system's pairs with the baseline. Raises InputError if they are in doubt, or there are none."""
        self.refuse_unmatched(way_out)
        everyone = [self.pairs(name, baseline) for name in self.rows if name != baseline]
        if not any(len(pairs.ours) for pairs in everyone):
            system = everyone[0].system
            ours, theirs = map(
                self._described, self.scores.results(self.rows[n][0] for n in (system, baseline))
            )
            raise InputError(
                f"No record of {system} has a partner in {baseline}: they share no {'+'.join(self.key)} (the first "
                f"have {ours}, and {theirs}). If other fields identify a record, name them, as in "
                f"{arg('pair', 'question')}. {way_out}".rstrip()
            )
        for pairs in (pairs for pairs in everyone if pairs.unpaired and not self._quiet):
            log.info(
                "%s against %s: %s found no partner.",
                pairs.system,
                baseline,
                counted(pairs.unpaired, "record"),
            )
        return everyone

    def beside(self, baseline: str) -> list[Pairs]:
        """Each other system's rows and the baseline's, unmatched."""
        theirs = self.rows[baseline]
        others = ((name, rows) for name, rows in self.rows.items() if name != baseline)
        return [Sides(name, baseline, rows, theirs, len(rows) + len(theirs)) for name, rows in others]


def find_baseline(rows: Collection[str], runs: Runs, system: str, baseline: str) -> str:
    """The system that the user means. Raises InputError if there is none, or no other."""
    if system in RUN and runs.where and not set(RUN) & set(runs.where.values):
        for name in (name for name in runs if name not in rows):
            raise InputError(f"{arg('where')}: no record of {name} has {runs.where}.")
    wanted = loosely(str(Path(baseline)) if system in RUN else baseline)
    matches = [baseline] if baseline in rows else [name for name in rows if loosely(name) == wanted]
    by_run, kept = arg("system", RUN_FOLDER), f" with {runs.where}" if runs.where else ""
    if not matches:
        advice = suggest(baseline, list(rows)[:20])
        if len(runs) > 1 and system != RUN_FOLDER:
            advice += f" To tell the runs apart, use {by_run}."
        raise InputError(f"{arg('baseline', baseline)}: no record{kept} has that `{system}`. {advice}")
    if len(rows) < 2:
        advice = (
            "Give the other system's run too." if len(runs) == 1 else f"To compare the runs, use {by_run}."
        )
        raise InputError(
            f"Every record's `{system}` is {matches[0]}. "
            + (f"No other system has a record{kept}." if kept else advice)
        )
    return matches[0]
