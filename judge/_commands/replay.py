"""`judge replay`: computes a run again from its folder alone, and says whether the bytes match."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from judge._commands.checking import Pathlike, checked, listed
from judge._commands.corrections import explained, reworded
from judge._commands.recorder import RunRecorder
from judge._commands.results import Destination, Run, RunLike, stored_run
from judge._commands.run import Rubrics
from judge._commands.waiting import wait_for
from judge._core import InputError, Record, Reply, Score, arg, suggest
from judge._core.rows import ResultRow
from judge._core.score import score_of
from judge._engine.attempts import Attempts
from judge._engine.config import ClientConfig
from judge._engine.engine import Engine
from judge._models.config import JudgeConfig
from judge._records.moving import relative
from judge._report.progress import Progress
from judge._report.text import printable
from judge._rubric import RubricFiles
from judge._runs import RunWriter, StoredRun
from judge._runs.reader import record_of
from judge._runs.spec import RunSpec
from judge._runs.writer import RESULTS, SUMMARY
from judge._scorers.base import Scorer, ScorerInfo, Setup
from judge._scorers.context import Context
from judge._scorers.registry import build
from judge._scorers.suite import Scored, Suite

_KEPT = ("selection", "endpoints", "dialects")


@dataclass(frozen=True, repr=False)
class Replay:
    """What a replay found.

    Attributes:
        run: The run as it was computed again.
        differences: A line for each file that differs from the original's.
        carried_over: The user's own scorers that were not given, and whose scores were taken as stored.
        corrections: Each later correction that changed a figure or a finding, and then some of those that moved.
    """

    run: Run
    differences: list[str]
    carried_over: list[str]
    corrections: list[str] = field(default_factory=list)

    @property
    def matches(self) -> bool:
        """True if `results.jsonl` and `summary.json` are the same, byte for byte."""
        return not self.differences

    def __repr__(self) -> str:
        said = "The replay matches: results.jsonl and summary.json are the same, byte for byte."
        if self.differences:
            said = f"The replay differs: {'; '.join(self.differences)}."
        if self.corrections:
            said += "\nA method was corrected after this run was made:"
            said += "".join(f"\n- {line}" for line in self.corrections)
            said += "\nThe run's own figures are unchanged in its summary.json and report.html."
        if self.carried_over:
            said += (
                f"\nThe scores of {', '.join(self.carried_over)} were taken as stored, since a run folder never "
                f"runs code. To compute them again too, add {arg('rubrics', 'FILE.py:NAME')}."
            )
        return f"{self.run!r}\n{printable(said, lines=True)}"


@checked
def replay(run: RunLike, *, output: Pathlike | None = None, rubrics: Rubrics | None = None) -> Replay:
    """Computes a run again from its folder, with no key, network, cache, input file or image.

    Args:
        run: A `Run`, or its folder.
        output: The folder to write. Without it, a temporary one is used.
        rubrics: Your own scorers that the run used, to compute their scores again too.
    """
    stored, destination = stored_run(run), Destination(output)
    with destination.writing() as folder:
        if folder.resolve() == stored.folder.resolve():
            raise InputError(
                f"{arg('output', output)} is the run itself, which a replay is checked against. Name a new folder."
            )
        spec = RunSpec.of(stored)
        suite = _suite(spec, listed(rubrics))
        digest = wait_for(_write(stored, spec, suite, folder))
    again = StoredRun(folder)
    differences = [found for name in (RESULTS, SUMMARY) if (found := _difference(stored, again, name))]
    corrections = []
    if stored.sha256(RESULTS) == stored.manifest["results_sha256"]:  # an edit is no correction
        corrections = explained(stored, again) if differences else reworded(stored, again)
    if not differences and digest != stored.manifest["results_sha256"]:
        differences.append(f"{RESULTS} was changed after the run: run.json has another digest for it")
    absent = [scorer.info.name for scorer in suite.scorers if isinstance(scorer, _Absent)]
    return Replay(destination.run(), differences, absent, corrections)


@dataclass
class _Absent:
    """Stands for a user's own scorer. Its stored scores are handed to the suite, so it is asked for no other."""

    info: ScorerInfo

    async def score(self, record: Record, context: Context) -> Score:
        return Score.failed("its line in results.jsonl is damaged")


def _suite(spec: RunSpec, rubrics: list[Any]) -> Suite:
    given = {
        scorer.info.name: scorer for scorer in (build(r, Setup(spec.judges, RubricFiles())) for r in rubrics)
    }
    own = [info.name for info in spec.scorers if info.is_users_code]
    for name in given:
        if name not in own:
            raise InputError(f"The run has no scorer of your own called `{name}`. {suggest(name, own)}")
    scorers: list[Scorer] = []
    for info in spec.scorers:
        if info.is_users_code:
            scorers.append(given.get(info.name) or _Absent(info))
        else:
            others = [scorer.info for scorer in scorers if not scorer.info.after]
            scorers.append(build(info.ref, Setup(spec.judges, spec.files, others)))
    return Suite(scorers)


async def _write(stored: StoredRun, spec: RunSpec, suite: Suite, folder: Path) -> str:
    """Gives the digest of the new results."""
    manifest, writer = stored.manifest, RunWriter(folder)
    absent = [key for scorer in suite.scorers if isinstance(scorer, _Absent) for key in scorer.info.keys]

    async def work(item: tuple[Record, ResultRow, Mapping[str, Reply]]) -> Scored:
        record, result, replies = item
        scores = {key: score for key in absent if (score := score_of(result["scores"].get(key)))}
        return await suite.score(
            record, Attempts(replies.get), Scored(scores, list(replies.values())) if absent else None
        )

    with writer.writing():
        warnings = suite.fit(stored)
        recorder = RunRecorder(replace(spec, scorers=suite.infos), writer, warnings)
        async with Engine(JudgeConfig(), ClientConfig(offline=True, concurrency=1)) as engine:
            await engine.map(
                lambda: ((record_of(result), result, replies) for result, replies in stored.with_replies()),
                work,
                lambda item, scored: recorder.add(item[0], scored),
                Progress("Replaying", manifest["records"]),
            )
        inputs = [
            {**each, "folder": relative(stored.folder / each["folder"], folder)}
            for each in manifest["inputs"]
        ]
        kept = {key: value for key, value in manifest.items() if key in _KEPT}
        recorder.finish({"inputs": inputs, **kept, "replay_of": manifest["signature"]})
    return writer.results_sha256


def _difference(stored: StoredRun, again: StoredRun, name: str) -> str | None:
    if stored.sha256(name) == again.sha256(name):
        return None
    pairs = itertools.zip_longest(stored.lines(name), again.lines(name), fillvalue=b"")
    lines = [number for number, (a, b) in enumerate(pairs, 1) if a.rstrip(b"\r\n") != b.rstrip(b"\r\n")]
    return f"{name} differs in {len(lines):,} line(s), first in line {lines[0]}" if lines else None
