"""Shapes: slices of an axis, broadcasting, and what must be assumed for shapes to agree."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from polyana.ir.expressions import (
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    Ref,
    op,
    show,
    subexpressions,
)
from polyana.passes.folding import conjunction, constant
from polyana.passes.sums import ONE, ZERO, add, collected, multiply, subtract, terms_of
from polyana.readers.python.builder import Builder, varies
from polyana.readers.python.values import Shape

_MOST_CASES = 4
"""Every answer is worked out for each case of the assumptions. Those that would add more are only
checked, at run time."""


class DisagreementError(Exception):
    """Shapes can agree only if an array is empty. It carries the error to show."""


def length(b: Builder, extent: Expr) -> Expr:
    """An extent as the source sees it: never negative."""
    if extent in b.extents:
        return extent
    return b.facts.simplified(op("max", extent, 0))


def size(b: Builder, shape: Shape) -> Expr:
    return reduce(multiply, [length(b, x) for x in shape], ONE)


def sliced(
    b: Builder, extent: Expr, start: Expr | None, stop: Expr | None, step: Expr, forward: bool
) -> tuple[Expr, Expr]:
    """The first position of a slice and their number, clamped as NumPy does.

    A clamp that could only make an empty slice emptier is left out, as is one that the facts
    rule out.
    """
    facts, last = b.facts, subtract(extent, 1)

    def position(bound: Expr, low: Expr | None, high: Expr | None) -> Expr:
        ahead, behind = bound, add(extent, bound)
        if high is not None:
            ahead = clamp(op("min", ahead, high), op("<=", ahead, high))
        if low is not None:
            behind = clamp(op("max", behind, low), op(">=", behind, low))
        usual = op("<", bound, 0) if _tends_negative(bound) else op(">=", bound, 0)
        return clamp(op("select", op("<", bound, 0), behind, ahead), usual)

    def clamp(term: Expr, idle: Expr) -> Expr:
        term = facts.simplified(term)
        if (
            isinstance(term, Op)
            and term.name in ("min", "max", "select")
            and term not in (start, stop)
        ):
            b.clamps.setdefault(term, (idle, extent))
        return term

    if start is None and stop is None and step == ONE:
        return ZERO, extent
    if forward:
        first = ZERO if start is None else position(start, ZERO, None)
        span = subtract(extent if stop is None else position(stop, None, extent), first)
    else:
        first = last if start is None else position(start, None, last)
        span = subtract(first, Literal(-1) if stop is None else position(stop, Literal(-1), None))
    stride = step if forward else multiply(step, -1)
    count = span if stride == ONE else op("floordiv", add(span, subtract(stride, 1)), stride)
    return first, collected(count)


def _tends_negative(bound: Expr) -> bool:
    factors = [factor for term, factor in terms_of(bound).items() if term != ONE]
    return max(factors, default=terms_of(bound).get(ONE, 0)) < 0


def extreme(b: Builder, expr: Expr, greatest: bool, depth: int = 0) -> Expr | None:
    """A bound on an integer that holds for any data, and throughout the loops past `depth`."""

    def bound(expr: Expr, up: bool, ends: dict[Expr, tuple[Expr | None, ...]]) -> Expr | None:
        if not any(x in ends for x in subexpressions(expr)):
            return expr
        total: Expr = ZERO
        for term, factor in terms_of(expr).items():
            end = atom(term, up == (factor > 0), ends)
            if end is None:
                return None
            total = add(total, multiply(end, factor))
        return total

    def atom(term: Expr, up: bool, ends: dict[Expr, tuple[Expr | None, ...]]) -> Expr | None:
        if not any(x in ends for x in subexpressions(term)):
            return term
        match term:
            case Op("min" | "max" | "select" as name, operands):
                parts = [bound(x, up, ends) for x in operands[name == "select" :]]
                known = [x for x in parts if x is not None]
                one_is_enough = name == ("min" if up else "max")
                if not known or (len(known) < len(parts) and not one_is_enough):
                    return None
                name = ("max" if up else "min") if name == "select" else name
                return b.everywhere.simplified(op(name, *known)) if known[1:] else known[0]
            case Op("floordiv", (top, Literal(int(divisor)))) if divisor > 0:
                end = bound(top, up, ends)
                return end and collected(op("floordiv", end, divisor))
            case Op("mod", (_, Literal(int(divisor)))) if divisor > 0:
                return Literal(divisor - 1 if up else 0)
        return ends.get(term, (None, None))[up]

    data = [x for x in subexpressions(expr) if isinstance(x, Ref)]
    found = bound(expr, greatest, dict.fromkeys(data, (None, None)))
    for level in reversed(b.levels[depth + 1 :]):
        found = found and bound(found, greatest, {Index(level.index): level.ends})
    return found


def allocated(b: Builder, shape: Shape, stem: str) -> Shape:
    """A shape made of parameters that holds `shape` wherever the kernel is."""
    bounds = [extreme(b, extent, True) for extent in shape]
    if None in bounds:
        hint = "create it before the loop, with the largest size that it needs"
        raise b.error(f"the size of '{stem}' depends on more than parameters", hint)
    return tuple(b.everywhere.simplified(op("max", x, 0)) for x in bounds if x)


def throughout(b: Builder, test: Expr) -> Expr | None:
    """A condition on parameters under which a comparison holds in every iteration."""
    if not varies(test):
        return test
    assert isinstance(test, Op)
    high, low = test.operands if ">" in test.name else test.operands[::-1]
    gap = extreme(b, subtract(subtract(high, low), int("=" not in test.name)), False)
    return gap and _comparison(">=", gap)


def _comparison(sign: str, gap: Expr) -> Expr:
    """`gap >= 0` or `gap == 0`, with no minus sign in front of a name."""
    terms = terms_of(gap)
    ahead = [multiply(x, n) for x, n in terms.items() if n > 0 and x != ONE]
    left = reduce(add, ahead, ZERO)
    right = subtract(left, gap)
    if not ahead:
        return op("<=" if sign == ">=" else sign, add(right, terms.get(ONE, 0)), terms.get(ONE, 0))
    return op(sign, left, right)


def assume(b: Builder, condition: Expr, problem: str = "these shapes cannot agree") -> None:
    """Make a condition on parameters part of the kernel's contract, if this place is reached."""
    if condition in b.checked or b.facts.implies(condition):
        return
    guards = [x for x in b.conditions if not varies(x)]
    condition = op("or", op("not", conjunction(*guards)), condition) if guards else condition
    if not b.everywhere.given(*(op(">", x, 0) for x in b.extents)).allows(condition):
        raise DisagreementError(b.error(problem))
    is_plain = b.everywhere.cases(condition) <= max(_MOST_CASES, b.everywhere.cases(ONE))
    (b.assumed if is_plain else b.checked).append(condition)


