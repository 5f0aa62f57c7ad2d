"""Translates the declarations inside a kernel, and describes its variables to the IR."""

from __future__ import annotations

from itertools import product
from math import prod

from pycparser import c_ast

from polyana.budget import check_limit
from polyana.errors import LimitError, SourceError
from polyana.ir.expressions import Expr, Literal, Ref
from polyana.ir.nodes import Body, Statement
from polyana.ir.types import is_float
from polyana.ir.uses import arrays_in
from polyana.passes.folding import constant, substitute
from polyana.passes.temporaries import is_small
from polyana.readers.c import values
from polyana.readers.c.expressions import Expressions
from polyana.readers.c.pointers import NO_POINTERS, check_view
from polyana.readers.c.syntax import Syntax, position
from polyana.readers.c.values import Value
from polyana.readers.c.variables import CType, Names, Variable

_COST_OF_A_SIZE = 8


def declare_local(reader: Expressions, node: Syntax, private: list[Variable]) -> Body:
    """Declare it, add what each iteration has afresh to `private`, and initialise it."""
    variable = reader.names.declare(node, "kernel")
    if variable is None or variable.is_static:
        return ()
    private.append(variable)
    if variable.ctype.is_pointer or variable.ctype.has_row_pointers:
        return _point(reader, variable, private)
    if node.init is None:
        return ()
    dtype = reader.dtype_of(variable.ctype, node, f"'{variable.name}'")
    if variable.rank and contents_of(reader, variable):
        private.pop()
        return ()
    name, cells = reader.name_of(variable), _initial_values(reader, variable)
    targets = tuple(Ref(name, tuple(map(Literal, cell))) for cell in cells)
    stored = tuple(values.stored(value, dtype) for value in cells.values())
    return (Statement(targets, stored, reader.unit.location(node)),)


def _point(reader: Expressions, pointer: Variable, private: list[Variable]) -> Body:
    """Resolve `double *row = A[i]` or `= &A[i][j]`, with the subscripts saved in temporaries."""
    node = pointer.declaration
    address = isinstance(node.init, c_ast.UnaryOp) and node.init.op == "&"
    target = node.init.expr if address else node.init
    if not pointer.ctype.is_pointer or not isinstance(target, c_ast.ID | c_ast.ArrayRef):
        if isinstance(target, c_ast.BinaryOp):
            raise reader.unit.error("pointer arithmetic", node, NO_POINTERS)
        problem = f"the pointer '{pointer.name}' is not set to an array where it is declared"
        hint = "declare an array, or put #pragma scop and #pragma endscop around the loops alone"
        raise reader.unit.error(problem, node, hint)
    array, subscripts, offset = reader.place(target)
    if address and not subscripts:
        raise reader.unit.error(f"a pointer to '{array.name}'", node, "use the variable itself")
    if address:
        subscripts, offset = subscripts[:-1], subscripts[-1]
    check_view(reader, pointer, array, len(subscripts), node)
    if subscripts and all(constant(x) == 0 for x in subscripts):
        # This is how people walk over all the rows at once, out of the range of the first.
        problem = f"the pointer '{pointer.name}' may flatten '{array.name}'"
        raise reader.unit.error(problem, node, "subscript the array itself, as in A[i][j]")
    saves = []

    def saved(subscript: Expr) -> Expr:
        if not arrays_in(subscript):
            return subscript
        private.append(Variable(node, CType("int64"), "kernel", pointer.names))
        ref = Ref(reader.name_of(private[-1]))
        saves.append(Statement((ref,), (subscript,), reader.unit.location(node)))
        return ref

    pointer.view = array, tuple(map(saved, subscripts)), offset and saved(offset)
    return tuple(saves)


def _initial_values(reader: Expressions, variable: Variable) -> dict[tuple[int, ...], Value]:
    """The first value of every cell, in row-major order."""
    node = variable.declaration
    sizes = [constant(extent) or 0 for extent in shape_of(reader, variable)]
    location = reader.unit.location(node)
    check_limit("macro_tokens", 16 * prod(sizes), "the expansion of this initialiser", location)
    zero = Value(Literal(0), "int32")
    cells = dict.fromkeys(product(*map(range, sizes)), zero)

    def fill(cell: tuple[int, ...], item: Syntax) -> None:
        if isinstance(item, c_ast.InitList) and len(cell) < len(sizes):
            for at, part in enumerate(item.exprs):
                fill((*cell, at), part)
        elif cell in cells and not isinstance(item, c_ast.NamedInitializer):
            cells[cell] = reader.value(item)
        elif not (
            cells and isinstance(item, c_ast.Constant) and item.value == "0" and cell == (0,)
        ):
            problem = f"this initialiser of '{variable.name}'"
            raise reader.unit.error(problem, node, "list the values in order, each row in braces")

    fill((), node.init)
    return cells


def contents_of(reader: Expressions, variable: Variable) -> tuple[int | float, ...] | None:
    """The values of a `const` variable whose initialiser is all constants."""
    ctype, node = variable.ctype, variable.declaration
    if not ctype.is_const or node.init is None or ctype.is_pointer or ctype.has_row_pointers:
        return None
    reader.unit.check_nesting(node.init)
    try:
        with reader.seeing(variable.names):
            cells = _initial_values(reader, variable).values()
    except (SourceError, LimitError):
        return None
    exprs = [values.convert(value, str(ctype.dtype)).expr for value in cells]
    contents = tuple(x.value for x in exprs if isinstance(x, Literal))
    return contents if len(contents) == len(exprs) else None


def shape_of(reader: Expressions, variable: Variable) -> tuple[Expr | None, ...]:
    """An extent is None unless it is written in terms of variables that have not changed since."""
    is_own = variable.origin == "kernel"
    shape = [_extent(reader, node, names, is_own) for node, names in variable.ctype.extents]
    start = variable.declaration.init
    if shape and variable.ctype.extents[0][0] is None and isinstance(start, c_ast.InitList):
        shape[0] = Literal(len(start.exprs))
    return tuple(shape)


def _extent(reader: Expressions, node: Syntax | None, names: Names, is_own: bool) -> Expr | None:
    """For the kernel's own arrays, what matters is only whether the kernel changes the size."""
    value = None if node is None else reader.attempt(node, names)
    if value is None or is_float(value.dtype):
        return None
    expr = value.expr
    for name in sorted(arrays_in(expr)):
        variable = reader.variables.get(name)
        if variable is None or variable.rank or is_float(variable.ctype.dtype):
            return None
        changes = reader.region.function.changes[variable.name]
        if variable.origin == "kernel" and not variable.is_static:
            start = None if changes else variable.declaration.init
            reader.charge(_COST_OF_A_SIZE, variable.declaration)
            if (defined := _extent(reader, start, variable.names, is_own)) is None:
                return None
            defined = values.implicit(Value(defined, "int32"), str(variable.ctype.dtype)).expr
            expr = substitute(expr, Ref(name), defined)
        elif not is_own and any(position(change) > position(node) for change in changes):
            return None
    return expr if is_small(expr) else None
