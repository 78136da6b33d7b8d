"""Finds and checks a record's images, so that nothing but a whole image is ever uploaded."""

import base64
import hashlib
import io
import re
import stat
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from judge._core import Image, RecordError, is_blank
from judge._records import limits
from judge._records.values import data_url, parse_list, plain, png_bytes

_ACCEPTED = {"PNG": "image/png", "JPEG": "image/jpeg", "MPO": "image/jpeg", "WEBP": "image/webp"}
"""What endpoints take as it is. The rest is sent as PNG."""
_READABLE = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "ICO", "AVIF")
"""Leaves out formats such as EPS, which Pillow hands to another program."""
_DATA_URL = re.compile(r"\s*data:([\w.+-]+/[\w.+-]+|(?=;))(;[\w=.-]+)*,", re.IGNORECASE)
# A path can be valid base64 too, so short text must also begin as PNG, JPEG, GIF, WebP, BMP or TIFF do.
_BASE64_PICTURE = re.compile(r"\s*(iVBORw0K|/9j/|R0lGOD|UklGR|Qk.{6}AAAA|SUkqA|TU0AK)[\w+/=-]{24}", re.ASCII)
_LONG_BASE64 = re.compile(r"[\w+/=\r\n-]{512}", re.ASCII)
_INLINE = "the inline image"

_elsewhere: Callable[[str, Path], Image] | None = None


@dataclass(frozen=True, slots=True)
class _Checked:
    digest: str
    size: tuple[int, int]
    media_type: str | None
    """None if it must be converted."""


def find_images(value: Any, folder: Path) -> tuple[Image, ...]:
    """The images that a cell names or holds. Raises RecordError if any cannot be used."""
    value = parse_list(plain(value))
    return tuple(_find(item, folder) for item in _items(value))


