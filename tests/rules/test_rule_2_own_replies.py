"""A cached reply stands only for the model that gave it, and that model is not paid twice."""

import json
import tempfile
from pathlib import Path

import pytest
from aiohttp import web
from fake_endpoint import completion, error, script, verdict
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import judge

H = ["-r", "h-score"]
RECORDS = [{"response": f"Answer {n}."} for n in range(3)]


def values(run):
    return [result["scores"]["h-score"]["value"] for result in run.results]


def answers(file="out.jsonl"):
    return [json.loads(line)["response"] for line in Path(file).read_text().splitlines()]


@pytest.fixture
def judges(serve):
    """Five judges of one name, with the score that each gives, and the calls that all of them have had."""
    calls = []

    def answer(value):
        return lambda call: calls.append(value) or value

    async def other_path(request):
        calls.append(3)
        return web.json_response(verdict(3))

    def mild(messages):
        calls.append(4)
        return '{"reasoning": "r", "score": 4}'

    def harsh(messages):
        calls.append(5)
        return '{"reasoning": "r", "score": 5}'

    first, second = serve(answer(1), routes=[web.post("/b/chat/completions", other_path)]), serve(answer(2))
    urls = {1: first.url, 2: second.url, 3: first.url.replace("/v1", "/b")}
    models = {value: judge.Model("m", base_url=url) for value, url in urls.items()}
    return models | {4: judge.Model("m", function=mild), 5: judge.Model("m", function=harsh)}, calls


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 5), st.booleans()), min_size=2, max_size=7))
def test_each_judge_gives_its_own_scores_and_is_asked_once(judges, steps):
    (models, calls), cache = judges, tempfile.mkdtemp(dir=".")
    calls.clear()
    for value, by_client in steps:
        if by_client:
            with judge.Client(model=models[value], cache=cache) as client:
                found = [client.score(record, "h-score")["h-score"].value for record in RECORDS]
        else:
            found = values(judge.run(RECORDS, "h-score", model=models[value], cache=cache))
        assert found == [value] * 3
    assert sorted(calls) == sorted([*{value for value, _ in steps}] * 3)


@pytest.mark.parametrize("way", [["--reuse"], ["--offline"], ["--cache-tag", "v1"], "import"])
def test_a_user_can_vouch_for_another_url(cli, serve, way):
    first, moved = serve(2), serve(4)
    cli.run(RECORDS, *H, *first.flags, *(way if "--cache-tag" in way else ()))
    if way == "import":
        cli("cache", "import", "run")
    run = cli.run(RECORDS, *H, *moved.flags, *([] if way == "import" else way), output="again")
    assert (run.values(), moved.calls, "warning" in run.err) == ([2] * 3, [], False)


def test_a_run_says_that_it_holds_replies_which_it_will_not_use(cli, serve):
    cli.run(RECORDS, *H, *serve(2).flags)
    assert cli.run(RECORDS, *H, *serve(4).flags).err.count("--reuse") == 1


def test_a_figure_never_mixes_two_versions_of_a_judge(cli, serve):
    server = serve(verdict(1) | {"model": "v1"})
    cli.run(RECORDS[:2], *H, *server.flags)
    server.answer = verdict(5) | {"model": "v2"}
    cli.run(RECORDS, *H, *server.flags, "--concurrency", 1, code=3)
    assert cli.run(RECORDS, *H, *server.flags).values() == [5] * 3
    assert len(server.calls) == 5


def test_an_audit_takes_no_baseline_from_an_earlier_version_of_its_judge(serve):
    server = serve(verdict(1) | {"model": "v1"})
    run = judge.run(RECORDS, "h-score", model="m", base_url=server.url)
    server.answer = verdict(5) | {"model": "v2"}
    rows = judge.audit(run, votes=2, base_url=server.url).rows
    assert {row["value"] for row in rows if row["metric"] == "score_shift"} == {0}


@pytest.mark.parametrize("output", ["out.jsonl", "new.jsonl"])
@pytest.mark.parametrize("refused", [False, True])
def test_collect_asks_a_retrained_model(cli, serve, output, refused):
    huge = error(400, code="context_length_exceeded") if refused else "Old."
    server, source = serve(script(a="Old.", b=huge)), cli.write([{"question": "a"}, {"question": "b"}])
    cli("collect", source, *server.flags, "-o", "out.jsonl", code=int(refused))
    server.answer = "New."
    cli("collect", source, *server.flags, "-o", output)
    assert answers(output) == ["New.", "New."]


def test_collect_asks_a_retrained_function():
    weights = ["Old."]
    for _ in range(2):
        judge.collect(
            [{"question": "a"}], model=judge.Model("m", function=lambda _: weights[0]), output="out.jsonl"
        )
        assert answers() == weights
        weights[0] = "New."


@pytest.mark.usefixtures("short_waits")
@pytest.mark.parametrize(("fault", "code"), [(error(429, type="insufficient_quota"), 3), (error(500), 1)])
def test_collect_resumes_an_unfinished_job(cli, serve, fault, code):
    server, source = serve(script(a="Old.", b=fault)), cli.write([{"question": "a"}, {"question": "b"}])
    command = ["collect", source, *server.flags, "-o", "out.jsonl", "--concurrency", 1]
    cli(*command, code=code)
    server.answer = "New."
    cli(*command)
    assert (answers(), list(Path().glob("out.jsonl.*"))) == (["Old.", "New."], [])
    cli(*command)
    assert answers() == ["New.", "New."]


def test_the_default_limit_cuts_no_answer_but_a_loop(cli, serve):
    def long(call):
        return "Start and end." if call.body["max_tokens"] > 2000 else completion("Start", finish="length")

    cut = {
        word: completion(text, finish="length") for word, text in (("loops", "la " * 99), ("endless", "So"))
    }
    source = cli.write([{"question": word} for word in ("long", "loops", "endless")])
    cli("collect", source, *serve(script(long=long, **cut)).flags, "-o", "out.jsonl", code=1)
    assert answers() == ["Start and end.", "la " * 99, None]


def test_the_service_tier_changes_no_answer(cli, serve):
    server = serve(3)
    flex = cli.run(RECORDS, *H, *server.flags, "--param", "service_tier=flex", output="flex")
    assert cli.run(RECORDS, *H, *server.flags).info["signature"] == flex.info["signature"]
    assert len(server.calls) == 3
