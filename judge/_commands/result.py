"""`Result`: the table of rows that most commands give."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from types import ModuleType
from typing import Any, Literal, get_args

from judge._core import InputError, missing_extra, suggest
from judge._json import Json
from judge._report import rows as machine
from judge._report.checks import Check, junit

Form = Literal["table", "json", "csv", "markdown", "latex", "html", "junit"]


def pandas_module() -> ModuleType:
    try:
        import pandas
    except ImportError:
        raise missing_extra("pandas", "to_pandas()") from None
    module: ModuleType = pandas
    return module


class Result:
    """The rows that a command gives. It prints as the command's table, and shows as HTML in a notebook.

    Attributes:
        failed: How many judgments or items failed while the command worked; 0 for one that only reads.
        cost: What it `paid` and `saved`, if it asked a model.
    """

    def __init__(
        self,
        render: Callable[[str], str],
        failed: int = 0,
        cost: Json | None = None,
        page: Callable[[], str] | None = None,
        checks: Sequence[Check] = (),
    ) -> None:
        self._render, self._page, self._checks = render, page, checks
        self.failed, self.cost = failed, cost

    @cached_property
    def _json(self) -> Json:
        parsed: Json = json.loads(self._render("json"))
        return parsed

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of `--format json`."""
        rows: list[Json] = self._json["rows"]
        return rows

    @property
    def details(self) -> dict[str, Any]:
        """The other keys of `--format json`, such as a comparison's `changed`."""
        return {key: value for key, value in self._json.items() if key != "rows"}

    def format(self, form: Form = "table") -> str:
        """What the command prints.

        Args:
            form: `table`, `json`, `csv`, `markdown`, `latex` or `html`; or `junit`, for what a gate found.
        """
        if form not in get_args(Form):
            raise InputError(f"There is no format `{form}`. {suggest(str(form), get_args(Form))}")
        if form == "junit":
            return junit(self._checks)
        return self._page() if form == "html" and self._page else self._render(form)

    def to_pandas(self) -> Any:
        """The rows as a DataFrame, with a column for each group field (extra `pandas`)."""
        names, flat = machine.flattened(self.rows)
        return pandas_module().DataFrame(flat, columns=names)

    def __repr__(self) -> str:
        return self._render("table")

    def _repr_html_(self) -> str:
        return self._render("html")


def plain_result(rows: list[Json], text: str, failed: int = 0) -> Result:
    """For a command that answers in a few lines of text, whatever the layout."""
    return Result(lambda form: machine.as_form(rows, text, form), failed)
