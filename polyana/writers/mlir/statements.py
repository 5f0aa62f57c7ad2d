"""Statements, loops and branches as operations."""

from __future__ import annotations

from collections.abc import Iterable

from polyana.affine.expr import Dim
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Op
from polyana.ir.intervals import index_range
from polyana.ir.nodes import Body, If, Loop, Program, Statement, expressions_of, stride_of
from polyana.ir.uses import arrays_in, used_arrays
from polyana.writers.mlir.expressions import Expressions
from polyana.writers.mlir.output import INDEX, Value, memref_type
from polyana.writers.mlir.parallel import atomic_kind


def single_values(program: Program) -> set[str]:
    """The local scalars that can be SSA values.

    Such a one is assigned in one place, before and around all its uses, and belongs to the
    innermost loop there. One that iterations share stays in memory, as its dependences do.
    """
    owners: dict[str, Loop | None] = {}
    assigned: set[str] = set()
    live: set[str] = set()
    refused: set[str] = set()

    def visit(body: Body, loop: Loop | None) -> set[str]:
        mine = set()
        for node in body:
            refused.update(arrays_in(*expressions_of(node)) - live)
            if isinstance(node, Statement):
                for name in (ref.array for ref in node.targets):
                    if name in assigned or owners.get(name) is not loop:
                        refused.add(name)
                    assigned.add(name)
                    mine.add(name)
                    live.add(name)
            elif isinstance(node, Loop):
                owners.update(dict.fromkeys(node.private, node))
                live.difference_update(visit(node.body, node))
            elif isinstance(node, If):
                live.difference_update(visit(node.body, loop))
                live.difference_update(visit(node.orelse, loop))
        return mine

    visit(program.body, None)
    refused.update(arrays_in(*program.returns) - live)
    scalars = {a.name for a in program.arrays if a.storage == "local" and not a.shape}
    return scalars & assigned - refused


class Statements(Expressions):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.single = single_values(program)
        self.used = used_arrays(program)
        self.atomic: dict[str, str] = {}
        """The operator of each variable that a parallel loop around reduces into."""

    def body(self, body: Body) -> None:
        for node in body:
            if isinstance(node, Statement):
                self._statement(node)
            elif isinstance(node, Loop):
                self._loop(node)
            elif isinstance(node, If):
                self._branch(node)

    def allocated(self, names: Iterable[str], outermost: bool = False) -> dict[str, str]:
        """Allocate those of some arrays that need memory. Gives the line that frees each."""
        releases = {}
        for name in names:
            array, value = self.arrays[name], "%" + self.names.arrays[name]
            if name in self.single or name not in self.used:
                continue
            if None in array.shape:
                raise UnsupportedError(f"{name} cannot be allocated, as its size is not known")
            dynamic = [x for x in array.shape if x and not isinstance(x, Literal)]
            sizes = ", ".join(self.value(x, INDEX).name for x in dynamic)
            # Once lowered, an alloca in a loop would take more of the stack at each iteration.
            if outermost and not array.shape:
                self.out.line(f"{value} = memref.alloca() : {memref_type(array)}")
            else:
                self.out.line(f"{value} = memref.alloc({sizes}) : {memref_type(array)}")
                releases[name] = f"memref.dealloc {value} : {memref_type(array)}"
        return releases

    def _statement(self, statement: Statement) -> None:
        targets, exprs, before = statement.targets, statement.values, len(self.out.lines)
        dtypes = [self.stored(ref.array) for ref in targets]
        if len(exprs) == len(targets):
            values = [self.value(expr, dtype) for expr, dtype in zip(exprs, dtypes)]
        else:
            shared = self.value(exprs[0])
            values = [self.out.convert(shared, dtype) for dtype in dtypes]
        if targets and (ref := targets[0]).array in self.atomic:
            kind, value = atomic_kind(self.atomic[ref.array], dtypes[0]), values[0]
            cell = ", ".join(self.value(x, INDEX).name for x in ref.subscripts)
            operands = f"{value.name}, %{self.names.arrays[ref.array]}[{cell}]"
            types = f"({value.type}, {self.memref(ref.array)}) -> {value.type}"
            self.out.emit(value.dtype, f"memref.atomic_rmw {kind} {operands} : {types}")
            return
        places = [None if ref.array in self.single else self.place(ref) for ref in targets]
        for ref, value, place in zip(targets, values, places):
            if place:
                self.out.line(f"{place[0]}.store {value.name}, {place[1]}")
            elif len(targets) == 1 and len(self.out.lines) > before:
                self.known[ref] = self.out.rename(value, "%" + self.names.arrays[ref.array])
            else:
                self.known[ref] = value

    def _loop(self, loop: Loop) -> None:
        """Loops only count upward here, so a downward one runs over its index negated."""
        if loop.condition:
            raise UnsupportedError(
                f"{loop.location}: data decides when the loop {loop.name} ends, which cannot be "
                "written in MLIR; write it in C or Python"
            )
        maps, index, name = self.maps, Index(loop.index), "%" + self.names.indices[loop.index]
        start, stop = (x if loop.step > 0 else Op("neg", (x,)) for x in (loop.start, loop.stop))
        header = self._affine_header(loop, name, start, stop)
        if header:
            maps.forms[index] = Dim(len(maps.dims)) * (1 if loop.step > 0 else -1)
        else:
            first, last, step = (self.value(x, INDEX).name for x in (start, stop, stride_of(loop)))
            header = f"scf.for {name} = {first} to {last} step {step}"
            if loop.parallel:
                header = f"scf.parallel ({name}) = ({first}) to ({last}) step ({step})"
        if loop.step > 0:
            self.known[index] = Value(name, INDEX)
        maps.ranges[index] = index_range(loop.start, loop.stop, loop.step, maps.ranges)
        maps.dims.append(name)
        outside, reductions = self.atomic, loop.parallel.reductions if loop.parallel else ()
        self.atomic = outside | {array: operator for operator, array in reductions}
        with self.out.region(header):
            releases = self.allocated(loop.private)
            self.body(loop.body)
            self.out.line(*releases.values())
        self.atomic = outside
        maps.dims.pop()
        maps.forms.pop(index, None)
        self.known.pop(index, None)

    def _affine_header(self, loop: Loop, name: str, start: Expr, stop: Expr) -> str | None:
        maps, step = self.maps, abs(loop.step)
        lower, upper = maps.extremes(start, "max"), maps.extremes(stop, "min")
        if not lower or not upper or loop.scale:
            return None
        if not loop.parallel:
            header = f"affine.for {name} = {maps.bound(lower, 'max')} to {maps.bound(upper, 'min')}"
            return header if step == 1 else f"{header} step {step}"
        first, last = (
            f"{kind}({maps.inline(forms)})" if forms[1:] else maps.inline(forms)
            for kind, forms in (("max", lower), ("min", upper))
        )
        header = f"affine.parallel ({name}) = ({first}) to ({last})"
        return header if step == 1 else f"{header} step ({step})"

    def _branch(self, branch: If) -> None:
        if rows := self.maps.constraints(branch.condition):
            header = f"affine.if {self.maps.applied(*zip(*rows))}"
        else:
            header = f"scf.if {self.value(branch.condition, 'bool').name}"
        with self.out.region(header):
            self.body(branch.body)
        if branch.orelse:
            with self.out.region("else"):
                self.body(branch.orelse)
