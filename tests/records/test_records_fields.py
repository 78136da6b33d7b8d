"""Which column is which field, across files and through joins."""

import itertools
import json
from pathlib import Path

import pandas as pd
import pytest

from judge._core import InputError, Record, arg
from judge._core.errors import spelt_as_flags
from judge._records import Join, Selection, read


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
    return name


def fields(source, **selection):
    with read(source, Selection(**selection)) as dataset:
        return [record.fields for record in dataset]


def test_aliases_are_kept_twice_and_announced(caplog):
    caplog.set_level("INFO", "judge")
    [row] = fields([{" Model Answer ": "a", "output": "b", "QUESTION": "q", "prompt": "p"}])
    assert row == {"Model Answer": "a", "output": "b", "question": "q", "prompt": "p", "response": "a"}
    assert caplog.messages == ["records: taking response from `Model Answer`"]


def test_a_column_is_chosen_for_the_whole_file():
    rows = fields([{"output": "x"}, {"response": "", "output": "y"}, {"Response": "z"}, {"response": None}])
    assert [row["response"] for row in rows] == [None, "", "z", None]


def test_an_unused_column_gives_way():
    [row] = fields([{"input": "q", "actual_output": "a", "context": None, "retrieval_context": ["c"]}])
    assert row["context"] == ["c"]


def test_ids():
    with read([{"question_id": 3.0}, {"question_id": None}, {"question_id": "007"}]) as dataset:
        assert [record.id for record in dataset] == ["3", "2", "007"]
        assert dataset.sources[0].numbered
    assert "id" not in fields([{"response": "a"}])[0]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('["a", "b"]', ["a", "b"]),
        ("['a', \"it's\"]", ["a", "it's"]),
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        ("[]", []),
        *((text, text) for text in ("[1] and [2]", "[12, 40]", "[unknown]", "a|b")),
    ],
)
def test_lists_in_a_cell(cell, expected):
    assert fields([{"reference": cell, "response": cell}]) == [{"reference": expected, "response": cell}]


@pytest.mark.parametrize("path", ["resps[0][0]", "resps.0.-1", "Doc.Said", "a.b", "packed.x.0"])
def test_map_reaches_nested_values(path):
    row = {"resps": [["hit"]], "doc": {"said": "hit"}, "a.b": "hit", "packed": "{'x': ['hit']}"}
    assert fields([row], map={"audience": path})[0]["audience"] == "hit"


def test_map_can_swap_and_loses_nothing():
    [row] = fields([{"question": "a", "response": "q"}], map={"Response": "question", "question": "response"})
    assert row == {"response": "a", "question": "q", "original_question": "a", "original_response": "q"}


def test_a_mapped_column_is_not_also_guessed():
    assert "question" not in fields([{"input": "text"}], map={"context": "input"})[0]


@pytest.mark.parametrize(("path", "hint"), [("txet", "columns are: text, doc"), ("doc.sayd", "=doc.said")])
def test_map_to_nothing(path, hint):
    with pytest.raises(InputError, match=hint):
        fields([{"text": "a", "doc": {"said": "b"}}], map={"response": path})


def test_lmms_eval_log():
    sample = {"doc_id": 0, "doc": {"question": "q"}, "target": "yes", "filtered_resps": ["No"]}
    [row] = fields(write("samples.jsonl", [sample]))
    assert [row[name] for name in ("id", "question", "response", "reference")] == [0, "q", "No", "yes"]
    assert "target" not in row
    assert fields(write("old.json", [{"args": {"model": "m"}, "logs": [sample]}])) == [row]


@pytest.mark.parametrize(
    ("row", "hint"),
    [
        ({"answer": "a"}, "--map response=answer"),
        ({"respones": "a"}, "--map response=respones"),
        ({"GPT response": "a"}, "--map 'response=GPT response'"),
        ({"result": {"output": "a"}}, "--map response=result.output"),
        ({"x": 1}, "--map response=COLUMN"),
    ],
)
def test_a_missing_field_suggests_the_map(row, hint):
    with read(write("in.jsonl", [row, row])) as dataset:
        dataset.require(["response", next(iter(row)).upper()], "rubric r")
        with (
            spelt_as_flags(),
            pytest.raises(InputError, match=r"in\.jsonl has no `response`, which rubric r needs") as error,
        ):
            dataset.require(["response"], "rubric r")
    assert hint in str(error.value)


def test_hints_name_keywords_in_python():
    with read([{"answer": "a"}]) as dataset:
        with pytest.raises(InputError, match="add: map='response=answer'"):
            dataset.require(["response"], "rubric r")
        with pytest.raises(InputError, match=r"by=\['a', 'b'\]"):
            dataset.require(["a,b"], arg("by"))


