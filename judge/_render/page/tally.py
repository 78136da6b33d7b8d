"""Counts the records that the page leaves out, so that a filter can say how many matches it cannot show."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from judge._core.measure import SIGNS
from judge._json import Json, dumps, loads
from judge._render.charts.data import label, short
from judge._render.page.size import embedded
from judge._scores.columns import FAILED, FALLBACK, SKIPPED, Columns
from judge._scores.scores import Scores
from judge._scores.where import members
from judge._stats import Ints

_MOST_READ = 50_000
"""In a larger run only the scores and the groups are counted, which takes no second reading of the records."""
_MOST_FIELDS, _MOST_VALUES, _LONGEST_VALUE = 40, 1_000, 300
_MOST_BYTES = 500_000


class _Facet(NamedTuple):
    """Something that records are filtered by."""

    kind: str
    """`measure`, `group` or `field`."""
    name: str
    values: list[Any]
    codes: Ints
    """For each record, the place of its value."""


def flags_of(columns: Columns, rows: Ints) -> Ints:
    """1 for each record that the page shows as flagged, 0 as not flagged, and -1 as neither."""
    rule = columns.measure.wrong
    numbers = columns.number("value" if rule else "flag", rows)
    flags = SIGNS[rule.sign](numbers, rule.limit) if rule else numbers == 1
    return np.where(np.isnan(numbers), np.int8(-1), np.asarray(flags, np.int8))


def groups_of(value: str) -> list[str]:
    return [label(member) for member in members(value)]


class Tally:
    """It must be given the fields of every record that is left out, and may be given those of others."""

    def __init__(self, scores: Scores, by: Sequence[str]) -> None:
        self._scores, self._by = scores, by
        self.reads_records = scores.size <= _MOST_READ
        self._fields: dict[str, tuple[dict[bytes, int], array[int]]] = {}
        self._uncounted = {*by, "id", "context"}

    def add(self, row: int, fields: Json) -> None:
        """A field whose values are long or many is given up."""
        if not self.reads_records:
            return
        for name in fields.keys() - self._uncounted:
            if name not in self._fields:
                self._fields[name] = {b"null": 0}, array("H", bytes(2 * self._scores.size))
            (values, codes), value = self._fields[name], dumps(fields[name])
            codes[row] = values.setdefault(value, len(values))
            if len(value) > _LONGEST_VALUE or len(values) > _MOST_VALUES:
                self._uncounted.add(name)
                del self._fields[name]
        self.reads_records = len(self._fields) <= 5 * _MOST_FIELDS
        if not self.reads_records:
            self._fields.clear()

    def without(self, held: Sequence[int]) -> bytes:
        """JSON: each combination of values among the other records, after how often it occurs."""
        scores = self._scores
        rows = np.delete(scores.everything, held)
        facets = self._facets(rows) if len(rows) else []
        cells = Counter(zip(*(facet.codes.data for facet in facets), strict=True))
        while True:
            if 2 * len(cells) * len(facets) <= _MOST_BYTES:
                described = [{"kind": f.kind, "name": f.name, "values": f.values} for f in facets]
                counted = [[count, *codes] for codes, count in cells.items()] or [[len(rows)]]
                data = embedded({"facets": described, "cells": counted})
                if len(data) <= _MOST_BYTES:
                    return data
            facets.pop()
            fewer: Counter[tuple[int, ...]] = Counter()
            for codes, count in cells.items():
                fewer[codes[:-1]] += count
            cells = fewer

    def _facets(self, rows: Ints) -> list[_Facet]:
        """The last is the first to be given up."""
        scores = self._scores
        groups = [
            _Facet("group", short(name), list(map(groups_of, labels)), scores.codes(name, rows))
            for name in self._by
            if len(labels := scores.labels(name)) <= _MOST_VALUES
        ]
        fields = [
            _Facet("field", name, list(map(loads, values)), np.frombuffer(codes, np.uint16)[rows])
            for name, (values, codes) in self._fields.items()
        ]
        fields.sort(key=lambda facet: (len(facet.values), facet.name))
        return [*(self._states(columns, rows) for columns in scores.columns), *groups, *fields[:_MOST_FIELDS]]

    def _states(self, columns: Columns, rows: Ints) -> _Facet:
        """What `stateOf` in scores.js gives for a record that the page holds."""
        measure, names = columns.measure, [None, *(name for _, name in columns.measure.outcomes)]
        pooled = next((c for c in self._scores.columns if c.measure.name == measure.rubric), columns)
        named = np.zeros(len(rows), np.int16)
        for place, (key, _) in enumerate(measure.outcomes, 1):
            if any(key in metric.numbers for metric in measure.metrics):
                named[columns.number(key, rows) == 1] = place
        # Each record's place in `values`, whose loops have these sizes.
        places = named, columns.outcomes[rows], flags_of(columns, rows) + 1, pooled.split[rows]
        codes = np.ravel_multi_index(places, (len(names), 4, 3, 2)).astype(np.int16)
        values = [
            {
                "status": {FAILED: "failed", SKIPPED: "skipped"}.get(outcome, "ok"),
                "fallback": outcome == FALLBACK,
                "flag": flag,
                "split": split,
                "outcome": name,
            }
            for name in names
            for outcome in range(4)
            for flag in (None, False, True)
            for split in (False, True)
        ]
        return _Facet("measure", measure.name, values, codes)
