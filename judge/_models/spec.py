"""Which model is meant, and how it is reached. Only this file tells the kinds of model apart by name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from judge._core import Model
from judge._core.messages import STUB
from judge._json import Json
from judge._models.prices import Price

Kind = Literal["endpoint", "local", "classifier", "stub", "function"]

Key = str | Callable[[], str] | None
"""An API key, or a function that gives one which has not expired."""

LOCAL, DEFAULT_LOCAL = "local:", "google/flan-t5-base"
SCRIPTED = "stub:scripted"
UNNAMED = "python:"
"""Begins the name of a function that the user has not named."""
_CLASSIFIERS = ("nli:", "hhem:", "grounded:")


def kind_of(name: str) -> Kind:
    if name in (STUB, SCRIPTED):
        return "stub"
    if name.startswith(LOCAL):
        return "local"
    if name.startswith(_CLASSIFIERS):
        return "classifier"
    return "function" if name.startswith(UNNAMED) else "endpoint"


def is_cached(name: str) -> bool:
    """A script or an unnamed function may answer otherwise next time, under the same name."""
    return name != SCRIPTED and not name.startswith(UNNAMED)


@dataclass(frozen=True)
class ModelSpec:
    name: str
    """As its endpoint or the hub knows it."""
    label: str
    """As results know it: its name, unless two judges share that."""
    kind: Kind
    params: Json = field(default_factory=dict)
    """Its own request settings, which outrank all others."""
    base_url: str | None = field(default=None, compare=False)
    has_own_url: bool = field(default=False, compare=False)
    """A run folder keeps this, so that an audit does not take the judge's endpoint for the main one."""
    key_env: str | None = field(default=None, compare=False)
    """The environment variable that holds its key."""
    key: Key = field(default=None, compare=False, repr=False)
    price: Price | None = field(default=None, compare=False)
    function: Model | None = field(default=None, compare=False)
    """What answers for a scripted stub or a function. A run folder cannot keep it."""
    code: str | None = field(default=None, compare=False)
    """A digest of that function's source."""

    @classmethod
    def named(cls, name: str) -> ModelSpec:
        return cls(name, name, kind_of(name))

    def to_json(self) -> Json:
        """What decides its replies, and so no address or key."""
        return {"name": self.name, "kind": self.kind, "params": self.params}
