"""Finds the one JSON object in a reply, or says why there is none. Nothing here guesses."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from judge._core import LARGEST, Invalid, Record, Reply
from judge._core.thinking import THINKING_CLOSES, THINKING_OPENS
from judge._json import Json, dumps
from judge._rubric.parsers.base import Verdict, whole_text
from judge._rubric.scale import Scale
from judge._rubric.schema import Schema, instance

_LANDMARK = re.compile(
    rf'(?P<object>\{{\s*["\']|\{{\s*\w+\s*:)|(?P<close>{THINKING_CLOSES})|{THINKING_OPENS}', re.IGNORECASE
)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_STRING_OR_BOOLEAN = re.compile(r'"(?:[^"\\]|\\.)*+"|\b(?:true|false)\b', re.IGNORECASE | re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
_STRAY = "\uf8fe"
"""Stands for a backslash that begins no escape, as in LaTeX, while the JSON is read."""
_MOST_QUOTED = 1000
"""Objects that are looked for in each text of a record."""
_BEFORE_VALUE = re.compile(r"\s*:\s*")


def _pairs(pairs: list[tuple[str, Any]]) -> Json:
    found = dict(pairs)
    if len(found) != len(pairs):
        for key, value in pairs:
            if found[key] != value or isinstance(value, bool) != isinstance(found[key], bool):
                raise ValueError(f"`{key}` is given twice, with different values")
    return found


def _finite(text: str) -> float:
    number = float(text)
    if not abs(number) < LARGEST:
        raise ValueError(f"{text[:20]} is not a finite number of ordinary size")
    return number


def _whole(text: str) -> float:
    return int(text) if len(text) < 19 else _finite(text)


_DECODER = json.JSONDecoder(
    strict=False, object_pairs_hook=_pairs, parse_constant=_finite, parse_float=_finite, parse_int=_whole
)


class _Unnumbered(str):
    """A JSONDecodeError counts the lines before it, which for an error at every brace takes quadratic time."""

    def count(self, *_: Any) -> int:
        return 0

    rfind = count


def _objects(text: str) -> list[tuple[int, Json]]:
    """The JSON objects outside any thinking, with their offsets. Tags inside an object's strings are text, not tags."""
    found: list[tuple[int, Json]] = []
    broken: str | None = None
    opened: tuple[int, str | None] | None = None
    at, text = 0, _Unnumbered(text)
    while mark := _LANDMARK.search(text, at):
        at = mark.end()
        if mark["object"]:
            try:
                value, at = _DECODER.raw_decode(text, mark.start())
                found.append((mark.start(), value))
            except RecursionError:
                raise Invalid("the reply's JSON is malformed: it nests without end") from None
            except ValueError as error:
                broken = broken or getattr(error, "msg", str(error))
        elif mark["close"]:
            kept, broken = opened or (0, None)  # with no opening tag, all before it was thinking
            del found[kept:]
            opened = None
        elif opened is None:
            opened = len(found), broken
    if opened:
        kept, broken = opened
        del found[kept:]
    if broken:  # a readable object beside or inside a broken one may not be the verdict
        raise Invalid(f"the reply's JSON is malformed: {broken}")
    return found


def _mended(text: str) -> str:
    """With `False` as `false`, and with stray backslashes set aside. Every offset stays."""

    def mend(found: re.Match[str]) -> str:
        if not found[0].startswith('"'):
            return found[0].lower()
        return _ESCAPE.sub(lambda escape: escape[0] if escape[1] else _STRAY, found[0])

    start = max(0, text.find("{"))
    return text[:start] + _STRING_OR_BOOLEAN.sub(mend, text[start:])


def _readable(text: str) -> tuple[str, list[tuple[int, Json]]]:
    """The text, mended if it must be, and its objects."""
    try:
        return text, _objects(text)
    except Invalid:
        mended = _mended(text)
        return mended, _objects(mended)


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(part)


