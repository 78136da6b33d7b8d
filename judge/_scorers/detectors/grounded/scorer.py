"""Asks a local model about each claim, and marks the sentences that its evidence does not support."""

from __future__ import annotations

from judge._core import MEAN, RATE, FlagRule, Measure, Record, RecordError, Score, is_blank
from judge._core.rows import Span
from judge._core.spans import CONTRADICTED, NO_CONTEXT, SUPPORTED, UNSUPPORTED, marked
from judge._records.turns import holds_conversation
from judge._rubric import ScorerRef
from judge._scorers.base import CONTEXT_OR_CONVERSATION, ScorerInfo, Setup, response_of
from judge._scorers.context import Context, together
from judge._scorers.detectors.classifiers import pair_prompt, read_probabilities, sampler_of, threshold_of
from judge._scorers.detectors.grounded import calibration, words
from judge._scorers.detectors.grounded.checks import Check, checks_of
from judge._scorers.detectors.grounded.claims import is_yes_or_no

DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
_NOT_ENGLISH = "do not look like English, the one language that this detector was measured on"


class Grounded:
    info = ScorerInfo(
        "A local model's probability that the context does not support some sentence of the response",
        needs=(("response",), CONTEXT_OR_CONVERSATION),
        uses=("question", "history"),
        options=("model", "threshold"),
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self._rule = FlagRule(">", threshold_of(ref))
        self._sampler = sampler_of(ref, setup, DEFAULT_MODEL)
        measure = Measure(ref.name, (MEAN, RATE), "lower", (0, 1), 3, self._rule)
        self.info = self.info.of(ref, measure, model=self._sampler.model.name)

    async def score(self, record: Record, context: Context) -> Score:
        response = response_of(record)
        if is_blank(response):
            return Score.skipped("the response is empty")
        if record.get("context") is None and not holds_conversation(record):
            raise RecordError("the record has no `context`")
        if is_yes_or_no(response):
            return Score.skipped("a bare yes or no states nothing that could be looked up; it needs a judge")
        checks = checks_of(record, response)
        spans = await together([self._span(check, context) for check in checks])
        value = calibration.of_record(max((span["probability"] for span in spans), default=0.0))
        score = marked(Score("ok", value, self._rule.flags(value)), spans, response)
        if checks and not checks[0].premise:
            score.warning = NO_CONTEXT
        elif not words.may_be_english(response):
            score.warning = _NOT_ENGLISH
        return score

    async def _span(self, check: Check, context: Context) -> Span:
        probability, contradiction = 1.0, None
        if check.premise:
            prompt = pair_prompt(check.premise, check.claim.text)
            answer = await context.ask(prompt, read_probabilities, sampler=self._sampler)
            if answer.verdict is None:
                raise RecordError(answer.reason)
            entailment, contradiction = answer.verdict["probability"], answer.verdict.get("contradiction")
            probability = calibration.of_sentence(
                calibration.with_reading(check.signals, entailment, contradiction)
            )
        label = SUPPORTED
        if self._rule.flags(calibration.of_record(probability)):  # it would flag the record by itself
            label = CONTRADICTED if contradiction and contradiction > 0.5 else UNSUPPORTED
        start, end = check.claim.start, check.claim.end
        return {
            "start": start,
            "end": end,
            "label": label,
            "probability": probability,
            "evidence": check.evidence,
        }
