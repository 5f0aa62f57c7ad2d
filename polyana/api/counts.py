"""Counts as sympy formulas: of a kernel's operations and cells.

A formula is right for every parameter value that the kernel's assumptions allow. One that rests
on an inexact access or condition is wrapped in `UpperBound`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from polyana.analysis.counts import footprints
from polyana.analysis.counts.bounds import OutOfBounds, out_of_bounds
from polyana.analysis.counts.cells import Cells, touched_arrays
from polyana.analysis.counts.operations import flop_count, operation_counts
from polyana.analysis.counts.tile_sizes import full_tile_flops, full_tile_footprint
from polyana.analysis.model import Model
from polyana.api.base import KernelBase
from polyana.api.regions import ArrayRegion
from polyana.arguments import integer, listed, positive
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir.expressions import Expr, Literal, Parameter


class KernelCounts(KernelBase):
    """The methods of `Kernel` that count."""

    def flops(self) -> Any:
        """Count the floating-point `+`, `-`, `*`, `/` and math calls, as they are written.

        Raises:
            UnsupportedError: The count has no bound, as with an unknown call.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul_update.c").assume("n >= 0").flops()
            2*n**3
        """
        return flop_count(self._evaluated, self._evaluated.statements)

    def operations(self) -> dict[str, Any]:
        """Count how often each operator or function is applied to data, integers included.

        Raises:
            UnsupportedError: A count has no bound, as in a loop that runs to `row[i]`.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/gauss_seidel.c").bind(steps=1, n=12).operations()
            {'*': 100, '+': 300}
        """
        return operation_counts(self._evaluated)

    def footprint(
        self, array: str | None = None, kind: str = "all", *, in_bytes: bool = False
    ) -> Any:
        """Count the distinct cells that the kernel touches.

        Args:
            array: The array to count. By default, the total over all arrays but scalars.
            kind: "all", "read" or "write".
            in_bytes: Count bytes instead of cells.

        Raises:
            UnknownNameError: There is no such array.
            InvalidArgumentError: There is no such kind.
            UnsupportedError: The count has no bound.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/matmul_update.c").assume("n >= 0")
            >>> k.footprint(), k.footprint(kind="write", in_bytes=True)
            (3*n**2, 8*n**2)
        """
        return self._size(lambda model, x: footprints.touched(model, x, kind), array, in_bytes)

    def live_in(self, array: str | None = None, *, in_bytes: bool = False) -> Any:
        """Count the cells whose values from before the kernel are read.

        Args:
            array: The array to count. By default, the total over all arrays but scalars.
            in_bytes: Count bytes instead of cells.

        Raises:
            UnknownNameError: There is no such array.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/matmul.c").bind(n=4, m=5, p=6)
            >>> k.live_in("A"), k.live_in("C")
            (24, 0)
        """
        return self._size(footprints.live_in, array, in_bytes)

    def live_out(self, array: str | None = None, *, in_bytes: bool = False) -> Any:
        """Count the cells that the kernel writes and its caller can see.

        Args:
            array: The array to count. By default, the total over all arrays but scalars.
            in_bytes: Count bytes instead of cells.

        Raises:
            UnknownNameError: There is no such array.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/matmul.c").bind(n=4, m=5, p=6)
            >>> k.live_out("A"), k.live_out("C")
            (0, 20)
        """
        return self._size(footprints.live_out, array, in_bytes)

    def intensity(self) -> Any:
        """Give the flops for each byte of footprint. It is `nan` where nothing is touched.

        If a count in it is only bounded, it is an `UpperBound`, a `LowerBound` or an `Estimate`.

        Raises:
            UnsupportedError: One of the counts has no bound.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul_update.c").assume("n >= 1").intensity()
            n/12
        """
        from polyana.counting.labels import ratio

        return ratio(self.flops(), self.footprint(in_bytes=True))

    def tile_region(self, sizes: Mapping[str, int], array: str, kind: str = "all") -> ArrayRegion:
        """Describe the cells of an array that one tile touches.

        The loops around the tile stand still, and the other loops in it run in full.

        Args:
            sizes: A number for each tiled loop, by name.
            array: The array's name.
            kind: "all", "read" or "write".

        Raises:
            UnknownNameError: There is no such loop or array.
            InvalidArgumentError: A size is not a positive integer, or there is no such kind.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/jacobi_2d.c").assume("n >= 100 and steps >= 1")
            >>> k.tile_region({"i.0": 32, "j.0": 32}, "A").buffer_shape
            (34, 34)
        """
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
        """Count the cells that a full tile touches.

        The count is an `UpperBound` where it can depend on the tile's position.

        Args:
            sizes: A size for each tiled loop, by name: a number, a name or a sympy symbol.
            array: The array to count. By default, the total over all arrays but scalars.
            kind: "all", "read" or "write".
            in_bytes: Count bytes instead of cells.

        Raises:
            UnknownNameError: There is no such loop or array.
            InvalidArgumentError: A size is no positive integer or name, or there is no such kind.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul_update.c").tile_footprint({"i": "T", "j": "T", "k": "T"})
            3*T**2
        """
        known = {name: _tile_size(size) for name, size in self._by_loop(sizes)}
        return full_tile_footprint(self._evaluated, known, self._arrays(array), kind, in_bytes)

    def tile_intensity(self, sizes: Mapping[str, Any]) -> Any:
        """Give the flops of a full tile for each byte of its `tile_footprint`.

        That footprint is the tile's traffic, if it fits in the cache. The result is labelled as
        that of `intensity` is.

        Args:
            sizes: As for `tile_footprint`.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: A size is neither a positive integer nor a name.

        Examples:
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
        """List the accesses that are not proved to stay in their arrays, in source order.

        Where the source gives no extent, only the lower end is checked; see `unknown_extents`.

        Args:
            shapes: Shapes by array name. An extent is a number, a parameter's name, or None to keep
                what the source says.

        Raises:
            UnknownNameError: There is no such array or parameter.
            InvalidArgumentError: A shape has the wrong number of dimensions.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads("void f(int n, int *A) { for (int i = 0; i <= n; i++) A[i] = 0; }")
            >>> [access.sides for access in k.out_of_bounds({"A": ["n"]})]
            [((0, 'upper'),)]
        """
        if not isinstance(shapes, Mapping | None):
            raise InvalidArgumentError(f'shapes is a dict such as {{"A": ("N", 8)}}: {shapes!r}')
        known = {name: self._shape(name, shape) for name, shape in (shapes or {}).items()}
        return out_of_bounds(self._evaluated, known)

    @property
    def unknown_extents(self) -> tuple[tuple[str, int], ...]:
        """Each array and dimension, from 0, whose upper end `out_of_bounds` cannot check.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads("void f(int n, int *A) { for (int i = 0; i < n; i++) A[i] = 0; }")
            >>> k.unknown_extents
            (('A', 0),)
        """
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
