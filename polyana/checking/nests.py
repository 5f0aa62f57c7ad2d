"""Domains and trip counts as isl computes them from the IR, for all parameter values at once."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

from polyana.errors import UnsupportedError
from polyana.ir.expressions import COMPARISONS, Cast, Expr, Index, Literal, Op, Parameter, show
from polyana.ir.nodes import Body, If, Loop, Program, Statement
from polyana.isl.judge import IslFunction, IslSet

Guard = tuple[Expr, bool]


class Place(NamedTuple):
    """The loops around a node, and the tests that lead to it with their outcomes."""

    loops: tuple[Loop, ...] = ()
    guards: tuple[Guard, ...] = ()


def places(body: Body, place: Place) -> Iterator[tuple[Statement | Loop, Place]]:
    for node in body:
        if isinstance(node, If):
            for branch, holds in ((node.body, True), (node.orelse, False)):
                yield from places(
                    branch, Place(place.loops, (*place.guards, (node.condition, holds)))
                )
        elif isinstance(node, Statement | Loop):
            yield node, place
            if isinstance(node, Loop):
                yield from places(node.body, Place((*place.loops, node), place.guards))


def _check_step(loop: Loop) -> None:
    if loop.scale:
        raise UnsupportedError(f"isl cannot express the step {show(loop.scale)}")


class Nest:
    """The variables are the indices of the loops around a place, and then the parameters."""

    def __init__(self, program: Program, place: Place) -> None:
        self.program, self.place = program, place
        self.indices = [loop.index for loop in place.loops]
        self.names = [*self.indices, *program.parameters]
        self.universe = IslSet.universe(len(self.names))

    def reached(self) -> IslSet:
        """Where the place is reached, under the assumptions."""
        points = reduce(and_, map(self.holds, self.program.assumptions), self.universe)
        for position, loop in enumerate(self.place.loops):
            _check_step(loop)
            index, sign = self.universe.variable(position), 1 if loop.step > 0 else -1
            travelled = index.apply("-", self.value(loop.start)).apply("*", sign)
            points &= travelled.where(">=", 0) & travelled.apply("mod", abs(loop.step)).where(
                "==", 0
            )
            points &= index.where("<" if sign > 0 else ">", self.value(loop.stop))
            points = points.coalesced()
        for condition, outcome in self.place.guards:
            points = points & self.holds(condition) if outcome else points - self.holds(condition)
        return points

    def trip_count(self, loop: Loop) -> IslFunction:
        _check_step(loop)
        span = self.value(loop.stop).apply("-", self.value(loop.start))
        span = span if loop.step > 0 else span.apply("neg")
        return span.apply("ceildiv", abs(loop.step)).apply("max", 0)

    def holds(self, condition: Expr) -> IslSet:
        match condition:
            case Op("and" | "or" as name, operands):
                return reduce(and_ if name == "and" else or_, map(self.holds, operands))
            case Op("not", (operand,)):
                return self.universe - self.holds(operand)
            case Op(name, (lhs, rhs)) if name in COMPARISONS:
                return self.value(lhs).where(name, self.value(rhs))
            case Cast("bool", operand):
                return self.holds(operand)
        return self.value(condition).where("!=", 0)

    def value(self, expr: Expr) -> IslFunction:
        match expr:
            case Literal(int(value)):
                return self.universe.constant(int(value))
            case Index(name):
                return self.universe.variable(self.indices.index(name))
            case Parameter(name):
                return self.universe.variable(
                    len(self.indices) + self.program.parameters.index(name)
                )
            case Cast("int32" | "int64", operand):
                return self.value(operand)
            case Op("select", (test, then, otherwise)):
                return self.value(then).choose(self.holds(test), self.value(otherwise))
            case Op(name) if name in COMPARISONS or name in ("and", "or", "not"):
                return self.universe.constant(1).choose(self.holds(expr), self.universe.constant(0))
            case Op(name, (first, *others)):
                return self.value(first).apply(name, *map(self.value, others))
        raise UnsupportedError(f"isl cannot express {show(expr)}")
