"""Chat turns and content blocks, in the spellings of OpenAI, Anthropic, Gemini, LangChain and ShareGPT."""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from judge._core import as_list, as_text, is_blank
from judge._core.thinking import split_thinking
from judge._json import Json
from judge._records.paths import follow, unpacked

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "ai", "model", "bot", "chatgpt"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
    "function_call": "other",
}
_CONTENT = ("content", "value", "parts", "text")
_TEXT_BLOCKS = ("text", "output_text", "input_text")
_OTHER_BLOCKS = (
    *("thinking", "redacted_thinking", "reasoning", "refusal", "message"),
    *("tool_use", "tool_result", "server_tool_use", "web_search_tool_result"),
    *("function_call", "web_search_call", "file_search_call", "mcp_call"),
    *("image", "image_url", "input_image"),
)
_UNTYPED_BLOCK = frozenset(
    {
        "text",
        "thought",
        "thoughtSignature",
        "thought_signature",
        "reasoningContent",
        "functionCall",
        "toolUse",
    }
)
_SOURCES = {
    "search_result": ("content",),  # Anthropic
    "mcp_tool_result": ("content",),
    "web_fetch_tool_result": ("content", "content", "source", "data"),
    "function_call_output": ("output",),  # OpenAI's Responses API
    "custom_tool_call_output": ("output",),
    "mcp_call": ("output",),
    "file_search_call": ("results", "*", "text"),
}
"""The types of block and item that hold retrieved text, each with the path to it."""
_IMAGE_PATHS = (("image_url", "url"), ("image_url",), ("image",), ("source", "data"), ("source", "url"))


def role_of(turn: Any) -> str | None:
    """`user`, `assistant`, `system`, `tool` or `other`; None for what is no turn."""
    if not isinstance(turn, dict) or turn.keys().isdisjoint((*_CONTENT, "tool_calls")):
        return None
    role = _ROLES.get(unicodedata.normalize("NFKC", _speaker(turn)).strip(" .:").lower())
    if role == "user" and any(block.get("type") == "tool_result" for block in _blocks(turn)):
        return "tool"
    return role


def _speaker(turn: Json) -> str:
    return as_text(turn.get("role") or turn.get("from") or turn.get("type"))


def unknown_speakers(value: Any) -> list[str]:
    """The role of each turn that says something and is read as nobody's. An item with a `type` needs no role."""
    turns = (turn for turn in as_list(unpacked(value)) if isinstance(turn, dict) and "type" not in turn)
    return [_speaker(turn) for turn in turns if role_of(turn) is None and text_of_turn(turn)]


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and role_of(value[0]) is not None


def are_blocks(value: Any) -> bool:
    """Whether this is a message's content. Beside a known block, any object with a `type` passes for one."""
    if not isinstance(value, list) or not any(map(_is_block, value)):
        return False
    return all(_is_block(item) or (isinstance(item, dict) and "type" in item) for item in value)


def _is_block(value: Any) -> bool:
    if not isinstance(value, dict) or not value:
        return False
    if value.get("type") in _TEXT_BLOCKS:
        return "text" in value
    return value.get("type") in _OTHER_BLOCKS or value.keys() <= _UNTYPED_BLOCK


def _content(turn: Json) -> Any:
    return next((turn[key] for key in _CONTENT if turn.get(key) is not None), turn.get("refusal"))


def _blocks(turn: Json) -> list[Json]:
    content = _content(turn)
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def text_of_blocks(blocks: list[Any]) -> str:
    """What was said, without thinking, tool calls or images. Citations cut one text into several blocks."""
    texts: list[str] = []
    cites = any(isinstance(block, dict) and block.get("citations") for block in blocks)
    for before, block in pairwise([None, *blocks]):
        if not isinstance(block, dict):
            texts.append(as_text(block))
        elif block.get("type") in ("message", "tool_result", "refusal"):
            texts.append(text_of_turn(block) or "")
        elif block.get("type", "text") in (*_TEXT_BLOCKS, None) and not block.get("thought"):
            goes_on = cites and texts and isinstance(before, dict) and before.get("type") == "text"
            texts.append((texts.pop() if goes_on else "") + as_text(block.get("text")))
    return "\n".join(filter(None, texts))


