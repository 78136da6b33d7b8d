"""Tells what each input is, and picks its reader. Content decides, since extensions are often wrong."""

import io
import os
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from judge._core import InputError, arg
from judge._core.encodings import opened_as_text
from judge._json import Json
from judge._records.layouts import LAYOUTS, Layout
from judge._records.readers import inspect_logs
from judge._records.readers.csv_files import read_csv
from judge._records.readers.excel_files import read_excel
from judge._records.readers.json_files import read_json
from judge._records.readers.json_shapes import from_object, lacks_header, numbered, read_tabs, records_in
from judge._records.readers.python_objects import is_frame, read_dicts, read_frame, read_parquet
from judge._records.readers.streams import (
    PLAIN,
    STDIN,
    ReadOptions,
    check_exists,
    check_lines,
    describe,
    head,
    open_bytes,
)
from judge._records.traces.trace import as_records

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected Excel file. Save it as plain xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    b"\x80\x04\x95": "a pickle, which can run code when it is loaded. Save the records as JSONL",
    b"\x80\x05\x95": "a pickle, which can run code when it is loaded. Save the records as JSONL",
    b"%PDF-": "a PDF. Give a JSONL, JSON, CSV, TSV, xlsx or Parquet file",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the data with: git lfs pull",
}
_JSON_START = re.compile(r"""\s*(\{\s*["'}]|\[\s*([\[{\]]|$))""")


@dataclass(slots=True)
class Input:
    """One source of rows, not yet read."""

    name: str
    folder: Path
    rows: Iterator[Json]
    has_null: bool = True
    """False for CSV, Excel and DataFrames, where an empty text and a missing value look the same."""
    is_table: bool = False
    """Whether its first row was taken for a header."""
    layout: Layout | None = None
    """For a file that is known by its form, not by its columns."""

    def holds_records(self) -> None:
        """From now on its rows are made by judge, whatever its format, and a null in them is a missing value."""
        self.has_null, self.is_table = True, False


def find_inputs(
    given: Any, encoding: str | None = None, name: str | None = None, options: ReadOptions = PLAIN
) -> list[Input]:
    """The inputs that a path, a list of paths, dicts or a DataFrame stand for.

    Args:
        given: Any of those.
        encoding: That of the text files; None for UTF-8, or what a byte-order mark says.
        name: What messages call dicts or a DataFrame, if not "records" and "DataFrame".
        options: What is known of the files' form.
    """
    inputs, traces = _inputs(given, encoding, name, options), set[int]()
    for each in inputs:
        each.rows = as_records(each.rows, describe(each.name), options, traces, each.holds_records)
    return inputs


def _inputs(given: Any, encoding: str | None, name: str | None, options: ReadOptions) -> list[Input]:
    here, columns = Path.cwd(), options.columns
    if isinstance(given, str | os.PathLike):
        given = [given]
    if is_frame(given):
        name = name or "DataFrame"
        return [Input(name, here, read_frame(given, name), has_null=False)]
    name = name or "records"
    if isinstance(given, Mapping):
        given = records_in(next(read_dicts([given], name)), name, options)
    if not isinstance(given, Iterable) or isinstance(given, bytes | io.IOBase):
        kind = type(given).__name__
        raise InputError(f"The input is a path, a list of paths, dicts or a DataFrame; not of type {kind}.")
    items = iter(given)
    first = next(items, None)
    if first is None and not (isinstance(given, list | tuple) and given):
        raise InputError("There are no records to read.")
    if not isinstance(first, str | os.PathLike):
        rows = read_dicts(chain([first], items), name)
        return [Input(name, here, from_object(rows, columns) if columns else rows)]
    paths = [first, *items]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("The input mixes paths with other things. Give only paths, or only dicts.")
    if columns:
        paths = [file for path in paths for file in _text_files(path) or [path]]
    inputs = [file_input(path, encoding, options) for path in paths]
    seen = set()
    for each in inputs:
        if (real := os.path.realpath(each.name)) in seen:
            raise InputError(f"{describe(each.name)} is given twice, so its records would count twice.")
        seen.add(real)
    return inputs


def _text_files(folder: Any) -> list[Any]:
    return sorted(Path(folder).expanduser().glob("*.txt"))


def file_input(
    path: str | os.PathLike[str], encoding: str | None = None, options: ReadOptions = PLAIN
) -> Input:
    """A file, or standard input for "-". It is opened when its first row is wanted.

    Args:
        path: Raises InputError at once if there is no such file.
        encoding: As for `find_inputs`. Excel and Parquet files state their own.
        options: What is known of its form.
    """
    name = os.fspath(path)
    check_exists(name)
    is_file = name != STDIN and Path(name).expanduser().is_file() and not name.startswith("/dev/")
    source = Input(name, Path(name).expanduser().absolute().parent if is_file else Path.cwd(), iter(()))
    source.rows = _read_file(source, encoding, options)
    return source


def _read_file(source: Input, encoding: str | None, options: ReadOptions) -> Generator[Json, None, None]:
    name = describe(source.name)
    with open_bytes(source.name) as stream:
        start = head(stream, 32)
        for mark, problem in _UNREADABLE.items():
            if start.startswith(mark):
                raise InputError(f"{name} is {problem}.")
        if start.startswith(b"PAR1\x15"):
            yield from read_parquet(stream, name)
        elif not start.startswith(b"PK\x03\x04"):
            check_lines(stream, name)
            with opened_as_text(stream, name, encoding) as text:
                yield from _read_text(source, text, options)
        elif inspect_logs.is_archive(stream):
            yield from inspect_logs.read_archive(stream, name)
        else:
            source.has_null, source.is_table = False, not options.no_header
            yield from read_excel(stream, name, options)


def _read_text(source: Input, text: IO[str], options: ReadOptions) -> Iterator[Json]:
    name, columns = describe(source.name), options.columns
    opening = text.read(4096).lstrip("\ufeff")
    _check_is_text(opening, name)
    source.has_null = _is_json(opening, name)
    if source.has_null:
        rows = read_json(text, name, options)
        return from_object(rows, columns) if columns else rows
    if columns and lacks_header(opening, columns):
        return read_tabs(text, name, columns)
    for layout in LAYOUTS:
        if layout.first_line and layout.first_line.match(opening):
            source.layout = layout
            return read_tabs(text, name, numbered(layout.first_line.groups))
    source.is_table = not options.no_header
    return read_csv(text, name, options)


def _check_is_text(start: str, name: str) -> None:
    """Binary data can be valid UTF-8. A few control characters are no sign of it: models write them."""
    if "\0" in start and len(re.findall(r"[\0-\x08\x0e-\x1a]", start)) > len(start) / 20:
        raise InputError(
            f"{name} is not text. Give a JSONL, JSON, CSV, TSV, xlsx or Parquet file. "
            f"For UTF-16 without a byte order mark, add {arg('encoding', 'utf-16-le')}."
        )


def _is_json(start: str, name: str) -> bool:
    if _JSON_START.match(start):
        return True
    if not name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")):
        return False
    # Under such a name, only a plain header is CSV. All else is broken JSON, and gets that error.
    return not re.match(r'"?[\w ]*"?[,;\t|][^{\n]*\n', start)
