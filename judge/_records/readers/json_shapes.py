"""Finds the records in one JSON object, which may be a table, a wrapper around a list, or a single record."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from judge._core import InputError, arg, as_text, fold, is_blank, log
from judge._json import Json
from judge._records.chat.messages import is_conversation, messages_in
from judge._records.layouts import layout_of
from judge._records.names import COCO_MARKS, count_known, names_content
from judge._records.paths import find_column, follow
from judge._records.readers import inspect_logs
from judge._records.readers.streams import PLAIN, ReadOptions, lines
from judge._records.traces.spans import holds_spans


def is_annotations(document: Json) -> bool:
    entries = document.get("annotations")
    first = entries[0] if isinstance(entries, list) and entries else None
    return isinstance(first, dict) and first.keys() >= COCO_MARKS


def references_by_image(entries: list[Any], name: str) -> list[Json]:
    images: dict[str, Json] = {}
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict) or is_blank(entry.get("image_id")) or "caption" not in entry:
            raise InputError(
                f"{name}, annotation {number}: it lacks `image_id` or `caption`. Mend or remove it."
            )
        row = images.setdefault(as_text(entry["image_id"]), {"id": entry["image_id"], "reference": []})
        row["reference"].append(entry["caption"])
    return list(images.values())


def records_in(document: Json, name: str, options: ReadOptions = PLAIN) -> list[Any]:
    """The records that one object stands for: a table in some orientation, a wrapped list, or itself."""
    if options.sheet:
        return _named_list(document, name, options.sheet)
    if inspect_logs.is_log(document):
        return [
            inspect_logs.sample_row(each) if isinstance(each, dict) else each for each in document["samples"]
        ]
    if holds_spans(document) or _is_known_record(document):
        return [document]
    if is_annotations(document):
        log.info(f"{name}: taking the captions of each `image_id` as its references")
        return references_by_image(document["annotations"], name)
    table = _as_table(document, name)
    if table is not None:
        return table
    if _is_texts_by_id(document, options):
        log.info(
            f"{name}: taking each key as an id, and its value as `{options.text_column}`, as in MM-Vet's answers"
        )
        return [{"id": key, options.text_column: text} for key, text in document.items()]
    found = {} if names_content(document) else dict(_record_lists(document, ""))
    likely = {path: items for path, items in found.items() if not items or count_known(items[0])} or found
    likely = {path: items for path, items in likely.items() if items} or likely
    fits = {path: _fit(items[0], options) for path, items in found.items() if items}
    best = max(fits.values(), default=(0, False))
    if any(best):
        likely = {path: found[path] for path in fits if fits[path] == best}
    if len(likely) > 1:
        raise InputError(
            f"{name} holds several lists of records ({', '.join(likely)}). "
            f"Choose one, as with {arg('sheet', next(iter(likely)))}."
        )
    for path, items in likely.items():
        is_mapped = best[0] > _fit(document, options)[0]
        if is_mapped or count_known(items[0] if items else ()) >= count_known(
            document.keys() - {"model", "id", path}
        ):
            log.info(f"{name}: the records are those under `{path}`")
            return items
    return [document] if document else []


def _is_known_record(document: Json) -> bool:
    """Whether this is one record of a known layout, and not an object of such columns."""
    layout = layout_of(document)
    if layout is None:
        return False
    values = document.values()
    has_scalar = not all(isinstance(value, list | dict) for value in values)
    return bool(layout.turns and any(messages_in(value, "user") for value in values)) or (
        len(layout.marks) > 1 and has_scalar
    )


def _fit(row: Json, options: ReadOptions) -> tuple[int, bool]:
    """How many of the mapped paths a row has, and whether it is of a known layout or has a question or response."""
    places = filter(None, (find_column(path, row) for path in options.paths))
    mapped = sum(follow(row[columns[0]], steps) is not None for columns, steps in places)
    return mapped, layout_of(row) is not None or names_content(row)


def _named_list(document: Json, name: str, path: str) -> list[Any]:
    lists = dict(_record_lists(document, ""))
    if path not in lists:
        raise InputError(
            f"{arg('sheet', path)}: {name} has no such list of records. It has: {', '.join(lists) or 'none'}."
        )
    return lists[path]


def _is_texts_by_id(document: Json, options: ReadOptions) -> bool:
    """Otherwise it may be one record, with columns of the user's own."""
    if not document or options.columns or count_known(document) or any(_fit(document, options)):
        return False
    items = chain.from_iterable(value if isinstance(value, list) else [value] for value in document.values())
    if any(isinstance(item, dict | list) for item in items):
        return False
    return options.has_ids or all(re.search(r"[\d./]", key) for key in document)


