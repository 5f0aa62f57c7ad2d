"""A visitor for those who prefer a method per kind of node to `match`."""

from __future__ import annotations

from typing import Generic, TypeVar

from polyana.affine.expr import AffineExpr, as_expr
from polyana.errors import UnsupportedError

T = TypeVar("T")


class AffineExprVisitor(Generic[T]):
    """Computes a value per node, operands first, and once for each distinct node.

    Define `visit_constant`, `visit_dim` and `visit_symbol`, which take the node, and `visit_add`,
    `visit_mul`, `visit_floordiv`, `visit_ceildiv` and `visit_mod`, which also take the values of
    its operands. `visit_variable`, `visit_division`, `visit_binary` and `visit_leaf` stand in for
    the methods of their kinds.

    >>> from polyana.affine.parser import parse_expr
    >>> class Height(AffineExprVisitor):
    ...     def visit_leaf(self, node):
    ...         return 0
    ...     def visit_binary(self, node, lhs, rhs):
    ...         return 1 + max(lhs, rhs)
    >>> Height().visit(parse_expr("(d0 + 1) mod 4"))
    2
    """

    def visit(self, expr: AffineExpr) -> T:
        """The value of the root."""
        return as_expr(expr).fold(self._dispatch, self._dispatch)

    def _dispatch(self, node: AffineExpr, *operands: T) -> T:
        for kind in type(node).__mro__[:-1]:
            name = "leaf" if kind is AffineExpr and not operands else kind.__name__.lower()
            if method := getattr(self, f"visit_{name}", None):
                value: T = method(node, *operands)
                return value
        raise UnsupportedError(f"{type(self).__name__} has no visit_{type(node).__name__.lower()}")
