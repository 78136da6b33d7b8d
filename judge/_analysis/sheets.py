"""Reads a filled-in sheet, whose cells a spreadsheet may have changed, and finds each row's record by its key."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from judge._core.rows import ResultRow
from judge._json import Json, dumps
from judge._records.inputs import find_inputs
from judge._records.join import JOINED
from judge._records.names import tidy
from judge._report.text import printable
from judge._runs import StoredRun
from judge._runs.identity import record_digest

KEY = "sheet_key"
_KEY_FORM = re.compile("(?P<line>k[0-9a-f]{8}x[0-9a-f]{12})(?:x(?P<record>[0-9a-f]{16}))?")
"""The first sheets did not name the record, and serve only runs of the same records."""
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
        return self.prefix + hashlib.sha256(f"{self._run}/{line}".encode()).hexdigest()[:12]

    def written(self, line: int, result: ResultRow) -> str:
        """As a sheet holds it: with the record's own name, by which another run finds it."""
        return f"{self.of(line)}x{record_digest(result)}"


def cell_text(value: Any) -> str:
    text = "\n".join(map(as_text, as_list(value))).replace("\r\n", "\n")
    text = re.sub("[\ufffe\uffff]", "\ufffd", printable(text, lines=True))  # XML cannot hold these two
    units = text.encode("utf-16-le")  # which is how Excel counts
    if len(units) <= 2 * _LONGEST_CELL:
        return text
    return units[: 2 * _LONGEST_CELL].decode("utf-16-le", "ignore") + " [cut here: too long for a cell]"


def rows_of(source: Any, encoding: str | None) -> Iterator[Json]:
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
    return KEY in first_columns(source, encoding)


def _letters(value: Any) -> str:
    """What is left of a text whatever saved it."""
    return re.sub("[^a-z]", "", cell_text(value).lower())[:200]


class Sheet:
    """A filled-in sheet. Only its key finds a record: every other cell may have been reformatted."""

    def __init__(
        self,
        stored: StoredRun,
        source: Any,
        name: str,
        labels: Sequence[str],
        renames: Mapping[str, str],
        encoding: str | None,
    ) -> None:
        self.name, self._labels, self._keys = name, labels, Keys(stored)
        self._rows: dict[str, Json] = {}
        self.mapped: set[str] = set()
        whole_keys: dict[str, str] = {}
        foreign: dict[str, list[tuple[str, Json]]] = {}
        seen: set[str] = set()
        for number, given in enumerate(rows_of(source, encoding), 1):
            row = {tidy(column): value for column, value in given.items()}
            for field, column in renames.items():
                for own in [own for own in row if fold(own) == fold(column.removeprefix(JOINED)) != KEY]:
                    row[field] = row.pop(own)
                    self.mapped.add(field)
            key = canonical(tidy(as_text(lookup(row, KEY)))).lstrip("'")
            where = f"{arg('join')}: {self.name}, record {number}"
            if not key and self._is_unlabelled(row):
                continue
            if not (parts := _KEY_FORM.fullmatch(key)):
                raise InputError(
                    f"{where}: its `{KEY}` is missing or was changed. Restore it, or remove the row."
                )
            if parts["line"] in seen:
                raise InputError(f"{where}: an earlier row also has the `{KEY}` {key}. Keep one of them.")
            seen.add(parts["line"])
            if key.startswith(self._keys.prefix):
                self._rows[parts["line"]] = row
                if parts["record"]:
                    whole_keys[parts["line"]] = key
            elif parts["record"]:
                foreign.setdefault(parts["record"], []).append((where, row))
            else:
                raise InputError(
                    f"{where} was drawn from another run, whose records are not those of {stored.folder}. "
                    f"Name that run, or draw a new sheet with {arg('sample')}. If you know that the ids name the "
                    f"same records, delete the column `{KEY}` from a copy, and its rows are matched by id."
                )
        self._refuse_changed(stored, whole_keys)
        if foreign:
            self._carry_over(stored, foreign)

    def _refuse_changed(self, stored: StoredRun, whole_keys: Mapping[str, str]) -> None:
        """The part of a key that names the record must fit the part that names its line."""
        for line, result in enumerate(stored.results(), 1) if whole_keys else ():
            if (key := whole_keys.get(self._keys.of(line))) and key != self._keys.written(line, result):
                raise self._names_no_record(key)

    def _names_no_record(self, key: str) -> InputError:
        return InputError(f"{arg('join')}: {self.name}: the `{KEY}` {key} names no record. Restore it.")

    def _carry_over(self, stored: StoredRun, foreign: dict[str, list[tuple[str, Json]]]) -> None:
        """Each row that was drawn from another run goes to the record with the same id and fields."""
        for line, result in enumerate(stored.results(), 1):
            if (rows := foreign.get(record_digest(result))) and self._keys.of(line) not in self._rows:
                self._rows[self._keys.of(line)] = rows.pop(0)[1]
        if where := next((rows[0][0] for rows in foreign.values() if rows), None):
            raise InputError(
                f"{where} was drawn from another run, and its record is not in {stored.folder}, differs there, or "
                f"already has a row. Name that run, or draw a new sheet with {arg('sample')}."
            )
        log.info(
            "%s",
            f"{self.name}: labels from another run are carried over to the same records in {stored.folder}.",
        )

    @property
    def is_unfilled(self) -> bool:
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
        left, responses = dict(self._rows), {}
        for line, result in enumerate(results, 1):
            if row := left.pop(key := self._keys.of(line), None):
                responses[key] = _letters(result["record"].get("response"))
                self._merge(result, row)
            yield result
        if left:
            raise self._names_no_record(next(iter(left)))
        known = set(responses.values()) - {""}
        for key, own in responses.items():
            if (shown := _letters(lookup(self._rows[key], "response"))) != own and shown in known:
                raise InputError(
                    f"{arg('join')}: {self.name}: the row with the `{KEY}` {key} shows another record's response. "
                    "Were only some of the columns sorted? Undo that, and sort whole rows."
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
