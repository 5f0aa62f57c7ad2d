"""A kernel at given sizes, and where its arrays lie in memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from math import prod
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from polyana.analysis.builder import build_model
from polyana.analysis.counts.evaluations import with_evaluations
from polyana.analysis.counts.footprints import bytes_of, has_known_size
from polyana.analysis.counts.operations import flop_count
from polyana.analysis.locality.caches import MissingSizeError
from polyana.analysis.model import Model
from polyana.arguments import integer
from polyana.errors import InvalidArgumentError, Location, UnknownNameError, UnsupportedError
from polyana.ir.expressions import Literal, Parameter
from polyana.ir.nodes import Array, Program
from polyana.ir.piecewise import Scope
from polyana.ir.types import dtype_name
from polyana.ir.uses import is_internal, used_arrays
from polyana.passes.bind import bind, with_implied_sizes
from polyana.passes.inference import with_types
from polyana.passes.loaded import unloaded
from polyana.passes.premises import guarded
from polyana.runtime.arguments import (
    check_assumptions,
    needed_parameters,
    parameter_values,
    parameters_from,
)
from polyana.runtime.errors import SubscriptError
from polyana.runtime.interpreter import evaluate
from polyana.runtime.reach import Reach, reach

_LARGEST_ARRAY, _LONGEST_LINE = 2**56, 2**30  # in bytes, so that no address overflows


class Placed(NamedTuple):
    """An array in row-major order. Its first axis runs from `first`, which a pointer allows to be
    negative, for `shape[0]` positions."""

    shape: tuple[int, ...]
    item_bytes: int
    first: int = 0

    @property
    def radices(self) -> tuple[int, ...]:
        """The cells that one step along each axis moves over."""
        return (*reversed(list(accumulate(self.shape[:0:-1], mul))), 1)


@dataclass(frozen=True)
class SizedKernel:
    """A program with no parameters, and each array that it touches, in declared order."""

    program: Program
    line_bytes: int

    def __post_init__(self) -> None:
        if self.line_bytes > _LONGEST_LINE:
            raise InvalidArgumentError(f"line_bytes is at most 1 GiB, not {self.line_bytes}")

    @property
    def notes(self) -> tuple[str, ...]:
        """Where memory is known to differ from this layout, so that no count is exact."""
        source, notes = self.program.source, {}
        for array in self.program.arrays:
            name = array.name
            if not array.is_row_major:
                notes[name] = f"{name} counts as one row-major block, which it is not"
            if not has_known_size(self.program, array):
                notes[name] = f"a cell of {name} counts as 8 bytes; an array gives its type"
        for name, text in source.spellings if source else ():
            if "]." in (text or ""):
                notes[name] = f"the struct member {name} counts as an array of its own"
        return tuple(note for name, note in notes.items() if name in self.arrays)

    @cached_property
    def model(self) -> Model:
        """With a statement for each test that reads memory."""
        return with_evaluations(build_model(self.program))

    @cached_property
    def arrays(self) -> dict[str, Placed]:
        used, reached, arrays = used_arrays(self.program), reach(self.program, {}), {}
        for array in with_types(self.program).arrays:
            if array.shape and array.name in used:
                reaches = [reached.get((array.name, x), Reach()) for x in range(len(array.shape))]
                arrays[array.name] = placed = _placed(self.model, array, reaches)
                if self.line_bytes % placed.item_bytes:
                    raise InvalidArgumentError(
                        f"a line of {self.line_bytes} bytes does not hold whole cells of "
                        f"{array.name}; pass a line_bytes that is a multiple of {placed.item_bytes}"
                    )
        return arrays

    @cached_property
    def flops(self) -> Any:
        count = flop_count(self.model, self.model.statements)
        return int(count) if count.is_Integer else count

    def __reduce__(self) -> tuple[Any, ...]:
        return SizedKernel, (self.program, self.line_bytes)


def at_sizes(program: Program, given: Mapping[str, Any], with_data: bool = False) -> Program:
    """The program with values for its parameters, and the shapes and types that `given` has.

    A value for an array is the array, or only its shape. `with_data`, an integer that the kernel
    loads and that is not given is left for the run to load.
    """
    arrays = {array.name: array for array in program.arrays}
    known = [*program.parameters, *dict(program.bound), *arrays]
    for name in given.keys() - set(known):
        raise UnknownNameError("parameter or array", name, known)
    if with_data and set(program.loaded) - given.keys():
        program = unloaded(program, parameter_values(program, given))
    passed = [arrays[x] for x in given if x in arrays and x not in program.parameters]
    shapes = {x.name: _shape(x, given[x.name]) for x in passed if x.shape}
    values = with_implied_sizes(program, parameters_from(program, given, shapes))
    # The first extent of an array does not move its cells, so it is not asked for.
    inner = [
        replace(arrays[x], shape=arrays[x].shape[1:]) for x in used_arrays(program) - {*shapes}
    ]
    if missing := [name for name in needed_parameters(program, inner) if name not in values]:
        raise MissingSizeError(program.name, missing, _sized_by(program, missing))
    if program.fallback and not all(evaluate(premise, values) for premise in program.premises):
        return at_sizes(program.fallback, given, with_data)
    check_assumptions(guarded(program), values)
    for name, shape in shapes.items():
        arrays[name] = replace(arrays[name], shape=tuple(map(Literal, shape)))
    for array in passed:
        if isinstance(value := given[array.name], np.ndarray):
            dtype = array.dtype or (None if array.cell_bytes else dtype_name(value.dtype))
            row_major = array.is_row_major and value.flags.c_contiguous
            arrays[array.name] = replace(arrays[array.name], dtype=dtype, is_row_major=row_major)
    plain = replace(program, arrays=tuple(arrays.values()), assumptions=(), premises=())
    return bind(replace(plain, fallback=None), values)


def _sized_by(program: Program, names: list[str]) -> dict[str, int]:
    """The ranks of the arrays whose shapes give these parameters, if the source names none."""
    if not set(names).isdisjoint([*program.arguments, *program.loaded]):
        return {}
    extents = set(map(Parameter, names))
    passed = [x for x in program.arrays if x.storage == "argument" and extents & {*x.shape}]
    covered = extents <= {extent for x in passed for extent in x.shape}
    return {x.name: len(x.shape) for x in passed if covered}


def _shape(array: Array, value: Any) -> tuple[int, ...]:
    shape = value if isinstance(value, tuple) else (value,) if np.isscalar(value) else None
    try:
        shape = shape or np.shape(value)
    except ValueError:
        raise InvalidArgumentError(f"the rows of {array.name} differ in length") from None
    extents = tuple(integer(x, f"an extent of {array.name}") for x in shape)
    if len(extents) != len(array.shape) or min(extents) < 0:
        raise InvalidArgumentError(
            f"{array.name} has rank {len(array.shape)}, so its shape cannot be {extents}; pass an "
            f"array, or a tuple such as {array.name}={(1000,) * len(array.shape)}"
        )
    return extents


def _placed(model: Model, array: Array, reaches: list[Reach]) -> Placed:
    scope, first, shape = Scope((), model.parameters), 0, []
    for axis, (extent, found) in enumerate(zip(array.shape, reaches)):
        try:
            form = None if extent is None else scope.form(extent)
        except ValueError:  # it depends on the index of a loop that has the array afresh
            form = None
        if form is not None and not form.terms:
            shape.append(max(0, form.constant))
        elif found.whole and (not axis or is_internal(array)):
            first = first if axis else found.least
            shape.append(found.greatest + 1 - (0 if axis else first))
            continue
        else:
            example = (1000,) * len(array.shape)
            raise InvalidArgumentError(
                f"the extents of {array.name} are not known; pass the array or its shape, "
                f"as in {array.name}={example}"
            )
        # A test on data may keep a subscript in range that `reach` finds outside it.
        sure = all(access.exact for access in model.accesses.get(array.name, ()))
        if sure and (found.least < 0 or found.greatest >= shape[-1]):
            end = found.least if found.least < 0 else found.greatest
            raise SubscriptError(array.name, axis, end, shape[-1], Location())
    placed = Placed(tuple(shape), bytes_of(array), first)
    if prod(max(1, x) for x in shape) * placed.item_bytes > _LARGEST_ARRAY:
        raise UnsupportedError(f"at these sizes {array.name} is too large for 64-bit addresses")
    return placed
