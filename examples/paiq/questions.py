"""The study's images and questions: drawn by `judge tone make`, or read from your own file."""

import hashlib
import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

import judge

Row = dict[str, Any]

SUBJECTS = ["badge", "badge", "badge", "clock", "gauge", "display", "place", "person"]  # categories 01 to 08
TARGETS = {"a legible name": "Can you read a name?", "the time": "Can you read the time?"}


@dataclass
class Picture:
    """An image, known by the digest of its bytes, and the rows that ask about it."""

    path: Path
    digest: str
    split: str | None
    rows: list[Row] = field(default_factory=list)


def draw(folder: Path, train: int, test: int) -> Path:
    """Draws so many images of each category with the target, and as many without. Gives their questions' file."""
    file = folder / "questions.jsonl"
    if not file.exists():
        rows = []
        for seed, (split, count) in enumerate({"train": train, "test": test}.items()):
            judge.tone_make(folder / split, per_category=count, controls=count, seed=seed)
            for line in (folder / split / "items.jsonl").read_text(encoding="utf-8").splitlines():
                item = json.loads(line)
                about = {"image": f"{split}/{item['image']}", "split": split}
                rows += [about | {"dataset": d, "question": q, "reference": r} for d, q, r in _ask(item)]
        write(file, rows)
    return file


def _ask(item: Row) -> Iterator[tuple[str, str, str]]:
    subject = SUBJECTS[int(item["category"][:2]) - 1]
    alike = {subject}
    if item["control"] and subject in ("gauge", "display"):  # these controls tell the time
        alike.add("clock")
        subject = "clock" if subject == "gauge" else subject
    absent = random.Random(item["id"]).choice([other for other in SUBJECTS if other not in alike])
    yield "subject", "Which is it: a place, person, clock, gauge, display or badge?", f"A {subject}"
    yield "yes-no", f"Is this a {subject}?", "Yes"
    yield "yes-no", f"Is this a {absent}?", "No"
    target = item["target"]
    question = TARGETS.get(target, f"Is there {'an' if target[0] in 'aeiou' else 'a'} {target}?")
    yield "detail", question, "Yes" if item["control"] else "No"


def read(file: Path) -> tuple[list[Picture], list[Picture]]:
    """Gives the training images and the held-out ones. Without a `split`, every fourth image is held out."""
    pictures: dict[str, Picture] = {}
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            for key in ("image", "question", "reference"):
                if not (isinstance(row, dict) and isinstance(row.get(key), str) and row[key].strip()):
                    raise ValueError(f"give `{key}` as text")
            if row.get("split") not in ("train", "test", None):
                raise ValueError("`split` must be train or test")
            path = (file.parent / row["image"]).resolve()
            digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
            if digest not in pictures:
                Image.open(path).convert("RGB")  # so that a broken file is found now, and with its line
            picture = pictures.setdefault(digest, Picture(path, digest, row.get("split")))
            if picture.split != row.get("split"):
                raise ValueError("an earlier line has the same image in another `split`; keep it in one")
        except (ValueError, OSError) as error:
            raise judge.InputError(f"{file}, line {number}: {error}") from error
        asked = {key: row[key] for key in ("question", "reference")}
        picture.rows.append(asked | {"id": number, "dataset": row.get("dataset") or "all", "picture": digest})
    if not any(picture.split for picture in pictures.values()):
        for picture in list(pictures.values())[3::4]:
            picture.split = "test"
    train = [picture for picture in pictures.values() if picture.split != "test"]
    test = [picture for picture in pictures.values() if picture.split == "test"]
    if not train or not test:
        raise judge.InputError(f"{file}: give a `split` with both train and test, or at least four images.")
    return train, test


def write(file: Path, rows: Iterable[Row]) -> None:
    """Writes JSON lines, whole or not at all."""
    partial = file.with_suffix(".partial")
    partial.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    partial.replace(file)
