"""Makes the subscripts that are meant to be negative count from the end, as in NumPy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from polyana.affine.linear import Linear
from polyana.constraints.flat import from_forms
from polyana.constraints.region import EVERYWHERE, Conjunction, Region, intersect, where
from polyana.ir.expressions import Expr, Literal, Op, Ref, op
from polyana.ir.nodes import Body, If, Loop, Node, Program, Statement, iterations_of
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_refs
from polyana.isl.values import is_empty
from polyana.passes.folding import total
from polyana.passes.temporaries import is_closed

Extent = Callable[[str, int], Expr]
_MOST_CASES = 64


def count_from_the_end(program: Program, extent: Extent) -> Program:
    """`extent` gives the size of an array along a dimension, and is asked only if it is needed."""

    def changed(nodes: Body, scope: Scope, region: Region) -> Body:
        def change(ref: Ref) -> Ref:
            subscripts = list(ref.subscripts)
            for at, subscript in enumerate(subscripts):
                if signs := _signs_if_meant(subscript, scope, region):
                    wrapped = total(extent(ref.array, at), subscript)
                    either = op("select", op("<", subscript, 0), wrapped, subscript)
                    subscripts[at] = either if signs == "mixed" else wrapped
            return Ref(ref.array, tuple(subscripts))

        return rewrite_refs(Program("", (), (), nodes), change).body

    def visit(body: Body, scope: Scope, region: Region) -> Body:
        nodes: list[Node] = []
        for node in body:
            if isinstance(node, Loop):
                inside = scope.inside(node.index)
                within = _narrowed(region, inside, iterations_of(node), True)
                (head,) = changed((replace(node, body=()),), scope, region)
                assert isinstance(head, Loop)
                nodes.append(replace(head, body=visit(node.body, inside, within)))
            elif isinstance(node, If):
                then, otherwise = (
                    visit(branch, scope, _narrowed(region, scope, node.condition, holds))
                    for branch, holds in ((node.body, True), (node.orelse, False))
                )
                (head,) = changed((If(node.condition, (), (), node.location),), scope, region)
                assert isinstance(head, If)
                nodes.append(replace(head, body=then, orelse=otherwise))
            else:
                nodes += changed((node,), scope, region)
        return tuple(nodes)

    scope = Scope((), program.parameters, {array.name: array for array in program.arrays})
    *body, last = visit((*program.body, Statement((), program.returns)), scope, EVERYWHERE)
    assert isinstance(last, Statement)
    return replace(program, body=tuple(body), returns=last.values)


def _narrowed(region: Region, scope: Scope, condition: Expr, holds: bool) -> Region:
    """A cover is enough, so a test that would make too many cases is left out."""
    allowed = scope.region(condition, holds)[0]
    return intersect(region, allowed) if len(region) * len(allowed) <= _MOST_CASES else region


def _signs_if_meant(subscript: Expr, scope: Scope, region: Region) -> str | None:
    """Says "negative" or "mixed" if it counts from the end, and None if it is taken to be in range.

    It counts from the end if it is written as a negative number and can be one, or if one of
    its cases is nothing but negative.
    """
    cases = scope.value(subscript)
    if cases is None:
        return "mixed" if _only_subtracts(subscript) else None

    def occurs(when: Conjunction, sign: Linear) -> bool:
        parts = intersect(region, where(*when, sign))
        return any(_has_point(x, len(scope.indices), len(scope.parameters)) for x in parts)

    below = [(when, form) for when, form in cases if occurs(when, form.negated())]
    if not below:
        return None
    if not any(occurs(when, form) for when, form in cases):
        return "negative"
    meant = _only_subtracts(subscript) or not all(occurs(when, form) for when, form in below)
    return "mixed" if meant else None


@lru_cache(maxsize=1024)
def _has_point(forms: Conjunction, num_dims: int, num_symbols: int) -> bool:
    names = [f"d{i}" for i in range(num_dims)], [f"s{i}" for i in range(num_symbols)]
    return not is_empty(from_forms(*names, (), forms))


def _only_subtracts(expr: Expr) -> bool:
    """Whether it is written as `-1`, `-k` or `-1 - i` are, which must count from the end."""
    match expr:
        case Literal(value):
            return value <= 0
        case Op("neg"):
            return is_closed(expr)
        case Op("-" | "*" | "floordiv", (first, second)):
            return _only_subtracts(first) and is_closed(second)
        case Op("+", (first, second)):
            return _only_subtracts(first) and (
                _only_subtracts(second) or isinstance(second, Literal)
            )
    return False
