"""A kernel as compiled loops that report each access, and compute only what steers them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial, reduce
from importlib.resources import files
from typing import Any

import numpy as np

from polyana.analysis.accesses import references_of
from polyana.analysis.locality.layout import SizedKernel
from polyana.budget import limit_error
from polyana.errors import InvalidArgumentError
from polyana.ir.expressions import (
    Cast,
    Expr,
    Literal,
    Opaque,
    Ref,
    op,
    subexpressions,
)
from polyana.ir.nodes import Array, If, Loop, Node, Program, Statement, expressions_of, nodes_in
from polyana.ir.traversal import rewrite_nodes
from polyana.ir.uses import arrays_in, is_internal, used_arrays, written_first
from polyana.passes.inference import with_types
from polyana.runtime.arguments import refuse_opaque
from polyana.runtime.checks import FAULT, HELPERS, Checks
from polyana.runtime.errors import RunError
from polyana.runtime.routine import Routine

Numbers = np.ndarray[Any, Any]
_STATE = Array("<state of the cache>", (Literal(128),), "int64", "outer")
_SOURCE = {"pa_touch": files(__package__).joinpath("caches.c").read_text(), "pa_begin": ""}
Access = tuple[Ref, bool]
Tests = tuple[Expr, ...]


def _ways_to(statement: Statement) -> dict[Access, list[Tests]]:
    """Each distinct reference in the order of the analysis, with the tests on each way to it."""

    def only_if(condition: Expr, holds: bool, tests: Tests) -> Tests:
        return *tests, condition if holds else op("not", condition)

    found: dict[Access, list[Tests]] = {}
    always: Tests = ()
    for access, tests, _ in references_of(statement, (), always, only_if):
        found.setdefault(access, []).append(tests)
    return {access: [always] if always in ways else ways for access, ways in found.items()}


class Trace:
    """`sites` are the pairs of an array and a statement. `data` has the arrays that steer."""

    def __init__(self, kernel: SizedKernel, data: Mapping[str, Any]) -> None:
        self.kernel, self.sites = kernel, list[tuple[str, str]]()
        self.lines, self.bases = 1, {}  # line 0 is what an empty slot holds
        for name, placed in kernel.arrays.items():
            per_line, radix = kernel.line_bytes // placed.item_bytes, placed.radices[0]
            margin = -(placed.first * radix // per_line) * per_line
            first, stop = (margin + (placed.first + x) * radix for x in (0, placed.shape[0]))
            self.bases[name] = self.lines, per_line, first, stop, margin
            self.lines += -(-stop // per_line)
        program = replace(kernel.model.program, returns=())
        self.steering = self._steering(program)
        self.program = replace(program, body=rewrite_nodes(program.body, self._instrumented))
        self.data = data

    def _steering(self, program: Program) -> set[str]:
        """The variables whose values decide which accesses happen."""
        nodes, needed = list(nodes_in(program.body)), set()
        for node in nodes:
            if not isinstance(node, Statement):
                needed |= arrays_in(*expressions_of(node))
                continue
            parts = subexpressions(*expressions_of(node))
            if any(
                isinstance(x, Opaque) and arrays_in(*x.reads, *x.writes) & {*self.bases}
                for x in parts
            ):
                refuse_opaque(replace(program, body=(node,)))
            for (ref, _), ways in _ways_to(node).items():
                if ref.array in self.bases:
                    needed |= arrays_in(*ref.subscripts, *(x for way in ways for x in way))
        while True:
            kept = [x for x in nodes if isinstance(x, Statement) and _writes(x, needed)]
            grown = needed.union(*(arrays_in(*x.targets, *x.values) for x in kept))
            if grown == needed:
                refuse_opaque(replace(program, body=tuple(kept)))
                return needed
            needed = grown

    def _instrumented(self, node: Node) -> Sequence[Node]:
        if isinstance(node, Loop):
            private = tuple(name for name in node.private if name in self.steering)
            return (replace(node, private=private, parallel=None, vector=None),)
        if not isinstance(node, Statement):
            return (node,)
        nodes: list[Node] = []
        for (ref, _), ways in _ways_to(node).items():
            if ref.array in self.bases:
                touch = Statement((), (self._touch(ref, node.name),), node.location)
                tests = [reduce(partial(op, "and"), way) for way in ways if way]
                nodes.append(If(reduce(partial(op, "or"), tests), (touch,)) if tests else touch)
        return (*nodes, node) if _writes(node, self.steering) else nodes

    def _touch(self, ref: Ref, statement: str) -> Expr:
        if (site := (ref.array, statement)) not in self.sites:
            self.sites.append(site)
        *place, margin = self.bases[ref.array]
        cell: Expr = Literal(margin)
        for subscript, radix in zip(ref.subscripts, self.kernel.arrays[ref.array].radices):
            cell += Cast("int64", subscript) * radix
        numbers = map(Literal, (self.sites.index(site), *place))
        return Opaque("pa_touch", (Ref(_STATE.name), *numbers, cell), dtype="int64")

    def _compiled(self) -> tuple[Routine, Checks, dict[str, Numbers]]:
        begin = Statement((), (Opaque("pa_begin", (Ref(_STATE.name),), dtype="int64"),))
        types = {x.name: x.dtype for x in with_types(self.kernel.model.program).arrays}
        used = used_arrays(self.program)
        arrays = [self._declared(x, types[x.name]) for x in self.program.arrays if x.name in used]
        program = replace(self.program, arrays=(*arrays, _STATE), body=(begin, *self.program.body))
        program = with_types(replace(program, arguments=()), checked=True)
        axes = {(x.name, axis) for x in arrays for axis in range(len(x.shape))}
        checks = Checks({x.name: x for x in program.arrays}, axes)
        body = checks.added_to(program.body)
        callable_ = Program(program.name, (), (*program.arrays, FAULT), body)
        variables = {x.name: self._value(x) for x in program.arrays[:-1] if not is_internal(x)}
        return Routine(callable_, ("-O2",), HELPERS | _SOURCE), checks, variables

    def _declared(self, array: Array, dtype: str | None) -> Array:
        shape = self.kernel.arrays[array.name].shape if array.shape else ()
        storage: Any = "local" if array.storage == "local" else "outer"
        dtype = array.dtype or (dtype if array.shape else None)
        return replace(array, shape=tuple(map(Literal, shape)), storage=storage, dtype=dtype)

    def _value(self, array: Array) -> Numbers:
        """A copy, so that the user's data stays as it was."""
        value = self.data.get(array.name, dict(self.program.defaults).get(array.name))
        if not array.shape and value is None and written_first(array.name, self.program.body):
            value = 0
        if value is None or isinstance(value, tuple) or np.ndim(value) != len(array.shape):
            raise InvalidArgumentError(
                f"which cells {self.program.name} touches depends on the values of {array.name}; "
                f"pass them, as in {array.name}=data"
            )
        return np.array(value, array.dtype, order="C")

    def run(self, fields: Sequence[int], most: int, watch: Callable[[int], None]) -> int:
        """The number of accesses. `fields` are those of `PaState` from `num_levels` on."""
        routine, checks, variables = self._compiled()
        state, fault = np.zeros(128, np.int64), np.zeros(3, np.int64)
        state[: 4 + len(fields)] = 0, min(most, 2**63 - 1), 0, 0, *fields
        # In a thread of its own, so that this one can show progress and take Ctrl-C.
        with ThreadPoolExecutor(1) as thread:
            done = thread.submit(routine, {}, {**variables, _STATE.name: state, FAULT.name: fault})
            try:
                while wait([done], timeout=0.1).not_done:
                    watch(int(state[0]))
            finally:
                state[1] = 0
        done.result()
        if fault[0]:
            raise checks.error(*fault.tolist())
        if state[2] < 0:
            raise limit_error("simulated_accesses", "the number of accesses")
        if state[2]:
            array, statement = self.sites[state[2] - 1]
            raise RunError(f"{statement} touches a cell outside {array}")
        return int(state[0])


def _writes(statement: Statement, names: set[str]) -> bool:
    return any(target.array in names for target in statement.targets)


def address(array: Numbers) -> int:
    return int(array.ctypes.data)


def recorded(kernel: SizedKernel, accesses: int) -> tuple[list[tuple[str, str]], Numbers, Numbers]:
    """The sites, and the site and the line of each access, of a trace whose length is known."""
    trace, log = Trace(kernel, {}), np.zeros((accesses, 2), np.int64)
    walked = trace.run([0, 0, address(log)], accesses, lambda _: None)
    assert walked == accesses, "the trace and the count of its accesses disagree"
    return trace.sites, log[:, 0], log[:, 1]
