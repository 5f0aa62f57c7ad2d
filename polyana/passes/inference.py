"""Types for a Python kernel, so that it can be compiled or written in a typed language.

A variable of Python takes the kind of whatever it is given (`polyana.passes.kinds`). The kinds
are followed through the program, and each variable gets one type that holds all of its values.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir.expressions import (
    BITWISE,
    COMPARISONS,
    LOGIC,
    Expr,
    Literal,
    Op,
    Ref,
    subexpressions,
)
from polyana.ir.nodes import (
    WORLD,
    Array,
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    While,
    nodes_in,
    stop_of,
)
from polyana.ir.traversal import rewrite_bodies
from polyana.ir.types import DTYPES, dtype_name, is_float
from polyana.ir.uses import (
    arrays_in,
    assignments,
    expressions_in,
    positions,
    sources_of,
    used_arrays,
)
from polyana.passes.array_types import deciding_inputs, with_local_types
from polyana.passes.kinds import (
    WEAK,
    Kind,
    Kinds,
    dtype_of,
    holder,
    kind_named,
    kind_of_literal,
    kinds_of,
)
from polyana.passes.precision import Tags, tag_for
from polyana.passes.premises import guarded
from polyana.passes.promotion import Promotion, Value

_Variables = dict[str, Kinds]


def is_typed(program: Program) -> bool:
    """Whether the kernel computes by C's rules. Otherwise it computes as NumPy does."""
    if program.source and program.source.language == "python":
        return False
    untyped = {array.name for array in program.arrays if array.dtype is None} - {WORLD}
    return not untyped or untyped.isdisjoint(used_arrays(program))


def with_types(
    program: Program, dtypes: Mapping[str, Any] | None = None, checked: bool = False
) -> Program:
    """The same kernel with a type for every variable, and the casts that keep NumPy's results.

    An input that `dtypes` leaves out is `float64`, or `int64` if it is used as only an integer
    can be. With `checked`, opaque calls note where C cannot give Python's result.
    """
    program = guarded(program)
    given = _given(program, dtypes or {})
    if deciding_inputs(program):
        inputs = {name: kind for name, kinds in _on_entry(program, given).items() for kind in kinds}
        program = with_local_types(program, inputs)
    flow = _Flow(program, _given(program, dtypes or {}))
    arrays = {a.name: replace(a, dtype=a.dtype or flow.dtype(a.name)) for a in program.arrays}
    typed = replace(program, arrays=tuple(arrays.values()))
    if is_typed(program):
        return typed
    _check_reassociated(program, flow)
    translation = _Translation(flow, arrays, checked, Tags(program))
    result = translation.program(typed)
    if names := flow.undecided(translation.mixed, program.body):
        return _Translation(flow, arrays, checked, Tags(program, names)).program(typed)
    return result


def check_reassociated(program: Program, kinds: Mapping[str, Kind]) -> None:
    """Raise unless the reordered updates are sums or products, with inputs of these kinds."""
    if program.reassociated and not is_typed(program):
        given = {x: kind for x, kind in kinds.items() if dtype_of(kind) in DTYPES}
        _check_reassociated(program, _Flow(program, _given(program, {}) | given))


def _check_reassociated(program: Program, flow: _Flow) -> None:
    """`reassociate` knew no types. `m[0] += x` is no sum if each store truncates."""
    arrays = set(program.reassociated) - flow.free
    for node in nodes_in(program.body) if arrays else ():
        for target, value in assignments((node,)) if isinstance(node, Statement) else ():
            if target.array in arrays and target in subexpressions(value):
                dtype = flow.dtype(target.array)
                kinds = kinds_of(value, flow.before[id(node)])
                # Integers may wrap, since that is the same in any order.
                if not all(
                    np.can_cast(kind, dtype.removeprefix("u"), "same_kind") for kind in kinds
                ):
                    raise InvalidArgumentError(
                        f"{node.location}: each of these updates is cut down to {dtype}, so their "
                        "order matters; use floats, or leave out reassociate"
                    )


def _given(program: Program, dtypes: Mapping[str, Any]) -> dict[str, Kind]:
    arrays = {array.name: array for array in program.arrays}
    kinds = {a.name: kind_named(a.dtype, bool(a.shape)) for a in program.arrays if a.dtype}
    for name, wish in dtypes.items():
        if name not in arrays:
            raise UnknownNameError("array", name, arrays)
        dtype = dtype_name(wish, name)
        if arrays[name].dtype not in (None, dtype):
            raise InvalidArgumentError(f"{name} is declared as {arrays[name].dtype}, not {dtype}")
        weak = not arrays[name].shape and any(wish is kind for kind in WEAK.values())
        kinds.setdefault(name, kind_named(dtype, strong=not weak))
    return kinds


