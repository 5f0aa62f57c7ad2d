"""From the IR to its model: domains from loops and conditions, accesses from references."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.analysis.accesses import KnownCases, accesses_of
from polyana.analysis.delinearize import delinearize
from polyana.analysis.model import LoopModel, Model, StatementModel
from polyana.collector import seldom_collecting
from polyana.constraints.region import EVERYWHERE, Region, intersect, pruned
from polyana.errors import UnsupportedError
from polyana.ir.expressions import REF, Expr, show
from polyana.ir.nodes import Body, If, Loop, Program, Statement, expressions_of, iterations_of
from polyana.ir.piecewise import Scope
from polyana.ir.uses import loads_of


class _Domain:
    """Where some code runs. Large programs repeat a few headers and subscripts, so they share it.

    `exact` covers all the loops and tests on the way here, and `tested` is the memory they read.
    """

    def __init__(
        self, scope: Scope, region: Region, exact: bool = True, tested: tuple[Expr, ...] = ()
    ) -> None:
        self.scope, self.region, self.exact, self.tested = scope, region, exact, tested
        self.cases: KnownCases = {}
        self.insides: dict[object, _Domain] = {}


_Loops = tuple[LoopModel, ...]
_Guard = tuple[Expr, bool]
_Guards = tuple[_Guard, ...]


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
    everywhere = _Domain(Scope((), program.parameters, arrays), model.context)
    with seldom_collecting():
        _Builder(model).visit(program.body, everywhere, (), ())
    for accesses in model.accesses.values():
        if not all(access.exact for access in accesses):
            delinearize(accesses)
    return model


class _Builder:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.private_depth: dict[str, int] = {}

    def visit(self, body: Body, domain: _Domain, loops: _Loops, guards: _Guards) -> None:
        for node in body:
            if isinstance(node, Statement):
                self.statement(node, domain, loops, guards)
            elif isinstance(node, Loop):
                self.loop(node, domain, loops, guards)
            elif isinstance(node, If):
                self.branch(node.body, (node.condition, True), domain, loops, guards)
                self.branch(node.orelse, (node.condition, False), domain, loops, guards)

    def narrowed(
        self, domain: _Domain, scope: Scope, condition: Expr, holds: bool, tests: Sequence[Expr]
    ) -> _Domain:
        """The part in which the condition holds, or fails. To find that, `tests` are evaluated."""
        allowed, exact = scope.region(condition, holds)
        reads = [test for test in tests if test.features & REF]
        tested = *domain.tested, *reads, *loads_of(self.model.program, *tests)
        region = pruned(intersect(domain.region, allowed))
        return _Domain(scope, region, domain.exact and exact, tested)

    def loop(self, node: Loop, domain: _Domain, loops: _Loops, guards: _Guards) -> None:
        header = node.index, node.start, node.stop, node.step, node.scale
        if (inside := domain.insides.get(header)) is None:
            scope = domain.scope.inside(node.index)
            inside = self.narrowed(domain, scope, iterations_of(node), True, expressions_of(node))
            domain.insides[header] = inside
        loop = LoopModel(node, loops, domain.scope, domain.region, inside.exact, guards)
        self.model.loops.append(loop)
        for name in node.private:
            self.private_depth[name] = loop.depth
        self.visit(node.body, inside, (*loops, loop), guards)

    def branch(
        self, body: Body, guard: _Guard, domain: _Domain, loops: _Loops, guards: _Guards
    ) -> None:
        if body:
            if guard not in domain.insides:
                domain.insides[guard] = self.narrowed(domain, domain.scope, *guard, guard[:1])
            self.visit(body, domain.insides[guard], loops, (*guards, guard))

    def statement(self, node: Statement, domain: _Domain, loops: _Loops, guards: _Guards) -> None:
        model, number = self.model, len(self.model.statements)
        statement = StatementModel(
            model, node, number, loops, guards, domain.scope, domain.region, domain.exact
        )
        model.statements.append(statement)
        for loop in loops:
            loop.statements.append(statement)
        tested = domain.tested
        if model.program.loaded:
            tested += loads_of(model.program, *node.targets, *node.values)
        statement.accesses = accesses_of(statement, tested, self.private_depth, domain.cases)
        for access in statement.accesses:
            model.accesses.setdefault(access.array, []).append(access)
