"""`Labels`: what people say of a stored run's records. Every command that reads labels reads them here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from judge._core import InputError, Measure, Record, arg, as_text, fold, is_blank, log, lookup
from judge._core.measure import question_key
from judge._core.rows import ResultRow
from judge._labels.exports import HUMAN, Export, is_export
from judge._labels.label import Label
from judge._labels.sheets import KEY, Sheet, first_columns, is_sheet
from judge._records import Join, Selection
from judge._records.hints import missing_column
from judge._records.join import JOINED, tables_in
from judge._records.paths import find_column, follow
from judge._runs import StoredRun
from judge._runs.spec import Grouping
from judge._scorers.judged.examples import keys_of
from judge._scores.runs import Runs, results_of
from judge._scores.scores import Key, Scores, named_fields
from judge._scores.where import Where
from judge._stats import Bools, Floats
from judge._stats.agreement import middle_rater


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
    """The lines of the results that this person chose to label."""
    notes: Mapping[int, str] = field(default_factory=dict)
    """What this person wrote about each line."""


def _default_label(source: Selection) -> Label:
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
        self.labels = labels or [_default_label(source)]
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
                name = sheet.name if len(self.labels) == 1 else column
                found.append(Rater(name, label, column, by_hand=sheet.by_hand[label.column]))
        exported = [
            # A rubric's name for the column takes that rubric's labels for every measure.
            Rater(
                export.name,
                label,
                export.column(question),
                question if fold(label.column) == HUMAN else None,
                export.by_hand[question],
                export.notes[question],
            )
            for export in self._exports
            for question in export.labels
            if fold(label.column) in (HUMAN, fold(question))
        ]
        if exported:
            return found + exported
        if not found and label == self.labels[-1]:
            self.required.append(label.column)
        merged = (
            self._sheets[0].by_hand[label.column] if len(self._files) == len(self._sheets) == 1 else set()
        )
        return [Rater(str(label), label, label.column, by_hand=merged), *found]

    @property
    def columns_named(self) -> str:
        """For a message."""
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

    def results(self, where: Where | None = None) -> Iterator[ResultRow]:
        """The run's results, with what is joined and mapped. A map that a joined file can serve is its own.

        Args:
            where: The records that count, of which no two with different responses may share a joined label.
        """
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
                    closing(Join(self._others, maps, source.encoding, source.join_on, allowed=source.allowed))
                )
                maps = {name: path for name, path in maps.items() if name not in joined.mapped}
                if "id" in maps:
                    raise missing_column("id", maps["id"], joined.field_maps)
            results = _mapped(self._stored, results_of(self._stored), maps)
            if joined:
                results = _joined(results, joined, self.labels, where or Where())
            for file in self._files:
                results = file.apply(results)
            yield from results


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


def _joined(
    results: Iterable[ResultRow], join: Join, labels: Sequence[Label], where: Where
) -> Iterator[ResultRow]:
    """A label is about one response, so a joined row may not label two."""
    results, again = tee(results)
    responses: dict[tuple[str, ...], int] = {}
    for record in join.apply(Record(result["id"], result["record"]) for result in again):
        own = next(results)
        result: ResultRow = {**own, "record": record.fields}
        gained = (
            is_blank(lookup(own["record"], each.column)) > is_blank(record.get(each.column))
            for each in labels
        )
        if any(gained) and where.keeps(result):
            key = tuple(as_text(record.fields.get(name)) for name in join.keys)
            response = hash(as_text(own["record"].get("response", own["record"])))
            if responses.setdefault(key, response) != response:
                raise InputError(
                    f"{arg('join')}: the label for {', '.join(join.keys)} `{', '.join(key):.60}` goes to records with "
                    "different responses, and a label is about one. Give the joined file a `system` or `level` too, "
                    f"name more fields with {arg('join_on')}, or keep the labelled records with {arg('where')}."
                )
        yield result


class Truth:
    """What people say of each record, on one rubric's question or on every rubric's.

    Attributes:
        key: The rubric; None for every rubric.
        raters: Those who labelled something, or else the last one named.
        ratings: A row a record and a column a rater, with NaN for no label.
        labels: For each record, the label in the middle of its raters', or NaN.
        is_flag: Whether they are flags, and not a scale.
        is_numeric: Whether they are numbers to correlate with.
        holds_spans: Whether they were given as lists of spans.
        by_hand: Which records were labelled only because someone chose them, and so are no random sample.
    """

    def __init__(self, scores: Scores, key: str | None, raters: Sequence[Rater]) -> None:
        self.key, self._scores, every = key, scores, scores.everything
        self.raters = [rater for rater in raters if any(scores.labels(rater.column))] or [raters[-1]]
        texts = [(rater.label, scores.labels(rater.column)) for rater in self.raters]
        read = [label.read(own) for label, own in texts]
        self.ratings: Floats = np.column_stack(
            [
                numbers[scores.codes(rater.column, every)]
                for (numbers, _), rater in zip(read, self.raters, strict=True)
            ]
        )
        self._chosen = middle_rater(self.ratings)
        self.labels: Floats = self.ratings[every, self._chosen]
        self.holds_spans = all(label.holds_spans(own) for label, own in texts)
        self.is_flag = all(flags for _, flags in read)
        self.is_numeric = all(label.is_numeric(own) for label, own in texts)
        if not (self.is_flag or self.is_numeric):
            raise InputError(
                f"{arg('label')}: of {self.name}, some are flags and some a scale. Say which scores are "
                f"flagged, as in {arg('label', 'COLUMN>=3')}."
            )
        chosen = np.column_stack(
            [np.isin(scores.places(every)[1], list(rater.by_hand)) for rater in self.raters]
        )
        self.by_hand: Bools = ~np.isnan(self.labels) & (chosen | np.isnan(self.ratings)).all(axis=1)

    @property
    def name(self) -> str:
        """That of its raters."""
        return " and ".join(rater.name for rater in self.raters)

    def text(self, row: int) -> str:
        """A record's label, as it was written."""
        column = self.raters[int(self._chosen[row])].column
        return self._scores.labels(column)[int(self._scores.codes(column, np.array(row)))]

    def note(self, line: int) -> str:
        """What the raters wrote about a line of the results."""
        return " / ".join(filter(None, (rater.notes.get(line) for rater in self.raters)))

    def flags(self) -> Floats:
        """The labels, for a caller that cannot use a scale. Raises InputError if they are one."""
        if not self.is_flag:
            example = f"{self.raters[-1].label.column}>=3"
            raise InputError(
                f"These labels are a scale. Say which of them mean flagged, as in {arg('label', example)}."
            )
        return self.labels


