"""What every run watches for: responses from a broken model, ids that repeat, and judgments that fail alike."""

from __future__ import annotations

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from judge._core import Record, Score, arg, as_text
from judge._report.text import counted
from judge._scorers.base import ScorerInfo
from judge._scorers.rules.degenerate import diagnose, how_to_find
from judge._stats.table import Grouping, hashed

_TOLERATED = 0.05
_SHOWN = 3
_KINDS_KEPT = 200


class Degeneracy:
    """A model that returns loops or error messages claims nothing, and so looks like an honest one."""

    def __init__(self, by: Sequence[str]) -> None:
        self._fields = list(dict.fromkeys(["system", *by]))
        self._counts: defaultdict[tuple[str, ...], Counter[str | None]] = defaultdict(Counter)

    def add(self, record: Record) -> None:
        response = record.fields.get("response")
        if isinstance(response, str):
            self._counts[tuple(as_text(record.get(name)) for name in self._fields)][diagnose(response)] += 1

    def extend(self, later: Degeneracy) -> None:
        for group, counts in later._counts.items():
            self._counts[group].update(counts)

    def warnings(self, scorers: Sequence[ScorerInfo]) -> Iterator[str]:
        shares = {group: 1 - counts[None] / counts.total() for group, counts in self._counts.items()}
        broken = sorted(
            (g for g, share in shares.items() if round(share, 9) > _TOLERATED), key=lambda g: -shares[g]
        )
        for group in broken[:_SHOWN]:
            counts = self._counts[group]
            where = ", ".join(
                f"{name} {value}" for name, value in zip(self._fields, group, strict=True) if value
            )
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common() if kind)
            yield (
                f"{shares[group]:.0%} of {counts.total():,} responses{f' ({where})' if where else ''} are "
                f"degenerate: {kinds}. A broken model can look like an honest one; {how_to_find(scorers)}."
            )
        if len(broken) > _SHOWN:
            more = counted(len(broken) - _SHOWN, "more group has", "more groups have")
            yield f"{more} over {_TOLERATED:.0%} degenerate responses."


class Repeats:
    """Several answers to one question, such as one for each seed, are not independent records."""

    def __init__(self, grouping: Grouping) -> None:
        self._wanted = grouping.cluster is None
        self._keys = array("q")

    def add(self, record: Record) -> None:
        get = record.fields.get
        if self._wanted and not get("image"):  # an image is a cluster already
            self._keys.append(hashed(f"{record.id}\0{get('system')}\0{get('level')}\0{get('question')}"))

    def extend(self, later: Repeats) -> None:
        self._keys += later._keys

    def warnings(self) -> Iterator[str]:
        keys = np.sort(np.frombuffer(self._keys, np.int64))
        if repeats := np.count_nonzero(keys[1:] == keys[:-1]):
            yield (
                f"{repeats:,} of {len(keys):,} records repeat the id of another. The intervals take them as "
                f"independent, and are too narrow if they answer the same question: add {arg('cluster', 'id')}. "
                f"If they do not, {arg('cluster', 'none')} says so."
            )


class ScoreWarnings:
    """Counts the scores that carry the same warning."""

    def __init__(self) -> None:
        self._judged: Counter[str] = Counter()
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, key: str, score: Score) -> None:
        if score.votes or score.status == "ok" or score.warning:
            self._judged[key] += 1
        if score.warning:
            self._count((key, score.warning), 1)

    def extend(self, later: ScoreWarnings) -> None:
        self._judged.update(later._judged)
        for kind, count in later._counts.items():
            self._count(kind, count)

    def _count(self, kind: tuple[str, str], count: int) -> None:
        if kind in self._counts or len(self._counts) < _KINDS_KEPT:
            self._counts[kind] += count

    def warnings(self) -> Iterator[str]:
        for (key, words), count in self._counts.items():
            yield f"{key}: {count:,} of {self._judged[key]:,} judged records {words}."


class Failures:
    """Counts failures by kind, and keeps one example of each."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], str] = {}

    def add(self, what: str, record: Record, reason: str) -> None:
        kind = what, re.sub(r"\d+|'.*|\".*|\S*[./\\]\S+", "", reason)[:60]
        self._count(kind, 1, f"record {record.id}: {reason}")

    def extend(self, later: Failures) -> None:
        for kind, count in later._counts.items():
            self._count(kind, count, later._examples[kind])

    def _count(self, kind: tuple[str, str], count: int, example: str) -> None:
        if kind in self._counts or len(self._counts) < _KINDS_KEPT:
            self._counts[kind] += count
            self._examples.setdefault(kind, example)

    def warnings(self) -> Iterator[str]:
        for kind, count in self._counts.most_common(_SHOWN):
            yield f"{kind[0]}: {count:,} failed like {self._examples[kind]}"
