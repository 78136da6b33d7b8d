"""`judge replay`: computes a run again from its folder alone, and says whether the bytes match."""

import contextlib
import itertools
import logging
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from judge._commands.checking import checked, listed
from judge._commands.finished_run import Destination, Run, RunLike, stored_run
from judge._commands.recorder import RunRecorder
from judge._commands.replay.anonymous import Mask
from judge._commands.waiting import wait_for
from judge._core import InputError, Record, Reply, Score, arg, log, suggest
from judge._core.errors import printable
from judge._core.rows import Manifest, ResultRow, Row
from judge._core.score import score_of
from judge._core.text import counted, interval
from judge._engine.attempts import Attempts
from judge._engine.config import ClientConfig
from judge._engine.engine import Engine
from judge._engine.progress import Progress
from judge._models.config import JudgeConfig
from judge._options import ReplayOptions
from judge._records.moving import relative
from judge._rubric import RubricFiles
from judge._runs import RunWriter, StoredRun
from judge._runs.reader import record_of
from judge._runs.spec import RunSpec
from judge._runs.writer import RESULTS, SUMMARY
from judge._scorers.base import Scorer, ScorerInfo, Setup
from judge._scorers.context import Context
from judge._scorers.registry import build
from judge._scorers.suite import Scored, Suite
from judge._version import __version__

_KEPT = ("selection", "endpoints", "dialects")


@dataclass
class _Absent:
    """Stands for a user's own scorer, or for another revision of one of ours.

    Its stored scores are handed to the suite, so it is asked for no other.
    """

    info: ScorerInfo

    async def score(self, record: Record, context: Context) -> Score:
        return Score.failed("its line in results.jsonl is damaged")


def suite_for(spec: RunSpec, rubrics: list[Any]) -> Suite:
    """The run's scorers. `rubrics` are those of the user's own that are to be computed again."""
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
            built = build(info.ref, Setup(spec.judges, spec.files, others))
            scorers.append(built if built.info.revision == info.revision else _Absent(info))
    return Suite(scorers, spec.allowed)


def carried_over(suite: Suite) -> list[ScorerInfo]:
    return [scorer.info for scorer in suite.scorers if isinstance(scorer, _Absent)]


class _Item(NamedTuple):
    record: Record
    result: ResultRow
    replies: Mapping[str, Reply]


def _items(stored: StoredRun) -> Iterator[_Item]:
    return (_Item(record_of(result), result, replies) for result, replies in stored.with_replies())


async def _score(suite: Suite, item: _Item, find: Callable[[str], Reply | None] | None = None) -> Scored:
    absent = [key for info in carried_over(suite) for key in info.keys]
    scores = {key: score for key in absent if (score := score_of(item.result["scores"].get(key)))}
    known = Scored(scores, list(item.replies.values())) if absent else None
    stored = find or item.replies.get
    return await suite.score(item.record, Attempts(lambda _, key: stored(key)), known)


async def _write(
    items: Callable[[], Iterable[_Item]],
    work: Callable[[_Item], Awaitable[Scored]],
    recorder: RunRecorder,
    manifest: Manifest,
    inputs: list[Any],
) -> None:
    async with Engine(JudgeConfig(), ClientConfig(offline=True, concurrency=1)) as engine:
        progress = Progress("Replaying", manifest["records"])
        await engine.map(items, work, lambda item, scored: recorder.add(item.record, scored), progress)
    kept = {key: value for key, value in manifest.items() if key in _KEPT}
    recorder.finish({"inputs": inputs, **kept, "replay_of": manifest["signature"]})


async def write_again(stored: StoredRun, spec: RunSpec, suite: Suite, folder: Path) -> str:
    """Gives the digest of the new results."""
    manifest, writer = stored.manifest, RunWriter(folder)
    inputs = [
        each
        if each["folder"] == "."
        else {**each, "folder": relative(stored.folder / each["folder"], folder)}
        for each in manifest["inputs"]
    ]
    with writer.writing():
        warnings = suite.fit(stored)
        recorder = RunRecorder(replace(spec, scorers=suite.infos), writer, warnings)
        await _write(lambda: _items(stored), lambda item: _score(suite, item), recorder, manifest, inputs)
    return writer.results_sha256


class _Masked(StoredRun):
    """A run as it reads through a mask. Its replies are not masked."""

    def __init__(self, stored: StoredRun, mask: Mask) -> None:
        super().__init__(stored.folder)
        self.manifest, self._mask = mask.manifest(), mask

    def unchecked_results(self) -> Iterator[ResultRow]:
        return map(self._mask.result, super().unchecked_results())


