"""What an engine's models share, and the layers that a request to each goes down.

Everything is made when it is first needed, so a cached run needs no key, URL or torch.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import cache, cached_property

from judge._core import InputError, Model, Reply, arg, log
from judge._engine.batch.journal import Journal
from judge._engine.config import ClientConfig
from judge._json import Json
from judge._models.halt import Halt
from judge._models.layers.budget import Budget, Budgeted, Ledger, Metered
from judge._models.layers.cache import Cache, NoCache
from judge._models.layers.outage import Watch
from judge._models.layers.pacing import Paced, Pacer
from judge._models.layers.retry import Retrying
from judge._models.local.classifier import Classifier
from judge._models.local.local import LocalModel
from judge._models.openai.adapting import Adapting
from judge._models.openai.address import FALLBACK_KEY, Address, address_of, main_address
from judge._models.openai.connection import Connection, Post
from judge._models.openai.dialect import Dialect
from judge._models.openai.endpoint import Endpoint
from judge._models.openai.ollama import OllamaChecks
from judge._models.prices import BATCH, Price, list_price
from judge._models.spec import LOCAL, ModelSpec
from judge._models.stub import stub

_FREE = Price(0, 0, 0, 0, "runs here")


def embedded_model(spec: ModelSpec) -> Model:
    """A model that needs no endpoint."""
    if spec.function:
        return spec.function
    if spec.kind == "stub":
        return stub
    return Classifier(spec.name) if spec.kind == "classifier" else LocalModel(spec.name.removeprefix(LOCAL))


def _addresses(specs: Sequence[ModelSpec], config: ClientConfig) -> dict[str, Address]:
    remote = [spec for spec in specs if spec.kind == "endpoint"]
    main = main_address(config.base_url, config.api_key) if remote else None
    return {spec.label: address for spec in remote if (address := address_of(spec, main))}


class Models:
    """The cache, the accounts, and each endpoint's connection and pace."""

    def __init__(
        self,
        specs: Sequence[ModelSpec],
        config: ClientConfig,
        halt: Halt,
        addresses: dict[str, Address] | None = None,
    ) -> None:
        """A Ray worker is given the `addresses` that its driver has found and checked."""
        self.config, self.halt, self.exit = config, halt, AsyncExitStack()
        self._specs = {spec.label: spec for spec in specs}
        self.price_of = cache(self._price_of)
        self.connection = cache(self._connect)
        self.ledger = Ledger(self.price_of)
        sends = not (config.offline or config.dry_run)
        self.budget = Budget(config.max_cost, halt) if sends and config.max_cost is not None else None
        self._dialects: dict[str, Dialect] = {}
        self.dialects_elsewhere: dict[str, Json] = {}
        """Those that Ray's workers have learnt."""
        self._pacer = cache(
            lambda address: Pacer(config.concurrency, config.rpm, config.tpm, halt, config.timeout)
        )

        self.addresses = _addresses(specs, config) if addresses is None else addresses
        self._unwarned = {label: address.host for label, address in self.addresses.items()}
        for spec in specs if sends and addresses is None else ():
            self._check(spec)

    def _check(self, spec: ModelSpec) -> None:
        if spec.key_env not in (None, FALLBACK_KEY) and not os.environ.get(spec.key_env or ""):
            raise InputError(
                f"The variable that `key_env` names for `{spec.label}` is not set. Set it to the key."
            )
        if self.budget and self.price_of(spec.label) is None:
            raise InputError(
                f"{arg('max_cost')} needs a price, and `{spec.label}` has none listed. Add {arg('price', 'IN,OUT')}."
            )

    @cached_property
    def cache(self) -> Cache | NoCache:
        folder = self.config.cache
        if folder is False:
            return NoCache()
        opened = Cache(None if folder is True else folder)
        self.exit.callback(opened.close)
        return opened

    @property
    def journal(self) -> Journal | None:
        """Of submitted batches. It lies beside the cache."""
        cache = self.cache
        return Journal(cache.folder) if isinstance(cache, Cache) and not cache.unwritable else None

    def count_hit(self, reply: Reply) -> None:
        self.ledger.add(reply, cached=True)
        host = self._unwarned.get(reply.model)
        if host and reply.host and reply.host != host and not self.config.offline:
            del self._unwarned[reply.model]
            log.warning(
                "%s",
                f"Cached replies of `{reply.model}` came from another host ({reply.host}, not {host}). If that is "
                f"not the same model, keep them apart with {arg('cache_tag')}.",
            )

    def _price_of(self, label: str, tier: str | None = None) -> Price | None:
        spec = self._specs.get(label) or ModelSpec.named(label)
        if spec.kind not in ("endpoint", "function"):
            return _FREE
        address = self.addresses.get(label)
        url = address.shown if address else None
        price = spec.price or self.config.price or list_price(spec.name, url, None if tier == BATCH else tier)
        return price.halved() if price and tier == BATCH else price

    def address(self, spec: ModelSpec) -> Address:
        if spec.label not in self.addresses:
            raise InputError(
                f"Where is `{spec.label}`? Give {arg('base_url', 'URL')} for your own or another provider's "
                "endpoint, or set OPENAI_API_KEY for OpenAI's. To use cached replies alone, add "
                f"{arg('offline', True)}."
            )
        return self.addresses[spec.label]

    def host(self, spec: ModelSpec) -> str:
        """Empty for a model without an endpoint."""
        return self.addresses[spec.label].host if spec.label in self.addresses else ""

    def endpoint(self, spec: ModelSpec, post: Post) -> Endpoint:
        address = self.address(spec)
        dialect = self._dialects.setdefault(spec.label, Dialect(spec.name, address.host))
        return Endpoint(post, address, dialect, self.config.timeout)

    def layered_endpoint(self, spec: ModelSpec, post: Post) -> Model:
        endpoint = self.endpoint(spec, post)
        return self.layers_over(spec, endpoint, endpoint, lambda inner: Adapting(inner, endpoint.dialect))

    def layers_over(
        self, spec: ModelSpec, endpoint: Endpoint, send: Model, adapting: Callable[[Model], Model]
    ) -> Model:
        """Everything below the cache, innermost first. `send` makes one call to the endpoint."""
        journal = self.journal
        if journal and not self.config.batch and any(journal.entries(endpoint.host, spec.label)):
            log.warning(
                "%s",
                f"`{spec.label}` has a batch that is not read yet. With {arg('batch', True)}, its requests are "
                "not paid twice.",
            )
        billed = self._budgeted(spec, Metered(send, self.ledger, is_remote=True))
        watch = Watch(adapting(billed), endpoint.where, self.halt, self.config.outage_wait)
        model = adapting(Paced(self.checked(billed, endpoint), self._pacer(endpoint.address)))
        return Retrying(model, watch, endpoint.host, self.halt)

    def checked(self, model: Model, endpoint: Endpoint) -> Model:
        """It acts where the endpoint's replies are read, which under Ray is on the workers."""
        return OllamaChecks(model, endpoint, lambda: self.connection(endpoint.address))

    def layered_embedded(self, spec: ModelSpec, model: Model) -> Model:
        if spec.kind == "function":  # it may well call a service
            model = Paced(self._budgeted(spec, model), self._pacer(spec.label))
        return Metered(model, self.ledger)

    def _budgeted(self, spec: ModelSpec, model: Model) -> Model:
        if self.budget and self.price_of(spec.label):
            return Budgeted(model, self.budget, self.price_of)
        return model

    def _connect(self, address: Address) -> Connection:
        connection = Connection(address, self.config.concurrency)
        self.exit.push_async_callback(connection.close)
        return connection

    def to_json(self) -> Json:
        """What a run folder records of this. It holds no key."""
        return {
            "service": self.config.to_json(),
            "endpoints": {label: address.shown for label, address in self.addresses.items()},
            "dialects": {label: dialect.to_json() for label, dialect in self._dialects.items()}
            | self.dialects_elsewhere,
            "cost": self.ledger.to_json(),
        }
