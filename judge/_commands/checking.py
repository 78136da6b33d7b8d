"""Gives a public function the signature, the docs and the checks that its options declare."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ParamSpec, TypeVar, cast

import pydantic
from pydantic import BeforeValidator, Field

from judge._core import InputError, arg, suggest
from judge._json import Json
from judge._options import Option, Takes, declared

P = ParamSpec("P")
R = TypeVar("R")


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """For a function with `**options: Unpack[...]`. It then raises InputError for an unknown or unfit argument.

    An option that is None or absent takes its default, if it has one. A switch takes any value, as an `if` does.
    """
    *own, rest = inspect.signature(function, eval_str=True).parameters.values()
    [options] = typing.get_args(rest.annotation)
    annotations = {each.name: each.annotation for each in own} | options.__annotations__
    meanings = {
        name: option for name, annotation in annotations.items() if (option := declared(annotation)[2])
    }
    defaults = {name: option.default for name, option in meanings.items() if option.default is not None}
    positional = [each.name for each in own if each.kind is each.POSITIONAL_OR_KEYWORD]
    required = [*(each.name for each in own if each.default is each.empty), *options.__required_keys__]

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(positional):
            raise InputError("There are too many arguments. Give the options by name.")
        given = dict(zip(positional, args, strict=False))
        for name, value in kwargs.items():
            if name == "format":
                raise InputError(
                    "Unknown argument `format`. In Python it is a method of the result, as in "
                    f"judge.report(run).format({value!r})."
                )
            if name not in annotations:
                raise InputError(f"Unknown argument `{name}`. {suggest(name, annotations)}")
            if name in given:
                raise InputError(f"{arg(name)} is given twice. Keep one.")
            if value is not None or (name in required and name in positional):
                given[name] = _native(value)
        for name in (name for name in required if name not in given):
            raise InputError(f"{arg(name)} is needed.")
        taken = {name: valid(name, annotations[name], value) for name, value in given.items()}
        return cast(Callable[..., Any], function)(**defaults | taken)

    @functools.wraps(function)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    wrapper: Any = call_async if inspect.iscoroutinefunction(function) else call
    keywords = [
        _keyword(name, annotation, name in required) for name, annotation in options.__annotations__.items()
    ]
    wrapper.__signature__ = inspect.signature(function, eval_str=True).replace(parameters=[*own, *keywords])
    wrapper.__doc__ = _documented(inspect.getdoc(function) or "", meanings)
    return cast(Callable[P, R], wrapper)


def _keyword(name: str, annotation: Any, is_required: bool) -> inspect.Parameter:
    kind, takes, option = declared(annotation)
    default = False if takes and takes.word == "switch" else option and option.default
    default = inspect.Parameter.empty if is_required else default
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def _documented(doc: str, meanings: Mapping[str, Option]) -> str:
    """The docstring with a line for each option at the end of its `Args`."""
    lines = ""
    for name, option in meanings.items():
        said, default = option.said("`{}`".format)
        sentences = said, option.python, default and f"The default is {default}."
        lines += f"\n    {name}: {' '.join(filter(None, sentences))}"
    before, raises, after = doc.partition("\n\nRaises:")
    return before + ("" if "\n\nArgs:" in before else "\n\nArgs:") + lines + raises + after


def valid(name: str, annotation: Any, value: Any) -> Any:
    """The value as its option takes it. Raises InputError."""
    kind, takes, _ = declared(annotation)
    takes = takes or Takes()
    if takes.word == "switch":
        return bool(value)
    if not takes.is_checked or kind in (Any, inspect.Parameter.empty):
        return value
    for word in several(value) if takes.choices else ():
        if word not in takes.choices:
            raise InputError(f"{arg(name, word)} is unknown. {suggest(word, takes.choices)}")
    try:
        return _adapter(kind, takes).validate_python(value)
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
    wanted = error["msg"].removeprefix("Input ").removeprefix("Value error, ").partition(", ")[0]
    wanted, given = wanted.replace("an instance of Run", "a Run or its folder"), error["input"]
    shown = f"{given!r:.60}" if isinstance(given, str | int | float) else f"a {type(given).__name__}"
    raise InputError(f"{arg(name)} {wanted}, not {shown}.")


@functools.cache
def _adapter(kind: Any, takes: Takes) -> pydantic.TypeAdapter[Any]:
    """Made at first use, so that a call pays only for the options that it gives."""
    if takes.word in ("integer", "number") and not takes.many:
        limits: Json = dict(takes.limits) | ({"allow_inf_nan": False} if takes.word == "number" else {})
        number = int if takes.word == "integer" else float
        kind = Annotated[number, BeforeValidator(_no_boolean), Field(**limits)]
    return pydantic.TypeAdapter(kind, config={"arbitrary_types_allowed": True})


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
