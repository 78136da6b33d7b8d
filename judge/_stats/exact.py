"""The exact test of a difference: how often swapping the sides of some records gives as large a one."""

from __future__ import annotations

import itertools
import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from judge._stats import Floats

_ALL_SWAPS = 14
"""Up to this many pairs that differ, every way of swapping them is tried."""
_DRAWN_SWAPS, _DRAWS = 200, 4000
"""Up to this many, seeded draws stand for them. Beyond it, the large-sample tests are as good."""
_SLACK = 1 - 1e-9
_FLIPS, _FLIPPED = 20_000, 1_024
"""The draws of `of_rise`, and the most units in them. More units are flipped in bundles."""


def swaps(count: int) -> Floats | None:
    """A row for each way of swapping so many pairs, with 1 for a swap; None for too many. Row 0 swaps none."""
    if count <= _ALL_SWAPS:
        return ((np.arange(2**count)[:, None] >> np.arange(count)) & 1).astype(float)
    if count > _DRAWN_SWAPS:
        return None
    drawn = np.random.RandomState(0).randint(2, size=(_DRAWS, count), dtype=np.int8).astype(float)
    drawn[0] = 0
    return drawn


def share_as_large(differences: Floats) -> float:
    """The p of the first of these differences, among them all."""
    return float(np.mean(~(np.abs(differences) < abs(differences[0]) * _SLACK - 1e-15)))


def of_gaps(gaps: Floats) -> float:
    """The two-sided p of the sum of these independent gaps. It is 0 where they are too many to try.

    Args:
        gaps: Each pair's or cluster's part of the difference, leaving out those that are tied.
    """
    sizes = np.abs(gaps)
    if not len(gaps):
        return 1.0
    if sizes.min() >= sizes.max() * _SLACK:  # the sign test, which for flags is McNemar's
        from scipy.special import bdtr

        rarer = min(np.count_nonzero(gaps > 0), np.count_nonzero(gaps < 0))
        return min(1.0, float(f"{2 * bdtr(rarer, len(gaps), 0.5):.12g}"))
    if len(gaps) > _ALL_SWAPS + 4:
        return 0.0
    sums = np.zeros(1)
    for gap in gaps / sizes.max():
        sums = np.concatenate([sums + gap, sums - gap])
    return share_as_large(sums)


@lru_cache(maxsize=1)
def _flips() -> NDArray[np.uint8]:
    """For each unit, a bit for each draw."""
    return np.frombuffer(np.random.RandomState(0).bytes(_FLIPPED * _FLIPS // 8), np.uint8).reshape(
        _FLIPPED, -1
    )


def of_rise(gaps: Floats) -> float:
    """Twice the one-sided p that these independent gaps sum to more than 0. Raising a gap never raises it.

    Flipping the signs of some gaps gives as large a sum just where those gaps sum to 0 or less. The draws follow
    from a unit's place alone, so that two sets of gaps meet the same ones.
    """
    gaps = np.bincount(np.arange(len(gaps)) % _FLIPPED, gaps).astype(float)
    sums = np.zeros(_FLIPS)
    for unit in np.flatnonzero(gaps):
        sums += gaps[unit] * np.unpackbits(_flips()[unit])
    as_large = int(np.count_nonzero(sums <= 1e-9 * np.abs(gaps).max(initial=0)))
    return min(1.0, 2 * (as_large + 1) / (_FLIPS + 1))


def of_sides(ours: Floats, theirs: Floats) -> float:
    """The two-sided p of a difference of means, where some or all units have values on one side only.

    A unit with both sides swaps them. The others are dealt out anew, so that each side keeps its number of them.
    It is 0 where they are too many to try.

    Args:
        ours: Two rows: the sum of each unit's values on our side, and their number.
        theirs: The same for the other side.
    """
    both = (ours[1] > 0) & (theirs[1] > 0)
    lone = np.hstack([side[:, ~both & (side[1] > 0)] for side in (ours, theirs)])
    held = int(np.count_nonzero(~both & (ours[1] > 0)))
    if not both.any() and lone[1].max() == 1 and len(np.unique(lone[0])) == 2:
        high = lone[0] == lone[0].max()
        return of_counts(int(high[:held].sum()), held, int(high[held:].sum()), len(high) - held)
    moves = (theirs - ours)[:, both & (ours != theirs).any(axis=0)]
    if moves.shape[1] + lone.shape[1] > _DRAWN_SWAPS:
        return 0.0
    swapped, dealt = _rearrangements(moves.shape[1], lone.shape[1], held)
    own = ours[:, both].sum(axis=1) + swapped @ moves.T + dealt @ lone.T
    rest = (ours + theirs).sum(axis=1) - own
    return share_as_large(own[:, 0] / own[:, 1] - rest[:, 0] / rest[:, 1])


@lru_cache(maxsize=4)  # the steps of a curve mostly have one size
def _rearrangements(pairs: int, lone: int, held: int) -> tuple[Floats, Floats]:
    """A row for each: 1 for a pair that is swapped, and 1 for a lone unit on our side. Row 0 changes nothing."""
    if 2**pairs * math.comb(lone, held) <= 2**_ALL_SWAPS:
        swapped = np.array(list(itertools.product((0.0, 1.0), repeat=pairs)))
        dealt = np.zeros((math.comb(lone, held), lone))
        for row, chosen in zip(dealt, itertools.combinations(range(lone), held), strict=True):
            row[list(chosen)] = 1
        return np.repeat(swapped, len(dealt), axis=0), np.tile(dealt, (len(swapped), 1))
    random = np.random.RandomState(0)
    swapped = random.randint(2, size=(_DRAWS, pairs), dtype=np.int8).astype(float)
    dealt = (np.argsort(random.random_sample((_DRAWS, lone))) < held).astype(float)
    swapped[0], dealt[0] = 0, np.arange(lone) < held
    return swapped, dealt


def of_counts(ours: int, our_size: int, theirs: int, their_size: int) -> float:
    """Fisher's test: the share of all ways to deal out so many flags that part the two rates as far."""
    from scipy.special import betaln

    size, flags = our_size + their_size, ours + theirs
    dealt = np.arange(max(0, flags - their_size), min(our_size, flags) + 1)
    ways = -betaln(dealt + 1, our_size - dealt + 1) - betaln(
        flags - dealt + 1, their_size - flags + dealt + 1
    )
    chances = np.exp(ways - ways.max())
    as_far = np.abs(dealt * size - flags * our_size) >= abs(ours * size - flags * our_size)
    return float(f"{chances[as_far].sum() / chances.sum():.12g}")


def least(ours: int, theirs: int) -> float:
    """The least p that the test can give for so many unpaired units on each side."""
    ways = math.lgamma(ours + theirs + 1) - math.lgamma(ours + 1) - math.lgamma(theirs + 1)
    return min(1.0, (2 if ours == theirs else 1) * math.exp(-ways))
