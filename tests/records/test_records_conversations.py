"""Conversations as records: the last answer with its history, or every assistant turn."""

import csv
import json

import pytest

import judge
from judge._records import RecordReader, Selection, read

RULE, FOUND = "You help travellers.", "The ferry leaves at noon."
HISTORY = [
    {"role": "system", "content": RULE},
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Where to?"},
]
ASKED, ANSWER = {"role": "user", "content": "When?"}, {"role": "assistant", "content": "At noon."}
CHAT = [
    *HISTORY,
    ASKED,
    {"role": "assistant", "content": None, "tool_calls": [{"id": "c"}]},
    {"role": "tool", "content": FOUND},
    ANSWER,
]
CALL = {"type": "function_call", "call_id": "c", "name": "timetable", "arguments": "{}"}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "At noon."}]}
RESULT = {"type": "function_call_output", "call_id": "c", "output": FOUND}


def anthropic(*results):
    return {
        "model": "m",
        "system": [{"type": "text", "text": RULE}],
        "messages": [
            HISTORY[1],
            {
                "role": "assistant",
                "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Where to?"}],
            },
            ASKED,
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "content": list(results)}]},
            ANSWER,
        ],
    }


LOGS = {
    "OpenAI": {"messages": CHAT},
    "Responses items": {"messages": [*HISTORY, ASKED, {"type": "reasoning"}, CALL, RESULT, SAID]},
    "Responses request": {
        "instructions": RULE,
        "input": [*HISTORY[1:], ASKED, CALL, RESULT],
        "output": [SAID],
    },
    "file search": {
        "input": [*HISTORY, ASKED],
        "output": [{"type": "file_search_call", "results": [{"text": FOUND}]}, SAID],
    },
    "Anthropic": anthropic({"type": "text", "text": FOUND}),
    "Anthropic search": anthropic({"type": "search_result", "content": [{"type": "text", "text": FOUND}]}),
    "Anthropic document": anthropic({"type": "document", "source": {"type": "text", "data": FOUND}}),
    "ShareGPT": {
        "system": RULE,
        "conversations": [
            {"from": "human", "value": "Hello"},
            {"from": "gpt", "value": "<think>Hm.</think>Where to?"},
            {"from": "human", "value": "When?"},
            {"from": "function_call", "value": "{}"},
            {"from": "observation", "value": FOUND},
            {"from": "gpt", "value": "At noon."},
        ],
    },
}


def picked(source, *names, **selection):
    with read(source, Selection(**selection)) as dataset:
        return [fields_of(record, names) for record in dataset]


def fields_of(record, names):
    """The calls among the context have tests of their own."""
    values = map(record.get, names)
    return tuple(
        [item for item in each if "Tool call" not in str(item)] if isinstance(each, list) else each
        for each in values
    )


@pytest.mark.parametrize("name", LOGS)
def test_each_kind_of_log_gives_the_same_fields_also_from_csv(name):
    log = LOGS[name]
    with open("log.csv", "w", newline="") as file:
        cells = [cell if isinstance(cell, str) else json.dumps(cell) for cell in log.values()]
        csv.writer(file).writerows([log, cells])
    names = ("history", "question", "context", "response", "system")
    last = (HISTORY, "When?", [FOUND], "At noon.", log.get("model"))
    for source in ([log], "log.csv"):
        assert picked(source, *names) == [last]
        first = (HISTORY[:1], "Hello", [], "Where to?", log.get("model"))
        assert picked(source, *names, each_turn=True) == [first, last]
    assert fields_of(RecordReader({}).read(log)[0], names) == last


def test_an_answer_that_citations_cut_into_blocks_is_one_text():
    cited = {"type": "text", "text": "at noon", "citations": [{"cited_text": FOUND}]}
    blocks = [{"type": "text", "text": "It leaves "}, cited, {"type": "text", "text": "."}]
    log = {"messages": [ASKED, {"role": "assistant", "content": blocks}]}
    assert picked([log], "response") == [("It leaves at noon.",)]


def test_a_system_that_is_a_name_stays_one():
    assert picked([{"system": "rag v2", "messages": CHAT[1:]}], "system", "history") == [
        ("rag v2", HISTORY[1:])
    ]


