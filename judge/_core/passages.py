"""Divides a context into passages, the units of evidence: sentences of text, and the values of JSON.

Prompts number these passages, so a change here needs a new `sentences.READING`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from judge._core.rows import Evidence
from judge._core.sentences import Sentence, source_sentences

_STRING = r""" "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' """
_TOKEN = re.compile(rf"""{_STRING} | [{{}}\[\]:,] | [^\s"'{{}}\[\]:,]+""", re.VERBOSE)
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\x..|\\U.{8}|\\.|.", re.DOTALL)
_FROM_PYTHON = {"True": "true", "False": "false", "None": "null"}
_SHORT = 80
"""Characters. A shorter text in JSON is one value, whatever its punctuation."""


@dataclass(frozen=True, slots=True)
class Passage:
    """A stretch of a chunk."""

    chunk: int
    start: int
    end: int
    text: str
    """Without markup. For a value of JSON: the value alone, without quotes and escapes."""
    path: tuple[str | int, ...] = ()
    """For a value of JSON: the keys and list positions that lead to it."""
    lead_in: str = ""
    """For a sentence: its heading, and the words that introduce its list or table."""

    @property
    def evidence(self) -> Evidence:
        """Where it is, as a span points to it."""
        return {"chunk": self.chunk, "start": self.start, "end": self.end}


def passages(chunks: Sequence[str]) -> list[Passage]:
    """In the order of the context."""
    found: list[Passage] = []
    for number, chunk in enumerate(chunks):
        if _is_json(chunk):
            found += _values(number, chunk)
        else:
            found += (
                Passage(number, s.start, s.end, s.text, (), _lead_in(s)) for s in source_sentences(chunk)
            )
    return found


def _lead_in(sentence: Sentence) -> str:
    if sentence.lead_in.startswith(sentence.heading.rstrip(":")):
        return sentence.lead_in
    return f"{sentence.heading}: {sentence.lead_in}".removesuffix(": ")


def _is_json(chunk: str) -> bool:
    """Also as Python prints it, which is how many tools return it."""

    def as_json(token: re.Match[str]) -> str:
        return (
            json.dumps(_unquoted(token[0])) if token[0][0] in "\"'" else _FROM_PYTHON.get(token[0], token[0])
        )

    try:
        return chunk.lstrip().startswith(("{", "[")) and json.loads(_TOKEN.sub(as_json, chunk)) is not None
    except (ValueError, RecursionError):
        return False


def _unquoted(token: str) -> str:
    """One character for each that `_CHARACTER` finds between the quotes. Raises ValueError for a bad escape."""
    if token[0] not in "\"'":
        return _FROM_PYTHON.get(token, token)
    return "".join(map(_unescaped, _CHARACTER.findall(token[1:-1]))) if "\\" in token else token[1:-1]


def _unescaped(written: str) -> str:
    if written[:2] in ("\\x", "\\U"):
        return chr(int(written[2:], 16))
    return written[-1] if written in (written[0], "\\'") else str(json.loads(f'"{written}"'))


def _values(number: int, chunk: str) -> Iterator[Passage]:
    """A value's stretch begins at its key. No JSON parser gives offsets, so this walks the tokens."""
    path: list[str | int] = []
    key_start: int | None = None
    expects_key = False
    for token in _TOKEN.finditer(chunk):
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
                path[-1], key_start = _unquoted(key), token.start()
            case value if value[0] in "\"'" and len(value) > _SHORT:
                yield from _sentences_of_value(number, token, tuple(path))
            case value:
                yield Passage(number, key_start or token.start(), token.end(), _unquoted(value), tuple(path))


def _sentences_of_value(number: int, token: re.Match[str], path: tuple[str | int, ...]) -> Iterator[Passage]:
    offsets = list(accumulate(map(len, _CHARACTER.findall(token[0][1:-1])), initial=token.start() + 1))
    for sentence in source_sentences(_unquoted(token[0])):
        start, end = offsets[sentence.start], offsets[sentence.end]
        yield Passage(number, start, end, sentence.text, path, _lead_in(sentence))