def _on_entry(program: Program, given: dict[str, Kind]) -> _Variables:
    """A local with no type has no kind until it is assigned."""
    integers = _integers(program)
    models = {x.name: x.like for x in program.arrays if isinstance(x.like, str) and not x.dtype}
    integers |= {model for name, model in models.items() if name in integers}
    filled = {ref.array for ref, _ in assignments(program.body)}
    kinds: _Variables = {}
    for array in program.arrays:
        dtype = "int64" if array.name in integers else "float64"
        if array.contents is not None:
            dtype = np.asarray(array.contents).dtype.name
        unset = array.storage == "local" and array.name in filled and array.name not in given
        default = kind_named(array.example or dtype, bool(array.shape or array.example))
        kind = given.get(array.name) or default
        kinds[array.name] = frozenset([] if unset else [kind])
    return kinds | {name: kinds[model] for name, model in models.items()}


class _Flow:
    """The kinds that each variable may have `before` each node, found as a fixed point."""

    def __init__(self, program: Program, given: dict[str, Kind]) -> None:
        self.on_entry = _on_entry(program, given)
        # A store converts to an array's type. A temporary array has none, and acts as a scalar.
        self.free = {
            array.name
            for array in program.arrays
            if not array.dtype and not ((array.shape or array.like) and self.on_entry[array.name])
        }
        self.before: dict[int, _Variables] = {}
        self.repeated: dict[int, _Variables] = {}
        self.stored: dict[str, set[Kind]] = defaultdict(set)
        self.literals: dict[str, dict[Literal, None]] = defaultdict(dict)
        self.settled = False
        while not self.settled:
            self.settled = True
            self.at_exit = self._body(program.body, self.on_entry)

    def dtype(self, name: str) -> str:
        return holder(self.on_entry[name] | self.stored[name], self.literals[name])

    def undecided(self, mixed: list[Op], body: Body) -> set[str]:
        """The variables whose kinds the precision of these operations depends on."""

        def is_zero_if_weak(x: Expr) -> bool:
            if not isinstance(x, Ref) or self.on_entry[x.array] or len(self.stored[x.array]) != 1:
                return False
            starts = self.literals[x.array]
            return bool(starts) and not any(y.value for y in starts)

        def matters(x: Op) -> bool:
            """The start of a sum, `0.0`, is the same in any precision, and so are its multiples."""
            scaled = x.operands if x.name == "*" else x.operands[:1] if x.name == "/" else ()
            return not any(map(is_zero_if_weak, scaled))

        def varies(name: str) -> bool:
            starts = map(kind_of_literal, self.literals[name])
            return len({*self.on_entry[name], *self.stored[name], *starts}) > 1

        read = arrays_in(*filter(matters, mixed))
        return set(filter(varies, sources_of(read, body) & self.free)) if read else set()

    def _body(self, body: Body, variables: _Variables) -> _Variables:
        for node in body:
            variables = self._joined(variables, self.repeated.get(id(node)))
            self.before[id(node)] = self._joined(variables, self.before.get(id(node)))
            if isinstance(node, Statement):
                variables = self._statement(node, variables)
            elif isinstance(node, Loop | While):
                again = self._joined(variables, self._body(node.body, variables))
                self.settled &= again == variables
                variables = self.repeated[id(node)] = again
            elif isinstance(node, If):
                branches = self._body(node.body, variables), self._body(node.orelse, variables)
                variables = self._joined(*branches)
        return variables

    def _joined(self, first: _Variables, second: _Variables | None) -> _Variables:
        if second is None or first is second:
            return first
        return first | {name: first[name] | second[name] for name in self.free}

    def _statement(self, statement: Statement, variables: _Variables) -> _Variables:
        changes = {}
        for target, value in assignments((statement,)):
            if (name := target.array) in self.free:
                kinds = kinds_of(value, variables)
                changes[name] = kinds | variables[name] if target.subscripts else kinds
                if isinstance(value, Literal) and not value.dtype:
                    self.literals[name][value] = None
                else:
                    self.stored[name] |= kinds
        return variables | changes if changes else variables


