"""Cells as text, numbers, lists and times, and names as they are matched."""

from __future__ import annotations

import hashlib
import math
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from judge._json import Json, dumps

LARGEST = 1e100
"""No score reaches this size, so that sums of squares stay finite."""


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A column name as it is matched: case, outer spaces, and space against underscore do not count."""
    return "_".join(name.replace("_", " ").casefold().split()) or name


def lookup(fields: Json, name: str) -> Any:
    """The value under that name, matched loosely; None if there is none."""
    if name in fields:
        return fields[name]
    wanted = fold(name)
    for key in fields:
        if fold(key) == wanted:
            return fields[key]
    return None


def as_list(value: Any) -> list[Any]:
    """A field that is text or a list, as a list without blanks."""
    return [item for item in (value if isinstance(value, list) else [value]) if not is_blank(item)]


def canonical(value: Any) -> str:
    """A value as flags match it: case and spaces do not count, and `1`, `1.0` and "1" are alike."""
    text = "".join(as_text(value).casefold().split())
    whole, dot, decimals = text.partition(".")
    return whole if dot and whole.lstrip("-").isdigit() and not decimals.strip("0") else text


def as_number(value: Any) -> float | None:
    """A cell as a finite number, with true as 1 and false as 0; None if it is none."""
    if isinstance(value, str):
        value = {"true": 1, "false": 0}.get(value.strip().lower(), None if "_" in value else value)
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < LARGEST else None


def as_text(value: Any) -> str:
    """A cell as text, so that 3, 3.0 and "3" name the same id or group."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return dumps(value).decode()


def is_blank(value: Any) -> bool:
    """True for null, white space, and lists of nothing else."""
    if isinstance(value, str):
        return not value or value.isspace()
    if isinstance(value, list):
        return all(map(is_blank, value))
    return value is None


def loosely(text: str) -> str:
    """The same for texts that differ only as typing makes them differ: in case, spaces, width or a full stop."""
    return canonical(unicodedata.normalize("NFKC", text)).rstrip(".")


_YES_NO = {"true": "yes", "1": "yes", "false": "no", "0": "no"}


def as_label(value: Any) -> str:
    """A cell as labels are matched: loosely, and with `true` and 1 as `yes`, and `false` and 0 as `no`."""
    text = loosely(as_text(value))
    return _YES_NO.get(text, text)


def hashed(text: str) -> int:
    """A positive 63-bit number that stands for a text, the same in every run."""
    return int.from_bytes(hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=8).digest()) >> 1


def natural(text: str) -> tuple[Any, ...]:
    """Sorts numbers by value, `level2` before `level10`, and blanks last."""
    try:
        if math.isfinite(number := float(text)):
            return (0, number, text)
    except ValueError:
        pass
    parts = re.split(r"([0-9]{1,18})", text.casefold())
    return (1 if text else 2, [int(part) if i % 2 else part for i, part in enumerate(parts)], text)


PERIODS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}


def seconds_of(value: Any) -> float | None:
    """Since 1970, from ISO 8601 or from a count of seconds, or of their thousandths, millionths or billionths."""
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(value, str) and not (value.replace(".", "", 1).isdigit() and len(value) != 8):
            moment = datetime.fromisoformat(value.strip())
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        count = float(value)
        return next((count / unit for unit in (1, 1e3, 1e6, 1e9) if abs(count) < 1e11 * unit), None)
    return None


def period_of(value: Any, period: str) -> str:
    """The one of `PERIODS` that a timestamp falls in, in UTC. Empty if it is no timestamp."""
    with suppress(ValueError, OverflowError, OSError):
        if (seconds := seconds_of(value)) is not None:
            return datetime.fromtimestamp(seconds, UTC).strftime(PERIODS[period])
    return ""
