"""Cross-checks of what one iteration or one tile touches, against complete traces."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

from polyana.analysis.counts.footprints import cell_bytes
from polyana.checking.evaluation import Point, count_case
from polyana.checking.report import ENUMERATION, Comparison, Outcome, Outcomes, compare
from polyana.checking.runs import Runs
from polyana.checking.trace import Trace
from polyana.errors import InvalidArgumentError

_TILE = 2  # small enough for the traced sizes to have full tiles and partial ones


@dataclass
class _Tile:
    iterations: set[Point] = field(default_factory=set)
    cells: dict[str, set[Point]] = field(default_factory=lambda: defaultdict(set))


def check_regions(runs: Runs) -> Iterator[Comparison]:
    """One iteration of each loop, and a tile of each innermost loop with the loop around it."""
    kernel = runs.kernel
    nests = {
        tuple(loop.name for loop in statement.loops[:depth]): None
        for statement in kernel.statements
        for depth in range(1, len(statement.loops) + 1)
    }
    enclosing = {nest[:-1] for nest in nests}
    for nest in nests:
        yield compare(f"region of {nest[-1]}", ENUMERATION, _regions(runs, nest, {nest[-1]: 1}))
        if nest not in enclosing:
            sizes = dict.fromkeys(nest[-2:], _TILE)
            loops = ", ".join(sizes)
            yield compare(f"tile_region of {loops}", ENUMERATION, _regions(runs, nest, sizes))
            yield compare(f"tile_footprint of {loops}", ENUMERATION, _full_tiles(runs, nest, sizes))
            yield compare(f"tile_sizes of {loops}", ENUMERATION, _fitting(runs, nest, sizes))


def _traced(
    runs: Runs, nest: tuple[str, ...], sizes: Mapping[str, int]
) -> dict[str, list[tuple[Trace, dict[Point, _Tile]]]]:
    """By array, the runs that touch it, each with its tiles by outer indices and tile numbers."""
    found = defaultdict(list)
    for run in runs.complete():
        tiles: dict[Point, _Tile] = defaultdict(_Tile)
        for touch, inside in zip(run.touches, run.iterations):
            if nest[-1] in inside:
                tile = tiles[tuple(inside[loop] // sizes.get(loop, 1) for loop in nest)]
                tile.iterations.add(tuple(inside[loop] for loop in sizes))
                tile.cells[touch.cell.array].add(touch.cell.subscripts)
        for array in sorted({array for tile in tiles.values() for array in tile.cells}):
            if array in runs.arrays and runs.can_judge(run, array):
                found[array].append((run, tiles))
    return found


def _regions(runs: Runs, nest: tuple[str, ...], sizes: Mapping[str, int]) -> Outcomes:
    for array, traced in _traced(runs, nest, sizes).items():
        region = runs.kernel.tile_region(sizes, array)
        count, shape, names = region.count, region.buffer_shape, region.cells.symbol_names
        for run, tiles in traced:
            for place in runs.sampled(list(tiles), 8):
                at = dict(zip(names, (*run.sizes.values(), *place)))
                cells = tiles[place].cells[array]
                yield count_case(at, count, len(cells), f" cells of {array}")
                for cell in runs.sampled(sorted(cells), 2):
                    if len(cell) == len(shape):  # they differ if a linearised subscript was split
                        held = region.cells.contains(cell, list(at.values()))
                        yield Outcome(at, f"no {array}{list(cell)}", "that cell", held)
            yield from _buffer(run, array, shape, [tile.cells[array] for tile in tiles.values()])


def _buffer(run: Trace, array: str, shape: tuple[Any, ...], tiles: list[set[Point]]) -> Outcomes:
    spreads = [[max(x) - min(x) + 1 for x in zip(*cells)] for cells in tiles if cells]
    if len(spreads[0]) == len(shape):
        for dim, (extent, widest) in enumerate(zip(shape, map(max, zip(*spreads)))):
            yield count_case(run.sizes, extent, widest, f" positions in dimension {dim} of {array}")


def _full_tiles(runs: Runs, nest: tuple[str, ...], sizes: Mapping[str, int]) -> Outcomes:
    for array, traced in _traced(runs, nest, sizes).items():
        formula = runs.kernel.tile_footprint(sizes, array)
        for run, tiles in traced:
            full = (tile for tile in tiles.values() if len(tile.iterations) == prod(sizes.values()))
            for cells in {len(tile.cells[array]) for tile in full}:
                yield count_case(run.sizes, formula, cells, f" cells of {array}")


def _fitting(runs: Runs, nest: tuple[str, ...], small: Mapping[str, int]) -> Outcomes:
    """For caches that just hold a traced tile: our sizes fit, and no loop could take one more."""
    from polyana.counting.labels import Label

    def traced_bytes(sizes: Mapping[str, int]) -> list[tuple[int, dict[str, int]]]:
        """Those of each full tile, with the parameters of its run."""
        totals: dict[tuple[int, Point], int] = defaultdict(int)
        for array, traced in _traced(runs, nest, sizes).items():
            for run, tiles in traced:
                for place, tile in tiles.items():
                    if len(tile.iterations) == prod(sizes.values()):
                        size = len(tile.cells[array]) * cell_bytes(runs.model, array)
                        totals[id(run), place] += size
        parameters = {id(run): run.sizes for run in runs.traces}
        return [(total, parameters[run]) for (run, _), total in totals.items()]

    for tile in (dict.fromkeys(small, 1), small):
        if not (room := max((total for total, _ in traced_bytes(tile)), default=0)):
            continue
        try:
            sizes = runs.kernel.tile_sizes(list(small), room)
        except InvalidArgumentError:  # a bound on the footprint may be more than any tile needs
            continue
        claim, used = f"{sizes} for {room} bytes", traced_bytes(sizes)
        yield from (Outcome(at, claim, f"a tile of {n} bytes", n <= room) for n, at in used)
        for loop in sizes:
            larger = {**sizes, loop: sizes[loop] + 1}
            ours, more = (runs.kernel.tile_footprint(x) for x in (sizes, larger))
            # A loop that adds no cells keeps the size that all have in common.
            if not isinstance(more, Label) and more != ours and (found := traced_bytes(larger)):
                total, at = max(found, key=lambda each: each[0])
                yield Outcome(at, claim, f"{larger} in {total} bytes", total > room)
