"""Arithmetic, casts and comparisons of pointers, and the way from a struct to its member."""

from __future__ import annotations

from polyana.ir.expressions import Expr, Literal, Opaque, op
from polyana.passes.folding import constant, folded, minus, total
from polyana.readers.c.areas import POINTEE, Area, Pointer, outermost
from polyana.readers.c.context import Context, Unmodelled
from polyana.readers.c.sizes import extents_of, size_of, times
from polyana.readers.c.syntax.tree import (
    VOID,
    ArrayOf,
    CType,
    Foreign,
    PointerTo,
    Record,
    Signature,
    dimensions,
)
from polyana.readers.c.values import Value


def start_of(area: Area, ctype: CType) -> Pointer:
    return Pointer(ctype, frozenset([area]), (), is_sure=True)


def anywhere(reader: Context, target: CType, *evidence: Expr) -> Pointer:
    return Pointer(target, frozenset([reader.knowledge.anywhere]), evidence=evidence)


def vague(pointer: Pointer, *evidence: Expr, leaves_member: bool = False) -> Pointer:
    """The same pointer, with its place in its areas forgotten."""
    areas = outermost(x.whole_object for x in pointer.areas) if leaves_member else pointer.areas
    operands = (*pointer.operands, *evidence)
    return pointer._replace(areas=areas, at=None, is_flat=False, evidence=operands)


def decayed(place: Pointer) -> Pointer:
    """The pointer to the first element of an array."""
    assert isinstance(place.target, ArrayOf)
    at = place.at if place.at is None or place.is_flat else (*place.at, Literal(0))
    for area in place.areas:
        area.marks.add("exposed")
    return place._replace(target=place.target.element, at=at, is_sure=True, variable=None)


def moved(reader: Context, pointer: Pointer, offset: Expr, backwards: bool = False) -> Pointer:
    if constant(offset) == 0:
        return pointer
    if pointer.at is None or isinstance(pointer.target, Foreign):
        return vague(pointer, offset, leaves_member=pointer.at is not None)
    area = pointer.area
    if len(pointer.at) == area.outer_rank:
        if area.is_single:
            area.is_single = False
            raise Reshaped
        return vague(pointer, offset, leaves_member=True)
    cells = times([offset, _stride(reader, pointer)])
    if cells is None:
        return vague(pointer, offset)
    last = (minus if backwards else total)(pointer.at[-1], cells)
    return pointer._replace(at=(*pointer.at[:-1], last))


class Reshaped(Exception):
    """An area or a pointer has changed its dimensions, so the translation must start again."""


def _stride(reader: Context, pointer: Pointer) -> Expr | None:
    sizes = dimensions(pointer.target)[0] if pointer.is_flat else []
    return times([size_of(reader, size) for size in sizes])


def flattened(reader: Context, pointer: Pointer) -> Pointer:
    """The same pointer, free to walk from one row into the next."""
    if pointer.at is None or pointer.is_flat:
        return pointer
    outer, extents = pointer.area.outer_rank, extents_of(reader, pointer.area)
    if not extents:
        return vague(pointer, leaves_member=True)
    offset: Expr = Literal(0)
    for depth, subscript in enumerate(pointer.at[outer:], 1):
        if None in extents[1:] or (term := times([subscript, *extents[depth:]])) is None:
            return vague(pointer)
        offset = total(offset, term)
    return pointer._replace(at=(*pointer.at[:outer], offset), is_flat=True)


def subscripts_of(reader: Context, place: Pointer) -> tuple[Expr, ...]:
    """Those of an exact place, one for each dimension of its area."""
    assert place.at is not None
    if not place.is_flat:
        return place.at
    *outer, offset = place.at
    inner: list[Expr] = []
    for extent in reversed(extents_of(reader, place.area)[1:]):
        assert extent is not None
        inner.insert(0, folded("mod", offset, extent))
        offset = folded("floordiv", offset, extent)
    return (*outer, offset, *inner)


def converted(reader: Context, pointer: Pointer, target: CType) -> Pointer:
    """The pointer as one to another type. Only one to the area's own type stays exact."""
    result = pointer._replace(target=target)
    if target == VOID or target == pointer.target:
        return result
    if pointer.at is None:
        return vague(result, leaves_member=not _is_alike(target, pointer.target))
    area, (sizes, cell) = pointer.area, dimensions(target)
    if area.ctype == VOID and len(area.sizes) == 1 and not isinstance(cell, Foreign | Signature):
        if area.origin != "heap" and any(constant(size_of(reader, x)) is None for x in sizes):
            sizes = []
        area.ctype, area.sizes, area.is_retyped = cell, [None, *sizes], True
        area.is_single = isinstance(target, Record) and area.step == POINTEE
        raise Reshaped
    if not _is_alike(cell, area.ctype):
        return vague(result, leaves_member=True)
    rows = extents_of(reader, area)[len(pointer.at) - area.outer_rank :]
    if not pointer.is_flat and len(rows) == len(sizes):
        pairs = zip(rows, (size_of(reader, size) for size in sizes))
        is_typed = len(dimensions(pointer.target)[0]) == len(sizes)
        if all(a == b if a and b else is_typed for a, b in pairs):
            return result
    return flattened(reader, result)


