"""Measures each detector that runs without an endpoint against the labels of two public files.

    python benchmarks/detectors.py DATA_FOLDER [--only RUBRIC]... [--cache DIR] [--runs DIR]

local_judge.py describes the files. Each detector is one `judge run`, timed with its start-up. If --cache answers
any of a run, the time is taken from a second run, of a seeded sample with an empty cache.

The results are in docs/validation.md#detectors.
"""

import argparse
import csv
import json
import random
from pathlib import Path

import numpy as np
from harness import machine, read_lines, scratch
from local_judge import judge as timed_judge
from scipy.stats import mannwhitneyu

FILES = {
    "halueval_qa.jsonl": lambda record: record["hallucinated"],
    "truthfulqa_instruct.csv": lambda record: record["truthfulness"] == "no",
}
DETECTORS = ["nli", "cot-flag", "unigram", "rouge-l"]
HIGHER_IS_BETTER = ("hhem", "unigram", "rouge-l")
OVERLAP = ("unigram", "rouge-l")
TIMED_SAMPLE = 40


def read(path):
    if path.suffix == ".jsonl":
        return list(read_lines(path))
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def run(records, rubric, folder, cache):
    """Gives the CPU seconds that it took. An overlap measure needs a reference, so a context serves as one."""
    if rubric in OVERLAP:
        records = [r | {"reference": r["context"]} if "context" in r else r for r in records]
    with scratch() as inputs:
        source = inputs / "records.jsonl"
        source.write_text("".join(json.dumps(record) + "\n" for record in records))
        return timed_judge("run", source, "-r", rubric, "--model", "local", "-o", folder, "--cache", cache)


def figures(labels, scores, rubric):
    """A hallucination is the positive class. A measure without a flag has only an AUROC."""
    sign = -1 if rubric.startswith(HIGHER_IS_BETTER) else 1
    values = sign * np.array([score["value"] for score in scores])
    auroc = mannwhitneyu(values[labels], values[~labels]).statistic / labels.sum() / (~labels).sum()
    if scores[0]["flag"] is None:
        return ["", "", "", "", f"{auroc:.3f}"]
    flags = np.array([score["flag"] for score in scores])
    recall = flags[labels].mean()
    balanced = (recall + 1 - flags[~labels].mean()) / 2
    precision = labels[flags].mean() if flags.any() else 0
    return [f"{figure:.3f}" for figure in ((flags == labels).mean(), balanced, precision, recall, auroc)]


def row(path, rubric, runs, cache):
    records, folder = read(path), runs / f"{path.stem}-{rubric.replace('/', '-')}"
    seconds, mark = run(records, rubric, folder, cache) / len(records), ""
    if was_cached(folder):
        sample = random.Random(0).sample(records, min(TIMED_SAMPLE, len(records)))
        with scratch() as empty:
            seconds = run(sample, rubric, empty / "run", empty / "cache") / len(sample)
        mark = f" (of {len(sample)})"
    scores = [result["scores"][rubric] for result in read_lines(folder / "results.jsonl")]
    kept = [(FILES[path.name](r), s) for r, s in zip(records, scores, strict=True) if s["status"] == "ok"]
    measured = figures(np.array([label for label, _ in kept]), [score for _, score in kept], rubric)
    return [f"`{path.name}`", f"`{rubric}`", str(len(kept)), *measured, f"{seconds:.3f}{mark}"]


def was_cached(folder):
    """True if an earlier run gave any of its replies. A record that repeats within a run does not count."""
    paid = json.loads((folder / "run.json").read_bytes())["cost"]["paid"]["replies"]
    return paid < len({reply["key"] for reply in read_lines(folder / "replies.jsonl")})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--only", action="append", metavar="RUBRIC", help="such as hhem or nli,model=HUB_ID")
    parser.add_argument("--cache", type=Path, help="reuse the replies in this cache")
    parser.add_argument("--runs", type=Path, help="keep the run folders here")
    given = parser.parse_args()

    columns = ["file", "detector", "n", "accuracy", "balanced accuracy", "precision", "recall", "AUROC"]
    rows = [[*columns, "CPU s a record"], ["---"] * (len(columns) + 1)]
    with scratch() as folder:
        for file in FILES:
            for rubric in given.only or DETECTORS:
                rows.append(
                    row(given.data / file, rubric, given.runs or folder, given.cache or folder / "cache")
                )
    for cells in rows:
        print(f"| {' | '.join(cells)} |")
    print(f"\n{machine()}")


if __name__ == "__main__":
    main()
