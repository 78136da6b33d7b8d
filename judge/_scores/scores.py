"""`Scores`: the records of one run or several as columns, with their groups and their clusters."""

from __future__ import annotations

import copy
import itertools
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from judge._core import InputError, Measure, Score, arg, as_text, canonical, fold, is_blank, lookup, suggest
from judge._core.rows import ResultRow
from judge._core.score import score_row
from judge._core.values import hashed, loosely, natural
from judge._runs import StoredRun
from judge._runs.spec import Grouping
from judge._runs.writer import RESULTS
from judge._scores.columns import Averaged, Columns, field_of, field_text
from judge._scores.runs import RUN, Runs, results_of
from judge._scores.where import members
from judge._stats import Ints
from judge._stats.intervals import Design

Key = Callable[[ResultRow], str]
"""Gives the text by which a record is matched with others."""
Group = dict[str, str]
"""The value of each field that a group's records share. It is empty for all the records together."""
DATASET = "dataset"
SYSTEMS = ("system", "baseline_system")
"""The fields that say whose answer a record holds."""
_CLUSTERED_BY = ("id", "image", DATASET, "question", "context")
_IMAGE, _QUESTION, _NAMED = "\0image", "\0question", "\0cluster"
"""The digests that make clusters, under names that no field has."""
_ABSENT = score_row(Score.skipped("its run has no such measure"))
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def in_order(labels: Iterable[str], first: Sequence[str] = ()) -> list[str]:
    """Those in `first` in its order, whatever their case, and then the others in natural order."""
    places = {canonical(label): place for place, label in enumerate(first)}
    ordered = sorted(labels, key=natural)
    return sorted(ordered, key=lambda label: places.get(canonical(label), len(places))) if places else ordered


@lru_cache(maxsize=256)
def _spelt(columns: tuple[str, ...], names: tuple[str, ...]) -> tuple[Any, ...]:
    """Each name as the records with these columns spell it, or None if they lack it."""
    own = {column: column for column in columns}
    return tuple(lookup(own, name) for name in names)


def _taken(column: array[int], rows: Ints) -> array[int]:
    return array(column.typecode, np.asarray(column)[rows].tobytes())


class _Field:
    """A field's values, each with a code. Values for which `same` gives one text are one value."""

    def __init__(self, same: Callable[[str], str]) -> None:
        self.same, self.codes = same, array("i")
        self.labels: list[str] = []
        """Each value as it was first spelt."""
        self._by_text: dict[str, int] = {}
        self._by_sameness: dict[str, int] = {}
        self._groups: dict[str, str] = {}

    def code_of(self, text: str) -> int:
        if (code := self._by_text.get(text)) is None:
            code = self._by_text[text] = self._by_sameness.setdefault(
                self.same(text) or text, len(self.labels)
            )
            if code == len(self.labels):
                self.labels.append(text)
        return code

    def groups_of(self, code: int) -> set[str]:
        """The groups that a value puts its record in, each under its first spelling."""
        return {
            self._groups.setdefault(self.same(label) or label, label) for label in members(self.labels[code])
        }


