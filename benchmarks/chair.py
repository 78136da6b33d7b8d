"""`chair` on OPERA's released captions, against the paper and the official scorer. Exits 1 if a mention differs.

    python benchmarks/chair.py DATA

DATA holds `chair_synonyms.txt`, the official list, and `chair.jsonl.gz`. A record has `model`, `image_id`, `response`,
`objects` (the truth) and `official_objects` (the mentions that OPERA's `chair.py` finds, in order).

The results are in docs/validation.md#chair.
"""

import gzip
import json
import sys
from pathlib import Path

from harness import print_table

import judge

PUBLISHED = {
    "llava-1.5/greedy": ("LLaVA-1.5, greedy", 45.0, 14.7),
    "llava-1.5/ours": ("LLaVA-1.5, OPERA", 44.6, 12.8),
    "instructblip/greedy": ("InstructBLIP, greedy", 58.8, 23.7),
}
"""CHAIRs and CHAIRi of Huang et al. (2024), by the records' `model`."""


def main(data):
    with gzip.open(data / "chair.jsonl.gz", "rt", encoding="utf-8") as file:
        records = [json.loads(line) for line in file]
    run = judge.run(records, f"chair,synonyms={data / 'chair_synonyms.txt'}", by="model")
    ours = {(row["group"].get("model"), row["metric"]): row["value"] for row in run.summary["rows"]}
    rows = []
    for model, (name, chair_s, chair_i) in PUBLISHED.items():
        s, i, recall = (f"{100 * ours[model, metric]:.1f}" for metric in ("chair_s", "chair_i", "recall"))
        rows.append([name, chair_s, s, chair_i, i, recall])
    print_table(["captions", "CHAIRs, published", "ours", "CHAIRi, published", "ours", "recall"], rows)
    found = [score["mentioned"] for result in run.results for score in result["scores"].values()]
    same = sum(own == record["official_objects"] for own, record in zip(found, records, strict=True))
    print(
        f"{same:,} of {len(records):,} captions have the official mentions, of {sum(map(len, found)):,} in all."
    )
    return same != len(records)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1])))
