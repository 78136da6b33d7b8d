"""Adds the columns of other files to records, by key and never by position."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from itertools import takewhile
from pathlib import Path
from types import MappingProxyType
from typing import Any

from judge._core import InputError, Record, arg, as_text, fold, is_blank, log
from judge._options import OTHER_QUESTIONS
from judge._records.hints import missing_column
from judge._records.inputs import Input, find_inputs
from judge._records.join_tables import (
    JOINED,
    KEYS,
    Index,
    JoinedFile,
    Key,
    comparable,
    same_question,
    words,
)
from judge._records.names import field_name
from judge._records.readers.options import ReadOptions
from judge._records.spool import Spool

__all__ = ["JOINED", "KEYS", "UNJOINED", "Join", "tables_in"]

UNJOINED = "unjoined_fields"
"""The field that lists what a model would be shown, if the record had a partner."""
_NONE: Mapping[str, str] = MappingProxyType({})


def tables_in(given: Any) -> list[Any]:
    """Each table of a `join` argument, which is one table or a list of them. A list of dicts is one."""
    if given is None:
        return []
    is_several = isinstance(given, list | tuple) and given and not isinstance(given[0], Mapping)
    return list(given) if is_several else [given]


_UNSERVED = "\0unserved"
"""Until `marked` takes it out: the columns that a partner would have given."""


class Join:
    """Tables to add to records. Only their keys stay in memory: they may be large, and may hold images.

    Tables with the same columns count as one, and the others add their columns in turn.

    Args:
        tables: A path, a DataFrame or a list of dicts; or a list of those.
        selection_map: FIELD to COLUMN. Entries for columns that the tables lack are left to the records.
        encoding: That of the text files; None for UTF-8.
        on: The keys, each by its name in the records and in the tables. The default is `KEYS`.
        image_folder: What relative image paths start from, if not each file's folder.
        allowed: The rules that the user has loosened.
    """

    def __init__(
        self,
        tables: Any,
        selection_map: Mapping[str, str] = _NONE,
        encoding: str | None = None,
        on: Mapping[str, str] = _NONE,
        image_folder: Path | None = None,
        allowed: Collection[str] = (),
    ) -> None:
        self._spool = Spool()
        on = {field_name(ours): theirs for ours, theirs in on.items()}
        alike: dict[frozenset[str], list[JoinedFile]] = {}
        for given in tables_in(tables):
            source = _one_input(given, encoding, selection_map)
            source.folder = image_folder or source.folder
            table = JoinedFile(source, self._spool, selection_map, on)
            alike.setdefault(frozenset(map(fold, table.field_map.examples)), []).append(table)
        every = [table for group in alike.values() for table in group]
        self.field_maps = [table.field_map for table in every]
        self.mapped = {field for field_map in self.field_maps for field in field_map.mapped}
        """The entries of the map that the tables serve."""
        self.keys = list(dict.fromkeys(name for table in every for name in table.keys))
        self.needs_ids = not all(table.is_chosen for table in every)
        for field, column in selection_map.items():
            if column.startswith(JOINED) and field not in self.mapped:
                raise missing_column(field, column.removeprefix(JOINED), self.field_maps)
        if on and not any(table.is_chosen for table in every):
            raise InputError(
                f"{arg('join_on')}: no joined file has {' and '.join(f'`{name}`' for name in on.values())}. "
                f"If it has another name there, write {arg('join_on', f'{next(iter(on))}=COLUMN')}."
            )
        self._steps: list[_Step] = []
        overridden: set[str] = set()
        for group in alike.values():
            self._steps.append(_Step(group, group[0].overriding - overridden, OTHER_QUESTIONS in allowed))
            overridden |= group[0].overriding

    def names(self) -> Iterable[str]:
        """The fields and columns that it adds."""
        return [name for step in self._steps for name in step.folded]

    def close(self) -> None:
        """Removes the temporary file."""
        self._spool.close()

    def apply(self, records: Iterable[Record]) -> Iterator[Record]:
        """Each record, with its partners' columns. Read it to the end: that is where faults are raised."""
        for step in self._steps:
            records = step.apply(records)
        return iter(records)


def marked(record: Record, shown: Set[str]) -> Record:
    """The record with a list of those `shown` fields that it lacks for want of a partner, if there are any."""
    if unserved := record.fields.pop(_UNSERVED, None):
        lacking = sorted(name for name in shown if fold(name) in unserved and is_blank(record.get(name)))
        record.fields |= {UNJOINED: lacking} if lacking else {}
    return record


