"""The metrics that every comparison of two answers has, and the numbers behind them."""

from __future__ import annotations

from judge._core import Metric, Record, as_text, canonical
from judge._json import Json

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
