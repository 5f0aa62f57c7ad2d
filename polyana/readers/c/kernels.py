"""Turns one region of a C file into a program."""

from __future__ import annotations

from dataclasses import replace

from pycparser import c_ast

from polyana.ir.expressions import Expr
from polyana.ir.nodes import Array, Body, Program, Source, expressions_of, nodes_in, written_arrays
from polyana.ir.traversal import rewrite_values
from polyana.ir.types import is_float
from polyana.ir.uses import arrays_in
from polyana.passes.finishing import finish, resolve_scalars, with_parameters, written_by
from polyana.passes.reach import let_calls_reach
from polyana.passes.temporaries import is_closed
from polyana.readers.c import values
from polyana.readers.c.declarations import contents_of, shape_of
from polyana.readers.c.expressions import Expressions
from polyana.readers.c.idioms import rounded_division
from polyana.readers.c.regions import Scop
from polyana.readers.c.statements import Statements
from polyana.readers.c.syntax import Unit, mentions, position
from polyana.readers.c.variables import Variable
from polyana.readers.c.wrapping import settle_wraps


def translate(unit: Unit, region: Scop, name: str, source: Source) -> Program:
    unit.check_nesting(*region.statements)
    reader = Expressions(unit, region)
    arguments = [x for x in region.function.arguments if x.ctype.dtype]
    for argument in arguments:
        reader.name_of(argument)
    body, returns = _body(reader)
    mentioned = arrays_in(*returns, *(x for node in nodes_in(body) for x in expressions_of(node)))
    mentioned |= written_arrays(body)
    variables = [
        x for x, known_as in reader.used.items() if known_as in mentioned or x in arguments
    ]

    arrays = {x: _describe(reader, x) for x in variables}
    in_shapes = arrays_in(*(x for array in arrays.values() for x in array.shape if x))
    arrays |= {x: _describe(reader, x) for x, n in list(reader.used.items()) if n in in_shapes}
    names = tuple(reader.name_of(argument) for argument in arguments)
    program = Program(name, (), tuple(arrays.values()), body, names, (), returns, (), source)
    shared = [arrays[x] for x in variables if x.is_changed_by_calls]
    program = let_calls_reach(program, shared, reader.reaches_globals)
    written = written_by(program)
    unseen = {
        x
        for x in arrays
        if not x.rank and arrays[x].name in written and not region.is_read_later(x)
    }
    parameters = {
        array.name: str(array.dtype)
        for x, array in sorted(arrays.items(), key=lambda pair: _order(pair[0]))
        if not (array.shape or is_float(array.dtype) or array.storage == "local")
        and (array.name not in written or (x in unseen and x.origin == "argument"))
    }
    program = with_parameters(program, list(parameters))
    scratch = {arrays[x].name for x in arrays if region.has_sole_use_of(x)} & written
    sized = [_sized(reader, array, arrays) for array in program.arrays]
    program = replace(program, arrays=tuple(_owned(x) if x.name in scratch else x for x in sized))
    program = resolve_scalars(
        rewrite_values(program, rounded_division), [arrays[x].name for x in unseen]
    )
    return finish(settle_wraps(program, {x: parameters[x] for x in program.parameters}, unit))


def _body(reader: Expressions) -> tuple[Body, tuple[Expr, ...]]:
    region, statements, result = reader.region, list(reader.region.statements), None
    if not region.is_scop and statements and isinstance(statements[-1], c_ast.Return):
        result = statements.pop().expr
    for node in statements if region.is_scop else ():
        if isinstance(node, c_ast.Decl) and mentions(node.name, *region.later[0]):
            problem = f"'{node.name}' is declared inside the scop and used after it"
            raise reader.unit.error(problem, node, "declare it before #pragma scop")
    body = Statements(reader).block(statements)
    if result is None:
        return body, ()
    ctype = reader.names.type_of(region.function.node.decl.type.type)
    value = reader.value(result)
    return body, (values.convert(value, reader.dtype_of(ctype, result, "the result")).expr,)


def _owned(array: Array) -> Array:
    """Scratch space is the kernel's own, if the kernel knows its size."""
    return array if None in array.shape else replace(array, storage="local")


def _order(variable: Variable) -> tuple[bool, tuple[int, int]]:
    return variable.origin != "argument", position(variable.declaration)


def _describe(reader: Expressions, variable: Variable) -> Array:
    shape, contents = shape_of(reader, variable), contents_of(reader, variable)
    array = Array(reader.name_of(variable), shape, variable.ctype.dtype, "argument")
    if variable.origin == "argument":
        return array
    if variable.origin == "kernel" and not variable.is_static:
        return replace(array, storage="local", contents=contents if shape else None)
    own = variable.origin == "kernel" and contents is not None
    return replace(array, storage="local" if own else "outer", contents=contents)


def _sized(reader: Expressions, array: Array, arrays: dict[Variable, Array]) -> Array:
    """Forget the extents that are not functions of the parameters. A local needs its own."""
    shape = tuple(x if x and is_closed(x) else None for x in array.shape)
    if array.storage == "local" and None in shape:
        node = next(x.declaration for x, known in arrays.items() if known.name == array.name)
        problem = f"the size of '{node.name}' depends on more than parameters"
        raise reader.unit.error(problem, node, "declare it with the largest size that it needs")
    return replace(array, shape=shape)
