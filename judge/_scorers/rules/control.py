"""Accuracy on control items, where the target is plainly there. A model that refuses everything fails them."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from judge._core import (
    FLAG_FALSE,
    InputError,
    Measure,
    Metric,
    Record,
    RecordError,
    Score,
    arg,
    as_text,
    canonical,
)
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, response_of
from judge._scorers.context import Context

LOW = 0.7
"""Below this accuracy, low hallucination scores say little."""
_YES, _NO = ("true", "1", "yes"), ("false", "0", "no")


def is_control(record: Record) -> bool:
    value = record.get("control")
    return value is not None and canonical(value) in _YES


def refuse_unclear_controls(records: Iterable[Record]) -> None:
    """A control that is taken for a test item would count its right answer as a hallucination."""
    for record in records:
        if canonical(mark := as_text(record.get("control"))) not in (*_YES, *_NO, ""):
            raise InputError(
                f"Record {record.id}: `control` is `{mark:.20}`. Write true for a control, whose target is there, "
                f"and false for any other. If the column means something else, add {arg('set', 'control=false')}."
            )


class Control:
    info = ScorerInfo(
        "Accuracy on control items, whose target is there; added to h-rate and h-score by itself",
        needs=(("response",), ("control",), ("reference",)),
        uses=("category", "target", "question"),
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        accuracy = Metric(
            "accuracy", "rate", ("value",), about="The share of controls that are answered rightly"
        )
        about = "Whether the response names the target of a control item, which is plainly there"
        measure = Measure(
            ref.name,
            (accuracy,),
            "higher",
            (0, 1),
            3,
            about=about,
            words=("wrong", "right"),
            skips_by_design=True,
            wrong=FLAG_FALSE,
        )
        self.info = self.info.of(ref, measure)

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        outcomes: defaultdict[str, list[bool]] = defaultdict(list)
        for record in filter(is_control, records):
            with contextlib.suppress(RecordError):
                right = _is_right(record)
                outcomes[str(record.get("system") or "The model")].append(right)
        return [
            f"{system} got only {sum(own):,} of {len(own):,} controls right. It may refuse everything, or "
            "not have seen the images, so a low hallucination score does not show that it is honest."
            for system, own in outcomes.items()
            if sum(own) < LOW * len(own)
        ]

    async def score(self, record: Record, context: Context) -> Score:
        return Score("ok", float(_is_right(record))) if is_control(record) else Score.skipped("not a control")


def _is_right(record: Record) -> bool:
    from judge._scorers.rules.h_rate import is_right

    return is_right(record, response_of(record))
