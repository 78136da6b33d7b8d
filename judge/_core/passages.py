"""Divides a context into passages, the units of evidence: sentences of text, and the values of JSON.

Prompts number these passages, so a change here changes cache keys, and needs a new format.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judge._core.rows import Evidence
from judge._core.sentences import sentences

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]:,]|[^\s"{}\[\]:,]+')
_JSON_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.", re.DOTALL)
_SHORT = 80
"""Characters. A shorter text in JSON is one value, whatever its punctuation."""


@dataclass(frozen=True, slots=True)
class Passage:
    """A stretch of a chunk."""

    chunk: int
    start: int
    end: int
    text: str
    """For a value of JSON: the value alone, without quotes and escapes."""
    path: tuple[str | int, ...] = ()
    """For a value of JSON: the keys and list positions that lead to it."""

    @property
    def evidence(self) -> Evidence:
        return {"chunk": self.chunk, "start": self.start, "end": self.end}


def passages(chunks: Sequence[str]) -> list[Passage]:
    """In the order of the context."""
    found: list[Passage] = []
    for number, chunk in enumerate(chunks):
        if _is_json(chunk):
            found += _values(number, chunk)
        else:
            found += (Passage(number, start, end, chunk[start:end]) for start, end in sentences(chunk))
    return found


def _is_json(chunk: str) -> bool:
    try:
        return isinstance(json.loads(chunk), dict | list)
    except (ValueError, RecursionError):
        return False


def _values(number: int, chunk: str) -> Iterator[Passage]:
    """A value's stretch begins at its key. No JSON parser gives offsets, so this walks the tokens."""
    path: list[str | int] = []
    key_start: int | None = None
    expects_key = False
    for token in _JSON_TOKEN.finditer(chunk):
        match token[0]:
            case "{" | "[":
                expects_key, key_start = token[0] == "{", None
                path.append("" if expects_key else 0)
            case "}" | "]":
                path.pop()
            case ",":
                expects_key, key_start = isinstance(path[-1], str), None
                if isinstance(path[-1], int):
                    path[-1] += 1
            case ":":
                expects_key = False
            case key if expects_key:
                path[-1], key_start = json.loads(key), token.start()
            case value if value.startswith('"') and len(value) > _SHORT:
                yield from _sentences_of_value(number, token, tuple(path))
            case value:
                text = json.loads(value) if value.startswith('"') else value
                yield Passage(number, key_start or token.start(), token.end(), text, tuple(path))


def _sentences_of_value(number: int, token: re.Match[str], path: tuple[str | int, ...]) -> Iterator[Passage]:
    text = json.loads(token[0])
    characters = _JSON_CHARACTER.finditer(token.string, token.start() + 1, token.end())
    offsets = [character.start() for character in characters]
    for start, end in sentences(text):
        yield Passage(number, offsets[start], offsets[end], text[start:end], path)
