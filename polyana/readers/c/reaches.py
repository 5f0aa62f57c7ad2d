"""Turns the areas that a translation has used into the arrays of the IR."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from polyana.ir.expressions import Expr, Opaque, Ref
from polyana.ir.nodes import WORLD, Array
from polyana.passes.reach import whole
from polyana.readers.c import flow
from polyana.readers.c.areas import BEYOND, POINTEE, Area, closure, is_covered
from polyana.readers.c.context import Context
from polyana.readers.c.declarations import contents_of
from polyana.readers.c.sizes import extents_of
from polyana.readers.c.syntax.tree import PointerTo, Scalar

_PART_BYTES = {
    word: size
    for size, words in {
        1: "char",
        2: "short _Float16",
        4: "float _Float32",
        8: "long double _Float64 _Float32x",
        16: "__int128 _Float128 __float128 _Float64x",
    }.items()
    for word in words.split()
}


class Reaches:
    """Puts the arrays in place of each `Context.reach`, now that all are known."""

    def __init__(self, reader: Context) -> None:
        self.reader = reader
        self._closures = {
            name: (closure(areas), loops) for (areas, loops), name in reader.reaches.items()
        }
        for areas, loops in reader.reaches:  # even what is used in no other way is touched
            for area in sorted(areas, key=lambda x: (x.symbol.token.serial, x.title)):
                is_named = isinstance(area.ctype, Scalar) or not any(
                    x in reader.names for x in area.family()
                )
                if is_named and area.step != BEYOND and reader.owner_of(area) in (None, *loops):
                    reader.name_of(area)
        self._refs: dict[str, list[tuple[Area, Ref]]] = {}

    def expand(self, expr: Expr) -> Expr:
        if not isinstance(expr, Opaque) or not (expr.reads or expr.writes):
            return expr
        read, written = (
            [pair for ref in refs for pair in self._of(ref)] for refs in (expr.reads, expr.writes)
        )
        writes = [ref for area, ref in written if not area.is_const] or [Ref(WORLD)] * bool(written)
        reads = [ref for area, ref in read if not area.is_const or area.sizes]
        return replace(expr, reads=tuple(dict.fromkeys(reads)), writes=tuple(dict.fromkeys(writes)))

    def _of(self, ref: Ref) -> list[tuple[Area, Ref]]:
        if ref.array not in self._closures:
            return [(self.reader.areas[ref.array], ref)]
        if ref.array not in self._refs:
            self._refs[ref.array] = self._touched(*self._closures[ref.array])
        return self._refs[ref.array]

    def _touched(self, reached: set[Area], loops: tuple[Hashable, ...]) -> list[tuple[Area, Ref]]:
        reader, knowledge = self.reader, self.reader.knowledge
        is_wild = knowledge.anywhere in reached
        if is_wild or knowledge.globals in reached:
            every = (x for root in knowledge.roots.values() for x in root.family())
            shared = [
                x for x in every if "escaped" in x.marks or (x.origin == "global" and not x.parent)
            ]
            reached = reached | closure(shared)
            is_wild |= knowledge.anywhere in reached and knowledge.globals not in reached
        found = [
            (area, whole(name, area.rank))
            for area, name in reader.names.items()
            if (is_covered(area, reached) or (is_wild and area.is_exposed))
            and reader.owner_of(area) in (None, *loops)
        ]
        has_world = not found or any(area.symbol.name == WORLD for area in reached)
        return [(knowledge.world, Ref(WORLD))] * has_world + found


def described(reader: Context, area: Area) -> Array:
    name = reader.name_of(area)
    if area.origin == "helper":
        assert area.parent is not None
        is_seen = area.step == "target" and flow.is_seen_afterwards(reader, area.parent)
        return Array(name, (), "int64", "outer" if is_seen else "local")
    shape = tuple(extent for part in reversed(area.lineage) for extent in extents_of(reader, part))
    dtype = area.ctype.dtype if isinstance(area.ctype, Scalar) else "int64"
    contents = contents_of(reader, area)
    storage: Any = "argument"
    if area.origin == "argument":
        contents = None
    elif area.origin in ("kernel", "heap") and not area.is_behind_pointer:
        is_own = area.origin == "kernel" or not {"escaped", "reused"} & area.root.marks
        storage, contents = "local" if is_own else "outer", contents if shape else None
    else:
        is_own = area.origin == "static" and contents is not None
        storage = "local" if is_own and _is_declared_inside(reader, area) else "outer"
    size = _rare_bytes(area.ctype.spelling) if isinstance(area.ctype, Scalar) else None
    apart = any(part.step == POINTEE and part.outer_rank for part in area.lineage)
    return Array(name, shape, dtype, storage, contents, cell_bytes=size, is_row_major=not apart)


def _rare_bytes(spelling: str) -> int | None:
    """The size on 64-bit Linux of a number whose arithmetic is not modelled."""
    words = spelling.split()
    if not words or spelling == "bit-field":
        return None
    sizes = (_PART_BYTES[word] for word in words if word in _PART_BYTES)
    part = 16 if {"long", "double"} <= {*words} else next(sizes, 4 if "int" in words else 8)
    return part * (2 if "_Complex" in words else 1)


def _is_declared_inside(reader: Context, area: Area) -> bool:
    return reader.region.visible.get(area.symbol.name) is not area.symbol


def spelling_of(reader: Context, area: Area) -> str | None:
    """How C reaches a cell of the area from where the kernel stands, with `{}` for subscripts."""
    if area.parent is None:
        symbol = area.symbol
        hidden = reader.region.visible.get(symbol.name, symbol) is not symbol
        if area.origin == "heap" or area.frame or hidden or symbol in reader.region.lost:
            return None
        if area.origin == "static" and _is_declared_inside(reader, area):
            return None
        return symbol.name + "[{}]" * len(area.sizes)
    base = spelling_of(reader, area.parent)
    if base is None or area.origin == "helper":
        return None
    if area.step != POINTEE:
        member = "" if area.step.isdigit() else f".{area.step}"
        if member and base.startswith("(*") and base.endswith(")"):
            base, member = base[2:-1], f"->{area.step}"
        return base + member + "[{}]" * len(area.sizes)
    if area.is_retyped:
        return None
    is_reference = isinstance(area.parent.ctype, PointerTo) and area.parent.ctype.is_reference
    base = f"(*{base})" if area.is_single and not is_reference else base
    return base + "[{}]" * (len(area.sizes) - area.is_single)
