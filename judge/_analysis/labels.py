"""Finds people's labels for a stored run, in its records or in a joined file, and reads them as numbers."""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from judge._analysis.exports import HUMAN, Export, is_export, question_key
from judge._analysis.sheets import Sheet, is_sheet
from judge._analysis.span_labels import marks_in
from judge._analysis.stored import results_of
from judge._core import InputError, Record, arg, as_number, as_text, canonical, fold, is_blank, log, lookup
from judge._core.rows import ResultRow
from judge._records import Join, Selection
from judge._records.hints import missing_column
from judge._records.join import JOINED, tables_in
from judge._records.paths import find_column, follow
from judge._runs import StoredRun
from judge._runs.spec import RunSpec
from judge._stats.table import Floats, field_text

_TRUTH = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0}
_LISTED = 10


@dataclass(frozen=True)
class Label:
    """Where the labels are: COLUMN, COLUMN=VALUE, COLUMN>=NUMBER or COLUMN<=NUMBER."""

    column: str
    relation: str = ""
    value: str = ""

    @classmethod
    def parse(cls, text: str) -> Label:
        label = cls(*(part.strip() for part in re.split("([<>]?=)", text, maxsplit=1)))
        if not label.column or (label.relation and not label.value):
            raise InputError(
                f"{arg('label', text)}: write it as COLUMN, or as COLUMN=VALUE where VALUE means flagged."
            )
        if len(label.relation) == 2 and as_number(label.value) is None:
            raise InputError(f"{arg('label', text)}: a number must follow {label.relation}.")
        return label

    def __str__(self) -> str:
        return f"{self.column}{self.relation}{self.value}"

    def read(self, texts: Sequence[str]) -> tuple[Floats, bool]:
        """A number for each distinct text of the column (NaN for a blank), and whether they are flags."""
        seen = [text for text in texts if text]
        if not seen:
            log.warning("%s", f"{arg('label', str(self))}: `{self.column}` is blank in every record.")
        if self.holds_spans(texts):
            numbers = {text: float(bool(marks_in(text))) for text in seen}
        elif self.relation == "=":
            numbers = self._matching(seen)
        elif not self.relation and all(canonical(text) in _TRUTH for text in seen):
            numbers = {text: _TRUTH[canonical(text)] for text in seen}
        else:
            numbers = self._numbers(seen)
        is_flag = bool(self.relation) or set(numbers.values()) <= {0, 1}
        return np.array([numbers.get(text, math.nan) for text in texts]), is_flag

    def holds_spans(self, texts: Sequence[str]) -> bool:
        """Whether the column's texts are lists of spans. Raises InputError if only some are."""
        seen = [text for text in texts if text]
        if self.relation or all(marks_in(text) is None for text in seen):
            return False
        if odd := next((text for text in seen if marks_in(text) is None), None):
            raise InputError(
                f"{arg('label', str(self))}: some labels are lists of spans, and `{odd:.40}` is not. Write each as "
                '[[START, END], ...] or ["quoted text", ...], and as [] where nothing is marked.'
            )
        return True

    def is_numeric(self, texts: Sequence[str]) -> bool:
        """Whether the column's texts are numbers to correlate with. Raters' means are, even if all are 0 or 1."""
        seen = [text for text in texts if text]
        if self.relation or not seen:
            return False
        return all(as_number(text) is not None for text in seen) and any(map(_has_digit, seen))

    def _matching(self, seen: Sequence[str]) -> dict[str, float]:
        numbers = {text: float(canonical(text) == canonical(self.value)) for text in seen}
        others = list({canonical(text): text for text in seen if not numbers[text]}.values())
        if seen and not any(numbers.values()):
            log.warning(
                "%s",
                f"{arg('label', str(self))}: no value matches `{self.value}`. Values seen: {_listed(others)}.",
            )
        elif len(others) > 1:
            log.warning(
                "%s", f"{arg('label', str(self))}: all of these count as not flagged: {_listed(others)}."
            )
        return numbers

    def _numbers(self, seen: Sequence[str]) -> dict[str, float]:
        numbers = {text: number for text in seen if (number := as_number(text)) is not None}
        if words := [text for text in seen if text not in numbers]:
            odd = next((word for word in words if canonical(word) not in _TRUTH), words[0])
            raise InputError(
                f"{arg('label', str(self))}: the labels are neither all yes or no nor all numbers "
                f"(`{odd:.40}`). Values seen: "
                f"{_listed(seen)}. Mend them, or say which means flagged: {arg('label', f'{self.column}=VALUE')}"
            )
        if not self.relation:
            return numbers
        cut = as_number(self.value) or 0
        return {text: float(n >= cut if self.relation == ">=" else n <= cut) for text, n in numbers.items()}


def _has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def _listed(values: Sequence[str]) -> str:
    more = f" and {len(values) - _LISTED:,} more" if len(values) > _LISTED else ""
    return ", ".join(value[:40] for value in values[:_LISTED]) + more


@dataclass(frozen=True)
class Rater:
    """One person's labels: a column of the records, or those of one sheet or export."""

    name: str
    label: Label
    column: str
    """The field that holds them in `LabelSources.results`."""
    question: str | None = None
    """The rubric that they are about; None for every rubric."""
    by_hand: Set[int] = frozenset()
    """The lines of the results that this person picked."""


