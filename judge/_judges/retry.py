"""Tries a request again after a passing fault, and tells a bad record from a broken endpoint."""

from __future__ import annotations

import random
import time

import tenacity

from judge._core import Judge, Reply, Request, Stopped
from judge._judges.faults import Rejected, Transient
from judge._judges.halt import Halt

_TRIES = 8
_WEIGHT = {"server": 1.0, "unreachable": 1.0, "timeout": 2.0, "rate": 0.25, "capacity": 0.25}
"""How much of a request's tries each fault uses. A refusal to queue says little about the request."""
_STRIKES = 8
"""New requests that may fail for good, with no success anywhere, before the endpoint counts as broken."""
_THROTTLED_FOR = 180.0
"""Seconds of nothing but refusals after which a rate limit counts as a spent quota."""


class Retrying:
    """Always gives a Reply, with `error` set if the request failed for good, or else stops the run."""

    def __init__(self, inner: Judge, where: str, host: str, halt: Halt) -> None:
        self._inner, self._where, self._host, self._halt = inner, where, host, halt
        self._successes = 0
        self._strikes = 0
        self._throttled_since: float | None = None

    async def __call__(self, request: Request) -> Reply:
        successes = self._successes
        try:
            try:
                reply = await self._inner(request)
            except Transient as fault:
                reply = await self._persist(request, fault)
        except (Transient, Rejected) as fault:
            suspect = not (self._successes or fault.about_record) if isinstance(fault, Rejected) else True
            # A request that failed in an earlier run is known to be hard, and says nothing new.
            if suspect and self._successes == successes and request.attempt == 0:
                self._strike(fault.message)
            return Reply(request.key, request.model, error=fault.message, host=self._host)
        self._successes += 1
        self._strikes, self._throttled_since = 0, None
        return reply

    def _strike(self, message: str) -> None:
        self._strikes += 1
        if self._strikes >= _STRIKES:
            raise Stopped(f"{self._where} fails every request ({message}). Check the server and the flags.")

    async def _persist(self, request: Request, first: Transient) -> Reply:
        """Tenacity starts only once something has failed, which keeps it off the common path."""
        faults: list[Transient] = []

        async def attempt() -> Reply:
            try:
                if not faults:
                    raise first
                return await self._inner(request)
            except Transient as fault:
                faults.append(fault)
                self._check_alive(faults)
                raise

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(Transient),
            stop=lambda _: _used(faults) >= _TRIES,
            wait=lambda _: _pause(faults),
            sleep=self._halt.sleep,
            reraise=True,
        )
        return await retrying(attempt)

    def _check_alive(self, faults: list[Transient]) -> None:
        fault, used = faults[-1], _used(faults)
        # A server that has answered may be restarting, and gets longer to come back.
        if fault.kind == "unreachable" and used >= (_TRIES - 1 if self._successes else 3):
            raise Stopped(
                f"{self._where} cannot be reached ({fault.message}). Check --base-url, and that it is running."
            )
        if fault.throttled:
            self._throttled_since = self._throttled_since or time.monotonic()
            if time.monotonic() - self._throttled_since > _THROTTLED_FOR + (faults[0].wait or 0):
                raise Stopped(f"{self._where} has refused every request for minutes ({fault.message}).")


def _used(faults: list[Transient]) -> float:
    return sum(_WEIGHT[fault.kind] for fault in faults)


def _pause(faults: list[Transient]) -> float:
    """What the server asked for, else a doubling wait. Jitter keeps retries from arriving together."""
    if (asked := faults[-1].wait) is not None:
        return max(asked * random.uniform(1.0, 1.1), 0.02 * _used(faults) ** 2)
    return min(6.0, 0.15 * 2 ** _used(faults)) * random.uniform(0.6, 1.0)
