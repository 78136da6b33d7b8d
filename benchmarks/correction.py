"""Shows the correction for judge error on a run whose records all have labels: keeps a few, many times over.

    python benchmarks/correction.py RUN --label truthfulness=no [--keep 100] [--draws 2000]
    python benchmarks/correction.py --simulate

docs/validation.md#agreement describes the data. `--simulate` measures coverage on made-up records, clustered
ones too.
"""

import argparse
from typing import NamedTuple

import numpy as np
from harness import print_table

import judge
from judge._core import as_text
from judge._labels.label import Label
from judge._stats import agreement, correction
from judge._stats.intervals import Design


def estimates(labels, flags, design):
    return {
        "judge alone": correction.plain(flags, design, True),
        "labels alone": correction.plain(labels, design, True),
        "PPI++": correction.ppi(labels, flags, design, True),
        "Rogan-Gladen": correction.rogan_gladen(labels, flags, design),
    }


class Outcome(NamedTuple):
    """Of one estimate, over the draws that gave it an interval. `lacking` is the share of the others."""

    mean: float
    error: float
    width: float
    covers: float
    lacking: float


def outcomes(draws, truths):
    def outcome(name):
        found = np.array([[d[name].value, d[name].low, d[name].high] for d in draws], float)
        value, low, high = found[~np.isnan(found[:, 1])].T
        truth = truths.get(name, truths["rate"])
        error, covers = np.sqrt(np.mean((value - truth) ** 2)), np.mean((low <= truth) & (truth <= high))
        return Outcome(value.mean(), error, np.mean(high - low), covers, 1 - len(value) / len(draws))

    return {name: outcome(name) for name in draws[0]}


def kept(labels, keep, random):
    return np.where(random.permutation(len(labels)) < keep, labels, np.nan)


def on_run(folder, label, keep, draws):
    results = judge.load(folder).results
    rubric = next(iter(results[0]["scores"]))
    labels, _ = label.read([as_text(result["record"][label.column]).strip() for result in results])
    flags = np.array([result["scores"][rubric]["flag"] for result in results], float)
    usable = ~np.isnan(labels + flags)
    labels, flags, random = labels[usable], flags[usable], np.random.RandomState(0)
    print(f"{rubric}: {len(labels)} of {len(results)} records have a flag and a label.")
    print(f"True rate {labels.mean():.3f}; the judge's {flags.mean():.3f}.\n")
    sizes, cases = (len(labels), 10 * len(labels)), []
    for size in (None, *sizes):
        found = []
        for _ in range(draws):
            rows = random.randint(len(labels), size=size) if size else np.arange(len(labels))
            found.append(estimates(kept(labels[rows], keep, random), flags[rows], Design()))
        cases.append(outcomes(found, {"rate": labels.mean()}))
    print_table(
        ["estimate", "mean", "RMSE", "width", "covers", *(f"resampling {size:,}" for size in sizes)],
        [
            [name, *(f"{x:.3f}" for x in own[:3]), *(f"{case[name].covers:.1%}" for case in cases)]
            for name, own in cases[0].items()
        ],
    )


def made_up(random, size, width, slip):
    """A rate of 0.3. Within a cluster, records mostly share their label and their judge's error."""

    def shared():
        own, common = random.rand(size), random.rand(size // width).repeat(width)
        return np.where(random.rand(size) < 0.8, common, own)

    labels = (shared() < 0.3).astype(float)
    return labels, np.where(shared() < slip, 1 - labels, labels)


def simulate(draws):
    random, rows, notes = np.random.RandomState(0), [], []
    shown = ("PPI++", "Rogan-Gladen", "balanced_accuracy", "AUROC", "kappa", "f1")
    for keep, width, slip, whole in (
        (100, 1, 0.15, False),
        (20, 1, 0.15, False),
        (50, 1, 0.02, False),
        (100, 5, 0.15, False),
        (200, 5, 0.15, True),
    ):
        design, found = Design(np.arange(1000) // width if width > 1 else None), []
        flagged = 0.3 * (1 - slip) + 0.7 * slip
        chance = 0.3 * flagged + 0.7 * (1 - flagged)
        truths = dict.fromkeys(("balanced_accuracy", "AUROC"), 1 - slip) | {"rate": 0.3}
        truths |= {"kappa": 1 - slip / (1 - chance), "f1": 0.6 * (1 - slip) / (0.3 + flagged)}
        for _ in range(draws):
            labels, flags = made_up(random, 1000, width, slip)
            labels = np.where(np.arange(1000) < keep, labels, np.nan) if whole else kept(labels, keep, random)
            found.append(estimates(labels, flags, design))
            known = ~np.isnan(labels)
            pairs = labels[known], flags[known], design.where(known)
            figures = agreement.of_flags(*pairs)
            found[-1] |= {name: figures[name] for name in truths if name in figures}
            found[-1]["AUROC"] = agreement.auroc(*pairs)
        title = f"{keep}{', whole clusters' if whole else ', clustered' * (width > 1)}"
        case = outcomes(found, truths)
        rows.append([title, f"{slip:.0%}", *(f"{case[name].covers:.1%}" for name in shown)])
        narrower = 1 - case["PPI++"].width / case["labels alone"].width
        lacking = [f"{name} {own.lacking:.1%}" for name, own in case.items() if own.lacking]
        notes.append([title, f"{narrower:.0%}", ", ".join(lacking)])
    print_table(
        ["labels", "judge error", *(name.replace("_", " ").replace("f1", "F1") for name in shown)], rows
    )
    print_table(["labels", "PPI++ is narrower than the labels alone by", "draws with no interval"], notes)


def simulate_picked(draws):
    """A reader has labelled 60 records that the judge missed or wrongly flagged, most of them misses."""
    random, found = np.random.RandomState(0), []
    for _ in range(draws):
        labels, flags = made_up(random, 1000, 1, 0.15)
        order = np.lexsort((-labels, labels == flags))
        picked, rest = order[:60], order[60:]
        sample = kept(labels[rest], 100, random)
        pooled = correction.ppi(np.concatenate([labels[picked], sample]), flags[order], Design(), True)
        others = correction.ppi(sample, flags[rest], Design(), True)
        found.append(
            {"pooled": pooled, "for themselves": correction.with_picked(others, labels[picked], 1000)}
        )
    print_table(
        ["60 picked labels beside 100 random ones", "mean", "covers"],
        [
            [name, f"{own.mean:.3f}", f"{own.covers:.1%}"]
            for name, own in outcomes(found, {"rate": 0.3}).items()
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", nargs="?")
    parser.add_argument("--label", type=Label.parse)
    parser.add_argument("--keep", type=int, default=100)
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--simulate", action="store_true")
    given = parser.parse_args()
    if given.simulate:
        simulate(given.draws)
        simulate_picked(given.draws)
    elif given.run and given.label:
        on_run(given.run, given.label, given.keep, given.draws)
    else:
        parser.error("give RUN and --label, or --simulate")
