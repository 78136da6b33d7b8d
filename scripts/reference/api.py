"""The names in `judge.__all__`, with their signatures and docstrings."""

import functools
import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from writing import attribute_docs, table

import judge

SECTIONS = {"Args": "Argument", "Attributes": "Attribute", "Raises": "Raises"}


def page() -> Iterator[str]:
    yield "# Python API"
    yield (
        "These names are the whole public interface of `judge`; modules whose names start with an underscore are "
        "private. [Python](../topics/python.md) shows them in use."
    )
    public = {name: getattr(judge, name) for name in judge.__all__ if name != "__version__"}
    for title, wanted in (("Functions", inspect.isfunction), ("Classes", inspect.isclass)):
        chosen = {name: value for name, value in public.items() if wanted(value)}
        yield f"## {title}"
        yield ", ".join(f"[`{name}`](#judge{name.lower()})" for name in chosen)
        for name, value in chosen.items():
            yield f"### judge.{name}"
            yield from _class(name, value) if inspect.isclass(value) else _callable(f"judge.{name}", value)


def _class(name: str, kind: type) -> Iterator[str]:
    doc = inspect.getdoc(kind) or ""
    if hasattr(kind.__init__, "__signature__"):  # its options are declared, and documented there
        doc += f"\n\n{kind.__init__.__doc__}"
    if "Args:" in doc and not getattr(kind, "_is_protocol", False):
        yield _signature(f"judge.{name}", kind)
    if issubclass(kind, Exception):
        yield f"A kind of {' and of '.join(f'`{base.__name__}`' for base in kind.__bases__)}."
    yield from _docstring(doc)
    if described := [
        [f"`{key}`", text] for key, text in attribute_docs(kind).items() if text and key[0] != "_"
    ]:
        yield table(["Attribute", "Meaning"], described)
    for key, member in vars(kind).items():
        if key.startswith("_") and not (key == "__call__" and member.__doc__):
            continue
        if isinstance(member, property | functools.cached_property):
            yield f"#### {name}.{key}"
            yield from _docstring(inspect.getdoc(member) or "")
        elif inspect.isfunction(member) or isinstance(member, classmethod):
            yield f"#### Calling {name}" if key == "__call__" else f"#### {name}.{key}"
            yield from _callable("ask" if key == "__call__" else key, getattr(kind, key))


def _callable(name: str, function: Any) -> Iterator[str]:
    yield _signature(f"await {name}" if inspect.iscoroutinefunction(function) else name, function)
    yield from _docstring(inspect.getdoc(function) or "")


def _signature(name: str, function: Any) -> str:
    """Without annotations, which name private aliases. The docstring says what each argument takes."""
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    call = name + str(inspect.Signature([p for p in parameters if p.name != "self"]))
    call = re.sub(r"<class '(\w+)'>", r"\1", call)
    return f"```text\n{textwrap.fill(call, 100, subsequent_indent='    ')}\n```"


def _docstring(doc: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\n(?=\S)|(?<=\S)\n\n(?= {4})", doc):
        title, _, body = paragraph.partition(":\n")
        if title in SECTIONS:
            entries = re.findall(r"^(\S+): (.*(?:\n +.*)*)", textwrap.dedent(body), re.MULTILINE)
            yield table([SECTIONS[title], "Meaning"], ([f"`{key}`", text] for key, text in entries))
        elif paragraph.startswith("    "):
            yield f"```text\n{textwrap.dedent(paragraph)}\n```"
        else:
            yield f"{title} {textwrap.dedent(body).strip()}" if title == "Returns" else paragraph
