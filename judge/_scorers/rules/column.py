"""Takes scores that are already in the file."""

from __future__ import annotations

import contextlib
from collections.abc import Set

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
    is_blank,
)
from judge._core.values import as_label
from judge._records import Dataset
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, required
from judge._scorers.context import Context

_LISTED = 10
_OPPOSITES = {"yes": "no", "no": "yes"}


class Column:
    info = ScorerInfo(
        "Scores that are already in the file: column,name=NAME[,threshold=T|,flag=VALUE]",
        options=("name", "threshold", "flag", "unflagged", "better"),
        measures=(Measure("", (MEAN, RATE)),),
        copies_scores=True,
        reads_errors=True,
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        ref.allow(*self.info.options)
        if not ref.options.get("name"):
            raise ref.error("say which column, as in column,name=score.")
        if "threshold" in ref.options and "flag" in ref.options:
            raise ref.error("give `threshold` for a column of numbers or `flag` for one of labels, not both.")
        self._column, threshold = ref.options["name"], ref.number("threshold")
        self._ref = ref
        self._label = as_label(ref.options["flag"]) if "flag" in ref.options else None
        self._unflagged = as_label(ref.options.get("unflagged")) or _OPPOSITES.get(self._label or "")
        self._rule = None if threshold is None else FlagRule(">=", threshold)
        if self._label is not None and ref.better():  # without `better`, "<18" is a label like any other
            with contextlib.suppress(ValueError):
                self._rule, self._label = FlagRule.parse(ref.options["flag"]), None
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

    def prepare(self, dataset: Dataset, wanted: Set[str]) -> None:
        """Refuses a `flag` that no cell has, unless the cells are known to be the other label."""
        if self._label is None:
            return
        seen: dict[str, str] = {}
        for cell in (record.get(self._column) for record in dataset):
            if as_label(cell) == self._label:
                return
            if not is_blank(cell) and as_label(cell) != self._unflagged and len(seen) < _LISTED:
                seen.setdefault(as_label(cell), as_text(cell)[:40])
        if seen:
            raise self._ref.error(
                f"no value matches `{self._ref.options['flag']}`. Values seen: {', '.join(seen.values())}. If no "
                "record is to be flagged, name the other label too, as in unflagged=VALUE."
            )

    async def score(self, record: Record, context: Context) -> Score:
        cell = required(record, self._column)
        number = as_number(cell) if self._label is None else float(as_label(cell) == self._label)
        if number is None:
            return Score.failed(
                f"`{self._column}` is {as_text(cell)[:40]!r}, not a usable number; for labels, use flag=VALUE"
            )
        return Score("ok", number, self._rule.flags(number) if self._rule else None)
