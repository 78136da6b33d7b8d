"""The Jinja of templates and expressions: sandboxed, strict, and the same on every run."""

from __future__ import annotations

from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from judge._rubric import blocks
from judge._rubric.filters import FILTERS, show


class _Missing(jinja2.StrictUndefined):
    """A field without a value: false in a test, and an error anywhere else."""

    __slots__ = ()
    __repr__ = jinja2.StrictUndefined._fail_with_undefined_error

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Keys come before methods, so that `{{ r.items }}` is the record's value."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


ENVIRONMENT = _Environment(
    undefined=_Missing, finalize=show, trim_blocks=True, lstrip_blocks=True, extensions=[blocks.MessageTag]
)
ENVIRONMENT.filters.update(FILTERS)
del ENVIRONMENT.filters["random"]  # a prompt must be the same on every run
FUNCTIONS = {name: ENVIRONMENT.globals[name] for name in ("range", "dict", "namespace")}
ENVIRONMENT.globals.clear()  # else a missing field named `range` would print the function
