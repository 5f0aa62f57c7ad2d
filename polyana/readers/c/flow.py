"""Follows the values of pointer variables along the paths of a kernel.

A pointer that stays in one area becomes integer subscripts, which the passes may give closed
forms. One that can be in several areas where paths meet is vague from there on.
"""

from __future__ import annotations

from collections.abc import Hashable

from polyana.ir.expressions import Expr, Literal, Opaque, Ref
from polyana.ir.nodes import Goto, Label
from polyana.ir.uses import arrays_in
from polyana.passes.scalars import IMPLIED
from polyana.readers.c.areas import POINTEE, Area, Pointer, outermost
from polyana.readers.c.context import Context, Unmodelled
from polyana.readers.c.syntax.tree import PointerTo, Record
from polyana.readers.c.values import Value

State = dict[Area, Pointer] | None
_STORED = Ref("")
"""In a state, a subscript that is not a constant: a helper of the variable holds it."""


def pointee(reader: Context, cell: Area, at: tuple[Expr, ...]) -> Pointer:
    """Where a pointer leads that the kernel has not set: to an area of its own."""
    assert isinstance(cell.ctype, PointerTo)
    target = cell.ctype.target
    linked = [area for area in cell.lineage if isinstance(target, Record) and area.ctype is target]
    if linked:  # lists and trees lead back to where they came from
        return Pointer(target, frozenset(linked[-1:]), evidence=at)
    area = reader.child(cell, POINTEE, target)
    at += () if area.is_single else (Literal(0),)
    return Pointer(target, frozenset([area]), at, is_sure=cell.ctype.is_reference)


def initial(reader: Context, variable: Area) -> Pointer:
    assert isinstance(variable.ctype, PointerTo)
    symbol, target = variable.symbol, variable.ctype.target
    if variable.parent is None and variable.origin == "kernel":
        return Pointer(target)
    if variable.parent is not None or not reader.region.may_alias(symbol):
        return pointee(reader, variable, ())
    if start := reader.region.fixed_start(symbol):
        try:
            with reader.trial() as nodes:
                reader.pointers = {}
                found = reader.evaluate(start)
        except Unmodelled:
            found = Pointer(target)
        if isinstance(found, Pointer) and found.target == target and found.at and not nodes:
            is_fixed = len(found.at) == 1 and isinstance(found.at[0], Literal)
            return _kept(found) if is_fixed else Pointer(target, found.areas)
    return Pointer(target, frozenset([reader.knowledge.anywhere]))


def _kept(pointer: Pointer) -> Pointer:
    at = pointer.at and tuple(x if isinstance(x, Literal) else _STORED for x in pointer.at)
    return pointer._replace(at=at, evidence=(), variable=None)


def helpers(reader: Context, variable: Area, count: int) -> list[Ref]:
    steps = [f"row{n}" if n > 1 else "row" if n else "offset" for n in reversed(range(count))]
    return [reader.helper(variable, step) for step in steps]


def read(reader: Context, variable: Area) -> Pointer:
    assert isinstance(variable.ctype, PointerTo)
    known = (reader.pointers or {}).get(variable) or initial(reader, variable)
    known = known._replace(target=variable.ctype.target, variable=variable)
    if not known.areas:
        return known._replace(variable=None)
    if known.at is None:
        return known._replace(evidence=reader.evidence(known), variable=None)
    if _STORED not in known.at:
        return known
    pairs = zip(known.at, helpers(reader, variable, len(known.at)))
    return known._replace(at=tuple(helper if x == _STORED else x for x, helper in pairs))


def write(reader: Context, variable: Area, value: Pointer) -> None:
    value = reader.settled(value)
    variable.aimed |= value.areas
    if not value.areas or (value.variable and "null" in value.variable.marks):
        reader.learn(variable.marks, ["null"])
    if is_seen_afterwards(reader, variable):
        reader.learn(variable.marks, ["vague"])
        reader.escape(value.areas)
    if "vague" in variable.marks:
        aim = Opaque(f"the pointer {variable.title}", reader.evidence(value), dtype="int64")
        reader.emit(reader.helper(variable, "target"), aim)
    at = value.at or ()
    pairs = [pair for pair in zip(helpers(reader, variable, len(at)), at) if pair[0] != pair[1]]
    if len(pairs) > 1 and arrays_in(*at) & {helper.array for helper, _ in pairs}:
        pairs = [(helper, reader.saved(Value(x, "int64")).expr) for helper, x in pairs]
    for helper, subscript in pairs:
        reader.emit(helper, subscript, IMPLIED)
    if reader.pointers is not None:
        reader.pointers = {**reader.pointers, variable: _kept(value)}


def is_seen_afterwards(reader: Context, variable: Area) -> bool:
    if variable.is_behind_pointer or variable.origin in ("global", "static"):
        return True
    if variable.origin == "heap":
        return "escaped" in variable.root.marks
    return variable.origin != "kernel" and reader.region.is_read_later(variable.symbol)


def joined(reader: Context, first: State, second: State) -> State:
    if first is None or second is None or first is second:
        return second if first is None else first
    state = {}
    for variable in {**first, **second}:
        a, b = (x.get(variable) or initial(reader, variable) for x in (first, second))
        state[variable] = either(a, b)
    return state


def either(a: Pointer, b: Pointer) -> Pointer:
    is_sure = a.is_sure and b.is_sure
    if not a.areas or not b.areas:
        return (a if a.areas else b)._replace(is_sure=False)
    if (
        a.at is None
        or b.at is None
        or (a.areas, len(a.at), a.is_flat) != (b.areas, len(b.at), b.is_flat)
    ):
        return Pointer(a.target, outermost(a.areas | b.areas), is_sure=is_sure)
    at = tuple(x if x == y else _STORED for x, y in zip(a.at, b.at))
    return a._replace(at=at, is_sure=is_sure)


def depart(reader: Context, key: Hashable) -> None:
    """Leave for the point that `key` names."""
    joins = reader.knowledge.joins
    state = joined(reader, joins.get(key), reader.pointers)
    if key in reader.arrived and state != joins.get(key):
        reader.is_stale = True
    joins[key], reader.pointers = state, None


def arrive(reader: Context, key: Hashable) -> None:
    state = joined(reader, reader.knowledge.joins.get(key), reader.pointers)
    reader.knowledge.joins[key] = reader.pointers = state
    reader.arrived.add(key)


def jump(reader: Context, key: Hashable) -> None:
    reader.nodes.append(Goto(_label(reader, key), reader.location))
    depart(reader, key)


def land(reader: Context, key: Hashable, always: bool = False) -> None:
    """Put the label, if a jump to it has been seen or `always`."""
    if always or key in reader.labels:
        reader.nodes.append(Label(_label(reader, key)))
        arrive(reader, key)


def _label(reader: Context, key: Hashable) -> str:
    return reader.labels.setdefault(key, f"label {len(reader.labels)}")
