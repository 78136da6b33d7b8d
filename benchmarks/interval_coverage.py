"""How often the 95% intervals hold the true figure, in seeded simulations. Exits 1 outside 93-97%.

Usage: python benchmarks/interval_coverage.py [DRAWS]

The results are in docs/validation.md#intervals.
"""

import sys

import numpy as np
from scipy.stats import norm

from judge._stats import differences, intervals
from judge._stats.intervals import Design, Resampled

CUTS = np.array([0.0, 0.4, 0.8, 1.3])
"""A score is 1 plus the number of cuts below a standard normal value: skewed, as H-Scores are."""
TRUE_MEAN = 1 + norm.sf(CUTS).sum()
TRUE_RATE = norm.sf(CUTS[1])
SHIFT = 0.3


def latent(random, clustered):
    """300 independent values, or 60 clusters of 2 to 8 values that share half of their variance."""
    if not clustered:
        return random.normal(size=300), Design()
    clusters = np.repeat(np.arange(60), random.integers(2, 9, 60))
    return (random.normal(size=60)[clusters] + random.normal(size=len(clusters))) / 2**0.5, Design(clusters)


def scores(values):
    return 1.0 + np.searchsorted(CUTS, values)


def mean(random, values, design):
    return intervals.mean(scores(values), design, (1, 5)), TRUE_MEAN


def rate(random, values, design):
    return intervals.rate(1.0 * (scores(values) >= 3), design), TRUE_RATE


def macro_mean(random, values, design):
    parts = (np.arange(len(values)) if design.clusters is None else design.clusters) % 3 // 2
    found = intervals.mean(scores(values) + parts, Design(design.clusters, parts))
    return found, TRUE_MEAN + 0.5


def paired_difference(random, values, design):
    other = 0.6 * values + 0.8 * random.normal(size=len(values)) + SHIFT
    found = differences.of_means(scores(other), scores(values), design)
    return found, 1 + norm.sf(CUTS - SHIFT).sum() - TRUE_MEAN


def bootstrap_f1(random, values, design):
    label, right = random.random(len(values)) < 0.5, values < norm.ppf(0.8)
    counts = np.column_stack([label & right, ~right]).astype(float)
    return Resampled(counts, design).estimate(lambda tp, wrong: 2 * tp / (2 * tp + wrong)), 0.8


FIGURES = (mean, rate, macro_mean, paired_difference, bootstrap_f1)


def coverage(figure, clustered, draws, ignore_clusters=False):
    random, held = np.random.default_rng(0), 0
    for _ in range(draws):
        values, design = latent(random, clustered)
        found, truth = figure(random, values, Design() if ignore_clusters else design)
        held += found.low <= truth <= found.high
    return held / draws


def main(draws):
    print("| figure | independent | clustered | clustered, with `--cluster none` |\n|---|---:|---:|---:|")
    missed = False
    for figure in FIGURES:
        shares = [coverage(figure, *case) for case in ((False, draws), (True, draws), (True, draws, True))]
        missed |= not all(0.93 <= share <= 0.97 for share in shares[:2])
        print(
            f"| {figure.__name__.replace('_', ' ')} | "
            + " | ".join(f"{share:.1%}" for share in shares)
            + " |"
        )
    return missed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 4000))
