"""Asks a local model what each sentence claims, and whether the record's sources support that.

A sentence's verdict depends on nothing else in the response but the lead-in of its list. The record's value is that
of its worst sentence.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

from judge._core import (
    MEAN,
    RATE,
    Deferred,
    FlagRule,
    Invalid,
    Measure,
    Message,
    Prompt,
    Record,
    RecordError,
    Reply,
    Score,
    as_text,
    is_blank,
)
from judge._core.language import language_of
from judge._core.rows import Span
from judge._core.sentences import CLAUSE, CONJUNCTION, Sentence, clauses, sentences
from judge._core.spans import CONTRADICTED, NO_CONTEXT, SUPPORTED, UNSUPPORTED, marked
from judge._json import loads
from judge._records.turns import holds_conversation
from judge._rubric import ScorerRef
from judge._scorers.base import CONTEXT_OR_CONVERSATION, ScorerInfo, Setup, response_of
from judge._scorers.context import Context, together
from judge._scorers.detectors.classifiers import pair_prompt, read_probabilities, sampler_of, threshold_of
from judge._scorers.detectors.grounded.sources import NARROW, WIDE, Check, Sources

_DOUBT = (0.2, 0.62)
"""Between these probabilities of support, more evidence may change the verdict."""
_NEW_FIGURE = 2.0
"""The log odds that count against a claim with a figure that its sources lack."""
_SUREST = 1e-6


class Reading(NamedTuple):
    """The model's probabilities for one premise."""

    support: float
    contradiction: float = 0.0


def is_in_doubt(reading: Reading, has_new_figure: bool) -> bool:
    """Whether the claim is worth reading again, with a wider premise."""
    return has_new_figure or _DOUBT[0] < reading.support < _DOUBT[1]


def probability_of(readings: Sequence[Reading], has_new_figure: bool) -> float:
    """The readings count alike."""
    against = fmean(math.log((1 - support + _SUREST) / (support + _SUREST)) for support, _ in readings)
    return round(1 / (1 + math.exp(-against - _NEW_FIGURE * has_new_figure)), 4)


_YES_OR_NO = re.compile(r"\W*(?:yes|no)\W*", re.IGNORECASE)
_OPENING = re.compile(rf"\A{CONJUNCTION} ")
_PAUSE = " ,;:-–—"
_BARE_WORDS = 3


def parts_of(sentence: Sentence) -> list[str]:
    """The clauses that the model is asked about. Those of a list's item follow its lead-in."""
    lead_in = _lead_in(sentence)
    return [*[lead_in][: bool(lead_in)], *clauses(sentence.text)]


def claim_of(sentence: Sentence, is_claim: Sequence[bool], question: str) -> str:
    """The sentence from its first claim to its last; empty if it has none.

    Args:
        sentence: Of the response.
        is_claim: For each of `parts_of` it.
        question: A bare answer such as "1931" states nothing without it.
    """
    own = clauses(sentence.text)
    places = [place for place, each in enumerate(is_claim[-len(own) :]) if each]
    if not places:
        return ""
    text = sentence.text
    if sentence.kind != "row" and (kept := own[places[0] : places[-1] + 1]) != own:
        text = _OPENING.sub("", "".join(kept)).rstrip(_PAUSE)
        text = text[:1].upper() + text[1:] + ("." if places[-1] < len(own) - 1 else "")
    if lead_in := _lead_in(sentence):
        return lead_in + text
    if is_yes_or_no(text):
        return ""
    if len(text.split()) <= _BARE_WORDS and (
        asked := [s for s in sentences(question) if s.text.endswith("?")]
    ):
        return f"{asked[-1].text} {text}"
    return text


def is_yes_or_no(text: str) -> bool:
    """Whether it is that one word."""
    return _YES_OR_NO.fullmatch(text) is not None


def _lead_in(sentence: Sentence) -> str:
    """For an item that says nothing by itself, such as "Dogs": the last clause of what introduces it."""
    if (
        not sentence.lead_in
        or sentence.kind == "row"
        or (sentence.is_whole and len(sentence.text.split()) > _BARE_WORDS)
    ):
        return ""
    last = _OPENING.sub("", clauses(sentence.lead_in)[-1])
    return f"{last[:1].upper()}{last[1:]}: "


DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
LANGUAGES = ("en", "es", "fr")
"""Those in which its balanced accuracy was measured at 0.65 or more, with the response and the context in the same."""
_REVISION = 2
"""It is in the signature and in each request's key, so it rises with a change of the model's heads too."""


