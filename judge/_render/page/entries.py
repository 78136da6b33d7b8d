"""A record as the scripts take it, with its conversations as turns, its context as chunks, and its marks."""

from __future__ import annotations

from typing import Any

from judge._core import as_text
from judge._core.rows import Manifest, ResultRow
from judge._core.spans import chunks_of
from judge._json import Json
from judge._records.chat.messages import is_conversation, turn_of
from judge._records.names import ALIASES
from judge._records.paths import unpacked
from judge._render.page.marks import marks_of
from judge._runs.reader import RUN_DIGITS, record_digest

_ALWAYS_TEXT = ("question", "response")


def origin(manifest: Manifest, row: int, result: ResultRow) -> Json:
    """The keys by which labels and links find a record.

    Args:
        manifest: That of the record's own run.
        row: Its line in that run's `results.jsonl`, from 1.
        result: That line, with no field added.
    """
    return {"run": manifest["results_sha256"][:RUN_DIGITS], "row": row, "digest": record_digest(result)}


def entry_of(result: Json) -> Json:
    """From a line of `results.jsonl`, or as much of it as may be shown, with its `origin`."""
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
    marks = {key: marks_of(score, fields.get("response") or "", chunks) for key, score in scores.items()}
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
