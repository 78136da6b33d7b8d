"""Takes each record's scores into a run folder, and watches for broken responses and for failures that are alike.

A live run and a replay both end here.
"""

from __future__ import annotations

import platform
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Generic, TypeVar

from judge._core import Measure, Record, Score, as_text, log
from judge._core.text import counted
from judge._json import Json, dumps, pretty
from judge._render.page.report import page
from judge._render.summary import SummaryTables
from judge._runs import FORMAT, RunWriter, result_of
from judge._runs.reader import UnpublishedRun
from judge._runs.spec import Grouping, RunSpec
from judge._runs.writer import Lines
from judge._scorers.base import ScorerInfo
from judge._scorers.rules.degenerate import diagnose, how_to_find
from judge._scorers.suite import Scored
from judge._scores.runs import Runs
from judge._scores.scores import Scores
from judge._scores.summary import Summary
from judge._version import __version__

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


W = TypeVar("W", Lines, RunWriter)


class _Tally(Generic[W]):
    """Writes each record, and keeps what the figures and the warnings need of it."""

    def __init__(self, measures: Sequence[Measure], grouping: Grouping, writer: W) -> None:
        self._writer: W = writer
        self._scores = Scores(measures, grouping)
        self._failures, self._warnings = Failures(), ScoreWarnings()
        self._degeneracy = Degeneracy(grouping.by)

    def add(self, record: Record, scored: Scored) -> None:
        result = result_of(record, scored.scores)
        self._writer.add(result, scored.replies)
        self._scores.add(result)
        self._degeneracy.add(record)
        for key, score in scored.scores.items():
            self._warnings.add(key, score)
            if score.status == "failed":
                self._failures.add(key, record, score.reason or "")


def _new_part(measures: Sequence[Measure], grouping: Grouping, before: int) -> _Tally[Lines]:
    return _Tally(measures, grouping, Lines(before))


class RunRecorder(_Tally[RunWriter]):
    def __init__(self, spec: RunSpec, writer: RunWriter, warnings: Sequence[str]) -> None:
        """`warnings` are those that the user has heard before the run."""
        super().__init__(spec.measures, spec.grouping, writer)
        self._spec, self._earlier_warnings = spec, warnings
        self._started, self._clock = datetime.now(UTC), time.monotonic()

    @property
    def new_part(self) -> Callable[[int], _Tally[Lines]]:
        """Makes what records a block on another machine, given how many records come before it."""
        return partial(_new_part, self._spec.measures, self._spec.grouping)

    def extend(self, part: _Tally[Lines]) -> None:
        """Adds the next block."""
        self._writer.extend(part._writer)
        self._scores.extend(part._scores)
        self._failures.extend(part._failures)
        self._warnings.extend(part._warnings)
        self._degeneracy.extend(part._degeneracy)

    def finish(self, facts: Json) -> None:
        """Writes the folder. `facts` go into `run.json`: inputs, cost and the like."""
        spec, scores, writer = self._spec, self._scores, self._writer
        warnings = [*self._warnings.warnings(), *self._degeneracy.warnings(spec.scorers)]
        for text in (*warnings, *self._failures.warnings()):
            log.warning("%s", text)
        served, intervals = writer.served.notes(), scores.method()
        figures = Summary.of(scores, spec.signature(served, intervals))
        manifest = {
            "format": FORMAT,
            "versions": {"judge": __version__, "python": platform.python_version()},
            "signature": figures.signature,
            "records": writer.count,
            "systems": max(1, len(scores.labels("system"))),
            "results_sha256": writer.results_sha256,
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 2),
            "warnings": [*self._earlier_warnings, *warnings],
            "findings": figures.findings,
            "served": served,
            "method": intervals,
            **({"pooling": figures.pooling} if figures.pooling else {}),
            **facts,
            **spec.to_json(),
        }
        summary = b'{"rows": [\n' + b",\n".join(map(dumps, figures.rows)) + b"\n]}\n"
        scores.stored_as(Runs({"this run": UnpublishedRun(writer, pretty(manifest))}))
        writer.finish(
            pretty(manifest), summary, page(SummaryTables(figures), scores).encode("utf-8", "replace")
        )
