"""A record as the scripts take it, with its conversations as turns, its context as chunks, and its marks."""

from __future__ import annotations

from typing import Any

from judge._core import as_text
from judge._core.rows import Manifest, ResultRow
from judge._core.spans import chunks_of
from judge._json import Json
from judge._records.conversations import is_conversation, role_of, text_of_turn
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


def _turn(turn: Any) -> tuple[str, str]:
    """Who speaks, and what they say or call."""
    if (role := role_of(turn)) is None:
        return "other", as_text(turn)
    if role == "other":
        role = as_text(turn.get("role") or turn.get("from") or turn.get("type"))
    parts = (
        part for key in ("content", "tool_calls") if isinstance(turn.get(key), list) for part in turn[key]
    )
    return role, "\n".join(filter(None, [text_of_turn(turn), *map(_call, parts)]))


def _call(part: Any) -> str | None:
    call = part.get("function", part) if isinstance(part, dict) else None
    if not isinstance(call, dict) or "name" not in call:
        return None
    given = next((call[key] for key in ("arguments", "input", "args") if key in call), None)
    return f"Calls {as_text(call['name'])}({as_text(given)})"
