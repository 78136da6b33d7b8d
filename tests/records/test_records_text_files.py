"""JSON and CSV as people save them: the same records as a clean file, or an error that names the place."""

import csv
import gzip
import io
import json
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judge._core import InputError
from judge._json import dumps
from judge._records import limits, read


@pytest.fixture
def load(tmp_path):
    def load(content, name="in.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with read(tmp_path / name) as dataset:
            return [record.fields for record in dataset]

    return load


CSV = 'id,response,level\n007,"Zoë, née ""Z""\nà Paris",1\n8,NA,2\n'
ROWS = [
    {"id": "007", "response": 'Zoë, née "Z"\nà Paris', "level": "1"},
    {"id": "8", "response": "NA", "level": "2"},
]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def separated(separator):
    return CSV.replace(",", separator).replace(f"Zoë{separator}", "Zoë,")


CSV_FORMS = {
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    "tabs": separated("\t"),
    "semicolons": separated(";"),
    "pipes": separated("|"),
    "spaces after commas": separated(", "),
    "sep line": "sep=:\r\n" + separated(":"),
    "title": f"Outputs, March\n\n{CSV}",
    "title with a field's name": f"Model,gpt,\n,,\n{CSV}\n,,\n",
    "trailing separators": CSV.replace("level\n", "level,\n").replace("1\n", "1,\n").replace("2\n", "2,\n"),
    "loose header": CSV.replace("id,response,level", "ID,\u200b Response ,LEVEL"),
    "repeated header": CSV.replace("8,NA", "id,response,level\n8,NA"),
    "totals": CSV + "Total,,3\n",
    "units": CSV.replace("level\n", "level\n,,(1-5)\n"),
    "levels with a point": CSV.replace(",1\n", ",1.0\n"),
    "gzip": gzip.compress(CSV.encode(), mtime=0),
}
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}
JSON_FORMS = {
    "lines": JSONL,
    "blank lines and marks": "\ufeff\n" + JSONL.replace("}\n", "}\r\n\r\n\ufeff"),
    "utf-16": JSONL.encode("utf-16"),
    "gzip": gzip.compress(JSONL.encode(), mtime=0),
    "array": json.dumps(ROWS, indent=1),
    "indented objects": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "wrapped": json.dumps({"model": "m", "notes": [], "result": {"items": ROWS}}),
    "columns of lists": json.dumps(COLUMNS),
    "pandas columns": json.dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    "pandas index": json.dumps(dict(enumerate(ROWS))),
    "pandas split": json.dumps(
        {"columns": [*COLUMNS], "index": [0, 1], "data": [[*r.values()] for r in ROWS]}
    ),
    "pandas table": json.dumps({"schema": {"fields": [{"name": "id"}]}, "data": ROWS}),
}


@pytest.mark.parametrize("name", ["in.csv", "in.txt"])
@pytest.mark.parametrize("form", CSV_FORMS)
def test_csv_forms(load, form, name):
    assert load(CSV_FORMS[form], name) == ROWS


@pytest.mark.parametrize("name", ["in.json", "in.csv"])
@pytest.mark.parametrize("form", JSON_FORMS)
def test_json_forms(load, form, name):
    assert load(JSON_FORMS[form], name) == ROWS


