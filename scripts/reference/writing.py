"""What the pages share: Markdown tables, and the docstrings that stand under a class's attributes."""

import ast
import inspect
import itertools
from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def attribute_docs(kind: type) -> dict[str, str]:
    """Those of the class itself, and not of its bases. Python keeps none of them, so the source is read."""
    [tree] = ast.parse(inspect.getsource(kind)).body
    assert isinstance(tree, ast.ClassDef)
    found = {}
    for node, following in itertools.pairwise([*tree.body, None]):
        if isinstance(node, ast.AnnAssign):
            is_described = isinstance(following, ast.Expr)
            found[ast.unparse(node.target)] = ast.literal_eval(following.value) if is_described else ""
    return found
