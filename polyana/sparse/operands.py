"""An access together with the format that it is read or written in."""

from __future__ import annotations

from typing import NamedTuple

from polyana.ir.expressions import Expr, Index, Ref
from polyana.sparse.formats import DENSE, Format, groups
from polyana.sparse.notation import Assignment, indices_in


class Operand(NamedTuple):
    access: Ref
    layout: Format

    @property
    def subscripts(self) -> tuple[Expr, ...]:
        """One for each level."""
        return tuple(self.access.subscripts[dimension] for dimension in self.layout.order)

    @property
    def sparse_depth(self) -> int:
        """The number of levels down to the last sparse one."""
        return max((group.stop for group in groups(self.layout)), default=0)

    def iterated(self) -> dict[str, int]:
        """The indices that run over a sparse level, with that level.

        Any other subscript of a sparse level is known beforehand, and is searched for.
        """
        found = {}
        for level, subscript in enumerate(self.subscripts):
            new = isinstance(subscript, Index) and self.layout.levels[level] != DENSE
            if new and (index := indices_in(subscript)[0]) not in self.indices_above(level):
                found[index] = level
        return found

    def indices_above(self, level: int) -> tuple[str, ...]:
        return indices_in(*self.subscripts[:level])

    def in_loop_order(self, order: tuple[str, ...]) -> Operand:
        """With the same kinds of level, and its dimensions in the order that loops fix them."""

        def fixed(dimension: int) -> tuple[int, bool]:
            subscript = self.access.subscripts[dimension]
            depth = max(map(order.index, indices_in(subscript)), default=-1)
            return depth, not isinstance(subscript, Index)

        return Operand(
            self.access, Format(self.layout.levels, sorted(self.layout.order, key=fixed))
        )


class Plan(NamedTuple):
    """All that an emission needs. Every operand's format admits the order."""

    assignment: Assignment
    output: Operand
    inputs: tuple[Operand, ...]
    order: tuple[str, ...]

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.output, *self.inputs

    @property
    def assembly(self) -> str:
        """How the result is stored: `dense`, by `insertion` in order, or through a `workspace`."""
        depth = self.output.sparse_depth
        in_order = self.order[:depth] == self.output.indices_above(depth)
        return "dense" if not depth else "insertion" if in_order else "workspace"
