"""A benchmark's questions and references: official files, or files that the user brings with `data=`."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from judge._core import InputError, arg, as_text, is_blank, lookup
from judge._json import Json
from judge._records.inputs import file_input
from judge._rubric import Rubric, ScorerRef
from judge._rubric.expression import Expression, known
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
