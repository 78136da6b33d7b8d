"""`Result`: what a command found, as data, and each form in which it is printed."""

from __future__ import annotations

import csv
import html
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import Any, Literal, cast, get_args
from xml.etree import ElementTree

from judge._core import InputError, arg, missing_extra, suggest
from judge._core.errors import printable
from judge._core.rows import Row
from judge._core.text import BLANK, group_label
from judge._json import Json
from judge._render.grid import Grid, render
from judge._scores.gates import Check

Form = Literal["table", "json", "csv", "markdown", "latex", "html", "junit"]
_TAGS = {"passed": "system-out", "missed": "failure", "skipped": "skipped"}


class Result:
    """The rows that a command gives. It prints as the command's table, and shows as HTML in a notebook.

    Attributes:
        rows: The rows of `--format json`.
        details: Its other keys, such as a comparison's `changed`.
        failed: How many judgments or items failed while the command worked; 0 for one that only reads.
        cost: What it `paid` and `saved`, if it asked a model.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        grids: Callable[[], Iterable[Grid]] | None = None,
        footer: Sequence[str] = (),
        *,
        details: Json | None = None,
        checks: Sequence[Check] = (),
        text: Callable[[], str] | str | None = None,
        page: Callable[[], str] | None = None,
        failed: int = 0,
        cost: Json | None = None,
    ) -> None:
        """`text` takes the tables' place in a terminal, and in every form if there are none. `page` does so in HTML."""
        self.rows = cast(list[dict[str, Any]], list(rows))
        self.details: dict[str, Any] = details or {}
        self.failed, self.cost = failed, cost
        self._grids, self._footer, self._checks, self._text, self._page = grids, footer, checks, text, page

    def format(self, form: Form = "table") -> str:
        """What the command prints.

        Args:
            form: `table`, `json`, `csv`, `markdown`, `latex` or `html`; or `junit`, for what a gate found.
        """
        if form not in get_args(Form):
            raise InputError(f"There is no format `{form}`. {suggest(str(form), get_args(Form))}")
        if form == "json":
            return json.dumps({"rows": self.rows, **self.details}, indent=2, allow_nan=False)
        if form == "csv":
            return _csv(self.rows)
        if form == "junit":
            return _junit(self._checks)
        return self._page() if form == "html" and self._page else self._for_people(form)

    def _for_people(self, form: str) -> str:
        if self._grids and not (form == "table" and self._text):
            return render(list(self._grids()), form, self._footer)
        text = printable(self._text() if callable(self._text) else self._text or "", lines=True)
        return f"<pre>{html.escape(text)}</pre>" if form == "html" else text

    def to_pandas(self) -> Any:
        """The rows as a DataFrame, with a column for each group field (extra `pandas`)."""
        names, flat = _flattened(self.rows)
        return pandas_module().DataFrame(flat, columns=names)

    def __repr__(self) -> str:
        return self._for_people("table")

    def _repr_html_(self) -> str:
        return self._for_people("html")


def pandas_module() -> ModuleType:
    """Raises InputError if the extra is missing."""
    try:
        import pandas
    except ImportError:
        raise missing_extra("pandas", "to_pandas()") from None
    module: ModuleType = pandas
    return module


def spreadsheet(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    text = printable(text, lines=True)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+]?[0-9.]+", text)
    return "'" + text if formula else text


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


def _flattened(rows: Sequence[Row]) -> tuple[list[str], list[Json]]:
    """The names of the columns, and each row with a plain value for some of them."""
    flat = [_flat(row) for row in rows]
    grouped_first = sorted(zip(rows, flat, strict=True), key=lambda pair: not pair[0].get("group"))
    return list(dict.fromkeys(name for _, row in grouped_first for name in row)), flat


def _blanks_named(row: Row) -> Row:
    """In CSV an empty cell stands for the whole, so the blank group needs a name."""
    if not row.get("group"):
        return row
    group = {
        name: group_label(label) if label.strip('"') in ("", BLANK) else label
        for name, label in row["group"].items()
    }
    return {**row, "group": group}


def _csv(rows: Sequence[Row]) -> str:
    names, flat = _flattened([_blanks_named(row) for row in rows])
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in flat)]
    for cells in lines:
        writer.writerow(spreadsheet(cell) if isinstance(cell, str) else cell for cell in cells)
    return out.getvalue().removesuffix("\n")


def _junit(checks: Sequence[Check]) -> str:
    """Raises InputError if there are no checks, since a report without tests would read as a pass."""
    if not checks:
        raise InputError(
            f"JUnit output lists what a gate found. Add {arg('gate')} to `report` or `agree`, or "
            f"{arg('fail_if_worse')} to `compare`."
        )

    def totals(own: Sequence[Check]) -> dict[str, str]:
        counts = Counter(check.outcome for check in own)
        return {"tests": str(len(own)), "failures": str(counts["missed"]), "errors": "0", "time": "0"}

    root = ElementTree.Element("testsuites", totals(checks), name="judge")
    for name in dict.fromkeys(check.suite for check in checks):
        own = [check for check in checks if check.suite == name]
        skipped = str(sum(check.outcome == "skipped" for check in own))
        suite = ElementTree.SubElement(root, "testsuite", totals(own), name=printable(name), skipped=skipped)
        for check in own:
            case = ElementTree.SubElement(
                suite, "testcase", classname=printable(name), name=printable(check.name), time="0"
            )
            outcome = ElementTree.SubElement(case, _TAGS[check.outcome])
            outcome.text = printable(check.message)
            if check.outcome != "passed":
                outcome.set("message", outcome.text)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}'
