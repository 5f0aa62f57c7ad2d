"""How far a kernel's subscripts reach at given sizes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.constraints.flat import from_forms
from polyana.constraints.points import EmptySetError
from polyana.constraints.region import Conjunction, Region, has_points, intersect
from polyana.errors import LimitError
from polyana.ir.expressions import Expr, Ref
from polyana.ir.nodes import Body, Program, Statement, expressions_of, with_results
from polyana.ir.piecewise import Scope
from polyana.ir.places import Place, placed, placed_parts
from polyana.passes.bind import bind


class Reach(NamedTuple):
    """Bounds on the subscripts along one axis. Unless `whole`, some are not covered."""

    least: int = 0
    greatest: int = -1
    whole: bool = True

    def fits(self, extent: int) -> bool:
        return self.whole and self.least >= 0 and self.greatest < extent


def reach(program: Program, parameters: Mapping[str, int]) -> Mapping[tuple[str, int], Reach]:
    """The reach of each array and axis. Tests on data are taken to go both ways."""
    return _reach(program, tuple(parameters.items()))


def runs_a_loop(program: Program, parameters: Mapping[str, int]) -> bool:
    """Whether a statement inside a loop may run. A kernel that has no loop counts as one."""
    program = bind(program, dict(parameters))
    places = [
        place
        for node, place in placed(program.body, Place.top(program))
        if isinstance(node, Statement) and place.loops
    ]
    return not places or any(has_points(place.region) for place in places)


@lru_cache(maxsize=32)
def _reach(program: Program, values: tuple[tuple[str, int], ...]) -> dict[tuple[str, int], Reach]:
    program = bind(program, dict(values))
    body = with_results(program)
    found: dict[tuple[str, int], Reach] = {}
    for ref, place in _accesses(body, Place.top(program)):
        for axis, subscript in enumerate(ref.subscripts):
            known, new = (
                found.get((ref.array, axis), Reach()),
                _range(subscript, place.scope, place.region),
            )
            found[ref.array, axis] = Reach(
                min(known.least, new.least),
                max(known.greatest, new.greatest),
                known.whole and new.whole,
            )
    return found


def _accesses(body: Body, top: Place) -> Iterator[tuple[Ref, Place]]:
    for node, place in placed(body, top):
        for expr in expressions_of(node) + (node.targets if isinstance(node, Statement) else ()):
            parts = placed_parts(expr, place)
            yield from ((part, where) for part, where in parts if isinstance(part, Ref))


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
