"""--dry-run, --max-cost, prices and the closing line."""

import re
from pathlib import Path

import pytest
from fake_endpoint import verdict

import judge
from judge._models.prices import list_price

H = ["-r", "h-score"]
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}


def test_a_dry_run_counts_and_sends_nothing(cli, serve):
    server = serve(4)
    cli.run(["a"], *H, *server.flags, "--votes", 3)
    source = cli.write(["a", "b", "b", "c"])
    plan = cli(
        "run", source, *H, *server.flags, "--votes", 3, "--price", "10,10", "--dry-run", "-o", "plan"
    ).out
    assert re.search(r"calls +6\n +cache hits +3\n +tokens .*\n +cost +about \$0\.\d", plan)
    assert all(message["content"] in plan for message in server.calls[0].body["messages"])
    assert len(server.calls) == 3
    assert not Path("plan").exists()


def test_the_closing_line_says_what_was_paid_and_saved(cli, serve):
    flags = [*H, *serve(verdict(4, usage=USAGE)).flags, "--price", "100,1000"]
    cli.run(["a"], *flags)
    run = cli.run(["a", "b", "c"], *flags)
    assert "$0.40 for 2 new replies" in run.err
    assert "saved $0.20" in run.err
    assert run.info["cost"]["paid"]["usd"] == pytest.approx(0.4)


def test_invalid_replies_and_hidden_thinking_are_counted(cli, serve):
    server = serve(lambda call: verdict(4 if call.nth else 999, usage=USAGE | {"total_tokens": 1500}))
    paid = cli.run(["a"], *H, *server.flags, "--price", "1,1").info["cost"]["paid"]
    assert (paid["replies"], paid["completion_tokens"]) == (2, 1000)


def test_an_unknown_price_is_not_zero(cli, serve):
    server = serve(4)
    assert "--price" in cli.run(["a"], *H, *server.flags, "--max-cost", 1, code=2).err
    assert re.search("cost +unknown", cli("run", "in.jsonl", *H, *server.flags, "--dry-run").out)
    assert not server.calls
    run = cli.run(["a"], *H, *server.flags)
    assert "Cost: unknown" in run.err
    assert run.info["cost"]["paid"]["usd"] is None


def test_unreported_usage_is_not_zero(cli, serve):
    run = cli.run(["a"], *H, *serve(verdict(4, usage={})).flags, "--price", "1,1")
    assert run.info["cost"]["paid"]["usd"] is None


def test_a_list_price_discounts_cached_tokens():
    price = list_price("gpt-4o-mini", "http://127.0.0.1:9/v1")
    assert 0 < price.cached < price.input < price.output
    assert price.of(USAGE | {"cached_tokens": 500}) < price.of(USAGE)


@pytest.mark.usefixtures("short_waits")
@pytest.mark.parametrize("kind", ["short", "longest", "billed faults"])
def test_the_cap_is_hard_and_mostly_used(cli, serve, kind):
    billed = []

    def answer(call):
        reply = 20 if kind == "short" else call.body["max_tokens"]
        billed.append({"prompt_tokens": len(call.text) // 4, "completion_tokens": reply})
        faulty = kind == "billed faults" and not call.nth
        return verdict(4, finish="abort" if faulty else "stop", usage=billed[-1])

    server, records = serve(answer), [f"r{n}" for n in range(150)]
    run = cli.run(records, *H, *server.flags, "--price", "100,100", "--max-cost", 4, code=3)
    assert "--max-cost" in run.err
    assert 3 < sum(sum(usage.values()) for usage in billed) * 100 / 1e6 <= 4


def test_a_cap_of_nothing_still_reads_the_cache(cli, serve):
    server = serve(4)
    flags = [*H, *server.flags, "--price", "1,1"]
    cli.run(["a"], *flags)
    cli.run(["a"], *flags, "--max-cost", 0)
    cli.run(["b"], *flags, "--max-cost", 0, code=3)
    assert len(server.calls) == 1


def test_a_local_copy_of_a_model_has_no_list_price(cli):
    plan = judge.run([{"response": "a"}], "h-score", model="deepseek-r1:8b", dry_run=True)
    assert plan.cost is None


def test_a_large_photo_is_counted_as_it_is_billed(picture):
    def tokens(image):
        record = {"response": "a", "image": image}
        return judge.run([record], "Is it so?", model="gpt-4o", dry_run=True).prompt_tokens

    assert tokens(picture("photo.png", size=(4000, 3000))) - tokens(None) == pytest.approx(765, abs=30)


@pytest.mark.usefixtures("short_waits")
@pytest.mark.parametrize(
    "billed",
    [{"choices": []}, verdict(4, finish="error"), {"error": {"code": 502, "message": "Upstream."}}],
    ids=["no choices", "broken off", "error in 200"],
)
def test_billed_replies_that_are_retried_are_in_the_cost(cli, serve, billed):
    server = serve(lambda call: (verdict(4) if call.nth else billed) | {"usage": USAGE})
    assert cli.run(["a"], *H, *server.flags, "--price", "1000,0").info["cost"]["paid"]["usd"] == 2


@pytest.mark.usefixtures("short_waits")
def test_a_dropped_connection_counts_against_the_cap_and_is_mentioned(cli, serve):
    def answer(call):
        if not call.nth:
            call.request.transport.abort()
        return verdict(4, usage={"prompt_tokens": 900, "completion_tokens": 100})

    server = serve(answer)
    flags = [*H, *server.flags, "--price", "0,10000", "--param", "max_tokens=100"]
    assert "may also bill" in cli.run(["a"], *flags).err
    cli.run([f"r{n}" for n in range(20)], *flags, "--max-cost", 6, code=3)
    assert len(server.calls) <= 2 + 6


@pytest.mark.parametrize(
    ("asked", "served", "times"),
    [("priority", None, 2), ("priority", "default", 1), ("auto", "priority", 2), ("flex", "flex", 0.5)],
)
def test_a_reply_costs_what_the_tier_that_served_it_does(cli, serve, asked, served, times):
    server = serve(verdict(4, usage=USAGE) | {"service_tier": served})
    flags = [*H, "--model", "gpt-5", "--base-url", server.url, "--param", f"service_tier={asked}"]
    right = pytest.approx(times * list_price("gpt-5", None).of(USAGE))
    assert cli.run(["a"], *flags).info["cost"]["paid"]["usd"] == right
    assert cli.run(["a"], *flags).info["cost"]["saved"]["usd"] == right


def test_plans_and_the_cap_know_the_tier(cli, serve):
    def plan(**param):
        return judge.run([{"response": "a"}], "h-score", model="gpt-5", param=param, dry_run=True).cost

    assert plan(service_tier="priority") == pytest.approx(2 * plan())
    server = serve(verdict(4, usage={"prompt_tokens": 900, "completion_tokens": 2048}))
    flags = [*H, "--model", "gpt-5", "--base-url", server.url, "--param", "service_tier=priority"]
    cli.run(list("abcdefghij"), *flags, "--max-cost", 0.2, code=3)
    assert len(server.calls) == 4  # at $0.043 each


def test_a_tier_without_a_list_price_is_named():
    assert "none is listed for the priority tier" in list_price("gpt-4", None, "priority").source
