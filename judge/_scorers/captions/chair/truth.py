"""What is in a record's image: by the record, by COCO's annotation files, or by the original's answer file."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from judge._core import InputError, Record, as_list, as_text, is_blank, log
from judge._json import Json
from judge._records import Dataset
from judge._records.values import parse_list
from judge._scorers.captions.chair.vocabulary import Vocabulary

_COCO_FILE = re.compile(r"(?:.*[/\\_])?([0-9]{12})(?:\.\w+)?")


def image_key(value: object) -> str:
    """The same text for 42, "42" and COCO_val2014_000000000042.jpg."""
    text = as_text(value).strip()
    if named := _COCO_FILE.fullmatch(text):
        text = named[1]
    return (text.lstrip("0") or "0") if text.isdigit() else text


def image_of(record: Record) -> str:
    """The key of the record's `image_id`, or else of its `image`; empty if it has neither."""
    image_id = record.get("image_id")
    return image_key(record.get("image") if is_blank(image_id) else image_id)


def names_of(record: Record) -> list[str] | None:
    """The names in `objects`. An empty list is an image with no object, but an empty cell says nothing."""
    cell = parse_list(record.get("objects"), numbers=True)
    if not isinstance(cell, list):
        if is_blank(cell):
            return None
        cell = re.split(r"[,;|]", as_text(cell))
    return [as_text(name).strip() for name in as_list(cell)]


def check_names(records: Iterable[Record], vocabulary: Vocabulary) -> list[str]:
    """A warning about the names that are in no class. Raises InputError if none is in one."""
    names = Counter(name for record in records for name in names_of(record) or ())
    unknown = [name for name, _ in names.most_common() if vocabulary.class_of(name) is None]
    if not unknown:
        return []
    shown = ", ".join(repr(name[:40]) for name in unknown[:5])
    if len(unknown) > 5:
        shown += f" and {len(unknown) - 5:,} more"
    if len(unknown) == len(names):
        example = next(iter(vocabulary.classes))
        raise InputError(
            f"chair: no name in `objects` is in the synonym list ({shown}). Give classes by name, such as {example!r}."
        )
    return [f"chair leaves out of the truth the names in `objects` that its synonym list lacks: {shown}."]


_NAME = re.compile(r"(instances|captions)_(?:train|val)[0-9]*\.json")
_USED = ("images", "annotations", "categories", "id", "name", "image_id", "category_id", "caption")


@dataclass
class Annotations:
    """By image. An image that a file lists, and has no entry for, has an empty list."""

    labels: dict[str, list[str]] = field(default_factory=dict)
    captions: dict[str, list[str]] = field(default_factory=dict)


def find_files(folder: str) -> list[Path]:
    """The annotation files in a folder, or in its `annotations`. Those of val come first, and 2014 before 2017."""
    root = Path(folder).expanduser()
    for place in (root, root / "annotations"):
        if found := [file for file in place.glob("*.json") if _NAME.fullmatch(file.name)]:
            return sorted(found, key=lambda file: ("_train" in file.name, file.name))
    raise InputError(
        f"{folder} is not a folder with COCO's instances_val2014.json and captions_val2014.json. They are in "
        "annotations_trainval2014.zip, from https://cocodataset.org/#download."
    )


def read(files: list[Path], images: Set[str]) -> Annotations:
    """A file is opened only while some image lacks its kind of annotation, since train's are large."""
    found = Annotations()
    for file in files:
        are_labels = file.name.startswith("instances")
        known = found.labels if are_labels else found.captions
        if wanted := images - known.keys():
            log.info("Reading %s.", file)
            try:
                known |= _entries(_document(file), wanted, are_labels)
            except OSError as error:
                raise InputError(f"{file}: {error.strerror}. Check the path.") from None
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                problem = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise InputError(
                    f"{file} is damaged or is not COCO's ({problem}). Copy or download it again."
                ) from None
    return found


def _document(file: Path) -> Any:
    """The outlines, which are most of a file, are dropped as they are read."""

    def used(entry: Json) -> Json:
        return {key: entry[key] for key in _USED if key in entry}

    with file.open(encoding="utf-8-sig") as text:
        return json.load(text, object_hook=used)


def _entries(document: Any, wanted: Set[str], are_labels: bool) -> dict[str, list[str]]:
    annotations = document["annotations"]
    names = {category["id"]: category["name"] for category in document["categories"]} if are_labels else {}
    listed = (image_key(image["id"]) for image in document.get("images", ()))
    entries: dict[str, list[str]] = {image: [] for image in listed if image in wanted}
    for entry in annotations:
        if (image := image_key(entry["image_id"])) in wanted:
            text = names[entry["category_id"]] if are_labels else entry["caption"]
            if not isinstance(text, str):
                raise ValueError(f"image {image} has {text!r:.40} in place of a text")
            entries.setdefault(image, []).append(text)
    return entries


_KEY = "imgToEval"


def unpack(dataset: Dataset) -> None:
    """Gives each caption a record, in place of the one record as which such a file is read."""
    if dataset.has(_KEY):
        dataset.reshape(_captions, ["id", "image_id", "response"])


def _captions(record: Record) -> Iterator[Record]:
    entries = record.get(_KEY)
    if not isinstance(entries, dict):
        yield record
        return
    named = {"file": record.fields["file"]} if "file" in record.fields else {}
    for key, entry in entries.items():
        if not isinstance(entry, dict) or "caption" not in entry:
            raise InputError(f"Entry {key} of `{_KEY}` has no `caption`. Mend or remove it.")
        image_id = entry.get("image_id", key)
        fields = {"id": image_id, "image_id": image_id, "response": entry["caption"]}
        yield Record(as_text(image_id), entry | fields | named)
