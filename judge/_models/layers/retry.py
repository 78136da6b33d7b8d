"""Tries a request again after a passing fault, and waits for an endpoint that has stopped working.

A request fails alone only if a tiny one shows that the endpoint works.
"""

from __future__ import annotations

import asyncio
import math
import random
import re
import time
from typing import cast

import tenacity

from judge._core import Message, Model, Prompt, Reply, Request, Stopped, arg, log
from judge._models.halt import Halt
from judge._models.openai.faults import Denied, Fault, Rejected, Transient

PROBE = "Reply with OK."
_PROMPT, _PROBE_TOKENS = Prompt((Message("user", PROBE),)), 16
_BRIEF = 6.0
"""Seconds of failed probes after which an endpoint that has never answered counts as broken."""
_SILENCE = 30.0
"""Seconds that a probe gets from an endpoint that has only ever timed out."""
_FIRST_PROBE, _LONGEST_PROBE = 0.25, 10.0
BY_CHANCE = 2
"""Probes in a row that may fail before it is an outage."""


class Watch:
    """For one model at one endpoint. `probe` reaches it without waiting behind other requests."""

    def __init__(self, probe: Model, where: str, halt: Halt, longest_wait: float) -> None:
        self._probe, self.where, self._halt, self._longest_wait = probe, where, halt, longest_wait
        self.answered = False
        """Whether any request has succeeded, be it a probe."""
        self.paused = False
        self.outages = 0
        self._worked_at = -math.inf
        """When the latest request that succeeded was sent."""
        self._turn = asyncio.Lock()
        self._stop: Stopped | None = None

    def succeeded(self, sent: float) -> None:
        self.answered = True
        self._worked_at = max(self._worked_at, sent)

    async def wait(self) -> None:
        """Until the pause is over."""
        earlier = self._stop
        async with self._turn:
            self._share_stop(earlier)

    async def vouch(self, request: Request, fault: Fault, sent: float) -> bool:
        """Returns once the endpoint is known to have worked since `sent`, or else stops the run.

        True if nothing spoke against the endpoint, so that the fault may be the request's own.
        """
        if self._worked_at > sent:
            return True
        earlier, outages = self._stop, self.outages
        async with self._turn:
            self._share_stop(earlier)
            if self._worked_at > sent:
                return self.outages == outages
            try:
                return await self._probe_until_answered(request, fault)
            except Stopped as stop:
                self._stop = stop
                raise
            finally:
                self.paused = False

    def _share_stop(self, earlier: Stopped | None) -> None:
        """A stop ends all that were waiting for it. Later calls of a long-lived client try again."""
        if self._stop is not None and self._stop is not earlier:
            raise Stopped(str(self._stop))
        self._halt.check()

    async def _probe_until_answered(self, request: Request, first: Fault) -> bool:
        began, failures = time.monotonic(), 0
        silent = isinstance(first, Transient) and first.kind == "timeout"
        while fault := await self._ask(request, first, _SILENCE if silent and not self.answered else None):
            self.paused, failures = True, failures + 1
            if silent and isinstance(fault, Transient) and fault.kind == "timeout":
                fault = first
            left = self._patience(fault) - (time.monotonic() - began)
            if left <= 0:
                raise self._given_up(fault, time.monotonic() - began)
            if failures == BY_CHANCE + 1:
                self.outages += 1
                if self.answered:
                    say_paused(self.where, fault, self._patience(fault))
            await self._halt.sleep(min(left, pause_after(failures, fault)))
        if failures > BY_CHANCE:
            say_resumed(self.where, time.monotonic() - began)
        return not failures

    async def _ask(self, like: Request, first: Fault, seconds: float | None) -> Fault | None:
        """With the request's settings, since they may choose the provider; without, if they are refused."""
        sent = time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                try:
                    await self._probe(Request(like.model, _PROMPT, like.params, "probe", _PROBE_TOKENS))
                except Rejected:
                    await self._probe(Request(like.model, _PROMPT, {}, "probe", _PROBE_TOKENS))
        except TimeoutError:
            return Transient("no reply", "timeout")
        except Rejected as refusal:
            is_alike = re.sub(r"\S*\d\S*", "", refusal.message) == re.sub(r"\S*\d\S*", "", first.message)
            if is_alike or not self.answered:  # else it is up, and only dislikes the probe
                return refusal
        except (Transient, Denied) as fault:
            return fault
        self.succeeded(sent)
        return None

    def _patience(self, fault: Fault) -> float:
        """Seconds for which a fault that the probe meets too is waited out."""
        if self.answered:
            lasting = isinstance(fault, Rejected) or (isinstance(fault, Denied) and fault.lasting)
            return min(2 * _BRIEF, self._longest_wait) if lasting else self._longest_wait
        if isinstance(fault, Transient) and fault.kind != "unreachable":
            return _BRIEF + 4 * (fault.wait or 0)
        return 0

    def _given_up(self, fault: Fault, waited: float) -> Stopped:
        if isinstance(fault, Denied):
            said = str(fault)
        elif isinstance(fault, Transient) and fault.kind == "unreachable":
            advice = f"Check {arg('base_url')}, and that it is running."
            said = f"{self.where} cannot be reached ({fault.message}). {advice}"
        elif isinstance(fault, Transient) and fault.throttled:
            said = f"{self.where} has refused every request for minutes ({fault.message})."
        else:
            said = f"{self.where} fails every request ({fault.message}). Check the server and the settings."
        if self.answered and waited >= self._longest_wait:
            said += waited_in_vain(self._longest_wait)
        return Stopped(said)


def pause_after(failures: int, fault: Fault) -> float:
    """Seconds until the next probe."""
    asked = fault.wait if isinstance(fault, Transient) else None
    return max(min(_LONGEST_PROBE, _FIRST_PROBE * 1.5 ** min(failures - 1, 30)), asked or 0)


def say_paused(where: str, fault: Fault, seconds: float) -> None:
    log.warning(
        "%s",
        f"{where} has stopped answering ({fault.message}). Requests are paused for up to {_span(seconds)}; "
        f"{arg('outage_wait')} sets this.",
    )


def say_resumed(where: str, seconds: float) -> None:
    log.info("%s answers again, after %s.", where, _span(seconds))


def waited_in_vain(seconds: float) -> str:
    return f" It did not come back within {_span(seconds)}; {arg('outage_wait')} sets this."


def _span(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} s"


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
