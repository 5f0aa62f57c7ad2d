"""The steps of a `Schedule` that change the order of its loops and statements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Self

from polyana.api.steps.base import LoopName, PartName, Steps, one_list
from polyana.transform.steps.catalog import step


class ReorderingSteps(Steps):
    __slots__ = ()

    def interchange(self, first: LoopName, second: LoopName) -> Self:
        """Swap two nested loops: `for i: for j:` becomes `for j: for i:`.

        Statements that stand between the two get loops of their own.

        Args:
            first: A loop.
            second: A loop inside it or around it.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops are not nested.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul_update.c").schedule().interchange("j", "k").loops
            ('i', 'k', 'j')
        """
        return self._then(step("interchange", first, second))

    def permute(self, *loops: LoopName | Sequence[LoopName]) -> Self:
        """Put nested loops in a new order.

        Args:
            *loops: The loops, from the new outermost: one by one, or as a list.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops are not nested, or one is named twice.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul_update.c").schedule().permute("k", "i", "j").loops
            ('k', 'i', 'j')
        """
        return self._then(step("permute", one_list(loops)))

    def reverse(self, loop: LoopName) -> Self:
        """Run a loop through the same indices in the other direction.

        Args:
            loop: The loop.

        Raises:
            UnknownNameError: There is no such loop.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/heat_1d.c").schedule()
            >>> s.reverse("x").check().status, s.reverse("t").check().status
            ('legal', 'illegal')
        """
        return self._then(step("reverse", loop))

    def skew(self, loop: LoopName, by: LoopName, factor: int = 1) -> Self:
        """Add a multiple of one loop's index to another's: `loop` becomes `loop + factor * by`.

        Skewing an inner loop by an outer one keeps the order, but can make a tiling legal.

        Args:
            loop: The loop whose index changes.
            by: A loop around it or inside it.
            factor: An integer.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops are not nested.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/heat_1d.c").schedule()
            >>> s.tilable_bands(), s.skew("x", by="t").tilable_bands()
            ([('t',), ('x',)], [('t', 'x')])
        """
        return self._then(step("skew", loop, by, factor))

    def shift(self, loop: LoopName, amount: int | str, statement: PartName | None = None) -> Self:
        """Add an amount to a loop's index, which delays its body against the code it is fused with.

        Args:
            loop: The loop.
            amount: An integer, or text that is affine in the parameters, such as "N - 1".
            statement: Shift only this statement or inner loop, and not the whole body.

        Raises:
            UnknownNameError: There is no such loop or statement.
            InvalidArgumentError: `statement` is not in the loop.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/jacobi_2d.c").schedule().fuse("i.0", "i.1")
            >>> s.check().status, s.shift("i.0", 1, statement="S1").check().status
            ('illegal', 'legal')
        """
        return self._then(step("shift", loop, amount, statement))

    def transform(self, loops: Sequence[LoopName], matrix: Iterable[Iterable[int]]) -> Self:
        """Replace the indices of perfectly nested loops by a matrix times those indices.

        The new loops run upward, and names stay with positions. A singular matrix is illegal.

        Args:
            loops: The loops, from the outermost.
            matrix: A square matrix of integers, with a row for each new loop.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops are not perfectly nested, or the matrix has the wrong
                shape.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/heat_1d.c").schedule()
            >>> print(str(s.transform(["t", "x"], [[1, 1], [1, 0]])).splitlines()[-1].strip())
            S0(t, x) at (t + x, t)
        """
        return self._then(step("transform", loops, matrix))

    def fuse(self, first: LoopName, second: LoopName) -> Self:
        """Join two loops: `for i: A` and `for j: B` become `for i: A; B`.

        Iterations with the same index run together, in the direction of `first`. The loops around
        the two are fused too. The new loop answers to both names.

        Args:
            first: A loop.
            second: A loop at the same depth.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops have different depths.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads("def f(A, B, C): B[:] = A[:] + 1; C[:] = B[:] * 2", "python")
            >>> k.schedule().fuse("B_0", "C_0").loops
            ('B_0',)
        """
        return self._then(step("fuse", first, second))

    def distribute(
        self, loop: LoopName, groups: Iterable[Iterable[PartName]] | None = None
    ) -> Self:
        """Cut a loop's body apart: `for i: A; B` becomes `for i: A` and `for i.1: B`.

        Args:
            loop: The loop.
            groups: The statements or inner loops of each new loop, in the order in which the loops
                should run. By default each child gets a loop. `Loop.distribution` gives legal
                groups.

        Raises:
            UnknownNameError: There is no such loop or statement.
            InvalidArgumentError: The groups do not hold each statement of the loop once.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul.c").schedule().distribute("j").loops
            ('i', 'j.1', 'j', 'k')
        """
        return self._then(step("distribute", loop, groups))

    def reorder(self, *parts: PartName | Sequence[PartName]) -> Self:
        """Put statements or loops that stand side by side in a new order.

        Args:
            *parts: The statements or loops, from the new first: one by one, or as a list.

        Raises:
            UnknownNameError: There is no such loop or statement.
            InvalidArgumentError: They do not stand side by side.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/jacobi_2d.c").schedule().reorder("i.1", "i.0").loops
            ('t', 'i.1', 'j.1', 'i.0', 'j.0')
        """
        return self._then(step("reorder", one_list(parts)))

    def sink(self, part: PartName, into: LoopName, at: int = 0) -> Self:
        """Move code into the loop beside it: `A; for i: B` becomes `for i: (A if i == at); B`.

        Args:
            part: A statement or a loop.
            into: A loop that stands beside it.
            at: The index at which the part runs.

        Raises:
            UnknownNameError: There is no such loop or statement.
            InvalidArgumentError: The two do not stand side by side.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/matmul.c").schedule()
            >>> s.sink("S0", into="k").check().status, s.sink("S0", "k", at=1).check().status
            ('legal', 'illegal')
        """
        return self._then(step("sink", part, into, at))
