"""How often the 95% intervals hold the true figure when clusters are equal, Zipf, or have one giant.

Exits 1 if a mean, rate or difference is covered under 93% of the time, or with equal clusters over 98%.

Usage: python benchmarks/cluster_coverage.py [DRAWS]

The results are in docs/validation.md#intervals.
"""

import sys

import numpy as np
from scipy.stats import norm

from judge._stats import agreement, correction, differences, intervals
from judge._stats.agreement import correlation
from judge._stats.intervals import Design, Resampled

SIZES = {
    "equal": [6] * 40,
    "Zipf": [round(100 / rank) for rank in range(1, 51)],
    "ten of 2 to 100": [100, 50, 30, 20, 10, 8, 5, 4, 3, 2],
    "one giant": [100] + [1] * 100,
}
RATE, RIGHT = 0.3, 0.8


def latent(random, design):
    """Standard normal values, of whose variance a cluster shares half."""
    clusters = design.clusters
    return (random.normal(size=clusters.max() + 1)[clusters] + random.normal(size=len(clusters))) / 2**0.5


def flags(random, design, rate):
    return 1.0 * (latent(random, design) < norm.ppf(rate))


def judged(random, design):
    """Labels, half of them 1, and the flags of a judge that is right with the chance RIGHT."""
    labels = flags(random, design, 0.5)
    return labels, np.where(flags(random, design, RIGHT), labels, 1 - labels)


def mean(random, design):
    return intervals.mean(latent(random, design), design), 0


def rate(random, design):
    return intervals.rate(flags(random, design, RATE), design), RATE


def difference_of_means(random, design):
    return differences.of_means(latent(random, design) + 0.3, latent(random, design), design), 0.3


def difference_of_rates(random, design):
    return differences.of_means(flags(random, design, 0.4), flags(random, design, RATE), design), 0.4 - RATE


def mean_by_bootstrap(random, design):
    values = latent(random, design)
    return Resampled(np.column_stack([values, np.ones(len(values))]), design).estimate(np.divide), 0


def agree_accuracy(random, design):
    labels, found = judged(random, design)
    return intervals.rate(1.0 * (labels == found), design), RIGHT


def agree_recall(random, design):
    labels, found = judged(random, design)
    return agreement.share(labels == found, labels == 1, design, ""), RIGHT


def agree_balanced_accuracy(random, design):
    return agreement.auroc(*judged(random, design), design), RIGHT


def agree_kappa(random, design):
    return agreement.of_flags(*judged(random, design), design)["kappa"], 2 * RIGHT - 1


def agree_pearson(random, design):
    labels = latent(random, design)
    return correlation(labels, 0.6 * labels + 0.8 * latent(random, design), design, False), 0.6


def agree_corrected_rate(random, design):
    """A random half of the records have labels."""
    labels, found = judged(random, design)
    return correction.ppi(
        np.where(random.random(len(labels)) < 0.5, labels, np.nan), found, design, True
    ), 0.5


PROMISED = (mean, rate, difference_of_means, difference_of_rates, agree_accuracy, agree_recall)
OTHERS = (agree_corrected_rate, agree_balanced_accuracy, agree_pearson)
RESAMPLED = (mean_by_bootstrap, agree_kappa)
FEWER = dict.fromkeys(OTHERS, 4) | dict.fromkeys(RESAMPLED, 8)
"""These are slow, and their number of draws is divided by this."""


def coverage(figure, shape, draws):
    """Among the draws that give an interval."""
    random, design = np.random.default_rng(1), Design(np.repeat(np.arange(len(SIZES[shape])), SIZES[shape]))
    found = [figure(random, design) for _ in range(draws)]
    return float(np.mean([each.low <= truth <= each.high for each, truth in found if each.low is not None]))


def main(draws):
    print(f"| figure | {' | '.join(SIZES)} |\n|---|{'---:|' * len(SIZES)}")
    missed = False
    for figure in (*PROMISED, *OTHERS, *RESAMPLED):
        shares = [coverage(figure, shape, draws // FEWER.get(figure, 1)) for shape in SIZES]
        missed |= figure in PROMISED and (min(shares) < 0.93 or shares[0] > 0.98)
        name = figure.__name__.replace("agree_", "`agree`: ").replace("_", " ")
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |")
    return missed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 2400))