class _Translation(Promotion):
    def __init__(self, flow: _Flow, arrays: Mapping[str, Array], checked: bool, tags: Tags) -> None:
        super().__init__({**arrays, **{x.name: x for x in tags.arrays.values()}}, checked)
        self.flow, self.tags = flow, tags

    def program(self, typed: Program) -> Program:
        starts = [
            Statement((self.tags.of(Ref(name)),), (tag_for(Value(Ref(name), kinds)),))
            for name in self.tags.arrays
            if (kinds := self.flow.on_entry[name])
        ]
        body = (*starts, *self.body(typed.body))
        self.variables = self.flow.at_exit
        returns = tuple(self.value(value).expr for value in typed.returns)
        arrays = tuple(self.arrays.values())
        return replace(typed, arrays=arrays, body=body, returns=returns, source=None)

    def value(self, expr: Expr) -> Value:
        found = super().value(expr)
        if isinstance(expr, Ref) and expr.array in self.tags.arrays and len(found.kinds) > 1:
            return self.tags.branched(self.cell(expr), found, self)
        return found

    def body(self, body: Body) -> Body:
        return tuple(map(self._node, body))

    def _node(self, node: Node) -> Node:
        self.variables = self.flow.before[id(node)]
        if isinstance(node, Statement):
            return self._statement(node)
        if isinstance(node, Loop):
            parts = node.condition, node.bound, node.scale
            condition, bound, scale = (x and self.position(x) for x in parts)
            start, stop = self.position(node.start), stop_of(condition, bound)
            if not self._still_reduces(node):
                node = replace(node, parallel=None, vector=None)
            node = self.tags.beside(replace(node, start=start, stop=stop, scale=scale))
        elif isinstance(node, If | While):
            node = replace(node, condition=self.position(node.condition))
        return rewrite_bodies(node, self.body)

    def _statement(self, statement: Statement) -> Statement:
        values = [self.value(x) for x in statement.values]
        stored = [
            self.stored(value, self.arrays[ref.array], converts=ref.array not in self.flow.free)
            for ref, value in zip(statement.targets, values * len(statement.targets))
        ]
        targets = list(map(self.cell, statement.targets))
        for cell, value in list(zip(targets, values * len(targets))):
            if cell.array in self.tags.arrays:
                targets.append(self.tags.of(cell))
                stored.append(tag_for(value))
        if not stored or (len(values) == 1 and all(x == stored[0] for x in stored)):
            stored = stored[:1] or [x.expr for x in values]
        return replace(statement, targets=tuple(targets), values=tuple(stored))

    def _still_reduces(self, loop: Loop) -> bool:
        """The analysis knew no types. `m[0] += x` is no sum if each store truncates."""
        marks = loop.parallel or loop.vector
        operators = {name: x for x, name in marks.reductions} if marks else {}
        return not operators or all(
            self._accumulates(operators[target.array], target, value, self.flow.before[id(node)])
            for node in nodes_in(loop.body)
            if isinstance(node, Statement)
            for target, value in assignments((node,))
            if target.array in operators
        )

    def _accumulates(self, operator: str, target: Ref, value: Expr, variables: _Variables) -> bool:
        dtype, kinds = self.type(target), kinds_of(value, variables)
        if operator in ("min", "max"):
            return is_float(dtype) or all(np.can_cast(kind, dtype) for kind in kinds)
        if is_float(dtype):
            return all(is_float(dtype_of(kind)) for kind in kinds)
        # No check sees the threads' parts overflow when they are combined. A count cannot.
        counts = operator == "+" and isinstance(value, Op) and Literal(1) in value.operands
        unchecked = int in kinds and self.checked and not counts
        return dtype != "bool" and not unchecked and all(dtype_of(x) == dtype for x in kinds)


def _integers(program: Program) -> set[str]:
    """The variables that reach a subscript, a bound or a bitwise operation unconverted."""
    parts = expressions_in(program.body)
    pending = positions(program) + [x for x in parts if isinstance(x, Op) and x.name in BITWISE]
    stores = list(assignments(program.body))
    found: set[str] = set()
    while pending:
        match pending.pop():
            case Ref(name) if name not in found:
                found.add(name)
                pending += [value for ref, value in stores if ref == Ref(name)]
            case Op("select" | "where", (_, *values)):
                pending += values
            case Op(name, operands) if name not in COMPARISONS | LOGIC:
                pending += operands
    return found
