"""What reaches the judge as `response` is the model's answer."""

import json

import pytest

from judge._core.thinking import after_thinking, split_thinking
from judge._records import RecordReader, read

SAID = "No name shows."
TURN = {"role": "assistant", "content": SAID}
COMPLETION = {"model": "m", "choices": [{"message": TURN, "finish_reason": "stop"}]}
BLOCKS = [{"type": "thinking", "thinking": "Bo?"}, {"type": "text", "text": SAID}]
THOUGHTS = [
    f"<think>Bo?</think>\n\n{SAID}",
    f"Bo?\n</think>\n{SAID}",
    f"[THINK]Bo?[/THINK]{SAID}",
    f"◁think▷Bo?◁/think▷{SAID}",
    f"<seed:think>Bo?</seed:think>{SAID}",
    f"<|channel>thought\nBo?<channel|>{SAID}",
    f"<|channel|>analysis<|message|>Bo?<|end|><|start|>assistant<|channel|>final<|message|>{SAID}",
    f"analysisBo?assistantfinal{SAID}",
    f"Thinking...\nBo?\n...done thinking.\n\n{SAID}",
]


def response(cell):
    with read([{"response": cell}]) as dataset:
        [record] = dataset
    assert RecordReader({}).read({"response": cell})[0].fields == record.fields
    return record.get("response")


@pytest.mark.parametrize("text", THOUGHTS)
def test_replies_and_responses_know_the_same_thinking(text):
    assert split_thinking(text) == (SAID, "Bo?")
    assert after_thinking(text) == (text.index(SAID), SAID)
    assert response(text) == SAID


@pytest.mark.parametrize(
    "cell",
    [
        f"<think>Bo?</think><answer>{SAID}</answer>",
        f"<|begin_of_thought|>Bo?<|end_of_thought|><|begin_of_solution|>{SAID}<|end_of_solution|>",
        BLOCKS,
        json.dumps(BLOCKS),
        str(COMPLETION),
        TURN,
        {"content": [{"type": "new_kind", "text": "Bo?"}, *BLOCKS], "stop_reason": "end_turn"},
        {"body": COMPLETION},
        [{"role": "user", "content": "Who?"}, TURN],
        COMPLETION,
        {"status_code": 200, "body": COMPLETION},
        {"choices": [{"text": SAID, "finish_reason": "stop"}]},
        {"type": "message", "role": "assistant", "content": BLOCKS},
        {"candidates": [{"content": {"parts": [{"text": "Bo?", "thought": True}, {"text": SAID}]}}]},
        {"model": "m", "done": True, "response": f"<think>Bo?</think>{SAID}"},
        [{"generated_text": [{"role": "user", "content": "Who?"}, TURN]}],
        {
            "object": "response",
            "status": "completed",
            "output": [
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Bo?"}]},
                {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SAID}]},
            ],
        },
    ],
)
def test_the_answer_is_unwrapped(cell):
    assert response(cell) == SAID


@pytest.mark.parametrize(
    "cell",
    [
        "Models write <think> and </think> around their thoughts.",
        "Close it with `</think>`.",
        "```xml\n<reasoning>why</reasoning>\n```",
        "analysis shows nothing",
        '{"role": "assistant manager", "content": "x"}',
        {"choices": ["a", "b"], "answer": "a"},
        ["a", "b"],
        " padded ",
    ],
)
def test_other_answers_stay_whole(cell):
    assert response(cell) == cell


def test_a_failed_request_is_missing_and_unfinished_thinking_is_empty():
    assert response({"status_code": 429, "body": {"error": {"message": "Slow down"}}}) is None
    assert response({"model": "m", "choices": []}) is None
    assert response("<think>Bo, or") == ""


def test_the_whole_cell_is_kept_and_one_note_says_so(caplog):
    caplog.set_level("INFO", "judge")
    with read([{"response": text, "samples": [text], "baseline": text} for text in THOUGHTS]) as dataset:
        rows = [record.fields for record in dataset]
    assert [row["original_response"] for row in rows] == THOUGHTS
    assert {(row["baseline"], *row["samples"]) for row in rows} == {(SAID, SAID)}
    assert caplog.text.count("without thinking") == 1


def test_an_unknown_object_draws_a_note(caplog):
    caplog.set_level("INFO", "judge")
    response({"verdict": "x", "why": "y"})
    assert "an object (verdict, why)" in caplog.text


def test_a_harness_failure_marker_is_no_answer(cli):
    run = cli.run(["[HARNESS_REQUEST_FAILED after 3 retries] closed", "At noon."], "-r", "degenerate")
    assert [
        json.loads(line)["scores"]["degenerate"]["value"] for line in (run.folder / "results.jsonl").open()
    ] == [1, 0]
