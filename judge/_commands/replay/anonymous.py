"""Takes out of a run's files what says who made it, and where: hosts, folders and the provider's ids."""

from __future__ import annotations

import contextlib
import getpass
import re
import socket
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from judge._core import Reply
from judge._core.rows import Manifest, ResultRow
from judge._runs.reader import StoredRun
from judge._runs.writer import FILES

_START = r"""(?:file://|(?<![\w/\\.~)-])(?<!\w:(?=//))(?:~[\w.-]*|\.\.|[A-Za-z]:|\\)?)[/\\]"""
_FOLDER = re.compile(_START + r"""(?:[^\s/\\"`,;:|(](?:[^\n/\\"`,;:|]*[^\s/\\"`,;:|])?[/\\])+""")
"""The folders of a path that is absolute or leads upwards, wherever in a text."""
_URL = re.compile(r"https?://[^\s\"'`]+")
_HOME = re.compile(r"[/\\](?:home|Users)[/\\]([^/\\]+)")
_PROSE = ("question", "response", "baseline", "reference", "context", "samples", "messages", "choices")
"""What the judge has read stays as it is."""
_DROPPED = ("endpoints", "dialects", "cost", "service", "started")
_NOBODY = {"root", "user", "admin", "ubuntu", "runner", "localhost", "127.0.0.1"}


def _walked(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {
            change(key): item if key == "formula" else _walked(item, change) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_walked(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class Mask:
    """Gives each folder a number, so that paths which differed still differ, and so group records as before."""

    def __init__(self, stored: StoredRun, hosts: Iterable[str]) -> None:
        self._stored = stored
        self._folders: dict[str, str] = {}
        addresses = (urlsplit(f"//{host}") for host in hosts)
        self._hosts = {name for address in addresses for name in (address.netloc, address.hostname) if name}

    def _paths(self, text: str) -> str:
        return _FOLDER.sub(
            lambda found: self._folders.setdefault(found[0], f"folder{len(self._folders) + 1}/"), text
        )

    def _whole_path(self, text: str) -> str:
        return self._paths(text) if "\n" not in text and _FOLDER.match(text) else text

    def _message(self, text: str) -> str:
        text = _URL.sub("URL", text)
        for host in sorted(self._hosts, key=len, reverse=True):
            text = re.sub(_word(host), "HOST", text)
        return self._paths(text)

    def manifest(self) -> Manifest:
        own: dict[str, Any] = {
            key: value for key, value in self._stored.manifest.items() if key not in _DROPPED
        }
        own["inputs"] = [{**source, "folder": "."} for source in own["inputs"]]
        sources = own.pop("sources")
        self._paths("\n".join(own["settings"]["rubrics"]))
        rubrics = dict(self._folders)
        masked = _walked(own, self._paths) | {"sources": {}}
        for name, text in sources.items():  # a rubric names its schema by a path from its own folder
            beside = [
                new + name[len(old) :]
                for old, new in rubrics.items()
                if _slashed(name).startswith(_slashed(old))
            ]
            masked["sources"] |= dict.fromkeys(beside or [self._paths(name)], text)
        return cast(Manifest, masked)

    def result(self, result: ResultRow) -> ResultRow:
        record = {
            name: value if name in _PROSE else _walked(value, self._whole_path)
            for name, value in result["record"].items()
        }
        scores = {
            self._paths(key): _walked(score, self._whole_path)
            | {"reason": _walked(score["reason"], self._message)}
            for key, score in result["scores"].items()
        }
        masked: ResultRow = {"id": self._whole_path(result["id"]), "record": record, "scores": scores}
        if "images" in result:
            masked["images"] = _walked(result["images"], self._message)
        return masked

    def reply(self, reply: Reply, key: str) -> Reply:
        """Under another key, since a model whose name is a path is asked under another name."""
        model, served_by = _walked([reply.model, reply.served_by], self._paths)
        error = _walked(reply.error, self._message)
        return replace(
            reply,
            key=key,
            model=model,
            served_by=served_by,
            error=error,
            id=None,
            batch=None,
            session=None,
        )

    def leftovers(self, folder: Path) -> Iterator[str]:
        """A line for each host or user that the copy still names, as a response or a rubric may."""
        names = {*self._hosts, socket.gethostname(), *_HOME.findall("\n".join(self._folders))}
        with contextlib.suppress(OSError, KeyError):
            names.add(getpass.getuser())
        for name in sorted(name for name in names - _NOBODY if len(name) > 2):
            word = re.compile(_word(name).encode(), re.IGNORECASE)
            if files := [file for file in FILES if _holds(folder / file, word)]:
                yield f"`{name}` is still in {', '.join(files)}"


def _word(text: str) -> str:
    return rf"(?<![A-Za-z0-9]){re.escape(text)}(?![A-Za-z0-9])"


def _slashed(path: str) -> str:
    return path.replace("\\", "/")


def _holds(file: Path, word: re.Pattern[bytes]) -> bool:
    with file.open("rb") as lines:
        return any(map(word.search, lines))
