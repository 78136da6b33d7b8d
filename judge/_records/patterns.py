"""Fields that come from a file's path: `answers/{system}.jsonl` as an input, and `{stem}` in a setting."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from judge._core import InputError, arg, log

_PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")
_PARTS = ("path", "name", "stem", "folder", "parent")
_LISTED = 8

Captured = dict[str, str]
"""What each `{FIELD}` of a pattern stands for in one file's path."""


def expanded(inputs: Any) -> tuple[Any, dict[str, Captured]]:
    """The inputs with each pattern replaced by the files that it matches, and those files' fields."""
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if not isinstance(given, list | tuple) or not any(map(_is_pattern, given)):
        return inputs, {}
    files: list[Any] = []
    captured: dict[str, Captured] = {}
    for each in given:
        matches = _matches(os.fspath(each)) if _is_pattern(each) else {}
        files += matches or [each]
        captured |= matches
    return files, captured


def _is_pattern(given: Any) -> bool:
    if not isinstance(given, str | os.PathLike):
        return False
    return _PLACEHOLDER.search(os.fspath(given)) is not None and not os.path.exists(os.path.expanduser(given))


def _matches(pattern: str) -> dict[str, Captured]:
    wildcards = regex = ""
    pieces = _PLACEHOLDER.split(Path(pattern).expanduser().as_posix())
    for place, piece in enumerate(pieces):
        if place % 2:
            wildcards += "*"
            regex += f"(?P={piece})" if piece in pieces[1:place:2] else f"(?P<{piece}>[^/]+)"
        else:
            wildcards += "*".join(map(glob.escape, piece.split("*")))
            regex += "[^/]*".join(map(re.escape, piece.split("*")))
    files = (Path(file).as_posix() for file in sorted(glob.glob(wildcards)) if os.path.isfile(file))
    matches = {
        file: {field: _valid(value) for field, value in match.groupdict().items()}
        for file in files
        if (match := re.fullmatch(regex, file))
    }
    if not matches:
        raise InputError(
            f"{pattern}: no file matches. Each {{FIELD}} stands for a part of one name in the path."
        )
    values = (_values_of(field, matches) for field in dict.fromkeys(pieces[1::2]))
    log.info(f"{pattern} matches {len(matches)} file(s), with {'; '.join(values)}")
    return matches


def _values_of(field: str, matches: dict[str, Captured]) -> str:
    values = list(dict.fromkeys(captured[field] for captured in matches.values()))
    more = f" and {len(values) - _LISTED} more" if len(values) > _LISTED else ""
    return f"{field} {', '.join(values[:_LISTED])}{more}"


def _valid(name: str) -> str:
    """A file's name may hold bytes that are no text."""
    return name.encode(errors="replace").decode()


def filled_in(value: Any, file: str, captured: Mapping[str, str], argument: str) -> Any:
    """A text with the fields and the parts of an input's path that it names. Other braces stay as they are.

    Args:
        value: The user's setting. What is no text is given back.
        file: The input's name.
        captured: The input's fields, if a pattern matched it.
        argument: The setting's name, for errors.
    """
    named = set(_PLACEHOLDER.findall(value)) if isinstance(value, str) else set()
    if named.isdisjoint((*_PARTS, *captured)):
        return value
    if not Path(file).expanduser().is_file():
        raise InputError(f"{arg(argument)}: `{value}` needs a file's path, and this input is no file.")
    path = Path(_valid(file))
    folder = Path(os.path.abspath(path.expanduser())).parent
    parts = {
        "path": path.as_posix(),
        "name": path.name,
        "stem": Path(path.name.removesuffix(".gz")).stem,
        "folder": folder.name,
        "parent": folder.parent.name,
        **captured,
    }
    return _PLACEHOLDER.sub(lambda part: parts.get(part[1], part[0]), value)


def filled_path(given: Any, file: str, captured: Mapping[str, str], argument: str) -> Any:
    """`filled_in` for a path. One that exists as it is written stays so, and so does a table from Python."""
    return Path(filled_in(os.fspath(given), file, captured, argument)) if _is_pattern(given) else given
