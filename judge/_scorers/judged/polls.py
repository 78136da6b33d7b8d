"""A poll gets the votes on one rendering of a rubric: from the judges, or from replies that the file holds.

`samples`, `claims` and `sentences` wrap a poll, and give another.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from judge._core import (
    FlagRule,
    Invalid,
    Record,
    RecordError,
    Reply,
    Score,
    as_list,
    as_number,
    as_text,
    is_blank,
)
from judge._core.passages import Passage, passages
from judge._core.rows import ScoreRow, Span, VoteRow
from judge._core.score import outcome_row, score_row
from judge._core.sentences import Sentence, sentences
from judge._core.spans import CONTRADICTED, SUPPORTED, UNSUPPORTED, chunks_of, marked
from judge._json import Json
from judge._models.config import Sampler
from judge._records.values import parse_list
from judge._rubric import Rubric, ScorerRef, Verdict
from judge._rubric.parsers.claims import SOURCES
from judge._rubric.parsers.sentences import LABELS
from judge._rubric.scale import Scale
from judge._scorers.base import required
from judge._scorers.context import Answer, Context, together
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


def of_claims(inner: Poll, rubric: Rubric, name: str) -> Poll:
    """`name` is the property that lists the claims."""

    async def poll(record: Record, values: Json, context: Context) -> list[Score]:
        if not rubric.judges_empty_context(record):
            required(record, *SOURCES)
        [score] = await inner(record, values, context)
        lists = [vote["verdict"][name] for vote in score.votes if "verdict" in vote]
        if score.status == "ok" and 2 * lists.count([]) > len(lists):
            return [Score("skipped", reason="the response makes no claim", votes=score.votes)]
        return [score]

    return poll


_THRESHOLD = 0.75


def flag_rule(rubric: Rubric, ref: ScorerRef) -> FlagRule:
    """Here `threshold` flags the shares below it. Raises InputError if the rubric does not suit samples."""
    [criterion], [scale] = rubric.criteria.values(), rubric.scales.values()
    if scale.bounds != (0, 1) or not scale.listed:
        raise rubric.source.error("value", 'with scorer = "samples", `value` must name a boolean.')
    if isinstance(criterion.flag, str):
        return FlagRule.parse(criterion.flag)
    if criterion.threshold is not None and not 0 <= criterion.threshold <= 1:
        raise ref.error(f"threshold {criterion.threshold:g} is off the scale. Use 0 to 1.")
    return FlagRule("<", _THRESHOLD if criterion.threshold is None else criterion.threshold)


def over_samples(inner: Poll, rule: FlagRule, counts_itself: bool, panel: Sequence[str]) -> Poll:
    """With `counts_itself`, the response is one more sample, which agrees."""
    itself = 1 if counts_itself else 0

    async def compare(record: Record, values: Json, context: Context, sample: Any) -> Score:
        if is_blank(sample):  # it cannot agree with a response that says something
            return Score("ok", 0.0)
        [score] = await inner(record, values | {"sample": sample}, context)
        return score

    def pooled(outcomes: list[ScoreRow]) -> Score:
        """A sample that could not be judged counts neither way."""
        shares = [outcome["value"] for outcome in outcomes if outcome["value"] is not None]
        if 2 * len(shares) <= len(outcomes):
            reason = next(outcome["reason"] for outcome in outcomes if outcome["value"] is None)
            return Score.failed(f"only {len(shares)} of {len(outcomes)} samples were judged: {reason}")
        value = (math.fsum(shares) + itself) / (len(shares) + itself)
        return Score("ok", value, rule.flags(value))

    async def poll(record: Record, values: Json, context: Context) -> list[Score]:
        given = required(record, "samples")
        samples = [sample for sample in (given if isinstance(given, list) else [given]) if sample is not None]
        scores = await together([compare(record, values, context, sample) for sample in samples])
        rows = [score_row(score) for score in scores]
        score = pooled(rows)
        score.votes = [{**vote, "sample": n} for n, each in enumerate(scores, 1) for vote in each.votes]
        if panel:  # a sample on which no judge had a say counts alike for all
            parts = {
                label: pooled([row.get("judges", {}).get(label, row) for row in rows]) for label in panel
            }
            score.details = {"judges": {label: outcome_row(part) for label, part in parts.items()}}
        return [score]

    return poll


_FAULTS = (UNSUPPORTED, CONTRADICTED)


def with_spans(inner: Poll, name: str, share: float) -> Poll:
    """`name` is the property that lists the sentences. More than `share` of the votes mark a sentence."""

    async def poll(record: Record, values: Json, context: Context) -> list[Score]:
        [score] = await inner(record, values, context)
        if score.status != "ok":
            return [score]
        return [marked(score, _spans(record, score, name, share), as_text(record.get("response")))]

    return poll


def best_reference(inner: Poll) -> Poll:
    """Each of several references is a whole answer, so the evidence for any one will do."""

    async def poll(record: Record, values: Json, context: Context) -> list[Score]:
        scores: list[Score] = []
        for reference in as_list(record.get("reference")):
            own = {"reference": reference}
            scores += await inner(replace(record, fields=record.fields | own), values | own, context)
            if scores[-1].value == 1:
                return scores[-1:]
        if not scores:
            raise RecordError("the record has no `reference`")
        return [max(scores, key=lambda score: math.inf if score.value is None else score.value)]

    return poll


def _spans(record: Record, score: Score, name: str, share: float) -> list[Span]:
    votes: dict[int, list[Json]] = defaultdict(list)
    for vote in score.votes:
        for item in vote["verdict"][name] if "verdict" in vote else ():
            votes[item["sentence"]].append(item)
    against = {n: sum(item["verdict"] in _FAULTS for item in own) / len(own) for n, own in votes.items()}
    # Votes can agree that a record has a fault and not on which sentence. Then the likeliest are marked.
    most = max(against.values(), default=0) if score.flag else None
    evidence = passages(chunks_of(record))
    spans = []
    for number, sentence in enumerate(sentences(as_text(record.get("response"))), start=1):
        is_faulty = against[number] > share or 0 < against[number] == most
        winners = [item for item in votes[number] if (item["verdict"] in _FAULTS) == is_faulty]
        if claims := [item for item in winners if item["verdict"] in LABELS]:
            span = _span(sentence, claims, evidence)
            if len(votes[number]) > 1:
                span["probability"] = against[number]
            spans.append(span)
    return spans


def _span(sentence: Sentence, votes: Sequence[Json], evidence: Sequence[Passage]) -> Span:
    """By the commonest of these votes, which are all for the sentence or all against it."""
    counts = Counter(vote["verdict"] for vote in votes)
    label = max((SUPPORTED, *_FAULTS), key=counts.__getitem__)
    vote = next(vote for vote in votes if vote["verdict"] == label)
    span: Span = {"start": sentence.start, "end": sentence.end, "label": label}
    if vote.get("reasoning"):
        span["reasoning"] = vote["reasoning"]
    numbers = sorted({*as_list(vote.get("evidence"))})
    span["evidence"] = [evidence[int(number) - 1].evidence for number in numbers]
    return span
