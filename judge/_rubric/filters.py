"""The Jinja environment of rubrics, with its filters and functions."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from judge._core import as_list, as_text
from judge._core.passages import passages
from judge._core.sentences import sentences
from judge._core.spans import chunks_of
from judge._json import Json
from judge._rubric import blocks

_PLACEHOLDER = re.compile(r"\{\{([^{}\n]*)\}\}|\{([^{}\n]*)\}")
_NUMBER = re.compile(r"\[([SC][0-9]+)\]")
_TURN = re.compile(r"<\|im_start\|>([^\n]*)\n(.*?)<\|im_end\|>", re.DOTALL)


def show(value: Any) -> str:
    """A value as the judge reads it: text as typed, a list one item a line, anything else as JSON."""
    if isinstance(value, str | jinja2.Undefined):
        return str(value)
    if isinstance(value, list | tuple):
        items = [show(item) for item in as_list(list(value))]
        return items[0] if len(items) == 1 else "\n".join(f"- {item}" for item in items)
    if callable(value):
        raise jinja2.UndefinedError(f"`{getattr(value, '__name__', 'this')}` is not a value of the record")
    return _to_json(value) if isinstance(value, dict) else as_text(value)


def _to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=show)


def _section(value: Any, tag: str) -> str:
    """Text between tags that it cannot close: if it mentions the tag, the tag takes the text's own hash."""
    text = show(value)
    if "<" in text and tag.lower() in text.lower():
        tag += "-" + hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16]
    return f"<{tag}>\n{text}\n</{tag}>"


def _fill(text: str, /, *values: Any, **named: Any) -> str:
    """Fills `{name}`, `{{name}}` and `{}` in one pass, so no value is searched for placeholders."""
    left = list(values)
    if len(left) == 1 and isinstance(left[0], dict):  # for placeholders that are no plain names
        named |= left.pop()

    def value(placeholder: re.Match[str]) -> str:
        name = (placeholder[1] or placeholder[2] or "").strip()
        if not name and left:
            return show(left.pop(0))
        if name not in named:
            return placeholder[0]
        if named[name] is None:
            raise ValueError(f"there is no value for {placeholder[0]}")
        return show(named[name])

    return _PLACEHOLDER.sub(value, text)


def _chatml(text: str) -> list[Json]:
    """The turns of a text in ChatML markup, each with its `role` and its trimmed `text`."""
    return [{"role": role.strip(), "text": said.strip()} for role, said in _TURN.findall(text)]


def _transcript(turns: Any) -> str:
    """Turns as text, each after its role. A pair is a user's turn and its answer."""
    lines = []
    for turn in as_list(turns):
        if isinstance(turn, dict) and turn.keys() >= {"role", "content"}:
            lines.append(f"{show(turn['role'])}: {show(turn['content'])}")
        elif isinstance(turn, list) and len(turn) == 2:
            lines += [f"user: {show(turn[0])}", f"assistant: {show(turn[1])}"]
        else:
            lines.append(show(turn))
    return "\n\n".join(lines)


def _numbered_sentences(response: Any) -> str:
    text = as_text(response)
    return _numbered(text, [sentence.start for sentence in sentences(text)], "S", first=1)


def _numbered_passages(context: Any) -> str:
    """The numbers run on from chunk to chunk, and a blank line sets the chunks apart."""
    shown, count = [], 0
    for chunk in chunks_of({"context": context}):
        starts = [passage.start for passage in passages([chunk])]
        shown.append(_numbered(chunk, starts, "C", first=count + 1))
        count += len(starts)
    return "\n\n".join(shown)


def _numbered(text: str, starts: list[int], letter: str, first: int) -> str:
    """The whole text, with a number before each of these offsets. What only looks like one gets round brackets."""
    opening, *parts = (_NUMBER.sub(r"(\1)", text[a:b]) for a, b in pairwise([0, *starts, len(text)]))
    return opening + "".join(f"[{letter}{number}] {part}" for number, part in enumerate(parts, first))


def _search(value: Any, pattern: str) -> str | None:
    """What the first match captures, or all of it if it captures nothing."""
    found = re.search(pattern, show(value))
    return found and next((group for group in found.groups() if group is not None), found[0])


def _findall(value: Any, pattern: str) -> list[Any]:
    return re.findall(pattern, show(value))


def _sub(value: Any, pattern: str, replacement: str) -> str:
    return re.sub(pattern, replacement, show(value))


def _only(items: Iterable[Any], otherwise: Any = None) -> Any:
    """The value that all the items have; None if there is no item, and `otherwise` if they differ."""
    distinct = set(items)
    return otherwise if len(distinct) > 1 else next(iter(distinct), None)


def _digest(value: Any) -> str:
    """A short name that stands for a text."""
    return hashlib.sha256(show(value).encode("utf-8", "replace")).hexdigest()[:12]


NUMBERING = {"numbered_sentences": _numbered_sentences, "numbered_passages": _numbered_passages}
FILTERS: dict[str, Callable[..., Any]] = {
    "section": _section,
    "listed": as_list,
    "transcript": _transcript,
    **NUMBERING,
    "tojson": _to_json,
    "fromjson": json.loads,
    "fill": _fill,
    "chatml": _chatml,
    "search": _search,
    "findall": _findall,
    "sub": _sub,
    "only": _only,
    "digest": _digest,
}


class _Missing(jinja2.StrictUndefined):
    """A field without a value: false in a test, and an error anywhere else."""

    __slots__ = ()
    __repr__ = jinja2.StrictUndefined._fail_with_undefined_error

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Keys come before methods, so that `{{ r.items }}` is the record's value."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


ENVIRONMENT = _Environment(
    undefined=_Missing, finalize=show, trim_blocks=True, lstrip_blocks=True, extensions=[blocks.MessageTag]
)
ENVIRONMENT.filters.update(FILTERS)
del ENVIRONMENT.filters["random"]  # a prompt must be the same on every run
FUNCTIONS = {name: ENVIRONMENT.globals[name] for name in ("range", "dict", "namespace")}
ENVIRONMENT.globals.clear()  # else a missing field named `range` would print the function
