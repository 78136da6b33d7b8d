"""Small imitations of other tools' files. docs/validation.md says which real files they follow."""

import base64
import json
import struct
import zipfile
import zlib
from pathlib import Path

import pytest

import judge
from judge._core import InputError
from judge._records import RecordReader, Selection, read

Q, A, R = "Who built it?", "Nobody knows.", "Unknown."
OUTPUT = {"model": "m", "choices": [{"message": {"role": "assistant", "content": A}}]}
SAMPLE = {"id": 1, "epoch": 1, "input": Q, "target": R, "output": OUTPUT, "events": [{"event": "model"}]}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": Q}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "c"}]},
    {"role": "tool", "content": "No records."},
    {"role": "assistant", "content": A},
]
QAR = {"question": Q, "response": A, "reference": R}
FILES = {
    "OpenAI Batch": (
        {"id": "req", "custom_id": "q1", "response": {"status_code": 200, "body": OUTPUT}, "error": None},
        {"id": "q1", "response": A, "system": "m"},
    ),
    "Anthropic": (
        {
            "custom_id": "q1",
            "result": {"message": {"role": "assistant", "content": [{"type": "text", "text": A}]}},
        },
        {"id": "q1", "response": A},
    ),
    "lm-evaluation-harness": (
        {
            "doc_id": 4,
            "arguments": {"gen_args_0": {"arg_0": Q}},
            "target": R,
            "resps": [[A]],
            "filtered_resps": ["[invalid]"],
            "filter": "strict",
        },
        QAR | {"id": 4},
    ),
    "lmms-eval log": (
        {"doc_id": 4, "target": R, "filtered_resps": '["cat", "dog"]', "token_counts": [None], "input": Q},
        QAR | {"response": '["cat", "dog"]'},
    ),
    "lmms-eval": ({"doc_id": 4, "input": Q, "target": R, "filtered_resps": [A]}, QAR),
    "VLMEvalKit": (
        {"index": 1, "question": Q, "answer": R, "prediction": A, "category": "ocr,math"},
        QAR | {"category": ["ocr", "math"]},
    ),
    "DeepEval": (
        {
            "testRunData": {
                "testCases": [
                    {"input": Q, "actualOutput": A, "expectedOutput": R, "retrievalContext": ["c"]}
                ],
                "conversationalTestCases": [],
                "metricsScores": [{"metric": "Bias", "scores": [0]}],
            }
        },
        QAR | {"context": ["c"]},
    ),
    "DeepEval conversations": (
        {"scenario": "s", "turns": [CHAT[1], CHAT[-1] | {"retrieval_context": ["c"]}], "context": None},
        {"question": Q, "response": A, "context": ["c"]},
    ),
    "Ragas conversations": (
        {
            "user_input": [
                {"content": text, "type": kind} for text, kind in ((Q, "human"), ("c", "tool"), (A, "ai"))
            ]
        },
        {"question": Q, "response": A, "context": ["c"]},
    ),
    "Ragas": ({"user_input": Q, "retrieved_contexts": ["c"], "response": A, "reference": R}, QAR),
    "Ragas 0.1": ({"question": Q, "answer": A, "contexts": ["c"], "ground_truth": R}, QAR),
    "promptfoo": (
        {
            "results": {
                "prompts": [{"id": "p", "raw": "{{q}}", "label": "plain"}],
                "results": [
                    {
                        "id": "uuid",
                        "testIdx": 0,
                        "prompt": {"raw": json.dumps([{"role": "user", "content": Q}])},
                        "provider": {"id": "m", "label": ""},
                        "vars": {"context": "c"},
                        "response": {"output": A},
                        "success": True,
                    }
                ],
            }
        },
        {"id": 0, "question": Q, "response": A, "context": "c", "system": "m"},
    ),
    "Inspect": ({"version": 2, "eval": {}, "samples": [SAMPLE], "reductions": [{"scorer": "s"}]}, QAR),
    "Alpaca": (
        {"instruction": "Answer.", "input": Q, "output": A},
        {"question": f"Answer.\n\n{Q}", "response": A},
    ),
    "chat messages": ({"messages": CHAT}, {"question": Q, "response": A, "context": ["No records."]}),
    "ShareGPT": (
        {"conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": A}]},
        {"question": Q, "response": A},
    ),
    "MM-Vet's answers": ({"v1_0": A}, {"id": "v1_0", "response": A}),
    "MM-Vet's questions": (
        {"v1_0": {"imagename": "a.png", "capability": ["ocr"], "question": Q, "answer": R}},
        {"id": "v1_0", "reference": R},
    ),
    "MME answers": (f"a.txt \t{Q}\t No \t{A}\r", {"id": "a.txt ", "label": "No", "response": A}),
    "MME": (f"a.jpg\t{Q}\tNo\t{A}\n", {"id": "a.jpg", "question": Q, "label": "No", "response": A}),
}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(content, name="in.json"):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def fields(source, **selection):
    with read(source, Selection(**selection)) as dataset:
        return [record.fields for record in dataset]


@pytest.mark.parametrize("tool", FILES)
def test_each_layout_is_read_and_named(tool, caplog):
    caplog.set_level("INFO", "judge")
    content, expected = FILES[tool]
    [row] = fields(write(content, "in.txt"))
    assert {name: row.get(name) for name in expected} == expected
    assert tool in caplog.text


def test_raw_columns_stay_and_a_map_outranks_the_layout():
    [row] = fields([FILES["Alpaca"][0]], map={"context": "input"})
    assert (row["instruction"], row["question"], row["context"]) == ("Answer.", "Answer.", Q)


