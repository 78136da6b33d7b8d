"""The ways to say how a file is meant: several joins, keys, sheets, constants, wildcards and image folders."""

import gzip
import tracemalloc
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import judge
from judge._core import InputError
from judge._records import Selection, read

ANSWERS = [
    {"id": 1, "prompt": "Is there a dog? One word.", "response": "yes"},
    {"id": 2, "prompt": "Is there a dog bowl? One word.", "response": "no"},
]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def column(name, source, **selection):
    with read(source, Selection(**selection)) as dataset:
        return [record.get(name) for record in dataset]


def test_rows_of_like_files_add_up_and_other_files_add_columns(cli, caplog):
    files = (
        write("a.csv", "id,label\n1,yes\n"),
        write("b.csv", "id,label\n2,no\n"),
        write("c.csv", "id,x\n1,a\n2,b\n"),
    )
    run = cli.run(ANSWERS, "-r", "pope", *(word for name in files for word in ("--join", name)))
    assert "no partner" not in run.err
    rows = [result["record"] for result in judge.load(run.folder).results]
    assert [(row["label"], row["x"]) for row in rows] == [("yes", "a"), ("no", "b")]
    assert judge.load(run.folder).info["selection"]["join"] == list(files)


def test_agree_takes_several_joins():
    run = judge.run(ANSWERS, "degenerate")
    labels = [[{"id": 1, "human": "no"}], pd.DataFrame([{"id": 2, "human": "yes"}])]
    assert judge.agree(run, label="human", join=labels).rows[0]["n"] == 2


def test_two_files_with_one_key_are_refused():
    with pytest.raises(InputError, match=r"b\.csv, record 1: an earlier row of a\.csv also has id `1`"):
        column(
            "label", ANSWERS, join=[write("a.csv", "id,label\n1,yes\n"), write("b.csv", "id,label\n1,no\n")]
        )


def test_the_question_tells_rows_apart():
    table = [
        {"id": 1, "text": "Is there a dog bowl?", "label": "no"},
        {"id": 1, "text": "Is there a dog?", "label": "yes"},
    ]
    answers = [row | {"id": 1} for row in ANSWERS]
    assert column("label", answers, join=table, map={"question": "joined.text"}) == ["yes", "no"]
    with pytest.raises(InputError, match="also has id `1`"):
        column("label", [{"id": 1}], join=table)


def test_other_questions_are_refused():
    table = [{"id": 1, "text": "Is there a dog?"}, {"id": 2, "text": "Is there a fork?"}]
    options = {"join": table, "map": {"question": "joined.text"}}
    with pytest.raises(InputError, match="1 of 2"):
        column("question", ANSWERS, **options)
    assert column("question", ANSWERS, **options, allowed=["other-questions"])[1] == "Is there a fork?"
    with pytest.raises(InputError, match="questions differ"):
        column("question", ANSWERS, join=[{"id": 2, "question": "Is there a fork?"}])


def test_a_chosen_key():
    rows = [{"id": 1, "photo": "b", "response": "x"}, {"id": 2, "photo": "a", "response": "y"}]
    table = [{"id": 7, "file_name": "a", "room": "hall"}, {"id": 8, "file_name": "b", "room": "attic"}]
    run = judge.run(rows, "degenerate", join=table, join_on="photo=file_name")
    assert [(each["id"], each["record"]["room"]) for each in run.results] == [("1", "attic"), ("2", "hall")]
    with pytest.raises(InputError, match="no joined file has `photo`"):
        judge.run(rows, "degenerate", join=table, join_on="photo")
    with pytest.raises(InputError, match="has no `room`"):
        judge.run(rows, "degenerate", join=table, join_on="room")


def test_a_second_cluster_is_refused_and_a_second_label_is_a_second_person(cli):
    cli.run(ANSWERS, "-r", "degenerate", "--cluster", "prompt", "--cluster", "id", code=2)
    run = cli.run(ANSWERS, "-r", "degenerate")
    labels = ["--label", "x", "--label", "id>=1", "--label", "id>=2"]
    said = cli("agree", run.folder, *labels).err
    assert "warning: --label x: no record has such a label" in said
    assert "`id>=1` and `id>=2` count as different people" in said


