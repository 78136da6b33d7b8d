"""Writes a record for a file in another folder, so that its images are still found."""

import os
from pathlib import Path

from judge._core import Record, RecordError
from judge._json import Json


def relative(path: Path, start: Path) -> str:
    """A path that shows no home folder, and stays right when both ends move together."""
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, start.resolve())).as_posix()
    except ValueError:  # another drive
        return path.resolve().as_posix()


def moved(record: Record, folder: Path) -> Json:
    """The record's fields, with image paths that start from `folder`, and inline images inline again."""
    written = record.fields.get("image")
    try:
        images = [relative(image.path, folder) if image.path else image.url() for image in record.images()]
    except RecordError:  # it stays as written, and fails by that name wherever it is needed
        images = []
    if not images:
        return record.fields
    others = {key: value for key, value in record.fields.items() if key == "image" or value != written}
    return others | {"image": images if isinstance(written, list) else images[0]}
