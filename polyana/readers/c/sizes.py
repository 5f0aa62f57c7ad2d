"""The extents of arrays and the sizes of types, on a 64-bit machine."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from polyana.errors import SourceError
from polyana.ir.expressions import Cast, Expr, Literal, Op, Opaque, Ref, subexpressions
from polyana.ir.traversal import rewrite_values
from polyana.ir.types import is_float
from polyana.ir.uses import arrays_in
from polyana.passes.folding import constant, folded
from polyana.passes.temporaries import is_small
from polyana.readers.c.areas import Area
from polyana.readers.c.context import Activation, Context, Unmodelled
from polyana.readers.c.syntax.tree import ArrayOf, CType, PointerTo, Record, Scalar, Syntax


def steady(reader: Context, expr: Expr, since: int = 0, is_own: bool = False) -> Expr | None:
    """`expr` in terms of scalars that no code changes after the token numbered `since`.

    For the kernel's own arrays, what matters is only whether the kernel changes them.
    """

    def defined(part: Expr) -> Expr:
        area = reader.areas.get(part.array) if isinstance(part, Ref) else None
        return reader.definitions.get(area, part) if area else part

    expr = rewrite_values(expr, defined)
    if not is_small(expr) or any(isinstance(part, Opaque) for part in subexpressions(expr)):
        return None
    for name in arrays_in(expr):
        area = reader.areas[name]
        if area.rank or area.origin == "helper" or area.root.origin == "heap":
            return None
        changes = reader.region.changes_of(area.symbol, is_own)
        if any(node.token.serial > (0 if area.frame else since) for node in changes):
            return None
    return expr


def size_of(reader: Context, node: Syntax | None, is_own: bool = False) -> Expr | None:
    """An extent as it is written, unless it may have changed since."""
    if node is None:
        return None
    reader.unit.check_nesting(node)
    try:
        with reader.trial() as nodes:
            value = reader.value(node)
    except (Unmodelled, SourceError):
        return None
    if nodes or is_float(value.dtype):
        return None
    return steady(reader, value.expr, node.token.serial, is_own)


def extents_of(reader: Context, area: Area) -> list[Expr | None]:
    """Of the area's own dimensions."""
    if area not in reader.extents:
        known = [x for x in reader.stack if x.frame == area.frame]
        with reader.inside(known[0] if known else Activation(reader.region.function, area.frame)):
            is_own = area.origin == "kernel"
            reader.extents[area] = [size_of(reader, x, is_own) for x in area.sizes]
    return reader.extents[area][area.is_single :]


def times(factors: Iterable[Expr | None]) -> Expr | None:
    known = [x for x in factors if x != Literal(1)]
    if None in known:
        return None
    if Literal(0) in known:
        return Literal(0)
    return reduce(lambda a, b: folded("*", a, b), filter(None, known)) if known else Literal(1)


def bytes_of(reader: Context, ctype: CType) -> Expr | None:
    if isinstance(ctype, ArrayOf):
        return times([size_of(reader, ctype.size), bytes_of(reader, ctype.element)])
    layout = _layout(reader, ctype)
    return layout and Literal(layout[0])


def _layout(reader: Context, ctype: CType, depth: int = 0) -> tuple[int, int] | None:
    """The size and the alignment."""
    reader.charge(1)
    match ctype:
        case Scalar(dtype, ""):
            size = 1 if dtype == "bool" else int("".join(filter(str.isdigit, dtype))) // 8
            return size, size
        case PointerTo():
            return 8, 8
        case ArrayOf(element, node):
            cell, length = _layout(reader, element, depth), constant(size_of(reader, node))
            return (cell[0] * length, cell[1]) if cell and length is not None else None
        case Record(is_union, members, True) if members and depth < 32:
            size, alignment = 0, 1
            for member in members.values():
                if (part := _layout(reader, member, depth + 1)) is None:
                    return None
                start = 0 if is_union else size + -size % part[1]
                size, alignment = max(size, start + part[0]), max(alignment, part[1])
            return size + -size % alignment, alignment
    return None


def divided(expr: Expr | None, divisor: Expr | None) -> Expr | None:
    """The quotient, where the way that a size is written shows that nothing remains.

    A size that wraps around is no valid size, so casts to 64 bits are passed over.
    """
    if expr is None or divisor is None:
        return None
    if isinstance(expr, Cast) and expr.dtype in ("uint64", "int64") and expr != divisor:
        return divided(expr.operand, divisor)
    if expr == divisor:
        return Literal(1)
    top, bottom = constant(expr), constant(divisor)
    if top is not None and bottom:
        return None if top % bottom else Literal(top // bottom)
    match expr:
        case Op("*", (a, b)):
            one = Literal(1)
            first = times([divided(a, divisor), divided(b, one)])
            return first or times([divided(a, one), divided(b, divisor)])
        case Op("+" | "-" as sign, (a, b)) if bottom != 1:
            left, right = divided(a, divisor), divided(b, divisor)
            return folded(sign, left, right) if left and right else None
    return expr if bottom == 1 else None
