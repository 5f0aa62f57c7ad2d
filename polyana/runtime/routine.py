"""A program as a C function that Python can call. Nothing here checks what it is given."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Thread
from typing import Any

import numpy as np

from polyana.errors import UnsupportedError
from polyana.ir.expressions import Parameter
from polyana.ir.nodes import Program
from polyana.runtime.compiler import build
from polyana.writers.c.function import write_function

MOST_ARGUMENTS = 1024
"""The limit of ctypes."""


def in_c_layout(value: Any, dtype: Any) -> np.ndarray[Any, Any]:
    """Contiguous, aligned and of this type: the array itself if it is, else a copy."""
    array = np.asarray(value, dtype, order="C")
    return array if array.flags.aligned else array.copy()


class Routine:
    """`helpers` maps the names of functions that opaque operations call to their C text."""

    def __init__(
        self, program: Program, flags: Sequence[str] = ("-O3",), helpers: Mapping[str, str] = {}
    ) -> None:
        self.openmp = "-fopenmp" in flags
        # Under a name of ours, it cannot be confused with a function that is already loaded.
        self.function = write_function(replace(program, name="pa_entry"), self.openmp, helpers)
        if len(self.function.arguments) > MOST_ARGUMENTS:
            raise UnsupportedError(f"{program.name} has too many variables to be called as C")
        self.library = build("".join(helpers.values()) + self.function.text, flags)
        self.entry = self.library[self.function.name]
        self.entry.restype = None

    def __call__(
        self,
        parameters: Mapping[str, int],
        variables: Mapping[str, Any],
        threads: int | None = None,
    ) -> None:
        """Each variable is a NumPy array `in_c_layout`; a scalar's is 0-d."""
        arguments: list[Any] = []
        for argument in self.function.arguments:
            if isinstance(argument, Parameter):
                arguments.append(ctypes.c_long(parameters[argument.name]))
            elif argument.shape or argument.name in self.function.by_address:
                arguments.append(ctypes.c_void_p(variables[argument.name].ctypes.data))
            else:
                value = variables[argument.name]
                arguments.append(np.ctypeslib.as_ctypes_type(value.dtype)(value.item()))
        if not self.openmp:
            self.entry(*arguments)
            return

        def run(_alive: object) -> None:
            if threads and hasattr(self.library, "omp_set_num_threads"):
                self.library.omp_set_num_threads(threads)  # for this thread alone
            self.entry(*arguments)

        # OpenMP's pool ends with the thread that made it. One that stayed would hang a fork.
        thread = Thread(target=run, args=(variables,))
        thread.start()
        thread.join()
