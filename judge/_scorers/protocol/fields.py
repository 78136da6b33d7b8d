"""Makes records of a benchmark's own answer file, by the protocol's `repeat`, `[fields]` and `[tables]`.

A table holds questions and references: an official file, or one that the user brings with `data=`.
"""

from __future__ import annotations

import contextlib
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from judge._core import InputError, Record, RecordError, arg, as_list, as_text, is_blank, log, lookup
from judge._json import Json
from judge._records import Dataset
from judge._records.conversions import converted
from judge._records.inputs import file_input
from judge._records.values import plain
from judge._rubric import Rubric, ScorerRef
from judge._rubric.expression import UNKNOWN, Expression, known
from judge._rubric.protocol import TableSpec

ROW_NUMBER = "row_number"


def official_rows(rubric: Rubric, file: str, sha256: str) -> list[Json]:
    """The rows of a file in the benchmark's repository. Raises InputError."""
    data = rubric.texts.repository.read(file, sha256)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, PurePosixPath(file).name)
        copy.write_bytes(data)
        return list(file_input(copy, "utf-8").rows)


def _key(value: Any) -> str:
    return as_text(value).replace("\r\n", "\n").strip()


def _cell(row: Json, name: str) -> Any:
    return known(lookup(row, name))


class OfficialRows:
    """It is read when the first record needs it."""

    def __init__(self, name: str, keys: TableSpec, rubric: Rubric, ref: ScorerRef) -> None:
        self.name, self.keys, self._rubric, self._ref = name, keys, rubric, ref
        self._option = keys.option or "data"
        self._key = Expression(self.keys.key, f"tables.{name}.key", rubric.source)
        self.match = Expression(self.keys.match or self.keys.key, f"tables.{name}.match", rubric.source)
        self.rows: dict[str, list[Json]] | None = None

    @property
    def is_at_hand(self) -> bool:
        """True if using it costs no download, and cannot fail for want of a file."""
        return self.rows is not None or (self.keys.sha256 is None and self._option in self._ref.options)

    @property
    def is_left_out(self) -> bool:
        """True if it is the user's to add, and the user has not."""
        return self.keys.option is not None and self.keys.option not in self._ref.options

    def find(self, match: Any, record: str) -> list[Json]:
        """The rows with this key. Raises InputError if there are none, unless the table is optional."""
        if is_blank(match) and self.keys.optional:
            return []
        if is_blank(match):
            columns = " and ".join(f"`{name}`" for name in sorted(self.match.names) if name[0] != "_")
            raise InputError(
                f"Record {record} does not say which question of {self._ref.target} it answers. Give it "
                f"{columns or 'an id'}, or name that column with {arg('map', 'FIELD=COLUMN')}."
            )
        found = self.loaded().get(_key(match), [])
        if not found and not self.keys.optional:
            raise InputError(
                f"Record {record} answers an unknown question: {self._file} has no "
                f"{_key(match)!r:.80}. Remove the record, or check that the answers are to this benchmark."
            )
        return found

    def loaded(self) -> dict[str, list[Json]]:
        """The rows by their keys. Each has its `row_number`, from 0. Raises InputError."""
        if self.rows is None:
            rows: dict[str, list[Json]] = {}
            for number, row in enumerate(self._read(), 1):
                key = _key(self._key(partial(_cell, row)))
                if not key or (key in rows and not self.keys.many):
                    problem = f"repeats the key {key!r:.60}" if key else f"has no `{self.keys.key}`"
                    raise InputError(f"{self._file}, record {number}: it {problem}. {self.where()}")
                rows.setdefault(key, []).append({ROW_NUMBER: number - 1} | row)
            self.rows = rows
        return self.rows

    @property
    def _file(self) -> str:
        return f"{self.keys.file} of {self._ref.target}" if self.keys.sha256 else str(self.path)

    def _read(self) -> Iterable[Json]:
        if self.keys.sha256:
            return official_rows(self._rubric, self.keys.file, self.keys.sha256)
        return file_input(self.path).rows

    @property
    def path(self) -> Path:
        """Where the user keeps the file. Raises InputError."""
        if not self._ref.options.get(self._option):
            raise InputError(
                f"{self._ref.target} needs {self.keys.file}, which is not in its repository. {self.where()}"
            )
        path = Path(self._ref.path(self._option) or "")
        tables = self._rubric.protocol.tables.values()
        if path.is_dir() or sum(not (table.sha256 or table.option) for table in tables) > 1:
            path = (path.parent if path.is_file() else path) / self.keys.file
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. {self.where()}")
        return path

    def where(self) -> str:
        """How the user brings the file."""
        named = f"{self._ref.target},{self._option}=PATH"
        return f"Get it from {self.keys.get or 'the benchmark'}, and name it or its folder as in {named}."


class Lookup:
    """What an expression sees under a table's name: the record's row, or its rows. Nothing is read before."""

    def __init__(self, table: OfficialRows, match: Any, record: str) -> None:
        self._table, self._match, self._record = table, match, record

    def __iter__(self) -> Iterator[Json]:
        return iter(self._table.find(self._match, self._record))

    def __getitem__(self, column: str) -> Any:
        value = lookup(next(iter(self), {}), column)
        if value is None:
            raise KeyError(column)
        return value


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
