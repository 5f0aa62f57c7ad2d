"""Assumptions that the user did not make become a test, and the user's own become a comment.

A reader may assume that `first >= 0` to make a loop affine. Answers may rest on that, but code
must also be right where it fails.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce

from polyana.constraints.region import EVERYWHERE
from polyana.ir.expressions import Expr, Parameter, Ref, op, show
from polyana.ir.nodes import Body, If, Loop, Node, Program, Statement, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_nodes, rewrite_refs
from polyana.ir.uses import arrays_in, parameters_in
from polyana.passes.facts import Facts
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


def with_settled_premises(program: Program) -> Program:
    """Once parameters have values, a premise may hold or fail whatever the others are."""
    scope = Scope((), program.parameters)
    fallback = program.fallback
    open_ = [x for x in program.premises if x not in program.assumptions]
    if fallback and not program.transformed and any(not scope.region(x)[0] for x in open_):
        plain = _without_premises(program)
        return replace(
            plain,
            parameters=_parameters(plain, fallback),
            arrays=fallback.arrays,
            body=fallback.body,
            returns=fallback.returns,
            loaded=fallback.loaded,
        )
    true = [x for x in program.premises if scope.region(x) == (EVERYWHERE, True)]
    premises = tuple(x for x in program.premises if x not in true)
    return replace(
        program,
        assumptions=tuple(x for x in program.assumptions if x not in true),
        premises=premises,
        fallback=fallback if premises else None,
    )


def with_assumption(program: Program, condition: Expr) -> Program:
    """What follows from the user's own assumptions needs no test."""
    facts = Facts((*_without_premises(program).assumptions, condition))
    kept = tuple(x for x in program.premises if x in program.assumptions or not facts.implies(x))
    return replace(
        program,
        assumptions=(*program.assumptions, condition),
        premises=kept,
        fallback=program.fallback if kept else None,
    )


def _without_premises(program: Program) -> Program:
    rest = list(program.assumptions)
    for premise in program.premises:
        if premise in rest:
            rest.remove(premise)  # once, since the user may have assumed it as well
    return replace(program, assumptions=tuple(rest), premises=(), fallback=None)


def _parameters(program: Program, fallback: Program) -> tuple[str, ...]:
    """Those of the program, and the extents that only its fallback needs."""
    extents = parameters_in(*(x for array in fallback.arrays for x in array.shape if x))
    more = [x for x in fallback.parameters if x in extents or x in fallback.loaded]
    return tuple(dict.fromkeys([*program.parameters, *more]))


def guarded(program: Program) -> Program:
    """The program with no premises: it tests them, and runs its fallback where one fails."""
    if not program.premises:
        return program
    plain = _without_premises(program)
    tests = [x for x in program.premises if x not in plain.assumptions]
    if not tests or program.fallback is None:
        return plain
    plain = replace(plain, parameters=_parameters(plain, program.fallback))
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
        own = arrays.setdefault(array.name, array)
        if None in own.shape:
            shape = tuple(x or y for x, y in zip(own.shape, array.shape))
            arrays[own.name] = replace(own, shape=shape)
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


def assumed(program: Program) -> list[Expr]:
    """All that an answer may rest on."""
    return list(dict.fromkeys(program.assumptions + program.premises + program.requirements))


def conditions(program: Program) -> list[Expr]:
    """The assumptions, except that an array's extent is not negative."""
    extents = [x for array in program.arrays for x in array.shape if isinstance(x, Parameter)]
    evident = [op(">=", extent, 0) for extent in extents]
    return [x for x in assumed(program) if x not in evident]


def notes(program: Program) -> list[str]:
    """The lines of a comment that states what the code assumes and does not test."""
    facts = [f"{name} == {value}" for name, value in program.bound]
    facts += map(show, conditions(guarded(program)))
    facts += [f"that the updates of {name} may be reordered" for name in program.reassociated]
    return [f"Assumes {fact}" for fact in facts]
