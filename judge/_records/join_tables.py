"""The files of a join, and how a record's partner is found in them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judge._core import InputError, Record, arg, as_text, fold
from judge._records.bindings import Binding, at_path
from judge._records.conversions import converted
from judge._records.fields import FieldMap
from judge._records.hints import missing_field
from judge._records.inputs import Input
from judge._records.names import field_name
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
