"""Turns one Python function into a program."""

from __future__ import annotations

import ast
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
from polyana.ir.nodes import Program, Source
from polyana.ir.temporaries import is_closed
from polyana.readers.finishing import (
    finish,
    resolve_scalars,
    rewrite_program,
    rewrite_references,
    with_parameters,
    written_by,
)
from polyana.readers.folding import constant, total
from polyana.readers.python.expressions import Expressions
from polyana.readers.python.parameters import integer_scalars
from polyana.readers.python.statements import Statements
from polyana.readers.python.surroundings import Surroundings
from polyana.readers.python.variables import Variables
from polyana.readers.reach import let_calls_reach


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
    program = rewrite_program(_find_parameters(program, variables), _rounded_division)
    program = resolve_scalars(program, inputs)
    program = _size_arrays(program, variables)

    names = statements.extent_names
    extents = tuple(names.get(name, name) for name in variables.extents)
    program = replace(program, parameters=program.parameters + extents)
    return finish(
        rewrite_program(
            program,
            lambda x: Parameter(names.get(x.name, x.name)) if isinstance(x, Parameter) else x,
        )
    )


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


def _rounded_division(expr: Expr) -> Expr:
    """`math.ceil(n / 4)` and its like, which are affine."""
    match expr:
        case Cast("int64", Op("floor" | "ceil" as rounding, (Cast("float64", ratio),))):
            name = f"{rounding}div"
        case Cast("int64", ratio):
            name = "truncdiv"
        case _:
            return expr
    match ratio:
        case Op("/", (top, Literal(int(divisor)))) if divisor > 0 and is_closed(top):
            return op(name, top, divisor)
    return expr


def _size_arrays(program: Program, variables: Variables) -> Program:
    """Count negative subscripts from the end, and check the local arrays."""
    local = {x.name: x for x in program.arrays if x.storage == "local"}
    written = written_by(program)
    for array in local.values():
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

    def from_the_end(ref: Ref) -> Ref:
        subscripts = list(ref.subscripts)
        for at, subscript in enumerate(subscripts):
            if _only_subtracts(subscript) and subscript != Literal(0):
                known = local[ref.array].shape[at] if ref.array in local else None
                wrapped = total(known or variables.extent(ref.array, at), subscript)
                if constant(subscript) is None:
                    wrapped = op("select", op("<", subscript, 0), wrapped, subscript)
                subscripts[at] = wrapped
        return Ref(ref.array, tuple(subscripts))

    program = rewrite_references(program, from_the_end)
    arrays = tuple(
        x if x.name in local else variables.arrays.get(x.name, x) for x in program.arrays
    )
    return replace(program, arrays=arrays)


def _only_subtracts(expr: Expr) -> bool:
    """Whether it is written as `-1`, `-k` or `-1 - i` are, which must count from the end."""
    match expr:
        case Literal(value):
            return value <= 0
        case Op("neg"):
            return is_closed(expr)
        case Op("-" | "*" | "floordiv", (first, second)):
            return _only_subtracts(first) and is_closed(second)
        case Op("+", (first, second)):
            return _only_subtracts(first) and (
                _only_subtracts(second) or isinstance(second, Literal)
            )
    return False
