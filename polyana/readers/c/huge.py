"""Unsigned values too large to be a `long`, such as `SIZE_MAX` for "no limit".

Indices and parameters are signed, with room for sums. So a parameter that may be huge gets a
premise, and is data where that fails. A bound that is data is capped, since no loop gets that far.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from polyana.ir.expressions import (
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    Ref,
    op,
    subexpressions,
)
from polyana.ir.nodes import (
    Body,
    Loop,
    Program,
    expressions_of,
    nodes_under,
    with_results,
)
from polyana.ir.traversal import substituted, walk
from polyana.ir.uses import arrays_in, parameters_in
from polyana.passes.folding import constant
from polyana.passes.temporaries import is_closed

_HUGE = 2**62
_CHOICES = ("min", "max", "select", "while")


def may_be_huge(program: Program, names: Iterable[str]) -> list[str]:
    """Those of these parameters that may be huge in a run that ends."""
    found: set[str] = set()

    def visit(body: Body, unknown: set[str]) -> None:
        unknown = unknown.difference(*(_counted(x) for x in body if isinstance(x, Loop)))
        for node in body if unknown else ():
            found.update(unknown & parameters_in(*expressions_of(node)))
            visit(nodes_under(node), unknown)

    extents = {x.name for array in program.arrays for x in array.shape if isinstance(x, Parameter)}
    visit(with_results(program), set(names) - extents)
    return [name for name in program.parameters if name in found]


def _counted(loop: Loop) -> set[str]:
    """The parameters that would keep the loop running for ever if they were huge."""
    low, high = (loop.start, loop.stop) if loop.step > 0 else (loop.stop, loop.start)
    is_plain = is_closed(low) and not (parameters_in(low) or loop.condition or loop.scale)
    return parameters_in(high) if is_plain and _grows(high) else set()


def _grows(expr: Expr) -> bool:
    match expr:
        case Op("+" | "*", operands):
            return all(map(_grows, operands))
        case Op("-" | "floordiv" | "ceildiv" | "truncdiv", (first, second)):
            return _grows(first) and is_closed(second) and not parameters_in(second)
    return isinstance(expr, Literal | Index | Parameter)


def premises_on(names: Iterable[str]) -> list[Expr]:
    """In C a huge value is a negative `long`, and in Python it is itself."""
    return [test for x in map(Parameter, names) for test in (op(">=", x, 0), op("<", x, _HUGE))]


def as_parameters(program: Program, names: Collection[str]) -> Program:
    """A program that was read with these as data takes them as the parameters that they are."""
    values: dict[Expr, Expr] = {Ref(x): Cast("uint64", Parameter(x)) for x in names}
    program = replace(
        program,
        parameters=(*program.parameters, *names),
        arrays=tuple(array for array in program.arrays if array.name not in names),
    )
    return substituted(program, values)


def counts_among_huge(loop: Loop, unsigned: Collection[str]) -> bool:
    """Whether the index itself may be huge in a valid run. `unsigned` are the arrays of uint64."""
    if arrays_in(loop.start).isdisjoint(unsigned):
        return False
    if loop.step > 0 and arrays_in(loop.stop).isdisjoint(unsigned):
        return False
    if loop.step < 0 and constant(loop.stop) is not None:
        return False
    subscripts = (x for ref in walk(loop.body) if isinstance(ref, Ref) for x in ref.subscripts)
    return not any(_grows(x) and Index(loop.index) in walk(x) for x in subscripts)


def capped(bound: Expr) -> Expr:
    return op("min", bound, Literal(_HUGE, "uint64"))


def is_sole_limit(end: Expr) -> bool:
    """Whether a loop would never end if this end of it were huge, so that it needs no cap."""
    return not any(isinstance(x, Op) and x.name in _CHOICES for x in subexpressions(end))
