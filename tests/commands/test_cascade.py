"""A cascade asks the judge only inside its band, and `judge cascade` proposes that band."""

import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judge
from judge._stats.bands import best_band, inside

CHEAP = "column,name=p,threshold=0.5,better=lower"
CASCADE = "cot-flag,cascade=column,band=0.3:0.7"
RECORDS = [{"response": f"Answer {n}", "p": p} for n, p in enumerate([0.1, 0.3, 0.6, 0.9, None])]


def test_only_doubtful_records_go_to_the_judge_and_each_score_says_who_decided(cli, serve):
    server = serve(lambda call: "Answer 1" in call.text)
    run = cli.run(RECORDS, "-r", CASCADE, "-r", CHEAP, *server.flags, code=1)
    scores = run.scores(CASCADE)
    assert [score["flag"] for score in scores] == [False, True, False, True, False]
    assert [score["decided_by"] for score in scores] == [CHEAP, "cot-flag", "cot-flag", CHEAP, "cot-flag"]
    assert (len(server.calls), run.figure(CASCADE, "asked")["value"]) == (3, 0.6)
    cli("replay", "run", code=1)
    cli.run(RECORDS, "-r", "cot-flag", *server.flags, output="whole")
    assert len(server.calls) == 5


def test_the_signature_has_every_digit_of_the_band(cli):
    cascade = "cot-flag,cascade=column,band=0.30000001:1"
    run = cli.run(RECORDS[:2], "-r", CHEAP, "-r", cascade, "--model", "stub")
    assert " band=0.30000001:1" in run.out + run.err


def test_a_failed_judgment_is_not_replaced_by_the_cheap_verdict(cli, serve):
    run = cli.run(RECORDS[:2], "-r", CHEAP, "-r", CASCADE, *serve("No idea.").flags, code=1)
    assert [score["status"] for score in run.scores(CASCADE)] == ["ok", "failed"]


def test_a_dry_run_gives_the_most_that_it_can_cost(cli):
    done = cli("run", cli.write(RECORDS[:4]), "-r", CHEAP, "-r", CASCADE, "--model", "m", "--dry-run")
    assert "the most that it costs" in done.err
    assert judge.run(RECORDS[:4], [CHEAP, CASCADE], model="m", dry_run=True).calls == 4


@pytest.mark.parametrize(
    ("rubrics", "said"),
    [
        ([CASCADE], "no other measure `column`"),
        ([CHEAP, "cot-flag,cascade=column"], "needs `band`"),
        ([CHEAP, "cot-flag,cascade=column,band=0.7:0.3"], "lower end first"),
        (["degenerate", "cot-flag,cascade=degenerate,band=30:70"], "from 0 to 1"),
        ([CHEAP, "vqa-accuracy,cascade=column,band=0:1"], "one flag"),
        ([CHEAP.replace("lower", "higher"), CASCADE], "flags the good records"),
    ],
)
def test_a_cascade_that_makes_no_sense_is_refused(rubrics, said):
    with pytest.raises(judge.InputError, match=said):
        judge.run(RECORDS, rubrics, model="stub")


def pilot(count=400):
    """The cheap scorer is right at its ends, and tosses a coin between 0.4 and 0.7."""
    draw, records = random.Random(0), []
    for n in range(count):
        p = round(draw.random(), 3)
        human = draw.random() < 0.5 if 0.4 <= p <= 0.7 else p > 0.5
        records.append({"response": f"Answer {n}: {'bad' if human else 'fine'}", "p": p, "human": human})
    return records


