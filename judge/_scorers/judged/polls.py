"""A poll gets the votes on one rendering of a rubric: from the judges, or from replies that the file holds.

`samples`, `claims` and `sentences` wrap a poll, and give another.
"""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from judge._core import Invalid, Record, RecordError, Reply, Score, as_list, as_number, as_text, is_blank
from judge._core.rows import VoteRow
from judge._json import Json
from judge._models.config import Sampler
from judge._records.values import parse_list
from judge._rubric import Rubric, Verdict
from judge._rubric.scale import Scale
from judge._scorers.context import Answer, Context
from judge._scorers.judged.votes import Vote, Voting, combine
from judge._stats.intervals import steady

Poll = Callable[[Record, Json, Context], Awaitable[list[Score]]]
"""From a record and its values for the template, to a score for each criterion."""


def asking(rubric: Rubric, voting: Voting) -> Poll:
    """Renders the rubric, and asks the judges."""
    needs_brief = voting.asks("local")

    async def poll(record: Record, values: Json, context: Context) -> list[Score]:
        prompt = rubric.render(record, values)
        settled = _beyond_the_embedded_judge(rubric, values) if needs_brief else None
        if needs_brief:
            prompt = rubric.with_brief(prompt, values)

        def parse(reply: Reply) -> Verdict:
            return rubric.parse(reply, record)

        async def cast(sampler: Sampler, number: int) -> list[Vote]:
            if settled and sampler.model.kind == "local":
                return _votes(rubric, replace(settled, model=sampler.model.label))
            if settled and sampler.fallback and sampler.fallback.model.kind == "local":
                sampler = replace(sampler, fallback=None)
            return _votes(rubric, await context.ask(prompt, parse, sampler=sampler, vote=number))

        return await voting.poll(cast)

    return poll


def _beyond_the_embedded_judge(rubric: Rubric, values: Json) -> Answer[Verdict] | None:
    """What stands in for its vote, where it is known to go wrong."""
    front, words = rubric.front, as_text(values.get("response")).split()
    if references := as_list(values.get("reference")):
        said = _bare(" ".join(words))
        if front.if_exact is not None and any(_bare(as_text(each)) == said for each in references):
            return Answer(
                "", "", Verdict(dict.fromkeys(rubric.scales, front.if_exact), "It equals a reference.")
            )
    elif (
        front.most_words
        and len(words) > front.most_words
        and (values.get("context") or values.get("history"))
    ):
        return Answer(
            "",
            f"the embedded judge is near chance on over {front.most_words} words against a context; use -r grounded",
        )
    return None


def _bare(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")


def reading(rubric: Rubric, column: str, share: float) -> Poll:
    """Reads the judge's replies from a column, and asks nobody."""

    def answer(reply: Reply, record: Record) -> Answer[Verdict]:
        try:
            return Answer(column, "", rubric.parse(reply, record))
        except Invalid as invalid:
            return Answer(column, str(invalid))

    async def poll(record: Record, values: Json, context: Context) -> list[Score]:
        replies = replies_in(record, column, bool(rubric.front.logprobs))
        cast = [_votes(rubric, answer(reply, record)) for reply in replies]
        return [combine(votes, len(cast), share) for votes in zip(*cast, strict=True)]

    return poll


def replies_in(record: Record, column: str, weighs: bool) -> list[Reply]:
    """A cell is a reply, a list of replies, or one token's top logprobs."""
    cell = parse_list(record.get(column))
    if isinstance(nested := parse_list(cell, numbers=True), list) and all(map(_are_logprobs, nested)):
        cell = nested  # in CSV, each vote's top logprobs
    if is_blank(cell):
        raise RecordError(f"the record has no reply in `{column}`")
    items = [cell] if not isinstance(cell, list) or _are_logprobs(cell) else cell
    replies = []
    for item in items:
        if not _are_logprobs(item):
            replies.append(Reply("", column, as_text(item)))
        elif weighs:
            top = [(as_text(entry["token"]), _logprob(entry["logprob"], column)) for entry in item]
            replies.append(Reply("", column, finish=None, logprobs=[("", top)]))
        else:
            raise RecordError(f"`{column}` holds logprobs, which need `logprobs = true` in the rubric")
    return replies


def _are_logprobs(cell: Any) -> bool:
    if not isinstance(cell, list) or not cell:
        return False
    return all(isinstance(item, dict) and item.keys() >= {"token", "logprob"} for item in cell)


def _logprob(cell: Any, column: str) -> float:
    number = -math.inf if cell is None else as_number(cell)  # JSON writes minus infinity as null
    if number is None or number > 1e-3:
        raise RecordError(f"`{column}` holds {as_text(cell):.20}, which is no log probability")
    return number


def weighted(scale: Scale, shares: dict[Any, float]) -> float:
    """The mean of the verdicts' numbers, weighted by their probabilities."""
    return steady(math.fsum(scale.number(value) * share for value, share in shares.items()))


def _votes(rubric: Rubric, answer: Answer[Verdict]) -> list[Vote]:
    """One answer as a vote on each criterion."""
    verdict = answer.verdict
    if verdict is None:
        row: VoteRow = {"value": None, "reasoning": None, "model": answer.model, "reason": answer.reason}
        return [Vote(None, reason=answer.reason, row=row) for _ in rubric.scales]
    votes = []
    for name, scale in rubric.scales.items():
        row = {"value": verdict.values[name], "reasoning": verdict.reasoning, "model": answer.model}
        number = scale.number(verdict.values[name])
        if verdict.probabilities:
            shares = verdict.probabilities[name]
            number = weighted(scale, shares)
            row["value"] = number
            row["probabilities"] = {as_text(value): steady(share) for value, share in shares.items()}
        if verdict.whole:
            row["verdict"] = verdict.whole
        if answer.fallback:
            row["fallback"] = True
        votes.append(Vote(number, scale.flag(number), row=row))
    return votes
