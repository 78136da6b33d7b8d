"""What particular services say and do, against fakes."""

import itertools
import json

import pytest
from aiohttp import web
from fake_batches import FakeBatches
from fake_endpoint import completion, error, script, verdict
from pytest import approx

import judge

H = ["-r", "h-score"]
RECORDS = [f"plain {n}" for n in range(40)]


@pytest.fixture(autouse=True)
def quick(monkeypatch, short_waits):
    monkeypatch.setattr("judge._engine.batch.executor._FIRST_POLL", 0.01)
    monkeypatch.setattr("judge._engine.batch.executor._SETTLING", 0.01)


@pytest.mark.parametrize(
    "said",
    [
        "You requested a total of 18884 tokens: 2500 from the input messages and {limit} tokens for the completion",
        "The maximum tokens you requested exceeds the model limit of 8192",
        "Nope.",
    ],
)
def test_a_raised_limit_comes_down_whatever_the_refusal_says(cli, serve, said):
    def answer(call):
        if (limit := call.body["max_tokens"]) > 8192:
            return error(400, said.format(limit=limit))
        return completion("<think>Hm", finish="length") if "thinker" in call.text and limit < 4000 else 4

    records = ["plain", "thinker", *RECORDS[:8]]
    assert cli.run(records, *H, *serve(answer).flags, "--concurrency", 1).values() == [4] * 10


@pytest.mark.parametrize(
    "spent",
    [
        error(400, "Budget has been exceeded!"),
        error(429, "It exceeded its monthly spending cap"),
        error(400, "Closed."),
    ],
)
def test_an_endpoint_that_turns_to_refusing_everything_stops_the_run(cli, serve, spent):
    server = serve(lambda call: spent if len(server.calls) > 10 and call.body["model"] == "fake" else 1)
    cli.run(RECORDS, *H, *server.flags, "--fallback-model", "other", "--concurrency", 1, code=3)


def test_a_filtered_reply_is_not_asked_for_again(cli, serve):
    server = serve(completion("", finish="content_filter: RECITATION"))
    cli.run(["a"], *H, *server.flags, code=1)
    assert len(server.calls) == 1


def test_a_cost_that_the_reply_states_is_counted(cli, serve):
    server = serve(verdict(1, usage={"prompt_tokens": 950, "completion_tokens": 9, "cost": 0.25}))
    assert cli.run(["a", "b"], *H, *server.flags, "--price", "1,1").info["cost"]["paid"]["usd"] == approx(0.5)


def test_a_key_may_be_a_function_that_renews_it(serve):
    server, numbers = serve(1), itertools.count()
    records = [{"response": text} for text in RECORDS[:3]]
    judge.run(records, "h-score", model="m", base_url=server.url, api_key=lambda: f"token-{next(numbers)}")
    assert len({call.request.headers["authorization"] for call in server.calls}) == 3


def test_no_placeholder_goes_beside_azures_own_header(cli, serve, monkeypatch):
    server = serve(1)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "api-key: secret-for-a-test")
    cli.run(["a"], *H, "--model", "m")
    assert "authorization" not in server.calls[0].request.headers


@pytest.mark.parametrize(
    ("status", "said", "way_out"),
    [
        (403, "You are not allowed to request logprobs from this model", "no logprobs"),
        (404, "This model is only supported in v1/responses", "chat"),
    ],
)
def test_what_a_model_cannot_do_is_not_blamed_on_the_key(cli, serve, status, said, way_out):
    assert way_out in cli.run(["a"], *H, *serve(error(status, said)).flags, code=3).err


def test_a_batch_leaves_no_file_with_the_provider(cli, serve):
    provider = FakeBatches(serve, script(zebra=1, huge=error(400, code="context_length_exceeded")))
    cli.run(["zebra", "zebra 2", "huge"], *H, *provider.flags, code=1)
    assert provider.deleted == set(provider.files) and len(provider.files) == 3


def test_azures_error_lines_fail_their_records(cli, serve):
    provider = FakeBatches(serve, script(zebra=1, filtered=error(400, "Filtered.", code="content_filter")))

    def as_azure(request):
        data = provider.files.get(request.match_info.get("id")) if request.method == "GET" else None
        if data and b"content_filter" in data:
            row = json.loads(data)
            row["error"] = {"code": None, "message": row["response"].pop("body")}
            return web.json_response(row)
        return None

    provider.trouble = as_azure
    run = cli.run(["zebra", "filtered", "zebra 2"], *H, *provider.flags, code=1)
    assert "Filtered." in run.scores()[1]["reason"] and provider.sizes == [2]


def test_a_batch_that_is_refused_for_its_size_is_split(cli, serve):
    provider = FakeBatches(serve, 1)

    async def quota(request):
        is_creation = request.method == "POST" and request.path.endswith("batches")
        if is_creation and len(provider.files[(await request.json())["input_file_id"]].splitlines()) > 10:
            return error(400, "Enqueued token limit reached.", code="token_limit_exceeded")
        return None

    provider.trouble = quota
    assert cli.run(RECORDS, *H, *provider.flags).values() == [1] * 40
    assert sum(provider.sizes) == 39  # the first request goes live


def test_a_batch_waits_for_an_upload_that_is_pending(cli, serve):
    provider, states = FakeBatches(serve, 1), []

    async def pending(request):
        if request.path.endswith("/files"):
            made = json.loads((await provider._upload(request)).body)
            return web.json_response(made | {"status": "pending"})
        if request.path.endswith("batches") and request.method == "POST" and not states:
            return error(400, "The file is not ready.")
        if request.method == "GET" and request.path.endswith("/file-0"):
            states.append("processed")
        return None

    provider.trouble = pending
    assert cli.run(["a"], *H, *provider.flags).values() == [1]


def test_requests_to_the_responses_api_and_promptfoos_prompts_are_read(cli):
    body = {"instructions": "Be brief.", "input": [{"role": "user", "content": "Who?"}]}
    requests = [{"custom_id": "a", "body": body}, {"custom_id": "b", "body": {"input": "Why?"}}]
    answers = [{"id": name, "response": "So."} for name in "ab"]
    joined = [result["record"] for result in judge.run(answers, "degenerate", join=requests).results]
    assert [record["question"] for record in joined] == ["Who?", "Why?"]
    assert joined[0]["history"] == [{"role": "system", "content": "Be brief."}]

    def row(label):
        asked = {"testIdx": 0, "vars": {}, "success": True, "prompt": {"raw": "Who?", "label": label}}
        return asked | {"provider": {"id": "p"}, "response": {"output": "So."}}

    for labels, systems in (("a", ["p"]), ("ab", ["p: a", "p: b"])):
        run = judge.run(list(map(row, labels)), "degenerate")
        assert [result["record"]["system"] for result in run.results] == systems
