"""What every run watches for: responses from a broken model, and judgments that fail alike."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from judge._core import Record, Score, as_text
from judge._core.text import counted
from judge._scorers.base import ScorerInfo
from judge._scorers.rules.degenerate import diagnose, how_to_find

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
