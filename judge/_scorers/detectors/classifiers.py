"""`nli` and `hhem`. A local classifier is asked like any model, so its replies are cached and replay."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod

from judge._core import (
    MEAN,
    RATE,
    Direction,
    FlagRule,
    Invalid,
    Measure,
    Message,
    Prompt,
    Record,
    Reply,
    Score,
    as_list,
    as_text,
    is_blank,
)
from judge._json import Json, loads
from judge._models.config import Sampler
from judge._models.spec import ModelSpec
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, required, response_of
from judge._scorers.context import Context, together

_NEEDS, _OPTIONS = (("response",), ("reference", "context")), ("model", "threshold")
_IN_PIECES = (
    "did not fit the model's window and were scored in overlapping pieces. Their scores are less comparable; "
    "`pieces` in results.jsonl marks them"
)


class _Classifier(ABC):
    info: ScorerInfo
    default_model: str
    better: Direction

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        self._rule = FlagRule(">" if self.better == "lower" else "<", threshold_of(ref))
        self._sampler = sampler_of(ref, setup, self.default_model)
        measure = Measure(ref.name, (MEAN, RATE), self.better, (0, 1), 3, self._rule)
        self.info = self.info.of(ref, measure, model=self._sampler.model.name)

    @abstractmethod
    def pairs(self, record: Record, response: str) -> list[tuple[str, str]]:
        """A premise and a hypothesis for each reference, or one pair for the context."""

    async def score(self, record: Record, context: Context) -> Score:
        response = response_of(record)
        if is_blank(response):
            return Score.skipped("the response is empty")
        required(record, "reference", "context")
        prompts = [pair_prompt(*pair) for pair in dict.fromkeys(self.pairs(record, response))]
        found = []
        for answer in await together(
            [context.ask(prompt, read_probabilities, sampler=self._sampler) for prompt in prompts]
        ):
            if answer.verdict is None:
                return Score.failed(answer.reason)
            found.append(answer.verdict)
        # References are alternatives, so the one that suits the response best counts.
        probabilities, pieces = [float(f["probability"]) for f in found], max(f["pieces"] for f in found)
        value = min(probabilities) if self.better == "lower" else max(probabilities)
        warning = _IN_PIECES if pieces > 1 else None
        return Score("ok", value, self._rule.flags(value), details={"pieces": pieces}, warning=warning)


class Nli(_Classifier):
    info = ScorerInfo(
        "A local model's probability that the response contradicts the reference, or else the context",
        _NEEDS,
        options=_OPTIONS,
    )
    default_model = "cross-encoder/nli-deberta-v3-base"
    better = "lower"

    def pairs(self, record: Record, response: str) -> list[tuple[str, str]]:
        premises = _texts(record, "reference") or ["\n\n".join(_texts(record, "context"))]
        return [(premise, response) for premise in premises]


class Hhem(_Classifier):
    """Vectara's HHEM 2.1."""

    info = ScorerInfo(
        "A local model's probability that the reference, or else the context, supports the response",
        _NEEDS,
        uses=("question",),
        options=_OPTIONS,
    )
    default_model = "vectara/hallucination_evaluation_model"
    better = "higher"

    def pairs(self, record: Record, response: str) -> list[tuple[str, str]]:
        front = [*_texts(record, "context"), *_texts(record, "question")]

        def framed(answer: str) -> str:
            """A bare answer such as "1931" states nothing that could be checked."""
            return " ".join([*front, answer])

        if references := _texts(record, "reference"):
            return [(framed(reference), framed(response)) for reference in references]
        return [(" ".join(front), response)]


def sampler_of(ref: ScorerRef, setup: Setup, default_model: str) -> Sampler:
    source = ref.options.get("model", default_model)
    if not source:
        raise ref.error(f"`model` must be a hub id or a folder, such as {default_model}.")
    if source.startswith(".") and ref.start.parts:
        source = os.path.join(os.curdir, ref.start, source)
    return Sampler(ModelSpec.named(f"{ref.target}:{source}"), cache_tag=setup.judges.cache_tag)


def threshold_of(ref: ScorerRef) -> float:
    threshold = ref.number("threshold")
    if threshold is not None and not 0 <= threshold <= 1:
        raise ref.error("`threshold` is a probability, so it must be from 0 to 1.")
    return 0.5 if threshold is None else threshold


def pair_prompt(premise: str, hypothesis: str) -> Prompt:
    return Prompt((Message("premise", premise), Message("hypothesis", hypothesis)), name="classifier")


def _texts(record: Record, name: str) -> list[str]:
    """A field that is text or a list, without blanks."""
    return [as_text(item) for item in as_list(record.get(name))]


def read_probabilities(reply: Reply) -> Json:
    """Its `probability`, perhaps that of a `contradiction`, and the number of `pieces` that were read."""
    try:
        verdict: Json = loads(reply.text or "")
        found = verdict["probability"], verdict.get("contradiction", 0)
        if all(0 <= each <= 1 for each in found) and type(verdict["pieces"]) is int:
            return verdict
    except (ValueError, TypeError, KeyError):
        pass
    raise Invalid("the stored reply holds no probability")
