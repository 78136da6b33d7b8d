"""`judge agree` to choose a judge: side by side, gates, several people, and how much is needed."""

import json
import re
import shutil

import pytest
from fake_endpoint import verdict
from pytest import approx
from scipy import stats

import judge

FLAG = "column,name=judged,flag=yes"
RECORDS = [
    {"id": n, "question": "Q", "response": f"item{n}", "reference": "R", "human": n % 2} for n in range(60)
]
WRONG = {"big": range(3), "small": range(2, 20)}


@pytest.fixture
def flags(serve):
    def answer(call):
        n, model = int(re.search(r"item(\d+)", call.text)[1]), call.body["model"]
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        return verdict(bool(n % 2) != (n in WRONG[model]), usage=usage)

    return ["-r", "cot-flag", "--base-url", serve(answer).url]


def test_judges_of_a_panel_or_of_several_runs_stand_side_by_side(cli, flags):
    cli.run(RECORDS, *flags, "--model", "big,price=2,10", "--model", "small,price=0.1,1", output="panel")
    cli.run(RECORDS, *flags, "--model", "big", "--price", "2,10", output="big")
    cached = cli.run(RECORDS[::-1], *flags, "--model", "small", "--price", "0.1,1", output="small")
    assert cached.info["cost"]["paid"]["replies"] == 0
    small, big = cli.rows("agree", "small", "big", "--label", "human")
    assert (big["run"], big["model"], big["best"], big["accuracy"]) == ("big", "big", True, 57 / 60)
    assert (small["difference"], small["pairs"]) == (approx(-15 / 60), 60)
    assert small["p"] >= stats.binomtest(2, 19).pvalue * 0.999 and small["difference_high"] < 0
    assert (big["cost_per_1000"], small["cost_per_1000"]) == (3, 0.2)
    pooled, _, part = cli.rows("agree", "panel", "--label", "human")
    assert (pooled["cost_per_1000"], part["cost_per_1000"]) == (3.2, 0.2)
    assert part["difference_low"] == approx(small["difference_low"]) and part["p"] > small["p"]
    assert re.search(
        r"big +60 +0 +0.950 .* best .*\$3.00", cli("agree", "small", "big", "--label", "human").out
    )
    assert [row["run"] for row in judge.agree({"a": "small", "b": "big"}, label="human").rows] == ["a", "b"]


def test_an_unknown_cost_is_not_zero_and_records_without_a_reply_do_not_lower_it(cli, flags):
    cli.run(RECORDS[:30], *flags, "--model", "big")
    [row] = cli.rows("agree", "run", "--label", "human")
    assert row["cost_per_1000"] is None and "--price" in row["cost_note"]
    cli.run(RECORDS, *flags, "--model", "big", "--price", "2,10", "--offline", code=1)
    assert cli.rows("agree", "run", "--label", "human")[0]["cost_per_1000"] == 3


