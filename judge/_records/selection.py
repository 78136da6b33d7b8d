"""What the user has said of the input."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from judge._core import InputError, arg, fold
from judge._records.join import tables_in
from judge._records.patterns import filled_in, filled_path


@dataclass(frozen=True, slots=True)
class Selection:
    """Which records to take, and how to find their fields."""

    map: Mapping[str, str] = field(default_factory=dict)
    """FIELD to COLUMN, which may be a path into nested values."""
    join: Any = None
    """A path, a DataFrame or a list of dicts, whose columns are added to the records; or a list of those."""
    limit: int | None = None
    """The first so many records of all inputs together. The rest is not read."""
    name_files: bool = False
    """Adds the field `file` for a single input too."""
    encoding: str | None = None
    """That of the text files, the joined one among them; None for UTF-8, or what a byte-order mark says."""
    columns: Sequence[str] = ()
    """Those of a file that does not name them. With them, every record has the field `file`."""
    join_on: Mapping[str, str] = field(default_factory=dict)
    """The join's keys, each by its name in the records and in the joined files. The default is the id."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    """FIELD to the value that every record has. A text may name parts of the file's path, such as `{stem}`."""
    image_folder: str | Path | None = None
    """What relative image paths start from, if not the folder of the file that names them."""
    sheet: str | None = None
    """The sheet of a workbook, or the list in a JSON file, that holds the records."""
    no_header: bool = False
    """Whether a table's first row is a record."""
    each_turn: bool = False
    """Whether each assistant turn of a conversation is a record."""
    sample: int | None = None
    """So many records, drawn at random from all inputs together."""
    seed: int = 0
    """That of the sample."""
    allowed: Collection[str] = ()
    """The rules that the user has loosened."""

    def for_file(self, file: str, captured: Mapping[str, str]) -> Self:
        """With what comes from one input's path: the fields that a pattern captured, and the parts that are named."""
        constants = {name: filled_in(value, file, captured, "set") for name, value in self.constants.items()}
        given = set(map(fold, (*constants, *self.map)))
        tables = [filled_path(table, file, captured, "join") for table in tables_in(self.join)]
        return replace(
            self,
            constants={name: value for name, value in captured.items() if fold(name) not in given}
            | constants,
            join=None if self.join is None else tables,
            image_folder=filled_path(self.image_folder, file, captured, "image_folder"),
        )

    def check(self) -> None:
        """Raises InputError for settings that do not fit together."""
        if self.limit is not None and self.limit < 1:
            raise InputError(f"{arg('limit')} must be 1 or more, not {self.limit}.")
        if self.join_on and self.join is None:
            raise InputError(f"{arg('join_on')} needs {arg('join', 'FILE')}.")
        if both := set(map(fold, self.map)) & set(map(fold, self.constants)):
            raise InputError(f"{arg('map')} and {arg('set')} both give `{min(both)}`. Keep one.")
