"""Reads replies straight from the pages of a damaged cache.db.

SQL reaches a row only through the pages above it, so one bad page can hide them all, and Python's sqlite3 has no
`.recover`. The layout is that of sqlite.org/fileformat2.html.
"""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from judge._core import Reply
from judge._json import loads

_SIZE = 4096
"""Of a page. SQLite's default is assumed, since the header that gives it may be the damaged part."""
_TABLE_LEAF = b"\x0d"
_MOST_IN_PAGE, _LEAST_IN_PAGE = _SIZE - 35, (_SIZE - 12) * 32 // 255 - 23
_LOG_HEADER, _FRAME_HEADER = 32, 24


def reply_in(data: object) -> Reply | None:
    """None for anything but a whole stored reply."""
    try:
        return Reply.from_json(loads(data)) if isinstance(data, bytes) else None
    except (ValueError, RecursionError):
        return None


def readable_replies(database: Path) -> Iterator[Reply]:
    """Every whole reply in the file and its write-ahead log. One may come twice."""
    with contextlib.ExitStack() as files:
        main = files.enter_context(database.open("rb"))
        pages = _Pages(main, database.stat().st_size // _SIZE)
        with contextlib.suppress(FileNotFoundError):
            pages.add_log(files.enter_context(open(f"{database}-wal", "rb")))
        for row in pages.rows():
            if reply := reply_in(row[row.find(b'{"key":') :]):  # it is the last column
                yield reply


class _Pages:
    def __init__(self, main: IO[bytes], count: int) -> None:
        self._main, self._count = main, count
        self._logged: dict[int, tuple[IO[bytes], int]] = {}

    def add_log(self, log: IO[bytes]) -> None:
        """The log has the newest copies of pages. Frames with another salt are left from before it was reset."""
        salt = log.read(_LOG_HEADER)[16:24]
        while len(frame := log.read(_FRAME_HEADER)) == _FRAME_HEADER and frame[8:16] == salt:
            self._logged[int.from_bytes(frame[:4])] = log, log.tell()
            log.seek(_SIZE, 1)

    def _read(self, number: int) -> bytes:
        file, place = self._logged.get(number) or (self._main, (number - 1) * _SIZE)
        try:
            file.seek(place)
            return file.read(_SIZE)
        except OSError:  # a bad sector, or a link to no page
            return b""

    def rows(self) -> Iterator[bytes]:
        later = (number for number in self._logged if number > self._count)
        for number in (*range(2, self._count + 1), *later):
            page = self._read(number)
            for cell in range(int.from_bytes(page[3:5]) if page[:1] == _TABLE_LEAF else 0):
                with contextlib.suppress(IndexError, struct.error):
                    yield self._row(page, struct.unpack_from(">H", page, 8 + 2 * cell)[0])

    def _row(self, page: bytes, place: int) -> bytes:
        size, place = _varint(page, place)
        _, place = _varint(page, place)  # the row's id
        if size <= _MOST_IN_PAGE:
            return page[place : place + size]
        here = _LEAST_IN_PAGE + (size - _LEAST_IN_PAGE) % (_SIZE - 4)
        here = here if here <= _MOST_IN_PAGE else _LEAST_IN_PAGE
        row, seen = bytearray(page[place : place + here]), {0}
        link = int.from_bytes(page[place + here : place + here + 4])
        while len(row) < size and link not in seen:
            seen.add(link)
            overflow = self._read(link)
            link = int.from_bytes(overflow[:4])
            row += overflow[4:]
        return bytes(row[:size])


def _varint(page: bytes, place: int) -> tuple[int, int]:
    """The number, and the place after it."""
    number = 0
    for end in range(place, place + 9):
        number = number << 7 | page[end] & 0x7F
        if page[end] < 0x80:
            break
    return number, end + 1
