"""From the arms' answers to the paper's table. Everything here is judge's public API."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from questions import Row

import judge

NAMES = {
    "majority": "No image",
    "base": "Base alone",
    "source": "Source alone",
    "best": "Best of the two",
    "identity": "Q = I",
    "paiq": "PAIQ",
}


@judge.scorer(better="higher")
def exact(record: Mapping[str, Any]) -> float:
    """100 if the response has the reference's words and no others, whatever their case, and else 0."""
    response, reference = (re.findall(r"\w+", record[key].casefold()) for key in ("response", "reference"))
    return 100.0 * (response == reference)


def tabulate(answers: list[Row], output: Path, model: str, base_url: str | None) -> str:
    """Judges the answers into `output/run`, writes `output/table.tex`, and gives the tables as text."""
    blind = ""
    if model.partition(":")[0] == "local":  # the embedded judge cannot see
        blind, answers = ",images=never", [_quoted(row) for row in answers]
    accuracy, hallucination = f"vqa-accuracy{blind}", f"vqa-hallucination{blind}"
    judging: dict[str, Any] = {"model": model, "base_url": base_url, "cluster": "picture"}

    # The best of the two is a system too, made of whichever answer has the higher Accuracy. Nothing is judged twice.
    singles = [row for system in ("base", "source") for row in answers if row["system"] == system]
    best = _best_of_two(singles, judge.run(singles, accuracy, **judging), accuracy)
    run = judge.run(answers + best, [accuracy, hallucination, exact], output=output / "run", **judging)

    def table(systems: list[str], baseline: str, measures: dict[str, str]) -> judge.Result:
        shown: dict[str, Any] = {"where": {"system": systems}, "only": list(measures), "digits": 1}
        names = {system: NAMES[system] for system in systems} | measures
        return judge.report(run, baseline=baseline, by="dataset", macro="dataset", name=names, **shown)

    both = {accuracy: "Acc.", hallucination: "Hall."}
    paper = table(["base", "source", "best", "identity", "paiq"], "base", both)
    (output / "table.tex").write_text(paper.format("latex"), encoding="utf-8")
    ablation = table(["identity", "paiq"], "identity", {accuracy: "Acc."})
    sight = table(["majority", "base", "source", "identity", "paiq"], "majority", {"exact": "Exact"})
    return "\n\n".join([str(paper), str(ablation), str(sight), _agreement(run, accuracy)])


def _quoted(row: Row) -> Row:
    """The embedded judge takes a bare "No" for its own verdict, and so fails it even when it is right."""
    return row | {key: f'He said "{row[key]}".' for key in ("response", "reference") if row[key]}


def _best_of_two(rows: list[Row], run: judge.Run, accuracy: str) -> list[Row]:
    """A tie goes to the earlier row. A question with a failed judgment is left out."""
    scored: dict[int, list[tuple[float, Row]]] = {}
    for row, result in zip(rows, run.results, strict=True):
        if (value := result["scores"][accuracy]["value"]) is not None:
            scored.setdefault(row["id"], []).append((value, row))
    pairs = [pair for pair in scored.values() if len(pair) == 2]
    return [max(pair, key=lambda side: side[0])[1] | {"system": "best"} for pair in pairs]


def _agreement(run: judge.Run, accuracy: str) -> str:
    arms = [
        result["scores"] for result in run.results if result["record"]["system"] not in ("best", "majority")
    ]
    judged = [scores for scores in arms if scores[accuracy]["status"] == "ok"]
    verdicts = [(scores[accuracy]["value"] >= 80, scores["exact"]["value"] == 100) for scores in judged]
    lenient, strict = verdicts.count((True, False)), verdicts.count((False, True))
    return (
        f"Accuracy of 80 or more agrees with exact match on {len(verdicts) - lenient - strict} of {len(verdicts)} "
        f"answers.\nThe judge passes {lenient} that do not match, and fails {strict} that do."
    )
