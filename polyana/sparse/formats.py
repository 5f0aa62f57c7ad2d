"""How a tensor is stored: a level for each dimension, in some order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from polyana.arguments import integer, listed
from polyana.errors import InvalidArgumentError, UnknownNameError

DENSE, COMPRESSED, SINGLETON = KINDS = ("dense", "compressed", "singleton")
NAMES = ("dense", "csr", "csc", "dcsr", "dcsc", "coo", "csf")


@dataclass(frozen=True, init=False, repr=False)
class Format:
    """Level `k`, from the outside in, has the kind `levels[k]` and stores dimension `order[k]`.

    A dense level has every coordinate. A compressed one lists those that are present under each
    position of its parent. A singleton one has one for each, so its parent's may repeat.

    >>> Format(["dense", "compressed"], order=[1, 0])
    csc
    """

    levels: tuple[str, ...]
    order: tuple[int, ...]

    def __init__(self, levels: Sequence[str], order: Sequence[int] | None = None) -> None:
        levels = tuple(listed(levels, "levels"))
        for above, kind in pairwise((DENSE, *levels)):
            if kind not in KINDS:
                raise UnknownNameError("kind of level", kind, KINDS)
            if (above, kind) == (DENSE, SINGLETON):
                raise InvalidArgumentError("a singleton level must follow a level that is sparse")
        natural = list(range(len(levels)))
        given = natural if order is None else listed(order, "an order")
        dimensions = [integer(dimension, "a dimension") for dimension in given]
        if sorted(dimensions) != natural:
            raise InvalidArgumentError(f"the order {dimensions} is not a permutation of {natural}")
        vars(self).update(levels=levels, order=tuple(dimensions))

    @property
    def is_dense(self) -> bool:
        return COMPRESSED not in self.levels

    def __repr__(self) -> str:
        rank = len(self.levels)
        names = [name for name in NAMES if _named(name, rank) == self]
        return names[0] if names else f"Format({list(self.levels)}, order={list(self.order)})"


def _named(name: str, rank: int) -> Format | None:
    if name == "dense":
        return Format([DENSE] * rank)
    if name in ("coo", "csf") and rank:
        return Format([COMPRESSED] + [SINGLETON if name == "coo" else COMPRESSED] * (rank - 1))
    levels = [COMPRESSED if name.startswith("d") else DENSE, COMPRESSED]
    return Format(levels, (1, 0) if name.endswith("c") else (0, 1)) if rank == 2 else None


def format_of(wish: Format | str | Sequence[str], tensor: str, rank: int) -> Format:
    """A format from its name, its levels or itself."""
    if isinstance(wish, str):
        if wish.lower() not in NAMES:
            raise UnknownNameError("format", wish, NAMES)
        found = _named(wish.lower(), rank)
    else:
        found = wish if isinstance(wish, Format) else Format(wish)
    if found is None or len(found.levels) != rank:
        raise InvalidArgumentError(f"{tensor} has rank {rank}, so its format cannot be {wish!r}")
    return found


def repeats(layout: Format, level: int) -> bool:
    """Whether a coordinate of this level may stand at several positions in a row."""
    return layout.levels[level + 1 : level + 2] == (SINGLETON,)


def groups(layout: Format) -> list[range]:
    """Each compressed level with the singletons after it, which share its positions."""
    found: list[range] = []
    for level, kind in enumerate(layout.levels):
        if kind != DENSE:
            first = found.pop().start if kind == SINGLETON else level
            found.append(range(first, level + 1))
    return found
