"""A sandboxed, strict Jinja template in which a record's text stays text."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from judge._core import InputError, RecordError, as_list, as_text, suggest
from judge._json import Json

BLOCKS = ("system", "user", "brief")


class _Missing(jinja2.StrictUndefined):
    """A field without a value: false in a test, and an error anywhere else."""

    __slots__ = ()
    __repr__ = jinja2.StrictUndefined._fail_with_undefined_error

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


def _show(value: Any) -> str:
    """A value as the judge reads it: text as typed, a list one item a line, anything else as JSON."""
    if isinstance(value, str | jinja2.Undefined):
        return str(value)
    if isinstance(value, list | tuple):
        items = [_show(item) for item in as_list(list(value))]
        return items[0] if len(items) == 1 else "\n".join(f"- {item}" for item in items)
    if callable(value):
        raise jinja2.UndefinedError(f"`{getattr(value, '__name__', 'this')}` is not a value of the record")
    return _to_json(value) if isinstance(value, dict) else as_text(value)


def _to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=_show)


def _section(value: Any, tag: str) -> str:
    """Text between tags that it cannot close: if it mentions the tag, the tag takes the text's own hash."""
    text = _show(value)
    if "<" in text and tag.lower() in text.lower():
        tag += "-" + hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16]
    return f"<{tag}>\n{text}\n</{tag}>"


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Keys come before methods, so that `{{ r.items }}` is the record's value."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


_ENVIRONMENT = _Environment(undefined=_Missing, finalize=_show, trim_blocks=True, lstrip_blocks=True)
_ENVIRONMENT.filters.update(section=_section, listed=as_list, tojson=_to_json)
del _ENVIRONMENT.filters["random"]  # a prompt must be the same on every run
_FUNCTIONS = {name: _ENVIRONMENT.globals[name] for name in ("range", "dict", "namespace")}
_ENVIRONMENT.globals.clear()  # else a missing field named `range` would print the function


def _tested(node: nodes.Node) -> Iterator[str]:
    """The names that a condition tests for presence."""
    if isinstance(node, nodes.Name):
        yield node.name
    elif isinstance(node, nodes.Not | nodes.And | nodes.Or):
        for child in node.iter_child_nodes():
            yield from _tested(child)
    elif isinstance(node, nodes.Test) and node.name in ("defined", "undefined"):
        yield from _tested(node.node)


def _optional(tree: nodes.Template) -> set[str]:
    tests: list[nodes.Node] = [branch.test for branch in tree.find_all(nodes.If)]
    tests += [choice.test for choice in tree.find_all(nodes.CondExpr)]
    tests += [f.node for f in tree.find_all(nodes.Filter) if f.name in ("default", "d") and f.node]
    tests += [either.left for either in tree.find_all(nodes.Or)]
    return {name for test in tests for name in _tested(test)}


class _Part:
    """One block, compiled alone. A block that reads no field is rendered once."""

    def __init__(self, body: list[nodes.Node], options: Json) -> None:
        tree = nodes.Template(body, lineno=1)
        tree.set_environment(_ENVIRONMENT)
        called = {call.node.name for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)}
        self._given: Json = {name: _FUNCTIONS[name] for name in called & _FUNCTIONS.keys()}
        self._given["options"] = options
        self.names = meta.find_undeclared_variables(tree) - self._given.keys()
        self.optional = _optional(tree) & self.names
        self._template = _ENVIRONMENT.from_string(tree)
        self._fixed: str | None = None

    def render(self, values: Json) -> str:
        if self._fixed is not None:
            return self._fixed
        context = self._template.new_context(values | self._given, shared=True)
        text = "".join(self._template.root_render_func(context)).strip("\n")
        if not self.names:
            self._fixed = text
        return text


class Template:
    """The `system`, `user` and `brief` blocks of a rubric. Without blocks, all of it is `user`."""

    def __init__(self, text: str, name: str, options: Json) -> None:
        try:
            tree = _ENVIRONMENT.parse(text)
            self._parts = {key: _Part(body, options) for key, body in _blocks(tree).items()}
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{name}, line {error.lineno}: {error.message}") from None
        parts = self._parts.values()
        self.names = sorted(set[str]().union(*(part.names for part in parts)))
        self.required = sorted(set[str]().union(*(part.names - part.optional for part in parts)))

    def has(self, block: str) -> bool:
        return block in self._parts

    def render(self, block: str, values: Json) -> str:
        part = self._parts.get(block)
        try:
            return part.render(values) if part else ""
        except Exception as error:  # the user's template meets the user's data: any error is theirs
            raise RecordError(f"the template failed on this record: {error}") from None


def _blocks(tree: nodes.Template) -> dict[str, list[nodes.Node]]:
    for loading in tree.find_all((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):
        problem = 'a rubric cannot load other templates. To build on one, set `extends = "NAME"` at the top.'
        raise jinja2.TemplateSyntaxError(problem, loading.lineno)
    if tree.find(nodes.Block) is None:
        return {"user": tree.body}
    blocks: dict[str, list[nodes.Node]] = {}
    shared: list[nodes.Node] = []
    for node in tree.body:
        if isinstance(node, nodes.Block):
            if node.name not in BLOCKS or node.name in blocks:
                advice = "Keep one." if node.name in blocks else suggest(node.name, BLOCKS)
                raise jinja2.TemplateSyntaxError(f"unexpected block `{node.name}`. {advice}", node.lineno)
            blocks[node.name] = [*shared, *node.body]
        elif isinstance(node, nodes.Assign | nodes.AssignBlock | nodes.Macro):
            shared.append(node)
        elif not all(isinstance(n, nodes.TemplateData) and n.data.isspace() for n in node.iter_child_nodes()):
            problem = "text outside the blocks would not be sent. Move it into `{% block user %}`."
            raise jinja2.TemplateSyntaxError(problem, node.lineno)
    if "user" not in blocks:
        raise jinja2.TemplateSyntaxError(
            "add a `{% block user %}` that shows the record.", tree.body[-1].lineno
        )
    return blocks
