"""Gathers an export's spans into traces, and makes a record of each."""

import marshal
import re
import sqlite3
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import chain, pairwise
from typing import Any, cast

from judge._core import InputError, Stopped, as_text, fold, is_blank, log
from judge._core.text import counted
from judge._core.values import hashed
from judge._json import Json
from judge._records.chat.conversation import Conversation, chunks_of_parts
from judge._records.chat.messages import messages_in, turn_of
from judge._records.chat.parts import Part, chunks_in, decoded, failure, first_of
from judge._records.names import ALIASES, UNREAD
from judge._records.paths import find_column, follow
from judge._records.readers.streams import ReadOptions
from judge._records.traces.spans import WHOLE, Span, holds_spans, spans_in

_ASKED = (
    "question",
    "query",
    "input",
    "prompt",
    "message",
    "user_input",
    "user_message",
    "task",
    "text",
    "prompts",
)
_ANSWERED = (
    "answer",
    "final_answer",
    "output",
    "response",
    "result",
    "generation",
    "content",
    "text",
    "message",
)
_DOCUMENTS = ("documents", "docs", "nodes", "results", "context", "output")
_PRINTED_OBJECT = re.compile(r"""\w+(?:\(\w+)?=['"\[\w]""")
_RUNNING = re.compile(r"^(execute_tool|running tool:) ")
_OURS = {"time", "name", "seconds", "error", "question", "response", "context", "history", "image", "id"}
_TAKEN = {*_OURS, *(alias for field in _OURS & ALIASES.keys() for alias in ALIASES[field]), "model"}


def _said(cell: Any, role: str) -> Any:
    """What went into a step or came out, as messages or as a text. None if it is some other object."""
    value, keys = decoded(cell), _ASKED if role == "user" else _ANSWERED
    if (messages := messages_in(value, role)) is not None:
        return messages
    if isinstance(value, dict):
        if value.keys() <= {"args", "kwargs"}:  # those of a decorated function
            return _said(value.get("kwargs") or value.get("args"), role)
        texts = [item for item in value.values() if isinstance(item, str)]
        inner = first_of(value, keys)
        return _said(texts[0] if inner is None and len(texts) == len(value) == 1 else inner, role)
    if isinstance(value, list):
        return _said(value[0], role) if len(value) == 1 and role == "user" else None
    return None if value is None or _PRINTED_OBJECT.match(text := as_text(value)) else text


def _conversation(span: Span) -> Conversation:
    output = _said(span["output"], "assistant")
    if span["kind"] == "model" and not isinstance(output, list) and span["output"] is not None:
        output = as_text(
            decoded(span["output"]) if isinstance(span["output"], str) and output else span["output"]
        )
    return Conversation.of(_said(span["input"], "user"), output, span["instructions"])


def _root(spans: Sequence[Span]) -> Span | None:
    """The span that stands for the whole request, if one does."""
    ids = {span["id"] for span in spans}
    tops = [span for span in spans if span["id"] != WHOLE and not span["parent"]]
    tops = tops or [span for span in spans if span["id"] != WHOLE and span["parent"] not in ids]
    whole = next((span for span in spans if span["id"] == WHOLE), None)
    top = tops[0] if len(tops) == 1 and tops[0]["kind"] in ("other", "model") else None
    if whole and top:
        merged = top.copy()
        merged["attributes"] = top["attributes"] | whole["attributes"]
        for key in ("input", "output", "name", "error"):
            merged[key] = whole[key] or top[key]
        return merged
    return whole or top


def _retrieved(span: Span) -> Part:
    given = decoded(span["output"])
    if isinstance(given, dict) and (listed := first_of(given, _DOCUMENTS)) is not None:
        given = listed
    return Part("document", chunks=chunks_in(given, are_documents=True))


def _called(span: Span) -> Part:
    arguments, given = decoded(span["input"]), decoded(span["output"])
    if isinstance(arguments, dict) and "kwargs" in arguments and not arguments.get("args"):
        arguments = arguments["kwargs"]
    if messages := messages_in(given, "tool"):
        chunks = [chunk for item in messages for part in turn_of(item).parts for chunk in part.chunks or ()]
    else:
        chunks = chunks_in(given)
    return Part(
        "call",
        _RUNNING.sub("", span["name"]),
        arguments=arguments,
        chunks=[failure(span["error"]), *chunks] if span["error"] else chunks,
    )


