"""Times BLEU, ROUGE-L, CIDEr and METEOR from a cold start against pycocoevalcap, and compares the scores.

    python benchmarks/captions.py PATH [--rounds N] [--rating COLUMN]

PATH is JSONL with `id`, `response` and `references`. The official scorer needs Java and the `meteor` extra.
With --rating, it gives each measure's correlation with that column instead, which needs the `tuples` extra.

The results are in docs/validation.md#captions.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import correlation, median

OFFICIAL = ("bleu", "rouge-l", "cider", "meteor")
TOLERANCE, TARGET = 1e-6, 0.5


def read_lines(path):
    with open(path, encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def official_scores(path):
    """As pycocoevalcap's own evaluation does it, without SPICE."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.meteor.meteor import Meteor
    from pycocoevalcap.rouge.rouge import Rouge
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    records, tokenize = list(enumerate(read_lines(path))), PTBTokenizer().tokenize
    references = tokenize({i: [{"caption": text} for text in record["references"]] for i, record in records})
    responses = tokenize({i: [{"caption": record["response"]}] for i, record in records})
    bleu, *others = (kind().compute_score(references, responses)[0] for kind in (Bleu, Rouge, Cider, Meteor))
    return [*bleu, *map(float, others)]


def timed(*arguments):
    """The output of a new Python process, its seconds, and its CPU seconds with those of its children."""
    before, start = os.times(), time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    seconds, after = time.perf_counter() - start, os.times()
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout, seconds, sum(after[2:4]) - sum(before[2:4])


def run_judge(path, rubrics):
    with tempfile.TemporaryDirectory() as folder:
        run, flags = Path(folder, "run"), [word for rubric in rubrics for word in ("-r", rubric)]
        _, *times = timed("-m", "judge", "run", path, *flags, "-o", run, "--cache", Path(folder, "cache"))
        rows = json.loads((run / "summary.json").read_text(encoding="utf-8"))["rows"]
        return rows, read_lines(run / "results.jsonl"), times


def race(path, rounds):
    ratios = []
    for _ in range(rounds):
        rows, _, (seconds, cpu) = run_judge(path, OFFICIAL)
        output, their_seconds, their_cpu = timed(__file__, path, "--official")
        ratios.append(seconds / their_seconds)
        print(
            f"judge {seconds:.1f} s ({cpu:.1f} CPU), pycocoevalcap {their_seconds:.1f} s ({their_cpu:.1f} CPU)"
        )
    theirs = json.loads(output.splitlines()[-1])
    difference = max(abs(row["value"] - score) for row, score in zip(rows, theirs, strict=True))
    print(f"largest difference in a score: {difference:.1e} (target {TOLERANCE})")
    print(f"median ratio of times: {median(ratios):.2f} (target {TARGET})")
    return difference <= TOLERANCE and median(ratios) <= TARGET


def correlate(path, column):
    from harness import print_table  # not at the top, where it would add to the official scorer's time

    rubrics = (*OFFICIAL, "unigram", "tuple-f1")
    _, results, _ = run_judge(path, rubrics)
    cells, counts = [], []
    for rubric in rubrics:
        scored = [result for result in results if result["scores"][rubric]["status"] == "ok"]
        values = [result["scores"][rubric]["value"] for result in scored]
        ratings = [float(result["record"][column]) for result in scored]
        cells.append(f"{correlation(values, ratings):.2f}")
        counts.append(f"{len(scored):,}")
    print_table([f"`{rubric}`" for rubric in rubrics], [cells])
    print(f"Pearson's r, on {', '.join(dict.fromkeys(counts))} records.")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rating", metavar="COLUMN")
    parser.add_argument("--official", action="store_true", help="only print the official scores")
    options = parser.parse_args()
    if options.official:
        print(json.dumps(official_scores(options.path)))
    elif options.rating:
        correlate(options.path, options.rating)
    elif not race(options.path, max(options.rounds, 1)):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
