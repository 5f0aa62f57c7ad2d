"""The footprint of a full tile as a formula in its sizes, and sizes that fit a cache.

`floor(index / T)` is not affine in `T`. But accesses that move alike with the tile's position
are shifted copies of each other, so every full tile touches as many of their cells as the one
at the origin does, and there `0 <= index < T` is affine. Groups that move differently may or
may not overlap, so their total is an upper bound.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from polyana.affine.expr import AffineExpr, Dim, Symbol
from polyana.affine.linear import Linear
from polyana.analysis.counts.amounts import labelled, no_bound
from polyana.analysis.counts.cells import hidden, rank_of
from polyana.analysis.counts.footprints import weight_of
from polyana.analysis.counts.operations import flops_in
from polyana.analysis.counts.tiles import accesses_in, nest_of
from polyana.analysis.model import AccessModel, Model, Stretch, covers
from polyana.analysis.regions import dim_form
from polyana.constraints.algebra import UnboundedError
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.region import Conjunction, bounds_in
from polyana.constraints.union import PointSet, union_of
from polyana.counting.forms import coefficient
from polyana.counting.points import count_total
from polyana.errors import InvalidArgumentError
from polyana.ir.expressions import Span
from polyana.passes.normalize import fresh_name


def full_tile_footprint(
    model: Model, sizes: Mapping[str, int | str], arrays: Sequence[str], kind: str, in_bytes: bool
) -> Any:
    """A size is a number or the name of a symbol, which is taken to be at least 1."""
    tile = _FullTile(model, sizes)
    parts = [
        (points, weight_of(model, array, in_bytes))
        for array in arrays
        for points in tile.groups(array, kind)
    ]
    return _total(tile, parts, "the footprint of this tile")


def full_tile_flops(model: Model, sizes: Mapping[str, int | str]) -> Any:
    """The flops of the statements inside all the tiled loops."""
    tile, parts = _FullTile(model, sizes), []
    for flop in flops_in(model, tile.nest[-1].statements):
        tile.exact &= flop.exact and len(flop.region) < 2
        parts += [(tile.points(*tile.instances(flop.depth, x)), 1) for x in flop.region]
    return _total(tile, parts, "the flops of this tile")


def _total(tile: _FullTile, parts: Sequence[tuple[PointSet, int]], what: str) -> Any:
    positive = tuple(size.shifted(-1) for size in tile.sizes.values() if size.terms)
    context = [forms + positive for forms in tile.model.context]
    try:
        return labelled(count_total(parts, tile.symbols, context), tile.exact)
    except UnboundedError:
        why = "a loop inside it has no bound in the parameters; tile that loop too"
        raise no_bound(what, why) from None


class _FullTile:
    """Sets here have a statement's indices, the offsets in the tile, and a cell as their dims."""

    def __init__(self, model: Model, sizes: Mapping[str, int | str]) -> None:
        self.model, self.nest = model, nest_of(model, list(sizes))
        named = [size for size in sizes.values() if isinstance(size, str)]
        self.symbols = tuple(dict.fromkeys([*model.parameters, *named]))
        self.sizes = {
            level: Linear.atom(Symbol(self.symbols.index(x)))
            if isinstance(x, str)
            else Linear((), x)
            for level, loop in enumerate(self.nest)
            if (x := sizes.get(loop.node.name)) is not None
        }
        self.placing: list[AffineExpr] = [*map(Dim, [*range(min(self.sizes)), *self.sizes])]
        self.exact = True

    def groups(self, array: str, kind: str) -> Iterator[PointSet]:
        """The cells of each group of accesses that move alike."""
        accesses = accesses_in(self.model, array, kind, self.nest[-1])
        dims = [f"cell{i}" for i in range(rank_of(self.model, array))]
        groups: dict[object, list[FlatAffineConstraints]] = {}
        demands = set()
        for access in accesses:
            self.exact &= access.exact
            for case in access.cases:
                demands.add(frozenset(filter(self.is_placed, case.where)))
                forms, width = self.instances(len(access.statement.loops), case.where)
                cell = case.cell[access.private_depth :]
                if (motion := self.motion(cell)) is None:
                    self.exact = False
                    yield self.one_cell_each(access, forms, width)
                    continue
                moved = tuple(x and (self.at(x[0], width), self.at(x[1], width)) for x in cell)
                forms += covers(moved, [dim_form(width + i) for i in range(len(dims))])
                groups.setdefault(motion, []).extend(hidden((forms,), width, dims, self.symbols))
        # If accesses run in different parts of the space, no tile need be full for all of them.
        self.exact &= len(groups) < 2 and len(demands) < 2
        yield from (union_of(pieces, dims, self.symbols) for pieces in groups.values())

    def is_placed(self, form: Linear) -> bool:
        """Whether it depends on where the tile is."""
        return any(part in self.placing for atom, _ in form.terms for part in atom.walk())

    def instances(self, depth: int, where: Conjunction) -> tuple[Conjunction, int]:
        """The forms on the offsets and the untiled indices, and the number of those dims."""
        placed = list(filter(self.is_placed, where))
        atoms = {atom for form in placed for atom, _ in form.terms}
        if all(atom in self.placing or atom.is_symbolic_or_constant for atom in atoms):
            forms = tuple(form for form in where if form not in placed)
        else:  # a stride, or an inner range that varies: take all that any tile may have
            forms, self.exact = where, False
        for offset, size in enumerate(self.sizes.values(), depth):
            forms += (dim_form(offset), size.minus(dim_form(offset)).shifted(-1))
        return forms, depth + len(self.sizes)

    def motion(self, cell: Sequence[Stretch]) -> tuple[tuple[int, ...], ...] | None:
        """How each subscript moves with the tile, or None if it does not move rigidly."""
        motion = []
        for interval in cell:
            if interval is None:
                return None
            first, last = (tuple(coefficient(end, x) for x in self.placing) for end in interval)
            others = (a for end in interval for a, _ in end.terms if a not in self.placing)
            if first != last or any(self.is_placed(Linear.atom(atom)) for atom in others):
                return None
            motion.append(first)
        return tuple(motion)

    def at(self, subscript: Linear, width: int) -> Linear:
        """The subscript in the tile at the origin."""
        origin = dict.fromkeys(self.placing, Linear())
        for offset, level in enumerate(self.sizes, width - len(self.sizes)):
            origin[Dim(level)] = dim_form(offset)
        return subscript.substituted(origin)

    def one_cell_each(self, access: AccessModel, forms: Conjunction, width: int) -> PointSet:
        """The instances in the tile, which are at least as many as the cells of one access."""
        if any(isinstance(subscript, Span) for subscript in access.ref.subscripts):
            raise no_bound("the footprint of this tile", f"any part of {access.array} may be used")
        return self.points(forms, width)

    def points(self, forms: Conjunction, width: int) -> PointSet:
        """What `instances` gave, without the dims that place the tile."""
        own = [i for i in range(width) if Dim(i) not in self.placing]
        for position, i in enumerate(own):
            gap = dim_form(width + position).minus(dim_form(i))
            forms += (gap, gap.times(-1))
        return hidden((forms,), width, [f"d{i}" for i in own], self.symbols)[0]


