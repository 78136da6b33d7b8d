"""What each of Ray Data's actors runs: the usual layers, with a share of the limits and the keeper's cache."""

from __future__ import annotations

import asyncio
import gc
import os
import pickle
import secrets
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import ray

from judge._core import Image, InputError, Model, Prompt, RecordError, Reply, Request, Stopped
from judge._core.errors import described
from judge._engine.attempts import Attempts
from judge._engine.executor import Executor, Outcome
from judge._engine.models import Models
from judge._engine.ray.keeper import Job, Listening, News
from judge._engine.ray.packing import Packed, code_digest
from judge._engine.stream import in_order
from judge._models.config import Sampler
from judge._models.halt import Halt, Halted
from judge._models.layers.budget import Allowance
from judge._models.spec import ModelSpec
from judge._records import images
from judge._scorers.context import Answer

T = TypeVar("T")

_LEAST_WINDOW = 128
"""A block's items in flight. So many share an exchange with the keeper, or a local model's batches."""


class Worker(Executor):
    """Ray Data calls it with the numbers of blocks, from several threads. They all work on one event loop."""

    def __init__(
        self, code: str, packed: Packed, work: Packed, keeper: Any, workers: int, gpus: float
    ) -> None:
        self._host, self._name = socket.gethostname(), secrets.token_hex(8)
        if code != code_digest():
            raise Stopped(f"The node {self._host} has another version of judge")
        if not gpus:  # else every actor on a node would load its models onto the first GPU
            os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["HIP_VISIBLE_DEVICES"] = ""
        gc.set_threshold(50_000, 20, 20)  # a run makes many short-lived objects and few cycles
        job: Job = packed.unpack()
        config = job.config
        rpm, tpm = (limit and limit / workers for limit in (config.rpm, config.tpm))
        share = replace(
            config, cache=False, concurrency=max(1, config.concurrency // workers), rpm=rpm, tpm=tpm
        )
        super().__init__(Models(job.judges, share, halt := Halt(), job.addresses))
        if self.models.budget:
            draw = partial(keeper.allowance.remote, self._name, workers=workers)
            self.models.budget = Allowance(self.models.budget.cap, halt, lambda *asked: ray.get(draw(*asked)))
        self._heard, self._session, self._keeper = Listening(job, self.models), job.session, keeper
        self._work, self._new_part, self._unwritable = work.unpack()
        images.find_files_by(lru_cache(4096)(self._image))
        self._pause = min(1.0, max(0.05, workers / 200))  # which leaves the keeper 200 exchanges a second
        self._blocks, self._arrived, self._wanted = 0, list[tuple[ModelSpec, Reply, int]](), list[Any]()
        self._loop = asyncio.new_event_loop()
        self._answer: asyncio.Future[tuple[dict[int, Reply], dict[str, Reply]]] = self._loop.create_future()
        self._exchanging = self._loop.create_task(self._exchange())
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        """Gives a block's part of the output, pickled. It is empty if the job has stopped."""
        block = ray.get(self._keeper.block.remote(int(batch["item"][0])))
        return {
            "part": [asyncio.run_coroutine_threadsafe(self._do(block), self._loop).result() if block else b""]
        }

    async def _do(self, block: bytes) -> bytes:
        async def work(item: Any) -> Outcome:
            outcome: Outcome = await self._work(item, self)
            self._heard.news.done += 1
            self._heard.news.failed += outcome.failed
            return outcome

        self._blocks += 1
        try:
            before, items = pickle.loads(block)
            part, window = self._new_part(before), max(self.workers, _LEAST_WINDOW)
            await in_order(map(pickle.loads, items), work, part.add, window, self.models.halt)
            return pickle.dumps(part)
        except Exception as error:
            self.models.halt.set(error)
            return b""
        finally:
            self._blocks -= 1
            await asyncio.shield(
                self._answer
            )  # so that the keeper has the accounts before the driver has the part

    async def _exchange(self) -> None:
        """Tells the keeper all that has gathered, in one call."""
        models, was_busy = self.models, False
        while True:
            await asyncio.sleep(self._pause)
            if not (was_busy or self._blocks or self._heard.news.done or models.halt.cause):
                continue
            news, self._heard.news, was_busy = self._heard.news, News(), bool(self._blocks)
            news.accounts, cause = [models.hand_over_accounts()], models.halt.cause
            if isinstance(cause, Stopped):
                news.stop = cause
            elif cause and not isinstance(
                cause, Halted
            ):  # what a node lacks shows only once the run has begun
                said = cause if isinstance(cause, InputError) else described(cause)
                news.stop = Stopped(f"On the Ray node {self._host}: {said}")
            if was_busy:
                news.busy = [models.halt.replies_take]
            elif models.budget:
                models.budget.cap = models.budget.spent
            told = self._name, news, models.budget.spent if models.budget else 0, self._arrived, self._wanted
            answer, self._answer, self._arrived, self._wanted = (
                self._answer,
                self._loop.create_future(),
                [],
                [],
            )
            standing, stored, has_stopped = await self._keeper.exchange.remote(*told)
            if has_stopped:
                models.halt.set(Halted())
            answer.set_result((standing, stored))

    async def ask(
        self, prompt: Prompt, parse: Callable[[Reply], T], *, sampler: Sampler, vote: int = 0
    ) -> Answer[T]:
        """As an `Asker`. `Attempts` cannot wait for the cache, so the vote's stored attempts are fetched first."""
        for each in filter(None, (sampler, sampler.fallback)):
            request = each.request(prompt, vote)
            self._wanted += [
                (each.model, f"{key}/{request.vote}") for key in (request.digest, request.tiered) if key
            ]
        stored = (await asyncio.shield(self._answer))[1]
        attempts = Attempts(lambda _, key: stored.get(key), self, self._session)
        return await attempts.ask(prompt, parse, sampler=sampler, vote=vote)

    def stored(self, key: str) -> None:
        """Only a replay has such replies."""

    def below_cache(self, spec: ModelSpec) -> Model:
        """A reply is used only once the keeper has it, and then the first for its key stands."""
        inner = super().below_cache(spec)

        async def kept(request: Request) -> Reply:
            if self._unwritable:
                raise self._unwritable
            sent, reply = time.time_ns(), await inner(request)
            reply.session, place = request.session, len(self._arrived)
            self._arrived.append((spec, reply, sent))
            return (await asyncio.shield(self._answer))[0].get(place, reply)

        return kept

    def _image(self, item: str, folder: Path) -> Image:
        def read() -> bytes:
            data: bytes | RecordError = ray.get(self._keeper.image.remote(item, folder))
            if isinstance(data, RecordError):
                raise data
            return data

        return images.image_from(read, item)