class LabelSources:
    """Where a run's labels are.

    Attributes:
        labels: Those that the user named. Without any, a sheet or an export is read for `human`.
        raters: In the order in which the user named them.
        required: The columns that the records must have, once everything is joined.
    """

    def __init__(self, stored: StoredRun, labels: Sequence[Label], source: Selection) -> None:
        self._stored, self._source = stored, source
        self.labels = labels or [Label(HUMAN)]
        self._sheets: list[Sheet] = []
        self._exports: list[Export] = []
        self._others: list[Any] = []
        columns, encoding = [label.column for label in self.labels], source.encoding
        for place, table in enumerate(tables_in(source.join), 1):
            name = str(table) if isinstance(table, Path) else f"table {place}"
            if name in (file.name for file in self._files):
                raise InputError(f"{arg('join')}: {name} is given twice. Keep one.")
            if is_sheet(table, encoding):
                self._sheets.append(Sheet(stored, table, name, columns, source.map, encoding))
            elif is_export(table, encoding):
                self._exports.append(Export(stored, table, name, encoding))
            else:
                self._others.append(table)
        if not labels and not self._files:
            raise InputError(f"Name the column that holds the labels with {arg('label', 'COLUMN')}.")
        self.required: list[str] = []
        self.raters = [rater for label in self.labels for rater in self._raters(label)]
        for export in self._exports:
            if not any(rater.name == export.name for rater in self.raters):
                raise InputError(
                    f"{arg('join')}: {export.name} holds its labels in `{HUMAN}`. Add {arg('label', HUMAN)}."
                )

    @property
    def _files(self) -> list[Sheet | Export]:
        return [*self._sheets, *self._exports]

    def _raters(self, label: Label) -> list[Rater]:
        found = []
        for sheet in self._sheets if len(self._files) > 1 else ():
            if column := sheet.set_apart(label.column):
                found.append(Rater(sheet.name if len(self.labels) == 1 else column, label, column))
        exported = [
            # A rubric's name for the column takes that rubric's labels for every measure.
            Rater(
                export.name,
                label,
                export.column(question),
                question if fold(label.column) == HUMAN else None,
                export.by_hand[question],
            )
            for export in self._exports
            for question in export.labels
            if fold(label.column) in (HUMAN, fold(question))
        ]
        if exported:
            return found + exported
        if not found:
            self.required.append(label.column)
        return [Rater(str(label), label, label.column), *found]

    def results(self) -> Iterator[ResultRow]:
        """The run's results, with what is joined and mapped. A map that a joined file can serve is its own."""
        source = self._source
        maps = {
            name: path
            for name, path in source.map.items()
            if not any(name in sheet.mapped for sheet in self._sheets)
        }
        with ExitStack() as stack:
            joined = None
            if self._others:
                joined = stack.enter_context(
                    closing(Join(self._others, maps, source.encoding, source.join_on))
                )
                maps = {name: path for name, path in maps.items() if name not in joined.mapped}
                if "id" in maps:
                    raise missing_column("id", maps["id"], joined.field_maps)
            results = _mapped(self._stored, results_of(self._stored), maps)
            if joined:
                results = _joined(results, joined, self.labels[-1])
            for file in self._files:
                results = file.apply(results)
            yield from results


def labelled_results(stored: StoredRun, label: Label, source: Selection) -> Iterator[ResultRow]:
    """The run's results with one label each, in `label.column`, for a caller that holds every measure against it.

    Among several people it is the commonest, and among equals that of the last.
    """
    sources = LabelSources(stored, [label], source)
    asked = sorted({rater.question for rater in sources.raters if rater.question})
    rubrics = sorted({question_key(measure.rubric) for measure in RunSpec.of(stored).measures})
    if asked and (len(asked) > 1 or asked != rubrics):
        raise InputError(
            f"The labels are about {' and '.join(asked)}, and {stored.folder} has {' and '.join(rubrics)}. "
            f"To hold every rubric against the same labels, give {arg('label', asked[0])}."
        )
    for result in sources.results():
        given = [text for rater in reversed(sources.raters) if (text := field_text(result, rater.column))]
        if given:
            result["record"][label.column] = statistics.mode(given)
        yield result


def _joined(results: Iterable[ResultRow], join: Join, label: Label) -> Iterator[ResultRow]:
    results, again = tee(results)
    uses: Counter[tuple[str, ...]] = Counter()
    for record in join.apply(Record(result["id"], result["record"]) for result in again):
        result = next(results)
        if is_blank(lookup(result["record"], label.column)) and not is_blank(record.get(label.column)):
            uses[tuple(as_text(record.fields.get(name)) for name in join.keys)] += 1
        yield {**result, "record": record.fields}
    if uses.total() > len(uses):
        log.warning(
            "%s",
            f"{arg('join')}: {len(uses):,} labels went to {uses.total():,} records, since ids repeat. If a label is "
            f"about one response, give the joined file a `system` or `level`; if not, add {arg('cluster', 'id')}.",
        )


def _mapped(stored: StoredRun, results: Iterable[ResultRow], maps: Mapping[str, str]) -> Iterator[ResultRow]:
    unseen = dict(maps)
    for name, path in maps.items():
        if path.startswith(JOINED):
            raise InputError(
                f"{arg('map', f'{name}={path}')}: there is no joined file with that column. Check {arg('join')}."
            )
    for result in results:
        record = result["record"]
        for name, path in maps.items():
            if found := find_column(path, record):
                own = next((column for column in record if fold(column) == fold(name)), name)
                record[own] = follow(record[found[0][0]], found[1])
                if record[own] is not None:
                    unseen.pop(name, None)
        yield result
    if unseen:
        name, path = next(iter(unseen.items()))
        raise InputError(
            f"{arg('map', f'{name}={path}')}: no record in {stored.folder} has `{path}`. Check the name."
        )
