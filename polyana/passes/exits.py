"""Finds the iteration at which an affine test first holds, which gives a loop its bound.

A test is taken apart into alternatives, each of them a set of limits on the index. The first
iteration of an alternative is the first one past all its lower limits, and it counts only if it
is within the upper ones.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from polyana.ir.expressions import COMPARISONS, Cast, Expr, Index, Literal, Op, op, subexpressions
from polyana.ir.intervals import range_of, type_range
from polyana.ir.nodes import Loop, step_of, stride_of
from polyana.ir.operators import OPPOSITE
from polyana.passes.folding import conjunction, disjunction, extremum, folded, negation, split
from polyana.passes.sums import tidied

_MOST_ALTERNATIVES = 8


class Exit(NamedTuple):
    """A test on the index, in terms of its loop.

    `before` is the stop that leaves out the first iteration at which the test holds, and `after`
    the one that makes it the last. `first` is that iteration, and `happens` says if there is one.
    """

    before: Expr
    after: Expr
    first: Expr
    happens: Expr


class _Limits(NamedTuple):
    """In the loop's direction: the index is at or past `near`, and not past `far`."""

    near: tuple[Expr, ...] = ()
    far: tuple[Expr, ...] = ()
    tests: tuple[Expr, ...] = ()


def exit_of(
    test: Expr, loop: Loop, only_way_out: bool, dtype: str | None, huge: Collection[Expr]
) -> Exit | None:
    """None if the test is not affine in the index, or leaves the loop with no bound.

    What else it reads must be integers that the loop does not change. A loop that has no other
    way out is taken to end, so that `i != n` is as good as `i < n`. `dtype` is the type of
    the counter that the index stands for, if there is one. The leaves in `huge` hold data that
    may be 2**63 or more, and would then be negative as a bound.
    """
    if any(x in huge for x in subexpressions(test)) and not (loop.step > 0 and only_way_out):
        return None
    alternatives = _Solver(loop, only_way_out, dtype).alternatives(test, True)
    if alternatives is None:
        return None
    later, sooner, within = ("max", "min", "<=") if loop.step > 0 else ("min", "max", ">=")
    toward, found = 1 if loop.step > 0 else -1, []
    for near, far, tests in alternatives:
        limit = extremum(later, *near) if near else loop.start
        first = extremum(later, loop.start, *near)
        if stride_of(loop) != Literal(1):
            way = tidied(op("*", toward, op("-", first, loop.start)))
            steps = folded("ceildiv", way, stride_of(loop))
            first = tidied(op("+", loop.start, op("*", step_of(loop), steps)))
        valid = conjunction(*tests, *(folded(within, first, x) for x in far))
        if only_way_out and len(alternatives) == 1 and near and not tests:
            valid = Literal(1)
        found.append((valid, limit, first))
    found.sort(key=lambda alternative: alternative[0] != Literal(1))

    def soonest(ends: list[Expr]) -> Expr | None:
        stop = loop.bound
        for (valid, _, _), end in zip(found, ends):
            if valid == Literal(1):
                stop = extremum(sooner, stop, end) if stop else end
            elif stop is None:
                return None
            elif valid != Literal(0):
                stop = op("select", valid, extremum(sooner, stop, end), stop)
        return stop

    before, earliest = soonest([x for _, x, _ in found]), soonest([x for _, _, x in found])
    after = soonest([tidied(op("+", x, toward)) for _, _, x in found])
    if before is None or earliest is None or after is None:
        return None
    happens = disjunction(
        *(
            conjunction(valid, folded(within[0], x, loop.bound) if loop.bound else Literal(1))
            for valid, _, x in found
        )
    )
    return Exit(before, after, earliest, happens)


