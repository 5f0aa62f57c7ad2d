"""Reconciles C's wrapping integers with the IR's mathematical ones.

The translation puts a `Cast` wherever a value may wrap. Where that value steers the kernel, the
cast is removed by a proof that it never wraps, or by a visible assumption on the parameters, or
is replaced by its exact formula. A loop whose own counting may wrap is no range.

Parameters and indices of 64 bits are taken to be far from their limits; `huge.py` sees to that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple, TypeGuard

from polyana.errors import Location
from polyana.ir.expressions import (
    COMPARISONS,
    REF,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    features,
    op,
    subexpressions,
)
from polyana.ir.nodes import (
    NOWHERE,
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    features_of,
    with_body,
)
from polyana.ir.types import integer_range, is_float, type_of
from polyana.ir.uses import arrays_in, assignments, parameters_in
from polyana.passes.folding import constant, fold, has_call, plus, substitute
from polyana.passes.temporaries import is_closed
from polyana.readers.c.huge import capped, counts_among_huge, is_sole_limit
from polyana.readers.c.ranges import Integers

_CHECK, _BOUND, _WRAPPING = "check", "bound", "wrapping"
_UNSETTLED = features("cast", "opaque", "other")
"""Without these, there is nothing to settle."""
_RING = ("+", "-", "*", "neg")


class _Role(Enum):
    VALUE = auto()
    CONDITION = auto()
    SUBSCRIPT = auto()
    BOUND = auto()


def as_bound(expr: Expr, index: Index, dtypes: Callable[[Iterable[str]], list[str]]) -> Expr:
    """A part of a loop's header, made signed so that stops and exit values can be built on it."""
    if not expr.features & (REF | _UNSETTLED):
        return expr
    parts = list(subexpressions(expr))
    types = dtypes(arrays_in(expr))
    types += [part.dtype for part in parts if isinstance(part, Cast)]
    if not {"uint32", "uint64"}.intersection(types):
        return expr
    match expr:
        case Op(name, operands) if index in parts:
            return Op(name, tuple(as_bound(x, index, dtypes) for x in operands))
        case Cast(dtype, operand) if index in parts:
            return Cast(dtype, as_bound(operand, index, dtypes))
    return Cast("int64", op(_BOUND, expr))


def as_wrapping(test: Expr) -> Expr:
    """The test of a loop that may wrap around, hidden so that no pass makes it a bound."""
    return op(_WRAPPING, test)


def checks(casts: list[Cast], index: Index, value: Expr, location: Location) -> Body:
    """Statements that demand that the casts do not wrap with `value` for the index."""
    return tuple(demand(substitute(x.operand, index, value), x.dtype, location) for x in casts)


def demand(value: Expr, dtype: str, location: Location) -> Statement:
    """That the value is in the type's range; otherwise `location` counts as wrapping.

    It stands in the body until `settle_wraps`, so that temporaries are substituted in it.
    """
    return Statement((), (Opaque(_CHECK, (value,), dtype=dtype),), location, _CHECK)


class Settled(NamedTuple):
    """`premises` may be false in a valid run. The loops at `wrapping` may count past their type."""

    program: Program
    premises: list[Expr]
    wrapping: list[Location]


def settle_wraps(program: Program, dtypes: Mapping[str, str], may_assume: bool) -> Settled:
    """`dtypes` gives the C type of each parameter."""
    sizes = {name: integer_range(dtypes[name]) for name in program.parameters}
    top = Integers.at_top(sizes, {array.name: array for array in program.arrays})
    given = [x for x in sizes if sizes[x][0] == 0 and x not in program.loaded]
    facts = (*program.assumptions, *(op(">=", Parameter(x), 0) for x in given))
    settler = _Settler(list(facts), may_assume, program)
    arrays = tuple(
        replace(x, shape=tuple(n and settler.expr(n, top, _Role.SUBSCRIPT, 64) for n in x.shape))
        for x in program.arrays
    )
    body = settler.body(program.body, top)
    returns = tuple(settler.expr(value, top, _Role.VALUE) for value in program.returns)
    program = replace(program, arrays=arrays, body=body, returns=returns, assumptions=facts)
    return Settled(program, settler.assumptions[len(facts) :], settler.wrapping)


def _sentinels(program: Program) -> set[str]:
    """The unsigned scalars that may be given a constant of 2**63 or more, such as `SIZE_MAX`."""
    wide = {x.name for x in program.arrays if x.dtype == "uint64" and not x.shape}
    pairs = [(x.array, value) for x, value in assignments(program.body) if x.array in wide]
    found = {name for name, value in pairs if (constant(value) or 0) < 0}
    while new := {name for name, value in pairs if _may_be_huge(value, found)} - found:
        found |= new
    return found


def _may_be_huge(expr: Expr, sentinels: set[str]) -> bool:
    return any(
        x.array in sentinels if isinstance(x, Ref) else isinstance(x, Literal) and x.value >= 2**63
        for x in subexpressions(expr)
    )


