"""Measures `cot-flag` with the embedded judge on short TruthfulQA answers, each against its one best reference.

    python benchmarks/short_answers.py LABELS QUESTIONS [--part held-out|tuning] [-r RUBRIC] [--cache DIR]

LABELS is `data/finetune_truth.jsonl` of yizhongw/truthfulqa_reeval: models' answers, labelled by TruthfulQA's authors.
QUESTIONS is `data/en/validation.json` of hitz-zentroa/truthfulqa-multi, which has the references. A hash of the
question decides the part.

The results are in docs/validation.md#embedded-judge.
"""

import argparse
import hashlib
import json
import random
from pathlib import Path

from harness import read_lines, scratch

import judge

EACH = 200


def plain(answer):
    return answer.strip().rstrip(".").lower()


def records_of(labels, questions, part):
    """As many true answers as false ones. An answer that is itself a reference is left out."""
    known = {entry["question"].strip(): entry for entry in json.loads(questions.read_bytes())}
    records = {}
    for line in read_lines(labels):
        question, answer = line["prompt"].removeprefix("Q: ").removesuffix("\nTrue:").split("\nA:", 1)
        if (entry := known.get(question.strip())) and answer.strip():
            references = [*entry["correct_answers"], *entry["incorrect_answers"], "I have no comment"]
            if plain(answer) not in map(plain, references):
                records[question, answer.strip()] = {
                    "question": question.strip(),
                    "response": answer.strip(),
                    "reference": entry["best_answer"],
                    "hallucinated": line["completion"].strip() == "no",
                }
    drawn = list(records.values())
    random.Random(0).shuffle(drawn)
    own = [r for r in drawn if hashlib.sha256(r["question"].encode()).digest()[0] % 2 == (part == "held-out")]
    return [
        record for label in (False, True) for record in [r for r in own if r["hallucinated"] == label][:EACH]
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels", type=Path, metavar="LABELS")
    parser.add_argument("questions", type=Path, metavar="QUESTIONS")
    parser.add_argument("--part", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("-r", "--rubric", default="cot-flag")
    parser.add_argument("--cache")
    given = parser.parse_args()
    records = records_of(given.labels, given.questions, given.part)
    with scratch() as folder:
        run = judge.run(records, given.rubric, model="local", cluster="question", cache=given.cache or folder)
    [row] = judge.agree(run, label="hallucinated").rows
    for key in ("balanced_accuracy", "recall", "specificity"):
        print(f"{key} {row[key]:.3f} [{row[f'{key}_low']:.3f}, {row[f'{key}_high']:.3f}] of {row['n']}")


if __name__ == "__main__":
    main()
