"""The driver: its models are the usual layers, over calls that its workers make."""

from __future__ import annotations

import asyncio
import contextlib
import math
import pickle
import time
from collections import Counter
from dataclasses import fields, replace
from functools import partial
from typing import Any, cast

import cloudpickle

from judge._core import Model, Reply, Request, arg, log
from judge._engine.config import RayConfig
from judge._engine.executor import Executor, Recorder
from judge._engine.models import Models
from judge._engine.progress import Progress
from judge._engine.ray import cluster
from judge._engine.ray.asking import from_outline
from judge._engine.ray.blocks import Blocks, spread
from judge._engine.ray.images import may_show_images, with_images_inside
from judge._engine.ray.job import Job
from judge._engine.ray.link import Link, WorkerDied
from judge._engine.ray.packing import CannotTravel, pack
from judge._engine.ray.pool import DEATHS, Pool, keeps_dying
from judge._engine.ray.sending import Placed, Resending, Turn, reply_or_raise
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._models.halt import Halted
from judge._models.layers.budget import Account
from judge._models.openai.faults import Transient
from judge._models.spec import ModelSpec
from judge._records import Dataset
from judge._records.images import unchecked_file
from judge._scorers.suite import Suite

_FOR_BATCHES = 128
"""Records in flight on a worker with a local model, which sorts them into batches."""


class RayExecutor(Executor):
    def __init__(self, models: Models, config: RayConfig, judges: JudgeConfig, session: str) -> None:
        super().__init__(models)
        self._config, self.judges = config, {spec.label: spec for spec in judges.everyone}
        self._job = Job(models.config, models.addresses, session, in_shell=arg("ray").startswith("-"))
        self._has_local_model = any(spec.kind in ("local", "classifier") for spec in judges.everyone)
        self._starting: asyncio.Task[Pool] | None = None
        self._actors = 0
        self.pool: Pool
        self.said: set[str] = set()

    async def score_elsewhere(
        self, records: Dataset, suite: Suite, recorder: Recorder, progress: Progress
    ) -> bool:
        self._has_local_model |= any(info.model for info in suite.infos)
        try:
            packed = pack(suite, self.judges.values())
        except CannotTravel as problem:
            log.warning(
                "%s",
                f"A scorer cannot be sent to Ray's workers ({problem}), so the records are scored here, and "
                "only the models' calls are spread. Make that object inside the scorer, or at the top of a module.",
            )
            return False
        self._job = replace(self._job, suite=packed, new_part=recorder.new_part)
        pool = await self._started()
        blocks = Blocks(records, self._actors, self._job.window, any(map(may_show_images, suite.infos)))
        with progress:
            await spread(blocks, pool, recorder, progress, self.models.halt)
        return True

    async def _started(self) -> Pool:
        if self._starting is None:
            self._starting = asyncio.create_task(self._start())
            self.models.exit.callback(self._starting.cancel)
        return await asyncio.shield(self._starting)

    async def _start(self) -> Pool:
        models, began = self.models, time.monotonic()
        loads_model = self._has_local_model and not models.config.offline
        joined = cluster.Cluster(self._config, loads_model, models.exit)
        if not self._config.actors:
            await joined.wait_for_room()
        each = f", each with {joined.gpus:g} GPU" if joined.gpus else ""
        log.info("Starting %d Ray actors%s.", joined.size, each)
        window = max(math.ceil(self.workers / joined.size), _FOR_BATCHES if loads_model else 2)
        self._job = replace(self._job, window=window)
        self.pool = Pool(joined.actors(self._job), lambda: _Service(self).link, models.halt)
        models.exit.push_async_callback(self.pool.close)
        try:
            self._actors = await self.pool.started()
        except Halted as halted:
            raise models.halt.cause or halted from None
        log.info(
            "Ray is ready after %.1f s (%d of %d actors).",
            time.monotonic() - began,
            self._actors,
            joined.size,
        )
        return self.pool

    def below_cache(self, spec: ModelSpec) -> Model:
        if spec.kind != "endpoint":
            return super().below_cache(spec)
        endpoint = self.models.endpoint(spec, _no_post)
        send = partial(self._send_to_endpoint, spec)
        return self.models.layers_over(spec, endpoint, send, lambda inner: Resending(inner, self._place))

    def embedded(self, spec: ModelSpec) -> Model:
        async def answer(request: Request) -> Reply:
            if isinstance(request, Placed):
                return cast(Reply, await _call("answer", spec, request))
            for _ in range(DEATHS):
                with contextlib.suppress(WorkerDied):
                    return cast(Reply, await _call("answer", spec, await self._place(request, 0)))
            raise keeps_dying()

        return spec.function or answer

    async def _place(self, request: Request, ticket: int) -> Placed:
        link = await (await self._started()).any_link()
        own = {each.name: getattr(request, each.name) for each in fields(Request)}
        return Placed(**own, link=link, ticket=ticket, is_held=False)

    async def _send_to_endpoint(self, spec: ModelSpec, request: Request) -> Reply:
        assert isinstance(request, Placed)
        answer: asyncio.Future[Turn] = _call("send", spec, request)
        try:
            request.turn = turn = await answer
        except WorkerDied:  # it may have been answered and billed
            raise Transient("its Ray worker died", lost=True) from None
        return reply_or_raise(turn[0])


def _call(method: str, spec: ModelSpec, request: Placed) -> asyncio.Future[Any]:
    assert request.link is not None
    whole = None if request.is_held else cloudpickle.dumps(with_images_inside(replace(request, link=None)))
    return request.link.call(method, spec, request.ticket, whole)


async def _no_post(body: bytes, timeout: float) -> Any:
    raise AssertionError("only workers call the endpoint")


class _Service:
    """What one worker may ask of the driver."""

    def __init__(self, executor: RayExecutor) -> None:
        self._executor, self._models = executor, executor.models
        self.link = Link(self)

    def stored(self, votes: list[tuple[ModelSpec, str]]) -> dict[str, Reply]:
        """All the stored attempts at some votes, each given by its model and the start of its keys."""
        found: dict[str, Reply] = {}
        for spec, vote in votes:
            attempt, spec = 0, self._executor.judges.get(spec.label, spec)
            while reply := self._models.stored(spec, f"{vote}/{attempt}"):
                found[reply.key] = reply
                attempt += 1
        return found

    async def ask(self, spec: ModelSpec, ticket: int, outline: tuple[Any, ...]) -> Reply:
        return await self._model(spec)(from_outline(outline, self.link, ticket))

    async def ask_function(self, label: str, request: bytes) -> Reply:
        return await self._model(self._executor.judges[label])(pickle.loads(request))

    def _model(self, spec: ModelSpec) -> Model:
        model = self._executor.model(spec)
        assert model is not None, "an offline worker asks for nothing"
        return model

    image_file = staticmethod(unchecked_file)

    def has_room(self) -> None:
        self._executor.pool.has_room(self.link)

    def count_hits(self, saved: dict[Account, Counter[str]]) -> None:
        for account, counts in saved.items():
            self._models.ledger.saved[account].update(counts)

    def note_dialect(self, label: str, dialect: Json) -> None:
        known = self._models.dialects_elsewhere.setdefault(label, dialect)
        if len(dialect["notes"]) > len(known["notes"]):
            self._models.dialects_elsewhere[label] = dialect

    def say(self, level: int, text: str) -> None:
        """Once, however many workers say it."""
        if text not in self._executor.said:
            self._executor.said.add(text)
            log.log(level, "%s", text)
