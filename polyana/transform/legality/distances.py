"""Dependences as a plan's own loops see them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from polyana.affine.interval import Bounds
from polyana.affine.linear import Linear
from polyana.analysis.model import AccessModel
from polyana.analysis.regions import moved
from polyana.constraints.optimum import hull
from polyana.constraints.union import Relation
from polyana.errors import UnsupportedError
from polyana.isl.dependence import Distance, Meetings, meetings
from polyana.isl.storage import image
from polyana.transform.forms import has_named_size
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.plan import Plan, shared_depth


class Arc(NamedTuple):
    """The pairs of two accesses that first differ in the loop at `depth`, or in none."""

    source: AccessModel
    sink: AccessModel
    loops: tuple[str, ...]
    depth: int | None
    forward: bool
    exact: bool


def distances_in(graph: DependenceGraph, plan: Plan) -> dict[Arc, Distance]:
    """The sink's index minus the source's in each common loop, for each kind of pair."""
    if any(has_named_size(value) for row in plan.rows for value in row.values):
        raise UnsupportedError("distances between tiles depend on their size; tile with numbers")
    found: dict[Arc, Distance] = {}
    for arc, distance in _arcs(graph.of(plan), plan):
        known = found.get(arc, distance)
        found[arc] = tuple(_either(a, b) for a, b in zip(known, distance))
    return found


def _either(first: Bounds, second: Bounds) -> Bounds:
    return hull([first, second]) or first


def _meetings(pairs: Relation, gaps: Sequence[Linear]) -> Meetings:
    """Those of the relation from the origin to the gaps of each pair."""
    points = image(pairs, [*[Linear()] * len(gaps), *gaps])
    return meetings(
        Relation(points.pieces, points.dim_names, points.symbol_names, len(gaps)), len(gaps)
    )


def _arcs(graph: DependenceGraph, plan: Plan) -> Iterator[tuple[Arc, Distance]]:
    for (before, source), (after, sink) in product(enumerate(plan.rows), repeat=2):
        loops = source.loops[: shared_depth(source, sink)]
        offset = len(plan.model.statements[source.statement].loops)
        gaps: Sequence[Linear] = [
            moved(later, offset).minus(earlier)
            for _, earlier, later in zip(loops, source.values, sink.values)
        ]
        for d in graph.joining(source, sink):
            for (level, sign), distance in sorted(_meetings(d.relation(), gaps).items()):
                forward = (
                    (sign > 0) != plan.axes[loops[level]].downward if sign else before <= after
                )
                depth = level + 1 if sign else None
                yield Arc(d.source, d.sink, loops, depth, forward, d.exact), distance