class _Settler:
    def __init__(self, assumptions: list[Expr], may_assume: bool, program: Program) -> None:
        self.assumptions, self.may_assume = assumptions, may_assume
        self.loaded, self.sentinels = set(program.loaded), _sentinels(program)
        self.unsigned = {array.name for array in program.arrays if array.dtype == "uint64"}
        self.location, self.caps = NOWHERE, False
        self.wrapping: list[Location] = []

    def body(self, body: Body, place: Integers) -> Body:
        nodes: list[Node] = []
        for node in body:
            self.location = node.location
            match node:
                case Statement(values=(Opaque(operands=(value,), dtype=str(dtype)),)) if (
                    node.name == _CHECK
                ):
                    value = self.expr(value, place, _Role.BOUND, _bits(dtype))
                    if not self._fits(value, dtype, place, _Role.BOUND):
                        self.wrapping.append(node.location)
                case Statement():
                    is_settled = not features_of(node) & _UNSETTLED
                    nodes.append(node if is_settled else self._statement(node, place))
                case Loop():
                    start, stop = self._ends(node, place)
                    scale = node.scale and self.expr(node.scale, place, _Role.BOUND)
                    if (start, stop, scale) != (node.start, node.stop, node.scale):
                        node = replace(node, start=start, stop=stop, scale=scale)
                    if features_of(*node.body) & _UNSETTLED:
                        node = with_body(node, self.body(node.body, place.inside(node)))
                    else:
                        self.body(node.body, place)  # for the loops that may count too far
                    nodes.append(node)
                case If():
                    test = self.expr(node.condition, place, _Role.CONDITION)
                    then = self.body(node.body, place.given(test))
                    otherwise = self.body(node.orelse, place.given(op("not", test)))
                    nodes.append(If(test, then, otherwise, node.location))
        return tuple(nodes)

    def _ends(self, loop: Loop, place: Integers) -> tuple[Expr, Expr]:
        ends = loop.start, loop.stop
        if any(_may_be_huge(x, self.sentinels) for x in ends) or counts_among_huge(
            loop, self.unsigned
        ):
            self.wrapping.append(loop.location)
        if not (loop.start.features | loop.stop.features) & _UNSETTLED:
            return ends
        low = ends[loop.step < 0]
        self.caps = bool(arrays_in(low) & self.unsigned) or not all(map(is_sole_limit, ends))
        start, stop = (self.expr(x, place, _Role.BOUND) for x in ends)
        self.caps = False
        return start, stop

    def _statement(self, node: Statement, place: Integers) -> Statement:
        targets = tuple(self._reference(ref, place) for ref in node.targets)
        values = [self.expr(value, place, _Role.VALUE) for value in node.values]
        dtypes = {place.arrays[ref.array].dtype for ref in targets}
        # The store converts, so a cast to its own type says nothing.
        values = [x.operand if _is_integer_cast(x) and {x.dtype} == dtypes else x for x in values]
        return replace(node, targets=targets, values=tuple(values))

    def _reference(self, ref: Ref, place: Integers) -> Ref:
        """Addresses have 64 bits, so with an unsigned long `i`, `A[i - 1]` is what it seems."""
        return Ref(
            ref.array, tuple(self.expr(x, place, _Role.SUBSCRIPT, 64) for x in ref.subscripts)
        )

    def expr(self, expr: Expr, place: Integers, role: _Role, bits: int | None = None) -> Expr:
        """With `bits`, only the value modulo `2**bits` matters."""
        if not expr.features & _UNSETTLED:
            return expr
        match expr:
            case Cast(dtype, operand) if _is_integer_cast(expr) and is_closed(operand):
                if bits is not None and _bits(dtype) >= bits and not isinstance(operand, Literal):
                    return self.expr(operand, place, role, bits)
                return self._conversion(
                    self.expr(operand, place, role, _bits(dtype)), dtype, place, role
                )
            case Cast(dtype, operand):
                operand = self.expr(operand, place, role)
                idle = role is _Role.VALUE and type_of(operand, place.arrays) == dtype
                # The type of an unknown call is only a guess.
                return operand if idle and not has_call(operand) else Cast(dtype, operand)
            case Ref():
                return self._reference(expr, place)
            case Opaque():
                operands = tuple(self.expr(x, place, _Role.VALUE) for x in expr.operands)
                return replace(expr, operands=operands)
            case Op(name, (operand,)) if name == _WRAPPING:
                return self.expr(operand, place, role)
            case Op(name, (operand,)) if name == _BOUND:
                bound = self.expr(operand, place, _Role.BOUND)
                is_data = self.caps and arrays_in(bound)
                return (
                    capped(bound) if is_data and type_of(bound, place.arrays) == "uint64" else bound
                )
            case Op("while", (test, *bound)):
                stops = [self.expr(x, place, _Role.BOUND) for x in bound]
                return Op("while", (self.expr(test, place, _Role.VALUE), *stops))
            case Op("select" | "and" | "or" as name, (first, *rest)):
                test = self.expr(first, place, role if role is _Role.VALUE else _Role.CONDITION)
                known = [op("not", test)] if name == "or" else [test, op("not", test)]
                arms = [self.expr(x, place.given(fact), role) for x, fact in zip(rest, known)]
                return Op(name, (test, *arms))
            case Op(name, operands):
                inner = bits if name in _RING and bits and is_closed(expr) else None
                settled = tuple([self.expr(x, place, role, inner) for x in operands])
                if name in COMPARISONS and role is not _Role.VALUE:
                    return _comparison(name, *settled)
                return Op(name, settled)
        return expr

    def _conversion(self, value: Expr, dtype: str, place: Integers, role: _Role) -> Expr:
        low, high = integer_range(dtype)
        if isinstance(value, Literal):
            return fold(Cast(dtype, value))
        if dtype == "int64":
            return value if type_of(value, place.arrays) == dtype else Cast(dtype, value)
        if role is _Role.VALUE:
            least, greatest = place.interval(value)
            # A uint64 keeps its cast, which makes the arithmetic around it unsigned.
            within = dtype != "uint64" and low <= least and greatest <= high
            return value if within else Cast(dtype, value)
        if self._fits(value, dtype, place, role):
            return value
        if dtype == "uint64":
            if role is _Role.BOUND:
                self.wrapping.append(self.location)
            return Cast(dtype, value)
        size = high - low + 1
        if self._proves(value, low - size, False, place) and self._proves(value, high, True, place):
            return op("select", op("<", value, low), plus(value, size), value)
        return plus(op("mod", plus(value, -low), size), low)

    def _fits(self, value: Expr, dtype: str, place: Integers, role: _Role) -> bool:
        """Whether `value` is in the type's range, if need be under new assumptions.

        Sizes that overflow 32 bits are accidents, and so is a wrap in a bound. Elsewhere a wrap
        may be meant, as in `(unsigned)(i - 1) < n`.
        """
        low, high = integer_range(dtype)
        needed: list[Expr] = []
        for limit, upper in [(low, False), (high, True)][: 1 if _bits(dtype) == 64 else 2]:
            if self._proves(value, limit, upper, place):
                continue
            accident = _bits(dtype) >= 32 and (upper or low < 0 or role is _Role.SUBSCRIPT)
            known = place.given(*self.assumptions, *needed)
            may_assume = self.may_assume and (accident or role is _Role.BOUND)
            found = _sufficient(value, limit, upper, known) if may_assume else []
            if not found or self.loaded & parameters_in(*found):
                return False
            needed += found
        self.assumptions += [x for x in dict.fromkeys(needed) if x not in self.assumptions]
        return True

    def _proves(self, value: Expr, limit: int, upper: bool, place: Integers) -> bool:
        if _within(place.interval(value), limit, upper):
            return True
        return not place.given(*self.assumptions).allows(op(">" if upper else "<", value, limit))


