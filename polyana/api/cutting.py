"""The steps of a `Schedule` that cut loops and statements into parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from polyana.api.views import Loop, Statement
from polyana.transform.steps.catalog import Step, step


class CuttingSteps:
    """A loop that is not known is an `UnknownNameError`, and any other argument that makes no
    sense an `InvalidArgumentError`."""

    __slots__ = ()

    def _then(self, step: Step) -> Self:
        raise NotImplementedError

    def split(self, part: str | Loop | Statement, condition: str) -> Self:
        """Cut a loop or a statement in two. The instances where a condition holds run first.

        They keep their names, and the rest run in copies such as `i.1` and `S0.1`.

        Args:
            part: The loop or the statement.
            condition: Text that is affine in the parameters and in the indices of loops, as they
                stand after earlier steps.

        Raises:
            UnknownNameError: There is no such loop or statement.
            InvalidArgumentError: The condition cannot be read, or is not affine.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def mirror(N, A):
            ...     for i in range(N):
            ...         A[i] = A[N - 1 - i]''', format="python")
            >>> s = k.schedule().split("i", "2 * i < N").parallelize("i").parallelize("i.1")
            >>> print(s.apply().to_python())
            def mirror(N, A):
                for i in range((N + 1) // 2):  # parallel
                    A[i] = A[N - 1 - i]
                for i in range((N + 1) // 2, N):  # parallel
                    A[i] = A[N - 1 - i]
            <BLANKLINE>
        """
        return self._then(step("split", part, condition))

    def peel(self, loop: str | Loop, first: int | None = None, last: int = 0) -> Self:
        """Take the first or last iterations out of a loop. The order does not change.

        The middle keeps the loop's name. The loop may be shorter than what is peeled.

        Args:
            loop: The loop.
            first: How many iterations to take from the start. By default one, unless `last` is
                given.
            last: How many to take from the end.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: A count is negative.
            UnsupportedError: The loop's bounds depend on data.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def spread(N, A):
            ...     for i in range(N):
            ...         A[i] += A[0]''', format="python")
            >>> print(k.schedule().peel("i", first=1).parallelize("i").apply().to_python())
            def spread(N, A):
                if N >= 1:
                    A[0] += A[0]
                for i in range(1, N):  # parallel
                    A[i] += A[0]
            <BLANKLINE>
        """
        return self._then(step("peel", loop, int(not last) if first is None else first, last))

    def diamond(
        self,
        time: str | Loop,
        space: str | Loop,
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

    def separate_full_tiles(self, loop: str | Loop | None = None) -> Self:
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

    def vectorize(self, loop: str | Loop, width: int | None = None) -> Self:
        """Mark a loop to run in the lanes of a vector. In C it gets `#pragma omp simd`.

        That is legal if the loop carries no dependence. A sum needs `reassociate` first.

        Args:
            loop: The loop.
            width: Let it carry the dependences whose ends are at least this many indices apart.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The width is not positive.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''void f(int N, float A[N]) {
            ...   for (int i = 8; i < N; i++) A[i] = A[i - 8];
            ... }''')
            >>> k.schedule().vectorize("i").check().status
            'illegal'
            >>> print(k.schedule().vectorize("i", width=8).apply().to_c())
            void f(long N, float A[restrict N])
            {
              #pragma omp simd safelen(8)
              for (long i = 8; i < N; i++)
                A[i] = A[i - 8];
            }
            <BLANKLINE>
        """
        return self._then(step("vectorize", loop, width))
