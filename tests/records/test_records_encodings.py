"""Text in any encoding is read rightly, or refused."""

import gzip
from pathlib import Path

import pytest

from judge._core import InputError
from judge._core.encodings import decode
from judge._records import Selection, read

OTHER_SCRIPTS = {
    "gb18030": "巴黎是法国的首都。图片中没有猫，只有一只狗在草地上。",
    "cp932": "パリはフランスの首都です。画像には猫がいません。",
    "cp1251": "Париж является столицей Франции. На картинке нет кошки.",
    "utf-16-le": "A cat.",
    "utf-16-be": "A café.",
}


def table(texts):
    return "id,response\n" + "".join(f"{n},{text}\n" for n, text in enumerate(texts))


def responses(data, **selection):
    Path("in.csv").write_bytes(data)
    with read("in.csv", Selection(**selection)) as dataset:
        return [record.get("response") for record in dataset]


@pytest.mark.parametrize("plain_rows", [0, 3000])
@pytest.mark.parametrize(
    "text", ["It’s a cat.", "Zürich", "São Paulo", "£5", "5 €", "20°C", "„groß“", "«\xa0café\xa0»", "Well…"]
)
def test_cp1252_is_refused_until_it_is_named(text, plain_rows):
    texts = ["I cannot read the name."] * plain_rows + [text]
    with pytest.raises(InputError, match=f"line {plain_rows + 2}: .*encoding='cp1252'"):
        responses(table(texts).encode("cp1252"))
    assert responses(table(texts).encode("cp1252"), encoding="cp1252") == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("shift", range(4))
def test_unicode_with_a_mark_is_no_guess(caplog, encoding, shift):
    texts = ["a" * (shift + 1), *["ok 😊😊😊😊"] * 500]  # some shift ends the sample within an emoji
    assert responses(("\ufeff" + table(texts)).encode(encoding)) == texts
    assert not caplog.messages


@pytest.mark.parametrize("encoding", OTHER_SCRIPTS)
def test_other_scripts_are_read_when_named(caplog, encoding):
    texts = [OTHER_SCRIPTS[encoding]] * 2
    data = table(texts).encode(encoding)
    assert responses(data, encoding=encoding) == responses(gzip.compress(data), encoding=encoding) == texts
    assert not caplog.messages


@pytest.mark.parametrize(
    ("data", "line"),
    [
        (table(["déjà"]).encode() + b"1,caf\xe9\n", 3),
        (b"id,response\n0,caf\xe9\n" + b"1,plain\n" * 3000 + "2,déjà\n".encode(), 2),
        (table(["déjà été"]).encode()[:-2], 2),
        (table(["a"]).encode("utf-8-sig") + b"1,\x92\n", 3),
    ],
    ids=["stray byte last", "stray byte first", "cut off", "after a mark"],
)
def test_damaged_utf8_is_refused(data, line):
    with pytest.raises(InputError, match=f"in.csv, line {line}: not valid UTF-8"):
        responses(data)


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        (b"response\na\n", "klingon", "in.csv: encoding='klingon' names no known encoding"),
        (b"response\na\n", "hex", "no known encoding"),
        (b"response\na\n", "", "no known encoding"),
        (b"response\na\ncaf\xe9\n", "utf8", "in.csv, line 3: not valid UTF-8"),
        (b"response\na\n", "utf-16", "in.csv, line 1: not valid UTF-16"),
        ("response\n上上\nb".encode("utf-16")[:-1], "utf-16", "in.csv, line 3: not valid UTF-16"),
    ],
)
def test_a_named_encoding_that_does_not_fit(data, encoding, message):
    with pytest.raises(InputError, match=message):
        responses(data, encoding=encoding)


def test_a_named_encoding_is_refused_if_the_file_is_utf8():
    with pytest.raises(InputError, match="is UTF-8"):
        responses(table(["é"]).encode(), encoding="cp1252")


def test_the_named_encoding_is_the_joined_files_too():
    Path("labels.csv").write_bytes("id,label\n1,нет\n".encode("cp1251"))
    with read([{"id": 1}], Selection(join="labels.csv", encoding="cp1251")) as dataset:
        assert [record.get("label") for record in dataset] == ["нет"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_decode(encoding):
    assert decode("Is it “naïve”?\r\n".encode(encoding), "r.jinja") == "Is it “naïve”?\r\n"


def test_decode_offers_no_argument_that_would_not_apply():
    with pytest.raises(InputError, match=r"r\.jinja, line 2: .*save it as UTF-8\.$"):
        decode("é\n".encode() + b"\xe9", "r.jinja")
