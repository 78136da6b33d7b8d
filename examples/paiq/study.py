"""Trains four arms alike, answers held-out images, and prints the paper's table. Run it again to resume."""

import argparse
import hashlib
import json
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import questions
import torch
from arms import ARMS, Arm, Features
from frozen import GRID, LanguageModel
from questions import Picture, Row
from table import NAMES, tabulate

import judge

DIAGNOSED = 4  # held-out images; each costs five passes through the language model
PINNED = [
    "base",
    "source",
    "lm",
    "strength",
    "temperature",
    "rate",
    "seed",
]  # what the saved weights depend on


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("runs/paiq"), help="the study's folder")
    add("--data", type=Path, help="JSON lines with image, question, reference, and perhaps dataset and split")
    add(
        "--train-images",
        type=int,
        default=6,
        help="without --data: drawn with the target, and without, a category",
    )
    add("--test-images", type=int, default=3, help="the same, held out")
    add("--base", default="facebook/dinov2-small", help="the self-supervised encoder")
    add("--source", default="google/siglip-base-patch16-224", help="the language-aligned encoder")
    add("--lm", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a language model with a chat template")
    add("--strength", type=float, default=0.5, help="λ")
    add("--temperature", type=float, default=0.1, help="of the matching")
    add("--steps", type=int, default=150, help="for each arm; a step is one image with its questions")
    add("--rate", type=float, default=1e-3, help="the highest learning rate")
    add("--seed", type=int, default=0, help="of the first weights and the images' order")
    add("--max-tokens", type=int, default=8, help="in an answer")
    add("--model", default="local", help="the judge")
    add("--base-url", help="the judge's endpoint")
    args = parser.parse_args()
    for name in ("train_images", "test_images", "temperature", "steps", "rate", "max_tokens"):
        if not getattr(args, name) > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    if not 0 < args.strength < 1:
        parser.error("--strength must lie between 0 and 1")
    return args


def digest(pictures: list[Picture]) -> str:
    asked = [(p.digest, row["question"], row["reference"]) for p in pictures for row in p.rows]
    return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:12]


def pin(file: Path, settings: Row) -> None:
    """Refuses to go on from work that was done with other settings, once there is any."""
    if file.exists() and (file.parent / "features").exists():
        earlier = json.loads(file.read_text(encoding="utf-8"))
        if changed := [name for name in settings if settings[name] != earlier.get(name)]:
            raise judge.InputError(
                f"{file.parent} had other settings ({', '.join(changed)}). Give another --output."
            )
    questions.write(file, [settings])


def each_once(file: Path, work: Callable[[Picture], Any], pictures: list[Picture]) -> list[Any]:
    """Gives `work` of each image, keeping every result in `file` as it comes."""
    done = [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []
    for picture in pictures[len(done) :]:
        with torch.no_grad():
            done.append(work(picture))
        questions.write(file, done)
    return done


def answer(arm: Arm, max_tokens: int, picture: Picture) -> list[str]:
    return arm.lm.answer(arm.tokens(picture), [row["question"] for row in picture.rows], max_tokens)


def majority(train: list[Picture], test: list[Picture]) -> list[list[str]]:
    """Answers with no image: the commonest training answer to that question, or else in its data set, or in all."""
    counts: dict[tuple[str, ...], Counter[str]] = {}
    for row in (row for picture in train for row in picture.rows):
        for key in [(row["dataset"], row["question"]), (row["dataset"],), ()]:
            counts.setdefault(key, Counter())[row["reference"]] += 1

    def commonest(row: Row) -> str:
        seen = counts.get((row["dataset"], row["question"])) or counts.get((row["dataset"],)) or counts[()]
        return seen.most_common(1)[0][0]

    return [[commonest(row) for row in picture.rows] for picture in test]


def study(args: argparse.Namespace) -> str:
    output = args.output
    (output / "arms").mkdir(parents=True, exist_ok=True)
    drawn = output / f"images-{args.train_images}-{args.test_images}"
    train, test = questions.read(args.data or questions.draw(drawn, args.train_images, args.test_images))
    pin(
        output / "settings.json",
        {name: getattr(args, name) for name in PINNED} | {"training data": digest(train)},
    )

    lm = LanguageModel(args.lm)
    base = Features(args.base, GRID, output / "features/base", train, test)
    source = Features(args.source, None, output / "features/source", train, test)
    responses, notes = {"majority": majority(train, test)}, []
    for name in ARMS:
        arm = Arm(name, base, source, lm, args.seed, strength=args.strength, temperature=args.temperature)
        losses = arm.train(train, args.steps, args.rate, output / f"arms/{name}.pt")
        stem = f"arms/{name}-{args.steps}-{digest(test)}"
        answering = partial(answer, arm, args.max_tokens)
        responses[name] = each_once(output / f"{stem}-answers-{args.max_tokens}.jsonl", answering, test)
        figures = {"last losses": fmean(losses[-30:])}
        if name in ("identity", "paiq"):
            spread = test[:: max(1, len(test) // DIAGNOSED)][:DIAGNOSED]
            found = each_once(output / f"{stem}-diagnostics.jsonl", arm.diagnose, spread)
            figures |= {key: fmean(one[key] for one in found) for key in found[0]}
        notes.append(f"{NAMES[name]:13}" + "   ".join(f"{key} {value:.3f}" for key, value in figures.items()))

    answers = [
        row | {"system": system, "image": str(picture.path), "response": response}
        for system, said in responses.items()
        for picture, own in zip(test, said, strict=True)
        for row, response in zip(picture.rows, own, strict=True)
    ]
    questions.write(output / "answers.jsonl", answers)
    return "\n".join([tabulate(answers, output, args.model, args.base_url), "", *notes])


if __name__ == "__main__":
    try:
        print(study(parse()))
    except (judge.JudgeError, OSError) as error:
        sys.exit(f"Error: {error}")
