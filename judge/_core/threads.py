"""Threads for the user's own code, which may never return."""

from __future__ import annotations

import os
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

_Calls = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class Threads:
    """Unlike an executor's, they do not keep the program from ending. A fork or a copy starts its own.

    Args:
        most: How many calls may run at once.
        name: Of each thread.
    """

    def __init__(self, most: int, name: str) -> None:
        self._most, self._name = most, name
        self._by_process: dict[int, tuple[_Calls, threading.Semaphore, threading.Semaphore]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, (self._most, self._name)

    def submit(self, function: Callable[[], Any]) -> Future[Any]:
        """Calls it once a thread is free."""
        if (process := os.getpid()) not in self._by_process:
            fresh = _Calls(), threading.Semaphore(0), threading.Semaphore(self._most)
            weakref.finalize(self, self._by_process.setdefault(process, fresh)[0].put, None)
        calls, idle, unstarted = self._by_process[process]
        outcome: Future[Any] = Future()
        calls.put((function, outcome))
        if not idle.acquire(blocking=False) and unstarted.acquire(blocking=False):
            threading.Thread(target=_serve, args=(calls, idle), name=self._name, daemon=True).start()
        return outcome


def _serve(calls: _Calls, idle: threading.Semaphore) -> None:
    while call := calls.get():
        _run(*call)
        del call
        idle.release()
    calls.put(None)  # for the next thread


def _run(function: Callable[[], Any], outcome: Future[Any]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)