class _Step:
    """Adds the columns that some tables have in common."""

    def __init__(self, tables: list[JoinedFile], overriding: set[str], takes_any_question: bool) -> None:
        self._takes_any_question = takes_any_question
        self._tables, self._first, self._overriding = tables, tables[0], overriding
        self._name = " or ".join(table.field_map.name for table in tables)
        self._key_names = [name for name in self._first.keys if all(name in table.keys for table in tables)]
        self._indexes: dict[Key, Index] = {}
        self.folded = {name: folded for table in tables for name, folded in table.folded.items()}

    def apply(self, records: Iterable[Record]) -> Iterator[Record]:
        total = alone = differing = 0
        first_alone = first_differing = ""
        clashes: dict[str, str] = {}
        for record in records:
            partner = self.find(record)
            total += 1
            if partner is None:
                alone += 1
                first_alone = first_alone or self._describe(record)
            elif difference := self._other_question(record, partner):
                differing += 1
                first_differing = first_differing or f"{difference} at {self._describe(record)}"
            merged = self.merge(record, partner, clashes)
            if partner is None:
                merged.fields[_UNSERVED] = [*merged.fields.get(_UNSERVED, ()), *self.folded.values()]
            if not clashes:
                yield merged
        if clashes:
            raise self._clash(clashes)
        if alone and alone == total:
            raise self._no_partners(first_alone)
        if alone:
            log.info(
                f"{arg('join')}: {alone} of {total} records have no partner in {self._name} (first: {first_alone})."
            )
        if differing and not self._takes_any_question:
            raise InputError(
                f"{arg('join')}: the question differs from that in {self._name} for {differing} of {total} records "
                f"(first: {first_differing}). It may be of another set. If it asks the same in other words, add "
                f"{arg('allow', OTHER_QUESTIONS)}."
            )

    def _names_for(self, record: Record) -> Key:
        return tuple(name for name in self._key_names if self._first.is_chosen or name in record.fields)

    def _describe(self, record: Record) -> str:
        if not self._first.is_chosen and is_blank(record.fields.get("id")):
            return "no id (row numbers are never joined)"
        return ", ".join(f"{name} `{as_text(record.get(name)):.80}`" for name in self._names_for(record))

    def find(self, record: Record) -> Record | None:
        if is_blank(record.get(self._key_names[0])):
            return None
        names = self._names_for(record)
        if names not in self._indexes:
            self._indexes[names] = Index(self._tables, names)
        key = tuple(comparable(record.get(name)) for name in names)
        place = self._indexes[names].find(key, record.fields.get("question"))
        return place.record() if place else None

    def _other_question(self, record: Record, partner: Record) -> str | None:
        """How the partner's question differs from the record's, if both have one and it does."""
        ours = as_text(record.fields.get("question"))
        if not ours or not self._first.question:
            return None
        theirs = as_text(partner.fields.get("question") or partner.fields.get("text"))
        if ours == theirs or same_question(words(ours), words(theirs)):
            return None
        return _difference(ours, theirs)

    def merge(self, record: Record, partner: Record | None, clashes: dict[str, str]) -> Record:
        """Notes in `clashes` the first disagreement in each column."""
        fields = dict(record.fields)
        spelling = {fold(name): name for name in fields}
        merged = Record(record.id, fields, record.find_images)
        for name, folded in self.folded.items():
            ours = spelling.setdefault(folded, name)
            theirs = partner.get(name) if partner else None
            mine = fields.get(ours)
            # An empty response is data, where any other blank is a gap to fill.
            if (
                mine is None
                or name in self._overriding
                or (is_blank(mine) and theirs is not None and name != "response")
            ):
                if name not in KEYS or partner:
                    fields[ours] = theirs
                if name == "image" and partner and record.seen_images is None:
                    merged.find_images = partner.find_images
            elif (
                name not in clashes
                and _disagree(mine, theirs)
                and not self._is_same_question(name, mine, theirs)
            ):
                clashes[name] = f"{_difference(mine, theirs)} at {self._describe(record)}"
        return merged

    @staticmethod
    def _is_same_question(name: str, mine: Any, theirs: Any) -> bool:
        return name == "question" and same_question(words(as_text(mine)), words(as_text(theirs)))

    def _no_partners(self, example: str) -> InputError:
        key, _ = next(self._first.places(tuple(self._key_names)))
        theirs = ", ".join(f"{name} `{value:.80}`" for name, value in zip(self._key_names, key, strict=True))
        return InputError(
            f"{arg('join')}: no record has a partner in {self._name}. The first record has {example}; "
            f"the first row there has {theirs}. If another column holds the key, name it with "
            f"{arg('map', 'id=COLUMN')} or {arg('join_on', 'FIELD=COLUMN')}."
        )

    def _clash(self, clashes: dict[str, str]) -> InputError:
        columns: dict[str, str] = {}
        for name, difference in clashes.items():
            binding = self._first.field_map.bindings.get(name)
            columns.setdefault(binding.spellings[0] if binding else name, difference)
        listed = (f"  `{column}`: {difference}" for column, difference in columns.items())
        maps = arg("map", *(f"other_{fold(name)}={JOINED}{name}" for name in columns))
        asks = "Their questions differ, so it may be of another set. " if "question" in clashes else ""
        return InputError(
            f"{arg('join')}: the records and {self._name} hold different values in the same column:",
            *listed,
            f"{asks}Rename or remove each in that file, or take it under another name: {maps}",
        )


def _one_input(table: Any, encoding: str | None, selection_map: Mapping[str, str]) -> Input:
    paths = [column.removeprefix(JOINED) for column in selection_map.values() if column.startswith(JOINED)]
    options = ReadOptions(paths=paths, text_column="value", has_ids=True)
    try:
        sources = find_inputs(table, encoding, "the joined table", options)
    except InputError as error:
        raise InputError(f"{arg('join')}: {error}") from None
    if len(sources) > 1:
        raise InputError(f"{arg('join')} takes a list of files, not a list of such lists.")
    return sources[0]


def _disagree(mine: Any, theirs: Any) -> bool:
    return mine != theirs and not is_blank(theirs) and comparable(mine) != comparable(theirs)


def _difference(mine: Any, theirs: Any) -> str:
    texts = [as_text(mine), as_text(theirs)]
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False))
    start = max(sum(1 for _ in alike) - 15, 0)
    lead = "..." if start else ""
    return " against ".join(repr(lead + text[start : start + 40]) for text in texts)
