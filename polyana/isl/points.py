"""The points of a small set, one by one."""

from __future__ import annotations

from collections.abc import Mapping

from polyana.constraints.union import PointSet
from polyana.isl.context import budgeted
from polyana.isl.library import SET, isl
from polyana.isl.matrices import to_set, value
from polyana.isl.values import without_parameters


@budgeted()
def listed_points(
    points: PointSet, fixed: Mapping[int, int], most: int
) -> list[tuple[int, ...]] | None:
    """The dims of each point, in order; None if there are more than `most`.

    `fixed` has a value for every symbol and for any dims, by position among dims and symbols.
    """
    rest = without_parameters(to_set(points))
    for position, number in fixed.items():
        rest = rest.fix_val(SET, position, value(number))
    if rest.is_empty():
        return []
    if not rest.detect_equalities().is_bounded():
        return None
    found, dims = list[isl.Point](), range(points.num_dims)

    def visit(point: isl.Point) -> isl.stat:
        found.append(point)  # no more than this: islpy prints any error that is raised here
        return isl.stat.error if len(found) > most else isl.stat.ok

    try:
        rest.foreach_point(visit)  # type: ignore[arg-type]  # the stub omits the status
    except isl.Error:
        if len(found) > most:
            return None
        raise
    return sorted(tuple([x.get_coordinate_val(SET, i).to_python() for i in dims]) for x in found)
