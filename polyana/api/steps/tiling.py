"""The steps of a `Schedule` that run loops in tiles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from polyana.api.steps.base import LoopName, Steps
from polyana.transform.steps.catalog import step


class TilingSteps(Steps):
    __slots__ = ()

    def strip_mine(self, loop: LoopName, size: int | str) -> Self:
        """Tile one loop: `for i:` becomes `for i_tile: for i:`.

        Args:
            loop: The loop.
            size: A positive integer, or a new name as for `tile`.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The size is neither.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/heat_1d.c").schedule().strip_mine("x", 32).loops
            ('t', 'x_tile', 'x')
        """
        return self._then(step("strip_mine", loop, size))

    def tile(self, sizes: Mapping[Any, int | str | Sequence[int | str]]) -> Self:
        """Run loops in blocks: `for i: for j:` becomes `for i_tile: for j_tile: for i: for j:`.

        A tile holds the indices that have the same `floor(index / size)`.

        Args:
            sizes: A size for each loop. A list of sizes gives several levels of tiles, from the
                outermost. A size may be a new name, which becomes a parameter that is at least 1;
                the schedule is then legal only if it is so at every size.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: A size is neither a positive integer nor a new name.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/matmul_update.c").schedule().tile({"i": 32, "j": "Tj"})
            >>> s.loops, s.apply().parameters
            (('i_tile', 'j_tile', 'i', 'j', 'k'), ('n', 'Tj'))
        """
        return self._then(step("tile", sizes))

    def diamond(
        self,
        time: LoopName,
        space: LoopName,
        size: int | str = 32,
        slope: int = 1,
        inner: int | str | Sequence[int | str] = (),
    ) -> Self:
        """Tile a stencil in diamonds, so that all the tiles along `space` can start at once.

        `for t: for i:` becomes `for t_tile: for i_tile: for t: for i:`, where `i_tile` carries no
        dependence. All sweeps in the time loop are tiled together.

        Args:
            time: The time loop.
            space: A loop inside it.
            size: A diamond's width: a number or a new name.
            slope: How many cells the stencil reaches in one sweep.
            inner: Sizes for skewed tiles of the loops inside `space`, which otherwise stay whole.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: `space` is not inside `time`, or a size is not positive.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def heat(T, N, A):
            ...     for t in range(T):
            ...         for i in range(1, N - 1):
            ...             A[t + 1, i] = A[t, i - 1] + A[t, i + 1]''', format="python")
            >>> s = k.schedule().diamond("t", "i", size=8).parallelize("i_tile")
            >>> print(s)
            heat.schedule().diamond('t', 'i', size=8).parallelize('i_tile')
            for t_tile:
              for i_tile, parallel:
                for t:
                  for i:
                    S0(t, i) at (..., (t + i) // 8, t, i)
            >>> s.check()
            legal
        """
        return self._then(step("diamond", time, space, size, slope, inner))

    def separate_full_tiles(self, loop: LoopName | None = None) -> Self:
        """Give full tiles code of their own, with constant trip counts and no `min` or `max`.

        Args:
            loop: Do so only in the nest of this loop. By default, in all tiles of the schedule.

        Raises:
            UnknownNameError: There is no such loop.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def clear(N, A):
            ...     for i in range(N):
            ...         A[i] = 0''', format="python")
            >>> print(k.schedule().tile({"i": 8}).separate_full_tiles().apply().to_python())
            def clear(N, A):
                for i_tile in range((N + 7) // 8):
                    if N >= 8 * i_tile + 8:
                        for i in range(8 * i_tile, 8 * i_tile + 8):
                            A[i] = 0
                    else:
                        for i in range(8 * i_tile, N):
                            A[i] = 0
            <BLANKLINE>
        """
        return self._then(step("separate_full_tiles", loop))
