"""The polyhedral model of a program: where each statement runs, and what it touches.

In every form here, dims are the indices of the enclosing loops, outermost first, and symbols
are the program's parameters. Every domain includes the program's assumptions. Where `exact` is
false, a region or a set of cells covers the true one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.analysis.regions import anonymous, dim_form, equal
from polyana.constraints.region import Conjunction, Region, intersect, pruned
from polyana.constraints.union import PointSet, Relation, points_of, relation_of
from polyana.ir.expressions import Expr, Ref
from polyana.ir.nodes import Array, Loop, Program, Statement, iterations_of
from polyana.ir.piecewise import Scope
from polyana.isl.values import parameters_of

Stretch = tuple[Linear, Linear] | None
"""The first and last position that a subscript covers; None when it could be any."""


class AccessPiece(NamedTuple):
    """The cells that an access touches in one part of its statement's domain."""

    where: Conjunction
    cell: tuple[Stretch, ...]


@dataclass(eq=False, repr=False)
class LoopModel:
    """`reach` is where the loop is entered, `scope` reads its bounds, and `exact` covers both."""

    node: Loop
    outer: tuple[LoopModel, ...]
    scope: Scope
    reach: Region
    exact: bool
    guards: tuple[tuple[Expr, bool], ...] = ()
    statements: list[StatementModel] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return len(self.outer) + 1

    @property
    def has_affine_bounds(self) -> bool:
        """Whatever is true of the loops and tests around it."""
        return self.exact or self.scope.inside(self.node.index).region(iterations_of(self.node))[1]

    @cached_property
    def region(self) -> Region:
        """The iterations, over the outer indices and its own."""
        runs, _ = self.scope.inside(self.node.index).region(iterations_of(self.node))
        return pruned(intersect(self.reach, runs))

    @cached_property
    def domain(self) -> PointSet:
        indices = (*self.scope.indices, self.node.index)
        return points_of(self.region, indices, self.scope.parameters)


@dataclass(eq=False, repr=False)
class StatementModel:
    """`number` counts statements in source order.

    `guards` are the enclosing conditions, each with the outcome that leads here. `region`
    holds the instances, in disjoint parts.
    """

    model: Model
    node: Statement
    number: int
    loops: tuple[LoopModel, ...]
    guards: tuple[tuple[Expr, bool], ...]
    scope: Scope
    region: Region
    exact: bool
    accesses: list[AccessModel] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.node.name

    @cached_property
    def domain(self) -> PointSet:
        return points_of(self.region, self.scope.indices, self.scope.parameters)

    def common_loops(self, other: StatementModel) -> tuple[LoopModel, ...]:
        if not self.loops or not other.loops or self.loops[0] is not other.loops[0]:
            return ()
        count = 0
        for mine, theirs in zip(self.loops, other.loops):
            if mine is not theirs:
                break
            count += 1
        return self.loops[:count]


@dataclass(eq=False, repr=False, slots=True)
class AccessModel:
    """One distinct reference of a statement, read or written. Its cases may overlap.

    A cell starts with `private_depth` indices, those of the loops that have the array afresh in
    each iteration. The subscripts follow; one that is linearised, as `i * N + j` is, stands as
    its parts `i, j`. `strides` then lists, for each subscript, the factors between its parts,
    and `unsplit` is the access as it was before, if it was affine.
    """

    statement: StatementModel
    ref: Ref
    is_write: bool
    exact: bool
    cases: tuple[AccessPiece, ...]
    rank: int
    private_depth: int
    strides: tuple[tuple[Linear, ...], ...] = ()
    unsplit: AccessModel | None = None

    @property
    def array(self) -> str:
        return self.ref.array

    def region(self) -> Region:
        """The pairs of an instance and a cell that it touches."""
        depth = len(self.statement.loops)
        return tuple(
            case.where + covers(case.cell, [dim_form(depth + i) for i in range(self.rank)])
            for case in self.cases
        )

    def relation(self) -> Relation:
        scope, cell = self.statement.scope, [f"cell{i}" for i in range(self.rank)]
        names = self.statement.name, self.array
        return relation_of(self.region(), scope.indices, cell, scope.parameters, *names)

    def outside(self) -> Region:
        """The instances at which a subscript is sure to be out of range."""
        access, scope = self.unsplit or self, self.statement.scope
        if not access.exact or access.strides:
            return ()
        region: Region = ()
        for at, extent in enumerate(scope.arrays[self.array].shape, self.private_depth):
            sizes = (extent and scope.value(extent)) or ()
            for case in access.cases:
                if at < len(case.cell) and (interval := case.cell[at]):
                    beyond = [(*when, interval[1].minus(size)) for when, size in sizes]
                    region += intersect((case.where,), ((interval[0].negated(),), *beyond))
        return region

    def subscripts(self, cell: list[int], parameters: list[int]) -> tuple[int, ...]:
        """A cell as the source would write it."""
        parts = iter(cell[self.private_depth :])
        if not self.strides:
            return tuple(parts)
        result = []
        for strides in self.strides:
            position = next(parts)
            for stride in strides:
                position = position * stride.to_expr().evaluate((), parameters) + next(parts)
            result.append(position)
        return tuple(result)


def comparable(first: AccessModel, second: AccessModel) -> tuple[AccessModel, AccessModel]:
    """Two accesses to one array, in the form that says most about the cells that they share."""
    return (first.unsplit, second.unsplit) if first.unsplit and second.unsplit else (first, second)


def covers(cell: tuple[Stretch, ...], position: list[Linear]) -> Conjunction:
    """That `position` is among these cells."""
    forms: Conjunction = ()
    for interval, x in zip(cell, position):
        if interval:
            first, last = interval
            forms += equal(x, first) if first == last else (x.minus(first), last.minus(x))
    return forms


@dataclass(eq=False, repr=False)
class Model:
    """Built by `polyana.analysis.builder.build_model`, and not changed afterwards."""

    program: Program
    arrays: dict[str, Array]
    context: Region
    loops: list[LoopModel] = field(default_factory=list)
    statements: list[StatementModel] = field(default_factory=list)
    accesses: dict[str, list[AccessModel]] = field(default_factory=dict)

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.program.parameters

    @cached_property
    def assumed(self) -> PointSet:
        """The parameter values that the assumptions allow."""
        return points_of(self.context, (), self.parameters)

    @cached_property
    def overruns(self) -> PointSet:
        """The parameter values at which some subscript is sure to be out of range."""
        return overruns_of([access for group in self.accesses.values() for access in group])


def overruns_of(accesses: Sequence[AccessModel]) -> PointSet:
    """The parameter values at which one of some accesses is sure to be out of range."""
    depth = max(len(access.statement.loops) for access in accesses)
    outside = dict.fromkeys(forms for access in accesses for forms in access.outside())
    return parameters_of(anonymous(tuple(outside), depth, accesses[0].statement.scope.parameters))
