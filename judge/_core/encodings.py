"""Turns bytes into text: by the encoding that is named, else by a byte-order mark, else as UTF-8."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from judge._core.errors import InputError, arg

_CHUNK = 1 << 20


def decode(data: bytes, name: str) -> str:
    """The text of a small file whose encoding the user cannot name, such as a rubric. Raises InputError."""
    with opened_as_text(io.BytesIO(data), name, way_out="save it as UTF-8") as text:
        return text.read()


@contextmanager
def opened_as_text(
    stream: IO[bytes], name: str, encoding: str | None = None, way_out: str = ""
) -> Iterator[IO[str]]:
    """A seekable stream as text. Bytes that do not fit raise InputError, which names their line.

    Args:
        stream: It stays open.
        name: What messages call it.
        encoding: The one that the user named, if any.
        way_out: For a file in another encoding, if the user cannot name one.
    """
    stream.seek(0)
    start = stream.read(_CHUNK)
    codec = json.detect_encoding(start) if encoding is None else _checked(encoding, start, name)
    stream.seek(0)
    text = io.TextIOWrapper(stream, codec, newline="")
    try:
        yield text
    except UnicodeError:
        way_out = (
            way_out or f"name it, as in {arg('encoding', 'cp1252')} for Western text from Excel on Windows"
        )
        raise InputError(
            f"{name}, line {_first_bad_line(stream, codec)}: not valid {codec.removesuffix('-sig').upper()}. If that "
            f"line is damaged or cut off, mend it. If the file is in another encoding, {way_out}."
        ) from None
    finally:
        with suppress(ValueError):
            text.detach()


def _checked(encoding: str, start: bytes, name: str) -> str:
    given = arg("encoding", encoding)
    try:
        "a".encode(encoding)  # unlike codecs.lookup, this also refuses codecs that are not for text
    except (LookupError, ValueError):
        raise InputError(
            f"{name}: {given} names no known encoding. Give one such as cp1252 or gb18030."
        ) from None
    if codecs.lookup(encoding).name.startswith("utf-8"):
        return "utf-8-sig"
    with suppress(UnicodeDecodeError):
        if not codecs.getincrementaldecoder("utf-8")().decode(start).isascii():
            raise InputError(
                f"{name} is UTF-8, which {given} would garble. Save every file as UTF-8, and leave it out."
            )
    return encoding


def _first_bad_line(stream: IO[bytes], codec: str) -> int:
    stream.seek(0)
    line = 1
    with suppress(UnicodeError):
        for text in codecs.iterdecode(iter(lambda: stream.readline(_CHUNK), b""), codec):
            line += text.count("\n")
    return line
