"""Reads the many ways in which servers report an error, and makes the fault that its meaning calls for."""

from __future__ import annotations

import contextlib
import email.utils
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from judge._core import Stopped, arg
from judge._json import Json, dumps, loads
from judge._models.openai.sayings import Meaning, meaning_of

_RUN = 3
"""Words in a row that make a quotation. Fewer are shared by chance."""
_WORD = re.compile(r"\\+[nrt]|\\+u[0-9a-fA-F]{4}|(\w+)")
# pydantic appends the offending input to each complaint, and that can be the whole request.
_INPUT = re.compile(r"""["']input\\*["']: ?.*?(?=\{\\*["']type\\*["']:[^{}]{0,60}["']loc\b|$)""", re.DOTALL)


def without_echo(said: str, sent: str) -> str:
    """`said`, less all that it quotes from `sent`."""
    said = _INPUT.sub("", said)
    found = [match for match in _WORD.finditer(said) if match[1]]
    known = " ".join(["", *filter(None, _WORD.findall(sent)), ""])
    kept = list(said)
    for start in range(len(found) - _RUN + 1):
        run = found[start : start + _RUN]
        if f" {' '.join(match[1] for match in run)} " in known:
            kept[run[0].start() : run[-1].end()] = " " * (run[-1].end() - run[0].start())
    return "".join(kept)


LONGEST_WAIT = 300.0
"""Seconds. A server that asks for more is out of quota for now, and the run stops."""
PROXY_LOGIN = "The proxy wants a login: put USER:PASSWORD@ into HTTP_PROXY or HTTPS_PROXY."


@dataclass
class Transient(Exception):
    """The same request may succeed later."""

    message: str
    kind: Literal["server", "timeout", "unreachable", "rate", "capacity", "full"] = "server"
    wait: float | None = None
    usage: Json | None = None
    """Tokens that were billed all the same."""
    lasted: float = 0.0
    """Seconds, for a timeout."""
    lost: bool = False
    """A reply may have been made and billed, and did not arrive whole."""

    @property
    def throttled(self) -> bool:
        return self.kind in ("rate", "capacity", "full")


@dataclass
class Rejected(Exception):
    """The same request will never succeed. A changed one may."""

    message: str
    about_record: bool = False
    """The cause is plainly this record: it is too long, or was filtered."""
    dialect: int = 0
    """The version of the dialect in which it was sent."""
    objection: str = ""
    """The message, less what it quotes from the request. Only this may change a dialect."""
    meaning: Meaning = Meaning.REFUSED
    usage: Json | None = None
    """Tokens that were billed all the same."""
    generated: str = ""
    """The text of a reply that this server reports as an error."""


class Denied(Stopped):
    """It stops the run if a probe is denied too. One record can draw it as well, and so can an outage."""

    def __init__(self, advice: str, message: str, lasting: bool = False) -> None:
        super().__init__(advice)
        self.message, self.lasting = message, lasting


Fault = Transient | Rejected | Denied

_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|h|m|s)", re.IGNORECASE)
_RETRY_IN = re.compile(
    rf'(?:try again in|retry in|retry after|"retryDelay":) ?"?((?:{_DURATION.pattern} ?)+)', re.IGNORECASE
)
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_MOST_READ = 4000
"""Characters of an error that are looked at."""


def _unwrap(body: Any) -> Any:
    """The error itself, from {"error": {...}}, {"error": "..."}, [{"error": ...}] or a flat object."""
    if isinstance(body, list) and body:
        body = body[0]
    return (body.get("error") or body) if isinstance(body, dict) else body


def _message(error: Any) -> str:
    if not isinstance(error, dict):
        return " ".join(re.sub(r"<[^<>]*>", " ", str(error or "")).split())[:300]
    metadata = error.get("metadata")  # OpenRouter passes on the provider's own words here
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None
    parts = (error.get("message") or error.get("detail") or error, upstream)
    said = " ".join(part if isinstance(part, str) else repr(part) for part in parts if part)
    return " ".join(said.split())[:_MOST_READ]


def _labels(error: Any) -> str:
    """The fields that name an error. Unlike its message, they never quote a record."""
    if not isinstance(error, dict):
        return ""
    metadata = error.get("metadata")
    labels = [error.get(name) for name in ("code", "type", "status", "innererror")]
    labels.append(metadata.get("reason") if isinstance(metadata, dict) else None)
    return " ".join(str(label) for label in labels if label)


