"""What can go wrong, and how the user hears of it, with each argument spelt as they would write it."""

from __future__ import annotations

import contextlib
import difflib
import logging
import re
import shlex
from collections.abc import Iterable, Iterator

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str, lines: bool = False) -> str:
    """Shows control characters instead of obeying them. With `lines`, newlines and tabs stay. XML can hold it."""
    return _CONTROLS.sub(lambda m: m[0] if lines and m[0] in "\n\t" else ascii(m[0])[1:-1], text)


def _on_one_line(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


log = logging.getLogger("judge")
"""Notes (info) and warnings for the user, a line each. The command line shows both on stderr."""
log.addFilter(_on_one_line)


class JudgeError(Exception):
    """A problem that the user can mend. The message names the place and the way out."""

    def __str__(self) -> str:
        """Each argument is one line, whatever it quotes."""
        return "\n".join(printable(str(line)) for line in self.args)


class InputError(JudgeError):
    """Bad usage, rubric or input. Nothing was sent."""


class Stopped(JudgeError):
    """The run cannot go on (key, quota, budget, endpoint, disk). The same call resumes it."""

    all_cached = True
    """False if the cache could not take a reply."""


class RecordError(Exception):
    """One record cannot be scored. The message is its stored reason, so it holds nothing volatile."""


class Invalid(Exception):
    """A reply that holds no valid verdict. The message is shown to the judge and stored as the reason."""


class Incapable(Invalid):
    """A reply that shows that its server cannot give what the rubric needs, so asking again is of no use."""


class Deferred(Exception):
    """A request was only noted, for a dry run or a batch. The record has no score yet."""


def described(error: BaseException) -> str:
    """An exception of the user's own code, as a stored reason. Memory addresses would make it volatile."""
    said = re.sub(r" at 0x[0-9a-fA-F]+", "", str(error))[:500].encode("utf-8", "replace").decode()
    if isinstance(error, RecordError):
        return said
    return f"{type(error).__name__}: {said}" if said else type(error).__name__


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(
        f'{purpose} needs the `{extra}` extra. In the project\'s folder, run: pip install ".[{extra}]"'
    )


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, else all of them."""
    options = list(known) or ["(none)"]
    near = difflib.get_close_matches(word, options, n=1)
    return f"Did you mean `{near[0]}`?" if near else f"Choose from: {', '.join(options)}."


_SHORT_FLAGS = {"rubrics": "-r", "output": "-o"}
_in_shell = False


@contextlib.contextmanager
def spelt_as_flags() -> Iterator[None]:
    """Makes `arg` write flags, in every thread, while a shell command runs."""
    global _in_shell
    _in_shell = True
    try:
        yield
    finally:
        _in_shell = False


def is_in_shell() -> bool:
    """Whether `arg` writes flags."""
    return _in_shell


def arg(name: str, *values: object) -> str:
    """An argument for a message: `--base-url URL` in the shell, and `base_url='URL'` in Python.

    A record's stored reason never uses this, since results are the same bytes from either.

    Args:
        name: The keyword argument's name.
        values: None for the name alone, True for a switch, or each value to show with it.
    """
    if not _in_shell:
        shown = [str(value) if hasattr(value, "__fspath__") else value for value in values]
        if not shown:
            return f"`{name}`"
        return f"{name}={shown[0]!r}" if len(shown) == 1 else f"{name}={shown!r}"
    flag = _SHORT_FLAGS.get(name) or "--" + name.replace("_", "-")
    if not values or values[0] is True:
        return flag
    return " ".join(f"{flag} {shlex.quote(str(value))}" for value in values)
