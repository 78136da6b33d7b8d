"""A protocol's `[metrics]` and those of every comparison of two answers, with the numbers that their formulas sum."""

from __future__ import annotations

import re
from collections.abc import Callable, Set
from dataclasses import replace
from itertools import chain
from typing import Any

from judge._core import MEAN, RATE, Measure, Metric, Record, RecordError, as_number, as_text, canonical
from judge._core.measure import ALL, SETS, UNREADABLE, digits_for
from judge._json import Json
from judge._rubric import Rubric
from judge._rubric.expression import Expression
from judge._rubric.protocol import Figure
from judge._stats.formula import compiled

WIN_RATE = Metric(
    "win_rate", "mean", ("value",), about="The share of pairs that the response wins, with a tie as half"
)
OUTCOMES = (
    Metric("wins", "rate", ("wins",)),
    Metric("ties", "rate", ("ties",), neutral=True),
    Metric("losses", "rate", ("losses",), better="lower"),
)
ORDER_AGREEMENT = Metric(
    "order_agreement",
    "rate",
    ("order_agreement",),
    neutral=True,
    about="The share of pairs with the same verdict in both orders",
)
LONGER_WINS = Metric(
    "longer_wins",
    "rate",
    ("longer_wins",),
    neutral=True,
    about="The share of decided pairs that the longer answer wins",
)
ACCURACY = Metric("accuracy", "rate", ("accuracy",), about="The share of verdicts that match the label")


def metrics_of(both_orders: bool, has_labels: bool) -> tuple[Metric, ...]:
    accuracy = [ACCURACY] if has_labels else []
    agreement = [ORDER_AGREEMENT] if both_orders else []
    return (*accuracy, WIN_RATE, *OUTCOMES, *agreement, LONGER_WINS)


def better_answer(record: Record) -> float | None:
    """The value that a pair should have, by its `label`: 1 names the response, and 2 the baseline."""
    return {"1": 1.0, "2": 0.0}.get(canonical(record.get("label")))


def numbers_of(names: Json, record: Record) -> dict[str, float]:
    """One vote's numbers for the metrics above. Lengths are in characters."""
    outcome = _side(names["value"])
    numbers = {"wins": outcome == 1, "ties": outcome == 0.5, "losses": outcome == 0}
    if names["orders"] == 2:
        numbers["order_agreement"] = _side(names["response_first"]) == _side(names["baseline_first"])
    answers = [record.get("response"), record.get("baseline")]
    ours, theirs = (len(as_text(answer)) for answer in answers)
    if outcome != 0.5 and ours != theirs and None not in answers:
        numbers["longer_wins"] = (ours > theirs) == (outcome == 1)
    if (wanted := better_answer(record)) is not None:
        numbers["accuracy"] = outcome == wanted
    return {name: float(number) for name, number in numbers.items()}


def _side(preference: float) -> float:
    return preference if preference == 0.5 else float(preference > 0.5)


OFFICIAL = "official"
"""A metric whose name begins so reads replies as the paper does."""
DROP, NONE = "drop", "none"
"""The values of `official.unreadable` that are no verdict."""
GIVEN = frozenset({"verdict", "value", "response_first", "baseline_first", "verdicts"})
"""What expressions may read besides the criteria and the record's fields."""
_TAKEN = (*GIVEN, "mean", "rate", "flag", "flagged_value", "severity", UNREADABLE, SETS)


