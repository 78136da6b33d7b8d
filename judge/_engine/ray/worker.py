"""What runs in each actor. It reads no input file and no cache: all that it needs comes from the driver."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import logging
import pickle
import time
from collections import deque
from collections.abc import Iterator
from functools import cache

from judge._core import InputError, Record, Reply, Request, Stopped, log
from judge._core.arguments import spelt_as_flags
from judge._engine.executor import Part
from judge._engine.models import Models, embedded_model
from judge._engine.ray.asking import DriverAsker
from judge._engine.ray.images import ImageFiles, not_sent
from judge._engine.ray.job import Block, Job
from judge._engine.ray.link import Link
from judge._engine.ray.sending import Sender, Turn
from judge._models.halt import Halt
from judge._models.spec import ModelSpec
from judge._scorers.suite import Scored, Suite

_SLICE = 0.01
"""Seconds for which records that never wait may keep the link from being served."""
_LINGER = 0.04
"""The share of a call's time for which its reply may wait for others to travel with."""


class _ToDriver(logging.Handler):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link, self._loop = link, asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        self._loop.call_soon_threadsafe(self._link.tell, "say", record.levelno, record.getMessage())


class _Scoring:
    """A block that is being scored."""

    def __init__(self, block: Block) -> None:
        self.unstarted = deque(enumerate(block.records))
        self.outcomes: dict[int, tuple[Record, Scored]] = {}
        self.size = len(block.records)
        self.done = asyncio.get_running_loop().create_future()


class Worker:
    """The driver calls `score`, `answer` and `send` through the link."""

    def __init__(self, job: Job, host: str) -> None:
        self._job, self._host = job, host
        # A request takes three messages, so this many hold about half of the worker's turns, and the rest keep it busy.
        self.link = Link(self, full=job.window * 3 // 4)
        self._suite: Suite = job.suite.unpack() if job.suite else Suite([])
        self._models = Models((), job.config, Halt(), job.addresses)
        self._asker = DriverAsker(self._models, self.link, job.session)
        self._images = ImageFiles(self.link)
        self._senders: dict[str, Sender] = {}
        self._dialects_told: dict[str, tuple[int, int]] = {}
        self._embedded = cache(lambda name: embedded_model(ModelSpec.named(name)))
        self._blocks: deque[_Scoring] = deque()
        self._runners: set[asyncio.Task[None]] = set()
        self._has_spare = False
        if job.addresses and not job.config.offline:
            # Loading it at the first call would hold back calls that have had their turn, and then send them at once.
            importlib.import_module("openai")

    def own_process(self) -> None:
        """Sends this process's notes and warnings to the driver, spelt as its user would read them."""
        log.handlers, log.propagate = [_ToDriver(self.link)], False
        log.setLevel(logging.INFO)
        if self._job.in_shell:
            self._models.exit.enter_context(spelt_as_flags())

    async def close(self) -> None:
        tasks = [*self._runners, *self.link.tasks]
        self._blocks.clear()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self.link.close()
        await self._models.exit.aclose()

    async def score(self, block: Block) -> tuple[Part, list[bool]]:
        """Gives the block's part of the run, and whether each record failed."""
        assert self._job.new_part is not None
        scoring = _Scoring(block)
        self._blocks.append(scoring)
        self._add_runner()
        with self._naming_the_node():
            await scoring.done
        part, outcomes = self._job.new_part(block.before), [scoring.outcomes[n] for n in range(scoring.size)]
        for record, scored in outcomes:
            part.add(record, scored)
        if saved := self._models.ledger.saved:
            self.link.tell("count_hits", dict(saved))
            saved.clear()
        return part, [scored.failed for _, scored in outcomes]

    def _add_runner(self) -> None:
        """One is kept ready, and starts as soon as the others all wait. So no record needs a task of its own."""
        if self._blocks and not self._has_spare and len(self._runners) < self._job.window:
            self._has_spare = True
            self._runners.add(runner := asyncio.create_task(self._run()))
            runner.add_done_callback(self._replace_runner)

    def _replace_runner(self, runner: asyncio.Task[None]) -> None:
        self._runners.discard(runner)
        self._add_runner()

    async def _run(self) -> None:
        self._has_spare, until = False, time.monotonic() + _SLICE
        while self._blocks and time.monotonic() < until:
            scoring = self._blocks[0]
            place, pickled = scoring.unstarted.popleft()
            if not scoring.unstarted:
                self._blocks.popleft()
                self.link.tell("has_room")
            self._add_runner()
            try:
                scoring.outcomes[place] = await self._score_one(Record(*pickle.loads(pickled)))
            except Exception as error:
                if not scoring.done.done():
                    scoring.done.set_exception(error)
            if len(scoring.outcomes) == scoring.size and not scoring.done.done():
                scoring.done.set_result(None)

    async def _score_one(self, record: Record) -> tuple[Record, Scored]:
        if record.find_images not in (tuple, not_sent):
            await self._images.provide(record)
        scored = await self._suite.score(record, self._asker)
        record.drop_images()
        return record, scored

    async def answer(self, spec: ModelSpec, ticket: int, pickled: bytes | None) -> Reply:
        """By a model that this worker loads once."""
        with self._naming_the_node():
            return await self._embedded(spec.name)(self._request(ticket, pickled))

    async def send(self, spec: ModelSpec, ticket: int, pickled: bytes | None) -> Turn:
        """Makes one call to an endpoint."""
        with self._naming_the_node():
            sender = self._senders.get(spec.label) or self._new_sender(spec)
        began = time.monotonic()
        turn = await sender.send(ticket, self._request(ticket, pickled))
        self.link.linger = _LINGER * (time.monotonic() - began)
        learnt = sender.dialect.version, len(sender.dialect.notes)
        if self._dialects_told.get(spec.label) != learnt:
            self._dialects_told[spec.label] = learnt
            self.link.tell("note_dialect", spec.label, sender.dialect.to_json())
        return turn

    def _request(self, ticket: int, pickled: bytes | None) -> Request:
        """One that the driver made, or else one that this worker holds."""
        request: Request = pickle.loads(pickled) if pickled else self._asker.held[ticket]
        return request

    def _new_sender(self, spec: ModelSpec) -> Sender:
        post = self._asker.post(self._models.address(spec))
        sender = self._senders[spec.label] = Sender(self._models.endpoint(spec, post), self._models.checked)
        return sender

    @contextlib.contextmanager
    def _naming_the_node(self) -> Iterator[None]:
        """What a node lacks shows only once the run has begun."""
        try:
            yield
        except InputError as error:
            raise Stopped(f"On the Ray node {self._host}: {error}") from None
