"""Fails a request of which the model was shown only a part.

Some servers cut a prompt short and answer all the same. Ollama also drops images and whole messages.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from judge._core import Model, Reply, Request, Stopped, arg
from judge._core.messages import appended
from judge._json import Json, loads
from judge._models.openai.connection import Connection
from judge._models.openai.endpoint import SMALLEST_WINDOW, Endpoint, is_left_by_cutting, may_be_cut
from judge._models.prices import most_tokens

_PADDING = " one two three four"
_PATIENCE = 10.0
"""Seconds for Ollama's own routes, which need no model and so never queue."""


class WholePrompt:
    """A count of prompt tokens that is too low for the text is put to the test by one more request."""

    def __init__(self, inner: Model, endpoint: Endpoint, connection: Callable[[], Connection]) -> None:
        self._inner, self._endpoint, self._connection = inner, endpoint, connection
        self._window: int | None = None
        """0 if the server does not say."""
        self._capabilities: Any = None
        self._cuts: set[int] = set()
        """The counts that have been shown to be those of a cut prompt."""
        self._longest_whole = 0
        """The characters of the longest prompt whose low count was no cut."""

    async def __call__(self, request: Request) -> Reply:
        reply = await self._inner(request)
        usage = reply.usage or {}
        counted = usage.get("prompt_tokens", 0)
        if not self._endpoint.is_ollama:
            if may_be_cut(request, counted) and (length := len(request.prompt.text)) > self._longest_whole:
                if counted in self._cuts or await self._lost_its_start(request, counted):
                    self._cuts.add(counted)
                    raise self._endpoint.cut_short(f"to {counted} tokens")
                self._longest_whole = max(self._longest_whole, length)
            return reply
        if request.prompt.images:
            await self._require_vision()
        if await self._overflows(counted + usage.get("completion_tokens", 0)):
            raise self._endpoint.cut_short(f"to fit it and the reply into {self._window} tokens")
        is_doubtful = counted and (self._is_doubtful(request, counted) or may_be_cut(request, counted))
        if is_doubtful and await self._lost_its_start(request, counted):
            raise self._endpoint.cut_short(f"to {counted} tokens")
        return reply

    async def _require_vision(self) -> None:
        if self._capabilities is None:
            shown = await self._native("show", {"model": self._endpoint.dialect.model})
            self._capabilities = shown.get("capabilities") or []
        if self._capabilities and "vision" not in self._capabilities:
            raise Stopped(
                f"{self._endpoint.where} cannot see images, and Ollama would leave them out in silence. Name a "
                f"vision model with {arg('model')}."
            )

    async def _overflows(self, tokens: int) -> bool:
        """Once the window is full, Ollama forgets the prompt's start, even in the middle of a reply."""
        if self._window is None or 0 < self._window < tokens:  # it may have been raised since
            name = self._endpoint.dialect.model.lower()
            loaded = (await self._native("ps")).get("models") or ()
            windows = (
                model.get("context_length")
                for model in loaded
                if str(model.get("name")).lower() in (name, f"{name}:latest")
            )
            self._window = int(next(windows, None) or self._window or 0)
        return 0 < self._window < tokens

    def _is_doubtful(self, request: Request, counted: int) -> bool:
        has_turns = sum(message.role != "system" for message in request.messages()) > 1
        if has_turns and most_tokens(request)[0] > (self._window or SMALLEST_WINDOW):
            return True
        return counted - self._window // 2 in (2, 3) if self._window else is_left_by_cutting(counted)

    async def _lost_its_start(self, request: Request, counted: int) -> bool:
        """Asks again with a few more words in the message that is dropped first. They must add to the count."""
        messages = request.prompt.messages
        first = next((place for place, message in enumerate(messages) if message.role != "system"), 0)
        longer = replace(request.prompt, messages=appended(messages, first, _PADDING))
        control = await self._inner(replace(request, prompt=longer, max_tokens=1))
        return (control.usage or {}).get("prompt_tokens") == counted

    async def _native(self, route: str, body: Json | None = None) -> Json:
        """Empty if it cannot be had, as behind a proxy that passes on only /v1."""
        import openai

        client = self._connection().client
        base = urlsplit(str(client.base_url))
        url = base._replace(path=f"{base.path.rstrip('/').removesuffix('/v1')}/api/{route}").geturl()
        try:
            async with asyncio.timeout(_PATIENCE):
                call = client.post(url, cast_to=bytes, body=body) if body else client.get(url, cast_to=bytes)
                found = loads(await call)
        except (openai.APIError, TimeoutError, ValueError):
            return {}
        return found if isinstance(found, dict) else {}
