"""Reads and checks all input once, then gives its records as often as they are wanted."""

import heapq
import os
import random
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

from judge._core import InputError, Record, arg, fold, log
from judge._options import UNSEEN_EVIDENCE
from judge._records import hints, turns
from judge._records.evidence import Evidence
from judge._records.fields import FieldMap
from judge._records.hints import Need, missing_column, missing_field, missing_fields
from judge._records.inputs import find_inputs
from judge._records.join import JOINED, KEYS, Join, marked, tables_in
from judge._records.moving import shared_folder
from judge._records.readers.streams import ReadOptions
from judge._records.selection import Selection, expanded
from judge._records.spool import Made, Spool, Stored


def drawn(counts: Sequence[int], size: int, seed: int) -> list[set[int]]:
    """For inputs with so many records each, the numbers of those in the sample, from 1.

    Each record gets a random key, and the lowest keys are drawn. So a sample holds every smaller one of its seed.
    """
    generator = random.Random(seed)  # Python keeps the sequence of `random()` the same in every version
    keyed = (
        (generator.random(), source, number)
        for source, count in enumerate(counts)
        for number in range(1, count + 1)
    )
    samples: list[set[int]] = [set() for _ in counts]
    for _, source, number in heapq.nsmallest(size, keyed):
        samples[source].add(number)
    return samples


Step = Callable[[Record], Iterable[Record]]
"""Gives the records that take one record's place."""


@dataclass(frozen=True, slots=True)
class Source:
    """One input that was read."""

    name: str
    """As the user gave it."""
    shown: str
    """The same for a run folder, in which an absolute path has lost its start."""
    folder: Path
    """What relative image paths start from."""
    count: int
    numbered: bool
    """Whether any id is a row number."""
    sampled_from: int | None = None
    """How many records it has in all, if `count` is that of a sample."""


@dataclass(slots=True)
class _Part:
    """One input's rows, and what makes records of them."""

    stored: Stored
    field_map: FieldMap
    constants: tuple[str, ...]
    join: Join | None = None
    sampled: Set[int] | None = None
    """The numbers of its records that are in the sample, from 1."""
    made: Made | None = None
    """Its records, once they have been joined or reshaped."""

    def field_maps(self) -> list[FieldMap]:
        return [self.field_map, *(self.join.field_maps if self.join else ())]


