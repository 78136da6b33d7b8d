"""Which endpoint the user named, and which key may go to it. A secret goes to one origin."""

from __future__ import annotations

import contextlib
import hashlib
import ipaddress
import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlsplit

from judge._core import InputError, Stopped, arg
from judge._core.errors import described
from judge._models.spec import Key, ModelSpec

OPENAI = "https://api.openai.com/v1"
_MAIN_KEY, FALLBACK_KEY = "OPENAI_API_KEY", "JUDGE_FALLBACK_API_KEY"
_NO_ROUTE = re.compile("key|token|secret|sig|code|auth|pass|version", re.IGNORECASE)
"""Query parameters that do not choose the model."""


def is_openai(host: str) -> bool:
    """Whether it is OpenAI's own, or that of one of its regions."""
    return f".{host.lower().removesuffix(':443')}".endswith(".api.openai.com")


@dataclass(frozen=True)
class Address:
    """Where requests go, and with which key."""

    url: str
    key: Key = field(default=None, repr=False)
    key_name: str = field(default=_MAIN_KEY, compare=False)
    """What sets the key."""
    foreign: bool = False
    """Not the server that the environment's secrets are for, so its headers stay away."""

    @classmethod
    def checked(cls, url: str, key: Key, what: str) -> Address:
        url, key = url.strip(), key if callable(key) else (key or "").strip() or None
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError(f"{what} is not a URL. Write it like http://127.0.0.1:8000/v1.")
        if isinstance(key, str) and not (key.isascii() and key.isprintable()):
            raise InputError("The API key holds characters that no key has. Copy it again.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        return cls(parts._replace(path=path).geturl(), key)

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def shown(self) -> str:
        """The URL without the parts that may be secret."""
        return urlsplit(self.url)._replace(netloc=self.host, query="").geturl()

    @property
    def origin(self) -> tuple[str, str | None, int]:
        parts = urlsplit(self.url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)

    @property
    def digest(self) -> str:
        """Tells the URL from others without naming it. Its login and any key in its query do not count."""
        parts = urlsplit(self.url)
        query = sorted(pair for pair in parse_qsl(parts.query) if not _NO_ROUTE.search(pair[0]))
        return hashlib.sha256(repr([self.origin, parts.path, query]).encode()).hexdigest()[:16]

    @property
    def is_loopback(self) -> bool:
        name = (urlsplit(self.url).hostname or "").rstrip(".")
        with contextlib.suppress(ValueError):
            number = ipaddress.ip_address(name)
            return number.is_loopback or number.is_unspecified
        return name.rpartition(".")[2] == "localhost"

    def current_key(self) -> str | None:
        """Raises Stopped if the user's function gives none."""
        try:
            return self.key().strip() if callable(self.key) else self.key
        except Exception as error:
            raise Stopped(f"The function for {arg('api_key')} gave no key ({described(error)}).") from None

    def redact(self, text: str) -> str:
        parts = urlsplit(self.url)
        in_query = [value for name, value in parse_qsl(parts.query) if "version" not in name]
        for secret in (self.current_key(), parts.password, *in_query):
            if secret and len(secret) > 7:  # shorter ones are placeholders, such as `none` or `ollama`
                text = text.replace(secret, "[key]").replace(secret.replace("/", "\\/"), "[key]")
        return text.replace(self.host, "[host]")


def address_of(model: ModelSpec, base_url: str | None, api_key: Key = None) -> Address | None:
    """Where one model is, if that is known, with the key that belongs there.

    `api_key` belongs to the run's endpoint. The environment's key and headers belong to `OPENAI_BASE_URL`, and
    without that to the run's endpoint too. With a key and no URL, that endpoint is OpenAI's.
    """
    key = model.key or (os.environ.get(model.key_env) if model.key_env else None)
    usual_key, usual_url = os.environ.get(_MAIN_KEY), os.environ.get("OPENAI_BASE_URL")
    url = base_url or usual_url or (OPENAI if api_key or usual_key or model.key else None)
    main = Address.checked(url, None, arg("base_url") if base_url else "OPENAI_BASE_URL") if url else None
    own = (
        Address.checked(model.base_url, None, f"The base URL of `{model.label}`") if model.base_url else main
    )
    if own is None:
        return None
    owner = Address.checked(usual_url, None, "OPENAI_BASE_URL") if usual_url else main
    is_main, is_owner = (each is not None and own.origin == each.origin for each in (main, owner))
    shared = (api_key if is_main else None) or (usual_key if is_owner else None)
    key_name = _MAIN_KEY if is_owner and not key else model.key_env
    own_variable = f"a variable that you name with {arg('model', f'{model.name},key_env=VARIABLE')}"
    return replace(
        Address.checked(own.url, key or shared, ""), key_name=key_name or own_variable, foreign=not is_owner
    )
