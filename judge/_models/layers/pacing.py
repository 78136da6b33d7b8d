"""Decides when each request may go: within the limits that the user set, and those that a server's refusals show.

There are two controls: a window (requests in flight) and a rate (requests a second). A refusal lowers
the one that it points to, and each success raises both a little, faster after a clean streak. They
settle where about one request in fifteen is refused. Two kinds of refusal are not cured by going slower,
and their cuts are taken back: those that come at random, and those that last until a quota's minute ends.
"""

from __future__ import annotations

import asyncio
import math
import time
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from judge._core import Model, Reply, Request
from judge._models.halt import Halt, Halted
from judge._models.openai.connection import together
from judge._models.openai.faults import Transient
from judge._models.prices import estimate_tokens

_START_RATE = 600.0
"""Requests a second at the start: quick, yet spaced so that a limit shows before many are refused."""
_LEAST_RATE = 0.1
_CUT = 0.9
_WINDOW_CUT = 0.75
_GROWTH = 0.004
_MOST_NOISE = 0.4
"""The largest share of refusals that may be put down to chance."""
_BLOCK = 8
_IN_A_ROW = 6
_MOST_EXCUSES = 16.0
_FORGETTING = 0.9998
_DOUBT = 0.9
"""What is left of the belief in chance after a refusal that it does not explain."""
_LEAST_EVIDENCE = 1.0
"""Seconds of refusals that it takes to blame chance. A stall of either machine bunches a real limit's."""
_BELOW_LIMIT = 0.92
"""The share of the rate that a server has been accepting, under which its limit explains no refusal."""


class Ticket(NamedTuple):
    """How a request was let through."""

    number: int
    rate: float


@dataclass(frozen=True, slots=True)
class _Mark:
    """How things stood before a series of cuts."""

    window: float
    rate: float
    time: float
    sent: int
    successes: int
    refusals: int


