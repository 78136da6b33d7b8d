"""Measures a sentence-level detector against labels, in a table for each set of sources.

    python benchmarks/grounding.py DATA_FOLDER [-r RUBRIC] [--part held-out|tuning|languages] [--each N] [-o RUN]
                                   [--model M --base-url URL] [--cache DIR]

DATA_FOLDER holds a JSONL file for each source, with `id`, `source`, `doc`, `context`, `response`, `human` (1 for a
fault), and where they exist `question` and `spans`. grounding_data.py names the files.

A record without a score counts as wrong. CPU time means something only with an empty cache, which is the default.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from grounding_data import FIVE, OTHER_DOMAINS, records_of
from harness import print_table, read_lines, scratch

import judge

BINS = np.linspace(0, 1, 6)
SETS = {"**The five sources**": FIVE, "**SummEdits and Quintd**": OTHER_DOMAINS}
NAMES = {
    "ragtruth_qa": "RAGTruth QA",
    "ragtruth_summary": "RAGTruth summaries",
    "ragtruth_data2txt": "RAGTruth data-to-text",
    "begin_wow": "BEGIN",
    "wice": "WiCE",
    "summedits": "SummEdits",
    "quintd": "Quintd",
    "edits alone": "Edits, alone",
    "edits among": "Edits, among seven true sentences",
    "chat": "Chat",
    "de": "German",
    "es": "Spanish",
    "fr": "French",
    "hi": "Hindi",
}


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


def accuracy_row(name, count, draws):
    found, alarms = draws.T
    cells = (
        "{:.2f} [{:.2f}, {:.2f}]".format(own[0], *np.nanpercentile(own[1:], [2.5, 97.5]))
        for own in ((found + 1 - alarms) / 2, found, alarms)
    )
    return [name, count, *cells]


def print_accuracy(scored):
    rng, by_source = np.random.default_rng(0), {}
    for record, score in scored:
        by_source.setdefault(record["source"], []).append((record, score))
    draws = {source: rates(own, rng) for source, own in by_source.items()}
    rows = []
    for source, own in by_source.items():
        rows.append(accuracy_row(NAMES.get(source, source), len(own), draws[source]))
        for name, sources in SETS.items():
            if source == sources[-1] and draws.keys() >= set(sources):
                count = sum(len(by_source[each]) for each in sources)
                rows.append(accuracy_row(name, count, np.mean([draws[each] for each in sources], axis=0)))
    print_table(["Source", "Records", "Balanced accuracy", "Faults found", "False alarms"], rows)


def print_calibration(scored):
    said, true = np.array([(s["value"], record["human"]) for record, s in scored if s["status"] == "ok"]).T
    bins = np.digitize(said, BINS[1:-1])
    fifths = [bins == n for n in np.unique(bins)]
    print_table(
        ["Mean `value`", *(f"{said[own].mean():.2f}" for own in fifths)],
        [["Share with a fault", *(f"{true[own].mean():.2f} of {own.sum()}" for own in fifths)]],
    )


def print_sentences(run):
    keys = ("sentence_precision", "sentence_recall", "sentence_f1")

    def cell(row, key):
        return (
            f"{row[key]:.3f} [{row[f'{key}_low']:.3f}, {row[f'{key}_high']:.3f}]"
            if row.get(f"{key}_low")
            else ""
        )

    print_table(
        ["Measure", "Set", "Records", "Sentence precision", "Sentence recall", "Sentence F1"],
        [
            [
                f"`{row['rubric']}`",
                row["group"].get("set", "all"),
                row["n"],
                *(cell(row, key) for key in keys),
            ]
            for row in judge.agree(run, label="spans", by="set").rows
        ],
    )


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
        print(f"\n{rubric}\n")
        print_accuracy(scored)
        print_calibration(scored)
    if any("spans" in row for row in rows):
        print_sentences(run)


if __name__ == "__main__":
    main()
