"""The steps of a `Schedule` that move storage, or relax what must be kept."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Self

from polyana.api.steps.base import LoopName, Steps
from polyana.transform.steps.catalog import step


class StorageSteps(Steps):
    __slots__ = ()

    def privatize(self, array: str, at: LoopName | None = None) -> Self:
        """Give each iteration of a loop its own copy of a variable.

        The schedule is illegal if an iteration reads a value from outside itself. A value that is
        read after the loop, or that the caller sees, is saved to the original variable.

        Args:
            array: The variable's name.
            at: The loop. By default, the innermost that holds all the variable's uses.

        Raises:
            UnknownNameError: There is no such variable or loop.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def square(N, A):
            ...     for i in range(N):
            ...         t = A[i] + 1
            ...         A[i] = t * t''', format="python")
            >>> k.schedule().parallelize("i").check().status
            'illegal'
            >>> print(k.schedule().privatize("t").parallelize("i").apply().to_python())
            def square(N, A):
                for i in range(N):  # parallel
                    t = A[i] + 1
                    A[i] = t * t
            <BLANKLINE>
        """
        return self._then(step("privatize", array, at))

    def expand(self, array: str, along: LoopName | Sequence[LoopName]) -> Self:
        """Give a variable a new leading dimension for each of some nested loops.

        The schedule is illegal if a value would pass from one of the new cells to another.

        Args:
            array: The variable's name.
            along: A loop, or a list of nested loops.

        Raises:
            UnknownNameError: There is no such variable or loop.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''void square(int N, double A[N]) {
            ...   double t;
            ...   for (int i = 0; i < N; i++) { t = A[i] + 1; A[i] = t * t; }
            ... }''')
            >>> [s.text for s in k.schedule().expand("t", along=["i"]).apply().statements]
            ['t[i] = A[i] + 1', 'A[i] = t[i] * t[i]']
        """
        return self._then(step("expand", array, along))

    def contract(self, array: str) -> Self:
        """Keep only as much of a temporary as the schedule's final order needs. Its name stays.

        Each dimension wraps around, disappears or stays whole. The schedule is illegal if the
        caller sees the variable.

        Args:
            array: The variable's name.

        Raises:
            UnknownNameError: There is no such variable.
            InvalidArgumentError: The variable is an input.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''void pairs(int N, double A[N], double B[N]) {
            ...   double T[N];
            ...   for (int i = 0; i < N; i++) T[i] = A[i] * A[i];
            ...   for (int j = 1; j < N; j++) B[j] = T[j - 1] + T[j];
            ... }''')
            >>> k.schedule().fuse("i", "j").contract("T").apply().statements[-1].text
            'B[i] = T[(i - 1) % 2] + T[i % 2]'
        """
        return self._then(step("contract", array))

    def pack(
        self,
        array: str,
        at: LoopName,
        order: Sequence[int] | None = None,
        panels: Mapping[int, int] | None = None,
        read_only: bool = False,
    ) -> Self:
        """In each iteration of a loop, work on a dense copy of the cells that it uses.

        Cells are copied in if their values are read, and back if they are written.

        Args:
            array: The array's name.
            at: The loop.
            order: The array's dimensions in the order that the buffer has them. `[1, 0]`
                transposes.
            panels: Dimensions to cut into strips. `{1: 8}` cuts dimension 1 into strips of 8, and
                stores one strip after the other.
            read_only: Give a reference a buffer only if the iteration writes none of its cells.

        Raises:
            UnknownNameError: There is no such array or loop.
            InvalidArgumentError: The order or a panel does not fit the array's rank.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def rows(N, M, A, y):
            ...     for i in range(N):
            ...         for j in range(M):
            ...             y[i] += A[i, j]''', format="python")
            >>> [s.text for s in k.schedule().pack("y", at="i").apply().statements]
            ['y_packed[0] = y[i]', 'y_packed[0] = y_packed[0] + A[i, j]', 'y[i] = y_packed[0]']
        """
        return self._then(step("pack", array, at, order, panels, read_only))

    def reassociate(self, array: str) -> Self:
        """Let the updates that accumulate into a variable run in any order, or in parallel.

        For floating point, the verdict then says that rounding may change.

        Args:
            array: The variable's name.

        Raises:
            UnknownNameError: There is no such variable.
            InvalidArgumentError: No statement updates it with `+`, `*`, min or max.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def total(N, A):
            ...     s = 0.0
            ...     for i in range(N):
            ...         for j in range(N):
            ...             s += A[j, i]
            ...     return s''', format="python")
            >>> k.schedule().interchange("i", "j").check().status
            'illegal'
            >>> k.schedule().reassociate("s").interchange("i", "j").check()
            legal: rounding may change, as the updates of s may run in another order
        """
        return self._then(step("reassociate", array))
