"""The signature of a kernel that was read from MLIR.

The IR does not tell `f32` from `memref<f32>`, or `i32` from `index`, and it has no layouts.
But a function that is written back must still fit its callers.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from polyana.ir.nodes import Source


class Declared(NamedTuple):
    """`dtype` is NumPy's name or "index". `memref` is the whole type, unless it is a scalar."""

    dtype: str
    memref: str = ""


@dataclass(frozen=True, slots=True)
class MlirSource(Source):
    """None stands for a type that cannot be written again as it was."""

    arguments: tuple[tuple[str, Declared | None], ...] = ()
    results: tuple[Declared | None, ...] = ()
