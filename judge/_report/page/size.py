"""JSON that is safe inside a script element, and records cut down to fit."""

from __future__ import annotations

import itertools
from typing import Any

from judge._json import Json, dumps

_STEPS = ((20_000, 200), (4_000, 60), (1_500, 30), (500, 15), (150, 8), (40, 3))
"""Ever tighter limits on the characters of a text and the items of a list."""
_FIRST = ("response", "question", "reference", "image", "context", "target")
_DEEPEST = 8


def embedded(value: Any) -> bytes:
    return dumps(value).replace(b"<", rb"\u003c")


def fitted(entry: Json, most: int) -> bytes:
    """A record as JSON. Above `most` bytes its texts and lists are cut, and it is marked `cut`."""
    if len(data := embedded(entry)) <= most:
        return data
    fields = entry["record"]
    fields = {name: fields[name] for name in _FIRST if name in fields} | fields
    for characters, items in _STEPS:
        smaller = {
            "id": _cut(entry["id"], characters, items),
            "record": _cut(fields, characters, items),
            "scores": {name: _score(score, characters, items) for name, score in entry["scores"].items()},
            "cut": True,
        }
        if len(data := embedded(entry | smaller)) <= most:
            return data
    scores = {name: _outcome(score) for name, score in entry["scores"].items()}
    response = _cut(fields.get("response"), 200, 1)
    return embedded(entry | smaller | {"record": {"response": response}, "scores": scores})


def _outcome(score: Json) -> Json:
    return {name: _cut(score[name], 200, 0) for name in ("status", "value", "flag", "reason")}


def _score(score: Json, characters: int, items: int) -> Json:
    kept = {name: _cut(value, characters, items) for name, value in score.items()} | _outcome(score)
    return kept | {"judges": score["judges"]} if "judges" in score else kept


def _cut(value: Any, characters: int, items: int, depth: int = 0) -> Any:
    if isinstance(value, str) and len(value) > characters:
        return f"{value[:characters]}… [{len(value) - characters:,} more characters]"
    if not isinstance(value, list | dict):
        return value
    if depth == _DEEPEST:
        return "…"
    if isinstance(value, list):
        return [_cut(item, characters, items, depth + 1) for item in value[:items]]
    pairs = itertools.islice(value.items(), max(items, 8))
    return {name[:200]: _cut(item, characters, items, depth + 1) for name, item in pairs}
