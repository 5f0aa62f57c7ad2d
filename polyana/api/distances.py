"""A dependence as the loops of a schedule see it."""

from __future__ import annotations

from dataclasses import dataclass

from polyana.analysis.describe import distance_text
from polyana.api.accesses import Access
from polyana.isl.dependence import Distance


@dataclass(frozen=True, repr=False)
class ScheduledDependence:
    """The pairs of a dependence that one loop of a schedule carries. See `Schedule.dependences`.

    The members mean what they do on a `Dependence`, for the schedule's `loops` around both ends.
    `source` is the end that runs first in the kernel; unless `forward`, it would now run second.
    """

    source: Access
    sink: Access
    kind: str
    loops: tuple[str, ...]
    depth: int | None
    distance: Distance
    direction: tuple[str, ...]
    forward: bool
    exact: bool

    @property
    def array(self) -> str:
        """The name of the array that both ends touch."""
        return self.source.array

    def __repr__(self) -> str:
        source, sink = (f"{x.statement} {x.text}" for x in (self.source, self.sink))
        words = f"{'' if self.exact else 'possible '}{self.kind} {source} -> {sink}"
        if self.loops:
            words += f", distance {distance_text(self.distance)} in ({', '.join(self.loops)})"
        return f"<{words}{'' if self.forward else ', backwards'}>"