def scored(cli, output, wrong=(), count=60, first=0, code=0, **fields):
    said = [("no", "yes")[(n % 2) != (n in wrong)] for n in range(count)]
    records = [{"id": first + n, "judged": said[n], "human": n % 2, "part": n // 30} for n in range(count)]
    changed = [r | {name: value(r) for name, value in fields.items()} for r in records]
    cli.run(changed, "-r", FLAG, output=output, code=code)


def test_runs_that_cannot_be_compared(cli):
    scored(cli, "a")
    scored(cli, "b", first=100)
    assert "share no labelled record" in cli("agree", "a", "b", "--label", "human", code=2).err
    scored(cli, "b", human=lambda r: 1)
    assert "different labels for 30" in cli("agree", "a", "b", "--label", "human", code=2).err
    scored(cli, "b", count=40)
    assert "share 40" in cli("agree", "a", "b", "--label", "human").err


def test_a_judge_that_mostly_failed_is_not_the_best(cli):
    scored(cli, "a", wrong=range(10, 15))
    scored(cli, "b", judged=lambda r: r["judged"] if r["id"] < 5 else None, code=1)
    a, b = cli.rows("agree", "a", "b", "--label", "human")
    assert (a["best"], b["accuracy"], b["failed"], b["pairs"]) == (True, 1, 55, 5)


def test_groups_and_parts_have_their_own_best(cli):
    scored(cli, "a", wrong=range(10))
    scored(cli, "b", wrong=range(30, 45))
    rows = cli.rows("agree", "a", "b", "--label", "human", "--by", "part")
    assert [row["best"] for row in rows] == [True, False, True, False, True, False]
    _, b = cli.rows("agree", "a", "b", "--label", "human", "--where", "part=1")
    assert (b["n"], b["difference"], b["worst"][0]["id"], b["worst"][0]["line"]) == (30, -0.5, "30", 31)
    assert "matches no record" in cli("agree", "a", "--label", "human", "--where", "part=7", code=2).err


def test_gates(cli):
    scored(cli, "a", wrong=range(3))
    scored(cli, "b", wrong=range(20))
    cli(
        "agree",
        "a",
        "--label",
        "human",
        "--gate",
        "kappa.low>0.6",
        "--gate",
        "corrected<=0.5",
        "--gate",
        "n>=60",
    )
    missed = cli("agree", "a", "b", "--label", "human", "--gate", "accuracy>=90%", code=4)
    assert missed.err.count("gate missed") == 1 and "run b" in missed.err and "from the best" in missed.out
    junit = cli("agree", "a", "b", "--label", "human", "--gate", "f1>0.9", "--format", "junit", code=4).out
    assert (junit.count("<testcase"), junit.count("<failure")) == (2, 1)
    assert "no figure" in cli("agree", "a", "--label", "human", "--gate", "cost_per_1000<1", code=4).err
    assert "`kappa`" in cli("agree", "a", "--label", "human", "--gate", "kapa>0", code=2).err
    with pytest.raises(judge.GateMissed, match="part 0") as raised:
        judge.agree(["a", "b"], label="human", by="part", gate="accuracy[*]>0.8")
    assert raised.value.run.folder.name == "b" and len(raised.value.result.rows) == 6


def test_several_people(cli):
    from sklearn.metrics import cohen_kappa_score

    ann, bob, cy = (
        [(n % 2) ^ (n in odd) for n in range(60)] for odd in (range(6), range(6, 15), range(50, 60))
    )
    scored(cli, "run", ann=lambda r: ann[r["id"]], bob=lambda r: bob[r["id"]], cy=lambda r: cy[r["id"]])
    two = judge.agree("run", label=["ann", "bob"])
    assert two.rows == judge.agree("run", label="bob").rows
    assert two.details["people"][0]["kappa"] == approx(cohen_kappa_score(ann, bob))
    three = json.loads(
        cli("agree", "run", *["--label", "ann", "--label", "bob", "--label", "cy", "--format", "json"]).out
    )
    assert three["rows"][0]["accuracy"] == 1
    assert [row["one"] for row in three["people"]] == ["ann", "ann", "bob", "all people", FLAG, FLAG, FLAG]
    assert "some are flags" in cli("agree", "run", "--label", "judged", "--label", "id", code=2).err


def test_each_filled_copy_of_a_sheet_is_a_person(cli):
    scored(cli, "run", human=lambda r: None, response=lambda r: "R")
    cli("agree", "run", "--sample", 20, "-o", "ann.csv", "--label", "human")
    shutil.copy("ann.csv", "bob.csv")
    for name, noes in (("ann.csv", 0), ("bob.csv", 5)):
        with open(name, "r+", encoding="utf-8") as file:
            text = file.read().replace('""\n', "no\n", noes).replace('""\n', "yes\n")
            file.seek(0)
            file.write(text)
            file.truncate()
    found = judge.agree("run", join=["ann.csv", "bob.csv"])
    assert (found.rows[0]["n"], found.details["people"][0]["accuracy"]) == (20, 0.75)


def test_a_plan_counts_labels_or_else_records(cli):
    scored(cli, "a", wrong=range(6), human=lambda r: r["human"] if r["id"] < 50 else None)
    scored(cli, "b", wrong=range(3, 12), human=lambda r: r["human"] if r["id"] < 50 else None)
    width, corrected, *_, gap = judge.agree(["a", "b"], label="human", width=0.1, difference=0.05).details[
        "needed"
    ]
    assert (width["unit"], width["pilot"], width["needed"]) == ("labels", 50, approx(180, abs=5))
    assert corrected["needed"] is None and "judge more records" in corrected["note"]
    assert (gap["against"], gap["needed"]) == (f"{FLAG} in a", approx(620, abs=15))
    alone, unpaired = cli.rows("agree", "a", "--width", 0.1, "--difference", 0.1)
    assert (alone["needed"], unpaired["needed"]) == (approx(384, abs=3), approx(404, abs=5))  # the textbook's
    [paired] = cli.rows("agree", "a", "b", "--difference", 0.1)
    assert paired["against"] == "a" and paired["needed"] < 150
    assert "0.05" in cli("agree", "a", "--difference", 5, code=2).err
    assert "two judges" in cli("agree", "a", "--label", "human", "--difference", 0.1, code=2).err
    assert "a pilot needs 10 clusters" in cli("agree", "a", "--width", 0.1, "--cluster", "part").out


def test_a_dry_run_takes_the_length_of_replies_from_the_cache(serve):
    server = serve(verdict(3, usage={"prompt_tokens": 950, "completion_tokens": 900}))
    options = {"model": "fake", "base_url": server.url, "price": "0,1"}
    judge.run(RECORDS[-5:], "h-score", **options)
    plan = judge.run(RECORDS, "h-score", dry_run=True, **options)
    assert (plan.calls, plan.measured, plan.completion_tokens, plan.cost) == (55, 55, 49500, approx(0.0495))
    both = judge.run(RECORDS, ["cot-flag", "h-score"], dry_run=True, **options)
    assert both.completion_tokens == 49500 + 60 * 120 and "55 replies are taken" in str(both)
