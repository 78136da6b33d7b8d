"""Turns a cell into the value that a field holds."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from judge._core import as_text
from judge._records.answers import answer_of
from judge._records.inputs import Input
from judge._records.values import parse_list, without_point


def as_one_text(value: Any) -> Any:
    """A number, or a list of one text, as that text."""
    while type(value) is list and len(value) == 1:
        value = value[0]
    return as_text(value) if isinstance(value, int | float) else value


def _answer_or_empty(value: Any) -> Any:
    return "" if value is None else answer_of(value)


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
    return without_point(value.strip()) if type(value) is str else value


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "question": as_one_text,
    "response": answer_of,
    "baseline": _baseline,
    "samples": _samples,
    "level": _level,
    **dict.fromkeys(("system", "category", "label"), _name),
    **dict.fromkeys(("reference", "context", "image"), parse_list),
    **dict.fromkeys(("choices", "visible_text"), partial(parse_list, numbers=True)),
}


def _context_or_empty(value: Any) -> Any:
    return "" if value is None else parse_list(value)


def converted(field: str, value: Any) -> Any:
    """A value as that field holds it: a list that was saved as text is a list again, for one."""
    return _CONVERSIONS[field](value) if field in _CONVERSIONS else value


def conversions_of(source: Input) -> Mapping[str, Callable[[Any], Any]]:
    """The conversion for each field that has one, in a format where a blank cell may stand for an empty text."""
    conversions = dict(_CONVERSIONS)
    if not source.has_null:
        conversions["response"] = _answer_or_empty
    if source.is_table:
        conversions["context"] = _context_or_empty
    return conversions
