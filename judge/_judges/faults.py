"""Reads the many ways in which servers report an error, and says what each calls for."""

from __future__ import annotations

import email.utils
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from judge._core import Stopped
from judge._json import dumps, loads

LONGEST_WAIT = 300.0
"""Seconds. A server that asks for more is out of quota for now, and the run stops."""


@dataclass
class Transient(Exception):
    """The same request may succeed later."""

    message: str
    kind: Literal["server", "timeout", "unreachable", "rate", "capacity"] = "server"
    wait: float | None = None

    @property
    def throttled(self) -> bool:
        return self.kind in ("rate", "capacity")


@dataclass
class Rejected(Exception):
    """The same request will never succeed. A changed one may."""

    message: str
    about_record: bool = False
    """The cause is plainly this record: it is too long, or was filtered."""
    dialect: int = 0
    """The version of the dialect in which it was sent."""


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_KEY = _pattern("invalid_api_key", "api.key.(not.valid|invalid|expired)", "(incorrect|invalid) (x-)?api.key")
_QUOTA = _pattern(
    "insufficient.(quota|balance|credit)",
    "credit.balance",
    "(spend|usage)_limit_exceeded",
    "billing_hard_limit",
    "quotaId[^,]*PerDay",
)
_MODEL = _pattern(
    "model.not.(found|exist)",
    r"model\b[^.]{0,20}(\S+ )?(does not exist|not found|is not available)",
    "not a valid model",
    "(invalid|unknown) model",
    "no models? (is )?loaded",
    "unexpected endpoint",
    "DeploymentNotFound",
)
CONTEXT = _pattern(
    "context.(length|size|window)",
    "(prompt|input) is too long",
    "exceeds the maximum number of tokens",
    "request too large",
    "max_model_len",
)
_FILTER = _pattern(
    "content.(filter|policy|management)", "ResponsibleAI", "moderation", "flagged", "invalid_prompt"
)
_CAPACITY = _pattern("concurren", "parallel", "simultaneous", "pending requests", "queue is full", "no slot")
_NO_VISION = _pattern("image input is not supported", "not a multimodal model")
_RETRY_IN = re.compile(
    r'(?:try again in|retry in|retry after|"retryDelay":")\s*([\d.]+)\s*(ms)?', re.IGNORECASE
)
CUT_OFF = _pattern("model output limit was reached")


def _unwrap(body: Any) -> Any:
    """The error itself, from {"error": {...}}, {"error": "..."}, [{"error": ...}] or a flat object."""
    if isinstance(body, list) and body:
        body = body[0]
    return (body.get("error") or body) if isinstance(body, dict) else body


def _message(error: Any) -> str:
    if not isinstance(error, dict):
        return " ".join(re.sub(r"<[^>]*>", " ", str(error or "")).split())[:300]
    said = error.get("message") or error.get("detail") or error
    metadata = error.get("metadata")  # OpenRouter passes on the provider's own words here
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None
    parts = [said, upstream, error.get("param") and f"({error['param']})"]
    return " ".join(" ".join(p if isinstance(p, str) else dumps(p).decode() for p in parts if p).split())[
        :600
    ]


def retry_after(headers: Mapping[str, str], text: str) -> float | None:
    """Seconds that the server asks us to wait, from its headers or else its words."""
    said = _RETRY_IN.search(text)
    for value, unit in (
        (headers.get("retry-after-ms"), 0.001),
        (headers.get("retry-after"), 1),
        (said and said[1], 0.001 if said and said[2] else 1),
    ):
        if value:
            try:
                seconds = float(value) * unit
            except ValueError:
                date = email.utils.parsedate_tz(value)
                seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
            if math.isfinite(seconds):
                return max(0.0, seconds)
    return None


def classify(status: int, headers: Mapping[str, str], text: str, where: str) -> Exception:
    """What an error response calls for. `where` names the model and URL, for messages that stop the run."""
    try:
        error = _unwrap(loads(text))
    except (ValueError, RecursionError):
        error = text
    if status == 200:  # a gateway that failed after it had sent its headers
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else 200
    said = f"HTTP {status}: {_message(error)}".rstrip(": ")
    if status == 401 or _KEY.search(text):
        return Stopped(f"{where} refused the key ({said}). Set OPENAI_API_KEY to a key for this endpoint.")
    if status == 402 or _QUOTA.search(text):
        return Stopped(f"{where} is out of quota ({said}). Add credit, or wait until the quota renews.")
    if status == 413 or CONTEXT.search(text) or (status < 500 and status != 429 and _FILTER.search(text)):
        return Rejected(said, about_record=True)
    if status in (404, 405, 410, 501) or (status < 500 and status != 429 and _MODEL.search(text)):
        return Stopped(
            f"{where} was not found ({said}). Check --model, and --base-url (it often ends in /v1)."
        )
    if 300 <= status < 400:
        target = headers.get("location", "another address")
        return Stopped(
            f"{where} redirects to {target}, which is not followed. Give its base URL to --base-url."
        )
    if status in (403, 407):
        return Stopped(f"{where} refused access ({said}). Check that the key may use this model.")
    if (400 <= status < 500 and status not in (408, 409, 425, 429)) or _NO_VISION.search(text):
        return Rejected(said)
    wait = retry_after(headers, text)
    if wait is not None and wait > LONGEST_WAIT:
        return Stopped(f"{where} asks for a wait of {wait / 60:.0f} minutes ({said}). Try again then.")
    if _CAPACITY.search(text) and status in (429, 503):
        return Transient(said, "capacity", wait)
    if status == 429:
        return Transient(said, "capacity" if wait is None else "rate", wait)
    return Transient(said, "server", wait)
