"""Counts as sympy formulas: of points, instances, operations and cells.

A formula is right for every parameter value that the kernel's assumptions allow. One that rests
on an inexact access or condition is wrapped in `UpperBound`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from polyana.affine.expr import integer, listed, positive
from polyana.affine.integer_set import IntegerSet
from polyana.affine.values import IntegerValueSet
from polyana.analysis.builder import context_of
from polyana.analysis.counts import footprints
from polyana.analysis.counts.bounds import OutOfBounds, out_of_bounds
from polyana.analysis.counts.cells import Cells, touched_arrays
from polyana.analysis.counts.operations import flop_count, operation_counts
from polyana.analysis.counts.tile_sizes import full_tile_flops, full_tile_footprint
from polyana.analysis.model import Model
from polyana.api.base import KernelBase
from polyana.api.regions import ArrayRegion
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.points import Points
from polyana.constraints.region import has_points
from polyana.constraints.union import ConstraintUnion, union, union_of
from polyana.counting.points import count_points
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir.conditions import read_assumption
from polyana.ir.expressions import Expr, Literal, Parameter
from polyana.ir.nodes import Program
from polyana.isl.convert import from_isl
from polyana.isl.regions import spaces_of


def count(x: Any, assume: str | None = None) -> Any:
    """The number of integer points of constraints, a union, a box or an islpy set or map.

    A tuple of sets, such as the boxes of a `union` or `difference`, counts as their union.
    With `assume`, the formula need only be right where that condition on the symbols holds.

    >>> triangle = FlatAffineConstraints.parse("(i, j)[N] : (0 <= j < i < N)")
    >>> count(triangle)
    Piecewise((N*(N - 1)/2, N >= 2), (0, True))
    >>> count(triangle, assume="N >= 0")
    N*(N - 1)/2
    """
    if isinstance(x, tuple | list) and all(isinstance(part, Points) for part in x):
        x = union(*x) if x else ConstraintUnion((), (), ())
        assume = assume if x.pieces else None  # nothing is left to name the symbols
    if isinstance(x, IntegerSet | IntegerValueSet):
        x = FlatAffineConstraints.from_integer_set(x)
    elif (parts := spaces_of(x)) is not None:
        import sympy

        return sympy.Add(*[count(part, assume) for part in parts])
    elif type(x).__module__.partition(".")[0] == "islpy":
        x = from_isl(x)
    elif not isinstance(x, Points):
        raise InvalidArgumentError(f"count takes constraints, a box or an islpy set, not {x!r}")
    names = x.symbol_names
    assumptions = () if assume is None else (read_assumption(assume, names, {}),)
    context = context_of(Program("", names, (), (), assumptions=assumptions))
    if assumptions and not has_points(context):
        raise InvalidArgumentError(f"assuming {assume!r} leaves no possible parameter values")
    return count_points(union_of(x.pieces, x.dim_names, names), context)


def leading_term(formula: Any, *parameters: Any) -> Any:
    """The terms of highest degree, where `parameters`, or else all of them, are large.

    >>> leading_term(count(FlatAffineConstraints.parse("(i, j)[N] : (0 <= 2 * j < i < N)")))
    N**2/4
    """
    from polyana.counting import leading

    return leading.leading_term(formula, parameters)


class KernelCounts(KernelBase):
    def flops(self) -> Any:
        """Floating-point `+`, `-`, `*`, `/` and math calls, one each, as they are written."""
        return flop_count(self._evaluated, self._evaluated.statements)

    def operations(self) -> dict[str, Any]:
        """How often each operator or function is applied to data, integers included."""
        return operation_counts(self._evaluated)

    def footprint(
        self, array: str | None = None, kind: str = "all", *, in_bytes: bool = False
    ) -> Any:
        """The distinct cells that are touched, or by `kind` only those "read" or "written".

        With no `array`, the total over all arrays but scalars.
        """
        return self._size(lambda model, x: footprints.touched(model, x, kind), array, in_bytes)

    def live_in(self, array: str | None = None, *, in_bytes: bool = False) -> Any:
        """The cells whose values from before the kernel are read."""
        return self._size(footprints.live_in, array, in_bytes)

    def live_out(self, array: str | None = None, *, in_bytes: bool = False) -> Any:
        """The cells that the kernel writes and its caller can see."""
        return self._size(footprints.live_out, array, in_bytes)

    def intensity(self) -> Any:
        """Flops per byte of footprint. It is `nan` where the kernel touches nothing.

        If a count in it is only bounded, it is an `UpperBound`, a `LowerBound` or an `Estimate`.
        """
        from polyana.counting.labels import ratio

        return ratio(self.flops(), self.footprint(in_bytes=True))

    def tile_region(self, sizes: Mapping[str, int], array: str, kind: str = "all") -> ArrayRegion:
        """What one tile touches, for a size by loop name. Loops around the tile stand still."""
        known = {name: positive(size, "a tile size") for name, size in self._by_loop(sizes)}
        return ArrayRegion(self, tuple(known.items()), array, kind)

    def tile_footprint(
        self,
        sizes: Mapping[str, Any],
        array: str | None = None,
        kind: str = "all",
        *,
        in_bytes: bool = False,
    ) -> Any:
        """The cells that a full tile touches. A size is a number, a name or a sympy symbol."""
        known = {name: _tile_size(size) for name, size in self._by_loop(sizes)}
        return full_tile_footprint(self._evaluated, known, self._arrays(array), kind, in_bytes)

    def tile_intensity(self, sizes: Mapping[str, Any]) -> Any:
        """The flops of a full tile for each byte of its `tile_footprint`, which is its traffic if
        it fits in the cache. It is labelled as `intensity` is.

        >>> import polyana as pa
        >>> pa.load("examples/matmul_update.c").tile_intensity({"i": "T", "j": "T", "k": "T"})
        T/12
        """
        from polyana.counting.labels import ratio

        known = {name: _tile_size(size) for name, size in self._by_loop(sizes)}
        flops = full_tile_flops(self._evaluated, known)
        return ratio(flops, self.tile_footprint(sizes, in_bytes=True))

    def out_of_bounds(
        self, shapes: Mapping[str, Sequence[int | str | None]] | None = None
    ) -> list[OutOfBounds]:
        """The accesses that are not proved to stay in their arrays, in source order.

        Where the source gives no extent, as `unknown_extents` tells, only the lower end is
        checked. `shapes` supplies extents, as numbers or names of parameters.
        """
        if not isinstance(shapes, Mapping | None):
            raise InvalidArgumentError(f'shapes is a dict such as {{"A": ("N", 8)}}: {shapes!r}')
        known = {name: self._shape(name, shape) for name, shape in (shapes or {}).items()}
        return out_of_bounds(self._evaluated, known)

    @property
    def unknown_extents(self) -> tuple[tuple[str, int], ...]:
        """Each array and dimension, from 0, whose upper end `out_of_bounds` cannot check."""
        shapes = ((name, self._model.arrays[name].shape) for name in self._arrays(None))
        return tuple((name, i) for name, shape in shapes for i, x in enumerate(shape) if x is None)

    def _arrays(self, array: str | None) -> list[str]:
        return touched_arrays(self._evaluated) if array is None else [array]

    def _size(self, cells: Callable[[Model, str], Cells], array: str | None, in_bytes: bool) -> Any:
        parts = [cells(self._evaluated, name) for name in self._arrays(array)]
        return footprints.total_size(self._evaluated, parts, in_bytes)

    def _by_loop(self, sizes: Mapping[str, Any]) -> list[tuple[str, Any]]:
        if not isinstance(sizes, Mapping):
            raise InvalidArgumentError(f'tile sizes are a dict such as {{"i": 32}}, not {sizes!r}')
        return [(self._find_loop(name).node.name, size) for name, size in sizes.items()]

    def _shape(self, array: str, shape: Sequence[int | str | None]) -> list[Expr | None]:
        if array not in self._model.arrays:
            raise UnknownNameError("array", array, self._model.arrays)
        declared, extents = self._model.arrays[array].shape, listed(shape, "a shape")
        if len(extents) != len(declared):
            raise InvalidArgumentError(f"{array} has {len(declared)} dimensions, not {shape!r}")
        names: dict[str, Expr] = {name: Parameter(name) for name in self._program.parameters}
        names |= {name: Literal(value) for name, value in self._program.bound}
        if unknown := [x for x in extents if isinstance(x, str) and x not in names]:
            raise UnknownNameError("parameter", unknown[0], names)
        return [
            old
            if x is None
            else names[x]
            if isinstance(x, str)
            else Literal(integer(x, "an extent"))
            for x, old in zip(extents, declared)
        ]


def _tile_size(size: Any) -> int | str:
    if isinstance(size, str) and not size.isidentifier():
        raise InvalidArgumentError(f'a tile size is a number or a name such as "T", not {size!r}')
    named = isinstance(size, str) or getattr(size, "is_Symbol", False)
    return str(size) if named else positive(size, "a tile size")
