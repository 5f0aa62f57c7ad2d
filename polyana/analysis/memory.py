"""Memory-based dependences: pairs of instances that touch one cell, where one of them writes.

Distances cost far more than a yes or a no. So there are three ways to ask: for every dependence,
for a list that covers them all at a bounded cost, and whether one loop carries any.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf

from polyana.analysis.dependences import DependenceModel, in_order
from polyana.analysis.existence import Existence, rivals
from polyana.analysis.model import AccessModel, LoopModel, Model
from polyana.analysis.overlap import hold_one_cell
from polyana.analysis.patterns import Effort, PairSolver
from polyana.collector import seldom_collecting
from polyana.constraints.region import EVERYWHERE

_MODEST_EFFORT = 2_000  # about thirty pairs in three loops, or five in six


class MemoryDependences:
    """Those of one model, found when they are asked for. `effort` bounds the cost of `covering`."""

    def __init__(
        self, model: Model, solver: PairSolver | None = None, effort: float = _MODEST_EFFORT
    ) -> None:
        self.model, self.solver, self._effort = model, solver or PairSolver(), effort
        self._carries: dict[LoopModel, bool] = {}

    @cached_property
    def all(self) -> list[DependenceModel]:
        """One for each pair of accesses and each depth."""
        return self._found(Effort(inf))

    @property
    def is_solved(self) -> bool:
        return "all" in vars(self)

    def covering(self) -> list[DependenceModel]:
        """As `all`, but once the effort is spent, pairs that need isl are left as candidates."""
        if self.is_solved:
            return self.all
        found = self._found(left := Effort(self._effort))
        return found if left.is_spent else vars(self).setdefault("all", found)

    def reuses(self) -> list[DependenceModel]:
        """The pairs of reads of one cell of an array."""
        found: list[DependenceModel] = []
        for accesses in self.model.accesses.values():
            reads = [x for x in accesses if x.ref.subscripts and not x.is_write]
            found += self._of_array(reads, Effort(inf), reuse=True)
        return in_order(found)

    @cached_property
    def carried(self) -> dict[LoopModel, list[DependenceModel]]:
        """The dependences that each serial loop carries."""
        carried = defaultdict(list)
        for dependence in self.all:
            if dependence.depth:
                carried[dependence.source.statement.loops[dependence.depth - 1]].append(dependence)
        return dict(carried)

    @cached_property
    def existence(self) -> Existence:
        return Existence()

    def carries(self, loop: LoopModel) -> bool:
        """Whether the loop is in `carried`. The first dependence that is found settles it."""
        if self.is_solved:
            return loop in self.carried
        if loop not in self._carries:
            self._carries[loop] = any(
                d.depth == loop.depth and (d.is_settled or self.existence.has_sought(d, (), True))
                for d in self._inside(loop)
            )
        return self._carries[loop]

    def _inside(self, loop: LoopModel) -> Iterator[DependenceModel]:
        """Dependences and candidates, among which is one that the loop carries if there is any."""
        # Accesses of one pattern in the same loops all give the same answers.
        arrays: dict[str, dict[object, AccessModel]] = defaultdict(dict)
        for statement in loop.statements:
            for access in statement.accesses:
                kind = self.solver.pattern(access), access.is_write, access.exact, access.unsplit
                arrays[access.array].setdefault((*kind, statement.loops), access)
        for accesses in arrays.values():
            for group in rivals(list(accesses.values()), loop):
                writers: list[AccessModel] = []
                for position, second in enumerate(group):
                    writers += [second] * second.is_write
                    for first in group[: position + 1] if second.is_write else writers:
                        yield from self.solver.between(first, second, Effort(0))

    def _found(self, effort: Effort) -> list[DependenceModel]:
        found: list[DependenceModel] = []
        with seldom_collecting():
            for accesses in self.model.accesses.values():
                if any(access.is_write for access in accesses):
                    found += self._of_array(accesses, effort)
            return in_order(found)

    def _of_array(
        self, accesses: Sequence[AccessModel], effort: Effort, reuse: bool = False
    ) -> list[DependenceModel]:
        """Most pairs of a long program are in different nests, and are known to share a cell."""
        solver, new = self.solver, tuple.__new__  # a record's own constructor takes twice as long
        found: list[DependenceModel] = []
        earlier: list[tuple[AccessModel, object]] = []
        writers: list[tuple[AccessModel, object]] = []
        nests = [x.statement.loops[0] if x.statement.loops else x.statement for x in accesses]
        is_simple = solver.fast and bool(nests) and nests[0] is not nests[-1]
        boxes = [solver.pattern(x).box if is_simple and x.exact else None for x in accesses]
        for second, nest, holds in zip(accesses, nests, hold_one_cell(boxes)):
            earlier.append((second, nest if holds else None))
            if second.is_write:
                writers.append(earlier[-1])
            for first, other in earlier if second.is_write or reuse else writers:
                if holds and other is not None and other is not nest:
                    fields = first, second, None, (), True, None, EVERYWHERE
                    found.append(new(DependenceModel, fields))
                else:
                    found += solver.between(first, second, effort)
        return found


def memory_dependences(model: Model, *, fast: bool = True) -> list[DependenceModel]:
    """Every dependence, per pair of accesses and depth. Without `fast`, isl finds them all."""
    return MemoryDependences(model, PairSolver(fast)).all
