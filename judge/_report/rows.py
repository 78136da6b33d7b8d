"""Rows of figures for other programs: JSON and CSV, unrounded."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Sequence, Set
from typing import Any

from judge._json import Json
from judge._report.text import spreadsheet


def labelled(rows: Sequence[Json], stubbed: Set[str]) -> list[Json]:
    """Marks the rows that hold the test judge's made-up scores."""
    return [row | {"stub": True} if row["rubric"] in stubbed else row for row in rows]


def as_json(rows: Sequence[Json], **more: Any) -> str:
    return json.dumps({"rows": rows, **more}, indent=2, allow_nan=False)


def _flat(row: Json) -> Json:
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


def as_csv(rows: Sequence[Json]) -> str:
    flat = [_flat(row) for row in rows]
    grouped_first = sorted(zip(rows, flat, strict=True), key=lambda pair: not pair[0].get("group"))
    names = list(dict.fromkeys(name for _, row in grouped_first for name in row))
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in flat)]
    for cells in lines:
        writer.writerow(spreadsheet(cell) if isinstance(cell, str) else cell for cell in cells)
    return out.getvalue().removesuffix("\n")
