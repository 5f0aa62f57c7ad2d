"""A quick proof that two accesses share a cell, for statements with no loop in common.

Most dependences of a long program join different nests. They have no distance, so one shared
cell settles them. In rectangular loops with separable subscripts an access covers a box of cells,
and two boxes usually meet once all parameters are large. When they don't, nothing is proved.
"""

from __future__ import annotations

from math import inf

from polyana.affine.expr import AffineExpr, Dim, Symbol
from polyana.affine.linear import Linear
from polyana.analysis.differences import LARGEST
from polyana.analysis.model import AccessPiece

Box = tuple[tuple[float, float], ...]

_SIZE = 2**20


def box_at_large_sizes(case: AccessPiece) -> Box | None:
    """Exactly the cells of a case with every parameter at `_SIZE`, if they form a box."""
    ranges: dict[AffineExpr | None, tuple[float, float]] = {None: (0, 0)}
    for form in case.where:
        if (parts := _split(form)) is None:
            return None
        index, sign, offset = parts
        low, high = ranges.get(index, (-inf, inf))
        low, high = (max(low, -offset), high) if sign > 0 else (low, min(high, offset))
        if low > high:
            return None
        ranges[index] = low, high
    box, used = [], set()
    for interval in case.cell:
        parts = _split(interval[0]) if interval and interval[0] == interval[1] else None
        if parts is None or parts[0] in used:
            return None
        index, sign, offset = parts
        if index is not None:
            used.add(index)
        low, high = ranges.get(index, (-inf, inf))
        box.append((offset + low, offset + high) if sign > 0 else (offset - high, offset - low))
    return tuple(box)


def _split(form: Linear) -> tuple[AffineExpr | None, int, int] | None:
    """A form as an index (or None, which is zero) times 1 or -1, plus a number."""
    index, sign, offset = None, 1, form.constant
    for atom, coefficient in form.terms:
        if isinstance(atom, Symbol):
            offset += coefficient * _SIZE
        elif isinstance(atom, Dim) and index is None and abs(coefficient) == 1:
            index, sign = atom, coefficient
        else:
            return None
    return (index, sign, offset) if abs(offset) < LARGEST else None


def boxes_meet(first: Box | None, second: Box | None) -> bool:
    if first is None or second is None:
        return False
    for (a, b), (c, d) in zip(first, second):  # noqa: SIM110 (a generator is twice as slow)
        if a > d or c > b:
            return False
    return True
