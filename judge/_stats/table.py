"""A run's scores as compact columns: a few bytes a record, so that a million records fit in memory."""

from __future__ import annotations

import hashlib
import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judge._core import Measure, Metric, as_list, as_text, canonical, fold, lookup
from judge._core.measure import ALL, SETS, UNREADABLE
from judge._core.rows import Counts, ResultRow
from judge._json import Json
from judge._records.names import is_field
from judge._records.values import parse_list

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
OK, FAILED, SKIPPED, FALLBACK = range(4)
"""A record's outcome. FALLBACK is OK, with a vote from the fallback judge."""


_SYSTEM = ("system",)
FROM = "from:"
"""The number `from:80` is 1 for a value of 80 or more, and else 0."""


@dataclass(frozen=True)
class Grouping:
    by: tuple[str, ...] = ()
    cluster: str | None = None
    """A field; "none"; or None for `image` where images repeat."""
    bootstrap: bool = False
    macro: str | None = None
    levels: tuple[str, ...] = ()
    """The order of the levels, if the user gave one."""

    @classmethod
    def from_json(cls, stored: Json) -> Grouping:
        return replace(cls(**stored), by=tuple(stored["by"]), levels=tuple(stored.get("levels", ())))

    @property
    def cluster_field(self) -> str | None:
        return "image" if self.cluster is None else None if fold(self.cluster) == "none" else self.cluster

    def order_of(self, name: str) -> tuple[str, ...]:
        """The user's order for this field's values, if it holds the levels."""
        return self.levels if is_field(name, "level") else ()

    @property
    def fields(self) -> tuple[str, ...]:
        return (*self.by, self.macro) if self.macro else self.by


def field_text(result: ResultRow, name: str) -> str:
    """A field of a line of `results.jsonl`, as the text that groups it."""
    return result["id"] if name == "id" else as_text(lookup(result["record"], name)).strip()


def hashed(text: str) -> int:
    """A positive 63-bit number that stands for a text, the same in every run."""
    return int.from_bytes(hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=8).digest()) >> 1


def natural(text: str) -> tuple[Any, ...]:
    """Sorts numbers by value, `level2` before `level10`, and blanks last."""
    try:
        if math.isfinite(number := float(text)):
            return (0, number, text)
    except ValueError:
        pass
    parts = re.split(r"([0-9]{1,18})", text.casefold())
    return (1 if text else 2, [int(part) if i % 2 else part for i, part in enumerate(parts)], text)


def in_order(labels: Iterable[str], first: Sequence[str] = ()) -> list[str]:
    """Those in `first` in its order, whatever their case, and then the others in natural order."""
    places = {canonical(label): place for place, label in enumerate(first)}
    ordered = sorted(labels, key=natural)
    return sorted(ordered, key=lambda label: places.get(canonical(label), len(places))) if places else ordered


def _stored_numbers(metric: Metric) -> list[str]:
    names = [name for name in metric.numbers if not name.startswith(FROM)]
    if metric.within:
        names = [name.removeprefix(ALL) for name in names if name != SETS]
    return [*names, UNREADABLE] if metric.official else names


def _set_fields(metric: Metric) -> Iterator[tuple[str, ...]]:
    if metric.within:
        yield from (metric.within, _SYSTEM)
    if metric.sum_over:
        yield (metric.sum_over,)


def members(label: str) -> list[str]:
    """The groups that a value puts its record in: one for each item of a list, and else one."""
    items = parse_list(label, numbers=True) if label.startswith("[") else label
    if not isinstance(items, list):
        return [label]
    return list(dict.fromkeys(as_text(item).strip() for item in as_list(items))) or [""]


class Columns:
    """One measure's outcomes and named numbers. A number that a record lacks is NaN."""

    def __init__(self, measure: Measure) -> None:
        self.measure = measure
        self._outcomes, self._split = array("b"), array("b")
        names = {name for metric in measure.metrics for name in _stored_numbers(metric)}
        self._sets = {fields: array("q") for metric in measure.metrics for fields in _set_fields(metric)}
        stats = sorted(names - {"value", "flag", "flagged_value"})
        self._numbers: dict[str, array[float]] = {name: array("d") for name in stats}
        self._values, self._flags = array("d"), array("b")

    def add(self, result: ResultRow) -> None:
        score = self.measure.pick(result["scores"])
        for fields, keys in self._sets.items():
            texts = [field_text(result, name) for name in fields]
            keys.append(hashed("\0".join(texts)) if all(texts) else -1)
        status, value, flag = score["status"], score["value"], score["flag"]
        outcome = OK if status == "ok" else FAILED if status == "failed" else SKIPPED
        votes = score.get("votes", ())
        for vote in votes:
            if outcome == OK and "fallback" in vote:
                outcome = FALLBACK
        self._split.append(len(votes) > 1 and len({vote["value"] for vote in votes} - {None}) > 1)
        self._outcomes.append(outcome)
        self._values.append(math.nan if value is None else value)
        self._flags.append(-1 if flag is None else flag)
        for name, column in self._numbers.items():
            column.append(score.get("stats", {}).get(name, math.nan))

    def extend(self, later: Columns) -> None:
        self._outcomes += later._outcomes
        self._split += later._split
        self._values += later._values
        self._flags += later._flags
        for fields, keys in self._sets.items():
            keys += later._sets[fields]
        for name, column in self._numbers.items():
            column += later._numbers[name]

    @property
    def outcomes(self) -> Ints:
        return np.frombuffer(self._outcomes, np.int8)

    @property
    def split(self) -> NDArray[np.bool_]:
        """Whether a record's valid votes differ."""
        return np.frombuffer(self._split, np.bool_)

    def number(self, name: str, rows: Ints) -> Floats:
        if name in self._numbers:
            return np.frombuffer(self._numbers[name])[rows]
        values, flags = np.frombuffer(self._values)[rows], np.frombuffer(self._flags, np.int8)[rows]
        if name.startswith(FROM):
            return np.where(np.isnan(values), np.nan, values >= float(name.removeprefix(FROM)))
        if name == "flag":
            return np.where(flags < 0, np.nan, flags)
        return values if name == "value" else np.where(flags == 1, values, np.nan)

    def scored(self, rows: Ints, metric: Metric | None = None) -> NDArray[np.bool_]:
        """Which rows have a score. For an official metric, a record whose reply is unreadable has one too."""
        if metric and metric.official:
            return ~np.isnan(self.number(UNREADABLE, rows))
        return np.isin(self.outcomes[rows], (OK, FALLBACK))

    def lost(self, rows: Ints, metric: Metric) -> NDArray[np.bool_]:
        """Which rows should count in a metric, and cannot. For an official one, those that lack any reply."""
        lost: NDArray[np.bool_] = (self.outcomes[rows] != SKIPPED) & ~self.scored(rows, metric)
        return lost

    def keys(self, fields: tuple[str, ...], rows: Ints) -> Ints:
        """For the fields of a metric's `within` or `sum_over`: a number for their values, or -1 if one is blank."""
        return np.frombuffer(self._sets[fields], np.int64)[rows]

    def systems(self, rows: Ints) -> Ints:
        """Tells the systems apart, whose records are never in one set."""
        return self.keys(_SYSTEM, rows)

    def counts(self, rows: Ints) -> Counts:
        ok, failed, skipped, fallback = map(int, np.bincount(self.outcomes[rows], minlength=4))
        return {"n": ok + fallback, "failed": failed, "skipped": skipped, "fallback": fallback}


