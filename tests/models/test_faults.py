"""What each server's errors call for, and endpoints that are broken as a whole."""

import asyncio
import email.utils
import json
import time

import pytest
from aiohttp import web
from fake_endpoint import completion, error, script, verdict
from hypothesis import given
from hypothesis import strategies as st

from judge._core import Stopped
from judge._models.layers import retry
from judge._models.openai.faults import Rejected, Transient, classify, retry_after

H = ["-r", "h-score"]
pytestmark = pytest.mark.usefixtures("short_waits")


def nested(message, **fields):
    return {"error": {"message": message, **fields}}


def flat(message, **fields):
    return {"object": "error", "message": message, **fields}


def gemini(message, status, *details):
    return [nested(message, status=status, details=list(details))]


def gemini_quota(name):
    said = "You exceeded your current quota, please check your plan and billing details."
    return gemini(said, "RESOURCE_EXHAUSTED", {"violations": [{"quotaId": name}]}, {"retryDelay": "7s"})


FILTERED = {"code": "ResponsibleAIPolicyViolation"}
SHAPES = {
    "openai key": ("key", 401, nested("Incorrect API key provided.", code="invalid_api_key")),
    "openai quota": ("quota", 429, nested("Check your plan.", type="insufficient_quota")),
    "openai spend": ("quota", 429, nested("Limit hit.", code="project_spend_limit_exceeded")),
    "openai credit": ("quota", 429, nested("None left.", code="credit_balance_exhausted")),
    "openai model": ("not found", 404, nested("The model `x` does not exist.", code="model_not_found")),
    "openai rate": (
        "retry",
        429,
        nested("Rate limit reached. Try again in 20ms.", code="rate_limit_exceeded"),
    ),
    "openai slow down": ("retry", 429, nested("Slow down.", code="slow_down")),
    "openai daily": ("a wait", 429, nested("Limit on requests per day. Please try again in 8m38.4s.")),
    "openai too large": ("record", 429, nested("Request too large for x.", code="rate_limit_exceeded")),
    "openai context": ("record", 400, nested("Too long.", code="context_length_exceeded")),
    "openai image": ("record", 400, nested("Unsupported file.", code="invalid_image_format")),
    "openai region": ("access", 403, nested("Country not supported.")),
    "openai overloaded": ("retry", 503, nested("Busy.", code="server_is_overloaded")),
    "azure filter": ("record", 400, nested("Blocked.", code="content_filter", innererror=FILTERED)),
    "azure deployment": ("not found", 404, nested("No such deployment.", code="DeploymentNotFound")),
    "azure rate": ("retry", 429, nested("Please retry after 6 seconds.", code="429")),
    "vllm context": ("record", 400, nested("This model's maximum context length is 4096 tokens.", code=400)),
    "vllm model": ("not found", 404, nested("The model `x` does not exist.", code=404)),
    "vllm key": ("key", 401, {"error": "Unauthorized"}),
    "vllm route": ("not found", 404, {"detail": "Not Found"}),
    "sglang context": ("record", 400, flat("The input is longer than the model's context length.")),
    "sglang queue": ("retry", 503, flat("The request queue is full.")),
    "llama.cpp context": ("record", 400, nested("Too long.", type="exceed_context_size_error")),
    "llama.cpp loading": ("retry", 503, nested("Loading model", type="unavailable_error")),
    "llama.cpp no vision": ("request", 500, nested("image input is not supported")),
    "ollama model": ("not found", 404, nested("model 'x' not found")),
    "ollama busy": ("retry", 503, {"error": "server busy, maximum pending requests exceeded"}),
    "lm studio route": ("not found", 200, {"error": "Unexpected endpoint or method. Returning 200 anyway"}),
    "lm studio model": ("not found", 400, nested("No models loaded. Please load a model.")),
    "lm studio context": ("record", 400, {"error": "The model is loaded with context length of only 4096"}),
    "openrouter credit": ("quota", 402, nested("Add more.", code=402)),
    "openrouter credit in 200": ("quota", 200, nested("Add more.", code=402)),
    "openrouter provider": ("retry", 200, nested("Provider returned error", code=502)),
    "openrouter upstream": ("record", 400, nested("Provider error", metadata={"raw": "prompt is too long"})),
    "openrouter moderation": ("record", 403, nested("Your input was flagged.", code=403)),
    "openrouter daily": ("quota", 429, nested("Rate limit exceeded: free-models-per-day.")),
    "openrouter model": ("not found", 400, nested("x is not a valid model ID", code=400)),
    "deepseek balance": ("quota", 402, nested("Insufficient Balance")),
    "deepseek model": ("not found", 400, nested("Model Not Exist")),
    "deepseek filter": ("record", 400, nested("Content Exists Risk")),
    "gemini key": ("key", 400, gemini("API key not valid.", "INVALID_ARGUMENT")),
    "gemini minute": ("retry", 429, gemini_quota("GenerateRequestsPerMinutePerProject")),
    "gemini day": ("quota", 429, gemini_quota("GenerateRequestsPerDayPerProject")),
    "anthropic credit": ("quota", 400, nested("Your credit balance is too low.")),
    "anthropic cap": ("quota", 400, nested("You have reached your specified API usage limits.")),
    "anthropic context": ("record", 400, nested("prompt is too long: 250000 tokens > 200000 maximum")),
    "anthropic overloaded": ("retry", 529, nested("Overloaded", type="overloaded_error")),
    "proxy size": ("record", 413, "<h1>Request Entity Too Large</h1>"),
    "proxy gateway": ("retry", 502, "<h1>Bad Gateway</h1>"),
    "refusal in 200": ("request", 200, nested("Unknown field.", type="invalid_request_error")),
    "web page": ("retry", 200, "<html>Moderation: invalid API key</html>"),
    "broken-off reply": ("retry", 200, '{"choices": [{"message": {"content": "its credit balance is'),
    "feature, not model": ("request", 400, nested("With this model, json_schema is not available.")),
}


