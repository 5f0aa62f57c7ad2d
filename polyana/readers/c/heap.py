"""Translates `malloc`, `free`, `memset` and `memcpy`: to local arrays and loops, if it can."""

from __future__ import annotations

from collections.abc import Callable

from polyana.errors import Location
from polyana.ir.expressions import Expr, Literal, Opaque, op
from polyana.passes.folding import constant
from polyana.passes.sums import tidied
from polyana.readers.c import access, pointers, values
from polyana.readers.c.areas import POINTEE, Area, Pointer, is_pointer_variable
from polyana.readers.c.context import Context, Operand
from polyana.readers.c.sizes import bytes_of, divided, extents_of, size_of, steady, times
from polyana.readers.c.syntax.tree import (
    VOID,
    ArrayOf,
    Binary,
    Call,
    Constant,
    CType,
    PointerTo,
    Scalar,
    SizeOf,
    Symbol,
    Syntax,
    is_plain,
    symbol_of,
)
from polyana.readers.c.values import Value
from polyana.readers.c.wrapping import demand

_SIZES = {"malloc": [0], "alloca": [0], "calloc": [0, 1], "aligned_alloc": [1], "memalign": [1]}
_SIZES |= {"_mm_malloc": [0], "posix_memalign": [2]}


def managed(reader: Context, name: str, call: Call) -> Operand | None:
    """None if the call does not have the library's form."""
    arguments = call.arguments
    if name in _SIZES and len(arguments) > max(_SIZES[name]):
        operands = [reader.evaluate(_unpadded(x)) for x in arguments]
        sizes = [reader.number(operands[at]) for at in _SIZES[name]]
        block = _allocated(reader, call, name, [_once(reader, x).expr for x in sizes])
        if name != "posix_memalign":
            return block
        if isinstance(place := operands[0], Pointer):
            if len(place.areas) == 1 and is_pointer_variable(place.area):  # cast to `void **`
                place = pointers.start_of(place.area, place.area.ctype)
            access.store(reader, place, block)
        return access.ZERO
    if name in ("free", "_mm_free") and len(arguments) == 1:
        _free(reader, call, _pointer(reader, reader.evaluate(arguments[0])))
        return access.ZERO
    if name in ("memset", "memcpy", "memmove") and len(arguments) == 3:
        first, second, size = (reader.evaluate(x) for x in arguments)
        target = _pointer(reader, first)
        target = reader.settled(target, target)
        count = _once(reader, reader.number(size)).expr
        if name == "memset":
            _set(reader, call, target, _once(reader, reader.number(second), target), count)
        else:
            source = reader.settled(_pointer(reader, second), target)
            _copy(reader, call, name, target, source, count)
        return target._replace(target=VOID)
    if (
        call.callee.token.text == "__builtin_assume_aligned"
        and arguments
        and is_plain(*arguments[1:])
    ):
        return _pointer(reader, reader.evaluate(arguments[0]))._replace(target=VOID)
    is_hint = call.callee.token.text == "__builtin_prefetch" and is_plain(*arguments)
    return access.ZERO if is_hint else None


def _unpadded(size: Syntax) -> Syntax:
    """`sizeof(T[n])` for `(sizeof(T[n]) + 63) / 64 * 64`, a size rounded up for alignment."""
    match size:
        case Binary(
            sign="*",
            left=Binary(
                sign="/",
                left=Binary(
                    sign="+", left=SizeOf(ctype=ArrayOf()) as array, right=Constant(text=spare)
                ),
                right=Constant(text=divisor),
            ),
            right=Constant(text=factor),
        ) if spare.isdecimal() and divisor == factor == str(int(spare) + 1):
            return array
    return size


def _once(reader: Context, value: Value, target: Pointer | None = None) -> Value:
    return reader.saved(value) if reader.may_change(value.expr, target) else value


def _pointer(reader: Context, operand: Operand) -> Pointer:
    pointer = (
        operand
        if isinstance(operand, Pointer)
        else access.convert(reader, operand, PointerTo(VOID))
    )
    assert isinstance(pointer, Pointer)
    return pointer


def _allocated(reader: Context, call: Call, name: str, factors: list[Expr]) -> Pointer:
    """Fresh memory takes its type from the first pointer that it is converted to."""
    symbol = Symbol("memory", VOID, call.token, "local")
    area = Area(symbol, reader.frame, "heap", VOID, [None])
    area = reader.knowledge.roots.setdefault((call, reader.frame), area)
    reader.own(area)
    in_use = any(area in value.areas for value in (reader.pointers or {}).values())
    if in_use or (reader.loops and "escaped" in area.marks):
        reader.learn(area.marks, ["reused"])
    rows = [size_of(reader, x, is_own=True) for x in area.sizes[1:]]
    count = divided(times(factors), bytes_of(reader, area.ctype))
    for extent in rows:
        count = divided(count, extent)
    reader.extents[area] = [count and steady(reader, count, call.token.serial, True), *rows]
    block = Pointer(VOID, frozenset([area]), (Literal(0),), is_sure=True)
    if "escaped" in area.marks or reader.extents[area][0] is None:
        reader.emit(None, Opaque(f"this {name}", tuple(factors), (), (reader.reach([area]),)))
    elif name == "calloc":
        _set(reader, call, block, access.ZERO, times(factors) or Literal(0))
    return block


