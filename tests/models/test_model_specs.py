"""Judges with a URL, key, settings and price of their own, and Python functions as judges."""

import asyncio
import json
from pathlib import Path

import pytest
from fake_batches import FakeBatches
from fake_endpoint import completion, verdict

import judge

pytestmark = pytest.mark.timeout(120)

RECORDS = [{"id": n, "response": f"Answer {n}."} for n in range(3)]
MAIN_KEY, OWN_KEY = "sk-main-0123456789", "sk-own-0123456789"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
REPLY = json.dumps({"reasoning": "Because.", "score": 4})


@pytest.fixture(autouse=True)
def keys(sandbox, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", MAIN_KEY)
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OWN_KEY", OWN_KEY)


def keys_sent(server):
    return {call.request.headers["authorization"].removeprefix("Bearer ") for call in server.calls}


def mean(run, name="h-score"):
    return run.figure(name, "mean")["value"]


def test_each_judge_has_its_own_url_key_settings_and_price(cli, serve, tmp_path):
    main, own, keyless = (serve(verdict(value, usage=USAGE)) for value in (1, 2, 3))
    second = f'b,base_url={own.url},key_env=OWN_KEY,price=10,20,param.seed=7,param.stop=["x","y"],label=two'
    models = ["--model", "a", "--model", second, "--model", f"c,base-url={keyless.url}"]
    shared = ["--base-url", main.url, "--price", "1,0", "--param", "seed=1"]
    shell = cli.run(RECORDS, "-r", "h-score", *models, *shared)
    assert [keys_sent(server) for server in (main, own, keyless)] == [{MAIN_KEY}, {OWN_KEY}, {"none"}]
    bodies = [server.calls[0].body for server in (main, own, keyless)]
    assert [(b["model"], b["seed"], b.get("stop")) for b in bodies] == [
        ("a", 1, None),
        ("b", 7, ["x", "y"]),
        ("c", 1, None),
    ]
    assert [shell.figure(f"h-score@{name}", "mean")["value"] for name in ("a", "two", "c")] == [1, 2, 3]
    assert shell.info["cost"]["paid"]["usd"] == pytest.approx(3 * (0.001 + 0.012 + 0.001))

    param = {"seed": 7, "stop": ["x", "y"]}
    panel = [
        "a",
        judge.Model("b", base_url=own.url, api_key=OWN_KEY, param=param, label="two"),
        judge.Model("c", base_url=keyless.url),
    ]
    run = judge.run(
        RECORDS, "h-score", model=panel, base_url=main.url, param={"seed": 1}, cache="c2", output="py"
    )
    assert (run.signature, run.results) == (shell.info["signature"], shell.results)
    assert keys_sent(own) == {OWN_KEY}
    assert judge.replay(run).matches
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    for key in (MAIN_KEY, OWN_KEY):
        assert key.encode() not in written
        assert key not in shell.out + shell.err + repr(panel)


def test_one_name_at_two_hosts_needs_a_label_and_is_cached_apart(serve):
    first, second = serve(1), serve(5)
    panel = [judge.Model("m", base_url=first.url), judge.Model("m", base_url=second.url)]
    with pytest.raises(judge.InputError, match="Give one a label"):
        judge.run(RECORDS, "h-score", model=panel)
    panel[1] = judge.Model("m", base_url=second.url, label="new")
    for _ in range(2):
        run = judge.run(RECORDS, "h-score", model=panel)
        assert (mean(run, "h-score@m"), mean(run, "h-score@new")) == (1, 5)
    assert (len(first.calls), len(second.calls)) == (3, 3)
    assert "m+new=m" in run.signature


@pytest.mark.parametrize("replayed", [False, True])
def test_an_audit_keeps_a_judges_own_settings_and_knows_its_endpoint_by_a_digest(serve, replayed):
    main, own = serve(1), serve(2)
    model = judge.Model("b", base_url=own.url, param={"seed": 7})
    run = judge.run(RECORDS, "h-score", model=model, base_url=main.url)
    run = judge.replay(run).run if replayed else run
    with pytest.raises(judge.InputError, match="base_url=URL"):
        judge.audit(run, votes=2, base_url=main.url)
    assert (judge.audit(run, votes=2, base_url=own.url).failed, main.calls) == (0, [])
    assert {(call.body["model"], call.body["seed"]) for call in own.calls} == {("b", 7), ("b", 8)}


def test_an_audit_is_given_a_judges_key_again(cli, serve):
    own = serve(2)
    model = ["--model", f"b,base_url={own.url},key_env=OWN_KEY"]
    cli.run(RECORDS, "-r", "h-score", *model)
    cli("audit", "run", "--votes", 2, *model)
    assert len(own.calls) > 3
    assert keys_sent(own) == {OWN_KEY}


def test_each_judge_of_a_panel_has_its_batch_at_its_own_endpoint(serve, monkeypatch):
    monkeypatch.setattr("judge._engine.batch.executor._FIRST_POLL", 0.01)
    main, own = FakeBatches(serve, 1), FakeBatches(serve, 5)
    panel = ["m", judge.Model("m", base_url=own.server.url, key_env="OWN_KEY", label="new")]
    run = judge.run(RECORDS, "h-score", model=panel, base_url=main.server.url, batch=True)
    assert (mean(run, "h-score@m"), mean(run, "h-score@new")) == (1, 5)
    assert (main.sizes, own.sizes) == ([2], [2])
    assert (keys_sent(main.server), keys_sent(own.server)) == ({MAIN_KEY}, {OWN_KEY})
    assert {call.body["model"] for call in own.server.calls} == {"m"}


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ("m,base_ur=x", "Did you mean `base_url`"),
        ("m,temperature=0", "param.temperature=VALUE"),
        ("m,label=a,label=b", "given twice"),
        ("m,price=1", "IN,OUT"),
        ("m,base_url=nowhere", "is not a URL"),
        ("m,key_env=UNSET", "is not set"),
        (f"m,key_env={OWN_KEY}", "not the key itself"),
        (f"m,api_key={OWN_KEY}", "is unknown"),
        ("stub,key_env=OWN_KEY", "takes no URL or key"),
        (judge.Model("m", label=2), "`label` of `m` takes text"),
        (judge.Model("m", base_url=Path("x")), "`base_url` of `m` takes text"),
        (judge.Model("m", function="f"), "needs a function"),
        (judge.Model("m", param={"model": "x"}), "`param`"),
    ],
)
def test_a_bad_model_is_refused_and_no_key_is_shown(model, said):
    with pytest.raises(judge.InputError, match=said) as refusal:
        judge.run(RECORDS, "h-score", model=model)
    assert OWN_KEY not in str(refusal.value)


