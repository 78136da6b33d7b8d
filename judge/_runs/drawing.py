"""A seeded random sample of a stored run's records, with their images found again."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Set
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

from judge._core import Image, InputError, Record, RecordError, as_list, as_text, log
from judge._core.rows import ResultRow
from judge._core.values import hashed
from judge._json import Json
from judge._options import OTHER_QUESTIONS
from judge._records import Selection, find_images, read
from judge._records.join import tables_in
from judge._runs import StoredRun


@dataclass
class Drawn:
    line: int
    result: ResultRow
    record: Record


def draw(stored: StoredRun, size: int, seed: int, left_out: Set[int] = frozenset()) -> list[Drawn]:
    """In random order. With the same seed, a larger sample begins with the smaller one. `left_out` holds lines."""
    others = (item for item in enumerate(stored.results(), 1) if item[0] not in left_out)
    chosen = heapq.nsmallest(size, others, key=lambda item: hashed(f"{seed}/{item[0]}"))
    try:
        inputs = stored.manifest["inputs"]
        ends = list(accumulate(source["records"] for source in inputs))
        files = [
            (stored.folder / source["folder"] / Path(source["name"]).name).resolve() for source in inputs
        ]
        folders = [(stored.folder / source["folder"]).resolve() for source in inputs]
        homes = [folders[bisect_left(ends, line)] for line, _ in chosen]
    except (KeyError, TypeError, IndexError):
        raise InputError(
            f"{stored.folder / 'run.json'}: its `inputs` do not fit the results. Restore it."
        ) from None
    sample = [Drawn(line, result, Record(result["id"], result["record"])) for line, result in chosen]
    originals = _Originals(stored, files, {line for line, _ in chosen})
    for drawn, folder in zip(sample, homes, strict=True):
        drawn.record.find_images = partial(_images, drawn, folder, originals)
    return sample


class _Originals:
    """The run's input, read again only for images that were inline, or that came from a joined file."""

    def __init__(self, stored: StoredRun, files: list[Path], lines: set[int]) -> None:
        self._chosen, self._files, self._lines = stored.manifest.get("selection", {}), files, lines
        self._folder = stored.folder
        self._records: dict[int, Record] | None = None

    @property
    def joined(self) -> bool:
        return bool(self._chosen.get("join"))

    def _found(self, name: str) -> Path:
        """A path that was absolute starts from the run folder, and any other is as the user gave it."""
        return self._folder / name if (self._folder / name).exists() else Path(name)

    def get(self, line: int) -> Record | None:
        if self._records is None:
            self._records = {}
            joins = [self._found(name) for name in tables_in(self._chosen.get("join") or None)]
            images = self._chosen.get("image_folder")
            places: Json = {"join": joins or None, "image_folder": images and self._found(images)}
            if all(file.is_file() for file in [*self._files, *joins]):
                try:
                    with read(
                        self._files, Selection(**self._chosen | places, allowed=[OTHER_QUESTIONS])
                    ) as dataset:
                        self._records = {n: record for n, record in enumerate(dataset, 1) if n in self._lines}
                except InputError as error:
                    log.warning("The run's input cannot be read again for its images: %s", error)
        return self._records.get(line)


def _images(drawn: Drawn, folder: Path, originals: _Originals) -> tuple[Image, ...]:
    """The images that the run saw, and no others."""
    written = drawn.record.fields.get("image")
    inline = any(as_text(item).startswith("sha256:") for item in as_list(written))
    try:
        found = find_images(written, folder)
    except RecordError:
        original = originals.get(drawn.line) if inline or originals.joined else None
        if original is not None and original.id == drawn.record.id:
            found = original.images()
        elif inline:
            raise RecordError("the image was inline, and the run's input is no longer there") from None
        else:
            raise
    seen = drawn.result.get("images")
    if isinstance(seen, list) and seen != [image.digest for image in found]:
        raise RecordError("the image has changed since the run")
    return found
