"""Standard output and error that take any text, and outlive their reader."""

from __future__ import annotations

import io
from typing import Any, TextIO


class _Pipe(io.FileIO):
    """Once `head` has read enough, the rest is dropped. The command still finishes, with its own exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def forgiving(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="replace", encoding=None if stream.isatty() else "utf-8")
    if stream.isatty() or stream.seekable():
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, "utf-8", "replace", line_buffering=True)
