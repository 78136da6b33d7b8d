"""Opens a path or standard input, in the form that the user has named, as bytes to read more than once and as lines."""

import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from judge._core import InputError
from judge._records import limits

STDIN = "-"
_CHUNK = 1 << 20


def describe(name: str) -> str:
    return "standard input" if name == STDIN else name


def check_exists(name: str) -> None:
    if name == STDIN:
        return
    if name.startswith(("http://", "https://")):
        raise InputError(f"{name} is a URL. Download the file and give its path.")
    try:
        path = Path(name).expanduser()
        if path.is_dir():
            raise InputError(f"{name} is a folder. Name the files in it, such as {Path(name, '*.jsonl')}")
        if not path.exists():
            raise InputError(f"{name}: there is no such file.")
    except (OSError, RuntimeError) as error:
        raise InputError(f"{name[:200]} cannot be read: {getattr(error, 'strerror', error)}.") from None


@contextmanager
def open_bytes(name: str) -> Iterator[IO[bytes]]:
    """The content, seekable and with any gzip undone. A failure to read it becomes an InputError."""
    if name == STDIN and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("`-` reads standard input, but nothing is piped in. Name a file instead.")
    try:
        with ExitStack() as stack:
            stream: IO[bytes]
            stream = (
                sys.stdin.buffer if name == STDIN else stack.enter_context(Path(name).expanduser().open("rb"))
            )
            if name == STDIN or not stream.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                stream = copy
            if head(stream, 2) == b"\x1f\x8b":
                stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb")))
            yield stream
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{describe(name)} is a damaged or cut-off gzip file ({error}).") from None
    except OSError as error:
        raise InputError(f"{describe(name)} cannot be read: {error.strerror or error}.") from None


def head(stream: IO[bytes], size: int) -> bytes:
    """The first bytes. Leaves the stream at its start."""
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def check_lines(stream: IO[bytes], name: str) -> None:
    """Refuses an endless line or document without holding it. A gzipped file may be a thousand times its size."""
    if not isinstance(stream, gzip.GzipFile) and stream.seek(0, os.SEEK_END) <= limits.MAX_RECORD:
        return
    start = head(stream, _CHUNK).removeprefix(b"\xef\xbb\xbf").lstrip()
    is_named_lines = name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    has_object_line = b"}\n{" in start.replace(b"\r", b"")
    if start.startswith(b"[") or (start.startswith(b"{") and not is_named_lines and not has_object_line):
        if stream.seek(0, os.SEEK_END) > limits.MAX_DOCUMENT:
            raise InputError(f"{name}: {limits.DOCUMENT_TOO_LARGE}.")
    elif line := first_endless(stream, b"\n\r"):
        raise InputError(f"{name}, line {line}: {limits.RECORD_TOO_LARGE}.")


def first_endless(stream: IO[bytes], ends: bytes) -> int | None:
    """The line in which none of these bytes comes for longer than a record may be, if there is one."""
    number, length = 1, 0
    while chunk := stream.read(_CHUNK):
        end = max(map(chunk.rfind, ends))
        length = length + len(chunk) if end < 0 else len(chunk) - end - 1
        number += chunk.count(b"\n")
        if length > limits.MAX_RECORD:
            return number
    return None


def lines(text: IO[str], name: str) -> Iterator[str]:
    """Every line from the start, refusing an endless one before it is all in memory."""
    text.seek(0)
    number = 0
    while line := text.readline(limits.MAX_RECORD + 1):
        number += 1
        if len(line) > limits.MAX_RECORD:
            raise InputError(f"{name}, line {number}: {limits.RECORD_TOO_LARGE}.")
        if line != "\x1a":  # how DOS tools end a file
            yield line


@dataclass(frozen=True, slots=True)
class ReadOptions:
    columns: Sequence[str] = ()
    """Those of a file that does not name them. With them, a folder stands for its `.txt` files."""
    no_header: bool = False
    sheet: str | None = None
    """The sheet of a workbook, or the path to a list in a JSON file."""
    paths: Sequence[str] = ()
    """What the map names. It tells which list of a JSON file is meant, and that a table has no header."""
    text_column: str = "response"
    """What the texts are called in a JSON object of the form `{id: text}`."""
    has_ids: bool = False
    """Whether the file is known to have ids, as both sides of a join are."""


PLAIN = ReadOptions()
