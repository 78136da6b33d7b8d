"""The types that every layer shares: what is judged, what is asked and answered, and what comes out."""

from __future__ import annotations

import difflib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Protocol

from judge._json import Json, dumps

log = logging.getLogger("judge")
"""Notes (info) and warnings for the user. The command line shows both on stderr."""

LARGEST = 1e100
"""No score reaches this size, so that sums of squares stay finite."""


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
        f'{purpose} needs the `{extra}` extra. In the project\'s folder, run: pip install ".[{extra}]"'
    )


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A column name as it is matched: case, outer spaces, and space against underscore do not count."""
    return "_".join(name.replace("_", " ").casefold().split()) or name


def lookup(fields: Json, name: str) -> Any:
    """The value under that name, matched loosely; None if there is none."""
    if name in fields:
        return fields[name]
    wanted = fold(name)
    for key in fields:
        if fold(key) == wanted:
            return fields[key]
    return None


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, else all of them."""
    options = list(known) or ["(none)"]
    near = difflib.get_close_matches(word, options, n=1)
    return f"Did you mean `{near[0]}`?" if near else f"Choose from: {', '.join(options)}."


def as_list(value: Any) -> list[Any]:
    """A field that is text or a list, as a list without blanks."""
    return [item for item in (value if isinstance(value, list) else [value]) if not is_blank(item)]


def canonical(value: Any) -> str:
    """A value as flags match it: case and spaces do not count, and `1`, `1.0` and "1" are alike."""
    text = "".join(as_text(value).casefold().split())
    whole, dot, decimals = text.partition(".")
    return whole if dot and whole.lstrip("-").isdigit() and not decimals.strip("0") else text


def as_number(value: Any) -> float | None:
    """A cell as a finite number, with true as 1 and false as 0; None if it is none."""
    if isinstance(value, str):
        value = {"true": 1, "false": 0}.get(value.strip().lower(), None if "_" in value else value)
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < LARGEST else None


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


def _gone() -> str:
    raise RecordError("only the image's digest is known")


@dataclass(frozen=True, slots=True)
class Image:
    """A checked image. Its bytes are read again when it is sent, so that images never pile up in memory."""

    digest: str
    """`sha256:HEX` of the bytes, or the text of a URL."""
    url: Callable[[], str] = field(default=_gone, compare=False)
    """Gives a data URL, or the URL itself. May raise RecordError."""
    size: tuple[int, int] | None = None
    path: Path | None = None


@dataclass(slots=True)
class Record:
    """One row of input. `fields` holds plain JSON values: every column, and the fields found among them."""

    id: str
    fields: Json
    find_images: Callable[[], tuple[Image, ...]] = tuple
    seen_images: tuple[Image, ...] | RecordError | None = None
    """The outcome of `images()`, if a scorer asked. The run folder keeps it, so a replay needs no files."""
    scores: dict[str, Score] = field(default_factory=dict)
    """By rubric, as they come in."""

    def get(self, name: str) -> Any:
        """The field or column of that name, matched loosely; None if there is none."""
        return lookup(self.fields, name)

    def drop_images(self) -> None:
        """Keeps only the digests, since a scored record may wait long for its turn to be written."""
        self.find_images = tuple
        if isinstance(self.seen_images, tuple):
            self.seen_images = tuple(Image(image.digest) for image in self.seen_images)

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
    dropped: str | None = None
    """The request's sampling settings that the server refused, and that so did not apply."""
    batch: str | None = None
    """The batch that it came from, if any."""
    session: str | None = None
    """Names the run that asked, so that a run can tell its own attempts from earlier ones."""

    def to_json(self) -> Json:
        return {name: value for name in self.__slots__ if (value := getattr(self, name)) is not None}

    @classmethod
    def from_json(cls, stored: Any) -> Reply:
        """Raises ValueError for anything that `to_json` could not have written."""
        try:
            reply = cls(**stored)
            whole = all(type(value) is (dict if name == "usage" else str) for name, value in stored.items())
            if whole and all(type(count) is int for count in (reply.usage or {}).values()):
                return reply
        except TypeError:
            pass
        raise ValueError("not a stored reply")


class Judge(Protocol):
    """Anything that answers requests. Cache, retries, pacing and budget are judges that wrap a judge."""

    async def __call__(self, request: Request) -> Reply: ...


Status = Literal["ok", "failed", "skipped"]


@dataclass(slots=True)
class Score:
    """One scorer's outcome for one record. Only an `ok` score has a value."""

    status: Status
    value: float | None = None
    flag: bool | None = None
    reason: str | None = None
    votes: Sequence[Json] = ()
    details: Json | None = None
    """Further keys for `results.jsonl`, such as `evidence`, or `stats`: the numbers that metrics sum."""
    replies: Sequence[Reply] = ()

    @classmethod
    def failed(cls, reason: str) -> Score:
        return cls("failed", reason=reason)

    @classmethod
    def skipped(cls, reason: str) -> Score:
        return cls("skipped", reason=reason)

    def outcome(self) -> Json:
        return {"status": self.status, "value": self.value, "flag": self.flag, "reason": self.reason}

    def to_json(self) -> Json:
        stored = self.outcome()
        stored["votes"] = self.votes
        return stored | self.details if self.details else stored


@dataclass(frozen=True, slots=True)
class Metric:
    """A figure over many records: a function of the sums of their named numbers."""

    name: str
    kind: Literal["mean", "rate", "corpus"]
    numbers: tuple[str, ...]
    """`value`, `flag`, `flagged_value`, `from:X`, or keys of a score's `stats`. Records without are left out."""
    formula: Callable[..., Any] | None = None
    """For `corpus`: takes one array of sums for each number, and works element by element."""
    scale: tuple[float, float] | None = None
    """Where it can lie, if that is not the measure's own scale."""
    neutral: bool = False
    """True if neither way is better."""


MEAN = Metric("mean", "mean", ("value",))
RATE = Metric("rate", "rate", ("flag",))
SEVERITY = Metric("severity", "mean", ("flagged_value",))


@dataclass(frozen=True, slots=True)
class Measure:
    """How a scorer's scores are summed up and shown."""

    rubric: str
    metrics: tuple[Metric, ...]
    better: Literal["lower", "higher"] | None = None
    scale: tuple[float, float] | None = None
    digits: int = 2
    judge: str | None = None
    """Set when this is one judge's part of a panel."""
    flags_low: bool = False
    """True if it is the low values that are flagged."""

    @property
    def name(self) -> str:
        return self.rubric if self.judge is None else f"{self.rubric}@{self.judge}"

    def scale_of(self, metric: Metric) -> tuple[float, float] | None:
        return (0, 1) if metric.kind == "rate" else metric.scale or self.scale

    def better_of(self, metric: Metric) -> str | None:
        if self.flags_low and self.better and metric.numbers == ("flag",):
            return "lower" if self.better == "higher" else "higher"
        return None if metric.neutral else self.better

    def digits_of(self, metric: Metric) -> int:
        return max(3, self.digits) if metric.kind == "rate" else self.digits

    def metric(self, name: str) -> Metric:
        return next(metric for metric in self.metrics if metric.name == name)

    def pick(self, scores: Json) -> Json:
        """This measure's score, from the `scores` of a line of `results.jsonl`."""
        score: Json = scores[self.rubric]
        return score if self.judge is None else score.get("judges", {}).get(self.judge, score)


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its 95% interval. `note` says why either is missing."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None
