"""A dependence between two accesses: its record, its pairs and their order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from polyana.analysis.model import AccessModel, LoopModel, StatementModel, Stretch, comparable
from polyana.analysis.regions import dim_form, equal, moved
from polyana.constraints.region import EVERYWHERE, Conjunction, Region, conjoin, intersect
from polyana.constraints.union import Relation, relation_of
from polyana.isl.dependence import Distance, Meetings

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
    def is_settled(self) -> bool:
        """Whether it has a pair, and the ends of each range of `distance` are attained."""
        return self.within == EVERYWHERE

    @property
    def loops(self) -> tuple[LoopModel, ...]:
        """The loops around both ends."""
        return self.source.statement.loops[: len(self.distance)]

    @property
    def direction(self) -> tuple[str, ...]:
        """Per common loop, how the source's iteration compares with the sink's in time."""
        return direction_of(self.distance, [loop.node.step < 0 for loop in self.loops])

    def relation(self, tidy: bool = True) -> Relation:
        """The pairs, from the source's indices to the sink's. If `tidy`, with no empty pieces."""
        source, sink = self.source.statement, self.sink.statement
        ordered = pairs_of(intersect((self.order(),), self.within), source, sink)
        among = self.among or pairs_of(conflicts(self.source, self.sink), source, sink)
        pieces = [part.intersect(piece) for part in ordered.pieces for piece in among.pieces]
        if tidy and len(pieces) > 1:
            pieces = [piece for piece in pieces if not piece.is_empty()]
        return replace(ordered, pieces=tuple(pieces))

    def order(self) -> Conjunction:
        """That the pair first differs in the loop `depth`, and runs forward in it."""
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


class Candidate(DependenceModel):
    """The pairs of two accesses at one depth, before anything has been solved.

    There may be none, and `distance` says no more than `depth` does. Users never see one.
    """

    __slots__ = ()

    @property
    def is_settled(self) -> bool:
        return False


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

    # The cases of a domain in many parts mostly have one cell, which mostly rules out the other.
    cells, region = {case.cell for case in first.cases}, []
    for cell, cases in groupby(second.cases, attrgetter("cell")):
        overlaps = {other: overlap(other, cell, offset) for other in cells}
        if all(conjoin((), *forms) is None for forms in overlaps.values()):
            continue
        earlier = [(case.where, overlaps[case.cell]) for case in first.cases]
        for case in cases:
            later = [moved(form, offset) for form in case.where]
            region += [conjoin(where, *same, *later) for where, same in earlier]
    return tuple(forms for forms in region if forms is not None)


def overlap(first: tuple[Stretch, ...], second: tuple[Stretch, ...], offset: int) -> Conjunction:
    """That two boxes of cells meet, where the dims of the second start at `offset`."""
    forms: Conjunction = ()
    for a, b in zip(first, second):
        if a and b:
            forms += moved(b[1], offset).minus(a[0]), a[1].minus(moved(b[0], offset))
    return forms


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
    count = len(dependences[0].source.statement.model.statements) if dependences else 0
    # Integers compare several times faster than pairs do.
    return sorted(
        dependences, key=lambda d: d.source.statement.number * count + d.sink.statement.number
    )
