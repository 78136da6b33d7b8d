"""Batches: passes over the records, each with a round of batches, until every request has been answered."""

from __future__ import annotations

import asyncio
import contextlib
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial
from typing import IO

from judge._core import Deferred, InputError, Model, Prompt, Reply, Request, Stopped, arg, log
from judge._engine.batch.journal import Entry, Journal
from judge._engine.batch.service import CHAT, OVER_QUEUE, BatchService, Gone, QueueFull
from judge._engine.executor import Executor
from judge._engine.models import Models
from judge._json import Json, dumps, loads
from judge._models.config import JudgeConfig
from judge._models.layers.budget import Budget, Ledger, fault_cost
from judge._models.openai.adapting import Adapting
from judge._models.openai.connection import Response
from judge._models.openai.endpoint import Endpoint
from judge._models.openai.faults import Denied, Rejected, Transient
from judge._models.prices import BATCH, Price, asked_tier, most_tokens
from judge._models.spec import ModelSpec, is_cached

MOST_REQUESTS, MOST_BYTES = 50_000, 195_000_000
_SUBMISSIONS = 4
"""How often a request that meets a passing fault is submitted."""
_DENIALS = 2
"""And one that is denied, or not found."""
_DOWNLOADS = 3
"""How often an output is downloaded, if lines of it are missing."""
_ENDED = ("completed", "failed", "expired", "cancelled")
_SETTLING = 1.0
"""Seconds for a batch that was being created at the moment of a kill to show in the provider's list."""


