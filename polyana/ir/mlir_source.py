"""The signature of a kernel that was read from MLIR.

The IR does not tell `f32` from `memref<f32>`, or `i32` from `index`, and it has no layouts.
But a function that is written back must still fit its callers.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from polyana.ir.nodes import Array, Source


class Declared(NamedTuple):
    """`dtype` is NumPy's name or "index". `memref` is the whole type, unless it is a scalar."""

    dtype: str
    memref: str = ""

    def fits(self, array: Array) -> bool:
        """Whether it is still the array's type, which a user's pass may have changed."""
        extents = re.findall(r"\d+|\?", re.split(r"[a-wyz]", self.memref.partition("<")[2])[0])
        fits = [x == "?" or x == str(extent) for x, extent in zip(extents, array.shape)]
        same_type = array.dtype in (None, self.dtype.replace("index", "int64"))
        return same_type and len(extents) == len(array.shape) and all(fits)


@dataclass(frozen=True, slots=True)
class MlirSource(Source):
    """None stands for a type that cannot be written again as it was."""

    arguments: tuple[tuple[str, Declared | None], ...] = ()
    results: tuple[Declared | None, ...] = ()
