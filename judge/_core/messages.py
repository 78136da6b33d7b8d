"""What is asked of a model, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from judge._core.record import Image
from judge._json import Json, dumps

ROLES = ("system", "developer", "user", "assistant")
STUB = "stub"
"""The test double's name as a model."""

Logprobs = Sequence[tuple[str, Sequence[tuple[str, float]]]]
"""Each token of a reply, with the likeliest tokens in its place and their log probabilities."""


@dataclass(frozen=True, slots=True)
class Message:
    """One turn. Its images are sent before its text."""

    role: str
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, slots=True)
class Prompt:
    """A rubric rendered for one record."""

    messages: tuple[Message, ...]
    schema: Json | None = None
    """What the reply must satisfy. None asks for text, and adds nothing to the messages."""
    name: str = "reply"
    write_reply: Callable[[Any, int, str], str] | None = field(default=None, compare=False)
    """For models that write no text: makes a valid reply from a verdict (None for any), a seed and a remark."""
    answers: Mapping[str, Any] | None = None
    """For the embedded judge: each text it may answer with, and the verdict which that text stands for."""
    brief: Prompt | None = None
    """What the embedded judge is asked in this prompt's place."""

    @property
    def text(self) -> str:
        return "\n\n".join(message.text for message in self.messages)

    @property
    def images(self) -> list[Image]:
        return [image for message in self.messages for image in message.images]


def last_user_turn(messages: Sequence[Message]) -> int:
    """The place of the last user message, or of the last message if none is the user's."""
    places = (place for place in reversed(range(len(messages))) if messages[place].role == "user")
    return next(places, len(messages) - 1)


def appended(messages: Sequence[Message], place: int, text: str) -> tuple[Message, ...]:
    """The messages, with text added to the end of one."""
    old = messages[place]
    return (*messages[:place], Message(old.role, old.text + text, old.images), *messages[place + 1 :])


def _schema_in_words(schema: Json) -> str:
    """Many servers never show a schema to the model. Cached replies answer these words: do not change them."""
    words = f"\n\nReply with one JSON object that fits this schema:\n{dumps(schema).decode()}"
    if keys := schema.get("properties"):  # small models otherwise send the schema back
        words += "\nDo not repeat the schema. Fill in: {" + ", ".join(f'"{key}": ...' for key in keys) + "}"
    return words


@dataclass(slots=True)
class Request:
    """One attempt at one vote, as the user meant it: before any adaptation to an endpoint."""

    model: str
    """The name under which results know the model."""
    prompt: Prompt
    params: Mapping[str, Any]
    """Sampling settings, such as `temperature`."""
    digest: str
    """Of the model, prompt and params."""
    max_tokens: int
    vote: int = 0
    attempt: int = 0
    rejected: tuple[str, str] | None = None
    """On a re-ask for JSON: the previous reply's text and what was wrong with it."""
    session: str | None = None
    """Names the run or the call that asks."""
    tiered: str | None = None
    """The digest with `service_tier` in it, under which an earlier release kept the replies."""

    @property
    def key(self) -> str:
        return f"{self.digest}/{self.vote}/{self.attempt}"

    def messages(self) -> tuple[Message, ...]:
        """All that the model reads: the prompt, its schema in words, and on a re-ask what was wrong."""
        messages, schema = self.prompt.messages, self.prompt.schema
        if schema:
            place = 0 if messages[0].role == "system" else last_user_turn(messages)
            messages = appended(messages, place, _schema_in_words(schema))
        if self.rejected:
            text, problem = self.rejected
            # The number makes each re-ask differ, even after the same reply.
            again = f"Reply {self.attempt} cannot be used: {problem}. Answer again, briefly, in JSON only."
            messages += (Message("assistant", text), Message("user", again))
        return messages


@dataclass(slots=True)
class Reply:
    """What came back for a request, unjudged: text, or the error that ended it for good."""

    key: str
    """The cache key: the request's digest, with the numbers of the vote and the attempt."""
    model: str
    """The judge that was asked."""
    text: str | None = None
    """The reply, as it came."""
    finish: str | None = "stop"
    """The server's `finish_reason`."""
    refusal: str | None = None
    """The model's words, if it refused."""
    thinking: str | None = None
    """Reasoning that the server gave apart from the text."""
    error: str | None = None
    """The error that ended the request for good."""
    id: str | None = None
    """The server's id for the reply."""
    served_by: str | None = None
    """The model's name in the response, which is often a dated snapshot."""
    usage: Json | None = None
    """The server's counts of tokens."""
    host: str | None = None
    """The host that answered. Only the cache and the run folders of earlier releases have it."""
    dropped: str | None = None
    """The request's sampling settings that the server refused, and that so did not apply."""
    batch: str | None = None
    """The batch that it came from, if any."""
    session: str | None = None
    """Names the run that asked, so that a run can tell its own attempts from earlier ones."""
    logprobs: Logprobs | None = None
    """Where they were asked for: each token as `[token, [[alternative, logprob], ...]]`."""
    tier: str | None = None
    """The `service_tier` at which it was billed, unless that is the standard one."""
    source: str | None = None
    """In the cache: a digest of the URL, the function or the weights that gave it."""

    def to_json(self) -> Json:
        return {name: value for name in self.__slots__ if (value := getattr(self, name)) is not None}

    @classmethod
    def from_json(cls, stored: Any) -> Reply:
        """Raises ValueError for anything that `to_json` could not have written."""
        try:
            reply = cls(**stored)
            if all(_is_whole(name, value) for name, value in stored.items()):
                return reply
        except (TypeError, AttributeError):
            pass
        raise ValueError("not a stored reply")


def _is_whole(name: str, value: Any) -> bool:
    if name == "usage":
        return all(type(count) is int for count in value.values())
    if name == "logprobs":
        return all(
            type(token) is str and all(type(other) is str and type(odds) is float for other, odds in top)
            for token, top in value
        )
    return type(value) is str


class Model(Protocol):
    """Anything that answers requests. Cache, retries, pacing and budget are models that wrap a model."""

    async def __call__(self, request: Request) -> Reply: ...
