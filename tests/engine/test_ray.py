"""`--ray`, on a real cluster of two nodes. Ray may probe cloud addresses, so only loopback may exist."""

import asyncio
import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from pathlib import Path

import psutil
import pytest
from fake_endpoint import error

import judge

H = ["-r", "h-score"]
HEAD = "127.0.0.1:6379"
isolated = pytest.mark.skipif(
    [name for _, name in socket.if_nameindex()] != ["lo"],
    reason="needs a network namespace; `make test` makes one",
)


@pytest.fixture(scope="module")
def token():
    """`ray start` makes no token of its own. The nodes and the commands under test share this one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        yield


@pytest.fixture(scope="module")
def cluster(token):
    """Two nodes of one CPU, in a folder without the tests' files. The second claims a GPU."""
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
    start = [
        Path(sys.executable).with_name("ray"),
        "start",
        "--block",
        "--num-cpus=1",
        "--disable-usage-stats",
    ]
    start += ["--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
    nodes = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            head = ["--head", "--include-dashboard=false", f"--temp-dir={folder}"]
            for flags in (head, [f"--address={HEAD}", "--num-gpus=1"]):
                options = {
                    "env": environment | {"PYTHONUNBUFFERED": "1"},
                    "cwd": folder,
                    "start_new_session": True,
                }
                nodes.append(subprocess.Popen([*start, *flags], stdout=subprocess.PIPE, text=True, **options))
                assert any("Ray runtime started" in line for line in nodes[-1].stdout)
            yield nodes
        finally:
            for node in nodes:
                for process in [*psutil.Process(node.pid).children(recursive=True), psutil.Process(node.pid)]:
                    with contextlib.suppress(psutil.NoSuchProcess):  # some end with those killed before them
                        process.kill()
                node.wait()


def by_text(call):
    return 1 + zlib.crc32((call.text + "".join(call.images)).encode()) % 5


def run(cli, *arguments, code=0):
    """In a process of its own, as Ray changes signal handlers and the environment."""
    process = cli.spawn("run", *arguments)
    said = process.communicate(timeout=240)[1]
    assert process.returncode == code, said
    assert "Traceback" not in said
    return said


def stable(folder):
    return [Path(folder, name).read_bytes() for name in ("results.jsonl", "summary.json")]


def sender(call):
    """The process at the other end of a call."""
    port = call.request.transport.get_extra_info("peername")[1]
    return next(c.pid for c in psutil.net_connections() if c.laddr and c.laddr.port == port and c.pid)


def on_ray(test):
    return isolated(pytest.mark.ray(test))


def answers(count):
    return [f"answer {i}" for i in range(count)]


def lines(folder, name="replies.jsonl"):
    return [json.loads(line) for line in Path(folder, name).read_text().splitlines()]


@on_ray
def test_a_cluster_writes_the_folder_of_a_plain_run_and_fills_the_drivers_cache(cli, serve, picture, cluster):
    def answer(call):
        return "No idea." if "dog 7 " in call.text and call.nth < 2 else by_text(call)

    def record(i):
        image = "missing.png" if i % 50 == 3 else picture(f"{i % 9}.png", i % 9) if i % 4 else None
        asked = {
            "id": i // 2 % 60,
            "question": "What?",
            "reference": f"a dog {i % 3}",
            "category": "04_time_fix",
        }
        response = f"yes {i} " * 60 if i % 10 == 0 else f"a dog {i} at 3:30"
        return asked | {"response": response, "image": image, "level": 5 - i // 40}

    flags = [cli.write([record(i) for i in range(200)]), "--by", "level", "--price", "1,1"]
    flags += [f"-r{name}" for name in ("vqa-accuracy", "h-rate", "cider", "degenerate", "any")]
    first, second = serve(answer), serve(answer)
    cli("run", *flags, *first.flags, "--cache", "plain-cache", "-o", "plain", code=1)
    flags += second.flags
    assert "Starting 2 Ray actors" in run(cli, *flags, "--ray", HEAD, "-o", "spread", code=1)
    run(cli, *flags, "--ray", HEAD, "-o", "again", code=1)
    cli("run", *flags, "--offline", "-o", "offline", code=1)
    folders = "plain", "spread", "again", "offline"
    plain, spread, again, offline = (json.loads(Path(each, "run.json").read_text()) for each in folders)
    assert all(stable(each) == stable("plain") for each in folders) and len(second.calls) == len(first.calls)
    replies = [
        [(line["line"], line["key"], line.get("text")) for line in lines(each)] for each in folders[:2]
    ]
    assert replies[0] == replies[1]
    assert all(spread[fact] == plain[fact] for fact in ("warnings", "signature", "dialects"))
    assert spread["cost"]["paid"] == plain["cost"]["paid"] and again["cost"] == offline["cost"]


@on_ray
def test_the_first_reply_to_identical_requests_stands(cli, serve, cluster):
    async def answer(call):
        value = 1 + len(server.calls) % 5
        await asyncio.sleep(4)  # until both actors have asked
        return value

    server = serve(answer)
    source = cli.write([{"question": "Who?", "reference": "None.", "response": "Bob."}] * 60)
    run(cli, source, *H, *server.flags, "--ray", HEAD, "-o", "spread")
    cli("run", source, *H, *server.flags, "--offline", "-o", "offline")
    assert stable("spread") == stable("offline") and len(server.calls) <= 2


@on_ray
def test_a_scorer_that_asks_and_holds_a_lock_runs_its_own_files_on_the_actors(cli, serve, cluster):
    Path("beside.py").write_text("def doubled(number): return 2 * number\n")
    Path("mine.py").write_text(
        "import threading\n"
        "GUARD = threading.Lock()\n"
        "def twice(record, ask):\n"
        "    import beside\n"
        "    with GUARD: text = record['response']\n"
        "    return beside.doubled(ask(text, int))\n"
    )
    server = serve(lambda call: call.text[-1])
    said = run(cli, cli.write(answers(9)), "-r", "mine.py:twice", *server.flags, "--ray", HEAD, "-o", "run")
    assert "Starting 2 Ray actors" in said
    assert [line["scores"]["twice"]["value"] for line in lines("run", "results.jsonl")] == list(
        range(0, 18, 2)
    )


@on_ray
def test_collect_runs_on_the_actors(cli, serve, picture, cluster):
    server = serve(lambda call: f"Number {by_text(call)}.")
    source = cli.write([{"question": f"What is {i}?", "image": picture(f"{i}.png", i)} for i in range(9)])
    process = cli.spawn("collect", source, *server.flags, "--ray", HEAD, "-o", "spread.jsonl")
    assert "Starting 2 Ray actors" in process.communicate(timeout=240)[1] and process.returncode == 0
    cli("collect", source, *server.flags, "--cache", "plain-cache", "-o", "plain.jsonl")
    assert Path("spread.jsonl").read_bytes() == Path("plain.jsonl").read_bytes() and len(server.calls) == 18


@on_ray
def test_a_users_scorer_runs_on_the_actors_and_only_a_local_model_gets_the_gpu(cli, cluster):
    """The GPU is only claimed, and `nli` loads no model for an empty response."""
    Path("mine.py").write_text(
        "import os, judge\n"
        "def gpus(record):\n"
        "    return judge.Score('ok', 0, reason='sees ' + os.environ.get('CUDA_VISIBLE_DEVICES', 'all'))\n"
    )

    def seen(*rubrics):
        said = run(cli, cli.write([""] * 20), "-r", "mine.py:gpus", *rubrics, "--ray", HEAD, "-o", "run")
        results = map(json.loads, Path("run/results.jsonl").read_text().splitlines())
        return said, {result["scores"]["gpus"]["reason"] for result in results}

    assert seen()[1] == {"sees "}
    said, reasons = seen("-r", "nli")
    assert "Starting 1 Ray actors, each with 1 GPU" in said and reasons == {"sees 0"}


@on_ray
@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_driver_resumes_and_a_stopped_one_loses_nothing(cli, serve, cluster, end):
    async def answer(call):
        await asyncio.sleep(1.5 if len(server.calls) > 50 else 0)
        return 2

    server = serve(answer)
    flags = [cli.write(answers(100)), *H, *server.flags, "--ray", HEAD, "-o", "run"]
    first = cli.spawn("run", *flags, "--concurrency", 4)
    while len(server.calls) < 58 and first.poll() is None:
        time.sleep(0.05)
    first.send_signal(end)
    assert "Traceback" not in first.communicate(timeout=60)[1] and len(server.calls) < 100
    server.answer = 2
    run(cli, *flags)
    assert 100 <= len(server.calls) <= 100 + (8 if end == signal.SIGKILL else 0)


@on_ray
def test_limits_and_the_budget_hold_for_the_whole_job(cli, serve, cluster):
    crowd = [0, 0]

    async def answer(call):
        crowd[0] += 1
        crowd[1] = max(crowd)
        await asyncio.sleep(0.05)
        crowd[0] -= 1
        return 2

    server = serve(answer)
    flags = [cli.write(answers(200)), *H, *server.flags, "--ray", HEAD, "-o", "run"]
    assert "budget" in run(cli, *flags, "--price", "100,100", "--max-cost", 5, "--concurrency", 4, code=3)
    assert 3.5 < sum(len(call.text) // 4 + 20 for call in server.calls) * 1e-4 <= 5 and crowd[1] <= 4
    paid = len(server.calls)
    run(cli, *flags, "--rpm", 2400)
    assert len(server.calls) == 200 and server.calls[-1].at - server.calls[paid].at > (196 - paid) / 40


@on_ray
def test_what_stops_a_worker_stops_the_run(cli, serve, cluster):
    flags = [cli.write(answers(30)), "--ray", HEAD, "-o", "run"]
    assert "Incorrect API key" in run(cli, *flags, *H, *serve(error(401, "Incorrect API key.")).flags, code=3)
    assert "no room" in run(cli, *flags, "-r", "degenerate", "--ray-gpus", 2, code=3)
    Path("mine.py").write_text("import os\ndef dies(record): os._exit(1)\n")
    assert "keep dying" in run(cli, cli.write(["a"]), *flags[1:], "-r", "mine.py:dies", code=3)


@on_ray
def test_actors_for_which_there_is_no_room_yet_are_asked_for_and_hold_nothing_up(cli, cluster):
    said = run(cli, cli.write(["a", "b"]), "-r", "degenerate", "--ray", HEAD, "--ray-actors", 3, "-o", "run")
    assert "Starting 3 Ray actors" in said and len(lines("run", "results.jsonl")) == 2


@on_ray
@pytest.mark.parametrize("victim", ["worker", "node"])
def test_a_death_costs_only_the_last_replies(cli, serve, cluster, victim):
    killed = []

    async def answer(call):
        second_node = psutil.Process(cluster[1].pid).children(recursive=True) if not killed else []
        if len(server.calls) > 60 and not killed and (pid := sender(call)) in [p.pid for p in second_node]:
            killed.extend([pid] if victim == "worker" else [p.pid for p in second_node])
            for pid in killed:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        is_overdue = len(server.calls) > 100 and not killed
        await asyncio.sleep(2 if is_overdue else 0.1)  # leaves work for an actor that starts late
        return by_text(call)

    server = serve(answer)
    source = cli.write([f"answer {i}" for i in range(400)])
    assert "worker died" in run(
        cli, source, *H, *server.flags, "--concurrency", 8, "--ray", HEAD, "-o", "spread"
    )
    assert 400 < len(server.calls) <= 400 + 16
    cli("run", source, *H, *serve(by_text).flags, "--cache", "plain-cache", "-o", "plain")
    assert stable("spread") == stable("plain")


@on_ray
def test_local_starts_its_own_ray_and_a_dead_address_stops_soon(cli):
    flags = [cli.write([f"answer {i}" for i in range(20)]), *H, "--model", "stub"]
    assert "Cannot join Ray at 127.0.0.1:9" in run(cli, *flags, "--ray", "127.0.0.1:9", "-o", "run", code=3)
    run(cli, *flags, "--ray", "local", "-o", "spread")
    cli("run", *flags, "--cache", "plain-cache", "-o", "plain")
    assert stable("spread") == stable("plain")


def test_flags_that_do_not_go_together(cli):
    assert "need --ray" in cli.run(["a"], *H, "--model", "stub", "--ray-gpus", 1, code=2).err
    assert "Choose one" in cli.run(["a"], *H, "--model", "stub", "--ray", "local", "--batch", code=2).err


def test_work_that_cannot_travel_is_done_here(caplog):
    lock, records = threading.Lock(), [{"response": "a"}]
    run = judge.run(records, lambda record: lock.locked(), ray="127.0.0.1:9")
    assert run.results[0]["scores"]["lambda"]["value"] == 0 and "cannot be sent" in caplog.text
    stub = judge.Stub({"a": 4})
    assert (
        judge.run(records, "h-score", model=stub, ray="127.0.0.1:9").figure("h-score", "mean")["value"] == 4
    )
