"""Overlap of words between a caption and its references: BLEU, ROUGE-L and unigrams, and what other measures share."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain
from typing import Any, TypeVar

from judge._core import Measure, Metric, Record, RecordError, Score, as_text
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, required, response_of
from judge._scorers.captions.tokenizer import tokenize
from judge._scorers.context import Context
from judge._stats.formula import formula_of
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


_NUMBERS = ("reference_length", *(f"{name}{n}" for n in ORDERS for name in ("matches", "grams")))


def _share(part: str, whole: str) -> str:
    """The official scorer's only smoothing."""
    return f"(({part} + 1e-15) / ({whole} + 1e-9))"


def _formula(order: int) -> str:
    precisions = " * ".join(_share(f"matches{n}", f"grams{n}") for n in range(1, order + 1))
    return f"({precisions}) ** (1 / {order}) * exp(min(0, 1 - 1 / {_share('grams1', 'reference_length')}))"


_ABOUT = (
    "How far the responses' word n-grams, up to n = {}, are in the references, with a penalty for brevity"
)
_METRICS = tuple(Metric(f"bleu{n}", "corpus", _NUMBERS, _formula(n), about=_ABOUT.format(n)) for n in ORDERS)


def _matches(ours: list[str], theirs: list[list[str]], order: int) -> int:
    """Each n-gram counts no more often than one reference holds it."""
    own = Counter(grams(ours, order))
    shared = own.keys() & grams(list(chain.from_iterable([*words, " "] for words in theirs)), order)
    repeated = [gram for gram in shared if own[gram] > 1]
    others = [Counter(grams(words, order)) for words in theirs] if repeated else []
    return len(shared) + sum(min(own[gram], max(other[gram] for other in others)) - 1 for gram in repeated)


class Bleu:
    info = caption_info("BLEU-1 to BLEU-4 against reference captions, equal to the official COCO scorer")

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self.info = self.info.of(ref, caption_measure(ref, *_METRICS))

    async def score(self, record: Record, context: Context) -> Score:
        response, references = tokens_of(record)
        ours, theirs = response.split(), [reference.split() for reference in references]
        counts = [min(map(len, theirs), key=lambda n: (abs(n - len(ours)), n))]
        matches = 1
        for order in ORDERS:  # where no n-gram matches, no longer one does
            matches = matches and _matches(ours, theirs, order)
            counts += matches, max(0, len(ours) - order + 1)
        stats = dict(zip(_NUMBERS, counts, strict=True))
        return Score("ok", steady(formula_of(_METRICS[-1])(*counts)), details={"stats": stats})


_BETA = 1.2


def common_length(ours: Sequence[str], theirs: Sequence[str]) -> int:
    """Of the longest common subsequence. One integer holds a row of the usual table, a bit for each step."""
    places: dict[str, int] = {}
    for place, word in enumerate(ours):
        places[word] = places.get(word, 0) | 1 << place
    flat = everywhere = (1 << len(ours)) - 1
    for word in theirs:
        hits = flat & places.get(word, 0)
        flat = ((flat + hits) | (flat - hits)) & everywhere
    return len(ours) - flat.bit_count()


class RougeL:
    info = caption_info("ROUGE-L against reference captions, equal to the official COCO scorer")

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self.info = self.info.of(ref, caption_measure(ref, MEAN_SCORE))

    async def score(self, record: Record, context: Context) -> Score:
        response, references = tokens_of(record)
        ours, precision, recall = response.split(" "), 0.0, 0.0  # an empty caption is one empty token
        for reference in references:
            theirs = reference.split(" ")
            common = common_length(ours, theirs)
            precision, recall = max(precision, common / len(ours)), max(recall, common / len(theirs))
        if not precision:
            return Score("ok", 0.0)
        return Score("ok", (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision))


_BRACKET = re.compile("-[lr][rsc]b-")


def _words(tokens: str) -> set[str]:
    return {token for token in _BRACKET.sub(" ", tokens).split() if any(map(str.isalnum, token))}


class Unigram:
    info = caption_info("The share of the response's words that a reference has, and the reverse")

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self.info = self.info.of(ref, caption_measure(ref, *PRECISION_AND_RECALL))

    async def score(self, record: Record, context: Context) -> Score:
        response, references = tokens_of(record)
        return set_overlap(_words(response), _words(" ".join(references)))
