"""`--where FIELD=VALUE`: keeps part of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from judge._core import InputError, arg, as_list, as_text, fold, suggest
from judge._core.rows import ResultRow
from judge._core.text import BLANK, excerpt
from judge._core.values import loosely, natural
from judge._options import Conditions
from judge._records.values import parse_list
from judge._scores.columns import field_text

_LISTED = 12


def members(label: str) -> list[str]:
    """The groups that a value puts its record in: one for each item of a list, and else one."""
    items = parse_list(label, numbers=True) if label.startswith("[") else label
    if not isinstance(items, list):
        return [label]
    return list(dict.fromkeys(as_text(item).strip() for item in as_list(items))) or [""]


@lru_cache(maxsize=4096)
def _matched_by(text: str) -> frozenset[str]:
    """The values that keep a record whose field holds this text. Each item of a list does."""
    return frozenset(loosely(value or BLANK) for value in (text, *members(text)))


@dataclass(frozen=True)
class Where:
    """A record is kept if each of these fields has one of its values. With no field, every record is."""

    values: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: Conditions | None) -> Where:
        """Raises InputError."""
        if isinstance(given, Mapping):
            lists = {name: v if isinstance(v, list | tuple) else [v] for name, v in given.items()}
            texts = [f"{name}={as_text(value)}" for name, own in lists.items() for value in own or [""]]
        else:
            texts = [given] if isinstance(given, str) else list(given or ())
        names: dict[str, str] = {}
        values: dict[str, list[str]] = {}
        for text in texts:
            name, _, value = (part.strip() for part in text.partition("="))
            if not name or not value or name.endswith(("!", "<", ">")):
                raise InputError(
                    f"{arg('where', text)}: write it as FIELD=VALUE, once for each value to keep. "
                    f"The value {BLANK} keeps the records that have none."
                )
            values.setdefault(names.setdefault(fold(name), name), []).append(value)
        return cls(values)

    def __bool__(self) -> bool:
        return bool(self.values)

    def __str__(self) -> str:
        return " and ".join(f"{name}={' or '.join(values)}" for name, values in self.values.items())

    @property
    def cited(self) -> str:
        """What it adds to a signature or a line about the method."""
        return f"; where {self}" if self else ""

    @cached_property
    def _wanted(self) -> dict[str, set[str]]:
        return {name: set(map(loosely, values)) for name, values in self.values.items()}

    def keeps(self, result: ResultRow) -> bool:
        """Whether the record counts."""
        return all(_matched_by(field_text(result, name)) & wanted for name, wanted in self._wanted.items())


class Search:
    """Applies a `Where`, and looks out for each of its values. It notes what it meets, for the message.

    Args:
        where: What is kept.
        is_over: True if the values are known to be there.
    """

    def __init__(self, where: Where, is_over: bool = False) -> None:
        self._where, self._any_kept = where, False
        self.is_over = is_over or not where
        """Whether all that is looked for has been found."""
        self._unmet = {name: {loosely(v): v for v in values} for name, values in where.values.items()}
        self._seen: dict[str, set[str]] = {name: set() for name in where.values}
        self._fields = {"id": None}

    def keeps(self, result: ResultRow) -> bool:
        """As `Where.keeps`."""
        is_kept = not self._where.values or self._where.keeps(result)
        if not self.is_over:
            self._any_kept |= is_kept
            self._note(result)
            self.is_over = self._any_kept and not any(self._unmet.values())
        return is_kept

    def _note(self, result: ResultRow) -> None:
        self._fields |= dict.fromkeys(result["record"])
        for name, unmet in self._unmet.items():
            if text := field_text(result, name):
                self._fields[name] = None
            for value in _matched_by(text):
                unmet.pop(value, None)
            if len(self._seen[name]) <= _LISTED:
                self._seen[name].update(members(text))

    def finish(self) -> None:
        """Raises InputError if a value, or all of them together, matched nothing."""
        if self.is_over:
            return
        for name, unmet in self._unmet.items():
            for value in unmet.values():
                said = arg("where", f"{name}={value}")
                if fold(name) not in map(fold, self._fields):
                    raise InputError(
                        f"{said}: no record has the field `{name}`. {suggest(name, self._fields)}"
                    )
                seen = [excerpt(text) or BLANK for text in sorted(self._seen[name], key=natural)]
                listed = ", ".join(seen[:_LISTED]) + (" and more" if len(seen) > _LISTED else "")
                raise InputError(f"{said} matches no record. Values seen: {listed}.")
        raise InputError(f"{arg('where')}: each value is there, but no one record has {self._where}.")
