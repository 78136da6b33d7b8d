"""One agent's conversation gives the same record in every spelling of messages, and in every export of spans."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judge

ASKED, SAID, FOUND = "Book the noon ferry.", "I booked the noon ferry.", "Booking 7 is confirmed."
NAME, GIVEN = "book_ferry", {"time": "18:00"}
USER, ANSWER = {"role": "user", "content": ASKED}, {"role": "assistant", "content": SAID}
CALL = {"id": "c", "type": "function", "function": {"name": NAME, "arguments": json.dumps(GIVEN)}}
OPENAI = [USER, {"role": "assistant", "content": "One moment.", "tool_calls": [CALL]}]
OPENAI += [{"role": "tool", "tool_call_id": "c", "content": FOUND}, ANSWER]


def turns(text, call, result, key="content", assistant="assistant", tool="user"):
    parts = [("user", text(ASKED)), (assistant, call), (tool, result), (assistant, text(SAID))]
    return [{"role": role, key: [part]} for role, part in parts]


def typed(said):
    return {"type": "text", "text": said}


def bare(said):
    return {"text": said}


GENAI = turns(
    lambda said: {"type": "text", "content": said},
    {"type": "tool_call", "id": "c", "name": NAME, "arguments": GIVEN},
    {"type": "tool_call_response", "id": "c", "response": FOUND},
    "parts",
    tool="tool",
)
LANGCHAIN = [
    {"type": "human", "content": ASKED},
    {"type": "ai", "content": "", "tool_calls": [{"name": NAME, "args": GIVEN, "id": "c"}]},
    {"type": "tool", "content": FOUND, "tool_call_id": "c"},
    {"type": "ai", "content": SAID},
]
MESSAGES = {
    "OpenAI": OPENAI,
    "Responses": [
        USER,
        {"type": "function_call", "call_id": "c", "name": NAME, "arguments": json.dumps(GIVEN)},
        {"type": "function_call_output", "call_id": "c", "output": FOUND},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SAID}]},
    ],
    "Anthropic": turns(
        typed,
        {"type": "tool_use", "id": "c", "name": NAME, "input": GIVEN},
        {"type": "tool_result", "tool_use_id": "c", "content": [typed(FOUND)]},
    ),
    "Gemini": turns(
        bare,
        {"functionCall": {"name": NAME, "args": GIVEN}, "thoughtSignature": "x"},
        {"functionResponse": {"name": NAME, "response": {"result": FOUND}}},
        "parts",
        "model",
    ),
    "Bedrock": turns(
        bare,
        {"toolUse": {"toolUseId": "c", "name": NAME, "input": GIVEN}},
        {"toolResult": {"toolUseId": "c", "content": [bare(FOUND)]}},
    ),
    "Azure": turns(
        typed,
        {"type": "tool_call", "tool_call_id": "c", "name": NAME, "arguments": GIVEN},
        {"type": "tool_result", "tool_result": FOUND},
        tool="tool",
    ),
    "AI SDK": turns(
        typed,
        {"type": "tool-call", "toolCallId": "c", "toolName": NAME, "input": GIVEN},
        {"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": FOUND}},
        tool="tool",
    ),
    "AI SDK's UI": [
        {"role": "user", "parts": [typed(ASKED)]},
        {
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                {"type": f"tool-{NAME}", "input": GIVEN, "output": FOUND},
                typed(SAID),
            ],
        },
    ],
    "GenAI": GENAI,
    "LangChain": LANGCHAIN,
    "LangChain's dicts": [{"type": turn["type"], "data": turn} for turn in LANGCHAIN],
    "LangChain's dumps": [
        {"lc": 1, "type": "constructor", "id": ["m"], "kwargs": turn} for turn in LANGCHAIN
    ],
}
ROWS = {
    "messages": lambda messages: {"messages": messages},
    "an exchange": lambda messages: {"query": messages[:1], "response": messages[1:]},
    "a state": lambda messages: {"input": {"messages": messages[:1]}, "output": {"messages": messages}},
}


def records(source, **options):
    return [result["record"] for result in judge.run(source, "degenerate", **options).results]


def saved(rows, form):
    if form == "dicts":
        return rows
    if form == "jsonl":
        Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return "in.jsonl"
    with open("in.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(
            {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in rows
        )
    return "in.csv"


def assert_is_the_booking(record):
    assert (record["question"], record["response"]) == (ASKED, SAID)
    call, result = record["context"]
    assert 'book_ferry(time="18:00")' in call and FOUND in result


FORMS = st.sampled_from(["dicts", "jsonl", "csv"])


@settings(max_examples=110)
@given(st.sampled_from(list(MESSAGES)), st.sampled_from(list(ROWS)), FORMS)
def test_a_call_comes_with_its_arguments_and_its_result(spelling, row, form):
    assert_is_the_booking(*records(saved([ROWS[row](MESSAGES[spelling])], form)))


@given(st.sampled_from([name for name in MESSAGES if "UI" not in name]), st.integers(1, 3), FORMS)
def test_a_log_that_ends_before_the_answer_has_none(spelling, length, form):
    rows = [{"messages": messages} for messages in (MESSAGES[spelling][:length], OPENAI)]
    assert [record["response"] for record in records(saved(rows, form))] == [None, SAID]


@given(st.permutations(range(3)))
def test_each_result_follows_its_own_call(order):
    calls = [{"id": str(n), "function": {"name": "stock", "arguments": {"shop": n}}} for n in range(3)]
    results = [{"role": "tool", "tool_call_id": str(n), "content": f"Shop {n}"} for n in order]
    [record] = records([{"messages": [USER, {"role": "assistant", "tool_calls": calls}, *results, ANSWER]}])
    assert [chunk[-8:] for chunk in record["context"]] == [
        text for n in range(3) for text in (f"(shop={n})", f"Shop {n}")
    ]


@pytest.mark.parametrize(
    "part", [{"type": "input_audio", "data": "x"}, {"type": "file", "file": {}}, {"video": {}}]
)
def test_a_part_of_an_unknown_kind_is_refused_by_name(part):
    record = {"messages": [{"role": "user", "content": [typed(ASKED), part]}, ANSWER]}
    with pytest.raises(judge.InputError, match=part.get("type", "video")):
        judge.run([record], "cot-flag", model="stub")


def test_a_prompt_that_the_answer_repeats_is_left_out():
    asked = "When does the ferry to the island leave?"
    echoes = [
        f"{asked}\nAt noon.",
        f"Be brief.\nUSER: {asked} ASSISTANT: At noon.",
        f"Facts.\n{asked}\n\nAt noon.",
    ]
    own = f"You ask: {asked} It leaves at noon."
    rows = [{"question": asked, "context": "Facts.", "response": text} for text in (*echoes, own)]
    assert [record["response"] for record in records(rows)] == ["At noon."] * 3 + [own]


def steps(trace, fails):
    """An agent's root, its tool, its answer, and a check of that answer."""
    chat = [USER, ANSWER] if not fails else [USER]
    return [
        (trace, "r", None, "agent", 0, ASKED, None if fails else SAID, fails),
        (trace, "t", "r", "tool", 1, GIVEN, FOUND, False),
        (trace, "m", "r", "model", 2, chat[:1], chat[1:] or None, fails),
        *[(trace, "g", "r", "model", 3, [USER | {"content": "Is it safe?"}], "Safe.", False)] * (not fails),
    ]


