"""Finds out by a tiny request whether an endpoint works, and waits for one that has stopped working."""

from __future__ import annotations

import asyncio
import math
import re
import time

from judge._core import Message, Model, Prompt, Request, Stopped, arg, log
from judge._models.halt import Halt
from judge._models.openai.faults import Denied, Fault, Rejected, Transient

PROBE = "Reply with OK."
_PROMPT, _PROBE_TOKENS = Prompt((Message("user", PROBE),)), 16
_BRIEF = 6.0
"""Seconds of failed probes after which an endpoint that has never answered counts as broken."""
_SILENCE = 30.0
"""Seconds that a probe gets from an endpoint that has only ever timed out."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0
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
    return max(min(_LONGEST_PAUSE, _FIRST_PAUSE * 1.5 ** min(failures - 1, 30)), asked or 0)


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
