"""Raises a literal translation of the source to counted loops with affine subscripts."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from polyana.ir.expressions import Expr, Literal, Op, Parameter, Ref, op
from polyana.ir.nodes import Body, If, Node, Program, Statement, expressions_of
from polyana.ir.places import Place, rewrite_placed
from polyana.ir.traversal import rewrite_nodes, rewrite_own_values, substituted
from polyana.passes.counters import with_closed_forms
from polyana.passes.folding import extremum
from polyana.passes.jumps import without_jumps
from polyana.passes.scalars import NewScalars, made_private
from polyana.passes.steps import with_settled_steps
from polyana.passes.sums import tidied
from polyana.passes.temporaries import inline_temporaries, is_closed

_MOST_ROUNDS = 8  # a counter may add up another, or the trips of a loop that was a `while`


def raised(program: Program, unseen: Collection[str] = (), assume_steps: bool = True) -> Program:
    """Jumps become guards, counters get closed forms, and temporaries are substituted.

    Nothing reads the scalars in `unseen` after the kernel.
    """
    plain, flags = without_jumps(program)
    program = with_settled_steps(inline_temporaries(plain, unseen), assume_steps)
    saved, changed = NewScalars(program), bool(flags)
    arrays = program.arrays
    for _ in range(_MOST_ROUNDS):
        if (body := with_closed_forms(program, flags, saved)) is None:
            break
        program = replace(program, body=body, arrays=(*arrays, *saved.arrays.values()))
        program = _simplified(inline_temporaries(program, unseen, saved.arrays), saved.arrays)
        changed = True
    if not changed:
        return program
    program = inline_temporaries(_simplified(program, saved.arrays), unseen, saved.arrays)
    program = substituted(program, {Parameter(name): Ref(name) for name in saved.arrays})
    return replace(program, body=made_private(program.body, saved.arrays))


def _simplified(program: Program, saved: Collection[str]) -> Program:
    """Drop the choices and the guards that the loops and conditions around them decide."""

    def node_at(node: Node, place: Place) -> Node:
        node = rewrite_own_values(node, lambda x: _decided(x, place))
        if isinstance(node, If) and (outcome := _outcome(node.condition, place)) is not None:
            return replace(node, condition=Literal(int(outcome)))
        return node

    def taken(node: Node) -> Node | Body:
        if isinstance(node, If) and isinstance(node.condition, Literal):
            return node.body if node.condition.value else node.orelse
        return node

    top = Place.top(replace(program, parameters=(*program.parameters, *saved)))
    body = rewrite_nodes(rewrite_placed(program.body, top, node_at), taken)
    (results,) = rewrite_placed((Statement((), program.returns),), top, node_at)
    return replace(program, body=body, returns=expressions_of(results))


def _outcome(test: Expr, place: Place) -> bool | None:
    if not is_closed(test):
        return None
    return False if not place.allows(test) else None if place.allows(test, False) else True


def _decided(expr: Expr, place: Place) -> Expr:
    if not isinstance(expr, Op) or not is_closed(expr):
        return expr
    if expr.name == "select" and (outcome := _outcome(expr.operands[0], place)) is not None:
        return expr.operands[1 if outcome else 2]
    if expr.name in ("min", "max"):
        beats, kept = "<" if expr.name == "min" else ">", list(expr.operands)
        for x in expr.operands:
            at = kept.index(x)
            others = kept[:at] + kept[at + 1 :]
            if not all(place.allows(op(beats, x, other)) for other in others):
                kept = others
        return extremum(expr.name, *kept)
    return tidied(expr)
