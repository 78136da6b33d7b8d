"""CSV and TSV. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from judge._core import InputError, is_blank
from judge._json import Json
from judge._records import limits
from judge._records.names import count_known
from judge._records.readers.streams import PLAIN, ReadOptions, lines
from judge._records.readers.tables import HEADER_WITHIN, Line, find_header, table_rows

_SEPARATORS = ",\t;|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\r?(?:\n|(?<=\r))', re.IGNORECASE)
_SAMPLE = 1 << 18


def read_csv(text: IO[str], name: str, options: ReadOptions = PLAIN) -> Iterator[Json]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD))
    text.seek(0)
    sample = text.read(_SAMPLE)
    declared = _SEP_LINE.match(sample)
    sample = sample[declared.end() :] if declared else sample
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda each: _fit(sample, each))
    header, _ = _header_and_body(sample, separator)
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": spaced}
    skip = 1 if declared else 0
    if separator == "\t" and _quotes_are_text(text, name, skip, dialect):
        dialect["quoting"] = csv.QUOTE_NONE
    return table_rows(_split(text, name, skip, dialect), name, options, delimited=True)


def _header_and_body(sample: str, separator: str) -> tuple[list[str], list[list[str]]]:
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    rows = list(islice((row for row in reader if not is_blank(row)), HEADER_WITHIN))
    if not rows:
        return [], []
    at = find_header(rows)
    return rows[at], rows[at + 1 :]


def _fit(sample: str, separator: str) -> tuple[int, float, int]:
    """How well a separator explains the start of a file. csv.Sniffer is misled by prose in the cells."""
    header, body = _header_and_body(sample, separator)
    even = sum(len(row) == len(header) for row in body) if len(header) > 1 else 0
    return count_known(header), even / max(len(body), 1), len(header)


def _quotes_are_text(text: IO[str], name: str, skip: int, dialect: dict[str, Any]) -> bool:
    """Whether this is TSV as `"\\t".join` writes it: a line a row, and quotes that mean nothing."""
    widths = set()
    quoted = False
    for line in islice(lines(text, name), skip, None):
        if line.strip():
            cells = line.split("\t")
            widths.add(len(cells))
            opened = [cell for cell in cells if cell.startswith('"')]
            if len(widths) > 1 or any(cell.count('"') == 1 for cell in opened):
                return False
            quoted = quoted or bool(opened)
    if not quoted:
        return False
    try:
        for _ in _split(text, name, skip, dialect):
            pass
    except InputError:
        return True
    return False


def _split(text: IO[str], name: str, skip: int, dialect: dict[str, Any]) -> Iterator[Line]:
    reader = csv.reader(islice(lines(text, name), skip, None), strict=True, **dialect)
    number = skip + 1
    try:
        for cells in reader:
            yield number, cells
            number = skip + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a quote is never closed, or {limits.RECORD_TOO_LARGE}"
        elif "end of data" in str(error):
            problem = "a quote opens in this row and is never closed. Close it, or remove the cut-off row"
        else:
            problem = (
                f"a quote in this row is not closed, or text follows it (line {skip + reader.line_num}). "
                'Put the whole cell in quotes, and write each quote inside it twice ("")'
            )
        raise InputError(f"{name}, line {number}: {problem}.") from None
