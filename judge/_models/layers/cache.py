"""The reply cache: raw replies as JSON in diskcache, with no expiry, no eviction and no pickle."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import diskcache
import platformdirs

from judge._core import InputError, Prompt, Reply, Stopped, arg
from judge._json import dumps, loads
from judge._models.layers.cache_database import (
    DATABASE,
    ReadOnly,
    Spare,
    Writable,
    error_name,
    identity,
    is_damage,
    is_half_mended,
    mend,
    reply_in,
)

T = TypeVar("T")

FORMAT = 1
_APP = "rubric-judge"
_TROUBLES = (OSError, sqlite3.Error, diskcache.Timeout, ValueError, TypeError, LookupError, AttributeError)
"""The last four are what diskcache makes of garbled settings."""
_FORMAT_KEY = "format"
_PLAIN_SHAPES = (("user",), ("system", "user"), ("premise", "hypothesis"))
"""Prompts that two texts describe in full. The key of any other lists its messages too."""
ANYWHERE = "*"
"""The source of an imported reply, which the user has vouched for."""
_IN_USE = threading.RLock()
"""A fork waits for it. A child that began in the middle of a write would inherit SQLite's lock, and hang."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_IN_USE.acquire, after_in_parent=_IN_USE.release, after_in_child=_IN_USE.release
    )


def default_folder() -> Path:
    return Path(os.environ.get("JUDGE_CACHE") or platformdirs.user_cache_path(_APP))


@lru_cache(maxsize=64)
def _hashed(system: str) -> str:
    """Fixed instructions are most of a prompt, so they are hashed once."""
    return hashlib.sha256(dumps(system)).hexdigest()


def digest(model: str, prompt: Prompt, params: Mapping[str, Any], tag: str | None) -> str:
    """Names a request as the user meant it. This is part of the cache's format: do not change it."""
    messages = prompt.messages
    is_plain = tuple(message.role for message in messages) in _PLAIN_SHAPES
    first = messages[0].text if is_plain and len(messages) == 2 else ""
    images = [image.digest for image in prompt.images]
    meant: list[Any] = [
        model,
        tag,
        _hashed(first),
        messages[-1].text,
        images,
        prompt.schema,
        prompt.answers,
        params,
    ]
    if not is_plain:
        meant.append([[message.role, message.text, len(message.images)] for message in messages])
    return hashlib.sha256(dumps(meant)).hexdigest()[:40]


def place(key: str, source: str | None, served_by: str | None = None) -> str:
    """Where a reply is kept if several models have answered its request."""
    return f"{key}@{source or ''}@{'' if source == ANYWHERE else served_by or ''}"


def _place_of(reply: Reply) -> str:
    return place(reply.key, reply.source or reply.host, reply.served_by)


