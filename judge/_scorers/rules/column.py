"""Takes scores that are already in the file."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from itertools import islice

from judge._core import (
    FLAG_TRUE,
    MEAN,
    RATE,
    FlagRule,
    Measure,
    Record,
    Score,
    as_number,
    as_text,
    canonical,
    is_blank,
)
from judge._records.values import loosely
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, required
from judge._scorers.context import Context

_LISTED, _LOOKED_AT = 10, 5000


class Column:
    info = ScorerInfo(
        "Scores that are already in the file: column,name=NAME[,threshold=T|,flag=VALUE]",
        options=("name", "threshold", "flag", "better"),
        measures=(Measure("", (MEAN, RATE)),),
        copies_scores=True,
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        ref.allow(*self.info.options)
        if not ref.options.get("name"):
            raise ref.error("say which column, as in column,name=score.")
        if "threshold" in ref.options and "flag" in ref.options:
            raise ref.error("give `threshold` for a column of numbers or `flag` for one of labels, not both.")
        self._column, threshold = ref.options["name"], ref.number("threshold")
        self._label = canonical(ref.options["flag"]) if "flag" in ref.options else None
        self._rule = None if threshold is None else FlagRule(">=", threshold)
        if self._label is not None and ref.better():  # without `better`, "<18" is a label like any other
            with contextlib.suppress(ValueError):
                self._rule, self._label = FlagRule.parse(self._label), None
        if self._label is not None:
            self._rule = FLAG_TRUE
        measure = Measure(
            ref.name,
            (MEAN, RATE) if self._rule else (MEAN,),
            ref.better(),
            None if self._label is None else (0, 1),
            digits=3,
            flag_rule=self._rule,
            title=self._column,
            about=f"The column {self._column}, as it stands in the file",
            words=None if self._label is None else (f"not {ref.options['flag']}", ref.options["flag"]),
        )
        self.info = self.info.of(ref, measure, needs=((self._column,),))

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        if self._label is None:
            return ()
        name, label = self.info.name, self._label
        cells = (as_text(cell) for record in records if not is_blank(cell := record.get(self._column)))
        seen = dict.fromkeys(islice(cells, _LOOKED_AT))
        others = [text for text in seen if canonical(text) != label]
        if others and len(others) == len(seen) and label not in map(canonical, cells):
            listed = ", ".join(text[:40] for text in others[:_LISTED])
            return [f"{name}: no value matches `{label}`. Values seen: {listed}."]
        alike = [text for text in others if loosely(text) == loosely(label)]
        return [
            f"{name}: `{text}` is not `{label}`, so it is not flagged. Spell them alike." for text in alike
        ]

    async def score(self, record: Record, context: Context) -> Score:
        cell = required(record, self._column)
        number = as_number(cell) if self._label is None else float(canonical(cell) == self._label)
        if number is None:
            return Score.failed(
                f"`{self._column}` is {as_text(cell)[:40]!r}, not a usable number; for labels, use flag=VALUE"
            )
        return Score("ok", number, self._rule.flags(number) if self._rule else None)
