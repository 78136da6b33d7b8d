"""One model of a span, and where each tool's export has its parts."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, TypedDict

from judge._core import as_list, as_text, is_blank
from judge._core.values import seconds_of
from judge._json import Json
from judge._records.chat.parts import decoded, first_of
from judge._records.names import count_known, is_field, snake_case
from judge._records.paths import follow

Kind = Literal["model", "tool", "retrieval", "check", "other"]


class Span(TypedDict):
    """One step of a trace. It is a plain dict, since it waits on disk for the others."""

    trace: str
    id: str
    parent: str
    """`WHOLE` for what an export says of the trace itself."""
    name: str
    kind: Kind
    start: float
    end: float
    input: Any
    output: Any
    instructions: Any
    """A system prompt that stands outside the input."""
    model: str
    error: str
    """Empty unless it failed."""
    attributes: Json
    """Its other short values."""


WHOLE = "\0"
_TRACE = ("trace_id", "context.trace_id")
_ID = ("span_id", "context.span_id", "id")
_PARENT = ("parent_span_id", "parent_id", "parent_observation_id", "parent_run_id")
_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "span_name", "name", "mlflow.traceName")
_START = ("start_time_unix_nano", "start_time", "timestamp", "request_time")
_END = ("end_time_unix_nano", "end_time")
_KIND = (
    *("openinference.span.kind", "gen_ai.operation.name", "mlflow.spanType", "traceloop.span.kind"),
    *("langfuse.observation.type", "llm.request.type", "ai.operationId", "run_type", "type", "span_kind"),
)
_KINDS: dict[Kind, str] = {
    "model": r"llm|chat(_model)?|generation|generate_content|(text_)?completion|ai\..*\.do(generate|stream)",
    "tool": r"(execute_)?tool|ai\.toolcall",
    "retrieval": r"retriev(er|al)",
    "check": r"guardrail|evaluator",
}
_INPUT = (
    *("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "gen_ai.tool.call.arguments"),
    *("input.value", "mlflow.spanInputs", "traceloop.entity.input", "langfuse.observation.input"),
    *(
        "ai.prompt.messages",
        "ai.prompt",
        "ai.toolCall.args",
        "inputs",
        "input",
        "request",
        "mlflow.traceInputs",
    ),
)
_OUTPUT = (
    *("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "gen_ai.tool.call.result"),
    *("retrieval.documents", "gen_ai.retrieval.documents", "output.value", "mlflow.spanOutputs"),
    *("traceloop.entity.output", "langfuse.observation.output", "ai.response.text", "ai.toolCall.result"),
    *("outputs", "output", "response", "mlflow.traceOutputs"),
)
_INSTRUCTIONS = ("gen_ai.system_instructions",)
_MODEL = (
    "gen_ai.request.model",
    "gen_ai.response.model",
    "llm.model_name",
    "mlflow.llm.model",
    "ai.model.id",
    "model",
)
_STATUS = ("status.code", "status.status_code", "status_code", "status", "level", "state")
_WHY = ("error", "status.message", "status.description", "status_message", "exception.message", "error.type")
_WHOLE_VALUES = frozenset({*_INPUT, *_OUTPUT, *_INSTRUCTIONS})
_READ = _WHOLE_VALUES | {*_TRACE, *_ID, *_PARENT, *_NAME, *_START, *_END, *_KIND, *_MODEL, *_STATUS, *_WHY}
_BAGS = (
    "resource_attributes",
    "attributes",
    "span_attributes",
    "metadata",
    "trace_metadata",
    "tags",
    "extra",
)
"""Their keys are attributes, under their own names."""
_LISTS = (
    "observations",
    "spans",
    "child_runs",
    "events",
    "links",
    "trace",
    "serialized",
    "assessments",
    "scores",
)
_NOISE = re.compile(
    r"(telemetry|process|host|server|url|mlflow|llm|ai|input|output|tool|traceloop|resource|scope|context|runtime"
    r"|trace_location|exception|gen_ai(?!\.(agent|conversation|provider)))\.|(dotted_order|kind|flags|\w+_preview)$"
)
_RUN_TYPES = ("chain", "llm", "tool", "retriever", "prompt", "parser", "embedding")
_SHORT = 200
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


def holds_spans(row: Json) -> bool:
    """Whether a row is a span, a whole trace or a request of OTLP."""
    names = _names(tuple(row))
    if names & {"resource_spans", "observations", "child_runs"} or {"trace_id", "spans"} <= names:
        return names.isdisjoint({"question", "observation"}) and any(map(_is_nested, row.values()))
    if names == {"info", "data"}:
        return follow(row, ("data", "spans")) is not None
    if row.keys() >= {"id", "timestamp", "sessionId", "input", "output"}:  # Langfuse's table of traces
        return count_known(row) == 3
    has_trace = not names.isdisjoint(_TRACE) or follow(row, ("context", "trace_id")) is not None
    has_attributes = any(name.startswith(("attributes", "span_attributes")) for name in names)
    is_typed = str(row.get("type")).isupper() and not names.isdisjoint((*_PARENT, *_START))
    is_step = is_typed or str(row.get("run_type")) in _RUN_TYPES
    return has_trace and (has_attributes or is_step) and names.isdisjoint({"question", "response", "prompt"})


def _is_nested(value: Any) -> bool:
    items = decoded(value)
    return isinstance(items, list) and all(isinstance(item, dict) for item in items)


@lru_cache(maxsize=256)
def _names(columns: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(snake_case, columns))


def spans_in(row: Json) -> Iterator[Span]:
    """All that a row holds."""
    if (resources := first_of(row, ("resourceSpans", "resource_spans"))) is not None:
        for resource in _objects(resources):
            about = _attributes(follow(resource, ("resource", "attributes")))
            for scope in _objects(
                first_of(resource, ("scopeSpans", "scope_spans", "instrumentationLibrarySpans"))
            ):
                yield from (_span(about | _flat(span)) for span in _objects(scope.get("spans")))
        return
    if isinstance(whole := decoded(row.get("trace")), dict):
        row = (
            whole
            if "info" in whole
            else whole | {"observations": row.get("observations") or whole.get("observations")}
        )
    if isinstance(row.get("info"), dict):  # MLflow
        row = row["info"] | {"spans": follow(row, ("data", "spans"))}
    fields = _flat(row)
    if "spans" in row or "observations" in row or first_of(fields, _TRACE) is None:
        fields.setdefault("trace_id", fields.get("id"))
        if "run_type" not in fields:
            fields |= {"parent_span_id": WHOLE, "span_id": WHOLE}
    yield (own := _span(fields))
    for step in _objects(first_of(row, ("spans", "observations", "child_runs"))):
        for span in spans_in({"trace_id": own["trace"]} | step):
            span["trace"] = own["trace"]
            yield span


def _objects(value: Any) -> list[Json]:
    return [item for item in as_list(decoded(value)) if isinstance(item, dict)]


def _any_value(value: Any) -> Any:
    """What OTLP wraps with its type."""
    for kind, inner in value.items() if isinstance(value, dict) else ():
        if kind.startswith("array"):
            return [_any_value(item) for item in inner.get("values", ())]
        return _attributes(inner.get("values")) if kind.startswith("kvlist") else inner
    return None


def _attributes(given: Any) -> Json:
    value = decoded(given)
    if isinstance(value, list):
        return {as_text(item.get("key")): _any_value(item.get("value")) for item in _objects(value)}
    return value if isinstance(value, dict) else {}


def _flat(row: Json) -> Json:
    """A span's columns and attributes in one object, with dots in the names of what was nested."""
    flat: Json = {}
    bags: Json = {}
    for column, value in row.items():
        if value is None or value == "":
            continue
        if column.startswith("attributes."):
            _add(flat, column.removeprefix("attributes."), value)
        elif (name := snake_case(column)) in _BAGS and (found := _attributes(value)):
            bags |= found.get("metadata") or found if name == "extra" else found
        elif name == "resource":
            bags = _attributes(follow(value, ("attributes",))) | bags
        elif name not in _LISTS:
            _add(flat, name, value)
    attributes: Json = {}
    for name, value in bags.items():
        _add(attributes, name, value)
    return _of_events(row.get("events")) | attributes | flat


