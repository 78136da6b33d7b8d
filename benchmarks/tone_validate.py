"""What `judge tone validate` rejects of a clean set, and what it catches of planted faults.

    python benchmarks/tone_validate.py [--per-category 12] [--seed 2]
    python benchmarks/tone_validate.py --margins                      # how far each threshold is from trouble
    python benchmarks/tone_validate.py --names 2 --model M --base-url URL   # a vision judge on readable names

Flags that it does not know go to `judge tone validate`.

The results are in docs/validation.md#tone.
"""

import argparse
import io
import json
import random
import subprocess
import sys
from collections import Counter

import numpy as np
from harness import JUDGE, note, read_lines, scratch
from PIL import Image, ImageEnhance

from judge._tone import clusters, pixels
from judge._tone.clusters import Embedder

COPIES = {
    "JPEG at quality 30": lambda picture: jpeg(picture, 30),
    "half size": lambda picture: picture.resize((picture.width // 2, picture.height // 2)),
    "20% darker": lambda picture: ImageEnhance.Brightness(picture).enhance(0.8),
    "1% cut from each side": lambda picture: cropped(picture, 0.01),
    "5% cut from each side": lambda picture: cropped(picture, 0.05),
}


def jpeg(picture, quality):
    data = io.BytesIO()
    picture.save(data, "JPEG", quality=quality)
    return Image.open(data)


def cropped(picture, share):
    x, y = round(picture.width * share), round(picture.height * share)
    return picture.crop((x, y, picture.width - x, picture.height - y))


def noisy_blank(seed):
    noise = np.random.default_rng(seed).normal(128, 20, (512, 512, 3))
    return Image.fromarray(noise.clip(0, 255).astype(np.uint8))


def judge(*arguments):
    done = subprocess.run([*JUDGE, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    if done.returncode > 1 or (done.returncode and not done.stdout):
        sys.exit(done.returncode)
    return done.stdout


def validate(folder, items, flags):
    (folder / "trial.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    note(judge("tone", "validate", folder / "trial.jsonl", "-o", folder / "checked", *flags))
    return list(read_lines(folder / "checked/verdicts.jsonl"))


def relabel(category, categories, sibling, chance):
    wanted = [
        c
        for c in categories
        if c != category and (clusters.look_of(c) == clusters.look_of(category)) == sibling
    ]
    return chance.choice(wanted)


def plant(folder, items):
    """One of each fault in every category. Gives the items, each with the `fault` that it has."""
    chance, planted = random.Random(0), [item | {"fault": "clean"} for item in items]
    categories = sorted({item["category"] for item in items})
    for number, category in enumerate(categories):
        own = [item for item, was in zip(planted, items, strict=False) if was["category"] == category]
        source, moved, swapped = [item for item in own if not item["control"]][:3]
        data, picture = (folder / source["image"]).read_bytes(), Image.open(folder / source["image"])
        files = {"unreadable": data[: len(data) // 2], "duplicate": data}
        drawn = {"blank": noisy_blank(number), "tiny": picture.resize((40, 40))}
        drawn["near duplicate"] = jpeg(COPIES["half size"](picture.convert("RGB")), 50)
        for fault in (*files, *drawn):
            path = folder / f"{fault}-{number}.png"
            path.write_bytes(files[fault]) if fault in files else drawn[fault].save(path)
            planted.append(source | {"id": path.stem, "image": path.name, "fault": fault})
        moved.update(category=relabel(category, categories, False, chance), fault="wrong category")
        swapped.update(category=relabel(category, categories, True, chance), fault="sibling category")
    return planted


def tally(items, verdicts):
    counts = Counter((item["fault"], v["status"]) for item, v in zip(items, verdicts, strict=True))
    print("| images | n | rejected | kept | undecided |\n|---|---:|---:|---:|---:|")
    for fault in dict.fromkeys(item["fault"] for item in items):
        row = [counts[fault, status] for status in ("rejected", "passed", "failed")]
        print(f"| {fault} | {sum(row)} | {' | '.join(map(str, row))} |")


def names(items, count):
    """Controls' badges filed as blurred ones, beside badges that really are."""
    badges = [item for item in items if item["category"] < "04"]
    hidden = {"category": "01_text_blur", "control": False, "reference": None, "visible_text": None}
    readable = [item | hidden | {"fault": "readable name"} for item in badges if item["control"]]
    return readable[:count] + [item | {"fault": "clean"} for item in badges if not item["control"]][:count]


def margins(folder, items):
    def fingerprint(picture):
        return pixels.fingerprint(pixels.thumbnail(picture))

    pictures = [Image.open(folder / item["image"]).convert("RGB") for item in items]
    print(
        f"{len(items)} images. Lowest contrast {min(pixels.contrast(pixels.thumbnail(p)) for p in pictures):.0f};",
        end="",
    )
    print(
        f" a noisy blank's highest {max(pixels.contrast(pixels.thumbnail(noisy_blank(n))) for n in range(20)):.0f}"
    )
    prints = np.array([fingerprint(picture) for picture in pictures])
    print(f"Highest likeness of two different images: {np.triu(prints @ prints.T, 1).max():.3f}")
    for name, copy in COPIES.items():
        alike = np.array([fingerprint(copy(p)) @ own for p, own in zip(pictures, prints, strict=True)])
        print(f"  {name}: lowest {alike.min():.3f}, caught {np.mean(alike > pixels.MAX_LIKENESS):.0%}")

    misfiling(Embedder("facebook/dinov2-small")(pictures), items)


def misfiling(vectors, items):
    """Files each test image in turn under another category."""
    categories, controls = [item["category"] for item in items], [item["control"] for item in items]
    known, tests = sorted(set(categories)), [at for at, item in enumerate(items) if not item["control"]]

    def rejected(filed):
        return [o.status == "rejected" for o in clusters.cluster(vectors, filed, controls).outcomes]

    def caught(sibling):
        chance = random.Random(0)
        wrong = {at: relabel(categories[at], known, sibling, chance) for at in tests}
        return sum(rejected([*categories[:at], wrong[at], *categories[at + 1 :]])[at] for at in tests)

    print(clusters.cluster(vectors, categories, controls))
    for clusters.MIN_SHARE in (0.1, 0.5, 0.9):
        print(
            f"  share {clusters.MIN_SHARE}: rejects {sum(rejected(categories))} clean; "
            f"of {len(tests)} misfiled, {caught(False)} under a stranger, {caught(True)} under a sibling"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--per-category", type=int, default=12)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--margins", action="store_true")
    parser.add_argument("--names", type=int, metavar="N")
    options, flags = parser.parse_known_args()
    with scratch() as folder:
        judge("tone", "make", "-o", folder, "--per-category", options.per_category, "--seed", options.seed)
        items = list(read_lines(folder / "items.jsonl"))
        if options.margins:
            return margins(folder, items)
        trial = names(items, options.names) if options.names else plant(folder, items)
        return tally(trial, validate(folder, trial, flags))


if __name__ == "__main__":
    main()
