"""Says where one field's value is in a row, and finds that place among a file's columns."""

import fnmatch
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from judge._core import fold, is_blank
from judge._json import Json
from judge._records.paths import Steps, find_column, follow


@dataclass(frozen=True, slots=True)
class Binding:
    """Where one field's value is."""

    spellings: list[str]
    """Of one column: the rows of a JSON file need not agree on case."""
    steps: Steps = ()
    compute: Callable[[Json], Any] | None = field(default=None, compare=False)
    """Gives the value from the whole row, in place of the steps."""
    others: tuple[str, ...] = field(default=(), compare=False)
    """The further columns that `compute` reads."""

    def column(self, row: Json) -> str:
        for column in self.spellings:
            if column in row:
                return column
        return self.spellings[0]

    def value(self, row: Json) -> Any:
        if self.compute:
            return self.compute(row)
        value = row.get(self.column(row))
        return follow(value, self.steps) if self.steps else value

    def is_own(self, field: str) -> bool:
        return not self.steps and fold(self.spellings[0]) == fold(field)

    def __str__(self) -> str:
        return " and ".join(
            f"`{path}`" for path in (".".join([self.spellings[0], *self.steps]), *self.others)
        )


def at_path(path: str, columns: Json) -> Binding | None:
    """None if the path starts with no column. A `*` in the column's name lists all that match."""
    if found := find_column(path, columns):
        return Binding(*found)
    if "*" not in path:
        return None
    names = [name for name in columns if fnmatch.fnmatchcase(name.casefold(), path.strip().casefold())]
    if not names:
        return None

    def listed(row: Json) -> list[Any]:
        return [row[name] for name in names if not is_blank(row.get(name))]

    return Binding(names[:1], (), listed, tuple(names[1:]))


def computed(compute: Callable[..., Any], parts: Sequence[Binding | None]) -> Binding:
    """A value that is made from those of other bindings. One that is missing gives None."""
    first, *rest = filter(None, parts)

    def value(row: Json) -> Any:
        return compute(*[part and part.value(row) for part in parts])

    return Binding(first.spellings, first.steps, value, tuple(part.spellings[0] for part in rest))


def constant(value: Any) -> Binding:
    return Binding([""], (), lambda row: value)