def _add(flat: Json, name: str, value: Any) -> None:
    if isinstance(value, dict) and (name not in _WHOLE_VALUES or "value" in value):
        for key, inner in value.items():
            _add(flat, f"{name}.{key}", inner)
    elif value is not None:
        flat[name] = value


def _of_events(events: Any) -> Json:
    """Before attributes took their place, the GenAI conventions had an event for each message."""
    found: Json = {}
    for event in _objects(events) if events else ():
        name, attributes = as_text(event.get("name")), _attributes(event.get("attributes"))
        if isinstance(content := decoded(attributes.get("gen_ai.event.content")), dict):
            attributes = content
        if said := _MESSAGE_EVENT.fullmatch(name):
            message = {"role": said[1]} | {key: decoded(value) for key, value in attributes.items()}
            found.setdefault("gen_ai.prompt", []).append(message)
        elif name == "gen_ai.choice":
            found["gen_ai.completion"] = attributes.get("message")
        elif name.startswith("gen_ai.") or name == "exception":
            found |= attributes
    return found


@lru_cache(maxsize=4096)
def _indexed(name: str) -> tuple[str, int, str] | None:
    """`llm.input_messages.0.message.role` is a part of the first item of a list."""
    found = re.fullmatch(r"(.+?)\.(\d{1,6})(?:\.(.+))?", name)
    return found and (found[1], int(found[2]), found[3] or "")


