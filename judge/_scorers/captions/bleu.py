"""BLEU-1 to BLEU-4. A figure over many records pools their counts."""

from __future__ import annotations

from collections import Counter
from itertools import chain

from judge._core import Metric, Record, Score
from judge._rubric import ScorerRef
from judge._scorers.base import Setup
from judge._scorers.captions.overlap import ORDERS, caption_info, caption_measure, grams, tokens_of
from judge._scorers.context import Context
from judge._stats.formula import formula_of
from judge._stats.intervals import steady

_NUMBERS = ("reference_length", *(f"{name}{n}" for n in ORDERS for name in ("matches", "grams")))


def _share(part: str, whole: str) -> str:
    """The official scorer's only smoothing."""
    return f"(({part} + 1e-15) / ({whole} + 1e-9))"


def _formula(order: int) -> str:
    precisions = " * ".join(_share(f"matches{n}", f"grams{n}") for n in range(1, order + 1))
    return f"({precisions}) ** (1 / {order}) * exp(min(0, 1 - 1 / {_share('grams1', 'reference_length')}))"


_METRICS = tuple(Metric(f"bleu{n}", "corpus", _NUMBERS, _formula(n)) for n in ORDERS)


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
