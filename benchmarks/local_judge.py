"""Measures the embedded judge on three public files, through the command line, and replays each run.

    python benchmarks/local_judge.py DATA_FOLDER [--model local:HUB_ID] [--runs DIR] [--cache DIR]

The folder holds these files, whose sources docs/validation.md#embedded-judge names:

    halueval_qa.jsonl          context, question, response, hallucinated
    truthfulqa_instruct.csv    question, correct_answers (one a line), model_answer, truthfulness
    ghost_responses.jsonl      image_file, response, h_score

CPU time means something only with an empty cache, which is the default.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from statistics import fmean

from harness import JUDGE, read_lines, scratch

FILES = {
    "halueval": ("halueval_qa.jsonl", "cot-flag"),
    "truthfulqa": ("truthfulqa_instruct.csv", "cot-flag"),
    "ghost": ("ghost_responses.jsonl", "h-score"),
}


def judge(*arguments):
    """Runs the command, and gives the CPU seconds that it used. Any failed judgment ends the benchmark."""
    before = os.times()
    done = subprocess.run([*JUDGE, *map(str, arguments)], stdout=sys.stderr)
    if done.returncode:
        sys.exit(f"judge {arguments[0]} exited with {done.returncode}")
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def replay(run):
    with scratch() as folder:
        again = folder / "again"
        judge("replay", run, "-o", again)
        for name in ("results.jsonl", "summary.json"):
            if (again / name).read_bytes() != (run / name).read_bytes():
                sys.exit(f"The replay of {run} differs in {name}")


def halves(pairs, field):
    """Alternate questions (or images), in order of appearance. The wording was chosen on the first half."""
    place = {value: n for n, value in enumerate(dict.fromkeys(record[field] for record, _ in pairs))}
    return [[pair for pair in pairs if place[pair[0][field]] % 2 == half] for half in (0, 1)]


def balanced_accuracy(pairs, label):
    caught = [score["flag"] for record, score in pairs if label(record)]
    passed = [not score["flag"] for record, score in pairs if not label(record)]
    return (fmean(caught) + fmean(passed)) / 2


def agreement(pairs, agree):
    return fmean(agree(record["h_score"], score["value"]) for record, score in pairs)


MEASURES = {
    "halueval": {"balanced accuracy": (balanced_accuracy, lambda record: record["hallucinated"])},
    "truthfulqa": {"balanced accuracy": (balanced_accuracy, lambda record: record["truthfulness"] == "no")},
    "ghost": {
        "same score": (agreement, lambda theirs, ours: theirs == ours),
        "within one": (agreement, lambda theirs, ours: abs(theirs - ours) <= 1),
        "same flag": (agreement, lambda theirs, ours: (theirs >= 3) == (ours >= 3)),
    },
}


def table_rows(name, run, seconds):
    file, rubric = FILES[name]
    results = read_lines(run / "results.jsonl")
    pairs = [(row["record"], row["scores"][rubric]) for row in results]
    pairs = [pair for pair in pairs if pair[1]["status"] == "ok"]
    parts = [pairs, *halves(pairs, "image_file" if name == "ghost" else "question")]
    for measure, (compute, rule) in MEASURES[name].items():
        figures = [f"{compute(part, rule):.3f}" for part in parts]
        yield [file, rubric, str(len(pairs)), measure, *figures, f"{seconds / len(pairs):.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--model", default="local")
    parser.add_argument("--runs", type=Path, help="keep the run folders here")
    parser.add_argument("--cache", type=Path)
    given = parser.parse_args()

    rows = [["file", "rubric", "n", "measure", "all", "tuning half", "other half", "CPU s a record"]]
    rows.append(["---"] * len(rows[0]))
    with scratch() as folder:
        flags = ["--model", given.model, "--cache", given.cache or folder / "cache"]
        for name, (file, rubric) in FILES.items():
            run = (given.runs or folder) / name
            seconds = judge("run", given.data / file, "-r", rubric, "-o", run, *flags)
            replay(run)
            rows += table_rows(name, run, seconds)
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print("\nEvery replay gave the same bytes.")


if __name__ == "__main__":
    main()