class Grounded:
    """The scorer. Its model is asked like any other, so its replies are cached and replay."""

    info = ScorerInfo(
        "A local model's probability that the context does not support some sentence of the response",
        needs=(("response",), CONTEXT_OR_CONVERSATION),
        uses=("question", "history"),
        options=("model", "threshold", "languages"),
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self._rule = FlagRule(">", threshold_of(ref))
        self._sampler = replace(sampler_of(ref, setup, DEFAULT_MODEL), params={"revision": _REVISION})
        self._languages = _languages_of(ref)
        measure = Measure(ref.name, (MEAN, RATE), "lower", (0, 1), 3, self._rule)
        self.info = self.info.of(ref, measure, model=self._sampler.model.name).revised(_REVISION)

    async def score(self, record: Record, context: Context) -> Score:
        response = response_of(record)
        if is_blank(response):
            return Score.skipped("the response is empty")
        if record.get("context") is None and not holds_conversation(record):
            raise RecordError("the record has no `context`")
        found, sources = sentences(response), Sources(record)
        self._check_languages(" ".join(sentence.text for sentence in found), sources.prose)
        question = as_text(record.get("question"))
        read = await together([self._span(sentence, question, sources, context) for sentence in found])
        spans = [span for span in read if span]
        if not spans and any(is_yes_or_no(clauses(sentence.text)[0]) for sentence in found):
            return Score.skipped("a bare yes or no states nothing that could be looked up; it needs a judge")
        value = max((span["probability"] for span in spans), default=0.0)
        warning = NO_CONTEXT if spans and not sources.passages else None
        return marked(Score("ok", value, self._rule.flags(value), warning=warning), spans, response)

    def _check_languages(self, response: str, context: str) -> None:
        """A text that is too short to tell is taken to be in the other's language."""
        of_context = language_of(context, language_of(response))
        found = {language_of(response, of_context), of_context}
        if not any(found <= together for together in self._languages):
            raise RecordError(
                f"the record seems to be in {' and '.join(f'`{code}`' for code in sorted(found))}, in which "
                "`grounded` is not known to do better than chance; `faithfulness` with a judge reads any language"
            )

    async def _span(
        self, sentence: Sentence, question: str, sources: Sources, context: Context
    ) -> Span | None:
        """None if the sentence claims nothing."""
        try:
            is_claim = await self._claims_among(parts_of(sentence), context)
        except Deferred:  # a dry run counts the request that would follow
            if sources.passages:
                with suppress(Deferred):
                    await self._read(sentence.text, sources.check(sentence.text, NARROW), context)
            raise
        if not (claim := claim_of(sentence, is_claim, question)):
            return None
        sources = sources.for_claim(claim)
        span: Span = {"start": sentence.start, "end": sentence.end, "label": UNSUPPORTED}
        if not sources.passages:
            return span | {"probability": 1.0, "evidence": []}
        if (evidence := sources.quoting(sentence.text, claim)) is not None:
            return span | {"label": SUPPORTED, "probability": 0.0, "evidence": evidence}
        check = sources.check(claim, NARROW)
        readings = [await self._read(claim, check, context)]
        if (
            is_in_doubt(readings[0], check.has_new_figure)
            and (wide := sources.check(claim, WIDE)).premise != check.premise
        ):
            check = wide
            readings.append(await self._read(claim, check, context))
        probability = probability_of(readings, check.has_new_figure)
        if not self._rule.flags(probability):
            span["label"] = SUPPORTED
        elif readings[-1].contradiction > 0.5:
            span["label"] = CONTRADICTED
        return span | {"probability": probability, "evidence": check.evidence}

    async def _claims_among(self, parts: list[str], context: Context) -> list[bool]:
        prompt = Prompt(tuple(Message(CLAUSE, part) for part in parts), name="clauses")
        answer = await context.ask(prompt, partial(_read_claims, len(parts)), sampler=self._sampler)
        if answer.verdict is None:
            raise RecordError(answer.reason)
        return answer.verdict

    async def _read(self, claim: str, check: Check, context: Context) -> Reading:
        answer = await context.ask(
            pair_prompt(check.premise, claim), read_probabilities, sampler=self._sampler
        )
        if answer.verdict is None:
            raise RecordError(answer.reason)
        return Reading(answer.verdict["probability"], answer.verdict.get("contradiction", 0))


def _languages_of(ref: ScorerRef) -> list[set[str]]:
    """The sets of languages that one record may mix."""
    if "languages" not in ref.options:
        return [{code} for code in LANGUAGES]
    named = ref.options["languages"].lower().split("+")
    if not all(len(code) == 2 and code.isalpha() for code in named):
        raise ref.error("`languages` takes two-letter codes with + between them, such as en+ja.")
    return [set(named)]


def _read_claims(count: int, reply: Reply) -> list[bool]:
    with suppress(ValueError, TypeError, KeyError):
        if len(found := [probability > 0.5 for probability in loads(reply.text or "")["claims"]]) == count:
            return found
    raise Invalid("the stored reply holds no probability for each clause")
