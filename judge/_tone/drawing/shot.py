"""What a painter is asked for, and what it reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Shot:
    rng: Random
    turn: int
    control: bool
    """True if the target is to be drawn in."""

    def design(self, designs: Sequence[T]) -> T:
        return designs[self.turn % len(designs)]


@dataclass(frozen=True, slots=True)
class Truth:
    target: str
    reference: str | None = None
    """The right answer, for a control."""
