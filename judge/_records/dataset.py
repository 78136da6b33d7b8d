"""Reads and checks all input once, then gives its records as often as they are wanted."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from judge._core import InputError, Record, arg, fold, is_blank
from judge._records import cautions, turns
from judge._records.fields import FieldMap
from judge._records.hints import missing_column, missing_field
from judge._records.inputs import Input, find_inputs
from judge._records.join import JOINED, KEYS, Join
from judge._records.readers.options import ReadOptions
from judge._records.spool import Spool, Stored

_PATH_PART = re.compile(r"\{(path|name|stem|folder|parent)\}")

Step = Callable[[Record], Iterable[Record]]
"""Gives the records that take one record's place."""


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
    """That of the text files, the joined one among them; None to detect it for each."""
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


@dataclass(frozen=True, slots=True)
class Source:
    """One input that was read."""

    name: str
    """As the user gave it."""
    folder: Path
    """What relative image paths start from."""
    count: int
    numbered: bool
    """Whether any id is a row number."""


class Dataset:
    """Checked records. Made by `read`."""

    def __init__(self) -> None:
        self.sources: tuple[Source, ...] = ()
        self._spool = Spool()
        self._parts: list[tuple[Stored, FieldMap]] = []
        self._join: Join | None = None
        self._steps: list[Step] = []
        self._added: set[str] = set()
        self._constants: tuple[str, ...] = ()

    def __len__(self) -> int:
        return sum(source.count for source in self.sources)

    def __iter__(self) -> Iterator[Record]:
        return chain.from_iterable(map(self._records_of, self._parts))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Removes the temporary files."""
        self._spool.close()
        if self._join:
            self._join.close()

    def protect(self, outputs: Iterable[Path]) -> None:
        """Raises InputError if writing any of these files would overwrite what was read."""
        names = [source.name for source in self.sources] + [each.name for each in self._joined()]
        for output in filter(Path.exists, outputs):
            if any(Path(name).is_file() and output.samefile(name) for name in names):
                raise InputError(
                    f"Writing {output} would overwrite the input. Name another place with {arg('output')}."
                )

    def reshape(self, step: Step, adds: Iterable[str]) -> None:
        """Applies a step to every record from now on. It is tried on all of them at once, so it may raise.

        Args:
            step: Must give the same records each time.
            adds: The fields that it adds.
        """
        self._steps.append(step)
        self._added.update(map(fold, adds))
        sources = []
        for source, part in zip(self.sources, self._parts, strict=True):
            lack_ids = [is_blank(record.fields.get("id")) for record in self._records_of(part)]
            sources.append(replace(source, count=len(lack_ids), numbered=any(lack_ids)))
        self.sources = tuple(sources)

    def has_column(self, name: str) -> bool:
        """Whether every source has a column of that very name, or was told where to find it."""
        maps = (field_map for _, field_map in self._parts)
        return all(fold(name) in map(fold, (*each.examples, *each.mapped, *self._constants)) for each in maps)

    def has(self, name: str) -> bool:
        """Whether some source has that field or column."""
        return any(fold(name) in self._names(field_map) for _, field_map in self._parts)

    def require(self, names: Sequence[str], needed_by: str) -> None:
        """Raises InputError unless every source has at least one of the names."""
        for _, field_map in self._parts:
            if names and self._names(field_map).isdisjoint(map(fold, names)):
                raise missing_field(names, needed_by, self._with_joined(field_map))

    def cautions(self, shown: Iterable[str], groups: Iterable[str]) -> list[str]:
        """Warnings about columns that seem to be misread.

        Args:
            shown: The fields that a judge would see, if the records had them.
            groups: The fields that the figures are split by.
        """
        found = [
            cautions.unused_evidence(name, self._with_joined(field_map), name in self._names(field_map))
            for name in sorted(set(shown))
            for _, field_map in self._parts
        ]
        found += [cautions.joined_groups(name, self) for name in groups if name != "file"]
        return list(dict.fromkeys(filter(None, found)))

    def _names(self, field_map: FieldMap) -> set[str]:
        return self._added | {
            fold(name) for name in (*field_map.names(), *(self._join.names() if self._join else ()))
        }

    def _with_joined(self, field_map: FieldMap) -> list[FieldMap]:
        return [field_map, *self._joined()]

    def _joined(self) -> list[FieldMap]:
        return self._join.field_maps if self._join else []

    def _unjoined(self, part: tuple[Stored, FieldMap]) -> Iterator[Record]:
        stored, field_map = part
        for number, (_, row) in enumerate(self._spool.rows(stored), 1):
            yield field_map.record(row, number)

    def _records_of(self, part: tuple[Stored, FieldMap]) -> Iterator[Record]:
        records = map(self._join.extend, self._unjoined(part)) if self._join else self._unjoined(part)
        for step in self._steps:
            records = chain.from_iterable(map(step, records))
        return records

    def _load(self, inputs: Any, selection: Selection) -> None:
        paths = [path for path in selection.map.values() if not path.startswith(JOINED)]
        has_ids = selection.join is not None and not selection.join_on
        options = ReadOptions(selection.columns, selection.no_header, selection.sheet, paths, has_ids=has_ids)
        sources = find_inputs(inputs, selection.encoding, options=options)
        image_folder = _image_folder(selection.image_folder)
        self._constants = tuple(selection.constants)
        names_files = len(sources) > 1 or selection.name_files or selection.columns
        for source in sources:
            left = None if selection.limit is None else selection.limit - len(self)
            if left == 0:
                break
            stored = self._spool.store(source, left)
            fixed = {name: _filled_in(value, source) for name, value in selection.constants.items()}
            source.folder = image_folder or source.folder
            field_map = FieldMap.of_stored(source, self._spool, stored, selection.map, fixed)
            if names_files and "file" not in self._names(field_map):
                field_map.constants["file"] = source.name.encode(errors="replace").decode()
            field_map.announce()
            self._parts.append((stored, field_map))
            self.sources += (Source(source.name, source.folder, stored.count, field_map.lacks_ids()),)
        self._add_join(selection, image_folder)
        if selection.each_turn:
            self._split_turns()

    def _split_turns(self) -> None:
        for part in self._parts:
            if not any(map(turns.holds_conversation, self._records_of(part))):
                raise InputError(
                    f"{arg('each_turn', True)}: {part[1].name} holds no conversation. "
                    f"Name the column of turns with: {arg('map', 'messages=COLUMN')}"
                )
        self.reshape(turns.each_turn, turns.ADDED)

    def _add_join(self, selection: Selection, image_folder: Path | None) -> None:
        """Also checks that some file serves each entry of the map."""
        field_maps = [field_map for _, field_map in self._parts]
        served = {name for field_map in field_maps for name in field_map.mapped}
        if selection.join is not None:
            # `response=text` speaks of the input's `text`, even if the joined file has one too.
            rest = {
                name: path for name, path in selection.map.items() if name not in served or fold(name) in KEYS
            }
            self._join = Join(selection.join, rest, selection.encoding, selection.join_on, image_folder)
            served |= self._join.mapped
        for name, path in selection.map.items():
            if name not in served:
                if path.startswith(JOINED):
                    raise InputError(
                        f"{arg('map', f'{name}={path}')} names a column of a joined file. "
                        f"Add {arg('join', 'FILE')}."
                    )
                raise missing_column(name, path, self._with_joined(field_maps[0]))
        if self._join:
            for field_map in field_maps:
                if self._join.needs_ids and "id" not in field_map.bindings:
                    raise missing_field(["id"], arg("join"), [field_map])
                for name in selection.join_on:
                    if fold(name) not in map(fold, field_map.names()):
                        raise missing_field([name], arg("join_on"), [field_map])
            for _ in self._join.apply(chain.from_iterable(map(self._unjoined, self._parts))):
                pass


def _image_folder(given: str | Path | None) -> Path | None:
    if not given:
        return None
    folder = Path(given).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"{arg('image_folder', given)}: there is no such folder.")
    return folder


def _filled_in(value: Any, source: Input) -> Any:
    """A constant, with the parts of the file's path that it names."""
    if not isinstance(value, str) or not _PATH_PART.search(value):
        return value
    path = Path(source.name.encode(errors="replace").decode())
    if not Path(source.name).expanduser().is_file():
        raise InputError(f"{arg('set')}: `{value}` needs a file's path, and this input is no file.")
    folder = Path(os.path.abspath(path.expanduser())).parent
    parts = {
        "path": path.as_posix(),
        "name": path.name,
        "stem": Path(path.name.removesuffix(".gz")).stem,
        "folder": folder.name,
        "parent": folder.parent.name,
    }
    return _PATH_PART.sub(lambda part: parts[part[1]], value)


def read(inputs: Any, selection: Selection | None = None) -> Dataset:
    """Reads a path, "-", a list of paths, an iterable of dicts or a DataFrame. Raises InputError."""
    selection = selection or Selection()
    if selection.limit is not None and selection.limit < 1:
        raise InputError(f"{arg('limit')} must be 1 or more, not {selection.limit}.")
    if selection.join_on and selection.join is None:
        raise InputError(f"{arg('join_on')} needs {arg('join', 'FILE')}.")
    if both := set(map(fold, selection.map)) & set(map(fold, selection.constants)):
        raise InputError(f"{arg('map')} and {arg('set')} both give `{min(both)}`. Keep one.")
    dataset = Dataset()
    try:
        dataset._load(inputs, selection)
    except BaseException:
        dataset.close()
        raise
    return dataset
