"""The parameters that shapes give a finished kernel, and its assumptions about them."""

from __future__ import annotations

from dataclasses import replace

from polyana.ir.expressions import Expr, Op, Parameter, op
from polyana.ir.nodes import Program
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import substituted
from polyana.ir.uses import parameters_in, used_parameters
from polyana.readers.python.builder import Builder


def with_sizes(program: Program, b: Builder) -> Program:
    """Keep the sizes that are used, under the source's names for them.

    Where two are assumed to be equal, the loops use the first, so that formulas have few names.
    """
    assumed = _needed(b)
    order = [*(x for x, name in b.measured.items() if name), *b.extents]
    same: dict[Expr, Expr] = {}
    for condition in assumed:
        match condition:
            case Op("==", (Parameter() as x, Parameter() as y)) if (
                x in b.extents and y in b.extents
            ):
                first, second = sorted((same.get(x, x), same.get(y, y)), key=order.index)
                same = {k: first if v == second else v for k, v in same.items()} | {second: first}
    same = {x: y for x, y in same.items() if not b.measured.get(x)}
    inputs = {x.name: x for x in program.arrays if x.storage != "local"}
    program = substituted(program, same)
    arrays = tuple(inputs.get(x.name, x) for x in program.arrays)

    shapes = [y for x in arrays if x.storage == "local" for y in x.shape if y]
    used = used_parameters(program) | parameters_in(*assumed, *b.checked, *shapes, *b.measured)
    extents = dict.fromkeys(x for x in (*b.measured, *b.extents) if isinstance(x, Parameter))
    own = [name for name in program.parameters if Parameter(name) not in extents]
    arrays = tuple(
        replace(
            x,
            shape=tuple(
                None if y in extents and not parameters_in(y) & used else y for y in x.shape
            ),
        )
        for x in arrays
    )
    scope = Scope((), program.parameters)
    affine = tuple(x for x in assumed if scope.region(x)[1])
    program = replace(
        program,
        arrays=arrays,
        assumptions=program.assumptions + affine,
        requirements=(*assumed, *b.checked),
    )
    names = {x: name for x, name in b.measured.items() if name and name not in own}
    parameters = (*own, *(names.get(x, x.name) for x in extents if x.name in used))
    program = substituted(program, {x: Parameter(name) for x, name in names.items()})
    return replace(program, parameters=parameters)


def _needed(b: Builder) -> list[Expr]:
    """The assumptions, without those that follow from the others."""
    if not b.assumed:
        return []
    equal = [x for x in b.assumed if isinstance(x, Op) and x.name == "=="]
    facts = b.everywhere.instead([*(op(">=", extent, 0) for extent in b.extents), *equal])
    others = facts.essential([x for x in b.assumed if x not in equal])
    return [x for x in b.assumed if x in equal or x in others]
