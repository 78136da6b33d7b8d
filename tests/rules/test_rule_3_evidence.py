"""The model is shown the evidence that the record holds, or is not asked."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judge

FACT = "Built in 1931."
ASKED, ANSWER = {"role": "user", "content": "When?"}, {"role": "assistant", "content": "In 1950."}
PLAIN = {"question": "When?", "response": "In 1950."}
SENT = [
    *(PLAIN | {name: FACT} for name in ("context", "retrieved_docs", "sourceDocuments", "system_prompt")),
    PLAIN | {"system": f"You guide the bridge's visitors. {FACT}"},
    PLAIN | {"chat_history": [["Hello", FACT]]},
    PLAIN | {"history": f'[{{"role": "user", "content": "{FACT}"}}]'},
    {"messages": [{"role": "system", "content": FACT}, ASKED, ANSWER]},
    {"messages": [{"role": "user", "content": FACT}, ANSWER, ASKED, ANSWER]},
    {"messages": [ASKED, {"role": "tool", "content": FACT}, ANSWER]},
    {"messages": [ASKED, ANSWER, ASKED, ANSWER], "system_prompt": FACT},
]
REFUSED = [
    *(PLAIN | {name: FACT} for name in ("document", "passages", "evidence", "context_1", "search_results")),
    PLAIN | {"documents": {"d1": FACT}},
    PLAIN | {"metadata": f'{{"context": "{FACT}"}}'},
    PLAIN | {"meta": {"retrievedDocs": [FACT]}},
    PLAIN | {"context": "Other.", "retrieval_context": [FACT]},
    PLAIN | {"retrieved_docs": [FACT], "source_documents": [FACT]},
    {"messages": [ASKED, {"role": "retriever", "content": FACT}, ANSWER]},
]
WAYS = ["collect", *((how, rubric) for how in ("run", "client") for rubric in ("cot-flag", "Is it true?"))]


def prompts(way, record, **options):
    seen = []

    def model(messages):
        seen.append(str(messages))
        return "No verdict."

    options |= {"model": model, "cache": False}
    if way == "collect":
        judge.collect([record], output="out.jsonl", **options)
    elif way[0] == "run":
        judge.run([record], way[1], **options)
    else:
        with judge.Client(**options) as client:
            client.score(record, way[1])
    return seen


@settings(max_examples=90)
@given(st.sampled_from(WAYS), st.sampled_from(SENT + REFUSED))
def test_evidence_is_sent_or_the_input_is_refused(way, record):
    if record in SENT:
        assert FACT in prompts(way, record)[0]
        return
    with pytest.raises(judge.InputError, match="unseen-evidence"):
        prompts(way, record)
    assert prompts(way, record, allow="unseen-evidence")


@pytest.mark.parametrize("column", ["gold_answer", "goldAnswers", "correct_answer", "ground_truths"])
def test_a_plain_name_is_a_reference(column):
    assert FACT in prompts(("run", "cot-flag"), PLAIN | {column: FACT})[0]


@pytest.mark.parametrize("column", ["answer", "target", "solution"])
def test_a_doubtful_name_is_settled_by_a_map(column):
    with pytest.raises(judge.InputError, match=f"reference={column}"):
        prompts(("run", "cot-flag"), PLAIN | {column: FACT})
    assert FACT in prompts(("run", "cot-flag"), PLAIN | {column: FACT}, map={"reference": column})[0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"meta": {"a": "b"}}, {"meta": {"context": FACT}}),
        ({"documents": 3}, {"documents": FACT}),
        ({"reference": "Own."}, {"expected_output": FACT}),
        ({}, {"answers": {"text": [FACT]}}),
        ({}, {"answer": True}),
    ],
)
def test_each_record_is_checked(first, second):
    with pytest.raises(judge.InputError, match="record 2"):
        judge.run([PLAIN | first, PLAIN | second], "cot-flag", model="stub")


@pytest.mark.parametrize("more", [{"prompt": f"{FACT} When?"}, {"options": ["1931", "1950"]}])
def test_collect_asks_no_other_question_than_the_records(more):
    with pytest.raises(judge.InputError, match=f"`{next(iter(more))}`"):
        prompts("collect", {"question": "When?"} | more)


def test_a_column_with_another_job_is_no_evidence():
    assert (
        "manual"
        not in prompts(("run", "cot-flag"), PLAIN | {"has_context": "no", "source_doc": "manual.pdf"})[0]
    )
    assert prompts(("run", "cot-flag"), PLAIN | {"context": FACT, "retrieved_docs": ["d1", "d7"]})
    assert prompts(("run", "cot-flag"), PLAIN | {"doc": "d1", "num_docs": 3}, cluster="doc")
    assert judge.run([PLAIN | {"answer": FACT}], "degenerate").failed == 0


def test_a_record_that_a_join_leaves_without_its_evidence_fails():
    records = [PLAIN | {"id": 1}, PLAIN | {"id": 2}, PLAIN | {"id": 3, "reference": "Own."}]
    options = {"join": [{"id": 1, "reference": FACT, "human": 1}], "model": "stub"}
    run = judge.run(records, ["cot-flag", "degenerate"], **options)
    assert [result["scores"]["cot-flag"]["status"] for result in run.results] == ["ok", "failed", "ok"]
    assert (run.failed, judge.replay(run).matches) == (1, True)
    assert judge.run(records, "cot-flag", **options, allow="unseen-evidence").failed == 0
    assert judge.run(records, "cot-flag", **options | {"join": [{"id": 1, "human": 1}]}).failed == 0
    options = {"join": [{"id": 1, "context": FACT}], "model": lambda _: "So.", "output": "out.jsonl"}
    assert judge.collect(records, **options).failed == 2


def test_collect_sends_a_conversation_as_its_turns(cli, serve):
    server, turns = serve("So."), [{"role": "system", "content": FACT}, ASKED, ANSWER, ASKED]
    cli(
        "collect",
        cli.write([{"messages": turns}]),
        *server.flags,
        "--system-prompt",
        "Be brief.",
        "-o",
        "out.jsonl",
    )
    assert server.calls[0].body["messages"] == [
        {"role": "system", "content": f"Be brief.\n\n{FACT}"},
        *turns[1:],
    ]


def test_a_row_that_a_field_is_taken_from_is_searched_by_its_keys(cli):
    row = {"doc_id": 0, "doc": {"question": "How many are left?"}, "target": "3", "resps": [["Three."]]}
    row["filtered_resps"] = ["3"]
    cli.run([row], "-r", "cot-flag", "--model", "stub")
    row["doc"]["passage"] = "There were five, and two have gone."
    assert "doc.passage" in cli.run([row], "-r", "cot-flag", "--model", "stub", code=2).err
