"""A classifier as a model. A request's messages are the texts that it reads, such as a premise and a hypothesis."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from judge._core import Reply, Request
from judge._json import dumps
from judge._models.local import hub
from judge._models.local.classifier_models import (
    HhemModel,
    NliModel,
    PairModel,
    Piece,
    Probabilities,
    batches,
)
from judge._models.local.grounding.model import GroundingModel

_MODELS: dict[str, Callable[[str], PairModel]] = {
    "nli": NliModel,
    "hhem": HhemModel,
    "grounded": GroundingModel,
}


@dataclass
class _Call:
    request: Request
    reply: asyncio.Future[Reply]
    pieces: list[Piece] = field(default_factory=list)
    found: list[tuple[Piece, Probabilities]] = field(default_factory=list)
    """The pieces that have been run."""


class Classifier:
    """Answers in rounds: all waiting calls are sorted by length and run in batches, one batch on each core.

    The first round loads the model.
    """

    def __init__(self, model: str) -> None:
        self._kind, _, self._source = model.partition(":")
        self._loading: Future[tuple[PairModel, ThreadPoolExecutor]] | None = None
        self._waiting: list[_Call] = []
        self._rounds: asyncio.Task[None] | None = None
        hub.require(f"`{self._kind}`")

    async def __call__(self, request: Request) -> Reply:
        call = _Call(request, asyncio.get_running_loop().create_future())
        self._waiting.append(call)
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._run_rounds())
        return await call.reply

    async def load(self) -> tuple[PairModel, ThreadPoolExecutor]:
        """Once, however many wait for it. After a failure it is tried again."""
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = hub.in_daemon(self._load)
        return await asyncio.wrap_future(self._loading)

    def _load(self) -> tuple[PairModel, ThreadPoolExecutor]:
        hub.keep_to_one_core()
        model = _MODELS[self._kind](self._source)
        return model, ThreadPoolExecutor(model.workers, "judge-classifier", hub.keep_to_one_core)

    async def _run_rounds(self) -> None:
        calls: list[_Call] = []
        try:
            loaded = await self.load()
            while self._waiting:
                calls, self._waiting = [call for call in self._waiting if not call.reply.done()], []
                await _run_round(*loaded, calls)
        except Exception as error:
            calls, self._waiting = calls + self._waiting, []
            for call in calls:
                if not call.reply.done():
                    call.reply.set_exception(error)


async def _run_round(model: PairModel, workers: ThreadPoolExecutor, calls: list[_Call]) -> None:
    def split() -> None:
        for call in calls:
            call.pieces = model.pieces_of(call.request.prompt.messages)

    async def run_batches() -> None:
        while left:
            if not (batch := [work[place] for place in left.pop() if not work[place][0].reply.done()]):
                continue
            running = workers.submit(model.probabilities, [piece for _, piece in batch])
            for (call, piece), probabilities in zip(batch, await asyncio.wrap_future(running), strict=True):
                call.found.append((piece, probabilities))
                if len(call.found) == len(call.pieces) and not call.reply.done():
                    call.reply.set_result(_reply(call, model))

    await asyncio.wrap_future(workers.submit(split))
    work = [(call, piece) for call in calls for piece in call.pieces]
    left = list(batches([piece.length for _, piece in work], model.batch_tokens, model.step))
    await asyncio.gather(*(run_batches() for _ in range(model.workers)))


def _reply(call: _Call, model: PairModel) -> Reply:
    reply = Reply(key=call.request.key, model=call.request.model, served_by=model.name)
    if all(math.isfinite(each) for _, probabilities in call.found for each in probabilities):
        reply.text = dumps(model.answer(call.found)).decode()
    else:
        reply.error = f"{model.name} gave no finite probability"
    return reply
