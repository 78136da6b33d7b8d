"""The parts of `--ray` that need no cluster: what travels, where actors go, and how the cap is shared."""

import asyncio
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge._commands.arguments import judges_of
from judge._commands.run import suite_of
from judge._core import Record
from judge._engine.config import ClientConfig, RayConfig
from judge._engine.engine import Engine
from judge._engine.ray.driver import placement
from judge._engine.ray.packing import pack
from judge._models.layers.budget import Allowances
from judge._rubric import RubricFiles, ScorerRef
from judge._scorers.base import Setup
from judge._scorers.own.loading import from_path


@pytest.mark.parametrize(
    "rubric", ["claims", "consistency", "faithfulness", "mme", "h-score,votes=3,cascade=degenerate,band=0:0"]
)
def test_each_kind_of_scorer_travels(rubric):
    fields = {
        "question": "Is it?",
        "response": "Yes.",
        "reference": "Yes",
        "samples": ["No."],
        "context": "It is.",
    }
    judges = judges_of({"model": "stub"})
    suite = suite_of(["degenerate", rubric], Setup(judges, RubricFiles()), ())

    async def scores(suite):
        async with Engine(judges, ClientConfig(cache=False)) as engine:
            return (await engine.score(Record("1", fields | {"label": "Yes", "task": "count"}), suite)).scores

    assert asyncio.run(scores(pack(suite).unpack())) == asyncio.run(scores(suite))


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(0, 4), st.floats(0, 1), st.booleans())))
def test_workers_never_hold_more_than_the_cap(steps):
    """Six workers stand for three and their successors. Each spends some of what it holds, and may then rest."""
    allowances, held, spent = Allowances(10), [0.0] * 6, [0.0] * 6
    for worker, most, used, rests in steps:
        held[worker], _ = allowances.draw(str(worker), spent[worker], most, 3)
        assert spent[worker] <= held[worker] and sum(held) <= 10 + 1e-9
        spent[worker] = min(held[worker], spent[worker] + used * (held[worker] - spent[worker]))
        if rests:
            held[worker] = spent[worker]
            allowances.give_back(str(worker), spent[worker])


@pytest.mark.parametrize(
    "top",
    [
        'BONUS = int(Path(__file__).with_name("bonus.txt").read_text())',
        "BONUS = threading.Semaphore(100)._value",
    ],
)
def test_a_users_file_needs_no_shared_disk(top, monkeypatch):
    """The first has read a file that workers lack. The second holds a lock, so they run its source."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "beside", raising=False)
    files = {
        "bonus.txt": "100",
        "beside.py": "def ten(): return 10",
        "later/__init__.py": "from .inner import one",
        "later/inner.py": "one = 1",
        "mine.py": f"""
import functools, threading
from pathlib import Path
import beside, judge
{top}
GUARD = threading.Lock() if {"threading" in top} else None

@functools.cache
def bonus(): return BONUS

@judge.scorer(better="lower")
def total(record):
    import later
    return GUARD is not later and bonus() + beside.ten() + later.one
""",
    }
    for name, text in files.items():
        Path("own", name).parent.mkdir(parents=True, exist_ok=True)
        Path("own", name).write_text(text)
    packed = pickle.dumps(pack(from_path(ScorerRef.parse("own/mine.py:total"))))
    del sys.modules["beside"]
    shutil.rmtree("own")
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).unpack()({}))"
    worker = subprocess.run([sys.executable, "-c", program], input=packed, capture_output=True)
    assert worker.stdout.strip() == b"111", worker.stderr.decode()


@pytest.mark.parametrize(
    ("asked", "loads_model", "placed"),
    [
        ({}, True, (3, 1)),
        ({}, False, (12, 0)),
        ({"gpus": 0}, True, (12, 0)),
        ({"gpus": 0.5}, True, (6, 0.5)),
        ({"gpus": 2}, True, (1, 2)),
        ({"actors": 2}, True, (2, 1)),
        ({"actors": 9}, True, (9, 1)),
    ],
)
def test_a_local_model_gets_one_actor_a_gpu(asked, loads_model, placed):
    nodes = [{"CPU": 4}, {"CPU": 4, "GPU": 1}, {"CPU": 4, "GPU": 2}]
    assert placement(RayConfig("x", **asked), nodes, loads_model) == placed
    assert placement(RayConfig("x"), nodes[:1], loads_model) == (4, 0)
