"""HTTP to one endpoint, through the openai SDK. The SDK loads only when a connection is made."""

from __future__ import annotations

import asyncio
import base64
import os
import ssl
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

from judge._json import dumps
from judge._models.openai.address import Address, is_openai
from judge._models.openai.deadlines import Deadlines
from judge._models.openai.environment import allowed_connections, unusable_setting
from judge._models.openai.faults import PROXY_LOGIN, Transient

if TYPE_CHECKING:
    import httpx2

Response = tuple[int, Mapping[str, str], bytes]
"""Status, headers and body."""
LARGEST_REPLY = 64_000_000
"""Bytes. The longest replies with log probabilities take less than half of this."""


class Post(Protocol):
    """Sends a chat completion's body. Raises Transient if no response comes."""

    async def __call__(self, body: bytes, timeout: float) -> Response: ...


def _withheld(address: Address) -> list[str]:
    """The SDK would send an OpenAI account's ids, and the environment's headers, to any server."""
    names = [] if is_openai(address.host) else ["OpenAI-Organization", "OpenAI-Project"]
    return names + (_custom_headers() if address.foreign else [])


def _custom_headers() -> list[str]:
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    return [line.partition(":")[0].strip() for line in lines if ":" in line]


class Connection:
    def __init__(self, address: Address, size: int) -> None:
        import httpx2
        import openai

        parts, key = urlsplit(address.url), address.current_key() or "none"
        headers: dict[str, Any] = {
            name: f"Bearer {key}" if name.lower() == "authorization" else openai.omit
            for name in _withheld(address)
        }
        self._renewed = address if callable(address.key) else None
        custom = set() if address.foreign else {name.lower() for name in _custom_headers()}
        if not address.key and "api-key" in custom and "authorization" not in custom:
            headers["Authorization"] = openai.omit
        if parts.username or parts.password:  # a login takes the header in which a key would go
            self._renewed = None
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
            parts = parts._replace(netloc=address.host)
        limits = httpx2.Limits(max_connections=allowed_connections(size + 8), keepalive_expiry=4)
        unproxied = {f"all://{address.host}": None} if address.is_loopback else None
        try:
            self._http = openai.DefaultAioHttpClient(limits=limits, follow_redirects=False, mounts=unproxied)
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            raise unusable_setting(error) from None
        self.client = openai.AsyncOpenAI(
            base_url=parts._replace(query="").geturl(),
            default_query=dict(parse_qsl(parts.query)),
            api_key=partial(asyncio.to_thread, address.current_key) if self._renewed else key,  # type: ignore[arg-type]
            default_headers=headers,
            max_retries=0,
            http_client=self._http,
        )
        # `client.post` works out the same URL and headers for every call, which is half of a run's CPU time.
        sent = httpx2.Headers({} if "Authorization" in headers else self.client.auth_headers)
        sent.update(
            {name: value for name, value in self.client.default_headers.items() if isinstance(value, str)}
        )
        url = parts._replace(path=f"{parts.path}/chat/completions").geturl()
        self._pattern = self._http.build_request(
            "POST", url, headers=sent, timeout=httpx2.Timeout(None, connect=10)
        )
        self._pattern.headers.pop("content-length", None)
        self._deadlines = Deadlines(size)

    async def post(self, body: bytes, timeout: float) -> Response:
        import httpx2

        like = self._pattern
        request = httpx2.Request(
            "POST", like.url, headers=like.headers, content=body, extensions=like.extensions
        )
        if self._renewed:
            request.headers["Authorization"] = f"Bearer {await asyncio.to_thread(self._renewed.current_key)}"
        sent = asyncio.get_running_loop().time()
        try:
            # The SDK's own timeout is for each read, which a trickling reply never reaches.
            response = await self._deadlines.within(timeout, sent, self._exchange(request))
        except Exception as error:
            raise connection_fault(error, timeout) from None
        if response[0] == 200:
            self._deadlines.answered(sent)
        return response

    async def _exchange(self, request: httpx2.Request) -> Response:
        response = await self._http.send(request, stream=True)
        chunks, size = [], 0
        try:
            async for chunk in response.aiter_bytes():
                chunks.append(chunk)
                size += len(chunk)
                if size > LARGEST_REPLY:
                    said = f"the reply is larger than {LARGEST_REPLY / 1e6:g} MB, and was not read"
                    chunks = [dumps({"error": {"message": said, "code": "reply_too_large"}})]
                    break
        finally:
            await response.aclose()
        return response.status_code, response.headers, b"".join(chunks)

    async def close(self) -> None:
        await self.client.close()


def connection_fault(error: BaseException, timeout: float) -> Transient:
    import aiohttp

    if type(error) is TimeoutError:
        return Transient(f"no reply within {timeout:g} s; --timeout sets this", "timeout", lasted=timeout)
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    if isinstance(error, aiohttp.ClientHttpProxyError):
        advice = f". {PROXY_LOGIN.rstrip('.')}" if error.status == 407 else ""
        return Transient(f"the proxy answers HTTP {error.status}{advice}", "unreachable")
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return Transient(f"no connection to the proxy at {error.host}:{error.port}", "unreachable")
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = "for a private CA, name its certificate in SSL_CERT_FILE"
        return Transient(
            f"its certificate is not trusted: {error.__cause__ or error}; {advice}", "unreachable"
        )
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        cause = error.__cause__ or error
        refused = isinstance(cause, ConnectionRefusedError)
        return Transient("connection refused" if refused else str(cause) or "no connection", "unreachable")
    return Transient(f"the connection broke ({type(error).__name__})", lost=True)
