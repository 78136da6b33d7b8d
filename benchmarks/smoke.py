"""Runs each benchmark once at a tiny size, so that none rots. Its figures mean nothing, and a missed target passes.

    make smoke

One that needs a data set or a model is only imported.
"""

import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TINY = {
    "client_speed": "--calls 20 --repeats 1",
    "cluster_coverage": "8",
    "features": "--records 20 --peer",
    "growth": "--parts ratio --small 50",
    "interval_coverage": "8",
    "rare_coverage": "8",
    "refusals": "--records 20 --seeds 1",
    "release_gate": "4",
    "sample_size": "4",
    "speed": "--rows cpu,replay --repeats 1 --records 200",
    "tone_make": "--per-category 1",
    "traces": "--spans 500",
}


def is_sound(name):
    began = time.monotonic()
    arguments = [f"{name}.py", *TINY[name].split()] if name in TINY else ["-c", f"import {name}"]
    done = subprocess.run([sys.executable, *arguments], cwd=HERE, capture_output=True, text=True)
    has_crashed = done.returncode not in (0, 1) or any(
        sign in done.stderr for sign in ("Traceback", "Exit code")
    )
    print(
        f"{name}: {done.stderr[-3000:] if has_crashed else 'ok'} ({time.monotonic() - began:.0f} s)",
        flush=True,
    )
    return not has_crashed


if __name__ == "__main__":
    names = sorted(path.stem for path in HERE.glob("*.py") if path.stem != "smoke")
    sys.exit(int(not all([is_sound(name) for name in names])))  # noqa: C419 - each is run
