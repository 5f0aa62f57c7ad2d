"""`compile`, and the sparse kernel that it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polyana.arguments import integer
from polyana.errors import InvalidArgumentError, UnknownNameError, UnsupportedError
from polyana.runtime.compiler import compiler
from polyana.sparse.analysis import Analysis, Conversion, CycleError, Formats, analyze
from polyana.sparse.arrays import as_tensor, entries_of, is_scipy
from polyana.sparse.environment import Environment
from polyana.sparse.execution import Executor
from polyana.sparse.graph import iteration_graph
from polyana.sparse.merger import Lattice, Merger
from polyana.sparse.operands import Plan
from polyana.sparse.storage import unpack
from polyana.sparse.variables import Types
from polyana.viewable import viewable_graph
from polyana.writers.c import to_c
from polyana.writers.python import to_python


@dataclass(frozen=True, repr=False)
class SparseKernel(Analysis):
    """An assignment with its loop order. Call it with its tensors by name."""

    _plan: Plan
    _compiled: bool | None

    @property
    def loop_order(self) -> tuple[str, ...]:
        return self._plan.order

    @property
    def iteration_graph(self) -> Any:
        """The graph after the conversions, so it has no cycle."""
        return viewable_graph(iteration_graph(self._assignment, self._plan.operands))

    @property
    def conversions(self) -> tuple[Conversion, ...]:
        """Those that each call makes, to break `cycle`."""
        return self._conversions_to(self._plan)

    @property
    def assembly(self) -> str:
        """How the result is stored: `dense`, by `insertion` in order, or through a `workspace`."""
        return self._plan.assembly

    def lattice(self, index: str) -> Lattice:
        """The cases of the loop over `index`, where every loop around it has all its entries."""
        if index not in self.indices:
            raise UnknownNameError("index", index, self.indices)
        return Merger(self._plan).lattice(index)

    def to_c(self) -> str:
        """The loops as C99, for `double` values and `int` index arrays."""
        return to_c(Environment(self._plan, Types()).emit().program)

    def to_python(self) -> str:
        """The same loops as a Python function."""
        return to_python(Environment(self._plan, Types(None)).emit().program)

    def __repr__(self) -> str:
        lines = [self._heading(), f"loop order: {', '.join(self.loop_order) or 'no loops'}"]
        lines += [f"result by {self.assembly}"] if self.assembly != "dense" else []
        return "\n  ".join([*lines, *map(str, self.conversions)])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._assignment, self._operands, self._plan, self._compiled)

    @cached_property
    def _executor(self) -> Executor:
        compiled = compiler() is not None if self._compiled is None else self._compiled
        return Executor(self._plan, compiled)

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {operand.access.array: len(operand.layout.order) for operand in self._operands}

    def __call__(self, /, *unnamed: Any, **arguments: Any) -> Any:
        """The result. Pass a dense one to have it filled or added to in place.

        An index that no shape settles is given its extent by name.
        """
        ranks, tensors, extents = self._ranks, {}, {}
        result, *inputs = ranks
        if unnamed:
            example = ", ".join(f"{name}=..." for name in inputs)
            raise InvalidArgumentError(f"pass tensors by name: {example}")
        for name, given in arguments.items():
            if name in ranks:
                tensors[name] = as_tensor(name, given, ranks[name])
            elif name in self.indices:
                extents[name] = _extent(name, given)
            else:
                raise UnknownNameError("tensor or index", name, (*ranks, *self.indices))
        if missing := [name for name in inputs if name not in arguments]:
            raise InvalidArgumentError(f"{self.expression} needs a value for {', '.join(missing)}")
        weak = {name: x for name, x in arguments.items() if type(x) in (int, float, complex)}
        dtype = self._executor.result_type([weak.get(name, tensors[name].dtype) for name in inputs])
        try:
            storage, counts = self._executor.run(tensors, extents, dtype)
            value = unpack(storage, counts, self._operands[0].layout, dtype)
        except MemoryError as error:
            hint = "a dense level, and a workspace, have a cell for every coordinate"
            raise UnsupportedError(f"{error}; {hint}") from None
        if result in arguments:
            return self._merged(result, arguments[result], value)
        return value if value.shape else value[()]

    def _merged(self, name: str, old: Any, value: Any) -> Any:
        accumulates = self._assignment.accumulates
        if is_scipy(value) != is_scipy(old):
            kind = "SciPy sparse" if is_scipy(value) else "NumPy"
            raise InvalidArgumentError(
                f"the result {name} must be a {kind} array, as its format is"
            )
        if is_scipy(value):
            if not accumulates:
                return value
            coordinates, values = entries_of(name, old)
            earlier = type(value.tocoo())((values, coordinates), shape=value.shape)
            total = (value + earlier).asformat(value.format)
            total.sum_duplicates()  # beyond two dimensions, SciPy's sum only joins the lists
            return total
        if not isinstance(old, np.ndarray):
            return old + value[()] if accumulates else value[()]
        if not (old.flags.writeable and np.can_cast(value.dtype, old.dtype, "same_kind")):
            raise InvalidArgumentError(
                f"the result {name} must be writable, and hold {value.dtype}"
            )
        old[...] = old + value if accumulates else value
        return old


def _extent(index: str, given: Any) -> int:
    extent = integer(given, f"the extent of {index}")
    if not 0 <= extent < 2**63:
        raise InvalidArgumentError(f"the extent of {index} cannot be {extent}")
    return extent


def compile(
    expression: str,
    formats: Formats | None = None,
    *,
    order: Sequence[str] | None = None,
    convert: bool = True,
    compiled: bool | None = None,
) -> SparseKernel:
    """Choose the loops for an assignment in index notation.

    A cycle in the iteration graph is broken by conversions, or with `convert=False` is an error.
    The kernel runs as C if there is a compiler, unless `compiled` says otherwise.

    >>> compile("y[i] += A[i, j] * x[j]", {"A": "csc"}).loop_order
    ('j', 'i')
    """
    analysis = analyze(expression, formats)
    plan = analysis._choose_plan(order)
    if not convert and (conversions := analysis._conversions_to(plan)):
        raise CycleError(analysis.cycle, conversions)
    return SparseKernel(analysis._assignment, analysis._operands, plan, compiled)
