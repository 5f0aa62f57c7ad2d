"""The work that one count may take."""

from __future__ import annotations

from polyana.budget import current_limits, limit_error


class Work:
    """A countdown from the limit `counting_steps`."""

    def __init__(self) -> None:
        self._left = current_limits().counting_steps

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise limit_error("counting_steps", "the work that this count needs")
