"""A conversation, and the fields that it gives a record."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from judge._core import as_list, as_text, is_blank
from judge._core.spans import call_chunk
from judge._core.thinking import split_thinking
from judge._json import Json
from judge._records.chat.messages import is_conversation, messages_in, turn_of
from judge._records.chat.parts import Part
from judge._records.paths import unpacked

_latest: list[tuple[tuple[Any, ...], "Conversation"]] = []
"""Each field of a row asks for the same conversation, one after another."""


class Conversation:
    """Turns, in which each tool call has its result.

    Args:
        items: Messages, in any spelling.
    """

    def __init__(self, items: Iterable[Any]) -> None:
        self.turns = [turn_of(item) for item in items]
        waiting: list[Part] = []
        for turn in self.turns:
            if turn.role is None and any(call.text == turn.speaker for call in waiting):
                turn.role, turn.parts = "tool", [Part("result", turn.speaker, chunks=[turn.text or ""])]
            for part in turn.parts:
                if part.kind == "call" and part.chunks is None:
                    waiting.append(part)
                elif part.kind == "result" and (place := _place_of_call(part, waiting)) is not None:
                    waiting.pop(place).chunks, part.chunks = part.chunks, None
        asked = [place for place, turn in enumerate(self.turns) if turn.role == "user"]
        self._asked = asked[-1] if asked else None

    @classmethod
    def of(cls, asked: Any, answered: Any = None, system: Any = None) -> "Conversation":
        """From a row's cells.

        Args:
            asked: A conversation, a request, or the question alone.
            answered: What followed it. It may repeat the conversation, as an agent's final state does.
            system: A system prompt that stands outside them.
        """
        cells = asked, answered, system
        for known, conversation in _latest[:]:
            if all(ours is theirs for ours, theirs in zip(cells, known, strict=True)):
                return conversation
        before, after = _messages(asked, "user"), _messages(answered, "assistant")
        if any(turn_of(item).role == "user" for item in after):
            before = [item for item in before if item not in after and turn_of(item).role == "system"]
        opening = [] if is_blank(system) else [{"role": "system", "content": unpacked(system)}]
        conversation = cls([*opening, *before, *after])
        _latest[:] = [(cells, conversation)]
        return conversation

    def _parts(self, *kinds: str) -> Iterator[Part]:
        return (part for turn in self.turns for part in turn.parts if part.kind in kinds)

    @property
    def question(self) -> str | None:
        """The last user turn."""
        return None if self._asked is None else self.turns[self._asked].text

    @cached_property
    def answer(self) -> str | None:
        """What the assistant said last. None if a user, a tool call or a result follows: the log ends too early."""
        for turn in reversed(self.turns):
            last = [part for part in turn.parts if part.kind in ("call", "result") or part.text.strip()][-1:]
            if turn.role in ("user", "tool") or (last and last[0].kind in ("call", "result")):
                return None
            if turn.role == "assistant" and (turn.parts or turn is self.turns[-1]):
                return turn.text
        return None

    def answer_ends(self) -> list[int]:
        """For each assistant turn that says something, the number of turns up to and with it."""
        return [
            end
            for end, turn in enumerate(self.turns, 1)
            if turn.role == "assistant"
            and (not is_blank(turn.text) or (end == len(self.turns) and self.answer is not None))
        ]

    @property
    def history(self) -> list[Json] | None:
        """What was said before the question, and by the system after it. Thinking and tools are left out."""
        ends = self.answer_ends() if self._asked is None else []
        asked = self._asked if self._asked is not None else ends[-1] - 1 if ends else len(self.turns)
        said: list[Json] = []
        for place, turn in enumerate(self.turns):
            if turn.role == "system" or (place < asked and turn.role in ("user", "assistant")):
                text = split_thinking(turn.text or "")[0] if turn.role == "assistant" else turn.text or ""
                entry = {"role": turn.role, "content": text}
                if text.strip() and not (turn.role == "system" and entry in said):
                    said.append(entry)
        return said or None

    @property
    def calls(self) -> list[Part]:
        """The tool calls that have their result."""
        return [part for part in self._parts("call") if part.chunks is not None]

    @property
    def context(self) -> list[str] | None:
        """The documents, and each tool call followed by its result. None if nothing was retrieved or called."""
        found = [part for part in self._parts("call", "result", "document") if part.chunks is not None]
        return chunks_of_parts(found) if found else None

    @property
    def images(self) -> list[str] | None:
        """Those that the model was shown."""
        shown = (part for turn in self.turns if turn.role != "assistant" for part in turn.parts)
        return [part.text for part in shown if part.kind == "image"] or None

    @property
    def unread(self) -> str | None:
        """The first turn or part that is of no known kind, and so cannot be shown to a model."""
        for turn in self.turns:
            if turn.role is None and (turn.parts or turn.speaker):
                return (
                    f"a turn with the role `{turn.speaker:.40}`" if turn.speaker else "a turn without a role"
                )
        return next((f"a part of the type `{part.text:.40}`" for part in self._parts("unknown")), None)


def chunks_of_parts(parts: Iterable[Part]) -> list[str]:
    """As a record's context holds documents, calls and results."""
    chunks: list[str] = []
    for part in parts:
        chunks += [call_chunk(part.text, part.arguments)] if part.kind == "call" and part.text else []
        chunks += filter(None, part.chunks or ())
    return chunks


def _place_of_call(result: Part, waiting: list[Part]) -> int | None:
    """By its id, else by the tool's name, else in order."""
    for place, call in enumerate(waiting):
        if result.id and call.id == result.id:
            return place
    unnamed = [place for place, call in enumerate(waiting) if not (result.id and call.id)]
    return next(
        (place for place in unnamed if waiting[place].text == result.text), unnamed[0] if unnamed else None
    )


def _messages(cell: Any, role: str) -> list[Any]:
    if (found := messages_in(cell, role)) is not None:
        return found
    value = unpacked(cell)
    if isinstance(value, list) and (is_conversation(value) or all(isinstance(item, dict) for item in value)):
        return value
    while isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    return [] if cell is None or cell == {} else [{"role": role, "content": as_text(cell)}]


def prompt_text(value: Any) -> Any:
    """A prompt that is text as it is, and the last user turn of one that is a conversation."""
    while isinstance(value, list) and len(value) == 1 and not is_conversation(value):
        value = value[0]
    return value if (messages := messages_in(value, "user")) is None else Conversation(messages).question


def after_system_prompt(prompt: Any, earlier: Any = None) -> list[Any] | None:
    """The earlier turns, with this prompt first unless they hold it."""
    turns, opening = as_list(unpacked(earlier)), {"role": "system", "content": as_text(prompt)}
    return (turns if is_blank(prompt) or opening in turns else [opening, *turns]) or None
