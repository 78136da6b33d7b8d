"""A run that is published has one result for each record, whatever the user's code does."""

import asyncio
import gc
import os
import signal
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judge

REPLY = '{"reasoning": "r", "score": 1}'


class Panic(BaseException):
    pass


TROUBLES = [Panic, SystemExit, GeneratorExit, StopIteration, asyncio.CancelledError, MemoryError, ValueError]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([None, *TROUBLES]), min_size=1, max_size=6),
    st.sampled_from(["scorer", "async scorer", "scorer that asks", "model", "async model"]),
)
def test_whatever_is_raised_fails_its_record_alone(troubles, where):
    def act(text):
        if trouble := troubles[int(text.split("#")[1])]:
            raise trouble

    def scorer(record):
        return act(record["response"]) or 1

    async def async_scorer(record):
        return scorer(record)

    def asking(record, ask):
        return ask("Well?", lambda _: scorer(record))

    def model(messages):
        return act(messages[-1]["content"]) or REPLY

    async def async_model(messages):
        return model(messages)

    rubric, judge_ = {
        "scorer": (scorer, None),
        "async scorer": (async_scorer, None),
        "scorer that asks": (asking, lambda messages: "Yes."),
        "model": ("h-score", model),
        "async model": ("h-score", async_model),
    }[where]
    records = [{"response": f"Answer #{n}#"} for n in range(len(troubles))]
    run = judge.run(records, rubric, model=judge_, cache=False)
    statuses = [score["status"] for result in run.results for score in result["scores"].values()]
    assert statuses == ["failed" if trouble else "ok" for trouble in troubles]


def test_a_function_runs_in_one_thread_whatever_its_options(cli):
    Path("mine.py").write_text(
        "import threading\nseen = set()\n"
        "def f(record, k=0):\n    seen.add(threading.get_ident())\n    return len(seen)\n"
    )
    run = cli.run([f"r{n}" for n in range(20)], "-r", "mine.py:f,k=1", "-r", "mine.py:f,k=2")
    assert {score["value"] for result in run.results for score in result["scores"].values()} == {1}


def test_a_scorers_threads_end_with_its_run():
    before = set(threading.enumerate())
    judge.run([{"response": "a"}], judge.scorer(name="one")(lambda record: 1))
    gc.collect()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_scorer_that_hangs_is_named_and_does_not_hold_the_exit(cli):
    Path("mine.py").write_text(
        "import time\ndef f(record):\n    if record['id'] == '2':\n"
        "        open('hangs', 'w').close()\n        time.sleep(10000)\n    return 1\n"
    )
    process = cli.spawn("run", cli.write(["a", "b", "c"]), "-r", "mine.py:f", "-o", "run")
    while not Path("hangs").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    said = process.communicate(timeout=60)[1]
    assert (process.returncode, "record 2" in said, "Traceback" in said) == (130, True, False)


def test_a_scorer_that_changes_folder_moves_no_output(cli, tmp_path):
    Path("elsewhere").mkdir()
    judge.run(
        [{"response": "a"}],
        judge.scorer(name="away")(lambda record: os.chdir("elsewhere") or 1),
        output="run",
    )
    assert len(judge.load(tmp_path / "run").results) == 1


def test_evidence_in_no_chunk_is_left_out():
    def marks(record):
        span = {
            "start": 0,
            "end": 1,
            "label": "unsupported",
            "evidence": [{"chunk": -9, "start": 0, "end": 3}],
        }
        return judge.Score("ok", 1, spans=[span])

    assert not judge.run([{"response": "a", "context": "text"}], marks).sentences().rows[0]["evidence"]
