"""Adds the columns of other files to records, by key and never by position."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from types import MappingProxyType
from typing import Any

from judge._core import InputError, Record, arg, as_text, fold, is_blank, log
from judge._options import OTHER_QUESTIONS
from judge._records.bindings import Binding, at_path
from judge._records.conversions import converted
from judge._records.fields import FieldMap
from judge._records.hints import missing_column, missing_field
from judge._records.inputs import Input, find_inputs
from judge._records.names import field_name
from judge._records.readers.streams import ReadOptions
from judge._records.spool import Spool
from judge._records.values import parse_list, without_point

KEYS = ("id", "system", "level")
JOINED = "joined."
"""The map `NAME=joined.COLUMN` takes the joined file's column under another name, which settles a clash."""

Key = tuple[str, ...]


class JoinedFile:
    """One joined file.

    Args:
        source: Its rows.
        spool: Where they wait.
        selection_map: FIELD to COLUMN. Entries for columns that it lacks are ignored.
        on: Each key's name in the records and in this file. If it lacks any, its keys are the usual ones.
    """

    def __init__(
        self, source: Input, spool: Spool, selection_map: Mapping[str, str], on: Mapping[str, str]
    ) -> None:
        self._spool, self._stored = spool, spool.store(source)
        wanted = {field: column.removeprefix(JOINED) for field, column in selection_map.items()}
        self.field_map = field_map = FieldMap.of_stored(source, spool, self._stored, wanted)
        bindings = field_map.bindings
        chosen = {
            ours: binding
            for ours, theirs in on.items()
            if (binding := bindings.get(field_name(theirs)) or at_path(theirs, field_map.examples))
        }
        self.is_chosen = bool(on) and len(chosen) == len(on)
        self.keys = chosen if self.is_chosen else {name: bindings[name] for name in KEYS if name in bindings}
        if not self.is_chosen and "id" not in bindings:
            lacking = [theirs for ours, theirs in on.items() if ours not in chosen]
            raise missing_field(lacking[:1] or ["id"], arg("join_on" if on else "join"), [field_map])
        field_map.announce()

        renamed = [field for field in field_map.mapped if selection_map[field].startswith(JOINED)]
        self.overriding = set(map(field_name, renamed)).difference(KEYS)
        moved = {fold(wanted[field]) for field in renamed if fold(wanted[field]) != fold(field)}
        left_out = moved | {
            field
            for field, binding in bindings.items()
            if fold(binding.spellings[0]) in moved and field not in self.overriding
        }
        if self.is_chosen and "id" in bindings:  # the records keep their own ids
            left_out |= {"id", fold(bindings["id"].spellings[0])}
        added = field_map.record(dict.fromkeys(field_map.examples), 0).fields
        self.folded = {name: fold(name) for name in added if fold(name) not in left_out}
        self.question = bindings.get("question") or self._asking_text()

    def _asking_text(self) -> Binding | None:
        """LLaVA calls both its questions and its answers `text`."""
        is_question = "?" in as_text(self.field_map.examples.get("text"))
        return Binding(["text"]) if is_question and "response" not in self.field_map.bindings else None

    def places(self, names: Key) -> Iterator[tuple[Key, "Place"]]:
        """Each row's key, by those names, and where the row is."""
        for number, (offset, row) in enumerate(self._spool.rows(self._stored), 1):
            values = (converted(name, self.keys[name].value(row)) for name in names)
            yield tuple(map(comparable, values)), Place(self, offset, number)

    def row_at(self, offset: int) -> dict[str, Any]:
        return self._spool.row_at(offset)[0]


@dataclass(slots=True)
class Place:
    """Where a joined row is."""

    table: JoinedFile
    offset: int
    number: int

    def record(self) -> Record:
        return self.table.field_map.record(self.table.row_at(self.offset), self.number)

    def question(self) -> str:
        binding = self.table.question
        return as_text(binding.value(self.table.row_at(self.offset))) if binding else ""


class Index:
    """Finds rows by key, in files that have the same columns. Rows that share a key must differ in their question."""

    def __init__(self, tables: Sequence[JoinedFile], names: Key) -> None:
        self._names = names
        self._places: dict[Key, Place] = {}
        self._shared: dict[Key, dict[str, Place]] = {}
        for table in tables:
            for key, place in table.places(names):
                if key[0] and (earlier := self._places.setdefault(key, place)) is not place:
                    self._share(key, earlier, place)

    def _share(self, key: Key, first: Place, place: Place) -> None:
        if key not in self._shared:
            self._shared[key] = {words(first.question()): first}
        question = words(place.question())
        earlier = self._shared[key].setdefault(question, place)
        if earlier is place and "" not in self._shared[key]:
            return
        is_copy = earlier.table is not place.table and earlier.record().fields == place.record().fields
        if not is_copy:
            raise self._repeated(key, first if earlier is place else earlier, place)

    def find(self, key: Key, question: Any) -> Place | None:
        """Raises InputError if several rows have that key, and the question fits more than one."""
        shared = self._shared.get(key)
        if not shared or len(shared) == 1:
            return self._places.get(key)
        asked = words(as_text(question))
        if asked in shared:
            return shared[asked]
        fitting = [theirs for theirs in shared if same_question(asked, theirs)]
        longest = max(fitting, key=len, default=None)
        if longest is None:
            return None
        if len(fitting) > 1 and not (longest in asked and all(each in longest for each in fitting)):
            raise self._repeated(key, shared[fitting[0]], shared[fitting[1]])
        return shared[longest]

    def _repeated(self, key: Key, earlier: Place, place: Place) -> InputError:
        shared = ", ".join(f"{name} `{value}`" for name, value in zip(self._names, key, strict=True))
        where = "" if earlier.table is place.table else f" of {earlier.table.field_map.name}"
        return InputError(
            f"{arg('join')}: {place.table.field_map.name}, record {place.number}: an earlier row{where} also has "
            f"{shared}. Keep one row for each key, give both files the question, system or level that tells "
            f"them apart, or choose the key with {arg('join_on', 'FIELD')}."
        )


def words(question: str) -> str:
    """A question without case, punctuation or image tokens. Spaces surround each word, and each Chinese sign."""
    found = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", question.casefold().replace("<image>", " "))
    return f" {' '.join(found)} " if found else ""


def same_question(ours: str, theirs: str) -> bool:
    """For two results of `words`. A prompt is often the question with an instruction added."""
    return ours in theirs or theirs in ours


def comparable(value: Any) -> str:
    """Text that is the same whichever format the value came from. `007` and `7` still differ."""
    text = as_text(parse_list(value, numbers=True)).strip().replace("\r\n", "\n")
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    return without_point(text)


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
