"""Makes records of a benchmark's own answer file, by the protocol's `repeat`, `[fields]` and `[tables]`."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import replace
from typing import Any

from judge._core import InputError, Record, RecordError, as_list, as_text, log, lookup
from judge._json import Json
from judge._records import Dataset
from judge._records.conversions import converted
from judge._records.values import plain
from judge._rubric import Rubric, ScorerRef
from judge._rubric.expression import UNKNOWN, Expression, known
from judge._scorers.protocol.tables import Lookup, OfficialRows

_SHOWN = 3


class Fields:
    """A column of the input outranks the field of its name, unless that field's expression reads the column."""

    def __init__(self, rubric: Rubric, ref: ScorerRef) -> None:
        protocol, source = rubric.protocol, rubric.source
        self._name = ref.target
        self._tables = {name: OfficialRows(name, keys, rubric, ref) for name, keys in protocol.tables.items()}
        self._sizes = protocol.official.records if protocol.official else []
        self._repeat = {
            name: Expression(text, f"repeat.{name}", source) for name, text in protocol.repeat.items()
        }
        self._fields = {
            name: Expression(text, f"fields.{name}", source) for name, text in protocol.fields.items()
        }
        self._wanted: set[str] = set()
        self.left_out = [table for table in self._tables.values() if table.is_left_out]
        """The tables that the user may add, and has not."""
        for table in self.left_out:
            self._fields = {name: each for name, each in self._fields.items() if table.name not in each.names}

    def complete(self, dataset: Dataset, wanted: Set[str]) -> None:
        """Raises InputError. A table is read only for the `wanted` fields, and for those that they read."""
        self._repeat = {name: each for name, each in self._repeat.items() if not dataset.has_column(name)}
        self._fields = {
            name: each
            for name, each in self._fields.items()
            if name in each.names or not dataset.has_column(name)
        }
        if not self._repeat and not self._fields:
            return
        self._wanted = set(wanted)
        for name in reversed(self._fields):
            if name in self._wanted:
                read = self._fields[name].names
                self._wanted.update(
                    read, *(self._tables[table].match.names for table in read & self._tables.keys())
                )
        if any(self._fields[name].names & self._tables.keys() for name in self._wanted & self._fields.keys()):
            for record in dataset:  # once a table has been read, it serves the other fields too
                list(self._completed(record))
        found: set[str] = set()
        answered: defaultdict[str, defaultdict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        added = [name for name in (*self._repeat, *self._fields) if not name.startswith("_")]

        def records(record: Record) -> Iterator[Record]:
            for fields in self._completed(record):
                found.update(name for name in added if fields.get(name) is not None)
                for name, table in self._tables.items():
                    if table.rows is not None and not table.keys.optional:
                        rows = self._rows(table, fields)
                        answered[name][as_text(fields.get("system"))].update(map(id, rows))
                kept = {
                    name: value for name, value in fields.items() if name in added or name not in self._fields
                }
                yield replace(record, id=as_text(kept.get("id")).strip() or record.id, fields=kept)

        dataset.reshape(records, found)
        for name in list(answered)[:1]:
            self._say_unanswered(self._tables[name], answered[name])

    def of_one(self, record: Record, wanted: Set[str]) -> Record:
        """For a record that is scored alone. Its own values outrank all."""
        self._wanted = {*wanted, *self._fields}
        fields = dict(record.fields)
        for name, each in self._fields.items():
            if name in each.names or (lookup(fields, name) is None and self._helps(each, name, wanted)):
                self._derive(name, fields, record.id)
        return replace(record, fields=fields)

    def _helps(self, expression: Expression, name: str, wanted: Set[str]) -> bool:
        return name in wanted or expression.names.isdisjoint(self._tables)

    def _completed(self, record: Record) -> Iterator[Json]:
        try:
            lists = [
                as_list(each(lambda name: known(record.get(name)))) or [None]
                for each in self._repeat.values()
            ]
            for values in itertools.product(*lists):
                fields = record.fields | dict(zip(self._repeat, values, strict=True))
                for name in self._fields:
                    self._derive(name, fields, record.id)
                yield fields
        except RecordError as error:
            raise InputError(
                f"Record {record.id}: {error}. Check that it has the form of {self._name}'s answers."
            ) from None

    def _derive(self, field: str, fields: Json, record: str) -> None:
        def find(name: str) -> Any:
            if name not in self._tables:
                return known(lookup(fields, name))
            table = self._tables[name]
            if field not in self._wanted and not (table.is_at_hand and self._rows(table, fields)):
                return UNKNOWN
            return Lookup(table, self._match(table, fields), record)

        value = self._fields[field](find)
        if value is not None:
            try:
                fields[field] = converted(
                    field, plain(list(value) if isinstance(value, Iterator | Lookup) else value)
                )
            except (TypeError, ValueError) as error:
                raise RecordError(f"`fields.{field}` gives no JSON value: {error}") from None

    @staticmethod
    def _match(table: OfficialRows, fields: Json) -> Any:
        return table.match(lambda name: known(lookup(fields, name)))

    def _rows(self, table: OfficialRows, fields: Json) -> list[Json]:
        """Where nothing depends on the table, a record need not be in it."""
        with contextlib.suppress(InputError):
            return table.find(self._match(table, fields), "")
        return []

    def _say_unanswered(self, table: OfficialRows, answered: dict[str, set[int]]) -> None:
        questions = table.rows or {}
        for system, rows in answered.items():
            missing = [key for key, (row, *_) in questions.items() if id(row) not in rows]
            if missing and len(rows) not in self._sizes:
                first = ", ".join(f"{key:.30}" for key in missing[:_SHOWN])
                first += ", ..." if len(missing) > _SHOWN else ""
                whose = f" from {system}" if system else ""
                log.warning(
                    "%s",
                    f"{self._name}: {len(missing):,} of {len(questions):,} questions have no answer{whose} ({first}).",
                )
