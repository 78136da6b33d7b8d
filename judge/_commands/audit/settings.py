"""Which judges an audit asks: the run's own, unless the user names others."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from judge._commands.arguments import config_of, judges_of
from judge._core import InputError, arg
from judge._engine.config import ClientConfig
from judge._models.config import JudgeConfig
from judge._models.openai.address import address_of
from judge._models.spec import SCRIPTED, ModelSpec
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
    if not (options.get("model") or config.offline or config.dry_run):
        for model in judges.models:
            _check_address(model, config, stored.manifest.get("endpoints", {}).get(model.label))
    return judges, config


def _check_address(model: ModelSpec, config: ClientConfig, digest: str | None) -> None:
    """A run folder names no endpoint. The user's word is taken for it, and the environment's if its digest fits."""
    if model.kind != "endpoint" or (config.base_url and not model.has_own_url):
        return
    address = address_of(model, config.base_url, config.api_key)
    if address is None or digest not in (None, address.digest):
        way = arg("model", f"{model.name},base_url=URL") if model.has_own_url else arg("base_url", "URL")
        other = f" It was not at {address.shown}." if address else ""
        raise InputError(
            f"Where is this run's judge, `{model.label}`?{other} Give its endpoint with {way}. To use cached replies "
            f"alone, add {arg('offline', True)}."
        )
