"""A record's own list of weighted criteria, about each of which the judge is asked."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from judge._core import Record, RecordError, as_list, as_number, as_text, is_blank, lookup
from judge._records.paths import unpacked

_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)]) ")
SHOWN = ("criterion", "points")
"""What the template reads of each."""


@dataclass(frozen=True, slots=True)
class Criterion:
    place: int
    """In the record's list, from 0."""
    text: str
    points: float
    tags: tuple[str, ...] = ()


def criteria_of(record: Record, field: str) -> list[Criterion]:
    """A text in place of the list has one on each line. Raises RecordError unless they can give a score."""
    if isinstance(items := unpacked(record.get(field)), str):
        if items.lstrip().startswith(("[", "{")):
            raise RecordError(f"`{field}` starts like a list, and cannot be read as one")
        items = [_BULLET.sub("", line).strip() for line in items.splitlines() if line.strip()]
    criteria = [_criterion(item, place, field) for place, item in enumerate(as_list(items))]
    if not positive_points(criteria):
        raise RecordError(f"`{field}` has no criterion with positive points")
    return criteria


def _criterion(item: Any, place: int, field: str) -> Criterion:
    own = item if isinstance(item, dict) else {"criterion": item}
    text, points = lookup(own, "criterion"), lookup(own, "points")
    where = f"item {place + 1} of `{field}`"
    if is_blank(text):
        raise RecordError(f"{where} has no `criterion`")
    if points is None and lookup(own, "weight") is not None:
        raise RecordError(f"{where} has a `weight`, which must be called `points`")
    if (number := 1 if points is None else as_number(points)) is None:
        raise RecordError(f"the `points` of {where} are no number")
    tags = tuple(map(as_text, as_list(lookup(own, "tags"))))
    return Criterion(place, as_text(text), points if type(points) is int else number, tags)


def positive_points(criteria: Sequence[Criterion]) -> float:
    """The most that a response can earn."""
    return math.fsum(max(0, each.points) for each in criteria)


def share_earned(criteria: Sequence[Criterion], met: Sequence[float]) -> float:
    """It is below 0 if the faults outweigh the merits."""
    earned = math.fsum(each.points * share for each, share in zip(criteria, met, strict=True))
    return earned / positive_points(criteria)
