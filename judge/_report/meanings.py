"""What a figure is, in words, from what its measure says of itself."""

from __future__ import annotations

from judge._core import Measure, Metric
from judge._stats.table import FROM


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
            else "A formula of sums over all records"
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
