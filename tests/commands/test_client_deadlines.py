"""A client in a service: many records at once, deadlines, and callers that have gone."""

import asyncio
import threading

import pandas as pd
import pytest
from fake_endpoint import script

import judge


def records(*words):
    return [{"response": word} for word in words]


def held_until(release):
    async def answer(call):
        while not release.is_set():
            await asyncio.sleep(0.01)
        return 2

    return answer


@pytest.mark.parametrize("given", [list, iter, pd.DataFrame])
def test_many_records_come_back_in_order(serve, given):
    server = serve(lambda call: int(call.text.split("#")[-2]) % 5 + 1)
    with judge.Client(model="m", base_url=server.url, concurrency=4) as client:
        scores = client.score_many(given(records(*(f"#{n}#" for n in range(30)))), "h-score")
        assert [each["h-score"].value for each in scores] == [n % 5 + 1 for n in range(30)]
        assert client.score_many([], "h-score") == []


def test_all_records_are_checked_before_any_request(serve):
    server = serve(1)
    with judge.Client(model="m", base_url=server.url) as client, pytest.raises(judge.InputError):
        client.score_many([{"response": "a"}, {"response": "b", "answer": "c"}], "cot-flag")
    assert server.calls == []


def test_a_deadline_fails_only_what_has_no_verdict_and_keeps_the_late_reply(serve):
    release = threading.Event()
    server = serve(script(zebra=4, yak=held_until(release)))
    with judge.Client(model="m", base_url=server.url) as client:
        client.score({"response": "zebra"}, ["h-score", "degenerate"])
        early, late = client.score_many(records("zebra", "yak"), ["h-score", "degenerate"], deadline=1)
        assert [score.status for each in (early, late) for score in each.values()] == [
            "ok",
            "ok",
            "failed",
            "ok",
        ]
        release.set()
        assert client.score({"response": "yak"}, "h-score")["h-score"].value == 2
    assert len(server.calls) == 2


def test_nothing_more_is_sent_for_a_caller_that_has_gone(serve):
    release = threading.Event()
    server = serve(held_until(release))

    async def main():
        async with judge.Client(model="m", base_url=server.url, concurrency=1) as client:
            asking = asyncio.create_task(client.ascore_many(records(*"abcdef"), "h-score"))
            while not server.calls:
                await asyncio.sleep(0.01)
            asking.cancel()
            await client.ascore({"response": "x"}, "degenerate")
            await client.ascore({"response": "x"}, "degenerate")
            release.set()
            return await client.ascore({"response": "other"}, "h-score")

    assert (asyncio.run(main())["h-score"].value, len(server.calls)) == (2, 2)


def test_closing_does_not_wait_for_a_request_that_hangs(serve):
    with judge.Client(model="m", base_url=serve(held_until(threading.Event())).url, timeout=10_000) as client:
        assert client.score({"response": "a"}, "h-score", deadline=0.3)["h-score"].status == "failed"


@pytest.mark.parametrize("deadline", [0, -1, "2", float("nan")])
def test_a_bad_deadline_is_refused(deadline):
    with judge.Client() as client, pytest.raises(judge.InputError, match="deadline"):
        client.score({"response": "a"}, "degenerate", deadline=deadline)


def test_load_meets_a_bad_model_before_the_first_request(tmp_path):
    pytest.importorskip("torch")
    with judge.Client() as client, pytest.raises(judge.JudgeError):
        client.load(f"nli,model={tmp_path}")
