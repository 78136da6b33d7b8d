"""Finds the messages in a request, a reply or a log, and reads each as a turn."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from judge._core import as_list, as_text, is_blank
from judge._json import Json
from judge._records.chat.parts import (
    Part,
    are_parts,
    call_of,
    chunks_in,
    first_of,
    is_part,
    parts_of,
    result_of,
)
from judge._records.paths import follow, unpacked

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(
        ("assistant", "gpt", "ai", "model", "bot", "chatgpt", "chatbot", "function_call"), "assistant"
    ),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_CONTENT = ("content", "value", "parts", "text", "contents", "blocks")
_CALLS = ("tool_calls", "toolCalls", "function_call", "tools_called", "toolsCalled", "toolInvocations")
_SAYS = frozenset({*_CONTENT, *_CALLS, "refusal", "additional_kwargs"})
_DOCUMENTS = ("context", "retrieval_context", "retrievalContext")
_ENVELOPES = (
    ("status_code body", "body"),  # OpenAI's Batch API
    ("body.choices", "body"),
    ("choices.0.message", "choices.0.message"),  # a chat completion
    ("choices.0.finish_reason choices.0.text", "choices.0.text"),  # a text completion
    ("choices completion", "completion"),  # Inspect
    ("choices model", "choices.0.message"),  # either, with no choice in it
    ("object output", "output"),  # OpenAI's Responses API
    ("candidates.0.content.parts", "candidates.0.content"),  # Gemini
    ("usageMetadata", "candidates.0.content"),  # Gemini, with nothing said
    ("promptFeedback.blockReason", "body"),
    ("prompt_feedback.block_reason", "body"),
    ("inputBodyJson", "inputBodyJson"),  # Bedrock's invocation log
    ("outputBodyJson", "outputBodyJson"),
    ("model contents", "contents"),  # a request to Gemini
    ("model done message", "message"),  # Ollama's chat
    ("model done response", "response"),  # Ollama's generate
    ("content response_metadata", "content"),  # LangChain
    ("generations.0.0.message", "generations.0.0.message"),
    ("generations.0.0.text", "generations.0.0.text"),
    ("generated_text", "generated_text"),  # a pipeline of transformers
    ("error.message error.type", "body"),  # an API's error, which holds no answer
    ("error.message error.code", "body"),
    ("type error.error", "body"),
    ("status_code request_id", "body"),
)
"""The paths that mark an API's request or reply, and the path to what it wraps."""
_STEPS = [
    ([tuple(mark.split(".")) for mark in marks.split()], tuple(inner.split(".")))
    for marks, inner in _ENVELOPES
]
_HOLDERS = (
    "messages",
    "contents",
    "message",
    "new_message",
    "request",
    "input",
    "output",
    "content",
    "parts",
)
"""Keys that make any object an envelope, if what they hold is plainly messages."""
_SYSTEM = (
    ("system",),
    ("instructions",),
    ("systemInstruction",),
    ("system_instruction",),
    ("config", "system_instruction"),
)
_GROUNDING = (
    ("candidates", "0", "groundingMetadata", "groundingChunks"),
    ("candidates", "0", "grounding_metadata", "grounding_chunks"),
)
_SAVED_AS_TEXT = re.compile(
    r"""["'](?:(?:finish_?[rR]eason|status_code)["']:|role["']: ?["'](?:assistant|model|user|system)["']"""
    r"""|type["']: ?["'](?:text|output_text|thinking|human|ai)["'])"""
)


@dataclass(slots=True)
class Turn:
    """One message."""

    role: str | None
    """`system`, `user`, `assistant` or `tool`; None if it is unknown."""
    speaker: str
    """The role as the log spells it."""
    parts: list[Part]

    @property
    def text(self) -> str | None:
        """What was said, without thinking, tool calls or images. None if it has no text at all."""
        texts = [part.text for part in self.parts if part.kind == "text"]
        return "\n".join(filter(None, texts)) if texts else None


def _bare(message: Json) -> Json:
    """Without LangChain's wrapping."""
    if isinstance(inner := message.get("kwargs"), dict) and "lc" in message:
        return {"type": as_list(message.get("id"))[-1:] and as_list(message["id"])[-1]} | inner
    if isinstance(inner := message.get("data"), dict) and "content" in inner and "type" in message:
        return inner | {"type": message["type"]}
    return message


def _speaker(message: Json) -> str:
    return as_text(message.get("role") or message.get("from") or message.get("type"))


@lru_cache(maxsize=256)
def _role(speaker: str) -> str | None:
    name = unicodedata.normalize("NFKC", speaker).strip(" .:").lower()
    return _ROLES.get(name.removesuffix("chunk").removesuffix("message"))