def test_csv_under_a_json_name(load):
    assert load(CSV, "in.jsonl") == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    with read("-") as dataset:
        assert [record.fields for record in dataset] == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "in.csv",
            'id,response\n1,"a\nb"\n2,one, two\n',
            "line 4: the header has 2 cells, but this row has 3",
        ),
        ("in.csv", "id,response\n1,one, two\n", "line 2"),
        ("in.csv", "foo,bar\n1,a, b, c\n2,d\n", "line 2"),
        ("in.csv", "id,response,note\n1,a,\n2,one, two,\n", "line 3"),
        ("in.csv", "id,response,level\n1,a,1\n2,b\n", "line 3"),
        ("in.csv", 'id,response\n1,"open\n2,b\n', "line 2: a quote opens"),
        ("in.csv", 'id,response\n1,"open\n2,"b"\n', "line 2: a quote in this row"),
        ("in.tsv", 'id\tresponse\n1\t"open\n2\tb\n', "line 2: a quote opens"),
        ("in.csv", "response,Response\na,b\n", "two columns are called"),
        ("in.csv", "id,response\n", "no records"),
        ("in.csv", "", "no records"),
        ("in.csv", "id,response\n1,déjà été\n".encode() + b"2,\xe9\n", "line 3: not valid UTF-8"),
        ("in.csv", gzip.compress(CSV.encode(), mtime=0)[:-9], "cut-off gzip"),  # the bytes are in the test id
        ("in.csv", bytes([1, 2, *range(128)]), "is not text"),
        ("in.csv", bytes(range(1, 256)), "not valid UTF-8"),
        ("in.xls", b"\xd0\xcf\x11\xe0....", "Save it as plain xlsx"),
        ("in.xlsx", b"PK\x03\x04....", "no xlsx workbook"),
        ("in.jsonl", JSONL + '{"response": "cut off\n', "line 3, column 14.*cut off"),
        ("in.jsonl", '{"response": "a"\n' + JSONL, "line 2, column 1"),
        ("in.jsonl", "{'response': 'a'}\n", "json.dumps"),
        ("in.jsonl", JSONL + "7\n", "line 3: a record is an object"),
        (
            "in.jsonl",
            JSONL + '{"response": "a", "response": "b"}',
            'line 3: the key "response" appears twice',
        ),
        ("in.jsonl", JSONL + '{"a": ' + "[" * 300 + "]" * 300 + "}", "line 3: values are nested"),
        ("in.json", "[" * 100_000, "nested"),
        ("in.json", "[]", "no records"),
        ("in.json", '["a"]', "item 1"),
        ("in.json", json.dumps({"train": ROWS, "test": ROWS}), r"several lists of records \(train, test\)"),
        ("in.json", '{"question": ["a"], "response": ["b", "c"]}', "lengths differ"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_the_place(load, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        load(content, name)
    assert name in str(error.value)


def test_a_folder_or_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "none.csv")


def test_record_size(load, monkeypatch):
    text = "word " * 100_000
    assert load(f"id,response\n1,{text}\n")[0]["response"] == text
    monkeypatch.setattr(limits, "MAX_RECORD", 1000)
    with pytest.raises(InputError, match="line 2: the record is larger"):
        load(f"id,response\n1,{text}\n")


def test_tsv_written_without_quoting(load):
    assert load('id\tresponse\n1\t"Stop" is on it\n2\t"No"\n') == [
        {"id": "1", "response": '"Stop" is on it'},
        {"id": "2", "response": '"No"'},
    ]


def test_unnamed_and_repeated_columns(load):
    assert load(",response,note,note,\n0,a,b,c,\n") == [
        {"column_1": "0", "response": "a", "note": "b", "note_2": "c"}
    ]


def test_a_familiar_word_in_the_data_is_no_header(load):
    assert load("kind,score\nimage,1\ntext,2\n")[0] == {"kind": "image", "score": "1"}
    assert load("response,kind,who\na,image,model\nb,text,x\n")[0]["response"] == "a"


def test_one_column(load):
    assert [row["response"] for row in load('response\n"a, b"\n""\nc; d\n')] == ["a, b", "", "c; d"]


def test_values_that_orjson_would_change_or_refuse(load):
    big = 2**70 + 1
    rows = load(
        f'{{"id": {big}}}\n{{"id": 1, "id": 1, "a": NaN, "b": [1e999], "response": "\\ud83d\t"}}', "x"
    )
    assert rows[0]["id"] == big
    assert rows[1] == {"id": 1, "a": None, "b": [None], "response": "\ufffd\t"}
    assert dumps(rows)


def test_one_line_keeps_its_lists(load):
    row = {"score": 1, "steps": [{"text": "a"}]}
    assert load(json.dumps(row), "in.jsonl") == [row]


def test_keys_serve_as_ids(load):
    assert load('{"q7": {"response": "a"}, "q9": {"response": "b"}}', "in.json")[1]["id"] == "q9"


few = settings(
    derandomize=True,
    database=None,
    max_examples=60,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
texts = st.text(st.sampled_from("ab ,;|\t\n\r\"'\\{}[]é巴\u2028😀"), max_size=12)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@few
@given(
    st.lists(st.tuples(texts, texts), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_csv_round_trip(load, pairs, separator, quoting, encoding):
    rows = [{"id": str(i), "response": a, "note": b} for i, (a, b) in enumerate(pairs)]
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    assert load(text.getvalue().encode(encoding)) == rows


@few
@given(
    st.lists(st.fixed_dictionaries({"response": texts, "extra": values}), min_size=1, max_size=4),
    st.booleans(),
)
def test_json_round_trip(load, rows, escape):
    assert load("\n".join(json.dumps(row, ensure_ascii=escape) for row in rows), "in.jsonl") == rows
    assert load(json.dumps(rows, ensure_ascii=escape, indent=1), "in.json") == rows


@few
@given(st.sampled_from([CSV, JSONL, JSON_FORMS["pandas split"]]), st.integers(0, 150), st.binary(max_size=4))
def test_damage_never_crashes(load, text, position, junk):
    data = text.encode()
    try:
        assert dumps(load(data[:position] + junk + data[position + 2 :], "in"))
    except InputError:
        return
