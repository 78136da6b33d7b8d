"""Excel workbooks (xlsx), through openpyxl."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

from judge._core import InputError, JudgeError, arg, as_text, fold, is_blank, log
from judge._json import Json
from judge._records import limits
from judge._records.names import count_known, is_field, names_content, tidy
from judge._records.readers.streams import PLAIN, ReadOptions, first_endless
from judge._records.readers.tables import HEADER_WITHIN, Line, find_header, table_rows
from judge._records.values import plain

_CELL_LIMIT = 32_767
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")
_MERGED = re.compile(rb'mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')


def read_excel(stream: IO[bytes], name: str, options: ReadOptions = PLAIN) -> Iterator[Json]:
    try:
        _check_sizes(stream, name)
        book = _open(stream, computed=False)
        sheets = (
            [_named_sheet(book, name, options.sheet)]
            if options.sheet
            else _record_sheets(book, name, options)
        )
        homes: dict[str, str] = {}
        for sheet in sheets:
            place = name if len(sheets) == 1 else f"{name}, sheet `{sheet.title}`"
            rows = table_rows(
                _fill_merged(sheet, _lines(stream, sheet, place)), place, options, delimited=False
            )
            yield from (
                rows if len(sheets) == 1 else (_among_sheets(row, sheet.title, homes, name) for row in rows)
            )
    except JudgeError:
        raise
    except Exception as error:  # openpyxl lets the errors of zipfile, the XML parser and its own through
        raise InputError(
            f"{name} is damaged, or is a zip file but no xlsx workbook ({error}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from None


def _among_sheets(row: Json, title: str, homes: dict[str, str], name: str) -> Json:
    """`homes` has each id's sheet. An id on two may be a copy, or another system's answer."""
    key = next((as_text(cell) for column, cell in row.items() if is_field(column, "id")), "")
    if key and homes.setdefault(key, title) != title:
        raise InputError(
            f"{name}: the id `{key:.40}` is on the sheets `{homes[key]}` and `{title}`, so they are not one table. "
            f"Name one with {arg('sheet', 'NAME')}."
        )
    return row | {"sheet": row.get("sheet", title)}


def _check_sizes(stream: IO[bytes], name: str) -> None:
    archive = zipfile.ZipFile(stream)
    for part in archive.infolist():
        if part.file_size > limits.MAX_RECORD and part.filename.endswith(".xml"):
            with archive.open(part) as xml:
                if first_endless(xml, b"<"):
                    raise InputError(f"{name}: {limits.RECORD_TOO_LARGE}.")


def _open(stream: IO[bytes], *, computed: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it does not know
        book = openpyxl.load_workbook(stream, read_only=True, data_only=computed)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some writers state too small a size
    return book


def _named_sheet(book: Any, name: str, wanted: str) -> Any:
    """By its title, or else by its number from 1."""
    sheets = {str(number): sheet for number, sheet in enumerate(book.worksheets, 1)}
    sheets |= {fold(sheet.title): sheet for sheet in book.worksheets}
    if fold(wanted) not in sheets:
        raise InputError(
            f"{arg('sheet', wanted)}: {name} has no such sheet. It has {_titles(book.worksheets)}."
        )
    return sheets[fold(wanted)]


def _record_sheets(book: Any, name: str, options: ReadOptions) -> list[Any]:
    """The visible sheets that have the most familiar header. Raises InputError if another may hold records too."""
    headers: dict[Any, set[str]] = {}
    for sheet in book.worksheets:
        rows = (list(row) for row in sheet.iter_rows(values_only=True))
        top = list(islice((row for row in rows if not is_blank(row)), HEADER_WITHIN))
        if top and sheet.sheet_state == "visible":
            headers[sheet] = {fold(tidy(as_text(cell))) for cell in top[find_header(top)]} - {""}
    mapped = set(map(fold, options.paths))

    def familiarity(header: set[str]) -> int:
        return count_known(header - mapped) + len(header & mapped)

    best = max(headers.values(), key=familiarity, default=set())
    others = [sheet for sheet, header in headers.items() if header != best]

    def may_hold_records(header: set[str]) -> bool:
        return (
            names_content(header) or familiarity(header) == familiarity(best) or len(header) == len(best) > 1
        )

    if any(may_hold_records(headers[sheet]) for sheet in others):
        raise InputError(
            f"{name}: the sheets {_titles(headers)} have different columns, and several may hold records. "
            f"Name one with {arg('sheet', 'NAME')}."
        )
    chosen = [sheet for sheet in headers if sheet not in others]
    left = [sheet for sheet in book.worksheets if sheet in others or sheet.sheet_state != "visible"]
    if left or len(chosen) > 1:
        log.info(f"{name}: reading {_titles(chosen)}" + (f", and not {_titles(left)}" if left else ""))
    return chosen


def _titles(sheets: Iterable[Any]) -> str:
    return ", ".join(f"`{sheet.title}`" for sheet in sheets)


def _lines(stream: IO[bytes], sheet: Any, name: str) -> Iterator[Line]:
    computed: Iterator[tuple[int, Any]] | None = None
    noted: set[str] = set()

    def note(cell: Any, problem: str) -> None:
        if problem not in noted:
            noted.add(problem)
            log.warning(f"{name}, cell {cell.coordinate} (and perhaps others): {problem}.")

    for number, row in enumerate(sheet.iter_rows(), 1):
        cells, results = [], None
        for i, cell in enumerate(row):
            value = cell.value
            if cell.data_type == "f":
                computed = computed or enumerate(_open(stream, computed=True)[sheet.title].iter_rows(), 1)
                results = results or next(found for at, found in computed if at == number)
                # pandas stores any text that starts with "=" as a formula, with no result.
                if results[i].value is None and results[i].data_type == "n":
                    note(cell, "a formula with no stored result is read as text. Saving in Excel computes it")
                    value = getattr(value, "text", value)
                else:
                    value = results[i].value
            if isinstance(value, str):
                if len(value) == _CELL_LIMIT:
                    note(cell, f"Excel has cut the text at {_CELL_LIMIT:,} characters. JSONL and CSV do not")
                value = _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
            elif type(value) is int and re.fullmatch("00+", cell.number_format or ""):
                value = str(value).zfill(len(cell.number_format))  # shown as 007
            cells.append(plain(value))
        yield number, cells


def _fill_merged(sheet: Any, lines: Iterator[Line]) -> Iterator[Line]:
    """Repeats a value down the rows that its cell was merged over, as the sheet shows it."""
    from openpyxl.worksheet.cell_range import CellRange

    last_rows: dict[int, dict[int, int]] = {}
    with sheet._get_source() as source:  # in read-only mode, openpyxl does not report merges
        tail = b""
        while chunk := source.read(1 << 20):
            for reference in _MERGED.findall(tail + chunk):
                area = CellRange(reference.decode())
                last_rows.setdefault(area.min_row, {})[area.min_col - 1] = area.max_row
            tail = chunk[-64:]
    running: dict[int, tuple[int, Any]] = {}
    for number, cells in lines:
        for column, (last, value) in running.items():
            if number <= last:
                cells.extend([None] * (column + 1 - len(cells)))
                cells[column] = value
        for column, last in last_rows.get(number, {}).items():
            if column < len(cells):
                running[column] = last, cells[column]
        yield number, cells
