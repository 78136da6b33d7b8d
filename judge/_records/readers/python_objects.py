"""Rows that arrive as Python objects: from dicts, a DataFrame or pyarrow's Parquet reader."""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from judge._core import InputError, as_text, missing_extra
from judge._json import Json
from judge._records import limits
from judge._records.readers.tables import column_names
from judge._records.values import plain


def read_dicts(items: Iterable[Any], name: str) -> Iterator[Json]:
    for number, item in enumerate(items, 1):
        if not isinstance(item, Mapping):
            raise InputError(
                f'{name}, item {number}: a record is a dict such as {{"response": "..."}}, '
                f"but this is of type {type(item).__name__}."
            )
        yield plain_row(item, f"{name}, item {number}")


def plain_row(item: Mapping[Any, Any], place: str) -> Json:
    """A deep copy that holds only JSON values. Raises InputError, which starts with `place`."""
    row = {}
    for column, value in item.items():
        try:
            row[as_text(plain(column))] = plain(value, 1)
        except (ValueError, OSError) as error:
            raise InputError(f"{place}, column `{column}`: {error}.") from None
    return row


def is_frame(value: Any) -> bool:
    return hasattr(value, "itertuples") and hasattr(value, "columns")


def read_frame(frame: Any, name: str) -> Iterator[Json]:
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    if named:
        frame = frame.reset_index(level=named)
    labels = (
        " ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in frame.columns
    )
    names = [column or f"column_{i}" for i, column in enumerate(column_names(labels, name), 1)]
    rows = frame.itertuples(index=False, name=None)
    return read_dicts((dict(zip(names, row, strict=True)) for row in rows), name)


def read_parquet(stream: IO[bytes], name: str) -> Iterator[Json]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise missing_extra("parquet", f"Reading {name}") from None
    try:
        file = pyarrow.parquet.ParquetFile(stream)
        column_names(file.schema_arrow.names, name)
        for group in map(file.metadata.row_group, range(file.num_row_groups)):
            if group.total_byte_size > limits.MAX_RECORD * max(1, group.num_rows):
                raise InputError(f"{name}: {limits.RECORD_TOO_LARGE}.")
        batches = file.iter_batches(batch_size=256)  # few, as rows may hold images
        yield from read_dicts((row for batch in batches for row in batch.to_pylist()), name)
    except MemoryError:
        raise InputError(f"{name}: {limits.RECORD_TOO_LARGE}.") from None
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"{name} is a damaged or cut-off Parquet file ({error}).") from None
