"""The sizes of caches: as users give them, or as this machine has them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from polyana.arguments import listed, positive
from polyana.errors import InvalidArgumentError

_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}
_DESCRIPTIONS = Path("/sys/devices/system/cpu/cpu0/cache")


class MissingSizeError(InvalidArgumentError):
    """Misses are counted at given sizes, and `names` have none. The shapes of `ranks` give them."""

    def __init__(self, kernel: str, names: list[str], ranks: Mapping[str, int] = {}) -> None:
        shapes = [f"{name}={(1000,) * rank}" for name, rank in ranks.items()]
        self.names, example = names, ", ".join(shapes or [f"{name}=1000" for name in names])
        super().__init__(f"{kernel} needs its sizes; pass {example} or the like")


class Cache(NamedTuple):
    """`size` is in bytes. With no `ways` it is fully associative."""

    size: int
    ways: int | None = None
    of_this_machine: bool = False

    def __str__(self) -> str:
        ways = f", {self.ways}-way" if self.ways else ""
        return size_text(self.size) + ways + " (this machine's)" * self.of_this_machine


def size_text(size: int) -> str:
    unit = max((x for x in _UNITS if size % _UNITS[x] == 0), key=_UNITS.__getitem__)
    return f"{size // _UNITS[unit]} {unit and f'{unit}i'}B"


def size_of(size: Any) -> int:
    """A number of bytes, or text such as "32K" or "1 MiB"."""
    if isinstance(size, str):
        match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([KMG]?)I?B?\s*", size.upper())
        if not match or (float(match[1]) * _UNITS[match[2]]) % 1:
            raise InvalidArgumentError(f"{size!r} is not a cache size; write 32768, 32K or 1M")
        size = int(float(match[1]) * _UNITS[match[2]])
    return positive(size, "the size of a cache")


def cache_of(given: Any, line_bytes: int) -> Cache:
    """From a size, or from a size and a number of ways."""
    size, ways, *rest = (
        (*given, None) if isinstance(given, tuple | list) and given else (given, None)
    )
    if rest[1:] and not isinstance(given, Cache):
        raise InvalidArgumentError(f"a cache is a size, or a size and its ways, not {given!r}")
    ways = None if ways is None else positive(ways, "the number of ways")
    cache = given if isinstance(given, Cache) else Cache(size_of(size), ways)
    if cache.size % (unit := positive(line_bytes, "line_bytes") * (cache.ways or 1)):
        parts = f"sets of {cache.ways} lines" if cache.ways else "lines"
        raise InvalidArgumentError(
            f"a cache of {cache.size} bytes does not hold whole {parts}; pass a multiple of {unit}"
        )
    return cache


def caches_of(given: Any, line_bytes: int) -> list[Cache]:
    """From a list, from text such as "32K,1M", from one size, or else from this machine."""
    if not isinstance(given, tuple | list | None):
        given = given.split(",") if isinstance(given, str) else [given]
    levels = machine_caches() if given is None else listed(given, "the caches")
    if not levels:
        whose = "this machine does not describe its caches; " * (given is None)
        raise InvalidArgumentError(f"{whose}pass at least one size, such as 32768")
    return [cache_of(level, line_bytes) for level in levels]


def machine_caches() -> list[Cache]:
    """The caches that hold data, from the first level, as Linux describes them."""

    def field(folder: Path, name: str) -> str:
        return (folder / name).read_text().strip()

    folders = sorted(path.parent for path in _DESCRIPTIONS.glob("index*/size"))
    return [
        Cache(size_of(field(x, "size")), int(field(x, "ways_of_associativity")) or None, True)
        for x in folders
        if field(x, "type") != "Instruction"
    ]
