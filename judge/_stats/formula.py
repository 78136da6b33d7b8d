"""A metric's formula: arithmetic on named sums. It may come from a run folder, so it is read and never run."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from judge._core import InputError, Metric

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
}
_FUNCTIONS = {"exp", "min", "max"}
_Part = Callable[[Mapping[str, Any]], Any]


def _part(node: ast.expr) -> _Part:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            constant = float(number)
            return lambda sums: constant
        case ast.Name(id=name) if name not in _FUNCTIONS:
            return lambda sums: 1.0 * sums[name]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _applied(np.negative, operand)
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _OPERATORS:
            return _applied(_OPERATORS[type(sign)], left, right)
        case ast.IfExp(test, body, otherwise):
            return _applied(np.where, test, body, otherwise)
        case ast.Call(ast.Name("exp"), [power], []):
            return _applied(np.exp, power)
        case ast.Call(ast.Name("min" | "max" as which), [one, other], []):
            return _applied(np.minimum if which == "min" else np.maximum, one, other)
    raise ValueError(f"`{ast.unparse(node):.60}` is not arithmetic")


def _applied(function: Callable[..., Any], *operands: ast.expr) -> _Part:
    parts = [_part(operand) for operand in operands]
    # All values are floats, since numpy cannot subtract the booleans that a comparison gives.
    return lambda sums: 1.0 * function(*[part(sums) for part in parts])


@lru_cache(maxsize=256)
def compiled(formula: str, numbers: tuple[str, ...]) -> Callable[..., Any]:
    """The formula as a function of one sum, or one array of sums, for each number. Raises ValueError."""
    try:
        tree = ast.parse(formula.strip(), mode="eval").body
        whole = _part(tree)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise ValueError("it is not arithmetic") from None
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - _FUNCTIONS
    if unknown := sorted(used - set(numbers)):
        raise ValueError(f"`{unknown[0]}` is none of {', '.join(numbers)}")
    if not used:
        raise ValueError(f"it uses none of {', '.join(numbers)}")

    def evaluate(*sums: Any) -> Any:
        with np.errstate(all="ignore"):
            return whole(dict(zip(numbers, sums, strict=True)))

    return evaluate


def formula_of(metric: Metric) -> Callable[..., Any]:
    """For a `corpus` metric."""
    try:
        return compiled(metric.formula or "", metric.numbers)
    except ValueError as error:
        raise InputError(f"The formula of `{metric.name}` is damaged: {error}. Restore run.json.") from None


def _is_linear(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _is_linear(left) and _is_linear(right)
        case ast.BinOp(ast.Constant(), ast.Mult(), factor) | ast.BinOp(factor, ast.Mult(), ast.Constant()):
            return _is_linear(factor)
    return isinstance(node, ast.Name)


def ratio_of(metric: Metric) -> tuple[Callable[..., Any], Callable[..., Any]] | None:
    """The two sides of a formula that divides one weighted sum by another, as `tp / max(1, tp + fp)` does."""
    formula_of(metric)  # refuses one that is damaged
    match ast.parse((metric.formula or "").strip(), mode="eval").body:
        case ast.BinOp(above, ast.Div(), ast.Call(ast.Name("max"), [ast.Constant(), below])) | ast.BinOp(
            above, ast.Div(), below
        ) if _is_linear(above) and _is_linear(below):
            return compiled(ast.unparse(above), metric.numbers), compiled(ast.unparse(below), metric.numbers)
    return None
