"""Reads the header of a `for` as a start, a stop and a step, where it is that.

C tests before every iteration and stops at the first failure. That is a range only if each part
of the test is monotone in the index. Any other loop is translated as the `while` that it is.
"""

from __future__ import annotations

from typing import NamedTuple

from polyana.ir.expressions import (
    INDEX,
    Cast,
    Expr,
    Index,
    Literal,
    Opaque,
    features,
    op,
    subexpressions,
)
from polyana.ir.nodes import Body
from polyana.ir.types import is_float, promote
from polyana.ir.uses import arrays_in
from polyana.passes.folding import (
    constant,
    extremum,
    folded,
    has_call,
    minus,
    plus,
    split,
    substitute,
)
from polyana.passes.normalize import fresh_name
from polyana.readers.c import expressions, values
from polyana.readers.c.areas import Area
from polyana.readers.c.context import Context, Unmodelled
from polyana.readers.c.syntax.tree import (
    Assignment,
    Binary,
    Call,
    Constant,
    Declaration,
    Jump,
    Label,
    Name,
    Repetition,
    Scalar,
    Switch,
    Symbol,
    Syntax,
    Unary,
    changed_by,
    changed_in,
    descendants,
    is_plain,
    mentions,
    sequence,
    symbol_of,
)
from polyana.readers.c.values import Value
from polyana.readers.c.wrapping import as_bound, checks

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}
_INTRICATE = features("cast", "opaque")


class Range(NamedTuple):
    """`checks` start each iteration and `other_steps` end it. `header` is the test and the step."""

    area: Area
    name: str
    start: Expr
    stop: Expr
    step: int
    scale: Expr | None
    checks: Body
    header: tuple[Syntax | None, ...]
    other_steps: list[Syntax]
    is_declared: bool


class _Bounds(NamedTuple):
    """`unwrapped` holds the casts of the index that must not wrap for the stop to be right.

    Under `!=`, `distance` is how far the index has to go.
    """

    stop: Expr
    unwrapped: list[Cast]
    distance: Expr | None


class _NoRange(Exception):
    pass


def as_range(reader: Context, loop: Repetition) -> Range | None:
    """The range, after the statements that come before it. With None, nothing is translated."""
    shifted = _counts_down_in_test(loop)
    header = shifted or loop
    steps = sequence(header.step)
    for step in steps:
        symbol, others = changed_by(step), [x for x in steps if x is not step]
        if not (
            symbol
            and isinstance(step, Assignment)
            and header.test
            and mentions(symbol, header.test)
        ):
            continue
        if mentions(symbol, *steps[steps.index(step) + 1 :]) or not _only_header_moves(
            reader, header, symbol, others
        ):
            continue
        count, state = len(reader.nodes), reader.pointers
        try:
            return _range(reader, header, step, others, shifted is not None)
        except (_NoRange, Unmodelled):
            del reader.nodes[count:]
            reader.pointers = state
    return None


def _counts_down_in_test(loop: Repetition) -> Repetition | None:
    """For `for (i = n; i-- > 0;)`, the loop `for (i = n; i > 0; i--)`, whose index is 1 more."""
    match loop.test if loop.step is None and loop.token.text != "do" else None:
        case Assignment(sign="-", gives_old=True, target=Name() as name) as step:
            test: Syntax = name
        case Binary(
            sign=">" | "!=" as sign,
            left=Assignment(sign="-", gives_old=True, target=Name() as name) as step,
            right=bound,
        ) if not mentions(name.symbol, bound):
            test = Binary(name.token, sign, name, bound)
        case _:
            return None
    return Repetition(loop.token, loop.start, test, step, loop.body)


def _only_header_moves(
    reader: Context, loop: Repetition, symbol: Symbol, others: list[Syntax]
) -> bool:
    """Whether nothing else changes the index, and nothing jumps into the loop."""
    if symbol in changed_in(loop.body, loop.test, *others):
        return False
    if Unary in map(type, reader.region.changes_of(symbol)):
        return False
    inside = descendants(loop.body, loop.test, *others)
    if Label not in map(type, inside):
        return True
    labels = {node for node in inside if isinstance(node, Label)}
    labels -= {
        x
        for node in inside
        if isinstance(node, Switch)
        for x in descendants(node)
        if not getattr(x, "name", "")
    }
    names, own = {label.name for label in labels}, set(inside)
    around = descendants(*reader.stack[-1].function.items) if labels else ()
    entering = (x for x in around if isinstance(x, Jump) and x not in own)
    return "" not in names and not any(x.label in names or x.label == "*" for x in entering)


