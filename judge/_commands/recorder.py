"""Takes each record's scores into a run folder. A live run and a replay both end here."""

from __future__ import annotations

import platform
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Generic, TypeVar, cast

from judge._commands.health import Degeneracy, Failures, ScoreWarnings
from judge._core import Measure, Record, log
from judge._core.rows import Manifest
from judge._json import Json, dumps, pretty
from judge._render.page import page
from judge._render.summary import SummaryTables
from judge._runs import FORMAT, RunWriter, result_of
from judge._runs.spec import Grouping, RunSpec
from judge._runs.writer import Lines
from judge._scorers.suite import Scored
from judge._scores.scores import Scores
from judge._scores.summary import Summary
from judge._version import __version__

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
        report = page(SummaryTables(figures), scores, writer.lines(), cast(Manifest, manifest), writer.folder)
        writer.finish(pretty(manifest), summary, report.encode("utf-8", "replace"))
