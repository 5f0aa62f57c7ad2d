"""What can go wrong once a kernel starts."""

from __future__ import annotations

from polyana.errors import Location, PolyanaError


class RunError(PolyanaError):
    """A fault in a running kernel, such as a division of integers by zero."""

    def __init__(self, problem: str, location: Location | None = None) -> None:
        self.problem, self.location = problem, location or Location()
        super().__init__(f"{self.location}: {problem}" if any(self.location) else problem)


class SubscriptError(RunError):
    """The subscript of `array` along `axis` was `position`, which is not below `extent`."""

    def __init__(
        self, array: str, axis: int, position: int, extent: int, location: Location
    ) -> None:
        self.array, self.axis, self.position, self.extent = array, axis, position, extent
        problem = f"the subscript {position} is out of range for axis {axis} of {array}"
        super().__init__(f"{problem}, whose size is {extent}", location)


class CompilerError(PolyanaError):
    """The C compiler is missing, or refused the code."""
