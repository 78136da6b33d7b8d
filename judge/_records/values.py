"""Any cell as a plain JSON value, and the lists that people write into one cell."""

import ast
import base64
import datetime
import enum
import io
import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

from judge._core import as_text
from judge._json import loads
from judge._records import limits

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
# numpy prints arrays without commas, which Python itself would read as one joined string.
_LIST_OF_QUOTED = re.compile(rf"\[\s*(?:{_QUOTED}\s*,?\s*)++\]", re.DOTALL)


def plain(value: Any, depth: int = 0) -> Any:
    """Only None, bool, int, finite float, valid text, lists and dicts remain. Raises ValueError."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() else _valid_text(value)
    if value is None or kind is int or kind is bool:
        return value
    if kind is float:
        return value if math.isfinite(value) else None
    if depth >= limits.MAX_DEPTH:
        raise ValueError(limits.TOO_DEEP)
    if isinstance(value, Mapping):
        if value.keys() == {"bytes", "path"}:  # an image of Hugging Face's datasets
            return plain(value["bytes"], depth + 1) or plain(value["path"], depth + 1)
        return {as_text(plain(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    return plain(_simpler(value), depth)


def _valid_text(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:  # half of an emoji, as a token limit leaves it
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _simpler(value: Any) -> Any:
    """One step towards a plain value. Types of numpy, pandas and Pillow are told without importing them."""
    name = type(value).__name__
    if name in ("NAType", "NaTType"):
        return None
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _from_bytes(bytes(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if name in ("datetime64", "timedelta64"):
        return None if str(value) == "NaT" else str(value)
    if name in ("float16", "float32", "longdouble"):
        return float(str(value))  # 0.1, where float() gives 0.10000000149
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "getbands"):
        return png_bytes(value)
    if str(value) == object.__repr__(value):
        # Its text would be an address in memory, which differs from run to run.
        raise ValueError(f"a value of type {name} has no text form. Convert it or leave it out")
    return str(value)


def _from_bytes(data: bytes) -> str:
    try:
        if b"\0" not in data:
            return data.decode()
    except UnicodeDecodeError:
        pass
    return data_url(data, "application/octet-stream")


def data_url(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def png_bytes(picture: Any) -> bytes:
    """A Pillow image as a PNG file."""
    if picture.mode not in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return buffer.getvalue()


def without_point(text: str) -> str:
    """`3.0` as `3`: pandas writes whole numbers that way once a column has a gap."""
    return text.partition(".")[0] if "." in text and re.fullmatch(r"-?\d+\.0+", text) else text


def parse_list(value: Any, *, numbers: bool = False) -> Any:
    """The list that a cell spells in JSON or as Python prints it; anything else unchanged.

    `[12, 40]` may well be one answer (a box, a range), so lists of numbers count only on request.
    """
    if not isinstance(value, str):
        return value
    text = value.strip()
    if not (text.startswith("[") and text.endswith("]")):
        return value
    try:
        items = plain(_list_literal(text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value
    if not isinstance(items, list):
        return value
    return items if numbers or not items or any(isinstance(item, str | dict) for item in items) else value


def _list_literal(text: str) -> Any:
    try:
        return loads(text)
    except ValueError:
        with warnings.catch_warnings(action="ignore"):  # about unknown escapes, such as \d
            if _LIST_OF_QUOTED.fullmatch(text):
                return [ast.literal_eval(item) for item in re.findall(_QUOTED, text, re.DOTALL)]
            return ast.literal_eval(text)


def is_prose(value: Any) -> bool:
    """Whether it holds a text of several words, as an id, a file's name, a number or a yes does not."""
    value = parse_list(value)
    if isinstance(value, dict | list):
        return any(map(is_prose, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and (
        len(value.split(None, 2)) > 2 or (not value.isascii() and len(value) > 5)
    )
