"""A model is shown the evidence that a record holds, or is not asked. This finds what it would not be shown."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

from judge._core import InputError, Record, arg, fold, is_blank
from judge._options import UNSEEN_EVIDENCE
from judge._records.fields import FieldMap
from judge._records.hints import offer
from judge._records.names import ALIASES, EVIDENCE, PLAINLY, UNREAD, snake_case
from judge._records.paths import unpacked
from judge._records.values import is_prose

_VERDICTS = ("scores", "metrics")
"""Columns whose keys name measures, such as `context`."""


@lru_cache(maxsize=4096)
def _looks_like(path: str) -> dict[str, bool]:
    """The fields that a column's name suggests, and for each, whether it can mean nothing else."""
    name = snake_case(path.rpartition(".")[2])
    stem = re.sub(r"_?\d+$", "", name)
    found = {field: False for field, names in EVIDENCE.items() if stem == field or re.fullmatch(names, stem)}
    plain = (
        field
        for field in EVIDENCE
        if name in (field, *ALIASES[field]) or re.fullmatch(PLAINLY.get(field, ""), name)
    )
    return found | dict.fromkeys(plain, True)


class Evidence:
    """Checks the records of one file.

    Args:
        field_maps: Those of the file and of the files joined to it.
        shown: The fields that a model would see, if the records had them.
        read: The fields and columns that are known to serve another purpose.
        whole: The fields of which a second column is a doubt too. A second reference adds nothing.
    """

    def __init__(
        self,
        field_maps: Sequence[FieldMap],
        shown: Collection[str],
        read: Collection[str] = (),
        whole: Collection[str] = ("context",),
    ) -> None:
        self._asks = bool(shown)
        self._name, self._whole = field_maps[0].name, whole
        mapped = {fold(field) for field_map in field_maps for field in field_map.mapped}
        self._shown = {field for field in shown if field in EVIDENCE} - mapped
        taken = (path for field_map in field_maps for path in (*field_map.taken_paths(), *field_map.bindings))
        still_open = {
            name for each in field_maps for name in ("label", "target") if name not in each.taken_paths()
        }
        answers = [
            each.bindings["response"].spellings[0] for each in field_maps if "response" in each.bindings
        ]
        self._answers = tuple(f"{column}." for column in answers)
        self._taken = {fold(path) for path in (*taken, *_VERDICTS) if path not in still_open} | set(
            map(fold, read)
        )

    def check(self, record: Record) -> None:
        """Raises InputError if a column looks like evidence and is no field, or a conversation is not all read."""
        if self._asks and (unread := record.fields.get(UNREAD)):
            raise InputError(
                f"{self._name}, record {record.id} has {unread}, which cannot be shown to the model. Make it a text "
                f"of the system, user, assistant or tool. To ask without it, add {arg('allow', UNSEEN_EVIDENCE)}."
            )
        for path, value in self._unused(record) if self._shown else ():
            for field, is_plain in _looks_like(path).items():
                if field in self._shown and self._adds(record, field, value, is_plain):
                    raise InputError(
                        f"{self._name}, record {record.id}: `{path}` would not be shown to the model. "
                        f"{offer(field, [path])} To ask without it, add {arg('allow', UNSEEN_EVIDENCE)}."
                    )

    def _unused(self, record: Record) -> Iterator[tuple[str, Any]]:
        """The columns that no field is taken from, and the same one level down."""
        for column, cell in record.fields.items():
            if fold(column) not in self._taken and not column.startswith("original_"):
                value = unpacked(cell) if isinstance(cell, str) and cell.startswith("{") else cell
                for key, part in value.items() if isinstance(value, dict) else ():
                    if fold(path := f"{column}.{key}") not in self._taken and not path.startswith(
                        self._answers
                    ):
                        yield path, part
                # One that a field is taken out of is a row of its own, whose keys have just been looked at.
                is_row = isinstance(value, dict) and any(
                    fold(f"{column}.{key}") in self._taken for key in value
                )
                if not is_row or any(_looks_like(column).values()):
                    yield column, value

    def _adds(self, record: Record, field: str, value: Any, is_plain: bool) -> bool:
        own = record.get(field)
        if is_blank(value) or not (is_blank(own) or (is_plain and field in self._whole and value != own)):
            return False
        if field == "choices":
            return isinstance(unpacked(value), list)
        return field == "reference" or (
            isinstance(value, str | list) if field == "image" else is_prose(value)
        )
