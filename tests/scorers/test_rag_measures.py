"""Which part of a RAG system failed: `correctness`, `relevance`, `context-recall`, and groups by their flags."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judge

RECORD = {
    "question": "ZZ-question?",
    "context": ["ZZ-context."],
    "reference": "ZZ-reference.",
    "response": "ZZ-response.",
}


@pytest.mark.parametrize(
    ("rubric", "unseen"),
    [("correctness", "context"), ("relevance", "context reference"), ("context-recall", "response")],
)
def test_each_sees_only_its_own_evidence(rubric, unseen):
    stub = judge.Stub({})
    assert judge.run([RECORD], rubric, model=stub).failed == 0
    assert [field for field in RECORD if f"ZZ-{field}" not in str(stub.prompts)] == unseen.split()


def reader(messages):
    """Finds a reference's sentence supported, or an answer right, if it says "known"."""
    text = messages[-1]["content"]
    if "<response>" in text:
        return json.dumps({"reasoning": "", "correct": "known" in text.partition("<response>")[2]})
    said = text.partition("<reference>")[2].split("[S")[1:]
    verdicts = ["supported" if "known" in sentence else "unsupported" for sentence in said]
    listed = [
        {"sentence": n, "reasoning": "", "evidence": [], "verdict": v} for n, v in enumerate(verdicts, 1)
    ]
    return json.dumps({"sentences": listed})


@pytest.mark.parametrize(
    ("reference", "value"),
    [("It is known. It is new.", 0.5), (["It is new.", "It is known."], 1), ("12", 0), ("known", 1)],
)
def test_recall_is_the_supported_share_of_the_best_reference(reference, value):
    run = judge.run([{"context": "Text.", "reference": reference}], "context-recall", model=reader)
    score = run.results[0]["scores"]["context-recall"]
    assert (score["value"], score["flag"], judge.replay(run).matches) == (value, value < 1, True)


def test_one_table_says_which_wrong_answers_had_the_evidence():
    kinds = [("known", "known")] * 3 + [("known", "wrong")] * 2 + [("new", "wrong")]
    records = [
        {"id": n, "context": "Text.", "reference": ref, "response": said}
        for n, (ref, said) in enumerate(kinds)
    ]
    run = judge.run(records, ["correctness", "context-recall"], model=reader, by="context-recall.flag")
    had, lacked = (
        run.figure("correctness", "rate", **{"context-recall.flag": flag}) for flag in (False, True)
    )
    assert [(row["n"], row["value"]) for row in (had, lacked)] == [(5, 0.4), (1, 1)]
    assert {row["n"] for row in judge.report(run, where="correctness.flag=true", by="none").rows} == {3}
    assert judge.replay(run).matches
    with pytest.raises(judge.InputError, match="correctness"):
        judge.run(records, "correctness", model=reader, by="corectness.flag")


@given(st.sampled_from([1, 10**3, 10**9, "iso", "offset"]), st.sampled_from(["day", "week", "month"]))
def test_a_timestamp_groups_by_its_period(unit, period):
    written = {"iso": "2027-01-03T23:30:00Z", "offset": "2027-01-04 01:30:00+02:00"}
    record = {"response": "a", "meta": {"at": written.get(unit) or 1_799_019_000 * unit}}
    [_, row] = judge.run([record], "degenerate", by=f"meta.at.{period}").summary["rows"][-3::2]
    assert list(row["group"].values()) == [
        {"day": "2027-01-03", "week": "2026-W53", "month": "2027-01"}[period]
    ]


@pytest.mark.parametrize(
    ("name", "ours"), [("answer_relevancy", "relevance"), ("HallucinationMetric", "faithfulness")]
)
def test_another_tools_name_leads_to_ours(name, ours):
    with pytest.raises(judge.InputError, match=f"`{ours}`"):
        judge.run([RECORD], name, model="stub")


def test_a_question_says_which_answer_it_flags():
    assert "answer yes" in repr(judge.run([RECORD], "Is it rude?", model="stub"))
    assert "answer no" in repr(judge.run([RECORD], "Is it kind?,flag=false", model="stub"))


@pytest.mark.model
def test_grounded_takes_a_call_for_what_was_done_and_not_for_a_fact():
    def log(name, arguments, result, answer):
        call = {"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}
        turns = [
            {"role": "user", "content": "Book the noon ferry."},
            call,
            {"role": "tool", "content": result},
        ]
        return {"messages": [*turns, {"role": "assistant", "content": answer}]}

    booking = "book_ferry", {"time": "18:00"}, '{"ok": true}'
    logs = [log(*booking, f"I booked the {time} ferry.") for time in ("18:00", "noon")]
    logs.append(
        log(
            "search", {"query": "the hotel has free parking"}, "It has a pool.", "The hotel has free parking."
        )
    )
    assert [result["scores"]["grounded"]["flag"] for result in judge.run(logs, "grounded").results] == [
        False,
        True,
        True,
    ]
