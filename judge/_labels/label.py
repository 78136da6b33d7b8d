"""Reads a column of people's labels as numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judge._core import InputError, arg, as_number, log
from judge._core.values import as_label
from judge._labels.spans import marks_in
from judge._stats import Floats

_TRUTH = {"yes": 1.0, "no": 0.0}
_LISTED = 10


@dataclass(frozen=True)
class Label:
    """Where the labels are: COLUMN, COLUMN=VALUE, COLUMN>=NUMBER or COLUMN<=NUMBER."""

    column: str
    relation: str = ""
    value: str = ""

    @classmethod
    def parse(cls, text: str) -> Label:
        """Raises InputError."""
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
        elif not self.relation and all(as_label(text) in _TRUTH for text in seen):
            numbers = {text: _TRUTH[as_label(text)] for text in seen}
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
        numbers = {text: float(as_label(text) == as_label(self.value)) for text in seen}
        others = {as_label(text): text for text in seen if not numbers[text]}
        listed = _listed(list(others.values()))
        if others and not any(numbers.values()) and {*others, as_label(self.value)} != _TRUTH.keys():
            raise InputError(
                f"{arg('label', str(self))}: no value matches `{self.value}`. Values seen: {listed}. Name the one "
                "that means flagged, or write the labels as yes and no."
            )
        if len(others) > 1:
            log.info("%s", f"{arg('label', str(self))}: all of these count as not flagged: {listed}.")
        return numbers

    def _numbers(self, seen: Sequence[str]) -> dict[str, float]:
        numbers = {text: number for text in seen if (number := as_number(text)) is not None}
        if words := [text for text in seen if text not in numbers]:
            odd = next((word for word in words if as_label(word) not in _TRUTH), words[0])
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