@pytest.mark.parametrize(
    ("rubrics", "label"), [([CHEAP, "cot-flag"], None), (["cot-flag", CHEAP], "human"), ([CHEAP], "human")]
)
def test_the_proposed_band_covers_the_doubt_from_a_judge_labels_or_both(rubrics, label):
    run = judge.run(pilot(), rubrics, model=judge.Stub({": bad": True, ": fine": False}))
    rows = judge.cascade(run, label=label).rows
    [proposed] = [row for row in rows if row["proposed"]]
    assert (proposed["band_low"], proposed["band_high"]) == pytest.approx((0.4, 0.7), abs=0.1)
    assert proposed["asked"] <= 0.4 and proposed["accuracy"] >= 0.98
    assert (rows[0]["asked"], rows[-1]["asked"], rows[-1]["accuracy"]) == (0, 1, 1)
    assert rows[0]["accuracy_low"] < 0.85 < rows[0]["accuracy_high"]


@pytest.mark.parametrize("rubric", ["cot-flag", "mine.jinja"])
def test_the_proposal_can_be_pasted_and_costs_what_it_says(cli, serve, rubric):
    Path("mine.jinja").write_text('+++\nextends = "cot-flag"\n+++\n')
    server = serve(lambda call: ": bad" in call.text)
    cli.run(pilot(100), "-r", CHEAP, "-r", rubric, *server.flags, "--price", "1,1")
    rows = cli.rows("cascade", "run")
    [proposed] = [row for row in rows if row["proposed"]]
    assert proposed["cost_per_1000"] == pytest.approx(rows[-1]["cost_per_1000"] * proposed["asked"])
    flags = " ".join(cli("cascade", "run").out.split()).partition("of the judge: ")[2].split()
    again = cli.run(pilot(100), *flags, *server.flags, output="again")
    assert again.figure(flags[-1].replace(".jinja", ""), "asked")["value"] == proposed["asked"]


def test_a_band_may_be_for_part_of_a_run_and_from_labels_in_another_file():
    records = [record | {"part": n % 2, "name": f"r{n}"} for n, record in enumerate(pilot(100))]
    labels = [{"key": record["name"], "truth": record.pop("human")} for record in records]
    run = judge.run(records, CHEAP)
    rows = judge.cascade(run, label="truth", join=labels, join_on="name=key", where={"part": 1}).rows
    assert (rows[0]["n"], rows[0]["against"]) == (50, "labels")


def test_a_built_in_scorer_can_be_the_cheap_one():
    run = judge.run(pilot(40), ["degenerate", "cot-flag"], model="stub")
    for label in (None, "human"):
        assert judge.cascade(run, label=label).rows[0]["rubric"] == "degenerate"


def test_a_run_that_cannot_give_a_band_says_why(cli):
    cli.run(pilot(20), "-r", CHEAP)
    assert "--label" in cli("cascade", "run", code=2).err
    assert "at least 30" in cli("cascade", "run", "--label", "human", code=2).err


@given(st.lists(st.tuples(st.integers(0, 10), st.integers(-1, 1)), min_size=1), st.floats(0, 1))
def test_a_band_holds_no_more_than_its_share_and_leaves_no_gap_to_the_threshold(pairs, share):
    values, gains = np.array(pairs, float).T
    if band := best_band(values, gains, 4.5, share):
        assert 0 < inside(values, band).mean() <= share + 1e-9
        assert not any(4.5 < value < band[0] or band[1] < value < 4.5 for value in values)


def test_a_proposed_band_keeps_the_values_at_its_ends(cli):
    """The judge differs on a third and on two thirds, and no six digits hold either."""
    records = [
        {"response": f"Answer {n}", "p": p, "q": float(p in (1 / 3, 1))}
        for n, p in enumerate([0, 0, 0, 1 / 3, 2 / 3, 1, 1, 1] * 10)
    ]
    cli.run(records, "-r", CHEAP, "-r", "column,name=q,threshold=0.5,better=lower")
    band = cli("cascade", "run").out.rpartition("band=")[2].strip()
    assert [float(end) for end in band.split(":")] == [1 / 3, 2 / 3]


def test_one_cluster_gives_no_band_since_none_could_be_tried_on_other_records(cli):
    cli.run([record | {"site": "a"} for record in pilot(40)], "-r", CHEAP)
    assert "--cluster none" in cli("cascade", "run", "--label", "human", "--cluster", "site", code=2).err