def is_message(value: Any) -> bool:
    """Whether it has a known role, and says something."""
    if not isinstance(value, dict):
        return False
    message = _bare(value)
    return _role(_speaker(message)) is not None and not _SAYS.isdisjoint(message)


def is_conversation(value: Any) -> bool:
    """Whether it is a list that opens with a message."""
    return isinstance(value, list) and bool(value) and is_message(value[0])


def messages_in(value: Any, role: str) -> list[Any] | None:
    """The messages that a cell holds in any API's form; None for plain text and for any other object.

    Args:
        value: It may be saved as text.
        role: Of whoever speaks, where the form does not say.
    """
    if isinstance(value, str):
        is_saved = value.startswith(("{", "[{", "[[")) and _SAVED_AS_TEXT.search(value)
        return (
            None if not is_saved or isinstance(parsed := unpacked(value), str) else messages_in(parsed, role)
        )
    if isinstance(value, list):
        if any(map(is_message, value)):
            return value
        if are_parts(value):
            return [{"role": role, "content": value}]
        return messages_in(value[0], role) if len(value) == 1 else None
    if not isinstance(value, dict):
        return None
    if is_message(value):
        return [value]
    if value.get("type") in ("text", "output_text") and "text" in value:
        return [{"role": role, "content": [value]}]
    if (found := _unwrapped(value, role)) is None:
        return None
    prompts = (follow(value, steps) for steps in _SYSTEM if steps[0] in value)
    sources = (follow(value, steps) for steps in _GROUNDING if steps[0] in value)
    system = [{"role": "system", "content": prompt} for prompt in prompts if prompt]
    return [*system, *({"role": "system", "context": chunks} for chunks in sources if chunks), *found]


def _unwrapped(envelope: Json, role: str) -> list[Any] | None:
    for marks, steps in _STEPS:
        if marks[0][0] in envelope and all(follow(envelope, mark) is not None for mark in marks):
            inner = follow(envelope, steps)
            if steps == ("body",):
                return messages_in(inner, role) or []
            if isinstance(inner, str):
                return [{"role": role, "content": inner}]
            return messages_in(inner, role) or ([{"role": role, **inner}] if isinstance(inner, dict) else [])
    for key in _HOLDERS:
        if isinstance(inner := envelope.get(key), dict | list) and (found := messages_in(inner, role)):
            return found
    return None


def turn_of(item: Any) -> Turn:
    """One item of a conversation. It may be a part without a role, as in OpenAI's Responses API."""
    if not isinstance(item, dict):
        return item if isinstance(item, Turn) else Turn(None, "", list(parts_of(item)))
    message = _bare(item)
    speaker = _speaker(message)
    if "role" not in message and "from" not in message and not is_message(item) and is_part(message):
        return Turn("assistant", speaker, list(parts_of([message])))
    role = _role(speaker) or ("tool" if "tool_call_id" in message else None)
    content = first_of(message, _CONTENT)
    if role == "tool":
        parts = _given_by_a_tool(message, content)
    elif speaker == "function_call":  # ShareGPT
        parts = [call_of(call) for call in as_list(unpacked(content)) if isinstance(call, dict)]
    else:
        parts = list(parts_of(message.get("refusal") if content is None else content))
    extra = message.get("additional_kwargs")
    calls = first_of(message, _CALLS) or (first_of(extra, _CALLS) if isinstance(extra, dict) else None)
    if calls and not any(part.kind == "call" for part in parts):
        made = [call_of(call) for call in as_list(calls) if isinstance(call, dict)]
        parts = [*made, *parts] if all(call.chunks is not None for call in made) else [*parts, *made]
    if (documents := first_of(message, _DOCUMENTS)) is not None:
        listed = documents.get("citations", documents) if isinstance(documents, dict) else documents
        parts.insert(0, Part("document", chunks=chunks_in(listed, are_documents=True)))
    if role == "user" and parts and all(part.kind in ("result", "image") for part in parts):
        role = "tool" if parts[0].kind == "result" else role
    return Turn(role, speaker, parts)


def _given_by_a_tool(message: Json, content: Any) -> list[Part]:
    if isinstance(content, dict) and "parameters" in (content.get("function") or {}):
        return []  # some logs list a tool's definition as its message
    parts = list(parts_of(content)) if are_parts(content) else []
    if not any(part.kind == "result" for part in parts):
        own = {key: value for key, value in message.items() if key != "id"}
        return list(result_of(own, None if is_blank(content) else content))
    for part in parts:
        part.id = part.id or as_text(message.get("tool_call_id"))
    return parts
