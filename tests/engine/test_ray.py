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
import time
import zlib
from pathlib import Path

import psutil
import pytest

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


@isolated
@pytest.mark.ray
def test_a_cluster_gives_the_same_bytes_and_fills_the_drivers_cache(cli, serve, picture, cluster):
    server = serve(by_text)
    asked = {"question": "What?", "reference": "a dog on a wall", "category": "04_time_fix"}
    source = cli.write(
        [
            asked
            | {
                "reference": f"a dog {i % 3}",
                "response": f"a dog at {i}:30",
                "image": picture(f"{i % 9}.png", i % 9),
            }
            for i in range(150)
        ]
    )
    rubrics = [f"-r{name}" for name in ("vqa-accuracy", "h-rate", "cider", "degenerate", "any")]
    flags = [source, *rubrics, *server.flags]
    cli("run", *flags, "--cache", "plain-cache", "-o", "plain")
    assert "Starting 2 Ray actors" in run(cli, *flags, "--ray", HEAD, "-o", "spread")
    cli("run", *flags, "--offline", "-o", "offline")
    assert stable("plain") == stable("spread") == stable("offline")
    assert len(server.calls) == 300


@isolated
@pytest.mark.ray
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


@isolated
@pytest.mark.ray
def test_a_full_cluster_is_reported_and_a_killed_driver_resumes(cli, serve, cluster):
    async def answer(call):
        await asyncio.sleep(600 if len(server.calls) > 50 else 0)
        return 2

    server = serve(answer)
    flags = [cli.write([f"answer {i}" for i in range(100)]), *H, *server.flags, "--ray", HEAD]
    first = cli.spawn("run", *flags, "--concurrency", 4, "-o", "run")
    try:
        while len(server.calls) < 54 and first.poll() is None:
            time.sleep(0.05)
        assert "other work has taken it" in run(cli, *flags, "-o", "second", code=3)
    finally:
        first.kill()
        first.communicate()
    server.answer = 2
    run(cli, *flags, "-o", "run")
    assert len(server.calls) == 100 + 4


@isolated
@pytest.mark.ray
def test_rate_limit_and_budget_hold_for_the_whole_job_on_gpu_actors(cli, serve, cluster):
    server = serve()
    flags = [cli.write([f"answer {i}" for i in range(200)]), *H, *server.flags, "--ray", HEAD, "-o", "run"]
    assert "budget" in run(cli, *flags, "--price", "100,100", "--max-cost", 3, code=3)
    assert 2 < sum(len(call.text) // 4 + 20 for call in server.calls) * 1e-4 <= 3
    assert "Starting 1 Ray actors" in run(cli, *flags, "--ray-gpus", 1, "--rpm", 6000)
    assert len(server.calls) == 200
    assert "no room" in run(cli, *flags, "--ray-gpus", 2, "--cache", "other", code=3)


@isolated
@pytest.mark.ray
def test_actors_for_which_there_is_no_room_yet_are_asked_for_and_hold_nothing_up(cli, cluster):
    said = run(cli, cli.write(["a", "b"]), "-r", "degenerate", "--ray", HEAD, "--ray-actors", 3, "-o", "run")
    assert "Starting 3 Ray actors" in said and " of 3 actors)" in said and "(3 of" not in said


@isolated
@pytest.mark.ray
@pytest.mark.parametrize("victim", ["worker", "node"])
def test_a_death_costs_only_what_was_in_flight(cli, serve, cluster, victim):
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
    assert 400 < len(server.calls) <= 400 + 8
    cli("run", source, *H, *serve(by_text).flags, "--cache", "plain-cache", "-o", "plain")
    assert stable("spread") == stable("plain")


@isolated
@pytest.mark.ray
def test_local_starts_its_own_ray_and_a_dead_address_stops_soon(cli):
    flags = [cli.write([f"answer {i}" for i in range(20)]), *H, "--model", "stub"]
    assert "Cannot join Ray at 127.0.0.1:9" in run(cli, *flags, "--ray", "127.0.0.1:9", "-o", "run", code=3)
    run(cli, *flags, "--ray", "local", "-o", "spread")
    cli("run", *flags, "--cache", "plain-cache", "-o", "plain")
    assert stable("spread") == stable("plain")


def test_flags_that_do_not_go_together(cli):
    assert "need --ray" in cli.run(["a"], *H, "--model", "stub", "--ray-gpus", 1, code=2).err
    assert "Choose one" in cli.run(["a"], *H, "--model", "stub", "--ray", "local", "--batch", code=2).err
