"""What a message is made of: texts, images, documents, tool calls and their results, in each API's spelling."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from judge._core import as_list, as_text, is_blank
from judge._json import Json, loads
from judge._records.names import snake_case
from judge._records.paths import follow, unpacked

Kind = Literal["text", "image", "document", "call", "result", "nothing", "unknown"]


@dataclass(slots=True)
class Part:
    """One piece of a message."""

    kind: Kind
    text: str = ""
    """For an image, its URL or data. For a call or a result, the tool's name. For an unknown part, its type."""
    id: str = ""
    """That of a call, which its result repeats."""
    arguments: Any = None
    chunks: list[str] | None = field(default=None)
    """What a document holds or a tool gave. None for a call without its result."""


_KINDS: dict[Kind, str] = {
    "text": r"(input_|output_|plain_)?text|refusal|guard_content",
    "nothing": r".*(reasoning|thinking|thought).*|step_start|cache_point|source(_url|_document)?|mcp_list_tools",
    "result": r"(\w+_)?tool_result|tool_call_(response|result)|function_(response|result)|\w+_call_output|tool_return",
    "call": r"(\w+_)?(tool_use|call)|function|dynamic_tool|tool_(?!approval)\w+",
    "document": r"document|search_result",
    "image": r"(input_)?image(_url)?|inline_data|file_data|(input_)?file|blob|uri",
}
"""By a part's `type`, or by the key that holds it where it has none. The first that fits counts."""
_NAME = ("name", "toolName", "tool_name")
_ID = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_ARGUMENTS = (
    "arguments",
    "args",
    "input",
    "input_parameters",
    "inputParameters",
    "action",
    "queries",
    "code",
)
_RESULT = ("tool_result", "output", "result", "results", "response", "content")
_TEXT = ("text", "content", "page_content", "pageContent", "value", "data", "refusal")
_WRAPPERS = ("document", "node", "kwargs", "retrievedContext", "retrieved_context", "source")
_IMAGE = (
    *(("image_url", "url"), ("image_url",), ("image", "image", "url"), ("image", "url"), ("image",)),
    *(
        ("source", "data"),
        ("source", "url"),
        ("source", "bytes"),
        ("data",),
        ("url",),
        ("uri",),
        ("content",),
    ),
    *(("base64",), ("fileUri",), ("file_uri",)),
)
_MEDIA_TYPE = ("mimeType", "mime_type", "mediaType", "media_type", "modality")


def first_of(value: Json, keys: tuple[str, ...]) -> Any:
    """What the first of these keys holds that is not null."""
    for key in keys:
        if (found := value.get(key)) is not None:
            return found
    return None


@lru_cache(maxsize=1024)
def _kind_named(name: str) -> Kind:
    name = snake_case(name)
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name)), "unknown")


def _classified(block: Json) -> tuple[Kind, str, Json]:
    """A part's kind, what the log calls that, and the object that holds its fields."""
    if isinstance(name := block.get("type"), str):
        inner = block.get("toolInvocation") or block.get("function")
        return _kind_named(name), name, block | inner if isinstance(inner, dict) else block
    if block.get("thought") is True:
        return "nothing", "thought", block
    if "toolCallId" in block:
        return "call", "tool-call", block
    kinds = [(_kind_named(key), key) for key, value in block.items() if value is not None]
    for kind, key in sorted(kinds, key=lambda pair: pair[0] == "nothing"):
        if kind != "unknown":
            return kind, key, block | block[key] if isinstance(block[key], dict) else block
    return "unknown", next((key for _, key in kinds), "nothing"), block


def is_part(value: Any) -> bool:
    """Whether an object is plainly a part of a message, and not a model's answer in JSON."""
    if not isinstance(value, dict) or not value:
        return False
    kind, name, _ = _classified(value)
    if "type" in value:
        return kind not in ("unknown", "document") and (kind != "text" or first_of(value, _TEXT) is not None)
    others = (key for key, item in value.items() if key != name and item is not None)
    is_spelt_so = (
        name in ("text", "thought", "tool-call") or isinstance(value[name], dict) if name in value else True
    )
    return (
        kind != "unknown"
        and is_spelt_so
        and (kind == "call" or all(key.startswith("thought") for key in others))
    )


def are_parts(value: Any) -> bool:
    """Whether this is a message's content. Beside a known part, any object with a `type` passes for one."""
    if not isinstance(value, list) or not any(map(is_part, value)):
        return False
    return all(is_part(item) or (isinstance(item, dict) and "type" in item) for item in value)


def parts_of(content: Any) -> Iterator[Part]:
    """Those of a message's content. Citations cut one text into several blocks, which are joined again."""
    if isinstance(content, dict):
        content = content.get("parts") or ([content] if is_part(content) else as_text(content))
    if not isinstance(content, list):
        if content is not None:
            yield Part("text", as_text(content))
        return
    cites = any(isinstance(block, dict) and block.get("citations") for block in content)
    running: Part | None = None
    for block in content:
        for part in _parts_in(block) if isinstance(block, dict) else [Part("text", as_text(block))]:
            if cites and running and part.kind == "text":
                running.text += part.text
                continue
            running = part if part.kind == "text" else None
            yield part
    quotes = (
        quote for block in content if isinstance(block, dict) for quote in as_list(block.get("citations"))
    )
    # The web's pages come encrypted, so only these quotes can be read.
    if found := [
        as_text(each.get("cited_text")) for each in quotes if isinstance(each, dict) and "url" in each
    ]:
        yield Part("document", chunks=found)