class Metrics:
    def __init__(self, rubric: Rubric) -> None:
        """Raises InputError."""
        self._rubric = rubric
        self._source, self._numbers = rubric.source, rubric.protocol.numbers
        self._expressions: dict[bool, dict[str, Expression]] = {False: {}, True: {}}
        """For judge's reading and for the official one: how each key of a score's `stats` is computed."""
        self.reads: dict[str, tuple[set[str], set[str]]] = {}
        """For each metric, the names that it needs, and all that it reads."""
        figures = rubric.protocol.metrics
        of_pairs = metrics_of(both_orders=True, has_labels=True) if rubric.protocol.orders else ()
        taken = {*_TAKEN, *(metric.name for metric in of_pairs)}
        taken |= {name for name in self._numbers if name in figures or name.startswith(ALL)}
        for name in (*figures, *self._numbers):
            if name in taken or not name.isidentifier():
                key = "metrics" if name in figures else "numbers"
                raise self._source.error(
                    key,
                    f"`{key}.{name}` needs another name: a plain word that is not yet in use."
                    + f" In a formula, `{ALL}` is put before a number's name." * name.startswith(ALL),
                )
        if rubric.protocol.official is None and any(name.startswith(OFFICIAL) for name in figures):
            raise self._source.error("metrics", "an official metric needs an [official] table. Add one.")
        self._declared = [self._metric(name, figure) for name, figure in figures.items()]

    def measure(self, has_labels: bool = False, absent: Set[str | None] = frozenset()) -> Measure:
        """The official metrics come first. With `has_labels`, a pair has `accuracy`. No record has `absent` fields."""
        rubric, official = self._rubric, self._rubric.protocol.official
        shown = (
            each for each in self._declared if rubric.protocol.metrics[each.name].only_with not in absent
        )
        declared = sorted(shown, key=lambda metric: not metric.official)
        measure = Measure(rubric.name, ())
        if official:
            said = {DROP: "left out", NONE: "counted as no verdict"}.get(str(official.unreadable))
            measure = replace(measure, unreadable=said or f"counted as {as_text(official.unreadable)}")
        if rubric.protocol.orders:
            metrics = (*declared, *metrics_of(rubric.protocol.orders == "both", has_labels))
            return replace(
                measure, metrics=metrics, better="higher", scale=(0, 1), digits=3, role="preference"
            )
        if rubric.protocol.checklist:
            return replace(measure, metrics=(*declared, MEAN), better="higher", digits=3)
        criterion, scale = next(iter(rubric.scales.items()))
        return replace(
            measure,
            metrics=(*declared, MEAN, RATE) if scale.flag_rule else (*declared, MEAN),
            better=rubric.criteria[criterion].better,
            scale=scale.bounds,
            digits=digits_for(scale.bounds),
            flag_rule=scale.flag_rule,
        )

    def numbers(self, find: Callable[[str], Any], official: bool) -> dict[str, float]:
        """One vote's numbers. One whose expression gives none is left out. Raises RecordError."""
        found = {name: as_number(each(find)) for name, each in self._expressions[official].items()}
        numbers = {name: number for name, number in found.items() if number is not None}
        for metric in self._declared:
            if metric.kind == "rate" and not 0 <= (share := numbers.get(metric.name, 0)) <= 1:
                raise RecordError(
                    f"`metrics.{metric.name}` gives {share:g}, but a `rate` is from 0 to 1; use `mean`"
                )
        return numbers

    def _metric(self, name: str, figure: Figure) -> Metric:
        official, formula = name.startswith(OFFICIAL), None
        if figure.formula is None:
            text = figure.mean or figure.rate or ""
            expressions = {name: Expression(text, f"metrics.{name}", self._source)}
            numbers: tuple[str, ...] = (name,)
        else:
            formula, numbers, expressions = self._formula(name, figure, f"_{OFFICIAL}" if official else "")
        controls = {}
        if control := figure.control:
            texts = (control.gap, control.difficulty, control.weight, *chain(*control.anchors))
            controls = {
                f"{name}_{place}": Expression(text, f"metrics.{name}.control", self._source)
                for place, text in enumerate(texts)
            }
        expressions |= controls
        self._expressions[official] |= expressions
        fields = {*figure.within, *([figure.sum_over] if figure.sum_over else [])}
        self.reads[name] = (
            fields.union(*(each.required for each in expressions.values())),
            fields.union(*(each.names for each in expressions.values())),
        )
        scale = (0.0, 1.0) if figure.rate else figure.range
        return Metric(
            name,
            "corpus" if formula else "rate" if figure.rate else "mean",
            numbers,
            formula,
            scale,
            neutral=figure.better == "neither",
            better=None if figure.better == "neither" else figure.better,
            digits=digits_for(scale) if figure.digits is None else figure.digits,
            official=official,
            within=tuple(figure.within),
            sum_over=figure.sum_over,
            part_scale=figure.part_range,
            controls=tuple(controls),
            about="The percentage that a logistic fit predicts, with one influence taken out"
            if controls
            else "",
        )

    def _formula(
        self, name: str, figure: Figure, suffix: str
    ) -> tuple[str, tuple[str, ...], dict[str, Expression]]:
        """The formula over the keys that a score stores, those keys, and how they are computed."""
        text = figure.formula or ""
        known = {number: number for number in self._numbers}
        if figure.within:
            known |= {f"{ALL}{number}": number for number in self._numbers}
        allowed = (*known, SETS) if figure.within else tuple(known)
        try:
            compiled(text, allowed)
        except ValueError as error:
            raise self._source.error(
                "metrics", f"in the formula of `metrics.{name}`, {error}. Check [numbers]."
            ) from None
        used = [word for word in dict.fromkeys(re.findall(r"\w+", text)) if word in allowed]
        stored = {word: word + suffix for word in used if word in known}
        if not stored:
            raise self._source.error("metrics", f"the formula of `metrics.{name}` reads none of [numbers].")
        expressions = {
            known[word] + suffix: Expression(
                self._numbers[known[word]], f"numbers.{known[word]}", self._source
            )
            for word in stored
        }
        formula = re.sub(r"\w+", lambda word: stored.get(word[0], word[0]), text)
        return formula, tuple(stored.get(word, word) for word in used), expressions
