"""`--batch`, against a fake of the Batch API."""

import asyncio
import json
import queue
import time
import zlib
from pathlib import Path

import pytest
from aiohttp import web
from fake_batches import FakeBatches
from fake_endpoint import error, script, verdict
from pytest import approx

H = ["-r", "h-score"]
PLAIN = [f"ordinary {i}" for i in range(21)]


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch, short_waits):
    monkeypatch.setattr("judge._engine.batch.executor._FIRST_POLL", 0.01)
    monkeypatch.setattr("judge._engine.batch.executor._SETTLING", 0.01)


def by_text(call):
    return 1 + zlib.crc32(call.body["messages"][1]["content"].encode()) % 5


def test_a_batch_gives_the_same_bytes_and_resubmits_only_what_failed(cli, serve):
    answer = script(
        ordinary=by_text,
        flaky=[error(500), 4],
        sloppy=["Hm.", 2],
        hopeless="Hm.",
        huge=error(400, code="context_length_exceeded"),
    )
    records = [*PLAIN, "ordinary 3", "flaky", "sloppy", "hopeless", "huge"]
    live = cli.run(records, *H, "--cache", "other", *serve(answer).flags, output="live", code=1)
    fake = FakeBatches(serve, answer)
    run = cli.run(records, *H, *fake.flags, code=1)
    assert run.stable() == live.stable()
    assert (len(fake.live), fake.sizes) == (1, [24, 3, 1, 1, 1])
    assert not list(Path("cache/batches").iterdir())
    cli("replay", "run", "-o", "again", code=1)


def test_batches_are_split_by_count_and_size_and_model(cli, serve, monkeypatch):
    fake = FakeBatches(serve)
    monkeypatch.setattr("judge._engine.batch.executor.MOST_REQUESTS", 8)
    cli.run(PLAIN, *H, *fake.flags, "--model", "second")
    assert sorted(fake.sizes) == [4, 4, 8, 8, 8, 8]
    monkeypatch.setattr("judge._engine.batch.executor.MOST_BYTES", 15_000)
    cli.run(PLAIN, *H, *fake.flags, "--cache", "other")
    assert max(len(fake.files[batch["input_file_id"]]) for batch in fake.batches[6:]) <= 15_000
    assert sum(fake.sizes[6:]) == 20


def test_an_expired_batch_keeps_its_replies(cli, serve):
    fake = FakeBatches(serve)
    fake.ending = lambda lines: ("expired", 15) if len(lines) > 15 else ("completed", len(lines))
    assert cli.run(PLAIN, *H, *fake.flags).values() == [3] * 21
    assert (fake.sizes, len(fake.server.calls)) == ([20, 5], 21)


def test_a_limit_on_queued_tokens_is_found(cli, serve):
    fake = FakeBatches(serve)
    fake.ending = lambda lines: ("token_limit_exceeded", 0) if len(lines) > 7 else ("completed", len(lines))
    assert cli.run(PLAIN, *H, *fake.flags).values() == [3] * 21
    assert fake.sizes == [20, 10, 5, 5, 5, 5]


@pytest.mark.parametrize(
    ("status", "said"), [("cancelled", "cancelled"), ("invalid_request", "Too much"), ("expired", "in a row")]
)
def test_a_batch_that_cannot_finish_stops_the_run(cli, serve, status, said):
    fake = FakeBatches(serve)
    fake.ending = lambda lines: (status, 0)
    assert said in cli.run(PLAIN, *H, *fake.flags, code=3).err


@pytest.mark.parametrize("moment", ["while it is created", "while it runs"])
def test_a_killed_run_picks_up_its_batch(cli, serve, moment):
    fake = FakeBatches(serve)
    fake.running = True
    spawned = queue.SimpleQueue()
    if moment == "while it is created":
        fake.on_create = lambda: (spawned.get().kill(), time.sleep(0.1))[0]
    spawned.put(process := cli.spawn("run", cli.write(PLAIN), *H, *fake.flags, "-o", "run"))
    if moment != "while it is created":
        next(line for line in process.stderr if "Waiting" in line)
        process.kill()
    process.communicate()
    [note] = Path("cache/batches").iterdir()
    assert (json.loads(note.read_text())["batch_id"] is None) == (moment == "while it is created")
    fake.running = False
    run = cli.run("in.jsonl", *H, *fake.flags)
    assert (run.values(), fake.sizes, len(fake.live)) == ([3] * 21, [20], 1)
    assert "Picking up batch batch_0" in run.err


