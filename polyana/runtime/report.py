"""What `verify` found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal as OneOf
from typing import NamedTuple

from polyana.viewable import Viewable


class Difference(NamedTuple):
    """A cell with the value that each kernel leaves in it. A scalar's `cell` is `()`."""

    array: str
    cell: tuple[int, ...]
    first: float
    second: float

    def __str__(self) -> str:
        place = f"{self.array}[{', '.join(map(str, self.cell))}]" if self.cell else self.array
        return f"{place} is {self.first!r} after the first kernel, {self.second!r} after the second"


@dataclass(frozen=True)
class Verification(Viewable):
    """True when the kernels agree. `cells` counts the results that were compared."""

    status: OneOf["agree", "differ", "inconclusive"]
    compiled: bool
    cells: int = 0
    tolerance: float = 0.0
    difference: Difference | None = None
    reason: str = ""

    def __bool__(self) -> bool:
        return self.status == "agree"

    def __repr__(self) -> str:
        how = "compiled" if self.compiled else "interpreted"
        if self.status != "agree":
            return f"{self.status} ({how}): {self.difference or self.reason}"
        closeness = f"within {self.tolerance:.0e}" if self.tolerance else "exactly"
        return f"agree ({how}): {self.cells:,} written cells match {closeness}"
