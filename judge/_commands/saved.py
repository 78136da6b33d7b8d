"""A command that is saved in a TOML file, whose keys are the arguments of `judge.run`."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from judge._commands.checking import listed, pairs, valid
from judge._commands.model import KEY_ADVICE, params_of, price_of
from judge._core import InputError, arg, log, suggest
from judge._core.encodings import decode
from judge._json import Json
from judge._models.spec import LOCAL
from judge._options import DryRun, Rubrics, RunOptions, Takes, declared

_KEYS = {"records": Any, "rubrics": Rubrics, "dry_run": DryRun} | {
    name: kind for name, kind in RunOptions.__annotations__.items() if name != "config"
}
_TABLES = ("map", "set", "param")
"""Those whose entries are outranked one by one."""
_SECRET = re.compile(r"://[^/?#,]*@|[?&][\w-]*(key|token|secret|sig|password)[\w-]*=", re.IGNORECASE)


class SavedMeasures(list[str]):
    """The measures that a file names. Their paths start at its folder, so their names are the same from anywhere."""

    start = Path()


def with_saved(given: Mapping[str, Any]) -> Json:
    """The arguments of a run, with those of its `config` where they give none. Raises InputError."""
    own = {name: value for name, value in given.items() if value is not None}
    if not (file := own.pop("config", None)):
        return own
    saved = _read(Path(file).expanduser())
    for name in saved.keys() & own.keys() & set(_TABLES):
        entries = params_of if name == "param" else partial(pairs, name=name, shape="KEY=VALUE")
        own[name] = entries(saved[name]) | entries(own[name])
    if saved.get("gate") and "gate" in own:
        log.warning("%s", f"{arg('gate')} takes the place of the gates in {file}, which are not checked.")
    return saved | own


def _read(file: Path) -> Json:
    try:
        text = decode(file.read_bytes(), str(file))
        keys = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Check the path.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{file} is not TOML: {error}. Write each setting as in model = "NAME".') from None
    saved = {}
    for key, value in keys.items():
        try:
            saved[key] = _from_folder(key, _checked(key, value), file.parent)
        except InputError as error:
            found = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
            line = text.count("\n", 0, found.start()) + 1 if found else 1
            raise InputError(f"{file}, line {line}: {error}") from None
    return saved


def _takes(key: str) -> Takes:
    return Takes("path", many=True) if key == "records" else declared(_KEYS[key])[1] or Takes()


def _checked(key: str, value: Any) -> Any:
    if key == "api_key" or (key.endswith(("url", "model")) and _SECRET.search(str(value))):
        raise InputError(f"this file is for sharing, so it holds no key. {KEY_ADVICE}")
    if key not in _KEYS:
        raise InputError(f"unknown key `{key}`. {suggest(key, sorted(_KEYS.keys() - {'api_key'}))}")
    takes = _takes(key)
    if key in ("param", "price"):
        (params_of if key == "param" else price_of)(value)
    if takes.word == "path" and value == "":
        raise InputError(f"`{key}` is empty. Give a path, or leave it out.")
    if takes.word == "switch" and not isinstance(value, bool):
        raise InputError(f"`{key}` must be true or false, without quotes.")
    if isinstance(value, dict) and key in (*_TABLES, "join_on"):
        if misplaced := [name for name in value if name in _KEYS and name not in ("seed", "model")]:
            raise InputError(f"`{misplaced[0]}` stands under [{key}]. Move it above the first table.")
    elif takes.many and not all(isinstance(each, str) for each in listed(value)):
        raise InputError(f"`{key}` must be a text in quotes, or a list of them.")
    valid(key, _KEYS[key], value)
    return value


def _from_folder(key: str, value: Any, folder: Path) -> Any:
    """The value, with its paths made to start at the file's folder."""
    if key == "rubrics":
        measures = SavedMeasures(listed(value))
        measures.start = folder
        return measures
    if isinstance(value, list):
        return [_from_folder(key, each, folder) for each in value]
    if isinstance(value, str) and key.endswith("model") and value.startswith(f"{LOCAL}."):
        return LOCAL + os.path.join(os.curdir, folder, value.removeprefix(LOCAL)) if folder.parts else value
    if isinstance(value, str) and _takes(key).word == "path" and value != "-":
        return str(folder / Path(value).expanduser())
    return value
