"""Paths into a row, as a map writes them: `doc.question`, `filtered_resps.0`, `resps[0][0]`, `docs.*.text`."""

import re
from typing import Any

from judge._core import fold
from judge._json import Json
from judge._records.values import parse_list

Steps = tuple[str, ...]

_SPLIT = re.compile(r"split\((.+)\)")


def find_column(path: str, columns: Json) -> tuple[list[str], Steps] | None:
    """The spellings of the column that a path starts with, exact one first, and the steps that remain.

    A column's own name may hold dots or brackets, so the longest name that fits is taken.
    """
    path = path.strip()
    for end in [len(path), *reversed([match.start() for match in re.finditer(r"[.\[]", path)])]:
        start = path[:end]
        wanted = fold(start)
        if spellings := [column for column in columns if fold(column) == wanted]:
            steps = tuple(step.strip("'\" ") for step in re.findall(r"[^.\[\]]+", path[end:]))
            return sorted(spellings, key=lambda column: column != start), steps
    return None


def follow(value: Any, steps: Steps) -> Any:
    """The value at the end of the steps; None if they lead nowhere.

    The step `*` goes on from every item, and gives a list. `split(,)` makes a list of a text.
    """
    for place, step in enumerate(steps):
        value = unpacked(value)
        if step == "*" and isinstance(value, list | dict):
            return _from_each(list(value.values()) if isinstance(value, dict) else value, steps[place + 1 :])
        if step.endswith(")") and (split := _SPLIT.fullmatch(step)) and not isinstance(value, dict):
            if isinstance(value, str):
                value = [part.strip() for part in value.split(split[1]) if part.strip()]
            continue
        key = _key(value, step)
        if key is None:
            return None
        value = value[key]
    return value


def _from_each(items: list[Any], steps: Steps) -> list[Any] | None:
    found = [value for item in items if (value := follow(item, steps)) is not None]
    if "*" in steps:
        found = [value for inner in found for value in inner]
    return found or None


def replaced(value: Any, steps: Steps, new: Any) -> Any:
    """A copy with `new` at the end of the steps, which must each name one item."""
    if not steps:
        return new
    copy = unpacked(value).copy()
    key = _key(copy, steps[0])
    copy[key] = replaced(copy[key], steps[1:], new)
    return copy


def unpacked(value: Any) -> Any:
    """CSV and Excel hold nested values as text."""
    if not isinstance(value, str):
        return value
    if not value.lstrip().startswith("{"):
        return parse_list(value, numbers=True)
    wrapped = parse_list(f"[{value}]")
    return wrapped[0] if isinstance(wrapped, list) and len(wrapped) == 1 else value


def _key(container: Any, step: str) -> Any:
    if isinstance(container, dict):
        if step in container:
            return step
        return next((key for key in container if fold(key) == fold(step)), None)
    if isinstance(container, list) and re.fullmatch(r"-?[0-9]{1,9}", step):
        return int(step) if -len(container) <= int(step) < len(container) else None
    return None
