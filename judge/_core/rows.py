"""The shapes of what a run folder stores. docs/reference/formats.md is made from them."""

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
    """Which of the context's chunks it is in."""
    start: int
    """The offset of its first character."""
    end: int
    """The offset after its last character."""


class Span(TypedDict):
    """A part of the response, by character offsets."""

    start: int
    """The offset of its first character."""
    end: int
    """The offset after its last character."""
    label: str
    """What was found, such as `supported`, `unsupported` or `contradicted`."""
    probability: NotRequired[float]
    """That it is not supported: a detector's estimate, or the share of a judge's votes."""
    reasoning: NotRequired[str]
    """The judge's reason for the label."""
    evidence: NotRequired[list[Evidence]]
    """What it was checked against, whether or not that supports it."""


class VoteRow(TypedDict):
    """One vote. An invalid one has a `reason`, and no `value`."""

    value: Any
    """The verdict, or null if the vote failed."""
    reasoning: str | Any
    """The judge's reasoning, if it gave any."""
    model: str
    """The judge that gave it."""
    reason: NotRequired[str]
    """Why the vote failed."""
    verdict: NotRequired[Json]
    """The whole verdict, where it holds more than the value."""
    probabilities: NotRequired[dict[str, float]]
    """Each valid verdict's share, for a vote that is weighted by logprobs."""
    fallback: NotRequired[bool]
    """True if the fallback judge gave it."""
    sample: NotRequired[int]
    """Which of the record's samples it is about, counted from 1."""
    first: NotRequired[str]
    """For a pair: the field that was shown first."""
    official: NotRequired[Any]
    """For a protocol: the verdict as the paper's script reads the reply."""


class ScoreRow(TypedDict):
    """One measure's outcome for one record. A scorer may add keys of its own."""

    status: Status
    """`ok`, `failed` or `skipped`."""
    value: Number
    """The score. It is null unless the status is `ok`."""
    flag: bool | Any
    """Whether the record is flagged. It is null if there is no value, or if the measure flags nothing."""
    reason: str | Any
    """Why there is no value. A scorer may also explain a value here."""
    votes: NotRequired[list[VoteRow]]
    """Each vote behind the value."""
    judges: NotRequired[dict[str, "ScoreRow"]]
    """For a panel: each judge's own score."""
    stats: NotRequired[dict[str, float]]
    """The numbers that corpus metrics sum."""
    spans: NotRequired[list[Span]]
    """The marked parts of the response."""
    decided_by: NotRequired[str]
    """For a cascade: the measure whose score this is."""
    rule: NotRequired[str]
    """The rule that decided it with no request, such as that for an empty response."""
    evidence: NotRequired[Any]
    """What a rule, such as `h-rate`, found in the response."""
    answer: NotRequired[Any]
    """For `pope`: the answer that was read."""
    kind: NotRequired[Any]
    """For `degenerate`: what is wrong with the output."""
    flagged_by: NotRequired[Any]
    """For `any`, `most` and `all`: the measures that flagged the record."""
    unmatched: NotRequired[Any]
    """For `tuple-f1`: the caption's tuples that no reference has."""
    pieces: NotRequired[Any]
    """For `nli` and `hhem`: into how many pieces a long text was cut."""


class ResultRow(TypedDict):
    """A line of `results.jsonl`."""

    id: str
    """The record's id, as text."""
    record: Json
    """The record's fields and its other columns."""
    scores: dict[str, ScoreRow]
    """Each measure's score, by the measure's name with its options."""
    images: NotRequired[list[str] | str]
    """The digests of the images that were sent, or the reason why they could not be."""


class Counts(TypedDict):
    """The records behind a figure, and those that are missing from it."""

    n: int
    """The `ok` records. For `severity` too, although it averages only the flagged ones."""
    failed: int
    """The records whose judgment failed."""
    skipped: int
    """The records that the measure does not apply to."""
    fallback: int
    """The records for which the fallback judge answered."""


class Marks(TypedDict, total=False):
    """Why a figure must not be taken at its face value."""

    stub: bool
    """True if the `stub` judge gave the scores, which then mean nothing."""
    comparable: bool
    """False for a benchmark that was not run as its paper ran it: with other records, settings or another judge."""


class SummaryRow(Counts, Marks):
    """A row of `summary.json`: one metric of one measure, for one group."""

    rubric: str
    """The measure's name, with its options."""
    metric: str
    """The metric, such as `mean` or `rate`."""
    group: dict[str, str]
    """The value of each `--by` field, as text. It is empty for all the records together."""
    value: Number
    """The figure, unrounded, or null if there is none. Rates are fractions."""
    low: Number
    """The lower end of its 95% interval, or null."""
    high: Number
    """The upper end, or null."""
    note: NotRequired[str]
    """Why a figure or an interval is missing, or what to know about it."""
    bounds: NotRequired[list[float]]
    """Where scores are missing: the lowest and the highest value that the figure could have had."""
    unreadable: NotRequired[int]
    """For a protocol's official figure: the replies that the paper's script cannot read."""


class InputRow(TypedDict):
    """One input file of a run."""

    name: str
    """The file's name."""
    records: int
    """How many records it gave."""
    numbered: bool
    """True if its records had no ids, and were numbered."""
    folder: str
    """The folder in which its images are looked for, relative to the run folder."""


class Pooling(TypedDict):
    """Where a benchmark's figures span several systems."""

    rubrics: list[str]
    """The benchmarks."""
    note: str
    """What stands under their tables."""
    rows: list[SummaryRow]
    """Each system's overall rows, unless the run's groups are just those."""


class Manifest(TypedDict):
    """`run.json`. What is not required is absent from a replay's folder. An older run's is completed when read."""

    format: int
    """The format of the run folder, which is 1."""
    versions: dict[str, str]
    """The versions of judge and of Python."""
    signature: str
    """The line to cite beside the figures."""
    records: int
    """The number of lines in `results.jsonl`."""
    systems: NotRequired[int]
    """How many systems they are from."""
    results_sha256: str
    """The checksum of `results.jsonl`, by which lost lines and edits are noticed."""
    started: str
    """When the run began."""
    seconds: float
    """How long it took."""
    warnings: list[str]
    """What the run warned of."""
    findings: list[str]
    """The sentences under the tables, such as that about a curve over levels."""
    settings: Json
    """The rubrics, the judges and the grouping. `judging.own_urls` names the judges with a URL of their own."""
    inputs: list[InputRow]
    """The input files."""
    sources: dict[str, str]
    """The text of each rubric, schema and official prompt that the run used."""
    scorers: list[Json]
    """Each scorer's name, part of the signature, and measures. A run is reported and compared from these. A
    metric's `formula` is read as arithmetic, and never run."""
    served: dict[str, list[str]]
    """For each model, the names under which it answered and the settings that it refused."""
    method: str
    """How the intervals were made, which is the end of the signature."""
    pooling: NotRequired[Pooling]
    """For a benchmark with several systems: the `note` that says so, and each system's overall `rows`."""
    selection: NotRequired[Json]
    """How the records were mapped, joined and chosen."""
    service: NotRequired[Json]
    """How requests were sent: pacing, the budget, batches and Ray."""
    endpoints: NotRequired[dict[str, str]]
    """For each judge, a digest of its URL."""
    dialects: NotRequired[dict[str, Json]]
    """How the requests to each judge were adapted to its server."""
    cost: NotRequired[Json]
    """What was `paid`, what the cache `saved`, and the `prices` that were used."""
    replay_of: NotRequired[str]
    """For a replay's folder: the signature of the run that was replayed."""
