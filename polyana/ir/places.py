"""The one walker of a nest with its domain: what is known to hold at each node."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from polyana.constraints.region import EVERYWHERE, Region, has_points, intersect, pruned
from polyana.errors import LimitError
from polyana.ir.expressions import Expr, Op, children
from polyana.ir.nodes import Body, If, Loop, Node, Program, iterations_of
from polyana.ir.piecewise import Scope


@dataclass(frozen=True, eq=False)
class Place:
    """A point of a program: inside `loops`, and reached from `outside` when `test` holds.

    Regions are computed only when they are asked for.
    """

    scope: Scope
    loops: tuple[Loop, ...] = ()
    test: Expr | None = None
    outside: Place | None = None

    @staticmethod
    def top(program: Program) -> Place:
        """Outside all loops. It takes no notice of the program's assumptions."""
        return Place(Scope((), program.parameters, {x.name: x for x in program.arrays}))

    def inside(self, loop: Loop) -> Place:
        return Place(self.scope.inside(loop.index), (*self.loops, loop), iterations_of(loop), self)

    def given(self, test: Expr, holds: bool = True) -> Place:
        return Place(self.scope, self.loops, test if holds else Op("not", (test,)), self)

    @cached_property
    def region(self) -> Region:
        """It covers the indices and parameters at which the place is reached.

        A test that is not affine, or that would make too many cases, narrows nothing.
        """
        if self.outside is None or self.test is None:
            return EVERYWHERE
        around = self.outside.region
        try:
            parts = intersect(around, self.scope.region(self.test)[0])
            return pruned(parts) if len(parts) > len(around) else parts
        except LimitError:
            return around

    @property
    def tests(self) -> tuple[Expr, ...]:
        """What has held on the way here, outermost first. A loop gives its `iterations_of`."""
        return (*self.outside.tests, self.test) if self.outside and self.test else ()

    @cached_property
    def doubts(self) -> tuple[Expr, ...]:
        """Those of the tests that are not affine."""
        if self.outside is None or self.test is None:
            return ()
        return self.outside.doubts + (self.test,) * (not self.scope.region(self.test)[1])

    def allows(self, test: Expr, holds: bool = True) -> bool:
        """False only if the test cannot have that outcome here."""
        return has_points(self.given(test, holds).region)


def placed(body: Body, place: Place) -> Iterator[tuple[Node, Place]]:
    """Every node in source order, with the place at which it stands."""
    for node in body:
        yield node, place
        if isinstance(node, Loop):
            yield from placed(node.body, place.inside(node))
        elif isinstance(node, If):
            yield from placed(node.body, place.given(node.condition))
            yield from placed(node.orelse, place.given(node.condition, False))


def placed_parts(expr: Expr, place: Place) -> Iterator[tuple[Expr, Place]]:
    """Every subexpression, parents first, with the place at which it is evaluated."""
    yield expr, place
    name, parts = expr.name if isinstance(expr, Op) else "", children(expr)
    for position, part in enumerate(parts):
        if name == "select" and position:
            yield from placed_parts(part, place.given(parts[0], position == 1))
        else:
            yield from placed_parts(part, place)
        if name in ("and", "or"):
            place = place.given(part, name == "and")


def rewrite_placed(
    body: Body, place: Place, change: Callable[[Node, Place], Node | Sequence[Node]]
) -> Body:
    """Replace each node by `change(node, place)`, and then the nodes inside the result."""
    nodes: list[Node] = []
    for old in body:
        changed = change(old, place)
        for node in changed if isinstance(changed, Sequence) else (changed,):
            if isinstance(node, Loop):
                node = replace(node, body=rewrite_placed(node.body, place.inside(node), change))
            elif isinstance(node, If):
                then = rewrite_placed(node.body, place.given(node.condition), change)
                otherwise = rewrite_placed(node.orelse, place.given(node.condition, False), change)
                node = replace(node, body=then, orelse=otherwise)
            nodes.append(node)
    return tuple(nodes)
