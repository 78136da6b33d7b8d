"""Finds people's labels for a stored run: in its records, in joined files, in sheets and in exports."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any

from judge._analysis.exports import HUMAN, Export, is_export, question_key
from judge._analysis.labels import Label
from judge._analysis.sheets import KEY, Sheet, first_columns, is_sheet
from judge._analysis.stored import results_of
from judge._core import InputError, Record, arg, as_text, fold, is_blank, log, lookup
from judge._core.rows import ResultRow
from judge._records import Join, Selection
from judge._records.hints import missing_column
from judge._records.join import JOINED, tables_in
from judge._records.paths import find_column, follow
from judge._runs import StoredRun
from judge._runs.spec import RunSpec
from judge._stats.table import field_text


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


def default_label(source: Selection) -> Label:
    """Where the user names none, it is `human`, as in sheets and exports."""
    for table in tables_in(source.join):
        columns = first_columns(table, source.encoding)  # if it has none, the join says what is wrong
        if not columns or {HUMAN, KEY} & columns or is_export(table, source.encoding):
            return Label(HUMAN)
    raise InputError(f"Name the column that holds the labels with {arg('label', 'COLUMN')}.")


class LabelSources:
    """Where a run's labels are.

    Attributes:
        labels: Those that the user named. Without any, the joined files are read for `human`.
        raters: In the order in which the user named them.
        required: The columns that the records must have, once everything is joined: that of the last label.
    """

    def __init__(self, stored: StoredRun, labels: Sequence[Label], source: Selection) -> None:
        self._stored, self._source = stored, source
        self.labels = labels or [default_label(source)]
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
        if not found and label == self.labels[-1]:
            self.required.append(label.column)
        return [Rater(str(label), label, label.column), *found]

    @property
    def columns_named(self) -> str:
        return " or ".join(f"`{label.column}`" for label in self.labels)

    def refuse_unfilled(self) -> None:
        """Such a sheet was most likely not saved, and the figures would rest on other labels alone."""
        for sheet in self._sheets:
            if sheet.is_unfilled:
                raise InputError(
                    f"{arg('join')}: no record has a label in {sheet.name}. In the column {self.columns_named}, put "
                    "yes where a response should be flagged and no where not, or a score, and save the file. If "
                    f"the labels are in another column, name it with {arg('label', 'COLUMN')}."
                )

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
    sources.refuse_unfilled()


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