def _evidence(spans: Sequence[Span], chat: Conversation) -> Iterator[str]:
    """What the steps retrieved and called, and then what only the conversation shows."""
    known = chat.calls
    untyped = [span for span in spans if span["kind"] == "other" and "retriev" in span["name"].lower()]
    untyped = [] if any(span["kind"] == "retrieval" for span in spans) else untyped[-1:]
    for span in spans:
        if span["kind"] == "retrieval" or (span in untyped and _said(span["output"], "assistant") is None):
            yield from _retrieved(span).chunks or ()
        elif span["kind"] == "tool":
            call = _called(span)
            alike = (other for other in known if other.text == call.text)
            if not any(
                not call.chunks or call.chunks == other.chunks or call.arguments == other.arguments
                for other in alike
            ):
                yield from chunks_of_parts([call])
    yield from chat.context or ()


def _history(chat: Conversation, question: str | None, known: Sequence[str]) -> list[Json] | None:
    """What the model that answered was told, less what is `known`. A prompt around the question counts too."""
    prompt = [] if chat.question in (None, question) else [{"role": "user", "content": chat.question}]
    turns = []
    for turn in (*(chat.history or ()), *prompt):
        text = as_text(turn["content"])
        for chunk in known if turn["role"] != "assistant" else ():
            text = text.replace(chunk, "") if len(chunk) > 20 else text
        if text.strip() and text.strip() != question:
            turns.append(turn | {"content": text.strip()})
    return turns or None


def _main_calls(spans: Sequence[Span]) -> list[tuple[Span, Conversation]]:
    """The calls of a model that may have answered the user: not those that a tool, a retriever or a check made."""
    by_id = {span["id"]: span for span in spans}

    def is_inner(span: Span) -> bool:
        for _ in spans:
            if (parent := by_id.get(span["parent"])) is None or parent is span:
                break
            if (span := parent)["kind"] in ("tool", "retrieval", "check"):
                return True
        return False

    calls = ((span, _conversation(span)) for span in spans if span["kind"] == "model" and not is_inner(span))
    return [(span, chat) for span, chat in calls if chat.turns or span["error"]]


def _answering(models: Sequence[tuple[Span, Conversation]], answer: str | None) -> tuple[Span, Conversation]:
    """A verdict or a title may be asked for after the answer. It is a few words, in reply to another prompt."""
    for span, chat in reversed(models):
        if answer and (chat.answer or "").strip() == answer.strip():
            return span, chat
    for (_, before), (span, chat) in reversed(list(pairwise(models))):
        words = len((chat.answer or "").split())
        if not (
            0 < words < min(6, len((before.answer or "").split()) / 2) and chat.question != before.question
        ):
            return span, chat
    return models[0]


def _first_question(spans: Sequence[Span], chats: Sequence[Conversation]) -> str | None:
    """Where a prompt was built around what a retriever was asked, that is the user's question."""
    prompt = next((chat.question for chat in chats if chat.question), None)
    queries = (_said(span["input"], "user") for span in spans if span["kind"] == "retrieval")
    is_built = prompt and "\n" in prompt.strip()
    return next(
        (query for query in queries if is_built and isinstance(query, str) and query in (prompt or "")),
        prompt,
    )


