"""`scf.while`. The passes make a counted loop of it where it counts."""

from __future__ import annotations

from polyana.ir.expressions import Literal
from polyana.ir.nodes import Goto, If, Label, While
from polyana.ir.uses import arrays_in
from polyana.passes.folding import negation
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.control import assign_cells, check_types, lower_block, only_block
from polyana.readers.mlir.opaque import opaque
from polyana.readers.mlir.syntax.tree import Operation


def _while(b: Builder, op: Operation) -> None:
    """The first region ends in the test, and hands values on to the second or to the results."""
    if any(x.type.may_point or x.type.kind == "tensor" for x in (*op.operands, *op.results)):
        return opaque(b, op)
    first = only_block(b, op, op.regions[0], len(op.operands))
    second = only_block(b, op, op.regions[1], len(op.results))
    check_types(b, op, op.operands, first.arguments)
    # One of them may become the loop's index, so they have no `%`.
    cells = [b.cell(x.name[1:], x.type.dtype) for x in first.arguments]
    assign_cells(b, op, cells, b.scalars(op.operands))
    b.values.update(zip(first.arguments, cells))
    location, end = b.location(op), b.fresh("%end")
    outer, b.private = b.private, []
    b.enter(op, "while")
    with b.nested() as body:
        last, values = lower_block(b, first, None)
        if last.name != "scf.condition" or not values:
            raise b.error(op, f"the first region of {op.name} must end in scf.condition")
        check_types(b, last, values[1:], op.results)
        test, *passed = b.scalars(values)
        b.values.update([*zip(second.arguments, passed), *zip(op.results, passed)])
        with b.nested() as leaving:
            private, b.private = b.private, outer
            for result, value in zip(op.results, passed):
                if result.users and not arrays_in(value).isdisjoint(private):
                    b.values[result] = b.saved(last, result, value)
            b.private = private
        if body or leaving:
            body.append(If(negation(test), (*leaving, Goto(end, location)), (), b.location(last)))
            test = Literal(1)
        last, values = lower_block(b, second, first.arguments)
        assign_cells(b, last, cells, b.scalars(values))
    b.indices.pop()
    b.private = outer
    b.body += [While(test, tuple(body), location, tuple(private)), Label(end, location)]


RULES = {"scf.while": Rule(_while, regions=2)}
