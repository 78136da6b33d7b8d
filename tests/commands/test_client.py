"""`judge.Client`: one long-lived object, shared by threads and tasks."""

import asyncio
import gc
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
from fake_endpoint import error, verdict

import judge
from judge._models.layers import retry

pytestmark = pytest.mark.timeout(120)


def client_of(server, **options):
    return judge.Client(model="fake", base_url=server.url, **options)


def score(client, number=0):
    return client.score({"response": f"Answer {number}."}, "h-score")["h-score"]


async def ascore(client, number=0):
    return (await client.ascore({"response": f"Answer {number}."}, "h-score"))["h-score"]


def until(condition):
    while not condition():
        time.sleep(0.005)


def threads():
    return [thread for thread in threading.enumerate() if thread.name == "judge-client"]


class Held:
    """An answer that waits until the test lets it go."""

    def __init__(self, answer=3):
        self.answer, self.released = answer, False

    async def __call__(self, call):
        while not self.released:
            await asyncio.sleep(0.005)
        return self.answer


def test_it_gives_the_scores_of_a_run_and_shares_its_cache(serve):
    server = serve(4)
    record = {"prediction": "It says Ada.", "ground_truth": "It is blank."}
    stored = judge.run([record], "h-score", model="fake", base_url=server.url).results[0]["scores"]["h-score"]
    with client_of(server) as client:
        found = client.score(record, ["h-score"])["h-score"]
    assert (found.status, found.value, found.flag, found.votes) == ("ok", 4, True, stored["votes"])
    assert len(server.calls) == client.cost["saved"]["replies"] == 1


def test_without_the_cache_it_writes_nothing_and_asks_each_time(serve, tmp_path):
    server = serve()
    with client_of(server, cache=False) as client:
        assert [score(client).value, score(client).value] == [3, 3]
    assert len(server.calls) == 2
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("cache", [True, False])
def test_threads_and_tasks_share_one_pool_and_one_limit(serve, cache):
    peers, in_flight = set(), [0, 0]

    async def answer(call):
        peers.add(call.request.transport.get_extra_info("peername"))
        in_flight[0] += 1
        in_flight[1] = max(in_flight)
        await asyncio.sleep(0.003)
        in_flight[0] -= 1
        return 1 + int(call.text.split("Answer ")[-1].split(".")[0]) % 5

    async def twenty(first):
        return await asyncio.gather(*(ascore(client, first + n) for n in range(20)))

    with client_of(serve(answer), concurrency=4, cache=cache) as client, ThreadPoolExecutor(16) as pool:
        loops = [pool.submit(asyncio.run, twenty(first)) for first in (100, 120, 140)]
        scores = list(pool.map(lambda number: score(client, number), range(100)))
        scores += [found for loop in loops for found in loop.result()]
    assert [found.value for found in scores] == [1 + number % 5 for number in range(160)]
    assert in_flight[1] <= 4
    assert len(peers) <= 8
    assert client.cost["paid"]["replies"] == 160


@pytest.mark.parametrize("cache", [True, False])
def test_identical_calls_share_a_request_and_the_callers_loop_goes_on(serve, cache):
    server = serve(held := Held())

    async def main():
        async with client_of(server, cache=cache) as client:
            calls = [asyncio.create_task(ascore(client)) for _ in range(10)]
            calls.append(asyncio.create_task(ascore(client, 1)))
            while not any("Answer 1." in call.text for call in server.calls):
                await asyncio.sleep(0.005)
            held.released = True
            return await asyncio.gather(*calls)

    assert [found.value for found in asyncio.run(main())] == [3] * 11
    assert len(server.calls) == 2


def test_one_budget_covers_every_thread_and_cached_calls_stay_free(serve):
    server = serve(verdict(3, usage={"prompt_tokens": 1, "completion_tokens": 100}))

    def attempt(number):
        try:
            return score(client, number).status
        except judge.Stopped as stop:
            return str(stop)

    with client_of(server, price=(0, 10_000), max_cost=5.5, param={"max_tokens": 100}) as client:
        with ThreadPoolExecutor(8) as pool:
            outcomes = list(pool.map(attempt, range(20)))
        assert attempt(outcomes.index("ok")) == "ok"
    assert outcomes.count("ok") == len(server.calls) == client.cost["paid"]["usd"] == 5
    assert all("max_cost=5.5" in outcome for outcome in outcomes if outcome != "ok")


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize(
    "fault", [error(401, "Bad key."), error(500), "no verdict"], ids=["key", "500", "text"]
)
def test_it_recovers_when_the_endpoint_does(serve, short_waits, fault, cache):
    server = serve(fault)
    with client_of(server, cache=cache) as client:
        for number in range(10):
            try:
                assert score(client, number).status == "failed"
            except judge.Stopped as stop:
                assert server.url in str(stop)
        server.answer = 2
        assert [score(client, number).value for number in range(12)] == [2] * 12


def test_idle_time_after_refusals_does_not_count_as_a_spent_quota(serve, short_waits, monkeypatch):
    monkeypatch.setattr(retry, "_THROTTLED_FOR", -1)
    server = serve(error(429, "Slow down."))
    with client_of(server, cache=False) as client:
        with pytest.raises(judge.Stopped, match="refused every request"):
            score(client)
        monkeypatch.setattr(retry, "_THROTTLED_FOR", 180)
        later = type("Clock", (), {"monotonic": staticmethod(lambda: time.monotonic() + 3600)})
        monkeypatch.setattr(retry, "time", later)
        server.answer = lambda call: 2 if call.nth else error(429, "Slow down.")
        assert score(client, 1).value == 2