def test_the_message_for_a_failed_request_is_no_response():
    failed = FILES["VLMEvalKit"][0] | {"prediction": "Failed to obtain answer via API. "}
    assert [row["response"] for row in fields([FILES["VLMEvalKit"][0], failed])] == [A, None]


def test_batch_requests_give_the_output_its_questions():
    asked = [{"custom_id": "q1", "method": "POST", "body": {"model": "m", "messages": CHAT[:2]}}]
    [row] = fields([FILES["OpenAI Batch"][0]], join=asked)
    assert (row["question"], row["response"], row["system"]) == (Q, A, "m")


def test_one_line_of_messages_is_one_record():
    assert [row["response"] for row in fields(write({"messages": CHAT}, "in.jsonl"))] == [A]


def test_single_records_are_each_read_by_their_own_turns():
    reader = RecordReader({})
    assert reader.read({"messages": CHAT[:2]})[0].get("response") is None
    assert reader.read({"messages": CHAT})[0].get("response") == A


def test_an_earlier_turn_does_not_answer_the_last_question():
    rows = fields([{"messages": CHAT}, {"messages": [*CHAT, {"role": "user", "content": "When?"}]}])
    assert [(row["question"], row["response"]) for row in rows] == [(Q, A), ("When?", None)]


def test_an_image_in_a_turn_is_used_and_kept_as_a_digest(picture):
    url = "data:image/png;base64," + base64.b64encode(Path(picture("a.png")).read_bytes()).decode()
    turns = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}, CHAT[-1]]
    with read([{"messages": turns}]) as dataset:
        [record] = dataset
    assert [image.url() for image in record.images()] == [url]
    assert "base64" not in json.dumps(record.fields)


def test_the_hint_for_a_conversation_gives_its_answer():
    with pytest.raises(InputError, match=r"add: map='messages=dialog'$"):
        judge.run([{"dialog": CHAT}], "degenerate")
    assert fields([{"dialog": CHAT}], map={"response": "dialog"})[0]["response"] == A


@pytest.mark.parametrize(
    "row",
    [
        {"filtered_resps": [["-4.2", "False"], ["-0.3", "True"]]},
        {"resps": [[[-4.2, False]]], "filtered_resps": [[-4.2, False]]},
        {"resps": [["-80.5"]], "filtered_resps": ["-80.5"], "bits_per_byte": [-80.5, 9]},
    ],
)
def test_log_likelihoods_are_no_response(row):
    with pytest.raises(InputError, match="log-likelihoods"):
        judge.run([{"doc_id": 0, **row}], "degenerate")


def test_a_response_for_each_filter_is_noticed(caplog):
    fields([{"doc_id": 0, "resps": [[A]], "filter": name} for name in ("strict", "loose")])
    assert "once for each `filter`" in caplog.text


def test_an_inspect_archive_is_read_in_order():
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", "{}")
        for number in (10, 2):
            sample = SAMPLE | {"id": number, "input": "attachment://a", "attachments": {"a": Q}}
            archive.writestr(f"samples/{number}_epoch_1.json", json.dumps(sample))
    rows = fields("log.eval")
    assert [(row["id"], row["question"], row["response"]) for row in rows] == [(2, Q, A), (10, Q, A)]
    assert "events" not in rows[0]


def test_an_inspect_archive_with_zstd():
    zstandard = pytest.importorskip("zstandard")
    text = json.dumps(SAMPLE).encode()
    with zipfile.ZipFile("log.eval", "w") as archive:
        archive.writestr("header.json", "{}")
        archive.writestr("samples/1_epoch_1.json", zstandard.compress(text))
    data = bytearray(Path("log.eval").read_bytes())
    entry = data.rindex(b"PK\x01\x02")
    struct.pack_into("<H", data, entry + 10, 93)
    struct.pack_into("<I", data, entry + 16, zlib.crc32(text))
    struct.pack_into("<I", data, entry + 24, len(text))
    Path("log.eval").write_bytes(data)
    assert fields("log.eval")[0]["response"] == A


def test_the_map_or_the_user_chooses_among_lists():
    name = write({"train": [{"id": 1, "x": "a"}], "test": [{"id": 2, "y": "b"}]})
    with pytest.raises(InputError, match=r"several lists.*sheet='train'"):
        fields(name)
    assert fields(name, map={"response": "y"})[0]["id"] == 2
    assert fields(name, sheet="train")[0]["id"] == 1


@pytest.mark.parametrize("other", ["TUNED", "tuned.", "ｔｕｎｅｄ"])
def test_groups_that_differ_only_in_spelling_are_one(other):
    records = [{"response": "a", "system": system} for system in ("tuned", other, "tuned-2")]
    run = judge.run(records, "degenerate", by="system")
    assert run.figure("degenerate", "rate", system="tuned")["n"] == 2
    assert judge.report(run, where={"system": other}).rows[0]["n"] == 2


def test_a_label_is_matched_whatever_its_spelling():
    run = judge.run([{"human": label} for label in ("YES", "Yes.", True, "no")], "column,name=human,flag=yes")
    assert run.summary["rows"][0]["value"] == 0.75


def test_a_path_does_not_take_the_first_of_two_objects_in_a_cell():
    with pytest.raises(InputError, match=r"has no `out\.text`"):
        judge.run([{"out": '{"text": "a"}, {"text": "b"}'}], "degenerate", map="response=out.text")


def test_groups_joined_by_commas_are_noticed(caplog):
    rows = [{"response": "a", "kind": kind} for kind in ("x,y", "x")]
    judge.run(rows, "degenerate", by="kind")
    assert "kind=kind.split(,)" in caplog.text
    run = judge.run(rows, "degenerate", by="kind", map="kind=kind.split(,)")
    assert run.figure("degenerate", "mean", kind="x")["n"] == 2
