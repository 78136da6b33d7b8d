"""What the driver and its workers do under `--ray`, with three workers in this process in Ray's place."""

import asyncio
import json
import pickle
import shutil
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path

import pytest
from fake_cluster import FakeCluster
from fake_endpoint import error, verdict

import judge
from judge._engine.config import RayConfig
from judge._engine.ray import cluster as ray_cluster
from judge._engine.ray.entry import entry_class
from judge._engine.ray.executor import _Service
from judge._engine.ray.packing import pack
from judge._models.local import hub
from judge._rubric import ScorerRef
from judge._scorers.own.loading import from_path

H, RAY = ["-r", "h-score"], ["--ray", "somewhere"]


@pytest.fixture(autouse=True)
def cluster(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", sys.meta_path.copy())
    monkeypatch.setattr(ray_cluster, "Cluster", fake := FakeCluster())
    return fake


def by_text(call):
    return 1 + zlib.crc32((call.text + "".join(call.images)).encode()) % 5


def answers(count):
    return [f"answer {i}" for i in range(count)]


def replies(outcome):
    lines = map(json.loads, (outcome.folder / "replies.jsonl").read_text().splitlines())
    return [(line["line"], line["key"], line.get("text")) for line in lines]


def test_blocks_join_into_the_folder_of_a_plain_run(cli, serve, picture):
    def answer(call):
        return "No idea." if "dog 7 " in call.text and call.nth < 2 else by_text(call)

    def record(i):
        image = "missing.png" if i % 50 == 3 else picture(f"{i % 9}.png", i % 9) if i % 4 else None
        response = "yes " * 60 if i % 10 == 0 else f"a dog {i} at 3:30"
        asked = {
            "id": i // 2 % 60,
            "question": "What?",
            "reference": f"a dog {i % 3}",
            "category": "04_time_fix",
        }
        return asked | {"response": response, "image": image, "level": 5 - i // 40}

    source = cli.write([record(i) for i in range(200)])
    flags = [f"-r{name}" for name in ("vqa-accuracy", "h-rate", "cider", "degenerate", "any")]
    flags += ["--by", "level", "--price", "1,1"]
    first, second = serve(answer), serve(answer)
    plain = cli.run(source, *flags, *first.flags, "--cache", "plain-cache", output="plain", code=1)
    spread = cli.run(source, *flags, *second.flags, *RAY, code=1)
    assert spread.stable() == plain.stable() and replies(spread) == replies(plain)
    assert len(second.calls) == len(first.calls)
    for fact in ("warnings", "signature", "dialects", "results_sha256"):
        assert spread.info[fact] == plain.info[fact]
    assert spread.info["cost"]["paid"] == plain.info["cost"]["paid"]
    assert next(line for line in spread.err.splitlines() if "failed like" in line) in plain.err

    again = cli.run(source, *flags, *second.flags, *RAY, output="again", code=1)
    offline = cli.run(source, *flags, *second.flags, "--offline", output="offline", code=1)
    assert again.stable() == offline.stable() == plain.stable() and len(second.calls) == len(first.calls)
    assert again.info["cost"] == offline.info["cost"]


@pytest.mark.parametrize(
    "rubric",
    [
        "pairwise",
        "claims",
        "consistency",
        "faithfulness",
        "mme",
        "h-score,votes=3,cascade=degenerate,band=0:0",
    ],
)
def test_each_kind_of_scorer_travels(cli, picture, rubric):
    given = {
        "question": "Is it?",
        "reference": "Yes",
        "baseline": "No.",
        "samples": ["No."],
        "context": "It is.",
        "category": "count",
        "label": "Yes",
        "task": "count",
    }
    source = cli.write(
        [given | {"response": f"Yes, {i}.", "image": picture("a.png"), "image_id": i // 2} for i in range(8)]
    )
    flags = ["-r", "degenerate", "-r", rubric, "--model", "stub"]
    spread = cli.run(source, *flags, *RAY)
    assert "scored here" not in spread.err
    assert spread.stable() == cli.run(source, *flags, "--cache", "plain-cache", output="plain").stable()


@pytest.mark.parametrize("cache", [True, False])
def test_identical_requests_on_several_workers_share_one_call(serve, cache, monkeypatch):
    asked, ask = [], _Service.ask

    async def counted(worker, *request):
        asked.append(worker)
        return await ask(worker, *request)

    async def once_all_have_asked(call):
        while len(asked) < 30:
            await asyncio.sleep(0.01)
        return 2

    monkeypatch.setattr(_Service, "ask", counted)
    server = serve(once_all_have_asked)
    records = [{"question": "Who?", "reference": "None.", "response": "Bob."}] * 30
    run = judge.run(records, "h-score", model="fake", base_url=server.url, cache=cache, ray="somewhere")
    assert run.figure("h-score", "mean")["n"] == 30 and len(server.calls) == 1
    assert len(set(asked)) == 3


def test_limits_and_the_budget_hold_for_the_whole_job(cli, serve):
    crowd = [0, 0]

    async def answer(call):
        crowd[0] += 1
        crowd[1] = max(crowd)
        await asyncio.sleep(0.03)
        crowd[0] -= 1
        return 2

    server = serve(answer)
    flags = [*H, *server.flags, *RAY]
    assert "budget" in cli.run(answers(60), *flags, "--price", "100,100", "--max-cost", 2, code=3).err
    assert 1 < sum(len(call.text) // 4 + 20 for call in server.calls) * 1e-4 <= 2
    crowd[1] = 0
    cli.run(answers(60), *flags, "--concurrency", 2)
    assert len(server.calls) == 60 and crowd[1] == 2
    began = time.monotonic()
    cli.run(answers(80), *flags, "--rpm", 1200)
    assert server.calls[-1].at - began > 19 * 0.045


def test_an_outage_is_waited_out_once_for_all(cli, serve, short_waits):
    def answer(call):
        is_down = len(server.calls) > 20 and sum(each.is_probe for each in server.calls) < 6
        return error(503) if is_down else 2

    server = serve(answer)
    run = cli.run(answers(60), *H, *server.flags, *RAY, "--concurrency", 6)
    assert run.err.count("has stopped answering") == 1 and set(run.values()) == {2}


def test_a_wrong_key_stops_the_run(cli, serve, short_waits):
    server = serve(error(401, "Incorrect API key provided."))
    assert "Incorrect API key" in cli.run(answers(30), *H, *server.flags, *RAY, code=3).err


def test_an_adapted_request_waits_for_another_turn(cli, serve, first_goes_alone):
    refusal = error(400, "Unsupported parameter: 'temperature' is not supported with this model.")
    server = serve(lambda call: refusal if "temperature" in call.body else 2)
    began = time.monotonic()
    run = cli.run(answers(6), *H, *server.flags, *RAY, "--rpm", 300)
    assert run.info["dialects"]["fake"]["dropped"] == ["temperature"] and set(run.values()) == {2}
    assert len(server.calls) == 9 and server.calls[-1].at - began > 8 * 0.19


def test_a_prompt_that_ollama_has_cut_fails_and_both_calls_are_counted(cli, serve):
    usage = {"prompt_tokens": 2050, "completion_tokens": 5}
    server = serve(verdict(4, usage=usage) | {"system_fingerprint": "fp_ollama"})
    run = cli.run(answers(1), *H, *server.flags, *RAY, code=1)
    assert "cut the prompt short" in run.scores()[0]["reason"]
    assert run.info["cost"]["paid"]["replies"] == len(server.calls) == 2


def test_a_fallback_answers_and_is_found_in_the_cache(cli, serve):
    server = serve(lambda call: 4 if call.body["model"] == "spare" else "No idea.")
    flags = [*H, *server.flags, "--fallback-model", "spare", *RAY]
    assert cli.run(answers(4), *flags).values() == cli.run(answers(4), *flags).values() == [4] * 4
    assert len(server.calls) == 4 * 6


def test_a_death_costs_only_what_was_in_flight(cli, serve, cluster):
    async def answer(call):
        if len(server.calls) in (40, 90):
            cluster.hired[0].kill()
        await asyncio.sleep(0.02)
        return by_text(call)

    server = serve(answer)
    spread = cli.run(answers(150), *H, *server.flags, *RAY, "--concurrency", 6)
    assert "worker died" in spread.err and cluster.hired[0].starts == 3
    assert len(server.calls) - 150 <= spread.info["cost"]["paid"].get("lost", 0) <= 2 * 6
    plain = cli.run(answers(150), *H, *serve(by_text).flags, "--cache", "plain-cache", output="plain")
    assert spread.stable() == plain.stable()


def test_a_record_that_kills_every_worker_stops_the_run(cli, serve, cluster):
    async def answer(call):
        for actor in cluster.hired:
            actor.kill()
        await asyncio.sleep(600)

    assert "keep dying" in cli.run(answers(1), *H, *serve(answer).flags, *RAY, code=3).err


def test_an_unfit_node_is_left_out_and_a_cluster_of_them_stops_the_run(cli, cluster):
    cluster.unfit = 2
    said = cli.run(answers(9), "-r", "degenerate", *RAY).err
    assert said.count("left out. The node old has no judge.") == 1 and "(1 of 3 actors)" in said
    cluster.unfit = 3
    assert (
        "could start. The node old has no judge." in cli.run(answers(9), "-r", "degenerate", *RAY, code=3).err
    )


def test_a_node_without_an_extra_is_named(cli, cluster, monkeypatch):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    said = cli.run(answers(9), "-r", "nli", *RAY, code=3).err
    assert "On the Ray node here: `nli` needs the `local` extra" in said and cluster.loads_model


def test_collect_has_its_calls_made_by_the_workers(cli, serve, picture):
    server = serve(lambda call: f"Number {by_text(call)}.")
    source = cli.write([{"question": f"What is {i}?", "image": picture(f"{i}.png", i)} for i in range(9)])
    cli("collect", source, *server.flags, *RAY, "-o", "spread.jsonl")
    cli("collect", source, *server.flags, "--cache", "plain-cache", "-o", "plain.jsonl")
    assert Path("spread.jsonl").read_bytes() == Path("plain.jsonl").read_bytes() and len(server.calls) == 18


def test_scorers_are_copied_to_the_workers_and_a_judge_in_python_stays():
    scored, asked, lock = [], [], threading.Lock()

    def length(record, ask):
        scored.append(record)
        return ask(record["response"], int)

    def model(messages):
        with lock:
            asked.append(messages)
        return str(len(messages[0]["content"]))

    run = judge.run([{"response": "x" * n} for n in (1, 2, 3)], length, model=model, ray="somewhere")
    assert [result["scores"]["length"]["value"] for result in run.results] == [1, 2, 3]
    assert len(asked) == 3 and not scored


def test_a_scorer_that_cannot_be_pickled_runs_on_the_driver(caplog):
    lock = threading.Lock()
    run = judge.run([{"response": "a"}], lambda record: lock.locked(), ray="somewhere")
    assert run.results[0]["scores"]["lambda"]["value"] == 0 and "scored here" in caplog.text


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
    packed = pickle.dumps(pack(from_path(ScorerRef.parse("own/mine.py:total")), ()))
    del sys.modules["beside"]
    shutil.rmtree("own")
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).unpack()({}))"
    worker = subprocess.run([sys.executable, "-c", program], input=packed, capture_output=True)
    assert worker.stdout.strip() == b"111", worker.stderr.decode()


@pytest.mark.parametrize(
    ("code", "said"),
    [("__version__ = '0.0.1'", "has judge 0.0.1 (code"), ("raise ImportError", "has no judge")],
)
def test_an_actor_says_what_its_node_has_in_place_of_this_version(code, said):
    import cloudpickle

    Path("judge").mkdir()
    Path("judge/__init__.py").write_text(code)
    program = (
        "import asyncio, pickle, sys; print(asyncio.run(pickle.load(sys.stdin.buffer)(False).start(b'')))"
    )
    node = subprocess.run(
        [sys.executable, "-c", program], input=cloudpickle.dumps(entry_class()), capture_output=True
    )
    assert said in node.stdout.decode() and "Install the same" in node.stdout.decode(), node.stderr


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
    assert ray_cluster.placement(RayConfig("x", **asked), nodes, loads_model) == placed
    assert ray_cluster.placement(RayConfig("x"), nodes[:1], loads_model) == (4, 0)
