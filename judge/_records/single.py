"""Turns single dicts into Records, for a caller that scores them one at a time."""

import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from judge._core import InputError, Record
from judge._json import Json
from judge._records.fields import FieldMap, shape_of
from judge._records.inputs import Input
from judge._records.readers.python_objects import is_frame, plain_row
from judge._records.spool import tidy_row
from judge._records.traces.spans import holds_spans

_NAME = "The record"
_MOST_SHAPES = 256


class RecordReader:
    """Reads a row as `read([row])` does, but with no temporary file and no log line. Threads may share it.

    Args:
        map: FIELD to COLUMN, as in `Selection.map`. Where a row lacks the column, the field is None, and no
            other column stands in for it.
    """

    def __init__(self, map: Mapping[str, str]) -> None:
        self._map = dict(map)
        self._field_maps: dict[Hashable, FieldMap] = {}

    def read(self, row: Mapping[str, Any]) -> tuple[Record, FieldMap]:
        """The row as a Record, which shares nothing with it, and how it was read. Its id is "1" if it has none.

        Args:
            row: A dict, a pandas Series, or anything else with `items()`. Image paths start from the working
                folder.

        Raises:
            InputError: If it is no mapping, or holds a value that has no JSON form.
        """
        if not callable(getattr(row, "items", None)) or is_frame(row):
            raise InputError(
                f'A record is a dict such as {{"response": "..."}}, but this is of type {type(row).__name__}.'
            )
        values = tidy_row(plain_row(row, _NAME), _NAME)
        if "response" not in values and holds_spans(values):
            raise InputError(
                "This is a span or a trace, and a client scores records. Give traces to judge.run."
            )
        field_map = self._field_map(values)
        return field_map.record(values, 1), field_map

    def _field_map(self, row: Json) -> FieldMap:
        folder = os.getcwd()
        key = folder, shape_of(row)
        field_map = self._field_maps.get(key)
        if field_map is None:
            field_map = FieldMap.of_row(Input(_NAME, Path(folder), iter(())), row, self._map)
            if field_map.layout.before or field_map.layout.after:  # its fields depend on nested values
                return field_map
            if len(self._field_maps) >= _MOST_SHAPES:
                self._field_maps.clear()
            self._field_maps[key] = field_map
        return field_map
