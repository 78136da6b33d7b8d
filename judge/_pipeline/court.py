"""Builds each model's stack of judges when it is first needed, so a cached run needs no key, URL or torch."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cache, cached_property
from typing import Any, Self

from judge._core import InputError, Judge, Reply, log
from judge._json import Json
from judge._judges.budget import Budget, Budgeted, Ledger, Metered
from judge._judges.cache import Cache, Cached
from judge._judges.classifier import Classifier, is_classifier
from judge._judges.dialect import Adapting, Dialect
from judge._judges.endpoint import Address, Endpoint, fallback_address, main_address
from judge._judges.halt import Halt
from judge._judges.judging import LOCAL, Judging, is_local
from judge._judges.jury import Jury
from judge._judges.pacing import Paced, Pacer
from judge._judges.prices import Price, list_price
from judge._judges.retry import Retrying
from judge._judges.stub import SCRIPTED, STUB, is_stub, stub
from judge._pipeline.settings import Service
from judge._report.text import cost_line

_FREE = Price(0, 0, 0, 0, "runs here")


def is_remote(model: str) -> bool:
    return not (is_local(model) or is_classifier(model) or is_stub(model))


class Court:
    """The judges of one run, and what they share: cache, connections, pacing, budget and the halt."""

    def __init__(self, judging: Judging, service: Service) -> None:
        self.judging, self.service = judging, service
        self.halt = Halt()
        self.session = secrets.token_hex(6)
        self.price_of: Callable[[str], Price | None] = cache(self._price_of)
        self.ledger = Ledger(self.price_of)
        self.dialects: dict[str, Dialect] = {}
        self.jury = Jury(self, cache(self._judge_for), self._on_hit, self.session)
        self._exit = AsyncExitStack()
        self._connections: dict[Address, tuple[Any, Pacer]] = {}
        self._budget = None if service.max_cost is None else Budget(service.max_cost, self.halt)
        self._addresses: dict[str, Address | None] = {}
        remote = [model for model in judging.everyone if is_remote(model)]
        main = main_address(service.base_url) if remote else None
        for model in remote:
            spare = model == judging.fallback_model
            self._addresses[model] = fallback_address(service.fallback_base_url, main) if spare else main
            if self._budget and not service.offline and self.price_of(model) is None:
                raise InputError(
                    f"--max-cost needs a price, and `{model}` has none listed. Add --price IN,OUT."
                )
        self._hosts = {model: address.host for model, address in self._addresses.items() if address}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        await self._exit.aclose()
        if failure and (cost := cost_line(self.ledger.to_json())):  # a finished command reports its own
            log.info("%s", cost)

    @cached_property
    def cache(self) -> Cache:
        opened = Cache(self.service.cache)
        self._exit.callback(opened.close)
        return opened

    def get(self, key: str) -> Reply | None:
        return self.cache.get(key)

    def _price_of(self, model: str) -> Price | None:
        if not is_remote(model):
            return _FREE
        address = self._addresses.get(model)
        return self.service.price or list_price(model, address.shown if address else None)

    def _on_hit(self, reply: Reply) -> None:
        self.ledger.add(reply, cached=True)
        host = self._hosts.get(reply.model)
        if host and reply.host and reply.host != host and not self.service.offline:
            del self._hosts[reply.model]
            log.warning(
                "Cached replies of `%s` came from another host (%s, not %s). If that is not the same model, "
                "keep them apart with --cache-tag.",
                *(reply.model, reply.host, host),
            )

    def _judge_for(self, model: str) -> Judge | None:
        if model == SCRIPTED:
            return self.service.stub
        if self.service.offline:
            return None
        return Cached(Metered(self.bare_judge(model), self.ledger), self.cache, self.session, self.halt)

    def bare_judge(self, model: str) -> Judge:
        """Everything below the cache."""
        if model == STUB:
            return stub
        if is_classifier(model):
            return Classifier(model)
        if is_local(model):
            from judge._judges.local import LocalJudge

            local = LocalJudge(model.removeprefix(LOCAL))
            local.check()
            return local
        endpoint, pacer = self.endpoint(model)
        judge: Judge = endpoint
        if self._budget and (price := self.price_of(model)):
            judge = Budgeted(judge, self._budget, price)
        judge = Adapting(Paced(judge, pacer), endpoint.dialect)
        return Retrying(judge, endpoint.where, endpoint.host, self.halt)

    def endpoint(self, model: str) -> tuple[Endpoint, Pacer]:
        address, service = self._addresses[model], self.service
        if address is None:
            raise InputError(
                f"Where is `{model}`? Give --base-url URL for your own or another provider's endpoint, or set "
                "OPENAI_API_KEY for OpenAI's. To use cached replies alone, add --offline."
            )
        if address not in self._connections:
            client = address.connect(service.concurrency)
            self._exit.push_async_callback(client.close)
            self._connections[address] = (
                client,
                Pacer(service.concurrency, service.rpm, service.tpm, self.halt),
            )
        client, pacer = self._connections[address]
        dialect = self.dialects.setdefault(model, Dialect(model, address.host))
        return Endpoint(client, address, dialect, service.timeout), pacer

    def to_json(self) -> Json:
        """What a run folder records of this. It holds no key."""
        limits = ("offline", "concurrency", "rpm", "tpm", "timeout", "max_cost")
        return {
            "service": {name: getattr(self.service, name) for name in limits},
            "endpoints": {model: address.shown for model, address in self._addresses.items() if address},
            "dialects": {model: dialect.to_json() for model, dialect in self.dialects.items()},
            "cost": self.ledger.to_json(),
        }