class Scores:
    """A row for each record. It keeps the scores, a few fields, and where the whole record is stored.

    Args:
        measures: Each gets its `columns`.
        grouping: Its fields are kept, and it says what a cluster is.
        fields: Further fields to keep. Two spellings of one value, as `tuned` and `Tuned`, are one value.
        verbatim: Fields to keep with their values as they are written.
        keys: Texts of which only a digest is kept, each under a name for `key`.
    """

    def __init__(
        self,
        measures: Sequence[Measure],
        grouping: Grouping,
        fields: Sequence[str] = (),
        verbatim: Sequence[str] = (),
        keys: Mapping[str, Key] | None = None,
    ) -> None:
        self.grouping, self.size = grouping, 0
        self.columns = [Columns(measure) for measure in measures]
        self.runs = Runs({})
        """What was loaded. It is empty while a run is being made."""
        self._fields = {
            name: _Field(str if name in verbatim or fold(name) in (*RUN, "id", "file") else loosely)
            for name in (*grouping.fields, *SYSTEMS, *fields, *verbatim)
        }
        self._names = (*_CLUSTERED_BY, *self._fields)
        self._keys = dict(keys or {})
        if grouping.cluster_field:
            self._keys[_NAMED] = partial(field_text, name=grouping.cluster_field)
        self._digests = {name: array("q") for name in (*self._keys, _IMAGE, _QUESTION)}
        self._has_ids = False
        self._lines, self._runs = array("i"), array("i")

    @classmethod
    def load(
        cls,
        runs: Runs,
        measures: Sequence[Measure],
        grouping: Grouping,
        *,
        required: Sequence[str] | None = None,
        read: Callable[[StoredRun], Iterable[ResultRow]] = results_of,
        drops: Callable[[ResultRow], bool] | None = None,
        **kept: Any,
    ) -> Scores:
        """Reads each run once, and keeps the records that `runs.where` does.

        Args:
            runs: Read in this order.
            measures: In a run that lacks one, its records are skipped.
            grouping: As for `Scores`.
            required: The fields that some record of each run must have. The default is those of the grouping.
            read: Gives a run's results, for a caller that joins something to them.
            drops: Says which results do not count.
            kept: `fields`, `verbatim` and `keys`, as for `Scores`.
        """
        scores, search = cls(measures, grouping, **kept), runs.search()
        scores.runs = runs
        for place, (name, run) in enumerate(runs.items()):
            own = {measure.rubric for measure in runs.specs[name].measures}
            absent = {measure.rubric: _ABSENT for measure in measures if measure.rubric not in own}
            unseen, before = _Unseen(named_fields(grouping) if required is None else required), scores.size
            for line, result in enumerate(read(run), 1):
                runs.name_in(result, name)
                unseen.add(result)
                if search.keeps(result) and not (drops and drops(result)):
                    result["scores"] |= absent
                    try:
                        scores.add(result)
                    except (KeyError, TypeError, AttributeError):
                        raise run.damaged(RESULTS, line) from None
                    scores._lines.append(line)
            scores._runs.extend([place] * (scores.size - before))
            if scores.size > before:
                unseen.refuse(run)
        search.finish()
        return scores

    def add(self, result: ResultRow) -> None:
        """Adds a row for a line of `results.jsonl`."""
        self.size += 1
        for columns in self.columns:
            columns.add(result)
        record = result["record"]
        own_id, image, dataset, question, context, *cells = map(
            record.get, _spelt(tuple(record), self._names)
        )
        for (name, field), cell in zip(self._fields.items(), cells, strict=True):
            if cell is None and "." in name:
                cell = field_of(result, name)
            field.codes.append(field.code_of(result["id"] if name == "id" else _text(cell)))
        digests, image = self._digests, _text(image)
        if is_blank(own_id):
            asked = "\0".join([_text(question), image, _text(context)]).strip("\0")
        else:
            asked, self._has_ids = f"{result['id']}\0{_text(dataset)}", True
        digests[_IMAGE].append(hashed(image) if image else 0)
        digests[_QUESTION].append(hashed(asked) if asked else 0)
        for name, key in self._keys.items():
            digests[name].append(hashed(text) if (text := key(result)) else 0)

    def extend(self, later: Scores) -> None:
        """As if the rows of `later`, which has the same shape, had been added here."""
        for columns, more in zip(self.columns, later.columns, strict=True):
            columns.extend(more)
        for field, theirs in zip(self._fields.values(), later._fields.values(), strict=True):
            codes = [field.code_of(label) for label in theirs.labels]
            field.codes.extend(codes[code] for code in theirs.codes)
        for name, digests in self._digests.items():
            digests += later._digests[name]
        self.size += later.size
        self._has_ids |= later._has_ids

    def stored_as(self, runs: Runs) -> None:
        """Says that the rows which were added are the whole of this one run."""
        self.runs = runs
        self._lines, self._runs = array("i", range(1, self.size + 1)), array("i", [0]) * self.size

    def averaged(self, questions: Ints, seeds: Ints) -> Scores:
        """A row for each question, with the mean of its answers' scores and the fields of the first.

        Args:
            questions: For each row, the row of its question, or -1 to leave it out.
            seeds: For each row, a number for its seed.
        """
        first = np.unique(questions, return_index=True)[1][int(questions.min() < 0) :]
        merged = copy.copy(self)
        merged.size, merged._lines, merged._runs = (
            len(first),
            _taken(self._lines, first),
            _taken(self._runs, first),
        )
        merged.columns = [Averaged(columns, questions, first, seeds) for columns in self.columns]
        merged._digests = {name: _taken(digests, first) for name, digests in self._digests.items()}
        merged._fields = {name: copy.copy(field) for name, field in self._fields.items()}
        for field in merged._fields.values():
            field.codes = _taken(field.codes, first)
        name, clusters = self._clustering
        merged._clustering = name, None if clusters is None else clusters[first]
        return merged

    @property
    def everything(self) -> Ints:
        """Every row."""
        return np.arange(self.size, dtype=np.int32)

    @property
    def measures(self) -> list[Measure]:
        """Those of the columns."""
        return [columns.measure for columns in self.columns]

    def of(self, name: str) -> Columns:
        """The columns of the measure with this name."""
        return next(columns for columns in self.columns if columns.measure.name == name)

    def places(self, rows: Ints) -> tuple[Ints, Ints]:
        """Each row's run, counted from 0, and its line in that run's results, counted from 1."""
        return np.asarray(self._runs)[rows], np.asarray(self._lines)[rows]

    def results(self, rows: Iterable[int] | Ints) -> Iterator[ResultRow]:
        """The whole records behind these rows, which are read again one by one."""
        named = list(self.runs.items())
        for place, own in itertools.groupby(rows, self._runs.__getitem__):
            name, run = named[place]
            for result in results_of(run, run.results_at(self._lines[row] for row in own)):
                self.runs.name_in(result, name)
                yield result

    def labels(self, name: str) -> list[str]:
        """A kept field's values, in the order of their codes."""
        return self._fields[name].labels

    def codes(self, name: str, rows: Ints) -> Ints:
        """For each row, the place of its value among `labels`."""
        return np.frombuffer(self._fields[name].codes, np.int32)[rows]

    def key(self, *names: str) -> Ints:
        """For every row, a digest of these keys and kept fields. It is 0 if they are all blank."""
        mixed = np.zeros(self.size, np.uint64)
        for name in names:
            if name in self._digests:
                digests = np.asarray(self._digests[name])
            else:
                field = self._fields[name]
                labels = [hashed(field.same(label)) if label else 0 for label in field.labels]
                digests = np.array(labels, np.int64)[self.codes(name, self.everything)]
            mixed = (mixed ^ (mixed >> np.uint64(29))) * _MIXER + digests.astype(np.uint64)
        return mixed.view(np.int64)

    def _first_of(self, *names: str) -> Ints:
        """For every row, the first of these digests that it has, or else a number that is the row's own."""
        found: Ints = -1 - self.everything.astype(np.int64)
        for digests in (np.asarray(self._digests[name]) for name in reversed(names)):
            found = np.where(digests, digests, found)
        return found

    @cached_property
    def subjects(self) -> Ints:
        """For every row, a number for its image, or else for its question."""
        return self._first_of(_IMAGE, _QUESTION)

    @cached_property
    def _clustering(self) -> tuple[str | None, Ints | None]:
        """What the clusters are called, and every row's, unless no two rows share one.

        Unless a field is named, a cluster is an image or a question, whichever makes fewer. A question is an id
        within its data set or, without ids, the same question, image and context.
        """
        grouping = self.grouping
        or_question = (_QUESTION,) if grouping.by_question else ()
        if grouping.cluster_field:
            name, clusters = grouping.cluster_field, self._first_of(_NAMED, *or_question)
        elif grouping.cluster:
            return None, None
        else:
            name, clusters = "image", self._first_of(_IMAGE, *or_question)
            questions = self._first_of(*or_question)
            if not any(self._digests[_IMAGE]) or len(np.unique(questions)) < len(np.unique(clusters)):
                name, clusters = "id" if self._has_ids else "question", questions
        return (name, clusters) if len(np.unique(clusters)) < self.size else (None, None)

    def clusters(self, rows: Ints) -> Ints | None:
        """Cluster numbers from 0, or None where no two of these rows share a cluster."""
        clusters = self._clustering[1]
        if clusters is None:
            return None
        distinct, numbers = np.unique(clusters[rows], return_inverse=True)
        return numbers if len(distinct) < len(rows) else None

    def clustered_by(self, rows: Ints | None = None) -> str | None:
        """What makes the clusters, if some of these rows share one."""
        return None if rows is not None and self.clusters(rows) is None else self._clustering[0]

    def design(self, rows: Ints) -> Design:
        """These rows' clusters and macro parts."""
        macro = self.grouping.macro
        if macro and any(len(members(label)) > 1 for label in self.labels(macro)):
            raise InputError(
                f"`{macro}` puts a record in several groups, so they have no macro figure. Use {arg('by', macro)}."
            )
        parts, strata = np.unique(self.codes(macro, rows), return_inverse=True) if macro else ((), None)
        return Design(self.clusters(rows), strata if len(parts) > 1 else None)

    def method(self, rows: Ints | None = None) -> str:
        """How the intervals are made, and of which records, for a signature."""
        parts = ["ci=95% bootstrap" if self.grouping.bootstrap else "ci=95%"]
        parts.append(f"cluster={self.clustered_by(rows) or 'none'}")
        if self.grouping.macro:
            parts.append(f"macro={self.grouping.macro}")
        return " ".join(parts) + self.runs.where.cited

    @property
    def system_fields(self) -> list[str]:
        """Those of `SYSTEMS` in which the records differ."""
        return [name for name in SYSTEMS if len(self.labels(name)) > 1]

    def order_of(self, name: str) -> Sequence[str]:
        """The user's order for a field's values: that of the runs or of the levels, and else none."""
        return list(self.runs) if fold(name) in RUN else self.grouping.order_of(name)

    def cells(self, by: Sequence[str], rows: Ints | None = None) -> Iterator[tuple[Group, Ints]]:
        """Each combination of these fields that occurs, in order, with its rows."""
        rows = self.everything if rows is None else rows
        if not by:
            yield {}, rows
            return
        name, field = by[0], self._fields[by[0]]
        codes = self.codes(name, rows)
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        parts: dict[str, list[Ints]] = {}
        for code, part in zip(present, np.split(order, starts[1:]), strict=False):
            for label in field.groups_of(code):
                parts.setdefault(label, []).append(part)
        for label in in_order(parts, self.order_of(name)):
            for group, inner in self.cells(by[1:], rows[np.sort(np.concatenate(parts[label]))]):
                yield {name: label, **group}, inner

    def groups(self, by: Sequence[str], rows: Ints | None = None) -> Iterator[tuple[Group, Ints]]:
        """The whole, then each cell."""
        yield from self.cells((), rows)
        if by:
            yield from self.cells(by, rows)


def _text(cell: Any) -> str:
    return "" if cell is None else as_text(cell).strip()


def named_fields(grouping: Grouping) -> list[str]:
    """The fields that a grouping names."""
    return [*grouping.fields, *filter(None, [grouping.cluster_field])]


class _Unseen:
    """Looks for the fields that the user has named, and notes the columns that it meets, for the message."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._columns = {name for name in names if name != "id"}, dict[str, None]()

    def add(self, result: ResultRow) -> None:
        if self._names:
            self._columns |= dict.fromkeys(result["record"])
            self._names = {name for name in self._names if field_of(result, name) is None}

    def refuse(self, run: StoredRun) -> None:
        for name in sorted(self._names):
            if fold(name) not in map(fold, self._columns):
                known = [column for column in self._columns if column not in RUN]
                raise InputError(f"No record in {run.folder} has the field `{name}`. {suggest(name, known)}")
