"""Wall time with `--ray local` against one process, for a rule, a local model and an endpoint.

Usage: python benchmarks/ray_speed.py
"""

import json
import os
import random
import subprocess
import sys
import time

from harness import JUDGE, WORDS, Endpoint, conclude, digest, judge_run, scratch, write_job
from isolation import isolate

LOCAL = "google/flan-t5-small"


def write_texts(folder, count, length, references):
    dice = random.Random(0)

    def text():
        return " ".join(dice.choices(WORDS, k=length))

    with (folder / "texts.jsonl").open("w") as file:
        for _ in range(count):
            record = {
                "question": text(),
                "response": text(),
                "reference": [text() for _ in range(references)],
            }
            print(json.dumps(record), file=file)


def race(name, records, command, folder):
    """Each side has an empty cache. The time includes starting Ray."""
    seconds = []
    for side, flags in (("plain", []), ("spread", ["--ray", "local"])):
        started = time.monotonic()
        full = [*command, "--cache", f"{side}-cache", "-o", side, *flags]
        subprocess.run(
            full, cwd=folder, check=True, capture_output=True, env=os.environ | {"HF_HUB_OFFLINE": "1"}
        )
        seconds.append(time.monotonic() - started)
    same = all(
        digest(folder / "plain" / n) == digest(folder / "spread" / n)
        for n in ("results.jsonl", "summary.json")
    )
    return [
        name,
        f"{records:,}",
        *(f"{s:.1f}" for s in seconds),
        f"{seconds[0] / seconds[1]:.2f}",
        "the same bytes",
        same,
    ]


def main():
    if not os.environ.get("JUDGE_BENCHMARK_UNSHARED"):
        from huggingface_hub import snapshot_download

        snapshot_download(LOCAL, allow_patterns=["*.json", "*.safetensors", "*.model"])
    if not isolate():
        sys.exit("Ray runs only in a network namespace, and `unshare -n` cannot make one here.")
    rows = []
    with scratch() as folder:
        write_texts(folder, 20_000, 60, 5)
        rows.append(
            race(
                "`bleu` and `rouge-l`",
                20_000,
                [*JUDGE, "run", "texts.jsonl", "-r", "bleu", "rouge-l"],
                folder,
            )
        )
    with scratch() as folder:
        write_texts(folder, 800, 60, 1)
        command = [*JUDGE, "run", "texts.jsonl", "-r", "cot-flag", "--model", f"local:{LOCAL}"]
        rows.append(race(f"`cot-flag` with `local:{LOCAL}`", 800, command, folder))
    with scratch() as folder, Endpoint() as endpoint:
        write_job(folder, 10_000)
        rows.append(
            race("a rubric, at an instant endpoint", 10_000, judge_run("--base-url", endpoint.url), folder)
        )
    conclude(["job", "records", "one process, s", "`--ray local`, s", "speed-up", "target"], rows)


if __name__ == "__main__":
    main()
