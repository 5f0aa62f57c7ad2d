"""Unrolling of generated loops. It changes no order, so it has no part in legality."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, pairwise

from polyana.affine.linear import Linear
from polyana.analysis.builder import build_model
from polyana.analysis.regions import dim_form, points_of
from polyana.analysis.trip_counts import TripFacts, steps_of, trip_facts
from polyana.constraints.region import EVERYWHERE, Region, intersect
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Parameter, children, op
from polyana.ir.nodes import (
    Body,
    Loop,
    Node,
    Program,
    Statement,
    expressions_of,
    iterations_of,
    nodes_in,
)
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_bodies, substituted, walk
from polyana.transform.codegen.generation import Variables
from polyana.transform.codegen.proof import Expected, marker, prove
from polyana.transform.rewriting import tidy_bound, with_indices

_ANY = Loop("i", Parameter("start"), Parameter("stop"), 1, ())
_TOP = Scope((), ("start", "stop"))


def unrolled(
    program: Program, factors: Mapping[str, int], jams: Container[str], variables: Variables
) -> Body:
    """The body with loops unrolled by their `factors`, and whole groups of `jams` written out."""
    # isl leaves a min in the bound of a whole group with a stride, so its trips must be counted.
    strided = (x.step > 1 for x in nodes_in(program.body) if isinstance(x, Loop) and x.name in jams)
    model = build_model(program) if factors or any(strided) else None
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
            stop = node.stop
            if model and loop and node.name in jams and (trips := trip_facts(model, loop).constant):
                stop = tidy_bound(op("+", node.start, trips * node.step), scope)
            match node.start, stop:
                case Literal(int(start)), Literal(int(end)) if node.name in jams:
                    values = map(Literal, range(start, end, node.step))
                    nodes += copies.at([marker(0, [x]) for x in values], scope, private)
                case _ if model and loop and node.name in factors:
                    nodes += copies.at(
                        _unroll(node, factors[node.name], trip_facts(model, loop), scope),
                        scope,
                        private,
                    )
                case _:
                    nodes.append(node)
        return tuple(nodes)

    return visit(program.body, Scope((), program.parameters), [])


def _unroll(loop: Loop, factor: int, facts: TripFacts, scope: Scope) -> Body:
    """What replaces a loop, with a marker for each copy of its body."""
    if loop.condition or loop.scale:
        raise UnsupportedError(
            f"{loop.location}: the loop {loop.name} cannot be unrolled, since "
            + ("data may end it early" if loop.condition else "its step is not a constant")
        )
    values: dict[Expr, Expr] = {_ANY.start: loop.start, _ANY.stop: loop.stop}
    values[Index(_ANY.index)] = Index(loop.index)
    span = tidy_bound(substituted(_span(loop.step), values), scope)

    def placed(expr: Expr) -> Expr:
        expr = substituted(expr, {_span(loop.step): Parameter("span")})
        expr = substituted(expr, {**values, Parameter("span"): span})
        return tidy_bound(expr, scope.inside(loop.index))

    def change(node: Node) -> Node:
        if not isinstance(node, Loop):
            return marker(0, list(map(placed, expressions_of(node))))
        start, stop = (values.get(x) or placed(x) for x in (node.start, node.stop))
        return replace(loop, start=start, stop=stop, step=node.step, body=node.body)

    return tuple(
        replace(x, body=tuple(map(change, x.body))) if isinstance(x := change(node), Loop) else x
        for node in _pattern(loop.step, factor, facts.constant, facts.divisor % factor == 0)
    )


def _span(step: int) -> Expr:
    """The trip count of `_ANY`, which is negative where its bounds have crossed."""
    steps = steps_of(replace(_ANY, step=step))
    return children(steps)[0] if abs(step) == 1 else steps


@lru_cache(maxsize=256)
def _pattern(step: int, factor: int, trips: int | None, divides: bool) -> Body:
    """`_ANY` unrolled, and proved for all bounds that give so many trips, or a multiple of the
    factor. Bounds do not change while a loop runs, so the proof holds for any expressions."""

    def copies(first: Expr, count: int) -> Body:
        return tuple(marker(0, [op("+", first, x * step) if x else first]) for x in range(count))

    loop, count = replace(_ANY, step=step), op("max", 0, _span(step))
    main = replace(loop, step=step * factor, body=copies(Index(loop.index), factor))
    if trips and trips <= factor:
        body = copies(loop.start, trips)
    elif divides:
        body = (main,)
    else:
        groups: Expr | int = trips // factor if trips else op("floordiv", count, factor)
        rest = replace(loop, start=op("+", loop.start, op("*", groups, main.step)))
        main = replace(main, stop=op("-", loop.stop, (factor - 1) * step))
        body = copies(loop.start, factor) if groups == 1 else (main,)
        last = trips and trips % factor == 1
        body += copies(rest.start, 1) if last else (replace(rest, body=main.body[:1]),)
    known = op("==", count, trips) if trips else op("==", op("mod", count, factor), 0)
    prove_unrolled(loop, body, _TOP.region(known)[0] if trips or divides else EVERYWHERE)
    return body


def prove_unrolled(loop: Loop, body: Body, bounds: Region) -> None:
    """Raise `ProofError` unless the markers take the loop's values in its order, at such bounds."""
    inner = _TOP.inside(loop.index)
    values = intersect(bounds, inner.region(iterations_of(loop))[0])
    domain = points_of(values, inner.indices, inner.parameters)
    expected = Expected(
        "iteration", domain, values, [dim_form(0).times(1 if loop.step > 0 else -1)], {}
    )

    def read_back(body: Body, scope: Scope) -> Iterator[Node]:
        """Markers that advance by the loop's step are read as a loop, which is quicker to prove."""
        for _, run in groupby(body, type):
            nodes = list(run)
            exprs = [node.values[0] for node in nodes if isinstance(node, Statement)]
            if {scope.form(op("-", b, a)) for a, b in pairwise(exprs)} == {Linear((), loop.step)}:
                stop = op("+", exprs[-1], loop.step)
                yield Loop("copy", exprs[0], stop, loop.step, (marker(0, [Index("copy")]),))
                continue
            for node in nodes:
                yield rewrite_bodies(node, lambda x: tuple(read_back(x, inner)))

    prove(tuple(read_back(body, _TOP)), {0: expected}, _TOP, bounds)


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
