"""Settles the steps that are expressions, whose sign a reader could not tell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyana.errors import SourceError
from polyana.ir.expressions import INDEX, Expr, Index, Literal, Ref, op
from polyana.ir.intervals import range_of
from polyana.ir.nodes import (
    SCALE,
    Loop,
    Node,
    Program,
    features_of,
    iterations_of,
    step_of,
    stop_of,
)
from polyana.ir.places import Place, rewrite_placed
from polyana.ir.traversal import rewrite_values
from polyana.ir.uses import parameters_in
from polyana.passes.folding import constant, fold, minus, total
from polyana.passes.scalars import NewScalars, implied, made_private
from polyana.passes.sums import tidied
from polyana.passes.temporaries import is_closed


def with_settled_steps(program: Program, assume: bool = True) -> Program:
    """Make every `Loop.scale` at least 1: by proof, by an assumption, or by doing without it.

    New assumptions come last. The result without `assume` is the fallback for them.
    """
    if not features_of(*program.body) & SCALE:
        return program
    top, scalars = Place.top(program), NewScalars(program)
    assumptions: dict[Expr, None] = {}

    def settled(node: Node, place: Place) -> Node | Sequence[Node]:
        if not isinstance(node, Loop) or node.scale is None:
            return node
        scale = rewrite_values(node.scale, fold)
        if (value := constant(scale)) is not None:
            if not value:
                raise SourceError("a loop whose step is zero", node.location, "give it another")
            return replace(node, step=node.step * value, scale=None)
        if range_of(scale, {}).least >= 1 or not place.allows(op("<", scale, 1)):
            return node
        if node.bound and not place.allows(
            op("<" if node.step > 0 else ">", node.start, node.bound)
        ):
            scale = tidied(op("neg", scale))  # only a step the other way would run it
            node = replace(node, step=-node.step, scale=scale)
        positive = op(">=", scale, 1)
        fixed = is_closed(scale) and not scale.features & INDEX
        if positive in program.assumptions:
            return node
        if assume and fixed and not top.given(positive).doubts and not _is_guarded(scale, place):
            assumptions[positive] = None
            return node
        return _counted(node, scalars)

    body = made_private(rewrite_placed(program.body, top, settled), scalars.arrays)
    return scalars.declared_in(
        replace(program, body=body, assumptions=(*program.assumptions, *assumptions))
    )


def _counted(loop: Loop, scalars: NewScalars) -> list[Node]:
    """A loop that counts the iterations from 0, which is right for a step of either sign."""
    before: list[Node] = []

    def saved(value: Expr, stem: str) -> Expr:
        if is_closed(value):
            return value
        before.append(implied(name := scalars.add(stem, "int64"), value, loop.location))
        return Ref(name)

    start, step = saved(loop.start, "start"), saved(step_of(loop), "step")
    trips = loop.bound and op("ceildiv", minus(loop.bound, start), step)
    index = Index(loop.index)
    value = total(start, op("*", step, index))
    body = rewrite_values(loop.body, lambda x: value if x == index else x)
    stop = stop_of(loop.condition, trips)
    return [*before, replace(loop, start=Literal(0), stop=stop, step=1, scale=None, body=body)]


def _is_guarded(scale: Expr, place: Place) -> bool:
    """Whether the code leads here only for some values of the step, and so expects others too."""
    tests = [x for x in place.tests if x not in map(iterations_of, place.loops)]
    return not parameters_in(scale).isdisjoint(parameters_in(*tests))
