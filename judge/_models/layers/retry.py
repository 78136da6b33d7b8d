"""Tries a request again after a passing fault. It fails alone only if the endpoint is shown to work."""

from __future__ import annotations

import random
import time
from typing import cast

import tenacity

from judge._core import Model, Reply, Request, Stopped
from judge._models.halt import Halt
from judge._models.layers.outage import Watch
from judge._models.openai.faults import Denied, Fault, Rejected, Transient

_TRIES = 8
_WEIGHT = {"server": 1.0, "unreachable": 1.0, "timeout": 2.0, "rate": 0.25, "capacity": 0.25, "full": 0.5}
"""How much of a request's tries each fault uses. A refusal to queue says little about the request."""
_DENIED = 4.0
_DOUBT = 3
"""Tries after which the endpoint has to show that it works."""
_STREAK = 16
"""Faults in a row, of any requests, after which it has to as well."""
_REFUSALS = 3
"""And refusals in a row that are not plainly about their records, as when a gateway's budget is spent."""
_SUSPECTS = 8
"""New requests that may be refused, with no success at all, before the endpoint has to show that it works."""
_HOPELESS = 200
"""New requests that may fail, with no success but the probe's, before the settings count as wrong."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.15, 6.0
_THROTTLED_FOR = 180.0
"""Seconds of nothing but refusals from the start, after which a rate limit counts as a spent quota."""


class Retrying:
    """Always gives a Reply, with `error` set if the request failed for good, or else stops the run."""

    def __init__(self, inner: Model, watch: Watch, host: str, halt: Halt) -> None:
        self._inner, self.watch, self._host, self.halt = inner, watch, host, halt
        self._has_succeeded = False
        self._failures = self._refusals = self.streak = 0

    async def __call__(self, request: Request) -> Reply:
        began, outages = time.monotonic(), self.watch.outages
        try:
            try:
                return await self._once(request)
            except (Transient, Denied) as fault:  # tenacity costs more than a request, so it starts only here
                unseen = [fault]

            async def again() -> Reply:
                if unseen:
                    raise unseen.pop()
                return await self._once(request)

            tries = _Tries(self, request, began, outages)
            retrying = tenacity.AsyncRetrying(
                retry=tenacity.retry_if_exception_type((Transient, Denied)),
                after=tries.count,
                wait=tries.pause,
                stop=tries.are_spent,  # type: ignore[arg-type]
                sleep=tries.rest,
                reraise=True,
            )
            return await retrying(again)
        except (Rejected, Transient, Denied) as fault:
            return await self._failed(request, fault, began)

    async def _once(self, request: Request) -> Reply:
        if self.watch.paused:
            await self.watch.wait()
        sent = time.monotonic()
        reply = await self._inner(request)
        self._has_succeeded, self.streak, self._refusals = True, 0, 0
        self.watch.succeeded(sent)
        return reply

    async def _failed(self, request: Request, fault: Fault, began: float) -> Reply:
        # A request that failed in an earlier run is known to be hard, and says nothing new.
        plainly_its_own = request.attempt or (isinstance(fault, Rejected) and fault.about_record)
        if self._has_succeeded and isinstance(fault, Rejected) and not fault.about_record:
            self._refusals += 1
            if self._refusals >= _REFUSALS:
                await self.watch.vouch(request, fault, began)
                self._refusals = 0
        if not (self._has_succeeded or plainly_its_own):
            self._failures += 1
            if self._failures >= _SUSPECTS and not self.watch.answered:
                await self.watch.vouch(request, fault, time.monotonic())
            if self._failures >= _HOPELESS:
                self._failures = 0
                raise Stopped(
                    f"{self.watch.where} answers a short test request, but has failed every one of {_HOPELESS} "
                    f"records ({fault.message}). Check the settings, and that the model takes such input."
                )
        return Reply(request.key, request.model, error=fault.message, host=self._host)


class _Tries:
    """One request's tries, as tenacity's stop and wait. A try counts only if the endpoint is not to blame."""

    def __init__(self, model: Retrying, request: Request, began: float, outages: int) -> None:
        self._model, self._request, self._began, self._outages = model, request, began, outages
        self._used = self._before = 0.0
        self._fault: Transient | Denied | None = None
        """The last one, until it has been waited for."""

    def count(self, state: tenacity.RetryCallState) -> None:
        assert state.outcome
        self._fault = fault = cast(Transient | Denied, state.outcome.exception())
        self._before = self._used
        self._used += _WEIGHT[fault.kind] if isinstance(fault, Transient) else _DENIED

    def pause(self, _: tenacity.RetryCallState) -> float:
        """What the server asked for, else a doubling wait. Jitter keeps retries from arriving together."""
        fault, used = self._fault, self._used
        if (
            not isinstance(fault, Transient) or used >= _TRIES
        ):  # time for other requests to make a probe needless
            return _FIRST_PAUSE
        if fault.wait is not None:
            return max(fault.wait * random.uniform(1.0, 1.1), 0.02 * used**2)
        return float(min(_LONGEST_PAUSE, _FIRST_PAUSE * 2**used) * random.uniform(0.6, 1.0))

    async def are_spent(self, state: tenacity.RetryCallState) -> bool:
        if self._used >= _TRIES:
            await self.rest(state.upcoming_sleep)
        return self._used >= _TRIES

    async def rest(self, seconds: float) -> None:
        """Waits until the next try, and where the endpoint is in doubt, until it has been shown to work."""
        model, watch, now = self._model, self._model.watch, time.monotonic()
        fault, self._fault = self._fault, None
        if fault is None:
            return
        doubt, since = self._used >= _TRIES, now
        if isinstance(fault, Transient) and fault.throttled:
            if not watch.answered and now - self._began > _THROTTLED_FOR + (fault.wait or 0):
                raise Stopped(f"{watch.where} has refused every request for minutes ({fault.message}).")
        else:
            model.streak += 1
            if model.streak >= _STREAK or self._before < _DOUBT <= self._used:
                doubt, model.streak = True, 0
            if isinstance(fault, Transient) and fault.kind == "timeout":
                # A hang holds its place for the whole timeout, so there is no waiting for further tries.
                doubt, since = True, now - fault.lasted
        await model.halt.sleep(seconds)
        is_sound = not doubt or await watch.vouch(self._request, fault, since)
        if watch.outages != self._outages:
            self._used, self._outages = 0.0, watch.outages
        elif not is_sound:
            self._used = self._before
