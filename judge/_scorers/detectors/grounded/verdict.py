"""Turns the model's readings of a claim into the probability that its sources do not support it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

_DOUBT = (0.2, 0.62)
"""Between these probabilities of support, more evidence may change the verdict."""
_NEW_FIGURE = 2.0
"""The log odds that count against a claim with a figure that its sources lack."""
_SUREST = 1e-6


class Reading(NamedTuple):
    """The model's probabilities for one premise."""

    support: float
    contradiction: float = 0.0


def is_in_doubt(reading: Reading, has_new_figure: bool) -> bool:
    """Whether the claim is worth reading again, with a wider premise."""
    return has_new_figure or _DOUBT[0] < reading.support < _DOUBT[1]


def probability_of(readings: Sequence[Reading], has_new_figure: bool) -> float:
    """The readings count alike."""
    against = fmean(math.log((1 - support + _SUREST) / (support + _SUREST)) for support, _ in readings)
    return round(1 / (1 + math.exp(-against - _NEW_FIGURE * has_new_figure)), 4)
