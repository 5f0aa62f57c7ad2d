"""A fast path of `expressions` for the commonest operands: scalars, and cells such as `A[i][j]`.

The general path makes a pointer for each subscript. Once it has shown that a variable's subscripts
are simply those of an array, later uses of the variable go straight to that array.
"""

from __future__ import annotations

from polyana.ir.expressions import Expr, Index, Literal, Ref
from polyana.ir.types import is_float
from polyana.passes.folding import ZERO, total
from polyana.readers.c.areas import Area, Pointer
from polyana.readers.c.context import Context
from polyana.readers.c.declarations import constant_of
from polyana.readers.c.syntax.tree import Binary, Name, Scalar, Syntax
from polyana.readers.c.values import Value


def value_of(reader: Context, node: Syntax) -> Value | None:
    """`evaluate` of a cell that `_cell` knows, and otherwise None."""
    if not (found := _cell(reader, node)):
        return None
    area, at = found
    assert isinstance(area.ctype, Scalar)
    if not at and (known := constant_of(reader, area)):
        return known
    index = not at and reader.indices.get(area)
    return Value(Index(index) if index else Ref(reader.name_of(area), at), area.ctype.dtype)


def place_of(reader: Context, node: Binary) -> Pointer | None:
    """`place` of a cell that `_cell` knows, and otherwise None."""
    if not (found := _cell(reader, node)):
        return None
    area, at = found
    variable = area.parent if len(at) == 1 else None
    return Pointer(area.ctype, frozenset([area]), at, is_sure=not variable, variable=variable)


def _cell(reader: Context, node: Syntax) -> tuple[Area, tuple[Expr, ...]] | None:
    """The area and the subscripts that `place` gives in the common cases, and otherwise None.

    Those are a scalar, and a number in an array that has been subscripted alike before, as long as
    nothing has moved or stored a pointer to it.
    """
    subscripts: list[Syntax] = []
    while type(node) is Binary and node.sign == "[]":
        subscripts.append(node.right)
        node = node.left
    callee = reader.stack[-1]
    if type(node) is not Name or node.symbol in callee.values:
        return None
    if subscripts:
        area = reader.plain.get((node.symbol, callee.frame, len(subscripts)))
    elif type(node.symbol.ctype) is Scalar and node.symbol.kind != "enumerator":
        area = None if node.symbol.ctype.spelling else reader.variable(node.symbol)
    else:
        return None
    if area is None or not _is_undisturbed(reader, area):
        return None
    at: list[Expr] = []
    for subscript in reversed(subscripts):
        offset = reader.evaluate(subscript)
        if not isinstance(offset, Value) or is_float(offset.dtype):
            return None  # an error, which `place` reports
        at.append(total(ZERO, offset.expr) if type(offset.expr) is Literal else offset.expr)
    return area, tuple(at)


def _is_undisturbed(reader: Context, area: Area) -> bool:
    """Whether the only way to the area is by its variable, which still leads to its start."""
    if area.partners or "reused" in area.marks:
        return False
    if (pointer := area.parent) is None:
        return True
    is_moved = reader.pointers and pointer in reader.pointers
    others = pointer.held or pointer.partners or reader.knowledge.anywhere.held
    return not (is_moved or others) and pointer.marks.isdisjoint(("stored", "reused"))


def note(reader: Context, node: Syntax, found: Pointer) -> None:
    """Let `_cell` know the array of which `node` has turned out to be a cell, if it can."""
    count = 0
    while type(node) is Binary and node.sign == "[]":
        node, count = node.left, count + 1
    if type(node) is not Name or found.at is None or found.is_flat or found.evidence:
        return
    area, symbol = found.area, node.symbol
    is_number = isinstance(area.ctype, Scalar) and not area.ctype.spelling
    if not is_number or found.target != area.ctype or count != area.rank or area.is_single:
        return
    variable = reader.variable(symbol)
    is_argument = variable.origin == "argument" and not reader.region.may_alias(symbol)
    if area is variable or (area.parent is variable and is_argument and not variable.sizes):
        reader.plain[symbol, reader.frame, count] = area