@pytest.mark.parametrize(("answer", "kept"), [(3, 1), (error(401, "Bad key."), 0)])
def test_a_cancelled_call_ends_quietly_and_its_reply_is_kept(serve, caplog, answer, kept):
    server = serve(held := Held(answer))

    async def main():
        async with client_of(server) as client:
            call = asyncio.create_task(ascore(client))
            while not server.calls:
                await asyncio.sleep(0.005)
            call.cancel()
            await asyncio.wait([call])
            held.released = True
        return call.cancelled()

    assert asyncio.run(main())
    gc.collect()
    assert [record.getMessage() for record in caplog.records] == []
    assert sum(row["replies"] for row in judge.cache_info().rows) == kept


def test_close_waits_for_calls_under_way_and_refuses_new_ones(serve):
    server, before = serve(held := Held()), threads()
    client = client_of(server)
    with ThreadPoolExecutor(6) as pool:
        calls = [pool.submit(score, client, number) for number in range(4)]
        until(lambda: len(server.calls) == 4)
        closing = [pool.submit(client.close) for _ in range(2)]
        with pytest.raises(judge.InputError, match="closed"):
            while True:
                client.score({"response": "Yes."}, "degenerate")
        assert not any(close.done() for close in closing)
        held.released = True
    assert [call.result().value for call in calls] == [3] * 4
    assert set(threads()) <= set(before)


def test_an_unused_client_closes_and_has_cost_nothing(serve):
    with client_of(serve()) as client:
        pass
    assert client.cost["paid"]["replies"] == 0


def test_a_dropped_client_ends_its_thread(serve):
    before = threads()
    assert score(client_of(serve())).value == 3
    gc.collect()
    until(lambda: set(threads()) <= set(before))


def program(text, *arguments):
    Path("program.py").write_text(textwrap.dedent(text))
    command = [sys.executable, "-W", "error::ResourceWarning", "program.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_program_ends_quietly_with_its_client_open_and_a_call_that_hangs(serve):
    server = serve(lambda call: Held()(call) if "Hang" in call.text else 3)
    text = """
        import asyncio, contextlib, sys, judge
        client = judge.Client(model="fake", base_url=sys.argv[1])
        other = judge.Client(model="fake", base_url=sys.argv[1])
        print(client.score({"response": "Ada."}, "h-score")["h-score"].value)
        with contextlib.suppress(TimeoutError):
            asyncio.run(asyncio.wait_for(other.ascore({"response": "Hang."}, "h-score"), 0.2))
    """
    assert program(text, server.url) == ["3.0"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_worker_goes_on_and_keeps_its_replies_after_the_parent_closes(serve):
    text = """
        import gc, os, signal, sys, warnings, judge
        warnings.simplefilter("ignore", DeprecationWarning)
        own = judge.Model("own", function=lambda messages: '{"reasoning": "", "score": 5}')
        client = judge.Client(model=["fake", own], base_url=sys.argv[1])
        def show(text):
            print(client.score({"response": text}, "h-score")["h-score"].value, flush=True)
        show("before")
        (started, start), (closed, close) = os.pipe(), os.pipe()
        if os.fork() == 0:
            signal.alarm(60)
            show("child")
            gc.collect()
            os.write(start, b".")
            os.read(closed, 1)
            show("child again")
            client.close()
            os._exit(0)
        os.close(start)
        os.read(started, 1)
        show("parent")
        client.close()
        os.write(close, b".")
        os.wait()
    """
    assert program(text, serve().url) == ["4.0"] * 4
    assert [row["replies"] for row in judge.cache_info().rows] == [4, 4]


@pytest.mark.parametrize("cache", [True, False])
def test_it_holds_no_more_objects_after_many_calls(serve, cache):
    server = serve()

    def objects_after(numbers):
        for number in numbers:
            score(client, number)
        server.calls.clear()
        gc.collect()
        return len(gc.get_objects())

    with client_of(server, cache=cache) as client:
        warm = objects_after(range(100))
        assert objects_after(range(100, 700)) - warm < 500  # cursors and timers are swept in lots


def test_any_callable_is_a_rubric_and_none_can_end_the_clients_thread(serve):
    @dataclass
    class Longer:
        than: int

        def __call__(self, record):
            return len(record["response"]) > self.than

    async def interrupts(record):
        raise KeyboardInterrupt

    async def waits_for_itself(record):
        return score(client).value

    async def nests(record):
        return (await ascore(client)).value

    with client_of(serve()) as client:
        assert [client.score({"response": "abc"}, Longer(n))["Longer"].value for n in (1, 9)] == [1, 0]
        with pytest.raises(KeyboardInterrupt):
            client.score({}, interrupts)
        assert "ascore" in client.score({}, waits_for_itself)["waits_for_itself"].reason
        assert client.score({}, nests)["nests"].value == 3


def test_mistakes_are_errors_and_a_missing_field_is_a_failed_score(serve, monkeypatch):
    with client_of(serve(), map={"response": "answer"}) as client:
        assert client.score({"answer": "Ada."}, "h-score")["h-score"].value == 3
        assert client.score({}, "h-score")["h-score"].reason == "the record has no `response`"
        for record, rubrics, said in [
            ("text", "h-score", "A record is a dict"),
            ({}, "h-scor", "Did you mean `h-score`"),
            ({}, [], "judge rubrics"),
            ({}, "cider", "Use judge.run"),
        ]:
            with pytest.raises(judge.InputError, match=said):
                client.score(record, rubrics)
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(judge.InputError, match="Where is `fake`"):
        judge.Client(model="fake")
