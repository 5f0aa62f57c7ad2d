"""A kernel as a self-contained C function.

Its arguments are the kernel's own, in order, and then the outer variables. A parameter that
gives an extent stands before the first array that needs it. Scalars that the caller must see
written, and the results of a kernel that returns several, are passed by address.

That shapes agree is stated in a comment, and is the caller's duty, like the extents themselves:
a pointer does not tell its length, and the function has no way to report an error short of ending
the process. Where shapes disagree the original raises, so no result is lost. `compile` checks them.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from polyana.ir.expressions import Expr, Parameter
from polyana.ir.nodes import WORLD, Array, Loop, Program, nodes_in, written_arrays
from polyana.ir.types import type_of
from polyana.ir.uses import (
    is_internal,
    parameters_in,
    returned_arrays,
    shared_locals,
    used_arrays,
    used_parameters,
)
from polyana.passes.inference import is_typed, with_types
from polyana.passes.loaded import unloaded
from polyana.passes.normalize import fresh_name
from polyana.writers.c.language import AS_MACROS, LIBRARY, RESERVED, c_name, c_type
from polyana.writers.c.openmp import ParallelStatements
from polyana.writers.c.statements import INDENT, declared_in_loops, names_in_c
from polyana.writers.forms import assumptions_comment, check_repetition, indented
from polyana.writers.names import Identifiers

_ALLOCATOR = "void *aligned_alloc(size_t, size_t); /* for C99, whose stdlib.h lacks it */"


class Function(NamedTuple):
    """C text, with what a caller must know: the function's name and its arguments."""

    text: str
    name: str
    arguments: tuple[Parameter | Array, ...]
    by_address: frozenset[str]


def to_c(program: Program, openmp: bool = True) -> str:
    """The kernel as C99. With `openmp`, loops that are marked parallel get a pragma."""
    return write_function(program, openmp).text


def write_function(program: Program, openmp: bool, externals: Collection[str] = ()) -> Function:
    """`externals` are functions that the caller will define, for opaque operations to call."""
    check_repetition(program, AS_MACROS)
    typed = _with_extents(_without_array_results(with_types(unloaded(program))), openmp)
    write = partial(_write, typed, openmp, externals, not is_typed(program))
    function, called = write(frozenset())
    # Which library functions are called shows only in the writing, and no variable may hide one.
    return write(called)[0] if called else function


def _without_array_results(program: Program) -> Program:
    """C cannot return an array, so the caller passes it."""
    returned = returned_arrays(program)
    arrays = [replace(a, storage="outer") if a in returned.values() else a for a in program.arrays]
    returns = [value for position, value in enumerate(program.returns) if position not in returned]
    return replace(program, arrays=tuple(arrays), returns=tuple(returns))


def _with_extents(program: Program, openmp: bool) -> Program:
    """Name the unknown extents that C needs: all but the first, unless threads copy the array."""
    marks = [n.parallel for n in nodes_in(program.body) if isinstance(n, Loop) and n.parallel]
    copied = {
        name
        for mark in marks
        for name in (*mark.private, *mark.last_private, *(name for _, name in mark.reductions))
        if openmp
    }
    parameters = dict.fromkeys(program.parameters)

    def extent(array: Array, axis: int) -> Expr | None:
        needed = (axis > 0 or array.name in copied) and array.storage != "local"
        if array.shape[axis] is not None or not needed:
            return array.shape[axis]
        name = fresh_name(f"{array.name}_shape_{axis}", parameters)
        parameters[name] = None
        return Parameter(name)

    arrays = tuple(
        replace(array, shape=tuple(extent(array, axis) for axis in range(len(array.shape))))
        for array in program.arrays
    )
    return replace(program, arrays=arrays, parameters=tuple(parameters))


