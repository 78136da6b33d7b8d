"""Which judges an audit asks, and at which endpoints: the run's own, unless the user names others."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from judge._commands.arguments import config_of, judges_of
from judge._core import InputError, arg
from judge._engine.config import ClientConfig
from judge._models.config import JudgeConfig
from judge._models.openai.address import Address, main_address
from judge._models.spec import SCRIPTED
from judge._runs import StoredRun
from judge._runs.costs import given_prices

_LIMITS = ("concurrency", "rpm", "tpm", "timeout", "outage_wait")


def settings_for(
    stored: StoredRun, own: JudgeConfig, options: Mapping[str, Any], dry_run: bool
) -> tuple[JudgeConfig, ClientConfig]:
    """The run's own, but for what the arguments say."""
    before = stored.manifest.get("service") or {}
    limits = {
        key: before[key] for key in _LIMITS if isinstance(before.get(key), int | float) and before[key] > 0
    }
    given, config = judges_of({**options, "votes": None}), config_of({**limits, **options}, dry_run)
    judges = replace(
        own,
        models=given.models if options.get("model") else own.models,
        params=own.params | given.params,
        max_tokens=given.max_tokens or own.max_tokens,
        cache_tag=given.cache_tag or own.cache_tag,
    )
    if config.price is None and not options.get("model"):
        prices = given_prices(stored)
        judges = replace(judges, models=tuple(replace(m, price=prices.get(m.label)) for m in judges.models))
    for model in judges.models:
        if (model.kind == "function" or model.name == SCRIPTED) and model.function is None:
            what = "a scripted stub" if model.kind == "stub" else "a Python function"
            raise InputError(f"This run's judge was {what}, which is gone. Name a judge with {arg('model')}.")
    if any(model.kind == "endpoint" and not model.base_url for model in judges.models):
        return _at_its_endpoints(stored, own, judges, config)
    return judges, config


def _at_its_endpoints(
    stored: StoredRun, own: JudgeConfig, judges: JudgeConfig, config: ClientConfig
) -> tuple[JudgeConfig, ClientConfig]:
    """The run's main endpoint is the default. A judge with a URL of its own stays there, without the main key."""
    endpoints = stored.manifest.get("endpoints") or {}
    urls = {model.label: str(endpoints[model.label]) for model in own.models if model.label in endpoints}
    if not urls:
        return judges, config
    elsewhere = {
        model.label: urls[model.label] for model in own.models if model.has_own_url and model.label in urls
    }
    main = next((url for label, url in urls.items() if label not in elsewhere), None)
    usual = main_address(None, config.api_key)

    def trusted(url: str, way: str) -> str:
        """A run folder may come from anyone, so it alone never decides where a key or a record goes."""
        theirs = Address.checked(url, None, f"The endpoint in {stored.folder / 'run.json'}").shown
        if usual and usual.shown == theirs:
            return usual.url
        if not (config.offline or config.dry_run or _is_loopback(theirs)):
            raise InputError(
                f"This run was judged at {theirs}, and your key is not sent to a host that only a run folder "
                f"names. If you trust it, give it with {way}. To use cached replies alone, add {arg('offline', True)}."
            )
        return theirs

    models = []
    for model in judges.models:
        if model.kind == "endpoint" and not model.base_url:
            if model.label in elsewhere:
                url = trusted(elsewhere[model.label], arg("model", "NAME,base_url=URL"))
                model = replace(model, base_url=url)
            elif main and not config.base_url:
                config = replace(config, base_url=trusted(main, arg("base_url")))
        models.append(model)
    return replace(judges, models=tuple(models)), config


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