def test_a_creation_whose_answer_is_lost_is_not_repeated(cli, serve):
    fake = FakeBatches(serve)
    fake.on_create = lambda: error(502)
    cli.run(PLAIN, *H, *fake.flags)
    assert fake.sizes == [20]


def test_the_dialect_is_learnt_before_the_batch(cli, serve):
    refusal = error(400, "Unsupported value: 'temperature'", param="temperature")
    fake = FakeBatches(serve, lambda call: refusal if "temperature" in call.body else 3)
    run = cli.run(PLAIN, *H, *fake.flags)
    assert (fake.sizes, "without temperature" in run.info["signature"]) == ([20], True)


def test_plans_costs_and_the_cap_know_the_discount(cli, serve):
    fake = FakeBatches(serve)
    priced = [*H, "--price", "100,100", "--param", "max_tokens=50"]
    plans = [cli.run(PLAIN, *priced, *flags, "--dry-run").out for flags in (fake.server.flags, fake.flags)]
    full, half = (float(plan.split("about $")[1].split()[0]) for plan in plans)
    assert half == approx(full / 2, abs=0.01)
    assert "budget" in cli.run(PLAIN, *priced, *fake.flags, "--max-cost", 0.8, code=3).err
    tokens = [len(call.text) // 4 + 20 for call in fake.server.calls]
    assert 0.5 < (tokens[0] + sum(tokens[1:]) / 2) * 1e-4 <= 0.8
    paid = cli.run(PLAIN, *priced, *fake.flags).info["cost"]["paid"]
    later = [len(call.text) // 4 + 20 for call in fake.server.calls[len(tokens) :]]
    assert paid["usd"] == approx((later[0] + sum(later[1:]) / 2) * 1e-4)


def test_collect_uses_batches_too(cli, serve):
    fake = FakeBatches(serve, "Paris.")
    cli("collect", cli.write([{"question": f"Where {i}?"} for i in range(5)]), "-o", "out.jsonl", *fake.flags)
    assert (fake.sizes, Path("out.jsonl").read_text().count("Paris.")) == ([4], 5)


def test_an_endpoint_without_batches_is_named_before_anything_is_paid(cli, serve):
    server = serve()
    assert "has no Batch API" in cli.run(PLAIN, *H, "--batch", *server.flags, code=2).err
    assert server.calls == []


@pytest.mark.parametrize("spoilt", [None, b"<html>Please sign in.</html>"], ids=["404", "a page"])
def test_an_output_that_cannot_be_had_is_never_bought_again(cli, serve, spoilt):
    fake, whole = FakeBatches(serve), {}

    def spoil():
        name = fake.batches[-1]["output_file_id"]
        whole[name], fake.files[name] = fake.files[name], spoilt

    fake.on_create = spoil
    assert "0 of the 20 results of batch batch_0" in cli.run(PLAIN, *H, *fake.flags, code=3).err
    fake.files |= whole
    assert cli.run(PLAIN, *H, *fake.flags).values() == [3] * 21
    assert fake.sizes == [20]


def test_of_two_runs_that_start_together_one_submits(cli, serve):
    fake = FakeBatches(serve)
    source = cli.write(PLAIN)
    runs = [cli.spawn("run", source, *H, *fake.flags, "-o", name) for name in ("one", "two")]
    errors = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], errors
    assert len(fake.live) + sum(fake.sizes) == 21


def test_a_batch_that_is_read_while_another_run_starts_is_not_bought_again(cli, serve):
    fake, downloaded = FakeBatches(serve), asyncio.Event()
    fake.running = True

    async def hold_the_second_until_the_first_has_read(request):
        if request.path.endswith("/content"):
            downloaded.set()
        if (request.method, request.path) == ("GET", "/v1/batches") and fake.batches:
            fake.running = False
            await downloaded.wait()
            await asyncio.sleep(0.5)  # for the first to store the replies

    fake.trouble = hold_the_second_until_the_first_has_read
    source = cli.write(PLAIN)
    runs = [cli.spawn("run", source, *H, *fake.flags, "-o", name) for name in ("one", "two")]
    errors = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], errors
    assert (len(fake.live), fake.sizes) == (1, [20])


