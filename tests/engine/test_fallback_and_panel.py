"""Several judges, and the keys that each may see."""

from pathlib import Path

import pytest
from fake_endpoint import error, script

from judge._models.openai.address import address_of
from judge._models.spec import ModelSpec

H = ["-r", "h-score"]
MAIN_KEY, SPARE_KEY = "sk-main-0123456789", "sk-spare-0123456789"


def fallback(server):
    return ["--fallback-model", "spare", "--fallback-base-url", server.url]


def test_the_fallback_answers_only_what_the_judge_could_not(cli, serve):
    main, spare = (
        serve(script(plain_=2, junk_="Hm.", barred_=lambda call: error(400, "Flagged."))),
        serve(5),
    )
    records, flags = ["plain_", "junk_", "barred_"], [*H, *main.flags, *fallback(spare)]
    run = cli.run(records, *flags)
    assert run.values() == [2, 5, 5]
    assert [score["votes"][0]["model"] for score in run.scores()] == ["fake", "spare", "spare"]
    assert cli.rows("report", "run")[0]["fallback"] == 2
    assert cli.run(records, *flags, output="again").stable() == run.stable()
    assert (len(main.calls), len(spare.calls)) == (1 + 5 + 1, 2)


def test_when_both_fail_both_reasons_are_given(cli, serve):
    main, spare = serve(lambda call: error(400, "First.")), serve(lambda call: error(400, "Second."))
    reason = cli.run(["a"], *H, *main.flags, *fallback(spare), code=1).scores()[0]["reason"]
    assert "First." in reason
    assert "Second." in reason


@pytest.mark.parametrize("own_key", [True, False])
def test_each_server_sees_only_its_own_secrets(cli, serve, monkeypatch, own_key):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", MAIN_KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"api-key: {MAIN_KEY}\nAuthorization: Bearer {MAIN_KEY}")
    if own_key:
        monkeypatch.setenv("JUDGE_FALLBACK_API_KEY", SPARE_KEY)
    main, spare = serve("Hm."), serve(5)
    cli.run(["a"], *H, *main.flags, *fallback(spare))
    to_main, to_spare = (str(list(server.calls[0].request.headers.items())) for server in (main, spare))
    assert (MAIN_KEY in to_main, SPARE_KEY in to_main) == (True, False)
    assert (MAIN_KEY in to_spare, SPARE_KEY in to_spare) == (False, own_key)
    assert "private" not in to_main + to_spare


@pytest.mark.parametrize(
    ("url", "shared"),
    [
        (None, True),
        ("https://127.0.0.1:1/b", True),
        ("http://127.0.0.1:1/a", False),
        ("https://127.0.0.1:2", False),
    ],
)
def test_the_main_key_stays_with_its_scheme_host_and_port(url, shared):
    model = ModelSpec("spare", "spare", "endpoint", base_url=url)
    assert (address_of(model, "https://127.0.0.1:1/a", MAIN_KEY).key == MAIN_KEY) == shared


def test_a_refused_fallback_key_names_its_own_variable(cli, serve):
    run = cli.run(["a"], *H, *serve("Hm.").flags, *fallback(serve(lambda call: error(401))), code=3)
    assert "JUDGE_FALLBACK_API_KEY" in run.err


@pytest.mark.parametrize(("status", "code"), [(400, 1), (401, 3)])
def test_a_key_that_a_server_echoes_is_neither_shown_nor_stored(cli, serve, monkeypatch, status, code):
    monkeypatch.setenv("OPENAI_API_KEY", MAIN_KEY)
    server = serve(lambda call: error(status, f"{call.request.headers['authorization']} {call.request.url}"))
    run = cli.run(["a"], *H, "--model", "fake", "--base-url", f"{server.url}?key={SPARE_KEY}", code=code)
    assert server.calls[0].request.query["key"] == SPARE_KEY
    assert "0123456789" not in run.err + run.out
    assert not [file for file in Path().rglob("*") if file.is_file() and b"-0123456789" in file.read_bytes()]


def test_a_panel_is_pooled_and_reported_by_judge(cli, serve):
    def answer(call):
        if call.body["model"] == "fake":
            return 2
        return error(400, "'temperature' is not supported") if "temperature" in call.body else 5

    run = cli.run(["a", "b"], *H, *serve(answer).flags, "--model", "other", "--votes", 2)
    assert run.values() == [3.5, 3.5]
    means = {row["rubric"]: row["value"] for row in cli.rows("report", "run") if row["metric"] == "mean"}
    assert means == {"h-score": 3.5, "h-score@fake": 2, "h-score@other": 5}
    assert [run.info["dialects"][model]["dropped"] for model in ("fake", "other")] == [[], ["temperature"]]


def test_early_stop_keeps_the_flag_and_owns_up_to_the_bias(cli, serve):
    server = serve(script(sure=True, clean=False, torn=[True, False, True, False, True]))
    records, flags = ["sure", "clean", "torn"], ["-r", "cot-flag", "--votes", 5, *server.flags]
    run = cli.run(records, *flags, "--early-stop")
    assert [score["flag"] for score in run.scores()] == [True, False, True]
    assert len(server.calls) == 3 + 3 + 5
    assert "biased" in run.err
    assert [score["flag"] for score in cli.run(records, *flags).scores()] == [True, False, True]
    assert len(server.calls) == 15


def test_a_cached_fallback_reply_has_no_say_until_the_judge_has_failed(cli, serve):
    server = serve(lambda call: 5 if call.body["model"] == "spare" else 1)
    cli.run(["word"], "-r", "h-score", "--model", "spare", "--base-url", server.url)
    flags = ["-r", "h-score", *server.flags, "--fallback-model", "spare"]
    assert cli.run(["word"], *flags, "--offline", code=1).values() == [None]
    assert cli.run(["word"], *flags).values() == [1]


@pytest.mark.parametrize("stop", [[], ["--early-stop"]])
def test_the_fallback_casts_a_vote_of_its_own_for_each_judge(cli, serve, stop):
    server = serve(lambda call: {"spare": 1 if call.nth else 5, "c": 1}.get(call.body["model"], "Hm."))
    panel = [
        "--model",
        "a",
        "--model",
        "b",
        "--model",
        "c",
        "--fallback-model",
        "spare",
        "--base-url",
        server.url,
    ]
    run = cli.run(["word"], "-r", "h-score", *panel, *stop)
    assert sorted(vote["value"] for vote in run.scores()[0]["votes"]) == [1, 1, 5]
    assert ("h-score@c" in run.out) == (not stop)
    assert "replay matches" in cli("replay", "run", "-o", "again").out
