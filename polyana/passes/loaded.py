"""Lets an integer that is loaded outside the loops, as in `n = s->rows`, act as a parameter.

The statement that loads it stays, and stores it in a local scalar with the parameter's name.
Code that is run or printed reads that scalar.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from polyana.errors import UnsupportedError
from polyana.ir.expressions import Cast, Expr, Literal, Parameter, Ref
from polyana.ir.nodes import (
    ASSIGNMENT,
    Array,
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    expressions_of,
    features_of,
    nodes_in,
)
from polyana.ir.traversal import (
    rewrite,
    rewrite_bodies,
    rewrite_nodes,
    rewrite_own_values,
    substituted,
)
from polyana.ir.uses import (
    arrays_in,
    assignments,
    parameters_in,
    positions,
    sources_of,
    used_arrays,
)
from polyana.passes.scalars import NewScalars, implied
from polyana.passes.temporaries import inline_temporaries, is_closed


def with_loaded_parameters(program: Program, data: Collection[str] = ()) -> Program:
    """Make parameters of the loaded integers that steer a loop, except those in `data`."""
    if not any(features_of(x) & ASSIGNMENT for x in program.body if not isinstance(x, Loop)):
        return program
    integers = {x.name for x in program.arrays if not x.shape and "int" in (x.dtype or "")}
    integers = integers.union(_of_python(program)).difference(data)
    integers -= arrays_in(*(x for array in program.arrays for x in array.shape if x))
    loops = tuple(node for node in nodes_in(program.body) if isinstance(node, Loop))
    if not integers or not loops:
        return program
    wanted = integers & sources_of(arrays_in(*_steering(program)), program.body)
    if not wanted:
        return program
    trial, origins = _with_copies(program, wanted)
    useful = parameters_in(*filter(is_closed, _steering(trial))) & origins.keys()
    if not useful:
        return program
    trial, origins = _with_copies(program, wanted, useful)
    # The copy takes over the name, unless the variable is still used in its own right.
    taken = used_arrays(trial) | set(trial.arguments) | set(trial.parameters)
    taken |= {node.index for node in loops}
    first = {name: copy for copy, name in reversed(origins.items()) if name not in taken}
    names = {copy: name for name, copy in first.items()}
    arrays = tuple(x for x in trial.arrays if x.name not in names.values())
    loaded = tuple(names.get(copy, copy) for copy in origins)

    def renamed(part: object) -> object:
        if isinstance(part, Ref):
            return replace(part, array=names.get(part.array, part.array))
        if isinstance(part, Parameter | Array):
            return replace(part, name=names.get(part.name, part.name))
        return part

    result: Program = rewrite(replace(trial, arrays=arrays), renamed)
    return replace(result, parameters=program.parameters + loaded, loaded=loaded)


def _of_python(program: Program) -> set[str]:
    """The scalars with no type that only get `int(...)`. An array's own cell may be narrow."""
    untyped = {x.name for x in program.arrays if not x.shape and not x.dtype}
    for target, value in assignments(program.body) if untyped else ():
        if not (isinstance(value, Cast) and value.dtype == "int64" and not value.strong):
            untyped.discard(target.array)
    return untyped


def _steering(program: Program) -> list[Expr]:
    """The bounds, subscripts and tests of the loops."""
    loops = tuple(node for node in nodes_in(program.body) if isinstance(node, Loop))
    tests = [node.condition for node in nodes_in(loops) if isinstance(node, If)]
    return positions(replace(program, body=loops, returns=())) + tests


def _with_copies(
    program: Program, names: set[str], only: set[str] | None = None
) -> tuple[Program, dict[str, str]]:
    """Each load of these scalars goes through a saved copy. Also gives each copy's scalar."""
    scalars, origins = NewScalars(program), {}
    dtypes = {array.name: array.dtype for array in program.arrays}

    def visit(body: Body) -> Body:
        nodes: list[Node] = []
        for node in body:
            match node:
                case Statement((Ref(name),), (value,)) if name in names and not is_closed(value):
                    copy = scalars.add(name, dtypes[name])
                    if only is None or copy in only:
                        origins[copy] = name
                        nodes.append(replace(node, targets=(Ref(copy),)))
                        node = implied(name, Parameter(copy), node.location)
                case If():
                    node = rewrite_bodies(node, visit)
            nodes.append(node)
        return tuple(nodes)

    body = visit(program.body)
    arrays = (*program.arrays, *(scalars.arrays[copy] for copy in origins))
    return inline_temporaries(replace(program, body=body, arrays=arrays), (), origins), origins


def unloaded(program: Program, values: Mapping[str, int] = {}) -> Program:
    """The program as it is run and printed: a loaded parameter is its scalar, or is in `values`."""
    if program.fallback:
        program = replace(program, fallback=unloaded(program.fallback, values))
    names = set(program.loaded).intersection(program.parameters)
    if not names:
        return program
    _check_order(program, names)
    plain = replace(
        program,
        parameters=tuple(name for name in program.parameters if name not in names),
        assumptions=tuple(x for x in program.assumptions if names.isdisjoint(parameters_in(x))),
        loaded=(),
    )
    leaves: dict[Expr, Expr] = {
        Parameter(x): Literal(values[x], "int64") if x in values else Ref(x) for x in names
    }
    if program.transformed:
        plain = replace(plain, body=_with_signed_bounds(plain, names - values.keys()))
    return substituted(plain, leaves)


def _with_signed_bounds(program: Program, names: set[str]) -> Body:
    """New bounds and guards may go below zero, as `n - 1` does, though the scalar is unsigned."""
    unsigned = {Parameter(x.name) for x in program.arrays if x.dtype in ("uint32", "uint64")}
    unsigned &= set(map(Parameter, names))

    def visit(node: Node) -> Node:
        if isinstance(node, Loop) or (isinstance(node, If) and is_closed(node.condition)):
            return rewrite_own_values(node, lambda x: Cast("int64", x) if x in unsigned else x)
        return node

    return rewrite_nodes(program.body, visit) if unsigned else program.body


def _check_order(program: Program, names: set[str]) -> None:
    """A transformation may have put a size, a bound or a test before the load."""
    owned = {x for node in nodes_in(program.body) if isinstance(node, Loop) for x in node.private}
    shapes = [x for array in program.arrays if array.name not in owned for x in array.shape if x]
    waiting, early = set(names), names & parameters_in(*shapes, *program.premises)
    for node in nodes_in(program.body):
        early |= waiting & parameters_in(*expressions_of(node))
        if isinstance(node, Statement):
            waiting -= {target.array for target in node.targets}
    if early:
        raise UnsupportedError(
            f"this code needs {min(early)} before the statement that loads it; "
            "pass that integer to the function as an argument"
        )
