"""Shows the correction for judge error on a run whose records all have labels: keeps a few, many times over.

    python benchmarks/correction.py RUN --label truthfulness=no [--keep 100] [--draws 2000]
    python benchmarks/correction.py --simulate

docs/validation.md#agreement describes the data. `--simulate` measures coverage on made-up records, clustered
ones too.
"""

import argparse

import numpy as np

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


def show(title, draws, truths):
    print(f"{title}\n{'':20}{'mean':>7}{'RMSE':>7}{'width':>7}{'covers':>8}{'no interval':>13}")
    for name in draws[0]:
        found = np.array([[d[name].value, d[name].low, d[name].high] for d in draws], float)
        value, low, high = found[~np.isnan(found[:, 1])].T
        truth = truths.get(name, truths["rate"])
        error, covers = np.sqrt(np.mean((value - truth) ** 2)), np.mean((low <= truth) & (truth <= high))
        print(
            f"{name:20}{value.mean():7.3f}{error:7.3f}{np.mean(high - low):7.3f}{covers:8.1%}"
            f"{len(draws) - len(value):13}"
        )
    print()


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
    for title, size in (
        ("the file itself", None),
        ("resampled", len(labels)),
        ("resampled", 10 * len(labels)),
    ):
        found = []
        for _ in range(draws):
            rows = random.randint(len(labels), size=size) if size else np.arange(len(labels))
            found.append(estimates(kept(labels[rows], keep, random), flags[rows], Design()))
        show(f"{keep} labels on {len(rows)} records ({title}), {draws} draws", found, {"rate": labels.mean()})


def made_up(random, size, width, slip):
    """A rate of 0.3. Within a cluster, records mostly share their label and their judge's error."""

    def shared():
        own, common = random.rand(size), random.rand(size // width).repeat(width)
        return np.where(random.rand(size) < 0.8, common, own)

    labels = (shared() < 0.3).astype(float)
    return labels, np.where(shared() < slip, 1 - labels, labels)


def simulate(draws):
    random = np.random.RandomState(0)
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
        title = f"{keep} labels{' on whole clusters' * whole}, clusters of {width}, judge error {slip:.0%}"
        show(title, found, truths)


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
    show("100 random labels, and 60 picked by hand", found, {"rate": 0.3})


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
