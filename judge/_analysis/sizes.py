"""Limits, margins and differences, which every command reads alike: in a figure's own units, or in percent."""

from __future__ import annotations

from typing import NamedTuple

from judge._core import as_number


class Size(NamedTuple):
    number: float
    is_percent: bool = False

    @classmethod
    def parse(cls, given: str | float) -> Size | None:
        """None unless it is a number, with or without `%`."""
        text = str(given).strip()
        number = as_number(text.removesuffix("%"))
        return None if number is None or isinstance(given, bool) else cls(number, text.endswith("%"))

    def on(self, scale: tuple[float, float] | None) -> float:
        """In the units of a figure with this scale. One from 0 to 100 is in percent already."""
        return self.number / 100 if self.is_percent and scale != (0, 100) else self.number
