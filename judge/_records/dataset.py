"""Reads and checks all input once, then gives its records as often as they are wanted."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from judge._core import InputError, Record, fold
from judge._records.hints import missing_column, missing_field
from judge._records.inputs import find_inputs
from judge._records.join import JOINED, KEYS, Join
from judge._records.layout import Layout
from judge._records.spool import Spool, Stored


@dataclass(frozen=True, slots=True)
class Selection:
    """Which records to take, and how to find their fields."""

    map: Mapping[str, str] = field(default_factory=dict)
    """FIELD to COLUMN, which may be a path into nested values."""
    join: str | Path | None = None
    limit: int | None = None
    """The first so many records of all inputs together. The rest is not read."""
    name_files: bool = False
    """Adds the field `file` for a single input too."""


@dataclass(frozen=True, slots=True)
class Source:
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
        self._parts: list[tuple[Stored, Layout]] = []
        self._join: Join | None = None

    def __len__(self) -> int:
        return sum(source.count for source in self.sources)

    def __iter__(self) -> Iterator[Record]:
        return map(self._join.extend, self._unjoined()) if self._join else self._unjoined()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._spool.close()
        if self._join:
            self._join.close()

    def protect(self, outputs: Iterable[Path]) -> None:
        """Raises InputError if writing any of these files would overwrite what was read."""
        names = [source.name for source in self.sources] + ([self._join.layout.name] if self._join else [])
        for output in filter(Path.exists, outputs):
            if any(Path(name).is_file() and output.samefile(name) for name in names):
                raise InputError(f"Writing {output} would overwrite the input. Name another place with -o.")

    def has(self, name: str) -> bool:
        """Whether some source has that field or column."""
        return any(fold(name) in self._names(layout) for _, layout in self._parts)

    def require(self, names: Sequence[str], needed_by: str) -> None:
        """Raises InputError unless every source has at least one of the names."""
        for _, layout in self._parts:
            if names and self._names(layout).isdisjoint(map(fold, names)):
                raise missing_field(names, needed_by, self._with_joined(layout))

    def _names(self, layout: Layout) -> set[str]:
        return {fold(name) for name in (*layout.names(), *(self._join.names() if self._join else ()))}

    def _with_joined(self, layout: Layout) -> list[Layout]:
        return [layout, self._join.layout] if self._join else [layout]

    def _unjoined(self) -> Iterator[Record]:
        for stored, layout in self._parts:
            for number, (_, row) in enumerate(self._spool.rows(stored), 1):
                yield layout.record(row, number)

    def _load(self, inputs: Any, selection: Selection) -> None:
        sources = find_inputs(inputs)
        for source in sources:
            left = None if selection.limit is None else selection.limit - len(self)
            if left == 0:
                break
            stored = self._spool.store(source, left)
            layout = Layout(source, self._spool, stored, selection.map)
            if (len(sources) > 1 or selection.name_files) and "file" not in self._names(layout):
                layout.constants["file"] = source.name.encode(errors="replace").decode()
            layout.announce()
            self._parts.append((stored, layout))
            self.sources += (Source(source.name, source.folder, stored.count, layout.lacks_ids()),)

        layouts = [layout for _, layout in self._parts]
        served = {name for layout in layouts for name in layout.mapped}
        if selection.join is not None:
            # `response=text` speaks of the input's `text`, even if the joined file has one too.
            rest = {
                name: path for name, path in selection.map.items() if name not in served or fold(name) in KEYS
            }
            self._join = Join(selection.join, rest)
            served |= self._join.layout.mapped
        for name, path in selection.map.items():
            if name not in served:
                if path.startswith(JOINED):
                    raise InputError(f"--map {name}={path} names a column of a joined file. Add --join FILE.")
                raise missing_column(name, path, self._with_joined(layouts[0]))
        if self._join:
            for layout in layouts:
                if "id" not in layout.bindings:
                    raise missing_field(["id"], "--join", [layout])
            for _ in self._join.apply(self._unjoined()):
                pass


def read(inputs: Any, selection: Selection | None = None) -> Dataset:
    """Reads a path, "-", a list of paths, an iterable of dicts or a DataFrame. Raises InputError."""
    selection = selection or Selection()
    if selection.limit is not None and selection.limit < 1:
        raise InputError(f"--limit must be 1 or more, not {selection.limit}.")
    dataset = Dataset()
    try:
        dataset._load(inputs, selection)
    except BaseException:
        dataset.close()
        raise
    return dataset
