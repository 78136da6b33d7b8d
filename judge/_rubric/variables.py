"""Which values a template or an expression reads from outside, and which of them it can do without."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from jinja2 import meta, nodes

from judge._json import Json
from judge._rubric.environment import FUNCTIONS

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
