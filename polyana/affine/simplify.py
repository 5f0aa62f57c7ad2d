"""Simplification by flattening.

Each operand of a division or of a symbolic product is flattened into one sum, inner ones first.
`division` then reduces the division itself, and `cancellation` the sum in which it stands.
"""

from __future__ import annotations

from collections import Counter

from polyana.affine.cancellation import cancel
from polyana.affine.division import Divider
from polyana.affine.expr import (
    AffineExpr,
    Binary,
    CeilDiv,
    Constant,
    Context,
    FloorDiv,
    Mod,
    Mul,
    simplified,
)
from polyana.affine.linear import Linear, as_sum, is_sum
from polyana.affine.products import WIDE, closed, multiply, sum_of, terms_of
from polyana.affine.ranges import Ranges

_LARGE = 1000  # nodes, written out


@simplified.define
def simplify(expr: AffineExpr, context: Context | None = None) -> AffineExpr:
    """An expression with the same values and no more divisions, which this leaves unchanged."""
    divider = Divider(Ranges(context))
    visited: list[AffineExpr] = []
    while expr not in visited:
        visited.append(expr)
        flat = _flatten(expr, divider).to_expr()
        expr = flat if flat._divisions <= expr._divisions else expr
    # The passes may cycle among equally good forms. Pick the same one from any start.
    return min(visited[visited.index(expr) :], key=lambda form: (form._size, form.order))


def _flatten(expr: AffineExpr, divider: Divider) -> Linear:
    nodes = list(expr.walk())
    uses = Counter(x for node in nodes if isinstance(node, Binary) for x in (node.lhs, node.rhs))
    forms: dict[AffineExpr, Linear] = {}
    operands: dict[AffineExpr, tuple[Linear, Linear]] = {}

    def flat(node: AffineExpr) -> Linear:
        if node in forms:
            return forms[node]
        sum_ = as_sum(node, forms)
        terms = [(part, k * c) for atom, c in sum_.terms for part, k in terms_of(forms[atom])]
        # A simplified quotient may no longer match its remainder, so pair them as written.
        ties = (
            _tie(atom, weight, forms[atom], *operands[atom], divider)
            for atom, weight in sum_.terms
            if atom in operands and len(sum_.terms) > 1
        )
        return cancel(sum_of(terms).shifted(sum_.constant), divider, ties)

    for node in nodes:
        if isinstance(node, Constant):
            continue
        if not isinstance(node, Binary):
            forms[node] = divider.settled(node)
        elif not is_sum(node):
            operands[node] = flat(node.lhs), flat(node.rhs)
            forms[node] = cancel(_operation(node, *operands[node], divider), divider)
        elif uses[node] > 1:
            forms[node] = flat(node)
        if uses[node] > 1 and _is_large(forms[node]):
            forms[node] = closed(forms[node])  # as one term, so that its users do not copy the sum
    return flat(expr)


def _is_large(form: Linear) -> bool:
    return len(form.terms) > WIDE or sum(atom._size for atom, _ in form.terms) > _LARGE


def _tie(
    node: AffineExpr, weight: int, form: Linear, lhs: Linear, rhs: Linear, divider: Divider
) -> Linear:
    """The zero that turns `weight * node` from a quotient into a remainder, or back."""
    divisor = 0 if rhs.terms else rhs.constant
    if divisor > 0 and isinstance(node, Mod):
        return lhs.plus(divider.quotient(lhs, rhs), -divisor).minus(form).times(weight)
    if divisor > 0 and isinstance(node, FloorDiv) and weight % divisor == 0:
        return lhs.plus(form, -divisor).minus(divider.remainder(lhs, rhs)).times(weight // divisor)
    return Linear()


def _operation(node: Binary, lhs: Linear, rhs: Linear, divider: Divider) -> Linear:
    if isinstance(node, Mul):
        return multiply(lhs, rhs)
    if not rhs.terms and rhs.constant <= 0:
        # A constant divisor below 1 cannot be built, so keep the divisor as it was written.
        return Linear.atom(type(node)(lhs.to_expr(), node.rhs))
    if isinstance(node, Mod):
        return divider.remainder(lhs, rhs)
    return divider.quotient(lhs, rhs, up=isinstance(node, CeilDiv))
