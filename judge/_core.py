"""The types that every layer shares: what is judged, what is asked and answered, and what comes out."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from judge._json import Json, dumps

log = logging.getLogger("judge")
"""Notes (info) and warnings for the user. The command line shows both on stderr."""


class JudgeError(Exception):
    """A problem that the user can mend. The message names the place and the way out."""


class InputError(JudgeError):
    """Bad usage, rubric or input. Nothing was sent."""


class Stopped(JudgeError):
    """The run cannot go on (key, quota, budget, endpoint, disk). The same call resumes it."""


class RecordError(Exception):
    """One record cannot be scored. The message is its stored reason, so it holds nothing volatile."""


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(
        f"{purpose} needs the `{extra}` extra. In the project's folder, run: pip install \".[{extra}]\""
    )


def fold(name: str) -> str:
    """A column name as it is matched: case, outer spaces, and space against underscore do not count."""
    return "_".join(name.replace("_", " ").casefold().split()) or name


def as_text(value: Any) -> str:
    """A cell as text, so that 3, 3.0 and "3" name the same id or group."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return dumps(value).decode()


def is_blank(value: Any) -> bool:
    """True for null, white space, and lists of nothing else."""
    if isinstance(value, str):
        return not value or value.isspace()
    if isinstance(value, list):
        return all(map(is_blank, value))
    return value is None


@dataclass(frozen=True, slots=True)
class Image:
    """A checked image. Its bytes are read again when it is sent, so that images never pile up in memory."""

    digest: str
    """`sha256:HEX` of the bytes, or the text of a URL."""
    url: Callable[[], str] = field(compare=False)
    """Gives a data URL, or the URL itself. May raise RecordError."""
    size: tuple[int, int] | None = None


@dataclass(slots=True)
class Record:
    """One row of input. `fields` holds plain JSON values: every column, and the fields found among them."""

    id: str
    fields: Json
    find_images: Callable[[], tuple[Image, ...]] = tuple
    seen_images: tuple[Image, ...] | RecordError | None = None
    """The outcome of `images()`, if a scorer asked. The run folder keeps it, so a replay needs no files."""

    def get(self, name: str) -> Any:
        """The field or column of that name, matched loosely; None if there is none."""
        try:
            return self.fields[name]
        except KeyError:
            wanted = fold(name)
            return next((v for k, v in self.fields.items() if fold(k) == wanted), None)

    def images(self) -> tuple[Image, ...]:
        """The record's images, if any. Raises RecordError for one that is missing or is not an image."""
        if self.seen_images is None:
            try:
                self.seen_images = self.find_images()
            except RecordError as error:
                self.seen_images = error
        if isinstance(self.seen_images, RecordError):
            raise self.seen_images
        return self.seen_images


@dataclass(frozen=True, slots=True)
class Prompt:
    """A rubric rendered for one record."""

    system: str
    user: str
    images: tuple[Image, ...] = ()
    schema: Json | None = None
    """What the reply must satisfy; None asks for free text."""
    name: str = "reply"
    value: str | None = None
    """The schema property that holds the verdict."""
    answers: Mapping[str, Any] | None = None
    """For the embedded judge: each text it may answer with, and the verdict which that text stands for."""


@dataclass(slots=True)
class Request:
    """One attempt at one vote, as the user meant it: before any adaptation to an endpoint."""

    model: str
    prompt: Prompt
    params: Mapping[str, Any]
    """Sampling settings, such as `temperature`."""
    digest: str
    """Of the model, prompt and params."""
    max_tokens: int
    vote: int = 0
    attempt: int = 0
    rejected: tuple[str, str] | None = None
    """On a re-ask: the previous reply's text and what was wrong with it."""

    @property
    def key(self) -> str:
        return f"{self.digest}/{self.vote}/{self.attempt}"


@dataclass(slots=True)
class Reply:
    """What came back for a request, unjudged: text, or the error that ended it for good."""

    key: str
    model: str
    text: str | None = None
    finish: str | None = "stop"
    refusal: str | None = None
    thinking: str | None = None
    error: str | None = None
    id: str | None = None
    served_by: str | None = None
    """The model's name in the response, which is often a dated snapshot."""
    usage: Json | None = None
    host: str | None = None
    session: str | None = None
    """Names the run that asked, so that a run can tell its own attempts from earlier ones."""

    def to_json(self) -> Json:
        return {name: value for name in self.__slots__ if (value := getattr(self, name)) is not None}


class Judge(Protocol):
    """Anything that answers requests. Cache, retries, pacing and budget are judges that wrap a judge."""

    async def __call__(self, request: Request) -> Reply: ...


Status = Literal["ok", "failed", "skipped"]
