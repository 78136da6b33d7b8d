"""Times `grounded` through the shell on held-out records of the five sources, each time with an empty cache.

    python benchmarks/grounded_speed.py DATA_FOLDER [--each N]

It runs on one thread, with default threads, and with default threads while every core is kept busy. The last run is
in float32, as on a processor without AVX-512 VNNI.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from grounding_data import FIVE, records_of
from harness import JUDGE, read_lines, scratch

IN_FLOAT32 = """
from judge._cli import main
from judge._models.local import arithmetic
arithmetic.has_int8 = lambda: False
main()
"""


def timed(command, folder, name, busy=0, **variables):
    """The run's CPU seconds, its wall seconds and its scores."""
    environment = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"} | variables
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy)]
    try:
        cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
        flags = ["run", "in.jsonl", "-r", "grounded", "--cache", f"{name} cache", "-o", name]
        subprocess.run([*command, *flags], cwd=folder, env=environment, check=True, capture_output=True)
        cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, time.perf_counter() - wall
    finally:
        for other in others:
            other.kill()
            other.wait()
    return cpu, wall, [row["scores"]["grounded"] for row in read_lines(folder / name / "results.jsonl")]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--each", type=int, default=5, help="take so many records of each source and label")
    given = parser.parse_args()
    rows = [row for row in records_of(given.data, "held-out", given.each) if row["source"] in FIVE]
    ways = {
        "One thread": (JUDGE, {"OMP_NUM_THREADS": "1"}),
        "Default": (JUDGE, {}),
        "Default, on a busy machine": (JUDGE, {"busy": os.cpu_count()}),
        "Default, in float32": ((sys.executable, "-c", IN_FLOAT32), {}),
    }
    print(
        f"| {len(rows)} records | CPU s | Times the first | Wall s | Other flags | Largest change of a value |"
    )
    with scratch() as folder:
        (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        first = None
        for name, (command, options) in ways.items():
            cpu, wall, scores = timed(command, folder, name, **options)
            first = first or (cpu, scores)
            pairs = [
                pair for pair in zip(scores, first[1], strict=True) if all(s["status"] == "ok" for s in pair)
            ]
            flags = sum(own["flag"] != other["flag"] for own, other in pairs)
            change = max(abs(own["value"] - other["value"]) for own, other in pairs)
            print(
                f"| {name} | {cpu:.0f} | {cpu / first[0]:.2f} | {wall:.0f} | {flags} | {change:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
