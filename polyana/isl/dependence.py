"""The general dependence test: where, and how far apart, two accesses meet."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.affine.interval import Bounds
from polyana.constraints.union import Relation
from polyana.isl.context import budgeted
from polyana.isl.library import isl
from polyana.isl.matrices import to_set
from polyana.isl.values import coordinate, range_of, without_parameters

Distance = tuple[Bounds, ...]
Meetings = dict[tuple[int, int], Distance]
"""The range of target minus source in each common loop, for each way that pairs differ.

The key `(level, sign)` stands for the pairs that first differ in the common loop `level`, from
0, with that sign. Pairs that differ in none have the level past the last, and the sign 0.
"""


def _gaps(pairs: Relation, common: int) -> tuple[isl.Set, list[isl.Aff]]:
    points = without_parameters(to_set(pairs))
    first = pairs.num_source_dims
    gaps = [coordinate(points, first + i).sub(coordinate(points, i)) for i in range(common)]
    return points, gaps


def _distance(points: isl.Set, gaps: Sequence[isl.Aff], level: int) -> Distance:
    return ((0, 0),) * level + tuple(range_of(points, gap) for gap in gaps[level:])


@budgeted()
def meetings(pairs: Relation, common: int) -> Meetings:
    """Sort the pairs by the first of the `common` loops in which they differ."""
    points, gaps = _gaps(pairs, common)
    found: Meetings = {}
    for level, gap in enumerate(gaps):
        if points.is_empty():
            return found
        zero = gap.sub(gap)
        for sign, side in ((1, gap.gt_set(zero)), (-1, gap.lt_set(zero))):
            part = points.intersect(side)
            if not part.is_empty():
                found[level, sign] = _distance(part, gaps, level)
        points = points.intersect(gap.eq_set(zero))
    if not points.is_empty():
        found[common, 0] = _distance(points, gaps, common)
    return found