def _is_alike(a: CType, b: CType) -> bool:
    if isinstance(a, PointerTo) and isinstance(b, PointerTo):
        return _is_alike(a.target, b.target)
    return a == b


def free_to_walk(reader: Context, pointer: Pointer) -> Pointer:
    """People walk over all the rows of an array at once by a pointer into the first."""
    own = pointer.at[pointer.area.outer_rank :] if pointer.at else ()
    is_first = len(own) > 1 and all(constant(x) == 0 for x in own[:-1])
    return flattened(reader, pointer) if is_first else pointer


def compared(reader: Context, sign: str, left: Pointer, right: Pointer) -> Value:
    """A comparison or a difference of two pointers."""
    dtype, is_equality = "int64" if sign == "-" else "int32", sign in ("==", "!=")
    if is_equality and any(
        x.is_sure and not y.areas and not y.evidence for x, y in ((left, right), (right, left))
    ):
        return Value(Literal(int(sign == "!=")), dtype)
    if left.at and right.at and left.areas == right.areas and left.target != VOID:
        a, b = left, right
        outer = left.area.outer_rank
        if (sign != "-" and max(len(left.at), len(right.at)) > outer + 1) or a.is_flat != b.is_flat:
            if left.is_flat != right.is_flat or left.at[outer:-1] != right.at[outer:-1]:
                for side in (left, right):
                    if side.variable and not side.is_flat and "walks" not in side.variable.marks:
                        side.variable.marks.add("walks")
                        raise Reshaped
            a, b = flattened(reader, left), flattened(reader, right)
        is_plain = (
            a.at and b.at and len(a.at) == len(b.at) > outer and _stride(reader, a) == Literal(1)
        )
        if is_plain and a.at and b.at and not (a.evidence or b.evidence):
            same_rows = [op("==", x, y) for x, y in zip(a.at[:-1], b.at[:-1]) if x != y]
            if sign == "-" and len(a.at) == outer + 1:
                return Value(minus(a.at[-1], b.at[-1]), dtype)
            if not is_equality and len(a.at) == outer + 1:  # C orders only within one array
                return Value(folded(sign, a.at[-1], b.at[-1]), dtype)
            if is_equality and not (_may_be_null(a) or _may_be_null(b)):
                equal = folded("==", a.at[-1], b.at[-1])
                for test in same_rows:
                    equal = op("and", test, equal)
                if sign == "!=":
                    equal = op("not", equal) if same_rows else folded("!=", a.at[-1], b.at[-1])
                return Value(equal, dtype)
    arriving = [{x for x in side.areas if x.is_behind_pointer} for side in (left, right)]
    for own, others in ((arriving[0], right.areas), (arriving[1], left.areas)):
        for area in own:
            for other in others - {area, reader.knowledge.anywhere}:
                reader.learn(area.partners, [other])
                reader.learn(other.partners, [area])
    operands = (*reader.evidence(left), *reader.evidence(right))
    return Value(Opaque("a comparison of pointers", operands, dtype=dtype), dtype)


def _may_be_null(pointer: Pointer) -> bool:
    """Whether it may be null while other pointers into its area are not."""
    return pointer.variable is not None and "null" in pointer.variable.marks and not pointer.is_sure


def member(reader: Context, place: Pointer, name: str) -> Pointer:
    record = place.target
    if not isinstance(record, Record) or not record.members:
        raise reader.unmodelled(f"the member '{name}' of a type that is not known", record)
    if name not in record.members:
        inner = next(
            (key for key, x in record.members.items() if key.isdigit() and has_member(x, name)),
            None,
        )
        if inner is None:
            raise Unmodelled(f"'{name}', which is no member")
        return member(reader, member(reader, place, inner), name)
    ctype = reader.resolved(record.members[name])
    if place.at is None:
        return place._replace(target=ctype)
    area = place.area
    if record.is_union:  # members of one type are one array, and others overlap in unknown ways
        name = next(key for key, x in record.members.items() if x == record.members[name])
        if area.children and name not in area.children:
            reader.learn(area.marks, ["overlaid"])
    child = reader.child(area, name, ctype)
    if "overlaid" in area.marks:
        return vague(place._replace(target=ctype))
    at = subscripts_of(reader, place)
    return Pointer(ctype, frozenset([child]), at, evidence=place.evidence, is_sure=True)


def has_member(ctype: CType, name: str) -> bool:
    members = ctype.members if isinstance(ctype, Record) else {}
    return name in members or any(
        has_member(x, name) for key, x in members.items() if key.isdigit()
    )
