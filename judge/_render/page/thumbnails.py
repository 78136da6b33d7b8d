"""Small copies of the records' images, each made once, within a budget of bytes and of time."""

from __future__ import annotations

import base64
import bisect
import io
import itertools
import os
import time
import warnings
from pathlib import Path
from typing import Any

from judge._core import Image, RecordError, as_list
from judge._core.text import counted
from judge._json import Json
from judge._records.images import find_images
from judge._runs import StoredRun

_SIDE = 320
_MOST_A_RECORD = 6
_SECONDS = 2.0
"""Of this thread's processor time, so that a busy machine makes the same page."""
IS_URL = "The image is a URL, which this page never loads."
_LEFT_OUT = "Image left out, to keep this page small and quick."


class Thumbnails:
    """Those of one page, which may take `room` bytes."""

    def __init__(self, room: int) -> None:
        self.found: list[str] = []
        """Data URLs."""
        self.left_out = 0
        self._room, self._seconds = room, _SECONDS
        self._by_name: dict[tuple[Path, str, str], tuple[str | None, int | str]] = {}
        self._by_digest: dict[str, int] = {}

    def of(self, run: StoredRun, entry: Json) -> list[int | str]:
        """For each image of one of the run's records: its place in `found`, or why it is not there."""
        if (named := entry["record"].get("image")) is None:
            return []
        inputs = run.manifest["inputs"]
        ends = list(itertools.accumulate(source["records"] for source in inputs))
        source = inputs[min(bisect.bisect_left(ends, entry["row"]), len(ends) - 1)].get("folder", ".")
        names, judged = as_list(named), entry.get("images")
        shown = [self._one(run.folder, source, name, judged) for name in names[:_MOST_A_RECORD]]
        more = len(names) - len(shown)
        return [*shown, f"{counted(more, 'more image is', 'more images are')} not shown."] if more else shown

    def _one(self, folder: Path, source: str, name: Any, judged: list[str] | str | None) -> int | str:
        if not isinstance(name, str):
            return "The image is not a path."
        if name.strip().lower().startswith(("http://", "https://")):
            return IS_URL
        if name.startswith("sha256:"):
            return "The image was inline, and a run keeps only its digest."
        if (key := (folder, source, name)) not in self._by_name:  # the run's folder need not exist yet
            self._by_name[key] = self._make(name, Path(os.path.normpath(folder.resolve() / source)))
        digest, shown = self._by_name[key]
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
