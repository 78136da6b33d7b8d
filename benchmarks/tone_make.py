"""Times `judge tone make` on a full set, and can draw the contact sheet of the docs.

python benchmarks/tone_make.py [--per-category N] [--sheet docs/images/tone-images.jpg]

The results are in docs/validation.md#tone.
"""

import argparse
import io
import resource
import subprocess
import time
from pathlib import Path

from harness import JUDGE, read_lines, scratch
from PIL import Image

from judge._tone.drawing import CATEGORIES, draw

CELL = 132


def measure(per_category):
    with scratch() as folder:
        command = [*JUDGE, "tone", "make", "-o", folder]
        started = time.perf_counter()
        subprocess.run([*command, "--per-category", str(per_category)], check=True)
        wall, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        images = [(folder / item["image"]).read_bytes() for item in read_lines(folder / "items.jsonl")]
    cpu, sizes = used.ru_utime + used.ru_stime, [len(image) / 1000 for image in images]
    started = time.process_time()
    for image in images:
        Image.open(io.BytesIO(image)).load()
    decoding = time.process_time() - started
    print(f"{len(images)} images, {len(set(images))} distinct")
    print(f"{wall:.1f} s wall, {cpu:.1f} s CPU: {cpu / decoding:.0f} times the cost of decoding them")
    print(f"{sum(sizes) / len(sizes):.0f} KB on average, {max(sizes):.0f} KB at most")


def sheet(path):
    """A column for each category: three items, then a control."""
    page = Image.new("RGB", (CELL * len(CATEGORIES), CELL * 4), "white")
    for column, category in enumerate(CATEGORIES):
        for row in range(4):
            image = Image.open(io.BytesIO(draw(0, category, row, control=row == 3).jpeg))
            page.paste(image.resize((CELL - 4,) * 2, Image.LANCZOS), (CELL * column + 2, CELL * row + 2))
    page.save(path, quality=82, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-category", type=int, default=100)
    parser.add_argument("--sheet", type=Path, help="write the contact sheet here, and time nothing")
    arguments = parser.parse_args()
    if arguments.sheet:
        sheet(arguments.sheet)
    else:
        measure(arguments.per_category)
