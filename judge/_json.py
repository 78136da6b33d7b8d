"""JSON for our own files: orjson for speed, the standard library for the few values it refuses."""

import json
from typing import Any

import orjson

Json = dict[str, Any]


def dumps(value: Any) -> bytes:
    """One line of UTF-8, keys in their given order."""
    try:
        return orjson.dumps(value)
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
