"""Reads a column of people's labels as numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judge._analysis.span_labels import marks_in
from judge._core import InputError, arg, as_number, canonical, log
from judge._stats.table import Floats

_TRUTH = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0}
_LISTED = 10


@dataclass(frozen=True)
class Label:
    """Where the labels are: COLUMN, COLUMN=VALUE, COLUMN>=NUMBER or COLUMN<=NUMBER."""

    column: str
    relation: str = ""
    value: str = ""

    @classmethod
    def parse(cls, text: str) -> Label:
        label = cls(*(part.strip() for part in re.split("([<>]?=)", text, maxsplit=1)))
        if not label.column or (label.relation and not label.value):
            raise InputError(
                f"{arg('label', text)}: write it as COLUMN, or as COLUMN=VALUE where VALUE means flagged."
            )
        if len(label.relation) == 2 and as_number(label.value) is None:
            raise InputError(f"{arg('label', text)}: a number must follow {label.relation}.")
        return label

    def __str__(self) -> str:
        return f"{self.column}{self.relation}{self.value}"

    def read(self, texts: Sequence[str]) -> tuple[Floats, bool]:
        """A number for each distinct text of the column (NaN for a blank), and whether they are flags."""
        seen = [text for text in texts if text]
        if self.holds_spans(texts):
            numbers = {text: float(bool(marks_in(text))) for text in seen}
        elif self.relation == "=":
            numbers = self._matching(seen)
        elif not self.relation and all(canonical(text) in _TRUTH for text in seen):
            numbers = {text: _TRUTH[canonical(text)] for text in seen}
        else:
            numbers = self._numbers(seen)
        is_flag = bool(self.relation) or set(numbers.values()) <= {0, 1}
        return np.array([numbers.get(text, math.nan) for text in texts]), is_flag

    def holds_spans(self, texts: Sequence[str]) -> bool:
        """Whether the column's texts are lists of spans. Raises InputError if only some are."""
        seen = [text for text in texts if text]
        if self.relation or all(marks_in(text) is None for text in seen):
            return False
        if odd := next((text for text in seen if marks_in(text) is None), None):
            raise InputError(
                f"{arg('label', str(self))}: some labels are lists of spans, and `{odd:.40}` is not. Write each as "
                '[[START, END], ...] or ["quoted text", ...], and as [] where nothing is marked.'
            )
        return True

    def is_numeric(self, texts: Sequence[str]) -> bool:
        """Whether the column's texts are numbers to correlate with. Raters' means are, even if all are 0 or 1."""
        seen = [text for text in texts if text]
        if self.relation or not seen:
            return False
        return all(as_number(text) is not None for text in seen) and any(map(_has_digit, seen))

    def _matching(self, seen: Sequence[str]) -> dict[str, float]:
        numbers = {text: float(canonical(text) == canonical(self.value)) for text in seen}
        others = list({canonical(text): text for text in seen if not numbers[text]}.values())
        if seen and not any(numbers.values()):
            log.warning(
                "%s",
                f"{arg('label', str(self))}: no value matches `{self.value}`. Values seen: {_listed(others)}.",
            )
        elif len(others) > 1:
            log.warning(
                "%s", f"{arg('label', str(self))}: all of these count as not flagged: {_listed(others)}."
            )
        return numbers

    def _numbers(self, seen: Sequence[str]) -> dict[str, float]:
        numbers = {text: number for text in seen if (number := as_number(text)) is not None}
        if words := [text for text in seen if text not in numbers]:
            odd = next((word for word in words if canonical(word) not in _TRUTH), words[0])
            raise InputError(
                f"{arg('label', str(self))}: the labels are neither all yes or no nor all numbers "
                f"(`{odd:.40}`). Values seen: "
                f"{_listed(seen)}. Mend them, or say which means flagged: {arg('label', f'{self.column}=VALUE')}"
            )
        if not self.relation:
            return numbers
        cut = as_number(self.value) or 0
        return {text: float(n >= cut if self.relation == ">=" else n <= cut) for text, n in numbers.items()}


def _has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def _listed(values: Sequence[str]) -> str:
    more = f" and {len(values) - _LISTED:,} more" if len(values) > _LISTED else ""
    return ", ".join(value[:40] for value in values[:_LISTED]) + more
