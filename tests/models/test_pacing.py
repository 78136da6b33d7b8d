"""Limits, noise and outages, on a simulated clock: the seconds here are computed, not measured."""

import asyncio
import random
from itertools import pairwise

import pytest
from fake_endpoint import error, verdict
from simulated_server import Server, simulate

from judge._models.openai.faults import Rejected, Transient

HANG = Transient("no reply", "timeout", lasted=180)
BROKEN = Transient("HTTP 500")


@pytest.mark.parametrize("bare", [False, True], ids=["retry-after", "bare"])
@pytest.mark.parametrize("latency", [0.01, 0.1, 0.2, 0.5])
@pytest.mark.parametrize("round_trip", [0.001, 0.01, 0.02])
def test_500_records_at_an_unstated_50_a_second(bare, latency, round_trip):
    server = Server(rps=50, latency=latency, bare=bare, round_trip=round_trip)
    run = simulate(server, 500, concurrency=128)
    assert (run.failed, run.stopped) == ([], None)
    assert run.seconds < 11
    assert server.refusals <= (200 if bare else 100)


@pytest.mark.parametrize("seed", range(8))
def test_a_busy_machine_does_not_take_a_limit_for_chance(seed):
    chance, server = random.Random(seed), Server(rps=50)
    simulate(server, 500, concurrency=128, stall=lambda: chance.expovariate(20) * (chance.random() < 0.3))
    assert server.refusals <= 150


@pytest.mark.parametrize("bare", [False, True], ids=["retry-after", "bare"])
@pytest.mark.parametrize(
    ("limit", "records", "ideal"),
    [
        ({"rps": 0.33, "latency": 2}, 60, 180),
        ({"rps": 5, "latency": 1}, 200, 40),
        ({"rps": 200, "latency": 0.1}, 2000, 9),
        ({"per_minute": 60, "latency": 1}, 300, 245),
        ({"per_minute": 500, "latency": 1}, 2500, 250),
        ({"capacity": 1, "latency": 1}, 60, 63),
        ({"capacity": 5, "latency": 30}, 100, 650),
        ({"capacity": 40, "latency": 5}, 1000, 135),
    ],
    ids=str,
)
def test_other_limits_are_used_nearly_in_full(limit, records, ideal, bare):
    run = simulate(Server(**limit, jitter=0.3, bare=bare), records)
    assert (run.failed, run.stopped) == ([], None)
    assert run.seconds < 1.3 * ideal


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "fault", [BROKEN, Transient("429", "capacity"), Transient("429", "rate", 0.2)], ids=repr
)
def test_faults_that_come_at_random_do_not_slow_a_run_to_a_crawl(fault, seed):
    chance = random.Random(seed)
    run = simulate(Server(latency=2, fault=lambda n: chance.random() < 0.2 and fault), 2000)
    assert (run.failed, run.stopped) == ([], None)
    assert run.seconds < 2 * (2000 / 64 * 2)


@pytest.mark.parametrize("seed", [4, 7, 8, 13])
def test_random_refusals_before_the_first_reply_pause_nothing(seed):
    chance, refusal = random.Random(seed), Transient("429", "rate", 1)
    run = simulate(Server(latency=1, fault=lambda n: chance.random() < 0.3 and refusal), 1000)
    assert run.seconds < 1.4 * 16


def test_rpm_spaces_requests_evenly():
    server = Server()
    simulate(server, 50, rpm=120)
    assert all(0.49 < later - earlier < 0.51 for earlier, later in pairwise(server.sent))


def test_tpm_follows_the_tokens_that_the_server_reports():
    run = simulate(Server(), 200, tpm=60_000)  # 1,000 tokens each, far above the estimate
    assert 185 < run.seconds < 205


def test_tpm_counts_the_whole_token_limit():
    assert simulate(Server(), 20, tpm=60_000, max_tokens=5100).seconds > 19 * 5.1


def test_a_hang_stops_a_run_of_one_request_at_a_time():
    run = simulate(Server(fault=lambda n: HANG), 5000, concurrency=1)
    assert run.stopped
    assert run.seconds < 600


def test_a_short_outage_is_sat_out():
    server = Server(fault=lambda n: 2 < server.sent[-1] < 8 and BROKEN)
    run = simulate(server, 2000)
    assert (run.failed, run.stopped) == ([], None)


@pytest.mark.parametrize(
    ("fault", "every", "latency"),
    [(BROKEN, 20, 0.01), (BROKEN, 5, 30), (Rejected("HTTP 400"), 4, 5), (HANG, 200, 0.2)],
    ids=repr,
)
def test_scattered_hopeless_records_do_not_stop_a_run(fault, every, latency):
    run = simulate(Server(latency=latency, fault=lambda n: n % every == 0 and fault), 1000)
    assert (run.failed, run.stopped) == (list(range(0, 1000, every)), None)


def test_a_server_that_takes_five_at_a_time(cli, serve):
    busy = set()

    async def answer(call):
        if len(busy) >= 5:
            return error(429, "Too many concurrent requests.")
        busy.add(call.text)
        await asyncio.sleep(0.02)
        busy.remove(call.text)
        return 4

    assert cli.run([f"r{n}" for n in range(60)], "-r", "h-score", *serve(answer).flags).values() == [4] * 60


@pytest.mark.parametrize("flag", [("--rpm", 600), ("--tpm", 300_000)], ids=str)
def test_stated_limits_reach_the_pacer(cli, serve, flag):
    usage = {"prompt_tokens": 600, "completion_tokens": 10}
    server = serve(lambda call: verdict(4, usage=usage))
    run = cli.run(list("abcde"), "-r", "h-score", *server.flags, *flag)
    assert run.info["seconds"] >= 0.35