def _with_lists(flat: Json) -> Json:
    lists: dict[str, dict[int, Json]] = {}
    plain: Json = {}
    for name, value in flat.items():
        if place := _indexed(name):
            lists.setdefault(place[0], {}).setdefault(place[1], {})[place[2]] = value
        else:
            plain[name] = value
    return plain | {name: [_nested(items[n]) for n in sorted(items)] for name, items in lists.items()}


def _nested(item: Any) -> Any:
    """An item of a list, without the one word that OpenInference puts before each of its keys."""
    if not isinstance(item, dict):
        return item
    nested: Json = {}
    for name, value in _with_lists(item).items():
        *outer, last = name.split(".")
        inner = nested
        for key in outer:
            inner = inner.setdefault(key, {}) if isinstance(inner.get(key, {}), dict) else {}
        inner[last] = [_nested(each) for each in value] if isinstance(value, list) else value
    only = next(iter(nested), None)
    is_wrapped = len(nested) == 1 and only in ("", "message", "message_content", "tool_call", "document")
    return nested[only] if only is not None and is_wrapped else nested


@lru_cache(maxsize=256)
def _kind(name: str) -> Kind:
    name = name.strip('"').lower()
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name)), "other")


@lru_cache(maxsize=4096)
def _is_attribute(name: str) -> bool:
    return name not in _READ and not _NOISE.match(name)


def _span(flat: Json) -> Span:
    fields = _with_lists(flat)
    for name in ("llm.input_messages", "llm.output_messages", "retrieval.documents"):
        if name in flat and isinstance(items := decoded(flat[name]), list):  # a table has the lists whole
            fields[name] = [_nested(item) for item in items]
    kind = _kind(as_text(first_of(fields, _KIND)))
    if kind == "other":  # a framework's steps repeat the messages, as parts of their real input
        fields.pop("llm.input_messages", None)
    status = as_text(first_of(fields, _STATUS)).upper()
    failed = status == "2" or status.endswith("ERROR") or not is_blank(fields.get("error"))
    start = seconds_of(first_of(fields, _START)) or 0.0
    short = (
        (name, value)
        for name, value in fields.items()
        if _is_attribute(name)
        and value != []
        and (len(as_text(value)) <= _SHORT or is_field(name, "reference"))
    )
    return {
        "trace": as_text(first_of(fields, _TRACE)).removeprefix("0x"),
        "id": as_text(first_of(fields, _ID)),
        "parent": as_text(first_of(fields, _PARENT)),
        "name": as_text(first_of(fields, _NAME)),
        "kind": kind,
        "start": start,
        "end": seconds_of(first_of(fields, _END)) or start,
        "input": first_of(fields, _INPUT),
        "output": first_of(fields, _OUTPUT),
        "instructions": first_of(fields, _INSTRUCTIONS),
        "model": as_text(first_of(fields, _MODEL)).strip('"'),
        "error": (as_text(first_of(fields, _WHY)) or "it failed") if failed else "",
        "attributes": dict(short),
    }
