"""Where requests go. This one sends them live; those for batches, a Ray worker and a dry run each change a step."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from judge._core import Model, Reply, Request
from judge._engine.models import Models, embedded_model
from judge._models.layers.cached import Cached
from judge._models.openai.address import Address
from judge._models.openai.connection import Post
from judge._models.spec import ModelSpec, is_cached
from judge._scorers.context import Asker

T = TypeVar("T")


class Outcome(Protocol):
    @property
    def failed(self) -> bool: ...


Work = Callable[[T, Asker], Awaitable[Outcome]]
"""Does all for one item. It can be pickled, so that it may run on another machine."""


class Part(Protocol):
    def add(self, item: Any, outcome: Any) -> None: ...


class Recorder(Part, Protocol):
    """Takes outcomes in order: one at a time, or in parts that were filled on other machines."""

    @property
    def new_part(self) -> Callable[[int], Part]:
        """Makes a part, given how many items come before it. It can be pickled, and so can the part."""

    def extend(self, part: Any) -> None: ...


class Executor:
    def __init__(self, models: Models) -> None:
        self.models = models
        self.workers = 2 * models.config.concurrency
        """Records in flight: twice the requests, so that one which waits to retry leaves no slot idle."""
        self.thinkers: set[str] = set()
        """The models whose token limit has been raised."""
        self._built: dict[str, Model] = {}
        self._embedded: dict[str, Model] = {}

    def model(self, spec: ModelSpec) -> Model | None:
        """What answers a request that is not in the cache; None if nothing may."""
        if spec.kind == "stub" and spec.function:
            return spec.function
        if self.models.config.offline:
            return None
        if spec.label not in self._built:
            model = self.below_cache(spec)
            if is_cached(spec.name):
                model = Cached(model, self.models.own(spec), self.models.halt)
            self._built[spec.label] = model
        return self._built[spec.label]

    def below_cache(self, spec: ModelSpec) -> Model:
        if spec.kind == "endpoint":
            return self.models.layered_endpoint(spec, self.post(self.models.address(spec)))
        return self.models.layered_embedded(spec, self.embedded(spec))

    def embedded(self, spec: ModelSpec) -> Model:
        if spec.label not in self._embedded:
            self._embedded[spec.label] = embedded_model(spec)
        return self._embedded[spec.label]

    def post(self, address: Address) -> Post:
        return self.models.connection(address).post

    def on_request(self, request: Request) -> None:
        """Hears of each vote that is wanted, cached or not."""

    def on_hit(self, reply: Reply) -> None:
        """Hears of each cached reply that is used."""
        self.models.ledger.add(reply, cached=True)

    async def prepare(self, one_pass: Callable[[], Awaitable[None]]) -> None:
        """May go through all the work beforehand, to fill the cache."""
