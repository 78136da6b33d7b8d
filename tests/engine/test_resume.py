"""Runs that are cut short keep what they paid for."""

import asyncio
import signal
import sys
import threading
from pathlib import Path

import pytest
from fake_endpoint import completion, error

H = ["-r", "h-score"]
RECORDS = [f"r{n}" for n in range(60)]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def test_spent_quota_keeps_the_replies_that_were_on_their_way(cli, serve):
    async def answer(call):
        if len(server.calls) > 20:
            return error(429, type="insufficient_quota")
        await asyncio.sleep(0.05)
        return 4

    server = serve(answer)
    run = cli.run(RECORDS, *H, *server.flags, "--concurrency", 8, code=3)
    assert "resumes" in run.err
    assert len(server.calls) <= 28
    funded = serve(4)
    assert cli.run(RECORDS, *H, *funded.flags, "--reuse").values() == [4] * 60
    assert len(funded.calls) == 40


@posix
@pytest.mark.parametrize(("how", "code"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_killed_run_loses_only_what_was_in_flight(cli, serve, how, code):
    stuck = threading.Event()

    async def answer(call):
        if len(server.calls) == 34:
            stuck.set()
        await asyncio.sleep(600 if len(server.calls) > 30 else 0)
        return 4

    server = serve(4)
    earlier = cli.run(["earlier"], *H, *server.flags)
    before = earlier.stable()
    server.answer = answer
    server.calls.clear()
    flags = [*H, *server.flags, "--concurrency", 4]
    with cli.spawn(
        *("run", cli.write(RECORDS), *flags, "-o", "run"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as process:
        stuck.wait(60)
        process.send_signal(getattr(signal, how))
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == code
    assert earlier.stable() == before
    server.answer = 4
    assert cli.run(RECORDS, *flags).values() == [4] * 60
    assert len(server.calls) == 60 + 4


def test_two_processes_share_a_cache_and_agree(cli, serve):
    server = serve(lambda call: 1 + call.nth)
    command = ["run", cli.write([f"r{n}" for n in range(100)]), *H, *server.flags, "-o"]
    for process in [cli.spawn(*command, name) for name in ("one", "two")]:
        said = process.communicate(timeout=120)[1]
        assert process.returncode == 0, said
    assert Path("one/results.jsonl").read_bytes() == Path("two/results.jsonl").read_bytes()
    paid = len(server.calls)
    cli(*command, "three")
    assert len(server.calls) == paid


def on_a_small_disk(cli, *arguments):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    process = cli.spawn("run", "in.jsonl", *arguments, "-o", "run", preexec_fn=limit)
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 3, said
    assert "disk space" in said
    assert "Traceback" not in said
    return said


LONG = completion('{"reasoning": "%s", "score": 4}' % ("Because. " * 1000))


@posix
def test_a_full_disk_under_the_cache_stops_the_spending(cli, serve):
    server = serve(LONG)
    cli.write(RECORDS)
    assert "The cache in" in on_a_small_disk(cli, *H, *server.flags, "--concurrency", 4)
    assert len(server.calls) < 40
    cli.run(RECORDS, *H, *server.flags)
    assert len(server.calls) == 60


@posix
def test_a_full_disk_under_the_run_folder_leaves_it_whole(cli, serve):
    server = serve(LONG)
    earlier = cli.run(RECORDS[:1], *H, *server.flags)
    before = earlier.stable()
    cli.write(RECORDS[:1] * 200)
    assert "Cannot write to run" in on_a_small_disk(cli, *H, *server.flags)
    assert earlier.stable() == before
    assert not list(earlier.folder.glob(".*"))


@posix
@pytest.mark.parametrize("how", ["SIGTERM", "SIGHUP"])
def test_a_signal_keeps_the_replies_in_flight(cli, serve, how):
    full, released = threading.Event(), threading.Event()

    async def answer(call):
        if len(server.calls) == 4:
            full.set()
        while not released.is_set():
            await asyncio.sleep(0.01)
        return 4

    server, number = serve(answer), getattr(signal, how)
    flags = [*H, *server.flags, "--concurrency", 4]
    with cli.spawn(
        *("run", cli.write(RECORDS), *flags, "-o", "run"),
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        full.wait(60)
        process.send_signal(number)
        assert any("Waiting up to" in line for line in process.stderr)
        process.send_signal(number)
        released.set()
        assert "resumes" in process.stderr.read()
    assert (process.returncode, len(server.calls)) == (130, 4)
    cli.run(RECORDS, *flags)
    assert len(server.calls) == 60