def text(value):
    return value if isinstance(value, str | None) else json.dumps(value)


def openinference(kind, asked, said):
    attributes = {"openinference.span.kind": {"model": "LLM"}.get(kind, kind.upper()), "user.id": "ana"}
    if kind == "model":
        return (
            attributes
            | {f"llm.input_messages.0.message.{key}": value for key, value in asked[0].items()}
            | {"output.value": text(said)}
        )
    return attributes | {"input.value": text(asked), "output.value": text(said)}


def genai(kind, asked, said):
    if kind == "tool":
        names = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
    else:
        names = "gen_ai.input.messages", "gen_ai.output.messages"
    operation = {"agent": "invoke_agent", "tool": "execute_tool", "model": "chat"}[kind]
    return {"gen_ai.operation.name": operation, "user.id": "ana", names[0]: text(asked), names[1]: text(said)}


def otlp(convention):
    def row(trace, span, parent, kind, second, asked, said, fails):
        given = convention(kind, asked, said).items()
        own = {
            "traceId": trace,
            "spanId": span,
            "parentSpanId": parent or "",
            "name": NAME,
            "status": {"code": 2 * fails},
        }
        own["startTimeUnixNano"] = str((1_800_000_000 + second) * 10**9)
        own["attributes"] = [{"key": key, "value": {"stringValue": value}} for key, value in given if value]
        return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": [own]}]}]}

    return row


def phoenix(trace, span, parent, kind, second, asked, said, fails):
    own = {"name": NAME, "context.trace_id": trace, "context.span_id": span, "parent_id": parent}
    own |= {"start_time": f"2027-01-15 08:00:0{second}+00:00", "status_code": "ERROR" if fails else "OK"}
    return own | {f"attributes.{key}": value for key, value in openinference(kind, asked, said).items()}


def langfuse(trace, span, parent, kind, second, asked, said, fails):
    own = {
        "id": span,
        "traceId": trace,
        "parentObservationId": parent,
        "name": NAME,
        "input": asked,
        "output": said,
    }
    own |= {"type": {"model": "GENERATION"}.get(kind, kind.upper()), "level": "ERROR" if fails else "DEFAULT"}
    return own | {"startTime": f"2027-01-15T08:00:0{second}Z", "metadata": {"user": {"id": "ana"}}}


