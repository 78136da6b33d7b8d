"""JSON for our own files: orjson for speed, the standard library for the few values it refuses."""

import json
import re
from typing import Any

import orjson

Json = dict[str, Any]

_LONG_INTEGER = re.compile(rb"[:,\[]-?[0-9]{19}")


def dumps(value: Any) -> bytes:
    """One line of UTF-8, keys in their given order."""
    try:
        # orjson's own result keeps its whole buffer: 4 KB at least, and 33 MB for a request with a 2 MB image.
        return memoryview(orjson.dumps(value)).tobytes()
    except TypeError:  # a lone surrogate, or an integer past 64 bits
        return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def pretty(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode(
        "utf-8", "replace"
    )


def loads(data: bytes | str) -> Any:
    """Raises ValueError for anything that is not JSON."""
    try:
        return orjson.loads(data)
    except ValueError:
        return json.loads(data)


def loads_exact(line: bytes) -> Any:
    """For a line that holds users' values: orjson would read an integer past 64 bits as a float."""
    return json.loads(line) if _LONG_INTEGER.search(line) else loads(line)
