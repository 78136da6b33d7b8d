"""Timestamps as logs write them, and the periods that group them."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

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