def _parts_in(block: Json) -> Iterator[Part]:
    kind, name, fields = _classified(block)
    if kind == "text":
        text = first_of(fields, _TEXT)
        yield Part("text", as_text(first_of(text, _TEXT) if isinstance(text, dict) else text))
    elif kind == "call":
        yield call_of(fields, name)
    elif kind == "result":
        yield from result_of(fields, first_of(fields, _RESULT))
    elif kind == "document" and (texts := _document(fields)):
        yield Part("document", chunks=texts)
    elif kind == "image" and (image := _image(fields, name)):
        yield Part("image", image)
    elif name == "message":
        yield from parts_of(block.get("content"))
    elif kind != "nothing" and name != "nothing":
        yield Part("unknown", name)


def _image(fields: Json, name: str) -> str | None:
    if "image" not in name and not as_text(first_of(fields, _MEDIA_TYPE)).startswith("image"):
        return None
    return next((found for steps in _IMAGE if isinstance(found := follow(fields, steps), str)), None)


def call_of(fields: Json, kind: str = "") -> Part:
    """A tool call, with its result if it holds that too. A built-in tool is named by its `kind`."""
    if isinstance(inner := fields.get("function") or fields.get("tool_call"), dict) and "name" not in fields:
        return call_of({key: value for key, value in fields.items() if value is not inner} | inner, kind)
    name = as_text(first_of(fields, _NAME)) or re.sub(r"^tool-|_?(tool_use|call)$|^function", "", kind)
    given = first_of(fields, ("output", "outputs", "result", "results", "errorText", "error"))
    is_hosted = kind.endswith("_call") and "call_id" not in fields and fields.get("status") == "completed"
    chunks = _outcome(fields, given) if given is not None or is_hosted or _has_failed(fields) else None
    return Part("call", name, as_text(first_of(fields, _ID)), decoded(first_of(fields, _ARGUMENTS)), chunks)


def _has_failed(fields: Json) -> bool:
    marks = (fields.get("status"), fields.get("state"), follow(fields, ("output", "type")))
    is_marked = any(isinstance(mark, str) and re.search("error|failed|denied", mark) for mark in marks)
    return is_marked or bool(first_of(fields, ("is_error", "isError", "error")))


def _outcome(fields: Json, given: Any) -> list[str]:
    return [failure("\n".join(chunks_in(given)))] if _has_failed(fields) else chunks_in(given)


def failure(why: str) -> str:
    """What stands for the result of a call that failed."""
    return f"The call failed: {why}" if why else "The call failed."


def result_of(fields: Json, given: Any) -> Iterator[Part]:
    """What a tool gave, and then the images in that. `fields` say which call it answers."""
    pictures = [item for item in given if is_part(item)] if isinstance(given, list) else []
    pictures = [item for item in pictures if _classified(item)[0] == "image"]
    chunks = _outcome(fields, [item for item in given if item not in pictures] if pictures else given)
    yield Part("result", as_text(first_of(fields, _NAME)), as_text(first_of(fields, _ID)), chunks=chunks)
    yield from parts_of(pictures)


def _document(fields: Json) -> list[str]:
    """Its texts. One that is only bytes has none."""
    for key in _WRAPPERS:
        if isinstance(inner := fields.get(key), dict):
            return [] if inner.get("type") in ("base64", "url", "file") else _document(inner)
    text = first_of(fields, _TEXT)
    return chunks_in(text) if isinstance(text, str | list) else []


def chunks_in(given: Any, are_documents: bool = False) -> list[str]:
    """A tool's result as texts. What has no known form stays JSON, so nothing is lost.

    Args:
        given: The result.
        are_documents: True for a retriever's. Each item is then a text of its own, without its metadata.
    """
    if isinstance(given, str):
        is_escaped = "\\u" in given and given.lstrip().startswith(("{", "[", '"'))
        return [as_text(decoded(given)) if is_escaped else given] if given else []
    if isinstance(given, dict):
        is_block = given.get("type") in ("text", "json", "error-text", "content") or given.keys() in (
            {"text"},
            {"json"},
        )
        if is_block and (inner := first_of(given, (*_TEXT, "json"))) is not None:
            return chunks_in(inner)
        is_document = are_documents or given.get("type") in ("document", "search_result", "web_fetch_result")
        if texts := (is_document or "page_content" in given or "file_id" in given) and _document(
            _inner(given)
        ):
            return texts
        return [as_text({key: value for key, value in given.items() if key != "encrypted_content"})]
    if isinstance(given, list) and (are_documents or any(map(_stands_alone, given))):
        return [chunk for item in as_list(given) for chunk in chunks_in(item, are_documents)]
    return [] if is_blank(given) else [as_text(given)]


def _inner(document: Json) -> Json:
    content = document.get("content")
    return content if isinstance(content, dict) else document


def _stands_alone(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    return bool(item.keys() & {"type", "page_content", "file_id"}) or item.keys() in ({"text"}, {"json"})


def decoded(value: Any) -> Any:
    """A value that was saved as JSON or as Python prints it, however often."""
    while isinstance(value, str) and value.startswith('"'):
        try:
            value = loads(value)
        except ValueError:
            return value
    with suppress(ValueError):
        return loads(value) if isinstance(value, str) and value.startswith("{") else unpacked(value)
    return unpacked(value)
