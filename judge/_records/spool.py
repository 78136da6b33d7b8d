"""Holds rows, and the records made of them, in anonymous temporary files, so that memory stays flat."""

import marshal
import pickle
import tempfile
import threading
import weakref
from collections.abc import Generator, Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import IO

from judge._core import InputError, Record, Stopped, is_blank
from judge._json import Json
from judge._records import limits
from judge._records.inputs import Input
from judge._records.names import tidy
from judge._records.readers.streams import describe


@dataclass(slots=True)
class Stored:
    """Where one input's rows are in the spool, and which columns they have."""

    start: int
    count: int = 0
    examples: Json = field(default_factory=dict)
    """Each column, with its first value that is not blank."""
    gaps: set[str] = field(default_factory=set)


class Spool:
    """Filled first, then read any number of times, by several iterators at once if need be.

    Rows are kept with marshal, which is quick and exact. Only this process ever sees the file.
    """

    def __init__(self) -> None:
        try:
            self._file: IO[bytes] = tempfile.TemporaryFile(buffering=1 << 13)  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from None
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, _discard, self._file)

    def store(self, source: Input, limit: int | None = None) -> Stored:
        stored = Stored(self._file.seek(0, 2))
        name = describe(source.name)
        try:
            for row in islice(source.rows, limit):
                stored.count += 1
                if stored.gaps or not row.keys() <= stored.examples.keys():
                    row = _note_columns(row, stored, name)
                data = marshal.dumps(row)
                if len(data) > limits.MAX_RECORD:
                    raise InputError(f"{name}, record {stored.count}: {limits.RECORD_TOO_LARGE}.")
                self.append(data)
            self.flush()
        finally:
            if isinstance(source.rows, Generator):
                source.rows.close()
        if not stored.count:
            raise InputError(f"{name} holds no records.")
        return stored

    def append(self, data: bytes) -> int:
        """Adds one item, and gives its size in the file."""
        try:
            return self._file.write(len(data).to_bytes(4) + data)
        except OSError as error:
            raise _no_room(error) from None

    def flush(self) -> None:
        """After the last item."""
        try:
            self._file.flush()
        except OSError as error:
            raise _no_room(error) from None

    def bytes_at(self, offset: int) -> tuple[bytes, int]:
        """The item there, and the offset of the next."""
        with self._lock:
            self._file.seek(offset)
            size = int.from_bytes(self._file.read(4))
            return self._file.read(size), offset + 4 + size

    def row_at(self, offset: int) -> tuple[Json, int]:
        """The row there, and the offset of the next."""
        data, following = self.bytes_at(offset)
        return marshal.loads(data), following

    def rows(self, stored: Stored) -> Iterator[tuple[int, Json]]:
        """Each row, after its offset."""
        offset = stored.start
        for _ in range(stored.count):
            row, following = self.row_at(offset)
            yield offset, row
            offset = following


def tidy_row(row: Json, place: str) -> Json:
    """The row with its columns' names tidied. Raises InputError if two become one."""
    tidied = {tidy(column): value for column, value in row.items()}
    if len(tidied) < len(row):
        raise InputError(f"{place}: two keys differ only by spaces. Rename one.")
    return tidied


def _note_columns(row: Json, stored: Stored, name: str) -> Json:
    """Adds to what is known of the columns, and gives the row with their names tidied."""
    if not row.keys() <= stored.examples.keys():
        row = tidy_row(row, f"{name}, record {stored.count}")
        for column in row:
            if column not in stored.examples:
                stored.examples[column] = None
                stored.gaps.add(column)
    for column in [column for column in row if column in stored.gaps and not is_blank(row[column])]:
        stored.examples[column] = row[column]
        stored.gaps.remove(column)
    return row


def _no_room(error: OSError) -> Stopped:
    return Stopped(
        f"Cannot copy the input to the temporary folder: {error.strerror}. Free it, or set TMPDIR."
    )


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing flushes, which fails again on a full disk
        file.close()


class Made:
    """Like the spool, they lie in a temporary file that only this process sees."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._spool = Spool()
        self.close = self._spool.close
        self.count, self.lacks_ids = 0, False
        for record in records:
            self._spool.append(pickle.dumps((record.id, record.fields, record.find_images)))
            self.count += 1
            self.lacks_ids |= is_blank(record.fields.get("id"))
        self._spool.flush()

    def records(self, numbers: Set[int] | None = None) -> Iterator[Record]:
        """All of them, or those with these numbers, from 1."""
        offset = 0
        for number in range(1, self.count + 1):
            data, offset = self._spool.bytes_at(offset)
            if numbers is None or number in numbers:
                yield Record(*pickle.loads(data))
