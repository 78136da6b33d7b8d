"""G-Eval's correlations with people on Topical-Chat, from the judge's published replies. Exits 1 on a miss.

Usage: python benchmarks/geval.py DATA

DATA holds `expected.json` and `geval_topical_chat.jsonl.gz`: the replies of gpt-3.5-turbo that Chiang and Lee
(2023) published in d223302/A-Closer-Look-To-LLM-Evaluation, with the ratings of Mehri and Eskenazi (2020).
A record has `dimension`, `dialogue_id`, `human` (the raters' mean) and 20 `replies`. No model is asked.

The results are in docs/validation.md#agreement.
"""

import gzip
import json
import re
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from harness import print_table

import judge

SCALES = {"groundedness": (0, 1), "naturalness": (1, 3)}
NAMES = {"pearson": "r", "kendall": "tau-b", "spearman": "rho"}
RUBRIC = r"""+++
pattern = '(\d+(?:\.\d+)?)'
pick = "first"
range = [{low:.1f}, {high:.1f}]
+++
Rate this response: {{{{ response }}}}
"""
"""Reads the first number with its decimals, and drops a reply that is off the scale. Its text is never sent."""


@judge.scorer(better="higher", needs="replies")
def first_digit(record):
    """The paper's reader: the first digit after the last `rating:`, and 0 if there is none."""
    digits = []
    for reply in record["replies"]:
        found = re.search(r"\d", reply.lower().replace("1-3", "").rpartition("rating:")[2])
        digits.append(int(found[0]) if found else 0)
    return fmean(digits)


def figures(records, dimension, folder):
    """For each name in `expected.json`, a row of `judge agree` and the key of the figure in it."""
    low, high = SCALES[dimension]
    rubric = folder / f"{dimension}.jinja"
    rubric.write_text(RUBRIC.format(low=low, high=high))
    run = judge.run(records, [f"{rubric},replies=replies", first_digit])
    strict, pooled = judge.agree(run, label="human").rows
    _, within = judge.agree(run, label="human", macro="dialogue_id").rows
    found = {"pearson_pooled_strict_reader": (strict, "pearson"), "pearson_pooled": (pooled, "pearson")}
    return found | {f"{key}_per_dialogue": (within, key) for key in ("pearson", "kendall", "spearman")}


def main(data):
    expected = json.loads((data / "expected.json").read_text())["geval_topical_chat"]
    with gzip.open(data / expected["file"], "rt", encoding="utf-8") as file:
        records = [json.loads(line) for line in file]
    missed, published, others = 0, [], []
    for dimension in SCALES:
        own = [record for record in records if record["dimension"] == dimension]
        with tempfile.TemporaryDirectory() as folder:
            found = figures(own, dimension, Path(folder))
        for name, (row, key) in found.items():
            known = expected["figures"][f"{dimension}/{name}"]
            met = all(abs(row[key] - figure) <= expected["tolerance"] for figure in known.values())
            missed += not met
            basis = f"over {row['n']} records"
            if "macro" in row:
                basis = f"within {row['macro']['groups']} dialogues"
            label = (
                f"{dimension}, {NAMES[key]} {basis}{', reading decimals' * name.endswith('strict_reader')}"
            )
            ours = f"{row[key]:.3f} [{row[key + '_low']:.3f}, {row[key + '_high']:.3f}]{'' if met else ' MISSED'}"
            if "published" in known:
                published.append([label, known["published"], ours])
            else:
                others.append([label, f"{known['recomputed']:.3f}", ours])
    print_table(["figure", "published", "ours"], published)
    print_table(["figure", "recomputed", "ours"], others)
    return 1 if missed else 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1])))
