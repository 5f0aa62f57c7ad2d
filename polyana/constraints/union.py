"""Unions of constraint systems over one space, as sets and as relations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from polyana.constraints.flat import FlatAffineConstraints


@dataclass(frozen=True)
class ConstraintUnion:
    """The points of any of several systems with the same dims and symbols."""

    pieces: tuple[FlatAffineConstraints, ...]
    dim_names: tuple[str, ...]
    symbol_names: tuple[str, ...]

    @property
    def num_dims(self) -> int:
        return len(self.dim_names)

    @property
    def num_symbols(self) -> int:
        return len(self.symbol_names)

    def __iter__(self) -> Iterator[FlatAffineConstraints]:
        return iter(self.pieces)


@dataclass(frozen=True)
class Relation(ConstraintUnion):
    """Pairs of points: the first `num_source_dims` dims are the source, the rest the target."""

    num_source_dims: int
    source_name: str = ""
    target_name: str = ""


PointSet = FlatAffineConstraints | ConstraintUnion


def union_of(
    pieces: Sequence[FlatAffineConstraints], dim_names: Sequence[str], symbol_names: Sequence[str]
) -> PointSet:
    """One system where that is enough, else the union."""
    if len(pieces) > 1:
        return ConstraintUnion(tuple(pieces), tuple(dim_names), tuple(symbol_names))
    if pieces:
        return pieces[0]
    dims, symbols = len(dim_names), len(symbol_names)
    never = [0] * (dims + symbols) + [-1]
    return FlatAffineConstraints(dims, symbols, 0, (), [never], dim_names, symbol_names)
