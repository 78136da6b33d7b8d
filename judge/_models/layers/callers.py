"""Drops the requests of a caller that has gone, but for those already sent, whose replies are paid for."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import Any

from judge._core import Model, Reply, Request


@dataclass
class Caller:
    """Whoever waits for a task's work."""

    task: asyncio.Task[Any]
    has_gone: bool = False
    sent: int = 0
    """Its requests that are on their way."""

    def leave(self) -> None:
        """Ends the task, as soon as none is."""
        self.has_gone = True
        if not self.sent:
            self.task.get_loop().call_soon(self.task.cancel)  # the last reply is cached first


class Wanted:
    """The last layer before a request is sent. `callers` are by their `session`."""

    def __init__(self, inner: Model, callers: dict[str, Caller]) -> None:
        self._inner, self._callers = inner, callers

    async def __call__(self, request: Request) -> Reply:
        if (caller := self._callers.get(request.session or "")) is None:
            return await self._inner(request)
        if caller.has_gone:
            raise asyncio.CancelledError
        caller.sent += 1
        try:
            return await self._inner(request)
        finally:
            caller.sent -= 1
            if caller.has_gone:
                caller.leave()
