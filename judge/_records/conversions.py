"""Turns a cell into the value that a field holds."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from judge._core import as_text
from judge._records.answers import answer_of
from judge._records.chat.conversation import prompt_text
from judge._records.inputs import Input
from judge._records.layouts import Layout
from judge._records.paths import unpacked
from judge._records.values import parse_list, without_point

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-][0-9]{2})?")


def as_one_text(value: Any) -> Any:
    """A number, or a list of one text, as that text."""
    while type(value) is list and len(value) == 1:
        value = value[0]
    return as_text(value) if isinstance(value, int | float) else value


def _question(value: Any) -> Any:
    return value if type(value) is str else as_one_text(prompt_text(value))


def _answer_or_empty(value: Any) -> Any:
    return "" if value is None else answer_of(value)


def _history(value: Any) -> Any:
    """Turns that were saved as text are turns again."""
    turns = unpacked(value)
    return turns if isinstance(turns, list) else value


def _samples(value: Any) -> Any:
    samples = parse_list(value, numbers=True)
    if not isinstance(samples, list):
        return samples
    return [answer_of(each) if isinstance(each, str | dict) else each for each in samples]


def _baseline(value: Any) -> Any:
    return answer_of(value) if isinstance(value, str | dict | list) else value


def _name(value: Any) -> Any:
    """A stray space must not split a group in two."""
    return value.strip() if type(value) is str else value


def _level(value: Any) -> Any:
    """One level is one group, whether a spreadsheet spells it `3`, `3.0`, `3E+00` or in full-width digits."""
    if type(value) is not str:
        return value
    number = unicodedata.normalize("NFKC", value).strip()
    if not _NUMBER.fullmatch(number):
        return value.strip()
    return as_text(float(number)) if "E" in number.upper() else without_point(number)


def _control(value: Any) -> Any:
    """By its initial, as R and many people write it."""
    return {"y": True, "t": True, "n": False, "f": False}.get(as_text(value).strip().lower(), value)


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "question": _question,
    "response": answer_of,
    "baseline": _baseline,
    "samples": _samples,
    "history": _history,
    "level": _level,
    "control": _control,
    **dict.fromkeys(("system", "category", "label"), _name),
    **dict.fromkeys(("reference", "context", "image"), parse_list),
    **dict.fromkeys(("choices", "visible_text"), partial(parse_list, numbers=True)),
}


def _context_or_empty(value: Any) -> Any:
    return "" if value is None else parse_list(value)


def converted(field: str, value: Any) -> Any:
    """A value as that field holds it: a list that was saved as text is a list again, for one."""
    return _CONVERSIONS[field](value) if field in _CONVERSIONS else value


def conversions_of(source: Input, layout: Layout) -> Mapping[str, Callable[[Any], Any]]:
    """The conversion for each field that has one. In some formats, a blank cell stands for an empty text."""
    conversions = dict(_CONVERSIONS)
    if not source.has_null and not layout.turns:
        conversions["response"] = _answer_or_empty
    if source.is_table:
        conversions["context"] = _context_or_empty
    if failure := layout.failure:
        answer = conversions["response"]
        conversions["response"] = lambda value: None if as_text(value).startswith(failure) else answer(value)
    return conversions