async def answers_later(messages):
    await asyncio.sleep(0)
    return REPLY


@pytest.mark.parametrize(
    "function", [lambda m: REPLY, answers_later, lambda m: completion(REPLY, usage=USAGE)]
)
def test_a_function_is_a_judge_whose_run_replays(function):
    run = judge.run(RECORDS, "h-score", model=function)
    assert mean(run) == 4
    assert judge.replay(run).matches
    with pytest.raises(judge.InputError, match="a Python function, which is gone"):
        judge.audit(run)
    assert judge.audit(run, model=function).failed == 0


def test_a_function_is_cached_only_if_it_is_named_and_never_as_an_endpoints_model(serve):
    asked = []

    def answer(messages, temperature):
        asked.append(([message["role"] for message in messages], temperature))
        return REPLY

    for _ in range(2):
        run = judge.run(RECORDS, "h-score", model=answer)
    assert asked == [(["system", "user"], 0)] * 6
    assert judge.cache_import(run).rows[0]["added"] == 0
    for _ in range(2):
        run = judge.run(RECORDS, "h-score", model=judge.Model("m", function=answer))
    assert len(asked) == 9
    assert judge.replay(run).matches
    assert mean(judge.run(RECORDS, "h-score", model="m", base_url=serve(1).url)) == 1


@pytest.mark.parametrize("outcome", [ValueError("down"), StopIteration(), asyncio.CancelledError(), None, 4])
def test_a_function_that_goes_wrong_fails_its_record_alone(outcome):
    def answer(messages):
        if "Answer 0." not in messages[-1]["content"]:
            return REPLY
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    scores = [result["scores"]["h-score"] for result in judge.run(RECORDS, "h-score", model=answer).results]
    assert [score["value"] for score in scores] == [None, 4, 4]
    assert type(outcome).__name__ in scores[0]["reason"]
