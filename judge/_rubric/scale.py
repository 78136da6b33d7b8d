"""What one criterion's verdicts mean as numbers: their range, and which of them are flagged."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

from judge._core import FLAG_FALSE, FLAG_TRUE, FlagRule, as_text
from judge._json import Json
from judge._rubric.front_matter import Criterion
from judge._rubric.schema import listed_values, types_of

_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,15}\.?[0-9]{0,15}|\.[0-9]{1,15})")
_ANY_VERDICT = ("yes", "answer", "verdict", "result", "value", "score", "label", "decision", "judgment")
"""Names of a property that do not say what it asks."""


class BadScale(Exception):
    """The front matter and the verdict's kind do not fit. `key` is the one to mend."""

    def __init__(self, key: str, problem: str, criterion: str = "") -> None:
        super().__init__(problem)
        self.key, self.criterion = key, criterion


@dataclass(frozen=True)
class Scale:
    bounds: tuple[float, float] | None
    values: tuple[Any, ...] = ()
    """The allowed verdicts; eleven evenly spaced ones if there are more; none if they are unbounded."""
    words: dict[str, float] = field(default_factory=dict)
    """The number that each word stands for."""
    boolean: bool = False
    listed: bool = False
    """True if there is no verdict but `values`."""
    whole: bool = False
    flag_rule: FlagRule | None = None

    @classmethod
    def of_property(cls, name: str, node: Json, criterion: Criterion) -> Scale:
        """From a property of a JSON schema."""
        kinds = types_of(node) - {"null"}
        values = tuple(value for value in listed_values(node) or () if value is not None)
        if kinds == {"boolean"}:
            return cls((0, 1), (True, False), boolean=True, listed=True)
        if kinds == {"string"} and values:
            if set(criterion.scores) != set(values):
                pairs = (f'"{word}" = {word if word.isdigit() else n}' for n, word in enumerate(values))
                advice = f"give each word a number: scores = {{ {', '.join(pairs)} }}"
                raise BadScale("value", f"`{name}` is a word, so {advice}")
            return cls(_hull(*criterion.scores.values()), values, criterion.scores, listed=True)
        if not kinds or not kinds <= {"integer", "number"}:
            advice = "In the schema, make it a number, an integer, a boolean or an enum."
            raise BadScale("value", f"`{name}` cannot be averaged. {advice}")
        whole = kinds == {"integer"}
        steps = values or _steps(*_ends(node, whole), whole)
        return cls(_hull(*steps), steps, listed=bool(values), whole=whole)

    @classmethod
    def of_text(cls, criterion: Criterion) -> Scale:
        """From the `range` and `scores` of a rubric whose reply is text."""
        words, ends = criterion.scores, criterion.range
        if ends is None and not words:
            raise BadScale(
                "pattern",
                "say what the pattern may capture: `range = [1, 10]` for a number, or "
                "`scores = { yes = 1, no = 0 }` for words.",
            )
        steps = _steps(*ends, whole=all(float(end).is_integer() for end in ends)) if ends else ()
        return cls(_hull(*steps, *words.values()), (*steps, *words), words, listed=ends is None)

    def flagging(self, name: str, criterion: Criterion) -> Scale:
        """With the criterion's flag. Raises BadScale if that or the `empty` value is off the scale."""
        rule: FlagRule | None
        if isinstance(criterion.flag, str):
            key, rule = "flag", FlagRule.parse(criterion.flag)
        else:
            key, rule = (
                "threshold",
                None if criterion.threshold is None else FlagRule(">=", criterion.threshold),
            )
        if self.boolean and rule:
            raise BadScale(
                key, f"`{name}` is true or false, so it takes no threshold. Use flag = true or false.", name
            )
        if rule:
            self._check(key, rule.limit, name)
        if not isinstance(criterion.empty, str):
            self._check("empty", criterion.empty, name)
        if self.boolean:
            rule = FLAG_TRUE if criterion.flag else FLAG_FALSE
        return replace(self, flag_rule=rule)

    def _check(self, key: str, number: float, name: str) -> None:
        if self.bounds and not self.bounds[0] <= number <= self.bounds[1]:
            low, high = self.bounds
            raise BadScale(key, f"{key} {number:g} is off the scale. Use {low:g} to {high:g}.", name)

    def read(self, text: str) -> Any:
        """The verdict that a text spells, on the scale or off it; None if it is no known word or number."""
        text = text.strip()
        if text in self.words:
            return text
        if self.boolean:
            return {"true": True, "false": False}.get(text.lower())
        alike = [word for word in self.words if word.casefold() == text.casefold()]
        if len(alike) == 1:
            return alike[0]
        text = text.replace("−", "-")
        if (self.words and self.listed) or not _NUMBER.fullmatch(text):
            return None
        number = float(text)
        return int(number) if number.is_integer() else number

    def holds(self, verdict: Any) -> bool:
        """For what `read` gave."""
        if verdict is None:
            return False
        if self.listed or isinstance(verdict, str):
            return verdict in self.values
        numbers = [value for value in self.values if not isinstance(value, str)]
        inside = not numbers or min(numbers) <= verdict <= max(numbers)
        return inside and (isinstance(verdict, int) or not self.whole)

    def number(self, verdict: Any) -> float:
        return float(self.words[verdict] if isinstance(verdict, str) else verdict)

    def flag(self, number: float) -> bool | None:
        return self.flag_rule.flags(number) if self.flag_rule else None

    def words_for(self, name: str) -> tuple[str, str] | None:
        """What false and true are called, for a boolean of that name."""
        if not self.boolean:
            return None
        said = " ".join(name.split("_")).removeprefix("is ")
        if said.lower() in _ANY_VERDICT:
            return "no", "yes"
        return (f"not {said}", said) if said.isalpha() else (f"{said}: no", f"{said}: yes")

    def describe(self) -> str:
        if self.boolean:
            return f"true or false; {as_text(self.flag_rule == FLAG_TRUE)} is flagged"
        parts = [f"{word} = {number:g}" for word, number in self.words.items()]
        if not (self.words and self.listed):
            parts.insert(0, f"{self.bounds[0]:g} to {self.bounds[1]:g}" if self.bounds else "any number")
        span = ", ".join(parts)
        return f"{span}; flagged if {self.flag_rule}" if self.flag_rule else span


def _hull(*numbers: float) -> tuple[float, float] | None:
    return (min(numbers), max(numbers)) if numbers else None


def _ends(node: Json, whole: bool) -> tuple[float | None, float | None]:
    """A schema's minimum and maximum. For whole numbers, an exclusive one moves inwards."""
    low, high, step = node.get("minimum"), node.get("maximum"), 1 if whole else 0
    if low is None and "exclusiveMinimum" in node:
        low = node["exclusiveMinimum"] + step
    if high is None and "exclusiveMaximum" in node:
        high = node["exclusiveMaximum"] - step
    return low, high


def _steps(low: float | None, high: float | None, whole: bool) -> tuple[float, ...]:
    if low is None or high is None:
        return ()
    count = max(1, min(10, int(high - low))) if whole else 10
    steps = (round(low + (high - low) * i / count, 0 if whole else 9) for i in range(count + 1))
    return tuple(int(step) if step == int(step) else step for step in steps)
