"""Integers that divide every value of an expression."""

from __future__ import annotations

from math import gcd, lcm

from polyana.affine.expr import (
    Add,
    AffineExpr,
    Binary,
    Constant,
    Mod,
    Mul,
    as_expr,
    known_divisor,
    known_multiple,
)
from polyana.affine.linear import linearize
from polyana.affine.products import WIDE, terms_of
from polyana.affine.simplify import simplify

_MOST_BITS = 2**16  # repeated squaring would otherwise fill the memory


@known_divisor.define
def largest_known_divisor(expr: AffineExpr) -> int:
    """The largest integer that is proved to divide every value; 0 if every value is 0."""
    simple = simplify(expr)
    known = [form.fold(_of_leaf, _of_operation) for form in (expr, simple)]
    if simple.is_pure_affine and simple._divisions <= WIDE:
        # With each remainder written out, `d0 + d0 mod 2` shows as twice something.
        known.append(gcd(*(c for _, c in terms_of(linearize(simple)))))
    return lcm(*known)


@known_multiple.define
def is_multiple(expr: AffineExpr, factor: AffineExpr | int) -> bool:
    """Whether every value is proved a multiple of an integer, or of a positive symbol."""
    factor = as_expr(factor)
    if not isinstance(factor, Constant):
        return simplify(expr % factor) is Constant(0)
    known = largest_known_divisor(expr)
    return known % factor.value == 0 if factor.value else known == 0


def _of_leaf(node: AffineExpr) -> int:
    return abs(node.value) if isinstance(node, Constant) else 1


def _of_operation(node: Binary, lhs: int, rhs: int) -> int:
    match node:
        case Mul():
            return lhs * rhs if (lhs * rhs).bit_length() <= _MOST_BITS else max(lhs, rhs)
        case Add() | Mod():
            return gcd(lhs, rhs)
        case Binary(_, Constant(divisor)) if lhs % divisor == 0:
            return lhs // divisor
    return 1
