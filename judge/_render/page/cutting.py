"""Cuts an entry down to fit a page, and keeps the texts around its marks the longest."""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from judge._core.spans import SUPPORTED
from judge._json import Json
from judge._render.page import embedded

_STEPS = ((20_000, 200), (4_000, 60), (1_500, 30), (500, 15), (150, 8), (40, 3))
"""Ever tighter limits on the characters of a text and the items of a list."""
_FIRST = ("response", "baseline", "question", "reference", "image", "target", "label")
_DEEPEST = 8
_MARGIN = 40
"""Characters that are kept on each side of a mark."""
_SHORTEST_MARK = 300
"""So many characters of a mark are kept, however little room there is."""


def fitted(entry: Json, most: int) -> bytes:
    """An entry as JSON. Above `most` bytes its texts and lists are cut around its marks, and it says `cut`."""
    if len(data := embedded(entry)) <= most:
        return data
    fields = entry["record"]
    fields = {name: fields[name] for name in _FIRST if name in fields} | fields
    for characters, items in _STEPS:
        response, marked = _cut_around_marks(entry, characters, items)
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
    """The end of a conversation is what the response answers, and its system prompt may hold the evidence."""
    if len(turns) > items:
        opening = turns[:1] if turns[0][0] == "system" else []
        turns = [*opening, ["…", "Earlier turns are left out."], *turns[-items:]]
    return [[_cut(text, characters, 0) for text in turn] for turn in turns]


def _outcome(score: Json) -> Json:
    return {name: _cut(score[name], 200, 0) for name in ("status", "value", "flag", "reason")}


def _score(score: Json, characters: int, items: int) -> Json:
    kept = {name: _cut(value, characters, items) for name, value in score.items()} | _outcome(score)
    return kept | {"judges": score["judges"]} if "judges" in score else kept


def _cut(value: Any, characters: int, items: int, depth: int = 0) -> Any:
    if isinstance(value, str) and len(value) > characters:
        return value[:characters] + _omission(len(value) - characters)
    if not isinstance(value, list | dict):
        return value
    if depth == _DEEPEST:
        return "…"
    if isinstance(value, list):
        return [_cut(item, characters, items, depth + 1) for item in value[:items]]
    pairs = itertools.islice(value.items(), max(items, 8))
    return {name[:200]: _cut(item, characters, items, depth + 1) for name, item in pairs}


def _omission(count: int) -> str:
    return f"… [{count:,} more characters]"


class _Excerpt:
    """The start of a text and its marked parts, with a count in place of each stretch between them."""

    def __init__(self, text: str, marked: Iterable[Json], characters: int) -> None:
        most = max(characters, _SHORTEST_MARK)
        windows = sorted((m["start"] - _MARGIN, min(m["end"], m["start"] + most) + _MARGIN) for m in marked)
        self._kept = [[0, characters]]
        for start, end in [*windows, (len(text), len(text))]:
            if start <= self._kept[-1][1] + _MARGIN:
                self._kept[-1][1] = max(self._kept[-1][1], end)
            else:
                self._kept.append([start, end])
        self.text, self._places, done = "", [], 0
        for start, end in self._kept:
            if start > done:
                self.text += _omission(start - done) + " "
            self._places.append(len(self.text))
            self.text += text[start:end]
            done = end

    def moved(self, mark: Json) -> Json:
        return mark | {"start": self._place(mark["start"]), "end": self._place(mark["end"])}

    def _place(self, offset: int) -> int:
        """A mark that ends in what was left out takes in the count of that."""
        at = bisect_right(self._kept, offset, key=lambda part: part[0]) - 1
        start, end = self._kept[at]
        return self._places[at] + offset - start if offset <= end else self._places[at + 1]


def _fewer(marks: Json, characters: int, items: int) -> Json:
    """The surest faults keep their place and their evidence the longest."""
    ranked = sorted(marks["spans"], key=lambda s: (s["label"] == SUPPORTED, -s.get("probability", 1.0)))
    kept = []
    for rank, span in enumerate(ranked[: 4 * items]):
        given = span.get("evidence", [])
        shown = given[: items if rank < items else 0]
        less = (
            {"evidence": shown, "left_out": span.get("left_out", 0) + len(given) - len(shown)}
            if given
            else {}
        )
        if (over := len(reasoning := span.get("reasoning") or "") - characters) > _MARGIN:
            less["reasoning"] = reasoning[:characters] + _omission(over)
        kept.append(span | less | {"label": span["label"][:200]})
    kept.sort(key=lambda span: (span["start"], -span["end"]))
    return marks | {"spans": kept, "left_out": marks.get("left_out", 0) + len(ranked) - len(kept)}


def _cut_around_marks(entry: Json, characters: int, items: int) -> tuple[str, Json]:
    """The entry's response, and its `chunks` and `marks`, with offsets that count in what is left.

    Args:
        entry: As `entry_of` gives it.
        characters: How many are kept at the start of each text.
        items: How many chunks are kept besides those with evidence, and how many spans keep their evidence.
    """
    marks = {key: _fewer(own, characters, items) for key, own in entry.get("marks", {}).items()}
    spans = [span for own in marks.values() for span in own["spans"]]
    cited = defaultdict(list)
    for piece in (piece for span in spans for piece in span.get("evidence", ())):
        cited[piece["chunk"]].append(piece)
    response = _Excerpt(entry["record"].get("response") or "", spans, characters)
    chunks = {
        number: _Excerpt(text, cited.get(number, ()), characters)
        for number, text in entry.get("chunks", ())
        if number < items or number in cited
    }
    for span in spans:
        span |= response.moved(span)
        if "evidence" in span:
            span["evidence"] = [chunks[piece["chunk"]].moved(piece) for piece in span["evidence"]]
    return response.text, {"chunks": [(n, chunk.text) for n, chunk in chunks.items()], "marks": marks}
