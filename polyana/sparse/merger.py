"""Merge lattices: the cases that a loop must tell apart when it walks several sparse levels.

A point is a set of accesses that all have an entry at the loop's coordinate. A product needs both
sides (a conjunction); a sum takes both or either (a disjunction). What does not walk a sparse
level is present everywhere, so it is in no set, and points that differ only by it are one.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from polyana.budget import check_limit
from polyana.ir.expressions import Expr, Op, Ref, show
from polyana.sparse.notation import without
from polyana.sparse.operands import Plan
from polyana.viewable import Viewable


class LatticePoint(NamedTuple):
    """Where `accesses` have an entry and no larger point applies, `expression` is computed."""

    tensors: tuple[str, ...]
    accesses: tuple[str, ...]
    expression: str


@dataclass(frozen=True, repr=False)
class Lattice(Viewable):
    """The points for one index, largest first. One with no accesses holds at every coordinate."""

    index: str
    points: tuple[LatticePoint, ...]

    @property
    def edges(self) -> tuple[tuple[int, int], ...]:
        """The positions of each point and of those directly below it."""
        sets = [set(point.accesses) for point in self.points]
        return tuple(
            (upper, lower)
            for (upper, a), (lower, b) in product(enumerate(sets), repeat=2)
            if b < a and not any(b < between < a for between in sets)
        )

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, position: int) -> LatticePoint:
        return self.points[position]

    def __repr__(self) -> str:
        cases = [(" & ".join(p.accesses) or f"every {self.index}", p) for p in self.points]
        width = max(len(where) for where, _ in cases)
        lines = [f"  {where:<{width}}  ->  {point.expression}" for where, point in cases]
        return "\n".join([f"lattice of {self.index}", *lines])


class Branch(NamedTuple):
    present: tuple[Ref, ...]
    value: Expr


class Merger:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.iterated = {operand.access: operand.iterated() for operand in plan.inputs}

    def cases(self, expr: Expr, index: str) -> list[Branch]:
        """Largest first. Unions of points are points, so the first that applies is right."""
        walking = [access for access, levels in self.iterated.items() if index in levels]
        cases = []
        for point in self._points(expr, set(walking)):
            value = without(expr, set(walking) - point)
            assert value is not None
            cases.append(Branch(tuple(access for access in walking if access in point), value))
        return sorted(cases, key=lambda c: (-len(c.present), list(map(walking.index, c.present))))

    def _points(self, expr: Expr, walking: set[Ref]) -> set[frozenset[Ref]]:
        if not isinstance(expr, Op):
            return {frozenset(access for access in walking if access == expr)}
        if expr.name == "neg":
            return self._points(expr.operands[0], walking)
        left, right = (self._points(operand, walking) for operand in expr.operands)
        both = {a | b for a in left for b in right}
        check_limit("cases", len(both), "the number of points of a merge lattice")
        return both if expr.name == "*" else both | left | right

    def lattice(self, index: str) -> Lattice:
        points = [
            LatticePoint(tuple(x.array for x in present), tuple(map(show, present)), show(value))
            for present, value in self.cases(self.plan.assignment.value, index)
        ]
        return Lattice(index, tuple(points))