def _as_table(document: Json, name: str) -> list[Json] | None:
    values = list(document.values())
    if values and all(isinstance(value, list) for value in values):
        if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:  # pandas: split
            columns, rows = [as_text(column) for column in document["columns"]], document["data"]
            if any(not isinstance(row, list) or len(row) != len(set(columns)) for row in rows):
                raise InputError(f"{name}: each row of `data` must have one value for each of `columns`.")
            return _keyed(document.get("index", []), [dict(zip(columns, row, strict=False)) for row in rows])
        if any(value and not isinstance(value[0], dict) for value in values) and count_known(document):
            if len(set(map(len, values))) > 1:
                lengths = ", ".join(f"{column} {len(cells)}" for column, cells in document.items())
                raise InputError(f"{name} holds a list for each column, but their lengths differ: {lengths}.")
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) and value for value in values):
        keys = list(dict.fromkeys(chain.from_iterable(values)))
        is_grid = count_known(document) > count_known(keys) and all(
            len(cells) == len(keys) for cells in values
        )
        if is_grid or all(key.isdigit() for key in keys):  # pandas: columns
            return _keyed(
                keys, [{column: cells.get(key) for column, cells in document.items()} for key in keys]
            )
        if all(map(count_known, values)) or all(key.isdigit() for key in document):  # keyed by id
            return _keyed(list(document), values)
    return None


def _keyed(keys: list[Any], rows: list[Json]) -> list[Json]:
    """Keeps the rows' keys as `index`, which serves as the id, unless they merely count from 0."""
    if len(keys) != len(rows) or all(as_text(key) == str(i) for i, key in enumerate(keys)):
        return rows
    return [{"index": key, **row} for key, row in zip(keys, rows, strict=True)]


def _record_lists(document: Json, prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, list) and (not value or isinstance(value[0], dict)):
            if not is_conversation(value) or names_content(value[0]):
                yield prefix + key, value
        elif isinstance(value, dict) and prefix + key != "schema":  # pandas describes the columns there
            yield from _record_lists(value, f"{prefix}{key}.")


def numbered(count: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column_{number}" for number in range(1, count + 1)]


def lacks_header(opening: str, columns: Sequence[str]) -> bool:
    """Whether the first line has tabs between its cells, and none of them is a column's name."""
    cells = opening.lstrip("\r\n").partition("\n")[0].split("\t")
    return (
        len(cells) > 1 and not count_known(cells[:-1]) and {*map(fold, cells)}.isdisjoint(map(fold, columns))
    )


def read_tabs(text: IO[str], name: str, columns: Sequence[str]) -> Iterator[Json]:
    """A record a line, with no quoting. The last column takes any further tabs."""
    for number, line in enumerate(lines(text, name), 1):
        if line.strip():
            cells = line.removeprefix("\ufeff").rstrip("\r\n").split("\t", len(columns) - 1)
            if len(cells) < len(columns):
                raise InputError(
                    f"{name}, line {number}: it has {len(cells)} cell(s), not {len(columns)} with tabs between "
                    f"({', '.join(columns)}). Mend the line, or join it to the one before."
                )
            yield dict(zip(columns, cells, strict=True))


def from_object(rows: Iterator[Json], columns: Sequence[str]) -> Iterator[Json]:
    """With two columns, one JSON object of answers is a record for each of its keys."""
    first = list(islice(rows, 2))
    if len(columns) == 2 and len(first) == 1 and not count_known(first[0]):
        pairs = first[0].items()
        if all(isinstance(value, str | int | float | None) for _, value in pairs):
            return (dict(zip(columns, pair, strict=True)) for pair in pairs)
    return chain(first, rows)
