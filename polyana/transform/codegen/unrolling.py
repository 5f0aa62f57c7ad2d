"""Unrolling of generated loops. It changes no order, so it has no part in legality."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from polyana.affine.linear import Linear
from polyana.analysis.builder import build_model
from polyana.analysis.model import LoopModel, Model
from polyana.analysis.regions import dim_form, points_of
from polyana.analysis.trip_counts import TripFacts, steps_of, trip_facts
from polyana.constraints.region import EVERYWHERE, Region, intersect
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Parameter, children, op
from polyana.ir.nodes import Body, Loop, Node, Program, Statement, iterations_of
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_bodies, rewrite_values, walk
from polyana.passes.normalize import fresh_name
from polyana.transform.codegen.generation import Variables
from polyana.transform.codegen.proof import Expected, marker, prove
from polyana.transform.codegen.rewriting import tidy, tidy_bound, with_indices


def unrolled(
    program: Program, factors: Mapping[str, int], jams: Container[str], variables: Variables
) -> Body:
    """The body with loops unrolled by their `factors`, and whole groups of `jams` written out."""
    model = build_model(program) if factors else None
    loops = iter(model.loops if model else ())

    def visit(body: Body, scope: Scope, private: list[str]) -> Body:
        """The variables of a loop that disappears are added to those `private` to the next."""
        nodes: list[Node] = []
        for node in body:
            if not isinstance(node, Loop):
                is_plain = isinstance(node, Statement)
                nodes.append(
                    node if is_plain else rewrite_bodies(node, lambda x: visit(x, scope, private))
                )
                continue
            loop, own = next(loops, None), list(node.private)
            inner = visit(node.body, scope.inside(node.index), own)
            node = replace(node, body=inner, private=tuple(own))
            copies = _Copies(node, variables)
            match node.start, node.stop:
                case Literal(int(start)), Literal(int(stop)) if node.name in jams:
                    values = map(Literal, range(start, stop, node.step))
                    nodes += copies.at([marker(0, [x]) for x in values], scope, private)
                case _ if model and loop and node.name in factors:
                    nodes += copies.at(_proved(model, loop, factors[node.name]), scope, private)
                case _:
                    nodes.append(node)
        return tuple(nodes)

    return visit(program.body, Scope((), program.parameters), [])


def _proved(model: Model, loop: LoopModel, factor: int) -> Body:
    """What replaces a loop, with a marker for each copy of its body."""
    node, scope = replace(loop.node, body=()), loop.scope
    if node.condition or node.scale:
        raise UnsupportedError(
            f"{node.location}: the loop {node.name} cannot be unrolled, since "
            + ("data may end it early" if node.condition else "its step is not a constant")
        )
    if scope.inside(node.index).region(iterations_of(node))[1]:
        body = _unroll(node, factor, trip_facts(model, loop), scope)
        prove_unrolled(node, body, scope, loop.reach)
        return body
    # Bounds that are not affine do not change while the loop runs, so they are as parameters.
    ends: dict[Expr, Expr] = {Parameter("start"): node.start, Parameter("stop"): node.stop}
    node, scope = (
        replace(node, start=Parameter("start"), stop=Parameter("stop")),
        Scope((), ("start", "stop")),
    )
    body = _unroll(node, factor, TripFacts(None, 1), scope)
    prove_unrolled(node, body, scope, EVERYWHERE)
    return rewrite_values(body, lambda x: ends.get(x, x))


def _unroll(loop: Loop, factor: int, facts: TripFacts, scope: Scope) -> Body:
    def copies(first: Expr, count: int, scope: Scope) -> Body:
        values = (op("+", first, offset * loop.step) for offset in range(count))
        return tuple(marker(0, [tidy(value, scope)]) for value in values)

    group = copies(Index(loop.index), factor, scope.inside(loop.index))
    main = replace(loop, step=loop.step * factor, body=group)
    trips = facts.constant
    if trips and trips <= factor:
        return copies(loop.start, trips, scope)
    if facts.divisor % factor == 0:
        return (main,)
    steps = steps_of(loop)
    count = op("max", 0, tidy_bound(children(steps)[0] if abs(loop.step) == 1 else steps, scope))
    groups: Expr | int = trips // factor if trips else op("floordiv", count, factor)
    start = tidy_bound(op("+", loop.start, op("*", groups, main.step)), scope)
    main = replace(main, stop=tidy_bound(op("-", loop.stop, (factor - 1) * loop.step), scope))
    first = copies(loop.start, factor, scope) if groups == 1 else (main,)
    if trips and trips % factor == 1:
        return first + copies(start, 1, scope)
    return (*first, replace(loop, start=start, body=group[:1]))


def prove_unrolled(loop: Loop, body: Body, scope: Scope, reach: Region) -> None:
    """Raise `ProofError` unless the body's markers take the loop's values, in its order."""
    inner = scope.inside(loop.index)
    values = intersect(reach, inner.region(iterations_of(loop))[0])
    time = dim_form(len(scope.indices)).times(1 if loop.step > 0 else -1)
    domain = points_of(values, inner.indices, scope.parameters)
    around = [Index(name) for name in scope.indices]

    def read_back(body: Body, scope: Scope) -> Body:
        """Markers that advance by the loop's step are read as a loop, which is quicker to prove."""
        nodes: list[Node] = []
        for _, run in groupby(body, type):
            for node in (group := list(run)):
                if isinstance(node, Loop):
                    nodes.append(replace(node, body=read_back(node.body, scope.inside(node.index))))
            exprs = [node.values[0] for node in group if isinstance(node, Statement)]
            gaps = {scope.form(op("-", b, a)) for a, b in pairwise(exprs)}
            if gaps == {Linear((), loop.step)}:
                index, stop = fresh_name("copy", scope.indices), op("+", exprs[-1], loop.step)
                nodes.append(
                    Loop(index, exprs[0], stop, loop.step, (marker(0, [*around, Index(index)]),))
                )
            else:
                nodes += [marker(0, [*around, expr]) for expr in exprs]
        return tuple(nodes)

    prove(read_back(body, scope), {0: Expected(loop.name, domain, [time], {})}, scope, reach)


class _Copies:
    """Copies of a loop's body. No two of them share a private variable."""

    def __init__(self, loop: Loop, variables: Variables) -> None:
        self.loop, self.variables, self.made = loop, variables, 0
        shapes = (x for name in loop.private for x in walk(variables.arrays[name]))
        self.needs_index = Index(loop.index) in shapes

    def at(self, markers: Sequence[Node], scope: Scope, private: list[str]) -> Body:
        """The nodes with a copy for each marker."""
        if self.needs_index:
            raise UnsupportedError(
                f"{self.loop.location}: the loop {self.loop.name} cannot be unrolled, since it "
                "declares an array whose size depends on its index"
            )
        nodes: list[Node] = []
        for node in markers:
            if isinstance(node, Loop):
                own: list[str] = []
                body = self.at(node.body, scope.inside(node.index), own)
                nodes.append(replace(node, body=body, private=tuple(own)))
            elif isinstance(node, Statement):
                copy = self.variables.copy(self.loop) if self.made else self.loop
                self.made += 1
                private += copy.private
                values = {copy.index: node.values[0]}
                nodes += with_indices(copy.body, values, scope, self.variables.typed)
        return tuple(nodes)
