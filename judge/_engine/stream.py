"""Works on a stream of items with a bounded window in flight, and hands on the outcomes in input order."""

from __future__ import annotations

import asyncio
import contextlib
import math
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from judge._core import Stopped, log
from judge._models.halt import Halt, Halted

T = TypeVar("T")
R = TypeVar("R")

_BACKLOG = 4000
"""Finished items that may wait for a slow earlier one, beyond those in flight."""
_GRACE = 15.0
"""The least seconds that replies on their way get to arrive once a run has stopped."""
_GRACE_ON_INTERRUPT = 2.0
_FIRST_REPLY = 8
"""How many times that they get if no reply has shown yet how long one takes."""


async def in_order(
    items: Iterable[T],
    work: Callable[[T], Awaitable[R]],
    emit: Callable[[T, R], None],
    workers: int,
    halt: Halt,
) -> None:
    """A few long-lived workers pull items, so an item that never waits costs no task and no loop turn."""
    numbered = enumerate(items)
    finished: dict[int, tuple[T, R]] = {}
    emitted = 0
    room = asyncio.Event()
    halt.on_set(room.set)

    async def worker() -> None:
        nonlocal emitted
        try:
            for number, item in numbered:
                halt.check()
                finished[number] = item, await work(item)
                while emitted in finished:
                    emit(*finished.pop(emitted))
                    emitted += 1
                    room.set()
                while len(finished) > _BACKLOG:
                    halt.check()
                    room.clear()
                    await room.wait()
                if number % 256 == 0:  # lets Ctrl-C through when everything is cached
                    await asyncio.sleep(0)
        except Halted:
            pass
        except Exception as error:
            halt.set(error)

    await until_halted(asyncio.gather(*(worker() for _ in range(workers))), halt)


async def until_halted(everyone: asyncio.Future[Any], halt: Halt) -> None:
    """Waits for work that reports its errors to `halt`. After a halt or Ctrl-C, it gets a while to end."""
    halted = asyncio.ensure_future(halt.wait())
    try:
        try:
            either: list[asyncio.Future[Any]] = [everyone, halted]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            halt.set(Stopped("Interrupted."))
            await _last_replies(everyone, halt, _GRACE_ON_INTERRUPT)
            raise
        if halt.cause is not None:
            await _last_replies(everyone, halt, _GRACE)
            raise halt.cause
        everyone.result()  # what is no Exception has not been reported
    finally:
        halted.cancel()
        everyone.cancel()
        await asyncio.gather(everyone, return_exceptions=True)


async def _last_replies(everyone: asyncio.Future[Any], halt: Halt, least: float) -> None:
    """Replies on their way are paid for, so they get twice as long as the slowest of late.

    That grows while they arrive, so a queue that is moving is waited for to its end.
    """
    now = asyncio.get_running_loop().time
    began, announced = now(), False
    while not everyone.done():
        take, waited = halt.replies_take, now() - began
        seconds = _FIRST_REPLY * least if math.isinf(take) else max(least, 2 * take)
        if waited >= seconds:
            return
        if waited >= _GRACE_ON_INTERRUPT and not announced:
            announced = True
            with contextlib.suppress(OSError):  # after SIGHUP, the terminal is gone
                log.info("Waiting up to %.0f s for the replies on their way. Ctrl-C gives them up.", seconds)
        await asyncio.wait([everyone], timeout=min(seconds - waited, _GRACE_ON_INTERRUPT))
