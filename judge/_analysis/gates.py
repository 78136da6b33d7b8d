"""Gates: limits that a run's figures must keep to, such as `h-score:rate.high<0.2`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judge._analysis.sizes import Size
from judge._core import InputError, Measure, arg, canonical, fold, log, suggest
from judge._core.measure import SIGNS
from judge._core.rows import Row
from judge._report.checks import Check, place
from judge._report.figures import Figures

_GATE = re.compile(
    r"\s*(?:(?P<rubric>[^\[]+):)?\s*(?P<metric>[\w.-]+?)(?:\.(?P<end>low|high))?\s*(?:\[(?P<where>.+)\])?"
    r"\s*(?P<sign>[<>]=?)\s*(?P<limit>-?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)\s*(?P<percent>%)?\s*"
)
_COUNTS = ("n", "failed", "skipped", "fallback")
_EACH = "*"


@dataclass(frozen=True)
class Gate:
    text: str
    rubric: str
    metric: str
    key: str
    """What is read from a row: `value`, `low`, `high` or a count."""
    where: dict[str, str] | None
    """None for the overall figure; else the cells with these values."""
    sign: str
    limit: float

    @classmethod
    def parse(cls, text: str, measures: Sequence[Measure], by: Sequence[str]) -> Gate:
        def wrong(problem: str) -> InputError:
            return InputError(f"{arg('gate', text)}: {problem}")

        found = _GATE.fullmatch(text)
        if not found:
            raise wrong(
                "write what must hold, in quotes, like 'h-score:mean<=2' or 'h-score:rate.high[level=5]<0.2'."
            )
        named = {measure.name: measure for measure in measures}
        if not found["rubric"] and len(named) > 1:
            raise wrong(f"say which rubric, like '{measures[0].name}:{text}'.")
        rubric, metric = (found["rubric"] or measures[0].name).strip(), found["metric"]
        if rubric not in named:
            raise wrong(f"the run has no rubric `{rubric}`. {suggest(rubric, named)}")
        metrics = [known.name for known in named[rubric].metrics]
        if metric not in metrics and (metric not in _COUNTS or found["end"]):
            raise wrong(f"{rubric} has no metric `{metric}`. {suggest(metric, [*metrics, *_COUNTS])}")
        where = None
        if found["where"]:
            parts = [part.partition("=") for part in found["where"].split(",") if part.strip() != _EACH]
            fields = {fold(name): name for name in by}
            if not by or any(not equals or fold(name) not in fields for name, equals, _ in parts):
                raise wrong(
                    f"in the brackets go FIELD=VALUE for fields given to {arg('by')}, or * for each group."
                )
            where = {fields[fold(name)]: canonical(value) for name, _, value in parts}
        limit = float(found["limit"])
        if found["percent"] and limit:
            if metric not in metrics:
                raise wrong(f"`{metric}` counts records. Give a number of them, and not a percentage.")
            limit = Size(limit, True).on(named[rubric].scale_of(named[rubric].metric(metric)))
        metric, key = (metric, found["end"] or "value") if metric in metrics else (metrics[0], metric)
        return cls(text, rubric, metric, key, where, found["sign"], limit)

    def _covers(self, group: dict[str, str]) -> bool:
        if self.where is None or not group:
            return self.where is None and not group
        return all(canonical(group.get(name)) == value for name, value in self.where.items())

    def checks(self, rows: Sequence[Row]) -> Iterator[Check]:
        """One for each figure that it covers. A figure that does not exist misses its gate."""
        own = [row for row in rows if (row["rubric"], row["metric"]) == (self.rubric, self.metric)]
        if self.where is not None or any(not row["group"] for row in own):  # a table of systems has no whole
            own = [row for row in own if self._covers(row["group"])]
        if not own:
            yield Check(self.text, self.text, "missed", "the run has no such group")
        for row in own:
            found = row.get(self.key)
            holds = found is not None and SIGNS[self.sign](found, self.limit)
            said = f"there is no figure ({row.get('note')})" if found is None else f"it is {found:.6g}"
            said += "".join(f", {name} {value}" for name, value in row["group"].items())
            said += f" (n {row['n']:,}, failed {row['failed']:,})"
            name = f"{self.text} {place(row['group'])}".rstrip()
            yield Check(self.text, name, "passed" if holds else "missed", said)


def _warn_if_off_scale(gate: Gate, measure: Measure) -> None:
    """`rate<20` holds whatever the scores are."""
    scale = None if gate.key in _COUNTS else measure.reach_of(measure.metric(gate.metric))
    if scale and not scale[0] <= gate.limit <= scale[1]:
        advice = " Write a percentage as 20%." if scale == (0, 1) else ""
        log.warning(
            "%s",
            f"{arg('gate', gate.text)}: {gate.metric} is from {scale[0]:g} to {scale[1]:g}, so this limit tests "
            f"nothing.{advice}",
        )
    elif scale not in (None, (0, 1), (0, 100)) and gate.limit and gate.text.rstrip().endswith("%"):
        log.warning(
            "%s",
            f"{arg('gate', gate.text)}: {gate.metric} is no percentage, and the limit is read as {gate.limit:g}. "
            "Write it in the figure's own units.",
        )


def checks(
    gates: Sequence[str],
    rows: Sequence[Row],
    measures: Sequence[Measure],
    by: Sequence[str],
    each_run: Sequence[Row] = (),
) -> list[Check]:
    """Where runs are kept apart, a gate without brackets is held against `each_run`, their overall rows."""
    parsed = [Gate.parse(text, measures, by) for text in gates]
    for gate in parsed:
        _warn_if_off_scale(gate, next(measure for measure in measures if measure.name == gate.rubric))
    overall = each_run or rows
    return [check for gate in parsed for check in gate.checks(overall if gate.where is None else rows)]


def misses(found: Sequence[Check]) -> list[str]:
    return [f"{check.suite}: {check.message}" for check in found if check.outcome == "missed"]


def missed(gates: Sequence[str], figures: Figures) -> list[str]:
    return misses(checks(gates, figures.rows, figures.measures, figures.grouping.by))
