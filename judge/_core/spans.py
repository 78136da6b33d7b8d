"""Reads the sentences that a score marks, and the evidence that each points to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from judge._core.record import Record
from judge._core.rows import Span
from judge._core.score import Score
from judge._core.values import as_list, as_text
from judge._json import dumps

SUPPORTED, UNSUPPORTED, CONTRADICTED = "supported", "unsupported", "contradicted"
NO_CONTEXT = "had an empty context, which supports nothing"
"""A `Score.warning`."""


CALL = "Tool call (what was done; its arguments are not facts): "
"""Opens a chunk of context that is a call. Its result follows it."""


def call_chunk(name: str, arguments: Any) -> str:
    """A tool call, as a record's context holds it."""
    named = arguments if isinstance(arguments, dict) else {} if arguments is None else {"input": arguments}
    listed = ", ".join(f"{key}={dumps(value).decode()}" for key, value in named.items())
    return f"{CALL}{name}({listed})"


def chunks_of(fields: Mapping[str, Any] | Record) -> list[str]:
    """The record's context as texts. An `Evidence` counts chunks and characters in these."""
    return [as_text(chunk) for chunk in as_list(fields.get("context"))]


def faulty(spans: Iterable[Span]) -> list[Span]:
    """The spans that are not supported, the surest first."""
    found = [span for span in spans if span["label"] != SUPPORTED]
    return sorted(found, key=lambda span: -span.get("probability", 1.0))


def text_of(span: Span, fields: Mapping[str, Any]) -> str:
    return as_text(fields.get("response"))[span["start"] : span["end"]]


def _quote_worst(spans: Iterable[Span], response: str) -> str | None:
    """A `Score.reason` that quotes the surest sentence that is not supported; None if all are."""
    found = faulty(spans)
    if not found:
        return None
    more = f" and {len(found) - 1} more" if len(found) > 1 else ""
    return f'{found[0]["label"]}: "{response[found[0]["start"] : found[0]["end"]]}"{more}'


def marked(score: Score, spans: Sequence[Span], response: str) -> Score:
    """The score with its spans, and the worst quoted. They are stored even if there are none."""
    details = score.details if spans else (score.details or {}) | {"spans": []}
    return replace(score, spans=spans, reason=_quote_worst(spans, response), details=details)


def evidence_of(span: Span, fields: Mapping[str, Any]) -> list[str]:
    chunks = chunks_of(fields)
    return [
        chunks[piece["chunk"]][piece["start"] : piece["end"]]
        for piece in span.get("evidence", ())
        if 0 <= piece["chunk"] < len(chunks)
    ]