def test_a_deployment_that_refuses_live_requests_gets_them_all_in_a_batch(cli, serve):
    def answer(call):
        is_live = call.request.path.endswith("completions")
        return (
            error(400, "The operation does not work with this model.", code="OperationNotSupported")
            if is_live
            else 3
        )

    fake = FakeBatches(serve, answer)
    assert cli.run(PLAIN, *H, *fake.flags).values() == [3] * 21
    assert fake.sizes == [21]


OUTAGES = {
    "503": lambda request: error(503),
    "404": lambda request: error(404),
    "page": lambda request: web.Response(text="<html>Back soon.</html>", content_type="text/html"),
    "reset": lambda request: request.transport.abort() or error(500),
}


@pytest.mark.parametrize("kind", OUTAGES)
def test_an_outage_at_any_step_is_waited_out(cli, serve, kind):
    fake, steps, left = FakeBatches(serve), set(), 0

    def trouble(request):
        nonlocal left
        step = request.method, request.path
        if step not in steps and step != ("GET", "/v1/batches") and request.method != "DELETE":
            steps.add(step)
            left = 20
        left -= 1
        return OUTAGES[kind](request) if left >= 0 else None

    fake.trouble = trouble
    run = cli.run(PLAIN, *H, *fake.flags)
    assert (run.values(), fake.sizes, len(steps)) == ([3] * 21, [20], 4)
    assert run.err.count("has stopped answering") == run.err.count("answers again") == 4


def test_an_outage_that_lasts_stops_the_run_and_keeps_the_batch(cli, serve):
    fake = FakeBatches(serve)
    fake.trouble = lambda request: error(404) if fake.batches else None
    assert "did not come back" in cli.run(PLAIN, *H, *fake.flags, "--outage-wait", 0.2, code=3).err
    fake.trouble = lambda request: None
    assert (cli.run(PLAIN, *H, *fake.flags).values(), fake.sizes) == ([3] * 21, [20])


@pytest.mark.parametrize("status", [403, 404])
@pytest.mark.parametrize("sound", [1, 5])
def test_a_record_that_is_denied_in_a_batch_fails_alone(cli, serve, status, sound):
    answer = script(ordinary=3, poison=error(status))
    records = [*PLAIN[:sound], "poison 1", "poison 2"]
    live = cli.run(records, *H, "--cache", "other", *serve(answer).flags, output="live", code=1)
    fake = FakeBatches(serve, answer)
    for _ in range(2):
        assert cli.run(records, *H, *fake.flags, code=1).stable() == live.stable()


def test_a_key_that_is_denied_all_batches_stops_the_run(cli, serve):
    fake = FakeBatches(serve, lambda call: 3 if call.request.path.endswith("completions") else error(403))
    assert "leave out --batch" in cli.run(PLAIN, *H, *fake.flags, code=3).err
    assert len(fake.live) == 2


@pytest.mark.parametrize("billed", [{"choices": []}, verdict(4, finish="error")], ids=["empty", "broken off"])
def test_billed_faults_in_a_batch_count_in_the_cost_and_against_the_cap(cli, serve, billed):
    usage = {"usage": {"prompt_tokens": 900, "completion_tokens": 100}}
    fake = FakeBatches(serve, lambda call: (verdict(4) if call.nth else billed) | usage)
    flags = [*H, *fake.flags, "--price", "0,10000", "--param", "max_tokens=100"]
    assert cli.run(PLAIN[:5], *flags).info["cost"]["paid"]["usd"] == 2 + 8 / 2
    fake.server.calls.clear()
    cli.run(PLAIN, *flags, "--max-cost", 6, code=3)
    assert len(fake.server.calls) == 2 + 8
