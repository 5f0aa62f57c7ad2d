"""A call's arguments, matched to a kernel's parameters and variables and checked."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from polyana.affine.expr import Symbol
from polyana.arguments import integer
from polyana.errors import InvalidArgumentError, UnknownNameError, UnsupportedError
from polyana.ir.expressions import Opaque, show, subexpressions
from polyana.ir.nodes import Array, Program, expressions_of, nodes_in, written_arrays
from polyana.ir.piecewise import Scope
from polyana.ir.types import is_float
from polyana.ir.uses import is_internal, parameters_in, used_arrays, used_parameters
from polyana.passes.array_types import deciding_inputs, with_local_types
from polyana.passes.inference import check_reassociated, is_typed
from polyana.passes.kinds import kind_named
from polyana.passes.loaded import unloaded
from polyana.passes.premises import guarded
from polyana.runtime.interpreter import evaluate

NumPyArray = np.ndarray[Any, Any]
Engine = Callable[[Program, Mapping[str, int], dict[str, Any]], tuple[Any, ...]]


def call(engine: Engine, program: Program, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Run the kernel as its function would run: in place, and with its result."""
    program = unloaded(program)
    program = guarded(program)
    refuse_opaque(program)
    given = _by_name(program, args, kwargs)
    used = used_arrays(program) | deciding_inputs(program)
    written = written_arrays(program.body)
    arrays = [a for a in program.arrays if a.name in given and a.contents is None]
    typed = is_typed(program)
    variables = {
        a.name: _variable(a, given[a.name], a.name in written, typed)
        for a in arrays
        if a.name in used
    }
    _refuse_overlap({name: given[name] for name in variables}, written)
    shapes = {a.name: np.shape(variables.get(a.name, given[a.name])) for a in arrays if a.shape}
    parameters = parameters_from(program, given, shapes)
    missing = [a for a in program.arrays if a.name in used and a.name not in given]
    _require(program, parameters, missing)
    check_assumptions(program, parameters)
    kinds = {
        x: y.dtype.type if isinstance(y, np.ndarray) else type(y) for x, y in variables.items()
    }
    program = with_local_types(program, kinds)
    check_reassociated(program, kinds)
    results = engine(program, parameters, variables)
    for name, value in variables.items():
        if name in written and isinstance(given.get(name), np.ndarray) and value is not given[name]:
            given[name][...] = value
    own = {
        id(value): given[name]
        for name, value in variables.items()
        if np.ndim(value) and name in given
    }
    results = tuple(own.get(id(result), result) for result in results)
    return results if len(results) > 1 else results[0] if results else None


def refuse_opaque(program: Program) -> None:
    places = [(node.location, expressions_of(node)) for node in nodes_in(program.body)]
    for location, exprs in [*places, ((), program.returns)]:
        for part in subexpressions(*exprs):
            if isinstance(part, Opaque):
                place = f"{location}: " if any(location) else ""
                raise UnsupportedError(
                    f"{place}{program.name} cannot be run, because {part.name} is not modelled"
                )


def check_assumptions(program: Program, parameters: Mapping[str, int]) -> None:
    for condition in dict.fromkeys(program.requirements + program.assumptions):
        if not evaluate(condition, parameters):
            names = sorted(parameters_in(condition))
            values = ", ".join(f"{name}={parameters[name]}" for name in names)
            raise InvalidArgumentError(
                f"{program.name} assumes {show(condition)}, which fails for {values or 'it'}"
            )


def parameter_values(program: Program, given: Mapping[str, Any]) -> dict[str, int]:
    """The parameters among `given`. One that is bound may be given again, with its value."""
    for name, value in program.bound:
        if name in given and integer(given[name], name) != value:
            raise InvalidArgumentError(f"{name} is bound to {value}, so it cannot be {given[name]}")
    # An argument that the function never uses may be anything.
    relevant = needed_parameters(program, program.arrays)
    return {name: integer(given[name], name) for name in relevant if name in given}


def needed_parameters(program: Program, allocated: Sequence[Array]) -> list[str]:
    extents = [x for array in allocated for x in array.shape if x is not None]
    needed = used_parameters(program) | parameters_in(*extents)
    return [name for name in program.parameters if name in needed]


