"""The state of one kernel while its operations become loop IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from polyana.affine.interval import ANY
from polyana.budget import check_limit
from polyana.errors import Location, SourceError
from polyana.ir.expressions import Expr, Index, Op, Opaque, Parameter, Ref
from polyana.ir.intervals import index_range
from polyana.ir.nodes import WORLD, Array, Body, Loop, Node, Statement
from polyana.ir.types import is_float
from polyana.passes.folding import ZERO, larger_than
from polyana.passes.reach import whole
from polyana.readers.mlir.handles import Handle, Unresolved, View
from polyana.readers.mlir.integers import collected
from polyana.readers.mlir.symbols import File
from polyana.readers.mlir.syntax.tree import Map, Operation, Value

_LARGEST_SUM = 24
_LARGEST_EXPRESSION = 100


class Rule(NamedTuple):
    """How an operation becomes IR, and what it must have. None stands for any number."""

    lower: Callable[[Builder, Operation], None]
    least_operands: int = 0
    results: int | None = None
    regions: int | None = 0


class Builder:
    def __init__(self, file: File, rules: Mapping[str, Rule], otherwise: Rule) -> None:
        self.file, self._rules, self._otherwise = file, rules, otherwise
        self.values: dict[Value, Expr | Handle] = {}
        self.arrays: dict[str, Array] = {}
        self.parameters: list[str] = []
        self.assumptions: list[Expr] = []
        self.ranges: dict[Expr, tuple[float, float]] = {}
        self.applications: dict[tuple[Map, tuple[Expr, ...]], list[Expr]] = {}
        self.globals: dict[Operation, str] = {}
        self.strided: set[str] = set()  # buffers whose layout is not row-major
        self.escaped: dict[str, int] = {}  # with the top-level node from which that is so
        self.transfers: dict[str, tuple[list[str], list[str]]] = {}  # by DMA tag: from, and to
        self.tensors: set[str] = set()  # the buffers that were made for tensors
        self.owners: set[Value] = set()  # the tensors that have such a buffer to themselves
        self.iterators: dict[Operation, Sequence[Expr]] = {}  # the indices of a `linalg` operation
        self.calls: list[Operation] = []  # that are being inlined, outermost first
        self.inlined = 0
        self.top: list[Node] = []
        self.body = self.top
        self.private: list[str] = []  # of the innermost loop
        self.indices: list[str] = []
        self._uses: dict[str, int] = {}

    def lower(self, operations: Iterable[Operation]) -> None:
        for op in operations:
            rule = self._rules.get(op.name, self._otherwise)
            if op.skimmed and op.regions:
                rule = self._otherwise
            if rule is not self._otherwise:
                if len(op.operands) < rule.least_operands:
                    raise self.error(op, f"{op.name} has too few operands")
                if rule.results not in (None, len(op.results)):
                    raise self.error(op, f"{op.name} must give {rule.results} results")
                if rule.regions not in (None, len(op.regions)):
                    raise self.error(op, f"{op.name} must have {rule.regions} regions")
            rule.lower(self, op)

    def error(self, op: Operation, problem: str) -> SourceError:
        return self.file.error(op, problem)

    def location(self, op: Operation) -> Location:
        """What an inlined function does is placed at the call, which is in the kernel."""
        return self.file.source.location((self.calls[0] if self.calls else op).offset)

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._uses:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self._uses[name] = 0
        return name

    def parameter(self, stem: str) -> Parameter:
        self.parameters.append(self.fresh(stem))
        return Parameter(self.parameters[-1])

    def declare(self, array: Array) -> str:
        """Add a variable, and give the name that it gets."""
        name = self.fresh(array.name)
        self.arrays[name] = array if name == array.name else replace(array, name=name)
        return name

    def cell(self, stem: str, dtype: str | None) -> Ref:
        """A scalar of the innermost loop's own. It keeps its `%`, unlike a buffer."""
        name = self.fresh(stem)
        self.arrays[name] = Array(name, (), dtype, "local", is_value=True)
        self.private.append(name)
        return Ref(name)

    def extent(self, view: View, position: int, stem: str = "") -> Expr:
        """A view's extent. That of an argument becomes a parameter when it is first needed."""
        array = self.arrays[view.array]
        if known := view.shape[position] or array.shape[position]:
            return known
        if array.storage != "argument":
            return Opaque("memref.dim", dtype="int64")
        size = self.parameter(stem or f"{array.name}_dim{position}")
        shape = (*array.shape[:position], size, *array.shape[position + 1 :])
        self.arrays[array.name] = replace(array, shape=shape)
        self.assumptions.append(Op(">=", (size, ZERO)))
        self.ranges[size] = (0, ANY[1])
        return size

    def scalar(self, value: Value) -> Expr:
        found = self.values.get(value)
        if isinstance(found, View | Unresolved):
            # A memref only points to its cells, but a tensor is their contents.
            reads = self.whole(*found.arrays) if value.type.kind == "tensor" else ()
            return Opaque(value.name, found.inputs, reads, dtype=value.type.dtype)
        return found or Opaque(value.name, dtype=value.type.dtype)

    def scalars(self, values: Iterable[Value]) -> tuple[Expr, ...]:
        return tuple([self.scalar(value) for value in values])

    def handle(self, value: Value) -> Handle:
        found = self.values.get(value)
        if isinstance(found, View | Unresolved):
            return found
        return Unresolved((WORLD,), (found,) if found else ())

    def whole(self, *arrays: str) -> tuple[Ref, ...]:
        """All the cells of some arrays."""
        if WORLD in arrays:
            self.arrays.setdefault(WORLD, Array(WORLD, (), None, "outer"))
        return tuple(whole(x, len(self.arrays[x].shape)) for x in dict.fromkeys(arrays))

    def escape(self, handle: Handle) -> None:
        """From here on, code that is not modelled can reach these buffers."""
        for name in handle.arrays:
            self.escaped.setdefault(name, len(self.top))

    def emit(self, op: Operation, targets: Sequence[Ref], values: Sequence[Expr]) -> None:
        self.body.append(Statement(tuple(targets), tuple(values), self.location(op)))

    def saved(self, op: Operation, value: Value, expr: Expr) -> Ref:
        """Compute `expr` here, in a statement of its own."""
        cell = self.cell(value.name, value.type.dtype)
        self.emit(op, (cell,), (expr,))
        return cell

    def bounded(self, op: Operation, value: Value, expr: Expr) -> Expr:
        """`expr`, or a small stand-in for it, so that chains of values cannot blow up."""
        if not larger_than(_LARGEST_SUM, expr):
            return expr
        if value.type.dtype in ("int32", "int64"):
            expr = collected(expr, value.type.dtype)
        return self.saved(op, value, expr) if larger_than(_LARGEST_EXPRESSION, expr) else expr

    def define(self, op: Operation, value: Value, expr: Expr) -> None:
        """Let a pure result fold into its users, unless that would repeat float arithmetic."""
        if isinstance(expr, Op) and is_float(value.type.dtype):
            users = value.users
            if len(users) > 1 or (users and users[0].block is not op.block):
                expr = self.saved(op, value, expr)
        self.values[value] = self.bounded(op, value, expr)

    @contextmanager
    def nested(self) -> Iterator[list[Node]]:
        """Collect what is emitted meanwhile, as the body of something."""
        outer, self.body = self.body, []
        yield self.body
        self.body = outer

    def enter(self, op: Operation, stem: str) -> str:
        """Add an index to those of the loops around what is emitted, and give its name."""
        depth, name = len(self.indices) + 1, stem
        check_limit("loop_depth", depth, "the depth of this loop", self.location(op))
        while name in self.indices or name in self.parameters:
            self._uses.setdefault(stem, 0)
            name = self.fresh(stem)
        self.indices.append(name)
        return name

    @contextmanager
    def loop(
        self,
        op: Operation,
        stem: str,
        start: Expr,
        stop: Expr,
        step: int,
        repeats: bool = False,
        scale: Expr | None = None,
    ) -> Iterator[Index]:
        """Emit a loop around what is emitted meanwhile.

        One that only `repeats` code that is not modelled has no values of its own, because
        they may live from one pass to the next.
        """
        location, name = self.location(op), self.enter(op, stem)
        index, outer, private = Index(name), self.private, list[str]()
        self.ranges[index] = index_range(start, stop, step, self.ranges)
        self.private = outer if repeats else private
        with self.nested() as nodes:
            yield index
        self.indices.pop()
        self.private = outer
        body: Body = tuple(nodes)
        self.body.append(Loop(name, start, stop, step, body, location, tuple(private), scale=scale))
