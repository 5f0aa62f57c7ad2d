"""Assumptions that the user did not make become a test, and the user's own become a comment.

A reader may assume that `first >= 0` to make a loop affine. Answers may rest on that, but code
must also be right where it fails.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce

from polyana.constraints.region import EVERYWHERE
from polyana.ir.expressions import Expr, Parameter, Ref, op
from polyana.ir.nodes import Body, If, Loop, Node, Program, Statement, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.text import show
from polyana.ir.traversal import rewrite_nodes, rewrite_refs
from polyana.ir.uses import arrays_in
from polyana.passes.normalize import fresh_name


def with_premises(
    program: Program, conditions: Iterable[Expr], fallback: Program | None = None
) -> Program:
    """The program under further assumptions, with the kernel to run where they do not hold.

    Without a `fallback`, the one that the program has stays. If it has none, its body must be
    right everywhere.
    """
    new = tuple(x for x in dict.fromkeys(conditions) if x not in program.premises)
    if not new:
        return program
    return replace(
        program,
        assumptions=tuple(dict.fromkeys(program.assumptions + new)),
        premises=program.premises + new,
        fallback=fallback or program.fallback,
    )


def without_true_premises(program: Program) -> Program:
    """Once parameters have values, a premise may hold whatever the others are."""
    scope = Scope((), program.parameters)
    true = [x for x in program.premises if scope.region(x) == (EVERYWHERE, True)]
    premises = tuple(x for x in program.premises if x not in true)
    return replace(
        program,
        assumptions=tuple(x for x in program.assumptions if x not in true),
        premises=premises,
        fallback=program.fallback if premises else None,
    )


def guarded(program: Program) -> Program:
    """The program with no premises: it tests them, and runs its fallback where one fails."""
    if not program.premises:
        return program
    rest = list(program.assumptions)
    for premise in program.premises:
        if premise in rest:
            rest.remove(premise)  # once, since the user may have assumed it as well
    tests = [x for x in program.premises if x not in rest]
    plain = replace(program, assumptions=tuple(rest), premises=(), fallback=None)
    if not tests or program.fallback is None:
        return plain
    return _either(reduce(partial(op, "and"), tests), plain, program.fallback)


def _either(test: Expr, first: Program, second: Program) -> Program:
    """The branches share their variables, except locals that they declare differently."""
    arrays, renamed = {array.name: array for array in first.arrays}, {}
    owned = {*_private(first.body), *_private(second.body)}
    returned = arrays_in(*first.returns, *second.returns)
    for array in second.arrays:
        differs = arrays.get(array.name, array) != array or array.name in owned
        if array.storage == "local" and differs and array.name not in returned:
            renamed[array.name] = fresh_name(
                array.name, {*arrays, *(x.name for x in second.arrays)}
            )
            array = replace(array, name=renamed[array.name])
        arrays.setdefault(array.name, array)
    taken = {node.name for node in nodes_in(first.body) if isinstance(node, Loop | Statement)}

    def apart(node: Node) -> Sequence[Node]:
        if isinstance(node, Loop):
            node = replace(node, private=tuple(renamed.get(x, x) for x in node.private))
        if isinstance(node, Loop | Statement):
            node = replace(node, name=fresh_name(node.name or "S", taken))
            taken.add(node.name)
        return (node,)

    body = rewrite_refs(second.body, lambda x: Ref(renamed.get(x.array, x.array), x.subscripts))
    branch = If(test, first.body, rewrite_nodes(body, apart))
    returns = [
        x if x == y else op("select", test, x, y) for x, y in zip(first.returns, second.returns)
    ]
    return replace(first, arrays=tuple(arrays.values()), body=(branch,), returns=tuple(returns))


def _private(body: Body) -> list[str]:
    return [name for node in nodes_in(body) if isinstance(node, Loop) for name in node.private]


def conditions(program: Program) -> list[Expr]:
    """The assumptions, except that an array's extent is not negative."""
    extents = [x for array in program.arrays for x in array.shape if isinstance(x, Parameter)]
    evident = [op(">=", extent, 0) for extent in extents]
    return [
        x for x in dict.fromkeys(program.assumptions + program.requirements) if x not in evident
    ]


def notes(program: Program) -> list[str]:
    """The lines of a comment that states what the code assumes and does not test."""
    facts = [f"{name} == {value}" for name, value in program.bound]
    facts += map(show, conditions(guarded(program)))
    facts += [f"that the updates of {name} may be reordered" for name in program.reassociated]
    return [f"Assumes {fact}" for fact in facts]
