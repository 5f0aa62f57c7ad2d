"""The general dependence test: where, and how far apart, two accesses meet."""

from __future__ import annotations

from polyana.affine.interval import Bounds
from polyana.constraints.union import Relation
from polyana.isl.context import budgeted
from polyana.isl.library import OUT, isl
from polyana.isl.matrices import to_set
from polyana.isl.values import coordinate, range_of, without_parameters

Distance = tuple[Bounds, ...]
Meetings = dict[tuple[int, int], Distance]
"""The range of target minus source in each common loop, for each way that pairs differ.

The key `(level, sign)` stands for the pairs that first differ in the common loop `level`, from
0, with that sign. Pairs that differ in none have the level past the last, and the sign 0.
"""


def _gaps(pairs: Relation, common: int) -> isl.Set:
    """Target minus source in the common loops, at any sizes.

    The projection is exact. Most bounds of tile loops vanish in it, so each range costs far less.
    """
    points, first = without_parameters(to_set(pairs)), pairs.num_source_dims
    gaps = isl.MultiAff.zero(points.get_space().from_domain().add_dims(OUT, common))
    for i in range(common):
        gaps = gaps.set_at(i, coordinate(points, first + i).sub(coordinate(points, i)))
    return points.apply(isl.Map.from_multi_aff(gaps))


@budgeted()
def meetings(pairs: Relation, common: int) -> Meetings:
    """Sort the pairs by the first of the `common` loops in which they differ."""
    points = _gaps(pairs, common)
    gaps = [coordinate(points, level) for level in range(common)]
    found: Meetings = {}
    for level, gap in enumerate(gaps):
        if points.is_empty():
            return found
        zero = gap.sub(gap)
        for sign, side in ((1, gap.gt_set(zero)), (-1, gap.lt_set(zero))):
            part = points.intersect(side)
            if not part.is_empty():
                ranges = [range_of(part, x) for x in gaps[level:]]
                found[level, sign] = (*[(0, 0)] * level, *ranges)
        points = points.intersect(gap.eq_set(zero))
    if not points.is_empty():
        found[common, 0] = ((0, 0),) * common
    return found
