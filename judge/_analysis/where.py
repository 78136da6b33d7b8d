"""`--where FIELD=VALUE`: keeps part of a run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from judge._core import InputError, arg, as_text, canonical, fold, suggest
from judge._core.rows import ResultRow
from judge._report.text import BLANK, excerpt
from judge._stats.table import field_text, in_order, members

Scalar = str | bool | int | float
Conditions = str | Sequence[str] | Mapping[str, Scalar | Sequence[Scalar]]
"""The argument `where`: texts of the form FIELD=VALUE, or a dict with a value or a list for each field."""

_LISTED = 12


@lru_cache(maxsize=4096)
def _matched_by(text: str) -> frozenset[str]:
    """The values that keep a record whose field holds this text. Each item of a list does."""
    return frozenset(canonical(value or BLANK) for value in (text, *members(text)))


@dataclass(frozen=True)
class Where:
    """A record is kept if each of these fields has one of its values. With no field, every record is."""

    values: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: Conditions | None) -> Where:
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
        return {name: set(map(canonical, values)) for name, values in self.values.items()}

    def keeps(self, result: ResultRow) -> bool:
        return all(_matched_by(field_text(result, name)) & wanted for name, wanted in self._wanted.items())

    def apply(self, results: Iterable[ResultRow]) -> Iterator[ResultRow]:
        """The results that are kept. After the last, it raises InputError if a value or the whole matched nothing."""
        search = _Search(self)
        for result in results:
            if not search.is_over:
                search.add(result)
            if self.keeps(result):
                yield result
        search.finish()

    def check(self, results: Iterable[ResultRow]) -> None:
        """Raises what `apply` would, and reads no further than it must."""
        search = _Search(self)
        for result in results:
            search.add(result)
            if search.is_over:
                return
        search.finish()


class _Search:
    """Looks for each wanted value, and for one record that is kept. It notes what it meets, for the message."""

    def __init__(self, where: Where) -> None:
        self._where, self._any_kept = where, not where
        self._unmet = {name: {canonical(v): v for v in values} for name, values in where.values.items()}
        self._seen: dict[str, set[str]] = {name: set() for name in where.values}
        self._fields = {"id": None}

    @property
    def is_over(self) -> bool:
        return self._any_kept and not any(self._unmet.values())

    def add(self, result: ResultRow) -> None:
        self._any_kept = self._any_kept or self._where.keeps(result)
        self._fields |= dict.fromkeys(result["record"])
        for name, unmet in self._unmet.items():
            text = field_text(result, name)
            for value in _matched_by(text):
                unmet.pop(value, None)
            if len(self._seen[name]) <= _LISTED:
                self._seen[name].update(members(text))

    def finish(self) -> None:
        for name, unmet in self._unmet.items():
            for value in unmet.values():
                said = arg("where", f"{name}={value}")
                if fold(name) not in map(fold, self._fields):
                    raise InputError(
                        f"{said}: no record has the field `{name}`. {suggest(name, self._fields)}"
                    )
                seen = [excerpt(text) or BLANK for text in in_order(self._seen[name])]
                listed = ", ".join(seen[:_LISTED]) + (" and more" if len(seen) > _LISTED else "")
                raise InputError(f"{said} matches no record. Values seen: {listed}.")
        if not self._any_kept:
            raise InputError(f"{arg('where')}: each value is there, but no one record has {self._where}.")