async def write_masked(stored: StoredRun, mask: Mask, folder: Path) -> None:
    """Writes the run as it would be without the paths and hosts in it.

    A request's key covers its model's name and its prompt, and either may have held a path. So each record is
    scored twice, and the masked requests take the replies of the original ones, in the order of asking.
    """
    masked = _Masked(stored, mask)
    spec = RunSpec.of(masked)
    original, suite = suite_for(RunSpec.of(stored), []), suite_for(spec, [])
    original.fit(stored)

    def items() -> Iterator[_Item]:
        return (item._replace(record=record_of(mask.result(item.result))) for item in _items(stored))

    async def work(item: _Item) -> Scored:
        asked: dict[str, None] = {}

        def note(key: str) -> Reply | None:
            asked[_digest(key)] = None
            return item.replies.get(key)

        await _score(original, item._replace(record=record_of(item.result)), note)
        unmatched, digests = iter(asked), dict[str, str]()

        def find(key: str) -> Reply | None:
            if (digest := _digest(key)) not in digests:
                digests[digest] = next(unmatched, "")
            reply = item.replies.get(digests[digest] + key.removeprefix(digest))
            return mask.reply(reply, key) if reply else None

        others = {
            key: mask.reply(reply, key) for key, reply in item.replies.items() if _digest(key) not in asked
        }
        return await _score(suite, _Item(item.record, mask.result(item.result), others), find)

    writer = RunWriter(folder)
    with writer.writing():
        warnings = suite.fit(masked)
        recorder = RunRecorder(replace(spec, scorers=suite.infos), writer, warnings)
        await _write(items, work, recorder, masked.manifest, masked.manifest["inputs"])


def _digest(key: str) -> str:
    return key.partition("/")[0]


_SHOWN = 3
_FIGURE = ("value", "n", "failed", "skipped")
"""The keys of a summary row that do not depend on how its interval is made."""


@dataclass(frozen=True, repr=False)
class Replay:
    """What a replay found.

    Attributes:
        run: The run as it was computed again.
        differences: A line for each file that differs from the original's.
        carried_over: The user's own scorers that were not given, and whose scores were taken as stored.
        revised: The measures that have changed since the run, and whose scores were taken as stored too.
        corrections: For a run of an earlier version: the first few figures that this version gives otherwise.
    """

    run: Run
    differences: list[str]
    carried_over: list[str]
    corrections: list[str] = field(default_factory=list)
    revised: list[str] = field(default_factory=list)
    _is_restated: bool = False

    @property
    def matches(self) -> bool:
        """True if `results.jsonl` and `summary.json` are the same, byte for byte.

        For a run of an earlier version, the summary need only have the same figures and counts.
        """
        return not self.differences

    def __repr__(self) -> str:
        said = "The replay matches: results.jsonl and summary.json are the same, byte for byte."
        if self._is_restated:
            said = "The replay matches: its scores and figures are the same. CHANGELOG.md explains the rest."
        if self.differences:
            said = f"The replay differs: {'; '.join(self.differences)}."
        if self.corrections:
            said += "\nA method was corrected after this run was made, as CHANGELOG.md says:"
            said += "".join(f"\n- {line}" for line in self.corrections)
            said += "\nThe run's own figures are unchanged in its summary.json and report.html."
        if self.carried_over:
            said += (
                f"\nThe scores of {', '.join(self.carried_over)} were taken as stored, since a run folder never "
                f"runs code. To compute them again too, add {arg('rubrics', 'FILE.py:NAME')}."
            )
        if self.revised:
            said += (
                f"\nThe scores of {', '.join(self.revised)} were taken as stored, since this version of judge "
                "computes them otherwise. CHANGELOG.md says what changed."
            )
        return f"{self.run!r}\n{printable(said, lines=True)}"


