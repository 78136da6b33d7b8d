"""Draws a simple random sample of records, without looking at them."""

import heapq
import random
from collections.abc import Sequence


def drawn(counts: Sequence[int], size: int, seed: int) -> list[set[int]]:
    """For inputs with so many records each, the numbers of those in the sample, from 1.

    Each record gets a random key, and the lowest keys are drawn. So a sample holds every smaller one of its seed.
    """
    generator = random.Random(seed)  # Python keeps the sequence of `random()` the same in every version
    keyed = (
        (generator.random(), source, number)
        for source, count in enumerate(counts)
        for number in range(1, count + 1)
    )
    samples: list[set[int]] = [set() for _ in counts]
    for _, source, number in heapq.nsmallest(size, keyed):
        samples[source].add(number)
    return samples
