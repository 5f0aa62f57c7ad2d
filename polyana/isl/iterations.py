"""The first and the last iterations of a loop, for peeling."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from polyana.constraints.region import Region
from polyana.isl.context import budgeted
from polyana.isl.library import IN, OUT, SET, isl
from polyana.isl.matrices import value
from polyana.isl.regions import conjunctions
from polyana.isl.schedule_pairs import Timed
from polyana.isl.values import without_parameters


@budgeted()
def ends_of_runs(statements: Sequence[Timed], first: int, last: int) -> list[Region]:
    """Three regions of times: the `first` iterations of each run of a loop, the middle, the `last`.

    The loop is the last entry of the times. The regions are disjoint, and together they hold every
    time that a statement has.
    """
    times = reduce(isl.Set.union, [x.graph().range() for x in statements]).coalesce()
    depth = times.dim(SET) - 1
    pairs = isl.Map.from_domain_and_range(times, times)
    for level in range(depth):
        pairs = pairs.equate(IN, level, OUT, level)
    gaps = without_parameters(pairs.order_lt(IN, depth, OUT, depth).deltas())
    step = 1 if gaps.is_empty() else gaps.dim_min_val(depth).to_python()

    def apart(count: int) -> isl.Map:
        """The pairs of a run that are at least so many iterations apart."""
        far = isl.Constraint.inequality_alloc(isl.LocalSpace.from_space(pairs.get_space()))
        far = far.set_coefficient_val(OUT, depth, 1).set_coefficient_val(IN, depth, -1)
        return pairs.add_constraint(far.set_constant_val(value(-count * step)))

    later = apart(first).range().compute_divs()
    middle = later.intersect(apart(last).domain().compute_divs())
    parts = [times.subtract(later), middle, later.subtract(middle)]
    return [
        tuple(conjunctions(x.coalesce().gist(times).compute_divs().make_disjoint())) for x in parts
    ]
