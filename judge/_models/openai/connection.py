"""HTTP to one endpoint, through the openai SDK, with its deadlines. The SDK loads only when a connection is made."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import os
import ssl
import sys
from collections import deque
from collections.abc import Awaitable, Mapping
from functools import partial
from typing import Any, Protocol, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from judge._core import InputError
from judge._json import dumps
from judge._models.openai.address import Address, is_openai
from judge._models.openai.faults import PROXY_LOGIN, Transient

T = TypeVar("T")


def together(timeout: float) -> float:
    """Seconds within which requests count as sent together, and so may be served in any order."""
    return min(1.0, timeout / 10)


class Deadlines:
    """For one server. A request's time starts again whenever one that was ahead of it is answered.

    A server that queues goes on to make the reply to a request that was given up, so waiting is cheaper.
    """

    def __init__(self, size: int) -> None:
        self._answers: deque[tuple[float, float]] = deque(maxlen=size)
        """When each of the latest replies was asked for, and when it came."""

    def answered(self, sent: float) -> None:
        self._answers.append((sent, asyncio.get_running_loop().time()))

    async def within(self, timeout: float, sent: float, work: Awaitable[T]) -> T:
        """Raises TimeoutError. `sent` is the loop's time."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def expire() -> None:
            nonlocal timer
            latest = sent + together(timeout)
            moved = max((came for asked, came in self._answers if asked <= latest), default=sent)
            if moved + timeout > loop.time():
                timer = loop.call_at(moved + timeout, expire)
            else:
                limit.reschedule(loop.time())

        async with asyncio.timeout(None) as limit:
            timer = loop.call_at(sent + timeout, expire)
            try:
                return await work
            finally:
                timer.cancel()


_OTHER_FILES = 96
"""Open files that are kept for the cache, the input, the run folder and the interpreter."""


def allowed_connections(wanted: int) -> int:
    """Raises the limit on open files if it is too low, and says how many connections fit under it."""
    if sys.platform == "win32":
        return wanted
    import resource

    needed = wanted + _OTHER_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    with contextlib.suppress(ValueError, OSError):
        raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    return min(wanted, max(soft - _OTHER_FILES, soft // 4))


def unusable_setting(error: Exception) -> InputError:
    """For an error in making an HTTP client, which reads nothing but these variables."""
    if isinstance(error, OSError):
        name = "SSL_CERT_FILE" if os.environ.get("SSL_CERT_FILE") else "SSL_CERT_DIR"
        return InputError(f"The certificates that {name} names cannot be read ({error}). Mend or unset it.")
    proxies = ("http_proxy", "https_proxy", "all_proxy")
    names = " or ".join(name for name, value in os.environ.items() if name.lower() in proxies and value)
    return InputError(f"The proxy in {names} cannot be used. Name an http:// proxy, or unset the variable.")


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
        import aiohttp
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
        # `client.post` works out the same URL, headers and route for every call, and wraps each request and response
        # twice. That is most of a run's CPU time, so chat calls go straight to the aiohttp session beneath it.
        sent = httpx2.Headers({} if "Authorization" in headers else self.client.auth_headers)
        sent.update(
            {name: value for name, value in self.client.default_headers.items() if isinstance(value, str)}
        )
        url = httpx2.URL(parts._replace(path=f"{parts.path}/chat/completions").geturl())
        route: Any = self._http._transport_for_url(url)
        route.client = route.get_client()
        self._headers = {name.decode(): value.decode() for name, value in sent.raw}
        self._send = partial(
            route.client.post,
            str(url),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            proxy=route.proxy and str(route.proxy.url),
            proxy_auth=route.proxy and route.proxy.auth and aiohttp.BasicAuth(*route.proxy.auth),
        )
        self._deadlines = Deadlines(size)

    async def post(self, body: bytes, timeout: float) -> Response:
        headers = self._headers
        if self._renewed:
            headers = headers | {
                "Authorization": f"Bearer {await asyncio.to_thread(self._renewed.current_key)}"
            }
        sent = asyncio.get_running_loop().time()
        try:
            # aiohttp's own timeouts know nothing of a server's queue.
            response = await self._deadlines.within(timeout, sent, self._exchange(body, headers))
        except Exception as error:
            raise connection_fault(error, timeout) from None
        if response[0] == 200:
            self._deadlines.answered(sent)
        return response

    async def _exchange(self, body: bytes, headers: dict[str, str]) -> Response:
        content = bytearray()
        async with self._send(data=body, headers=headers) as response:
            while not response.content.at_eof() and len(content) <= LARGEST_REPLY:
                content += await response.content.readany()
        if len(content) > LARGEST_REPLY:
            said = f"the reply is larger than {LARGEST_REPLY / 1e6:g} MB, and was not read"
            content[:] = dumps({"error": {"message": said, "code": "reply_too_large"}})
        return response.status, response.headers, bytes(content)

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