class Batched:
    """For one model. `keep` stores a reply. With a `budget`, a round holds only what the cap allows."""

    def __init__(
        self,
        label: str,
        endpoint: Endpoint,
        service: BatchService,
        journal: Journal,
        keep: Callable[[Reply], None],
        ledger: Ledger,
        budget: tuple[Budget, Price] | None,
    ) -> None:
        self._endpoint, self._service, self._journal = endpoint, service, journal
        self._label, self._keep, self._ledger, self._budget = label, keep, ledger, budget
        self._has_succeeded = False
        self._part: tuple[Entry, IO[bytes]] | None = None
        self._most, self._one_at_a_time = MOST_REQUESTS, False
        self._submitted: dict[int, Entry] = {}
        """By the hash of a request's key."""
        self._versions: dict[Entry, int] = {}
        self._faults: dict[str, tuple[Response, int]] = {}
        self._passing: Counter[str] = Counter()
        self.awaited: dict[Entry, Json] = {}
        """The batches that this run needs, each with its last known state."""
        self.unaffordable: Stopped | None = None
        self.outcomes = 0
        self.has_more = False
        """Whether requests of this round were turned away, and wait for the next."""

    async def start(self) -> None:
        """Raises InputError if there is no Batch API."""
        await self._service.check()

    async def find_submitted(self) -> None:
        """Finds the batches of other runs, also one whose id was never noted. The journal must be locked."""
        known = {entry.name for entry in self._submitted.values()}
        for entry in self._journal.entries(self._endpoint.host, self._label):
            if entry.name in known:
                continue
            if entry.batch_id is None and entry.file_id:
                await asyncio.sleep(_SETTLING)
                entry.batch_id = await self._service.find(entry.file_id)
            if entry.batch_id is None:
                self._journal.strike(entry)
                if entry.file_id:
                    await self._service.delete(entry.file_id)
            else:
                self._submitted |= dict.fromkeys(map(hash, entry.keys), entry)

    def is_submitted(self, request: Request) -> bool:
        return hash(request.key) in self._submitted

    async def __call__(self, request: Request) -> Reply:
        """Raises Rejected if the request fails alone, and Denied if no batch has shown that others succeed."""
        key = request.key
        if key in self._faults:  # read only now, since telling what a fault means takes the request
            try:
                return self._endpoint.read(request, *self._faults.pop(key))
            except (Transient, Denied) as fault:
                self._passing[key] += 1
                if self._passing[key] >= (_DENIALS if isinstance(fault, Denied) else _SUBMISSIONS):
                    if isinstance(fault, Denied) and not self._has_succeeded:
                        raise
                    raise Rejected(fault.message, True, self._endpoint.dialect.version) from None
        if entry := self._submitted.get(hash(key)):
            if entry.batch_id and entry not in self.awaited:
                log.info("Picking up batch %s (%s requests).", entry.batch_id, f"{len(entry.keys):,}")
                self.awaited[entry] = {}
                if self._budget:
                    self._budget[0].hold(entry.most_cost, anyway=True)
        else:
            await self._add(request)
        raise Deferred

    async def _add(self, request: Request) -> None:
        head = {"custom_id": request.key.replace("/", "-"), "method": "POST", "url": CHAT}
        line = dumps(head)[:-1] + b',"body":' + self._endpoint.body(request) + b"}\n"
        full = None
        if self._part and (
            len(self._part[0].keys) >= self._most or self._part[1].tell() + len(line) > MOST_BYTES
        ):
            if self._one_at_a_time:
                return
            full, self._part = self._part, None
        most = self._budget[1].at_most(*most_tokens(request)) if self._budget else 0
        if self._budget and not self._budget[0].hold(most):
            self.unaffordable = self._budget[0].exhausted(most)
        else:
            self._part = self._part or (Entry(self._endpoint.host, request.model), tempfile.TemporaryFile())  # noqa: SIM115
            entry, file = self._part
            file.write(line)
            entry.keys.append(request.key)
            entry.most_cost += most
            entry.dropped = self._endpoint.dropped(request) or entry.dropped
            self._submitted[hash(request.key)] = entry
            self._versions.setdefault(entry, self._endpoint.dialect.version)
        if full:
            await self._submit(*full)

    async def flush(self) -> None:
        if self._part:
            part, self._part = self._part, None
            await self._submit(*part)

    async def _submit(self, entry: Entry, file: IO[bytes]) -> None:
        with file:
            entry.file_id = await self._service.upload(file)
        self._journal.note(entry)
        try:
            entry.batch_id = await self._service.create(entry.file_id)
        except QueueFull as refusal:
            self._journal.strike(entry)
            await self._forget(entry, 0.0, [entry.file_id])
            self._go_smaller(entry, str(refusal), alone=not self.awaited)
            return
        self.awaited[entry] = {}
        self._journal.note(entry)
        log.info("Submitted batch %s (%s requests).", entry.batch_id, f"{len(entry.keys):,}")

    async def poll(self) -> None:
        """Asks after each awaited batch, and reads those that have ended."""
        alone = len(self.awaited) == 1
        for entry in list(self.awaited):
            try:
                state = self.awaited[entry] = await self._service.state(str(entry.batch_id))
            except Gone:
                raise Stopped(
                    f"{self._service.where} does not know batch {entry.batch_id}. Use the key that submitted it, "
                    f"or delete {self._journal.path(entry)} to submit its requests again."
                ) from None
            if state.get("status") in _ENDED:
                await self._read(entry, state)
                self._judge_ending(entry, state, alone)
                self._versions.pop(entry, None)

    async def _read(self, entry: Entry, state: Json) -> None:
        cost, most = 0.0, entry.most_cost / len(entry.keys)
        async for row in self._whole_output(entry, state):
            outcome = self._outcome(entry, row)
            if isinstance(outcome, Reply):
                self._has_succeeded = True
                self._keep(outcome)
                if self._budget:
                    cost += self._budget[1].of(outcome.usage) if outcome.usage else most
            elif outcome:
                self._ledger.add_fault(self._label, BATCH, outcome)
                if self._budget:
                    cost += fault_cost(outcome, self._budget[1], most)
        # A run that is submitting may have missed these replies in the cache, and must still find their batch.
        async with self._journal.locked():
            self._journal.strike(entry)
        del self.awaited[entry]
        await self._forget(
            entry, cost, [entry.file_id, state.get("output_file_id"), state.get("error_file_id")]
        )

    async def _forget(self, entry: Entry, cost: float, files: Iterable[str | None]) -> None:
        """Ends a batch. Its files hold the user's records, so they do not stay with the provider."""
        if self._budget:
            self._budget[0].release(entry.most_cost, cost)
        for key in entry.keys:
            self._submitted.pop(hash(key), None)
        if kept := [file for file in files if file and not await self._service.delete(file)]:
            log.info("%s did not delete %s.", self._service.where, ", ".join(kept))

    async def _whole_output(self, entry: Entry, state: Json) -> AsyncIterator[Json]:
        """Each line once. Raises Stopped if lines stay missing, since submitting them again would pay twice."""
        files = [state[name] for name in ("output_file_id", "error_file_id") if state.get(name)]
        counts, unread = state.get("request_counts") or {}, set(entry.keys)
        expected = (counts.get("completed") or 0) + (counts.get("failed") or 0)
        if state["status"] == "completed":
            expected = expected or len(entry.keys)
        expected = min(len(entry.keys), max(expected, len(files)))
        for attempt in range(_DOWNLOADS):
            if attempt:
                await asyncio.sleep(attempt * _SETTLING)
                await self._service.check()  # in an outage, any web page may stand for a file
            for file_id in files:
                with contextlib.suppress(Gone):
                    async for line in self._service.lines(file_id):
                        with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
                            row = loads(line)
                            unread.remove(row["custom_id"].replace("-", "/"))
                            yield row
            is_read_elsewhere = not self._journal.path(entry).exists()  # by a run that shares the cache
            if len(entry.keys) - len(unread) >= expected or is_read_elsewhere:
                return
        raise Stopped(
            f"{self._service.where} gives {len(entry.keys) - len(unread):,} of the {expected:,} results of batch "
            f"{entry.batch_id}. Run the same command again later. If its files have been deleted, delete "
            f"{self._journal.path(entry)} to submit the missing requests again."
        )

    def _outcome(self, entry: Entry, row: Json) -> Reply | Transient | Rejected | None:
        """A line's reply, or its fault, which is also put aside. A request that expired is simply missing."""
        try:
            key, answer = row["custom_id"].replace("-", "/"), row.get("response")
            if not answer and "batch_" in str(row["error"].get("code")):
                return None
            status, body = (answer["status_code"], answer.get("body")) if answer else (500, None)
            if not body:  # Azure has its error beside the response, and the chat API's own error inside that
                inner = row["error"].get("message")
                body = inner if isinstance(inner, dict) else row
        except (ValueError, TypeError, KeyError, AttributeError):
            key, status = row["custom_id"].replace("-", "/"), 400
            body = {
                "error": f"the batch has a line that cannot be read: {dumps(row).decode(errors='replace'):.300}"
            }
        self.outcomes += 1
        digest, vote, attempt = key.split("/")
        request = Request(entry.model, Prompt(()), {}, digest, 0, int(vote), int(attempt))
        response: Response = status, {}, dumps(body)
        try:
            reply = self._endpoint.read(request, response, 0)
        except (Transient, Rejected, Stopped) as fault:
            self._faults[key] = response, self._versions.get(entry, -1)
            return None if isinstance(fault, Stopped) else fault
        reply.batch, reply.dropped = entry.batch_id, entry.dropped
        return reply

    def _judge_ending(self, entry: Entry, state: Json, alone: bool) -> None:
        name = f"Batch {entry.batch_id}"
        if state["status"] == "expired":
            log.info("%s expired. Its replies are kept, and the rest will be submitted again.", name)
        elif state["status"] == "cancelled":
            raise Stopped(
                f"{name} was cancelled. Its replies are kept; the rest is submitted again on the next run."
            )
        elif state["status"] == "failed":
            errors = (state.get("errors") or {}).get("data") or [{}]
            said = self._endpoint.address.redact(f"{errors[0].get('code')}: {errors[0].get('message')}")
            if OVER_QUEUE not in said:
                raise Stopped(f"{name} failed ({said}). Mend that, or leave out {arg('batch')}.")
            self._go_smaller(entry, said, alone)

    def _go_smaller(self, entry: Entry, said: str, alone: bool) -> None:
        """After a batch that was over the limit of queued tokens. If it was `alone`, it was too large by itself."""
        if alone and len(entry.keys) == 1:
            raise Stopped(
                f"A batch of one request was refused ({said}). Try later, or leave out {arg('batch')}."
            )
        self._one_at_a_time = self.has_more = True
        self._most = max(1, len(entry.keys) // 2) if alone else self._most
        self.outcomes += 1  # a smaller try is progress
        log.info("A batch was over the limit of queued tokens, so batches now go one at a time.")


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
