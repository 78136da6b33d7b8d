"""Does the arithmetic that an entailment model cannot do: it passes a wrong total as readily as the right one.

Enough figures combine into almost any other, so a way to a claim's figure counts only if it is a plain one, or if
few of the figures near it could have been reached as well.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations, product

from judge._scorers.detectors.grounded.figures import DAY, Figure, Kind, figures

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