class Dataset:
    """Checked records. Made by `read`."""

    def __init__(self, allowed: Collection[str] = ()) -> None:
        self._allowed = allowed
        self.sources: tuple[Source, ...] = ()
        self._spool = Spool()
        self._parts: list[_Part] = []
        self._joins: list[Join] = []
        self._shown: Set[str] = frozenset()
        self._added: set[str] = set()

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
        for join in self._joins:
            join.close()
        for made in filter(None, (part.made for part in self._parts)):
            made.close()

    def protect(self, outputs: Iterable[Path]) -> None:
        """Raises InputError if writing any of these files would overwrite what was read."""
        names = [source.name for source in self.sources] + [each.name for each in self._joined()]
        for output in filter(Path.exists, outputs):
            if any(Path(name).is_file() and output.samefile(name) for name in names):
                raise InputError(
                    f"Writing {output} would overwrite the input. Name another place with {arg('output')}."
                )

    def reshape(self, step: Step, adds: Iterable[str]) -> None:
        """Replaces each record with those that a step gives for it. The step may raise.

        Args:
            step: Is called once for each record.
            adds: The fields that it adds. They are read after the step has seen every record.
        """
        sources = []
        for source, part in zip(self.sources, self._parts, strict=True):
            part.made = Made(chain.from_iterable(map(step, self._unmarked(part))))
            sources.append(replace(source, count=part.made.count, numbered=part.made.lacks_ids))
        self._added.update(map(fold, adds))
        self.sources = tuple(sources)

    def positions(self) -> list[int]:
        """Where the first source's records stand in it, from 0."""
        sampled = self._parts[0].sampled
        return (
            list(range(self.sources[0].count))
            if sampled is None
            else sorted(number - 1 for number in sampled)
        )

    def has_column(self, name: str) -> bool:
        """Whether every source has a column of that very name, or was told where to find it."""
        return all(
            fold(name) in map(fold, (*part.field_map.examples, *part.field_map.mapped, *part.constants))
            for part in self._parts
        )

    def has(self, name: str) -> bool:
        """Whether some source has that field or column."""
        return any(fold(name) in self._names(part) for part in self._parts)

    def require(self, names: Sequence[str], needed_by: str) -> None:
        """Raises InputError unless every source has at least one of the names."""
        self.require_all([(names, needed_by)])

    def require_all(self, needs: Sequence[Need]) -> None:
        """The same for several needs. The error names all that a source lacks."""
        for part in self._parts:
            own = self._names(part)
            if unmet := [(names, by) for names, by in needs if names and own.isdisjoint(map(fold, names))]:
                raise missing_fields(unmet, part.field_maps())

    def require_evidence(self, shown: Set[str], **known: Collection[str]) -> None:
        """Checks each record as `Evidence` does. One that a join leaves without a `shown` field then lists it."""
        if UNSEEN_EVIDENCE in self._allowed or not shown:
            return
        for part in self._parts:
            evidence = Evidence(part.field_maps(), shown - self._added, **known)
            for record in self._records_of(part):
                evidence.check(record)
        self._shown = shown - self._added

    def cautions(self, groups: Iterable[str]) -> list[str]:
        """Warnings about the fields that the figures are split by."""
        return [said for name in groups if name != "file" and (said := hints.doubtful_groups(name, self))]

    def _names(self, part: _Part) -> set[str]:
        joined = part.join.names() if part.join else ()
        return self._added | set(map(fold, (*part.field_map.names(), *joined)))

    def _joined(self) -> list[FieldMap]:
        return [field_map for join in self._joins for field_map in join.field_maps]

    def _records_of(self, part: _Part) -> Iterator[Record]:
        records = self._unmarked(part)
        return (marked(record, self._shown) for record in records) if part.join else records

    def _unmarked(self, part: _Part) -> Iterator[Record]:
        return part.made.records(part.sampled) if part.made else self._unjoined(part, part.sampled)

    def _unjoined(self, part: _Part, numbers: Set[int] | None = None) -> Iterator[Record]:
        for number, (_, row) in enumerate(self._spool.rows(part.stored), 1):
            if numbers is None or number in numbers:
                yield part.field_map.record(row, number)

    def _load(self, inputs: Any, selection: Selection) -> None:
        paths = [path for path in selection.map.values() if not path.startswith(JOINED)]
        has_ids = selection.join is not None and not selection.join_on
        options = ReadOptions(selection.columns, selection.no_header, selection.sheet, paths, has_ids=has_ids)
        inputs, captured = expanded(inputs)
        sources = find_inputs(inputs, selection.encoding, options=options)
        names_files = len(sources) > 1 or selection.name_files or selection.columns
        joins: dict[Hashable, tuple[Selection, list[_Part]]] = {}
        told: set[str] = set()
        # Where a folder's files are one input, its name is the system's.
        folder = shared_folder(
            os.path.dirname(each.name) if selection.columns else each.name for each in sources
        )
        for source in sources:
            left = None if selection.limit is None else selection.limit - len(self)
            if left == 0:
                break
            own = selection.for_file(source.name, captured.get(source.name, {}))
            source.folder = _image_folder(own.image_folder) or source.folder
            stored = self._spool.store(source, left)
            field_map = FieldMap.of_stored(source, self._spool, stored, own.map, own.constants)
            shown = source.name.removeprefix(folder).encode(errors="replace").decode()
            if names_files and "file" not in map(fold, field_map.names()):
                field_map.constants["file"] = shown
            field_map.announce(told)
            self._parts.append(part := _Part(stored, field_map, tuple(own.constants)))
            self.sources += (Source(source.name, shown, source.folder, stored.count, field_map.lacks_ids()),)
            files = tuple(each for each in tables_in(own.join) if isinstance(each, Path))
            joins.setdefault((files, own.image_folder) if own.join is not None else (), (own, []))[1].append(
                part
            )
        for own, parts in joins.values():
            self._add_join(own, parts)
        if selection.each_turn:
            self._split_turns()

    def _add_join(self, selection: Selection, parts: list[_Part]) -> None:
        """For inputs that are joined to the same files, or to none. Also checks that the map is served."""
        served = {name for part in self._parts for name in part.field_map.mapped}
        join = None
        if selection.join is not None:
            # `response=text` speaks of the input's `text`, even if the joined file has one too.
            rest = {
                name: path for name, path in selection.map.items() if name not in served or fold(name) in KEYS
            }
            images = _image_folder(selection.image_folder)
            join = Join(
                selection.join, rest, selection.encoding, selection.join_on, images, selection.allowed
            )
            self._joins.append(join)
            served |= join.mapped
        for part in parts:
            part.join = join
        for name, path in selection.map.items():
            if name not in served:
                if path.startswith(JOINED):
                    raise InputError(
                        f"{arg('map', f'{name}={path}')} names a column of a joined file. "
                        f"Add {arg('join', 'FILE')}."
                    )
                raise missing_column(name, path, parts[0].field_maps())
        if join:
            for field_map in (part.field_map for part in parts):
                if join.needs_ids and "id" not in field_map.bindings:
                    raise missing_field(["id"], arg("join"), [field_map])
                for name in selection.join_on:
                    if fold(name) not in map(fold, field_map.names()):
                        raise missing_field([name], arg("join_on"), [field_map])
            joined = join.apply(chain.from_iterable(map(self._unjoined, parts)))
            for part in parts:
                part.made = Made(islice(joined, part.stored.count))
            next(joined, None)  # faults are raised at the end

    def _split_turns(self) -> None:
        for part in self._parts:
            if not any(map(turns.holds_conversation, self._records_of(part))):
                raise InputError(
                    f"{arg('each_turn', True)}: {part.field_map.name} holds no conversation. "
                    f"Name the column of turns with: {arg('map', 'messages=COLUMN')}"
                )
        self.reshape(turns.each_turn, turns.ADDED)

    def _sample(self, size: int, seed: int) -> None:
        total = len(self)
        samples = drawn([source.count for source in self.sources], size, seed)
        for part, sampled in zip(self._parts, samples, strict=True):
            part.sampled = sampled
        self.sources = tuple(
            replace(source, count=len(sampled), sampled_from=source.count)
            for source, sampled in zip(self.sources, samples, strict=True)
        )
        log.info(f"Taking a random sample of {len(self):,} of the {total:,} records (seed {seed}).")


def _image_folder(given: str | Path | None) -> Path | None:
    if not given:
        return None
    folder = Path(given).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"{arg('image_folder', given)}: there is no such folder.")
    return folder


def read(
    inputs: Any, selection: Selection | None = None, prepare: Callable[[Dataset], None] | None = None
) -> Dataset:
    """Reads and checks all input. Raises InputError.

    Args:
        inputs: A path, a pattern, "-", a list of those, an iterable of dicts or a DataFrame.
        selection: Which records to take, and how to find their fields.
        prepare: May reshape the records, before any sample is drawn from them.
    """
    selection = selection or Selection()
    selection.check()
    dataset = Dataset(selection.allowed)
    try:
        dataset._load(inputs, selection)
        if prepare:
            prepare(dataset)
        if selection.sample:
            dataset._sample(selection.sample, selection.seed)
    except BaseException:
        dataset.close()
        raise
    return dataset