def require(b: Builder, test: Expr, problem: str) -> None:
    """Assume a comparison in every iteration."""
    if not b.facts.implies(test):
        condition = throughout(b, test)
        if condition is None:
            raise b.error(problem)
        assume(b, condition, problem)


def _equal(first: Expr, second: Expr) -> Expr:
    if max(constant(x) or 0 for x in (first, second)) > 0:
        return op("==", first, second)
    return op("or", op("==", first, second), op("and", op("<=", first, 0), op("<=", second, 0)))


def agree(b: Builder, first: Expr, second: Expr) -> Expr:
    """Assume what makes two extents equal, and give the simpler one."""
    if first != second and not b.facts.implies(_equal(first, second)):
        problem = f"the sizes {show(first)} and {show(second)} cannot be shown to agree"
        conditions = _agreement(b, first, second)
        if not conditions:
            raise b.error(problem, "give both slices the same bounds")
        for condition in conditions:
            assume(b, condition, problem)
        first, second = b.facts.simplified(first), b.facts.simplified(second)
    return min(first, second, key=lambda x: sum(1 for _ in subexpressions(x)))


def _agreement(b: Builder, first: Expr, second: Expr) -> list[Expr]:
    """Conditions on parameters that make two extents equal; none if there are no such.

    Where slices may be clamped, the exact condition has many cases. For bounds that are sizes or
    indices, as in `A[1:N - 1]` and `A[i, :j]`, it is therefore narrowed to what their author
    will have meant: nothing is clamped, or else the arrays are equally long.
    """
    both, gap = op("-", first, second), subtract(first, second)
    clamps = [b.clamps[x] for x in dict.fromkeys(subexpressions(both)) if x in b.clamps]
    if not clamps and not varies(gap):
        return [_comparison("==", gap)]
    lengths = list(dict.fromkeys(extent for _, extent in clamps if not varies(extent)))
    names = {
        x
        for idle, extent in clamps
        for x in subexpressions(idle)
        if isinstance(x, Parameter) and x not in subexpressions(extent)
    }
    if not varies(both) and (not names or not names <= {*b.extents, *b.findings.sizes}):
        return [_equal(first, second)]
    alike = [_comparison("==", subtract(lengths[0], x)) for x in lengths[1:]]
    if not alike or not _suffices(b, alike, first, second):
        alike = []
    idle = [throughout(b, x) for x, _ in clamps if not b.facts.implies(x)]
    if None in idle:
        return alike
    plain = [x for x in idle if x]
    facts = b.facts.given(*plain)
    gap = subtract(facts.simplified(first), facts.simplified(second))
    if varies(gap) or constant(gap) or not b.everywhere.allows(conjunction(*plain)):
        return alike or ([] if varies(both) else [_equal(first, second)])
    plain += [] if gap == ZERO else [_comparison("==", gap)]
    if alike and not b.everywhere.given(*alike).implies(conjunction(*plain)):
        return [op("or", conjunction(*alike), conjunction(*plain))]
    return plain


def _suffices(b: Builder, equalities: list[Expr], first: Expr, second: Expr) -> bool:
    facts = b.facts.given(*equalities)
    return facts.allows(conjunction(*equalities)) and facts.implies(_equal(first, second))


def is_unit(b: Builder, extent: Expr) -> bool:
    """Whether an extent is 1. That of `A[k:k + 1]` is, unless the slice is out of range."""
    if extent == ONE or extent in b.extents or constant(extent) is not None:
        return extent == ONE
    idle = [b.clamps[x][0] for x in subexpressions(extent) if x in b.clamps]
    if b.facts.given(*idle).simplified(extent) != ONE and not b.facts.implies(op("==", extent, 1)):
        return False
    if not varies(extent):
        idle = [op("==", extent, 1)]
    for test in idle:
        require(b, test, "a slice of length 1 that may be out of range")
    return True


def broadcast(b: Builder, shapes: Sequence[Shape]) -> Shape:
    """The shape of an elementwise result. Only an extent that is known to be 1 is stretched."""
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        extents = list(dict.fromkeys(x[axis] for x in shapes if len(x) >= -axis))
        if len(extents) > 1:
            extents = [x for x in extents if not is_unit(b, x)]
        if len(extents) > 1:
            b.broadcasts += [x for x in extents if x in b.extents]
        result.append(reduce(partial(agree, b), extents) if extents else ONE)
    return tuple(result)
