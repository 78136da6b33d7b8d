"""The structure of a template: its blocks, its `message` tags, and what it takes from the one it extends."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from jinja2 import TemplateSyntaxError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from judge._core import suggest
from judge._core.messages import ROLES

BLOCKS = ("system", "examples", "user", "brief")
"""`examples` holds `message` tags, and is sent between the first and the last."""
SAY = "_message"
"""The function that a `message` tag calls, with its role and its body."""

Body = list[nodes.Node]
_DEFINITIONS = (nodes.Assign, nodes.AssignBlock, nodes.Macro)
_OUT_OF_ORDER = (
    "messages are sent between the blocks `system` and `user`. Move this one there, or write every turn as a "
    "message, in any order."
)


class MessageTag(Extension):
    """`{% message "assistant" %}...{% endmessage %}`. A turn is a call, so no record's text can start one."""

    tags = {"message"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        if parser.stream.current.type == "block_end":
            parser.fail("a message needs a role, as in `{% message user %}`.", line)
        role = parser.parse_expression()
        if isinstance(role, nodes.Name) and difflib.get_close_matches(role.name, ROLES, cutoff=0.85):
            role = nodes.Const(role.name)  # a role without its quotes, perhaps misspelt, and no variable
        if isinstance(role, nodes.Const) and role.value not in ROLES:
            parser.fail(
                f"a message cannot have the role `{role.value}`. {suggest(str(role.value), ROLES)}", line
            )
        body = parser.parse_statements(("name:endmessage",), drop_needle=True)
        call = nodes.Call(nodes.Name(SAY, "load"), [role], [], None, None)
        return nodes.CallBlock(call, [], [], body).set_lineno(line)


def _walk(body: Iterable[nodes.Node]) -> Iterator[nodes.Node]:
    for node in body:
        yield node
        yield from _walk(node.iter_child_nodes())


def _is_message(node: nodes.Node) -> bool:
    return isinstance(node, nodes.CallBlock) and getattr(node.call.node, "name", None) == SAY


def _is_super(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Call) and getattr(node.node, "name", None) == "super"


def _has_messages(body: Body) -> bool:
    return any(map(_is_message, _walk(body)))


def _is_blank(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Output) and all(
        isinstance(part, nodes.TemplateData) and not part.data.strip() for part in node.nodes
    )


def _only_defines(node: nodes.Node) -> bool:
    """True for a `set` or a macro, and for an `if` or a loop that holds nothing else."""
    if isinstance(node, nodes.If | nodes.For):
        inner = [*node.body, *getattr(node, "elif_", ()), *node.else_]
        return all(_only_defines(each) or _is_blank(each) for each in inner)
    return isinstance(node, _DEFINITIONS)


def _line_of(node: nodes.Node) -> int:
    """Where its text begins, past any blank lines."""
    first = node.nodes[0] if isinstance(node, nodes.Output) else None
    text = first.data if isinstance(first, nodes.TemplateData) else ""
    return node.lineno + text.removesuffix(text.lstrip()).count("\n")


def blocks_of(tree: nodes.Template) -> dict[str, Body]:
    """Each top-level block, after the definitions above it. A template without blocks is one block."""
    for node in _walk(tree.body):
        if isinstance(node, nodes.Include | nodes.Extends | nodes.Import | nodes.FromImport):
            problem = (
                'a rubric cannot load other templates. To build on one, set `extends = "NAME"` at the top.'
            )
            raise TemplateSyntaxError(problem, node.lineno)
    if is_one_block(tree):
        return {"examples" if _has_messages(tree.body) else "user": tree.body}
    blocks: dict[str, Body] = {}
    definitions: Body = []
    turns: Body = []
    for node in tree.body:
        if isinstance(node, nodes.Block):
            if node.name in blocks:
                raise TemplateSyntaxError(
                    f"there are two blocks called `{node.name}`. Keep one.", node.lineno
                )
            if node.name == "system" and turns:
                raise TemplateSyntaxError(_OUT_OF_ORDER, turns[0].lineno)
            blocks[node.name] = [*definitions, *node.body] or [nodes.Output([], lineno=node.lineno)]
        elif _only_defines(node):
            definitions += _transformed(_Silent(), [node])
        elif _has_messages([node]):
            if "user" in blocks:
                raise TemplateSyntaxError(_OUT_OF_ORDER, node.lineno)
            turns.append(node)
        elif not _is_blank(node):
            problem = "text outside the blocks would not be sent. Move it into `{% block user %}`."
            raise TemplateSyntaxError(problem, _line_of(node))
    if turns and "examples" in blocks:
        raise TemplateSyntaxError("move this message into `{% block examples %}`.", turns[0].lineno)
    return blocks | {"examples": [*definitions, *turns]} if turns else blocks


def is_one_block(tree: nodes.Template) -> bool:
    """True for a prompt that is written out plainly, perhaps with some passages named for others to override."""
    if any(block.name in BLOCKS for block in tree.find_all(nodes.Block)):
        return False
    return not all(
        isinstance(node, nodes.Block) or _only_defines(node) or _is_blank(node) for node in tree.body
    )


class _Super(NodeTransformer):
    """Puts the overridden body in the place of `{{ super() }}`."""

    def __init__(self, name: str, inherited: Mapping[str, Body]) -> None:
        self._overridden, self._inherited = inherited.get(name, []), inherited

    def visit_Block(self, node: nodes.Block) -> nodes.Block:
        node.body = _transformed(_Super(node.name, self._inherited), node.body)
        return node

    def visit_Output(self, node: nodes.Output) -> Body:
        body: Body = []
        for part in node.nodes:
            body += self._overridden if _is_super(part) else [nodes.Output([part], lineno=part.lineno)]
        return body


class _Silent(NodeTransformer):
    """Takes the blank lines out of an `if` or a loop that only defines names."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        if isinstance(node, _DEFINITIONS):
            return node
        return None if _is_blank(node) else self.generic_visit(node)


class _Inline(NodeTransformer):
    """Puts each inner block's body in its place."""

    def visit_Block(self, node: nodes.Block) -> Body:
        return _transformed(self, node.body)


def _transformed(transformer: NodeTransformer, body: Body) -> Body:
    return [new for node in body for new in transformer.visit_list(node)]


def extended(inherited: dict[str, Body], own: dict[str, Body]) -> dict[str, Body]:
    """The inherited blocks, with each of the same name overridden, however deep it lies."""
    blocks = {name: body for name, body in inherited.items() if name != "brief" or own.keys() <= {"brief"}}
    inner = [node for body in blocks.values() for node in _walk(body) if isinstance(node, nodes.Block)]
    before = {node.name: node.body for node in inner} | inherited
    for name, body in own.items():
        if name not in BLOCKS and name not in before:
            raise _unexpected(name, body, list(dict.fromkeys([*BLOCKS, *before])))
        body = _transformed(_Super(name, before), body)
        if name in BLOCKS:
            blocks[name] = body
            continue
        for node in inner:
            if node.name == name:
                node.body = body
    return blocks


def _unexpected(name: str, body: Body, known: Sequence[str]) -> TemplateSyntaxError:
    return TemplateSyntaxError(f"unexpected block `{name}`. {suggest(name, known)}", body[-1].lineno)


def finished(blocks: dict[str, Body], exact: bool) -> dict[str, Body]:
    """Checked blocks, ready to compile. With `exact`, each loses the line breaks that begin and end it."""
    for name, body in blocks.items():
        if name not in BLOCKS:
            raise _unexpected(name, body, BLOCKS)
    if "user" not in blocks and not _has_messages(blocks.get("examples", [])):
        raise TemplateSyntaxError("add a `{% block user %}` that shows the record.", 1)
    blocks = {name: _transformed(_Inline(), body) for name, body in blocks.items()}
    for name, body in blocks.items():
        for node in _walk(body):
            if _is_super(node):
                problem = "write `{{ super() }}` by itself, in a block of a rubric that `extends` another."
                raise TemplateSyntaxError(problem, node.lineno)
            if isinstance(node, nodes.CallBlock) and _is_message(node):
                if name != "examples" or _has_messages(node.body):
                    problem = (
                        "a message cannot stand inside another. Move it out, or into `{% block examples %}`."
                    )
                    raise TemplateSyntaxError(problem, node.lineno)
                _trim(node.body)
        if name == "examples":
            _refuse_loose_text(body)
        elif exact:
            _trim(body)
    return blocks


def _refuse_loose_text(body: Iterable[nodes.Node]) -> None:
    for node in body:
        if isinstance(node, nodes.Output) and not _is_blank(node):
            problem = 'text outside the messages would not be sent. Put it in `{% message "user" %}`.'
            raise TemplateSyntaxError(problem, _line_of(node))
        if not isinstance(node, _DEFINITIONS) and not _is_message(node):
            _refuse_loose_text(node.iter_child_nodes())


def _trim(body: Body) -> None:
    """Strips the template's own line breaks from both ends, and none that a value brings."""
    shown = [node for node in body if not isinstance(node, _DEFINITIONS)]
    parts = [part for node in shown for part in (node.nodes if isinstance(node, nodes.Output) else [node])]
    for ends, strip in ((parts, str.lstrip), (parts[::-1], str.rstrip)):
        for part in ends:
            if not isinstance(part, nodes.TemplateData):
                break
            part.data = strip(part.data, "\n")
            if part.data:
                break