def _own(text: str, objects: list[tuple[int, Json]], record: Record) -> list[tuple[int, Json]]:
    """Without the objects that the reply only quotes from the record. A reply that is one object quotes none."""
    if len(objects) == 1:
        start = objects[0][0]
        around = text[:start] + text[_DECODER.raw_decode(text, start)[1] :]
        if not around.replace("```json", "").strip("`\ufeff \r\n"):
            return objects
    quoted = []
    for said in _strings_in(record.fields):
        for mark in itertools.islice(re.finditer(r'\{\s*"', said), _MOST_QUOTED):
            with contextlib.suppress(ValueError, RecursionError):
                quoted.append(_DECODER.raw_decode(said, mark.start())[0])
    return [(start, found) for start, found in objects if found not in quoted]


class JsonParser:
    """Each criterion is a property of one object, which is validated against the schema."""

    def __init__(self, schema: Schema, scales: dict[str, Scale]) -> None:
        self._schema, self.scales = schema, scales
        self._first = next(iter(scales))
        self.write_reply = partial(_write_reply, schema.json, tuple(scales))

    def parse(self, reply: Reply, record: Record) -> Verdict:
        found = self.read(reply, record)
        rest = {key: value for key, value in found.items() if key not in self.scales}
        texts = (key for key, value in rest.items() if isinstance(value, str))
        reasoning = rest.pop("reasoning" if "reasoning" in rest else next(texts, ""), None)
        return Verdict({name: found[name] for name in self.scales}, reasoning, found if rest else None)

    def read(self, reply: Reply, record: Record) -> Json:
        """The reply's object, tidied and valid."""
        text = whole_text(reply)
        if not text.strip():
            raise Invalid("the reply was empty")
        text, placed = _readable(text)
        if not placed:
            raise Invalid(f"the reply holds no JSON object: {text.strip()[:80]!r}")
        if reply.key:  # a reply without a key is from a column, and so is a part of the record itself
            placed = _own(text, placed, record)
        objects = [found for _, found in placed]
        if not objects:
            raise Invalid("the reply only quotes a JSON object from the record")
        verdicts = [self._tidy(found) for found in objects if self._first in found]
        for name in self.scales:
            if not verdicts or verdicts[0].get(name) is None:
                raise Invalid(f"the reply has no `{name}`")
        verdict, *others = verdicts
        if any(repr(sorted(other.items())) != repr(sorted(verdict.items())) for other in others):
            raise Invalid("the reply is ambiguous: it holds different verdicts")
        if _SURROGATE.search(text):  # half of an emoji cannot be written as UTF-8
            verdict = json.loads(json.dumps(verdict, ensure_ascii=False).encode("utf-8", "replace"))
        if _STRAY in text:
            verdict = json.loads(json.dumps(verdict, ensure_ascii=False).replace(_STRAY, "\\\\"))
        if problem := self._schema.problem(verdict):
            raise Invalid(f"the reply does not fit the schema: {problem}")
        return dict(verdict)

    def _tidy(self, found: Json) -> Any:
        return self._schema.tidy(found, self._schema.json)

    def locate(self, text: str, criterion: str) -> tuple[int, int]:
        """Walks the object's own members, since the same key may stand in a string or deeper down."""
        text, objects = _readable(text)
        at = [start for start, found in objects if criterion in found][-1]
        while True:
            key, at = _DECODER.raw_decode(text, text.index('"', at))
            colon = _BEFORE_VALUE.match(text, at)
            start = colon.end() if colon else at
            value, at = _DECODER.raw_decode(text, start)
            if key == criterion:
                return (start + 1, at - 1) if isinstance(value, str) else (start, at)


def _write_reply(schema: Json, criteria: tuple[str, ...], verdict: Any, seed: int, remark: str) -> str:
    reply = instance(schema, seed, remark)
    if verdict is not None:
        reply |= verdict if isinstance(verdict, Mapping) else dict.fromkeys(criteria, verdict)
    return dumps(reply).decode()
