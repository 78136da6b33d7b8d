"""A stored run as a table, with one label a record for each question that people answered."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from judge._analysis.exports import question_key
from judge._analysis.label_sources import LabelSources, Rater
from judge._analysis.labels import Label
from judge._analysis.span_labels import overlaps
from judge._analysis.stored import named_fields, regrouped, tabulate
from judge._analysis.subject import Subject, Truth
from judge._analysis.where import Where
from judge._core import InputError, arg, log
from judge._core.rows import ResultRow
from judge._records import Selection
from judge._runs import StoredRun
from judge._runs.identity import record_digest
from judge._runs.spec import RunSpec
from judge._stats.raters import middle_rater
from judge._stats.table import Floats, Ints, Table, field_text

_SAME_RECORD = ("id", "system", "level", "question", "response")


@dataclass(frozen=True)
class Reading:
    """Which labels and records are read, and how they are grouped."""

    labels: Sequence[Label]
    source: Selection
    """What is joined and mapped, to find the labels."""
    where: Where = field(default_factory=Where)
    by: Sequence[str] = ()
    cluster: str | None = None
    macro: str | None = None
    """The field within whose values the correlations are taken, and then averaged."""


class Question:
    """The labels for one rubric, or for every rubric, and the measures that are held against them.

    Attributes:
        key: The rubric; None for every rubric.
        raters: Those who labelled something, or else the last one named.
        ratings: A row a record and a column a rater, with NaN for no label.
        truth: For each record, the label in the middle of its raters'.
    """

    def __init__(self, table: Table, lines: Sequence[int], key: str | None, raters: Sequence[Rater]) -> None:
        self.key = key
        self.raters = [rater for rater in raters if any(table.labels(rater.column))] or [raters[-1]]
        self.subjects: list[Subject] = []
        texts = [(rater.label, table.labels(rater.column)) for rater in self.raters]
        read = [label.read(own) for label, own in texts]
        codes = [table.codes(rater.column, table.everything) for rater in self.raters]
        self.ratings: Floats = np.column_stack(
            [numbers[own] for (numbers, _), own in zip(read, codes, strict=True)]
        )
        self._cells: list[tuple[list[str], Ints]] = [
            (own, at) for (_, own), at in zip(texts, codes, strict=True)
        ]
        self._chosen = middle_rater(self.ratings)
        self.holds_spans = all(label.holds_spans(own) for label, own in texts)
        is_flag = all(flags for _, flags in read)
        is_numeric = all(label.is_numeric(own) for label, own in texts)
        if not (is_flag or is_numeric):
            raise InputError(
                f"{arg('label')}: of {self.name}, some are flags and some a scale. Say which scores are "
                f"flagged, as in {arg('label', 'COLUMN>=3')}."
            )
        by_hand = np.isin(lines, [line for rater in raters for line in rater.by_hand])
        self.truth = Truth(self.ratings[table.everything, self._chosen], is_flag, is_numeric, by_hand)

    @property
    def name(self) -> str:
        return " and ".join(rater.name for rater in self.raters)

    def text(self, row: int) -> str:
        """A record's label, as it was written."""
        texts, codes = self._cells[int(self._chosen[row])]
        return texts[int(codes[row])]


def _record_keys(stored: StoredRun) -> Callable[[ResultRow], str]:
    """What is the same in every judge's run of a record. A row number alone is never enough."""
    is_numbered = any(source["numbered"] for source in stored.manifest["inputs"])
    seen: Counter[int] = Counter()

    def key(result: ResultRow) -> str:
        texts = [field_text(result, name) for name in _SAME_RECORD]
        text = record_digest(result) if is_numbered and not any(texts[-2:]) else "\0".join(texts)
        seen[hash(text)] += 1
        return f"{text}\0{seen[hash(text)]}"

    return key


def _warn_of_several(labels: Sequence[Label], questions: Sequence[Question]) -> None:
    """A second label may also be a slip, or be meant to replace the first."""
    used = {rater.label for question in questions for rater in question.raters}
    for label in labels:
        if label not in used:
            log.warning("%s", f"{arg('label', str(label))}: no record has such a label, so it is left out.")
    if len(used) > 1:
        named = " and ".join(f"`{label}`" for label in labels if label in used)
        log.warning("%s", f"{arg('label')}: {named} count as different people. The last settles a tie.")


