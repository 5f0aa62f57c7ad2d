"""What the proof of generated loops asks of isl. It uses sets alone, and not isl's generator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.constraints.region import Region
from polyana.constraints.union import PointSet
from polyana.isl.context import budgeted
from polyana.isl.library import IN, OUT, isl
from polyana.isl.matrices import set_space, to_set
from polyana.isl.schedule_pairs import affine, graph, restricted
from polyana.isl.values import smallest_in

Point = tuple[list[int], list[int]]


class Visit(NamedTuple):
    """A place in the code, at which the instance `indices` of a unit runs at this `time`.

    The dims are the indices of the `depth` loops around it, and it is reached in `region`. The
    `inverse` gives those indices as forms over the instance's. It rests on the visit's zeros.
    """

    unit: int
    depth: int
    region: Region
    indices: tuple[Linear, ...]
    time: tuple[Linear, ...]
    inverse: tuple[Linear, ...] | None = None


class Precedence(NamedTuple):
    """Two visits, by position, within one iteration of the `shared` loops around both.

    With a `direction`, the second is in a later iteration of the next loop, which runs that way.
    """

    first: int
    second: int
    shared: int
    direction: int = 0


class Fault(NamedTuple):
    """What is wrong with the visits of a unit, and an instance and parameters that show it."""

    problem: str
    unit: int
    point: Point | None


@budgeted()
def first_fault(
    visits: Sequence[Visit],
    domains: Mapping[int, PointSet],
    zeros: Sequence[Sequence[Linear]],
    precedences: Sequence[Precedence],
) -> Fault | None:
    """None if the visits cover the domains exactly, and time grows along each precedence.

    `zeros` has, for each visit, forms that must be 0 wherever it is reached.
    """
    symbols = max((domain.num_symbols for domain in domains.values()), default=0)
    reached = [restricted(isl.Set.universe(set_space(x.depth, symbols)), x.region) for x in visits]
    instances = [graph(points, visit.indices) for points, visit in zip(reached, visits)]

    def fault(problem: str, position: int, points: isl.Set) -> Fault:
        return Fault(problem, visits[position].unit, smallest_in(points.apply(instances[position])))

    for position, (points, forms) in enumerate(zip(reached, zeros)):
        if forms:
            equalities = (affine(form, points.get_space()).zero_basic_set() for form in forms)
            right = isl.Set.from_basic_set(reduce(isl.BasicSet.intersect, equalities))
            if not points.is_subset(right):
                return fault("is in another iteration", position, points.subtract(right))
    for unit, domain in domains.items():
        wanted = left = to_set(domain)
        for position in (i for i, visit in enumerate(visits) if visit.unit == unit):
            found = instances[position].range()
            if not found.is_subset(wanted):
                return Fault("is not an instance", unit, smallest_in(found.subtract(wanted)))
            if (inverse := visits[position].inverse) is not None:
                # The same set with no quantifier, which isl could take minutes to subtract.
                found = graph(wanted, inverse).intersect(instances[position].reverse()).domain()
            left = left.subtract(found)
        if not left.is_empty():
            return Fault("would not run", unit, smallest_in(left))
    for precedence in precedences:
        if (wrong := _not_later(precedence, visits, reached)) is not None:
            return fault("would run twice, or out of order", precedence.second, wrong)
    return None


def _not_later(
    precedence: Precedence, visits: Sequence[Visit], reached: Sequence[isl.Set]
) -> isl.Set | None:
    """Some of the second's iterations whose time is not after that of one of the first's."""
    first, second, shared, direction = precedence
    pairs = isl.Map.from_domain_and_range(reached[first], reached[second])
    for level in range(shared):
        pairs = pairs.equate(IN, level, OUT, level)
    if direction:
        pairs = (pairs.order_lt if direction > 0 else pairs.order_gt)(IN, shared, OUT, shared)
    for a, b in zip(visits[first].time, visits[second].time):
        if not a.terms and not b.terms and a.constant <= b.constant:
            if a.constant < b.constant:
                return None
            continue
        early, late = (
            isl.PwAff.from_aff(affine(form, reached[position].get_space()))
            for form, position in ((a, first), (b, second))
        )
        if not (back := pairs.intersect(early.gt_map(late))).is_empty():
            return back.range()
        if (pairs := pairs.intersect(early.eq_map(late))).is_empty():
            return None
    return None if pairs.is_empty() else pairs.range()
