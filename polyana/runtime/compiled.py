"""A kernel as a function that runs compiled code, at little cost for each call.

The first call with some types, shapes and sizes is checked in full. What it found is kept, so
that a call like it only has to fetch addresses.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from polyana.ir.expressions import Parameter
from polyana.ir.nodes import Program, written_arrays
from polyana.ir.types import integer_range
from polyana.ir.uses import returned_arrays
from polyana.runtime.arguments import call
from polyana.runtime.checks import FAULT
from polyana.runtime.native import Launch
from polyana.runtime.routine import address_of, aligned_zeros

_MOST_KEPT = 256
_BRIEF = 0.05
"""Seconds. A longer run gets a thread of its own, so that Ctrl-C can end it."""
_NUMBERS = (int, float, np.generic)


class CompiledKernel:
    """Takes the arguments of `Kernel.run`. A copy made by `pickle` compiles where it is called."""

    def __init__(self, program: Program, flags: tuple[str, ...]) -> None:
        self._program, self._flags = program, flags
        self._sizes = {*program.parameters, *dict(program.bound)}
        self._known: dict[tuple[Any, ...], _Shortcut] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        names = (*self._program.arguments[: len(args)], *kwargs)
        values, sizes = (*args, *kwargs.values()), self._sizes
        traits = [
            (x.dtype, x.shape, x.flags.num)
            if type(x) is np.ndarray
            else (type(x), x)
            if name in sizes and isinstance(x, _NUMBERS)
            else type(x)
            for name, x in zip(names, values)
        ]
        key = (len(args), names, *traits)
        shortcut = self._known.get(key)
        if shortcut and (arguments := shortcut.arguments(values)) is not None:
            return shortcut.run(arguments, values)

        def engine(program: Program, parameters: Mapping[str, int], variables: Any) -> Any:
            launch = Launch(program, parameters, variables, self._flags)
            given = dict(zip(names, values))
            if _is_direct(launch, given, sizes):
                if len(self._known) >= _MOST_KEPT:
                    self._known.clear()
                self._known[key] = _Shortcut(launch, names)
            return launch.run()

        return call(engine, self._program, args, kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledKernel, (self._program, self._flags)

    def __repr__(self) -> str:
        return f"<compiled {self._program.name}({', '.join(self._program.arguments)})>"


def _is_direct(launch: Launch, given: Mapping[str, Any], sizes: set[str]) -> bool:
    """Whether later calls like this one can skip the checks.

    The code must work on the caller's own memory, and numbers must need only a test of range.
    """
    used = {argument.name for argument in launch.routine.function.arguments}
    for array in returned_arrays(launch.program).values():
        plain = array.contents is None and array.name in used
        if not plain or launch.passed[array.name] is not launch.variables[array.name]:
            return False
    for name, value in given.items():
        if isinstance(value, np.ndarray) or (name in launch.passed and launch.passed[name].ndim):
            unused = name not in launch.passed and name not in sizes
            if not unused and not (np.ndim(value) and launch.passed.get(name) is value):
                return False
        elif name in launch.passed or name in sizes:
            real = isinstance(value, float | np.floating)
            whole = name in sizes or launch.passed[name].dtype.kind != "f"
            if not isinstance(value, _NUMBERS) or (real and whole):
                return False
    return True


class _Shortcut:
    """How the arguments of a call become those of the C function. It keeps no caller's array."""

    def __init__(self, launch: Launch, names: Sequence[str]) -> None:
        self.routine, self.checks, self.seconds = launch.routine, launch.checks, _BRIEF
        function, written = self.routine.function, written_arrays(launch.program.body)
        self.fixed: list[Any] = []
        self.arrays: list[tuple[int, int, int, bool]] = []
        self.numbers: list[tuple[int, int, tuple[int, int] | None]] = []
        self.created: list[tuple[int, str, tuple[int, ...], Any]] = []
        for slot, argument in enumerate(function.arguments):
            name = argument.name
            if isinstance(argument, Parameter):
                self.fixed.append(launch.parameters[name])
                continue
            buffer, position = launch.passed[name], names.index(name) if name in names else None
            self.fixed.append(None if buffer.ndim else buffer.item())
            if position is not None and buffer.ndim:
                self.arrays.append((slot, position, buffer.nbytes, name in written))
            elif position is not None:
                limits = None if buffer.dtype.kind == "f" else integer_range(buffer.dtype.name)
                self.numbers.append((slot, position, limits))
            if name in function.by_address or (buffer.ndim and position is None):
                self.created.append((slot, name, buffer.shape, buffer.dtype))
        returned = returned_arrays(launch.program)
        wanted = [(returned | launch.results)[n].name for n in range(len(launch.program.returns))]
        self.results = [names.index(name) if name in names else name for name in wanted]

    def arguments(self, values: Sequence[Any]) -> list[Any] | None:
        """The C function's arguments, or None if this call needs the full checks after all."""
        arguments, spans = self.fixed.copy(), []
        for slot, position, size, written in self.arrays:
            start = arguments[slot] = address_of(values[position])
            spans.append((start, start + size, written))
        spans.sort()
        reached = written_to = 0
        for start, end, written in spans:
            if start < (reached if written else written_to):
                return None
            reached = end if end > reached else reached
            written_to = end if written else written_to
        for slot, position, limits in self.numbers:
            value = values[position]
            value = arguments[slot] = int(value) if limits else float(value)
            if limits and not limits[0] <= value <= limits[1]:
                return None
        return arguments

    def run(self, arguments: list[Any], values: Sequence[Any]) -> Any:
        own = {}
        for slot, name, shape, dtype in self.created:
            own[name] = aligned_zeros(shape, dtype) if shape else np.array(arguments[slot], dtype)
            arguments[slot] = address_of(own[name])
        fault, began = own.get(FAULT.name), perf_counter()
        if self.seconds < _BRIEF:
            self.routine.entry(*arguments)
        else:
            self.routine.run_apart(arguments, (own, values), fault)
        self.seconds = perf_counter() - began
        if fault is not None and fault[0]:
            raise self.checks.error(*fault.tolist())
        if not self.results:
            return None
        results = [
            values[x] if isinstance(x, int) else own[x] if own[x].ndim else own[x].item()
            for x in self.results
        ]
        return tuple(results) if results[1:] else results[0]
