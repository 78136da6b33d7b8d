"""How a table names, orders and rounds its figures. JSON and CSV are not styled."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from judge._core import InputError, Measure, Metric, arg, canonical, suggest
from judge._core.measure import FROM
from judge._core.rows import Row
from judge._core.text import interval, number, within, within_reach


@dataclass(frozen=True)
class Style:
    """What the user has asked of a table's look."""

    names: Mapping[str, str] = field(default_factory=dict)
    """What to print for a value, a field, a rubric, a metric or `RUBRIC:METRIC`. They come in this order."""
    digits: int | None = None
    percent: bool = False
    compact: bool = False
    """Leaves the intervals out."""

    def name(self, text: str) -> str:
        """What to print for it."""
        return self.names.get(text, text)

    def measure(self, measure: Measure) -> str:
        """What to print for a measure."""
        return self.names.get(measure.name, measure.brief)

    def place(self, *texts: str) -> int:
        """That of the first of these that is named. What is not named comes last."""
        named = list(self.names)
        return next((named.index(text) for text in texts if text in self.names), len(named))

    def in_percent(self, measure: Measure, metric: Metric) -> bool:
        """Whether this figure is shown times 100."""
        return self.percent and measure.reach_of(metric) == (0, 1)

    def heading(self, measure: Measure, metric: Metric, plain: str) -> str:
        """What stands over a metric's figures: its name from the user, or else `plain`."""
        name = self.names.get(f"{measure.name}:{metric.name}", plain)
        return f"{name} (%)" if self.in_percent(measure, metric) else name

    def figure(self, row: Row, measure: Measure, key: str = "value") -> str:
        """`2.71 [2.20, 3.20]`. With `key="difference"`, it has signs."""
        metric, sign = measure.metric(row["metric"]), key == "difference"
        reach, digits = measure.reach_of(metric), measure.digits_of(metric)
        row = within_reach(row, reach) if sign else within(row, reach)
        numbers = [row[key], None, None] if self.compact else [row[key], row["low"], row["high"]]
        if self.in_percent(measure, metric):
            numbers, digits = [None if each is None else 100 * each for each in numbers], max(1, digits - 2)
        value, low, high = numbers
        if self.digits is None:
            return interval({key: value, "low": low, "high": high}, digits, key, sign)
        value, low, high = (number(each, self.digits, sign) for each in numbers)
        return value if numbers[1] is None else f"{value} [{low}, {high}]"


def names_of(
    given: Mapping[str, str] | Sequence[str], rows: Iterable[Row], measures: Sequence[Measure]
) -> dict[str, str]:
    """Reads `--name OLD=NEW`. Either side may hold an `=`, so OLD is the longest that is in the rows."""
    known: dict[str, str] = {}
    for row in rows if given else ():
        known |= {text: text for text in (*row["group"].values(), *row["group"], row["metric"])}
    for measure in measures:
        for suffix in ("", *(f":{metric.name}" for metric in measure.metrics)):
            known |= {name + suffix: measure.name + suffix for name in measure.names}
    names: dict[str, str] = {}
    for text in given:
        ends = [len(text), *(place for place in reversed(range(len(text))) if text[place] == "=")]
        for end in ends[:1] if isinstance(given, Mapping) else ends:
            wanted = text[:end]
            alike = (name for name in known if canonical(name) == canonical(wanted))
            if found := [wanted] if wanted in known else list(alike):
                new = given[text] if isinstance(given, Mapping) else text[end + 1 :].strip()
                names |= {known[old]: new or old for old in found}
                break
        else:
            old = text.rpartition("=")[0] or text
            raise InputError(
                f"{arg('name', text)}: the table has no `{old}`. {suggest(old, list(known)[:200])}"
            )
    return names


def meaning(measure: Measure, metric: Metric) -> str:
    """What the figure is, where it can lie, and which way is better."""
    scale, better = measure.reach_of(metric), measure.better_of(metric)
    said = _what(measure, metric) + (f", from {scale[0]:g} to {scale[1]:g}." if scale else ".")
    if better:
        return f"{said} {better.capitalize()} is better."
    return f"{said} Neither way is better." if metric.neutral else said


def _what(measure: Measure, metric: Metric) -> str:
    if metric.about:
        return metric.about
    if metric.official:
        return "The paper's own figure"
    if metric.formula:
        plain = len(metric.formula) <= 60 and not metric.sum_over
        return (
            f"{metric.formula}, of the sums over all records"
            if plain
            else "The score of all the records taken together, and not the mean of their own"
        )
    number = metric.numbers[0]
    if number == "flag":
        return "The share of scored records that are flagged"
    if number == "flagged_value":
        return "The mean score of the flagged records alone"
    if number.startswith(FROM):
        return f"The share of scores of {float(number.removeprefix(FROM)):g} or more"
    if number != "value":
        return (
            f"The share of records counted as {number}"
            if metric.kind == "rate"
            else f"The records' mean {number}"
        )
    if metric.kind == "rate":
        return "The share of records that score 1"
    return f"The mean score (1 is “{measure.words[1]}”)" if measure.words else "The mean score"
