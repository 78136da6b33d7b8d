"""A rubric's template: which of a record's values it reads, and how it turns them into messages."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
from jinja2 import meta, nodes

from judge._core import InputError, Message, RecordError
from judge._core.messages import ROLES
from judge._json import Json
from judge._rubric import blocks
from judge._rubric.filters import ENVIRONMENT, FUNCTIONS

_Scope = dict[str, bool]
"""The names that the template has set so far: True on every path, and False on only some."""


@dataclass(frozen=True)
class Variables:
    names: set[str]
    """Those that it may read before it has set them."""
    required: set[str]
    """Those of `names` that it neither tests for presence nor sets on some path."""
    functions: Json
    """The built-in functions that it calls. Any other use of such a name means a field."""

    @classmethod
    def of(cls, tree: nodes.Template, given: Iterable[str] = ()) -> Variables:
        """`given` names what is always there, and so is no field."""
        called = {call.node.name for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)}
        functions = {name: FUNCTIONS[name] for name in called & FUNCTIONS.keys()}
        # Jinja's own answer knows `loop` and `caller`, but includes every name that is set inside an `if`.
        undeclared = meta.find_undeclared_variables(tree) - {*functions, *given}
        reads = _Reads(tree)
        return cls(undeclared & reads.maybe_unset, (undeclared & reads.unset) - _optional(tree), functions)


class _Reads:
    """Follows a template in the order in which it runs, and notes the names that it reads before it sets them."""

    def __init__(self, tree: nodes.Template) -> None:
        self.unset: set[str] = set()
        self.maybe_unset: set[str] = set()
        self._assigned = {
            name.name
            for statement in tree.find_all((nodes.Assign, nodes.AssignBlock))
            for name in statement.find_all(nodes.Name)
            if name.ctx == "store"
        }
        self._follow(tree.body, {})

    def _follow(self, steps: Iterable[nodes.Node | None], scope: _Scope) -> _Scope:
        """Adds what the steps set to the scope, and returns it. A loop, macro or `with` works on a copy."""
        for node in steps:
            match node:
                case nodes.Name(ctx="store" | "param"):
                    scope[node.name] = True
                case nodes.Name() | nodes.NSRef():
                    if not scope.get(node.name):
                        self.maybe_unset.add(node.name)
                    if node.name not in scope:
                        self.unset.add(node.name)
                case nodes.Tuple():
                    self._follow(node.items, scope)
                case nodes.If():
                    self._follow_branches(node, scope)
                case nodes.Assign():
                    self._follow([node.node, node.target], scope)
                case nodes.AssignBlock():
                    self._follow([*node.body, node.filter], dict(scope))
                    self._follow([node.target], scope)
                case nodes.For():
                    self._follow([node.iter, *node.else_], dict(scope))
                    self._follow([node.target, node.test, *node.body], dict(scope))
                case nodes.With():
                    self._follow([*node.values, *node.targets, *node.body], dict(scope))
                case nodes.Macro():  # it runs when it is called, and by then more may have been set
                    scope[node.name] = True
                    later = dict.fromkeys(self._assigned, False)
                    self._follow([*node.args, *node.defaults, *node.body], later | scope)
                case nodes.Node():
                    self._follow(node.iter_child_nodes(), dict(scope))
        return scope

    def _follow_branches(self, node: nodes.If, scope: _Scope) -> None:
        branches = [[branch.test, *branch.body] for branch in (node, *node.elif_)] + [node.else_]
        ends = [self._follow(branch, dict(scope)) for branch in branches]
        scope |= {name: all(end.get(name) for end in ends) for name in set[str]().union(*ends)}


def _optional(tree: nodes.Template) -> set[str]:
    tests: list[nodes.Node] = [branch.test for branch in tree.find_all(nodes.If)]
    tests += [choice.test for choice in tree.find_all(nodes.CondExpr)]
    tests += [f.node for f in tree.find_all(nodes.Filter) if f.name in ("default", "d") and f.node]
    tests += [either.left for either in tree.find_all(nodes.Or)]
    return {name for test in tests for name in _tested(test)}


def _tested(node: nodes.Node) -> Iterator[str]:
    """The names that a condition tests for presence."""
    if isinstance(node, nodes.Name):
        yield node.name
    elif isinstance(node, nodes.Not | nodes.And | nodes.Or):
        for child in node.iter_child_nodes():
            yield from _tested(child)
    elif isinstance(node, nodes.Test) and node.name in ("defined", "undefined"):
        yield from _tested(node.node)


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
