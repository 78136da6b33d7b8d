"""One call to an endpoint, made by a worker when the driver says so.

`Adapting` needs the prompt and its images, so it runs on the worker. Each call that it wants after a refusal still
has to be paced and paid for, so it pauses there, and `Resending` takes its place among the driver's layers.
"""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from judge._core import Model, Reply, Request, Stopped
from judge._engine.ray.link import Link, WorkerDied
from judge._models.openai.adapting import Adapting
from judge._models.openai.endpoint import Endpoint
from judge._models.openai.faults import Rejected, Transient

_tickets = itertools.count(1)


@dataclass(slots=True)
class Placed(Request):
    """A request as the driver sees it, with the worker that makes its calls."""

    link: Link | None = None
    ticket: int = 0
    """By this, the worker knows the request."""
    is_held: bool = True
    """False for one that the driver made, and so has to send."""


class Again(Rejected):
    """The worker has adapted the request to a refusal, and waits for another turn."""


class Resending:
    """On the driver. `place` gives a worker to a request that has none, such as a probe."""

    def __init__(self, inner: Model, place: Callable[[Request, int], Awaitable[Placed]]) -> None:
        self._inner, self._place = inner, place

    async def __call__(self, request: Request) -> Reply:
        placed = request if isinstance(request, Placed) else await self._place(request, -next(_tickets))
        while True:
            try:
                return await self._inner(placed)
            except Again:
                continue
            except WorkerDied:
                if not placed.is_held:
                    raise Transient("its Ray worker died") from None
                raise
            except Transient:
                if placed.is_held and placed.link and placed.link.closed:  # another worker will ask again
                    raise WorkerDied from None
                raise


@dataclass(slots=True)
class _Call:
    outcome: asyncio.Future[Reply] = field(default_factory=asyncio.Future)
    """Of the present turn."""
    turn: asyncio.Event = field(default_factory=asyncio.Event)
    refusal: Rejected | None = None
    task: asyncio.Task[None] | None = None


_call: ContextVar[_Call] = ContextVar("call")


class Sender:
    """On a worker, for one model."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._adapting = endpoint, Adapting(self._in_turn, endpoint.dialect)
        self.dialect = endpoint.dialect
        self._paused: dict[int, _Call] = {}
        self._stop: Stopped | None = None
        """Also ends the requests that have their turn, and wait for the first one's answer."""

    async def send(self, ticket: int, request: Request) -> Reply:
        """Raises Again, or any fault."""
        if call := self._paused.pop(ticket, None):
            call.outcome = asyncio.Future()
            call.turn.set()
        else:
            call = _Call()
            call.task = asyncio.create_task(self._adapt(call, request))
        try:
            return await call.outcome
        except Again:
            self._paused[ticket] = call
            raise

    async def _adapt(self, call: _Call, request: Request) -> None:
        _call.set(call)
        try:
            reply = await self._adapting(request)
        except Exception as fault:
            if type(fault) is Stopped:
                self._stop = fault
            if not call.outcome.cancelled():
                call.outcome.set_exception(fault)
        else:
            if not call.outcome.cancelled():
                call.outcome.set_result(reply)

    async def _in_turn(self, request: Request) -> Reply:
        call = _call.get()
        if call.refusal:
            call.turn.clear()
            call.outcome.set_exception(Again(call.refusal.message, usage=call.refusal.usage))
            await call.turn.wait()
        if self._stop:
            raise self._stop
        try:
            return await self._endpoint(request)
        except Rejected as refusal:
            call.refusal = refusal
            raise
