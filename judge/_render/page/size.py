"""JSON that is safe inside a script element, and records cut down to fit."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from judge._json import Json, dumps
from judge._render.page.marks import cut_around_marks, omission

_STEPS = ((20_000, 200), (4_000, 60), (1_500, 30), (500, 15), (150, 8), (40, 3))
"""Ever tighter limits on the characters of a text and the items of a list."""
_FIRST = ("response", "question", "reference", "image", "target", "label")
_DEEPEST = 8


def embedded(value: Any) -> bytes:
    return dumps(value).replace(b"<", rb"\u003c")


def listed(items: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",\n".join(items)


def fitted(entry: Json, most: int) -> bytes:
    """An entry as JSON. Above `most` bytes its texts and lists are cut around its marks, and it says `cut`."""
    if len(data := embedded(entry)) <= most:
        return data
    fields = entry["record"]
    fields = {name: fields[name] for name in _FIRST if name in fields} | fields
    for characters, items in _STEPS:
        response, marked = cut_around_marks(entry, characters, items)
        smaller = marked | {
            "id": _cut(entry["id"], characters, items),
            "record": _cut(fields, characters, items) | ({"response": response} if response else {}),
            "turns": {
                name[:200]: _last(own, characters, items) for name, own in entry.get("turns", {}).items()
            },
            "scores": {name: _score(score, characters, items) for name, score in entry["scores"].items()},
            "cut": True,
        }
        if len(data := embedded(entry | smaller)) <= most:
            return data
    scores = {name: _outcome(score) for name, score in entry["scores"].items()}
    least = {
        "record": {"response": _cut(fields.get("response"), 200, 1)},
        "turns": {},
        "chunks": [],
        "marks": {},
    }
    return embedded(entry | smaller | least | {"scores": scores})


def _last(turns: list[Any], characters: int, items: int) -> list[Any]:
    """The end of a conversation is what the response answers."""
    kept = [[_cut(text, characters, 0) for text in turn] for turn in turns[-items:]]
    return [["…", "Earlier turns are left out."], *kept] if len(turns) > items else kept


def _outcome(score: Json) -> Json:
    return {name: _cut(score[name], 200, 0) for name in ("status", "value", "flag", "reason")}


def _score(score: Json, characters: int, items: int) -> Json:
    kept = {name: _cut(value, characters, items) for name, value in score.items()} | _outcome(score)
    return kept | {"judges": score["judges"]} if "judges" in score else kept


def _cut(value: Any, characters: int, items: int, depth: int = 0) -> Any:
    if isinstance(value, str) and len(value) > characters:
        return value[:characters] + omission(len(value) - characters)
    if not isinstance(value, list | dict):
        return value
    if depth == _DEEPEST:
        return "…"
    if isinstance(value, list):
        return [_cut(item, characters, items, depth + 1) for item in value[:items]]
    pairs = itertools.islice(value.items(), max(items, 8))
    return {name[:200]: _cut(item, characters, items, depth + 1) for name, item in pairs}
