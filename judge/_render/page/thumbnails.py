"""Small copies of the records' images, each made once, within a budget of bytes and of time."""

from __future__ import annotations

import base64
import bisect
import io
import itertools
import os
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from judge._core import Image, RecordError, as_list
from judge._core.rows import InputRow
from judge._core.text import counted
from judge._json import Json
from judge._records.images import find_images

_SIDE = 320
_MOST_A_RECORD = 6
_SECONDS = 2.0
"""Of this thread's processor time, so that a busy machine makes the same page."""
IS_URL = "The image is a URL, which this page never loads."
_LEFT_OUT = "Image left out, to keep this page small and quick."


class Thumbnails:
    def __init__(self, inputs: Sequence[InputRow], folder: Path, room: int) -> None:
        self.found: list[str] = []
        """Data URLs."""
        self.left_out = 0
        self._folders = [Path(os.path.normpath(folder.resolve() / i.get("folder", "."))) for i in inputs]
        self._ends = list(itertools.accumulate(source["records"] for source in inputs))
        self._room, self._seconds = room, _SECONDS
        self._by_name: dict[tuple[int, str], tuple[str | None, int | str]] = {}
        self._by_digest: dict[str, int] = {}

    def of(self, row: int, result: Json) -> list[int | str]:
        """For each image of a line of `results.jsonl`: its place in `found`, or why it is not there."""
        if (named := result["record"].get("image")) is None:
            return []
        source = min(bisect.bisect_right(self._ends, row), len(self._ends) - 1)
        names, judged = as_list(named), result.get("images")
        shown = [self._one(source, name, judged) for name in names[:_MOST_A_RECORD]]
        more = len(names) - len(shown)
        return [*shown, f"{counted(more, 'more image is', 'more images are')} not shown."] if more else shown

    def _one(self, source: int, name: Any, judged: list[str] | str | None) -> int | str:
        if not isinstance(name, str):
            return "The image is not a path."
        if name.strip().lower().startswith(("http://", "https://")):
            return IS_URL
        if name.startswith("sha256:"):
            return "The image was inline, and a run keeps only its digest."
        if (source, name) not in self._by_name:
            self._by_name[source, name] = self._make(name, self._folders[source])
        digest, shown = self._by_name[source, name]
        if digest and isinstance(judged, list) and digest not in judged:
            return "The image has changed since it was judged."
        return shown

    def _make(self, name: str, folder: Path) -> tuple[str | None, int | str]:
        if self._room <= 0 or self._seconds <= 0:
            self.left_out += 1
            return None, _LEFT_OUT
        started = time.thread_time()
        try:
            images = find_images(name, folder)
            if not images or images[0].path is None:
                return None, "The image is not a file."
            if images[0].digest not in self._by_digest:
                self.found.append(thumbnail(images[0], _SIDE))
                self._by_digest[images[0].digest] = len(self.found) - 1
                self._room -= len(self.found[-1])
            return images[0].digest, self._by_digest[images[0].digest]
        except RecordError as error:
            return None, f"Not shown: {error}."
        finally:
            self._seconds -= time.thread_time() - started


def thumbnail(image: Image, side: int) -> str:
    """A JPEG data URL of a file or an inline image, at most `side` pixels each way. Raises RecordError."""
    import PIL.Image
    import PIL.ImageOps

    out = io.BytesIO()
    try:
        source = image.path or io.BytesIO(base64.b64decode(image.url().partition(",")[2]))
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(source) as picture:
            picture.thumbnail((side, side))
            small = PIL.ImageOps.exif_transpose(picture).convert("RGBA")
            flat = PIL.Image.new("RGB", small.size, "white")
            flat.paste(small, mask=small)
            flat.save(out, "JPEG", quality=72, optimize=True)
    except Exception:  # Pillow raises many kinds, and no picture is worth losing a run for
        raise RecordError("no thumbnail could be made of the image") from None
    return "data:image/jpeg;base64," + base64.b64encode(out.getvalue()).decode()
