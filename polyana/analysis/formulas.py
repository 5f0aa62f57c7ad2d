"""Trip counts as formulas, and as text for the command, which has no time to load sympy."""

from __future__ import annotations

from typing import Any

from polyana.affine.expr import AffineExpr, Dim, FloorDiv, Symbol
from polyana.affine.linear import Linear, as_sum
from polyana.analysis.loops import merged_bounds
from polyana.analysis.model import LoopModel, Model
from polyana.analysis.trip_counts import single_form, steps_of, trip_count_of, trip_facts
from polyana.constraints.region import Region
from polyana.ir.expressions import (
    DIVISIONS,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    op,
    show,
    subexpressions,
)
from polyana.ir.nodes import step_of
from polyana.ir.piecewise import Piecewise, Scope
from polyana.ir.traversal import rewrite_values

_POLYNOMIAL = ("+", "-", "*", "neg")
_SYMBOLIC = (*_POLYNOMIAL, "min", "max", "floordiv", "ceildiv", "mod", "truncdiv", "rem", "abs")


def trip_formula(model: Model, loop: LoopModel) -> Expr | None:
    """The trip count over parameters and outer indices; None when it depends on data."""
    constant = trip_facts(model, loop).constant
    if constant is not None:
        return Literal(constant)
    scope = loop.scope
    trips = scope.value(trip_count_of(loop.node))
    found = trips and single_form(trips, model.context)
    if found:
        form, clamped = found
        return op("max", 0, expr_of(form, scope)) if clamped else expr_of(form, scope)
    steps = rewrite_values(steps_of(loop.node), lambda expr: _tidy(expr, scope, model.context))
    if _is_symbolic(steps):
        return op("max", 0, steps)
    return None if trips is None else _by_cases(trips, scope)


def step_formula(loop: LoopModel) -> Any:
    """The step as an integer or in sympy; None when it depends on data."""
    if loop.node.scale is None:
        return loop.node.step
    step = rewrite_values(step_of(loop.node), lambda expr: _tidy(expr, loop.scope, loop.reach))
    return as_sympy(step) if _is_symbolic(step) else None


def _tidy(expr: Expr, scope: Scope, context: Region) -> Expr:
    match expr:
        case Cast("int32" | "int64", operand) if _is_symbolic(operand):
            return operand
        case Op("-", (operand, Literal(0))) | Op("ceildiv", (operand, Literal(1))):
            return operand
        case Op(name) if name in _POLYNOMIAL and (form := scope.form(expr)) is not None:
            return expr_of(form, scope)
        case Op("min" | "max" as name, operands):
            written = {form: x for x in operands if (form := scope.form(x)) is not None}
            if len(written) == len(operands):
                kept = merged_bounds([*written], 1 if name == "max" else -1, scope, context)
                return op(name, *map(written.__getitem__, kept)) if kept[1:] else written[kept[0]]
    return expr


def _is_symbolic(expr: Expr) -> bool:
    match expr:
        case Literal(int()) | Index() | Parameter():
            return True
        case Op(name, (_, Literal(0))) if name in DIVISIONS:
            return False
        case Op(name, operands):
            return name in _SYMBOLIC and all(map(_is_symbolic, operands))
    return False


def _by_cases(value: Piecewise, scope: Scope) -> Expr:
    """Halves of the cases as a sum, so that depth stays small: exactly one case holds."""
    if len(value) > 1:
        half = len(value) // 2
        return op("+", _by_cases(value[:half], scope), _by_cases(value[half:], scope))
    when, form = value[0]
    tests = [op(">=", expr_of(test, scope), 0) for test in when]
    return op("select", Op("and", tuple(tests)), expr_of(form, scope), 0)


def expr_of(form: Linear, scope: Scope) -> Expr:
    """A form as an IR expression over the scope's names, positive terms first."""

    def leaf(atom: AffineExpr) -> Expr:
        match atom:
            case Dim(position):
                return Index(scope.indices[position])
            case Symbol(position):
                return Parameter(scope.parameters[position])
        assert isinstance(atom, FloorDiv)
        return op("floordiv", *(expr_of(as_sum(x), scope) for x in (atom.lhs, atom.rhs)))

    terms = [(leaf(a) if abs(c) == 1 else op("*", abs(c), leaf(a)), c > 0) for a, c in form.terms]
    terms.sort(key=lambda term: not term[1])
    if form.constant or not terms:
        leads = form.constant >= 0 and not (terms and terms[0][1])
        terms.insert(0 if leads else len(terms), (Literal(abs(form.constant)), form.constant >= 0))
    (total, positive), *rest = terms
    total = total if positive else op("neg", total)
    for term, positive in rest:
        total = op("+" if positive else "-", total, term)
    return total


def as_text(expr: Expr) -> str:
    """A result of `trip_formula` in sympy's spelling."""

    def respell(part: Expr) -> Expr:
        match part:
            case Op("min" | "max" | "abs" as name, operands):
                return Op(name.title(), operands)
            case Op("floordiv" | "ceildiv" as name, operands):
                return op("floor" if name == "floordiv" else "ceiling", Op("/", operands))
        return part

    names = {part.name for part in subexpressions(expr) if isinstance(part, Op)}
    if names.isdisjoint(("mod", "truncdiv", "rem", "select")):
        return show(rewrite_values(expr, respell))
    return str(as_sympy(expr))


def as_sympy(expr: Expr) -> Any:
    """A result of `trip_formula` in sympy."""
    import sympy

    from polyana.affine.formulas import OPERATIONS, symbol, whole

    def convert(part: Expr) -> Any:
        match part:
            case Literal(value):
                return sympy.Integer(value)
            case Index(name) | Parameter(name):
                return symbol(name)
        assert isinstance(part, Op)
        return OPERATIONS[part.name](*map(convert, part.operands))

    return whole(convert(expr))
