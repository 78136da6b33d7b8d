"""What the shell sees besides results: exit codes, notes on stderr, and streams that take any text."""

from __future__ import annotations

import errno
import io
import logging
import os
import stat
import sys
from typing import Any, TextIO

from judge._core import log
from judge._core.errors import printable
from judge._core.text import cost_line
from judge._json import Json

DONE, SOME_FAILED, BAD_INPUT, STOPPED, MISSED, INTERRUPTED = 0, 1, 2, 3, 4, 130


def say(text: str) -> None:
    """To stderr: everything that is not a result."""
    print(printable(text, lines=True), file=sys.stderr, flush=True)


def say_cost(cost: Json | None, whose: str = "") -> None:
    """What was paid and saved, if a model was asked."""
    if line := cost and cost_line(cost):
        say(f"{whose} {line}".lstrip())


def done(failed: int) -> int:
    """The exit code of a command that has run to its end."""
    return SOME_FAILED if failed else DONE


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_notes() -> None:
    """Sends the library's notes and warnings to stderr."""
    log.setLevel(logging.INFO)
    log.propagate = False
    log.handlers = [_Notes()]


class _Pipe(io.FileIO):
    """Once `head` has read enough, the rest is dropped. The command still finishes, with its own exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows says the second
                raise
            return len(data)


def forgiving(stream: TextIO) -> TextIO:
    """The stream, made to take any text and to outlive its reader."""
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="replace", encoding=None if stream.isatty() else "utf-8")
    if stream.isatty() or stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, "utf-8", "replace", line_buffering=True)
