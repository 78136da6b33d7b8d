"""Scores a stored run's records again, from its own replies."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from judge._commands.recorder import RunRecorder
from judge._commands.replay.anonymous import Mask
from judge._core import InputError, Record, Reply, Score, suggest
from judge._core.rows import Manifest, ResultRow
from judge._core.score import score_of
from judge._engine.attempts import Attempts
from judge._engine.config import ClientConfig
from judge._engine.engine import Engine
from judge._engine.progress import Progress
from judge._models.config import JudgeConfig
from judge._records.moving import relative
from judge._rubric import RubricFiles
from judge._runs import RunWriter, StoredRun
from judge._runs.reader import record_of
from judge._runs.spec import RunSpec
from judge._scorers.base import Scorer, ScorerInfo, Setup
from judge._scorers.context import Context
from judge._scorers.registry import build
from judge._scorers.suite import Scored, Suite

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
