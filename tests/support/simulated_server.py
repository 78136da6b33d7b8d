"""Runs the real pacing and retry code against a model of a server, on a clock that skips every wait."""

import asyncio
import random
import selectors
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest import mock

from judge._core import Message, Prompt, Reply, Request, Stopped
from judge._engine import stream
from judge._models.halt import Halt
from judge._models.layers import pacing, retry
from judge._models.openai.faults import Transient

PROBE = 1_000_003


class Clock(selectors.DefaultSelector):
    now = 1000.0

    def __init__(self, stall):
        super().__init__()
        self.stall = stall

    def select(self, timeout=None):
        assert timeout is not None, "deadlock"
        self.now += timeout + 1e-6 + self.stall()
        return []


@dataclass
class Server:
    latency: float = 0.2
    jitter: float = 0
    rps: float = 0
    per_minute: int = 0
    """A count that starts again on the minute."""
    capacity: int = 0
    bare: bool = False
    """Refusals name no wait."""
    fault: object = None
    """A function from a record's number to a fault, or None. A probe's number is PROBE."""
    round_trip: float = 0.003

    refusals: int = 0
    in_flight: int = 0
    sent: list = field(default_factory=list)

    def __post_init__(self):
        self.random = random.Random(0)
        self._allowance, self._refilled, self._minutes = max(1, self.rps), 0, Counter()

    def _refusal(self, now):
        if self.capacity and self.in_flight >= self.capacity:
            return Transient("busy", "capacity")
        wait = None
        if self.rps:
            self._allowance = min(max(1, self.rps), self._allowance + (now - self._refilled) * self.rps)
            self._refilled = now
            if self._allowance < 1:
                wait = (1 - self._allowance) / self.rps + 0.05
            else:
                self._allowance -= 1
        if self.per_minute:
            self._minutes[now // 60] += 1
            wait = 60 - now % 60 if self._minutes[now // 60] > self.per_minute else None
        return wait and (Transient("slower", "capacity") if self.bare else Transient("slower", "rate", wait))

    async def __call__(self, request):
        now = asyncio.get_running_loop().time() - Clock.now
        self.sent.append(now)
        refusal = self._refusal(now)
        self.refusals += bool(refusal)
        number = int(request.digest) if request.digest.isdigit() else PROBE
        if fault := refusal or (self.fault and self.fault(number)):
            await asyncio.sleep(getattr(fault, "lasted", 0) or self.round_trip)
            raise fault
        self.in_flight += 1
        await asyncio.sleep(self.latency * self.random.lognormvariate(0, self.jitter))
        self.in_flight -= 1
        return Reply(request.key, "m", "{}", usage={"prompt_tokens": 900, "completion_tokens": 100})


def simulate(
    server, records, concurrency=64, rpm=None, tpm=None, outage_wait=1800, max_tokens=100, stall=lambda: 0
):
    """Gives the seconds taken, the numbers of the records that failed, and why the run stopped, if it did.

    `stall` gives the seconds by which the client wakes too late.
    """
    clock, outcome = Clock(stall), SimpleNamespace(failed=[], stopped=None)
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now
    halt, prompt = Halt(), Prompt((Message("user", "A question."),))

    async def work(number):
        return await judge(Request("m", prompt, {}, str(number), max_tokens))

    def emit(number, reply):
        if reply.error:
            outcome.failed.append(number)

    time = SimpleNamespace(monotonic=loop.time)
    with (
        mock.patch.object(pacing, "time", time),
        mock.patch.multiple(retry, time=time, random=random.Random(0)),
    ):
        paced = pacing.Paced(server, pacing.Pacer(concurrency, rpm, tpm, halt, 180))
        judge = retry.Retrying(paced, retry.Watch(server, "m", halt, outage_wait), "h", halt)
        try:
            loop.run_until_complete(stream.in_order(range(records), work, emit, 2 * concurrency, halt))
        except Stopped as stop:
            outcome.stopped = str(stop)
        finally:
            loop.close()
    outcome.seconds = clock.now - Clock.now
    return outcome
