"""The affine reading of IR expressions.

With min, max, `?:`, C's division and constant tables, an integer expression is affine piece
by piece. A *conjunction* is a tuple of forms that are all `>= 0`; a *region* is a tuple of
disjoint conjunctions; a *piecewise* value pairs disjoint conjunctions with a form each.
Dims are the enclosing loops' indices, outermost first, and symbols are the parameters.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import product

from polyana.affine.expr import Dim, Symbol
from polyana.affine.linear import Linear
from polyana.budget import check_limit, current_limits
from polyana.constraints.region import (
    EVERYWHERE,
    NOWHERE,
    Conjunction,
    Region,
    complement,
    intersect,
    pruned,
    where,
)
from polyana.ir.expressions import (
    COMPARISONS,
    DIVISIONS,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    Ref,
)
from polyana.ir.nodes import Array
from polyana.ir.operators import ON_INTEGERS, OPPOSITE

_FEW_CASES = 16
Piecewise = tuple[tuple[Conjunction, Linear], ...]

_WIDE_SIGNED = (None, "int32", "int64")  # assumed not to overflow, as C assumes


def _restrict(value: Piecewise, region: Region) -> Piecewise:
    return tuple((part, form) for when, form in value for part in intersect((when,), region))


def _combine(
    first: Piecewise, second: Piecewise, join: Callable[[Linear, Linear], Piecewise | None]
) -> Piecewise | None:
    if len(first) == len(second) == 1 and not first[0][0] and not second[0][0]:
        return join(first[0][1], second[0][1])
    result: list[tuple[Conjunction, Linear]] = []
    for (when_a, a), (when_b, b) in product(first, second):
        if region := intersect((when_a,), (when_b,)):
            joined = join(a, b)
            if joined is None:
                return None
            result += _restrict(joined, region)
            check_limit("cases", len(result), "the number of cases of an expression")
    return tuple(result)


def _whole(form: Linear) -> Piecewise:
    return (((), form),)


def _by_sign(test: Linear, nonnegative: Linear, negative: Linear) -> Piecewise:
    if nonnegative == negative:
        return _whole(negative)
    return _restrict(_whole(nonnegative), where(test)) + _restrict(
        _whole(negative), where(test.negated())
    )


def _binary(name: str, a: Linear, b: Linear) -> Piecewise | None:
    match name:
        case "+":
            return _whole(a.plus(b))
        case "-":
            return _whole(a.minus(b))
        case "min":
            return _by_sign(b.minus(a), a, b)
        case "max":
            return _by_sign(a.minus(b), a, b)
        case "*" if not a.terms:
            return _whole(b.times(a.constant))
        case _ if b.terms:
            return None
        case "*":
            return _whole(a.times(b.constant))
        case "&" | "|" | "^" if not a.terms:  # as between the outcomes of two tests
            return _whole(Linear((), int(ON_INTEGERS[name](a.constant, b.constant))))
        case "<<" | ">>" if 0 <= b.constant < 64:
            return _whole((a.times if name == "<<" else a.floordiv)(1 << b.constant))
        case "&" if b.constant >= 0 and b.constant & (b.constant + 1) == 0:
            return _whole(a.mod(b.constant + 1))
        case _ if name in DIVISIONS and b.constant:
            return _divide(name, a, b.constant)
    return None


def _divide(name: str, dividend: Linear, divisor: int) -> Piecewise:
    # a / d is -a / -d under every rounding, and a remainder is what its quotient leaves.
    a, d = (dividend, divisor) if divisor > 0 else (dividend.times(-1), -divisor)
    if name in ("truncdiv", "rem"):
        quotient = _by_sign(a, a.floordiv(d), a.times(-1).floordiv(d).times(-1))
    else:
        quotient = _whole(a.ceildiv(d) if name == "ceildiv" else a.floordiv(d))
    if name in ("mod", "rem"):
        return tuple((when, dividend.plus(q, -divisor)) for when, q in quotient)
    return quotient


def _compare(name: str, difference: Linear) -> Region:
    match name:
        case ">=":
            return where(difference)
        case ">":
            return where(difference.shifted(-1))
        case "<=":
            return where(difference.times(-1))
        case "<":
            return where(difference.negated())
        case "==":
            return where(difference, difference.times(-1))
    return where(difference.shifted(-1)) + where(difference.negated())


def candidates(expr: Expr, kind: str) -> list[Expr]:
    """Expressions whose "min" or "max", as `kind` says, is `expr`.

    >>> from polyana.ir.expressions import op
    >>> candidates(op("-", Parameter("n"), op("max", Index("i"), 2)), "min")
    [n - i, n - 2]
    """
    other = "max" if kind == "min" else "min"
    match expr:
        case Op(name, operands) if name == kind:
            return [part for operand in operands for part in candidates(operand, kind)]
        case Op("+" | "-" as name, (lhs, rhs)):
            parts = [candidates(lhs, kind), candidates(rhs, kind if name == "+" else other)]
        case Op("neg", (operand,)):
            parts = [candidates(operand, other)]
        case Op("*", (Literal(int(c)) as factor, operand)):
            parts = [[factor], candidates(operand, kind if c > 0 else other)]
        case Op("*" | "floordiv" | "ceildiv", (operand, Literal(int(c)) as factor)):
            parts = [candidates(operand, kind if c > 0 else other), [factor]]
        case Cast("int32" | "int64", operand):
            return candidates(operand, kind)
        case _:
            return [expr]
    if (cases := len(parts[0]) * len(parts[-1])) == 1:
        return [expr]
    check_limit("cases", cases if parts[1:] else len(parts[0]), "the number of cases of a bound")
    return [Op(expr.name, operands) for operands in product(*parts)]


class Scope:
    """Reads expressions at one place in a kernel. None means "not affine"."""

    def __init__(
        self,
        indices: Sequence[str],
        parameters: Sequence[str],
        arrays: Mapping[str, Array] | None = None,
    ) -> None:
        self.indices, self.parameters, self.arrays = tuple(indices), parameters, arrays or {}
        self._leaves: dict[tuple[type, str], Piecewise] = {}

    def inside(self, index: str) -> Scope:
        return Scope((*self.indices, index), self.parameters, self.arrays)

    def form(self, expr: Expr) -> Linear | None:
        """The expression as one form, if it has no cases."""
        value = self.value(expr)
        return value[0][1] if value and len(value) == 1 and not value[0][0] else None

    def extremes(self, expr: Expr, kind: str) -> list[Linear] | None:
        """Forms whose "min" or "max", as `kind` says, is the expression."""
        forms = []
        for candidate in candidates(expr, kind):
            if (form := self.form(candidate)) is None:
                return None
            forms.append(form)
        return forms

    def value(self, expr: Expr) -> Piecewise | None:
        """The value of an integer expression."""
        match expr:
            case Index() | Parameter():
                return self._leaves.get((type(expr), expr.name)) or self._leaf(expr)
            case Literal(int(value), dtype) if dtype in _WIDE_SIGNED or dtype == "bool":
                return _whole(Linear((), int(value)))
            case Op():
                return self._operation(expr)
            case Cast(dtype, operand) if dtype in _WIDE_SIGNED:
                return self.value(operand)
            case Ref(name, subscripts) if name in self.arrays:
                return self._table(self.arrays[name], subscripts)
        return None

    def _leaf(self, leaf: Index | Parameter) -> Piecewise:
        if isinstance(leaf, Index):
            value = _whole(Linear.atom(Dim(self.indices.index(leaf.name))))
        else:
            value = _whole(Linear.atom(Symbol(self.parameters.index(leaf.name))))
        self._leaves[type(leaf), leaf.name] = value
        return value

    def _operation(self, expr: Op) -> Piecewise | None:
        name, operands = expr.name, expr.operands
        if name == "select":
            return self._choice(*operands)
        if name in COMPARISONS or name in ("and", "or", "not"):
            return self._choice(expr, Literal(1), Literal(0))
        result = self.value(operands[0])
        if result is None:
            return None
        if name == "neg":
            return tuple((when, form.times(-1)) for when, form in result)
        if name == "abs":
            return _combine(result, _whole(Linear()), lambda a, _: _by_sign(a, a, a.times(-1)))
        if len(operands) == 1:
            return None
        for operand in operands[1:]:
            other = self.value(operand)
            if result is None or other is None:
                return None
            result = _combine(result, other, lambda a, b: _binary(name, a, b))
        return result

    def _choice(self, condition: Expr, then: Expr, otherwise: Expr) -> Piecewise | None:
        (holds, exact), (fails, also) = self.region(condition), self.region(condition, False)
        first, second = self.value(then), self.value(otherwise)
        if not (exact and also) or first is None or second is None:
            return None
        return _restrict(first, holds) + _restrict(second, fails)

    def _table(self, array: Array, subscripts: tuple[Expr, ...]) -> Piecewise | None:
        """A case per entry. Subscripts are assumed in range, as everywhere."""
        contents = array.contents
        if contents is None or len(contents) > current_limits().table_entries:
            return None
        extents = [x.value for x in array.shape if isinstance(x, Literal)]
        if len(extents) != len(subscripts) or not all(isinstance(x, int) for x in contents):
            return None
        result: Piecewise = ()
        for cell, entry in zip(product(*(range(int(n)) for n in extents)), contents):
            region = EVERYWHERE
            for subscript, position, extent in zip(subscripts, cell, extents):
                # The end entries also take what lies beyond them, so that the cases cover
                # every point and no statement instance is lost.
                for name, needed in ((">=", position > 0), ("<=", position < extent - 1)):
                    part, exact = self.region(Op(name, (subscript, Literal(position))))
                    if not exact:
                        return None
                    region = intersect(region, part) if needed else region
            result += _restrict(_whole(Linear((), int(entry))), region)
        return result or None

    def region(self, condition: Expr, holds: bool = True) -> tuple[Region, bool]:
        """Where the condition may hold (or fail), and whether that is exactly where it does."""
        match condition:
            case Op("not", (operand,)):
                return self.region(operand, not holds)
            case Op("and" | "or" as name, operands):
                return self._junction(operands, holds, (name == "and") == holds)
            case Op(name, (lhs, rhs)) if name in COMPARISONS:
                return self._comparison(name if holds else OPPOSITE[name], lhs, rhs)
            case Cast("bool", operand):
                return self.region(operand, holds)
        return self._comparison("!=" if holds else "==", condition, Literal(0))

    def _junction(self, operands: Sequence[Expr], holds: bool, every: bool) -> tuple[Region, bool]:
        parts = [self.region(operand, holds) for operand in operands]
        exact = all(is_exact for _, is_exact in parts)
        result, remaining = NOWHERE, EVERYWHERE
        for position, (part, _) in enumerate(parts, 1):
            if len(remaining) > _FEW_CASES:  # most of them are empty, and would multiply
                remaining = pruned(remaining)
            if every:
                remaining = intersect(remaining, part)
                continue
            result += intersect(remaining, part)
            if position < len(parts):
                remaining = intersect(remaining, complement(part))
        return remaining if every else result, exact

    def _comparison(self, name: str, lhs: Expr, rhs: Expr) -> tuple[Region, bool]:
        if name in (">", ">="):
            name, lhs, rhs = "<" if name == ">" else "<=", rhs, lhs
        if name in ("<", "<="):
            # Below a min and above a max are plain conjunctions: tiled loops stay one piece.
            lows, highs = self.extremes(lhs, "max"), self.extremes(rhs, "min")
            if lows and highs:
                gaps = [high.minus(low).shifted(-(name == "<")) for low in lows for high in highs]
                return where(*gaps), True
            if isinstance(rhs, Op) and rhs.name == "min":
                return self._junction([Op(name, (lhs, x)) for x in rhs.operands], True, True)
            if isinstance(lhs, Op) and lhs.name == "max":
                return self._junction([Op(name, (x, rhs)) for x in lhs.operands], True, True)
        left, right = self.value(lhs), self.value(rhs)
        if left is None or right is None:
            return EVERYWHERE, False
        cases = _combine(left, right, lambda a, b: _whole(a.minus(b))) or ()
        return tuple(
            part for when, form in cases for part in intersect((when,), _compare(name, form))
        ), True
