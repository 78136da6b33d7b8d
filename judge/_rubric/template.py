"""A rubric's template, which turns a record's values into messages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jinja2
from jinja2 import nodes

from judge._core import InputError, Message, RecordError
from judge._core.messages import ROLES
from judge._json import Json
from judge._rubric import blocks
from judge._rubric.environment import ENVIRONMENT
from judge._rubric.variables import Variables


class _Block:
    """One block, compiled alone."""

    def __init__(self, body: blocks.Body, given: Json) -> None:
        tree = nodes.Template(body, lineno=1)
        tree.set_environment(ENVIRONMENT)
        variables = Variables.of(tree, [*given, blocks.SAY])
        self.names, self.required = variables.names, variables.required
        self._given = variables.functions | given
        self.loops_over_fields = any(
            getattr(loop.iter, "name", None) in self.names for loop in tree.find_all(nodes.For)
        )
        self._template = ENVIRONMENT.from_string(tree)
        self._fixed: tuple[str, list[Message]] | None = None

    def render(self, values: Json) -> tuple[str, list[Message]]:
        """Its text, and its messages. A block that reads no field is rendered once."""
        if self._fixed is not None:
            return self._fixed
        messages: list[Message] = []

        def say(role: str, caller: Callable[[], str]) -> str:
            if role not in ROLES:
                raise ValueError(f"a message cannot have the role {role!r:.40}")
            messages.append(Message(role, caller()))
            return ""

        try:
            context = self._template.new_context({**values, **self._given, blocks.SAY: say}, shared=True)
            rendered = "".join(self._template.root_render_func(context)), messages
        except Exception as error:  # the user's template meets the user's data: any error is theirs
            raise RecordError(f"the template failed on this record: {error}") from None
        if not self.names:
            self._fixed = rendered
        return rendered


class Template:
    """Turns a record's values into messages."""

    def __init__(self, layers: Sequence[tuple[str, str]], given: Json, exact: bool = False) -> None:
        """
        Args:
            layers: A file's name and its template; then those that extend it, in order.
            given: What it reads besides the record, such as `options`.
            exact: Keeps the line breaks with which a value begins or ends a block.
        """
        bodies: dict[str, blocks.Body] = {}
        self._exact, file = exact, ""
        self._arguments = layers, given, exact
        self.layers: list[str] = []
        """The templates that have a part in the messages."""
        self.filters: set[str] = set()
        """The names of those that the templates use."""
        try:
            for file, text in layers:  # noqa: B007
                tree = ENVIRONMENT.parse(text)
                self.filters |= {used.name for used in tree.find_all(nodes.Filter)}
                own = blocks.blocks_of(tree)
                if blocks.is_one_block(tree):
                    bodies, self.layers = {}, []
                bodies = blocks.extended(bodies, own) if bodies else own
                self.layers.append(text)
            self._blocks = {
                name: _Block(body, given) for name, body in blocks.finished(bodies, exact).items()
            }
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{file}, line {error.lineno}: {error.message}") from None
        parts = self._blocks.values()
        self.names = sorted(set[str]().union(*(part.names for part in parts)))
        self.required = sorted(set[str]().union(*(part.required for part in parts)))
        self.loops_over_fields = any(part.loops_over_fields for part in parts)

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled Jinja cannot be pickled."""
        return Template, self._arguments

    def has(self, block: str) -> bool:
        return block in self._blocks

    def render(self, block: str, values: Json) -> str:
        """One block's text. Raises RecordError."""
        text = self._blocks[block].render(values)[0]
        return text if self._exact else text.strip("\n")

    def messages(self, values: Json) -> list[Message]:
        """The system message unless it is empty, the `message` tags, and the user's. Raises RecordError."""
        messages = []
        if self.has("system") and (system := self.render("system", values)):
            messages.append(Message("system", system))
        if self.has("examples"):
            messages += self._blocks["examples"].render(values)[1]
        if self.has("user"):
            messages.append(Message("user", self.render("user", values)))
        if not messages:
            raise RecordError("the template gives no message for this record")
        return messages
