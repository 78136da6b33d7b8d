"""How votes are collected, and how they become one score. Only counts matter, never the order of arrival."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from judge._core import Measure, Score, arg
from judge._core.rows import VoteRow
from judge._core.score import outcome_row
from judge._json import Json, dumps
from judge._models.config import JudgeConfig, Sampler
from judge._models.prices import TIER
from judge._models.spec import Kind
from judge._options import MOST_VOTES
from judge._rubric import ScorerRef
from judge._scorers.context import together

OPTIONS = ("votes", "share")


@dataclass(frozen=True, slots=True)
class Vote:
    """A valid vote has a number; an invalid one has a reason."""

    number: float | None
    flagged: bool | None = None
    reason: str | None = None
    row: VoteRow | None = None
    """As the results hold it."""


Cast = Callable[[Sampler, int], Awaitable[Sequence[Vote]]]
"""Gets one judge's vote of that number, on each criterion."""


def votes_and_share(ref: ScorerRef, judges: JudgeConfig, default: int = 1) -> tuple[int, float]:
    """How many votes each judge casts, and what share of them flags a record."""
    votes, share = ref.number("votes"), ref.number("share")
    if votes is not None and not (votes.is_integer() and 1 <= votes <= MOST_VOTES):
        raise ref.error(f"`votes` must be a whole number from 1 to {MOST_VOTES}.")
    if share is not None and not 0 <= share < 1:
        raise ref.error("`share` must be at least 0 and below 1, such as 0.5.")
    return int(votes or judges.votes or default), 0.5 if share is None else share


@dataclass(frozen=True)
class Voting:
    """Who votes on a record, and how often."""

    samplers: Sequence[Sampler]
    numbers: Sequence[int]
    """The numbers of each judge's votes, which tell them apart in the cache."""
    share: float = 0.5
    may_stop_early: bool = False

    @property
    def stops_early(self) -> bool:
        return self.may_stop_early and len(self.samplers) * len(self.numbers) > 1

    @property
    def panel(self) -> list[str]:
        """The judges that get figures of their own. After an early stop, a later one sees only disputes."""
        if len(self.samplers) < 2 or self.stops_early:
            return []
        return [sampler.model.label for sampler in self.samplers]

    def asks(self, kind: Kind) -> bool:
        """Whether a judge or the fallback is a model of this kind."""
        return any(each.model.kind == kind for own in self.samplers for each in (own, own.fallback) if each)

    def measures(self, measure: Measure) -> list[Measure]:
        return [measure, *(replace(measure, judge=label) for label in self.panel)]

    async def poll(self, cast: Cast) -> list[Score]:
        """A score for each criterion."""
        planned = [(sampler, number) for number in self.numbers for sampler in self.samplers]
        cast_so_far: list[Sequence[Vote]] = []
        while more := self._needed(cast_so_far, len(planned)):
            due = planned[len(cast_so_far) : len(cast_so_far) + more]
            cast_so_far += await together([cast(sampler, number) for sampler, number in due])
        return [self._score(votes, len(planned)) for votes in zip(*cast_so_far, strict=True)]

    def _needed(self, cast: list[Sequence[Vote]], planned: int) -> int:
        if not self.stops_early:
            return planned - len(cast)
        by_criterion = list(zip(*cast, strict=True)) or [()]
        return max(still_needed(votes, planned, self.share) for votes in by_criterion)

    def _score(self, votes: Sequence[Vote], planned: int) -> Score:
        score = combine(votes, planned, self.share)
        if panel := self.panel:
            # What the fallback answered in a judge's place is not that judge's.
            stand_in = Vote(None, reason="the fallback answered")
            own = [stand_in if vote.row and "fallback" in vote.row else vote for vote in votes]
            parts = (combine(own[n :: len(panel)], len(self.numbers), self.share) for n in range(len(panel)))
            score.details = {"judges": dict(zip(panel, map(outcome_row, parts), strict=True))}
        return score

    def cautions(self, name: str, asked_to_stop_early: bool) -> Iterator[str]:
        if len(self.numbers) > 1 and any(sampler.params.get("temperature") == 0 for sampler in self.samplers):
            yield (
                f"{name}: {len(self.numbers)} votes at temperature 0 mostly repeat one another. "
                "Use one vote, or a temperature above 0."
            )
        early = arg("early_stop", True)
        if self.stops_early:
            yield f"{name}: {early} keeps each flag and the rate, but means and vote shares are biased."
            if len(self.samplers) > 1:
                yield f"{name}: with {early}, a panel's judges get no figures of their own."
        elif asked_to_stop_early:
            yield f"{name}: {early} does nothing without a flag (threshold=) and several votes."

    def cite(self, judges: JudgeConfig, defaults: Json) -> str:
        """For the signature, which lists a model's own settings beside its name."""
        settings = {name: value for name, value in judges.settings(defaults).items() if name != TIER}
        listed = cite_settings({"votes": len(self.numbers), **settings})
        return f"{listed} early-stop" if self.stops_early else listed


def cite_settings(settings: Json) -> str:
    return " ".join(f"{k}={v if isinstance(v, str) else dumps(v).decode()}" for k, v in settings.items())


def combine(votes: Sequence[Vote], planned: int, share: float) -> Score:
    """After an early stop, there are fewer votes than were planned."""
    numbers = [vote.number for vote in votes if vote.number is not None]
    rows = [vote.row for vote in votes if vote.row]
    if 2 * len(numbers) <= planned:
        reason = next(vote.reason for vote in votes if vote.number is None) or ""
        if numbers:
            reason = f"only {len(numbers)} of {planned} votes are valid: {reason}"
        return Score("failed", reason=reason, votes=rows)
    flags = [vote.flagged for vote in votes if vote.flagged is not None]
    flag = _carries(sum(flags), len(flags), share) if flags else None
    return Score("ok", math.fsum(numbers) / len(numbers), flag, votes=rows)


def _carries(flagged: int, valid: int, share: float) -> bool:
    return flagged / valid > share


def still_needed(votes: Sequence[Vote], planned: int, share: float) -> int:
    """The fewest further votes that could settle the flag; 0 once the rest cannot change the outcome."""
    valid = sum(vote.number is not None for vote in votes)
    flagged = sum(bool(vote.flagged) for vote in votes)
    left = planned - len(votes)
    if 2 * (valid + left) <= planned:
        return 0
    for more in range(left):
        could_be_yes = _carries(flagged + more, valid + left, share)
        could_be_no = not _carries(flagged + left - more, valid + left, share)
        if 2 * (valid + more) > planned and (could_be_yes or could_be_no):
            return more
    return left
