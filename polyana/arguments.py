"""Checks of what users pass. Each returns the value in its plain form, or says what is wrong.

`what` names the argument in the message, as in "a tile size".
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeVar

from polyana.errors import InvalidArgumentError

T = TypeVar("T")


def integer(value: Any, what: str = "a value") -> int:
    """`value` as a Python integer, so that NumPy's cannot overflow later."""
    try:
        return int(operator.index(value))
    except TypeError:
        raise InvalidArgumentError(f"{what} must be an integer, not {value!r}") from None


def positive(value: Any, what: str) -> int:
    if (number := integer(value, what)) < 1:
        raise InvalidArgumentError(f"{what} must be positive, not {number}")
    return number


def natural(value: int, what: str) -> int:
    value = integer(value, what)
    if value < 0:
        raise InvalidArgumentError(f"{what} cannot be negative: {value}")
    return value


def position_in(items: Sequence[object], position: int, what: str) -> int:
    position = integer(position, "a position")
    if not 0 <= position < len(items):
        raise InvalidArgumentError(f"there is no {what} {position}; there are {len(items)}")
    return position


def duration(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InvalidArgumentError(f"{what} must be a number above 0, not {value!r}")
    return float(value)


def listed(items: Iterable[T], what: str) -> tuple[T, ...]:
    """`items` as a tuple. Text is refused, because it would fall apart into characters."""
    if isinstance(items, str) or not isinstance(items, Iterable) or not getattr(items, "ndim", 1):
        raise InvalidArgumentError(f"{what} must be a list, not {items!r}")
    return tuple(items)


def in_order(items: Iterable[T], what: str) -> tuple[T, ...]:
    """`listed`, where position has a meaning: a dict would give its keys, and a set any order."""
    if isinstance(items, Mapping | set | frozenset):
        raise InvalidArgumentError(f"{what} must be a list, not {items!r}")
    return listed(items, what)
