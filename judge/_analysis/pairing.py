"""Decides which records of different systems answer the same question."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from judge._analysis.systems import (
    DATASET,
    RUN,
    RUN_FOLDER,
    SEED,
    Runs,
    keyed_by_position,
    record_key,
    results_at,
)
from judge._core import InputError, arg, canonical, fold, log, lookup, suggest
from judge._report.text import counted, excerpt
from judge._stats.comparison import Pairs, repeated_key
from judge._stats.seeds import averaged
from judge._stats.table import Grouping, Ints, Table, field_text

_LOOKED_AT = 20


@dataclass(frozen=True)
class Questions:
    """Each system's records, with one row for each question."""

    table: Table
    rows: dict[str, Ints]
    key: tuple[str, ...]
    """The fields that name a question."""
    seeds: int = 1
    """The most answers that were averaged for one question."""

    @property
    def everyone(self) -> Ints:
        return np.sort(np.concatenate(list(self.rows.values())))

    @property
    def averaging(self) -> str:
        """What it adds to a line about the method."""
        return f", after averaging up to {self.seeds} seeds" if self.seeds > 1 else ""


def find_baseline(rows: dict[str, Ints], runs: Runs, system: str, baseline: str) -> str:
    """The system that the user means. Raises InputError if there is none, or no other."""
    if system in RUN and runs.where and not set(RUN) & set(runs.where.values):
        for name in (name for name in runs if name not in rows):
            raise InputError(f"{arg('where')}: no record of {name} has {runs.where}.")
    wanted = canonical(str(Path(baseline)) if system in RUN else baseline)
    matches = [baseline] if baseline in rows else [name for name in rows if canonical(name) == wanted]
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


def widened(
    table: Table, rows: dict[str, Ints], key: Sequence[str], fields: Sequence[str]
) -> tuple[str, ...]:
    """Adds to the table's key each of these fields that tells apart records whose key repeats."""

    def distinct() -> int:
        return sum(len(np.unique(table.keys(members))) for members in rows.values())

    for name in fields:
        if distinct() == sum(map(len, rows.values())):
            break
        if sum(len(_distinct(table, members, name)) for members in rows.values()) > distinct():
            table.extend_keys(name)
            key = (*key, name)
    return tuple(key)


def _distinct(table: Table, rows: Ints, name: str) -> Ints:
    """The combinations of the key and that field."""
    return np.unique(np.column_stack([table.keys(rows), table.codes(name, rows)]), axis=0)


def _differ_in_seed(table: Table, rows: dict[str, Ints]) -> bool:
    return all(len(_distinct(table, members, SEED)) == len(members) for members in rows.values())


def _ask_alike(runs: Runs, first: Ints) -> bool:
    """Whether the first few repeats are one system's answers to one question. Any record may note a seed."""
    repeats = np.flatnonzero(first != np.arange(len(first)))[:_LOOKED_AT].tolist()
    results = results_at(runs, {*repeats, *first[repeats].tolist()})
    return all(
        field_text(results[row], name) == field_text(results[first[row]], name)
        for row in repeats
        for name in ("question", "system")
    )


def refuse_repeats(table: Table, runs: Runs, rows: dict[str, Ints], key: Sequence[str]) -> None:
    """Refuses a system that has two records with one key."""
    for system, members in rows.items():
        if twins := repeated_key(table, members):
            first, second = results_at(runs, set(twins)).values()
            named = ", ".join(f"{name} {text}" for name in key if (text := field_text(first, name)))
            apart = [n for n, value in first["record"].items() if value != lookup(second["record"], n)]
            hint = f" The two differ in: {', '.join(apart[:8])}." if apart else ""
            raise InputError(
                f"{system} has more than one record with {named or 'a blank key'}, so its partner is ambiguous. "
                f"Name every field that identifies a record, as in {arg('pair', 'id', 'FIELD')}.{hint}"
            )


