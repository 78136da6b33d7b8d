"""A classifier as a model. A request's two messages are its premise and its hypothesis."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from judge._core import Reply, Request
from judge._json import dumps
from judge._models.local import hub
from judge._models.local.classifier_models import MODELS, PairModel, Probabilities
from judge._models.local.classifier_pieces import Piece

_DECIMALS = 6
"""Digits beyond these depend on a batch's shape."""


@dataclass
class _Call:
    request: Request
    reply: asyncio.Future[Reply]
    pieces: list[Piece] = field(default_factory=list)
    found: list[tuple[int, Probabilities]] = field(default_factory=list)
    """For each piece that has been run: its part of the hypothesis, and its probabilities."""


class Classifier:
    """Answers in rounds: all waiting calls are sorted by length and run in batches. The first loads the model."""

    def __init__(self, model: str) -> None:
        self._kind, _, self._source = model.partition(":")
        self._model: PairModel | None = None
        self._waiting: list[_Call] = []
        self._rounds: asyncio.Task[None] | None = None
        self._worker = ThreadPoolExecutor(1, "judge-classifier")  # torch spreads a batch over the cores
        hub.require(f"`{self._kind}`")

    async def __call__(self, request: Request) -> Reply:
        call = _Call(request, asyncio.get_running_loop().create_future())
        self._waiting.append(call)
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._run_rounds())
        return await call.reply

    async def _run_rounds(self) -> None:
        calls: list[_Call] = []
        try:
            if self._model is None:
                loading = hub.in_daemon(lambda: MODELS[self._kind](self._source))
                self._model = await asyncio.wrap_future(loading)
            while self._waiting:
                calls, self._waiting = self._waiting, []
                await self._run_round(self._model, calls)
        except Exception as error:
            calls, self._waiting = calls + self._waiting, []
            for call in calls:
                if not call.reply.done():
                    call.reply.set_exception(error)

    async def _run_round(self, model: PairModel, calls: list[_Call]) -> None:
        def split() -> None:
            for call in calls:
                premise, hypothesis = call.request.prompt.messages
                call.pieces = model.pieces(premise.text, hypothesis.text)

        await asyncio.wrap_future(self._worker.submit(split))
        work = [(call, piece) for call in calls for piece in call.pieces]
        for places in batches([piece.length for _, piece in work], model.batch_tokens, model.step):
            batch = [work[place] for place in places if not work[place][0].reply.cancelled()]
            if not batch:
                continue
            running = self._worker.submit(model.probabilities, [piece for _, piece in batch])
            for (call, piece), probability in zip(batch, await asyncio.wrap_future(running), strict=True):
                call.found.append((piece.part, probability))
                if len(call.found) == len(call.pieces) and not call.reply.cancelled():
                    call.reply.set_result(_reply(call, model))


def batches(lengths: Sequence[int], budget: int, step: int | None = None) -> Iterator[list[int]]:
    """Places in `lengths`, shortest first, in groups that fit the budget once padded to their longest.

    With a `step`, the lengths in a group also round up to the same multiple of it.
    """
    if step:
        lengths = [math.ceil(length / step) * step for length in lengths]
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        is_full = (len(batch) + 1) * lengths[place] > budget
        if batch and (is_full or (step and lengths[place] != lengths[batch[0]])):
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def _reply(call: _Call, model: PairModel) -> Reply:
    reply = Reply(key=call.request.key, model=call.request.model, served_by=model.name)
    best: dict[int, Probabilities] = {}
    for part, probabilities in call.found:
        if not all(map(math.isfinite, probabilities)):
            reply.error = f"{model.name} gave no finite probability"
            return reply
        best[part] = max(probabilities, best.get(part, ()))
    worst = (round(probability, _DECIMALS) for probability in model.worst(best.values()))
    reply.text = dumps(dict(zip(model.labels, worst, strict=True)) | {"pieces": len(call.pieces)}).decode()
    return reply