def test_several_files():
    files = [write("a.csv", "response\nx\ny\n"), write("b.jsonl", [{"text": "z", "Tone": 1}] * 2)]
    with read(files, Selection(map={"response": "text"}, limit=3)) as dataset:
        assert [(source.name, source.count) for source in dataset.sources] == [("a.csv", 2), ("b.jsonl", 1)]
        assert (len(dataset), dataset.has("LEVEL"), dataset.has("image")) == (3, True, False)
        with pytest.raises(InputError, match=r"a\.csv has no `level`"):
            dataset.require(["level"], arg("by"))
        pairs = [(one.get("file"), two.get("response")) for one, two in zip(dataset, dataset, strict=True)]
    assert pairs == [("a.csv", "x"), ("a.csv", "y"), ("b.jsonl", "z")]
    assert fields("a.csv", name_files=True)[0]["file"] == "a.csv"
    with pytest.raises(InputError, match="twice"):
        read(["a.csv", "./a.csv"])


def test_limit_stops_reading():
    assert len(fields(itertools.repeat({"response": "a"}), limit=2)) == 2


def test_join_by_id_system_and_level(caplog):
    records = [{"id": 1, "model": system, "tone": 2, "response": "r"} for system in "abc"]
    labels = write("labels.csv", "question_id,system,level,Human\n1,b,2.0,no\n1,a,2,yes\n")
    assert [row["Human"] for row in fields(records, join=labels)] == ["yes", "no", None]
    assert "1 of 3 records have no partner" in caplog.text


@pytest.mark.parametrize("kind", [list, iter, pd.DataFrame, lambda rows: pd.DataFrame(rows).set_index("id")])
def test_join_takes_python_objects(kind):
    labels = kind([{"id": 2, "human": "no"}, {"id": 1, "human": "yes"}])
    assert [row["human"] for row in fields([{"id": 1}, {"id": 2}], join=labels)] == ["yes", "no"]


@pytest.mark.parametrize(
    ("table", "message"),
    [([{"x": 1}], "the joined table has no `id`"), ([], "`join`: There are no records"), (7, "of type int")],
)
def test_a_bad_table_is_told_apart_from_the_records(table, message):
    with pytest.raises(InputError, match=message):
        read([{"id": 1}], Selection(join=table))


def test_join_serves_map_and_require():
    labels = write("labels.csv", "id,answer\n1,yes\n")
    with read([{"id": 1}, {"id": 1}], Selection({"label": "answer"}, labels)) as dataset:
        dataset.require(["label"], "rubric pope")
        assert [record.get("label") for record in dataset] == ["yes", "yes"]


@pytest.mark.parametrize(
    ("records", "other", "message"),
    [
        ([{"response": "a"}], "id,x\n1,a\n", "records has no `id`"),
        ([{"id": None}], "id,x\n1,a\n", "row numbers are never joined"),
        ([{"id": 1}], "x,y\n1,a\n", "has no `id`"),
        ([{"id": 1}], "id,system\n1,a\n1,b\n", "record 2: an earlier row also has id `1`"),
        ([{"id": 7}], "id,x\n007,a\n", "no record has a partner"),
        ([{"id": 1, "x": 1, "y": 1}, {"id": 2, "x": 1, "y": 1}], "id,x,Y\n1,2,1\n2,1,2\n", "(?s)`x`.*`Y`"),
    ],
)
def test_join_refusals(records, other, message):
    with pytest.raises(InputError, match=message):
        read(records, Selection(join=write("other.csv", other)))


def test_a_clash_is_settled_by_another_name():
    questions = write("questions.jsonl", [{"question_id": 1, "text": "Is there a cat?", "label": "no"}])
    answers = [{"question_id": 1, "prompt": "Is there a cat? Be brief.", "text": "Yes"}]
    [row] = fields(answers, join=questions, map={"response": "text", "question": "joined.text"})
    assert (row["response"], row["question"], row["label"]) == ("Yes", "Is there a cat?", "no")


def test_join_on_its_own():
    record = Record("1", {"id": 1, "done": True, "human": ""})
    [joined] = Join(write("labels.csv", "id,done,human\n1,TRUE,no\n")).apply([record])
    assert joined.fields == {"id": 1, "done": True, "human": "no"}
    assert record.fields["human"] == ""


def test_the_absent_object_is_never_offered_as_the_reference(cli, request):
    pressure = request.config.rootpath / "fixtures/pressure.csv"
    refused = cli.run(pressure, "-r", "bleu", code=2).err
    assert "holds the correct answer, name it with: --map reference=COLUMN" in refused
    assert "=target" not in refused + cli.run(pressure, "-r", "cot-flag", "--model", "stub").err


def test_a_suggested_column_comes_with_what_it_must_hold(cli):
    refused = cli.run([{"response": "a", "target": "b"}], "-r", "bleu", code=2).err
    assert "Only if `target` holds the correct answer, add: --map reference=target" in refused


@pytest.mark.parametrize(
    ("record", "arguments"),
    [
        ({"answer": "a"}, ["--map", "response=answer"]),
        ({"response": "a", "reference_id": 7, "referenceLength": 2}, []),
        ({"question_id": 1, "reference": "a", "response_time": 0.4}, []),
    ],
)
def test_a_column_with_another_meaning_is_not_suggested(cli, record, arguments):
    assert cli.run([record], "-r", "bleu", *arguments, code=2).err.rstrip().endswith("=COLUMN")
