"""Decides which array a pointer from outside the kernel stands for, or refuses it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pycparser import c_ast

from polyana.readers.c import library
from polyana.readers.c.syntax import Syntax, is_name
from polyana.readers.c.variables import Variable

if TYPE_CHECKING:
    from polyana.readers.c.expressions import Expressions

NO_POINTERS = "subscript the array itself, as in A[i + 1]"


def resolve_pointer(reader: Expressions, variable: Variable, use: Syntax) -> Variable:
    """The variable itself, unless it is a second name for an array.

    Arguments are taken to be distinct as they arrive. A pointer that is set in sight must be a
    plain copy of another, or hold fresh memory.
    """
    ctype, start = variable.ctype, variable.declaration.init
    if not (ctype.is_pointer or ctype.has_row_pointers or variable.origin == "argument"):
        return variable
    if not variable.rank:
        return variable
    function = reader.region.function
    setters = list(function.neighbours.values()) if variable.origin == "global" else [function]
    changes = [change for setter in setters for change in setter.changes[variable.name]]
    if isinstance(start, c_ast.ID) and not changes:
        target = variable.names.find(start.name)
        if isinstance(target, Variable) and not function.changes[target.name]:
            check_view(reader, variable, target, 0, use)
            return resolve_pointer(reader, target, use)
    sources = [x.rvalue if x.op == "=" else x for x in changes]
    sources = [x for x in sources if not any(x in setter.allocated for setter in setters)]
    sources += [start] if start is not None else []
    stores = [store for setter in setters for store in setter.stores[variable.name]]
    sources += [value for depth, value in stores if depth < variable.rank]  # rows are pointers
    if all(map(_is_fresh, sources)):
        return variable
    raise reader.unit.error(
        f"the pointer '{variable.name}' may point into another array",
        use,
        "use that array itself, or move the loops to a function that takes it as an argument",
    )


def check_view(
    reader: Expressions, pointer: Variable, array: Variable, dropped: int, node: Syntax
) -> None:
    """Refuse a pointer that sees `array`, less its first dimensions, as something else."""
    if pointer.ctype.dtype != array.ctype.dtype or pointer.rank != array.rank - dropped:
        problem = f"the pointer '{pointer.name}' gives '{array.name}' another type or shape"
        raise reader.unit.error(problem, node, NO_POINTERS)
    for own, other in zip(pointer.ctype.extents[1:], array.ctype.extents[dropped + 1 :]):
        first, second = (x and reader.attempt(x, names) for x, names in (own, other))
        if first != second:
            problem = f"the pointer '{pointer.name}' gives '{array.name}' rows of another length"
            raise reader.unit.error(problem, node, NO_POINTERS)


def _is_fresh(node: Syntax) -> bool:
    match node:
        case c_ast.Cast():
            return _is_fresh(node.expr)
        case c_ast.FuncCall(name=c_ast.ID(name=name)):
            return name in library.ALLOCATORS
    return isinstance(node, c_ast.Constant) or is_name(node, "NULL")
