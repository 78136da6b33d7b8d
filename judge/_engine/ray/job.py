"""What the driver gives its workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from judge._engine.config import ClientConfig
from judge._engine.executor import Part
from judge._engine.ray.packing import Packed
from judge._models.openai.address import Address


@dataclass(frozen=True)
class Job:
    """All that a worker needs to start."""

    config: ClientConfig
    addresses: dict[str, Address]
    session: str
    in_shell: bool
    """Whether messages name flags, and not keyword arguments."""
    window: int = 1
    """The records that a worker has in flight."""
    suite: Packed | None = None
    """None if the driver scores the records, and the workers only make its calls."""
    new_part: Callable[[int], Part] | None = None


@dataclass(frozen=True)
class Block:
    before: int
    """How many records come before it."""
    records: list[bytes]
    """Each is a pickled id, fields and way to find its images."""
