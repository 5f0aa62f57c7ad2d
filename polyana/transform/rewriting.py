"""Small changes to the IR that code generation needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from polyana.affine.expr import FloorDiv
from polyana.affine.linear import Linear, division_of
from polyana.analysis.formulas import expr_of
from polyana.ir.expressions import (
    COMPARISONS,
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    Ref,
    op,
    subexpressions,
)
from polyana.ir.nodes import Body, If, Loop, Node, nodes_in, written_arrays
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_refs, rewrite_values
from polyana.ir.uses import arrays_in
from polyana.isl.ast import Term

_LINEAR = ("+", "-", "*", "neg")
_TIDY = (*_LINEAR, "floordiv", "ceildiv", "min", "max")


def from_term(term: Term, iterators: Mapping[str, Expr], parameters: Sequence[str]) -> Expr:
    if isinstance(term, int):
        return Literal(term)
    if isinstance(term, str):
        return iterators[term] if term in iterators else Parameter(parameters[int(term[1:])])
    return Op(term[0], tuple(from_term(x, iterators, parameters) for x in term[1:]))


def _is_plain(expr: Expr, operators: Sequence[str]) -> bool:
    return all(
        x.name in operators if isinstance(x, Op) else isinstance(x, Index | Parameter | Literal)
        for x in subexpressions(expr)
    )


def tidy(expr: Expr, scope: Scope) -> Expr:
    """Index arithmetic with like terms collected, and with no minus signs in comparisons."""

    def collect(part: Expr) -> Expr:
        if not isinstance(part, Op):
            return part
        if part.name in COMPARISONS and all(_is_plain(x, _LINEAR) for x in part.operands):
            signed = any(isinstance(x, Op) and x.name == "neg" for x in subexpressions(part))
            if signed and (form := scope.form(Op("-", part.operands))) is not None:
                return op(part.name, *(expr_of(side, scope) for side in form.balanced()))
        match part:
            case Op("+" | "-" as sign, (first, Op("neg", (second,)))):
                part = op("-" if sign == "+" else "+", first, second)
        plain = _is_plain(part, _LINEAR) or all(isinstance(x, Literal) for x in part.operands)
        return expr_of(form, scope) if plain and (form := scope.form(part)) is not None else part

    return rewrite_values(expr, collect)


def tidy_bound(expr: Expr, scope: Scope) -> Expr:
    """A bound as one min or max of sums, where it is one."""
    if _is_plain(expr, _TIDY):
        has_max = any(isinstance(x, Op) and x.name == "max" for x in subexpressions(expr))
        for kind in ("max", "min") if has_max else ("min", "max"):
            if forms := scope.extremes(expr, kind):
                parts = tuple(
                    expr_of(_upright(x), scope) if x.terms else Literal(x.constant) for x in forms
                )
                return Op(kind, parts) if len(parts) > 1 else parts[0]
    return tidy(expr, scope)


def _upright(form: Linear) -> Linear:
    """The form with `-((x + d - 1) // d)` in place of each `-x // d`."""
    for atom, factor in form.terms:
        if isinstance(atom, FloorDiv):
            numerator, divisor = division_of(atom)
            if all(c < 0 for _, c in numerator.terms):
                opposite = numerator.times(-1).ceildiv(divisor)
                form = form.plus(Linear.atom(atom).plus(opposite), -factor)
    return form


def at_indices(expr: Expr, values: Mapping[str, Expr]) -> Expr:
    """The expression with values in place of indices."""
    return rewrite_values(expr, lambda x: values.get(x.name, x) if isinstance(x, Index) else x)


def with_indices(body: Body, values: Mapping[str, Expr], scope: Scope, typed: bool) -> Body:
    """Replace indices, all at once, by expressions over those of `scope`."""
    values = {name: value for name, value in values.items() if value != Index(name)}
    if not values:
        return body
    inner = [node.index for node in nodes_in(body) if isinstance(node, Loop)]
    scope = Scope((*scope.indices, *inner), scope.parameters)

    def change(expr: Expr) -> Expr:
        value = values.get(expr.name, expr) if isinstance(expr, Index) else expr
        wide = typed and value is not expr and isinstance(value, Literal)
        # Typed as the index was, so that a product does not start to wrap at 32 bits.
        return replace(value, dtype="int64") if wide and isinstance(value, Literal) else value

    def tidy_cell(ref: Ref) -> Ref:
        subscripts = [Literal(x.value) if isinstance(x, Literal) else x for x in ref.subscripts]
        return Ref(ref.array, tuple(tidy(x, scope) for x in subscripts))

    return rewrite_refs(rewrite_values(body, change), tidy_cell)


def joined(nodes: Sequence[Node]) -> Body:
    """Neighbours under one test, or under a test and its opposite, share an `If`."""
    body: list[Node] = []
    for node in nodes:
        if body and (both := _under_one_test(body[-1], node)):
            body[-1] = both
        else:
            body.append(node)
    return tuple(body)


def _under_one_test(first: Node, second: Node) -> If | None:
    if not isinstance(first, If) or not isinstance(second, If) or second.orelse:
        return None
    if second.condition == first.condition and not first.orelse:
        both = replace(first, body=joined(first.body + second.body))
    elif second.condition == op("not", first.condition):
        both = replace(first, orelse=joined(first.orelse + second.body))
    else:
        return None
    steady = arrays_in(both.condition).isdisjoint(written_arrays(both.body + both.orelse))
    return both if steady else None
