"""A hash of a user's function, for the signature: its source, and that of what it uses in its own module."""

from __future__ import annotations

import contextlib
import dis
import functools
import hashlib
import inspect
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import PurePath
from types import CodeType
from typing import Any

_PLAIN = (str, bytes, int, float, bool, type(None), range, Decimal)


def fingerprint(function: Any, *, with_state: bool = True) -> str:
    """Without `with_state`, it leaves out the variables that its calls may change, such as a log or a count."""
    module = getattr(
        function.func if isinstance(function, functools.partial) else function, "__module__", None
    )
    return hashlib.sha256(
        "\0".join(_parts(function, module, {}, with_state)).encode("utf-8", "replace")
    ).hexdigest()[:8]


def _parts(value: Any, module: str | None, seen: dict[int, Any], with_state: bool) -> Iterator[str]:
    """Texts that change when the value does. Other modules' code and objects have none."""
    if isinstance(value, _PLAIN):
        yield repr(value)
        return
    if id(value) in seen:
        return
    seen[id(value)] = value  # held, so that no other can take its id
    inner: list[Any] = []
    if isinstance(value, re.Pattern):
        inner = [value.pattern, value.flags]
    elif isinstance(value, PurePath):
        inner = [value.name]  # its folder differs from machine to machine
    elif type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        inner = [value.tolist()]
    elif isinstance(value, property):
        inner = [value.fget]
    elif isinstance(value, classmethod):
        inner = [value.__func__]
    elif isinstance(value, set | frozenset):
        inner = sorted(value, key=repr)
    elif isinstance(value, list | tuple):
        inner = list(value)
    elif isinstance(value, dict):
        inner = list(value.items())
    elif isinstance(value, functools.partial):
        inner = [value.func, value.args, value.keywords]
    elif inspect.ismethod(value):
        inner = [value.__func__, value.__self__]
    elif callable(value) and hasattr(value, "__wrapped__"):
        inner = [value.__wrapped__]
    elif getattr(value, "__module__", "") != module:  # which is None for code that `exec` ran
        return
    elif inspect.isfunction(value):
        yield _source(value)
        inner = [value.__defaults__, value.__kwdefaults__, *_used_by(value, with_state)]
    elif inspect.isclass(value):
        members = vars(value).items()
        inner = [*value.__bases__, *(member for name, member in members if not _is_special(name))]
    else:
        slots = [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
        inner = [type(value), getattr(value, "__dict__", None), *slots]
    for part in inner:
        yield from _parts(part, module, seen, with_state)


def _is_special(name: str) -> bool:
    return name.startswith("__") and name != "__call__"


def _source(function: Any) -> str:
    """Its bytecode stands in for one typed at a prompt, and for a lambda, whose source is its whole line."""
    if function.__name__ != "<lambda>":
        with contextlib.suppress(OSError):
            return inspect.getsource(function)
    return repr([(code.co_code, code.co_names, _constants(code)) for code in _codes(function.__code__)])


def _constants(code: CodeType) -> list[Any]:
    return [
        sorted(c, key=repr) if isinstance(c, frozenset) else c
        for c in code.co_consts
        if type(c) is not CodeType
    ]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _used_by(function: Any, with_state: bool) -> list[Any]:
    """The values of its enclosing functions and of its module that it names."""
    codes, used = list(_codes(function.__code__)), []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # a variable that is not assigned yet
            used.append((name, cell.cell_contents))
    names = dict.fromkeys(name for code in codes for name in code.co_names)
    used += [(name, function.__globals__[name]) for name in names if name in function.__globals__]
    if not with_state:
        steps = (step for code in codes for step in dis.get_instructions(code))
        assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        used = [
            (name, value)
            for name, value in used
            if name not in assigned and not isinstance(value, list | dict | set)
        ]
    return [value for _, value in used]
