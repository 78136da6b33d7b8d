"""Progress on stderr, for runs that take a while: a bar on a terminal, an occasional line elsewhere."""

from __future__ import annotations

import sys
import threading
import time
from typing import Self

from judge._core import log

_QUIET = 1.0
"""Seconds before a bar appears."""
_BETWEEN_LINES = 30.0


class Progress:
    """Counting is two additions; a thread does the drawing."""

    def __init__(self, verb: str, total: int) -> None:
        self._verb, self._total = verb, total
        self._done = self._failed = 0
        self._over = threading.Event()
        terminal = sys.stderr is not None and sys.stderr.isatty()
        self._thread = threading.Thread(target=self._bar if terminal else self._lines, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def advance(self, failed: bool = False) -> None:
        self._done += 1
        self._failed += failed

    def _lines(self) -> None:
        started = time.monotonic()
        while not self._over.wait(_BETWEEN_LINES):
            seconds = time.monotonic() - started
            log.info(
                f"{self._verb}: {self._done:,} of {self._total:,} in {seconds:.0f} s, {self._failed:,} failed"
            )

    def _bar(self) -> None:
        if self._over.wait(_QUIET):
            return
        from rich import progress
        from rich.console import Console

        columns = (progress.BarColumn(), progress.MofNCompleteColumn(), "{task.fields[failed]} failed")
        with progress.Progress(
            *(self._verb, *columns, progress.TimeRemainingColumn()),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task("", total=self._total, failed=0)
            while not self._over.wait(0.25):
                bar.update(task, completed=self._done, failed=self._failed, refresh=True)
