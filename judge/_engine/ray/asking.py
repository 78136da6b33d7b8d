"""How a worker gets its answers: the driver looks in the cache, and decides when each request may go."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, cast

import cloudpickle

from judge._core import Image, Model, Prompt, Reply, Request
from judge._engine.attempts import Attempts
from judge._engine.executor import Executor
from judge._engine.models import Models
from judge._engine.ray.link import Link
from judge._engine.ray.sending import Placed
from judge._models.config import Sampler
from judge._models.spec import ModelSpec
from judge._scorers.context import Answer

T = TypeVar("T")

_NO_PROMPT = Prompt(())
_all_but_prompt = attrgetter(*(each.name for each in fields(Request) if each.name != "prompt"))
"""As a tuple, which is far quicker to unpickle."""


class DriverAsker(Executor):
    """A worker's `Asker`, and the executor of its attempts."""

    def __init__(self, models: Models, link: Link, session: str) -> None:
        super().__init__(models)
        self._link, self._session = link, session
        self._tickets = itertools.count(1)
        self.held: dict[int, Request] = {}
        """The requests that the driver has been asked for, by ticket."""

    async def ask(
        self, prompt: Prompt, parse: Callable[[Reply], T], *, sampler: Sampler, vote: int = 0
    ) -> Answer[T]:
        """`Attempts` cannot wait for the cache, so the vote's stored attempts are fetched first."""
        asked = [(each.model, each.request(prompt, vote)) for each in (sampler, sampler.fallback) if each]
        votes = [
            (replace(spec, function=None), f"{digest}/{request.vote}")
            for spec, request in asked
            for digest in filter(None, (request.digest, request.tiered))
        ]
        stored: dict[str, Reply] = await self._link.call("stored", votes)
        attempts = Attempts(lambda _, key: stored.get(key), self, self._session)
        return await attempts.ask(prompt, parse, sampler=sampler, vote=vote)

    def stored(self, key: str) -> Reply | None:
        """Only a replay has kept replies, and it has no workers."""
        return None

    def model(self, spec: ModelSpec) -> Model | None:
        is_scripted = spec.kind == "stub" and spec.function
        return None if self.models.config.offline and not is_scripted else partial(self._ask, spec)

    async def _ask(self, spec: ModelSpec, request: Request) -> Reply:
        if spec.function:
            return cast(Reply, await self._link.call("ask_function", spec.label, cloudpickle.dumps(request)))
        ticket, config = next(self._tickets), self.models.config
        is_weighed = spec.kind == "endpoint" and (config.tpm or config.max_cost is not None)
        self.held[ticket] = request
        try:
            reply: Reply = await self._link.call("ask", spec, ticket, _outline(request, bool(is_weighed)))
            return reply
        finally:
            del self.held[ticket]


def _outline(request: Request, with_text: bool) -> tuple[Any, ...]:
    """What the driver's layers read of a request. They need its text only to count tokens."""
    prompt = None
    if with_text:
        messages = tuple(
            replace(message, images=tuple(Image(image.digest, size=image.size) for image in message.images))
            for message in request.prompt.messages
        )
        prompt = Prompt(messages, request.prompt.schema)
    return prompt, _all_but_prompt(request)


def from_outline(outline: tuple[Any, ...], link: Link, ticket: int) -> Placed:
    prompt, (model, *rest) = outline
    return Placed(model, prompt or _NO_PROMPT, *rest, link=link, ticket=ticket)  # type: ignore[misc]