def text_of_turn(turn: Json) -> str | None:
    """None if it has no content at all, as a turn that only calls a tool."""
    content = _content(turn)
    if isinstance(content, list):
        return text_of_blocks(content)
    return None if content is None else as_text(content)


def _turns(value: Any, role: str) -> list[Json]:
    turns = unpacked(value)
    return [turn for turn in turns if role_of(turn) == role] if isinstance(turns, list) else []


def last_question(value: Any) -> str | None:
    """The last user turn."""
    turns = _turns(value, "user")
    return text_of_turn(turns[-1]) if turns else None


def prompt_text(value: Any) -> Any:
    """A prompt that is text as it is, and the last user turn of one that is a conversation."""
    while isinstance(value, list) and len(value) == 1 and not is_conversation(value):
        value = value[0]
    return last_question(value) if is_conversation(unpacked(value)) else value


def last_answer(value: Any) -> str | None:
    """The last assistant turn. None if a user turn follows it, since it does not answer that."""
    turns = unpacked(value)
    for turn in reversed(turns) if isinstance(turns, list) else ():
        role = role_of(turn)
        if role in ("user", "assistant"):
            return text_of_turn(turn) if role == "assistant" else None
    return None


def answer_ends(turns: list[Any]) -> list[int]:
    """For each assistant turn that says something, the number of turns up to and with it."""
    return [
        end
        for end, turn in enumerate(turns, 1)
        if role_of(turn) == "assistant"
        and (not is_blank(text_of_turn(turn)) or (end == len(turns) and last_answer(turns) is not None))
    ]


def history(value: Any, system: Any = None) -> list[Json] | None:
    """What was said before the last user turn, without thinking, tool calls and their results.

    Args:
        value: The conversation.
        system: A system prompt that stands outside it.
    """
    turns = [turn for turn in as_list(unpacked(value)) if isinstance(turn, dict)]
    asked = max((place for place, turn in enumerate(turns) if role_of(turn) == "user"), default=len(turns))
    if asked == len(turns) and (ends := answer_ends(turns)):
        asked = ends[-1] - 1
    said = []
    for turn in [{"role": "system", "content": unpacked(system)}, *turns[:asked]]:
        role, text = role_of(turn), text_of_turn(turn) or ""
        if role == "assistant":
            text = split_thinking(text)[0]
        if role in ("system", "user", "assistant") and text.strip():
            said.append({"role": role, "content": text})
    return said or None


def after_system_prompt(prompt: Any, earlier: Any = None) -> list[Any] | None:
    """The earlier turns, with this prompt first unless they hold it."""
    turns, opening = as_list(unpacked(earlier)), {"role": "system", "content": as_text(prompt)}
    return (turns if is_blank(prompt) or opening in turns else [opening, *turns]) or None


def tool_results(*values: Any) -> list[str] | None:
    """What the tools gave, and the documents that came with a turn. None if no tool answered at all."""
    items = [item for value in values for item in as_list(unpacked(value)) if isinstance(item, dict)]
    found = [text for item in items for text in _retrieved(item)]
    return list(filter(None, found)) if found else None


def _retrieved(item: Json) -> Iterator[str]:
    """At least one text, if only an empty one, for each tool result."""
    kind = as_text(item.get("type"))
    if kind in _SOURCES:
        found = follow(item, _SOURCES[kind])
        if kind == "file_search_call":
            yield from map(as_text, found or ([""] if item.get("results") == [] else []))
        else:
            yield text_of_blocks(found) if are_blocks(found) else as_text(found)
    elif kind == "document" and follow(item, ("source", "type")) in ("text", "content"):
        source = follow(item, ("source",))
        yield as_text(source.get("data")) or text_of_turn(source) or ""
    else:
        if role_of(item) == "tool":
            yield text_of_turn(item) or ""
        chunks = item.get("retrieval_context") or item.get("retrievalContext")  # DeepEval's turns
        yield from map(as_text, as_list(chunks))
        for block in _blocks(item):
            yield from _retrieved(block)


def shown_images(value: Any) -> list[str] | None:
    """The images in the user's turns."""
    blocks = (block for turn in _turns(value, "user") for block in _blocks(turn))
    images = []
    for block in blocks:
        if "image" in as_text(block.get("type")):
            found = (follow(block, steps) for steps in _IMAGE_PATHS)
            images += [each for each in found if isinstance(each, str)][:1]
    return images or None