class Labelled:
    """Reads the run once. With `keyed`, its records can be paired with another run's."""

    def __init__(self, stored: StoredRun, reading: Reading, keyed: bool = False) -> None:
        self.stored, self.spec = stored, RunSpec.of(stored)
        sources = LabelSources(stored, reading.labels, reading.source)
        grouping = regrouped(
            self.spec.grouping, reading.by or ["none"], reading.cluster, False, reading.macro
        )
        self.label, self.by = sources.labels[-1], grouping.by
        fields = [*grouping.fields, *(rater.column for rater in sources.raters)]
        table = Table(
            self.spec.measures, fields, grouping.cluster_field, _record_keys(stored) if keyed else None
        )
        self.table, self._lines, self._with_spans = table, array("q"), set[str]()
        tabulate(
            stored, self._kept(sources, reading.where), table, [*named_fields(grouping), *sources.required]
        )
        sources.refuse_unfilled()
        if not any(any(table.labels(rater.column)) for rater in sources.raters):
            kept = f" with {reading.where}" if reading.where else ""
            raise InputError(
                f"No record of {stored.folder}{kept} has a label in {sources.columns_named}. Fill in that column, "
                f"or draw records to label with {arg('sample', 100)} and {arg('output', 'labels.csv')}."
            )
        self.cluster = grouping.cluster_field if table.clusters(table.everything) is not None else None
        self.questions = self._questions(sources.raters)
        if len(sources.labels) > 1:
            _warn_of_several(sources.labels, self.questions)
        for question in self.questions:
            if question.holds_spans:
                self._add_overlaps(question)

    def _kept(self, sources: LabelSources, where: Where) -> Iterator[ResultRow]:
        line = 0

        def counted() -> Iterator[ResultRow]:
            nonlocal line
            for result in sources.results():
                line += 1
                yield result

        for result in where.apply(counted()):
            self._lines.append(line)
            yield result
            self._with_spans.update(
                m.name for m in self.spec.measures if m.pick(result["scores"]).get("spans")
            )

    def _questions(self, raters: Sequence[Rater]) -> list[Question]:
        asked = list(dict.fromkeys(rater.question for rater in raters if rater.question))
        questions: dict[str | None, Question] = {}
        unasked = []
        for columns in self.table.columns:
            key = own if (own := question_key(columns.measure.rubric)) in asked else None
            if not (theirs := [rater for rater in raters if rater.question in (None, key)]):
                unasked.append(columns.measure.rubric)
                continue
            if key not in questions:
                questions[key] = Question(self.table, self._lines, key, theirs)
            questions[key].subjects.append(Subject(self.table, columns, questions[key].truth))
        if unasked:
            said = (
                f"The labels are about {' and '.join(asked)}, and not about {' or '.join(dict.fromkeys(unasked))} "
                f"in {self.stored.folder}. If that asks the same, give {arg('label', asked[0])}."
            )
            if not questions:
                raise InputError(said)
            log.info("%s", said)
        return list(questions.values())

    def results_at(self, rows: Set[int]) -> Iterator[tuple[int, int, ResultRow]]:
        """Each of these rows of the table in order, with its line and its result."""
        wanted = {self._lines[row]: row for row in rows}
        for line, result in zip(range(1, max(wanted, default=0) + 1), self.stored.results(), strict=False):
            if line in wanted:
                yield wanted[line], line, result

    def _add_overlaps(self, question: Question) -> None:
        rows = np.flatnonzero(~np.isnan(question.truth.labels))
        cells = (
            (line, result, question.text(row)) for row, line, result in self.results_at(set(rows.tolist()))
        )
        marking = [
            subject.measure for subject in question.subjects if subject.measure.name in self._with_spans
        ]
        found = overlaps(cells, marking, question.name)
        for subject in question.subjects:
            subject.overlaps = np.full((self.table.size, 6), np.nan)
            subject.overlaps[rows] = found.get(subject.measure.name, np.nan)
