"""A record as the scripts take it, with its conversations as turns, its context as chunks, and its marks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from judge._core import as_text
from judge._core.spans import chunks_of
from judge._json import Json, loads
from judge._records.chat.messages import is_conversation, turn_of
from judge._records.names import ALIASES
from judge._records.paths import unpacked
from judge._render.page.cutting import fitted
from judge._render.page.thumbnails import Thumbnails
from judge._runs import StoredRun
from judge._runs.reader import RUN_DIGITS, record_digest
from judge._scores.scores import Scores

_ALWAYS_TEXT = ("question", "response")
_IMAGE_BYTES = 2_500_000
_RECORD_BYTES = 16_000, 200_000
"""What one record may take, in the largest runs and in the smallest."""


class Entries:
    """The records that a page holds. No other is read.

    Args:
        scores: They know where the records are stored.
        groups: The rows that are wanted, the most wanted first. Those of a group stay together.
        room: The bytes that they and their images may take.
        more: Gives further keys for a row's entry.

    Attributes:
        held: The entry of each row that found room, as JSON.
        images: Their thumbnails.
    """

    def __init__(
        self, scores: Scores, groups: Sequence[Sequence[int]], room: int, more: Callable[[int], Json]
    ) -> None:
        self.held: dict[int, bytes] = {}
        self.images = Thumbnails(_IMAGE_BYTES)
        rows, room = sorted({row for group in groups for row in group}), room - _IMAGE_BYTES
        each = min(max(room // max(1, len(rows)), _RECORD_BYTES[0]), _RECORD_BYTES[1])
        read = {row: (run, fitted(entry | more(row), each)) for row, run, entry in _read(scores, rows)}
        for group in groups:
            found = {}
            for row in (row for row in group if row in read):
                run, data = read.pop(row)
                entry = loads(data)
                found[row] = fitted(entry | {"images": self.images.of(run, entry)}, each + 1000)
                room -= len(found[row]) + 2
                if room < 0:
                    self.held = self.held or found  # a part of one group is better than an empty page
                    return
            self.held |= found


def _read(scores: Scores, rows: Sequence[int]) -> Iterator[tuple[int, StoredRun, Json]]:
    wanted = np.array(rows, int)
    places, lines = scores.places(wanted)
    split = {each.measure.name: each.split for each in scores.columns if not each.measure.judge}
    for place, run in enumerate(scores.runs.values()):
        name, own = run.manifest["results_sha256"][:RUN_DIGITS], lines[places == place].tolist()
        for row, line, result in zip(wanted[places == place].tolist(), own, run.results_at(own), strict=True):
            entry = entry_of({**result, "run": name, "row": line, "digest": record_digest(result)})
            yield row, run, entry | {"split": [key for key, marked in split.items() if marked[row]]}


def entry_of(result: Json) -> Json:
    """From a line of `results.jsonl`, or as much of it as may be shown, with its `run`, `row` and `digest`."""
    fields = dict(result["record"])
    chunks = chunks_of(fields)
    context = fields.pop("context", None)
    for name in ALIASES["context"]:  # the column that it was taken from
        if chunks and fields.get(name) == context:
            del fields[name]
    if fields.get("response") is not None:
        fields["response"] = as_text(fields["response"])
    turns = {name: found for name, value in fields.items() if (found := turns_of(name, value))}
    scores = result.get("scores", {})
    marks = {key: _marks_of(score, fields.get("response") or "", chunks) for key, score in scores.items()}
    entry = result | {
        "record": {name: value for name, value in fields.items() if name not in turns},
        "scores": {key: {n: v for n, v in score.items() if n != "spans"} for key, score in scores.items()},
    }
    more = {
        "turns": turns,
        "chunks": list(enumerate(chunks)),
        "chunk_count": len(chunks),
        "marks": {key: found for key, found in marks.items() if found},
    }
    return entry | {name: value for name, value in more.items() if value}


def turns_of(name: str, value: Any) -> list[tuple[str, str]]:
    """Those of a field that holds a conversation; none for any other."""
    is_list = isinstance(value, list) or (isinstance(value, str) and value.startswith("[{"))
    if is_list and name not in _ALWAYS_TEXT and is_conversation(found := unpacked(value)):
        return [_turn(turn) for turn in found]
    return []


def _turn(item: Any) -> tuple[str, str]:
    """Who speaks, and what they say, call or give back."""
    if (turn := turn_of(item)).role is None:
        return "other", as_text(item)
    calls = (f"Calls {part.text}({as_text(part.arguments)})" for part in turn.parts if part.kind == "call")
    results = (chunk for part in turn.parts if part.kind == "result" for chunk in part.chunks or ())
    return turn.role, "\n".join(filter(None, [turn.text, *calls, *results]))


def _marks_of(score: Json, response: str, chunks: Sequence[str]) -> Json | None:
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
