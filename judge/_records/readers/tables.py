"""Rows of cells to dicts: finds the header under any title, and names the columns. For CSV and Excel."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from judge._core import InputError, arg, as_text, fold, is_blank, log
from judge._json import Json
from judge._records.names import count_known, names_content, tidy
from judge._records.readers.json_shapes import numbered
from judge._records.readers.streams import PLAIN, ReadOptions

Line = tuple[int, list[Any]]
"""A row's number in its file, and its cells."""

HEADER_WITHIN = 40
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?|avg:?", re.IGNORECASE)
_UNIT = re.compile(r"[-:=]+|\(.*\)|\[\w*%?\]")


def find_header(rows: Sequence[list[Any]]) -> int:
    """Which of the first rows that are not blank is the header.

    Titles and notes are narrower than the table, and a header tends to hold familiar names.
    """
    widths = [_width(row) for row in rows]
    if count_known(rows[0]) and widths[0] == 1 and widths.count(1) > len(rows) / 2:
        return 0  # one column, with a separator in some of its text
    table_width = sorted(widths)[-2:][0]  # not the widest: that row may be ragged
    best = next(i for i, width in enumerate(widths) if width > table_width / 2)
    for i, row in enumerate(rows):
        known = count_known(row)
        if known <= count_known(rows[best]):
            continue
        if i < best:
            is_header = widths[i] > 1
        else:  # data can hold familiar words too, such as "image" and "text", so one sign is not enough
            signs = (
                known > 1,
                widths[i] > max(widths[:i]),
                _has_content_name(row) and not _has_content_name(rows[best]),
            )
            is_header = sum(signs) >= 2
        best = i if is_header else best
    return best


def _has_content_name(row: list[Any]) -> bool:
    return names_content(tidy(cell) for cell in row if isinstance(cell, str))


def _width(cells: list[Any]) -> int:
    return next((len(cells) - i for i, cell in enumerate(reversed(cells)) if not is_blank(cell)), 0)


def column_names(header: Iterable[Any], place: str) -> list[str]:
    """A distinct name for each column, or "" where it has none."""
    names, seen = [], set()
    for cell in header:
        name = original = tidy(as_text(cell))
        copies = 1
        while name and fold(name) in seen:
            if count_known([name]):
                raise InputError(f"{place}: two columns are called `{name}`. Rename or remove one.")
            copies += 1
            name = f"{original}_{copies}"
        if copies > 1:
            log.info(f"{place}: several columns are called `{original}`. Number {copies} is now `{name}`.")
        seen.add(fold(name))
        names.append(name)
    return names


def table_rows(
    lines: Iterable[Line], name: str, options: ReadOptions = PLAIN, *, delimited: bool
) -> Iterator[Json]:
    """In `delimited` text, a row of another length means that cells have shifted, and is refused."""
    unit = "line" if delimited else "row"
    # A lone "" is how a one-column CSV writes an empty cell.
    filled = (line for line in lines if not is_blank(line[1]) or line[1] == [""])
    first = list(islice(filled, HEADER_WITHIN))
    if all(is_blank(cells) for _, cells in first):
        return
    at = find_header([cells for _, cells in first])
    start, header = first[at]
    if options.no_header or _is_data(header, options.paths, name):
        yield from _unnamed_rows(chain(first, filled), f"{name}, {unit}", delimited)
        return
    if at:
        log.info(f"{name}: the header is on {unit} {start}; what stands above it is left out")
    names = column_names(header, f"{name}, {unit} {start}")
    width, named = len(names), _width(header)
    complete = all(names)
    # Some writers end every row, or only the header, with a separator.
    usual = len(first[at + 1][1]) if at + 1 < len(first) else width
    for number, cells in _without_margins(chain(first[at + 1 :], filled), names, f"{name}, {unit}"):
        if cells == header or (width > 1 and cells == [""]):  # files were glued together
            continue
        if complete and len(cells) == width:
            yield dict(zip(names, cells, strict=True))
            continue
        shifted = len(cells) != width and (len(cells) != usual or len(cells) < named or _width(cells) > width)
        if delimited and shifted:
            raise _ragged(f"{name}, line {number}", cells, width)
        row = dict.fromkeys(filter(None, names))
        for i, cell in enumerate(cells):
            if i < width and names[i]:
                row[names[i]] = cell
            elif not is_blank(cell):
                row.setdefault(f"column_{i + 1}", cell)
        yield row


def _is_data(header: list[Any], paths: Sequence[str], name: str) -> bool:
    """Whether the map asks for a column without a name, where the supposed header has one that is unfamiliar."""
    cells = dict(zip(numbered(len(header)), header, strict=True))
    asked = [path for path in map(fold, paths) if not is_blank(cells.get(path))]
    if not asked or count_known(header) or any(fold(as_text(cell)) in map(fold, paths) for cell in header):
        return False
    log.info(f"{name} is read as having no header, since {arg('map')} names `{asked[0]}`.")
    return True


def _unnamed_rows(lines: Iterator[Line], place: str, delimited: bool) -> Iterator[Json]:
    names: list[str] = []
    for number, cells in lines:
        if len(cells) != len(names):
            if names and delimited:
                raise _ragged(f"{place} {number}", cells, len(names), "the first row")
            names = numbered(len(cells))
        yield dict(zip(names, cells, strict=True))


def _without_margins(lines: Iterator[Line], names: list[str], place: str) -> Iterator[Line]:
    """Leaves out a first row of units and a last row of totals, which would count as empty responses."""

    def beside_content(cells: list[Any]) -> list[str]:
        """The row's texts, if it has gaps and holds no question or response."""
        filled = {i: as_text(cell).strip() for i, cell in enumerate(cells) if not is_blank(cell)}
        has_content = names_content(names[i] for i in filled if i < len(names))
        return [] if has_content or len(filled) >= len(names) else list(filled.values())

    held = next(lines, None)
    if held and (texts := beside_content(held[1])) and all(map(_UNIT.fullmatch, texts)):
        log.info(f"{place} {held[0]} looks like a row of units, and is left out.")
        held = next(lines, None)
    if held is None:
        return
    for line in lines:
        yield held
        held = line
    if (texts := beside_content(held[1])) and _TOTAL.fullmatch(texts[0]):
        log.info(f"{place} {held[0]} looks like a row of totals, and is left out.")
    else:
        yield held


def _ragged(place: str, cells: list[Any], width: int, model: str = "the header") -> InputError:
    found = len(cells)
    advice = (
        "Put double quotes around text that holds the separator"
        if found > width
        else "Add the missing cells, put double quotes around text with line breaks, or remove the line"
    )
    return InputError(
        f"{place}: {model} has {width} cells, but this row has {found} (it starts {cells[0][:30]!r}). "
        f"{advice}."
    )
