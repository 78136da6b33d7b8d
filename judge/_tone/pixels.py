"""The checks that need no model: an image must be readable, not tiny, not blank, and not a copy."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from judge._core import RecordError, as_text
from judge._scorers.rules.control import is_control
from judge._tone.items import Item
from judge._tone.outcomes import Outcome

# docs/validation.md has the measurements behind these.
MIN_SIDE = 64
MIN_CONTRAST = 16
"""Of 255, between the lightest and darkest parts of a thumbnail, in which noise has averaged out."""
MAX_LIKENESS = 0.95
"""The correlation between two thumbnails' edges."""
_THUMBNAIL = 32


def picture_of(item: Item) -> Image.Image | None:
    """Upright, in RGB, on white; None for a URL, which is never downloaded. Raises RecordError."""
    if fault := item.fault():
        raise RecordError(fault)
    first, *more = item.record.images()
    if more:
        raise RecordError(f"the item has {len(more) + 1} images, and must have one")
    if not (url := first.url()).startswith("data:"):
        return None
    try:
        picture = ImageOps.exif_transpose(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
    except Exception:  # Pillow's decoders raise many kinds
        raise RecordError("the image is damaged") from None
    if picture.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")


def thumbnail(picture: Image.Image) -> NDArray[np.float32]:
    return np.asarray(picture.resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BILINEAR), np.float32)


def contrast(small: NDArray[np.float32]) -> float:
    return float(np.ptp(small, axis=(0, 1)).max())


def fingerprint(small: NDArray[np.float32]) -> NDArray[np.float32]:
    """A unit vector of edges. Brightness alone would make any two centred subjects look like copies."""
    edges = np.concatenate([np.diff(small, axis=axis).ravel() for axis in (0, 1)])
    unit: NDArray[np.float32] = edges / np.linalg.norm(edges)
    return unit


def _inspect(item: Item) -> Outcome | NDArray[np.float32]:
    """What can be said of an image alone; else its fingerprint."""
    try:
        picture = picture_of(item)
    except RecordError as error:
        return Outcome("rejected", f"unreadable: {error}")
    if picture is None:
        return Outcome("not run", "a URL is not downloaded")
    if min(picture.size) < MIN_SIDE:
        return Outcome(
            "rejected", f"tiny: {picture.width}x{picture.height}, with a side under {MIN_SIDE} pixels"
        )
    small = thumbnail(picture)
    if contrast(small) < MIN_CONTRAST:
        return Outcome(
            "rejected", f"blank: its contrast is {contrast(small):.0f} of 255, under {MIN_CONTRAST}"
        )
    return fingerprint(small)


def _copy(item: Item, earlier: Item, likeness: float) -> str | None:
    """Why this item is a copy of one that looks the same; None if the likeness is by design."""
    a, b = item.record, earlier.record
    if item.category == earlier.category and as_text(a.get("target")) != as_text(b.get("target")):
        return None  # one scene may lack several objects
    if a.images()[0].digest == b.images()[0].digest:
        return f"duplicate: the same file as {b.id}"
    if is_control(a) != is_control(b):
        return None  # a control may be its test image with the target put back
    return f"near duplicate of {b.id} (likeness {likeness:.3f})"


def check(items: Sequence[Item]) -> Iterator[Outcome]:
    """An outcome for each item. Of several copies, the first passes."""
    kept: list[Item] = []
    prints = np.empty((len(items), 6 * _THUMBNAIL * (_THUMBNAIL - 1)), np.float32)
    for item in items:
        found = _inspect(item)
        if isinstance(found, Outcome):
            yield found
            continue
        likeness = prints[: len(kept)] @ found
        alike = sorted(np.flatnonzero(likeness > MAX_LIKENESS), key=lambda at: -likeness[at])
        if reason := next(filter(None, (_copy(item, kept[at], likeness[at]) for at in alike)), None):
            yield Outcome("rejected", reason)
        else:
            prints[len(kept)] = found
            kept.append(item)
            yield Outcome("passed")