class Cache:
    """What can be read is read. A damaged database is rebuilt, and one that cannot be written still gives hits.

    A request's key holds its latest reply. If several models have answered it, each reply is also at its `place`.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        # diskcache expands variables, so the files beside its database have to follow.
        self.folder = Path(os.path.expandvars(folder or default_folder())).expanduser()
        self.unwritable: Exception | None = None
        """Why it is open to reading alone."""
        try:
            with _IN_USE:
                self._database = self._open()
        except _TROUBLES as error:
            no_room = any(word in str(error) for word in ("full", "space", "I/O"))
            raise (Stopped if no_room else InputError)(self._trouble("opened", error)) from None
        found = self._read(lambda database: database.get(_FORMAT_KEY))
        if isinstance(found, int) and found > FORMAT:
            raise InputError(
                f"The cache in {self.folder} has format {found}, and this version reads up to {FORMAT}. "
                f"Upgrade judge, or name another folder with {arg('cache')}."
            )
        if self.folder == platformdirs.user_cache_path(_APP):  # an earlier release left it open to all
            with contextlib.suppress(OSError):
                self.folder.chmod(0o700)
        self._spare = Spare(self.folder)
        self._spare.hand_over(self._takes)

    def _open(self, damaged: int | None = None) -> Writable | ReadOnly:
        """`damaged` is the identity of a file that has shown damage."""
        file, found = self.folder / DATABASE, identity(self.folder)
        try:
            if found and not (os.access(file, os.W_OK) and os.access(self.folder, os.W_OK)):
                raise PermissionError("it is read-only")
            if damaged or is_half_mended(self.folder):
                mend(self.folder, damaged)
            database = Writable(self.folder)
            if database.get(_FORMAT_KEY) is None:
                database.write(_FORMAT_KEY, FORMAT)
            return database
        except _TROUBLES as error:
            if not found or error_name(error) == "SQLITE_NOTADB":
                raise
            self.unwritable = None if is_damage(error) and not damaged else error
        if self.unwritable is None:  # only now is the failed connection gone, so that its file can be moved
            return self._open(found)
        needs_copy = damaged or is_half_mended(self.folder)
        return (ReadOnly.copied if needs_copy else ReadOnly.in_place)(self.folder)

    def _use(self, work: Callable[[Any], T]) -> T:
        """Does the work, and once more if it met damage."""
        with _IN_USE:
            database = self._database
            try:
                return work(database)
            except _TROUBLES as error:
                if isinstance(database, Writable) and not is_damage(error):
                    raise
            database.close()
            if isinstance(database, Writable):
                self._database = self._open(database.identity)
            else:
                self._database = ReadOnly.copied(self.folder)
            return work(self._database)

    def _read(self, work: Callable[[Writable | ReadOnly], T]) -> T:
        try:
            return self._use(work)
        except _TROUBLES as error:
            # Were a failing disk a miss, all that it holds would be paid for again.
            raise Stopped(self._trouble("read", error)) from None

    def _trouble(self, verb: str, error: Exception) -> str:
        advice = (
            "Move its cache.db aside; `judge cache import RUN` restores the replies of finished runs."
            if is_damage(error)
            else f"Free some disk space or check the folder's permissions, or name another with {arg('cache')}."
        )
        return f"The cache in {self.folder} could not be {verb}: {error}. {advice}"

    def get(self, key: str) -> Reply | None:
        """The reply under a key or at a `place`. A damaged entry is a miss."""
        reply = reply_in(self._read(lambda database: database.get(key)))
        return reply if reply and key.startswith(reply.key) else self._spare.replies.get(key)

    def recall(self, name: str) -> Any:
        """What `note` has kept under this name, or None."""
        with contextlib.suppress(ValueError, TypeError):
            return loads(self._read(lambda database: database.get(f"note/{name}")))

    def note(self, name: str, value: Any) -> None:
        """Keeps a small fact beside the replies, if the cache can be written."""
        with contextlib.suppress(*_TROUBLES):
            self._write(f"note/{name}", dumps(value), replace=True)

    def check_writable(self) -> None:
        """Before a request, whose reply could not be kept."""
        if self.unwritable:
            raise Stopped(
                f"A reply is missing, and was not asked for. {self._trouble('written', self.unwritable)} A copy of "
                f"the folder serves too. To use the cached replies alone, add {arg('offline', True)}."
            )

    def put(self, reply: Reply, only_copy: bool = False) -> Reply:
        """Stores a reply, and returns the one that now stands for it: the same model's earlier one is kept.

        Raises Stopped if it cannot. An `only_copy` is then set aside for the next run.
        """
        data = dumps(reply.to_json())
        try:
            if isinstance(self._database, Writable) and self._database.is_replaced:
                with _IN_USE:
                    self._database.close()
                    self._database = self._open()
            if not self._write(reply.key, data, replace=False):
                latest, own = self.get(reply.key), _place_of(reply)
                if earlier := latest if latest and _place_of(latest) == own else self.get(own):
                    return earlier
                if latest:
                    self._write(_place_of(latest), dumps(latest.to_json()), replace=False)
                    self._write(own, data, replace=True)
                if not latest or reply.source != ANYWHERE:
                    self._write(reply.key, data, replace=True)
        except (*_TROUBLES, Stopped) as error:
            if only_copy:
                self._spare.hold(reply)
            stop = error if isinstance(error, Stopped) else Stopped(self._trouble("written", error))
            stop.all_cached = False
            raise stop from None
        return reply

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Stores the replies that are `put` within it in one transaction. Raises Stopped if none is stored."""
        try:
            with _IN_USE, self._database.transaction():
                yield
        except _TROUBLES as error:
            raise Stopped(self._trouble("written", error)) from None

    def _write(self, key: str, data: bytes, replace: bool) -> bool:
        written = self._use(lambda database: None if self.unwritable else database.write(key, data, replace))
        if self.unwritable:
            raise self.unwritable
        return bool(written)

    def _takes(self, reply: Reply) -> bool:
        with contextlib.suppress(Stopped):
            return bool(self.put(reply))
        return False

    def __iter__(self) -> Iterator[Reply]:
        keys = dict.fromkeys(key for key in self._read(list) if isinstance(key, str))
        for key in keys:
            if (reply := self.get(key)) and (key != reply.key or _place_of(reply) not in keys):
                yield reply

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.glob(f"{DATABASE}*"))

    def close(self) -> None:
        self._spare.report()
        with _IN_USE:
            self._database.close()


class NoCache:
    """In place of the cache, for a user who wants nothing written."""

    def get(self, key: str) -> Reply | None:
        return None

    def recall(self, name: str) -> Any:
        return None

    def note(self, name: str, value: Any) -> None:
        pass

    def check_writable(self) -> None:
        pass

    def put(self, reply: Reply, only_copy: bool = False) -> Reply:
        return reply

    def together(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def close(self) -> None:
        pass
