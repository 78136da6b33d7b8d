"""Progress on stderr, for runs that take a while: a bar on a terminal, an occasional line elsewhere."""

from __future__ import annotations

import sys
import threading
import time
from typing import TYPE_CHECKING, Self

from judge._core import log

if TYPE_CHECKING:
    import rich.progress


class Progress:
    """Counts finished items within a `with` block. A short run shows nothing, and does not import rich.

    Args:
        verb: What is being done, such as "Judging".
        total: How many items there are.
        quiet: Seconds before a terminal gets its bar.
        between_lines: Seconds between lines, where stderr is no terminal.
    """

    def __init__(self, verb: str, total: int, *, quiet: float = 1.0, between_lines: float = 30.0) -> None:
        self._verb, self.total = verb, total
        self._done = self._failed = 0
        self._bar: rich.progress.Progress | None = None
        self._over = threading.Event()
        if sys.stderr is not None and sys.stderr.isatty():
            self._waiter = threading.Thread(target=self._start_bar, args=[quiet], daemon=True)
        else:
            self._waiter = threading.Thread(target=self._log_lines, args=[between_lines], daemon=True)

    def __enter__(self) -> Self:
        self._waiter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._waiter.join()
        if self._bar is not None:
            self._bar.stop()

    def advance(self, failed: int = 0, done: int = 1) -> None:
        """Counts more items as done, of which so many have `failed`."""
        self._done = min(self.total, self._done + done)
        self._failed += failed
        if self._bar is not None:
            self._update(self._bar)

    def _update(self, bar: rich.progress.Progress) -> None:
        bar.update(bar.task_ids[0], completed=self._done, failed=self._failed)

    def _start_bar(self, quiet: float) -> None:
        if self._over.wait(quiet):
            return
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            self._verb,
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            "{task.fields[failed]} failed",
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            refresh_per_second=4,
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("", total=self.total, completed=self._done, failed=self._failed)
        self._bar = bar
        self._update(bar)
        bar.start()

    def _log_lines(self, interval: float) -> None:
        started = time.monotonic()
        while not self._over.wait(interval):
            seconds = time.monotonic() - started
            log.info(
                f"{self._verb}: {self._done:,} of {self.total:,} in {seconds:.0f} s, {self._failed:,} failed"
            )
