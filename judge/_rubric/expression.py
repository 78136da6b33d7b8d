"""A Jinja expression in the front matter, such as `100 * value` or `category == "math"`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context

from judge._core import InputError, RecordError
from judge._rubric.filters import ENVIRONMENT
from judge._rubric.source import RubricSource
from judge._rubric.template import Variables

_RESULT = "result__"


class Expression:
    def __init__(self, text: str, key: str, source: RubricSource) -> None:
        """
        Args:
            text: Without braces.
            key: Where it stands, as in `fields.turn`.
            source: The rubric, for the InputError that a bad expression raises.
        """
        self.key, self._arguments = key, (text, key, source)
        try:
            tree = ENVIRONMENT.parse("{% set " + _RESULT + " = (" + text + ") %}")
            self._run = ENVIRONMENT.from_string(tree).root_render_func
        except jinja2.TemplateSyntaxError as error:
            problem = f"`{key}` is no expression: {error.message}. Write it as in a template, without braces."
            raise source.error(key.partition(".")[0], problem) from None
        self._builds = any(tree.find(kind) for kind in (nodes.List, nodes.Dict, nodes.Tuple))
        variables = Variables.of(tree)
        self.names, self.required, self._functions = variables.names, variables.required, variables.functions

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled Jinja cannot be pickled."""
        return Expression, self._arguments

    def __call__(self, find: Callable[[str], Any]) -> Any:
        """Its value, or None if it lacks something that it reads. Raises RecordError.

        Args:
            find: Gives the value of a name, or UNKNOWN.
        """
        values = {name: value for name in self.names if (value := find(name)) is not UNKNOWN}
        try:
            context = Context(ENVIRONMENT, values | self._functions, None, {})
            next(self._run(context), None)
            value = context.vars[_RESULT]
            return (
                None if (self._builds or isinstance(value, jinja2.Undefined)) and _has_gap(value) else value
            )
        except jinja2.UndefinedError:
            return None
        except InputError:
            raise
        except Exception as error:  # the user's expression meets the user's data: any error is theirs
            raise RecordError(f"`{self.key}` failed on this record: {error}") from None


def _has_gap(value: Any) -> bool:
    """Whether a list or a dict that an expression has built holds a name without a value."""
    if isinstance(value, list | tuple | dict):
        return any(map(_has_gap, value.values() if isinstance(value, dict) else value))
    return isinstance(value, jinja2.Undefined)


UNKNOWN = object()
"""Stands for a name without a value, where None is a value."""


def known(value: Any) -> Any:
    """A field that is null has no value."""
    return UNKNOWN if value is None else value