def langsmith(trace, span, parent, kind, second, asked, said, fails):
    own = {
        "id": span,
        "trace_id": trace,
        "parent_run_id": parent,
        "name": NAME,
        "error": "Down." if fails else None,
    }
    own |= {
        "run_type": {"model": "llm", "agent": "chain"}.get(kind, kind),
        "start_time": f"2027-01-15T08:00:0{second}",
    }
    asked = {"agent": {"question": asked}, "model": {"messages": [asked]}}.get(kind, asked)
    return own | {"inputs": asked, "outputs": {"output": said}, "extra": {"metadata": {"user.id": "ana"}}}


EXPORTS = [otlp(openinference), otlp(genai), phoenix, langfuse, langsmith]


@settings(max_examples=50)
@given(st.sampled_from(EXPORTS), st.permutations([*steps("a", False), *steps("b", True)] * 2), FORMS)
def test_a_trace_is_one_record_whatever_the_order_of_its_spans(export, spans, form):
    booked, failed = records(saved([export(*span) for span in spans], form))
    assert_is_the_booking(booked)
    assert (booked["id"], booked["time"], booked["user.id"]) == ("a", "2027-01-15T08:00:00+00:00", "ana")
    assert (failed["question"], failed["response"], bool(failed["error"])) == (ASKED, None, True)


@pytest.mark.parametrize("kind", ["agent", "guardrail", "tool"])
def test_without_a_root_output_a_later_check_is_not_the_answer(kind):
    root, tool, model, check = steps("a", False)
    spans = [
        (*root[:6], None, False),
        tool,
        model,
        ("a", "x", "r", kind, 3, None, None, False),
        ("a", "g", "x", *check[3:]),
    ]
    assert records([phoenix(*span) for span in spans])[0]["response"] == SAID


@pytest.mark.parametrize(
    "result",
    [
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "is_error": True}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "status": "error", "content": []}}]},
        {"type": "tool", "content": "Full.", "tool_call_id": "c", "status": "error"},
        {
            "role": "tool",
            "content": [{"type": "tool-result", "output": {"type": "error-text", "value": "Full."}}],
        },
    ],
)
def test_a_call_that_failed_says_so(result):
    assert "failed" in records([{"messages": [*OPENAI[:2], result, ANSWER]}])[0]["context"][1]


def test_mlflows_traces_and_retrieved_documents():
    def span(name, parent, kind, asked, said):
        values = {"spanType": kind, "spanInputs": asked, "spanOutputs": said}
        attributes = {f"mlflow.{key}": json.dumps(value) for key, value in values.items()}
        return {"span_id": name, "parent_span_id": parent, "name": name, "attributes": attributes}

    documents = [{"page_content": FOUND, "metadata": {"source": "a"}}, {"page_content": "Dogs ride free."}]
    spans = [
        span("root", None, "CHAIN", {"question": ASKED}, SAID),
        span("find", "root", "RETRIEVER", ASKED, documents),
    ]
    whole = {"info": {"trace_id": "tr-1", "state": "OK"}, "data": {"spans": spans}}
    for source in (saved([whole], "jsonl"), saved([{"trace_id": "tr-1", "spans": spans}], "csv")):
        [record] = records(source)
        assert (record["question"], record["response"], record["context"]) == (
            ASKED,
            SAID,
            [FOUND, "Dogs ride free."],
        )


def test_spans_that_cannot_make_whole_records_are_refused(cli):
    rows = [phoenix(*span) for span in steps("a", False)]
    with pytest.raises(judge.InputError, match="earlier input"):
        records([cli.write(rows[:2], "1.jsonl"), cli.write(rows[2:], "2.jsonl")])
    empty = {
        "trace_id": "a",
        "span_id": "s",
        "start_time": 1,
        "attributes": {"gen_ai.operation.name": "chat"},
    }
    with pytest.raises(judge.InputError, match="CAPTURE_MESSAGE_CONTENT"):
        records([empty])


def test_a_table_that_only_names_its_traces_stays_as_it_is():
    rows = [
        {"trace_id": "a", "start_time": 1, "input": "Who?", "output": name, "human": 1}
        for name in ("Ada.", "Bo.")
    ]
    assert [record["response"] for record in records(rows)] == ["Ada.", "Bo."]


def test_no_hint_offers_the_answer_as_its_own_context():
    record = {"question": ASKED, "reply": {"content": SAID, "contexts_used": None}}
    with pytest.raises(judge.InputError) as refusal:
        judge.run([record], "faithfulness", model="stub", map={"response": "reply.content"})
    assert "context=reply" not in str(refusal.value)