def record_of(spans: Sequence[Span]) -> Json | None:
    """From a trace's spans in the order of their starts. None if nothing in it was asked or answered."""
    root = _root(spans)
    whole = _conversation(root) if root else Conversation(())
    models = _main_calls(spans)
    if not models and whole.question is None and whole.answer is None:
        return None
    last, chat = _answering(models, whole.answer) if models else (root or spans[0], whole)
    has_output = root is not None and _said(root["output"], "assistant") is not None
    error = (root["error"] if root else "") or ("" if has_output else last["error"])
    answer = whole.answer if has_output else chat.answer
    if (
        answer is None
        and not has_output
        and not models
        and root
        and isinstance(decoded(root["output"]), dict)
    ):
        answer = as_text(decoded(root["output"]))
    question = whole.question or _first_question(spans, [own for _, own in models])
    fuller = whole if len(whole.calls) > len(chat.calls) else chat
    context = list(_evidence(spans, fuller))
    drafts = [own.answer for span, own in models if span is not last and own.answer]
    first = root or spans[0]
    attributes = last["attributes"] | first["attributes"]
    record = {
        "id": first["trace"],
        "time": _time(first["start"]),
        "name": first["name"],
        "seconds": round(max(span["end"] for span in spans) - first["start"], 3) if first["start"] else None,
        "model": last["model"] or None,
        "question": question,
        "response": None if error else answer,
        "context": context,
        "history": follow(root and decoded(root["input"]), ("chat_history",))
        or _history(chat, question, [*context, *drafts])
        or whole.history,
        "image": chat.images or whole.images,
        "error": error[:300] or None,
        UNREAD: chat.unread or whole.unread,
    }
    record = {
        name: value
        for name, value in record.items()
        if name in ("response", "context") or not is_blank(value)
    }
    return record | {name: value for name, value in attributes.items() if fold(name) not in _TAKEN}


def _time(seconds: float) -> str | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds") if seconds else None
    return None


def as_records(
    rows: Iterator[Json], name: str, options: ReadOptions, seen: set[int], on_spans: Callable[[], None]
) -> Generator[Json, None, None]:
    """A record for each trace if the rows are spans, and else the rows themselves.

    Args:
        rows: Those of one input.
        name: What messages call it.
        options: If its map names an attribute's column, the user wants the rows as they are.
        seen: The traces of earlier inputs. It is added to.
        on_spans: Is called once they are known to be spans.
    """
    try:
        if (first := next(rows, None)) is None:
            return
        is_mapped = any(path.startswith("attributes") and find_column(path, first) for path in options.paths)
        if is_mapped or not holds_spans(first):
            yield first
            yield from rows
        else:
            on_spans()
            yield from _records(chain([first], rows), name, seen)
    finally:
        if isinstance(rows, Generator):
            rows.close()


def _records(rows: Iterable[Json], name: str, seen: set[int]) -> Iterator[Json]:
    kept = left_out = 0
    for spans in _traces(_spans(rows, name)):
        if (key := hashed(spans[0]["trace"])) in seen:
            raise InputError(
                f"{name}: the trace {spans[0]['trace']:.40} is in an earlier input too. Put all its spans into one "
                "file, as with: cat *.jsonl"
            )
        seen.add(key)
        if (record := record_of(spans)) is None:
            left_out += 1
        else:
            kept += 1
            yield record
    if not kept:
        raise InputError(
            f"{name} has {counted(left_out, 'trace')}, and none holds a message. Switch on the capture of content, "
            "as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, and export the spans again."
        )
    without = f", and leaving out {left_out:,} that hold no message" if left_out else ""
    log.info(f"{name}: recognised as spans; taking a record from each of {counted(kept, 'trace')}{without}")


def _spans(rows: Iterable[Json], name: str) -> Iterator[Span]:
    for number, row in enumerate(rows, 1):
        for span in spans_in(row):
            if not span["trace"]:
                raise InputError(
                    f"{name}, record {number}: a span has no trace id. Remove it, or export it again."
                )
            yield span


def _traces(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """The earliest trace first. A span that was exported twice counts once."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("CREATE TABLE spans (trace TEXT, start REAL, id TEXT, span BLOB)")
            rows = (
                (span["trace"], span["start"], span["id"], marshal.dumps(cast(Json, span))) for span in spans
            )
            database.executemany("INSERT INTO spans VALUES (?, ?, ?, ?)", rows)
            database.execute("CREATE INDEX by_trace ON spans (trace, start, id)")
            for (trace,) in database.execute(
                "SELECT trace FROM spans GROUP BY trace ORDER BY min(start), trace"
            ):
                own = database.execute(
                    "SELECT id, span FROM spans WHERE trace = ? ORDER BY start, id", (trace,)
                )
                yield [marshal.loads(span) for span in {key or span: span for key, span in own}.values()]
    except sqlite3.Error as error:
        raise Stopped(
            f"Cannot sort the spans in the temporary folder: {error}. Free it, or set TMPDIR."
        ) from None
