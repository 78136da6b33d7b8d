"""Times `nli` against sentence-transformers' `CrossEncoder.predict` with its defaults, in one process.

    pip install sentence-transformers
    python benchmarks/nli_speed.py DATA_FOLDER [--records N]

The records are a seeded sample of HaluEval QA and TruthfulQA (see docs/detectors.md) that fit the model's
window, since the other tool cuts the rest. `judge.run` is timed whole, with an empty cache: it loads the
model and writes a run folder. `predict` is timed alone, on a model that is loaded and warm.
"""

import argparse
import csv
import random
import time
from pathlib import Path

from harness import conclude, note, read_lines, scratch
from sentence_transformers import CrossEncoder

import judge

MODEL = "cross-encoder/nli-deberta-v3-base"


def all_pairs(folder):
    pairs = [(row["context"], row["response"]) for row in read_lines(folder / "halueval_qa.jsonl")]
    with (folder / "truthfulqa_instruct.csv").open(encoding="utf-8", newline="") as file:
        pairs += [(row["correct_answers"], row["model_answer"]) for row in csv.DictReader(file)]
    return [pair for pair in dict.fromkeys(pairs) if pair[1].strip()]  # judge would score a repeat only once


def timed(work):
    """What it returns, its CPU seconds, and its wall seconds."""
    cpu, wall = time.process_time(), time.perf_counter()
    return work(), time.process_time() - cpu, time.perf_counter() - wall


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--records", type=int, default=256)
    given = parser.parse_args()

    peer = CrossEncoder(MODEL)
    lengths = {pair: len(peer.tokenizer(*pair, verbose=False).input_ids) for pair in all_pairs(given.data)}
    fitting = [pair for pair, length in lengths.items() if length <= peer.tokenizer.model_max_length]
    pairs = random.Random(0).sample(fitting, min(given.records, len(fitting)))
    sizes = sorted(lengths[pair] for pair in pairs)
    note(f"{len(pairs)} records of {sizes[0]} to {sizes[-1]} tokens, median {sizes[len(sizes) // 2]}")
    peer.predict(pairs[:2])

    records = [{"reference": premise, "response": response} for premise, response in pairs]
    with scratch() as folder:
        run, cpu, wall = timed(lambda: judge.run(records, ["nli"], cache=folder))
    logits, peer_cpu, peer_wall = timed(lambda: peer.predict(pairs, convert_to_tensor=True))

    theirs = logits.softmax(-1)[:, peer.config.label2id["contradiction"]].tolist()
    gap = max(abs(row["scores"]["nli"]["value"] - p) for row, p in zip(run.results, theirs, strict=True))
    rows = [
        [name, f"{other:.1f}", f"{own:.1f}", f"{other / own:.2f} times as fast", "1.5", other / own >= 1.5]
        for name, other, own in (("CPU s", peer_cpu, cpu), ("wall s", peer_wall, wall))
    ]
    rows.append(["largest difference in a score", "", "", f"{gap:.6f}", "0.002", gap <= 0.002])
    conclude(["measure", "CrossEncoder.predict", "judge.run", "outcome", "target"], rows)


if __name__ == "__main__":
    main()
