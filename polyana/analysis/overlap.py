"""A quick proof that two accesses share a cell, for statements with no loop in common.

Most dependences of a long program join different nests. They have no distance, so one shared
cell settles them. Where a domain is a box and the subscripts are separable, the cells are a box
too, and two boxes usually meet once all parameters are large. When they don't, nothing is proved.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from math import inf
from operator import le
from typing import NamedTuple

from polyana.affine.expr import Dim
from polyana.affine.interval import Interval
from polyana.affine.linear import Conjunction, Linear
from polyana.analysis.model import AccessPiece
from polyana.constraints.bounding import written_sides


class Box(NamedTuple):
    """The least and the greatest value of each subscript."""

    lows: list[float]
    highs: list[float]


def _large(symbol: int) -> int:
    return 2**20


@lru_cache(maxsize=256)
def _indices_at_large_sizes(domain: Conjunction, depth: int) -> list[Interval] | None:
    """The values of each index, if the domain is a box that has a point at those sizes."""
    sides, oblique = written_sides(domain, depth)
    ranges = None if oblique else sides.at(_large)
    return None if ranges is None or any(each.is_empty for each in ranges) else ranges


def cells_at_large_sizes(case: AccessPiece, depth: int) -> Box | None:
    """The values of each subscript, if each has an index of its own, or none, and skips no cell."""
    indices = _indices_at_large_sizes(case.where, depth)
    if indices is None:
        return None
    box, used = Box([], []), set()
    for stretch in case.cell:
        if stretch is None or stretch[0] != stretch[1]:
            return None
        terms, constant = stretch[0]
        along = Interval(0, 0)
        if terms and isinstance(index := terms[0][0], Dim):
            (_, sign), terms = terms[0], terms[1:]
            if abs(sign) > 1 or index in used:
                return None
            used.add(index)
            along = indices[index.position] if sign > 0 else -indices[index.position]
        if not all(atom.is_symbolic_or_constant for atom, _ in terms):
            return None
        offset = Linear(terms, constant).at(_large) if terms else constant
        box.lows.append(along.least + offset)
        box.highs.append(along.greatest + offset)
    return box


def boxes_meet(first: Box | None, second: Box | None) -> bool:
    if first is None or second is None:
        return False
    return all(map(le, first.lows, second.highs)) and all(map(le, second.lows, first.highs))


def hold_one_cell(boxes: Sequence[Box | None]) -> list[bool]:
    """Which boxes hold a certain cell. It is in all of them, if any cell is."""
    cell = list(map(max, zip_longest(*[box.lows for box in boxes if box], fillvalue=-inf)))
    return [box is not None and all(map(le, cell, box.highs)) for box in boxes]