class Limits:
    def __init__(self, concurrency: int) -> None:
        self.window, self.rate = float(concurrency), _START_RATE
        self.refusals_in_a_row = 0
        self._most = concurrency
        self._sent: deque[float] = deque(maxlen=32)
        self._refused: deque[int] = deque(maxlen=2 * _IN_A_ROW)
        """The numbers of the requests that were refused last."""
        self._count = self._successes = self._refusals = self._streak = 0
        self._descent: _Mark | None = None
        self._blackout: _Mark | None = None
        self._first: _Mark | None = None
        """The best of the marks, since a run of bad luck can hide chance for one descent."""
        self._trail: deque[_Mark] = deque(maxlen=2 * _BLOCK + 1)
        """One mark for each of the latest cuts."""
        self._noise = self._excuses = 0.0
        """Refusals that each request excuses, and how many are in hand."""

    def sent(self, now: float) -> Ticket:
        self._count += 1
        self._sent.append(now)
        if self._noise:
            self._excuses = min(_MOST_EXCUSES, self._excuses + self._noise)
            self._noise *= _FORGETTING
        return Ticket(self._count, self.rate)

    @property
    def refuses_all(self) -> bool:
        """Whether the latest refusals are too many in a row for chance.

        Refusals come back sooner than replies, so what counts is that nothing else was sent between them.
        """
        many = 2 * _IN_A_ROW if self._noise > 0.1 else _IN_A_ROW
        latest = sorted(self._refused)[-many:]
        return self.refusals_in_a_row >= many and latest[-1] - latest[0] < many

    def succeeded(self) -> None:
        if before := self._blackout:
            if self.refusals_in_a_row >= 6 and self._sent[-1] - before.time > 2:
                self._restore(before, 0.5)
            self._blackout = None
        self._successes += 1
        self._streak, self.refusals_in_a_row = self._streak + 1, 0
        growth = 1 + min(0.1, _GROWTH * (1 + self._streak / 8))
        self.window = min(self._most, self.window * growth)
        self.rate = min(1e6, self.rate * growth)
        if self._descent and self.window >= self._descent.window and self.rate >= self._descent.rate:
            self._descent = None

    def timed_out(self) -> None:
        """A server that queues shows its limit only by being slow."""
        self.window = max(1.0, self.window * 0.97)

    def at_most(self, window: float) -> None:
        """For a server that is seen to queue, or to run out of room."""
        self.window, self._streak = max(1.0, min(self.window, window)), 0

    def refused(self, now: float, others: int, ticket: Ticket) -> None:
        """`others` were in flight beside it; 0 if the refusal points to the rate."""
        if self._excuses >= 1:
            self._excuses -= 1
            return
        self._noise *= _DOUBT
        actual = self._actual_rate(now)
        mark = _Mark(self.window, min(self.rate, actual), now, ticket.number, self._successes, self._refusals)
        self._descent, self._blackout = self._descent or mark, self._blackout or mark
        if not self._first or mark.rate > self._first.rate:
            self._first = mark
        self._refusals += 1
        self._refused.append(ticket.number)
        self._streak, self.refusals_in_a_row = 0, self.refusals_in_a_row + 1
        if others:
            self.window = min(self.window, max(others, self.window * _WINDOW_CUT))
        else:
            # Refusals of requests that were already on their way halve the rate at most.
            floor = min(self.rate, ticket.rate / 2)
            self.rate = max(_LEAST_RATE, min(actual * _CUT, max(self.rate * _CUT, floor)))
        self._trail.append(mark)
        self._spot_noise(self._descent, now, min(ticket.rate, actual))
        self._spot_vain_cuts(of_window=bool(others))

    def _spot_vain_cuts(self, of_window: bool) -> None:
        """Under a real limit, going slower lets as many through as before. Under chance it lets fewer."""
        if len(self._trail) <= 2 * _BLOCK:
            return
        first, middle, last = self._trail[0], self._trail[_BLOCK], self._trail[-1]
        if last.time - first.time < _LEAST_EVIDENCE:
            return
        earlier, later = middle.sent - first.sent - _BLOCK, last.sent - middle.sent - _BLOCK
        if not (_BLOCK <= earlier <= 5 * _BLOCK and _BLOCK <= later <= 5 * _BLOCK):
            return
        fewer = later * (middle.time - first.time) < 0.6 * earlier * (last.time - middle.time)
        halved = last.window < first.window / 2 if of_window else last.rate < first.rate / 2
        if (halved and fewer) or self.rate <= _LEAST_RATE:
            self._blame_chance(first, 2 * _BLOCK / (last.sent - first.sent))

    def _blame_chance(self, start: _Mark, share: float) -> None:
        self._noise, self._excuses = min(0.5, self._noise + 1.5 * share), _MOST_EXCUSES / 2
        self._restore(start, 1)
        self._restore(self._first or start, 1)
        self._descent = None
        self._trail.clear()

    def _spot_noise(self, start: _Mark, now: float, speed: float) -> None:
        """A real limit that let most requests through would refuse none at a third of the speed."""
        refusals = self._refusals - start.refusals
        if refusals < 6 or (self.window > start.window / 3 and self.rate > start.rate / 3):
            return
        # Either count alone flatters: recent requests may yet be refused, and replies may be to older ones.
        passed = min(self._count - start.sent - refusals, self._successes - start.successes)
        if refusals < _MOST_NOISE * (refusals + passed):
            if now - start.time < _LEAST_EVIDENCE:
                return
            # A third of a speed that was far too high may be just the limit. Only chance refuses below it.
            if speed * (now - start.time) > _BELOW_LIMIT * passed:
                return
            self._blame_chance(start, refusals / (refusals + passed))
        self._descent = None

    def _restore(self, mark: _Mark, share: float) -> None:
        self.window, self.rate = max(self.window, mark.window * share), max(self.rate, mark.rate * share)

    def _actual_rate(self, now: float) -> float:
        span = now - self._sent[0]
        return len(self._sent) / span if span > 0 and len(self._sent) >= 12 else math.inf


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
