"""Names an argument in a message as the user would write it: a keyword in Python, a flag in the shell."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator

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
