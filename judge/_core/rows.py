"""The shapes of what a run folder stores. docs/topics/runs.md describes each key."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from judge._json import Json

Status = Literal["ok", "failed", "skipped"]
Row = Mapping[str, Any]
"""Any row of figures, for code that lays out rows of every kind."""
Number = float | Any
"""None where there is no figure. It says Any for that, so that a program need not rule None out first."""


class Evidence(TypedDict):
    """A part of the context: a chunk, counted from 0, and character offsets in it."""

    chunk: int
    start: int
    end: int


class Span(TypedDict):
    """A part of the response, by character offsets."""

    start: int
    end: int
    label: str
    probability: NotRequired[float]
    """That it is not supported: a detector's estimate, or the share of a judge's votes."""
    reasoning: NotRequired[str]
    evidence: NotRequired[list[Evidence]]
    """What it was checked against, whether or not that supports it."""


class VoteRow(TypedDict):
    """One vote. An invalid one has a `reason`, and no `value`."""

    value: Any
    reasoning: str | Any
    model: str
    reason: NotRequired[str]
    verdict: NotRequired[Json]
    probabilities: NotRequired[dict[str, float]]
    fallback: NotRequired[bool]
    sample: NotRequired[int]
    first: NotRequired[str]
    official: NotRequired[Any]


class ScoreRow(TypedDict):
    """One measure's outcome for one record. A scorer may add keys of its own."""

    status: Status
    value: Number
    flag: bool | Any
    reason: str | Any
    votes: NotRequired[list[VoteRow]]
    judges: NotRequired[dict[str, "ScoreRow"]]
    stats: NotRequired[dict[str, float]]
    spans: NotRequired[list[Span]]
    decided_by: NotRequired[str]
    rule: NotRequired[str]
    evidence: NotRequired[Any]
    answer: NotRequired[Any]
    kind: NotRequired[Any]
    flagged_by: NotRequired[Any]
    unmatched: NotRequired[Any]
    pieces: NotRequired[Any]


class ResultRow(TypedDict):
    """A line of `results.jsonl`."""

    id: str
    record: Json
    scores: dict[str, ScoreRow]
    images: NotRequired[list[str] | str]


class Counts(TypedDict):
    """The records behind a figure, and those that are missing from it."""

    n: int
    failed: int
    skipped: int
    fallback: int


class SummaryRow(Counts):
    """A row of `summary.json`: one metric of one measure, for one group."""

    rubric: str
    metric: str
    group: dict[str, str]
    value: Number
    low: Number
    high: Number
    stub: NotRequired[bool]
    note: NotRequired[str]
    bounds: NotRequired[list[float]]
    unreadable: NotRequired[int]


class InputRow(TypedDict):
    """One input file of a run."""

    name: str
    records: int
    numbered: bool
    folder: str


class Manifest(TypedDict):
    """`run.json`. What is not required is absent from a replay's folder, or from an earlier release's."""

    format: int
    versions: dict[str, str]
    signature: str
    records: int
    results_sha256: str
    started: str
    seconds: float
    warnings: list[str]
    findings: list[str]
    settings: Json
    inputs: list[InputRow]
    sources: dict[str, str]
    scorers: NotRequired[list[Json]]
    served: NotRequired[dict[str, list[str]]]
    method: NotRequired[str]
    corrections: NotRequired[list[str]]
    selection: NotRequired[Json]
    service: NotRequired[Json]
    endpoints: NotRequired[dict[str, str]]
    dialects: NotRequired[dict[str, Json]]
    cost: NotRequired[Json]
    replay_of: NotRequired[str]
