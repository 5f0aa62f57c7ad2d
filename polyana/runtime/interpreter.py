"""Runs a kernel in Python. Each node becomes a closure once, so no text is ever executed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from itertools import count, takewhile
from typing import Any

import numpy as np

from polyana.errors import Location
from polyana.ir.expressions import (
    COMPARISONS,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    Ref,
)
from polyana.ir.nodes import Array, Body, If, Loop, Node, Program, Statement, step_of
from polyana.ir.types import promote, type_of
from polyana.ir.uses import returned_arrays
from polyana.passes.inference import is_typed
from polyana.passes.kinds import kind_named
from polyana.runtime.arithmetic import (
    Function,
    c_conversion,
    c_operation,
    numpy_operation,
)
from polyana.runtime.errors import RunError
from polyana.runtime.memory import Memory, Passed, Scratch
from polyana.writers.forms import is_index_arithmetic

Thunk = Callable[[], Any]


def interpret(
    program: Program, parameters: Mapping[str, int], variables: dict[str, Any]
) -> tuple[Any, ...]:
    """Run in place on `variables`, whose scalars are replaced, and return the results."""
    allocate_results(program, parameters, variables)
    machine = _Machine(program, parameters, variables)
    body = machine.block(program.body)
    with np.errstate(all="ignore"):
        body()
        results = tuple(_guarded(machine.value(x), Location())() for x in program.returns)
    for name in variables:
        if not machine.arrays[name].shape:
            variables[name] = machine.memory(name).read((), Location())
    return results


def evaluate(expr: Expr, parameters: Mapping[str, int]) -> Any:
    """The value of an expression over parameters alone."""
    return interpret(Program("", (), (), (), returns=(expr,)), parameters, {})[0]


def allocate_results(
    program: Program, parameters: Mapping[str, int], variables: dict[str, Any]
) -> None:
    """Add to `variables` the arrays that the kernel creates and returns."""
    for array in returned_arrays(program).values():
        if array.name not in variables:
            shape = [max(0, evaluate(x, parameters)) for x in array.shape if x is not None]
            cells = np.zeros(shape) if array.contents is None else np.reshape(array.contents, shape)
            variables[array.name] = cells.astype(
                _dtype(array, variables) or cells.dtype, copy=False
            )


def _dtype(array: Array, variables: Mapping[str, Any]) -> Any:
    if array.dtype or not isinstance(array.like, str) or array.like not in variables:
        return array.dtype
    return variables[array.like].dtype


def _guarded(action: Thunk, location: Location) -> Thunk:
    def run() -> Any:
        try:
            return action()
        except (ArithmeticError, ValueError, TypeError, IndexError) as error:
            raise RunError(str(error), location) from None

    return run


def _apply(function: Function, operands: list[Thunk]) -> Thunk:
    if len(operands) == 1:
        (only,) = operands
        return lambda: function(only())
    if len(operands) == 2:
        first, second = operands
        return lambda: function(first(), second())
    return lambda: reduce(function, [operand() for operand in operands])


def _deciding(decisive: bool, operands: list[Thunk]) -> Any:
    """The truth of `and` or `or`. Python gives the deciding operand, which may be NumPy's."""
    for operand in operands:
        if bool(value := operand()) == decisive:
            break
    return value if isinstance(value, np.bool) else bool(value)


