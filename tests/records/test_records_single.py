"""RecordReader gives what `read` gives for one row."""

import base64
import copy
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judge._core import InputError
from judge._records import RecordReader, Selection, read

INLINE = "data:image/png;base64," + base64.b64encode(b"not a picture").decode()
COLUMNS = [
    ["id", "question_id", " Response ", "output", "prompt", "text", "Tone", "doc"],
    ["context", "retrieval_context", "image", "img", "A", "B", "text", 7],
    ["doc_id", "filtered_resps", "doc", "target"],
    ["image_id", "caption", "text", "reference"],
]
VALUES = st.sampled_from(
    [None, "", " a ", "3.0", 3.0, float("nan"), '["a", "b"]', [], ["a"], INLINE, [INLINE]]
) | st.fixed_dictionaries({}, optional={"question": st.sampled_from([None, "q", INLINE])})
MAPS = [{}, {"response": "text"}, {"image": "doc.question"}, {"Question": "TEXT", "other": "doc"}]


@st.composite
def rows_with_the_same_columns(draw):
    """Only their values tell them apart, which is where a remembered shape could mislead."""
    known = draw(st.sampled_from(COLUMNS))
    left_out = draw(st.sets(st.sampled_from(known)))
    row = st.fixed_dictionaries({column: VALUES for column in known if column not in left_out})
    return draw(st.lists(row, min_size=2, max_size=5))


@settings(max_examples=400)
@given(rows_with_the_same_columns(), st.sampled_from(MAPS))
def test_it_agrees_with_read(rows, wanted):
    reader = RecordReader(wanted)
    for row in rows:
        before = copy.deepcopy(row)
        record = reader.read(row)[0]
        assert repr(row) == repr(before)
        try:
            with read([row], Selection(wanted)) as dataset:
                [expected] = dataset
        except InputError:  # the row lacks a mapped column
            assert any(record.get(field) is None for field in wanted)
        else:
            assert (record.id, list(record.fields.items())) == (expected.id, list(expected.fields.items()))


def test_no_other_column_stands_in_for_a_mapped_one():
    record = RecordReader({"response": "text"}).read({"output": "a", "response": "b"})[0]
    assert record.fields == {"output": "a", "original_response": "b", "response": None}


def test_it_needs_no_file_and_says_nothing(caplog, monkeypatch):
    caplog.set_level("INFO", "judge")
    monkeypatch.setattr(tempfile, "tempdir", "no such folder")
    assert RecordReader({}).read({"output": "a"})[0].get("response") == "a"
    assert not caplog.messages


def test_a_series():
    row = pd.DataFrame({"id": [7], "prediction": ["a"], "context": [float("nan")]}).iloc[0]
    record = RecordReader({}).read(row)[0]
    assert (record.id, record.get("response"), record.get("context")) == ("7", "a", None)


def test_images_start_from_the_working_folder_of_each_call(picture, monkeypatch):
    reader = RecordReader({})
    picture("a.png"), picture("sub/a.png")
    first = reader.read({"image": "a.png"})[0]
    monkeypatch.chdir("sub")
    second = reader.read({"image": "a.png"})[0]
    assert [first.images()[0].path, second.images()[0].path] == [
        Path.cwd().parent / "a.png",
        Path.cwd() / "a.png",
    ]


@pytest.mark.parametrize("row", ["text", None, [{"response": "a"}], pd.DataFrame({"response": ["a"]})])
def test_what_is_no_mapping_is_refused(row):
    with pytest.raises(InputError, match=f"of type {type(row).__name__}"):
        RecordReader({}).read(row)[0]