@checked
def replay(run: RunLike, **options: Unpack[ReplayOptions]) -> Replay:
    """Computes a run again from its folder, with no key, network, cache, input file or image.

    Args:
        run: A `Run`, or its folder.
    """
    output, anonymous = options.get("output"), options.get("anonymous")
    stored, copy = stored_run(run), Path(output).expanduser() if anonymous and output else None
    if anonymous and (copy is None or (copy.exists() and (not copy.is_dir() or any(copy.iterdir())))):
        raise InputError(
            f"{arg('anonymous')} writes a copy. Name a new or empty folder with {arg('output')}."
        )
    destination = Destination(None if copy else output)
    with destination.writing() as folder:
        if folder.resolve() == stored.folder.resolve():
            raise InputError(
                f"{arg('output', output)} is the run itself, which a replay is checked against. Name a new folder."
            )
        spec = RunSpec.of(stored)
        suite = suite_for(spec, listed(options.get("rubrics")))
        digest = wait_for(write_again(stored, spec, suite, folder))
    again = StoredRun(folder)
    differences = [found for name in (RESULTS, SUMMARY) if (found := _difference(stored, again, name))]
    corrections, is_restated = [], False
    is_earlier = stored.manifest["versions"]["judge"] != __version__
    if differences and is_earlier and stored.sha256(RESULTS) == stored.manifest["results_sha256"]:
        corrections = _moved(stored.summary(), again.summary())
        if digest == stored.manifest["results_sha256"] and _figures(stored, *_FIGURE) == _figures(
            again, *_FIGURE
        ):
            differences, is_restated = [], True
    if not differences and digest != stored.manifest["results_sha256"]:
        differences.append(f"{RESULTS} was changed after the run: run.json has another digest for it")
    replayed = destination.run()
    if copy and differences and not corrections:
        log.warning("No copy was made, since it would pass for a run that matches.")
    elif copy:
        _anonymous_copy(again, Mask(again, {reply.host for _, reply in stored.replies() if reply.host}), copy)
        replayed = Run(copy)
    own = [info.name for info in carried_over(suite) if info.is_users_code]
    revised = [info.name for info in carried_over(suite) if not info.is_users_code]
    return Replay(replayed, differences, own, corrections, revised, is_restated)


def _moved(before: Sequence[Row], after: Sequence[Row]) -> list[str]:
    """A line for each of the first few figures that read otherwise now."""

    def name(row: Row) -> str:
        return f"{row['rubric']} {row['metric']}" + (
            f" ({', '.join(row['group'].values())})" if row["group"] else ""
        )

    earlier = {name(row): interval(row, 3) for row in before}
    now = {name(row): interval(row, 3) for row in after}
    moved = [
        f"{key} was {earlier[key]}, and is {text}."
        for key, text in now.items()
        if earlier.get(key, text) != text
    ]
    return moved[:_SHOWN] + [f"{counted(len(moved) - _SHOWN, 'more figure')} moved."] * (len(moved) > _SHOWN)


def _anonymous_copy(again: StoredRun, mask: Mask, folder: Path) -> None:
    """Raises InputError, and leaves nothing, unless the copy has the same figures."""
    with tempfile.TemporaryDirectory(prefix="judge-") as scratch:
        draft = Path(scratch)
        with _without_warnings():
            wait_for(write_masked(again, mask, draft))
        if _figures(StoredRun(draft), *_FIGURE) != _figures(again, *_FIGURE):
            raise InputError(
                f"{arg('anonymous')}: the run's figures depend on its paths, so no copy was made. Run it again "
                "with relative paths; its replies are cached."
            )
        if _figures(StoredRun(draft), "low", "high") != _figures(again, "low", "high"):
            log.warning(
                "Some intervals moved in the copy, since the bootstrap draws clusters by their names."
            )
        Run(draft).save(folder)
    for leftover in mask.leftovers(folder):
        log.warning("%s. It is part of a text, which the copy leaves as it is.", leftover)


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """The replay has just given the same ones."""

    def is_note(record: logging.LogRecord) -> bool:
        return record.levelno < logging.WARNING

    log.addFilter(is_note)
    try:
        yield
    finally:
        log.removeFilter(is_note)


def _figures(run: StoredRun, *keys: str) -> Counter[tuple[str, ...]]:
    """Whatever their groups are called, and whatever their order."""
    rows: list[Row] = list(run.summary())
    return Counter(tuple(f"{row[key] or 0:.9g}" for key in keys) for row in rows)


def _difference(stored: StoredRun, again: StoredRun, name: str) -> str | None:
    if stored.sha256(name) == again.sha256(name):
        return None
    pairs = itertools.zip_longest(stored.lines(name), again.lines(name), fillvalue=b"")
    lines = [number for number, (a, b) in enumerate(pairs, 1) if a.rstrip(b"\r\n") != b.rstrip(b"\r\n")]
    return f"{name} differs in {len(lines):,} line(s), first in line {lines[0]}" if lines else None
