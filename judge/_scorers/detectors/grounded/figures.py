"""Reads the figures in a text, and does the arithmetic that an entailment model cannot: it passes a wrong total.

Enough figures combine into almost any other, so a way to a claim's figure counts only if it is a plain one, or if
few of the figures near it could have been reached as well.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Literal

from judge._scorers.detectors.grounded.evidence import NUMBER_WORDS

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


_IMPLIED = {
    "year|annual": (12, 52),
    "week": (7,),
    "day": (24,),
    "hour|minute": (60, 3600),
    "hal[fv]|twice|both": (2,),
}
"""Factors that a word brings with it."""
_MOST = 12
"""Figures that are combined, and figures of a claim that are worked out."""
_CENT = 10**-2
_NEAR = 1.5
_CHANCE = 0.25
"""The most that may be reached of the figures within a factor of `_NEAR` of the claim's."""


@dataclass(frozen=True, slots=True)
class _Way:
    """A figure, and how it is reached."""

    value: float
    kind: Kind
    text: str
    operands: frozenset[Figure]
    operation: str = ""


def work_out(claim: str, premise: str, question: str) -> tuple[list[str], list[Figure]]:
    """Looks at the claim's figures in digits that the premise and the question lack.

    Returns:
        A sentence that shows the sum for each that follows from theirs, and those that do not.
    """
    own, stated, asked = figures(claim), figures(premise), figures(question)
    new = [figure for figure in own if figure.grain and not figure.is_among([*stated, *asked], scales=[1])]
    named = [figure for figure in own if figure not in new] + asked
    for words, factors in _IMPLIED.items():
        if new and re.search(rf"\b(?:{words})", f"{claim} {question}", re.IGNORECASE):
            named += (Figure(factor, "factor", str(factor)) for factor in factors)
    shown = []
    for target in new[:_MOST] * min(len(new), 2):  # a total may come before its parts
        if target in new and (way := _way_to(target, named, stated)):
            shown.append(f"That makes {target.text} ({way.text}).")
            named.insert(0, target)
            new.remove(target)
    return shown, new


def _way_to(target: Figure, named: list[Figure], stated: list[Figure]) -> _Way | None:
    """`named` holds the figures that the claim and the question name or imply."""
    if target.kind == "money":  # a tool's JSON has no signs for it
        is_bare = all(figure.kind != "money" for figure in stated)
        prices = (
            figure for figure in stated if figure.kind == "count" and (is_bare or figure.grain == _CENT)
        )
        stated = [replace(figure, kind="money") for figure in prices] + stated
    distinct: dict[tuple[float, Kind], _Way] = {}
    for figure in (*named, *stated):
        way = _Way(figure.value, figure.kind, figure.text, frozenset([figure]))
        distinct.setdefault((figure.value, figure.kind), way)
    for rank, ways in enumerate(_ways(list(distinct.values())[:_MOST], frozenset(named), target.kind)):
        if rank and _chance(target, ways) > _CHANCE:
            break
        if found := next((way for way in ways if target.stands_for(way.value)), None):
            return found
    return None


def _chance(target: Figure, ways: Iterable[_Way]) -> float:
    """The share that the ways reach of the other figures which are near the target, and as round as it."""
    own = round(target.value / target.grain)
    step = max(step for step in (1, 5, 10, 50, 100, 500, 1000) if own % step == 0)
    reached = {round(way.value / target.grain) for way in ways} - {own}
    hits = sum(own / _NEAR < value < own * _NEAR and value % step == 0 for value in reached)
    return hits / max(1, own * (_NEAR - 1 / _NEAR) / step)


def _ways(given: list[_Way], named: frozenset[Figure], kind: Kind) -> Iterator[list[_Way]]:
    """Ever less plain ways to a figure of this kind. Only a bill takes several steps."""

    def combined(pairs: Iterable[tuple[_Way, _Way]]) -> list[_Way]:
        ways = (way for a, b in pairs if a.operands.isdisjoint(b.operands) for way in _steps(a, b))
        return [way for way in ways if way.kind == kind or (way.kind, kind) == ("money", "count")]

    first = combined(permutations(given, 2))
    yield (plain := [way for way in first if way.operands & named or way.operation in "+-"])
    yield first
    if kind == "money":
        items = [way for way in plain if way.operation in "+*"]
        yield combined([*product(items, given), *product(given, items)])
        yield [way for way in combined(permutations(items, 2)) if way.operation == "+"]


def _steps(a: _Way, b: _Way) -> Iterator[_Way]:
    """What one operation makes of two figures."""

    def made(operation: str, value: float, kind: Kind, text: str) -> _Way:
        return _Way(value, kind, text, a.operands | b.operands, operation)

    match a.kind, b.kind:
        case "time", "time":
            for minutes, unit in ((1, "minutes"), (60, "hours")):
                span = (b.value - a.value) % DAY / minutes
                yield made("-", span, "count", f"the {unit} from {a.text} to {b.text}")
        case "time", "count":
            for (minutes, unit), (sign, side) in product(
                ((1, "minutes"), (60, "hours")), ((1, "after"), (-1, "before"))
            ):
                yield made(
                    "@",
                    (a.value + sign * b.value * minutes) % DAY,
                    "time",
                    f"{b.text} {unit} {side} {a.text}",
                )
        case "year", "year":
            yield made("-", a.value - b.value, "count", f"the years from {b.text} to {a.text}")
        case "count" | "money" | "percent", "count" | "money" | "percent" | "factor":
            if a.kind == b.kind:
                yield made("+", a.value + b.value, a.kind, f"{a.text} plus {b.text}")
                yield made("-", a.value - b.value, a.kind, f"{a.text} minus {b.text}")
            if a.kind == b.kind != "percent" and b.value:
                share = a.value / b.value
                yield made("/", share, "count", f"{a.text} divided by {b.text}")
                yield made("/", 100 * share, "percent", f"{a.text} out of {b.text}")
                yield made("/", 100 * abs(share - 1), "percent", f"the change from {b.text} to {a.text}")
            if b.kind == "percent":
                yield made("*", a.value * b.value / 100, a.kind, f"{b.text} of {a.text}")
                yield made("*", a.value * (1 + b.value / 100), a.kind, f"{a.text} plus {b.text}")
                yield made("*", a.value * (1 - b.value / 100), a.kind, f"{a.text} less {b.text}")
            elif b.kind != "money" and b.value not in (0, 1):
                yield made("*", a.value * b.value, a.kind, f"{b.text} times {a.text}")
                yield made("/", a.value / b.value, a.kind, f"{a.text} divided by {b.text}")
