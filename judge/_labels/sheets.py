"""Reads a filled-in sheet, whose cells a spreadsheet may have changed, and finds each row's record by its key."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Any

from judge._core import (
    InputError,
    arg,
    as_list,
    as_text,
    canonical,
    fold,
    is_blank,
    log,
    lookup,
)
from judge._core.errors import printable
from judge._core.rows import ResultRow
from judge._json import Json, dumps
from judge._records.inputs import find_inputs
from judge._records.join import JOINED
from judge._records.names import tidy
from judge._runs import StoredRun
from judge._runs.reader import record_digest

KEY = "sheet_key"
_KEY_FORM = re.compile("(?P<line>k[0-9a-f]{8}x[0-9a-f]{12})(x(?P<record>[0-9a-f]{16}))?")
"""A key without the record's name serves only the run that it was drawn from."""
_LONGEST_CELL = 32_000
"""Excel holds 32,767 characters in a cell, and breaks the row at a longer one."""


class Keys:
    """A name for each line of a run. It starts with a letter, so no spreadsheet takes it for a number or date.

    It follows from the records and not from their scores, so labels still serve after judging them again.
    """

    def __init__(self, stored: StoredRun) -> None:
        digest = hashlib.sha256()
        for result in stored.results():
            digest.update(dumps([result["id"], {k: v for k, v in result["record"].items() if k != "file"}]))
        self._run = digest.hexdigest()
        self.prefix = f"k{self._run[:8]}x"

    def of(self, line: int) -> str:
        """The part of a key that names the line."""
        return self.prefix + hashlib.sha256(f"{self._run}/{line}".encode()).hexdigest()[:12]

    def written(self, line: int, result: ResultRow) -> str:
        """As a sheet holds it: with the record's own name, by which another run finds it."""
        return f"{self.of(line)}x{record_digest(result)}"


def cell_text(value: Any) -> str:
    """A value as a spreadsheet can hold it."""
    text = "\n".join(map(as_text, as_list(value))).replace("\r\n", "\n")
    text = re.sub("[\ufffe\uffff]", "\ufffd", printable(text, lines=True))  # XML cannot hold these two
    units = text.encode("utf-16-le")  # which is how Excel counts
    if len(units) <= 2 * _LONGEST_CELL:
        return text
    return units[: 2 * _LONGEST_CELL].decode("utf-16-le", "ignore") + " [cut here: too long for a cell]"


def rows_of(source: Any, encoding: str | None) -> Iterator[Json]:
    """Those of a file, a DataFrame or dicts."""
    return find_inputs(source, encoding)[0].rows


def first_columns(source: Any, encoding: str | None = None) -> set[str]:
    """Of a path, a DataFrame or dicts. Standard input and iterators can be read only once, and give none."""
    if isinstance(source, Iterator) or (isinstance(source, Path) and not source.is_file()):
        return set()
    quiet, log.disabled = log.disabled, True  # whoever reads the file next says what there is to say
    try:
        return {fold(tidy(name)) for name in next(rows_of(source, encoding), ())}
    finally:
        log.disabled = quiet


def is_sheet(source: Any, encoding: str | None = None) -> bool:
    """Whether it is one that `agree` drew."""
    return KEY in first_columns(source, encoding)


def _letters(value: Any) -> str:
    """What is left of a text whatever saved it."""
    return re.sub("[^a-z]", "", cell_text(value).lower())[:200]


