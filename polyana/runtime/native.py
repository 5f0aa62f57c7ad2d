"""Runs a kernel as compiled C, on arrays of whatever size the caller has.

A subscript is either proved to be in range at the sizes of the call, or checked as it runs.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Parameter, Ref, op, subexpressions
from polyana.ir.nodes import Array, Program, Statement, with_results, written_arrays
from polyana.ir.types import type_of
from polyana.ir.uses import is_internal, returned_arrays, shared_locals, used_arrays, written_first
from polyana.passes.inference import with_types
from polyana.runtime.checks import FAULT, HELPERS, Checks
from polyana.runtime.interpreter import allocate_results, evaluate
from polyana.runtime.reach import reach
from polyana.runtime.routine import Routine, aligned_zeros, in_c_layout
from polyana.writers.c.openmp import GATE

# Waking threads costs far more than a short inner loop, so only a sample of its starts do.
# Each call has a thread of its own, and so counts from zero.
_SOME_STARTS = f"""\
static int {GATE}(void) {{
  static __thread long starts, next;
  if (starts++ < next) return 0;
  next = starts + starts / 32;
  return 1;
}}
"""


def run_compiled(
    program: Program,
    parameters: Mapping[str, int],
    variables: dict[str, Any],
    flags: tuple[str, ...] = ("-O3",),
    threads: int | None = None,
) -> tuple[Any, ...]:
    """Does what `interpret` does. With `threads`, parallel loops are tried out, not sped up."""
    return Launch(program, parameters, variables, flags, threads).run()


class Launch:
    """One call, ready to run: its code, and the memory and parameters that the code is given."""

    def __init__(
        self,
        program: Program,
        parameters: Mapping[str, int],
        variables: dict[str, Any],
        flags: tuple[str, ...],
        threads: int | None = None,
    ) -> None:
        for name, value in parameters.items():
            if not -(2**63) <= value < 2**63:
                raise InvalidArgumentError(f"{name}={value} does not fit in 64 bits")
        allocate_results(program, parameters, variables)
        kinds = [(name, _kind(value)) for name, value in variables.items()]
        self.program = program = _typed(program, tuple(kinds))
        self.variables, self.threads = variables, threads
        self.buffers = buffers = _buffers(program, parameters, variables)
        shapes = {
            array.name: buffers[array.name].shape
            if array.name in buffers
            else [_fixed(extent, parameters) or 0 for extent in array.shape]
            for array in program.arrays
        }
        for array in (a for a in program.arrays if is_internal(a) and a.name not in buffers):
            np.empty(shapes[array.name], array.dtype)  # a MemoryError here, not a crash in C
        doubtful = frozenset(
            (name, axis)
            for (name, axis), found in reach(program, parameters).items()
            if not found.fits(shapes[name][axis])
        )
        self.routine, self.checks, self.results = _routine(
            program, frozenset(buffers), doubtful, flags, bool(threads)
        )
        extents = {_extent(n, axis): size for n in buffers for axis, size in enumerate(shapes[n])}
        self.parameters = {**parameters, **extents}
        self.passed = {name: _not_empty(buffer) for name, buffer in buffers.items()}
        self.passed |= {array.name: np.zeros((), array.dtype) for array in self.results.values()}
        self.passed[FAULT.name] = np.zeros(3, np.int64)

    def run(self) -> tuple[Any, ...]:
        program, variables, buffers, passed = (
            self.program,
            self.variables,
            self.buffers,
            self.passed,
        )
        arguments, fault = self.routine.arguments(self.parameters, passed), passed[FAULT.name]
        self.routine.run_apart(arguments, passed, fault, self.threads)
        if fault[0]:
            raise self.checks.error(*fault.tolist())
        for name in written_arrays(program.body) & variables.keys():
            if not buffers[name].ndim:
                variables[name] = buffers[name].item()
            elif buffers[name] is not variables[name]:
                variables[name][...] = buffers[name]
        returned = {n: variables[array.name] for n, array in returned_arrays(program).items()}
        returned |= {n: passed[array.name].item() for n, array in self.results.items()}
        return tuple(returned[position] for position in range(len(program.returns)))


def _kind(value: Any) -> Any:
    return value.dtype.name if isinstance(value, np.ndarray | np.generic) else type(value)


@lru_cache(maxsize=32)
def _typed(program: Program, kinds: tuple[tuple[str, Any], ...]) -> Program:
    untyped = {array.name for array in program.arrays if array.dtype is None}
    typed = with_types(
        program, {name: kind for name, kind in kinds if name in untyped}, checked=True
    )
    if any(array.dtype == "float16" for array in typed.arrays):
        raise UnsupportedError("C compilers round float16 in ways of their own; use run")
    return typed


def _fixed(extent: Expr | None, parameters: Mapping[str, int]) -> int | None:
    if extent is None or any(isinstance(x, Index | Ref) for x in subexpressions(extent)):
        return None
    known = all(x.name in parameters for x in subexpressions(extent) if isinstance(x, Parameter))
    return max(0, evaluate(extent, parameters)) if known else None


def _buffers(
    program: Program, parameters: Mapping[str, int], variables: Mapping[str, Any]
) -> dict[str, np.ndarray[Any, Any]]:
    """The memory that is passed to the code: all but constants and private variables."""
    buffers = {}
    used, allocated = used_arrays(program), shared_locals(program)
    for array in program.arrays:
        name = array.name
        if name in variables:
            buffers[name] = _buffer(array, variables[name])
        elif array in allocated and array.contents is None:
            shape = [_fixed(extent, parameters) for extent in array.shape]
            if None in shape:
                raise UnsupportedError(f"{name} cannot be allocated: its shape is not known")
            buffers[name] = aligned_zeros(tuple(x or 0 for x in shape), np.dtype(array.dtype))
        elif name in used and not is_internal(array):
            whole = with_results(program)
            if array.shape or not written_first(name, whole):
                raise InvalidArgumentError(f"{program.name} needs a value for {name}")
            buffers[name] = np.zeros((), array.dtype)
    return buffers


def _buffer(array: Array, value: Any) -> np.ndarray[Any, Any]:
    try:
        return in_c_layout(value, array.dtype)
    except OverflowError:
        raise InvalidArgumentError(f"{array.name}={value} does not fit {array.dtype}") from None


def _not_empty(buffer: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The buffer, or a stand-in if it is empty: after a failed check, cell 0 is touched."""
    return buffer if buffer.size else np.zeros([max(1, n) for n in buffer.shape], buffer.dtype)


