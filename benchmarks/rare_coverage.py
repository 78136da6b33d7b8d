"""How often a run's default 95% interval holds the true figure, with repeated ids and with rare faults.

Usage: python benchmarks/rare_coverage.py [DRAWS]

Exits 1 if any is under 93% where more than one fault is expected.
The results are in docs/validation.md#intervals.
"""

import sys

import numpy as np
from scipy.stats import norm

import judge

SHAPES = {
    "50 records": (50, 1, 0),
    "200 records": (200, 1, 0),
    "20 ids at 5 levels": (20, 5, 0.5),
    "20 ids, the same answer 5 times": (20, 5, 1),
    "8 ids at 5 levels": (8, 5, 0.5),
    "100 ids at 3 levels": (100, 3, 0.8),
}
"""The ids, the answers to each, and the share of their variance that these have in common."""
RATES = (0.01, 0.03, 0.1, 0.3)


@judge.scorer(name="fault", better="lower", range=(0, 100), flag=">=50")
def fault(record):
    return record["x"]


def coverage(random, draws, rate, ids, answers, common):
    """A sound answer scores 0, and a faulty one 60, 80 or 100. Each draw is a group of one run."""
    shared, own = random.normal(size=(draws, ids, 1)), random.normal(size=(draws, ids, answers))
    latent = common**0.5 * shared + (1 - common) ** 0.5 * own
    scores = np.searchsorted(norm.isf([rate, rate * 2 / 3, rate / 3]), latent)
    records = (
        {"draw": draw, "id": f"{draw}-{id_}", "level": level, "x": [0, 60, 80, 100][score]}
        | {"label": "no", "response": "Yes" if score else "No"}
        for (draw, id_, level), score in np.ndenumerate(scores)
    )
    rows = judge.run(records, [fault, "pope"], by="draw", cache=False).summary["rows"]
    return [
        np.mean(
            [row["low"] <= truth <= row["high"] for row in rows if row["group"] and row["metric"] == metric]
        )
        for metric, truth in {"mean": 80 * rate, "rate": rate, "accuracy": 1 - rate}.items()
    ]


def main(draws):
    random, least = np.random.default_rng(2), 1
    print(
        f"| mean, rate, accuracy | {' | '.join(f'{rate:.0%} faulty' for rate in RATES)} |\n|---|{'---:|' * len(RATES)}"
    )
    for name, shape in SHAPES.items():
        shares = [coverage(random, draws, rate, *shape) for rate in RATES]
        least = min(least, np.min(np.array(shares)[np.array(RATES) * shape[0] * shape[1] > 1]))
        cells = (", ".join(f"{100 * share:.1f}" for share in own) for own in shares)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return bool(least < 0.93)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
