"""What `judge rubrics NAME` says of a scorer must be what a run then does."""

import pytest

import judge

RECORDS = [{"response": "Yes, a dog.", "reference": "yes", "target": "dog", "x": 1}]
FIRST = "column,name=x,threshold=1"


def facts(name, key):
    return judge.rubrics(name).rows[0][key].split(", ")


def test_every_rubric_shows_its_metrics():
    assert all(facts(row["name"], "metrics") != [""] for row in judge.rubrics().rows)


@pytest.mark.parametrize("ref", ["pope", "bleu", "h-rate", "any", FIRST])
def test_the_metrics_and_the_cascade_are_those_of_a_run(ref):
    name, others = ref.partition(",")[0], [FIRST, "degenerate"]
    rows = judge.run(RECORDS, [*others, ref]).summary["rows"]
    assert facts(name, "metrics") == [row["metric"] for row in rows if row["rubric"] == ref]
    cascade = f"{ref},cascade={'degenerate' if name != 'pope' else 'pope'},band=0:1"
    if {"cascade", "band"} <= set(facts(name, "options")):
        judge.run(RECORDS, ["degenerate", "pope", cascade])
        assert facts(cascade, "metrics") == ["rate", "asked"]
    else:
        with pytest.raises(judge.InputError):
            judge.run(RECORDS, ["degenerate", "pope", cascade])


def test_a_judged_rubric_can_follow_in_a_cascade_and_a_pair_cannot():
    assert facts("faithfulness", "options")[-2:] == ["cascade", "band"]
    assert "cascade" not in facts("pairwise", "options")


def test_telling_inputs_from_rubrics_builds_no_other_rubric(cli, monkeypatch):
    monkeypatch.setattr("judge._scorers.registry.Rubric", None)
    cli.write(RECORDS, "answers/base.jsonl")
    cli("run", cli.write(RECORDS), "answers/{system}.jsonl", "-r", "degenerate", "pope", "-o", "run")
    assert [list(result["scores"]) for result in judge.load("run").results] == [["degenerate", "pope"]] * 2
