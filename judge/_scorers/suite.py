"""A run's scorers, applied to one record at a time."""

from __future__ import annotations

from collections.abc import Awaitable, Collection, Iterable, Sequence
from dataclasses import dataclass

from judge._core import Deferred, InputError, Record, RecordError, Reply, Score, as_list
from judge._json import Json
from judge._options import ERROR_MESSAGES, UNSEEN_EVIDENCE
from judge._records import Dataset
from judge._records.join import UNJOINED
from judge._scorers.base import Brings, Fits, Prepares, Scorer, ScorerInfo
from judge._scorers.context import Asker, Context, together
from judge._scorers.rules.control import is_control, refuse_unclear_controls
from judge._scorers.rules.degenerate import is_error_message

PENDING = Score.failed("its request was only noted")
"""Stands for a score whose requests wait, in a dry run or for a batch."""
_ERROR = Score.skipped(f"the response is an error message; if it is an answer, add --allow {ERROR_MESSAGES}")


@dataclass(slots=True)
class Scored:
    """One record's scores, and every reply behind them."""

    scores: dict[str, Score]
    replies: list[Reply]

    @property
    def failed(self) -> bool:
        return any(score.status == "failed" for score in self.scores.values())


class Suite:
    """It is the one place that keeps from a scorer what cannot be judged.

    Args:
        scorers: Those that work from the others' scores come last.
        allowed: The rules that the user has loosened.
    """

    def __init__(self, scorers: Sequence[Scorer], allowed: Collection[str] = ()) -> None:
        self.scorers, self.allowed = list(scorers), tuple(allowed)
        fails_errors = ERROR_MESSAGES not in allowed and not all(info.reads_errors for info in self.infos)
        self._answers = ["response", *self.read & {"baseline"}] if fails_errors else []
        self.keys = [key for info in self.infos for key in info.keys]
        stages = ([(s, s.info.keys) for s in scorers if s.info.after == after] for after in (False, True))
        self._stages = [stage for stage in stages if stage]
        if not any(info.asks_judge or info.model or info.is_users_code for info in self.infos):
            self._stages[:1] = [[each] for stage in self._stages[:1] for each in stage]  # none needs a task

    @property
    def infos(self) -> list[ScorerInfo]:
        return [scorer.info for scorer in self.scorers]

    @property
    def shown(self) -> set[str]:
        """The fields that a model is shown if a record has them."""
        return {name for info in self.infos for name in info.shows}

    @property
    def read(self) -> set[str]:
        """Every field that a scorer reads."""
        return {name for info in self.infos for names in (*info.needs, info.uses) for name in names}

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
                f"{pairing.name} turns the records into pairs, so another measure would count some twice and some "
                "not at all. Give it a run of its own."
            )
        if dataset.has("control"):
            self.check_controls(dataset)
        wanted = {*named, *self.read}
        for scorer in self.scorers:
            if isinstance(scorer, Prepares):
                scorer.prepare(dataset, wanted)

    def check_controls(self, records: Iterable[Record]) -> None:
        """Raises InputError if it matters whether a record is a control, and that is unclear."""
        if any(info.skips_controls for info in self.infos):
            refuse_unclear_controls(records)

    def fit(self, records: Iterable[Record]) -> list[str]:
        """Lets each scorer see the whole input, and gives all that the user should know before the run."""
        warnings: list[str] = []
        for scorer in self.scorers:
            warnings += scorer.info.cautions
            if isinstance(scorer, Fits):
                warnings += scorer.fit(records)
        return warnings

    async def score(
        self,
        record: Record,
        asker: Asker,
        known: Scored | None = None,
        so_far: dict[str, Score] | None = None,
    ) -> Scored:
        """`known` holds scores that were made elsewhere, and are kept. `so_far` gets each as soon as it is made."""
        context = Context(asker)
        if known:
            context.scores |= known.scores
            context.keep(*known.replies)
        is_error = any(is_error_message(record, name) for name in self._answers)
        for stage in self._stages:
            left = [
                _scores(scorer, keys, record, context, is_error)
                for scorer, keys in stage
                if keys[0] not in context.scores
            ]
            for scores in await together(left if so_far is None else [_noted(each, so_far) for each in left]):
                context.scores |= scores
        return Scored({key: context.scores[key] for key in self.keys}, context.replies())


async def _noted(work: Awaitable[dict[str, Score]], so_far: dict[str, Score]) -> dict[str, Score]:
    so_far.update(scores := await work)
    return scores


async def _scores(
    scorer: Scorer, keys: list[str], record: Record, context: Context, is_error: bool
) -> dict[str, Score]:
    if scorer.info.skips_controls and is_control(record):
        return dict.fromkeys(keys, Score.skipped("a control: its target is there"))
    if is_error and not scorer.info.reads_errors:
        return dict.fromkeys(keys, _ERROR)
    if UNJOINED in record.fields and (
        lacking := scorer.info.shows.intersection(as_list(record.get(UNJOINED)))
    ):
        way_out = f"to judge it without, add --allow {UNSEEN_EVIDENCE}"
        return dict.fromkeys(keys, Score.failed(f"no joined row gives it a `{min(lacking)}`; {way_out}"))
    if scorer.info.after and any(score is PENDING for score in context.scores.values()):
        return dict.fromkeys(keys, PENDING)
    try:
        outcome = await scorer.score(record, context)
    except RecordError as error:
        outcome = Score.failed(str(error))
    except Deferred:
        outcome = PENDING
    return dict.fromkeys(keys, outcome) if isinstance(outcome, Score) else dict(outcome)
