"""What is known of the integers at one place in a kernel, for proving that they do not wrap."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from polyana.constraints.flat import from_forms
from polyana.constraints.region import EVERYWHERE, Conjunction, Region, intersect
from polyana.ir.expressions import Cast, Expr, Index, Literal, Op, Parameter, op
from polyana.ir.nodes import Array, Loop
from polyana.ir.piecewise import Scope
from polyana.ir.types import is_float, type_of
from polyana.passes.exit_values import last_value
from polyana.passes.folding import folded, integer_range, minus, split, total
from polyana.passes.temporaries import is_closed, is_small

Interval = tuple[int, int]
_ANY: Interval = integer_range("int64")


@dataclass(frozen=True, eq=False)
class Place:
    """Inside `loops`, and within `outside` where `facts` hold. `sizes` bounds each parameter."""

    sizes: Mapping[str, Interval]
    arrays: Mapping[str, Array]
    loops: tuple[Loop, ...] = ()
    facts: tuple[Expr, ...] = ()
    outside: Place | None = None

    def given(self, *facts: Expr) -> Place:
        return replace(self, facts=facts, outside=self) if facts else self

    def inside(self, loop: Loop) -> Place:
        index, (first, beyond) = Index(loop.index), ("<=", "<") if loop.step > 0 else (">=", ">")
        facts = [op(first, loop.start, index), op(beyond, index, loop.stop)]
        if abs(loop.step) > 1:
            facts.append(op("==", op("mod", minus(index, loop.start), abs(loop.step)), 0))
        return replace(self.given(*facts), loops=(*self.loops, loop))

    def allows(self, condition: Expr) -> bool:
        """False only if the condition cannot hold here."""
        return any(map(self._has_points, intersect(self._region, self._scope.region(condition)[0])))

    def is_affine(self, condition: Expr) -> bool:
        return self._scope.region(condition)[1]

    def interval(self, expr: Expr) -> Interval:
        """Bounds from the types, the loops and `sizes`. Unlike `allows`, it can multiply."""
        match expr:
            case Literal(int(value)):
                return value, value
            case Parameter(name):
                return self.sizes[name]
            case Index(name):
                return self._indices[name]
            case Cast("int64", operand) if not is_float(type_of(operand, self.arrays)):
                return self.interval(operand)
            case Op("neg", (operand,)):
                return self.interval(op("-", 0, operand))
            case Op("+" | "-" | "*" | "min" | "max" | "select" as name, operands):
                return _combined(name, [self.interval(x) for x in operands[name == "select" :]])
            case Op("truncdiv" | "floordiv" | "ceildiv" | ">>" | "rem" | "mod" | "&", (a, b)):
                (low, high), (least, most) = self.interval(a), self.interval(b)
                if low >= 0 and least >= 0:
                    return 0, min(high, most) if expr.name in ("rem", "mod", "&") else high
        dtype = type_of(expr, self.arrays)
        return _ANY if dtype is None or is_float(dtype) else integer_range(dtype)

    def extreme(self, expr: Expr, greatest: bool) -> Expr | None:
        """A bound on `expr` over all the iterations, in terms of parameters."""
        for loop in reversed(self.loops):
            if (parts := split(expr, Index(loop.index), [])) is None:
                return None
            factor, expr = parts
            if not is_small(expr):
                return None
            if factor:
                at_start = (factor * loop.step > 0) != greatest
                end = loop.start if at_start else last_value(loop.start, loop.stop, loop.step)
                term = end if factor == 1 else folded("*", factor, end)
                expr = total(term, expr)
        return expr if is_closed(expr) else None

    @cached_property
    def _scope(self) -> Scope:
        return Scope([loop.index for loop in self.loops], list(self.sizes))

    @cached_property
    def _indices(self) -> dict[str, Interval]:
        if not self.loops:
            return {}
        around, loop = replace(self, loops=self.loops[:-1]), self.loops[-1]
        start, stop = around.interval(loop.start), around.interval(loop.stop)
        low, high = (start[0], stop[1] - 1) if loop.step > 0 else (stop[0] + 1, start[1])
        return {**around._indices, loop.index: (low, max(low, high))}

    @cached_property
    def _region(self) -> Region:
        region = self.outside._region if self.outside else EVERYWHERE
        for fact in self.facts if self.outside else self._type_facts():
            region = self._narrowed(region, fact)
        return region

    def _type_facts(self) -> Iterator[Expr]:
        for name, (low, high) in self.sizes.items():
            if low > _ANY[0]:
                yield op(">=", Parameter(name), low)
            if high < _ANY[1]:
                yield op("<=", Parameter(name), high)

    def _narrowed(self, region: Region, condition: Expr) -> Region:
        """A condition that is not affine narrows nothing."""
        parts = intersect(region, self._scope.region(condition)[0])
        return tuple(filter(self._has_points, parts)) if len(parts) > len(region) else parts

    def _has_points(self, forms: Conjunction) -> bool:
        dims = [f"d{k}" for k in range(len(self.loops))]
        symbols = [f"s{k}" for k in range(len(self.sizes))]
        return not from_forms(dims, symbols, [], forms).is_empty()


def _combined(name: str, parts: list[Interval]) -> Interval:
    lows, highs = zip(*parts)
    match name:
        case "+":
            return sum(lows), sum(highs)
        case "-":
            return lows[0] - highs[1], highs[0] - lows[1]
        case "*":
            corners = [a * b for a in parts[0] for b in parts[1]]
            return min(corners), max(corners)
        case "min":
            return min(lows), min(highs)
        case "max":
            return max(lows), max(highs)
    return min(lows), max(highs)
