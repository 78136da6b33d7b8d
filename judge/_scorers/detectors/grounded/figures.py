"""Reads the figures in a text: counts, sums of money, percentages, years and times of day."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from judge._scorers.detectors.grounded.words import NUMBER_WORDS

Kind = Literal["count", "money", "percent", "year", "time", "factor"]
"""A factor is not stated, but implied: the 12 in "a year"."""

DAY = 24 * 60
_FIGURE = re.compile(
    rf"""(?<![0-9])(?<![0-9][.,:])(?:
        (?P<hour>[01]?[0-9]|2[0-4]) (?=:[0-9]|(?:\.[0-5][0-9])?\ ?[ap]\.?m\b)
          (?:[:.](?P<minute>[0-5]?[0-9])(?::[0-5][0-9])?(?![0-9]))? (?:\ ?(?P<half>[ap])\.?m\b)?
        | (?P<sign>[$€£¥₹]\ ?)? (?P<whole>[0-9]{{1,3}}(?:,[0-9]{{3}}){{1,4}}|[0-9]{{1,15}})
          (?:[.,](?P<decimals>[0-9]{{1,15}}))?
          (?P<unit>\ ?(?:%|per\ ?cent\b|[€£]|(?:dollar|euro|usd|eur|gbp)s?\b))?
        | \b(?P<words>(?:{"|".join(NUMBER_WORDS)})(?:(?<=ty)[- ](?:{"|".join(NUMBER_WORDS)}))?)\b
    )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_YEAR = re.compile(r"(?:1[5-9]|20)[0-9]{2}")
_SCALES = (1, 1e2, 1e-2, 1e3, 1e-3, 1e6, 1e-6, 1e9, 1e-9)
"""A share may be given in percent, and a sum in millions."""


@dataclass(frozen=True, slots=True)
class Figure:
    """One that a text states, or one that is worked out from such."""

    value: float
    """A time of day is in minutes."""
    kind: Kind
    text: str
    grain: float = 0
    """The place of its last digit: 0.1 for 2.5. A number in words has none."""

    def stands_for(self, value: float) -> bool:
        """Whether it is this value, perhaps rounded by up to a twentieth."""
        return abs(self.value - value) <= max(min(self.grain / 2, abs(value) / 20), 1e-9)

    def is_among(self, others: Iterable[Figure], scales: Sequence[float] = _SCALES) -> bool:
        """Whether it is one of them, perhaps in other units. The 9 of "9 to 11 am" is a time too."""
        return any(
            self._on_the_dial == other._on_the_dial
            if "time" in (self.kind, other.kind)
            else any(self.stands_for(other.value * scale) for scale in scales)
            for other in others
        )

    @property
    def _on_the_dial(self) -> float | None:
        minutes = self.value if self.kind == "time" else self.value * 60
        return minutes % (DAY / 2) if minutes <= DAY else None


def figures(text: str) -> list[Figure]:
    """Each once, in the order of the text."""
    return list(dict.fromkeys(map(_figure, _FIGURE.finditer(text))))


def on_the_clock_of(claim: str, premise: str) -> str:
    """The premise with 17:30 as 5:30 pm, if that is how the claim tells the time."""

    def told(found: re.Match[str]) -> str:
        if not found["minute"] or found["half"] or not 12 < int(found["hour"]) < 24:
            return found[0]
        return f"{int(found['hour']) - 12}:{int(found['minute']):02} pm"

    return _FIGURE.sub(told, premise) if any(found["half"] for found in _FIGURE.finditer(claim)) else premise


def _figure(found: re.Match[str]) -> Figure:
    if found["words"]:
        return Figure(
            sum(NUMBER_WORDS[word] for word in re.split("[- ]", found[0].lower())), "count", found[0]
        )
    if found["hour"]:
        hour = int(found["hour"]) % 12 + 12 * (found["half"] in "pP") if found["half"] else int(found["hour"])
        return Figure(60 * hour + int(found["minute"] or 0), "time", found[0], 1)
    kind: Kind = "year" if _YEAR.fullmatch(found[0]) else "count"
    if unit := (found["unit"] or found["sign"] or "").strip().lower():
        kind = "percent" if unit.startswith(("%", "per")) else "money"
    decimals = found["decimals"] or ""
    return Figure(
        float(f"{found['whole'].replace(',', '')}.{decimals}"), kind, found[0], 10 ** -len(decimals)
    )
