"""The steps of a `Schedule` that cut loops and statements into parts, or repeat them."""

from __future__ import annotations

from typing import Self

from polyana.api.steps.base import LoopName, PartName, Steps
from polyana.transform.steps.catalog import step


class CuttingSteps(Steps):
    __slots__ = ()

    def split(self, part: PartName, condition: str) -> Self:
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

    def peel(self, loop: LoopName, first: int | None = None, last: int = 0) -> Self:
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

    def unroll(self, loop: LoopName, factor: int) -> Self:
        """Repeat a loop's body. A cleanup loop follows if iterations may be left over.

        Args:
            loop: The loop.
            factor: How many copies of the body to make.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The factor is not positive.
            LimitError: The factor passes the limit `unroll_factor`.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads("void f(int *A) { for (int i = 0; i < 8; i++) A[i] = 0; }")
            >>> [x.text for x in k.schedule().unroll("i", 2).apply().statements]
            ['A[i] = 0', 'A[i + 1] = 0']
        """
        return self._then(step("unroll", loop, factor))

    def unroll_and_jam(self, loop: LoopName, factor: int) -> Self:
        """Unroll an outer loop, and put the copies of its body together inside the inner loops.

        Args:
            loop: The outer loop.
            factor: How many copies to make.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The factor is not positive.
            LimitError: The factor passes the limit `unroll_factor`.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/matmul_update.c").bind(n=8)
            >>> [x.writes[0].text for x in k.schedule().unroll_and_jam("i", 2).apply().statements]
            ['C[i, j]', 'C[i + 1, j]']
        """
        return self._then(step("unroll_and_jam", loop, factor))
