"""Gates: limits that figures must keep to, such as `h-score:rate.high<0.2`.

A gate holds only if it would hold whatever the missing scores were, and for each system. One that cannot fail is
refused.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from judge._core import InputError, Measure, Metric, arg, as_number, fold, suggest
from judge._core.errors import printable
from judge._core.measure import SIGNS
from judge._core.rows import Row
from judge._core.text import BLANK, group_label
from judge._core.values import loosely
from judge._options import MISSING_SCORES
from judge._records.names import is_field
from judge._scores.figures import Figure, figures_of
from judge._scores.scores import SYSTEMS, Group, Scores
from judge._stats import Ints, Scale

_GATE = re.compile(
    r"\s*(?:(?P<rubric>[^\[]+):)?\s*(?P<metric>[\w.-]+?)(?:\.(?P<end>low|high))?\s*(?:\[(?P<where>.+)\])?"
    r"\s*(?P<sign>[<>]=?)\s*(?P<limit>-?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)\s*(?P<percent>%)?\s*"
)
_COUNTS = ("n", "failed", "skipped", "fallback")
_EACH = "*"


class Size(NamedTuple):
    """A limit, a margin or a difference: in a figure's own units, or in percent."""

    number: float
    is_percent: bool = False

    @classmethod
    def parse(cls, given: str | float) -> Size | None:
        """None unless it is a number, with or without `%`."""
        text = str(given).strip()
        number = as_number(text.removesuffix("%"))
        return None if number is None or isinstance(given, bool) else cls(number, text.endswith("%"))

    def fits(self, scale: Scale) -> bool:
        """A percentage means something only for a share, whether that is counted to 1 or to 100."""
        return not (self.is_percent and self.number) or scale in ((0, 1), (0, 100))

    def on(self, scale: Scale) -> float:
        """In the units of a figure with this scale. One from 0 to 100 is in percent already."""
        return self.number / 100 if self.is_percent and scale != (0, 100) else self.number


@dataclass(frozen=True)
class Check:
    """One figure, held against its limit."""

    suite: str
    name: str
    """It holds no result, so that a CI server can follow it from one build to the next."""
    outcome: Literal["passed", "missed", "skipped"]
    message: str
    rubric: str

    def __str__(self) -> str:
        where = self.suite if self.name.startswith(self.suite) else f"{self.suite}, {self.name}"
        return printable(f"{where}: {self.message}")


def place(group: Mapping[str, str]) -> str:
    """A group as a gate names it: `[level=5]`."""
    return f"[{','.join(f'{name}={group_label(label)}' for name, label in group.items())}]" if group else ""


def too_few_scores(missing: int, records: int, spared: int) -> str:
    """Says how many scores are missing, and how many would have done if `spared` may be."""
    return (
        f"{missing:,} of {records:,} records have no score or no answer. {records - spared:,} scores like the others "
        f"would have sufficed, and {arg('allow', MISSING_SCORES)} leaves the missing out"
    )


