"""Reads the labels that `report.html` and the labelling page export, and finds their records in a run."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from judge._core import InputError, arg, as_text, canonical, is_blank, log
from judge._core.measure import question_key
from judge._core.rows import ResultRow
from judge._json import Json
from judge._labels.sheets import first_columns, rows_of
from judge._runs import StoredRun
from judge._runs.reader import RUN_DIGITS, record_digest

HUMAN = "human"
BY_HAND, AT_RANDOM = "by hand", "at random"
_KEYS = ("run", "row", "record", "rubric", "picked")


def is_export(source: Any, encoding: str | None) -> bool:
    """Whether a page exported it."""
    return {"run", "row", "rubric"} <= first_columns(source, encoding)


class Export:
    """One file of exported labels. A label is about a record and a question, whichever judge answered it.

    Attributes:
        labels: For each question, the label of each line of the results.
        by_hand: For each question, the lines that a person picked.
        notes: For each question, the note of each labelled line.
    """

    def __init__(self, stored: StoredRun, source: Any, name: str, encoding: str | None) -> None:
        self.name, self._stored = name, stored
        self.labels: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        self.by_hand: defaultdict[str, set[int]] = defaultdict(set)
        self.notes: defaultdict[str, dict[int, str]] = defaultdict(dict)
        given = [self._checked(row, number) for number, row in enumerate(rows_of(source, encoding), 1)]
        for number, (row, line) in enumerate(zip(given, self._lines(given), strict=True), 1):
            if is_blank(label := row.get(HUMAN)):
                continue
            question = question_key(as_text(row["rubric"]))
            if canonical(self.labels[question].setdefault(line, label)) != canonical(label):
                raise self._error(
                    number,
                    "an earlier line gives this record another label. Keep one, or give each person's labels "
                    f"their own {arg('join')}.",
                )
            self.notes[question][line] = as_text(row.get("note")).strip()
            if row["picked"] == BY_HAND:
                self.by_hand[question].add(line)
        if not self.labels:
            raise InputError(f"{arg('join')}: no line of {name} has a label in `{HUMAN}`.")

    def _error(self, number: int, problem: str) -> InputError:
        return InputError(f"{arg('join')}: {self.name}, label {number}: {problem}")

    def _checked(self, row: Json, number: int) -> Json:
        for key in _KEYS:
            if is_blank(row.get(key)):
                raise self._error(number, f"it has no `{key}`. Export the labels again.")
        if not re.fullmatch("[0-9]{1,15}", as_text(row["row"])):
            raise self._error(number, "its `row` is not a line's number. Export the labels again.")
        if row["picked"] not in (BY_HAND, AT_RANDOM):
            raise self._error(number, f'its `picked` must be "{BY_HAND}" or "{AT_RANDOM}".')
        return row | {"row": int(as_text(row["row"])), "record": as_text(row["record"])}

    def _lines(self, given: list[Json]) -> Iterator[int]:
        """In its own run a label names its line. In another, it goes to the record with the same content."""
        stored, own = self._stored, self._stored.manifest["results_sha256"][:RUN_DIGITS]
        others = sorted({as_text(row["run"]) for row in given} - {own})
        rows, digests = {row["row"] for row in given}, {row["record"] for row in given}
        named: dict[int, str] = {}
        places: defaultdict[str, list[int]] = defaultdict(list)
        for line, result in enumerate(stored.results(), 1):
            if line in rows:
                named[line] = record_digest(result)
            if others and (digest := record_digest(result)) in digests:
                places[digest].append(line)
        for number, row in enumerate(given, 1):
            line, digest, record = row["row"], row["record"], as_text(row.get("id"))
            if as_text(row["run"]) == own:
                if named.get(line) != digest:
                    raise self._error(
                        number, f"line {line} of {stored.folder} is not its record. Export the labels again."
                    )
                yield line
            elif digest in places:
                yield line if line in places[digest] else places[digest][0]
            else:
                cause = f"whose record with the id `{record:.40}` is not in {stored.folder}, or differs there"
                raise self._error(
                    number,
                    f"it was made on another run ({as_text(row['run']):.12}), {cause}. Name that run, or "
                    f"label this one's records: {arg('sample', 100)} {arg('output', 'labels.html')}",
                )
        if others:
            log.info(
                "%s",
                f"{self.name}: labels from another run ({', '.join(others):.60}) are carried over to the same "
                f"records in {stored.folder}.",
            )

    def column(self, question: str) -> str:
        """The field in which `apply` puts a question's labels."""
        return f"{HUMAN} for {question} in {self.name}"

    def apply(self, results: Iterable[ResultRow]) -> Iterator[ResultRow]:
        """Each result, with its labels."""
        for line, result in enumerate(results, 1):
            for question, labels in self.labels.items():
                result["record"][self.column(question)] = labels.get(line)
            yield result