class _Machine:
    def __init__(
        self, program: Program, parameters: Mapping[str, int], variables: Mapping[str, Any]
    ) -> None:
        self.arrays = {array.name: array for array in program.arrays}
        self.parameters, self.variables, self.typed = parameters, variables, is_typed(program)
        self.memories: dict[str, Memory] = {}
        self.indices: dict[str, int] = {}
        self.location = Location()

    def memory(self, name: str) -> Memory:
        if name not in self.memories:
            self.memories[name] = self._new_memory(self.arrays[name])
        return self.memories[name]

    def _new_memory(self, array: Array) -> Memory:
        given = self.variables.get(array.name)
        if array.contents is not None:
            shape = [self.value(x)() for x in array.shape if x is not None]
            given = np.array(array.contents, array.dtype).reshape(shape)
            return Passed(array.name, given, self.typed)
        if array.shape and given is not None:
            return Passed(array.name, given, self.typed)
        scratch = Scratch(array, [self.value(x) if x else None for x in array.shape])
        if given is not None:
            scratch.cells[()] = given
        return scratch

    def block(self, body: Body) -> Thunk:
        steps = list(map(self._node, body))
        if len(steps) == 1:
            return steps[0]

        def run() -> None:
            for step in steps:
                step()

        return run

    def _node(self, node: Node) -> Thunk:
        self.location = node.location
        match node:
            case Statement():
                return _guarded(self._statement(node), node.location)
            case Loop():
                return _guarded(self._loop(node), node.location)
            case _:
                assert isinstance(node, If)
                test = _guarded(self.value(node.condition), node.location)
                then, otherwise = self.block(node.body), self.block(node.orelse)
                return lambda: then() if test() else otherwise()

    def _loop(self, loop: Loop) -> Thunk:
        values = self._iterations(loop)
        body, indices, index = self.block(loop.body), self.indices, loop.index
        private = [m.cells for m in map(self.memory, loop.private) if isinstance(m, Scratch)]

        def run() -> None:
            for indices[index] in values():
                for cells in private:
                    cells.clear()
                body()

        return run

    def _iterations(self, loop: Loop) -> Callable[[], Iterable[int]]:
        start, step = self.value(loop.start), self.value(step_of(loop))
        stop = loop.bound and self.value(loop.bound)

        def values() -> Iterable[int]:
            return range(start(), stop(), step()) if stop else count(int(start()), int(step()))

        if loop.condition is None:
            return values
        test = self.value(loop.condition)
        return lambda: takewhile(lambda _: test(), values())

    def _statement(self, statement: Statement) -> Thunk:
        targets, location = statement.targets, statement.location
        values = list(map(self.value, statement.values))
        cells = list(map(self._cell, targets))
        writes = [self.memory(target.array).write for target in targets]
        conversions = list(map(self._conversion_to, targets))
        if len(targets) == 1:
            (value,), (cell,), (write,), (convert,) = values, cells, writes, conversions
            return lambda: write(convert(value()), cell(), location)

        def run() -> None:
            results, places = [value() for value in values], [cell() for cell in cells]
            results *= len(targets) if len(results) == 1 else 1
            for write, convert, result, place in zip(writes, conversions, results, places):
                write(convert(result), place, location)

        return run

    def _conversion_to(self, target: Ref) -> Function:
        array = self.arrays[target.array]
        if self.typed:
            return c_conversion(array.dtype)
        dtype = _dtype(array, self.variables)
        if dtype is None or (array.shape and not isinstance(self.memory(array.name), Scratch)):
            return lambda x: x
        if not array.shape and array.dtype:
            return kind_named(array.dtype)
        cell = np.empty(1, dtype)  # a store refuses some values that a conversion would wrap

        def stored(value: Any) -> Any:
            cell[0] = value
            return cell[0]

        return stored

    def _cell(self, ref: Ref) -> Thunk:
        subscripts = list(map(self.value, ref.subscripts))
        match subscripts:
            case [i]:
                return lambda: (i(),)
            case [i, j]:
                return lambda: (i(), j())
        return lambda: tuple([subscript() for subscript in subscripts])

    def value(self, expr: Expr) -> Thunk:
        match expr:
            case Literal(value, dtype):
                conversion = c_conversion if self.typed else kind_named
                constant = conversion(dtype)(value) if dtype else value
                return lambda: constant
            case Parameter(name):
                size = self.parameters[name]
                return lambda: size
            case Index(name):
                indices = self.indices
                return lambda: indices[name]
            case Ref(name, ()) if self.arrays[name].shape:
                return lambda: self.variables[name]
            case Ref(name):
                read, cell, location = self.memory(name).read, self._cell(expr), self.location
                return lambda: read(cell(), location)
            case Cast(dtype, operand, strong):
                convert = c_conversion(dtype) if self.typed else kind_named(dtype, strong)
                return _apply(convert, [self.value(operand)])
        assert isinstance(expr, Op), "kernels with opaque operations are refused earlier"
        return self._operation(expr)

    def _operation(self, expr: Op) -> Thunk:
        name, operands = expr.name, list(map(self.value, expr.operands))
        if name in ("and", "or"):
            return partial(_deciding, name == "or", operands)
        if name in ("clip", "where"):
            function = numpy_operation(expr)
            return lambda: function(*[operand() for operand in operands])
        as_in_c = self.typed and name != "not" and not is_index_arithmetic(expr)
        if as_in_c:
            types = [type_of(x, self.arrays) or "" for x in expr.operands]
            dtype = promote(*types) if name in COMPARISONS else type_of(expr, self.arrays) or ""
            convert = c_conversion(dtype)
            unconverted = {"select": 0, "<<": 1, ">>": 1}.get(name)
            for position, found in enumerate(types):
                if found != dtype and position != unconverted:
                    operands[position] = _apply(convert, [operands[position]])
        if name == "select":
            test, then, otherwise = operands
            return lambda: then() if test() else otherwise()
        if not as_in_c:
            return _apply(numpy_operation(expr), operands)
        result = _apply(c_operation(name, dtype), operands)
        return result if dtype == "float64" or name in COMPARISONS else _apply(convert, [result])
