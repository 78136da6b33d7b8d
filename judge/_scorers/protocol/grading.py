"""From the readings of a record's replies to its score: its value, and the numbers that its metrics sum."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from judge._core import Record, RecordError, Score, as_number
from judge._core.measure import UNREADABLE
from judge._core.rows import VoteRow
from judge._json import Json
from judge._rubric import Rubric
from judge._rubric.expression import Expression, known
from judge._scorers.judged.votes import Vote, combine
from judge._scorers.protocol import metrics
from judge._scorers.protocol.checklist import Criterion, share_earned
from judge._scorers.protocol.metrics import DROP, NONE, Metrics
from judge._scorers.protocol.pairs import BASELINE, RESPONSE, Side
from judge._scorers.protocol.replies import Reading
from judge._stats.intervals import steady

Part = Side | Criterion
"""What one request of a vote is about: the answer that is shown first, or an item of a checklist."""
Round = dict[Part, Reading]
"""One vote. A record that is no pair and has no checklist has one reading, under `response`."""


class Grading:
    """Each vote is graded alone, as one whole run of the paper's script. A record has the mean of its votes."""

    def __init__(self, rubric: Rubric, declared: Metrics) -> None:
        protocol, source = rubric.protocol, rubric.source
        self._rubric, self._metrics, self._is_pair = rubric, declared, protocol.orders is not None
        self._criterion, self._scale = next(iter(rubric.scales.items()))
        self.grade = Expression(protocol.grade, "grade", source) if protocol.grade else None
        self._unreadable = protocol.official.unreadable if protocol.official else None
        if len(rubric.scales) > 1 and (self._is_pair or not self.grade):
            raise source.error(
                "value", "a protocol has one value. Name one criterion, or add a `grade` that reads them."
            )
        if self._is_pair and (self.grade or not self._scale.bounds):
            problem = (
                "a pair needs a bounded verdict, whose highest value says that the first answer is better"
            )
            raise source.error("orders", f"{problem}; and it takes no `grade`.")
        self._is_checklist = protocol.checklist is not None
        if self._is_checklist and self._scale.bounds != (0, 1):
            raise source.error(
                "checklist", "its verdict must be true or false, or from 0 to 1, for how far one is met."
            )
        if isinstance(self._unreadable, str) and self._unreadable not in (DROP, NONE, *self._scale.words):
            raise source.error("official", '`official.unreadable` must be "drop", "none" or a verdict.')

    def score(self, record: Record, rounds: Sequence[Round], share: float) -> Score:
        """Raises RecordError."""
        own = [self._own(record, each) for each in rounds]
        votes = [self._vote(each, names) for each, names in zip(rounds, own, strict=True)]
        score = combine(votes, len(votes), share)
        if self._is_checklist:
            score.votes = [self._checked(each, vote) for each, vote in zip(rounds, votes, strict=True)]
        else:
            score.votes = [self._row(first, reading) for each in rounds for first, reading in each.items()]
        stats = self._numbers(record, own, official=False) if score.status == "ok" else {}
        readings = [reading for each in rounds for reading in each.values()]
        if self._unreadable is not None and all(reading.came for reading in readings):
            stats |= self._numbers(record, [self._official(record, each) for each in rounds], official=True)
            stats[UNREADABLE] = sum(reading.official is None for reading in readings)
            if any(reading.official != reading.own for reading in readings):
                score.warning = (
                    "have a reply that the paper's script reads otherwise; only `official` follows it"
                )
        score.details = {"stats": stats}
        return score

    def tie(self, record: Record) -> Score:
        """For two answers that are the same."""
        names = {"value": 0.5, "response_first": 0.5, "baseline_first": 0.5, "orders": 1, "verdicts": []}
        return self.without_judge(record, names, {"rule": "the two answers are the same"})

    def without_judge(self, record: Record, names: Json, details: Json) -> Score:
        """For a record whose `value`, and whatever else the expressions read, is known with no reply."""
        stats = self._numbers(record, [names], official=False)
        if self._unreadable is not None:
            stats |= self._numbers(record, [names], official=True) | {UNREADABLE: 0}
        return Score("ok", names["value"], details=details | {"stats": stats})

    def _own(self, record: Record, readings: Round) -> Json | None:
        if any(reading.own is None for reading in readings.values()):
            return None
        return self._names(record, {first: reading.own for first, reading in readings.items()})

    def _official(self, record: Record, readings: Round) -> Json | None:
        if self._unreadable == DROP and any(reading.official is None for reading in readings.values()):
            return None
        stand_in = None if self._unreadable == NONE else dict.fromkeys(self._rubric.scales, self._unreadable)
        return self._names(
            record, {first: reading.official or stand_in for first, reading in readings.items()}
        )

    def _names(self, record: Record, verdicts: dict[Part, Json | None]) -> Json:
        """What the protocol's expressions may read, besides the record's fields."""
        if self._is_pair:
            shares = {first: self._preference(first, each) for first, each in verdicts.items()}
            named = {f"{first}_first": shares.get(first) for first in (RESPONSE, BASELINE)}
            said = [each and each[self._criterion] for each in verdicts.values()]
            return named | {
                "value": self._combined(list(shares.values())),
                "orders": len(shares),
                "verdicts": said,
            }
        if self._is_checklist:
            criteria = [each for each in verdicts if isinstance(each, Criterion)]
            met = [self._scale.number(each[self._criterion]) if each else 0 for each in verdicts.values()]
            return {"value": steady(share_earned(criteria, met))}
        names = dict(verdicts[RESPONSE] or dict.fromkeys(self._rubric.scales))
        names["verdict"] = verdict = names[self._criterion]
        if self.grade is None:
            return names | {"value": None if verdict is None else self._scale.number(verdict)}
        value = as_number(self.grade(_finder(names, record)))
        if value is None and verdict is not None:
            raise RecordError(f"`grade` gives no number; it reads {', '.join(sorted(self.grade.names))}")
        return names | {"value": value}

    def _preference(self, first: Part, verdicts: Json | None) -> float | None:
        """1 if this order's verdict is for the response, and 0 if it is for the baseline."""
        if verdicts is None:
            return None
        low, high = self._scale.bounds or (0, 1)
        for_first = (self._scale.number(verdicts[self._criterion]) - low) / (high - low)
        return steady(for_first if first == RESPONSE else 1 - for_first)

    def _combined(self, shares: list[Any]) -> float | None:
        """Probabilities are averaged. Verdicts give a win only if every order gives it, and else a tie."""
        if None in shares:
            return None
        if self._rubric.front.logprobs:
            return steady(math.fsum(shares) / len(shares))
        return 1.0 if min(shares) > 0.5 else 0.0 if max(shares) < 0.5 else 0.5

    def _vote(self, readings: Round, names: Json | None) -> Vote:
        if names is None:
            return Vote(None, reason=next(each.reason for each in readings.values() if each.own is None))
        has_flag = not (self._is_pair or self._is_checklist)
        return Vote(names["value"], self._scale.flag(names["value"]) if has_flag else None)

    def _checked(self, readings: Round, vote: Vote) -> VoteRow:
        """One row for the whole list, which holds each criterion with its verdict."""
        items = []
        for each, reading in readings.items():
            assert isinstance(each, Criterion)
            own = self._row(each, reading)
            met = own["value"] if own["value"] is None else self._scale.number(own["value"])
            said = own["reasoning"] or own.get("reason")
            items.append({"criterion": each.text, "points": each.points, "met": met, "reasoning": said})
        row: VoteRow = {
            "value": vote.number,
            "reasoning": None,
            "model": reading.model,
            "verdict": {"criteria": items},
        }
        if vote.reason:
            row["reason"] = vote.reason
        if any(reading.fallback for reading in readings.values()):
            row["fallback"] = True
        return row

    def _row(self, first: Part, reading: Reading) -> VoteRow:
        verdict, own = reading.verdict, reading.own
        row: VoteRow = {
            "value": None,
            "reasoning": verdict.reasoning if verdict else None,
            "model": reading.model,
        }
        if verdict is None or own is None:
            row["reason"] = reading.reason or ""
        else:
            row["value"] = self._preference(first, own) if self._is_pair else own[self._criterion]
            if self._is_pair or len(own) > 1 or verdict.whole:
                row["verdict"] = verdict.whole or verdict.values
        if self._is_pair:
            row["first"] = str(first)
        if self._unreadable is not None and reading.came and reading.official != own:
            row["official"] = reading.official
        if reading.fallback:
            row["fallback"] = True
        return row

    def _numbers(self, record: Record, rounds: Iterable[Json | None], official: bool) -> dict[str, float]:
        found = defaultdict(list)
        for names in filter(None, rounds):
            numbers = self._metrics.numbers(_finder(names, record), official)
            if self._is_pair and not official:
                numbers |= metrics.numbers_of(names, record)
            for name, number in numbers.items():
                found[name].append(number)
        return {name: steady(math.fsum(numbers) / len(numbers)) for name, numbers in found.items()}


def _finder(names: Json, record: Record) -> Callable[[str], Any]:
    return lambda name: names[name] if name in names else known(record.get(name))
