"""Turns a claim's signals and the model's reading into probabilities.

`benchmarks/grounding.py --fit` gives these numbers, by logistic regression on people's labels. A run folder replays
through them, so other numbers need a new name or an option.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

_INTERCEPT = 0.440
_WEIGHTS = {
    "entailment": -0.17,
    "contradiction": 0.066,
    "new_words": 0.902,
    "new_number": 1.707,
    "new_name": 0.527,
    "copied_pairs": -1.276,
    "length": -0.497,
    "names_null": 2.535,
    "affirms_false": 1.804,
    "context_seen": 1.652,
    "context_fragments": -1.637,
    "claims": -0.81,
}
_RECORD_INTERCEPT, _RECORD_WEIGHT = 0.501, 1.101
_SUREST = 10.0


def model_signals(entailment: float, contradiction: float | None) -> dict[str, float]:
    """A model with no label for contradiction is taken to find one in a third of what it does not entail."""
    if contradiction is None:
        contradiction = (1 - entailment) / 3
    return {"entailment": log_odds(entailment), "contradiction": log_odds(contradiction)}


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
