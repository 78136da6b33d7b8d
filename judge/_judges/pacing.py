"""Decides when each request may go, and finds a server's unstated limits from its refusals.

There are two controls: a window (requests in flight) and a rate (requests a second). A refusal lowers
the one that it points to, and each success raises both a little, faster after a clean streak. They
settle where about one request in fifteen is refused, so rarer refusals, such as a flaky gateway's,
do not slow a run down.
"""

from __future__ import annotations

import asyncio
import math
import time
from collections import deque

from judge._core import Judge, Reply, Request
from judge._judges.faults import Transient
from judge._judges.halt import Halt, Halted
from judge._judges.tokens import estimate_tokens

_START_RATE = 600.0
"""Requests a second at the start: quick, yet spaced so that a limit shows before many are refused."""
_CUT = 0.9
_GROWTH = 0.004
_SLACK = 0.005
"""Seconds by which a request may go early, since timers are no finer than that."""


class Pacer:
    """Shared by all requests to one endpoint."""

    def __init__(self, concurrency: int, rpm: float | None, tpm: float | None, halt: Halt) -> None:
        self._most, self._halt = concurrency, halt
        self._least_gap = 60 / rpm if rpm else 0.0
        self._token_gap = 60 / tpm if tpm else 0.0
        self._window, self._rate = float(concurrency), _START_RATE
        self._in_flight = self._streak = self._refusals = 0
        self._next = self._paused_until = self._tokens_free = 0.0
        self._sent: deque[float] = deque(maxlen=32)
        self._queue: deque[tuple[asyncio.Future[None], int]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self.counts_tokens = bool(tpm)
        halt.on_set(self._dispatch)

    async def enter(self, tokens: int) -> float:
        """Waits for a turn, and returns the rate at which the request was let through."""
        self._halt.check()
        if self._queue or self._in_flight >= int(self._window) or self._delay() > 0:
            turn = asyncio.get_running_loop().create_future()
            self._queue.append((turn, tokens))
            self._dispatch()
            await turn
        else:
            self._admit(tokens)
        self._halt.check()
        return self._rate

    def leave(self, extra_tokens: int = 0) -> None:
        self._in_flight -= 1
        self._tokens_free += extra_tokens * self._token_gap
        self._dispatch()

    def succeeded(self) -> None:
        self._streak, self._refusals = self._streak + 1, 0
        growth = 1 + min(0.1, _GROWTH * (1 + self._streak / 8))
        self._window = min(self._most, self._window * growth)
        self._rate = min(1e6, self._rate * growth)

    def refused(self, fault: Transient, sent_at_rate: float) -> None:
        if fault.kind == "timeout":  # a server that queues shows its limit only by being slow
            self._window = max(1.0, self._window * _CUT)
        if not fault.throttled:
            return
        self._streak, self._refusals = 0, self._refusals + 1
        others = self._in_flight - 1
        if fault.kind == "capacity" and others:
            self._window = min(self._window, others)
        else:
            span = time.monotonic() - self._sent[0]
            actual = len(self._sent) / span if span > 0 and len(self._sent) > 1 else math.inf
            # Refusals of requests that were already on their way halve the rate at most.
            floor = min(self._rate, sent_at_rate / 2)
            self._rate = max(0.1, min(actual * _CUT, max(self._rate * _CUT, floor)))
        if fault.wait and self._refusals >= 3:
            self._paused_until = max(self._paused_until, time.monotonic() + fault.wait)

    def _delay(self) -> float:
        return max(self._next - _SLACK, self._paused_until, self._tokens_free) - time.monotonic()

    def _admit(self, tokens: int) -> None:
        now = time.monotonic()
        self._in_flight += 1
        self._sent.append(now)
        self._next = max(self._next, now) + max(1 / self._rate, self._least_gap)
        self._tokens_free = max(self._tokens_free, now) + tokens * self._token_gap

    def _dispatch(self) -> None:
        while self._queue:
            turn, tokens = self._queue[0]
            if turn.done():  # cancelled
                pass
            elif self._halt.cause is not None:
                turn.set_exception(Halted())
            elif self._in_flight >= int(self._window):
                return
            elif (delay := self._delay()) > 0:
                self._timer = self._timer or turn.get_loop().call_later(delay, self._wake)
                return
            else:
                self._admit(tokens)
                turn.set_result(None)
            self._queue.popleft()

    def _wake(self) -> None:
        self._timer = None
        self._dispatch()


class Paced:
    def __init__(self, inner: Judge, pacer: Pacer) -> None:
        self._inner, self._pacer = inner, pacer

    async def __call__(self, request: Request) -> Reply:
        pacer = self._pacer
        expected = sum(estimate_tokens(request)) if pacer.counts_tokens else 0
        rate = await pacer.enter(expected)
        used = expected
        try:
            reply = await self._inner(request)
            pacer.succeeded()
            if reply.usage:
                used = reply.usage.get("prompt_tokens", 0) + reply.usage.get("completion_tokens", 0)
            return reply
        except Transient as fault:
            pacer.refused(fault, rate)
            raise
        finally:
            pacer.leave(used - expected)
