"""Who judges, and how. These settings decide what is asked, so a run folder keeps them for replays."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from judge._core import Prompt, Request
from judge._json import Json
from judge._models.layers.cache import digest
from judge._models.prices import TIER
from judge._models.spec import ModelSpec
from judge._options import MOST_VOTES

MAX_TOKENS = 2048
"""The limit on a reply, unless the user or the rubric sets one."""
ATTEMPTS = 5
TEMPERATURE = 0.7
"""For several votes or samples, unless a rubric has its own."""


@dataclass(frozen=True)
class Sampler:
    """A model with all of its settings for one purpose. It turns a prompt into a request."""

    model: ModelSpec
    params: Json = field(default_factory=dict)
    max_tokens: int | None = None
    cache_tag: str | None = None
    keeps_cut_off: bool = False
    """True if a reply that reaches the token limit counts, which makes the limit a part of what is asked."""
    attempts: int = ATTEMPTS
    first_vote: int = 0
    fallback: Sampler | None = None
    seeds_each_vote: bool = True
    may_raise_limit: bool = False
    """True if `max_tokens` is only where to start, as it is when there is none."""

    def at_temperature(self, temperature: float) -> Sampler:
        """One that is sent no temperature stays so."""
        params = (
            _as_cached(self.params | {"temperature": temperature})
            if "temperature" in self.params
            else self.params
        )
        return replace(
            self, params=params, fallback=self.fallback and self.fallback.at_temperature(temperature)
        )

    def request(self, prompt: Prompt, vote: int = 0) -> Request:
        model, limit, tag = self.model, self.max_tokens or MAX_TOKENS, self.cache_tag
        if model.kind == "local" and prompt.brief:
            prompt = prompt.brief
        params, vote = self.params, self.first_vote + vote
        if self.seeds_each_vote and type(params.get("seed")) is int and params["seed"] >= 0:
            params = params | {"seed": params["seed"] + vote}  # under one seed, all votes would be copies
        meant = params | {"max_tokens": limit} if self.keeps_cut_off else params
        if model.label != model.name:
            tag = f"{tag or ''}@{model.label}"
        if model.kind == "function":  # it may bear the name of a model at an endpoint
            tag = f"{tag or ''}@function"
        request = Request(model.label, prompt, params, digest(model.name, prompt, meant, tag), limit, vote)
        if TIER in meant:  # it changes the price and the wait, and not the answer
            untiered = {name: value for name, value in meant.items() if name != TIER}
            request.tiered, request.digest = request.digest, digest(model.name, prompt, untiered, tag)
        return request


@dataclass(frozen=True)
class JudgeConfig:
    models: tuple[ModelSpec, ...] = ()
    fallback: ModelSpec | None = None
    votes: int | None = None
    params: Json = field(default_factory=dict)
    """The user's request settings. None takes a default away."""
    max_tokens: int | None = None
    early_stop: bool = False
    cache_tag: str | None = None
    seeds_each_vote: bool = field(default=True, compare=False)
    """False for a stored run whose votes all had the same seed."""

    @property
    def everyone(self) -> tuple[ModelSpec, ...]:
        return (*self.models, self.fallback) if self.fallback else self.models

    def settings(self, defaults: Json) -> Json:
        """What is asked of a model that has no settings of its own."""
        limit = {"max_tokens": self.max_tokens} if self.max_tokens else {}
        return _as_cached(defaults | self.params | limit)

    def samplers(
        self, defaults: Json, keeps_cut_off: bool = False, attempts: int = ATTEMPTS
    ) -> list[Sampler]:
        """One for each judge. A model's settings outrank the user's, and those outrank `defaults`."""
        common = self.settings(defaults)

        def sampler(model: ModelSpec) -> Sampler:
            params = _as_cached(common | model.params)
            limit = params.pop("max_tokens", None)
            return Sampler(
                model,
                params,
                limit,
                self.cache_tag,
                keeps_cut_off,
                attempts,
                seeds_each_vote=self.seeds_each_vote,
            )

        judges = [sampler(model) for model in self.models]
        if self.fallback is None:
            return judges
        fallback = sampler(self.fallback)
        return [  # in a panel, the fallback casts separate votes for each judge that it stands in for
            replace(judge, fallback=replace(fallback, first_vote=place * MOST_VOTES))
            for place, judge in enumerate(judges)
        ]

    def to_json(self) -> Json:
        stored: Json = {
            "models": [model.label for model in self.models],
            "fallback_model": self.fallback.label if self.fallback else None,
            "votes": self.votes,
            "params": self.params,
            "max_tokens": self.max_tokens,
            "early_stop": self.early_stop,
            "cache_tag": self.cache_tag,
            "seeds_each_vote": self.seeds_each_vote,
        }
        specs = {m.label: m.to_json() for m in self.everyone if m != ModelSpec.named(m.label)}
        if specs:
            stored["specs"] = specs
        if own_urls := [model.label for model in self.models if model.has_own_url]:
            stored["own_urls"] = own_urls
        return stored

    @classmethod
    def from_json(cls, stored: Json) -> JudgeConfig:
        """Raises KeyError, TypeError or AttributeError for what `to_json` could not have written."""

        def model(label: str) -> ModelSpec:
            own = stored.get("specs", {}).get(label)
            spec = (
                ModelSpec(own["name"], label, own["kind"], own["params"]) if own else ModelSpec.named(label)
            )
            return replace(spec, has_own_url=label in stored.get("own_urls", ()))

        return cls(
            models=tuple(map(model, stored["models"])),
            fallback=model(stored["fallback_model"]) if stored["fallback_model"] else None,
            votes=stored["votes"],
            params=stored["params"],
            max_tokens=stored["max_tokens"],
            early_stop=stored["early_stop"],
            cache_tag=stored["cache_tag"],
            seeds_each_vote=stored.get("seeds_each_vote", False),
        )


def _as_cached(params: Json) -> Json:
    """Settings in the one spelling that the cache knows."""
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in sorted(params.items())
        if value is not None
    }
