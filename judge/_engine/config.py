"""How models are reached. None of this changes what is asked."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from judge._json import Json
from judge._models.layers.cache import default_folder
from judge._models.prices import Price
from judge._models.spec import Key
from judge._options import CONCURRENCY, OUTAGE_WAIT, TIMEOUT
from judge._rubric.official import Downloads


@dataclass(frozen=True)
class RayConfig:
    address: str
    actors: int | None = None
    gpus: float | None = None
    """For each actor. None is one GPU for a local model, if the cluster has any, and else none."""


@dataclass(frozen=True)
class ClientConfig:
    base_url: str | None = None
    api_key: Key = field(default=None, repr=False)
    cache: Path | bool = True
    """A folder, True for the usual one, or False for none."""
    offline: bool = False
    reuse: bool = False
    """Whether every stored reply of a model's name serves, whoever gave it."""
    job: str = ""
    """If it is set, a model's replies serve only the job of this name."""
    concurrency: int = CONCURRENCY
    rpm: float | None = None
    tpm: float | None = None
    timeout: float = TIMEOUT
    outage_wait: float = OUTAGE_WAIT
    max_cost: float | None = None
    price: Price | None = None
    dry_run: bool = False
    batch: bool = False
    ray: RayConfig | None = None

    @property
    def downloads(self) -> Downloads:
        """Benchmarks' files lie beside the cached replies."""
        if self.cache is False:
            return Downloads(None, not self.offline)
        folder = default_folder() if self.cache is True else self.cache.expanduser()
        return Downloads(folder / "sources", not self.offline)

    def to_json(self) -> Json:
        """What a run folder records of this. It holds no key."""
        limits = ("offline", "concurrency", "rpm", "tpm", "timeout", "outage_wait", "max_cost", "batch")
        return {name: getattr(self, name) for name in limits} | {"ray": bool(self.ray)}
