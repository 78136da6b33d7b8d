"""The cache's files: cache.db, be it sound, damaged or read-only, and the replies that it could not take."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import sqlite3
import stat
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import diskcache

from judge._core import Reply, log
from judge._json import dumps, loads

DATABASE = "cache.db"
_MENDING = "cache.mending.db"
"""A damaged file's name until all that is readable has been copied, so that the copying outlives a kill."""
_LONGEST_MENDING = 3600
"""Seconds to wait for another process that is at it."""


def reply_in(data: object) -> Reply | None:
    """None for anything but a whole stored reply."""
    try:
        return Reply.from_json(loads(data)) if isinstance(data, bytes) else None
    except (ValueError, RecursionError):
        return None


def readable(file: Path) -> Iterator[tuple[str, bytes]]:
    """The entries that SQL still reaches in a damaged file, from either end. One may come twice."""
    for order in ("ASC", "DESC"):
        with (
            contextlib.suppress(sqlite3.Error, UnicodeError),
            contextlib.closing(_to_read(file)) as connection,
        ):
            connection.text_factory = bytes
            for key, value in connection.execute(f"SELECT key, value FROM Cache ORDER BY rowid {order}"):
                if isinstance(key, bytes) and reply_in(value):
                    yield key.decode(errors="replace"), value


def _to_read(file: Path) -> sqlite3.Connection:
    # Without a log, SQLite would have to create one, unless it is told that nothing changes.
    mode = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1"
    connection = sqlite3.connect(f"{file.absolute().as_uri()}?{mode}", uri=True, check_same_thread=False)
    connection.execute("PRAGMA writable_schema = ON")  # which reads a file that is shorter than it says
    return connection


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
    """The database is its owner's alone, unless its folder lets a group write, as a shared one does."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not folder.stat().st_mode & stat.S_IWGRP and not (folder / DATABASE).exists():
            (folder / DATABASE).touch(0o600)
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

    def transaction(self) -> Any:
        return self._entries.transact()

    def fill(self, entries: Iterator[tuple[str, bytes]]) -> int:
        count = 0
        while some := list(itertools.islice(entries, 1000)):
            with self.transaction():
                count += sum(itertools.starmap(self.write, some))
        return count

    def close(self) -> None:
        self._entries.close()


class ReadOnly:
    """diskcache writes whenever it opens a database, so this reads its table directly."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @classmethod
    def in_place(cls, folder: Path) -> ReadOnly:
        return cls(_to_read(folder / DATABASE))

    @classmethod
    def copied(cls, folder: Path) -> ReadOnly:
        """What is readable, in a temporary database."""
        files = filter(Path.exists, (folder / _MENDING, folder / DATABASE))
        connection = sqlite3.connect("", check_same_thread=False)
        connection.execute("CREATE TABLE Cache (key PRIMARY KEY, raw, mode, value)")
        rows = itertools.chain.from_iterable(map(readable, files))
        connection.executemany("INSERT OR IGNORE INTO Cache VALUES (?, 1, 1, ?)", rows)
        return cls(connection)

    def get(self, key: str) -> Any:
        query = "SELECT value FROM Cache WHERE key = ? AND raw = 1 AND mode = 1"
        return next((value for (value,) in self._connection.execute(query, (key,))), None)

    def __iter__(self) -> Iterator[Any]:
        return (key for (key,) in self._connection.execute("SELECT key FROM Cache WHERE raw = 1"))

    def transaction(self) -> Any:
        return contextlib.nullcontext()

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
            count = new.fill(readable(folder / _MENDING))
        names = (f"cache.damaged{'' if n == 1 else n}.db" for n in itertools.count(1))
        _rename(folder, _MENDING, aside := next(name for name in names if not (folder / name).exists()))
    log.warning(
        "%s",
        f"The cache in {folder} was damaged, and is rebuilt from the {count:,} replies that could be read. Any "
        f"others are asked for again, unless `judge cache import RUN` restores them. {aside} is the old file.",
    )


def _rename(folder: Path, old: str, new: str) -> None:
    (folder / f"{old}-shm").unlink(missing_ok=True)
    with contextlib.suppress(FileNotFoundError):
        (folder / f"{old}-wal").replace(folder / f"{new}-wal")
    (folder / old).replace(folder / new)


class Spare:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._prefix = f"judge-reply-{hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]}-"
        self.replies: dict[str, Reply] = {}
        self._written: Counter[Path | None] = Counter()

    def _places(self) -> Iterator[Path]:
        """The second is often on another disk."""
        yield self._folder
        with contextlib.suppress(OSError):
            yield Path(tempfile.gettempdir())

    def hold(self, reply: Reply) -> None:
        self.replies[reply.key] = reply
        self._written[next((place for place in self._places() if self._write(reply, place)), None)] += 1

    def _write(self, reply: Reply, place: Path) -> bool:
        try:
            handle, name = tempfile.mkstemp(".json", self._prefix, place)
        except OSError:
            return False
        try:
            with open(handle, "wb") as file:
                file.write(dumps(reply.to_json()))
        except OSError:
            os.unlink(name)
            return False
        return True

    def hand_over(self, store: Callable[[Reply], bool]) -> None:
        """Offers the files of earlier runs to `store`. A reply that it does not take is still read."""
        for file in (file for place in self._places() for file in place.glob(f"{self._prefix}*.json")):
            with contextlib.suppress(OSError):
                # Anyone can put a file into the temporary folder.
                is_own = not hasattr(os, "geteuid") or file.lstat().st_uid == os.geteuid()
                if is_own and (reply := reply_in(file.read_bytes())):
                    if store(reply):
                        file.unlink()
                    else:
                        self.replies[reply.key] = reply

    def report(self) -> None:
        for place, count in self._written.items():
            fate = (
                f"wait in {place}, and the next run with this cache takes them in"
                if place
                else "could be written nowhere else either. They are lost, and will be paid for again"
            )
            log.warning("%s", f"Replies that the cache could not take ({count:,}) {fate}.")
        self._written.clear()
