"""The range of each index, from the shapes of the tensors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from polyana.affine.linear import linearize
from polyana.errors import InvalidArgumentError
from polyana.ir.expressions import Expr, Index, show
from polyana.sparse.notation import Assignment

Shape = tuple[int, ...]


class _Subscript(NamedTuple):
    tensor: str
    axis: int
    written: Expr
    factors: Mapping[str, int]
    constant: int

    def ends(self, extents: Mapping[str, int]) -> tuple[int, int]:
        """Its least and greatest value, with the indices that have no extent yet at 0."""
        spans = [factor * (extents.get(index, 1) - 1) for index, factor in self.factors.items()]
        down, up = sum(min(0, span) for span in spans), sum(max(0, span) for span in spans)
        return self.constant + down, self.constant + up


def _subscripts(assignment: Assignment) -> list[_Subscript]:
    found = []
    for access, affine_map in assignment.maps.items():
        for axis, (written, result) in enumerate(zip(access.subscripts, affine_map.results)):
            terms, constant = linearize(result)
            factors = {assignment.indices[atom.order[2]]: factor for atom, factor in terms}
            found.append(_Subscript(access.array, axis, written, factors, constant))
    return found


def extents_of(
    assignment: Assignment,
    tensors: tuple[tuple[str, Shape], ...],
    given: tuple[tuple[str, int], ...],
) -> tuple[Mapping[str, int], Shape]:
    """The extent of each index, and the shape of the result. No subscript is out of range."""
    shapes, extents, subscripts = dict(tensors), dict(given), _subscripts(assignment)
    sized = [(x, shapes[x.tensor][x.axis]) for x in subscripts if x.tensor in shapes]
    origins = dict.fromkeys(extents, "as given")
    for subscript, size in sized:
        if isinstance(subscript.written, Index):
            index, place = (
                subscript.written.name,
                f"along axis {subscript.axis} of {subscript.tensor}",
            )
            origins.setdefault(index, place)
            if extents.setdefault(index, size) != size:
                raise InvalidArgumentError(
                    f"the shapes do not match: {index} has {extents[index]} values "
                    f"{origins[index]}, but {size} {place}"
                )
    while found := _largest_that_fit(sized, extents):
        extents |= found
    if missing := [index for index in assignment.indices if index not in extents]:
        raise InvalidArgumentError(
            f"no shape gives the extent of {missing[0]}; pass {missing[0]}=..."
        )
    result = assignment.target.array
    own = [subscript for subscript in subscripts if subscript.tensor == result]
    shape = shapes.setdefault(result, tuple(_needed(subscript, extents) for subscript in own))
    for subscript in subscripts if all(extents.values()) else ():
        (least, greatest), size = subscript.ends(extents), shapes[subscript.tensor][subscript.axis]
        if least < 0 or greatest >= size:
            raise InvalidArgumentError(
                f"the subscript {show(subscript.written)} of {subscript.tensor} runs from {least} "
                f"to {greatest}, but axis {subscript.axis} has the size {size}"
            )
    return extents, shape


def _needed(subscript: _Subscript, extents: Mapping[str, int]) -> int:
    runs = all(extents[index] for index in subscript.factors)
    return max(0, subscript.ends(extents)[1] + 1) if runs else 0


def _largest_that_fit(
    sized: list[tuple[_Subscript, int]], extents: Mapping[str, int]
) -> dict[str, int]:
    """For an index such as `i` in `A[i + j]`, once the others in its subscript are known."""
    found: dict[str, int] = {}
    for subscript, size in sized:
        unknown = [index for index in subscript.factors if index not in extents]
        if len(unknown) == 1:
            (least, greatest), factor = subscript.ends(extents), subscript.factors[unknown[0]]
            most = max(0, (size - 1 - greatest if factor > 0 else least) // abs(factor) + 1)
            found[unknown[0]] = min(most, found.get(unknown[0], most))
    return found
