"""From the IR to its model: domains from loops and conditions, accesses from references."""

from __future__ import annotations

from typing import NamedTuple

from polyana.analysis.accesses import KnownCases, accesses_of
from polyana.analysis.delinearize import delinearize
from polyana.analysis.model import LoopModel, Model, StatementModel
from polyana.constraints.region import EVERYWHERE, Region, intersect, pruned
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Ref, show, subexpressions
from polyana.ir.nodes import Body, If, Loop, Program, Statement, expressions_of, iterations_of
from polyana.ir.piecewise import Scope
from polyana.ir.uses import loads_of


class _Place(NamedTuple):
    """What holds at a point of the program. `tested` is the memory read on the way there."""

    scope: Scope
    region: Region
    exact: bool = True
    loops: tuple[LoopModel, ...] = ()
    guards: tuple[tuple[Expr, bool], ...] = ()
    tested: tuple[Expr, ...] = ()


def context_of(program: Program) -> Region:
    """The parameter values that the program's assumptions allow."""
    scope, context = Scope((), program.parameters), EVERYWHERE
    for assumption in program.assumptions:
        region, exact = scope.region(assumption)
        if not exact:
            raise UnsupportedError(f"the assumption {show(assumption)} is not affine")
        context = pruned(intersect(context, region))
    return context


def build_model(program: Program) -> Model:
    arrays = {array.name: array for array in program.arrays}
    model = Model(program, arrays, context_of(program))
    _Builder(model).visit(
        program.body, _Place(Scope((), program.parameters, arrays), model.context)
    )
    for accesses in model.accesses.values():
        if not all(access.exact for access in accesses):
            delinearize(accesses)
    return model


class _Builder:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.private_depth: dict[str, int] = {}
        # Large programs repeat the same few loop headers and subscripts.
        self.cases: dict[tuple[Scope, Region], KnownCases] = {}
        self.insides: dict[object, tuple[Scope, Region, bool, tuple[Expr, ...]]] = {}

    def reading(self, *tests: Expr) -> tuple[Expr, ...]:
        """Those of the tests that read memory, and the scalars of their loaded parameters."""
        reads = (x for x in tests if any(isinstance(part, Ref) for part in subexpressions(x)))
        return *reads, *loads_of(self.model.program, *tests)

    def visit(self, body: Body, place: _Place) -> None:
        for node in body:
            if isinstance(node, Statement):
                self.statement(node, place)
            elif isinstance(node, Loop):
                self.loop(node, place)
            elif isinstance(node, If):
                self.branch(node, place, node.body, True)
                self.branch(node, place, node.orelse, False)

    def narrowed(
        self, region: Region, scope: Scope, condition: Expr, holds: bool = True
    ) -> tuple[Region, bool]:
        allowed, exact = scope.region(condition, holds)
        return pruned(intersect(region, allowed)), exact

    def loop(self, node: Loop, place: _Place) -> None:
        key = place.scope, place.region, node.index, node.start, node.stop, node.step, node.scale
        inside = self.insides.get(key)
        if inside is None:
            scope = place.scope.inside(node.index)
            region, exact = self.narrowed(place.region, scope, iterations_of(node))
            inside = self.insides[key] = scope, region, exact, self.reading(*expressions_of(node))
        scope, region, exact, tested = inside
        loop = LoopModel(
            node, place.loops, place.scope, place.region, place.exact and exact, place.guards
        )
        self.model.loops.append(loop)
        for name in node.private:
            self.private_depth[name] = loop.depth
        loops, tested = (*place.loops, loop), place.tested + tested
        self.visit(node.body, _Place(scope, region, loop.exact, loops, place.guards, tested))

    def branch(self, node: If, place: _Place, body: Body, holds: bool) -> None:
        if body:
            region, exact = self.narrowed(place.region, place.scope, node.condition, holds)
            inner = place._replace(
                region=region,
                exact=place.exact and exact,
                guards=(*place.guards, (node.condition, holds)),
                tested=place.tested + self.reading(node.condition),
            )
            self.visit(body, inner)

    def statement(self, node: Statement, place: _Place) -> None:
        model, number = self.model, len(self.model.statements)
        statement = StatementModel(
            model, node, number, place.loops, place.guards, place.scope, place.region, place.exact
        )
        model.statements.append(statement)
        for loop in place.loops:
            loop.statements.append(statement)
        known = self.cases.setdefault((place.scope, place.region), {})
        tested = place.tested + loads_of(model.program, *node.targets, *node.values)
        statement.accesses = accesses_of(statement, tested, self.private_depth, known)
        for access in statement.accesses:
            model.accesses.setdefault(access.array, []).append(access)