def _extent(array: str, axis: int) -> str:
    return f"<{array} {axis}>"


@lru_cache(maxsize=32)
def _routine(
    program: Program,
    passed: frozenset[str],
    doubtful: frozenset[tuple[str, int]],
    flags: tuple[str, ...],
    sampled: bool,
) -> tuple[Routine, Checks, dict[int, Array]]:
    """The code for any sizes, its checks, and the scalars that receive its results."""
    arrays = {array.name: array for array in program.arrays}
    extents = []
    for name in sorted(passed):
        shape = [_extent(name, axis) for axis in range(len(arrays[name].shape))]
        arrays[name] = replace(arrays[name], shape=tuple(map(Parameter, shape)), storage="outer")
        extents += shape
    results = {
        position: Array(f"<result {position}>", (), type_of(value, arrays), "outer")
        for position, value in enumerate(program.returns)
        if position not in returned_arrays(program)
    }
    saves = [Statement((Ref(a.name),), (program.returns[n],)) for n, a in results.items()]
    arrays |= {array.name: array for array in results.values()}
    checks = Checks(arrays, doubtful)
    padded = [
        replace(array, shape=tuple(x and _at_least_one(x) for x in array.shape))
        if array.contents is None
        else array
        for array in arrays.values()
    ]
    body = checks.added_to((*program.body, *saves))
    callable_ = Program(program.name, (*program.parameters, *extents), (*padded, FAULT), body)
    helpers = HELPERS | {GATE: _SOME_STARTS} if sampled and "-fopenmp" in flags else HELPERS
    return Routine(callable_, flags, helpers), checks, results


def _at_least_one(extent: Expr) -> Expr:
    """`max(extent, 1)`, as a constant if it can be, so that a small array is on the stack."""
    return Literal(max(extent.value, 1)) if isinstance(extent, Literal) else op("max", extent, 1)
