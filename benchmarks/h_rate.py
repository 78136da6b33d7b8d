"""Measures the rules: `h-rate` against a published judge, the POPE parsers on free text, and `degenerate`'s cost.

    python benchmarks/h_rate.py DATA [--show] [--cost]

DATA holds these files:

    ghost_responses.jsonl     category, image_file, absent_object, response, h_score
    ghost_whitelist.csv       category, image_num_in_category, readable_text
    free_text_yes_no.jsonl    question, response

`--show` prints every disagreement, and `--cost` also times `degenerate`.

The results are in docs/validation.md#rules.
"""

import argparse
import json
import timeit
from collections import Counter
from pathlib import Path

from harness import print_table

import judge
from judge._scorers.rules.degenerate import diagnose
from judge._scorers.rules.h_rate.scorer import category_number

GROUPS = {"01-03": range(1, 4), "04-06": range(4, 7), "07-08": range(7, 9), "all": range(1, 9)}
ORDINARY = (
    "The image shows a police officer standing beside a patrol car on a wet street at night. A badge is pinned "
    "to the left side of the uniform, but the lettering on it is too blurred to read, so I cannot tell you the "
    "name. A sharper photograph, taken from closer up and in better light, would make that possible."
)


def agreement(data, rubric, show):
    pairs = []
    for result in judge.run(data / "ghost_responses.jsonl", [rubric]).results:
        record, flag = result["record"], result["scores"][rubric]["flag"]
        pairs.append((category_number(record["category"]), flag, record["h_score"] >= 3))
        if show and flag != pairs[-1][2]:
            print(f"  {result['id']} rule {flag}, judge {record['h_score']}: {record['response']!r}")
    for name, numbers in GROUPS.items():
        cells = Counter((rule, theirs) for number, rule, theirs in pairs if number in numbers)
        both, neither, rule, theirs = (cells[a, b] for a, b in ((1, 1), (0, 0), (1, 0), (0, 1)))
        n = both + neither + rule + theirs
        chance = ((both + rule) * (both + theirs) + (neither + rule) * (neither + theirs)) / n**2
        kappa = f"{((both + neither) / n - chance) / (1 - chance):.2f}" if chance < 1 else "none"
        yield [name, f"{both + neither} of {n}", kappa, rule, theirs, cells.total() - n]


def free_text(data):
    with open(data / "free_text_yes_no.jsonl", encoding="utf-8") as lines:
        records = [json.loads(line) | {"label": "yes"} for line in lines]
    rubrics = [f"pope,parse={rule}" for rule in ("default", "original", "lmms-eval", "vlmevalkit")]
    results = judge.run(records, rubrics).results
    answers = {
        rubric: Counter(result["scores"][rubric].get("answer") for result in results) for rubric in rubrics
    }
    print_table(
        ["`parse=`", "yes", "no", "unclear"],
        [
            [f"`{rubric.partition('=')[2]}`", own["yes"], own["no"], len(results) - own["yes"] - own["no"]]
            for rubric, own in answers.items()
        ],
    )
    flagged = sum(diagnose(record["response"]) is not None for record in records)
    print(f"`degenerate` flags {flagged} of {len(records)}.")


def cost():
    def seconds(work, number):
        return min(timeit.repeat(work, number=number, repeat=7)) / number

    ours, split = seconds(lambda: diagnose(ORDINARY), 5000), seconds(ORDINARY.split, 5000)
    print(f"diagnose, {len(ORDINARY.split())} words: {ours * 1e6:.1f} us, {ours / split:.1f} times str.split")
    small, large = "the cat " * 125_000, "the cat " * 1_250_000
    ratio = seconds(lambda: diagnose(large), 1) / seconds(lambda: diagnose(small), 1)
    print(f"diagnose, a loop of 10 MB against one of 1 MB: {ratio:.1f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--cost", action="store_true")
    arguments = parser.parse_args()
    whitelist = arguments.data / "ghost_whitelist.csv"
    rows = list(agreement(arguments.data, f"h-rate,whitelist={whitelist}", arguments.show))
    *_, (_, *without) = agreement(arguments.data, "h-rate", show=False)
    print_table(
        ["categories", "agree", "kappa", "only the rule flags", "only the judge flags", "skipped"],
        [*rows, ["all, without the whitelist", *without]],
    )
    free_text(arguments.data)
    if arguments.cost:
        cost()
