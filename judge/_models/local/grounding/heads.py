"""Linear heads, which read a stretch of tokens by its mean hidden state at one layer.

`heads.json` holds those of the default model, as `benchmarks/grounding_fit.py` writes them. `examples.txt` holds
model-written sentences, one on each line, with braces around what claims nothing.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from judge._core.clauses import clauses

Vectors = NDArray[np.float64]

FILE = Path(__file__).with_name("heads.json")
_EXAMPLES = Path(__file__).with_name("examples.txt")
_LEAN = 0.05
_LOG_ODDS = 6.0
"""For each unit of a regression on labels of -1 and 1."""


@dataclass(frozen=True)
class Head:
    """Gives log odds."""

    layer: int
    """Counted from 1."""
    weights: Vectors
    bias: float

    def probabilities(self, states: Vectors) -> list[float]:
        """One for each row."""
        return [(1 + math.tanh((float(row @ self.weights) + self.bias) / 2)) / 2 for row in states]


def shipped(fingerprint: str) -> dict[str, Head]:
    """The heads `claim` and `support`, if they were fitted to the model with these weights."""
    heads = json.loads(FILE.read_bytes()).get(fingerprint, {})
    return {name: Head(own["layer"], np.array(own["weights"]), own["bias"]) for name, own in heads.items()}


def fit_claims(layer: int, states: Vectors, is_claim: NDArray[np.bool_]) -> Head:
    """It leans towards calling a clause a claim, since one that is dropped is never checked."""
    slope, intercept = ridge(states, np.where(is_claim, 1.0, -1.0), np.ones(len(states)), penalty=1)
    return Head(layer, slope * _LOG_ODDS, (intercept + _LEAN) * _LOG_ODDS)


def ridge(states: Vectors, labels: Vectors, weights: Vectors, penalty: float) -> tuple[Vectors, float]:
    """The slope and the intercept of a weighted ridge regression. The penalty is relative to the states' variance."""
    centre, mean = np.average(states, 0, weights), np.average(labels, 0, weights)
    centred = states - centre
    weighted = centred.T * (weights / weights.mean())
    scatter = weighted @ centred + penalty * max(states.var(0).sum(), 1e-9) * np.eye(len(centre))
    slope = np.linalg.solve(scatter, weighted @ (labels - mean))
    return slope, float(mean - centre @ slope)


def examples() -> Iterator[tuple[list[str], list[bool]]]:
    """Each sentence's clauses, and whether each is a claim."""
    for line in _EXAMPLES.read_text(encoding="utf-8").splitlines():
        parts = re.split("[{}]", line)
        is_claimed = [place % 2 == 0 for place, part in enumerate(parts) for _ in part]
        own = clauses("".join(parts))
        ends = np.cumsum(list(map(len, own)))
        yield own, [bool(np.mean(marks) > 0.5) for marks in np.split(is_claimed, ends[:-1])]
