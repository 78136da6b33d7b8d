"""What a rubric's verdicts mean as numbers: their range, and which of them are flagged."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from judge._core import InputError, as_text
from judge._json import Json
from judge._rubric.front_matter import FrontMatter
from judge._rubric.schema import listed_values, types_of


@dataclass(frozen=True)
class Scale:
    boolean: bool
    bounds: tuple[float, float] | None
    values: tuple[Any, ...]
    """The allowed verdicts; eleven evenly spaced ones if there are more; none if they are unbounded."""
    words: dict[str, float]
    threshold: float | None
    flagged_boolean: bool

    @classmethod
    def of(cls, node: Json, front: FrontMatter, threshold: float | None, name: str) -> Scale:
        scale = cls._read(node, front, threshold, name)
        for key, number in (("threshold", threshold), ("empty", front.empty)):
            if (
                scale.bounds
                and isinstance(number, int | float)
                and not scale.bounds[0] <= number <= scale.bounds[1]
            ):
                low, high = scale.bounds
                raise InputError(f"{name}: {key} {number:g} is off the scale. Use {low:g} to {high:g}.")
        return scale

    @classmethod
    def _read(cls, node: Json, front: FrontMatter, threshold: float | None, name: str) -> Scale:
        kinds, listed = types_of(node) - {"null"}, listed_values(node)
        values = tuple(value for value in listed or () if value is not None)
        if kinds == {"boolean"}:
            if threshold is not None:
                raise InputError(f"{name}: `{front.value}` is true or false, so it takes no threshold.")
            return cls(True, (0, 1), (True, False), {}, None, front.flag)
        if kinds == {"string"} and values:
            if set(front.scores) != set(values):
                example = ", ".join(
                    f'"{word}" = {word if word.isdigit() else n}' for n, word in enumerate(values)
                )
                raise InputError(
                    f"{name}: `{front.value}` is a word, so give each word a number: scores = {{ {example} }}"
                )
            numbers = list(front.scores.values())
        elif kinds and kinds <= {"integer", "number"}:
            values = values or _steps(node, whole=kinds == {"integer"})
            numbers = list(values)
        else:
            raise InputError(
                f"{name}: `{front.value}` cannot be averaged. In the schema, make it a number, an integer, "
                "a boolean or an enum."
            )
        bounds = (min(numbers), max(numbers)) if numbers else None
        return cls(False, bounds, values, front.scores, threshold, True)

    @property
    def flags(self) -> bool:
        return self.boolean or self.threshold is not None

    def number(self, verdict: Any) -> float:
        return float(self.words[verdict] if isinstance(verdict, str) else verdict)

    def is_flagged(self, verdict: Any) -> bool:
        if self.boolean:
            return bool(verdict) == self.flagged_boolean
        return self.threshold is not None and self.number(verdict) >= self.threshold

    def describe(self) -> str:
        if self.boolean:
            return f"true or false; {as_text(self.flagged_boolean)} is flagged"
        span = f"{self.bounds[0]:g} to {self.bounds[1]:g}" if self.bounds else "any number"
        span = ", ".join(f"{word} = {number:g}" for word, number in self.words.items()) or span
        return span if self.threshold is None else f"{span}; flagged from {self.threshold:g}"


def _steps(node: Json, whole: bool) -> tuple[float, ...]:
    low = node.get("minimum", node["exclusiveMinimum"] + whole if "exclusiveMinimum" in node else None)
    high = node.get("maximum", node["exclusiveMaximum"] - whole if "exclusiveMaximum" in node else None)
    if low is None or high is None:
        return ()
    count = max(1, min(10, int(high - low))) if whole else 10
    steps = (round(low + (high - low) * i / count, 0 if whole else 9) for i in range(count + 1))
    return tuple(int(step) if step == int(step) else step for step in steps)
