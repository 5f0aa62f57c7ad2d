"""Reads and writes places: exactly where the place is known, and else all that it may be."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from polyana.budget import check_limit
from polyana.errors import SourceError
from polyana.ir.expressions import Expr, Index, Literal, Opaque, Ref
from polyana.ir.nodes import Loop
from polyana.passes.normalize import fresh_name
from polyana.readers.c import flow, pointers, values
from polyana.readers.c.areas import BEYOND, POINTEE, Area, Pointer, is_pointer_variable, outermost
from polyana.readers.c.context import Context, Operand, Whole
from polyana.readers.c.sizes import size_of
from polyana.readers.c.syntax.tree import (
    VOID,
    ArrayOf,
    CType,
    PointerTo,
    Record,
    Scalar,
    Signature,
)
from polyana.readers.c.values import Value

ZERO = Value(Literal(0), "int32")


def checked(place: Pointer) -> Pointer:
    """The place, made vague if its area may overlap another."""
    if place.at is None:
        return place
    lineage = place.area.lineage
    overlaps = any(area.partners or "reused" in area.marks for area in lineage)
    return pointers.vague(place) if overlaps else place


def cell_of(reader: Context, place: Pointer) -> Ref | None:
    """The cell of a number that is modelled, if the place is exact."""
    place = checked(place)
    if place.at is None or place.evidence or not isinstance(place.target, Scalar):
        return None
    return None if place.target.spelling else _reference(reader, place)


def _reference(reader: Context, place: Pointer) -> Ref:
    if any(
        x.step == POINTEE and x.parent and x.parent.step.isidentifier() for x in place.area.lineage
    ):
        reader.note("pointers in structs are taken to lead to arrays that do not overlap")
    return Ref(reader.name_of(place.area), pointers.subscripts_of(reader, place))


def touching(reader: Context, place: Pointer) -> tuple[str, tuple[Ref, ...]]:
    """What to call an access to a place that is not modelled, and the cells that it may touch."""
    if place.at is not None:
        spelling = getattr(place.target, "spelling", "")
        return f"a {spelling or 'pointer'} value", (_reference(reader, place),)
    is_union = any("overlaid" in area.marks for area in place.areas)
    areas = place.areas or [reader.knowledge.anywhere]
    return "a union" if is_union else "an access through a pointer", (reader.reach(areas),)


def beyond(reader: Context, area: Area) -> Area:
    return reader.child(area, BEYOND, VOID)


def load(reader: Context, place: Pointer) -> Operand:
    match place.target:
        case ArrayOf():
            return pointers.decayed(place)
        case Record():
            return Whole(place)
        case Signature():
            return place
        case PointerTo(target):
            return _load_pointer(reader, checked(place), target)
        case Scalar(dtype):
            if place.at == () and place.area in reader.indices:
                return Value(Index(reader.indices[place.area]), dtype)
            if cell := cell_of(reader, place):
                return Value(cell, dtype)
            place = checked(place)
            what, cells = touching(reader, place)
            if place.at is not None:
                return Value(Opaque(what, (*cells, *place.evidence), dtype=dtype), dtype)
            return Value(Opaque(what, place.evidence, cells, dtype=dtype), dtype)
    raise reader.unmodelled(f"a {getattr(place.target, 'spelling', '')} value", place.target)


def _load_pointer(reader: Context, place: Pointer, target: CType) -> Pointer:
    everywhere = reader.knowledge.anywhere
    if place.at is None:
        what, cells = touching(reader, place)
        found = Opaque(what, place.evidence, cells, dtype="int64")
        is_punned = any(isinstance(x.ctype, Scalar) or "overlaid" in x.marks for x in place.areas)
        areas = frozenset([everywhere]) if is_punned or not place.areas else place.areas
        return Pointer(target, areas, evidence=(found,))
    area = place.area
    if is_pointer_variable(area):
        value = flow.read(reader, area)
    else:
        value = flow.pointee(reader, area, pointers.subscripts_of(reader, place))
        value = value._replace(target=target, evidence=value.evidence + place.evidence)
    others = {x for part in area.lineage for x in part.held}
    others |= everywhere.held if area.is_exposed else set()
    if area.parent or area.rank:
        others |= {everywhere} if reader.region.may_hold_aliases(area.symbol) else set()
    if others or any("stored" in part.marks for part in area.lineage):
        value = pointers.vague(value, _reference(reader, place))
        return value._replace(areas=outermost(value.areas | others), is_sure=False)
    return value


def convert(reader: Context, operand: Operand, ctype: CType) -> Operand:
    """The operand as an assignment or a cast converts it."""
    if isinstance(ctype, PointerTo):
        if isinstance(operand, Pointer):
            if ctype.is_reference and _are_unlike_numbers(operand.target, ctype.target):
                area = reader.temporary("value", ctype.target, next(reader.copies))
                store(reader, pointers.start_of(area, area.ctype), load(reader, operand))
                return pointers.start_of(area, area.ctype)
            return pointers.converted(reader, operand, ctype.target)
        number = reader.number(operand).expr
        is_null = isinstance(number, Literal) and not number.value
        return Pointer(ctype.target) if is_null else pointers.anywhere(reader, ctype.target, number)
    if isinstance(ctype, Scalar):
        value = truth(reader, operand) if ctype.dtype == "bool" else reader.number(operand)
        if ctype.spelling:
            return Value(
                Opaque(f"a {ctype.spelling} value", (value.expr,), dtype=ctype.dtype), ctype.dtype
            )
        return values.convert(value, ctype.dtype)
    if isinstance(operand, Whole) and operand.place.target is ctype:
        return operand
    raise reader.unmodelled(f"a conversion to {getattr(ctype, 'spelling', 'this type')}", ctype)


def _are_unlike_numbers(a: CType, b: CType) -> bool:
    """A C++ reference to one, given the other, refers to a converted copy."""
    return isinstance(a, Scalar) and isinstance(b, Scalar) and a != b


def truth(reader: Context, operand: Operand) -> Value:
    if isinstance(operand, Pointer):
        return pointers.compared(reader, "!=", operand, Pointer(VOID))
    return reader.number(operand)


def store(reader: Context, place: Pointer, operand: Operand) -> None:
    ctype = place.target
    if isinstance(ctype, Scalar):
        is_bool = ctype.dtype == "bool"
        _store_number(reader, place, truth(reader, operand) if is_bool else reader.number(operand))
        return
    if isinstance(ctype, ArrayOf):
        problem, line = "an assignment to a whole array", reader.unit.source.line(reader.location)
        raise SourceError(problem, reader.location, "give it all its subscripts", line)
    operand = convert(reader, operand, ctype)
    if isinstance(operand, Pointer):
        _store_pointer(reader, checked(place), operand)
    elif isinstance(operand, Whole):
        copy(reader, reader.settled(place, place), reader.settled(operand.place, place))


def _store_number(reader: Context, place: Pointer, value: Value) -> None:
    assert isinstance(place.target, Scalar)
    if cell := cell_of(reader, place):
        reader.emit(cell, values.stored(value, place.target.dtype))
    else:
        _store_opaquely(reader, checked(place), (value.expr,))


def _store_opaquely(reader: Context, place: Pointer, operands: tuple[Expr, ...]) -> None:
    what, cells = touching(reader, place)
    if place.at is None:
        reader.emit(None, Opaque(what, operands + place.evidence, (), cells))
    else:
        reader.emit(cells[0], Opaque(what, operands + place.evidence, dtype="int64"))


def _store_pointer(reader: Context, place: Pointer, value: Pointer) -> None:
    if place.at is not None and is_pointer_variable(place.area):
        for area in value.areas:
            if area.origin == "heap" and area.parent is None and area.symbol.name == "memory":
                area.symbol.name = place.area.title
        walk = pointers.flattened if "walks" in place.area.marks else pointers.free_to_walk
        flow.write(reader, place.area, walk(reader, value))
        if any(part.held for part in place.area.lineage):
            _store_opaquely(reader, place, reader.evidence(value))
        return
    reader.escape(value.areas)
    for area in place.areas or [reader.knowledge.anywhere]:
        reader.learn(area.held, value.areas)
        reader.learn(area.marks, ["stored"])
    _store_opaquely(reader, place, reader.evidence(value))


def repeat(reader: Context, count: Expr, body: Callable[[Expr], None]) -> None:
    """A loop that the source only implies."""
    depth = len(reader.loops)
    check_limit("loop_depth", depth + 1, "the depth of this loop", reader.location)
    index = fresh_name("cell", reader.indices.values())
    marker = reader.temporary(index, VOID)
    reader.indices[marker], reader.loops = index, (*reader.loops, marker)
    try:
        with reader.collecting() as nodes:
            body(Index(index))
    finally:
        del reader.indices[marker]
        reader.loops = reader.loops[:depth]
    reader.nodes.append(
        Loop(index, Literal(0), count, 1, tuple(nodes), reader.location, reader.private_to(marker))
    )


def for_each_cell(reader: Context, places: Sequence[Pointer], action: Callable[..., None]) -> None:
    """Call `action` with the corresponding numbers or pointers of arrays or structs."""
    first = places[0]
    ctype = first.target
    reader.charge(1)
    if any(checked(place).at is None for place in places) or getattr(ctype, "is_union", False):
        action(*(pointers.vague(x) if isinstance(ctype, Record | ArrayOf) else x for x in places))
    elif isinstance(ctype, ArrayOf):
        starts, count = [pointers.decayed(place) for place in places], size_of(reader, ctype.size)
        if count is None:
            return action(*map(pointers.vague, places))
        repeat(
            reader,
            count,
            lambda index: for_each_cell(
                reader, [pointers.moved(reader, x, index) for x in starts], action
            ),
        )
    elif isinstance(ctype, Record):
        area, names = first.area, list(ctype.members)
        if (
            area.origin == "kernel"
            and not area.is_behind_pointer
            and not any("vague" in x.marks for x in area.lineage)
        ):
            # Of a struct of the kernel's own, only the members in use matter.
            names = [name for name in names if name in area.children]
            reader.copied.setdefault(area, len(area.children))
        for name in names:
            for_each_cell(reader, [pointers.member(reader, x, name) for x in places], action)
    else:
        action(*places)


def copy(reader: Context, target: Pointer, source: Pointer) -> None:
    def assign(target: Pointer, source: Pointer) -> None:
        if isinstance(target.target, Scalar | PointerTo):
            store(reader, target, load(reader, source))
        else:
            copy_vaguely(reader, "a copy of a struct", target, source)

    for_each_cell(reader, [target, source], assign)


def copy_vaguely(
    reader: Context, what: str, target: Pointer, source: Pointer, *operands: Expr
) -> None:
    everywhere = [reader.knowledge.anywhere]
    for area in source.areas:
        reader.learn(area.marks, [] if isinstance(area.ctype, Scalar) else ["vague"])
    for area in target.areas or everywhere:
        if not isinstance(area.ctype, Scalar):
            leads = [x for x in source.areas if not isinstance(x.ctype, Scalar)]
            reader.learn(area.held, [x if x in everywhere else beyond(reader, x) for x in leads])
    read, written = (reader.reach(x.areas or everywhere) for x in (source, target))
    operands += (*target.operands, *source.operands)
    reader.emit(None, Opaque(what, operands, (read,), (written,)))


def clear(reader: Context, place: Pointer) -> None:
    def assign(place: Pointer) -> None:
        if isinstance(place.target, Scalar | PointerTo):
            store(reader, place, ZERO)
        else:
            _store_opaquely(reader, pointers.vague(place), ())

    for_each_cell(reader, [place], assign)
