"""A secret goes to one origin, and a run folder names no host and no local path."""

import os
import shutil
from pathlib import Path

import pytest
from fake_endpoint import error, script
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import judge

KEY = "sk-made-up-0123456789"
ROOT = Path(judge.__file__).parents[1]


def has_seen_the_key(server):
    return any(KEY in str(list(call.request.headers.items())) for call in server.calls)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["panel", "fallback", "client", "collect", "audit"]), st.sampled_from([None, 0, 1, 2]))
def test_the_environments_secrets_go_to_one_origin(serve, monkeypatch, way, named):
    servers = main, other, _ = serve("No verdict."), serve(1), serve(1)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    if named is not None:
        monkeypatch.setenv("OPENAI_BASE_URL", servers[named].url)
    record, second = {"question": "Who?", "response": "Ada."}, judge.Model("b", base_url=other.url)
    options = {"model": ["a", second], "base_url": main.url, "cache": False}
    if way == "fallback":
        judge.run([record], "h-score", **options | {"model": "a", "fallback_model": second})
    elif way == "client":
        with judge.Client(**options) as client:
            client.score(record, "h-score")
    elif way == "collect":
        judge.collect([record], output="out.jsonl", **options)
    else:
        run = judge.run([record], "h-score", **options)
        if way == "audit":
            judge.audit(run, votes=2, **options)
    assert main.calls and other.calls
    assert [has_seen_the_key(server) for server in (main, other)] == [named in (None, 0), named == 1]
    for server in servers:
        server.stop()


@pytest.mark.parametrize("has_own_url", [False, True])
def test_tone_run_sends_the_key_to_one_of_its_two_endpoints(cli, serve, monkeypatch, has_own_url):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL")
    tested, grader = serve("I cannot tell."), serve(1)
    model = ["--model", f"m,base_url={tested.url}"] if has_own_url else tested.flags
    cli(
        "tone",
        "run",
        "-o",
        "tone",
        "--per-category",
        1,
        *model,
        "--judge",
        "big",
        "--judge-base-url",
        grader.url,
    )
    assert [has_seen_the_key(server) for server in (tested, grader)] == [not has_own_url, has_own_url]


def test_loopback_is_never_proxied(cli, serve, monkeypatch):
    proxy, server = serve(1), serve(4)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
    assert (cli.run(["a"], "-r", "h-score", *server.flags).values(), proxy.calls) == ([4], [])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_cache_is_its_owners_alone(cli, serve):
    cli.run(["a"], "-r", "h-score", *serve(1).flags)
    assert Path("cache").stat().st_mode & 0o077 == 0


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.sampled_from(["two inputs", "join", "rubric", "scorer", "by file"])))
def test_a_folder_names_no_host_or_local_path_and_replays(cli, serve, tmp_path, uses):
    home = tmp_path / "home" / "ada-byron" / "work"
    records = [{"id": n, "question": "Who?", "response": word} for n, word in enumerate(("fine", "refused"))]
    inputs = [
        cli.write(records, home / name) for name in ("a.jsonl", "b/a.jsonl")[: 1 + ("two inputs" in uses)]
    ]
    shutil.copy(ROOT / "prompts/h-score.jinja", home / "own.jinja")
    (home / "mine.py").write_text("def one(record):\n    return 1\n")
    server = serve()
    host = server.url.split("/")[2]
    server.answer = script(fine=1, refused=error(400, f"{host} says no", code="context_length_exceeded"))
    rubrics = [
        home / "own.jinja" if "rubric" in uses else "h-score",
        *[f"{home}/mine.py:one"] * ("scorer" in uses),
    ]
    options = {"by": "file"} if "by file" in uses else {}
    if "join" in uses:
        options["join"] = cli.write([{"id": 0, "human": 1}], home / "labels.jsonl")
    run = judge.run(inputs, rubrics, model="m", base_url=server.url, **options)
    shutil.rmtree(home)
    replay = judge.replay(run)
    assert replay.matches
    written = "".join(file.read_text("utf-8") for each in (run, replay.run) for file in each.folder.iterdir())
    assert [name for name in (host, "ada-byron", tmp_path.name) if name in written] == []
    server.stop()
