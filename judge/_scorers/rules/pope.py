"""POPE: yes/no answers against labels, with "yes" as the positive class."""

from __future__ import annotations

import re
from dataclasses import replace

from judge._core import FLAG_FALSE, Measure, Metric, Record, Score, as_text
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, required, response_of
from judge._scorers.context import Context
from judge._scorers.rules import yes_no
from judge._scorers.rules.degenerate import diagnose
from judge._scorers.rules.prose import Finding, without_echo


def _default(response: str, question: str) -> Finding | None:
    if diagnose(response) == "error":  # "Error: no such file" is no answer of "no"
        return None
    return yes_no.read(without_echo(response, question), question=question)


def _original(response: str) -> bool:
    return {"No", "no", "not"}.isdisjoint(response.partition(".")[0].replace(",", "").split(" "))


def _lmms_eval(response: str) -> bool | None:
    return {"yes": True, "no": False}.get(response.lower().strip())


def _vlmevalkit(response: str) -> bool | None:
    words = set(re.findall(r"[^\W_]+", response.lower())) & {"yes", "no"}
    return "yes" in words if len(words) == 1 else None


_PUBLISHED_RULES = {"original": _original, "lmms-eval": _lmms_eval, "vlmevalkit": _vlmevalkit}


_COUNTS = ("tp", "fp", "fn", "tn", "unread")
"""`unread` is a wrong answer that is in none of the other four."""
_METRICS = tuple(
    Metric(name, "corpus", _COUNTS, formula, neutral=name == "yes_ratio", about=about)
    for name, formula, about in (
        ("accuracy", "(tp + tn) / max(1, tp + fp + fn + tn + unread)", "The share of answers that are right"),
        ("precision", "tp / max(1, tp + fp)", "The share of “yes” answers that are right"),
        ("recall", "tp / max(1, tp + fn)", "The share of “yes” labels that are answered “yes”"),
        ("f1", "2 * tp / max(1, 2 * tp + fp + fn)", "The harmonic mean of precision and recall"),
        (
            "yes_ratio",
            "(tp + fp) / max(1, tp + fp + fn + tn + unread)",
            "The share of answers that are “yes”",
        ),
    )
)
_OUTCOMES = ("right “yes”", "false “yes”", "false “no”", "right “no”", "neither yes nor no")
_UNREAD = "are neither yes nor no by this rule, and count as wrong. Plain `pope` reads free text"
_SKIPPED = "have the label {} and no clear answer, so the figures leave them out"


class Pope:
    info = ScorerInfo(
        "Yes/no answers against labels: accuracy, precision, recall, F1 and the share of yes. No model.",
        needs=(("response",), ("label", "reference")),
        uses=("question",),
        options=("parse",),
        reads_errors=True,
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self._parse = ref.choice("parse", ("default", *_PUBLISHED_RULES))
        measure = Measure(
            ref.name,
            _METRICS,
            "higher",
            (0, 1),
            4,
            FLAG_FALSE,
            about="Whether a yes or no matches the label",
            words=("wrong", "right"),
            outcomes=tuple(zip(_COUNTS, _OUTCOMES, strict=True)),
            by_paper=self._parse in _PUBLISHED_RULES,
        )
        self.info = self.info.of(ref, measure)

    async def score(self, record: Record, context: Context) -> Score:
        cell, response = required(record, "label", "reference"), response_of(record)
        truth = yes_no.label(cell)
        if truth is None:
            return Score.failed(f"the label is {as_text(cell)[:40]!r}; use yes, no, true, false, 1 or 0")
        question = as_text(record.get("question"))
        if self._parse in _PUBLISHED_RULES:
            answer = _PUBLISHED_RULES[self._parse](response)
        elif found := _default(response, question):
            answer = found.yes
        else:
            skipped = Score.skipped("no clear yes or no" if response.strip() else "the response is empty")
            return replace(skipped, warning=_SKIPPED.format("yes" if truth else "no"))
        if answer is None:
            cell, said = "fn" if truth and self._parse == "vlmevalkit" else "unread", None
        elif answer:
            cell, said = "tp" if truth else "fp", "yes"
        else:
            cell, said = "fn" if truth else "tn", "no"
        details = {"answer": said, "stats": {name: int(name == cell) for name in _COUNTS}}
        warning = _UNREAD if answer is None else None
        return Score("ok", float(answer == truth), answer != truth, details=details, warning=warning)
