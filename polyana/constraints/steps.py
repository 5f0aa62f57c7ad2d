"""The work that one question may take."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.budget import current_limits, limit_error


class Steps:
    """A countdown from the limit `solver_steps`. A step is arithmetic on one short row."""

    def __init__(self, share: float = 1) -> None:
        self._left = current_limits().solver_steps * share

    def spend(self, num_rows: int, like: Sequence[int]) -> None:
        """Pay for rows `like` this one: long rows and long numbers take more time."""
        size = 1 + max(max(like), -min(like)).bit_length() // 192
        self._left -= num_rows * (1 + len(like) * size * size // 12)
        if self._left < 0:
            raise limit_error("solver_steps", "the work that this constraint system needs")
