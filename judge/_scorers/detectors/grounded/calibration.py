"""Turns a claim's signals and the model's reading into probabilities.

`benchmarks/grounding.py --fit` gives these numbers, by logistic regression on people's labels. A run folder replays
through them, so other numbers need a new name or an option.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

_INTERCEPT = 1.018
_WEIGHTS = {
    "entailment": -0.077,
    "contradiction": 0.066,
    "new_words": 1.103,
    "new_number": 1.779,
    "new_name": 0.52,
    "copied_pairs": -1.669,
    "length": -0.405,
    "names_null": 2.528,
    "affirms_false": 1.803,
    "context_seen": 2.236,
    "context_fragments": -1.678,
    "claims": -0.885,
}
_RECORD_INTERCEPT, _RECORD_WEIGHT = 0.535, 1.135
_SUREST = 10.0
_WHERE_DOUBTED = ("new_words", "context_seen")
"""These count only as far as the model doubts the claim, so that they do not flag a plain paraphrase."""


def with_reading(
    signals: Mapping[str, float], entailment: float, contradiction: float | None
) -> dict[str, float]:
    """Adds the model's two probabilities to a claim's signals."""
    if contradiction is None:  # the model has no such label
        contradiction = (1 - entailment) / 3
    doubt = 1 / (1 + math.exp(log_odds(entailment) / 4))
    doubted = {name: signals[name] * doubt for name in _WHERE_DOUBTED}
    return {
        "entailment": log_odds(entailment),
        "contradiction": log_odds(contradiction),
        **signals,
        **doubted,
    }


def of_sentence(signals: Mapping[str, float]) -> float:
    """The probability that people would mark it."""
    return _probability(_INTERCEPT + math.fsum(_WEIGHTS[name] * value for name, value in signals.items()))


def of_record(worst: float) -> float:
    """The probability that people would find a fault anywhere, from that of its worst sentence."""
    if worst in (0, 1):
        return worst
    return _probability(_RECORD_INTERCEPT + _RECORD_WEIGHT * log_odds(worst))


def log_odds(probability: float) -> float:
    if not 0 < probability < 1:
        return math.copysign(_SUREST, probability - 0.5)
    return max(-_SUREST, min(_SUREST, math.log(probability / (1 - probability))))


def _probability(odds: float) -> float:
    return round(1 / (1 + math.exp(-odds)), 4)
