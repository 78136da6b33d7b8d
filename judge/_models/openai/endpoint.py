"""One call to an OpenAI-compatible endpoint. Retries, pacing and caching are the layers' work."""

from __future__ import annotations

import re
from typing import Any

from judge._core import RecordError, Reply, Request
from judge._core.messages import Logprobs
from judge._json import Json, dumps, loads
from judge._models.openai.address import Address
from judge._models.openai.connection import Post, Response
from judge._models.openai.dialect import Dialect
from judge._models.openai.faults import Rejected, Transient, classify
from judge._models.openai.sayings import Meaning
from judge._models.prices import BILLED, asked_tier, tier_named

_DENSE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
"""Scripts in which a token holds one or two characters."""
_PIECE = re.compile(r"[^\W\d_]{1,12}|\d{1,3}|[^\w\s]{1,4}")
_REPEATED = re.compile(r"(.)\1{2,}")
SMALLEST_WINDOW = 2000
_LEAST_KEPT = 250
"""No server cuts a prompt to fewer tokens, so a lower count is not one of the whole prompt."""


def _few_tokens(request: Request) -> float:
    """A low estimate of the tokens in a request's text."""
    text = _REPEATED.sub(r"\1", "\n".join(message.text for message in request.messages()))
    text, dense = _DENSE.subn(" ", text)
    return 0.55 * dense + len(_PIECE.findall(text))


def _is_window(size: int) -> bool:
    return size >= SMALLEST_WINDOW and (size % 1024 == 0 or size % 1000 == 0)


def _is_half_window(counted: int) -> bool:
    """Ollama keeps half of its window."""
    return _is_window(2 * (counted - 2)) or _is_window(2 * (counted - 3))


def _is_whole_window(counted: int) -> bool:
    """And before June 2026, all of it."""
    return _is_window(counted) or _is_window(counted + 1)


def is_left_by_cutting(counted: int) -> bool:
    return _is_half_window(counted) or _is_whole_window(counted)


def was_cut(request: Request, counted: int) -> bool:
    """Whether the count is too low for the text, and is also one that cutting leaves."""
    if not counted:
        return False
    if _is_half_window(counted):
        return _few_tokens(request) > 1.3 * counted
    if _is_whole_window(counted):
        return _few_tokens(request) > 1.15 * counted
    if request.rejected or len(request.prompt.messages) > 2:  # it first drops whole earlier messages
        tokens = _few_tokens(request)
        return tokens > 0.6 * SMALLEST_WINDOW and counted < 0.6 * tokens
    return False


def may_be_cut(request: Request, counted: int) -> bool:
    """Whether the count is too low for the text. Some servers just leave cached tokens out of it."""
    length = sum(len(message.text) for message in request.prompt.messages)
    if counted * 5 >= length or counted < _LEAST_KEPT:
        return False
    # No tokenizer needs fewer tokens than there are words, or fits ten letters into each.
    words = re.findall(r"\w+", request.prompt.text)
    return counted < max(0.9 * len(words), sum(map(len, words)) / 10)


_INTERRUPTED = ("error", "abort", "aborted", "server_interrupted", "insufficient_system_resource")
_AT_LIMIT = ("max_tokens", "max_output_tokens", "model_length")
"""Other names for the finish reason `length`."""
_NEVER = -9999.0
"""The log probability of what cannot happen, since JSON has no infinity."""


