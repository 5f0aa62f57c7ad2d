"""Rewriting the references to one variable, statement by statement."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from polyana.affine.linear import Linear
from polyana.analysis.builder import build_model
from polyana.analysis.formulas import expr_of
from polyana.analysis.model import AccessModel, Model, StatementModel
from polyana.constraints.region import Conjunction
from polyana.constraints.union import PointSet
from polyana.errors import UnsupportedError
from polyana.ir.expressions import COMPARISONS, Expr, Literal, Op, Ref, op, show
from polyana.ir.nodes import Array, Body, If, Loop, Node, Statement, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_refs, rewrite_values
from polyana.ir.uses import parameters_in
from polyana.isl.ast import extremes
from polyana.transform.forms import condition_of
from polyana.transform.rewriting import from_term, tidy, tidy_bound

Change = Callable[[StatementModel, Ref, bool], Ref]
"""The new reference for one of a statement's. The flag is set if the reference is in a bound or a
test that may be evaluated where the statement has no instance."""


def redirected(
    body: Body,
    statements: Sequence[StatementModel],
    change: Change,
    then: Callable[[StatementModel], Body] = lambda _: (),
) -> Body:
    """The body, which holds the `statements`, with new references and new code after some."""
    done = 0

    def header(expr: Expr, node: Node) -> Expr:
        count = sum(isinstance(x, Statement) for x in nodes_in((node,)))
        beyond = not _is_plain_test(node)
        found = {
            rewrite_values(expr, lambda x, s=s: change(s, x, beyond) if isinstance(x, Ref) else x)
            for s in islice(statements, done, done + count)
        }
        if len(found) > 1:
            raise UnsupportedError(
                f"{node.location}: the statements under {show(expr)} would need different copies "
                "of what it reads"
            )
        return found.pop() if found else expr

    def visit(body: Body) -> Iterator[Node]:
        nonlocal done
        for node in body:
            if isinstance(node, Statement):
                own = statements[done]
                done += 1
                yield from rewrite_refs((node,), lambda ref, own=own: change(own, ref, False))  # type: ignore[misc]
                yield from then(own)
            elif isinstance(node, If):
                test, inner = header(node.condition, node), tuple(visit(node.body))
                yield replace(node, condition=test, body=inner, orelse=tuple(visit(node.orelse)))
            elif isinstance(node, Loop):
                start, stop = header(node.start, node), header(node.stop, node)
                scale, inner = node.scale and header(node.scale, node), tuple(visit(node.body))
                yield replace(node, start=start, stop=stop, scale=scale, body=inner)

    return tuple(visit(body))


def _is_plain_test(node: Node) -> bool:
    """Whether the node is one comparison around statements, made only at their instances."""
    return (
        isinstance(node, If)
        and isinstance(node.condition, Op)
        and node.condition.name in COMPARISONS
        and all(isinstance(x, Statement) for x in node.body + node.orelse)
    )


def rebuilt(model: Model, body: Body, variable: Array) -> Model:
    """The model of the kernel with this body, and with this variable new or changed."""
    old, arrays = model.program, model.arrays | {variable.name: variable}
    if set(old.loaded) & parameters_in(*filter(None, variable.shape)):
        raise UnsupportedError(f"the size of {variable.name} is not known when the kernel starts")
    # What made the change right may rest on the premises.
    fallback = old.fallback or old if old.premises else None
    return build_model(replace(old, body=body, arrays=tuple(arrays.values()), fallback=fallback))


def like(variable: Array) -> str | Expr | None:
    """What a local copy takes its type from. A copy of a scalar takes that of its values."""
    given = variable.shape and not variable.dtype and variable.storage != "local"
    return variable.name if given else variable.like


def access_to(statement: StatementModel, ref: Ref) -> AccessModel | None:
    return next((x for x in statement.accesses if x.ref == ref), None)


def coordinates(access: AccessModel) -> tuple[Expr, ...]:
    """The subscripts of the cell that the model sees, in which `i * N + j` is `i, j`."""
    if not access.strides:
        return access.ref.subscripts
    cells = {case.cell[access.private_depth :] for case in access.cases}
    parts = [x[0] for cell in cells for x in cell if x and x[0] == x[1]]
    if len(cells) > 1 or len(parts) < len(cells) * (access.rank - access.private_depth):
        raise UnsupportedError(f"{show(access.ref)} has no single row and column")
    zeros = [Linear()] * (access.rank - access.private_depth)  # for an access that never runs
    return tuple(expr_of(form, access.statement.scope) for form in parts or zeros)


def extent_of(
    values: Sequence[PointSet], position: int, scope: Scope, from_zero: bool = False
) -> tuple[Expr, Expr] | None:
    """The least value of one dim and the number of values up to its greatest, if it has bounds.

    With `from_zero`, the count starts at 0.
    """
    values = [x for x in values if not x.is_empty()]
    if not values:
        return Literal(0), Literal(1)
    if (ends := extremes(values, position)) is None:
        # A union of ranges up to N and up to M has no one bound, though each of them has.
        pieces = [piece for x in values for piece in x.pieces if not piece.is_empty()]
        found = [x for piece in pieces if (x := extremes([piece], position))]
        if len(found) < len(pieces):
            return None
        lows, highs = (tuple(dict.fromkeys(side)) for side in zip(*found))
        ends = ("min", *lows) if lows[1:] else lows[0], ("max", *highs) if highs[1:] else highs[0]
    least, greatest = (from_term(end, {}, scope.parameters) for end in ends)
    least = Literal(0) if from_zero else least
    size = op("max", 1, op("+", op("-", greatest, least), 1))
    return tidy(least, scope), tidy_bound(size, scope)


def offset(subscript: Expr, least: Expr, scope: Scope) -> Expr:
    return subscript if least == Literal(0) else tidy(op("-", subscript, least), scope)


def under(cases: Sequence[Conjunction], scope: Scope, statement: Statement) -> Body:
    """The statement under a test that one of the conjunctions holds."""
    if not cases or () in cases:
        return (statement,) if cases else ()
    return (If(condition_of(cases, scope), (statement,), (), statement.location),)
