"""Hands out a run's records in blocks, and joins what comes back in input order."""

from __future__ import annotations

import asyncio
import contextlib
import math
import pickle
import time
from collections.abc import Iterator
from typing import cast

from judge._core import Record
from judge._engine.executor import Part, Recorder
from judge._engine.progress import Progress
from judge._engine.ray.images import not_sent
from judge._engine.ray.job import Block
from judge._engine.ray.link import Link, WorkerDied
from judge._engine.ray.pool import DEATHS, Pool, keeps_dying
from judge._engine.stream import until_halted
from judge._models.halt import Halt, Halted
from judge._records import Dataset

_SECONDS = 0.4
"""Of a worker's time, in a block. Shorter ones cost more, and longer ones lose more with their worker."""
_MOST_RECORDS, _MOST_BYTES = 500, 2_000_000
_BLOCKS_EACH = 8
"""Each actor has room for so many blocks between handing out and joining, and gets so many of what is left."""
_BACKLOG = 64
"""Further blocks that may wait for a slow earlier one."""


class Blocks:
    """Cuts records into blocks, whose size follows the workers' speed. They shrink at the end, so that none idles."""

    def __init__(self, records: Dataset, actors: int, window: int, with_images: bool) -> None:
        self._records, self._actors, self._with_images = iter(records), actors, with_images
        self._least = math.ceil(min(window / 4, len(records) / actors / _BLOCKS_EACH))
        self._left = len(records)
        self.backlog = _BACKLOG + _BLOCKS_EACH * actors
        self._began, self._finished = time.monotonic(), 0

    def __iter__(self) -> Iterator[Block]:
        before = 0
        while records := self._cut():
            yield Block(before, records)
            before += len(records)
            self._left -= len(records)

    def finished(self, block: Block) -> None:
        self._finished += len(block.records)

    def _cut(self) -> list[bytes]:
        speed = self._finished / self._actors / max(_SECONDS, time.monotonic() - self._began)
        size = max(
            self._least, min(speed * _SECONDS, _MOST_RECORDS, self._left / self._actors / _BLOCKS_EACH)
        )
        records, weight = [], 0
        for record in self._records:
            records.append(self._pickled(record))
            weight += len(records[-1])
            if len(records) >= size or weight >= _MOST_BYTES:
                break
        return records

    def _pickled(self, record: Record) -> bytes:
        if record.find_images is tuple:
            return pickle.dumps((record.id, record.fields))
        return pickle.dumps((record.id, record.fields, record.find_images if self._with_images else not_sent))


async def spread(blocks: Blocks, pool: Pool, recorder: Recorder, progress: Progress, halt: Halt) -> None:
    """A block is cut only when a worker has room for it."""
    parts: asyncio.Queue[asyncio.Task[Part] | None] = asyncio.Queue(blocks.backlog)

    async def score(block: Block, link: Link) -> Part:
        for _ in range(DEATHS):
            with contextlib.suppress(WorkerDied):
                part, failures = await link.call("score", block)
                blocks.finished(block)
                for failed in failures:
                    progress.advance(failed)
                return cast(Part, part)
            link = await pool.any_link()
        raise keeps_dying()

    async def hand_out(group: asyncio.TaskGroup) -> None:
        link = await pool.link_with_room()
        for block in blocks:
            await parts.put(group.create_task(score(block, link)))
            link = await pool.link_with_room()
        await parts.put(None)

    async def everything() -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(hand_out(group))
                while part := await parts.get():
                    recorder.extend(await part)
        except ExceptionGroup as errors:
            for error in errors.exceptions:
                if not isinstance(error, Halted):
                    halt.set(error)
        await pool.last_replies()

    await until_halted(asyncio.ensure_future(everything()), halt)
