"""What the caption measures share: their texts, n-grams, and how their figures are shown."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any, TypeVar

from judge._core import Measure, Metric, Record, RecordError, Score, as_text
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, required, response_of
from judge._scorers.captions.tokenizer import tokenize
from judge._stats.intervals import steady

T = TypeVar("T")
ORDERS = (1, 2, 3, 4)
MEAN_SCORE = Metric("score", "mean", ("value",))
PRECISION_AND_RECALL = tuple(Metric(name, "mean", (name,)) for name in ("precision", "recall"))


def caption_info(about: str, **more: Any) -> ScorerInfo:
    return ScorerInfo(about, needs=(("response",), ("reference",)), **more)


def caption_measure(ref: ScorerRef, *metrics: Metric, highest: float = 1) -> Measure:
    return Measure(ref.name, metrics, "higher", (0, highest), digits=3)


def texts_of(record: Record) -> tuple[str, list[str]]:
    """The response and the references. An empty reference beside others counts, as it does officially."""
    response, given = response_of(record), required(record, "reference")
    references = [item for item in (given if isinstance(given, list) else [given]) if item is not None]
    if any(isinstance(item, dict | list) for item in references):
        raise RecordError(
            "`reference` is not a text or a list of texts; name those with --map reference=PATH"
        )
    if isinstance(record.get("response"), dict | list):
        raise RecordError("`response` is not one text; name the caption with --map response=PATH")
    return response, list(map(as_text, references))


def tokens_of(record: Record) -> tuple[str, list[str]]:
    response, references = texts_of(record)
    return tokenize(response), list(map(tokenize, references))


def scorable(records: Iterable[Record]) -> Iterator[tuple[Record, str, list[str]]]:
    """Each record that will get a score, with its tokens."""
    for record in records:
        with contextlib.suppress(RecordError):
            yield record, *tokens_of(record)


def grams(words: Sequence[T], order: int) -> Iterator[tuple[T, ...]]:
    return zip(*[words[start:] for start in range(order)], strict=False)


def set_overlap(ours: Set[Any], theirs: Set[Any]) -> Score:
    """F1, with its precision and recall. An empty set gives 0."""
    shared = len(ours & theirs)
    stats = {"precision": shared / max(len(ours), 1), "recall": shared / max(len(theirs), 1)}
    return Score("ok", steady(2 * shared / max(len(ours) + len(theirs), 1)), details={"stats": stats})
