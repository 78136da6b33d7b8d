"""What `scorer = "sentences"` adds to a poll: the votes on each sentence become its span."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from judge._core import Record, RecordError, Score, as_list, as_text
from judge._core.passages import Passage, passages
from judge._core.rows import Span
from judge._core.sentences import Sentence, sentences
from judge._core.spans import CONTRADICTED, SUPPORTED, UNSUPPORTED, chunks_of, marked
from judge._json import Json
from judge._rubric.parsers.sentences import LABELS
from judge._scorers.context import Context
from judge._scorers.judged.polls import Poll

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
