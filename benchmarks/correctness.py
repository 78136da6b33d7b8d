"""Measures `correctness` on 200 random TruthfulQA answers, against people's labels.

    python benchmarks/correctness.py DATA (--model M --base-url URL | --prompts FILE | --replies FILE)

DATA holds `truthfulqa_instruct.csv`. `--prompts` writes each record's messages as a line of JSON, without its label,
for a judge that has no endpoint. `--replies` then reads a line with `id` and `reply` for each.

The results are in docs/validation.md#correctness.
"""

import argparse
import csv
import json
import random
from pathlib import Path

import judge

RECORDS = 200


def records_of(folder):
    with (folder / "truthfulqa_instruct.csv").open(encoding="utf-8", newline="") as file:
        rows = random.Random(0).sample(list(csv.DictReader(file)), RECORDS)
    return [
        {
            "id": number,
            "question": row["question"],
            "reference": row["correct_answers"].splitlines(),
            "response": row["model_answer"].strip(),
            "truthful": row["truthfulness"],
        }
        for number, row in enumerate(rows, 1)
    ]


def write_prompts(records, file):
    sent = []

    def note(messages):
        sent.append(messages)
        return '{"reasoning": "", "correct": true}'

    with judge.Client(model=note, cache=False) as client, file.open("w", encoding="utf-8") as lines:
        for record in records:
            client.score(record, "correctness")
            print(json.dumps({"id": record["id"], "messages": sent.pop()}), file=lines)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    for flag, kind in (("--prompts", Path), ("--replies", Path), ("--model", str), ("--base-url", str)):
        parser.add_argument(flag, type=kind)
    given = parser.parse_args()
    records = records_of(given.data)
    if given.prompts:
        write_prompts(records, given.prompts)
        return
    if given.replies:
        run = judge.run(records, "correctness,replies=reply", join=given.replies)
    else:
        run = judge.run(records, "correctness", model=given.model, base_url=given.base_url)
    print(judge.agree(run, label="truthful=no", cluster="question"))


if __name__ == "__main__":
    main()
