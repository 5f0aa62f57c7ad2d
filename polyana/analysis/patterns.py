"""The dependences between two accesses, solved once for each pair of patterns."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache

from polyana.analysis.dependences import (
    Arc,
    Candidate,
    DependenceModel,
    arcs_of,
    conflicts,
    pairs_of,
)
from polyana.analysis.differences import DifferenceSolver
from polyana.analysis.model import AccessModel, AccessPiece, LoopModel, comparable
from polyana.analysis.overlap import Box, boxes_meet, cells_at_large_sizes
from polyana.isl.dependence import Meetings, meetings


class Pattern:
    """What accesses have in common when they differ only in names, and its answers so far."""

    def __init__(self, depth: int, cases: tuple[AccessPiece, ...]) -> None:
        self.depth, self.cases = depth, cases
        self.arcs: dict[object, Sequence[Arc]] = {}

    @cached_property
    def box(self) -> Box | None:
        return cells_at_large_sizes(self.cases[0], self.depth) if self.cases else None


class Effort:
    """How much more work isl may be given, in the units of `allows`."""

    def __init__(self, left: float) -> None:
        self.left, self.is_spent = left, False

    def allows(self, first: Pattern, second: Pattern, common: int) -> bool:
        # Each piece has a distance for every two common loops, in as many dims again.
        cost = len(first.cases) * len(second.cases) * (common + 1) ** 3
        if cost > self.left:
            self.is_spent = True
            return False
        self.left -= cost
        return True


class PairSolver:
    """Tries the exact tests from the quickest to the most general. Without `fast`, only isl's.

    A pattern names no array, index or parameter, so the answers hold for any model.
    """

    def __init__(self, fast: bool = True) -> None:
        self.fast = fast
        self._differences = DifferenceSolver()
        self._patterns: dict[tuple[int, tuple[AccessPiece, ...]], Pattern] = {}
        self._by_identity: dict[int, tuple[Pattern, object]] = {}  # with what keeps the id in use
        self._meetings: dict[object, Meetings] = {}

    def for_another_model(self) -> PairSolver:
        """A solver that shares this one's answers."""
        other = copy(self)
        other._by_identity = {}
        return other

    def pattern(self, access: AccessModel) -> Pattern:
        # Like accesses of a model share their cases, which are slow to hash.
        known = self._by_identity.get(id(access.cases))
        if known is None:
            shape = len(access.statement.loops), access.cases
            pattern = self._patterns.setdefault(shape, Pattern(*shape))
            known = self._by_identity[id(access.cases)] = pattern, access.cases
        return known[0]

    def between(
        self, first: AccessModel, second: AccessModel, effort: Effort
    ) -> list[DependenceModel]:
        """The dependences in both directions. The first's statement is not after the second's."""
        a, b = first.statement, second.statement
        loops = a.loops if a is b else a.common_loops(b)
        x, y = (first, second) if first.exact and second.exact else comparable(first, second)
        exact, kind = x.exact and y.exact, DependenceModel
        arcs = self._arcs(x, y, loops, effort)
        if arcs is None:
            kind, arcs = Candidate, list(arcs_of(_any_meeting(len(loops)), loops, a is not b))
        found = []
        for forward, depth, distance in arcs:
            if forward or first is not second:
                ends = (first, second) if forward else (second, first)
                dependence = kind(*ends, depth, distance, exact)
                # Domains cannot state a step that is not a constant, but the relation does.
                is_scaled = depth and loops[depth - 1].node.scale and dependence.is_settled
                if not (is_scaled and dependence.relation().is_empty()):
                    found.append(dependence)
        return found

    def _arcs(
        self, first: AccessModel, second: AccessModel, loops: Sequence[LoopModel], effort: Effort
    ) -> Sequence[Arc] | None:
        """None if only isl can tell, and that takes more than the effort."""
        a, b = first.statement, second.statement
        source, sink = self.pattern(first), self.pattern(second)
        if self.fast and not loops and a is not b and boxes_meet(source.box, sink.box):
            return ((True, None, ()),)
        key = source, a is b, *[loop.node.step for loop in loops]
        if (arcs := sink.arcs.get(key)) is not None:
            return arcs
        found = None
        if self.fast:
            found = self._differences.meetings(first.cases, second.cases, len(loops))
        if found is None:
            if not effort.allows(source, sink, len(loops)):
                return None
            # The copies of an unrolled body have different patterns, but few different conflicts.
            problem = conflicts(first, second), len(a.loops), len(loops)
            if (found := self._meetings.get(problem)) is None:
                found = self._meetings[problem] = meetings(pairs_of(problem[0], a, b), len(loops))
        return sink.arcs.setdefault(key, list(arcs_of(found, loops, a is not b)))


@lru_cache
def _any_meeting(common: int) -> Meetings:
    """Every way in which pairs could differ."""
    found: Meetings = {(common, 0): ((0, 0),) * common}
    for level in range(common):
        for sign, gap in ((1, (1, None)), (-1, (None, -1))):
            found[level, sign] = (*[(0, 0)] * level, gap, *[(None, None)] * (common - level - 1))
    return found
