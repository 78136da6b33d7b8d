"""The TOML between `+++` lines at the top of a rubric file."""

from __future__ import annotations

import math
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from judge._core import InputError, suggest
from judge._json import Json

_FENCED = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class FrontMatter:
    """docs/rubrics.md says what each key means."""

    schema: str
    value: str
    description: str = ""
    scorer: Literal["votes", "samples", "claims"] = "votes"
    controls: Literal["judge", "skip"] = "judge"
    threshold: float | None = None
    flag: bool = True
    scores: dict[str, float] = field(default_factory=dict)
    severity: bool = False
    better: Literal["lower", "higher"] | None = None
    images: Literal["never", "optional", "required"] = "never"
    empty: float | Literal["skip", "fail", "judge"] = "skip"
    votes: int = 1
    temperature: float = 0.7
    options: Json = field(default_factory=dict)
    answers: Json = field(default_factory=dict)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | bool) or _is_number(value)


def _table_of(fits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda table: isinstance(table, dict) and all(map(fits, table.values()))


_Rule = tuple[str, Callable[[Any], bool]]


def _one_of(*words: str) -> _Rule:
    return " or ".join(f'"{word}"' for word in words), lambda value: value in words


_TEXT: _Rule = ("text in quotes", lambda v: isinstance(v, str))
_SWITCH: _Rule = ("true or false", lambda v: isinstance(v, bool))
_TABLE: _Rule = ("a table of texts, numbers or booleans", _table_of(_is_plain))
_RULES: dict[str, _Rule] = {
    "schema": _TEXT,
    "value": _TEXT,
    "description": _TEXT,
    "extends": _TEXT,
    "scorer": _one_of("votes", "samples", "claims"),
    "controls": _one_of("judge", "skip"),
    "threshold": ("a number", _is_number),
    "flag": _SWITCH,
    "scores": ("a table of numbers", _table_of(_is_number)),
    "severity": _SWITCH,
    "better": _one_of("lower", "higher"),
    "images": _one_of("never", "optional", "required"),
    "empty": (
        '"skip", "fail", "judge" or a value',
        lambda v: v in ("skip", "fail", "judge") or isinstance(v, bool) or _is_number(v),
    ),
    "votes": ("a whole number from 1", lambda v: type(v) is int and v >= 1),
    "temperature": ("a number from 0", lambda v: _is_number(v) and v >= 0),
    "options": _TABLE,
    "answers": _TABLE,
}


def split(text: str, name: str) -> tuple[Json, str]:
    """The checked keys, and the template padded so that its lines keep their numbers in the file."""
    found = _FENCED.match(text)
    if not found:
        raise InputError(
            f"{name}, line 1: a rubric starts with settings between two `+++` lines. "
            "`judge rubrics h-score --copy .` writes one to start from."
        )
    toml = "\n" * text.count("\n", 0, found.start(1)) + found[1]
    try:
        keys = tomllib.loads(toml)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name}: the front matter is not TOML: {error}. Text needs quotes.") from None
    for key, value in keys.items():
        at = re.search(rf"^[ \t\[]*{re.escape(key)}\b", toml, re.MULTILINE)
        place = name if at is None else "{}, line {}".format(name, toml.count("\n", 0, at.start()) + 1)
        if key not in _RULES:
            raise InputError(f"{place}: unknown key `{key}`. {suggest(key, _RULES)}")
        wanted, fits = _RULES[key]
        if not fits(value):
            raise InputError(f"{place}: `{key}` must be {wanted}, not {value!r}.")
    return keys, "\n" * text.count("\n", 0, found.end()) + text[found.end() :]
