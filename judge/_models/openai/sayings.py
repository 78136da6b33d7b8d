"""What services say in their errors, and what it means. To support a new wording, add a row."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass
from enum import Enum, auto


class Meaning(Enum):
    # The endpoint's fault, for good.
    KEY = auto()
    QUOTA = auto()
    NO_LOGPROBS = auto()
    NO_CHAT = auto()
    """The model is served only by another API."""
    # The endpoint's fault, if a probe meets it too.
    NOT_FOUND = auto()
    REDIRECT = auto()
    FORBIDDEN = auto()
    # The endpoint's fault, for a while.
    BUSY = auto()
    """Too many requests at once."""
    FULL = auto()
    """The requests in flight share one context, and have filled it."""
    THROTTLED = auto()
    PASSING = auto()
    # The fault of the way in which we ask.
    REFUSED = auto()
    SOME_PARAMETER = auto()
    """A parameter is refused, and the server does not say which."""
    # The record's fault.
    RECORD = auto()
    IMAGE = auto()
    """An image's format or size, or the size of a request that may hold one."""
    # A reply, which the server reports as an error.
    CUT_OFF = auto()
    INVALID_REPLY = auto()


_ANY = range(1000)
_REFUSALS = frozenset(range(500)) - {429}


@dataclass(frozen=True)
class Saying:
    meaning: Meaning
    who: str
    words: str = ""
    """A regular expression. Without one, the status alone decides."""
    statuses: Container[int] = _ANY
    quotable: bool = False
    """The words may stand in the record too, since taking them for the server's harms no other record."""

    def fits(self, status: int, text: str, labels: str, sent: str) -> bool:
        """A phrase that the record holds too may be a quotation, however short. A label never is."""
        if status not in self.statuses:
            return False
        if not self.words or re.search(self.words, labels, re.IGNORECASE):
            return True
        phrases = (match[0].lower() for match in re.finditer(self.words, text, re.IGNORECASE))
        return any(self.quotable or phrase not in sent.lower() for phrase in phrases)


def _record(who: str, words: str, statuses: Container[int] = _ANY) -> Saying:
    return Saying(Meaning.RECORD, who, words, statuses, quotable=True)


