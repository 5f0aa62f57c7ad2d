"""The steps of a `Schedule` that run iterations at once, on threads or in vectors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Self

from polyana.api.steps.base import LoopName, Steps, one_list
from polyana.transform.steps.catalog import step


class ParallelSteps(Steps):
    __slots__ = ()

    def parallelize(
        self,
        loop: LoopName,
        reductions: bool | Iterable[str] = False,
        private: bool | Iterable[str] = False,
    ) -> Self:
        """Mark a loop to run on several threads. That is legal if it carries no dependence.

        The two options apply to this loop alone. Each is True for all variables that qualify, or a
        list of their names.

        Args:
            loop: The loop.
            reductions: Let it carry updates by `+`, `*`, min or max. This changes the rounding of
                floats.
            private: Let it reuse variables that each iteration writes before it reads them.

        Raises:
            UnknownNameError: There is no such loop or variable.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/matmul_update.c").schedule()
            >>> [s.parallelize(loop).check().status for loop in s.loops]
            ['legal', 'legal', 'illegal']
            >>> s.parallelize("k", reductions=True).check().status
            'legal'
        """
        return self._then(step("parallelize", loop, reductions, private))

    def serialize(self, loop: LoopName) -> Self:
        """Remove the marks of `parallelize` and `vectorize` from a loop.

        Args:
            loop: The loop.

        Raises:
            UnknownNameError: There is no such loop.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/heat_1d.c").schedule().parallelize("t")
            >>> s.check().status, s.serialize("t").check().status
            ('illegal', 'legal')
        """
        return self._then(step("serialize", loop))

    def vectorize(self, loop: LoopName, width: int | None = None) -> Self:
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

    def wavefront(self, *loops: LoopName | Sequence[LoopName], parallel: bool = True) -> Self:
        """Run nested loops along their diagonals, so that the points of one diagonal are parallel.

        The first loop then runs over the sum of all the indices.

        Args:
            *loops: Two or more perfectly nested loops: one by one, or as a list.
            parallel: Mark the second loop parallel.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops are not perfectly nested.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/gauss_seidel.c").schedule()
            >>> s.parallelize("j").check().status, s.wavefront("i", "j").check().status
            ('illegal', 'legal')
        """
        return self._then(step("wavefront", one_list(loops), parallel))