def _range(
    reader: Context, loop: Repetition, stepping: Assignment, others: list[Syntax], is_shifted: bool
) -> Range:
    assert isinstance(stepping.target, Name)
    symbol, location = stepping.target.symbol, reader.location
    area = reader.variable(symbol)
    if (
        not isinstance(area.ctype, Scalar)
        or area.ctype.spelling
        or "int" not in area.ctype.dtype
        or area.sizes
    ):
        raise _NoRange
    dtype, index = area.ctype.dtype, Index(fresh_name(symbol.name, reader.indices.values()))
    if area in reader.indices:
        raise _NoRange
    first, is_declared = _start(reader, loop, stepping.target)
    reader.location = location
    is_resumed = area in reader.names and reader.names[area] in arrays_in(first.expr)
    if is_resumed and any(isinstance(x, Jump | Call) for x in descendants(loop.body)):
        first = reader.saved(first, "start")  # a jump out of the loop assigns the variable
    start = as_bound(values.implicit(first, dtype).expr, index, reader.dtypes)
    header = [x.symbol for x in descendants(loop.test, stepping) if isinstance(x, Name)]
    if not changed_in(loop.body, *others).isdisjoint(header):
        raise _NoRange
    reader.indices[area] = index.name
    try:
        with reader.trial() as effects:
            step, scale = _step(reader, stepping, symbol, index)
            stop, unwrapped, distance = _bounds(reader, loop, index, start, step)
    finally:
        del reader.indices[area]
    wraps = dtype not in ("int32", "int64")
    if effects or (scale and not _goes_straight(loop, wraps or bool(unwrapped), distance)):
        raise _NoRange
    on_entry = [Cast("uint64", distance)] if distance and (wraps or unwrapped) else []
    reader.nodes += checks(unwrapped + on_entry, index, start, location)
    each: Body = ()
    if is_shifted:
        start, stop = plus(start, -1), plus(stop, -1)
    elif unwrapped or wraps:
        each = checks(unwrapped + [Cast(dtype, index)] * wraps, index, plus(index, step), location)
    return Range(
        area,
        index.name,
        start,
        stop,
        step,
        scale,
        each,
        (loop.test, stepping.value),
        others,
        is_declared,
    )


def _goes_straight(loop: Repetition, may_wrap: bool, distance: Expr | None) -> bool:
    """Whether a step that is not positive means that the loop is empty, or never ends."""
    jumps = any(isinstance(x, Jump) and x.token.text != "continue" for x in descendants(loop.body))
    return not (may_wrap or jumps or distance) and len(_conjuncts(loop.test)) == 1


def _start(reader: Context, loop: Repetition, name: Name) -> tuple[Value, bool]:
    """Translate the header's first part. Give the index's start, and whether it is declared."""
    parts = [part for item in loop.start for part in sequence(item)]
    for at, part in enumerate(parts):
        if isinstance(part, Declaration) and part.symbol is name.symbol:
            value = part.initial
        else:
            sets = (
                isinstance(part, Assignment) and not part.sign and changed_by(part) is name.symbol
            )
            value = getattr(part, "value", None) if sets else None
        rest = parts[at + 1 :]
        if value and (
            not rest or (isinstance(value, Constant) and not mentions(name.symbol, *rest))
        ):
            reader.block(parts[:at] + rest)
            start = reader.value(value)
            return reader.saved(start, "start") if has_call(start.expr) else start, isinstance(
                part, Declaration
            )
    reader.block(parts)
    return reader.value(name), False


def _step(
    reader: Context, node: Assignment, symbol: Symbol, index: Index
) -> tuple[int, Expr | None]:
    """The constant step; or else its direction and its size."""
    amount, sign = node.value, node.sign
    if not sign and isinstance(amount, Binary):
        if symbol_of(amount.left) is symbol:
            sign, amount = amount.sign, amount.right
        elif symbol_of(amount.right) is symbol and amount.sign == "+":
            amount, sign = amount.left, "+"
    if sign not in ("+", "-"):
        raise _NoRange
    size, direction = reader.value(amount), 1 if sign == "+" else -1
    if known := constant(size.expr):
        return known * direction, None
    parts = list(subexpressions(size.expr))
    is_fixed = index not in parts and not any(isinstance(x, Opaque) for x in parts)
    if known == 0 or size.dtype not in ("int32", "int64") or not is_fixed:
        raise _NoRange
    return direction, op("max", 1, size.expr)


