"""Memory-based dependences: pairs of instances that touch one cell, where one of them writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from polyana.affine.interval import Interval
from polyana.analysis.differences import DifferenceSolver
from polyana.analysis.model import (
    AccessModel,
    AccessPiece,
    LoopModel,
    Model,
    StatementModel,
    comparable,
)
from polyana.analysis.overlap import boxes_meet, cells_at_large_sizes, indices_at_large_sizes
from polyana.analysis.regions import dim_form, equal, moved
from polyana.constraints.region import EVERYWHERE, Conjunction, Region, conjoin, intersect
from polyana.constraints.union import Relation, relation_of
from polyana.isl.dependence import Distance, Meetings, meetings

Arc = tuple[bool, int | None, Distance]
"""Whether a dependence goes from the first access to the second, its depth and its distance."""


class DependenceModel(NamedTuple):
    """The pairs from `source` to `sink` that the common loop `depth` carries, or none does.

    `among` narrows them to some of those pairs, as dataflow does. `within` narrows them to pieces
    of the statements; there may then be no pair, and `distance` only covers those that there are.
    """

    source: AccessModel
    sink: AccessModel
    depth: int | None
    distance: Distance
    exact: bool
    among: Relation | None = None
    within: Region = EVERYWHERE

    @property
    def kind(self) -> str:
        if not self.source.is_write:
            return "anti" if self.sink.is_write else "input"
        return "output" if self.sink.is_write else "flow"

    @property
    def loops(self) -> tuple[LoopModel, ...]:
        """The loops around both ends."""
        return self.source.statement.loops[: len(self.distance)]

    @property
    def direction(self) -> tuple[str, ...]:
        """Per common loop, how the source's iteration compares with the sink's in time."""
        return direction_of(self.distance, [loop.node.step < 0 for loop in self.loops])

    def relation(self) -> Relation:
        """The pairs, from the source's indices to the sink's."""
        source, sink = self.source.statement, self.sink.statement
        ordered = pairs_of(intersect((self._order(),), self.within), source, sink)
        among = self.among or pairs_of(conflicts(self.source, self.sink), source, sink)
        pieces = [part.intersect(piece) for part in ordered.pieces for piece in among.pieces]
        if len(pieces) > 1:
            pieces = [piece for piece in pieces if not piece.is_empty()]
        return replace(ordered, pieces=tuple(pieces))

    def _order(self) -> Conjunction:
        offset = len(self.source.statement.loops)
        forms: Conjunction = ()
        for level, loop in enumerate(self.loops):
            before, after = dim_form(level), dim_form(offset + level)
            if level + 1 == self.depth:
                gap = after.minus(before) if loop.node.step > 0 else before.minus(after)
                scale = loop.node.scale and loop.scope.form(loop.node.scale)
                return (*forms, gap.shifted(-1), *([gap.minus(scale)] if scale else ()))
            forms += equal(after, before)
        return forms


def direction_of(distance: Distance, downward: Sequence[bool]) -> tuple[str, ...]:
    signs = []
    for (least, greatest), is_downward in zip(distance, downward):
        ahead, behind = greatest is None or greatest > 0, least is None or least < 0
        if is_downward:
            ahead, behind = behind, ahead
        level = (least is None or least <= 0) and (greatest is None or greatest >= 0)
        signs.append("*" if ahead and behind else "<" * ahead + ">" * behind + "=" * level)
    return tuple(signs)


def pairs_of(region: Region, source: StatementModel, sink: StatementModel) -> Relation:
    """A region over both statements' indices as a relation; the sink's names get a prime."""
    primed = [f"{index}'" for index in sink.scope.indices]
    scope = source.scope
    return relation_of(region, scope.indices, primed, scope.parameters, source.name, sink.name)


def conflicts(first: AccessModel, second: AccessModel) -> Region:
    """The pairs of instances, in either order, at which two accesses share a cell."""
    first, second = comparable(first, second)
    offset = len(first.statement.loops)
    region = []
    for where, cell in second.cases:
        later = [moved(form, offset) for form in where]
        intervals = [x and (moved(x[0], offset), moved(x[1], offset)) for x in cell]
        for case in first.cases:
            overlaps = [
                form
                for a, b in zip(case.cell, intervals)
                if a and b
                for form in (b[1].minus(a[0]), a[1].minus(b[0]))
            ]
            if (forms := conjoin(case.where, *overlaps, *later)) is not None:
                region.append(forms)
    return tuple(region)


def arcs_of(found: Meetings, loops: Sequence[LoopModel], ordered: bool) -> Iterator[Arc]:
    """Put meetings in execution order. With `ordered`, the first statement precedes the second."""
    for (level, sign), distance in sorted(found.items()):
        if not sign:
            if ordered:
                yield True, None, distance
        elif (sign > 0) == (loops[level].node.step > 0):
            yield True, level + 1, distance
        else:
            mirrored = tuple((b and -b, a and -a) for a, b in distance)
            yield False, level + 1, mirrored


def in_order(dependences: list[DependenceModel]) -> list[DependenceModel]:
    """By source statement, then by sink statement, and otherwise as given."""
    return sorted(dependences, key=lambda d: (d[0].statement.number, d[1].statement.number))


class _Pattern:
    """What accesses have in common when they differ only in names, and its answers so far."""

    __slots__ = ("arcs", "box")

    def __init__(self, box: Sequence[Interval] | None) -> None:
        self.box = box
        self.arcs: dict[object, Sequence[Arc]] = {}


_APART: Sequence[Arc] = ((True, None, ()),)


def memory_dependences(
    model: Model, *, fast: bool = True, reuse: bool = False
) -> list[DependenceModel]:
    """Every dependence, per pair of accesses and depth. Without `fast`, isl finds them all.

    With `reuse`, it gives instead the pairs of reads of one cell of an array.
    """
    solver = DifferenceSolver()
    patterns: dict[tuple[int, tuple[AccessPiece, ...]], _Pattern] = {}
    result = []

    indices = cache(indices_at_large_sizes)
    is_one_nest = all(x.common_loops(model.statements[0]) for x in model.statements)

    def new_pattern(depth: int, cases: tuple[AccessPiece, ...]) -> _Pattern:
        ranges = indices(cases[0].where, depth) if cases and not is_one_nest else None
        return _Pattern(None if ranges is None else cells_at_large_sizes(cases[0], ranges))

    def solve(first: AccessModel, second: AccessModel, loops: Sequence[LoopModel]) -> list[Arc]:
        a, b = first.statement, second.statement
        found = solver.meetings(first.cases, second.cases, len(loops)) if fast else None
        if found is None:
            found = meetings(pairs_of(conflicts(first, second), a, b), len(loops))
        return list(arcs_of(found, loops, a is not b))

    for accesses in model.accesses.values():
        if reuse:
            accesses = [x for x in accesses if x.ref.subscripts and not x.is_write]
        elif not any(access.is_write for access in accesses):
            continue
        earlier: list[tuple[AccessModel, _Pattern]] = []
        writers: list[tuple[AccessModel, _Pattern]] = []
        for second in accesses:
            b = second.statement
            shape = len(b.loops), second.cases
            pattern = patterns.get(shape) or patterns.setdefault(shape, new_pattern(*shape))
            earlier.append((second, pattern))
            if second.is_write:
                writers.append((second, pattern))
            for first, other in earlier if second.is_write or reuse else writers:
                a = first.statement
                loops = a.common_loops(b)
                exact = first.exact and second.exact
                if not exact and first.unsplit and second.unsplit:
                    exact = first.unsplit.exact and second.unsplit.exact
                    arcs: Sequence[Arc] | None = solve(first.unsplit, second.unsplit, loops)
                elif fast and not loops and a is not b and boxes_meet(other.box, pattern.box):
                    arcs = _APART
                else:
                    key = other, a is b, *[loop.node.step for loop in loops]
                    if (arcs := pattern.arcs.get(key)) is None:
                        arcs = pattern.arcs[key] = solve(first, second, loops)
                for forward, depth, distance in arcs or ():
                    if forward:
                        result.append(DependenceModel(first, second, depth, distance, exact))
                    elif first is not second:
                        result.append(DependenceModel(second, first, depth, distance, exact))
    if any(loop.node.scale for loop in model.loops):
        result = [d for d in result if not _is_within_a_step(d)]
    return in_order(result)


def _is_within_a_step(dependence: DependenceModel) -> bool:
    """Whether all its pairs are closer than the step of their loop, which domains cannot state."""
    depth = dependence.depth
    return bool(
        depth and dependence.loops[depth - 1].node.scale and dependence.relation().is_empty()
    )
