"""Two kernels set up for the same data: which variables correspond, their types and sizes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from numbers import Integral, Real
from typing import Any

import numpy as np

from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir.nodes import Array, Program, written_arrays
from polyana.ir.types import is_float
from polyana.ir.uses import (
    arrays_in,
    is_internal,
    parameters_in,
    positions,
    returned_arrays,
    shared_locals,
    sources_of,
    used_arrays,
)
from polyana.passes.bind import with_implied_sizes
from polyana.passes.inference import is_typed, with_types
from polyana.passes.loaded import unloaded
from polyana.passes.premises import guarded
from polyana.runtime.arguments import (
    check_assumptions,
    needed_parameters,
    parameter_values,
    refuse_opaque,
)
from polyana.runtime.errors import SubscriptError
from polyana.runtime.interpreter import evaluate
from polyana.runtime.reach import Reach, reach
from polyana.runtime.samples import sample
from polyana.writers.names import ascii_name

Layouts = Mapping[str, Callable[[Any], Any]]
"""For some arrays, what turns the first kernel's array into the second's."""


def runnable(program: Program, sizes: Mapping[str, Any]) -> Program:
    """The program as it runs at these sizes: with its loaded integers, and a test of its premises.

    A fallback that they do not reach is left out, if it alone would need the lengths of arrays.
    """
    program = unloaded(program, {x: int(sizes[x]) for x in program.loaded if x in sizes})
    whole = guarded(program)
    known = {name: int(value) for name, value in sizes.items() if isinstance(value, Integral)}
    lengths = {*whole.parameters} - {*program.parameters}
    if not lengths or lengths & known.keys():
        return whole
    holds = all(parameters_in(x) <= known.keys() and evaluate(x, known) for x in program.premises)
    return replace(program, premises=(), fallback=None) if holds else whole


@dataclass
class Side:
    """One kernel. `keys` maps each variable that it takes to the first kernel's name for it."""

    program: Program
    parameters: dict[str, int]
    keys: dict[str, str]
    dtypes: dict[str, str] = field(default_factory=dict)

    def variables(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of the inputs, with the names and types that this kernel has for them."""
        variables = {}
        for name, key in self.keys.items():
            data = inputs[key].astype(self.dtypes[name])
            plain = not data.ndim and (data.dtype.itemsize == 8 or is_typed(self.program))
            variables[name] = data.item() if plain else data if data.ndim else data[()]
        return variables

    def written(self) -> set[str]:
        """The keys of what the caller sees written."""
        visible = {array.name for array in self.program.arrays if not is_internal(array)}
        return {self.keys[name] for name in written_arrays(self.program.body) & visible}


class Pairing:
    """An array gets the cells that either kernel touches, within its declared shape."""

    def __init__(
        self,
        first: Program,
        second: Program,
        sizes: Mapping[str, Any],
        layouts: Layouts,
        purpose: str = "verify",
    ) -> None:
        renamed = _renaming(first, second)
        known = [n for p in (first, second) for n in (*p.parameters, *dict(p.bound))]
        scalars = [a for p in (first, second) for a in p.arrays if not (a.shape or is_internal(a))]
        for name, value in sizes.items():
            if name not in known:
                _check_scalar(name, value, scalars, known)
        usual = [x for p in (second, first) for x in p.defaults if x[0] in p.parameters]
        values: dict[str, Any] = {renamed.get(n, n): value for n, value in (*usual, *second.bound)}
        values |= dict(first.bound) | {renamed.get(n, n): value for n, value in sizes.items()}
        self.values = values
        """Those of the parameters, and of the scalars that are not to be random."""
        self.sides = _side(first, values, {}, purpose), _side(second, values, renamed, purpose)
        self.layouts = layouts
        for name in layouts.keys() - self.sides[0].keys.keys():
            raise UnknownNameError(
                "array", name, [x for x, key in self.sides[0].keys.items() if x == key]
            )
        self._choose_types()
        self.shapes: dict[str, list[int]] = {}
        self.declared: dict[tuple[str, int], int] = {}
        self.choosers: set[str] = set()
        """The integers that subscripts and bounds are computed from."""
        self.below = max([2, *(n for side in self.sides for n in side.parameters.values())])
        for side in self.sides:
            self._measure(side)
        for (key, axis), extent in self.declared.items():
            self.shapes[key][axis] = min(self.shapes[key][axis], extent)
        self._check_size()

    def inputs(self, style: str, seed: int) -> dict[str, np.ndarray[Any, Any]]:
        """Data for each key: random, except for the scalars that were given."""
        inputs = {}
        for side in self.sides:
            for name, key in side.keys.items():
                if key in self.values and not self.shapes[key]:
                    inputs[key] = np.asarray(self.values[key])
                elif key not in inputs:
                    below = self.below if key in self.choosers else None
                    shape = tuple(self.shapes[key])
                    inputs[key] = sample(key, shape, side.dtypes[name], style, seed, below)
        return inputs

    def rearranged(self, data: dict[str, Any]) -> dict[str, Any]:
        """The first kernel's variables as the second kernel lays them out."""
        changed = (key for key in self.layouts if key in data)
        return data | {
            key: np.array(self.layouts[key](data[key].copy()), order="C") for key in changed
        }

    def _choose_types(self) -> None:
        declared = {
            side.keys[array.name]: array.dtype
            for side in reversed(self.sides)
            for array in side.program.arrays
            if array.name in side.keys and array.dtype
        }
        for side in self.sides:
            untyped = {a.name for a in side.program.arrays if a.dtype is None} & side.keys.keys()
            known = {n: declared[side.keys[n]] for n in untyped if side.keys[n] in declared}
            whole = {n: int for n in untyped if isinstance(self.values.get(side.keys[n]), Integral)}
            typed = with_types(side.program, {**whole, **known}).arrays
            side.dtypes = {array.name: array.dtype or "" for array in typed}

    def _measure(self, side: Side) -> None:
        program = side.program
        reached = reach(program, side.parameters)
        for array in (array for array in program.arrays if array.name in side.keys):
            key = side.keys[array.name]
            if key in self.layouts and side is self.sides[1]:
                continue
            shape = self.shapes.setdefault(key, [0] * len(array.shape))
            if len(shape) != len(array.shape):
                raise InvalidArgumentError(
                    f"the kernels give {key} different ranks; say how it is stored with layouts="
                )
            for axis, extent in enumerate(array.shape):
                found = reached.get((array.name, axis), Reach())
                needed = found.greatest + 1 if found.whole else max(found.greatest + 1, self.below)
                if extent is not None and parameters_in(extent) <= side.parameters.keys():
                    declared = max(0, evaluate(extent, side.parameters))
                    self.declared.setdefault((key, axis), declared)
                    needed = needed if found.whole and key not in self.layouts else declared
                shape[axis] = max(shape[axis], needed)
        choosers = sources_of(arrays_in(*positions(program)), program.body) & side.keys.keys()
        self.choosers |= {side.keys[n] for n in choosers if not is_float(side.dtypes[n])}

    def _check_size(self) -> None:
        cells = sum(prod(shape) for shape in self.shapes.values())
        check_limit("verify_cells", cells, "the number of cells that these sizes need")

    def make_room(self, side: Side, fault: SubscriptError) -> bool:
        """Change the data, if that can bring a subscript that is not affine into range."""
        key = side.keys.get(fault.array)
        if key in self.layouts and side is self.sides[1]:
            return False
        if reach(side.program, side.parameters)[fault.array, fault.axis].whole:
            return False
        if key is not None and fault.position >= 0 and (key, fault.axis) not in self.declared:
            self.shapes[key][fault.axis] = 2 * fault.position + 1
            self._check_size()
            return True
        if not self.choosers or self.below == 1:
            return False
        self.below = max(1, min(self.below // 2, fault.extent))
        return True


def _check_scalar(name: str, value: Any, scalars: list[Array], parameters: list[str]) -> None:
    named = [array for array in scalars if array.name == name]
    if not named:
        raise UnknownNameError("parameter", name, dict.fromkeys(parameters))
    whole = any(array.dtype and not is_float(array.dtype) for array in named)
    if not isinstance(value, Integral if whole else Real):
        raise InvalidArgumentError(
            f"{name} must be {'an integer' if whole else 'a number'}, not {value!r}"
        )
    if isinstance(value, Integral) and not -(2**63) <= int(value) < 2**63:
        raise InvalidArgumentError(f"{name}={value} does not fit in 64 bits")


def _renaming(first: Program, second: Program) -> dict[str, str]:
    """The first kernel's names for the second's: as a writer respelled them, or by position."""
    ours, theirs = (
        {*p.arguments, *p.parameters, *dict(p.bound), *(array.name for array in p.arrays)}
        for p in (first, second)
    )
    spelled = {ascii_name(name): name for name in sorted(ours - theirs)}
    renamed = {name: spelled[name] for name in theirs - ours if name in spelled}
    only_ours = [n for n in first.arguments if n not in theirs and n not in renamed.values()]
    only_theirs = [n for n in second.arguments if n not in ours and n not in renamed]
    if len(only_ours) == len(only_theirs):
        renamed |= dict(zip(only_theirs, only_ours))
    return renamed


def _side(
    program: Program, values: Mapping[str, Any], renamed: Mapping[str, str], purpose: str
) -> Side:
    refuse_opaque(program)
    keys = {n: renamed.get(n, n) for n in (*program.parameters, *dict(program.bound))}
    given = {name: values[key] for name, key in keys.items() if key in values}
    parameters = with_implied_sizes(program, parameter_values(program, given))
    used = used_arrays(program)
    arrays: list[Array] = [array for array in program.arrays if array.name in used]
    needed = needed_parameters(program, [array for array in arrays if is_internal(array)])
    if missing := [name for name in needed if name not in parameters]:
        raise InvalidArgumentError(f"{purpose} needs a value for {', '.join(missing)}")
    check_assumptions(program, parameters)
    keys = {a.name: renamed.get(a.name, a.name) for a in arrays if not is_internal(a)}
    # Memory that is read before it is written must hold the same in both runs.
    returned = returned_arrays(program).values()
    for array in shared_locals(program):
        if array.shape and array.contents is None and array not in returned:
            keys[array.name] = f"<local {array.name} {array.shape}>"
    return Side(program, parameters, keys)
