"""Servers that queue, or that run out of room, are given less."""

import asyncio

import pytest
from fake_endpoint import error
from simulated_server import Clock, Server, simulate

from judge._core import Stopped
from judge._models.openai.connection import Deadlines


class OneSlot(Server):
    def __post_init__(self):
        super().__post_init__()
        self.slot, self.waits = asyncio.Lock(), []

    async def __call__(self, request):
        began = asyncio.get_running_loop().time()
        async with self.slot:
            self.waits.append(asyncio.get_running_loop().time() - began)
            return await super().__call__(request)


def test_the_window_follows_the_delay_in_a_queue():
    server = OneSlot(latency=10)
    run = simulate(server, 300)
    assert max(server.waits[100:]) < 120
    assert run.seconds < 3010


def test_a_stop_waits_for_a_queue_that_has_only_just_formed():
    class Slowing(OneSlot):
        made = 0

        async def __call__(self, request):
            if request.digest == "263":
                raise Stopped("Out of quota.")
            reply = await super().__call__(request)
            self.made += 1
            self.latency = 1 if self.made >= 199 else 0.001
            return reply

    server = Slowing(latency=0.001)
    assert simulate(server, 1000).stopped
    assert server.made >= 263


def test_replies_that_are_slow_by_themselves_do_not_narrow_the_window():
    assert simulate(Server(latency=30, jitter=0.7), 3000).seconds < 1.3 * 3000 / 64 * 38


def test_time_in_a_moving_queue_does_not_count_towards_the_timeout():
    clock, deadlines = Clock(stall=lambda: 0), Deadlines(64)
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now

    async def ask(seconds, delay=0):
        await asyncio.sleep(delay)
        sent = loop.time()
        try:
            await deadlines.within(10, sent, asyncio.sleep(seconds))
        except TimeoutError:
            return round(loop.time() - sent)
        return deadlines.answered(sent)

    async def main():
        later = [ask(1, delay) for delay in range(2, 90, 3)]
        return await asyncio.gather(ask(8), ask(16), ask(24), ask(9999), *later)

    assert loop.run_until_complete(main())[:4] == [None, None, None, 34]
    loop.close()


@pytest.mark.usefixtures("short_waits")
@pytest.mark.parametrize(
    "refusal",
    [
        error(500, "Context size has been exceeded."),
        error(402, "Not enough credits for now.", metadata={"reason": "in_flight_budget_exhausted"}),
        error(429, "Quota exceeded, see https://example.com/errors#token-limit", code="insufficient_quota"),
    ],
    ids=["llama.cpp", "OpenRouter", "Alibaba"],
)
def test_a_full_server_is_given_less(cli, serve, refusal):
    busy = set()

    async def answer(call):
        if len(busy) >= 2:
            return refusal
        busy.add(call.text)
        await asyncio.sleep(0.01)
        busy.remove(call.text)
        return 4

    assert cli.run([f"r{n}" for n in range(12)], "-r", "h-score", *serve(answer).flags).values() == [4] * 12
