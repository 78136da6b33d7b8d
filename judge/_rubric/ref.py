"""How a scorer is named: by a name, a path or a question, then options after commas."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from judge._core import Direction, FlagRule, InputError, arg, suggest

_SWITCH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_HEAD_AND_OPTIONS = re.compile(r"(.*?)((?:,\s*\w+\s*=[^,]*)*)", re.DOTALL)


def _is_question(target: str) -> bool:
    return not target.endswith(".jinja") and any(mark in target for mark in "?？؟")


def _split(text: str) -> tuple[str, str]:
    """The target, and the options with their leading comma. Only a path or a question holds commas of its own."""
    found = _HEAD_AND_OPTIONS.fullmatch(text)
    if found and _is_question(found[1].strip()):
        return found[1], found[2]
    if text.rstrip().endswith(tuple("?？؟")) and re.match(r"[^,]*\s", text) and ".jinja," not in text:
        return text, ""  # a question that ends like an option, as in "Is it so that x=1, y=2?"
    path = re.match(r".*?\.(?:jinja|py:)", text)
    start = path.end() if path and not ("," in path[0] and "=" in path[0]) else 0
    name, comma, options = text[start:].partition(",")
    return text[:start] + name, comma + options


class _Whole(float):
    """Serves as an index or a count, as in `context[:options.k]`. An int would change how released prompts print it."""

    def __index__(self) -> int:
        return int(self)


@dataclass(frozen=True)
class ScorerRef:
    """What follows `-r`, such as `pope,parse=original`. Its `target` is the part before the options."""

    text: str
    target: str
    options: dict[str, str]
    start: Path = field(default_factory=Path)
    """The folder from which its relative paths start."""

    @classmethod
    def parse(cls, text: str, start: Path | None = None) -> ScorerRef:
        target, rest = _split(text)
        options: dict[str, str] = {}
        for pair in rest.split(",")[1:]:
            key, equals, value = (part.strip() for part in pair.partition("="))
            if not equals or not key:
                raise InputError(
                    f"{arg('rubrics', text)}: `{pair}` is not an option. Write options as NAME=VALUE."
                )
            if key in options:
                raise InputError(f"{arg('rubrics', text)}: the option `{key}` is given twice. Keep one.")
            options[key] = value
        if (
            examples := PurePath(options.get("examples", ""))
        ).is_absolute():  # a run folder names no local path
            text = text.replace(options["examples"], examples.name)
        return cls(text, target.strip(), options, start or Path())

    @property
    def is_file(self) -> bool:
        return self.target.endswith(".jinja")

    @property
    def is_question(self) -> bool:
        return _is_question(self.target)

    @property
    def is_code(self) -> bool:
        """True for `FILE.py:NAME` and `MODULE:NAME`."""
        return (
            not self.is_file and not self.is_question and (":" in self.target or self.target.endswith(".py"))
        )

    @property
    def name(self) -> str:
        """The key of its results: the text as typed, with a file's stem for its path."""
        return self.renamed(PurePath(self.target).stem) if self.is_file else self.text

    def renamed(self, target: str) -> str:
        """The text with another word before the options."""
        return self.text.replace(self.target, target, 1)

    def error(self, problem: str) -> InputError:
        return InputError(f"{arg('rubrics', self.text)}: {problem}")

    def allow(self, *known: str) -> None:
        for key in self.options:
            if key not in known:
                advice = suggest(key, known) if known else "This measure takes none."
                raise self.error(f"unknown option `{key}`. {advice}")

    def path(self, key: str) -> str | None:
        """The file or folder that an option names."""
        named = self.options.get(key)
        return named and str(self.start / Path(named).expanduser())

    def number(self, key: str) -> float | None:
        if key not in self.options:
            return None
        try:
            number = float(self.options[key])
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.error(f"`{key}` must be a number, not `{self.options[key]}`.")
        return number

    def switch(self, key: str, default: bool) -> bool:
        value = _SWITCH.get(self.options.get(key, str(default)).lower())
        if value is None:
            raise self.error(f"`{key}` must be true or false, not `{self.options[key]}`.")
        return value

    def like(self, key: str, default: object) -> object:
        """An option's value, of the same kind as its default."""
        if key not in self.options:
            return default
        if isinstance(default, bool):
            return self.switch(key, default)
        if not isinstance(default, int | float):
            return self.options[key]
        number = self.number(key) or 0.0
        return _Whole(number) if isinstance(default, int) and number.is_integer() else number

    def better(self) -> Direction | None:
        if "better" not in self.options:
            return None
        return "lower" if self.choice("better", ("lower", "higher")) == "lower" else "higher"

    def flag(self) -> FlagRule | bool:
        """The option `flag`: a rule such as `<3`, or which boolean is flagged."""
        if "threshold" in self.options:
            raise self.error("`flag` and `threshold` both say what is flagged. Keep one.")
        if self.options["flag"].lower() in _SWITCH:
            return self.switch("flag", True)
        try:
            return FlagRule.parse(self.options["flag"])
        except ValueError as wanted:
            raise self.error(f"`flag` must be true, false, or {wanted}.") from None

    def choice(self, key: str, choices: Sequence[str]) -> str:
        """One of `choices`, which may be typed in any case; the first if the option is not given."""
        value = self.options.get(key, choices[0])
        alike = [choice for choice in choices if choice.lower() == value.lower()]
        if not alike:
            raise self.error(f"`{key}` cannot be `{value}`. {suggest(value.lower(), choices)}")
        return value if value in choices else alike[0]