def fitting_sizes(
    model: Model, loops: Sequence[str], arrays: Sequence[str], cache_bytes: int, multiple: int
) -> dict[str, int]:
    """Equal sizes, as large as fit; then each loop, innermost first, takes what room is left."""
    import sympy

    names = {loop: fresh_name(f"T{i}", model.parameters) for i, loop in enumerate(loops)}
    footprint = full_tile_footprint(model, names, arrays, "all", True)
    symbols = {loop: sympy.Symbol(name, integer=True) for loop, name in names.items()}
    if unbound := sorted(map(str, footprint.free_symbols - set(symbols.values()))):
        raise InvalidArgumentError(
            f"the footprint of this tile depends on {', '.join(unbound)}; bind "
            f"{'them' if len(unbound) > 1 else 'it'} first, or tile the inner loops too"
        )
    nest = [loop.node.name for loop in nest_of(model, loops)]
    caps = {loop: _longest(model, nest, loop, cache_bytes, multiple) for loop in loops}

    @cache
    def needed(*sizes: int) -> int:
        return int(footprint.xreplace(dict(zip(symbols.values(), map(sympy.Integer, sizes)))))

    def grown(sizes: dict[str, int], growing: Sequence[str]) -> dict[str, int]:
        def trial(steps: int) -> dict[str, int]:
            return {**sizes, **{loop: min(steps * multiple, caps[loop]) for loop in growing}}

        most = max(caps[loop] for loop in growing) // multiple
        return trial(_last(lambda steps: needed(*trial(steps).values()) <= cache_bytes, most))

    sizes = dict.fromkeys(loops, multiple)
    if (least := needed(*sizes.values())) > cache_bytes:
        raise InvalidArgumentError(f"the smallest tile needs {least} bytes, over {cache_bytes}")
    sizes = grown(sizes, loops)
    for loop in reversed(nest):
        if loop in loops and footprint.has(symbols[loop]):
            sizes = grown(sizes, [loop])
    return sizes


def _longest(model: Model, nest: list[str], loop: str, otherwise: int, multiple: int) -> int:
    """The span of a loop's index, if that is bounded, rounded up to a multiple."""
    ends: list[int | None] = []
    for statement in nest_of(model, nest)[-1].statements:
        ends += bounds_in(statement.region, dim_form(nest.index(loop))) or ()
    known = [end for end in ends if end is not None]
    span = max(known) - min(known) + 1 if known and known == ends else otherwise
    return -(-span // multiple) * multiple


def _last(holds: Callable[[int], bool], most: int) -> int:
    """The greatest number from 1 to `most` for which a monotone test holds; it does for 1."""
    low, high = 1, most
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if holds(middle) else (low, middle - 1)
    return low
