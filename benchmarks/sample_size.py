"""Checks the plans of `judge agree --width` and `--difference`, and the intervals of its figures for spans.

Each draw makes a pilot of 100, plans from it, and then makes a study of the planned size.

Usage: python benchmarks/sample_size.py [DRAWS]

The results are in docs/validation.md#agreement.
"""

import sys

import numpy as np
from cluster_coverage import flags, latent

from judge._stats import agreement, correction, differences, intervals, sample_size
from judge._stats.intervals import Design

PILOT, RUN = 100, 5000


def design_of(size, each):
    return Design(np.arange(size) // each)


def given(design):
    """As the commands have it: with no clusters where every record is its own."""
    return design.where(slice(None))


def two_judges(random, design):
    """Right on 85% and on 80% of the records, with errors that partly coincide."""
    hard = latent(random, design)
    return [1.0 * ((hard + latent(random, design)) / 2**0.5 < limit) for limit in (1.03643, 0.84162)]


def two_means(random, design):
    shared = latent(random, design)
    return shared + 0.2, shared + latent(random, design)


def two_rates(random, design):
    return flags(random, design, 0.2), flags(random, design, 0.3)


def power(make, difference, is_rate, paired=True):
    def draw(random, each):
        ours, theirs = make(random, pilot := design_of(PILOT, each))
        size = sample_size.for_difference(ours, theirs if paired else None, given(pilot), difference, is_rate)
        study = design_of(size, each)
        return size, differences.of_means(*make(random, study), given(study)).p < 0.05

    return draw


def width(make, wanted, is_rate):
    def draw(random, each):
        pilot = design_of(PILOT, each)
        size = sample_size.for_width(make(random, pilot)[0], given(pilot), wanted, is_rate)
        study = design_of(size, each)
        found = (intervals.rate if is_rate else intervals.mean)(make(random, study)[0], given(study))
        return size, found.high - found.low

    return draw


def corrected(random, each):
    """The labels are on whole clusters."""
    design, rows = design_of(RUN, each), np.arange(RUN)
    labels = flags(random, design, 0.3)
    judged = np.where(flags(random, design, 0.85), labels, 1 - labels)
    size = sample_size.labels_for_corrected(
        np.where(rows < PILOT, labels, np.nan), judged, given(design), 0.08
    )
    found = correction.ppi(np.where(rows < size, labels, np.nan), judged, given(design), True)
    return size, found.high - found.low


def marked(random, design):
    """Records of one to twelve sentences, whose faults and whose judge's errors come together."""
    record = np.repeat(np.arange(len(design.clusters)), random.integers(1, 13, len(design.clusters)))
    sentences = Design(design.clusters[record])
    people = flags(random, sentences, 0.15) == 1
    found = people == (flags(random, sentences, 0.85) == 1)
    length, part = random.lognormal(4.5, 0.5, len(record)), random.uniform(0.1, 1, len(record))
    both = (people & found) * length * part
    cells = [people & found, people & ~found, ~people & found]
    cells += [both, people * length * part - both, found * length - both]
    return np.column_stack([np.bincount(record, cell) for cell in cells])


def span_coverage(random, each, draws):
    tp, fn, fp, *characters = marked(random, design_of(500_000, 1)).sum(axis=0)
    truths = tp / (tp + fp), tp / (tp + fn), agreement.f1(tp, fn, fp), agreement.f1(*characters)
    design = design_of(2 * PILOT, each)
    found = [agreement.of_spans(marked(random, design), given(design)).values() for _ in range(draws)]
    return np.mean(
        [[e.low <= truth <= e.high for e, truth in zip(own, truths, strict=True)] for own in found], axis=0
    )


PLANS = {
    "a difference of 0.05 in accuracy": (power(two_judges, 0.05, True), ".1%"),
    "a difference of 0.2 in paired means": (power(two_means, 0.2, False), ".1%"),
    "a difference of 0.1 in rates, from one system": (power(two_rates, 0.1, True, paired=False), ".1%"),
    "a width of 0.08 for an accuracy": (width(two_judges, 0.08, True), ".3f"),
    "a width of 0.2 for a mean": (width(two_means, 0.2, False), ".3f"),
    "a width of 0.08 for the corrected rate": (corrected, ".3f"),
}
"""Each with the format of its outcome, which is a power or a width."""


def main(draws):
    random = np.random.default_rng(0)
    print("| plan | independent | clusters of 5 |\n|---|---:|---:|")
    for name, (draw, form) in PLANS.items():
        cells = []
        for each in (1, 5):
            sizes, outcomes = np.array([draw(random, each) for _ in range(draws)], float).T
            cells.append(f"{outcomes.mean():{form}} ({np.median(sizes):,.0f})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"\n| coverage on {2 * PILOT} records | {' | '.join(agreement.SPAN_FIGURES)} |\n|---|{'---:|' * 4}")
    for name, each in (("independent", 1), ("clusters of 5", 5)):
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in span_coverage(random, each, draws))} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
