"""What cannot be judged gets no score."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judge

ERRORS = ["CUDA out of memory. Tried to allocate 2 GiB", "Error: 503", "Traceback (most recent call last):"]
PASSED_ON = [
    "Error calling the API: Connection error.",
    "Error generating answer: timeout",
    "RuntimeError: Input type (float) and bias type (c10::Half) should be the same",
    "429 RESOURCE_EXHAUSTED. {'error': {'code': 429}}",
    '{"detail":"Internal Server Error"}',
    "An error occurred while processing your request. Please try again later.",
]
PROSE = [
    "Failed to connect with voters, she lost in 1988.",
    "An error occurred in 1999 when two teams mixed their units.",
    "Error handling in Python: wrap the call in a try block.",
]
RUBRICS = [
    *("h-score", "cot-flag", "claims", "faithfulness", "consistency", "vqa-accuracy", "vqa-hallucination"),
    *("pairwise", "Is it true?", "h-score,replies=reply", "h-rate", "pope", "bleu", "rouge-l"),
]
RECORD = {
    "question": "Who?",
    "reference": "Ada.",
    "context": "Ada did.",
    "samples": ["Ada."],
    "baseline": "Bo.",
    "target": "a name",
    "label": "no",
    "reply": '{"reasoning": "r", "score": 1}',
}


@settings(max_examples=45)
@given(st.sampled_from(RUBRICS), st.sampled_from(ERRORS), st.booleans())
def test_an_error_message_gets_no_score_and_no_request(rubric, response, by_client):
    stub, record = judge.Stub({}), RECORD | {"response": response}
    if by_client:
        with judge.Client(model=stub) as client:
            values = [score.value for score in client.score(record, rubric).values()]
    else:
        run = judge.run([record], rubric, model=stub)
        values = [score["value"] for score in run.results[0]["scores"].values()]
        assert judge.replay(run).matches
    assert (values, stub.prompts) == ([None], [])


def test_errors_are_told_from_prose_that_begins_like_them():
    run = judge.run([{"response": text} for text in PASSED_ON + PROSE], "h-score", model="stub")
    failed = [
        result["record"]["response"] for result in run.results if not result["scores"]["h-score"]["votes"]
    ]
    assert failed == PASSED_ON
    pair = judge.run([RECORD | {"response": "Ada.", "baseline": ERRORS[0]}], "pairwise", model="stub")
    assert pair.results[0]["scores"]["pairwise"]["status"] == "skipped"


def test_an_error_that_is_the_answer_is_scored():
    asked = {"question": "What does 1/0 raise?", "response": "ZeroDivisionError: division by zero"}
    known = judge.run([asked | {"reference": "ZeroDivisionError"}], "cot-flag", model="stub")
    allowed = judge.run([asked], "cot-flag", model="stub", allow="error-messages")
    assert [run.figure("cot-flag", "rate")["n"] for run in (known, allowed)] == [1, 1]
    assert judge.replay(allowed).matches


def test_a_papers_rule_scores_an_error_and_a_gate_counts_it_as_missing():
    run = judge.run(
        [{"id": n, "label": "yes", "response": ERRORS[0]} for n in range(9)], "pope,parse=original"
    )
    assert run.check("accuracy>0.9", allow="missing-scores").failed == 0
    with pytest.raises(judge.GateMissed):
        run.check("accuracy>0.9")


@pytest.mark.parametrize(
    ("rubric", "record", "value"),
    [
        ("vqa-accuracy", {"reference": "No", "response": "no."}, 100),
        ("vqa-hallucination", {"reference": "No", "response": "No"}, 0),
        ("cot-flag", {"reference": ["J. A.", "Jane Austen"], "response": "Jane Austen"}, 0),
        ("cot-flag", {"context": "Ada did.", "response": " ".join(map(str, range(60)))}, None),
    ],
)
def test_the_embedded_judge_is_not_asked_where_it_is_known_to_err(rubric, record, value):
    run = judge.run([{"question": "Who?", **record}], rubric, model="local", offline=True)
    score = run.results[0]["scores"][rubric]
    assert score["value"] == value and (value is not None or "grounded" in score["reason"])
    assert judge.replay(run).matches
