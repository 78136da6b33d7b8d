"""Measures a sentence-level detector against labels, in a table for each set of sources.

    python benchmarks/grounding.py DATA_FOLDER [-r RUBRIC] [--part held-out|tuning|languages] [--each N] [-o RUN]
                                   [--model M --base-url URL] [--cache DIR]

A record without a score counts as wrong. CPU time means something only with an empty cache, which is the default.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from grounding_data import FIVE, OTHER_DOMAINS, records_of
from harness import read_lines, scratch

import judge

BINS = np.linspace(0, 1, 6)
SETS = {"the five sources": FIVE, "other domains": OTHER_DOMAINS}


def rates(scored, rng):
    """The share of the faults that are found and of the sound records that are not passed. The first row is the
    measured one, and the others are for draws of the documents."""
    counts = {}
    for record, score in scored:
        own = counts.setdefault(record["doc"], np.zeros((2, 2)))
        own[record["human"]] += score["flag"] is bool(record["human"]), 1
    documents = np.array(list(counts.values()))
    drawn = documents[rng.integers(len(documents), size=(2000, len(documents)))].sum(1)
    totals = np.concatenate([documents.sum(0)[None], drawn])
    right = totals[..., 0] / np.where(totals[..., 1], totals[..., 1], np.nan)
    return np.column_stack([right[:, 1], 1 - right[:, 0]])


def print_row(name, count, draws):
    found, alarms = draws.T
    cells = (
        "{:.2f} [{:.2f}, {:.2f}]".format(own[0], *np.nanpercentile(own[1:], [2.5, 97.5]))
        for own in ((found + 1 - alarms) / 2, found, alarms)
    )
    print(f"| {name} | {count} | {' | '.join(cells)} |")


def print_accuracy(scored):
    rng, by_source = np.random.default_rng(0), {}
    for record, score in scored:
        by_source.setdefault(record["source"], []).append((record, score))
    draws = {source: rates(own, rng) for source, own in by_source.items()}
    print("| Source | Records | Balanced accuracy | Faults found | False alarms |\n|---|---|---|---|---|")
    for source, own in by_source.items():
        print_row(source, len(own), draws[source])
    for name, sources in SETS.items():
        if draws.keys() >= set(sources):
            count = sum(len(by_source[source]) for source in sources)
            print_row(f"The mean of {name}", count, np.mean([draws[source] for source in sources], axis=0))


def print_calibration(scored):
    said, true = np.array([(s["value"], record["human"]) for record, s in scored if s["status"] == "ok"]).T
    bins = np.digitize(said, BINS[1:-1])
    cells = (
        f"{said[bins == n].mean():.2f} -> {true[bins == n].mean():.2f} of {sum(bins == n)}"
        for n in np.unique(bins)
    )
    print(f"Mean value -> share with a fault: {'; '.join(cells)}")


def print_sentences(run):
    for row in judge.agree(run, label="spans", by="set").rows:
        keys = [
            key for key in ("sentence_precision", "sentence_recall", "sentence_f1") if row.get(f"{key}_low")
        ]
        figures = (
            f"{key} {row[key]:.3f} [{row[f'{key}_low']:.3f}, {row[f'{key}_high']:.3f}]" for key in keys
        )
        print(row["rubric"], row["group"].get("set", "all"), f"n {row['n']}", *figures, sep=" | ")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("-r", "--rubric", action="append")
    parser.add_argument("--part", choices=["held-out", "tuning", "languages"], default="held-out")
    parser.add_argument("--each", type=int, help="take so many records of each source and label")
    for flag in ("--model", "--base-url", "--cache"):
        parser.add_argument(flag)
    parser.add_argument("-o", "--output")
    given = parser.parse_args()
    if given.part == "languages":
        rows = [row | {"source": row["lang"]} for row in read_lines(given.data / "memerag.jsonl")]
    else:
        rows = records_of(given.data, given.part, given.each)
    rows = [
        row | {"id": f"{row['source']}/{row['id']}", "set": row["source"].partition("_")[0]} for row in rows
    ]

    options = {name: getattr(given, name) for name in ("model", "base_url", "output")}
    with scratch() as folder:
        before = time.process_time()
        run = judge.run(
            rows, given.rubric or "grounded", cluster="doc", cache=given.cache or folder, **options
        )
        seconds = (time.process_time() - before) / len(rows)
    print(f"{len(rows)} records, {run.failed} failed, {seconds:.2f} CPU s each")
    for rubric in run.results[0]["scores"]:
        scored = [(result["record"], result["scores"][rubric]) for result in run.results]
        print(f"\n{rubric}")
        print_accuracy(scored)
        print_calibration(scored)
    if any("spans" in row for row in rows):
        print_sentences(run)


if __name__ == "__main__":
    main()
