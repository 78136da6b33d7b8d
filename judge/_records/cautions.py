"""Warnings about input that can be read, but may not be read as the user means it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from judge._core import Record, arg, fold
from judge._records.fields import FieldMap
from judge._records.hints import offer
from judge._records.names import ALIASES, EVIDENCE, snake_case

_LOOKED_AT = 5000
_SEPARATORS = {",": "commas", ";": "semicolons", "|": "bars"}


def unused_evidence(field: str, field_maps: Sequence[FieldMap], is_found: bool) -> str | None:
    """Names the columns that look like a field and are not used as one.

    Args:
        field: One that a rubric would show to its judge.
        field_maps: Those of a file and of the files joined to it.
        is_found: Whether some column serves as that field. Then only a second kind of context counts.
    """
    if field not in EVIDENCE or (is_found and field != "context"):
        return None
    for field_map in field_maps:
        if is_found and field in map(fold, field_map.mapped):
            return None
        for path in _unused_paths(field_map):
            name = snake_case(path.rpartition(".")[2])
            if name in ALIASES[field] if is_found else re.fullmatch(EVIDENCE[field], name):
                return f"{field_map.name}: `{path}` is not shown to the judge. {offer(field, [path])}"
    return None


def _unused_paths(field_map: FieldMap) -> Iterator[str]:
    """The columns with text in them that no field is taken from, and the same one level down."""
    used = field_map.taken_paths()
    for column, example in field_map.examples.items():
        if column in used or example is None or isinstance(example, bool):
            continue
        if not isinstance(example, dict):
            yield column
        elif column not in ("scores", "metrics"):
            paths = (
                f"{column}.{key}" for key, value in example.items() if value and isinstance(value, str | list)
            )
            yield from (path for path in paths if path not in used)


def doubtful_groups(field: str, records: Iterable[Record]) -> Iterator[str | None]:
    """For a field that the figures are split by, notices values that make other groups than seem to be meant."""
    values = dict.fromkeys(
        value for record in islice(records, _LOOKED_AT) if isinstance(value := record.get(field), str)
    )
    yield _joined_groups(field, values)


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