@pytest.mark.parametrize("name", SHAPES)
def test_error_shapes(name):
    expected, status, body = SHAPES[name]
    fault = classify(status, {}, body if isinstance(body, str) else json.dumps(body), "It")
    if expected == "retry":
        assert isinstance(fault, Transient)
    elif expected in ("record", "request"):
        assert isinstance(fault, Rejected)
        assert fault.about_record == (expected == "record")
    else:
        assert isinstance(fault, Stopped)
        assert expected in str(fault).partition("(HTTP")[0]


FIELDS = st.sampled_from(["error", "message", "detail", "details", "code", "param", "metadata", "raw"])
LEAVES = st.none() | st.integers() | st.floats() | st.text()


@given(
    st.sampled_from([200, 302, 400, 429, 500]),
    st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(FIELDS, inner), max_leaves=8),
    st.text(),
)
def test_any_body_is_classified(status, body, wait):
    fault = classify(status, {"retry-after": wait}, json.dumps(body), "It")
    assert isinstance(fault, Stopped | Rejected | Transient)


@pytest.mark.parametrize(
    ("headers", "text", "seconds"),
    [
        ({"retry-after": "3"}, "", 3),
        ({"retry-after": "0.5"}, "", 0.5),
        ({"retry-after": "3", "retry-after-ms": "250"}, "", 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        ({"retry-after": "-1"}, "", 0),
        ({"retry-after": "soon"}, "", None),
        ({"retry-after": "inf"}, "Please try again in 20ms.", 0.02),
        ({}, "Please try again in 1m30.5s. Visit", 90.5),
        ({}, "Please retry after 6 seconds.", 6),
        ({}, "Try again in 2 minutes", 120),
        ({}, '"retryDelay": "7s"', 7),
    ],
)
def test_retry_after(headers, text, seconds):
    assert retry_after(headers, text) == seconds


def test_retry_after_as_a_date():
    date = email.utils.formatdate(time.time() + 200, usegmt=True)
    assert 150 < retry_after({"retry-after": date}, "") <= 200


def test_the_wait_is_obeyed(cli, serve):
    server = serve(lambda call: 4 if call.nth else error(429, headers={"retry-after-ms": "300"}))
    assert cli.run(["a"], *H, *server.flags).values() == [4]
    assert server.calls[1].at - server.calls[0].at >= 0.3


ALARMING = [
    "Incorrect API key provided",
    "insufficient_quota",
    "Your credit balance is too low.\nThe model `x` does not exist.",
    "Unsupported parameter: 'temperature' is not supported with this model",
    "'max_tokens' is not supported, and response_format json_schema is unavailable",
    "System role not supported",
    "Sorry, the model output limit was reached",
]
ECHOES = {
    "message": lambda text, call: error(400, f"Bad characters in {text!r}"),
    "moderation": lambda text, call: error(403, "Input was flagged.", metadata={"flagged_input": text}),
    "whole body": lambda text, call: error(400, str([{"type": "bad", "loc": ["body"], "input": call.body}])),
    "choice": lambda text, call: {
        "choices": [{"message": {"content": text}, "error": {"code": 400, "message": "No."}}]
    },
}


@pytest.mark.parametrize("echo", ECHOES)
def test_a_records_own_words_in_an_error_fail_only_that_record(cli, serve, echo):
    def answer(call):
        text = next((text for text in ALARMING if text in call.text), None)
        return ECHOES[echo](text, call) if text else 4

    server = serve(answer)
    run = cli.run([*ALARMING, "fine"], *H, *server.flags, code=1)
    assert run.values() == [None] * len(ALARMING) + [4]
    assert len(server.calls) == len(ALARMING) + 1
    assert run.info["dialects"]["fake"]["notes"] == []


def test_a_record_that_quotes_an_error_does_not_hide_the_real_one(cli, serve):
    server = serve(lambda call: error(429, "insufficient_quota", type="insufficient_quota"))
    assert "out of quota" in cli.run(["insufficient_quota"], *H, *server.flags, code=3).err


def page(call):
    return web.Response(text="<html><body>Sign in</body></html>", content_type="text/html")


async def hang(call):
    await asyncio.sleep(600)


async def trickle(call):
    response = web.StreamResponse(headers={"content-type": "application/json"})
    await response.prepare(call.request)
    while True:
        await response.write(b"\n")
        await asyncio.sleep(0.02)


def reset(call):
    call.request.transport.abort()
    return 1


PASSING = {
    "page": page,
    "reset": reset,
    "cut": lambda call: web.Response(text=json.dumps(verdict(1))[:40]),
    "blank": lambda call: web.Response(text="\n\n"),
    "nochoices": {"choices": []},
    "in200": nested("Provider returned error", code=502),
    "aborted": verdict(1, finish="abort"),
    "starved": verdict(1, finish="insufficient_system_resource"),
    "errored": completion("", "error"),
    "hangs": hang,
    "trickles": trickle,
}


def test_passing_faults_are_retried_and_leave_no_trace(cli, serve, monkeypatch):
    monkeypatch.setattr(retry, "_BRIEF", 60)  # on a busy machine, a probe may time out too
    server = serve(script(**{word: [fault, 4] for word, fault in PASSING.items()}))
    run = cli.run(list(PASSING), *H, *server.flags, "--timeout", 1)
    assert run.values() == [4] * len(PASSING)
    assert len((run.folder / "replies.jsonl").read_bytes().splitlines()) == len(PASSING)


BROKEN = {
    "404": lambda call: error(404),
    "400": lambda call: error(400),
    "500": lambda call: error(500),
    "redirect": lambda call: web.Response(status=307, headers={"location": "/elsewhere?key=secret"}),
    "page": page,
    "reset": reset,
    "hang": hang,
}


@pytest.mark.parametrize("how", BROKEN)
def test_an_endpoint_that_fails_everything_stops_the_run(cli, serve, how):
    server = serve(BROKEN[how])
    flags = [*H, *server.flags, "--concurrency", 8]
    run = cli.run([f"r{n}" for n in range(60)], *flags, "--timeout", 0.3 if how == "hang" else 60, code=3)
    assert server.url in run.err
    assert "`fake`" in run.err
    assert "secret" not in run.err
    assert len({call.text for call in server.calls}) <= 32
    server.answer = 4
    assert cli.run("in.jsonl", *flags).values() == [4] * 60


def test_an_endpoint_that_dies_stops_the_run(cli, serve):
    def answer(call):
        if len(server.calls) > 20:
            [site] = server._runner.sites
            site._server.close()
            return reset(call)
        return 4

    server = serve(answer)
    run = cli.run(
        [f"r{n}" for n in range(60)], *H, *server.flags, "--concurrency", 4, "--outage-wait", 0.2, code=3
    )
    assert f"`fake` at {server.url} cannot be reached" in run.err
    revived = serve(4)
    cli.run("in.jsonl", *H, *revived.flags, "--reuse")
    assert len(revived.calls) == 40


def test_hopeless_records_fail_alone_and_a_rerun_mends_only_them(cli, serve):
    server = serve(lambda call: error(500) if "poison" in call.text else 4)
    records = [f"poison {n}" if n % 10 == 0 else f"r{n}" for n in range(30)]
    run = cli.run(records, *H, *server.flags, code=1)
    assert [n for n, value in enumerate(run.values()) if value is None] == [0, 10, 20]
    assert "HTTP 500" in run.scores()[0]["reason"]
    server.answer, before = 4, len(server.calls)
    cli.run(records, *H, *server.flags)
    assert len(server.calls) == before + 3


def test_a_limit_that_never_lifts_stops_the_run(cli, serve, monkeypatch):
    monkeypatch.setattr(retry, "_THROTTLED_FOR", 0)
    assert "refused every request" in cli.run(["a"], *H, *serve(lambda call: error(429)).flags, code=3).err