def questions(
    table: Table,
    runs: Runs,
    rows: dict[str, Ints],
    system: str,
    pair: Sequence[str],
    grouping: Grouping,
    must_pair: bool = True,
) -> Questions:
    """Tells repeated ids apart by their `dataset`, and then averages those that differ in their `seed`.

    Args:
        table: From `table_of`.
        runs: What it was read from.
        rows: Each system's rows.
        system: The field that tells systems apart.
        pair: The fields that the user named to identify a record, if any.
        grouping: No question's answers may lie in different groups.
        must_pair: If False, records whose keys are ambiguous are taken as they are, and not refused.
    """
    key = record_key(system, pair)
    if keyed_by_position(runs, key):  # which whoever must pair has refused
        return Questions(table, rows, key)
    key = widened(table, rows, key, [DATASET] if not pair and fold(system) != DATASET else [])
    first = np.arange(table.size)
    for members in rows.values():
        _, at, numbers = np.unique(table.keys(members), return_index=True, return_inverse=True)
        first[members] = members[at][numbers]
    seeds = int(np.bincount(first).max())
    if seeds == 1:
        return Questions(table, rows, key)
    every = table.everything
    varying = [n for n in grouping.fields if (table.codes(n, every) != table.codes(n, first)).any()]
    by_seed = _differ_in_seed(table, rows) and _ask_alike(runs, first)
    if by_seed and not varying:
        merged = averaged(table, first, table.codes(SEED, every))
        return Questions(merged, {name: own[first[own] == own] for name, own in rows.items()}, key, seeds)
    if must_pair and by_seed:
        raise InputError(
            f"A question's seeds are averaged before pairing, and they differ in `{varying[0]}`, so that cannot "
            f"group them. Take one value at a time, as in {arg('where', f'{varying[0]}=VALUE')}."
        )
    if must_pair:
        refuse_repeats(
            table, runs, rows, key if _differ_in_seed(table, rows) else widened(table, rows, key, [SEED])
        )
    if table.clusters(every) is None and grouping.cluster is None:
        log.warning(
            "%s",
            f"Some ids repeat within a system. The intervals take those records as independent, and are too narrow "
            f"if they answer the same question: add {arg('cluster', 'id')}.",
        )
    return Questions(table, rows, key)


def paired_with(baseline: str, found: Questions, runs: Runs, way_out: str = "") -> list[Pairs]:
    """Each other system's pairs with the baseline. Raises InputError if there is no pair at all."""
    everyone = [Pairs.of(found.table, name, baseline, found.rows) for name in found.rows if name != baseline]
    if not any(len(pairs.ours) for pairs in everyone):
        system = everyone[0].system
        firsts = [int(found.rows[name][0]) for name in (system, baseline)]
        results = results_at(runs, set(firsts))
        ours, theirs = (
            ", ".join(f"{n} {excerpt(text)}" for n in found.key if (text := field_text(results[row], n)))
            for row in firsts
        )
        raise InputError(
            f"No record of {system} has a partner in {baseline}: they share no {'+'.join(found.key)} (the first "
            f"have {ours or 'none'}, and {theirs or 'none'}). If other fields identify a record, name them, as "
            f"in {arg('pair', 'question')}. {way_out}".rstrip()
        )
    for pairs in everyone:
        if pairs.unpaired:
            log.warning(
                "%s against %s: %s found no partner.",
                pairs.system,
                baseline,
                counted(pairs.unpaired, "record"),
            )
    return everyone


def warn_if_other_questions(runs: Runs, pairs: Pairs, way_out: str = "") -> None:
    """Two runs may number different records alike. The first few pairs show that."""
    ours, theirs = (side[:_LOOKED_AT].tolist() for side in (pairs.ours, pairs.theirs))
    results = results_at(runs, {*ours, *theirs})
    for name in (DATASET, "question"):
        texts = [[field_text(results[row], name) for row in pair] for pair in zip(ours, theirs, strict=True)]
        if texts and all(now and before and now != before for now, before in texts):
            log.warning(
                "%s",
                f"{pairs.system} and {pairs.baseline} share ids, but each of the first {len(texts)} pairs differs in "
                f"its `{name}`. {way_out}".rstrip(),
            )
            return
