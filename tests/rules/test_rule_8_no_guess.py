"""A doubt about the input is never settled by a guess, and users' text stays text."""

from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import judge
from judge._records import limits

WORDS = ["Dvořák", "It’s", "Très", "Łódź", "Париж", "巴黎", "パリ", "plain"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1250", "cp1251", "cp1252", "gb18030", "cp932"]


def responses(source, **options):
    return [result["record"]["response"] for result in judge.run(source, "degenerate", **options).results]


@given(
    st.sampled_from(WORDS),
    st.sampled_from(ENCODINGS),
    st.sampled_from(["response\n{}\n", '{{"response": "{}"}}']),
)
def test_text_is_read_as_it_was_written_or_refused_until_its_encoding_is_named(word, encoding, form):
    data = form.format(word).encode(encoding, "replace")
    assume(word in data.decode(encoding))
    Path("in.txt").write_bytes(data)
    try:
        assert responses("in.txt") == [word]
    except judge.InputError as error:
        assert "line" in str(error) and not encoding.startswith("utf")
    assert responses("in.txt", encoding=encoding) == [word]


SHEETS = {
    "same": [["id", "response"], [1, "a"]],
    "reordered": [["Title"], ["Response", "ID"], ["a", 1]],
    "other records": [["prompt", "output"], ["q", "b"]],
    "no header": [[7, "c"], [8, "d"]],
    "notes": [["Made on Monday"]],
    "empty": [],
}


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(list(SHEETS)), max_size=3).flatmap(
        lambda more: st.permutations(["same", *more])
    ),
    st.booleans(),
)
def test_every_sheet_of_records_counts_or_the_workbook_is_refused(kinds, repeats):
    book = openpyxl.Workbook()
    for place, kind in enumerate(kinds):
        sheet = book.create_sheet()
        for row in SHEETS[kind]:
            sheet.append([1 + place * (not repeats) if cell == 1 else cell for cell in row])
    book.save("in.xlsx")
    tables = kinds.count("same") + kinds.count("reordered")
    if {"other records", "no header"} & set(kinds) or (repeats and tables > 1):
        with pytest.raises(judge.InputError, match="sheet="):
            responses("in.xlsx")
    else:
        assert responses("in.xlsx") == ["a"] * tables


@pytest.mark.parametrize("name", ["first.jsonl", "whole.json", "in.parquet", "in.xlsx"])
def test_what_is_past_a_limit_is_refused_by_its_size(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD", 10_000)
    monkeypatch.setattr(limits, "MAX_DOCUMENT", 20_000)
    monkeypatch.setattr("judge._records.readers.streams._CHUNK", 1000)
    text = "a" * 30_000
    if name == "in.parquet":
        pyarrow.parquet.write_table(pyarrow.table({"response": [text]}), name)
    elif name == "in.xlsx":
        book = openpyxl.Workbook()
        for cell in ("response", text):
            book.active.append([cell])
        book.save(name)
    else:
        Path(name).write_text(("[%s]" if name == "whole.json" else "%s\n") % f'{{"response": "{text}"}}')
    with pytest.raises(judge.InputError, match="MB"):
        responses(name)


def test_a_clean_file_at_a_sound_endpoint_draws_no_warning(cli, serve):
    records = [{"id": n, "question": "Who?", "reference": "Ada.", "response": f"Bo {n}."} for n in range(9)]
    server = serve(lambda call: 2 if "score" in call.text else "Ada.")
    said = cli("collect", cli.write(records), *server.flags, "-o", "out.jsonl").err
    for _ in range(2):
        said += cli.run("out.jsonl", "-r", "h-score", "-r", "rouge-l", *server.flags).err
    assert "warning" not in said


@settings(max_examples=20)
@given(st.sampled_from(["- item", "+ a", "1. a", "# a", "x\ny", "\x1b[31m", "a\ufffe", "    a"]))
def test_a_systems_name_stays_text(name):
    records = [
        {"id": n, "system": s, "x": int(s == name), "response": "r"} for s in ("base", name) for n in range(9)
    ]
    run = judge.run(
        [*records, records[-1] | {"id": 99}], "column,name=x,threshold=1,better=lower", by="system"
    )
    with pytest.raises(judge.GateMissed) as missed:
        judge.compare(run, baseline="base", fail_if_worse=True)
    with pytest.raises(judge.InputError) as refused:
        judge.compare(run, baseline="nobody")
    for text in (str(missed.value), *missed.value.misses, str(refused.value)):
        assert text.isprintable()
    blocks = {
        token.type for token in MarkdownIt().enable("table").parse(missed.value.result.format("markdown"))
    }
    assert not [kind for kind in blocks if "list" in kind or "heading" in kind or "code" in kind]
    ElementTree.fromstring(missed.value.result.format("junit"))


@pytest.mark.filterwarnings("ignore")
def test_a_chart_is_well_formed_whatever_its_groups_are_called():
    records = [{"x": n, "response": "r", "k\uffff": f"a\ufffe{n % 2}"} for n in range(6)]
    judge.report(judge.run(records, "column,name=x", by="k\uffff"), charts="charts")
    assert [ElementTree.parse(file) for file in Path("charts").glob("*.svg")]
