"""Runs a plan on tensors: packs them, makes room for the result, and calls C or Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from math import inf, prod
from typing import Any

import numpy as np

from polyana.ir.expressions import Expr, Literal, Op, Ref, subexpressions
from polyana.ir.nodes import written_arrays
from polyana.runtime.routine import Routine
from polyana.sparse.environment import Emission, Environment
from polyana.sparse.formats import groups
from polyana.sparse.operands import Plan
from polyana.sparse.storage import Storage, allocate, check_cells, pack
from polyana.sparse.variables import WORKSPACE_TYPES, Part, Types
from polyana.writers.python import to_python

Code = Callable[[Mapping[str, Any]], None]


@lru_cache(maxsize=128)
def _emission(plan: Plan, types: Types, counting: bool) -> Emission:
    return Environment(plan, types, counting).emit()


@lru_cache(maxsize=128)
def _code(plan: Plan, types: Types, counting: bool) -> tuple[Mapping[str, Part], Code]:
    """As C if values have a type, and otherwise as Python."""
    program, parts, _ = _emission(plan, types, counting)
    if types.values:
        routine = Routine(program)
        return parts, lambda arguments: routine(arguments, arguments)
    # The text holds only identifiers and numbers that the writer spelled.
    defined: dict[str, Any] = {}
    exec(to_python(replace(program, name="pa_entry")), defined)
    written = written_arrays(program.body)

    def plain(name: str, value: Any) -> Any:
        """Positions are multiplied, so they must be Python's integers, which do not wrap."""
        if parts[name].role in ("pos", "crd") and name not in written:
            return value.tolist()
        return value[()] if isinstance(value, np.ndarray) else value

    def run(arguments: Mapping[str, Any]) -> None:
        with np.errstate(all="ignore"):
            defined["pa_entry"](*(plain(name, value) for name, value in arguments.items()))

    return parts, run


def result_type(value: Expr, tensors: Mapping[str, Any]) -> np.dtype[Any]:
    """As in NumPy, where Python's own numbers are weak; but booleans count, as integers."""
    constants = [part.value for part in subexpressions(value) if isinstance(part, Literal)]
    kinds = [x if type(x) in (int, float, complex) else x.dtype for x in tensors.values()]
    dtype = np.result_type(*kinds, *constants)
    return np.dtype("int64" if dtype.kind == "b" else "float32" if dtype == "float16" else dtype)


class Execution:
    """One call. Integers are computed in 64 bits, which wraps to the same narrow result."""

    def __init__(
        self, plan: Plan, extents: Mapping[str, int], dtype: np.dtype[Any], compiled: bool
    ) -> None:
        self.plan, self.extents = plan, extents
        self.dtype = np.dtype("int64") if dtype.kind in "iu" else dtype
        in_c = compiled and self.dtype in (np.int64, np.float32, np.float64)
        self.values_type = self.dtype.name if in_c else None
        self.storages: dict[Ref, Storage] = {}

    def run(self, tensors: Mapping[str, Any], shape: tuple[int, ...]) -> tuple[Storage, list[int]]:
        """The result, and the number of entries in each of its groups of sparse levels."""
        ordered = _emission(self.plan, Types(None), False).ordered
        for access, layout in self.plan.inputs:
            name = access.array
            storage = pack(name, tensors[name], layout, self.dtype, borrow=True)
            if access in ordered and not storage.is_ordered():
                storage = pack(name, tensors[name], layout, self.dtype, borrow=False)
            self.storages[access] = storage
        access, layout = self.plan.output
        sizes = tuple(shape[dimension] for dimension in layout.order)
        if not all(self.extents.values()):
            nothing = [0] * len(groups(layout))
            return allocate(layout, sizes, self.dtype, nothing), nothing
        self.storages[access] = allocate(layout, sizes, self.dtype, self._capacity(sizes))
        return self.storages[access], self._call(counting=False)

    def _capacity(self, sizes: tuple[int, ...]) -> list[int]:
        """From the inputs' entries where they bound the result's, and otherwise by counting."""
        found = groups(self.plan.output.layout)
        if not found:
            return []
        bound = self._most_entries(self.plan.assignment.value)
        if bound == inf and prod(sizes) > sum(x.values.size for x in self.storages.values()):
            return self._call(counting=True)
        return [int(min(bound, prod(sizes[: group.stop]))) for group in found]

    def _most_entries(self, expr: Expr) -> float:
        if isinstance(expr, Op):
            parts = list(map(self._most_entries, expr.operands))
            return min(parts) if expr.name == "*" else sum(parts)
        output = self.plan.output
        needed = set(output.subscripts[: output.sparse_depth])
        covers = isinstance(expr, Ref) and needed <= set(expr.subscripts)
        return self.storages[expr].values.size if covers and isinstance(expr, Ref) else inf

    def _call(self, counting: bool) -> list[int]:
        stored = [self.storages.get(operand.access) for operand in self.plan.operands]
        indices = [storage.index_type if storage else "int32" for storage in stored]
        types = Types(self.values_type, tuple(indices) if self.values_type else ())
        parts, code = _code(self.plan, types, counting)
        counts = np.zeros(len(groups(self.plan.output.layout)), np.int64)
        code({n: counts if x.role == "counts" else self._argument(x) for n, x in parts.items()})
        return list(map(int, counts))

    def _argument(self, part: Part) -> Any:
        access, role, level = part
        if role == "extent":
            return self.extents[self.plan.assignment.indices[level]]
        if access is None:
            length = self.extents[self.plan.output.indices_above(self.plan.output.sparse_depth)[-1]]
            check_cells(length)
            return np.zeros(length, WORKSPACE_TYPES.get(role, self.dtype))
        storage = self.storages.get(access)
        if storage is None:  # counting writes nothing into the result
            return np.empty(0)
        if role == "values":
            return storage.values
        return {"size": storage.sizes, "pos": storage.pos, "crd": storage.crd}[role][level]
