"""Checks a public function's arguments against its annotations, with pydantic."""

from __future__ import annotations

import functools
import inspect
import os
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ParamSpec, TypeVar, cast

import pydantic
from pydantic import BeforeValidator, Field, SkipValidation

from judge._core import InputError, arg, suggest
from judge._json import Json

P = ParamSpec("P")
R = TypeVar("R")


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Pathlike = str | os.PathLike[str]
Names = SkipValidation[str | Sequence[str]]
"""One name, or several. `several` reads it."""
Whole = Annotated[int, BeforeValidator(_no_boolean), Field(ge=0)]
Count = Annotated[int, BeforeValidator(_no_boolean), Field(gt=0)]
Amount = Annotated[float, BeforeValidator(_no_boolean), Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, BeforeValidator(_no_boolean), Field(gt=0, allow_inf_nan=False)]


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Raises InputError for an unknown or unfit argument. A keyword that is None takes its default, if it has one.

    A switch takes any value, as an `if` does.
    """

    @functools.wraps(function)
    def as_given(*args: Any, **kwargs: Any) -> tuple[tuple[Any, ...], Json]:
        return args, kwargs

    @functools.cache
    def validator() -> tuple[Callable[..., tuple[tuple[Any, ...], Json]], Json]:
        """Made at the first call, so that an import pays for no command that is not used."""
        return pydantic.validate_call(config={"arbitrary_types_allowed": True})(as_given), _keywords(function)

    @functools.cache
    def required() -> set[str]:
        parameters = inspect.signature(function).parameters
        return {name for name, parameter in parameters.items() if parameter.default is parameter.empty}

    def validated(args: tuple[Any, ...], kwargs: Json) -> tuple[tuple[Any, ...], Json]:
        validate, known = validator()
        for name in kwargs:
            if name == "format":
                raise InputError(
                    "Unknown argument `format`. In Python it is a method of the result, as in "
                    f"judge.report(run).format({kwargs[name]!r})."
                )
            if name not in known:
                raise InputError(f"Unknown argument `{name}`. {suggest(name, known)}")
        given = {
            name: _native(value) for name, value in kwargs.items() if value is not None or name in required()
        }
        switches = {name: bool(value) for name, value in given.items() if known[name] is bool}
        try:
            return validate(*args, **given | switches)
        except pydantic.ValidationError as invalid:
            raise _refusal(invalid.errors()[0], list(known)) from None

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = validated(args, kwargs)
        return function(*args, **kwargs)

    @functools.wraps(function)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    return cast(Callable[P, R], call_async if inspect.iscoroutinefunction(function) else call)


def _keywords(function: Callable[..., Any]) -> Json:
    """Its parameters with their annotations, and the keys of `**options: Unpack[...]` with theirs."""
    found: Json = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            found |= typing.get_args(parameter.annotation)[0].__annotations__
        else:
            found[name] = parameter.annotation
    return found


def _refusal(error: Mapping[str, Any], known: list[str]) -> InputError:
    place = error["loc"][0]
    if error["type"] == "unexpected_positional_argument":
        return InputError("There are too many arguments. Give the options by name.")
    name = arg(known[place] if isinstance(place, int) else place)
    if error["type"].startswith("missing"):
        return InputError(f"{name} is needed.")
    wanted = error["msg"].removeprefix("Input ").removeprefix("Value error, ").partition(", ")[0]
    if error["type"] == "literal_error":
        wanted = error["msg"].removeprefix("Input ")
    wanted = wanted.replace("an instance of Run", "a Run or its folder")
    given = error["input"]
    shown = f"{given!r:.60}" if isinstance(given, str | int | float) else f"a {type(given).__name__}"
    return InputError(f"{name} {wanted}, not {shown}.")


def _native(value: Any) -> Any:
    """numpy's numbers as Python's, also inside a dict."""
    if isinstance(value, Mapping) and not callable(value):
        return {key: _native(item) for key, item in value.items()}
    return value.item() if getattr(value, "shape", None) == () else value


def listed(value: Any) -> list[Any]:
    """One thing or many, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set) else [value]


def several(value: Any) -> tuple[str, ...]:
    """One name or many, each once."""
    return tuple(dict.fromkeys(map(str, listed(value))))


def pairs(value: Any, name: str, shape: str) -> Json:
    """A dict, or texts of the form KEY=VALUE."""
    if isinstance(value, Mapping):
        return dict(value)
    found: Json = {}
    for item in several(value):
        key, equals, rest = item.partition("=")
        if not (key.strip() and equals and rest):
            raise InputError(f"{arg(name, item)}: write it as {shape}.")
        if found.setdefault(key.strip(), rest) != rest:
            raise InputError(f"{arg(name)} gives `{key}` twice. Keep one.")
    return found
