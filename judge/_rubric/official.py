"""Files of a benchmark's own repository: read from a checkout, or downloaded once into the cache.

Each is checked against its SHA-256. None is ever run, and none is part of this package.
"""

from __future__ import annotations

import ast
import hashlib
import os
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from judge._core import InputError, arg, log

_GITHUB = "https://raw.githubusercontent.com"
_MOST_BYTES = 100_000_000
_TIMEOUT = 60.0


@dataclass(frozen=True)
class Downloads:
    folder: Path | None = None
    """Where downloaded files are kept; None to keep none."""
    allowed: bool = False
    """False to use only those that are there."""


def plain_text(data: bytes) -> bytes:
    """A text file as git holds it, whatever line ends and mark a checkout has given it."""
    return data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


@dataclass(frozen=True)
class Repository:
    """A GitHub repository at one commit.

    Args:
        name: `OWNER/REPOSITORY`.
        commit: Its full hash.
        licence: Said when a file is downloaded.
        downloads: Where files are kept.
        checkout: A folder that holds the repository, to be read in place of any download.
        needed_by: The rubric, for messages.
        option: The rubric's option that names a checkout.
    """

    name: str
    commit: str
    licence: str
    downloads: Downloads
    checkout: str | None
    needed_by: str
    option: str = "source"

    def read(self, path: str, sha256: str, part: Callable[[bytes], bytes] = plain_text) -> bytes:
        """A file, or the part of it that is used. Raises InputError unless that has this SHA-256.

        Args:
            path: From the repository's root.
            sha256: Of what `part` gives.
            part: Takes what is used from the file's bytes. It may raise ValueError.
        """
        if self.checkout is not None:
            file = Path(self.checkout).expanduser() / path
            try:
                return self._checked(file.read_bytes(), sha256, part, str(file))
            except OSError as error:
                raise InputError(f"{file}: {error.strerror}. {self._way_out()}") from None
        folder = self.downloads.folder
        kept = folder and folder.joinpath(self.name, self.commit, *PurePosixPath(path).parts)
        if kept and kept.is_file():
            try:
                return self._checked(kept.read_bytes(), sha256, part, str(kept))
            except (InputError, OSError):
                log.info("%s is damaged, and is not used.", kept)
        url = f"{(os.environ.get('JUDGE_SOURCE_URL') or _GITHUB).rstrip('/')}/{self.name}/{self.commit}/{quote(path)}"
        data = self._download(url, path)
        checked = self._checked(data, sha256, part, f"{path}, as it was downloaded,")
        if kept:
            _keep(data, kept)
        return checked

    def _download(self, url: str, path: str) -> bytes:
        import httpx2

        needs = f"{self.needed_by} needs {path} from github.com/{self.name}"
        if not self.downloads.allowed:
            raise InputError(
                f"{needs}, which is not in the cache, and nothing is downloaded now. {self._way_out()}"
            )
        log.info("Downloading %s from github.com/%s (licence: %s).", path, self.name, self.licence)
        data = bytearray()
        try:
            with httpx2.stream("GET", url, timeout=_TIMEOUT, follow_redirects=True) as response:
                problem = (
                    "" if response.is_success else f"could not be downloaded (HTTP {response.status_code})"
                )
                for chunk in () if problem else response.iter_bytes():
                    data += chunk
                    if len(data) > _MOST_BYTES:
                        problem = f"is larger than {_MOST_BYTES // 10**6} MB"
                        break
        except (OSError, ValueError, ImportError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = f"could not be downloaded ({error})"
        if problem:
            raise InputError(f"{needs}, which {problem}. {self._way_out()}")
        return bytes(data)

    def _checked(self, data: bytes, sha256: str, part: Callable[[bytes], bytes], place: str) -> bytes:
        try:
            used = part(data)
        except ValueError as error:
            raise InputError(f"{place} is not the official file: {error}. {self._way_out()}") from None
        if (found := hashlib.sha256(used).hexdigest()) != sha256:
            raise InputError(
                f"{place} differs from the official file: its SHA-256 checksum is {found}, not {sha256}. "
                + self._way_out()
            )
        return used

    def _way_out(self) -> str:
        named = arg("rubrics", f"{self.needed_by},{self.option}=DIR")
        return (
            f"Clone https://github.com/{self.name}, check out commit {self.commit[:12]}, and name that "
            f"folder with {named}."
        )


def _keep(data: bytes, file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as partial:
            partial.write(data)
        os.replace(partial.name, file)
    except OSError as error:
        log.info("%s could not be kept (%s), so it will be downloaded again.", file, error.strerror)


def literal(code: bytes, where: str | int) -> str:
    """The text, with `{EXPRESSION}` for each part that the code computes. Raises ValueError.

    Args:
        code: The file.
        where: A variable, for its first assignment and the `+=` right after it; or the line of a string.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the escapes in other people's strings
            tree = ast.parse(code)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("it is not Python") from None
    found = _on_line(tree, where) if isinstance(where, int) else _assigned(tree, where)
    if found is None:
        raise ValueError(f"it has no text {'on line' if isinstance(where, int) else 'called'} {where}")
    return found


def _on_line(tree: ast.AST, line: int) -> str | None:
    """Where a line has several strings, such as a key and its value, the longest."""
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node.lineno == line)
    return max((node.value for node in constants if isinstance(node.value, str)), key=len, default=None)


def _assigned(tree: ast.AST, name: str) -> str | None:
    def adds(node: ast.AST) -> bool:
        return isinstance(node, ast.AugAssign) and ast.unparse(node.target) == name

    found = []
    for parent in ast.walk(tree):
        children = list(ast.iter_child_nodes(parent))
        for place, node in enumerate(children):
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
                added = (
                    each for each in takewhile(adds, children[place + 1 :]) if isinstance(each, ast.AugAssign)
                )
                found.append(
                    (node.lineno, "".join([_text(node.value), *(_text(each.value) for each in added)]))
                )
    return min(found)[1] if found else None


def _text(node: ast.expr) -> str:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(map(_text, parts))
        case ast.FormattedValue(value=value):
            return _text(value)
        case ast.BinOp(left, ast.Add(), right):
            return _text(left) + _text(right)
        case ast.Call(ast.Attribute(ast.Constant(value=str(text)), "strip"), []):
            return text.strip()
    return "{" + ast.unparse(node) + "}"