def _by_name(program: Program, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    if len(args) > len(program.arguments):
        raise InvalidArgumentError(
            f"{program.name}({', '.join(program.arguments)}) takes "
            f"{len(program.arguments)} arguments in order, not {len(args)}"
        )
    given = dict(zip(program.arguments, args))
    passed = [array.name for array in program.arrays]
    known = dict.fromkeys([*program.arguments, *program.parameters, *dict(program.bound), *passed])
    for name in kwargs:
        if name not in known:
            raise UnknownNameError("argument", name, known)
        if name in given:
            raise InvalidArgumentError(f"{name} is given both in order and by name")
    defaults = {name: x for name, x in program.defaults if name not in dict(program.bound)}
    return defaults | given | dict(kwargs)


def _require(program: Program, parameters: Mapping[str, int], missing: list[Array]) -> None:
    names = [name for name in needed_parameters(program, missing) if name not in parameters]
    for array in missing:
        if not is_internal(array) and (array.storage == "argument" or None in array.shape):
            names.append(array.name)
    if names:
        raise InvalidArgumentError(f"{program.name} needs a value for {', '.join(names)}")


def _variable(array: Array, given: Any, written: bool, typed: bool) -> Any:
    """A number or an array of the declared type: the caller's own array where that will do."""
    name, rank = array.name, len(array.shape)
    if rank and written and not isinstance(given, np.ndarray):
        raise InvalidArgumentError(
            f"{name} is written in place, so it must be a NumPy array, not {type(given).__name__}"
        )
    try:
        value = np.asarray(given)
    except ValueError as error:
        raise InvalidArgumentError(f"{name} is not an array: {error}") from None
    if value.ndim != rank:
        expected = f"an array of rank {rank}" if rank else "a number"
        advice = "" if typed else f'; to read the kernel for it, give like={{"{name}": {name}}}'
        raise InvalidArgumentError(
            f"{name} must be {expected}, but has the shape {value.shape}{advice}"
        )
    if value.dtype.kind not in ("biuf" if array.dtype else "biufcO"):
        raise InvalidArgumentError(f"{name} must hold real numbers, not {value.dtype}")
    receives = written and isinstance(given, np.ndarray)
    if receives and not value.flags.writeable:
        raise InvalidArgumentError(f"{name} is written in place, but it is read-only")
    if array.dtype and value.dtype != array.dtype:
        value = _converted(array, value, receives)
    if rank:
        return given if type(given) is np.ndarray and value.dtype == given.dtype else value
    if array.dtype:
        return value.item() if typed else kind_named(array.dtype)(value[()])
    return value[()] if isinstance(given, np.ndarray) else given


def _converted(array: Array, value: NumPyArray, receives: bool) -> NumPyArray:
    with np.errstate(all="ignore"):
        converted = value.astype(array.dtype)
    rounds = not array.shape and is_float(array.dtype)  # as a call in C would
    exact = rounds or np.array_equal(converted, value, equal_nan=True)
    if not exact or (receives and not np.can_cast(converted.dtype, value.dtype)):
        raise InvalidArgumentError(
            f"{array.name} is declared as {array.dtype}, and as {value.dtype} it would lose "
            f"values; convert it with np.asarray(..., np.{array.dtype})"
        )
    return converted


def _overlaps_itself(array: NumPyArray) -> bool:
    """Whether two cells of the array share memory.

    Two cells first differ along some axis. Shifting both keeps any overlap, so it is enough to
    compare position 0 of each axis with the rest.
    """
    if array.flags.forc:
        return False
    parts = [array[(0,) * axis] for axis in range(array.ndim)]
    return any(np.shares_memory(part[:1], part[1:]) for part in parts)


def _refuse_overlap(given: Mapping[str, Any], written: set[str]) -> None:
    arrays = [name for name, value in given.items() if isinstance(value, np.ndarray)]
    for name in written.intersection(arrays):
        if _overlaps_itself(given[name]):
            raise InvalidArgumentError(
                f"cells of {name} overlap, but the analysis takes them to be distinct; pass a copy"
            )
    for a, b in combinations(arrays, 2):
        if (a in written or b in written) and np.shares_memory(given[a], given[b]):
            raise InvalidArgumentError(
                f"{a} and {b} overlap, but the analysis takes arrays to be distinct; pass a copy"
            )


def parameters_from(
    program: Program, given: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, int]:
    """The given parameters, and those that an extent such as `N` or `2 * N + 1` determines."""
    values = parameter_values(program, given)
    scope = Scope((), program.parameters)
    equations = [
        (f"axis {axis} of {array.name}", form, size)
        for array in program.arrays
        for axis, (extent, size) in enumerate(zip(array.shape, shapes.get(array.name, ())))
        if extent is not None and (form := scope.form(extent)) is not None
        if all(isinstance(atom, Symbol) for atom, _ in form.terms)
    ]
    while True:
        found: dict[str, tuple[int, str]] = {}
        for place, form, size in equations:
            terms = {program.parameters[atom.order[2]]: factor for atom, factor in form.terms}
            unknown = [name for name in terms if name not in values]
            if len(unknown) == 1:
                (name,) = unknown
                rest = form.constant + sum(f * values[n] for n, f in terms.items() if n != name)
                value, remainder = divmod(size - rest, terms[name])
                first, other = found.setdefault(name, (value, place))
                if remainder or first != value:
                    clash = "" if remainder else f", and {other} makes it {first}"
                    raise InvalidArgumentError(
                        f"{name} does not follow from the shapes: {place} has the size "
                        f"{size}{clash}; pass {name}=..."
                    )
        if not found:
            return values
        values |= {name: value for name, (value, _) in found.items()}
