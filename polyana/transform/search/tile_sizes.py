"""Tile sizes with the fewest predicted misses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

Sizes = dict[str, int]
_WORTHWHILE = 0.97  # a smaller gain is within the error of the prediction


def fewest_misses(start: Mapping[str, int], multiple: int, misses: Callable[[Sizes], int]) -> Sizes:
    """Rescale one size at a time, or trade one against another, for as long as that helps."""

    @cache
    def cost(*sizes: int) -> int:
        return misses(dict(zip(start, sizes)))

    def scaled(size: int, factor: float) -> int:
        return max(1, round(size * factor / multiple)) * multiple

    best, count = tuple(start.values()), len(start)
    moves = [dict.fromkeys(range(count), factor) for factor in (0.8, 0.5)]
    moves += [{k: factor} for k in range(count) for factor in (2, 0.5)]
    moves += [{a: 1.5, b: 0.5} for a in range(count) for b in range(count) if a != b]
    while True:
        trials = [tuple(scaled(x, move.get(k, 1)) for k, x in enumerate(best)) for move in moves]
        better = min(trials, key=lambda sizes: cost(*sizes))
        if cost(*better) >= _WORTHWHILE * cost(*best):
            return dict(zip(start, best))
        best = better
