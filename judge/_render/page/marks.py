"""The parts of a response that a score marks, and texts cut down around those marks."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from judge._core.spans import SUPPORTED
from judge._json import Json

_MARGIN = 40
"""Characters that are kept on each side of a mark."""
_SHORTEST_MARK = 300
"""So many characters of a mark are kept, however little room there is."""


def marks_of(score: Json, response: str, chunks: Sequence[str]) -> Json | None:
    """The score's spans, held to their texts. What lies wholly outside its text is counted as `stray`."""
    if spans := score.get("spans"):
        inside = [_checked(found, chunks) for span in spans if (found := _within(span, response))]
        inside.sort(key=lambda span: (span["start"], -span["end"]))
        return {"spans": inside, "stray": len(spans) - len(inside)}
    quoted = _within(score.get("evidence"), response)
    if quoted and response[quoted["start"] : quoted["end"]] == quoted.get("text"):
        return {"spans": [{"start": quoted["start"], "end": quoted["end"], "label": ""}], "quoted": True}
    return None


def _within(part: Any, text: str) -> Json | None:
    if not isinstance(part, dict) or not all(isinstance(part.get(end), int) for end in ("start", "end")):
        return None
    start, end = max(0, part["start"]), min(len(text), part["end"])
    return part | {"start": start, "end": end} if start < end else None


def _checked(span: Json, chunks: Sequence[str]) -> Json:
    given = span.get("evidence") or ()
    inside = [
        found
        for piece in given
        if 0 <= piece["chunk"] < len(chunks) and (found := _within(piece, chunks[piece["chunk"]]))
    ]
    return span | {"evidence": inside, "stray": len(given) - len(inside)} if given else span


def omission(count: int) -> str:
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
                self.text += omission(start - done) + " "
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
            less["reasoning"] = reasoning[:characters] + omission(over)
        kept.append(span | less | {"label": span["label"][:200]})
    kept.sort(key=lambda span: (span["start"], -span["end"]))
    return marks | {"spans": kept, "left_out": marks.get("left_out", 0) + len(ranked) - len(kept)}


def cut_around_marks(entry: Json, characters: int, items: int) -> tuple[str, Json]:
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
