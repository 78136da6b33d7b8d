"""Warnings about input that can be read, but may not be read as the user means it."""

from collections.abc import Collection, Iterable
from itertools import islice

from judge._core import Record, arg

_LOOKED_AT = 5000
_SEPARATORS = {",": "commas", ";": "semicolons", "|": "bars"}


def doubtful_groups(field: str, records: Iterable[Record]) -> str | None:
    """For a field that the figures are split by, notices values that make other groups than seem to be meant."""
    values = dict.fromkeys(
        value for record in islice(records, _LOOKED_AT) if isinstance(value := record.get(field), str)
    )
    return _joined_groups(field, values)


def _joined_groups(field: str, values: Collection[str]) -> str | None:
    """Groups such as `a,b` beside `a` look like a list of groups written as one text."""
    for separator, called in _SEPARATORS.items():
        parts = [part.strip() for value in values for part in dict.fromkeys(value.split(separator))]
        example = next((value for value in values if separator in value), None)
        if example and len(set(parts)) < len(parts):
            return (
                f"`{field}` has values with {called}, such as `{example:.60}`, and each counts as one group. To put "
                f"such a record in each of its groups, add: {arg('map', f'{field}={field}.split({separator})')}"
            )
    return None
