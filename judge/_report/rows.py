"""Rows of figures for other programs: JSON and CSV, unrounded."""

from __future__ import annotations

import csv
import html
import io
import json
from collections.abc import Sequence, Set
from typing import Any

from judge._core.rows import Row
from judge._json import Json
from judge._report.text import BLANK, group_label, printable, spreadsheet


def labelled(rows: Sequence[Row], stubbed: Set[str]) -> list[Row]:
    """Marks the rows that hold the test judge's made-up scores."""
    return [{**row, "stub": True} if row["rubric"] in stubbed else row for row in rows]


def as_json(rows: Sequence[Row], **more: Any) -> str:
    return json.dumps({"rows": rows, **more}, indent=2, allow_nan=False)


def _flat(row: Row) -> Json:
    """A column for each group field, and for each part of a nested figure."""
    flat: Json = {}
    for key, value in row.items():
        if key == "group":
            flat |= {f"group_{name}" if name in row else name: label for name, label in value.items()}
        elif key == "bounds":
            flat["bound_low"], flat["bound_high"] = value
        elif isinstance(value, dict):
            flat |= {
                f"{key}_{name}": part for name, part in value.items() if not isinstance(part, list | dict)
            }
        elif not isinstance(value, list):
            flat[key] = value
    return flat


def flattened(rows: Sequence[Row]) -> tuple[list[str], list[Json]]:
    """The names of the columns, and each row with a plain value for some of them."""
    flat = [_flat(row) for row in rows]
    grouped_first = sorted(zip(rows, flat, strict=True), key=lambda pair: not pair[0].get("group"))
    return list(dict.fromkeys(name for _, row in grouped_first for name in row)), flat


def as_json_or_csv(rows: Sequence[Row], form: str, /, **more: Any) -> str:
    """Only JSON has room for `more`."""
    return as_json(rows, **more) if form == "json" else as_csv(rows)


def as_form(rows: Sequence[Row], text: str, form: str) -> str:
    """Rows for programs, and the same text for people in any layout."""
    if form in ("json", "csv"):
        return as_json_or_csv(rows, form)
    text = printable(text, lines=True)
    return f"<pre>{html.escape(text)}</pre>" if form == "html" else text


def _blanks_named(row: Row) -> Row:
    """In CSV an empty cell stands for the whole, so the blank group needs a name."""
    if not row.get("group"):
        return row
    group = {
        name: group_label(label) if label.strip('"') in ("", BLANK) else label
        for name, label in row["group"].items()
    }
    return {**row, "group": group}


def as_csv(rows: Sequence[Row]) -> str:
    names, flat = flattened([_blanks_named(row) for row in rows])
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in flat)]
    for cells in lines:
        writer.writerow(spreadsheet(cell) if isinstance(cell, str) else cell for cell in cells)
    return out.getvalue().removesuffix("\n")