def test_a_role_is_read_in_any_spelling_and_an_unknown_one_is_named():
    turns = [ASKED | {"role": " User: "}, ANSWER, {"role": "supervisor", "content": "Fine."}]
    assert picked([{"messages": turns}], "question", "response") == [("When?", "At noon.")]
    with pytest.raises(judge.InputError, match="`supervisor`"):
        judge.run([{"messages": turns}], "cot-flag", model="stub")


def test_each_record_keeps_the_fields_that_it_has():
    own = {"question": "q", "context": [], "response": ""}
    rows = [{"messages": CHAT}, {"messages": CHAT, **own}, own | {"context": "c"}]
    assert picked(rows, *own) == [("When?", [FOUND], "At noon."), ("q", [], ""), ("q", "c", "")]


def test_a_map_names_the_column_of_turns():
    rows = [{"log": {"turns": CHAT}}]
    assert picked(rows, "response", "context", map={"messages": "log.turns"}) == [("At noon.", [FOUND])]
    assert len(picked(rows, map={"messages": "log.turns"}, each_turn=True)) == 2


def test_an_answer_without_a_tool_call_retrieved_nothing_where_others_called_one():
    alone = {"messages": [ASKED, ANSWER]}
    assert picked([alone, {"messages": CHAT}], "context") == [([],), ([FOUND],)]
    assert picked([alone], "context") == [(None,)]


def test_each_turn_is_clustered_and_sees_nothing_later(cli, serve):
    server = serve('{"reasoning": "r", "hallucinated": false}')
    rows = [{"id": "a", "messages": CHAT, "reference": "Twelve."}, {"id": "b", "messages": [ASKED]}]
    run = cli.run(rows, "-r", "cot-flag", "--each-turn", *server.flags, code=1)
    assert [(r["id"], r["record"]["conversation_id"]) for r in run.results] == [
        ("a:1", "a"),
        ("a:2", "a"),
        ("b:1", "b"),
    ]
    assert run.info["settings"]["grouping"]["cluster"] == "conversation_id"
    first, last = sorted((call.body["messages"][-1]["content"] for call in server.calls), key=len)
    assert RULE in first and not any(later in first for later in ("When?", "noon", "Twelve."))
    assert all(text in last for text in ("assistant: Where to?", FOUND, "Twelve."))
    assert "noon" not in json.dumps(run.results[0])
    cli("replay", "run", "-o", "again", code=1)


def test_each_turn_needs_a_conversation(cli):
    assert "messages=COLUMN" in cli.run(["a"], "-r", "degenerate", "--each-turn", code=2).err


def test_an_earlier_turn_has_only_the_earlier_images():
    def asking(url):
        return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}

    turns = [asking("https://a.example/1"), ANSWER, asking("https://a.example/2"), ANSWER]
    with read([{"messages": turns}], Selection(each_turn=True)) as dataset:
        assert [len(record.images()) for record in dataset] == [1, 2]


def prompt(record, rubric):
    return judge.run([record], rubric, model="stub", dry_run=True).prompt


def test_a_rubric_shows_the_history_unless_told_not_to():
    plain = {"question": "When?", "context": [FOUND], "response": "At noon."}
    assert (
        prompt({"messages": CHAT}, "cot-flag,history=false").partition("\n")[2]
        == prompt(plain, "cot-flag").partition("\n")[2]
    )
    assert "user: Hello\n\nassistant: Where to?" in prompt({"messages": CHAT}, "cot-flag")
    assert "user: Hello" in prompt({"messages": CHAT}, "Is it kind?")


@pytest.mark.parametrize("rubric", ["cot-flag", "claims", "pairwise"])
@pytest.mark.parametrize("context", [[], "", [{"text": FOUND}]])
def test_no_question_is_needed_and_empty_retrieval_is_judged(rubric, context):
    run = judge.run(
        [{"context": context, "response": "At noon.", "baseline": "At one."}], rubric, model="stub"
    )
    assert not run.failed


def test_a_missing_context_still_fails_and_an_empty_one_is_counted(caplog):
    rows = [{"context": context, "response": "At noon."} for context in (None, [])]
    assert judge.run(rows, "claims", model="stub").failed == 1
    assert "had an empty context" in caplog.text
