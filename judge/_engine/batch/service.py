"""Calls to a provider's Files and Batches APIs. Only the creation of a batch is never simply retried."""

from __future__ import annotations

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import IO, Any, TypeVar, cast

import tenacity

from judge._core import InputError, Stopped, arg
from judge._json import Json, loads
from judge._models.halt import Halt
from judge._models.layers import retry
from judge._models.openai.address import Address
from judge._models.openai.connection import Connection, connection_fault
from judge._models.openai.faults import Denied, Fault, Rejected, Transient, classify

T = TypeVar("T")

CHAT = "/v1/chat/completions"
_TRIES = 7
"""For a service that has never answered, or that denies access."""
_TIMEOUT = 600.0
"""Seconds for one call, which may move 200 MB."""
_MOST_LISTED = 5000
OVER_QUEUE = "token_limit"
"""In the code of an error about the limit on queued tokens."""


class Gone(Exception):
    """The provider has no such route, batch or file."""


class QueueFull(Exception):
    """A batch was refused, since its tokens do not fit into the provider's queue."""


def _fault_of(tries: tenacity.RetryCallState) -> Fault:
    assert tries.outcome
    return cast(Fault, tries.outcome.exception())


class BatchService:
    """Once it has answered, its outages are waited out for up to `outage_wait` seconds."""

    def __init__(self, connection: Connection, address: Address, halt: Halt, outage_wait: float) -> None:
        self._client, self._address = connection.client, address
        self._halt, self._outage_wait, self._answered = halt, outage_wait, False
        self.where = f"The Batch API at {address.shown}"

    async def _once(self, call: Callable[[], Awaitable[T]]) -> T:
        import openai

        try:
            async with asyncio.timeout(_TIMEOUT):
                return await call()
        except openai.APIStatusError as error:
            if error.status_code in (404, 405, 501):
                raise Gone from None
            text = self._address.redact(error.response.text)
            if error.status_code == 400 and OVER_QUEUE in text:
                raise QueueFull(text[:300]) from None
            fault = classify(error.status_code, error.response.headers, text, self.where)
        except (openai.APIError, TimeoutError, ConnectionError, ValueError) as error:
            fault = connection_fault(error, _TIMEOUT)
        raise Stopped(f"{self.where} refuses ({fault.message}).") if isinstance(fault, Rejected) else fault

    async def _confirmed(self, call: Callable[[], Awaitable[T]]) -> T:
        """A proxy says 404 for a server that is down. So Gone counts only between two listings that work."""
        for _ in range(2):
            try:
                return await self._once(call)
            except Gone:
                if not self._answered:
                    raise
            try:
                await self._once(self._list)
            except Gone:
                raise Transient("not found") from None
        raise Gone

    def _is_waited_out(self, fault: Fault) -> bool:
        return self._answered and not (isinstance(fault, Denied) and fault.lasting)

    def _gives_up(self, tries: tenacity.RetryCallState) -> bool:
        in_time = (tries.seconds_since_start or 0) < self._outage_wait
        return tries.attempt_number >= _TRIES and not (in_time and self._is_waited_out(_fault_of(tries)))

    async def _patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        paused_at = None

        def say_paused(tries: tenacity.RetryCallState) -> None:
            nonlocal paused_at
            if tries.attempt_number == retry.BY_CHANCE + 1 and self._is_waited_out(_fault_of(tries)):
                paused_at = tries.start_time
                retry.say_paused(self.where, _fault_of(tries), self._outage_wait)

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((Transient, Denied)),
            stop=self._gives_up,
            wait=lambda tries: retry.pause_after(tries.attempt_number, _fault_of(tries)),
            before_sleep=say_paused,
            sleep=self._halt.sleep,
            reraise=True,
        )
        try:
            answer: T = await retrying(self._confirmed, call)
        except (Transient, Denied) as fault:
            said = (
                str(fault)
                if isinstance(fault, Denied)
                else f"{self.where} does not answer ({fault.message})."
            )
            raise Stopped(
                said + retry.waited_in_vain(self._outage_wait) * self._is_waited_out(fault)
            ) from None
        if paused_at:
            retry.say_resumed(self.where, time.monotonic() - paused_at)
        self._answered = True
        return answer

    def _holding(self, field: str, content: bytes) -> Json:
        """The object in a response. One that lacks the field is from a gateway, or from no Batch API at all."""
        found = loads(content) if content.lstrip()[:1] == b"{" else {}
        if field in found:
            return dict(found)
        raise Transient(f"HTTP 200 without `{field}`") if self._answered else Gone

    async def _get(self, path: str, field: str, **params: Any) -> Json:
        return self._holding(field, await self._client.get(path, cast_to=bytes, options={"params": params}))

    async def _list(self, limit: int = 1, **after: Any) -> Json:
        return await self._get("/batches", "data", limit=limit, **after)

    def _unsupported(self) -> InputError:
        return InputError(f"{self._address.shown} has no Batch API. Leave out {arg('batch')}.")

    async def check(self) -> None:
        """Returns once the service answers."""
        try:
            await self._patiently(self._list)
        except Gone:
            raise self._unsupported() from None

    async def upload(self, file: IO[bytes]) -> str:
        """Gives the file's id, once the provider is ready to make a batch of it."""

        async def send() -> Json:
            file.seek(0)
            files = self._client.files.with_raw_response
            response = await files.create(file=("judge.jsonl", file), purpose="batch")
            return self._holding("id", response.content)

        try:
            state, began = await self._patiently(send), time.monotonic()
            while state.get("status") in ("pending", "running") and time.monotonic() - began < _TIMEOUT:
                await self._halt.sleep(min(10, 0.5 + (time.monotonic() - began) / 4))
                state = await self._patiently(partial(self._get, f"/files/{state['id']}", "id"))
            return str(state["id"])
        except Gone:
            raise self._unsupported() from None

    async def delete(self, file_id: str) -> bool:
        """False if the provider keeps the file."""
        try:
            await self._once(lambda: self._client.delete(f"/files/{file_id}", cast_to=bytes))
        except (Gone, Transient, Stopped):
            return False
        return True

    async def create(self, file_id: str) -> str:
        """After a fault the batch may exist all the same, so each further try looks for it first."""
        tried = False

        async def create() -> str:
            nonlocal tried
            if tried and (found := await self._find(file_id)):
                return found
            tried = True
            body = {"input_file_id": file_id, "endpoint": CHAT, "completion_window": "24h"}
            return str(
                self._holding("id", await self._client.post("/batches", cast_to=bytes, body=body))["id"]
            )

        try:
            return await self._patiently(create)
        except Gone:
            raise self._unsupported() from None

    async def find(self, file_id: str) -> str | None:
        """The batch that was made from this file, if any. The list has the newest first."""
        return await self._patiently(lambda: self._find(file_id))

    async def _find(self, file_id: str) -> str | None:
        after: Json = {}
        for _ in range(_MOST_LISTED // 100):
            page = await self._list(100, **after)
            batches = page.get("data") or []
            for batch in batches:
                if batch.get("input_file_id") == file_id:
                    return str(batch["id"])
            if not (batches and page.get("has_more")):
                break
            after = {"after": batches[-1]["id"]}
        return None

    async def state(self, batch_id: str) -> Json:
        return await self._patiently(lambda: self._get(f"/batches/{batch_id}", "status"))

    async def lines(self, file_id: str) -> AsyncIterator[bytes]:
        """A file's lines, by way of the disk: it is large, and a download may have to start again."""
        with tempfile.TemporaryFile() as spool:

            async def download() -> None:
                import httpx2

                spool.seek(0)
                spool.truncate()
                try:
                    async with self._client.files.with_streaming_response.content(file_id) as response:
                        async for chunk in response.iter_bytes():
                            spool.write(chunk)
                except httpx2.HTTPError as error:
                    raise connection_fault(error, _TIMEOUT) from None

            await self._patiently(download)
            spool.seek(0)
            for line in spool:
                yield line
