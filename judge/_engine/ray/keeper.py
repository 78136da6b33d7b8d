"""The one actor on the driver's node. It keeps what must exist once: the input, the cache and the accounts."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from judge._core import JudgeError, RecordError, Reply, Stopped, arg, log
from judge._core.errors import spelt_as_flags
from judge._engine.config import ClientConfig
from judge._engine.models import Accounts, Models
from judge._engine.ray.packing import Packed
from judge._models.halt import Halt
from judge._models.layers.budget import Allowances
from judge._models.openai.address import Address
from judge._models.spec import ModelSpec
from judge._records.images import file_bytes
from judge._records.spool import Spool

_DEATHS = 4
"""How often a block may be lost with its worker."""
_SILENCE = 5
"""Seconds after which a worker is taken for dead."""


@dataclass(frozen=True)
class Job:
    """How the driver reaches its models. `in_shell` says whether messages name flags."""

    judges: tuple[ModelSpec, ...]
    config: ClientConfig
    addresses: dict[str, Address]
    session: str
    in_shell: bool


@dataclass
class News:
    """What has happened since it was last told, by a worker to the keeper, or by the keeper to the driver."""

    done: int = 0
    failed: int = 0
    said: list[tuple[int, str]] = field(default_factory=list)
    accounts: list[Accounts] = field(default_factory=list)
    stop: BaseException | None = None
    busy: list[float] = field(default_factory=list)
    """For each worker that has a block, the seconds that its replies on their way may need."""


class Listening(logging.Handler):
    """Gathers the news of an actor's process, among which are its notes and warnings."""

    def __init__(self, job: Job, models: Models) -> None:
        super().__init__()
        self.news, log.handlers, log.propagate = News(), [self], False
        log.setLevel(logging.INFO)
        if job.in_shell:
            models.exit.enter_context(spelt_as_flags())

    def emit(self, record: logging.LogRecord) -> None:
        """Keeps the message for the driver."""
        self.news.said.append((record.levelno, record.getMessage()))


class Keeper:
    """Its calls are served one at a time, and each caller's in order."""

    def __init__(self, packed: Packed, folder: str) -> None:
        os.chdir(folder)
        job: Job = packed.unpack()
        self._models = Models(job.judges, job.config, Halt(), job.addresses)
        self._heard, self._spool, self._blocks = Listening(job, self._models), Spool(), [0]
        self._taken = Counter[int]()
        self._stop: BaseException | None = None
        self._is_paused = False
        self._busy: dict[str, tuple[float, list[float]]] = {}
        self._allowances = Allowances(job.config.max_cost or 0)

    def add_block(self, block: bytes) -> None:
        """Takes the next block of the input."""
        self._blocks.append(self._blocks[-1] + self._spool.append(block))

    def block(self, number: int) -> bytes | None:
        """None while the job is paused."""
        self._taken[number] += not self._is_paused
        if self._taken[number] == 2:
            log.info("A Ray worker died. Its work in flight is done again.")
        if self._taken[number] > _DEATHS:
            advice = f"They may be out of memory: lower {arg('ray_actors')}."
            self._halt(Stopped(f"Ray workers keep dying on the same work. {advice}"))
        return None if self._is_paused else self._spool.bytes_at(self._blocks[number])[0]

    def image(self, item: str, folder: Path) -> bytes | RecordError:
        """The bytes of an image file, which the worker checks."""
        try:
            return file_bytes(item, folder)
        except RecordError as error:
            return error

    def allowance(self, worker: str, spent: float, most: float, workers: int) -> tuple[float, float]:
        """As `Allowances.draw`."""
        return self._allowances.draw(worker, spent, most, workers)

    def exchange(
        self,
        worker: str,
        news: News,
        spent: float,
        arrived: list[tuple[ModelSpec, Reply, int]],
        wanted: list[tuple[ModelSpec, str]],
    ) -> tuple[dict[int, Reply], dict[str, Reply], bool]:
        """Stores the replies that have `arrived`, and reads the attempts at the `wanted` votes.

        Returns:
            By position, the replies that stand in the place of some that arrived; the stored attempts by key; and
            whether the job is paused.
        """
        told = self._heard.news
        told.done, told.failed = told.done + news.done, told.failed + news.failed
        told.said += news.said
        told.accounts += news.accounts
        self._busy[worker] = time.monotonic(), news.busy
        if not news.busy:
            self._allowances.give_back(worker, spent)
        self._halt(news.stop)
        found: dict[str, Reply] = {}
        standing = self._store(arrived)
        try:
            for spec, vote in wanted:
                attempt = 0
                while reply := self._models.stored(spec, f"{vote}/{attempt}"):
                    found[reply.key], attempt = reply, attempt + 1
        except JudgeError as error:
            self._halt(error)
        return (
            {n: reply for n, reply in enumerate(standing) if reply is not arrived[n][1]},
            found,
            self._is_paused,
        )

    def _store(self, arrived: list[tuple[ModelSpec, Reply, int]]) -> list[Reply]:
        with contextlib.suppress(Stopped), self._models.cache.together():
            return [self._models.own(spec).put(reply, sent) for spec, reply, sent in arrived]
        standing = [reply for _, reply, _ in arrived]
        for n, (spec, reply, sent) in enumerate(arrived):
            try:
                standing[n] = self._models.own(spec).put(reply, sent, only_copy=True)
            except Stopped as stop:
                self._halt(stop)
        return standing

    def _halt(self, cause: BaseException | None) -> None:
        """The first cause is the one that the user sees."""
        if cause:
            self._stop, self._is_paused = self._stop or cause, True

    def pause(self, is_paused: bool) -> None:
        """The workers end their blocks, and get no more until it goes on."""
        self._is_paused = is_paused

    def news(self) -> News:
        """For the driver."""
        told, self._heard.news = self._heard.news, News()
        told.stop, since = self._stop, time.monotonic() - _SILENCE
        told.busy = [seconds for heard, busy in self._busy.values() if heard > since for seconds in busy]
        return told

    def close(self) -> News:
        """The last news."""
        try:
            self._models.check_unchanged()
        except Stopped as stop:
            self._halt(stop)
        self._models.cache.close()
        return self.news()
