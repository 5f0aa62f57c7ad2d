"""Runs a plan on tensors: packs them, makes room for the result, and calls the code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from math import inf, prod
from typing import Any

import numpy as np

from polyana.ir.expressions import Expr, Literal, Op, Ref, subexpressions
from polyana.sparse.code import Code
from polyana.sparse.environment import Environment
from polyana.sparse.extents import extents_of
from polyana.sparse.formats import groups
from polyana.sparse.operands import Plan
from polyana.sparse.storage import Storage, allocate, check_cells, pack
from polyana.sparse.variables import WORKSPACE_TYPES, Types

_IN_C = {np.dtype(name): name for name in ("int64", "float32", "float64")}


class Executor:
    """Keeps what calls share, because a product with a vector takes only a millisecond."""

    def __init__(self, plan: Plan, compiled: bool) -> None:
        self.in_c = _IN_C if compiled else {}
        # A dense input that the loops would cross is transposed: one pass, for unit strides.
        inputs = [x.in_loop_order(plan.order) if x.layout.is_dense else x for x in plan.inputs]
        self.plan = plan = plan._replace(inputs=tuple(inputs))
        ordered = Environment(plan, Types()).emit().ordered
        self.needs_order = [operand.access in ordered for operand in inputs]
        self.groups = groups(plan.output.layout)
        parts = subexpressions(plan.assignment.value)
        self.constants = [part.value for part in parts if isinstance(part, Literal)]
        self.code = lru_cache(maxsize=16)(partial(Code, plan))
        self.extents = lru_cache(maxsize=16)(partial(extents_of, plan.assignment))

    def result_type(self, kinds: Sequence[Any]) -> np.dtype[Any]:
        """As in NumPy, where Python's own numbers are weak; but booleans count, as integers."""
        dtype = np.result_type(*kinds, *self.constants)
        counts = dtype.kind in "biu" and any(np.result_type(kind).kind == "b" for kind in kinds)
        return np.promote_types(dtype, np.int64) if counts else dtype

    def run(
        self,
        tensors: Mapping[str, Any],
        given: Mapping[str, int],
        dtype: np.dtype[Any],
    ) -> tuple[Storage, list[int]]:
        """The result, and the number of entries in each of its groups of sparse levels.

        Integers are computed in 64 bits, which wraps to the same narrow result.
        """
        shapes = tuple([(name, tuple(tensor.shape)) for name, tensor in tensors.items()])
        extents, shape = self.extents(shapes, tuple(given.items()))
        dtype = np.dtype(np.int64) if dtype.kind in "iu" else np.promote_types(dtype, np.float32)
        inputs = []
        for (access, layout), needs_order in zip(self.plan.inputs, self.needs_order):
            packed = partial(pack, access.array, tensors[access.array], layout, dtype)
            storage = packed(borrow=True)
            inputs.append(
                packed(borrow=False) if needs_order and not storage.is_ordered() else storage
            )
        layout = self.plan.output.layout
        sizes = tuple([shape[dimension] for dimension in layout.order])
        most = [0] * len(self.groups)
        if not all(extents.values()):
            return allocate(layout, sizes, dtype, most), most
        call = partial(self._call, extents, self.in_c.get(dtype))
        if self.groups:
            bound = self._most_entries(self.plan.assignment.value, inputs)
            if bound == inf and prod(sizes) > sum(storage.values.size for storage in inputs):
                most = call([Storage(layout, sizes, np.empty(0, dtype)), *inputs], counting=True)
            else:
                most = [int(min(bound, prod(sizes[: group.stop]))) for group in self.groups]
        result = allocate(layout, sizes, dtype, most)
        return result, call([result, *inputs], counting=False)

    def _most_entries(self, expr: Expr, inputs: Sequence[Storage]) -> float:
        """An input that has all of the result's sparse indices gives it at most an entry each."""
        if isinstance(expr, Op):
            parts = [self._most_entries(operand, inputs) for operand in expr.operands]
            return min(parts) if expr.name == "*" else sum(parts)
        output = self.plan.output
        if isinstance(expr, Ref) and {*output.subscripts[: output.sparse_depth]} <= {
            *expr.subscripts
        }:
            return inputs[self.plan.assignment.inputs.index(expr)].values.size
        return inf

    def _call(
        self,
        extents: Mapping[str, int],
        values_type: str | None,
        storages: Sequence[Storage],
        counting: bool,
    ) -> list[int]:
        indices = tuple([storage.index_type for storage in storages if values_type])
        code = self.code(Types(values_type, indices), counting)
        counts = np.zeros(len(self.groups), np.int64)
        arguments: dict[str, Any] = {}
        for name, operand, role, level in code.arguments:
            if operand is not None:
                arguments[name] = storages[operand].part(role, level)
            elif role == "extent":
                arguments[name] = extents[self.plan.assignment.indices[level]]
            elif role == "counts":
                arguments[name] = counts
            else:
                check_cells(length := storages[0].sizes[-1])
                arguments[name] = np.zeros(
                    length, WORKSPACE_TYPES.get(role, storages[0].values.dtype)
                )
        code(arguments)
        return list(map(int, counts))
