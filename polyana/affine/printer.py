"""Expressions as MLIR's text, which parses back to the same tree."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.affine.expr import Add, AffineExpr, Binary, Constant, Dim, Mul, Symbol


def print_expr(expr: AffineExpr, dims: Sequence[str] = (), symbols: Sequence[str] = ()) -> str:
    """The text of `expr`, with the given names in place of `d0` and `s0`."""
    text: list[str] = []
    stack: list[AffineExpr | str] = [expr]
    while stack:
        match item := stack.pop():
            case str():
                text.append(item)
            case Constant(value):
                text.append(str(value))
            case Dim(position):
                text.append(dims[position] if position < len(dims) else f"d{position}")
            case Symbol(position):
                text.append(symbols[position] if position < len(symbols) else f"s{position}")
            case Binary():
                stack += reversed(_parts(item))
    return "".join(text)


def _parts(node: Binary) -> list[AffineExpr | str]:
    match node:
        case Add(lhs, Constant(value) | Mul(_, Constant(value)) as rhs) if value < 0:
            return [lhs, " - ", *_grouped(-rhs, Add)]
        case Add(lhs, rhs):
            return [lhs, " + ", *_grouped(rhs, Add)]
        case Mul(lhs, Constant(-1)):
            return ["-", *_grouped(lhs, Binary)]
    return [*_grouped(node.lhs, Binary), f" {node.keyword} ", *_grouped(node.rhs, Binary)]


def _grouped(node: AffineExpr, kind: type[Binary]) -> list[AffineExpr | str]:
    return ["(", node, ")"] if isinstance(node, kind) else [node]
