"""Turns one Python function into a program."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from polyana.errors import SourceError
from polyana.ir.expressions import (
    Expr,
    Index,
    Literal,
    Parameter,
    Ref,
    subexpressions,
)
from polyana.ir.nodes import Program, Source
from polyana.ir.traversal import rewrite_values
from polyana.ir.uses import used_arrays
from polyana.passes.finishing import finish, resolve_scalars, with_parameters, written_by
from polyana.passes.reach import let_calls_reach
from polyana.passes.temporaries import is_closed
from polyana.readers.python.expressions import Expressions
from polyana.readers.python.idioms import on_integers
from polyana.readers.python.negatives import count_from_the_end
from polyana.readers.python.parameters import integer_scalars
from polyana.readers.python.statements import Statements
from polyana.readers.python.surroundings import Surroundings
from polyana.readers.python.variables import Variables, defaults_of


def translate(function: ast.FunctionDef, around: Surroundings) -> Program:
    around.check_nesting(function)
    if function.args.vararg or function.args.kwarg:
        raise around.error("*args or **kwargs", function, "name each argument")
    variables = Variables(function, around)
    reader = Expressions(variables)
    statements, items = Statements(reader), list(function.body)
    last = items.pop() if isinstance(items[-1], ast.Return) else None
    body = statements.block(items)
    returns = _results(reader, last.value if isinstance(last, ast.Return) else None)

    first = min([function.lineno, *(x.lineno for x in function.decorator_list)])
    source = Source("python", around.file, around.text, first, function.end_lineno or first)
    arguments = tuple(argument.arg for argument in variables.arguments)
    arrays = tuple(variables.arrays.values())
    program = Program(function.name, (), arrays, body, arguments, (), returns, (), source)
    outer = [array for array in arrays if array.storage == "outer"]
    program = let_calls_reach(program, outer, lambda call: call.name != "print")
    inputs = [array.name for array in arrays if array.storage == "argument"]
    program = _find_parameters(program, variables)
    # Before temporaries are substituted, to make integers of them, and again for what they give.
    program = resolve_scalars(rewrite_values(program, on_integers), inputs)
    program = rewrite_values(program, on_integers)
    program = _size_arrays(program, variables)

    names = statements.extent_names
    extents = tuple(names.get(name, name) for name in variables.extents)
    defaults = tuple(_numeric_defaults(function, around))
    program = replace(program, parameters=program.parameters + extents, defaults=defaults)
    return finish(
        rewrite_values(
            program,
            lambda x: Parameter(names.get(x.name, x.name)) if isinstance(x, Parameter) else x,
        )
    )


def _numeric_defaults(
    function: ast.FunctionDef, around: Surroundings
) -> Iterator[tuple[str, int | float]]:
    for name, node in defaults_of(function.args).items():
        with suppress(SourceError):
            value = Expressions(Variables(None, around)).value(node)
            if isinstance(value, Literal):
                yield name, value.value


def _results(reader: Expressions, node: ast.expr | None) -> tuple[Expr, ...]:
    """A whole array is returned as a reference with no subscripts."""
    if node is None or (isinstance(node, ast.Constant) and node.value is None):
        return ()
    return tuple(
        Ref(reader.array(part)[0].name)
        if isinstance(part, ast.Name) and reader.variables.rank_of(part.id)
        else reader.value(part)
        for part in (node.elts if isinstance(node, ast.Tuple) else [node])
    )


def _find_parameters(program: Program, variables: Variables) -> Program:
    """The integers among the arguments, and among the outer scalars that it only reads."""
    integers = integer_scalars(program, variables.declared(int)) - variables.declared(float)
    written = written_by(program)
    inputs = [
        x.name
        for x in program.arrays
        if x.storage == "argument" or (x.storage == "outer" and x.name not in written)
    ]
    return with_parameters(
        program, [x for x in inputs if x in integers and not variables.rank_of(x)]
    )


def _size_arrays(program: Program, variables: Variables) -> Program:
    """Count negative subscripts from the end, and check the local arrays."""
    local = {x.name: x for x in program.arrays if x.storage == "local"}
    written, used = written_by(program), used_arrays(program)
    for array in local.values():
        if array.like and array.like not in used:  # a run takes no notice of such an input
            problem = f"'{array.name}' takes its type from '{array.like}', which is never read"
            hint = "give it a dtype, such as np.float64"
            raise variables.around.error(problem, variables.creation[array.name], hint)
        if array.contents is not None and array.name in written:
            problem, hint = f"the table '{array.name}' may be modified", "create it with np.zeros"
            raise variables.around.error(problem, variables.creation[array.name], hint)
        if not all(
            x and is_closed(x) and not any(isinstance(y, Index) for y in subexpressions(x))
            for x in array.shape
        ):
            problem = f"the size of '{array.name}' depends on more than parameters"
            raise variables.around.error(
                problem, variables.creation[array.name], "give it the largest size that it needs"
            )

    def extent(name: str, at: int) -> Expr:
        return (local[name].shape[at] if name in local else None) or variables.extent(name, at)

    # Sizes that `len` and `shape` gave are parameters too, under their first names.
    known = replace(program, parameters=(*program.parameters, *variables.extents))
    program = replace(count_from_the_end(known, extent), parameters=program.parameters)
    arrays = tuple(
        x if x.name in local else variables.arrays.get(x.name, x) for x in program.arrays
    )
    return replace(program, arrays=arrays)
