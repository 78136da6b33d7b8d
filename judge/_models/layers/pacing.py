"""Decides when each request may go: within the limits that the user set, and those found so far."""

from __future__ import annotations

import asyncio
import math
import time
from collections import deque

from judge._core import Model, Reply, Request
from judge._models.halt import Halt, Halted
from judge._models.layers.limits import Limits, Ticket
from judge._models.openai.deadlines import together
from judge._models.openai.faults import Transient
from judge._models.tokens import estimate_tokens

_SLACK = 0.005
"""Seconds by which a request may go early, since timers are no finer than that."""


class Pacer:
    """Shared by all requests to one endpoint."""

    def __init__(
        self, concurrency: int, rpm: float | None, tpm: float | None, halt: Halt, timeout: float = math.inf
    ) -> None:
        self._limits, self._halt = Limits(concurrency), halt
        self._least_gap = 60 / rpm if rpm else 0.0
        self._token_gap = 60 / tpm if tpm else 0.0
        self._in_flight = 0
        self._next = self._paused_until = self._tokens_free = 0.0
        self._queue: deque[tuple[asyncio.Future[Ticket], int]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self.counts_tokens = bool(tpm)
        self._timeout = timeout
        self._latencies: deque[float] = deque(maxlen=64)
        self._quickest, self._newest_answered = math.inf, -math.inf
        self._last_to_fill = ""
        halt.on_set(self._dispatch)
        halt.expect_replies(self._replies_take)

    @property
    def in_flight(self) -> int:
        return self._in_flight

    def _replies_take(self) -> float:
        return max(self._latencies, default=math.inf) if self._in_flight else 0.0

    async def enter(self, tokens: int) -> Ticket:
        """Waits for a turn."""
        self._halt.check()
        if self._queue or self._in_flight >= int(self._limits.window) or self._delay() > 0:
            turn: asyncio.Future[Ticket] = asyncio.get_running_loop().create_future()
            self._queue.append((turn, tokens))
            self._dispatch()
            ticket = await turn
        else:
            ticket = self._admit(tokens)
        self._halt.check()
        return ticket

    def leave(self, extra_tokens: int = 0) -> None:
        self._in_flight -= 1
        self._tokens_free += extra_tokens * self._token_gap
        self._dispatch()

    def succeeded(self, sent: float, crowd: int) -> None:
        """`crowd` were in flight when it was sent."""
        self._limits.succeeded()
        took = time.monotonic() - sent
        self._latencies.append(took)
        # A reply that is slow by itself is overtaken by later ones. One that stood in a queue is not.
        slow = took > self._timeout / 2 and took > 4 * self._quickest
        if slow and self._newest_answered <= sent + together(self._timeout):
            self._limits.at_most(crowd * self._timeout / 2 / took)
        self._quickest, self._newest_answered = min(self._quickest, took), max(self._newest_answered, sent)

    def refused(self, fault: Transient, ticket: Ticket, key: str) -> None:
        if fault.kind == "timeout":
            self._limits.timed_out()
            if not self._latencies:  # so there is no first reply to wait for after a stop
                self._latencies.append(0.0)
        if fault.kind == "full":
            if key != self._last_to_fill:  # one request that fills it again and again says nothing new
                self._limits.at_most(0.75 * self._in_flight)
            self._last_to_fill = key
            return
        if not fault.throttled:
            return
        others = self._in_flight - 1 if fault.kind == "capacity" else 0
        self._limits.refused(time.monotonic(), others, ticket)
        if fault.wait and self._limits.refuses_all:
            self._paused_until = max(self._paused_until, time.monotonic() + fault.wait)

    def _delay(self) -> float:
        return max(self._next - _SLACK, self._paused_until, self._tokens_free) - time.monotonic()

    def _admit(self, tokens: int) -> Ticket:
        now = time.monotonic()
        self._in_flight += 1
        ticket = self._limits.sent(now)
        self._next = max(self._next, now) + max(1 / self._limits.rate, self._least_gap)
        self._tokens_free = max(self._tokens_free, now) + tokens * self._token_gap
        return ticket

    def _dispatch(self) -> None:
        while self._queue:
            turn, tokens = self._queue[0]
            if turn.done():  # cancelled
                pass
            elif self._halt.cause is not None:
                turn.set_exception(Halted())
            elif self._in_flight >= int(self._limits.window):
                return
            elif (delay := self._delay()) > 0:
                self._timer = self._timer or turn.get_loop().call_later(delay, self._wake)
                return
            else:
                turn.set_result(self._admit(tokens))
            self._queue.popleft()

    def _wake(self) -> None:
        self._timer = None
        self._dispatch()


class Paced:
    def __init__(self, inner: Model, pacer: Pacer) -> None:
        self._inner, self._pacer = inner, pacer

    async def __call__(self, request: Request) -> Reply:
        pacer = self._pacer
        # Services count a request's whole token limit when they admit it, and give nothing back.
        estimate = estimate_tokens(request)[0] if pacer.counts_tokens else 0
        ticket = await pacer.enter(estimate + request.max_tokens)
        sent, crowd, counted = time.monotonic(), pacer.in_flight, estimate
        try:
            reply = await self._inner(request)
            pacer.succeeded(sent, crowd)
            if reply.usage:
                counted = max(estimate, reply.usage.get("prompt_tokens", 0))
            return reply
        except Transient as fault:
            pacer.refused(fault, ticket, request.key)
            raise
        finally:
            pacer.leave(counted - estimate)
