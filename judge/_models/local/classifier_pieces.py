"""Splits a tokenized premise and hypothesis into pieces that fit a model's window, and groups pieces into batches."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Pair:
    """The tokenizer's output for both texts in full, and where each of them lies in it."""

    columns: Mapping[str, Sequence[int]]
    premise: range
    hypothesis: range
    clauses: tuple[range, ...] = ()
    """Where the clauses of the hypothesis lie, if it is they that are asked about."""

    @property
    def length(self) -> int:
        return len(self.columns["input_ids"])


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of the premise with a stretch of the hypothesis, in the model's own frame."""

    pair: Pair
    premise: range
    hypothesis: range

    @property
    def part(self) -> int:
        """The same for all pieces with the same stretch of the hypothesis."""
        return self.hypothesis.start

    @property
    def length(self) -> int:
        return sum(map(len, self._kept()))

    def place_of(self, stretch: range) -> slice:
        """Where the piece holds a stretch of the pair's hypothesis. It may hold none of it."""
        shift = sum(map(len, self._kept()[:3])) - self.hypothesis.start
        start = max(stretch.start, self.hypothesis.start)
        return slice(start + shift, max(start, min(stretch.stop, self.hypothesis.stop)) + shift)

    def columns(self) -> dict[str, list[int]]:
        places = [place for stretch in self._kept() for place in stretch]
        return {name: [column[place] for place in places] for name, column in self.pair.columns.items()}

    def _kept(self) -> tuple[range, ...]:
        whole = self.pair
        before, after = range(whole.premise.start), range(whole.hypothesis.stop, whole.length)
        between = range(whole.premise.stop, whole.hypothesis.start)
        return before, self.premise, between, self.hypothesis, after


def split(pair: Pair, window: int) -> list[Piece]:
    """Every stretch of the hypothesis with every stretch of the premise: one piece, if the pair fits.

    No token is left out. A text that needs no more than half of the room stays whole, and the other gets the rest.
    """
    room = window - (pair.length - len(pair.premise) - len(pair.hypothesis))
    for_hypothesis = min(len(pair.hypothesis), max(room // 2, room - len(pair.premise)))
    return [
        Piece(pair, premise, hypothesis)
        for hypothesis in _stretches(pair.hypothesis, for_hypothesis)
        for premise in _stretches(pair.premise, room - for_hypothesis)
    ]


def batches(lengths: Sequence[int], budget: int, step: int | None = None) -> Iterator[list[int]]:
    """Places in `lengths`, shortest first, in groups that fit the budget once padded to their longest.

    With a `step`, the lengths in a group also round up to the same multiple of it.
    """
    if step:
        lengths = [math.ceil(length / step) * step for length in lengths]
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        is_full = (len(batch) + 1) * lengths[place] > budget
        if batch and (is_full or (step and lengths[place] != lengths[batch[0]])):
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def _stretches(text: range, size: int) -> list[range]:
    """Neighbours overlap by a quarter or more. The last is of full size too, so it is never a scrap."""
    if len(text) <= size:
        return [text]
    starts = [*range(0, len(text) - size, size - size // 4), len(text) - size]
    return [text[start : start + size] for start in starts]
