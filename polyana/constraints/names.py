"""The names of dims and symbols. Unnamed ones are `d0`, `d1`, ... and `s0`, `s1`, ..."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count, islice

from polyana.arguments import in_order, integer, listed, natural
from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError, UnknownNameError

Names = tuple[str, ...]
Values = Sequence[int] | Mapping[str, int]


@lru_cache(maxsize=64)
def numbered(kind: str, size: int) -> Names:
    """The default names for `kind`, which is "dim" or "symbol"."""
    return tuple(f"{kind[0]}{position}" for position in range(size))


def column_count(value: int, what: str) -> int:
    value = natural(value, what)
    check_limit("solver_steps", value, what)
    return value


def checked(kind: str, names: Iterable[str], size: int | None = None) -> Names:
    """The given names, or the default ones if none is given.

    Dims may share a name, as the source and target of a relation do. Symbols match by name.
    """
    names = listed(names, f"{kind}_names")
    if size is not None and len(names) != size:
        if names:
            raise InvalidArgumentError(f"{size} {kind}s need {size} names, not {len(names)}")
        return numbered(kind, size)
    for name in names:
        if not (name and isinstance(name, str)):
            raise InvalidArgumentError(f"a {kind}'s name must be text, not {name!r}")
    if kind == "symbol" and len(set(names)) < len(names):
        raise InvalidArgumentError(f"symbols need distinct names, not {', '.join(names)}")
    return names


def are_numbered(kind: str, names: Names) -> bool:
    return names == numbered(kind, len(names))


def spliced(kind: str, names: Names, start: int, stop: int, added: int | Names = 0) -> Names:
    """`names` with a slice replaced by new names, or by a number of unnamed entries."""
    if isinstance(added, int):
        if are_numbered(kind, names):
            return numbered(kind, len(names) - len(names[start:stop]) + added)
        unused = (name for i in count(start) if (name := f"{kind[0]}{i}") not in names)
        added = tuple(islice(unused, added))
    return (*names[:start], *added, *names[stop:])


def extended(
    kind: str, names: Names, added: int | Sequence[str], position: int | None
) -> tuple[Names, int]:
    """`names` with new ones, given by number or by name, and the position of the first."""
    at = len(names) if position is None else position_of(kind, position, names, len(names) + 1)
    if isinstance(added, Iterable):
        return spliced(kind, names, at, at, checked(kind, added)), at
    return spliced(kind, names, at, at, column_count(added, "the count")), at


def merged_symbols(mine: Names, theirs: Names) -> tuple[Names, list[int]]:
    """The symbols of two values together, `mine` first, and where each of `theirs` is.

    They match by name when both values name them, and otherwise by position.
    """
    if are_numbered("symbol", theirs):
        extra = max(0, len(theirs) - len(mine))
        return spliced("symbol", mine, len(mine), len(mine), extra), list(range(len(theirs)))
    if are_numbered("symbol", mine):
        return merged_symbols(theirs, mine)[0], list(range(len(theirs)))
    names = tuple(dict.fromkeys(mine + theirs))
    return names, [names.index(name) for name in theirs]


def position_of(what: str, wanted: int | str, names: Names, size: int | None = None) -> int:
    """The position of one of `size` things, given as a number or as one of `names`."""
    if isinstance(wanted, str):
        if wanted not in names:
            raise UnknownNameError(what, wanted, names)
        if names.count(wanted) > 1:
            raise InvalidArgumentError(f"more than one {what} is named {wanted!r}; give a position")
        return names.index(wanted)
    position, size = integer(wanted, "a position"), len(names) if size is None else size
    if not 0 <= position < size:
        raise InvalidArgumentError(f"there is no {what} {position}; there are {size}")
    return position


def span_of(what: str, first: int | str, length: int, names: Names, size: int) -> range:
    """`length` positions from `first`, among `size` things."""
    length = integer(length, "a count")
    start = position_of(what, first, names, size + (length == 0))
    if not 0 <= length <= size - start:
        raise InvalidArgumentError(f"cannot take {length} {what}s from {start}; there are {size}")
    return range(start, start + length)


def values_of(kind: str, given: Values, names: Names) -> list[int]:
    """An integer for each of `names`, from a list or from a mapping by name."""
    if type(given) is tuple and len(given) == len(names) and all(type(x) is int for x in given):
        return list(given)
    if isinstance(given, Mapping):
        by_position = {position_of(kind, name, names): value for name, value in given.items()}
        given = [by_position[position] for position in sorted(by_position)]
    values = [integer(value, f"a {kind}") for value in in_order(given, f"{kind}s")]
    if len(values) != len(names):
        wanted = f"a value for each {kind} ({', '.join(names)})" if names else f"no {kind}s"
        raise InvalidArgumentError(f"expected {wanted}, but got {len(values)}")
    return values
