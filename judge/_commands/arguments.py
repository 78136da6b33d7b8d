"""The frozen settings that are made from the options which several commands share."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from judge._commands.checking import listed, pairs, several
from judge._commands.model import params_of, price_of, spec_of
from judge._core import InputError, arg, log
from judge._engine.config import ClientConfig, RayConfig
from judge._labels.label import Label
from judge._models.config import JudgeConfig
from judge._models.openai.address import FALLBACK_KEY
from judge._models.prices import TIER
from judge._models.spec import ModelSpec
from judge._options import LabelOptions
from judge._records import Selection
from judge._records.join import tables_in
from judge._records.readers.python_objects import plain_row
from judge._runs.spec import Grouping

_FLEX_TIMEOUT = 900.0
"""Seconds. A request of that tier may wait for minutes."""


def only(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """Those of the options that a class of `judge._options` names."""
    return {name: value for name, value in options.items() if name in kind.__annotations__}


def field_map_of(given: Any) -> dict[str, str]:
    """For each field, the column to take it from."""
    return {str(field): str(column) for field, column in pairs(given, "map", "FIELD=COLUMN").items()}


def joined_of(given: Any) -> Any:
    """A path as a Path, a frame or dicts as they are, and several of them as a list."""
    if isinstance(given, str | tuple) and not given:
        return None
    tables = [Path(each) if isinstance(each, str | os.PathLike) else each for each in tables_in(given)]
    return tables[0] if len(tables) == 1 else tables or None


def keys_of(given: Any) -> dict[str, str]:
    """Each key of a join, by its name in the records and in the joined file."""
    if not isinstance(given, Mapping):
        given = [each if "=" in each else f"{each}={each}" for each in several(given)]
    return {
        str(ours): str(theirs) for ours, theirs in pairs(given, "join_on", "FIELD or FIELD=COLUMN").items()
    }


def labels_of(options: LabelOptions) -> tuple[list[Label], Selection]:
    """The columns that hold labels, and what is joined and mapped to find them."""
    join, join_on = options.get("join"), options.get("join_on")
    joined = joined_of(list(join) if isinstance(join, Iterator) else join)
    if join_on and joined is None:
        log.info("%s", f"{arg('join_on')} changes nothing without {arg('join', 'FILE')}.")
    source = Selection(
        field_map_of(options.get("map")),
        joined,
        encoding=options.get("encoding"),
        join_on=keys_of(join_on),
        allowed=several(options.get("allow")),
    )
    return [Label.parse(text) for text in several(options.get("label"))], source


def grouping_of(options: Mapping[str, Any]) -> Grouping:
    """The groups, clusters and intervals that the user has asked for. `by` of "none" gives only the whole."""
    named = several(options.get("by"))
    by = () if named == ("none",) else named
    return Grouping(by, options.get("cluster"), options.get("bootstrap", False), options.get("macro"))


def selection_of(options: Mapping[str, Any], name_files: bool = False) -> Selection:
    """How the input is read."""
    if options.get("seed") is not None and not options.get("sample"):
        raise InputError(
            f"{arg('seed')} is that of {arg('sample', 'N')}. For the judge's seed, use {arg('param', 'seed=N')}."
        )
    return Selection(
        map=field_map_of(options.get("map")),
        join=joined_of(options.get("join")),
        limit=options.get("limit"),
        name_files=name_files,
        encoding=options.get("encoding"),
        join_on=keys_of(options.get("join_on")),
        constants=plain_row(pairs(options.get("set"), "set", "FIELD=VALUE"), arg("set")),
        image_folder=os.fspath(options.get("image_folder") or "") or None,
        sheet=None if options.get("sheet") is None else str(options["sheet"]),
        no_header=options.get("no_header", False),
        each_turn=options.get("each_turn", False),
        sample=options.get("sample"),
        seed=options.get("seed") or 0,
        allowed=several(options.get("allow")),
    )


def judges_of(options: Mapping[str, Any]) -> JudgeConfig:
    """Who is asked, and how."""
    concurrency = options.get("concurrency") or ClientConfig.concurrency
    given = listed(options.get("model") or os.environ.get("JUDGE_MODEL") or None)
    once = [model for place, model in enumerate(given) if model not in given[:place]]
    models: dict[str, ModelSpec] = {}
    for spec in (spec_of(model, concurrency) for model in once):
        earlier = models.setdefault(spec.label, spec)
        if vars(earlier) != vars(spec):
            raise InputError(
                f"Two judges are called `{spec.label}`, so their replies could not be told apart. "
                "Give one a label, as in NAME,label=second or judge.Model(NAME, label=...)."
            )
    fallback = _fallback(options, concurrency)
    if fallback and fallback.label in models:
        raise InputError(f"{arg('fallback_model', fallback.label)} is already a judge. Name another model.")
    params = params_of(options.get("param"))
    max_tokens = params.pop("max_tokens", None)
    return JudgeConfig(
        models=tuple(models.values()),
        fallback=fallback,
        votes=options.get("votes"),
        params=params,
        max_tokens=max_tokens,
        early_stop=options.get("early_stop", False),
        cache_tag=options.get("cache_tag") or None,
    )


def _fallback(options: Mapping[str, Any], concurrency: int) -> ModelSpec | None:
    url = options.get("fallback_base_url")
    if not options.get("fallback_model"):
        if url:
            raise InputError(f"{arg('fallback_base_url')} needs {arg('fallback_model')}.")
        return None
    spec = spec_of(options["fallback_model"], concurrency)
    return replace(spec, base_url=spec.base_url or url, key_env=spec.key_env or FALLBACK_KEY)


def config_of(options: Mapping[str, Any], dry_run: bool = False) -> ClientConfig:
    """How models are reached. An option that has a field of its own name needs no line here."""
    given = {
        each.name: options[each.name] for each in fields(ClientConfig) if options.get(each.name) is not None
    }
    cache = given.pop("cache", "")
    given["cache"] = (
        cache if isinstance(cache, bool) else Path(cache).expanduser().absolute() if cache else True
    )
    given.setdefault("outage_wait", ClientConfig.outage_wait)
    given |= {"price": price_of(options.get("price")), "ray": _ray(options), "dry_run": dry_run}
    judges = judges_of(options)
    if any(
        params.get(TIER) == "flex" for params in (judges.params, *(each.params for each in judges.everyone))
    ):
        given.setdefault("timeout", _FLEX_TIMEOUT)
    return ClientConfig(**given)


def _ray(options: Mapping[str, Any]) -> RayConfig | None:
    actors, gpus = options.get("ray_actors"), options.get("ray_gpus")
    if not options.get("ray"):
        if actors or gpus:
            raise InputError(f"{arg('ray_actors')} and {arg('ray_gpus')} need {arg('ray', 'ADDRESS')}.")
        return None
    if options.get("batch"):
        raise InputError(
            f"{arg('batch')} leaves the work to the provider, so there is none for {arg('ray')}. Choose one."
        )
    if gpus and gpus > 1 and gpus != int(gpus):
        raise InputError(f"{arg('ray_gpus')} must be a fraction of one GPU or a whole number, not {gpus}.")
    return RayConfig(options["ray"], actors, gpus)
