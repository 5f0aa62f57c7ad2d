"""Translates initialisers, and finds the values of constants."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from itertools import product
from math import prod

from polyana.budget import current_limits
from polyana.errors import SourceError
from polyana.ir.expressions import Literal
from polyana.ir.types import is_float
from polyana.passes.folding import constant
from polyana.readers.c import access, pointers, values
from polyana.readers.c.areas import Area, Pointer
from polyana.readers.c.context import Context, Operand, Unmodelled
from polyana.readers.c.sizes import extents_of, size_of, steady
from polyana.readers.c.syntax.tree import (
    ArrayOf,
    Braces,
    Constant,
    CType,
    Declaration,
    Designated,
    Record,
    Scalar,
    Syntax,
)
from polyana.readers.c.values import Value

_Path = tuple[int | str, ...]


def place_of(reader: Context, area: Area) -> Pointer:
    """A whole variable. An array with no size gets that of its initialiser."""
    initial = area.symbol.initial
    if area.sizes[:1] == [None] and initial and isinstance(area.symbol.ctype, ArrayOf):
        first = [int(path[0]) for path in _leaves(reader, area.symbol.ctype, initial) if path]
        area.sizes[0] = Constant(initial.token, str(max(first, default=-1) + 1))
        reader.extents.pop(area, None)
    ctype = area.ctype
    for size in reversed(area.sizes):
        ctype = ArrayOf(ctype, size)
    return pointers.start_of(area, ctype)


def declare(reader: Context, node: Declaration) -> None:
    symbol = node.symbol
    if symbol.kind == "static" or (
        symbol.kind == "global" and not reader.region.function.is_fragment
    ):
        return
    area = reader.variable(symbol)
    if area.origin == "kernel":
        reader.own(area)
        extents_of(reader, area)
    if reader.pointers is not None and area in reader.pointers:
        reader.pointers = {x: value for x, value in reader.pointers.items() if x is not area}
    is_table = area.sizes or area.origin != "kernel"
    if is_table and contents_of(reader, area):
        reader.owners.pop(area, None)
        return
    if node.initial is None:
        return
    place = place_of(reader, area)
    if not isinstance(node.initial, Braces) and not area.sizes:
        initialise(reader, area, reader.evaluate(node.initial))
        return
    leaves = _leaves(reader, place.target, node.initial)
    cells = [constant(x) for x in extents_of(reader, area)]
    if (
        not isinstance(area.ctype, Scalar)
        or None in cells
        or len(leaves) < prod(filter(None, cells))
    ):
        access.clear(reader, place)
    for path, item in leaves.items():
        part = place
        for key in path:
            if isinstance(key, str):
                part = pointers.member(reader, part, key)
            else:
                part = pointers.moved(reader, pointers.decayed(part), Literal(key))
        access.store(reader, part, reader.evaluate(item))


def initialise(reader: Context, area: Area, operand: Operand) -> None:
    """Give a variable or an argument its first value, and remember one that stays."""
    ctype = area.ctype
    stays = area.origin == "kernel" and not reader.region.changes_of(area.symbol)
    if stays and isinstance(ctype, Scalar) and isinstance(operand, Value):
        convert = values.convert if isinstance(operand.expr, Literal) else values.implicit
        is_integer = not (ctype.spelling or is_float(ctype.dtype) or is_float(operand.dtype))
        value = convert(operand, ctype.dtype).expr
        if is_integer and (fixed := steady(reader, value, is_own=True)):
            reader.definitions[area] = fixed
    access.store(reader, pointers.start_of(area, ctype), operand)


def constant_of(reader: Context, area: Area) -> Value | None:
    """The value of a scalar that starts as a constant and cannot change."""
    if not isinstance(area.ctype, Scalar) or area.sizes:
        return None
    if isinstance(known := reader.definitions.get(area), Literal):
        return values.number(known.value, area.ctype.dtype)
    folds = area.symbol.from_system or not is_float(area.ctype.dtype)
    contents = contents_of(reader, area) if folds else None
    return values.number(contents[0], area.ctype.dtype) if contents else None


def contents_of(reader: Context, area: Area) -> tuple[int | float, ...] | None:
    """The values of a `const` variable whose initialiser is all constants, in row-major order."""
    initial = area.symbol.initial
    if not area.is_const or initial is None or area.symbol.kind == "argument":
        return None
    if area not in reader.contents:
        reader.contents[area] = None  # it may mention itself
        reader.unit.check_nesting(initial)
        with suppress(SourceError, Unmodelled), reader.trial():
            reader.contents[area] = _contents(reader, area, initial)
    return reader.contents[area]


def _contents(reader: Context, area: Area, initial: Syntax) -> tuple[int | float, ...] | None:
    ctype = place_of(reader, area).target
    sizes = [constant(extent) or 0 for extent in extents_of(reader, area)]
    if 16 * prod(sizes) > current_limits().macro_tokens:
        return None
    cells: dict[_Path, int | float] = dict.fromkeys(product(*map(range, sizes)), 0)
    for path, item in _leaves(reader, ctype, initial).items():
        value = reader.number(access.convert(reader, reader.evaluate(item), area.ctype)).expr
        if not isinstance(value, Literal) or path not in cells or reader.nodes:
            return None
        cells[path] = value.value
    is_real = isinstance(area.ctype, Scalar) and is_float(area.ctype.dtype)
    return tuple(float(x) if is_real else x for x in cells.values()) or None


def _leaves(reader: Context, ctype: CType, initial: Syntax) -> dict[_Path, Syntax]:
    """What an initialiser gives to each number, pointer or whole struct that it mentions."""
    found: dict[_Path, Syntax] = {}

    def take(path: _Path, ctype: CType, items: deque[Syntax]) -> None:
        """One object's share of the items. Its braces may have been left out."""
        item = items[0]
        reader.charge(1)
        is_text = isinstance(item, Constant) and item.text.startswith('"')
        if is_text and isinstance(ctype, ArrayOf) and isinstance(ctype.element, Scalar):
            assert isinstance(item, Constant)
            codes = [*values.characters(item.text), 0][: constant(size_of(reader, ctype.size))]
            found.update({(*path, n): Constant(item.token, str(x)) for n, x in enumerate(codes)})
            items.popleft()
        elif isinstance(item, Braces):
            items.popleft()
            fill(path, ctype, deque(item.items), is_braced=True)
        elif isinstance(ctype, ArrayOf | Record) and not (
            isinstance(ctype, Record) and reader.type_of(item) is ctype
        ):
            fill(path, ctype, items, is_braced=False)
        else:
            found[path] = items.popleft()

    def fill(path: _Path, ctype: CType, items: deque[Syntax], is_braced: bool) -> None:
        names = list(ctype.members) if isinstance(ctype, Record) else []
        length = constant(size_of(reader, ctype.size)) if isinstance(ctype, ArrayOf) else len(names)
        at, before = 0, len(items)
        if items and not isinstance(ctype, ArrayOf | Record):
            return take(path, ctype, items)
        while items:
            item = items[0]
            if isinstance(item, Designated) and is_braced:
                key = item.key if isinstance(item.key, str) else constant(size_of(reader, item.key))
                if (
                    key is None
                    or isinstance(item.value, Designated)
                    or (key not in names) != isinstance(ctype, ArrayOf)
                    or isinstance(key, str) != bool(names)
                ):
                    raise Unmodelled("this initialiser")
                at, items[0] = names.index(key) if isinstance(key, str) else key, item.value
            elif isinstance(item, Designated) or (length is not None and at >= length):
                break
            if isinstance(ctype, Record):
                take((*path, names[at]), reader.resolved(ctype.members[names[at]]), items)
                at = len(names) if ctype.is_union else at + 1
            elif isinstance(ctype, ArrayOf):
                take((*path, at), ctype.element, items)
                at += 1
        if items and (is_braced or len(items) == before):
            raise Unmodelled("this initialiser")

    take((), ctype, deque([initial]))
    return found