class _Solver:
    def __init__(self, loop: Loop, only_way_out: bool, dtype: str | None) -> None:
        self.dtype = dtype
        self.loop, self.index, self.only_way_out = loop, Index(loop.index), only_way_out

    def alternatives(self, test: Expr, holds: bool) -> list[_Limits] | None:
        if self.index not in subexpressions(test):
            return [_Limits(tests=(test if holds else negation(test),))]
        match test:
            case Op("not", (operand,)):
                return self.alternatives(operand, not holds)
            case Cast("bool", operand):
                return self.alternatives(operand, holds)
            case Op("and" | "or" as name, operands):
                parts = [self.alternatives(x, holds) for x in operands]
                return _joined(parts, (name == "and") == holds)
            case Op(name, (left, right)) if name in COMPARISONS:
                return self._comparison(name if holds else OPPOSITE[name], left, right)
        return self._comparison("!=" if holds else "==", test, Literal(0))

    def _comparison(self, name: str, left: Expr, right: Expr) -> list[_Limits] | None:
        if self.index not in subexpressions(left):
            name, left, right = name.translate(str.maketrans("<>", "><")), right, left
        if self._stops_before_it_wraps(name, left, right):
            name = "<=" if name == "==" and self.loop.step < 0 else name
            left, right = self.index, right if isinstance(right, Literal) else Cast("int64", right)
        elif any(_is_unsigned(part) for part in subexpressions(left, right)):
            return None
        casts: list[Cast] = []
        parts = split(op("-", left, right), self.index, casts)
        if not parts or not parts[0] or any(x.dtype not in ("int32", "int64") for x in casts):
            return None
        factor, rest = parts

        def at_least(sign: int, value: int) -> _Limits:
            """That `sign * (left - right) >= value`."""
            gap = op("-", value, op("*", sign, rest))
            is_lower = sign * factor > 0
            limit = tidied(gap if is_lower else op("neg", gap))
            if abs(factor) > 1:
                limit = folded("ceildiv" if is_lower else "floordiv", limit, abs(factor))
            return _Limits((limit,)) if is_lower == (self.loop.step > 0) else _Limits((), (limit,))

        if name == "==":
            return _joined([[at_least(1, 0)], [at_least(-1, 0)]], True)
        if name == "!=":
            return [at_least(1, 1), at_least(-1, 1)]
        return [at_least(1 if ">" in name else -1, int("=" not in name))]

    def _stops_before_it_wraps(self, name: str, counter: Expr, limit: Expr) -> bool:
        """Whether this ends a loop over a narrow or unsigned counter that is still in range.

        Going by ones, the counter meets the last value of its type before it wraps. If the test
        did not hold there it never would, and a loop is taken to end.
        """
        while isinstance(counter, Cast) and isinstance(counter.operand, Cast):
            if not type_range(counter.operand.dtype).within(type_range(counter.dtype)):
                return False
            counter = counter.operand
        if not isinstance(counter, Cast) or counter.operand != self.index:
            return False
        starts = type_range(self.dtype) if self.dtype else range_of(self.loop.start, {})
        if not starts.within(type_range(counter.dtype)):
            return False  # a negative start, as an unsigned number, is past the limit at once
        if stride_of(self.loop) != Literal(1) or self.index in subexpressions(limit):
            return False
        # A limit that has wrapped to above 2**63 would be negative as a bound.
        huge = [x for x in subexpressions(limit) if getattr(x, "dtype", None) == "uint64"]
        if huge and not (self.loop.step > 0 and self.only_way_out):
            return False
        if self.loop.step > 0:
            return ">" in name and (self.only_way_out or counter.dtype == "uint64")
        if name in ("==", "<=") and limit in (Literal(0), Literal(0, "int64")):
            return _is_unsigned(counter)
        return "<" in name and self.only_way_out


def _is_unsigned(expr: Expr) -> bool:
    return isinstance(expr, Cast | Literal) and expr.dtype in ("uint32", "uint64")


def _joined(parts: list[list[_Limits] | None], every: bool) -> list[_Limits] | None:
    result = [_Limits()] if every else []
    for part in parts:
        if part is None:
            return None
        if every:
            result = [_Limits(*map(tuple.__add__, a, b)) for a in result for b in part]
        else:
            result += part
        if len(result) > _MOST_ALTERNATIVES:
            return None
    return result
