"""Walk a kernel at given sizes and record what runs and what it touches.

This reads the IR directly and knows nothing of forms, regions or the analysis. Integers that come
from indices, parameters and constant tables are computed. All else is data, which the analysis
must not rely on, so it takes arbitrary small values. An unknown call does all that it may do.
"""

from __future__ import annotations

import operator
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from polyana.checking.evaluation import Point
from polyana.ir.expressions import (
    BINARY_MATH,
    DIVISIONS,
    UNARY_MATH,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    Span,
    op,
    subexpressions,
)
from polyana.ir.nodes import Body, If, Loop, Program, Statement, step_of
from polyana.ir.types import is_float, type_of
from polyana.ir.uses import loads_of

_DATA = range(4)
_FLOPS = {"+", "-", "*", "/", "floordiv", "mod"} | UNARY_MATH | BINARY_MATH
_FLOPS -= {"fmin", "fmax", "copysign"}


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_OPERATIONS: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: a // b + bool(a % b),
    "mod": operator.mod,
    "truncdiv": _truncated,
    "rem": lambda a, b: a - _truncated(a, b) * b,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "~": operator.invert,
    "<<": lambda a, b: a << b % 64,
    ">>": lambda a, b: a >> b % 64,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "not": operator.not_,
}


class Cell(NamedTuple):
    """`copy` tells apart the copies of an array that each iteration of a loop has afresh."""

    array: str
    copy: Point
    subscripts: Point


class Touch(NamedTuple):
    ref: Ref
    is_write: bool
    cell: Cell


class Event(NamedTuple):
    """A touch by one instance of a statement, which is inside the loops named."""

    statement: str
    loops: tuple[str, ...]
    indices: Point
    touch: Touch


