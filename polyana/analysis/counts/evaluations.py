"""A model in which tests and returned values are statements of their own.

For dependences, a statement counts as evaluating the tests around it. For counts that will not
do: a test is evaluated once, whether its body then runs many times or never.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from polyana.analysis.accesses import uses_of
from polyana.analysis.builder import build_model
from polyana.analysis.model import Model
from polyana.errors import Location
from polyana.ir.expressions import Expr, Opaque, Ref, subexpressions
from polyana.ir.nodes import Body, If, Loop, Node, Statement, expressions_of
from polyana.ir.types import is_float, type_of


def is_whole_array(model: Model, value: Expr) -> bool:
    """Whether a returned value hands back an array, which reads none of its cells."""
    return isinstance(value, Ref) and len(value.subscripts) < len(model.arrays[value.array].shape)


def with_evaluations(model: Model) -> Model:
    """The added statements are named `if`, `for` and `return`."""
    program = model.program

    def does_work(exprs: tuple[Expr, ...]) -> bool:
        return any(
            isinstance(part, Ref | Opaque) or is_float(type_of(part, model.arrays))
            for part in subexpressions(*exprs)
        )

    def visit(body: Body) -> Iterator[Node]:
        for node in body:
            if not isinstance(node, Statement) and does_work(tests := expressions_of(node)):
                yield Statement((), tests, node.location, "if" if isinstance(node, If) else "for")
            if isinstance(node, If):
                node = replace(node, body=tuple(visit(node.body)), orelse=tuple(visit(node.orelse)))
            elif isinstance(node, Loop):
                node = replace(node, body=tuple(visit(node.body)))
            yield node

    body = tuple(visit(program.body))
    returned = tuple(x for x in program.returns if not is_whole_array(model, x))
    if does_work(returned):
        end = Location(program.source.file, program.source.last_line) if program.source else None
        body += (Statement((), returned, end or Location(), "return"),)
    if body == program.body:
        return model
    result = build_model(replace(program, body=body))
    for statement in result.statements:
        own = uses_of(statement)
        statement.accesses = [a for a in statement.accesses if (a.ref, a.is_write) in own]
    for accesses in result.accesses.values():
        accesses[:] = [access for access in accesses if access in access.statement.accesses]
    return result
