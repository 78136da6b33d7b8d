"""A run's scorers, applied to one record at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from judge._core import Deferred, InputError, Record, RecordError, Reply, Score
from judge._json import Json
from judge._records import Dataset
from judge._scorers.base import Brings, Fits, Prepares, Scorer, ScorerInfo
from judge._scorers.context import Asker, Context, together
from judge._scorers.rules.control import is_control, warn_of_unclear_controls

PENDING = Score.failed("its request was only noted")
"""Stands for a score whose requests wait, in a dry run or for a batch."""


@dataclass(slots=True)
class Scored:
    """One record's scores, and every reply behind them."""

    scores: dict[str, Score]
    replies: list[Reply]

    @property
    def failed(self) -> bool:
        return any(score.status == "failed" for score in self.scores.values())


class Suite:
    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self.scorers = list(scorers)
        self._keys = [key for info in self.infos for key in info.keys]
        stages = ([(s, s.info.keys) for s in scorers if s.info.after == after] for after in (False, True))
        self._stages = [stage for stage in stages if stage]

    @property
    def infos(self) -> list[ScorerInfo]:
        return [scorer.info for scorer in self.scorers]

    def own_records(self) -> list[Json]:
        """The records that a scorer brings, for a run without input. Raises InputError if none does."""
        for scorer in self.scorers:
            if isinstance(scorer, Brings) and (records := scorer.own_records()):
                return records
        raise InputError("There are no records to read. Name the INPUT file that holds them.")

    def prepare(self, dataset: Dataset, named: Iterable[str]) -> None:
        """Lets scorers complete the input. `named` are the fields that the user has asked for."""
        first = [info for info in self.infos if not info.after]
        if len(first) > 1 and (pairing := next((info for info in first if info.makes_pairs), None)):
            raise InputError(
                f"{pairing.name} turns the records into pairs, so another rubric would count some twice and some "
                "not at all. Give it a run of its own."
            )
        if any(info.skips_controls for info in self.infos) and dataset.has("control"):
            warn_of_unclear_controls(dataset)
        wanted = {*named}
        for info in self.infos:
            wanted.update(*info.needs, info.uses)
        for scorer in self.scorers:
            if isinstance(scorer, Prepares):
                scorer.prepare(dataset, wanted)

    def fit(self, records: Iterable[Record]) -> list[str]:
        """Lets each scorer see the whole input, and gives all that the user should know before the run."""
        warnings: list[str] = []
        for scorer in self.scorers:
            warnings += scorer.info.cautions
            if isinstance(scorer, Fits):
                warnings += scorer.fit(records)
        return warnings

    async def score(self, record: Record, asker: Asker, known: Scored | None = None) -> Scored:
        """`known` holds scores that were made elsewhere, and are kept."""
        context = Context(asker)
        if known:
            context.scores |= known.scores
            context.keep(*known.replies)
        for stage in self._stages:
            left = [
                _scores(scorer, keys, record, context)
                for scorer, keys in stage
                if keys[0] not in context.scores
            ]
            for scores in await together(left):
                context.scores |= scores
        return Scored({key: context.scores[key] for key in self._keys}, context.replies())


async def _scores(scorer: Scorer, keys: list[str], record: Record, context: Context) -> dict[str, Score]:
    if scorer.info.skips_controls and is_control(record):
        return dict.fromkeys(keys, Score.skipped("a control: its target is there"))
    if scorer.info.after and any(score is PENDING for score in context.scores.values()):
        return dict.fromkeys(keys, PENDING)
    try:
        outcome = await scorer.score(record, context)
    except RecordError as error:
        outcome = Score.failed(str(error))
    except Deferred:
        outcome = PENDING
    return dict.fromkeys(keys, outcome) if isinstance(outcome, Score) else dict(outcome)
