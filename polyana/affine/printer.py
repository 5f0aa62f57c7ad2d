"""Expressions as MLIR's text, which parses back to the same tree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from polyana.affine.expr import (
    Add,
    AffineExpr,
    Binary,
    Constant,
    Dim,
    Mul,
    Symbol,
    full_text,
    short_text,
)
from polyana.budget import check_limit

_SHOWN = 2000  # names, numbers and operators in a repr


@full_text.define
def print_expr(expr: AffineExpr, dims: Sequence[str] = (), symbols: Sequence[str] = ()) -> str:
    """The text of `expr`, with the given names in place of `d0` and `s0`."""
    check_written_size(expr)
    return "".join(_tokens(expr, dims, symbols))


@short_text.define
def abbreviate(expr: AffineExpr) -> str:
    """The text, cut short if it is long, so that showing a value is always quick."""
    tokens = _tokens(expr, (), ())
    return "".join(islice(tokens, _SHOWN)) + (" ..." if next(tokens, None) else "")


def check_written_size(expr: AffineExpr) -> None:
    """Text cannot share parts, so a small expression can have an enormous one."""
    check_limit("expression_nodes", expr._size, "the size of this expression when written out")


def _tokens(expr: AffineExpr, dims: Sequence[str], symbols: Sequence[str]) -> Iterator[str]:
    stack: list[AffineExpr | str] = [expr]
    while stack:
        match item := stack.pop():
            case str():
                yield item
            case Constant(value):
                yield _digits(value)
            case Dim(position):
                yield dims[position] if position < len(dims) else f"d{position}"
            case Symbol(position):
                yield symbols[position] if position < len(symbols) else f"s{position}"
            case Binary():
                stack += reversed(_parts(item))


def _digits(value: int) -> str:
    try:
        return str(value)
    except ValueError:  # Python limits the length of decimal text, but not of hexadecimal
        return hex(value)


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