def _arguments(program: Program) -> tuple[Parameter | Array, ...]:
    used = used_arrays(program) - {WORLD}
    passed = {a.name: a for a in program.arrays if not is_internal(a)}
    needed = used_parameters(program) | parameters_in(
        *(x for a in program.arrays if a.name in used for x in a.shape if x is not None)
    )
    found: dict[Parameter | Array, None] = {}

    def add(array: Array) -> None:
        extents = parameters_in(*(x for x in array.shape if x is not None))
        found.update({Parameter(name): None for name in program.parameters if name in extents})
        found[array] = None

    for name in program.arguments:
        if name in program.parameters:
            found[Parameter(name)] = None
        elif name in passed:
            add(passed[name])
    found.update({Parameter(name): None for name in program.parameters if name in needed})
    for array in passed.values():
        if array.name in used:
            add(array)
    return tuple(found)


def _write(
    program: Program,
    openmp: bool,
    externals: Collection[str],
    from_python: bool,
    called: frozenset[str],
) -> tuple[Function, frozenset[str]]:
    identifiers = Identifiers(RESERVED | called | set(externals), c_name)
    names = names_in_c(program, identifiers)
    name = fresh_name(c_name(program.name), RESERVED | LIBRARY)
    identifiers.taken.add(name)
    arrays = {array.name: array for array in program.arrays}
    writer = ParallelStatements(arrays, names, externals)
    # Vectors need no library, so code that is compiled here has them without OpenMP too.
    writer.threads, writer.vectors = openmp, openmp or bool(externals)
    writer.stacked, writer.counts_from_the_end = declared_in_loops(program), from_python
    written, arguments = written_arrays(program.body), _arguments(program)

    signature, before, after, by_address = [], [], [], set()
    for argument in arguments:
        if isinstance(argument, Parameter):
            signature.append(f"long {names.parameters[argument.name]}")
            continue
        variable, element = names.arrays[argument.name], c_type(argument.dtype)
        if argument.shape:
            first, *rest = ("" if x is None else writer.text(x) for x in argument.shape)
            extents = "".join(f"[{x}]" for x in (f"restrict {first}".strip(), *rest))
            signature.append(f"{element} {variable}{extents}")
        elif argument.storage == "outer" and argument.name in written:
            # A copy stays in a register, and OpenMP's clauses can name it.
            address = names.fresh(f"{variable}_address")
            signature.append(f"{element} *{address}")
            before.append(f"{element} {variable} = *{address};")
            after.append(f"*{address} = {variable};")
            by_address.add(argument.name)
        else:
            signature.append(f"{element} {variable}")

    created, body, released = writer.with_locals(shared_locals(program), program.body)
    result, closing = "void", []
    for position, value in enumerate(program.returns):
        element, text = c_type(type_of(value, arrays)), writer.text(value)
        if len(program.returns) > 1:
            address = names.fresh(f"result_{position}")
            signature.append(f"{element} *{address}")
            after.append(f"*{address} = {text};")
        elif released:
            variable = names.fresh("result")
            after.append(f"{element} {variable} = {text};")
            result, closing = element, [f"return {variable};"]
        else:
            result, closing = element, [f"return {text};"]
    # The pragmas tell a reader which lines are the kernel.
    if after or released or not any(isinstance(node, Loop) for node in nodes_in(program.body)):
        body = ["#pragma scop", *body, "#pragma endscop"]
    lines = [*before, *created, *body, *after, *released, *closing]

    sections = [
        [f"#include <{header}>" for header in sorted(writer.headers)],
        [_ALLOCATOR] * ("aligned_alloc" in writer.functions),
        writer.definitions(),
        [
            *assumptions_comment(program, "//"),
            *_heading(f"{result} {name}(", signature),
            "{",
            *indented(lines, INDENT),
            "}",
        ],
    ]
    text = "\n\n".join("\n".join(section) for section in sections if section) + "\n"
    return Function(text, name, arguments, frozenset(by_address)), frozenset(writer.functions)


def _heading(opening: str, arguments: list[str]) -> list[str]:
    lines = [opening]
    for argument in arguments or ["void"]:
        if len(lines[-1]) + len(argument) > 98 and lines[-1] != opening:
            lines[-1:] = [lines[-1].rstrip(), " " * len(opening)]
        lines[-1] += f"{argument}, "
    return [*lines[:-1], lines[-1].removesuffix(", ") + ")"]
