"""A program as a C function that Python can call. Nothing here checks what it is given."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from threading import Event, Thread
from typing import Any

import numpy as np

from polyana.errors import UnsupportedError
from polyana.ir.expressions import Parameter
from polyana.ir.nodes import Array, Program
from polyana.runtime.compiler import build
from polyana.writers.c.function import write_function
from polyana.writers.c.language import ALIGNMENT

MOST_ARGUMENTS = 1024
"""The limit of ctypes."""


def in_c_layout(value: Any, dtype: Any) -> np.ndarray[Any, Any]:
    """Contiguous, aligned and of this type: the array itself if it is, else a copy."""
    array = np.asarray(value, dtype, order="C")
    return array if array.flags.aligned else array.copy()


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """A local array. A large one starts on a cache line, as the C writer's own do."""
    size = prod(shape) * dtype.itemsize
    if size < 4096:
        return np.zeros(shape, dtype)
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -address_of(memory) % ALIGNMENT)


def address_of(array: np.ndarray[Any, Any]) -> int:
    if array.flags.writeable and array.size:  # several times as quick as `ctypes.data`
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return array.ctypes.data


class Routine:
    """`helpers` maps the names of functions that opaque operations call to their C text."""

    def __init__(
        self, program: Program, flags: Sequence[str] = ("-O3",), helpers: Mapping[str, str] = {}
    ) -> None:
        # Under a name of ours, it cannot be confused with a function that is already loaded.
        entry = replace(program, name="pa_entry")
        self.function = write_function(entry, "-fopenmp" in flags, helpers)
        if len(self.function.arguments) > MOST_ARGUMENTS:
            raise UnsupportedError(f"{program.name} has too many variables to be called as C")
        self.library = build("".join(helpers.values()) + self.function.text, flags)
        self.entry = self.library[self.function.name]
        self.entry.restype = None
        self.entry.argtypes = [
            ctypes.c_long
            if isinstance(x, Parameter)
            else ctypes.c_void_p
            if self._is_pointer(x)
            else np.ctypeslib.as_ctypes_type(np.dtype(x.dtype))
            for x in self.function.arguments
        ]

    def _is_pointer(self, array: Array) -> bool:
        return bool(array.shape) or array.name in self.function.by_address

    def arguments(self, parameters: Mapping[str, int], variables: Mapping[str, Any]) -> list[Any]:
        """Each variable is a NumPy array `in_c_layout`; a scalar's is 0-d."""
        return [
            parameters[x.name]
            if isinstance(x, Parameter)
            else variables[x.name].ctypes.data
            if self._is_pointer(x)
            else variables[x.name].item()
            for x in self.function.arguments
        ]

    def __call__(self, parameters: Mapping[str, int], variables: Mapping[str, Any]) -> None:
        self.entry(*self.arguments(parameters, variables))

    def run_apart(
        self, arguments: list[Any], memory: object, fault: Any, threads: int | None = None
    ) -> None:
        """Run in a thread, which keeps `memory` alive, so that Ctrl-C still reaches Python.

        The code is then asked to stop, through `fault`.
        """
        finished = Event()

        def run(_memory: object) -> None:
            try:
                if threads and hasattr(self.library, "omp_set_num_threads"):
                    self.library.omp_set_num_threads(threads)  # for this thread alone
                self.entry(*arguments)
            finally:
                finished.set()

        Thread(target=run, args=(memory,), daemon=True).start()
        try:
            while not finished.wait(0.05):  # the limit on time can only interrupt Python code
                pass
        except BaseException:
            if fault is not None:
                fault[0] = -1
            finished.wait(1)
            raise