@dataclass
class Trace:
    """Unless it is `complete`, it holds only some of the instances, each in its true order."""

    sizes: dict[str, int]
    complete: bool = True
    instances: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))
    trips: dict[str, list[tuple[dict[str, int], int]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By loop name, each time that it is entered: the outer indices and the trip count."""
    history: dict[Cell, list[Event]] = field(default_factory=lambda: defaultdict(list))
    """A statement counts as evaluating the tests around it, as it does for dependences."""
    touches: list[Touch] = field(default_factory=list)
    """Every touch once, those of tests and of returned values included."""
    iterations: list[dict[str, int]] = field(default_factory=list)
    """For each of `touches`, the index values of the loops around it, by loop name."""
    flops: int = 0
    operations: Counter[str] = field(default_factory=Counter)
    """By name, those on floats, and those on integer data outside subscripts."""
    strays: list[Touch] = field(default_factory=list)
    """The touches outside their arrays."""


class _SpentError(Exception):
    """The trace has used up its steps."""


def allows(program: Program, sizes: Mapping[str, int]) -> bool:
    """Whether the sizes satisfy the program's assumptions."""
    tracer = _Tracer(program, sizes, 0, None)
    return all(tracer.value(assumption, []) for assumption in program.assumptions)


def trace(program: Program, sizes: Mapping[str, int], steps: int) -> Trace:
    """The whole run if `steps` allow, or else the first iterations and the last of each loop."""
    for first in (None, 3, 1):
        tracer = _Tracer(program, sizes, steps, first)
        try:
            tracer.run(program.body, (), [])
            tracer.evaluate([x for x in program.returns if not tracer.is_whole_array(x)])
            break
        except _SpentError:
            tracer.trace.complete = False
    return tracer.trace


class _Tracer:
    def __init__(
        self, program: Program, sizes: Mapping[str, int], steps: int, first: int | None
    ) -> None:
        self.program, self.arrays = program, {array.name: array for array in program.arrays}
        self.trace, self.steps, self.first = Trace(dict(sizes)), steps, first
        self.indices: dict[str, int] = {}
        self.iteration: dict[str, int] = {}
        self.copies: dict[str, Point] = {}
        self.memory: dict[Cell, int] = {}
        self.writes: Counter[Cell] = Counter()
        self.weights: dict[tuple[int, bool], tuple[Expr, int, int]] = {}
        self.rng = random.Random(repr(sorted(sizes.items())))

    def spend(self, steps: int = 1) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise _SpentError

    def is_whole_array(self, expr: Expr) -> bool:
        return isinstance(expr, Ref) and len(expr.subscripts) < len(self.arrays[expr.array].shape)

    def run(self, body: Body, loops: tuple[str, ...], tested: list[Touch]) -> None:
        for node in body:
            self.spend()
            if isinstance(node, Statement):
                self.statement(node, loops, tested)
            elif isinstance(node, If):
                [holds], touches = self.evaluate([node.condition])
                self.run(node.body if holds else node.orelse, loops, tested + touches)
            elif isinstance(node, Loop):
                self.loop(node, loops, tested)

    def loop(self, node: Loop, loops: tuple[str, ...], tested: list[Touch]) -> None:
        # A loop that data may end runs to its bound, or else a few times.
        bound = node.bound or op("+", node.start, op("*", 3, step_of(node)))
        header = [node.start, bound, node.scale or Literal(1), node.condition or Literal(1)]
        (start, stop, scale, _), touches = self.evaluate(header)
        values = range(start, stop, node.step * max(1, scale))
        count = values.index(values[-1]) + 1 if values else 0
        self.trace.trips[node.name].append((dict(self.indices), count))
        chosen: Sequence[int] = values
        if self.first is not None and count > self.first + 1:
            chosen, self.trace.complete = [*values[: self.first], values[-1]], False
        outside = self.iteration
        for value in chosen:
            self.spend()
            self.indices[node.index], self.iteration = value, outside | {node.name: value}
            self.copies.update(dict.fromkeys(node.private, tuple(self.indices.values())))
            self.run(node.body, (*loops, node.name), tested + touches)
        self.indices.pop(node.index, None)
        self.iteration = outside

    def statement(self, node: Statement, loops: tuple[str, ...], tested: list[Touch]) -> None:
        _, touches = self.evaluate(node.values, node.targets)
        indices = tuple(self.indices.values())
        self.trace.instances[node.name].append(indices)
        # Reads come first; of equal writes only the last can be seen.
        reads = dict.fromkeys(touch for touch in tested + touches if not touch.is_write)
        writes = dict.fromkeys(touch for touch in reversed(touches) if touch.is_write)
        for touch in (*reads, *reversed(writes)):
            history = self.trace.history[touch.cell]
            self.spend(len(history) if touch.is_write else self.writes[touch.cell])  # its pairs
            history.append(Event(node.name, loops, indices, touch))
            if touch.is_write:
                self.writes[touch.cell] += 1
                self.memory.pop(touch.cell, None)

    def evaluate(
        self, exprs: Sequence[Expr], targets: Sequence[Ref] = ()
    ) -> tuple[list[int], list[Touch]]:
        touches: list[Touch] = []
        values = [self.value(expr, touches) for expr in exprs]
        for scalar in loads_of(self.program, *exprs, *targets):
            self.touch(scalar, False, touches)
        for target in targets:
            self.touch(target, True, touches)
        self.trace.touches += sorted(touches, key=lambda touch: touch.is_write)
        self.trace.iterations += [self.iteration] * len(touches)
        return values, touches

    def touch(self, ref: Ref, is_write: bool, touches: list[Touch]) -> list[Cell]:
        extents = [self.extent(x) for x in self.arrays[ref.array].shape]
        extents += [None] * (len(ref.subscripts) - len(extents))
        ranges = [self.positions(x, extent, touches) for x, extent in zip(ref.subscripts, extents)]
        copy = self.copies.get(ref.array, ())
        cells = [Cell(ref.array, copy, subscripts) for subscripts in product(*ranges)]
        self.spend(len(cells))
        for cell in cells:
            touches.append(Touch(ref, is_write, cell))
            if any(x < 0 or (n is not None and x >= n) for x, n in zip(cell.subscripts, extents)):
                self.trace.strays.append(touches[-1])
        return cells

    def extent(self, extent: Expr | None) -> int | None:
        if extent is None or any(
            isinstance(x, Ref | Opaque) or (isinstance(x, Index) and x.name not in self.indices)
            for x in subexpressions(extent)
        ):
            return None
        return self.value(extent, [])

    def positions(self, subscript: Expr, extent: int | None, touches: list[Touch]) -> Sequence[int]:
        if not isinstance(subscript, Span):
            return [self.value(subscript, touches, in_subscript=True)]
        if subscript.start is None or subscript.length is None:
            return range(2 if extent is None else min(extent, len(_DATA)))
        start, length = (self.value(x, touches, True) for x in (subscript.start, subscript.length))
        self.spend(max(0, length))
        return range(start, start + length)

    def value(self, expr: Expr, touches: list[Touch], in_subscript: bool = False) -> int:
        match expr:
            case Index(name):
                return self.indices[name]
            case Parameter(name):
                return self.trace.sizes[name]
            case Literal(int(value)):
                return value
            case Ref():
                return self.read(self.touch(expr, False, touches)[0])
            case Cast(dtype, operand):
                value = self.value(operand, touches, in_subscript)
                return int(value != 0) if dtype == "bool" else value
            case Op("select", (test, then, otherwise)):
                chosen = then if self.value(test, touches, in_subscript) else otherwise
                return self.value(chosen, touches, in_subscript)
            case Op("and" | "or" as name, operands):
                lazily = (self.value(operand, touches, in_subscript) for operand in operands)
                return int(all(lazily) if name == "and" else any(lazily))
            case Op(name, operands):
                values = [self.value(operand, touches, in_subscript) for operand in operands]
                self.count(expr, in_subscript)
                if name in _OPERATIONS and not (name in DIVISIONS and not values[1]):
                    return int(_OPERATIONS[name](*values))
            case Opaque(_, operands, reads, writes):
                for operand in operands:
                    self.value(operand, touches, in_subscript)
                self.count(expr, in_subscript)
                for ref, is_write in [*product(reads, [False]), *product(writes, [True])]:
                    self.touch(ref, is_write, touches)
        return self.rng.choice(_DATA)

    def read(self, cell: Cell) -> int:
        array = self.arrays[cell.array]
        if array.contents and all(isinstance(entry, int) for entry in array.contents):
            position = 0
            for subscript, extent in zip(cell.subscripts, map(self.extent, array.shape)):
                # A subscript past the end has no meaning; the nearest entry lets the run go on.
                position = position * (extent or 1) + max(0, min(subscript, (extent or 1) - 1))
            return int(array.contents[position])
        if cell not in self.memory:
            self.memory[cell] = self.rng.choice(_DATA)
        return self.memory[cell]

    def count(self, expr: Op | Opaque, in_subscript: bool) -> None:
        key = id(expr), in_subscript  # by identity, since hashing a tree walks all of it
        if key not in self.weights:
            dtype, parts = type_of(expr, self.arrays), list(subexpressions(expr))
            if isinstance(expr, Op):
                constant = all(isinstance(x, Literal | Op | Cast) for x in parts)
                times = 0 if constant or expr.name == "not" else max(1, len(expr.operands) - 1)
            else:
                times = int(bool(expr.operands) and not (expr.reads or expr.writes))
            on_floats = is_float(dtype) or (dtype is None and not in_subscript)
            on_data = not in_subscript and any(isinstance(x, Ref | Opaque) for x in parts)
            is_flop = on_floats and (isinstance(expr, Opaque) or expr.name in _FLOPS)
            self.weights[key] = expr, times * is_flop, times * (on_floats or on_data)
        _, flops, times = self.weights[key]
        self.trace.flops += flops
        if times:
            self.trace.operations[expr.name] += times