class Labels:
    """One run's scores beside its labels, which are read in the same pass.

    Args:
        runs: The one run, and which of its records count.
        labels: The columns that the user named.
        source: What is joined and mapped, to find them.
        grouping: As for `Scores`.
        keys: As for `Scores`.
        judged: The runs whose judges are being checked. Their few-shot examples are left out.
    """

    def __init__(
        self,
        runs: Runs,
        labels: Sequence[Label],
        source: Selection,
        grouping: Grouping,
        keys: Mapping[str, Key] | None = None,
        judged: Runs | None = None,
    ) -> None:
        [self.stored], [self.spec] = runs.values(), runs.specs.values()
        sources = LabelSources(self.stored, labels, source)
        specs = judged.specs.values() if judged else ()
        self._examples = {key for spec in specs for scorer in spec.scorers for key in scorer.examples}
        self.examples_left_out = 0
        self.scores = Scores.load(
            runs,
            self.spec.measures,
            grouping,
            required=[*named_fields(grouping), *sources.required],
            read=lambda _: sources.results(runs.where),
            verbatim=[rater.column for rater in sources.raters],
            keys=keys,
            drops=self._is_example if self._examples else None,
        )
        sources.refuse_unfilled()
        self._raters = sources.raters
        used = {rater.label for rater in self._raters if any(self.scores.labels(rater.column))}
        if not used:
            kept = f" with {runs.where}" if runs.where else ""
            kept += ", other than the judge's own examples," if self.examples_left_out else ""
            raise InputError(
                f"No record of {self.stored.folder}{kept} has a label in {sources.columns_named}. Fill in that column, "
                f"or draw records to label with {arg('sample', 100)} and {arg('output', 'labels.csv')}."
            )
        for label in (label for label in sources.labels if label not in used):
            log.warning("%s", f"{arg('label', str(label))}: no record has such a label, so it is left out.")
        if len(used) > 1:
            named = " and ".join(f"`{label}`" for label in sources.labels if label in used)
            log.info("%s", f"{arg('label')}: {named} count as different people. The last settles a tie.")
        self._asked = list(dict.fromkeys(rater.question for rater in self._raters if rater.question))
        self._truths: dict[str | None, Truth] = {}

    def _is_example(self, result: ResultRow) -> bool:
        self.examples_left_out += (is_one := not self._examples.isdisjoint(keys_of(result)))
        return is_one

    def truth(self, measure: Measure) -> Truth | None:
        """The raters' labels on the question that this measure asks, merged; None if they are about others."""
        key = own if (own := question_key(measure.rubric)) in self._asked else None
        raters = [rater for rater in self._raters if rater.question in (None, key)]
        if raters and key not in self._truths:
            self._truths[key] = Truth(self.scores, key, raters)
        return self._truths.get(key)

    def not_about(self, measures: Sequence[Measure]) -> str:
        """Says why these measures have no truth."""
        rubrics = " or ".join(dict.fromkeys(measure.rubric for measure in measures))
        return (
            f"The labels are about {' and '.join(self._asked)}, and not about {rubrics} in {self.stored.folder}. "
            f"If that asks the same, give {arg('label', self._asked[0])}."
        )
