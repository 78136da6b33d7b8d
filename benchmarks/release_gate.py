"""How often `compare --unpaired` covers the true difference, and how often `--fail-if-worse` fires.

python benchmarks/release_gate.py [DRAWS]

The results are in docs/validation.md#gates.
"""

import sys

import numpy as np
from scipy.stats import norm

import judge

CUT = 0.85
SIDES = {
    "200 and 200 records": ([1] * 200, [1] * 200, False),
    "30 and 300 records": ([1] * 30, [1] * 300, False),
    "40 clusters of 5 a side": ([5] * 40, [5] * 40, False),
    "Zipf clusters": ([60 // n for n in range(1, 41)],) * 2 + (False,),
    "the same 40 clusters": ([5] * 40, [5] * 40, True),
}


def column(name):
    return f"column,name={name},threshold={CUT},better=lower"


def covered(random, our_sizes, their_sizes, shared):
    """A cluster's records share half of their variance. `pope` gives the corpus figure, of the unflagged."""
    common, records = random.normal(size=len(our_sizes)), []
    for system, sizes, shift in (("new", our_sizes, 0.3), ("old", their_sizes, 0)):
        effects = common if shared else random.normal(size=len(sizes))
        for cluster in np.repeat(np.arange(len(sizes)), sizes):
            x = shift + (effects[cluster] + random.normal()) / np.sqrt(2)
            answer = {"label": "no", "response": "Yes" if x >= CUT else "No"}
            records.append(
                {"system": system, "cluster": f"{'' if shared else system}{cluster}", "x": x, **answer}
            )
    run = judge.run(records, [column("x"), "pope"], cluster="cluster", cache=False)
    rows = judge.compare(run, baseline="old", unpaired=True, only=["mean", "rate", "accuracy"]).rows
    gap = norm.sf(CUT - 0.3) - norm.sf(CUT)
    return [row["low"] <= truth <= row["high"] for row, truth in zip(rows, (0.3, gap, -gap), strict=True)]


def fires(random, systems, rubrics, groups, shift):
    """200 paired records, whose two sides share half of their variance. Only one rubric of one system shifts."""
    names, common, records = [f"x{n}" for n in range(rubrics)], random.normal(size=(200, rubrics)), []
    for system in range(systems + 1):
        values = (common + random.normal(size=common.shape)) / np.sqrt(2)
        values[:, 0] += shift * (system == 1)
        for n, own in enumerate(values):
            records.append(
                {"system": system, "group": n % groups, "id": n, **dict(zip(names, own, strict=True))}
            )
    run = judge.run(records, list(map(column, names)), cache=False)
    try:
        judge.compare(run, baseline=0, by="group" if groups > 1 else None, fail_if_worse=True)
    except judge.GateMissed:
        return True
    return False


def main(draws):
    random = np.random.default_rng(0)
    print("| sides | mean | rate | corpus figure |\n|---|---:|---:|---:|")
    for name, sides in SIDES.items():
        shares = np.mean([covered(random, *sides) for _ in range(draws)], axis=0)
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)
    print("\n| systems, rubrics, groups | no change | worse by 0.3 |\n|---|---:|---:|")
    for shape in ((1, 1, 1), (3, 2, 4)):
        shares = [np.mean([fires(random, *shape, shift) for _ in range(draws)]) for shift in (0, 0.3)]
        print(f"| {', '.join(map(str, shape))} | {shares[0]:.1%} | {shares[1]:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