def retry_after(headers: Mapping[str, str], text: str) -> float | None:
    """Seconds that the server asks us to wait, from its headers or else its words."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = headers.get(name, "")
        with contextlib.suppress(ValueError, OverflowError):
            date = email.utils.parsedate_tz(value)
            seconds = email.utils.mktime_tz(date) - time.time() if date else float(value) * unit
            if math.isfinite(seconds):
                return max(0.0, seconds)
    said = _RETRY_IN.search(text)
    return sum(float(n) * _SECONDS[unit.lower()] for n, unit in _DURATION.findall(said[1])) if said else None


def classify(
    status: int,
    headers: Mapping[str, str],
    text: str,
    where: str,
    sent: str = "",
    key_name: str = "OPENAI_API_KEY",
) -> Exception:
    """What an error response calls for.

    `where` names the model and URL, for messages that stop the run. `sent` is the request's own text.
    """
    try:
        error = _unwrap(loads(text))
    except (ValueError, RecursionError):
        if status == 200:  # a web page, or a reply that broke off: neither holds an error to read
            if text.lstrip()[:1] == "<":
                return Transient("HTTP 200 with a web page")
            return Transient("HTTP 200 with no whole JSON", lost=True)
        error = text
    fields = error if isinstance(error, dict) else {}
    if status == 200:  # a gateway that failed after it had sent its headers
        code = str(fields.get("code"))
        invalid = fields.get("type") == "invalid_request_error"
        status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else 400 if invalid else 200
    message, param = _message(error), f" ({fields['param']})" if fields.get("param") else ""
    said = f"HTTP {status}: {message[:600]}{param}".rstrip(": ")
    own = without_echo(message, sent)
    generated = fields["failed_generation"] if isinstance(fields.get("failed_generation"), str) else ""
    # Groq puts its own words in the place of a reply that it cut off.
    remark = generated if generated.startswith("max completion tokens") else ""
    text = f"{own} {_labels(error)} {dumps(fields.get('details')).decode()[:_MOST_READ]} {remark}"
    meaning = meaning_of(status, text, _labels(error), sent)

    if meaning is Meaning.KEY:
        return Stopped(f"{where} refused the key ({said}). Set {key_name} to a key for this endpoint.")
    if meaning is Meaning.QUOTA:
        return Stopped(f"{where} is out of quota ({said}). Add credit, or wait until the quota renews.")
    if meaning is Meaning.NO_LOGPROBS:
        return Stopped(
            f"{where} gives no logprobs ({said}). Name another model, or a rubric that reads none."
        )
    if meaning is Meaning.NO_CHAT:
        return Stopped(f"{where} gives no chat completions ({said}). Name a model that does.")
    if meaning in (Meaning.CUT_OFF, Meaning.INVALID_REPLY):
        return Rejected(said, about_record=True, meaning=meaning, generated="" if remark else generated)
    if meaning in (Meaning.RECORD, Meaning.IMAGE):
        return Rejected(said, about_record=True, objection=own, meaning=meaning)
    if meaning in (Meaning.REFUSED, Meaning.SOME_PARAMETER):
        return Rejected(said, objection=own + param, meaning=meaning)
    if meaning in (Meaning.NOT_FOUND, Meaning.REDIRECT, Meaning.FORBIDDEN):
        return _denied(meaning, status, headers, where, said)
    wait = retry_after(headers, text)
    if wait is not None and wait > LONGEST_WAIT:
        return Stopped(f"{where} asks for a wait of {wait / 60:.0f} minutes ({said}). Try again then.")
    if meaning is Meaning.FULL:
        return Transient(said, "full", wait)
    if meaning is Meaning.PASSING:
        return Transient(said, "server", wait)
    return Transient(said, "capacity" if meaning is Meaning.BUSY or wait is None else "rate", wait)


def _denied(meaning: Meaning, status: int, headers: Mapping[str, str], where: str, said: str) -> Denied:
    if meaning is Meaning.NOT_FOUND:
        advice = f"Check {arg('model')}, and {arg('base_url')} (it often ends in /v1)."
        return Denied(f"{where} was not found ({said}). {advice}", said)
    if meaning is Meaning.REDIRECT:
        target = headers.get("location", "another address").partition("?")[0]
        advice = f"Give its base URL to {arg('base_url')}."
        return Denied(f"{where} redirects to {target}, which is not followed. {advice}", said)
    advice = PROXY_LOGIN if status == 407 else "Check that the key may use this model."
    return Denied(f"{where} refused access ({said}). {advice}", said, lasting=True)


def may_pass(error: str) -> bool:
    """Whether a stored error may be gone when the same is asked again, as a refusal of the request would not be."""
    return not re.match(r"HTTP 4(?!08|29)", error)
