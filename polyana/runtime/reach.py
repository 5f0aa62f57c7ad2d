"""How far a kernel's subscripts reach at given sizes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.constraints.flat import from_forms
from polyana.constraints.points import EmptySetError
from polyana.constraints.region import EVERYWHERE, Conjunction, Region, intersect
from polyana.errors import LimitError
from polyana.ir.expressions import Expr, Op, Ref, children
from polyana.ir.nodes import Body, If, Loop, Program, Statement, expressions_of, iterations_of
from polyana.ir.piecewise import Scope
from polyana.passes.bind import bind


class Reach(NamedTuple):
    """Bounds on the subscripts along one axis. They hold only the affine ones unless `whole`."""

    least: int = 0
    greatest: int = -1
    whole: bool = True

    def fits(self, extent: int) -> bool:
        return self.whole and self.least >= 0 and self.greatest < extent


def reach(program: Program, parameters: Mapping[str, int]) -> Mapping[tuple[str, int], Reach]:
    """For each array and axis that is subscripted. Tests on data are taken to go both ways."""
    return _reach(program, tuple(parameters.items()))


@lru_cache(maxsize=32)
def _reach(program: Program, values: tuple[tuple[str, int], ...]) -> dict[tuple[str, int], Reach]:
    program = bind(program, dict(values))
    scope = Scope((), program.parameters, {array.name: array for array in program.arrays})
    body = (*program.body, Statement((), program.returns))
    found: dict[tuple[str, int], Reach] = {}
    for ref, inner, region in _accesses(body, scope, EVERYWHERE):
        for axis, subscript in enumerate(ref.subscripts):
            known, new = found.get((ref.array, axis), Reach()), _range(subscript, inner, region)
            found[ref.array, axis] = Reach(
                min(known.least, new.least),
                max(known.greatest, new.greatest),
                known.whole and new.whole,
            )
    return found


def _where(condition: Expr, holds: bool, scope: Scope, region: Region) -> Region:
    try:
        return intersect(region, scope.region(condition, holds)[0])
    except LimitError:
        return region  # more points than the true ones, which is safe


def _accesses(body: Body, scope: Scope, region: Region) -> Iterator[tuple[Ref, Scope, Region]]:
    for node in body:
        for expr in expressions_of(node) + (node.targets if isinstance(node, Statement) else ()):
            yield from _refs(expr, scope, region)
        if isinstance(node, If):
            for branch, holds in ((node.body, True), (node.orelse, False)):
                if branch:
                    yield from _accesses(
                        branch, scope, _where(node.condition, holds, scope, region)
                    )
        elif isinstance(node, Loop):
            inner = scope.inside(node.index)
            yield from _accesses(node.body, inner, _where(iterations_of(node), True, inner, region))


def _refs(expr: Expr, scope: Scope, region: Region) -> Iterator[tuple[Ref, Scope, Region]]:
    if isinstance(expr, Ref):
        yield expr, scope, region
    name = expr.name if isinstance(expr, Op) else ""
    parts = children(expr)
    for position, part in enumerate(parts):
        inner = region
        if position and name in ("select", "and", "or"):
            holds = name == "and" or (name == "select" and position == 1)
            inner = _where(parts[0], holds, scope, region)
        yield from _refs(part, scope, inner)


def _range(subscript: Expr, scope: Scope, region: Region) -> Reach:
    try:
        cases = scope.value(subscript)
        if cases is None:
            return Reach(whole=False)
        ends = [
            (end if end is None else end + form.constant)
            for when, form in cases
            for part in intersect(region, (when,))
            for end in _ends(len(scope.indices), part, Linear(form.terms))
        ]
    except LimitError:
        return Reach(whole=False)
    finite = [end for end in ends if end is not None]
    return Reach(min(finite, default=0), max(finite, default=-1), None not in ends)


@lru_cache(maxsize=1024)
def _ends(depth: int, where: Conjunction, form: Linear) -> tuple[int | None, ...]:
    points = from_forms([f"d{i}" for i in range(depth)], (), (), where)
    try:
        return points.bounds_of(form.to_expr())
    except EmptySetError:
        return ()
