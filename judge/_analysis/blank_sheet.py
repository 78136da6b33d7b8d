"""Writes a blind sheet for people to label."""

from __future__ import annotations

import base64
import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from judge._analysis.sampling import Drawn
from judge._analysis.sheets import KEY, Keys, cell_text, is_sheet
from judge._core import (
    InputError,
    RecordError,
    arg,
    is_blank,
    log,
)
from judge._records.inputs import file_input
from judge._records.moving import relative
from judge._report.page.entries import turns_of
from judge._report.text import spreadsheet
from judge._runs import Staged, StoredRun

QUESTION = "to_decide"


def _images(drawn: Drawn, key: str, sheet: Path) -> str:
    """Paths that start from the sheet. An inline image becomes a file beside it."""
    paths = []
    for number, image in enumerate(drawn.record.images(), 1):
        place = image.path
        if place is None and image.digest.startswith("sha256:"):
            kind, _, data = image.url().removeprefix("data:image/").partition(";base64,")
            place = sheet.parent / f"{sheet.stem}_images" / f"{key}-{number}.{kind}"
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(base64.b64decode(data))
        paths.append(relative(place, sheet.parent) if place else image.digest)
    return "\n".join(paths)


def _readable(name: str, value: Any) -> Any:
    """A conversation gets a line for each turn, and not its JSON."""
    return [f"{role}: {text}" for role, text in turns] if (turns := turns_of(name, value)) else value


def _write_csv(file: IO[bytes], rows: list[list[str]]) -> None:
    text = io.StringIO()
    # Every cell is quoted, so an Excel that splits at semicolons finds no formula inside one.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([map(spreadsheet, row) for row in rows])
    file.write(text.getvalue().encode("utf-8-sig"))  # without the mark, Excel guesses another encoding


def _write_xlsx(file: IO[bytes], rows: list[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook()
    page = book.worksheets[0]
    for down, row in enumerate(rows, 1):
        for across, text in enumerate(row, 1):
            cell = page.cell(down, across, text or None)
            if text:
                cell.data_type, cell.quotePrefix = "s", True  # text, also after an edit
            cell.alignment, cell.font = Alignment(wrap_text=True, vertical="top"), Font(bold=down == 1)
    for across, column in enumerate(zip(*rows, strict=True), 1):
        page.column_dimensions[get_column_letter(across)].width = min(60, max(12, *map(len, column)) + 2)
    page.freeze_panes = "A2"
    book.save(file)


def _is_unfilled(sheet: Path, header: list[str]) -> bool:
    try:
        rows = file_input(sheet).rows
        return is_sheet(sheet) and all(list(row) == header and is_blank(row[header[-1]]) for row in rows)
    except InputError:
        return False


WRITERS = {".csv": _write_csv, ".xlsx": _write_xlsx}


def write(
    stored: StoredRun, sheet: Path, sample: Sequence[Drawn], names: Sequence[str], question: str, label: str
) -> None:
    """A row for each record: its key, its id, the fields `names`, the question if there is one, and a blank label."""
    staged, keys = Staged(sheet.parent), Keys(stored)
    asked = {QUESTION: question} if question else {}
    rows, lost = [[KEY, "id", *map(cell_text, [*names, *asked, label])]], []
    if sheet.exists() and not _is_unfilled(sheet, rows[0]):
        raise InputError(
            f"{arg('output', sheet)} is already there, and may hold labels. Remove it, or name another file."
        )
    with staged.writing():
        for drawn in sample:
            fields = {name: _readable(name, drawn.record.get(name)) for name in names}
            try:
                if "image" in fields:
                    fields["image"] = _images(drawn, keys.of(drawn.line), sheet)
            except RecordError as error:
                lost.append(f"record {drawn.record.id}: {error}")
            rows.append(
                [
                    keys.written(drawn.line, drawn.result),
                    *map(cell_text, [drawn.record.id, *fields.values(), *asked.values()]),
                    "",
                ]
            )
        WRITERS[sheet.suffix.lower()](staged.file(sheet.name), rows)
        staged.publish((sheet.name,))
    if lost:
        log.warning("%s", f"{len(lost):,} of the sheet's images cannot be shown, like {lost[0]}.")
