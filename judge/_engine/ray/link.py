"""Calls between the driver and a worker, both ways. They travel in bundles, since a Ray call costs far more."""

from __future__ import annotations

import asyncio
import itertools
import pickle
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from types import CoroutineType
from typing import Any, NamedTuple

from judge._core import JudgeError, RecordError
from judge._models.halt import Halted
from judge._models.openai.faults import Rejected, Transient

_GLANCE, _LONGEST_WAIT = 0.002, 0.06
"""Seconds after which a worker looks again whether it is busy, and for which it holds a message back at most."""
_SETTLING = 3
"""Turns of the loop in which the driver's layers answer a bundle."""


class WorkerDied(Exception):
    """The call was lost with its worker, perhaps half done."""


class Raised(NamedTuple):
    """An exception, in a form that can be unpickled whatever its constructor takes."""

    kind: type[Exception]
    args: tuple[Any, ...]
    attributes: dict[str, Any]

    @classmethod
    def of(cls, error: Exception) -> Raised:
        if isinstance(error, JudgeError | RecordError | Halted | Transient | Rejected):
            return cls(type(error), error.args, vars(error))
        return cls(RuntimeError, ("".join(traceback.format_exception(error)),), {})

    def error(self) -> Exception:
        error = self.kind.__new__(self.kind, *self.args)
        vars(error).update(self.attributes)
        return error


class Link:
    """One end. The other end calls the methods of `served`, and may get the answers in any order."""

    def __init__(self, served: object, full: int = 0) -> None:
        """A worker's bundle goes at once when it has `full` messages."""
        self._served, self._full = served, full
        self.linger = 0.0
        """Seconds that a worker's messages wait for others, even if it is idle."""
        self._first_posted = 0.0
        self._outbox: list[tuple[int, str | None, Any]] = []
        """A call's number, method and arguments; or its number, None and its outcome."""
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._changed = asyncio.Event()
        self._exchanges = 0
        self.tasks: set[asyncio.Task[None]] = set()
        """The other end's calls that are being answered."""
        self.closed = False

    def call(self, method: str, *arguments: Any) -> asyncio.Future[Any]:
        """The answer may be WorkerDied."""
        if self.closed:
            raise WorkerDied
        number = next(self._numbers)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        self._post(number, method, arguments)
        return answer

    def tell(self, method: str, *arguments: Any) -> None:
        """A call that gets no answer."""
        self._post(0, method, arguments)

    def close(self) -> None:
        self.closed = True
        self._changed.set()
        waiting, self._waiting = self._waiting, {}
        for answer in waiting.values():
            if not answer.done():
                answer.set_exception(WorkerDied())

    async def drive(self, exchange: Callable[[bytes], Awaitable[bytes]], interval: float) -> None:
        """On the driver: calls the worker's `exchange` at most once an interval, until that raises.

        One call is always open, so that the worker can speak at any time.
        """

        async def once(bundle: bytes) -> None:
            self._receive(await exchange(bundle))
            self._exchanges -= 1
            self._changed.set()

        try:
            async with asyncio.TaskGroup() as group:
                while True:
                    while self._exchanges and not self._outbox:
                        self._changed.clear()
                        await self._changed.wait()
                    for _ in range(_SETTLING):
                        await asyncio.sleep(0)
                    self._exchanges += 1
                    group.create_task(once(self._take()))
                    await asyncio.sleep(interval)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def exchange(self, bundle: bytes) -> bytes:
        """On the worker: returns once there is something to say, or a later call is there to carry it."""
        self._exchanges = mine = self._exchanges + 1
        self._receive(bundle)
        self._changed.set()
        while mine == self._exchanges and not (self._outbox or self.closed):
            self._changed.clear()
            await self._changed.wait()
        await self._fill(mine)
        return self._take() if mine == self._exchanges else b""

    async def _fill(self, exchange: int) -> None:
        """A busy worker loses nothing by waiting for a larger bundle."""
        is_busy = True
        while exchange == self._exchanges and 0 < len(self._outbox) < self._full:
            waited = time.monotonic() - self._first_posted
            if waited >= _LONGEST_WAIT or not (is_busy or waited < self.linger):
                return
            worked = time.thread_time()
            await asyncio.sleep(_GLANCE)
            is_busy = time.thread_time() - worked > _GLANCE / 4

    def _post(self, number: int, method: str | None, content: Any) -> None:
        if not self.closed:
            if not self._outbox:
                self._first_posted = time.monotonic()
                self._changed.set()
            self._outbox.append((number, method, content))

    def _take(self) -> bytes:
        messages, self._outbox = self._outbox, []
        return pickle.dumps(messages, pickle.HIGHEST_PROTOCOL)

    def _receive(self, bundle: bytes) -> None:
        for number, method, content in pickle.loads(bundle) if bundle else ():
            if method is None:
                self._resolve(number, content)
            elif number:
                self._answer(number, getattr(self._served, method), content)
            else:
                getattr(self._served, method)(*content)

    def _resolve(self, number: int, outcome: Any) -> None:
        answer = self._waiting.pop(number, None)
        if answer is None or answer.cancelled():
            return
        if isinstance(outcome, Raised):
            answer.set_exception(outcome.error())
        else:
            answer.set_result(outcome)

    def _answer(self, number: int, method: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            outcome = method(*arguments)
        except Exception as error:
            outcome = Raised.of(error)
        if isinstance(outcome, CoroutineType):
            task = asyncio.create_task(self._answer_later(number, outcome))
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)
        else:
            self._post(number, None, outcome)

    async def _answer_later(self, number: int, work: Coroutine[Any, Any, Any]) -> None:
        try:
            outcome = await work
        except Exception as error:
            outcome = Raised.of(error)
        self._post(number, None, outcome)