@dataclass(frozen=True)
class Gate:
    """What must hold of one metric of one measure.

    Attributes:
        key: What is read from a figure: `value`, `low`, `high` or a count.
        where: None for the overall figure; else the cells with these values.
    """

    text: str
    measure: Measure
    metric: Metric
    key: str
    where: Group | None
    sign: str
    limit: float

    @classmethod
    def parse(cls, text: str, measures: Sequence[Measure], by: Sequence[str]) -> Gate:
        """Raises InputError for a gate that names no figure of these, or whose outcome no score could change."""

        def wrong(problem: str) -> InputError:
            return InputError(f"{arg('gate', text)}: {problem}")

        found = _GATE.fullmatch(text)
        if not found:
            raise wrong(
                "write what must hold, in quotes, like 'h-score:mean<=2' or 'h-score:rate.high[level=5]<0.2'."
            )
        named = {name: measure for measure in measures for name in measure.names}
        if not found["rubric"] and len(measures) > 1:
            raise wrong(f"say which measure, like '{measures[0].brief}:{text}'.")
        rubric, name = (found["rubric"] or measures[0].name).strip(), found["metric"]
        if rubric not in named:
            raise wrong(f"the run has no measure `{rubric}`. {suggest(rubric, named)}")
        measure = named[rubric]
        metrics = {metric.name: metric for metric in measure.metrics}
        if name not in metrics and (name not in _COUNTS or found["end"]):
            raise wrong(f"{rubric} has no metric `{name}`. {suggest(name, [*metrics, *_COUNTS])}")
        where = None
        if found["where"]:
            parts = [part.partition("=") for part in found["where"].split(",") if part.strip() != _EACH]
            fields = {fold(field): field for field in (*SYSTEMS, *by)}
            if not (by or parts) or any(
                not equals or fold(field) not in fields for field, equals, _ in parts
            ):
                raise wrong(
                    f"in the brackets go FIELD=VALUE for `system` or fields given to {arg('by')}, or * for each group."
                )
            where = {fields[fold(field)]: loosely(value) for field, _, value in parts}
        size = Size(float(found["limit"]), bool(found["percent"]))
        scale = measure.reach_of(metrics[name]) if name in metrics else (0, math.inf)
        if not size.fits(scale):
            what = "is no share" if name in metrics else "counts records"
            raise wrong(f"`{name}` {what}, so it takes no percentage. Give the limit in its own units.")
        metric, key = (
            (metrics[name], found["end"] or "value") if name in metrics else (measure.metrics[0], name)
        )
        gate = cls(text, measure, metric, key, where, found["sign"], size.on(scale))
        if scale and gate.holds(scale[0]) == gate.holds(scale[1]):
            reach = f"from {scale[0]:g} to {scale[1]:g}" if name in metrics else "0 or more"
            advice = " Write a percentage as 20%." if scale == (0, 1) and gate.limit > 1 else ""
            raise wrong(
                f"`{name}` is {reach}, so this {'always' if gate.holds(scale[0]) else 'never'} holds.{advice}"
            )
        return gate

    @property
    def is_count(self) -> bool:
        """Whether it limits a number of records, and not a figure."""
        return self.key in _COUNTS

    def holds(self, number: float | None) -> bool:
        """Whether a number keeps to the limit. One that does not exist does not."""
        return number is not None and bool(SIGNS[self.sign](number, self.limit))

    def covers(self, group: Group) -> bool:
        """Whether a group has the values in the brackets."""
        return all(loosely(group.get(name, "")) == value for name, value in (self.where or {}).items())

    def cells(
        self, scores: Scores, apart: Sequence[str] = (), *, each_system: bool = True
    ) -> Iterator[tuple[Group, Ints]]:
        """The groups that it is held against. None pools systems, but a count must hold of the pool too.

        Args:
            scores: With the grouping that the brackets refer to.
            apart: Fields that every figure keeps apart, such as `run`.
            each_system: False for a figure that is about the judge, and not about the systems.
        """
        grouping, where = scores.grouping, self.where
        in_groups = where is not None and not (where and set(where) <= set(SYSTEMS) - set(grouping.by))
        fields = list(dict.fromkeys([*apart, *(grouping.by if in_groups else ()), *(where or ())]))
        named = [*fields, *filter(None, [grouping.macro])]  # a mean over the systems has been asked for
        systems = [name for name in scores.system_fields if name not in named] if each_system else []
        if any(is_field(name, "system") for name in named):
            systems = [name for name in systems if name != "system"]
        for by in ([fields] if self.is_count and systems else []) + [[*fields, *systems]]:
            yield from ((group, rows) for group, rows in scores.cells(by) if self.covers(group))

    def checks(self, figures: Iterable[Figure], allowed: Collection[str]) -> list[Check]:
        """One for each of these figures. A gate that has none misses."""
        found = []
        for figure in figures:
            holds, said = self._outcome(figure, MISSING_SCORES in allowed)
            name = f"{self.text} {place(figure.group)}".rstrip()
            found.append(Check(self.text, name, "passed" if holds else "missed", said, self.measure.rubric))
        return found or [
            Check(self.text, self.text, "missed", "the run has no such group", self.measure.rubric)
        ]

    def _outcome(self, figure: Figure, allows_missing: bool) -> tuple[bool, str]:
        counts: Row = figure.counts
        found = counts[self.key] if self.is_count else getattr(figure.estimate, self.key)
        said = f"there is no figure ({figure.estimate.note})" if found is None else f"it is {found:.6g}"
        said += "".join(f", {name} {value or BLANK}" for name, value in figure.group.items())
        said += f" (n {counts['n']:,}, failed {counts['failed']:,})"
        if not self.holds(found) or self.is_count or allows_missing:
            return self.holds(found), said
        for system, count in figure.measure.lacking if self.metric.official else ():
            if loosely(figure.group.get("system", system)) == loosely(system):
                lacks = f"{system or 'the run'} lacks {count:,} of the benchmark's questions"
                return (
                    False,
                    f"{said}, but {lacks}. {arg('allow', MISSING_SCORES)} takes a part for the whole",
                )
        could_be = [getattr(each, self.key) for each in figure.supposed()] if figure.missing else []
        if all(map(self.holds, could_be)):
            return True, said
        beyond = [math.inf if end is None else end for end in could_be if not self.holds(end)]
        worst = max(beyond, key=lambda end: abs(end - found))
        room = (
            round(figure.missing * (self.limit - found) / (worst - found), 9) if math.isfinite(worst) else 0
        )
        spared = min(
            figure.missing - 1, max(0, math.floor(room) if "=" in self.sign else math.ceil(room) - 1)
        )
        reach = f"could be {worst:.6g}" if math.isfinite(worst) else "has no bound"
        return False, f"{said}, but it {reach}: {too_few_scores(figure.missing, figure.records, spared)}"


def checks_of(gates: Sequence[str], scores: Scores, apart: Sequence[str] = ()) -> list[Check]:
    """Holds each gate against the figures of some scores. `apart` is as for `Gate.cells`."""
    found = []
    for gate in [Gate.parse(text, scores.measures, scores.grouping.by) for text in gates]:
        columns = scores.of(gate.measure.name)
        figures = (
            figure
            for group, rows in gate.cells(scores, apart)
            for figure in figures_of(scores, columns, group, rows, [gate.metric])
        )
        found += gate.checks(figures, scores.runs.allowed)
    return found