def _free(reader: Context, call: Call, pointer: Pointer) -> None:
    """The kernel's own memory needs no freeing. To free any other is to write all of it."""
    areas = [x for x in pointer.areas if x.root.origin != "heap" or {"escaped", "reused"} & x.marks]
    if areas or (pointer.at is None and pointer.areas):
        reader.emit(None, Opaque("this free", pointer.operands, (), (reader.reach(pointer.areas),)))
    if pointer.variable and reader.pointers is not None and symbol_of(call.arguments[0]):
        reader.pointers = {**reader.pointers, pointer.variable: Pointer(pointer.target)}


def _cells(
    reader: Context, call: Call, starts: list[Pointer], size: Expr, action: Callable[..., None]
) -> bool:
    """Loop over `size` bytes from each pointer, if they are whole cells of one type."""
    starts = [access.checked(x) for x in starts]
    if any(x.at is None for x in starts) or len({x.area.ctype for x in starts}) > 1:
        return False
    cell: CType = starts[0].area.ctype
    count = divided(size, bytes_of(reader, cell))
    if count is None:
        return False
    starts = [_widened(reader, x, count) for x in starts]
    own = starts[0].area
    rows = extents_of(reader, own)[len(starts[0].at or ()) - own.outer_rank :]
    whole_rows: Expr | None = count
    for extent in rows:
        whole_rows = divided(whole_rows, extent)
    if rows and whole_rows and not starts[0].is_flat:
        for written in reversed(own.sizes[-len(rows) :]):
            cell = ArrayOf(cell, written)
        count = whole_rows
    places = [pointers.converted(reader, x._replace(target=VOID), cell) for x in starts]
    if constant(count) == 1:
        access.for_each_cell(reader, places, action)
        return True
    key = reader.frame, call
    if key in reader.knowledge.general_loops:
        if any(_is_member(x.area) for x in starts):
            return False
        places = [pointers.flattened(reader, x) for x in places]
    else:
        rooms = [_room(reader, x, count) for x in places]
        if None in rooms:
            reader.learn(reader.knowledge.general_loops, [key])
        for room in filter(None, rooms):
            if not (isinstance(room, Literal) and room.value >= 0):
                where = reader.places.setdefault(key, Location(*reader.location))
                reader.nodes.append(demand(room, "uint64", where))
    access.repeat(
        reader,
        count,
        lambda index: access.for_each_cell(
            reader, [pointers.moved(reader, x, index) for x in places], action
        ),
    )
    return True


def _widened(reader: Context, start: Pointer, count: Expr) -> Pointer:
    """Given the start of a row and the cells of several, the pointer to that row."""
    while start.at and not start.is_flat and constant(start.at[-1]) == 0:
        depth = len(start.at) - start.area.outer_rank
        row = times(extents_of(reader, start.area)[depth - 1 :]) if depth > 1 else None
        if divided(count, row) in (None, Literal(1)):
            break
        start = start._replace(at=start.at[:-1])
    return start


def _is_member(area: Area) -> bool:
    return area.parent is not None and area.step != POINTEE


def _room(reader: Context, place: Pointer, count: Expr) -> Expr | None:
    """What is left of its row, or of its member of a struct, after so many steps.

    Bytes run on into the next row or member, where a subscript may not. None if it is unknown.
    """
    if place.at is None:
        return Literal(0)
    area = place.area
    depth, extents = len(place.at) - area.outer_rank, extents_of(reader, area)
    if depth < 1 or (depth == 1 and not _is_member(area)):
        return Literal(0)
    extent = times(extents) if place.is_flat else extents[depth - 1]
    if extent is None:  # a flexible member is the last one
        return Literal(0) if depth == 1 else None
    return tidied(op("-", op("-", extent, place.at[-1]), count))


def _set(reader: Context, call: Call, target: Pointer, byte: Value, size: Expr) -> None:
    cell = target.area.ctype if target.at is not None else VOID
    value = _repeated(reader, byte, cell)

    def assign(place: Pointer) -> None:
        if value is access.ZERO:
            access.clear(reader, place)
        elif value:
            access.store(reader, place, value)

    if value is None or not _cells(reader, call, [target], size, assign):
        areas = pointers.vague(target, leaves_member=True).areas or [reader.knowledge.anywhere]
        operands = (*target.operands, byte.expr, size)
        reader.emit(None, Opaque("this memset", operands, (), (reader.reach(areas),)))


def _repeated(reader: Context, byte: Value, cell: CType) -> Value | None:
    """The value of a cell whose bytes are all alike."""
    known, width = constant(byte.expr), constant(bytes_of(reader, cell))
    if known == 0:
        return access.ZERO
    if not isinstance(cell, Scalar) or "int" not in cell.dtype or not width:
        return None
    if known is None:
        return byte if width == 1 else None
    return values.number(int.from_bytes(bytes([known % 256]) * width), cell.dtype)


def _copy(
    reader: Context, call: Call, name: str, target: Pointer, source: Pointer, size: Expr
) -> None:
    def assign(target: Pointer, source: Pointer) -> None:
        access.copy(reader, target, source)

    may_overlap = name == "memmove" and target.areas == source.areas
    if may_overlap or not _cells(reader, call, [target, source], size, assign):
        ends = [pointers.vague(x, leaves_member=not may_overlap) for x in (target, source)]
        access.copy_vaguely(reader, f"this {name}", ends[0], ends[1], size)
