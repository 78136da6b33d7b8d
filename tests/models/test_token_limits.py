"""Prompts and replies that do not fit, and what one record may teach about the others."""

import pytest
from fake_endpoint import completion, error, verdict

H = ["-r", "h-score"]
HALF = '{"reasoning": "It'


def limits(server):
    return [call.body["max_tokens"] for call in server.calls]


@pytest.mark.parametrize(
    ("text", "counted"),
    [
        ("word " * 5000, 2050),
        ("没有狗。" * 2000, 2051),
        ('{"a":[1,2]},' * 1500, 4098),
        ("considerable " * 6000, 4096),
        ("word " * 9000, 2047),
    ],
    ids=["words", "chinese", "json", "whole window", "window less one"],
)
def test_a_verdict_on_a_cut_prompt_is_no_score(cli, serve, text, counted):
    server, flags = serve(verdict(4, usage={"prompt_tokens": counted})), [*H, "--price", "1,1"]
    run = cli.run([text], *flags, *server.flags, code=1)
    assert "OLLAMA_CONTEXT_LENGTH" in run.scores()[0]["reason"]
    assert (len(server.calls), run.info["cost"]["paid"]["prompt_tokens"]) == (1, counted)
    server.answer = verdict(4, usage={"prompt_tokens": 9876})
    assert cli.run([text], *flags, *server.flags).values() == [4]


def test_a_re_ask_from_which_the_record_was_dropped_is_no_score(cli, serve):
    server = serve(lambda call: verdict(4, usage={"prompt_tokens": 611}) if call.nth else "No verdict.")
    assert "cut the prompt" in cli.run(["word " * 3000], *H, *server.flags, code=1).scores()[0]["reason"]


def test_a_low_count_is_put_to_the_test(cli, serve):
    uncached = serve(lambda call: verdict(4, usage={"prompt_tokens": len(call.text) // 20}))
    assert cli.run(["word " * 9000], *H, *uncached.flags).values() == [4]
    cutting = serve(verdict(4, usage={"prompt_tokens": 2345}))
    assert "cut the prompt" in cli.run(["word " * 9000], *H, *cutting.flags, code=1).scores()[0]["reason"]


@pytest.mark.parametrize(
    "text", ["word " * 1500, "a" + " " * 20000 + "-" * 20000], ids=["by chance", "padding"]
)
def test_a_count_that_proves_no_cut_fails_no_record(cli, serve, text):
    run = cli.run([text + "1", text + "2"], *H, *serve(verdict(4, usage={"prompt_tokens": 2050})).flags)
    assert run.values() == [4, 4]


@pytest.mark.parametrize(
    ("cut", "raised"),
    [
        (
            completion(HALF, "length", {"prompt_tokens": 900, "completion_tokens": 9, "total_tokens": 2948}),
            16384,
        ),
        (completion(HALF, "MAX_TOKENS"), 8192),
    ],
    ids=["hidden thinking", "another name"],
)
def test_a_cut_off_is_never_paid_for_twice_at_one_limit(cli, serve, cut, raised):
    server = serve(cut)
    cli.run(["a"], *H, *server.flags, code=1)
    assert limits(server) == [2048, raised]
    cli.run(["b"], *H, *server.flags, "--param", "max_tokens=99", code=1)
    assert limits(server)[2:] == [99]


@pytest.mark.parametrize("finish", ["length", "content_filter"])
def test_the_fallback_takes_over_from_a_reply_that_is_not_asked_for_again(cli, serve, finish):
    server = serve(lambda call: completion(HALF, finish) if call.body["model"] == "fake" else 2)
    run = cli.run(["a"], *H, *server.flags, "--fallback-model", "spare", "--param", "max_tokens=99")
    assert (run.values(), len(server.calls)) == ([2], 2)
    cli("replay", "run", "-o", "again")


@pytest.mark.parametrize(("prompt", "value"), [(12541, None), (7500, 4)])
def test_one_long_record_lowers_no_other_limit(cli, serve, prompt, value):
    def answer(call):
        limit = call.body["max_tokens"]
        if "lengthy" not in call.text or prompt + limit <= 8193:
            return 4
        given = f"Given: {prompt} `inputs` tokens and {limit} `max_new_tokens`"
        return error(422, f"`inputs` tokens + `max_new_tokens` must be <= 8193. {given}")

    server = serve(answer)
    run = cli.run(["lengthy", *"abcd"], *H, *server.flags, "--concurrency", 1, code=int(not value))
    assert run.values() == [value, 4, 4, 4, 4]
    assert {call.body["max_tokens"] for call in server.calls if "lengthy" not in call.text} == {2048}


def test_a_raised_limit_that_a_minutes_allowance_cannot_hold_comes_down(cli, serve):
    def answer(call):
        if (asked := 946 + call.body["max_tokens"]) > 8000:
            return error(413, f"Request too large on tokens per minute (TPM): Limit 8000, Requested {asked}")
        return completion("", "length", reasoning="Hm") if "thinker" in call.text and asked < 3000 else 4

    server = serve(answer)
    assert cli.run(["thinker", *"abcdefgh"], *H, *server.flags, "--concurrency", 1).values() == [4] * 9
    assert limits(server)[-1] == 4096
