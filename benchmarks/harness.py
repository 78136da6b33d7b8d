"""What the benchmarks share: the endpoint, seeded records, and children whose cost is measured. Linux only."""

import contextlib
import hashlib
import json
import os
import platform
import random
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from clients import task
from endpoint import score_of

HERE = Path(__file__).resolve().parent
JUDGE = (sys.executable, "-m", "judge")
WORDS = [word for word in task.RUBRIC.lower().split() if word.isalpha()]


class Endpoint:
    """endpoint.py in its own process, so that its CPU time is not the client's. Keywords are its flags."""

    def __init__(self, **options):
        flags = [f"--{name}={value}" for name, value in options.items()]
        command = [sys.executable, HERE / "endpoint.py", *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def stats(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/stats", timeout=60) as response:
            return json.load(response)


@dataclass
class Usage:
    cpu: float
    wall: float
    megabytes: float
    """Peak resident memory. Linux counts it from the parent's own, so a benchmark must stay small."""


class Child:
    """A command run in `folder`, which is also its home, with none of the user's keys, proxies or settings."""

    def __init__(self, command, folder):
        self.command, self.log = [str(part) for part in command], folder / "log.txt"
        environment = {
            "PATH": os.defpath,
            "PYTHONPATH": str(HERE.parent),  # this checkout is measured, whichever one is installed
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LANG": "C.UTF-8",
            "OPENAI_API_KEY": "unused",
            "DO_NOT_TRACK": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        self.started = time.monotonic()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def is_running(self):
        """Unlike `Popen.poll`, this leaves an ended child for `wait` to measure."""
        return os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    def signal(self, number):
        os.kill(self.process.pid, number)

    def wait(self, allowed=(0,)):
        """Any other exit code ends the benchmark, so that a crash is never reported as a time."""
        try:
            _, status, used = os.wait4(self.process.pid, 0)
        except KeyboardInterrupt:
            self.signal(signal.SIGKILL)
            raise
        wall = time.monotonic() - self.started
        code = self.process.returncode = os.waitstatus_to_exitcode(status)
        if code not in allowed:
            said = self.log.read_text(errors="replace")[-3000:]
            sys.exit(f"{said}\nExit code {code} from: {' '.join(self.command)}")
        return Usage(used.ru_utime + used.ru_stime, wall, used.ru_maxrss * 1024 / 1e6)


@contextlib.contextmanager
def scratch():
    """A folder under $TMPDIR that is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="judge-benchmark-") as folder:
        yield Path(folder)


def write_job(folder, count, seed=0, image=None):
    """Writes the rubric and `count` distinct records. `image` gives a record's image from its number."""
    (folder / "grade.json").write_text(json.dumps(task.SCHEMA))
    front = 'schema = "grade.json"\nvalue = "score"\nthreshold = 3\n' + 'images = "required"\n' * bool(image)
    material = task.MATERIAL.replace("{", "{{ ").replace("}", " }}")
    blocks = [
        f"{{% block {name} %}}\n{text}\n{{% endblock %}}\n"
        for name, text in (("system", task.RUBRIC), ("user", material))
    ]
    (folder / "grade.jinja").write_text(f"+++\n{front}+++\n{''.join(blocks)}")
    dice = random.Random(seed)

    def words(length):
        return " ".join(dice.choices(WORDS, k=length))

    with (folder / "records.jsonl").open("w") as file:
        for number in range(count):
            record = {
                "id": str(number),
                "level": 1 + number % 4,
                "question": f"[record {number}] {words(20)}?",
                "reference": words(20),
                "response": words(60),
            }
            print(json.dumps(record | {"image": image(number)} if image else record), file=file)


def judge_run(*flags, output="run"):
    """The command that does the job of `write_job`."""
    job = ["records.jsonl", "-r", "grade.jinja", "--model", task.MODEL, "--cache", "cache"]
    return [*JUDGE, "run", *job, "-o", output, *flags]


def read_lines(path):
    with path.open("rb") as lines:
        yield from map(json.loads, lines)


def outcomes(run):
    """Counts a run's results as `right`, `failed`, or `wrong`: out of order, or not what the endpoint said."""
    counts = Counter()
    for number, result in enumerate(read_lines(run / "results.jsonl")):
        score = result["scores"]["grade"]
        right = score["status"] == "ok" and score["value"] == score_of(number)
        failed = score["status"] == "failed" and score["value"] is None and score["reason"]
        in_place = result["id"] == str(number)
        counts["right" if in_place and right else "failed" if in_place and failed else "wrong"] += 1
    return counts


def digest(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def note(text):
    print(text, file=sys.stderr, flush=True)


def machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.partition(": ")[2] for line in lines if "model name" in line), platform.machine())
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    return f"{name}, {cores} cores, load {load:.1f} at the end, Python {platform.python_version()}"


def print_table(columns, rows):
    """In markdown, with a blank line after it. scripts/results.py copies such tables into the docs."""
    for cells in (columns, ["---"] * len(columns), *rows):
        print(f"| {' | '.join(map(str, cells))} |")
    print()


def conclude(columns, rows):
    """Prints a markdown table and exits, with 1 if a target was missed.

    A row is its cells, then whether it met its target: True, False, or None if it has none.
    """
    words = {True: "met", False: "MISSED", None: ""}
    print_table([*columns, "result"], [[*row, words[met]] for *row, met in rows])
    print(machine())
    sys.exit(any(row[-1] is False for row in rows))
