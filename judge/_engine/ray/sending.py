"""One call to an endpoint, made by a worker when the driver says so.

The layers that adapt and check a request need its prompt, so they run on the worker. Each further call that they
want has to be paced and paid for too, so they pause there, and `Resending` takes their place on the driver.
"""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from judge._core import Model, Reply, Request, Stopped
from judge._engine.ray.link import Link, Raised, WorkerDied
from judge._models.openai.adapting import Adapting
from judge._models.openai.endpoint import Endpoint
from judge._models.openai.faults import Transient

Outcome = Reply | Raised
Turn = tuple[Outcome, Outcome | None]
"""What came of one call; and what came of the request, or None if it wants another call."""

_tickets = itertools.count(1)


def reply_or_raise(outcome: Outcome) -> Reply:
    if isinstance(outcome, Raised):
        raise outcome.error()
    return outcome


@dataclass(slots=True)
class Placed(Request):
    """A request as the driver sees it, with the worker that makes its calls."""

    link: Link | None = None
    ticket: int = 0
    """By this, the worker knows the request."""
    is_held: bool = True
    """False for one that the driver made, and so has to send."""
    turn: Turn | None = None
    """The latest, which the layers in between see only the first half of."""


class Resending:
    """On the driver. `place` gives a worker to a request that has none, such as a probe."""

    def __init__(self, inner: Model, place: Callable[[Request, int], Awaitable[Placed]]) -> None:
        self._inner, self._place = inner, place

    async def __call__(self, request: Request) -> Reply:
        placed = request if isinstance(request, Placed) else await self._place(request, -next(_tickets))
        while True:
            if outcome := (await self._turn(placed))[1]:
                return reply_or_raise(outcome)

    async def _turn(self, placed: Placed) -> Turn:
        try:
            await self._inner(placed)
        except Exception as error:
            if placed.turn is None:
                if placed.is_held and isinstance(error, Transient):  # another worker will ask again
                    raise WorkerDied from None
                if not placed.is_held and isinstance(error, WorkerDied):
                    raise Transient("its Ray worker died") from None
                raise
        turn, placed.turn = placed.turn, None
        assert turn is not None
        return turn


@dataclass(slots=True)
class _Sending:
    turn: asyncio.Future[Turn] = field(default_factory=asyncio.Future)
    may_go_on: asyncio.Event = field(default_factory=asyncio.Event)
    last_call: Outcome | None = None
    task: asyncio.Task[None] | None = None


_sending: ContextVar[_Sending] = ContextVar("sending")


class Sender:
    """On a worker, for one model."""

    def __init__(self, endpoint: Endpoint, checked: Callable[[Model, Endpoint], Model]) -> None:
        self._endpoint, self.dialect = endpoint, endpoint.dialect
        self._model = Adapting(checked(self._in_turn, endpoint), endpoint.dialect)
        self._paused: dict[int, _Sending] = {}
        self._stop: Stopped | None = None
        """Also ends the requests that have their turn, and wait for the first one's answer."""

    async def send(self, ticket: int, request: Request) -> Turn:
        if sending := self._paused.pop(ticket, None):
            sending.turn = asyncio.Future()
            sending.may_go_on.set()
        else:
            sending = _Sending()
            sending.task = asyncio.create_task(self._see_through(sending, request))
        try:
            turn = await sending.turn
        except asyncio.CancelledError:
            assert sending.task is not None
            sending.task.cancel()
            raise
        if turn[1] is None:
            self._paused[ticket] = sending
        return turn

    async def _see_through(self, sending: _Sending, request: Request) -> None:
        _sending.set(sending)
        outcome: Outcome
        try:
            outcome = await self._model(request)
        except Exception as error:
            outcome = Raised.of(error)
            if type(error) is Stopped:
                self._stop = error
        if not sending.turn.done():
            sending.turn.set_result((sending.last_call or outcome, outcome))

    async def _in_turn(self, request: Request) -> Reply:
        sending = _sending.get()
        if sending.last_call:
            sending.turn.set_result((sending.last_call, None))
            sending.last_call = None
            sending.may_go_on.clear()
            await sending.may_go_on.wait()
        if self._stop:
            raise self._stop
        try:
            sending.last_call = reply = await self._endpoint(request)
        except Exception as fault:
            sending.last_call = Raised.of(fault)
            raise
        return reply
