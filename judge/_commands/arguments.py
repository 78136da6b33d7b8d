"""The keyword arguments that several commands share, and the frozen settings that are made from them.

`judge.run` documents each of them.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SkipValidation, StrictBool
from typing_extensions import TypedDict

from judge._commands.checking import Amount, Count, Names, Pathlike, Positive, listed, pairs, several
from judge._commands.model import AnyModel, params_of, price_of, spec_of
from judge._core import InputError, arg
from judge._engine.config import ClientConfig, RayConfig
from judge._models.config import MOST_VOTES, JudgeConfig
from judge._models.openai.address import FALLBACK_KEY
from judge._models.spec import ModelSpec
from judge._records import Selection
from judge._records.join import tables_in
from judge._records.readers.python_objects import plain_row

FieldMapping = SkipValidation[Mapping[str, str] | Sequence[str] | None]
Constants = SkipValidation[Mapping[str, Any] | Sequence[str] | None]
Params = SkipValidation[Mapping[str, Any] | Sequence[str] | None]
PriceGiven = SkipValidation[str | tuple[float, float] | None]


class InputOptions(TypedDict, total=False):
    map: FieldMapping
    set: Constants
    join: Any
    join_on: Names | None
    image_folder: Pathlike | None
    sheet: str | int | None
    no_header: bool
    limit: Count | None
    encoding: str | None


class EndpointOptions(TypedDict, total=False):
    model: SkipValidation[AnyModel | Sequence[AnyModel] | None]
    base_url: str | None
    api_key: str | None
    param: Params
    cache: Pathlike | StrictBool | None
    cache_tag: str | None
    offline: bool
    concurrency: Annotated[Count, Field(le=10_000)] | None
    rpm: Positive | None
    tpm: Positive | None
    timeout: Positive | None
    outage_wait: Amount | None
    max_cost: Amount | None
    price: PriceGiven


class VotingOptions(EndpointOptions, total=False):
    votes: Annotated[Count, Field(le=MOST_VOTES)] | None
    fallback_model: SkipValidation[AnyModel | None]
    fallback_base_url: str | None
    early_stop: bool


class ScaleOptions(TypedDict, total=False):
    batch: bool
    ray: str | None
    ray_actors: Count | None
    ray_gpus: Amount | None


class RunOptions(InputOptions, VotingOptions, ScaleOptions, total=False):
    output: Pathlike | None
    each_turn: bool
    sample: Count | None
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None
    by: Names | None
    cluster: str | None
    bootstrap: bool
    levels: Names | None
    gate: Names | None


def only(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """Those of the options that one of the classes above names."""
    return {name: value for name, value in options.items() if name in kind.__annotations__}


def field_map_of(given: Any) -> dict[str, str]:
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


def selection_of(options: Mapping[str, Any], name_files: bool = False) -> Selection:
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
    )


def judges_of(options: Mapping[str, Any]) -> JudgeConfig:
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
    cache = options.get("cache", True)
    if cache == "":
        cache = True
    outage_wait = options.get("outage_wait")
    return ClientConfig(
        base_url=options.get("base_url"),
        api_key=options.get("api_key"),
        cache=cache if isinstance(cache, bool) else Path(cache),
        offline=options.get("offline", False),
        concurrency=options.get("concurrency") or ClientConfig.concurrency,
        rpm=options.get("rpm"),
        tpm=options.get("tpm"),
        timeout=options.get("timeout") or ClientConfig.timeout,
        outage_wait=ClientConfig.outage_wait if outage_wait is None else outage_wait,
        max_cost=options.get("max_cost"),
        price=price_of(options.get("price")),
        dry_run=dry_run,
        batch=options.get("batch", False),
        ray=_ray(options),
    )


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