class Endpoint:
    def __init__(self, post: Post, address: Address, dialect: Dialect, timeout: float) -> None:
        self._post, self.address, self.dialect, self._timeout = post, address, dialect, timeout
        self.host = address.host
        self.where = f"Model `{dialect.model}` at {address.shown}"
        self.is_ollama = False

    async def __call__(self, request: Request) -> Reply:
        version = self.dialect.version
        return self.read(request, await self._post(self.body(request), self._timeout), version)

    def body(self, request: Request) -> bytes:
        try:
            return dumps(self.dialect.body(request))
        except RecordError as error:
            raise Rejected(str(error), about_record=True, dialect=self.dialect.version) from None

    def dropped(self, request: Request) -> str | None:
        return ",".join(name for name in self.dialect.dropped if name in request.params) or None

    def read(self, request: Request, response: Response, version: int) -> Reply:
        """The reply in a response, or the fault that it calls for. `version` is the dialect's, when sent."""
        status, headers, content = response
        try:
            payload = loads(content) if status == 200 else None
        except (ValueError, RecursionError):
            payload = None
        choices = payload.get("choices") if isinstance(payload, dict) else None
        choice = choices[0] if isinstance(choices, list) and choices else None
        if isinstance(choice, dict) and isinstance(payload, dict) and not choice.get("error"):
            reply = reply_of(request, payload, choice)
            self.is_ollama = payload.get("system_fingerprint") == "fp_ollama"
            if reply.finish in _INTERRUPTED:
                said = f"the server broke off its reply ({reply.finish})"
                raise Transient(said, usage=reply.usage, lost=not reply.usage)
            if reply.usage and was_cut(request, counted := reply.usage.get("prompt_tokens", 0)):
                raise self.cut_short(f"to {counted} tokens", reply.usage)
            reply.host = self.host
            reply.dropped = self.dropped(request)
            if not payload.get("service_tier") and "service_tier" not in self.dialect.dropped:
                reply.tier = asked_tier(request)
            self.dialect.observe(request, reply, version)
            return reply
        if (
            isinstance(payload, dict)
            and not choice
            and not any(map(payload.get, ("error", "message", "detail")))
        ):
            raise Transient("HTTP 200 without a reply in it", usage=_usage(payload.get("usage")))
        text = self.address.redact((dumps(choice) if choice else content).decode("utf-8", "replace"))
        sent = "\n".join((request.prompt.text, *(request.rejected or ())))
        fault = classify(status, headers, text, self.where, sent, self.address.key_name)
        if isinstance(fault, Rejected | Transient) and isinstance(payload, dict):
            fault.usage = _usage(payload.get("usage"))
        if isinstance(fault, Rejected):
            if fault.meaning is Meaning.CUT_OFF:
                return Reply(request.key, request.model, "", "length", usage=fault.usage, host=self.host)
            if fault.meaning is Meaning.INVALID_REPLY:
                usage = fault.usage or {"completion_tokens": 0}  # an error is not known to be billed
                generated, finish = _text(fault.generated), "the server found its JSON invalid"
                return Reply(request.key, request.model, generated, finish, usage=usage, host=self.host)
            fault.dialect = version
        raise fault

    def cut_short(self, how: str, usage: Json | None = None) -> Rejected:
        advice = "Raise its context length (Ollama: OLLAMA_CONTEXT_LENGTH), and run the same command again"
        said = f"the server cut the prompt short, {how}. {advice}"
        return Rejected(said, about_record=True, dialect=self.dialect.version, usage=usage)


def _text(value: Any) -> str | None:
    """A string field, which some servers send as a list of parts."""
    if isinstance(value, list):
        value = "".join(p["text"] for p in value if isinstance(p, dict) and isinstance(p.get("text"), str))
    elif isinstance(value, dict):
        value = dumps(value).decode()
    if not isinstance(value, str):
        return None
    return value if value.isascii() else value.encode("utf-8", "replace").decode()


def _usage(usage: Any) -> Json | None:
    """The counts that a price depends on, flat."""
    if not isinstance(usage, dict):
        return None
    for details in (usage.get("prompt_tokens_details"), usage.get("completion_tokens_details")):
        if isinstance(details, dict):
            usage = details | usage
    total, prompt, completion = (usage.get(f"{part}_tokens") for part in ("total", "prompt", "completion"))
    if type(total) is type(prompt) is type(completion) is int and total > prompt + completion:
        # Gemini bills thinking, and counts it only in the total.
        hidden = usage.get("reasoning_tokens") or total - prompt - completion
        usage = usage | {"completion_tokens": total - prompt, "reasoning_tokens": hidden}
    names = ("prompt_tokens", "completion_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")
    counts = {name: count for name in names if type(count := usage.get(name)) is int and count > 0}
    upstream = usage.get("cost_details") if usage.get("is_byok") else None
    costs = [usage.get("cost"), upstream.get("upstream_inference_cost") if isinstance(upstream, dict) else 0]
    if all(type(cost) in (int, float) and 0 <= cost < 1e6 for cost in costs):  # type: ignore[operator]
        counts[BILLED] = round(sum(costs) * 1e9)  # type: ignore[arg-type]
    return counts or None


def _logprobs(choice: Json) -> Logprobs | None:
    """Each token with its alternatives, among which is the token itself. None if they are missing or garbled."""

    def pair(entry: Json) -> tuple[str, float]:
        odds = float(entry["logprob"] if entry["logprob"] is not None else _NEVER)
        return _text(entry["token"]) or "", odds if odds > _NEVER else _NEVER

    found = []
    try:
        for entry in choice["logprobs"]["content"]:
            token, top = (
                _text(entry["token"]) or "",
                [pair(other) for other in entry.get("top_logprobs") or ()],
            )
            if top and all(other != token for other, _ in top):
                top.append(pair(entry))
            found.append((token, top))
    except (KeyError, TypeError, ValueError, AttributeError):
        return None
    return found or None


def reply_of(request: Request, payload: Json, choice: Json) -> Reply:
    """The reply in one choice of a chat completion."""
    message = choice["message"] if isinstance(choice.get("message"), dict) else {}
    finish = (_text(choice.get("finish_reason")) or "stop").lower()
    return Reply(
        request.key,
        request.model,
        text=_text(message.get("content")),
        finish="length" if finish in _AT_LIMIT else finish,
        refusal=_text(message.get("refusal")) or None,
        thinking=_text(message.get("reasoning_content") or message.get("reasoning")) or None,
        id=_text(payload.get("id")),
        served_by=_text(payload.get("model")),
        usage=_usage(payload.get("usage")),
        logprobs=_logprobs(choice) if choice.get("logprobs") else None,
        tier=tier_named(_text(payload.get("service_tier"))),
    )