# The first row that fits decides, so a wording that looks like a graver one stands before it.
SAYINGS = (
    Saying(Meaning.KEY, "any", statuses={401}),
    Saying(Meaning.CUT_OFF, "OpenAI", "model output limit was reached", quotable=True),
    Saying(Meaning.CUT_OFF, "Groq", "max completion tokens reached before"),
    Saying(Meaning.INVALID_REPLY, "Groq", "json_validate_failed|output_parse_failed|tool_use_failed"),
    Saying(Meaning.FULL, "llama.cpp", "context size has been exceeded|in the KV cache", {200, 500, 503}),
    Saying(Meaning.BUSY, "OpenRouter", "in_flight_budget_exhausted|current in-flight requests"),
    Saying(Meaning.THROTTLED, "Alibaba", r"#token-limit|Throttling\.(Allocation|Rate)Quota", {429}),
    Saying(Meaning.KEY, "OpenAI, Anthropic", "invalid_api_key|(incorrect|invalid) (x-)?api.key"),
    Saying(Meaning.KEY, "Gemini", "api.key.(not.valid|invalid|expired)"),
    Saying(Meaning.QUOTA, "any", statuses={402}),
    Saying(Meaning.QUOTA, "OpenAI, DeepSeek", "insufficient.(quota|balance|credit)"),
    Saying(Meaning.QUOTA, "OpenAI", "(spend|usage)_limit_exceeded|billing_hard_limit"),
    Saying(Meaning.QUOTA, "Anthropic", "credit.balance|reached your specified API usage limit"),
    Saying(Meaning.QUOTA, "Gemini, OpenRouter", "quotaId[^,]*PerDay|models-per-day"),
    Saying(Meaning.QUOTA, "LiteLLM", "budget_exceeded|budget has been exceeded"),
    Saying(Meaning.QUOTA, "Gemini", "spending cap|credits are depleted"),
    Saying(Meaning.NO_LOGPROBS, "OpenAI", "not allowed to request logprobs"),
    Saying(Meaning.NO_CHAT, "OpenAI", "only supported in v1/responses"),
    Saying(Meaning.RECORD, "our own connection", "reply_too_large"),
    _record("OpenAI, vLLM, llama.cpp", "context.(length|size|window)|max_model_len"),
    _record("Anthropic, Gemini", "(prompt|input) is too long|exceeds the maximum number of tokens"),
    _record("OpenAI, Groq", "request too large"),
    _record("TGI, Together", r"`?inputs`? (tokens \+|must have less than)"),
    _record("Azure, DeepSeek", "content.(filter|policy|management|exists risk)|ResponsibleAI", _REFUSALS),
    _record("OpenAI, OpenRouter", "moderation|flagged|invalid_prompt|safety system", _REFUSALS),
    _record("OpenAI", "while downloading", _REFUSALS),
    Saying(Meaning.IMAGE, "any", statuses={413}),
    Saying(Meaning.IMAGE, "OpenAI", "invalid.image|image_parse|unsupported image", _REFUSALS, quotable=True),
    Saying(Meaning.IMAGE, "Anthropic", "image (dimensions )?exceed", _REFUSALS, quotable=True),
    Saying(Meaning.IMAGE, "vLLM, llama.cpp", "(identify|load|decode) image", _REFUSALS, quotable=True),
    Saying(Meaning.IMAGE, "llama.cpp", "failed to load image or audio", {500}),
    Saying(Meaning.IMAGE, "LM Studio", "must be a base64 encoded image", _REFUSALS),
    Saying(Meaning.SOME_PARAMETER, "OpenRouter", "no endpoints found that can handle the requested param"),
    Saying(Meaning.NOT_FOUND, "any", statuses={404, 405, 410, 501}),
    Saying(Meaning.NOT_FOUND, "OpenAI, Azure", "model.not.(found|exist)|DeploymentNotFound", _REFUSALS),
    Saying(Meaning.NOT_FOUND, "vLLM", r"model\b[^.]{0,20}(\S+ )?(does not exist|not found)", _REFUSALS),
    Saying(Meaning.NOT_FOUND, "OpenRouter", r"model \S+ is not available|not a valid model", _REFUSALS),
    Saying(Meaning.NOT_FOUND, "any", "(invalid|unknown) model(?! (output|response|input))", _REFUSALS),
    Saying(Meaning.NOT_FOUND, "LM Studio", "no models? (is )?loaded|unexpected endpoint", _REFUSALS),
    Saying(Meaning.REDIRECT, "any", statuses=range(300, 400)),
    Saying(Meaning.FORBIDDEN, "any", statuses={403, 407}),
    Saying(Meaning.REFUSED, "any", statuses=frozenset(range(400, 500)) - {408, 409, 425, 429}),
    Saying(Meaning.REFUSED, "llama.cpp", "image input is not supported|not a multimodal model"),
    Saying(Meaning.REFUSED, "chat templates", "system role not supported|roles must alternate"),
    Saying(Meaning.BUSY, "any", "concurren|parallel|simultaneous", {429, 503}, quotable=True),
    Saying(Meaning.BUSY, "Ollama, SGLang", "pending requests|queue is full|no slot", {429, 503}, True),
    Saying(Meaning.THROTTLED, "any", statuses={429}),
)


def meaning_of(status: int, text: str, labels: str, sent: str) -> Meaning:
    """`text` is all that the error says, `labels` its code and type, and `sent` the request's own text."""
    fitting = (saying.meaning for saying in SAYINGS if saying.fits(status, text, labels, sent))
    return next(fitting, Meaning.PASSING)