def _bounds(reader: Context, loop: Repetition, index: Index, start: Expr, step: int) -> _Bounds:
    stops: list[Expr] = []
    targets: list[Expr] = []
    guards: list[Expr] = []
    unwrapped: list[Cast] = []
    for part in _conjuncts(loop.test):
        if stop := _plain_stop(reader, part, index, step):
            stops.append(stop)
            continue
        test = expressions.test(reader, part).expr
        if has_call(test):
            raise _NoRange
        if index not in subexpressions(test):
            guards.append(test)
            continue
        solved = _solve(reader, part, index, unwrapped)
        if solved is None:
            raise _NoRange
        sign, factor, bound = solved
        if sign == "!=":
            if factor != 1 or abs(step) != 1 or targets:
                raise _NoRange
            targets.append(bound)
        elif ("<" in sign) != (step > 0):  # once true, it stays true
            guards.append(substitute(test, index, start))
        elif sign in ("<", ">"):
            rounding = "ceildiv" if step > 0 else "floordiv"
            stops.append(bound if factor == 1 else folded(rounding, bound, factor))
        else:
            last = (
                bound
                if factor == 1
                else folded("floordiv" if step > 0 else "ceildiv", bound, factor)
            )
            stops.append(plus(last, 1 if step > 0 else -1))
    nearest, distance = "min" if step > 0 else "max", None
    if not stops and len(targets) == 1:
        stops.append(targets.pop())
        distance = minus(stops[0], start) if step > 0 else minus(start, stops[0])
        if (constant(distance) or 0) < 0:
            stops.clear()
    if not stops:
        raise _NoRange
    stop = extremum(nearest, *stops)
    for target in targets:  # one that lies behind the start is never met
        ahead = op("<=" if step > 0 else ">=", start, target)
        stop = op("select", ahead, extremum(nearest, stop, target), stop)
    for guard in guards:
        if not constant(guard):
            stop = op("select", guard, stop, start)
    return _Bounds(stop, unwrapped, distance)


def _plain_stop(reader: Context, test: Syntax, index: Index, step: int) -> Expr | None:
    """What `_solve` comes to for `i < n` and `i <= n` on signed integers, and otherwise None."""
    if not (isinstance(test, Binary) and test.sign in ("<", "<=") and step > 0):
        return None
    if not (isinstance(test.left, Name) and is_plain(test.right)):
        return None
    left, right = reader.evaluate(test.left), reader.evaluate(test.right)
    if not (isinstance(left, Value) and isinstance(right, Value) and left.expr is index):
        return None
    stop = right.expr
    if not left.dtype == right.dtype == "int32" or stop.features & _INTRICATE:
        return None
    if stop.features & INDEX and index in subexpressions(stop):
        return None
    if {"uint32", "uint64"}.intersection(reader.dtypes(arrays_in(stop))):
        return None
    return stop if test.sign == "<" else plus(stop, 1)


def _conjuncts(node: Syntax | None) -> list[Syntax]:
    if isinstance(node, Binary) and node.sign == "&&":
        return _conjuncts(node.left) + _conjuncts(node.right)
    return [] if node is None else [node]


def _solve(
    reader: Context, test: Syntax, index: Index, unwrapped: list[Cast]
) -> tuple[str, int, Expr] | None:
    """The test as `factor * index  sign  bound`, with a positive factor."""
    if isinstance(test, Binary) and test.sign in _MIRRORED:
        sign, sides = test.sign, [reader.value(test.left), reader.value(test.right)]
    else:
        sign, sides = "!=", [reader.value(test), Value(Literal(0), "int32")]
    sides = values.integral(*sides) or sides
    if is_float(promote(*(side.dtype for side in sides))):
        raise _NoRange
    operands = [as_bound(x, index, reader.dtypes) for x in values.balanced(*sides)[0]]
    left, right = (split(x, index, unwrapped) for x in operands)
    if left is None or right is None or left[0] == right[0]:
        return None
    if left[0] < right[0]:
        left, right, sign = right, left, _MIRRORED[sign]
    bound = right[1] if left[1] == Literal(0) else minus(right[1], left[1])
    return sign, left[0] - right[0], bound
