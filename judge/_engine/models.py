"""What an engine's models share, and the layers that a request to each goes down.

Everything is made when it is first needed, so a cached run needs no key, URL or torch.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import cache, cached_property

from judge._core import InputError, Model, Reply, arg, log
from judge._engine.batch.journal import Journal
from judge._engine.config import ClientConfig
from judge._json import Json
from judge._models.function import stub
from judge._models.halt import Halt
from judge._models.layers.budget import Books, Budget, Budgeted, Ledger, Metered
from judge._models.layers.cache import Cache, NoCache
from judge._models.layers.cached import OwnReplies, Source
from judge._models.layers.callers import Caller, Wanted
from judge._models.layers.pacing import Paced, Pacer
from judge._models.layers.retry import Retrying, Watch
from judge._models.local.classifier import Classifier
from judge._models.local.hub import weights_digest
from judge._models.local.local import LocalModel
from judge._models.openai.adapting import Adapting
from judge._models.openai.address import FALLBACK_KEY, Address, address_of
from judge._models.openai.connection import Connection, Post
from judge._models.openai.dialect import Dialect
from judge._models.openai.endpoint import Endpoint
from judge._models.openai.whole_prompt import WholePrompt
from judge._models.prices import BATCH, Price, list_price
from judge._models.spec import LOCAL, ModelSpec, is_cached

Accounts = tuple[Books, dict[str, Json]]
_FREE = Price(0, 0, 0, 0, "runs here")


def embedded_model(spec: ModelSpec) -> Model:
    """A model that needs no endpoint."""
    if spec.function:
        return spec.function
    if spec.kind == "stub":
        return stub
    return Classifier(spec.name) if spec.kind == "classifier" else LocalModel(spec.name.removeprefix(LOCAL))


def _source_of(spec: ModelSpec, address: Address | None) -> Source:
    if address:
        return Source(address.digest, "another URL", address.host)
    if spec.kind == "function":
        return Source(spec.code, "another function")
    weights = weights_digest(spec.name.partition(":")[2]) if spec.kind in ("local", "classifier") else None
    return Source(weights, "other weights")


def _addresses(specs: Sequence[ModelSpec], config: ClientConfig) -> dict[str, Address]:
    remote = (spec for spec in specs if spec.kind == "endpoint")
    return {
        spec.label: found for spec in remote if (found := address_of(spec, config.base_url, config.api_key))
    }


class Models:
    """The cache, the accounts, and each endpoint's connection and pace."""

    def __init__(
        self,
        specs: Sequence[ModelSpec],
        config: ClientConfig,
        halt: Halt,
        addresses: dict[str, Address] | None = None,
    ) -> None:
        """A Ray actor is given the `addresses` that its driver has found and checked."""
        self.config, self.halt, self.exit = config, halt, AsyncExitStack()
        self._specs = {spec.label: spec for spec in specs}
        self.price_of = cache(self._price_of)
        self.connection = cache(self._connect)
        self.ledger = Ledger(self.price_of)
        sends = not (config.offline or config.dry_run)
        self.budget = Budget(config.max_cost, halt) if sends and config.max_cost is not None else None
        self._dialects: dict[str, Dialect] = {}
        self._dialects_elsewhere: dict[str, Json] = {}
        """Those that Ray's workers have learnt."""
        self._pacer = cache(
            lambda address: Pacer(config.concurrency, config.rpm, config.tpm, halt, config.timeout)
        )

        self.addresses = _addresses(specs, config) if addresses is None else addresses
        self.callers: dict[str, Caller] = {}
        """Those of a `Client`."""
        self._own: dict[str, OwnReplies] = {}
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

    def own(self, spec: ModelSpec) -> OwnReplies:
        """A model's part of the cache."""
        if spec.label not in self._own:
            config, address = self.config, self.addresses.get(spec.label)
            is_nowhere = spec.kind == "endpoint" and address is None
            takes_any = config.offline or config.reuse or is_nowhere
            source = _source_of(spec, address)
            if config.job and not takes_any:
                source = replace(
                    source, job=config.job, others="an earlier job, whose weights may have differed"
                )
            self._own[spec.label] = OwnReplies(self.cache, spec.label, source, takes_any)
        return self._own[spec.label]

    def stored(self, spec: ModelSpec | None, key: str) -> Reply | None:
        """From the cache, which is opened only now. It holds nothing that is no model's."""
        return self.own(spec).get(key) if spec and is_cached(spec.name) else None

    def forget_used(self) -> None:
        for own in self._own.values():
            own.used.clear()

    def check_unchanged(self) -> None:
        """Raises Stopped if a model was replaced by another of its name, and both gave replies."""
        for own in self._own.values():
            own.check_unchanged()

    def _price_of(self, label: str, tier: str | None = None) -> Price | None:
        spec = self._specs.get(label) or ModelSpec.named(label)
        if spec.kind not in ("endpoint", "function"):
            return _FREE
        address = self.addresses.get(label)
        url = address.shown if address else None
        if given := spec.price or self.config.price:
            return given.halved() if tier == BATCH else given
        return list_price(spec.name, url, tier)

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
        """Everything below the cache, innermost first."""
        endpoint = self.endpoint(spec, post)
        journal = self.journal
        if journal and not self.config.batch and any(journal.entries(endpoint.host, spec.label)):
            log.warning(
                "%s",
                f"`{spec.label}` has a batch that is not read yet. With {arg('batch', True)}, its requests are "
                "not paid twice.",
            )
        billed = self._budgeted(spec, Wanted(Metered(endpoint, self.ledger, is_remote=True), self.callers))
        watch = Watch(Adapting(billed, endpoint.dialect), endpoint.where, self.halt, self.config.outage_wait)
        whole = WholePrompt(billed, endpoint, lambda: self.connection(endpoint.address))
        model = Adapting(Paced(whole, self._pacer(endpoint.address)), endpoint.dialect)
        return Retrying(model, watch, endpoint.host, self.halt)

    def layered_embedded(self, spec: ModelSpec, model: Model) -> Model:
        if spec.kind == "function":  # it may well call a service
            model = Paced(self._budgeted(spec, Wanted(model, self.callers)), self._pacer(spec.label))
        return Metered(model, self.ledger)

    def _budgeted(self, spec: ModelSpec, model: Model) -> Model:
        if self.budget and self.price_of(spec.label):
            return Budgeted(model, self.budget, self.price_of)
        return model

    def _connect(self, address: Address) -> Connection:
        connection = Connection(address, self.config.concurrency)
        self.exit.push_async_callback(connection.close)
        return connection

    def hand_over_accounts(self) -> Accounts:
        """On a Ray worker: what has been counted since the last call, and the dialects that it has learnt."""
        return self.ledger.take(), {label: dialect.to_json() for label, dialect in self._dialects.items()}

    def take_over_accounts(self, accounts: Accounts) -> None:
        """Adds a worker's. Of a model's dialects, it keeps the one that has learnt most."""
        self.ledger.extend(accounts[0])
        for label, dialect in accounts[1].items():
            known = self._dialects_elsewhere.get(label, dialect)
            self._dialects_elsewhere[label] = max(dialect, known, key=lambda each: len(each["notes"]))

    def to_json(self) -> Json:
        """What a run folder records of this. It holds no key and no address."""
        return {
            "service": self.config.to_json(),
            "endpoints": {label: address.digest for label, address in self.addresses.items()},
            "dialects": {label: dialect.to_json() for label, dialect in self._dialects.items()}
            | self._dialects_elsewhere,
            "cost": self.ledger.to_json(),
        }
