"""cache.db, in each state in which it is found: sound, damaged, or open to reading alone."""

from __future__ import annotations

import contextlib
import itertools
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import diskcache

from judge._core import Reply, log
from judge._json import dumps
from judge._models.layers.cache_pages import readable_replies

DATABASE = "cache.db"
_MENDING = "cache.mending.db"
"""A damaged file's name until all that is readable has been copied, so that the copying outlives a kill."""
_DAMAGED = "cache.damaged.db"
_LONGEST_MENDING = 3600
"""Seconds to wait for another process that is at it."""


def error_name(error: BaseException | None) -> str:
    return str(getattr(error, "sqlite_errorname", ""))


def is_damage(error: BaseException) -> bool:
    """Garbled tables and settings show as other errors than SQLITE_CORRUPT, too."""
    if isinstance(error, sqlite3.OperationalError):
        return error_name(error) in ("", "SQLITE_ERROR") and "rollback" not in str(error)
    return not isinstance(error, OSError | sqlite3.ProgrammingError | diskcache.Timeout)


class _InlineOnly(diskcache.Disk):  # type: ignore[misc]
    """Never unpickles, and never follows a file name found in the database."""

    def get(self, key: Any, raw: bool) -> Any:
        return key if raw else None

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        return value if mode == diskcache.core.MODE_RAW else None

    def remove(self, file_path: str) -> None:
        """No entry has a file of its own."""


class Writable:
    def __init__(self, folder: Path) -> None:
        self._entries = diskcache.Cache(
            folder, disk=_InlineOnly, eviction_policy="none", cull_limit=0, disk_min_file_size=2**31
        )
        self._folder, self.identity = folder, identity(folder)

    @property
    def is_replaced(self) -> bool:
        """Whether another process has moved the file aside."""
        return identity(self._folder) != self.identity

    def get(self, key: str) -> Any:
        return self._entries.get(key)

    def __iter__(self) -> Iterator[Any]:
        yield from self._entries

    def write(self, key: str, value: Any, replace: bool = False) -> bool:
        """False if the key is taken."""
        while True:
            try:
                return bool((self._entries.set if replace else self._entries.add)(key, value))
            except diskcache.Timeout as timeout:
                # diskcache reports any failure to begin so, and its own `retry` would spin for ever.
                if timeout.__context__ and not error_name(timeout.__context__).startswith("SQLITE_BUSY"):
                    raise timeout.__context__ from None
            except sqlite3.OperationalError as error:
                # SQLite rolls back by itself on a full disk, and then diskcache's ROLLBACK hides the cause.
                raise (error.__context__ or error) if "rollback" in str(error) else error from None

    def fill(self, replies: Iterator[Reply]) -> int:
        count = 0
        while some := list(itertools.islice(replies, 1000)):
            with self._entries.transact():
                count += sum(self.write(reply.key, dumps(reply.to_json())) for reply in some)
        return count

    def close(self) -> None:
        self._entries.close()


class ReadOnly:
    """diskcache writes whenever it opens a database, so this reads its table directly."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @classmethod
    def in_place(cls, folder: Path) -> ReadOnly:
        # Without a log, SQLite would have to create one, unless it is told that nothing changes.
        mode = "mode=ro" if (folder / f"{DATABASE}-wal").exists() else "immutable=1"
        return cls(
            sqlite3.connect(
                f"{(folder / DATABASE).absolute().as_uri()}?{mode}", uri=True, check_same_thread=False
            )
        )

    @classmethod
    def copied(cls, folder: Path) -> ReadOnly:
        """What is readable, in a temporary database."""
        files = filter(Path.exists, (folder / _MENDING, folder / DATABASE))
        replies: Iterable[Reply] = itertools.chain.from_iterable(map(readable_replies, files))
        connection = sqlite3.connect("", check_same_thread=False)
        connection.execute("CREATE TABLE Cache (key PRIMARY KEY, raw, mode, value)")
        rows = ((reply.key, dumps(reply.to_json())) for reply in replies)
        connection.executemany("INSERT OR IGNORE INTO Cache VALUES (?, 1, 1, ?)", rows)
        return cls(connection)

    def get(self, key: str) -> Any:
        query = "SELECT value FROM Cache WHERE key = ? AND raw = 1 AND mode = 1"
        return next((value for (value,) in self._connection.execute(query, (key,))), None)

    def __iter__(self) -> Iterator[Any]:
        return (key for (key,) in self._connection.execute("SELECT key FROM Cache WHERE raw = 1"))

    def close(self) -> None:
        self._connection.close()


def identity(folder: Path) -> int | None:
    try:
        return os.stat(os.path.join(folder, DATABASE)).st_ino
    except FileNotFoundError:
        return None


def is_half_mended(folder: Path) -> bool:
    return (folder / _MENDING).exists()


def mend(folder: Path, damaged: int | None) -> None:
    """Moves the file whose identity is `damaged` aside, and copies its readable replies into a new one."""
    with contextlib.closing(sqlite3.connect(folder / "cache.lock", timeout=_LONGEST_MENDING)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        if not is_half_mended(folder):
            if damaged is None or identity(folder) != damaged:  # another process has done it
                return
            _rename(folder, DATABASE, _MENDING)
        with contextlib.closing(Writable(folder)) as new:
            count = new.fill(readable_replies(folder / _MENDING))
        _rename(folder, _MENDING, _DAMAGED)
    log.warning(
        "%s",
        f"The cache in {folder} was damaged, and is rebuilt from the {count:,} replies that could be read. Any "
        f"others are asked for again, unless `judge cache import RUN` restores them. {_DAMAGED} is the old file.",
    )


def _rename(folder: Path, old: str, new: str) -> None:
    (folder / f"{old}-shm").unlink(missing_ok=True)
    with contextlib.suppress(FileNotFoundError):
        (folder / f"{old}-wal").replace(folder / f"{new}-wal")
    (folder / old).replace(folder / new)
