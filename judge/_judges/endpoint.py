"""One call to an OpenAI-compatible endpoint. Retries, pacing and caching are other judges' work."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from judge._core import InputError, RecordError, Reply, Request
from judge._json import Json, dumps, loads
from judge._judges.dialect import Dialect
from judge._judges.faults import Rejected, Transient, classify

if TYPE_CHECKING:
    import openai

OPENAI = "https://api.openai.com/v1"
_MAIN_KEY, _FALLBACK_KEY = "OPENAI_API_KEY", "JUDGE_FALLBACK_API_KEY"
_INTERRUPTED = ("error", "abort", "aborted", "server_interrupted", "insufficient_system_resource")


@dataclass(frozen=True)
class Address:
    """Where requests go, and with which key."""

    url: str
    key: str | None = field(default=None, repr=False)
    key_name: str = field(default=_MAIN_KEY, compare=False)
    """The environment variable that sets the key."""
    foreign: bool = False
    """Not the main endpoint's server, so headers that the environment sets for that one stay away."""

    @classmethod
    def checked(cls, url: str, key: str | None, flag: str) -> Address:
        url, key = url.strip(), (key or "").strip() or None
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError(f"{flag} is not a URL. Write it like http://127.0.0.1:8000/v1.")
        if key and not (key.isascii() and key.isprintable()):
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
    def origin(self) -> tuple[str, str]:
        return urlsplit(self.url).scheme, self.host.lower()

    def redact(self, text: str) -> str:
        parts = urlsplit(self.url)
        in_query = [value for name, value in parse_qsl(parts.query) if "version" not in name]
        for secret in (self.key, parts.password, *in_query):
            if secret and len(secret) > 7:  # shorter ones are placeholders, such as `none` or `ollama`
                text = text.replace(secret, "[key]").replace(secret.replace("/", "\\/"), "[key]")
        return text

    def connect(self, connections: int) -> openai.AsyncOpenAI:
        import httpx2
        import openai

        parts = urlsplit(self.url)
        # The SDK would send an OpenAI account's ids, and the environment's headers, to any server.
        withheld = [] if self.origin == Address(OPENAI).origin else ["OpenAI-Organization", "OpenAI-Project"]
        if self.foreign:
            lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
            withheld += [line.partition(":")[0].strip() for line in lines if ":" in line]
        headers: dict[str, Any] = dict.fromkeys(withheld, openai.omit)
        for name in headers:
            if name.lower() == "authorization":
                headers[name] = f"Bearer {self.key or 'none'}"
        return openai.AsyncOpenAI(
            base_url=parts._replace(query="").geturl(),
            default_query=dict(parse_qsl(parts.query)),
            api_key=self.key or "none",
            default_headers=headers,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),
            http_client=openai.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=connections + 8, keepalive_expiry=4),
                follow_redirects=False,
            ),
        )


def main_address(base_url: str | None) -> Address | None:
    """The endpoint that the user named. With only a key, that is OpenAI's; with neither, there is none."""
    key = os.environ.get(_MAIN_KEY)
    url = base_url or os.environ.get("OPENAI_BASE_URL") or (OPENAI if key else None)
    return Address.checked(url, key, "--base-url" if base_url else "OPENAI_BASE_URL") if url else None


def fallback_address(base_url: str | None, main: Address | None) -> Address | None:
    """The main key is never sent to another host."""
    key = os.environ.get(_FALLBACK_KEY)
    url = base_url or (main.url if main else None)
    if url is None:
        return None
    address = Address.checked(url, key, "--fallback-base-url")
    beside_main = main is not None and address.origin == main.origin
    if main and beside_main and not address.key:
        return replace(address, key=main.key)
    return replace(address, key_name=_FALLBACK_KEY, foreign=not beside_main)


class Endpoint:
    def __init__(
        self, client: openai.AsyncOpenAI, address: Address, dialect: Dialect, timeout: float
    ) -> None:
        self._client, self._address, self.dialect, self._timeout = client, address, dialect, timeout
        self.host = address.host
        self.where = f"Model `{dialect.model}` at {address.shown}"

    async def __call__(self, request: Request) -> Reply:
        import httpx2
        import openai

        try:
            version, body = self.dialect.version, dumps(self.dialect.body(request))
        except RecordError as error:
            raise Rejected(str(error), about_record=True) from None
        try:
            # The SDK's own timeout is for each read, which a trickling reply never reaches.
            async with asyncio.timeout(self._timeout):
                response = await self._client.post("/chat/completions", content=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            said = f"no reply within {self._timeout:g} s; --timeout sets this"
            raise Transient(said, "timeout", lasted=self._timeout) from None
        except (openai.APIError, httpx2.HTTPError, OSError) as error:
            raise connection_fault(error) from None
        return self.read(request, response.status_code, response.headers, response.content, version)

    def read(self, request: Request, status: int, headers: Any, content: bytes, version: int) -> Reply:
        """The reply in a response, or the fault that it calls for."""
        try:
            payload = loads(content) if status == 200 else None
        except (ValueError, RecursionError):
            payload = None
        choices = payload.get("choices") if isinstance(payload, dict) else None
        choice = choices[0] if isinstance(choices, list) and choices else None
        if isinstance(choice, dict) and isinstance(payload, dict) and not choice.get("error"):
            reply = _reply(request, payload, choice)
            if reply.finish in _INTERRUPTED:
                raise Transient(f"the server broke off its reply ({reply.finish})", usage=reply.usage)
            reply.host = self.host
            reply.dropped = ",".join(name for name in self.dialect.dropped if name in request.params) or None
            self.dialect.observe(request, reply)
            return reply
        if (
            isinstance(payload, dict)
            and not choice
            and not any(map(payload.get, ("error", "message", "detail")))
        ):
            raise Transient("HTTP 200 without a reply in it", usage=_usage(payload.get("usage")))
        text = self._address.redact((dumps(choice) if choice else content).decode("utf-8", "replace"))
        sent = "\n".join((request.prompt.system, request.prompt.user, *(request.rejected or ())))
        fault = classify(status, headers, text, self.where, sent, self._address.key_name)
        if isinstance(fault, Rejected):
            if fault.cut_off:
                return Reply(request.key, request.model, "", "length", host=self.host)
            fault.dialect = version
        raise fault


def connection_fault(error: BaseException) -> Transient:
    import aiohttp

    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        cause = error.__cause__ or error
        refused = isinstance(cause, ConnectionRefusedError)
        return Transient("connection refused" if refused else str(cause) or "no connection", "unreachable")
    return Transient(f"the connection broke ({type(error).__name__})")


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
        usage = usage | {
            "completion_tokens": total - prompt
        }  # Gemini bills thinking, and counts it only here
    names = ("prompt_tokens", "completion_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")
    return {name: count for name in names if type(count := usage.get(name)) is int and count > 0} or None


def _reply(request: Request, payload: Json, choice: Json) -> Reply:
    message = choice["message"] if isinstance(choice.get("message"), dict) else {}
    return Reply(
        request.key,
        request.model,
        text=_text(message.get("content")),
        finish=(_text(choice.get("finish_reason")) or "stop").lower(),
        refusal=_text(message.get("refusal")) or None,
        thinking=_text(message.get("reasoning_content") or message.get("reasoning")) or None,
        id=_text(payload.get("id")),
        served_by=_text(payload.get("model")),
        usage=_usage(payload.get("usage")),
    )
