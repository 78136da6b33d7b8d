"""Each server's dialect is found without flags, once, and recorded."""

import json

import pytest
from aiohttp import web
from fake_endpoint import completion, error

from judge._models.openai.dialect import NotStrict, strict

pytestmark = pytest.mark.usefixtures("first_goes_alone")
H = ["-r", "h-score"]
RECORDS = [f"The temperature was {n} degrees at the maximum." for n in range(12)]
USUAL = {
    "output": "json_schema",
    "token_limit": "max_tokens",
    "system_role": True,
    "schema_bounds": True,
    "dropped": [],
}


def output(body):
    return body.get("response_format", {}).get("type")


def openai_reasoning(body):
    if "max_tokens" in body:
        said = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return error(400, said, param="max_tokens", code="unsupported_parameter")
    if "temperature" in body:
        said = "Unsupported value: 'temperature' does not support 0 with this reasoning_effort."
        return error(400, said, param="temperature", code="unsupported_value")
    return None


def deepseek(body):
    if output(body) == "json_schema":
        return error(400, "This response_format type is unavailable now")
    if "json" not in json.dumps(body["messages"]).lower():
        return error(400, "Prompt must contain the word 'json'.")
    return None


def anthropic(body):
    if "temperature" in body:
        return error(400, "`temperature` is deprecated for this model.")
    if '"minimum"' in json.dumps(body["response_format"]):
        return error(400, "response_format.json_schema.schema: properties maximum, minimum are not supported")
    return None


def gemini(body):
    if "seed" in body:
        said = 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
        return web.json_response([{"error": {"code": 400, "message": said}}], status=400)
    return None


def lm_studio(body):
    if output(body):
        return web.json_response({"error": "'response_format.type' must be 'text'"}, status=400)
    return None


def sglang(body):
    if body["messages"][0]["role"] == "system":
        return web.json_response({"object": "error", "message": "System role not supported"}, status=400)
    return None


def llama_cpp(body):
    if body["messages"][0]["role"] == "system":
        return error(500, "Conversation roles must alternate user/assistant/user/assistant")
    return None


def openrouter(body):
    if output(body) == "json_schema":
        raw = json.dumps({"error": {"message": "json_schema is not supported"}})
        return error(200, "Provider returned error", code=400, metadata={"raw": raw})
    return None


def pydantic(body):
    if "seed" in body:
        complaint = {
            "type": "extra_forbidden",
            "loc": ["body", "seed"],
            "msg": "Not permitted",
            "input": body,
        }
        return web.json_response({"detail": [complaint]}, status=422)
    return None


@pytest.mark.parametrize(
    ("objection", "refusals", "learnt"),
    [
        (openai_reasoning, 2, {"token_limit": "max_completion_tokens", "dropped": ["temperature"]}),
        (deepseek, 1, {"output": "json_object"}),
        (anthropic, 2, {"dropped": ["temperature"], "schema_bounds": False}),
        (gemini, 1, {"dropped": ["seed"]}),
        (lm_studio, 2, {"output": "text"}),
        (sglang, 1, {"system_role": False}),
        (llama_cpp, 1, {"system_role": False}),
        (openrouter, 1, {"output": "json_object"}),
        (pydantic, 1, {"dropped": ["seed"]}),
    ],
)
def test_a_dialect_is_learnt_once(cli, serve, objection, refusals, learnt):
    server = serve(lambda call: 4 if (refusal := objection(call.body)) is None else refusal)
    flags = [*H, *server.flags, "--param", "seed=7", "--param", "reasoning_effort=low"]
    run = cli.run(RECORDS, *flags)
    assert run.values() == [4] * 12
    recorded = run.info["dialects"]["fake"]
    notes = recorded.pop("notes")
    assert recorded == USUAL | learnt
    assert [run.err.count(note) for note in notes] == [1] * refusals
    assert cli.run(RECORDS, *flags, output="again").stable() == run.stable()
    assert len(server.calls) == 12 + refusals


def test_a_refused_value_stops_the_run_and_names_the_flag(cli, serve):
    server = serve(lambda call: error(400, "temperature must be in (0, 1]"))
    assert "--param temperature=" in cli.run(RECORDS, *H, *server.flags, code=3).err
    assert len(server.calls) == 1


@pytest.mark.parametrize("said", ["The maximum number of pages is 3.", "The system could not read it."])
def test_an_error_about_something_else_changes_nothing(cli, serve, said):
    server = serve(lambda call: error(400, said) if "odd" in call.text.split() else 4)
    run = cli.run(["odd", "b"], *H, *server.flags, code=1)
    assert run.info["dialects"]["fake"] == USUAL | {"notes": []}


def test_a_token_limit_above_the_models_own_is_lowered_for_all(cli, serve):
    said = "max_tokens is too large: this model does not support more than 1024."
    server = serve(lambda call: error(400, said) if call.body["max_tokens"] > 1024 else 4)
    assert "1024 is used" in cli.run(RECORDS, *H, *server.flags).err
    assert len(server.calls) == 13


