"""Batches: passes over the records until every request has been answered through a batch."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from judge._core import InputError, Model, Reply, Request, Stopped, arg, log
from judge._engine.batch.batched import Batched
from judge._engine.batch.service import BatchService
from judge._engine.executor import Executor
from judge._engine.models import Models
from judge._models.config import JudgeConfig
from judge._models.openai.adapting import Adapting
from judge._models.openai.faults import Denied, Rejected
from judge._models.prices import BATCH, asked_tier
from judge._models.spec import ModelSpec, is_cached
from judge._models.tokens import most_tokens

_FIRST_POLL, _LONGEST_POLL = 1.0, 60.0
_QUIET = 600.0
"""Seconds after which an unchanged state is reported again."""
_FRUITLESS = 3
"""Rounds in a row that may bring nothing."""


class _FirstLive:
    """Asks one request live, so that a wrong key, model or dialect shows in a second and not in a day."""

    def __init__(
        self, live: Model, batched: Batched, later: Model, affordable: Callable[[Request], bool]
    ) -> None:
        self._live, self._batched, self._later, self._affordable = live, batched, later, affordable
        self._started = self._probed = self._only_live = False
        self._turn = asyncio.Lock()

    async def __call__(self, request: Request) -> Reply:
        if not self._probed:
            async with self._turn:
                if not self._started:
                    await self._batched.start()
                    await self._batched.find_submitted()
                    self._started = True
                if not self._probed and not self._batched.is_submitted(request) and self._affordable(request):
                    reply = await self._live(request)
                    self._probed = True
                    if reply.error is None:  # a deployment for batches may refuse every live request
                        return reply
        try:
            return await self._later(request)
        except Rejected as refusal:
            return Reply(request.key, request.model, error=refusal.message)
        except Denied as denial:
            # Asked live, it fails alone while a probe is answered. If it succeeds, batches are what is denied.
            async with self._turn:
                if self._only_live:
                    raise Stopped(
                        f"{denial} It answers live requests, so leave out {arg('batch')}."
                    ) from None
                reply = await self._live(request)
                self._only_live = reply.error is None
                return reply


class BatchExecutor(Executor):
    """The judges go through batches. A fallback, which gets few requests, is asked live."""

    def __init__(self, models: Models, judges: JudgeConfig, session: str) -> None:
        super().__init__(models)
        self._session = session
        self._judges = [spec for spec in judges.models if spec.kind == "endpoint"]
        self._batched: list[Batched] = []
        self._preparing = False
        if judges.models and not self._judges:
            raise InputError(
                f"{arg('batch')} needs a model at an endpoint. Leave it out for one that runs here."
            )
        if models.config.cache is False or any(
            spec.kind == "function" and not is_cached(spec.name) for spec in judges.everyone
        ):
            raise InputError(
                f"{arg('batch')} works through the cache, so each judge's replies must be cached."
            )

    def below_cache(self, spec: ModelSpec) -> Model:
        live, models, journal = super().below_cache(spec), self.models, self.models.journal
        if spec not in self._judges or journal is None:
            return live
        address, price = models.address(spec), models.price_of(spec.label, BATCH)
        endpoint = models.endpoint(spec, self.post(address))
        service = BatchService(models.connection(address), address, models.halt, models.config.outage_wait)
        budget = (models.budget, price) if models.budget and price else None
        batched = Batched(
            spec.label, endpoint, service, journal, partial(self._keep, spec), models.ledger, budget
        )
        self._batched.append(batched)
        return _FirstLive(live, batched, Adapting(batched, endpoint.dialect), self._affordable)

    def _affordable(self, request: Request) -> bool:
        budget, price = self.models.budget, self.models.price_of(request.model, asked_tier(request))
        return not (budget and price) or budget.fits(price.at_most(*most_tokens(request)))

    def _keep(self, spec: ModelSpec, reply: Reply) -> None:
        own, reply.session = self.models.own(spec), self._session
        if own.put(reply, own.number()) is reply:
            self.models.ledger.add(reply, cached=False)

    def on_hit(self, reply: Reply) -> None:
        if not self._preparing and reply.session != self._session:
            super().on_hit(reply)

    async def prepare(self, one_pass: Callable[[], Awaitable[None]]) -> None:
        """Each pass defers what is not cached. Re-asks and later votes show only in the pass after."""
        if self.models.journal is None:  # a read-only cache: hits are used, and a miss stops the run
            return
        self._preparing, fruitless = True, 0
        while True:
            for batched in self._batched:
                batched.unaffordable, batched.outcomes, batched.has_more = None, 0, False
            await self._submit(one_pass)
            if not any(batched.awaited or batched.has_more for batched in self._batched):
                break
            await self._wait()
            fruitless = 0 if any(batched.outcomes for batched in self._batched) else fruitless + 1
            if fruitless >= _FRUITLESS:
                raise Stopped(
                    f"{_FRUITLESS} batches in a row ended without a reply. Try later, or without {arg('batch')}."
                )
        self._preparing = False
        for batched in self._batched:
            if batched.unaffordable:
                raise batched.unaffordable

    async def _submit(self, one_pass: Callable[[], Awaitable[None]]) -> None:
        """One run at a time, so that two with the same requests never both submit them."""
        journal = self.models.journal
        assert journal
        async with journal.locked():
            for batched in self._batched:
                await batched.find_submitted()
            await one_pass()
            for batched in self._batched:
                await batched.flush()

    async def _wait(self) -> None:
        if not any(batched.awaited for batched in self._batched):
            return
        log.info(
            "Waiting, for up to 24 hours. Ctrl-C leaves batches running, and the same command picks them up."
        )
        pause, said, said_at = _FIRST_POLL, "", 0.0
        while any(batched.awaited for batched in self._batched):
            await self.models.halt.sleep(pause)
            pause = min(_LONGEST_POLL, pause * 1.3)
            for batched in self._batched:
                await batched.poll()
            if (state := self._state()) and (state != said or time.monotonic() - said_at > _QUIET):
                log.info("%s", state)
                said, said_at = state, time.monotonic()

    def _state(self) -> str:
        awaited = [pair for batched in self._batched for pair in batched.awaited.items()]
        if not awaited:
            return ""
        counts = [state.get("request_counts") or {} for _, state in awaited]
        done, failed = (sum(count.get(key) or 0 for count in counts) for key in ("completed", "failed"))
        total = sum(len(entry.keys) for entry, _ in awaited)
        statuses = ", ".join(sorted({str(state.get("status")) for _, state in awaited}))
        return f"{len(awaited)} open ({statuses}): {done:,} of {total:,} answered, {failed:,} failed"
