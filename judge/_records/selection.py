"""What the user has said of the input, with the fields that come from a file's path, as in `answers/{system}.jsonl`."""

import glob
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from judge._core import InputError, arg, fold, log
from judge._records.join import tables_in

_PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")
_PARTS = ("path", "name", "stem", "folder", "parent")
_LISTED = 8

Captured = dict[str, str]
"""What each `{FIELD}` of a pattern stands for in one file's path."""


def expanded(inputs: Any) -> tuple[Any, dict[str, Captured]]:
    """The inputs with each pattern replaced by the files that it matches, and those files' fields."""
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if not isinstance(given, list | tuple) or not any(map(_is_pattern, given)):
        return inputs, {}
    files: list[Any] = []
    captured: dict[str, Captured] = {}
    for each in given:
        matches = _matches(os.fspath(each)) if _is_pattern(each) else {}
        files += matches or [each]
        captured |= matches
    return files, captured


def _is_pattern(given: Any) -> bool:
    if not isinstance(given, str | os.PathLike):
        return False
    name = os.fspath(given)
    return bool("*" in name or _PLACEHOLDER.search(name)) and not os.path.exists(os.path.expanduser(name))


def _matches(pattern: str) -> dict[str, Captured]:
    wildcards = regex = ""
    pieces = _PLACEHOLDER.split(Path(pattern).expanduser().as_posix())
    for place, piece in enumerate(pieces):
        if place % 2:
            wildcards += "*"
            regex += f"(?P={piece})" if piece in pieces[1:place:2] else f"(?P<{piece}>[^/]+)"
        else:
            wildcards += "*".join(map(glob.escape, piece.split("*")))
            regex += "[^/]*".join(map(re.escape, piece.split("*")))
    files = (Path(file).as_posix() for file in sorted(glob.glob(wildcards)) if os.path.isfile(file))
    matches = {
        file: {field: _valid(value) for field, value in match.groupdict().items()}
        for file in files
        if (match := re.fullmatch(regex, file))
    }
    if not matches:
        raise InputError(
            f"{pattern}: no file matches. Each * or {{FIELD}} stands for a part of one name in the path."
        )
    values = (_values_of(field, matches) for field in dict.fromkeys(pieces[1::2]))
    log.info(f"{pattern} matches {len(matches)} file(s){', with ' * bool(pieces[1:])}{'; '.join(values)}")
    return matches


def _values_of(field: str, matches: dict[str, Captured]) -> str:
    values = list(dict.fromkeys(captured[field] for captured in matches.values()))
    more = f" and {len(values) - _LISTED} more" if len(values) > _LISTED else ""
    return f"{field} {', '.join(values[:_LISTED])}{more}"


def _valid(name: str) -> str:
    """A file's name may hold bytes that are no text."""
    return name.encode(errors="replace").decode()


def filled_in(value: Any, file: str, captured: Mapping[str, str], argument: str) -> Any:
    """A text with the fields and the parts of an input's path that it names. Other braces stay as they are.

    Args:
        value: The user's setting. What is no text is given back.
        file: The input's name.
        captured: The input's fields, if a pattern matched it.
        argument: The setting's name, for errors.
    """
    named = set(_PLACEHOLDER.findall(value)) if isinstance(value, str) else set()
    if named.isdisjoint((*_PARTS, *captured)):
        return value
    if not Path(file).expanduser().is_file():
        raise InputError(f"{arg(argument)}: `{value}` needs a file's path, and this input is no file.")
    path = Path(_valid(file))
    folder = Path(os.path.abspath(path.expanduser())).parent
    parts = {
        "path": path.as_posix(),
        "name": path.name,
        "stem": Path(path.name.removesuffix(".gz")).stem,
        "folder": folder.name,
        "parent": folder.parent.name,
        **captured,
    }
    return _PLACEHOLDER.sub(lambda part: parts.get(part[1], part[0]), value)


def filled_path(given: Any, file: str, captured: Mapping[str, str], argument: str) -> Any:
    """`filled_in` for a path. One that exists as it is written stays so, and so does a table from Python."""
    return Path(filled_in(os.fspath(given), file, captured, argument)) if _is_pattern(given) else given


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
