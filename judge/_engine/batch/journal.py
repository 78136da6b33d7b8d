"""The batches that were submitted and are not yet read, kept beside the cache so that they outlive a kill."""

from __future__ import annotations

import asyncio
import contextlib
import os
import secrets
import sqlite3
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from judge._core import Stopped, log
from judge._json import dumps, loads

_PAUSE = 0.5


@dataclass(eq=False)
class Entry:
    """One batch. It is noted once its file is uploaded and before it is created, and again with its id."""

    host: str
    model: str
    keys: list[str] = field(default_factory=list)
    dropped: str | None = None
    """The sampling settings that were left out of its requests."""
    most_cost: float = 0.0
    file_id: str | None = None
    batch_id: str | None = None
    name: str = field(default_factory=lambda: secrets.token_hex(8))


class Journal:
    def __init__(self, cache_folder: Path) -> None:
        self.folder = cache_folder / "batches"
        self._lock_file = cache_folder / "batches.lock"

    @contextlib.asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Waits until no other run holds the lock. SQLite's lock is portable, and ends with its process."""
        connection = self._try_to_lock()
        if connection is None:
            log.info("Another run is working on batches with this cache. Waiting for it.")
        while connection is None:
            await asyncio.sleep(_PAUSE)
            connection = self._try_to_lock()
        with contextlib.closing(connection):
            yield

    def _try_to_lock(self) -> sqlite3.Connection | None:
        connection = sqlite3.connect(self._lock_file, timeout=0, isolation_level=None)
        try:
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            connection.close()
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise Stopped(f"{self._lock_file} cannot be locked: {error}. Check the folder.") from None
            return None
        return connection

    def path(self, entry: Entry) -> Path:
        return self.folder / f"{entry.name}.json"

    def entries(self, host: str, model: str) -> Iterator[Entry]:
        for path in sorted(self.folder.glob("*.json")):
            try:
                entry = Entry(**loads(path.read_bytes()) | {"name": path.stem})
            except FileNotFoundError:  # another process has just read that batch
                continue
            except (ValueError, TypeError):
                raise Stopped(
                    f"{path}, the note of a submitted batch, is damaged. Delete it to submit its requests again."
                ) from None
            if (entry.host, entry.model) == (host, model):
                yield entry

    def note(self, entry: Entry) -> None:
        self.folder.mkdir(exist_ok=True)
        partial = self.path(entry).with_suffix(f".{os.getpid()}.partial")
        with partial.open("wb") as file:
            file.write(dumps(vars(entry)))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path(entry))

    def strike(self, entry: Entry) -> None:
        self.path(entry).unlink(missing_ok=True)
