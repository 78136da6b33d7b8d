"""How often `compare --unpaired` covers the true difference, and how often `--fail-if-worse` fires.

python benchmarks/release_gate.py [DRAWS]

The results are in docs/validation.md#gates.
"""

import sys

import numpy as np
from scipy.stats import norm

from judge._analysis import worse
from judge._core import MEAN, RATE, FlagRule, Measure, Metric
from judge._stats import comparison
from judge._stats.table import Grouping, Table

SHARE = Metric("share", "corpus", ("hit", "one"), "hit / one", scale=(0, 1))
CUT = 0.85
SIDES = {
    "200 and 200 records": ([1] * 200, [1] * 200, False),
    "30 and 300 records": ([1] * 30, [1] * 300, False),
    "40 clusters of 5 a side": ([5] * 40, [5] * 40, False),
    "Zipf clusters": ([60 // n for n in range(1, 41)],) * 2 + (False,),
    "the same 40 clusters": ([5] * 40, [5] * 40, True),
}


def table_of(measures, rows):
    """`rows` has for each record its system, group, cluster and id, and a value for each measure."""
    table = Table(measures, ["system", "group"], "cluster", lambda result: result["id"])
    for system, group, cluster, name, values in rows:
        scores = {
            measure.rubric: {
                "status": "ok",
                "value": x,
                "flag": x >= CUT,
                "stats": {"hit": x >= CUT, "one": 1},
            }
            for measure, x in zip(measures, map(float, values), strict=True)
        }
        table.add(
            {"id": name, "record": {"system": system, "group": group, "cluster": cluster}, "scores": scores}
        )
    return table, {group["system"]: own for group, own in table.cells(["system"])}


def covered(random, our_sizes, their_sizes, shared):
    """A cluster's records share half of their variance."""
    measure = Measure("m", (MEAN, RATE, SHARE), "lower", flag_rule=FlagRule(">=", CUT))
    common, rows = random.normal(size=len(our_sizes)), []
    for system, sizes, shift in (("new", our_sizes, 0.3), ("old", their_sizes, 0)):
        effects = common if shared else random.normal(size=len(sizes))
        for cluster in np.repeat(np.arange(len(sizes)), sizes):
            value = shift + (effects[cluster] + random.normal()) / np.sqrt(2)
            rows.append((system, "", f"{'' if shared else system}{cluster}", str(len(rows)), [value]))
    table, own = table_of([measure], rows)
    found = comparison.compare(table, [comparison.Sides("new", "old", own["new"], own["old"], 0)], Grouping())
    gap = norm.sf(CUT - 0.3) - norm.sf(CUT)
    return [row["low"] <= truth <= row["high"] for row, truth in zip(found, (0.3, gap, gap), strict=True)]


def fires(random, systems, rubrics, groups, shift):
    """200 paired records, whose two sides share half of their variance. Only one rubric of one system shifts."""
    measures = [
        Measure(f"m{n}", (MEAN, RATE), "lower", flag_rule=FlagRule(">=", CUT)) for n in range(rubrics)
    ]
    common, rows = random.normal(size=(200, rubrics)), []
    for system in range(systems + 1):
        values = (common + random.normal(size=common.shape)) / np.sqrt(2)
        values[:, 0] += shift * (system == 1)
        rows += [(str(system), str(n % groups), "", str(n), own) for n, own in enumerate(values)]
    table, own = table_of(measures, rows)
    pairs = [comparison.Pairs.of(table, system, "0", own) for system in own if system != "0"]
    found = comparison.compare(table, pairs, Grouping(("group",) if groups > 1 else ()))
    return any(check.outcome == "missed" for check in worse.checks(table, found, (), {}))


def main(draws):
    random = np.random.default_rng(0)
    print("| sides | mean | rate | corpus figure |")
    for name, sides in SIDES.items():
        shares = np.mean([covered(random, *sides) for _ in range(draws)], axis=0)
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)
    print("\n| systems, rubrics, groups | no change | worse by 0.3 |")
    for shape in ((1, 1, 1), (3, 2, 4)):
        shares = [np.mean([fires(random, *shape, shift) for _ in range(draws)]) for shift in (0, 0.3)]
        print(f"| {', '.join(map(str, shape))} | {shares[0]:.1%} | {shares[1]:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
