"""Times `nli` against sentence-transformers' `CrossEncoder.predict` with its defaults, in one process.

    pip install sentence-transformers
    python benchmarks/nli_speed.py DATA_FOLDER [--records N]
    python benchmarks/nli_speed.py DATA_FOLDER --records 64 --parts

The records are a seeded sample of HaluEval QA and TruthfulQA (see docs/validation.md#detectors) that fit the
model's window, since the other tool cuts the rest. `judge.run` is timed whole, with an empty cache: it loads
the model and writes a run folder. `predict` is timed alone, on a model that is loaded and warm.

`--parts` needs no other tool. It times the forward pass alone, with and without each of judge's two changes
to it. The four take turns on each batch, so that other work on the machine weighs on all alike.
"""

import argparse
import contextlib
import csv
import random
import time
from functools import partial
from pathlib import Path
from unittest import mock

from harness import conclude, note, read_lines, scratch

import judge
from judge._models.local import classifier_models
from judge._models.local.classifier_models import batches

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


def sample(folder, count):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    lengths = {pair: len(tokenizer(*pair, verbose=False).input_ids) for pair in all_pairs(folder)}
    fitting = [pair for pair, length in lengths.items() if length <= tokenizer.model_max_length]
    pairs = random.Random(0).sample(fitting, min(count, len(fitting)))
    sizes = sorted(lengths[pair] for pair in pairs)
    note(f"{len(pairs)} records of {sizes[0]} to {sizes[-1]} tokens, median {sizes[len(sizes) // 2]}")
    return pairs


def variant(lean, onednn):
    """The model with each change switched on or off, whatever the processor."""
    with contextlib.ExitStack() as stack:
        if not lean:
            stack.enter_context(mock.patch.object(classifier_models, "fits", return_value=False))
        capability = "AVX512" if onednn else "AVX2"
        stack.enter_context(mock.patch("torch.backends.cpu.get_cpu_capability", return_value=capability))
        return classifier_models.NliModel(MODEL)


def time_parts(pairs):
    models = {(lean, onednn): variant(lean, onednn) for onednn in (False, True) for lean in (False, True)}
    plain = models[False, False]
    pieces = [piece for pair in pairs for piece in plain.pieces(*pair)]
    seconds, scores = dict.fromkeys(models, 0.0), {key: [] for key in models}
    for model in models.values():
        model.probabilities(pieces[:2])
    for places in batches([piece.length for piece in pieces], plain.batch_tokens):
        for key, model in models.items():
            found, cpu, _ = timed(partial(model.probabilities, [pieces[place] for place in places]))
            seconds[key] += cpu
            scores[key] += [probability for [probability] in found]

    rows = []
    for onednn, name in ((False, "torch's default"), (True, "oneDNN")):
        other, own = seconds[False, onednn], seconds[True, onednn]
        ratio = other / own
        rows.append(
            [
                f"CPU s, {name}",
                f"{other:.1f}",
                f"{own:.1f}",
                f"{ratio:.2f} times as fast",
                "1.25",
                ratio >= 1.25,
            ]
        )
    gap = max(
        abs(a - b) for found in scores.values() for a, b in zip(found, scores[False, False], strict=True)
    )
    rows.append(["largest difference in a score", "", "", f"{gap:.6f}", "0.002", gap <= 0.002])
    conclude(["measure", "transformers", "LeanDeberta", "outcome", "target"], rows)


def time_against_peer(pairs):
    from sentence_transformers import CrossEncoder

    peer = CrossEncoder(MODEL)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--records", type=int, default=256)
    parser.add_argument("--parts", action="store_true")
    given = parser.parse_args()
    pairs = sample(given.data, given.records)
    if given.parts:
        time_parts(pairs)
    else:
        time_against_peer(pairs)


if __name__ == "__main__":
    main()