def _items(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [item for each in value for item in _items(each)]
    return [] if is_blank(value) else [value]


def without_inline(value: Any) -> Any:
    """The value with digests in place of inline images; the same object if it holds none."""
    if isinstance(value, dict):
        inner = {key: without_inline(item) if holds_picture(item) else item for key, item in value.items()}
        return value if all(inner[key] is item for key, item in value.items()) else inner
    if isinstance(value, list):
        items = [without_inline(item) for item in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if not _is_inline(value):
        return value
    try:
        return _digest(_decode(value))
    except RecordError:
        return _digest(value.encode())


def holds_picture(value: Any) -> bool:
    """Whether a value from a column of unknown meaning is plainly an inline image, or holds one."""
    if isinstance(value, str):
        return bool(_DATA_URL.match(value) or _BASE64_PICTURE.match(value))
    if isinstance(value, dict):
        return any(map(holds_picture, value.values()))
    return isinstance(value, list) and any(map(holds_picture, value))


def _is_inline(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    if "." not in value and (_BASE64_PICTURE.match(value) or _LONG_BASE64.match(value)):
        return True
    return _DATA_URL.match(value) is not None


def _find(item: Any, folder: Path) -> Image:
    if not isinstance(item, str):
        raise RecordError(f"the image is not a path, a URL or base64: {item!r:.60}")
    item = item.strip()
    if item.lower().startswith(("http://", "https://")):
        return Image(item, partial(str, item))
    if _is_inline(item):
        checked = _check(data := _decode(item), _INLINE)
        return Image(checked.digest, partial(_url, data, checked), checked.size)
    return _elsewhere(item, folder) if _elsewhere else _from_file(item, *_file(item, folder))


def find_files_by(finder: Callable[[str, Path], Image]) -> None:
    """For a process that lacks the input's files. `finder` gets a path as written, and the folder it starts from."""
    global _elsewhere
    _elsewhere = finder


def file_bytes(item: str, folder: Path) -> bytes:
    """What is in the file at a path as written, unchecked. Raises RecordError."""
    return _read(_file(item, folder)[0], _called(item))


def image_from(read: Callable[[], bytes], item: str, path: Path | None = None) -> Image:
    """Checks the image of a path as written. It is read again when it is sent. Raises RecordError."""
    checked = _check(read(), _called(item))
    return Image(checked.digest, partial(_file_url, read, _called(item), checked), checked.size, path)


def _called(item: str) -> str:
    return f"image {item:.300}"


def _file(item: str, folder: Path) -> tuple[Path, tuple[int, ...]]:
    what = _called(item)
    try:
        path = _locate(item, folder)
        status = path.stat()
    except (OSError, ValueError, RuntimeError):
        raise RecordError(f"{what} was not found (paths are relative to the file that names them)") from None
    if not stat.S_ISREG(status.st_mode):
        raise RecordError(f"{what} is not a file")
    return path, (status.st_mtime_ns, status.st_ctime_ns, status.st_size)


def _locate(written: str, folder: Path) -> Path:
    if written.startswith("file://"):
        from urllib.request import url2pathname

        written = url2pathname(written.removeprefix("file://"))
    path = folder / (Path(written).expanduser() if written.startswith("~/") else written)
    if "\\" in written and not path.exists():  # written on Windows
        return folder / written.replace("\\", "/")
    return path


@lru_cache(maxsize=4096)
def _from_file(item: str, path: Path, version: tuple[int, ...]) -> Image:
    """`version` is only part of the cache's key, so that a changed file is checked again."""
    return image_from(partial(_read, path, _called(item)), item, path)


def _read(path: Path, what: str) -> bytes:
    try:
        _check_size(path.stat().st_size, what)
        return path.read_bytes()
    except OSError as error:
        raise RecordError(f"{what} cannot be read: {error.strerror}") from None


def _check_size(size: int, what: str) -> None:
    if size > limits.MAX_IMAGE:
        raise RecordError(f"{what} is larger than {limits.MAX_IMAGE // limits.MB} MB")


def _decode(text: str) -> bytes:
    if start := _DATA_URL.match(text):
        text = text[start.end() :]
        if not start[0].lower().endswith(";base64,"):
            return unquote_to_bytes(text)
    try:
        return base64.b64decode(text + "==", altchars=b"-_" if "-" in text or "_" in text else None)
    except ValueError:
        raise RecordError(f"{_INLINE} is not valid base64, or is cut off") from None


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _open(data: bytes) -> Any:
    import PIL.Image

    with warnings.catch_warnings(action="ignore"):  # about size, which has a limit of ours
        try:
            return PIL.Image.open(io.BytesIO(data), formats=_READABLE)
        except KeyError:  # it came to AVIF, which older versions of Pillow lack
            raise PIL.UnidentifiedImageError from None


def _check(data: bytes, what: str) -> _Checked:
    import PIL.Image

    _check_size(len(data), what)
    too_large = RecordError(f"{what} has more than {limits.MAX_PIXELS // 1_000_000} million pixels")
    try:
        with _open(data) as picture:
            size, media_type = picture.size, _ACCEPTED.get(picture.format)
            if size[0] * size[1] > limits.MAX_PIXELS:
                raise too_large
            picture.draft(None, (1, 1))  # a JPEG is then read to its end at a fraction of the cost
            picture.load()
    except RecordError:
        raise
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except PIL.UnidentifiedImageError:
        raise RecordError(f"{what} is not an image (PNG, JPEG, WebP, GIF, BMP, TIFF or AVIF)") from None
    except Exception:  # Pillow's decoders raise many kinds
        raise RecordError(f"{what} is damaged or cut off") from None
    return _Checked(_digest(data), size, media_type)


def _file_url(read: Callable[[], bytes], what: str, checked: _Checked) -> str:
    data = read()
    if _digest(data) != checked.digest:
        raise RecordError(f"{what} changed during the run")
    return _url(data, checked)


def _url(data: bytes, checked: _Checked) -> str:
    if checked.media_type:
        return data_url(data, checked.media_type)
    with _open(data) as picture:
        return data_url(png_bytes(picture), "image/png")