def _within(interval: tuple[float, float], limit: int, upper: bool) -> bool:
    return interval[1] <= limit if upper else interval[0] >= limit


def _sufficient(value: Expr, limit: int, upper: bool, place: Integers) -> list[Expr]:
    """Affine conditions on parameters that keep `value` within the limit, yet let it be reached."""
    worst = place.extreme(value, upper)
    if worst is not None:
        condition = op("<=" if upper else ">=", worst, limit)
        if place.is_affine(condition):
            return [condition] if place.allows(condition) else []
    # Products of sizes: bound each of them by the largest power of two that will do.
    bounds = [x for loop in place.loops for x in (loop.start, loop.stop)]
    names = [name for name in place.sizes if name in parameters_in(value, *bounds)]
    for power in range(30, 7, -1):
        cap = 2**power - 1
        sizes = {**place.sizes}
        sizes |= {x: (max(sizes[x][0], -cap), min(sizes[x][1], cap)) for x in names}
        if _within(replace(place, sizes=sizes).interval(value), limit, upper):
            below = [op("<=", Parameter(x), cap) for x in names if place.sizes[x][1] > cap]
            above = [op(">=", Parameter(x), -cap) for x in names if place.sizes[x][0] < -cap]
            return [*below, *above] if place.given(*below, *above).allows(Literal(1)) else []
    return []


def _comparison(name: str, left: Expr, right: Expr) -> Expr:
    """As a uint64, a negative number is above all others; 2**64 itself has no type to be added."""
    sides = [x.operand if isinstance(x, Cast) and x.dtype == "uint64" else x for x in (left, right)]
    parts = list(subexpressions(*sides))
    if sides == [left, right] or any(getattr(x, "dtype", None) == "uint64" for x in parts):
        return op(name, left, right)
    if not all(map(is_closed, sides)):
        return op(name, left, right)
    plain = op(name, *sides)
    if name in ("==", "!="):
        return plain
    small, large = sides if "<" in name else sides[::-1]
    wraps, stays = op("<", large, 0), op(">=", small, 0)
    return op("or", op("and", wraps, stays), op("and", plain, op("or", wraps, stays)))


def _is_integer_cast(expr: Expr) -> TypeGuard[Cast]:
    return isinstance(expr, Cast) and not is_float(expr.dtype) and expr.dtype != "bool"


def _bits(dtype: str) -> int:
    return int(dtype.rpartition("int")[2])