def test_a_frame_keeps_its_index_and_types():
    frame = pd.DataFrame(
        {"id": [5, 6, 7], "response": ["fine", "", "fine"], "day": pd.date_range("2024-01-01", periods=3)}
    ).assign(kind=pd.Categorical(["a", "b", "a"]))
    part = frame.iloc[:0:-1]
    scored = judge.run(part, "degenerate").to_pandas()
    assert list(part.assign(bad=scored["degenerate"]).bad) == [0, 1]
    pd.testing.assert_frame_equal(scored[["id", "day", "kind"]], part[["id", "day", "kind"]])
    by_id = judge.run(frame.set_index("id"), "degenerate", limit=2).to_pandas()
    assert list(by_id.index) == [5, 6] and len(by_id.groupby("id")) == 2


def test_image_folder(cli, picture):
    picture("photos/a.png")
    run = cli.run([{"response": "x", "image": "a.png"}], "-r", "degenerate", "--image-folder", "photos")
    assert judge.load(run.folder).info["inputs"][0]["folder"] == "../photos"
    for rows, join in ([{"image": "a.png"}], None), ([{"id": 1}], [{"id": 1, "image": "a.png"}]):
        with read(rows, Selection(join=join, image_folder="photos")) as dataset:
            assert next(iter(dataset)).images()[0].path == Path("photos/a.png").absolute()
    with pytest.raises(InputError, match="no such folder"):
        judge.run(ANSWERS, "degenerate", image_folder="fotos")


def test_sheet():
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("New run")):
        sheet.append(["response"])
        sheet.append([sheet.title])
    book.save("in.xlsx")
    for sheet in ("new run", 2):
        assert judge.run("in.xlsx", "degenerate", sheet=sheet).results[0]["record"]["response"] == "New run"
    with pytest.raises(InputError, match="It has `Sheet`, `New run`"):
        judge.run("in.xlsx", "degenerate", sheet="Old")


def test_no_header(caplog):
    name = write("in.csv", '1,"Yes, one."\n2,No\n')
    with pytest.raises(InputError, match="no_header=True"):
        judge.run(name, "degenerate")
    assert column("response", name, map={"response": "column_2"}, no_header=True) == ["Yes, one.", "No"]
    assert not caplog.text
    assert column("response", name, map={"response": "column_2"}) == ["Yes, one.", "No"]
    assert "no header" in caplog.text
    with pytest.raises(InputError, match="line 2: the first row has 2 cells"):
        column("response", write("in.csv", "1,a\n2,b,c\n"), no_header=True)


def test_wildcards():
    rows = [{"docs": [{"text": "a"}, {"url": "u"}, {"text": "b"}], "ref_1": "c", "ref_2": "", "ref_3": "d"}]
    assert column("context", rows, map={"context": "docs.*.text"}) == [["a", "b"]]
    assert column("context", rows, map={"context": "docs[*].text"}) == [["a", "b"]]
    assert column("reference", rows, map={"reference": "ref_*"}) == [["c", "d"]]


def test_constants_and_parts_of_the_path():
    files = [write(f"{model}/pope.v2.csv", "id,response,system\n1,a,old\n") for model in ("small", "large")]
    labels = [{"id": 1, "system": "small", "x": 1}, {"id": 1, "system": "large", "x": 2}]
    run = judge.run(
        files, "degenerate", set={"system": "{folder}", "task": "{stem} {x}", "level": 3}, join=labels
    )
    rows = [each["record"] for each in run.results]
    assert [(row["system"], row["x"]) for row in rows] == [("small", 1), ("large", 2)]
    assert (rows[0]["task"], rows[0]["level"], rows[0]["original_system"]) == ("pope.v2 {x}", 3, "old")
    with pytest.raises(InputError, match="no file"):
        judge.run(ANSWERS, "degenerate", set="system={stem}")


def test_an_endless_gzipped_line_is_refused_without_being_held():
    Path("in.jsonl.gz").write_bytes(
        gzip.compress(b'{"a": 1}\n{"response": "') + gzip.compress(b"a" * 10**7) * 200
    )
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="line 2: the record is larger than 128 MB"):
            read("in.jsonl.gz")
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_every_spelling_of_a_level_is_one_group_and_one_key():
    rows = [{"id": 1, "level": level} for level in ("1", " 1.0", "1E+00", "1.00e+00", "\uff11")]
    assert column("level", rows) == ["1"] * 5
    assert column("x", rows, join=[{"id": 1, "level": "1E+00", "x": "a"}]) == ["a"] * 5
