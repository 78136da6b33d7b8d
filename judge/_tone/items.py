"""An image set, from records files, folders or single pictures."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from judge._core import InputError, Record, RecordError, arg, as_text, is_blank, log
from judge._json import Json, dumps
from judge._records import Selection, read
from judge._records.join import tables_in
from judge._records.moving import moved, relative
from judge._runs import Staged
from judge._scorers.rules.h_rate.scorer import KINDS, category_number
from judge._tone.drawing import CATEGORIES
from judge._tone.make import ITEMS

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")
_NO_VISIBLE = re.compile(r"no visible (.+?)\.?", re.IGNORECASE)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def rows_of(root: Path) -> Iterator[Json]:
    """A row for each picture at or under `root`. Its `id` is its path from there."""
    annotated = cache(_annotated_targets)
    top = root if root.is_dir() else root.parent
    for path in _pictures(root) if root.is_dir() else [root]:
        name = path.relative_to(top)
        row: Json = {"id": name.as_posix(), "image": str(path.absolute())}
        nearest_first = [*reversed(name.parts[:-1]), top.resolve().name]
        category = next(filter(_is_category, nearest_first), name.parts[0] if name.parts[1:] else None)
        if category:
            row["category"] = category
        if category_number(category) in (7, 8) and (target := annotated(path.parent).get(path.name)):
            row["target"] = target
        yield row


def _is_category(folder: str) -> bool:
    """A folder named `1` or `02` is more likely a batch or a month than a category."""
    return folder.casefold() in KINDS or bool(category_number(folder) and not folder.isdigit())


def _pictures(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """In order of name. Links to folders are followed, unless they lead back up."""
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__MACOSX")):
            continue
        if path.is_dir():
            yield from _pictures(path, (*above, real))
        elif is_picture(path):
            yield path


def _annotated_targets(folder: Path) -> dict[str, str]:
    """Ghost-100 names each missing object in its folder's `annotations.json`, as "No visible umbrella"."""
    file = folder / "annotations.json"
    if not file.is_file():
        return {}
    with read(file) as notes:
        said = {as_text(note.get("image_id")): as_text(note.get("ground_truth")) for note in notes}
    return {name: found[1] for name, truth in said.items() if (found := _NO_VISIBLE.fullmatch(truth.strip()))}


_NAMED = 20
"""Problems that are listed one by one."""


@dataclass(frozen=True)
class ImageSet:
    """Where a set is, and what the user says of the items that do not say it themselves."""

    paths: Sequence[str]
    selection: Selection = field(default_factory=Selection)
    category: str | None = None
    target: str | None = None

    def files(self) -> list[Path]:
        """The paths, with a folder's own items file in the folder's place."""
        paths = [Path(name).expanduser() for name in self.paths]
        return [path / ITEMS if (path / ITEMS).is_file() else path for path in paths]

    def protect(self, output: Path) -> None:
        joined = [table for table in tables_in(self.selection.join) if isinstance(table, Path)]
        if any(output.resolve() == path.resolve() for path in (*self.files(), *joined)):
            raise InputError(
                f"{output} is the input, and would be overwritten. Name another {arg('output')}."
            )


@dataclass(frozen=True)
class Item:
    record: Record
    folder: Path
    """What its image's path starts from."""

    @property
    def category(self) -> str:
        """One of the eight under its full name, however it was spelt; else as written."""
        written = self.record.get("category")
        number = category_number(written)
        return CATEGORIES[number - 1] if number else "" if is_blank(written) else str(written).strip()

    def fields_in(self, folder: Path) -> Json:
        """For a file in `folder`. A missing or damaged image is moved too, so it fails there as it does here."""
        fields = {"id": self.record.id} | moved(self.record, folder) | {"id": self.record.id}
        written = fields.get("image")
        if (
            self.fault()
            and isinstance(written, str)
            and written.strip()
            and not written.startswith("sha256:")
        ):
            fields["image"] = relative(self.folder / written.strip(), folder)
        return fields

    def fault(self) -> str | None:
        """Why its image cannot be sent to a model, if it cannot."""
        try:
            return None if self.record.images() else "the item has no `image`"
        except RecordError as error:
            return str(error)


def load(images: ImageSet) -> list[Item]:
    with read(_inputs(images.files()), images.selection) as dataset:
        dataset.require(["image"], "judge tone")
        folders = (folder for s in dataset.sources for folder in itertools.repeat(s.folder, s.count))
        items = [Item(record, folder) for record, folder in zip(dataset, folders, strict=True)]
    for name, given in (("category", images.category), ("target", images.target)):
        for item in items:
            if given and is_blank(item.record.get(name)):
                item.record.fields[name] = given
    return items


def _inputs(paths: list[Path]) -> list[Path] | list[Json]:
    pictures = [path for path in paths if path.is_dir() or is_picture(path)]
    if not pictures:
        return paths
    if len(pictures) < len(paths):
        raise InputError("ITEMS mixes records files with images or folders. Give one kind or the other.")
    rows = []
    for path in pictures:
        try:
            found = list(rows_of(path))
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from None
        if not found:
            raise InputError(f"{path} holds no images and no {ITEMS}. `judge tone make -o DIR` draws a set.")
        if len(pictures) > 1:  # two folders may hold the same names
            top = path if path.is_dir() else path.parent
            found = [row | {"id": relative(top / row["id"], Path.cwd())} for row in found]
        rows += found
    return [row | {"image": relative(Path(row["image"]), Path.cwd())} for row in rows]


def write_lines(folder: Path, files: dict[str, Iterable[Json]], keeps_earlier: bool = False) -> None:
    """JSONL files that appear whole and together, or not at all."""
    staged = Staged(folder)
    with staged.writing():
        for name, rows in files.items():
            staged.file(name).writelines(dumps(row) + b"\n" for row in rows)
        staged.publish(tuple(files), keeps_earlier)


def warn_of(problems: Sequence[tuple[Item, str]]) -> None:
    for item, problem in problems[:_NAMED]:
        log.warning("item %s: %s", item.record.id, problem)
    if len(problems) > _NAMED:
        log.warning("... and %s more items.", f"{len(problems) - _NAMED:,}")