class Table:
    """Filled with the lines of `results.jsonl`. It keeps `fields` to group by, and one field to cluster by."""

    def __init__(
        self,
        measures: Sequence[Measure],
        fields: Sequence[str],
        cluster: str | None,
        key: Callable[[ResultRow], str] | None = None,
    ) -> None:
        """`key` gives the text by which records are paired, if they are to be."""
        self._key, self._keys = key, array("q")
        self.columns = [Columns(measure) for measure in measures]
        self.size = 0
        self.orders: dict[str, Sequence[str]] = {}
        """For a field, the order in which the user wants its values."""
        self.cluster_field = cluster
        self._clusters = array("q")
        self._labels: dict[str, dict[str, int]] = {name: {} for name in fields}
        self._codes = {name: array("i") for name in fields}

    def add(self, result: ResultRow) -> None:
        self.size += 1
        for columns in self.columns:
            columns.add(result)
        for name, labels in self._labels.items():
            self._codes[name].append(labels.setdefault(field_text(result, name), len(labels)))
        if self._key:
            self._keys.append(hashed(self._key(result)))
        if self.cluster_field:
            text = field_text(result, self.cluster_field)
            self._clusters.append(hashed(text) if text else -self.size)  # a blank is a cluster of its own

    def extend(self, later: Table) -> None:
        """As if the rows of a table of the same shape had been added to this one."""
        for columns, more in zip(self.columns, later.columns, strict=True):
            columns.extend(more)
        for name, labels in self._labels.items():
            codes = [labels.setdefault(label, len(labels)) for label in later._labels[name]]
            self._codes[name].extend(codes[code] for code in later._codes[name])
        self._keys += later._keys
        self._clusters.extend(key if key >= 0 else key - self.size for key in later._clusters)
        self.size += later.size

    @property
    def everything(self) -> Ints:
        return np.arange(self.size, dtype=np.int32)

    def labels(self, name: str) -> list[str]:
        """The field's values, in the order of their codes."""
        return list(self._labels[name])

    def codes(self, name: str, rows: Ints) -> Ints:
        return np.frombuffer(self._codes[name], np.int32)[rows]

    def keys(self, rows: Ints) -> Ints:
        return np.frombuffer(self._keys, np.int64)[rows]

    def extend_keys(self, name: str) -> None:
        """Makes one of the kept fields a part of each record's key."""
        pairs = np.column_stack([self.keys(self.everything), self.codes(name, self.everything)])
        self._keys = array("q", np.unique(pairs, axis=0, return_inverse=True)[1].astype(np.int64).tobytes())

    def clusters(self, rows: Ints) -> Ints | None:
        """Cluster numbers from 0, or None where no two of these rows share a cluster."""
        if not self.cluster_field:
            return None
        found = np.frombuffer(self._clusters, np.int64)[rows]
        if np.count_nonzero(found > 0) < 2:
            return None
        distinct, numbers = np.unique(found, return_inverse=True)
        return numbers if len(distinct) < len(rows) else None

    def cells(self, by: Sequence[str], rows: Ints | None = None) -> Iterator[tuple[dict[str, str], Ints]]:
        """Each combination of these fields that occurs, in natural order, with its row numbers."""
        rows = self.everything if rows is None else rows
        if not by:
            yield {}, rows
            return
        name, labels = by[0], self.labels(by[0])
        codes = self.codes(name, rows)
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        parts: dict[str, list[Ints]] = {}
        for code, part in zip(present, np.split(order, starts[1:]), strict=False):
            for label in members(labels[code]):
                parts.setdefault(label, []).append(part)
        for label in in_order(parts, self.orders.get(name, ())):
            for group, inner in self.cells(by[1:], rows[np.sort(np.concatenate(parts[label]))]):
                yield {name: label, **group}, inner

    def groups(self, by: Sequence[str], rows: Ints | None = None) -> Iterator[tuple[dict[str, str], Ints]]:
        """The whole, then each cell."""
        yield from self.cells((), rows)
        if by:
            yield from self.cells(by, rows)