class Sheet:
    """A filled-in sheet. Only its key finds a record: every other cell may have been reformatted.

    Attributes:
        mapped: The fields that the user has taken from its columns.
        by_hand: For each label's column, the lines that have a label below a row that has none. Whoever passes
            over a row has chosen, so only the sheet's unbroken start is a random sample.
    """

    def __init__(
        self,
        stored: StoredRun,
        source: Any,
        name: str,
        labels: Sequence[str],
        renames: Mapping[str, str],
        encoding: str | None,
    ) -> None:
        self.name, self._labels = name, labels
        self.mapped: set[str] = set()
        keyed: dict[str, tuple[int, Json]] = {}
        for number, given in enumerate(rows_of(source, encoding), 1):
            row = {tidy(column): value for column, value in given.items()}
            for field, column in renames.items():
                for own in [own for own in row if fold(own) == fold(column.removeprefix(JOINED)) != KEY]:
                    row[field] = row.pop(own)
                    self.mapped.add(field)
            key = canonical(tidy(as_text(lookup(row, KEY)))).lstrip("'")
            if not key and self._is_unlabelled(row):
                continue
            if not _KEY_FORM.fullmatch(key):
                raise self._error(
                    number,
                    f": its `{KEY}` is missing or was changed. Restore it, or remove the row. If you know that the "
                    f"ids name the same records, delete the column `{KEY}` from a copy, to match them by id.",
                )
            if key in keyed:
                raise self._error(number, f": an earlier row also has the `{KEY}` {key}. Keep one of them.")
            keyed[key] = number, row
        lines = self._lines(stored, {key: number for key, (number, _) in keyed.items()})
        self._rows = {lines[key]: row for key, (_, row) in keyed.items()}
        self.by_hand = {
            label: set(dropwhile(lambda line: not is_blank(lookup(self._rows[line], label)), self._rows))  # noqa: B023
            for label in labels
        }

    def _error(self, number: int, problem: str) -> InputError:
        return InputError(f"{arg('join')}: {self.name}, record {number}{problem}")

    def _lines(self, stored: StoredRun, numbers: Mapping[str, int]) -> dict[str, int]:
        """Each key's line. A key that was drawn from another run goes to the record with the same id and fields."""
        keys, lines = Keys(stored), dict[str, int]()
        own = {key[: len(keys.of(0))] for key in numbers if key.startswith(keys.prefix)}
        foreign: defaultdict[str, list[str]] = defaultdict(list)
        for key in (key for key in numbers if not key.startswith(keys.prefix)):
            foreign[key.rpartition("x")[2]].append(key)
        for line, result in enumerate(stored.results(), 1):
            if keys.of(line) in own:
                lines[keys.of(line)] = lines[keys.written(line, result)] = line
            elif foreign and (waiting := foreign.get(record_digest(result))):
                lines[waiting.pop(0)] = line
        for key in (key for key in numbers if key not in lines):
            if key.startswith(keys.prefix):
                raise self._error(numbers[key], f": the `{KEY}` {key} names no record. Restore it.")
            raise self._error(
                numbers[key],
                f" was drawn from another run, and its record is not in {stored.folder}, differs there, or already "
                f"has a row. Name that run, or draw a new sheet with {arg('sample')}.",
            )
        if foreign:
            log.info(
                "%s: labels from another run are carried over to the same records in %s.",
                self.name,
                stored.folder,
            )
        return lines

    @property
    def is_unfilled(self) -> bool:
        """Whether no row has a label."""
        return all(map(self._is_unlabelled, self._rows.values()))

    def _is_unlabelled(self, row: Json) -> bool:
        return all(is_blank(lookup(row, label)) for label in self._labels)

    def set_apart(self, label: str) -> str | None:
        """Renames that column, so that it cannot clash with another sheet's. Gives its name, if there is one."""
        renamed = None
        for row in self._rows.values():
            for own in [own for own in row if fold(own) == fold(label)]:
                renamed = f"{label} in {self.name}"
                row[renamed] = row.pop(own)
        if renamed:
            self._labels = [renamed if each == label else each for each in self._labels]
        return renamed

    def apply(self, results: Iterable[ResultRow]) -> Iterator[ResultRow]:
        """Each result, with its row's new columns. Read it to the end: that is where faults are raised."""
        responses = {}
        for line, result in enumerate(results, 1):
            if row := self._rows.get(line):
                responses[line] = _letters(result["record"].get("response"))
                self._merge(result, row)
            yield result
        known = set(responses.values()) - {""}
        for line, own in responses.items():
            if (shown := _letters(lookup(self._rows[line], "response"))) != own and shown in known:
                raise InputError(
                    f"{arg('join')}: {self.name}: the row with the `{KEY}` {lookup(self._rows[line], KEY)} shows "
                    "another record's response. Were only some of the columns sorted? Undo that, and sort whole rows."
                )
        if 0 < (blank := sum(map(self._is_unlabelled, self._rows.values()))) < len(self._rows):
            log.info("%s", f"{self.name}: {blank:,} of {len(self._rows):,} rows have no `{self._labels[0]}`.")

    def _merge(self, result: ResultRow, row: Json) -> None:
        record = result["record"]
        spelling = {fold(name): name for name in record}
        for name, theirs in row.items():
            ours = spelling.get(fold(name), name)
            is_label = fold(name) in map(fold, self._labels)
            if is_blank(record.get(ours)):
                record[ours] = theirs
            elif is_label and canonical(theirs) not in ("", canonical(record[ours])):
                raise InputError(
                    f"{arg('join')}: the records and {self.name} hold different values in `{name}`, first at id "
                    f"`{result['id']}`. Take the sheet's under another name: "
                    f"{arg('map', f'mine={JOINED}{name}')} {arg('label', 'mine')}"
                )
