"""`ArrayRegion`: what one iteration or one tile touches."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from polyana.analysis.counts.amounts import labelled
from polyana.analysis.counts.cells import Cells
from polyana.analysis.counts.tile_counts import tile_count
from polyana.analysis.counts.tiles import buffer_extents, tile_cells
from polyana.api.base import KernelBase
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.union import PointSet
from polyana.viewable import Viewable


@dataclass(frozen=True, repr=False)
class ArrayRegion(Viewable):
    """The part of an array that one iteration or one tile touches.

    Its symbols are the parameters, the indices that stand still, and for a loop `i` that is
    tiled by `T` the tile's number `i_tile`, which is `floor(i / T)`.
    """

    _kernel: KernelBase
    _sizes: tuple[tuple[str, int], ...]
    array: str
    kind: str

    def __post_init__(self) -> None:
        _ = self._cells  # bad arguments fail here, and not at first use

    @cached_property
    def _cells(self) -> Cells:
        return tile_cells(self._kernel._evaluated, self.array, self.kind, dict(self._sizes))

    @property
    def cells(self) -> PointSet:
        return self._cells.points

    @property
    def exact(self) -> bool:
        """False when `cells` only covers those that are touched."""
        return self._cells.exact

    @property
    def count(self) -> Any:
        """The number of cells, for the iterations or tiles that exist."""
        return labelled(tile_count(self._cells), self.exact)

    @property
    def box(self) -> HyperRectangularSet:
        """A box around the cells."""
        box: HyperRectangularSet = self.cells.bounding_box()
        return box

    @property
    def buffer_shape(self) -> tuple[Any, ...]:
        """Per dimension, the most positions that any one iteration or tile spans."""
        extents = buffer_extents(self._kernel._evaluated, self._cells)
        return tuple(labelled(extent, self.exact) for extent in extents)

    @property
    def buffer_size(self) -> Any:
        """The cells of a buffer with that shape."""
        import sympy

        extents = buffer_extents(self._kernel._evaluated, self._cells)
        return labelled(sympy.Mul(*extents), self.exact)

    def __repr__(self) -> str:
        return f"<{self.array}: within {', '.join(repr(self.box).splitlines())}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._kernel, self._sizes, self.array, self.kind)
