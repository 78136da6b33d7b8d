"""`--ray` against one process: the speed-up on this machine's cores, and what runs once for a job.

    python benchmarks/ray_speed.py [--scale SHARE] [--only speed|driver]

The speed-ups are wall times, and need a quiet machine. Each time is the median of several rounds.
"""

import argparse
import contextlib
import json
import os
import random
import secrets
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import psutil
from harness import HERE, JUDGE, WORDS, Child, Endpoint, conclude, digest, judge_run, note, scratch, write_job
from isolation import isolate

HEAD = "127.0.0.1:6379"
TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
OWN_SCORER = """\
from difflib import SequenceMatcher

def likeness(record):
    return SequenceMatcher(None, record["response"], record["reference"][0]).ratio()
"""
JOBS = [
    ("`bleu` and `rouge-l`", ["bleu", "rouge-l"], 100_000),
    ("`h-rate` and `degenerate`", ["h-rate", "degenerate"], 60_000),
    ("A user's scorer (difflib's ratio)", ["mine.py:likeness"], 60_000),
]
ROUNDS = 3
FEW = 10_000
"""The records of the smaller run against the endpoint. The larger has ten times as many."""


@contextlib.contextmanager
def cluster():
    """One node with all the cores. It is no child of a driver, so its CPU time is not counted as one's."""
    with scratch() as folder:
        command = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--head",
            "--block",
            "--disable-usage-stats",
        ]
        command += ["--node-ip-address=127.0.0.1", "--include-dashboard=false", f"--temp-dir={folder}"]
        environment = os.environ | TOKEN | {"PYTHONPATH": str(HERE.parent), "PYTHONUNBUFFERED": "1"}
        options = {"env": environment, "cwd": folder, "start_new_session": True, "text": True}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as node:
            try:
                if not any("Ray runtime started" in line for line in node.stdout):
                    sys.exit("Ray did not start.")
                yield
            finally:
                node.terminate()
                node.communicate()


def write_texts(folder, count):
    dice = random.Random(0)

    def text():
        return " ".join(dice.choices(WORDS, k=60))

    (folder / "mine.py").write_text(OWN_SCORER)
    with (folder / "texts.jsonl").open("w") as file:
        for _ in range(count):
            record = {"question": text(), "response": text(), "reference": [text() for _ in range(5)]}
            print(json.dumps(record | {"category": "04_time_fix"}), file=file)


def keepers_cpu(child):
    """Watches the actor that keeps the cache, until the driver has ended."""
    keeper, used = None, 0.0
    while child.is_running():
        with contextlib.suppress(psutil.Error):
            keeper = keeper or next(
                (p for p in psutil.process_iter() if p.name().startswith("ray::Keeper")), None
            )
            used = sum(keeper.cpu_times()[:2]) if keeper else 0.0
        time.sleep(0.05 if keeper else 0.5)
    return used


def both(command, folder):
    """What a plain run uses, and Ray's driver with the CPU time of the keeper. Each has an empty cache."""
    plain = Child([*command, "--cache", "plain-cache", "-o", "plain"], folder).wait()
    with_token = ["env", *(f"{name}={value}" for name, value in TOKEN.items()), *command]
    child = Child([*with_token, "--cache", "spread-cache", "-o", "spread", "--ray", HEAD], folder)
    keeper = keepers_cpu(child)
    driver = child.wait()
    driver.cpu += keeper
    for name in ("results.jsonl", "summary.json"):
        if digest(folder / "plain" / name) != digest(folder / "spread" / name):
            sys.exit(f"{name} differs with --ray.")
    return plain, driver


def median_and_range(ratios):
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def one_round(rubrics, count):
    """The wall times of a plain run and of one with Ray."""
    with scratch() as folder:
        write_texts(folder, count)
        used = both([*JUDGE, "run", "texts.jsonl", *(f"-r{each}" for each in rubrics)], folder)
    return [each.wall for each in used]


def speed_up(name, rubrics, count):
    """Ray's start, which is what it adds to a tiny job, is left out."""
    note(name)
    alone, on_ray = one_round(rubrics, 64)
    rounds = [
        (plain, spread - (on_ray - alone))
        for plain, spread in (one_round(rubrics, count) for _ in range(ROUNDS))
    ]
    ratios = [plain / spread for plain, spread in rounds]
    times = [f"{median(each):.1f} s" for each in zip(*rounds, strict=True)]
    ratio = f"{median_and_range(ratios)} times as fast"
    return [f"{name}, {count:,} records", *times, ratio, "at least 1.5", median(ratios) >= 1.5]


def against_endpoint(count):
    note(f"A rubric, {count:,} records")
    with scratch() as folder, Endpoint() as endpoint:
        write_job(folder, count)
        return both(judge_run("--base-url", endpoint.url), folder)


def driver_rows(few):
    """CPU time a record is the difference between two sizes, which leaves out every start."""
    rounds = []
    for _ in range(ROUNDS):
        used = [against_endpoint(few), against_endpoint(10 * few)]
        rounds.append(
            [1000 * (large.cpu - small.cpu) / (9 * few) for small, large in zip(*used, strict=True)]
        )
    plain, driver = map(median, zip(*rounds, strict=True))
    shares = [spread / alone for alone, spread in rounds]
    share = f"{median_and_range(shares)} times; {1000 / driver:,.0f} records a second at most"
    sizes = [
        f"{small.megabytes:.0f} MB to {large.megabytes:.0f} MB" for small, large in zip(*used, strict=True)
    ]
    growth = used[1][1].megabytes / used[0][1].megabytes
    return [
        ["CPU a record", f"{plain:.2f} ms", f"{driver:.2f} ms", share, "at most 0.2", median(shares) <= 0.2],
        [
            f"Memory, {few:,} to {10 * few:,} records",
            *sizes,
            f"{growth:.2f} times",
            "at most 1.5",
            growth <= 1.5,
        ],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of records")
    parser.add_argument("--only", choices=["speed", "driver"])
    asked = parser.parse_args()
    if not isolate():
        sys.exit("Ray runs only in a network namespace, and `unshare -n` cannot make one here.")
    rows = []
    with cluster():
        if asked.only != "driver":
            rows += [speed_up(name, rubrics, round(count * asked.scale)) for name, rubrics, count in JOBS]
        if asked.only != "speed":
            rows += driver_rows(round(FEW * asked.scale))
    conclude(["", "one process", "`--ray`", "which is", "target"], rows)


if __name__ == "__main__":
    main()