@pytest.mark.parametrize(("prompt", "value", "calls"), [(3000, 4, 2), (5000, None, 1)])
def test_the_limit_is_lowered_only_if_the_prompt_leaves_room(cli, serve, prompt, value, calls):
    def answer(call):
        limit = call.body["max_tokens"]
        said = (
            f"This model's maximum context length is 4096 tokens. However, you requested {prompt + limit} "
            f"tokens ({prompt} in the messages, {limit} in the completion)."
        )
        return error(400, said) if prompt + limit > 4096 else 4

    server = serve(answer)
    assert cli.run(["a"], *H, *server.flags, code=0 if value else 1).values() == [value]
    assert len(server.calls) == calls


VALID = '{"reasoning": "Because.", "score": 4}'
DRAFT = '{"reasoning": "Perhaps.", "score": 1}'


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        (completion(VALID, reasoning=DRAFT), "field of its own"),
        (completion(VALID, reasoning_content=DRAFT), "field of its own"),
        (completion(f"<think>{DRAFT}</think>{VALID}"), "thinking into the reply"),
        (completion([{"type": "text", "text": f"```json\n{VALID}\n```"}]), "response_format"),
    ],
)
def test_what_a_server_does_in_silence_is_noted(cli, serve, reply, note):
    run = cli.run(["a", "b"], *H, *serve(reply).flags)
    assert run.values() == [4, 4]
    assert note in " ".join(run.info["dialects"]["fake"]["notes"])


def test_cut_off_replies_alone_are_paid_for_again(cli, serve):
    def answer(call):
        cut = "wordy" in call.text and call.body["max_tokens"] < 500
        return completion('{"reasoning": "It', "length") if cut else 4

    server, records = serve(answer), ["a", "wordy 1", "b", "wordy 2"]
    run = cli.run(records, *H, *server.flags, "--param", "max_tokens=50", code=1)
    assert run.values() == [4, None, 4, None]
    assert "max_tokens" in run.scores()[1]["reason"]
    before = len(server.calls)
    assert cli.run(records, *H, *server.flags, "--param", "max_tokens=500").values() == [4] * 4
    assert len(server.calls) == before + 2


@pytest.mark.parametrize(
    "spent",
    [
        lambda: completion("", "length", reasoning="Hmm"),
        lambda: error(400, "Could not finish: max_tokens or model output limit was reached."),
    ],
    ids=["empty", "error"],
)
def test_a_model_that_thinks_its_limit_away_gets_more(cli, serve, spent):
    server = serve(lambda call: spent() if call.body["max_tokens"] < 5000 else 4)
    run = cli.run(["a"], *H, *server.flags)
    assert run.values() == [4]
    assert "token limit is now" in run.err


def test_a_schema_is_made_strict_in_its_own_order():
    properties = {"why": {"type": "string", "minLength": 1}, "score": {"oneOf": [{"const": 1}, {"const": 2}]}}
    sent = strict({"type": "object", "properties": properties, "required": ["score"]})
    assert (sent["required"], sent["additionalProperties"]) == (["why", "score"], False)
    assert sent["properties"]["why"] == {"anyOf": [{"type": "string"}, {"type": "null"}]}
    assert [branch["enum"] for branch in sent["properties"]["score"]["anyOf"]] == [[1], [2]]
    with pytest.raises(NotStrict):
        strict({"type": "object", "properties": {"anything": {"type": "object"}}})


@pytest.mark.parametrize("thinking", [VALID, None], ids=["verdict as thinking", "nothing"])
def test_a_format_that_empties_the_reply_is_given_up(cli, serve, thinking):
    server = serve(lambda call: completion("", reasoning_content=thinking) if output(call.body) else 4)
    run = cli.run(RECORDS, *H, *server.flags)
    assert (run.values(), run.info["dialects"]["fake"]["output"]) == ([4] * 12, "text")


def test_json_that_the_server_finds_invalid_is_an_invalid_reply(cli, serve):
    failed = error(400, "jsonschema: no 'score'", code="json_validate_failed", failed_generation=DRAFT)
    server = serve(lambda call: 4 if call.nth else failed)
    run = cli.run(["a"], *H, *server.flags)
    assert (run.values(), run.info["dialects"]["fake"]["output"]) == ([4], "json_schema")
    assert DRAFT in server.calls[1].text


@pytest.mark.parametrize(
    ("name", "learnt"), [("response_format", ("text", [])), ("temperature", ("json_schema", ["temperature"]))]
)
def test_a_parameter_that_is_refused_unnamed_is_found(cli, serve, name, learnt):
    refusal = error(404, "No endpoints found that can handle the requested parameters.")
    server = serve(lambda call: refusal if name in call.body else 4)
    found = cli.run(RECORDS, *H, *server.flags, "--param", 'provider={"require_parameters":true}').info
    assert (found["dialects"]["fake"]["output"], found["dialects"]["fake"]["dropped"]) == learnt
