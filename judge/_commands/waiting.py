"""Runs a coroutine for a caller that is not async."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_main_task: list[asyncio.Task[Any]] = []
"""What the main thread is waiting for, if anything."""
_signalled = threading.Event()


def end_gently_on_signals() -> None:
    """Makes SIGTERM and SIGHUP act as one Ctrl-C, however often they come. For a command, not a library."""

    def interrupt(*_: object) -> None:
        if _signalled.is_set():
            return
        _signalled.set()
        if not _main_task:
            raise KeyboardInterrupt
        _main_task[0].get_loop().call_soon_threadsafe(_main_task[0].cancel)

    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(number, interrupt)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine to its end. Inside a running loop (Jupyter), it gets a loop in another thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_thread(work)
    try:
        return asyncio.run(_interruptible(work))()
    except asyncio.CancelledError:
        if _signalled.is_set():
            raise KeyboardInterrupt from None
        raise


async def _interruptible(work: Coroutine[Any, Any, T]) -> Callable[[], T]:
    """The result comes wrapped, since asyncio takes the `repr` of its task's, which for a run is all its tables."""
    task = asyncio.current_task()
    is_main = task is not None and threading.current_thread() is threading.main_thread()
    _main_task.extend([task] if task and is_main else [])
    try:
        result = await work
        return lambda: result
    finally:
        if is_main:
            _main_task.clear()


def _in_thread(work: Coroutine[Any, Any, T]) -> T:
    started: list[asyncio.Task[Any]] = []

    async def main() -> T:
        started.append(task := asyncio.create_task(work))
        return await task

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(asyncio.run, main())
        try:
            return outcome.result()
        except KeyboardInterrupt:
            for task in started:
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
