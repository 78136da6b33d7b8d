"""Collects a record's votes, in every order or on every criterion: from the judges, or from the input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from judge._core import Record, RecordError
from judge._json import Json
from judge._models.config import JudgeConfig, Sampler
from judge._rubric import Rubric, ScorerRef
from judge._rubric.expression import Expression, known
from judge._scorers.context import Context, together
from judge._scorers.judged.votes import Voting, votes_and_share
from judge._scorers.protocol.checklist import Criterion, criteria_of
from judge._scorers.protocol.grading import Part, Round
from judge._scorers.protocol.notes import is_papers_judge
from judge._scorers.protocol.pairs import BASELINE, RESPONSE, Side, shown_first, swapped
from judge._scorers.protocol.replies import Replies


class Polling:
    def __init__(self, rubric: Rubric, ref: ScorerRef, judges: JudgeConfig) -> None:
        protocol = rubric.protocol
        self._rubric, self._replies = rubric, Replies(rubric)
        self.columns = _reply_columns(rubric, ref)
        """Those that hold the replies, one for each order; none if a judge is asked."""
        self.seed = None
        if protocol.orders == "seeded":
            self.seed = Expression(protocol.seed or "question or id", "seed", rubric.source)

        count, share = votes_and_share(ref, judges, rubric.front.votes)
        self.settings = rubric.params
        if protocol.official is None:  # a paper's request has its own settings and no others
            self.settings = {"temperature": rubric.front.temperature if count > 1 else 0} | rubric.params
        self.voting = Voting([] if self.columns else self._samplers(judges), range(count), share)

    async def rounds(
        self, record: Record, values: Json, context: Context, criteria: Sequence[Criterion] = ()
    ) -> list[Round]:
        """One for each vote, with a panel's judges in turn. Raises RecordError."""
        orders = self._orders(record)
        if self.columns:
            return self._stored_for(record, criteria) if criteria else self._stored(record, orders)
        shown: dict[Part, Json] = {
            each: values | {"criterion": each.text, "points": each.points} for each in criteria
        }
        shown = shown or {first: swapped(values) if first == BASELINE else values for first in orders}

        async def vote(sampler: Sampler, number: int) -> Round:
            asked = [self._replies.asked(record, each, context, sampler, number) for each in shown.values()]
            return dict(zip(shown, await together(asked), strict=True))

        voting = self.voting
        return await together([vote(each, number) for number in voting.numbers for each in voting.samplers])

    def _stored_for(self, record: Record, criteria: Sequence[Criterion]) -> list[Round]:
        """The cell has a reply for each of the record's criteria, and not only for those that count."""
        [column], field = self.columns, self._rubric.protocol.checklist or ""
        readings, count = self._replies.stored(record, column), len(criteria_of(record, field))
        if len(readings) != count:
            raise RecordError(f"`{column}` has {len(readings)} replies, and `{field}` {count} criteria")
        return [{each: readings[each.place] for each in criteria}]

    def _orders(self, record: Record) -> list[Side]:
        """Which answer is shown first, in each request of a vote."""
        if self.seed is None:
            return [RESPONSE, BASELINE] if self._rubric.protocol.orders else [RESPONSE]
        seed = self.seed(lambda name: record.id if name == "id" else known(record.get(name)))
        return [shown_first(seed)]

    def _stored(self, record: Record, orders: list[Side]) -> list[Round]:
        readings = [self._replies.stored(record, name) for name in self.columns]
        if len(readings[0]) != len(readings[-1]):
            raise RecordError(
                f"`{self.columns[0]}` and `{self.columns[-1]}` hold different numbers of replies"
            )
        return [dict(zip(orders, each, strict=True)) for each in zip(*readings, strict=True)]

    def _samplers(self, judges: JudgeConfig) -> list[Sampler]:
        rubric, official = self._rubric, self._rubric.protocol.official
        if official is None:
            return judges.samplers(self.settings, rubric.reads_cut_off, rubric.front.attempts)
        # A paper keeps a reply that reaches its token limit, so that limit is a part of what is asked.
        has_limit = bool(judges.max_tokens) or "max_tokens" in self.settings
        plain = judges.samplers(self.settings, has_limit, rubric.front.attempts)
        as_in_paper = judges.samplers(self.settings | official.params, has_limit, rubric.front.attempts)
        return [
            replace(own, fallback=other.fallback) if is_papers_judge(own, official) else other
            for own, other in zip(as_in_paper, plain, strict=True)
        ]


def _reply_columns(rubric: Rubric, ref: ScorerRef) -> list[str]:
    named = ref.options.get("replies", rubric.protocol.replies)
    if named is None:
        return []
    if rubric.protocol.orders == "both":
        columns, wanted = [name.strip() for name in named.split("+")], 2
        form = "RESPONSE_FIRST+BASELINE_FIRST, a column for each order"
    else:
        columns, wanted, form = [named], 1, "COLUMN"
    if not all(columns) or len(columns) != wanted or "votes" in ref.options:
        raise ref.error(f"`replies` names where a reply for each vote is: replies={form}.")
    return columns
