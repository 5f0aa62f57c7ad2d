"""What lets a constant expression stand where its integer would."""

from __future__ import annotations

from typing import Any


class IntegerLike:
    """Compares, hashes and converts as `value` does.

    The comparisons go through `value`, so Python asks a second such object in its turn.
    """

    __slots__ = ()
    value: int

    def __index__(self) -> int:
        return self.value

    __int__ = __index__

    def __bool__(self) -> bool:
        return self.value != 0

    def __hash__(self) -> int:
        return hash(self.value)

    def __eq__(self, other: object) -> bool:
        return self.value == other

    def __lt__(self, other: Any) -> Any:
        return self.value < other

    def __le__(self, other: Any) -> Any:
        return self.value <= other

    def __gt__(self, other: Any) -> Any:
        return self.value > other

    def __ge__(self, other: Any) -> Any:
        return self.value >= other
