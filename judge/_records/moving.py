"""Paths for files that are written elsewhere: they show no more than they must, and images are still found."""

import os
from collections.abc import Iterable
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


def shared_folder(paths: Iterable[str]) -> str:
    """The start that the absolute ones among these paths share, which a run folder leaves out. It may be empty."""
    start = os.path.commonprefix([path for path in paths if os.path.isabs(path)])  # noqa: RUF071 - cut below
    return start[: max(start.rfind("/"), start.rfind(os.sep)) + 1]
