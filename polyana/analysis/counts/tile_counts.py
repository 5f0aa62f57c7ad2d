"""The number of cells of a tile, with the formula for a full tile first.

A tile has walls: pairs of opposite bounds a constant apart. Any other bound on the indices that
the walls confine is an edge of the domain, and may cut the tile. Where no edge does, the edges
can be left out, and the count is quick and short. The tiles that are cut can have hundreds of
shapes, so their closed form is written only if that takes little work.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from polyana.affine.expr import AffineExpr, Dim, FloorDiv
from polyana.affine.linear import Linear, conjoin
from polyana.analysis.counts.cells import Cells, cell_forms, hidden, rank_of, size_of
from polyana.analysis.model import AccessModel, AccessPiece
from polyana.budget import current_limits, limits
from polyana.constraints.conjunction import irredundant
from polyana.constraints.region import Conjunction, Region, has_points, intersect, where
from polyana.constraints.union import PointSet, union_of
from polyana.counting.forms import coefficient, slabs
from polyana.counting.points import count_points
from polyana.errors import LimitError

# What the closed form for cut tiles may take: a few tenths of a second, and a screen.
_EFFORT = {"counting_steps": 200, "isl_operations": 100_000}
_MOST_CASES = 32

_Domain = tuple[Conjunction, int]
"""Where an access is made, and the number of loops around it."""


def tile_count(cells: Cells) -> Any:
    """The number of cells, for every tile or iteration that exists. See `size_of`."""
    import sympy

    from polyana.counting.formula import Writer

    window = cells.window
    domains = dict.fromkeys(_domain(x, case) for x in cells.accesses for case in x.cases)
    tiles = {(forms, depth): _Tile(forms + window.forms, depth) for forms, depth in domains}
    if not cells.exact or not any(any(tile.widths.values()) for tile in tiles.values()):
        return size_of(cells)
    if (found := _full_tile(cells, tiles)) is None:
        return _any_tile(cells)
    condition, points = found
    full = count_points(points, intersect(window.context, (condition,)))
    if not (condition := irredundant(condition, window.context)):
        return full
    every = _any_tile(cells)
    cases = list(every.args) if isinstance(every, sympy.Piecewise) else [(every, sympy.true)]
    first = full, Writer(window.symbols).condition([condition])
    rest = [case for case in cases if tuple(case) != first]
    return full if every == full else sympy.Piecewise(first, *rest, evaluate=False)


def _domain(access: AccessModel, case: AccessPiece) -> _Domain:
    return case.where, len(access.statement.loops)


def _any_tile(cells: Cells) -> Any:
    import sympy

    from polyana.counting.deferred import deferred_count

    allowed = current_limits()._asdict()
    with suppress(LimitError), limits(**{x: min(n, allowed[x]) for x, n in _EFFORT.items()}):
        formula = size_of(cells)
        if sum(len(part.args) for part in formula.atoms(sympy.Piecewise)) <= _MOST_CASES:
            return formula
    return deferred_count(cells.points)


def _full_tile(cells: Cells, tiles: Mapping[_Domain, _Tile]) -> tuple[Conjunction, PointSet] | None:
    """A condition on the symbols under which a tile is full, and its cells; None if none can be."""
    model, window = cells.model, cells.window
    condition: Conjunction = ()
    instances: dict[_Domain, Region] = {}
    for domain, tile in tiles.items():
        for more, instances[domain] in tile.options():
            if has_points(intersect(window.context, both := where(*condition, *more))):
                condition = both[0]
                break
        else:
            return None
    dims, pieces = [f"cell{i}" for i in range(rank_of(model, cells.array))], []
    for access in cells.accesses:
        for case in access.cases:
            domain, cell = _domain(access, case), cell_forms(model, access, case._replace(where=()))
            region = tuple(forms + cell for forms in instances[domain])
            pieces += hidden(region, domain[1], dims, window.symbols)
    points = union_of(list(dict.fromkeys(pieces)), dims, window.symbols)
    return (condition, points) if pieces else None


class _Tile:
    """The forms on a statement's indices, sorted into walls, edges and the rest."""

    def __init__(self, forms: Conjunction, depth: int) -> None:
        self.forms = conjoin((), *forms) or forms
        self.widths: dict[AffineExpr, int] = {}
        self.pivots: list[tuple[AffineExpr, Linear]] = []
        # The distance from each wall is a new dim, which takes the place of one index.
        for wall, width in sorted(slabs(conjoin((), *forms) or ()), key=lambda slab: slab[1]):
            indices = self.indices_in(self.by_distances(wall))
            if indices and not any(isinstance(x, FloorDiv) for x in indices):
                distance = Dim(depth + len(self.widths))
                self.pivots.append(
                    (indices[-1], self.by_distances(wall.minus(Linear.atom(distance))))
                )
                self.widths[distance] = width

    def indices_in(self, form: Linear) -> list[AffineExpr]:
        """Its indices, and floors of indices, which count as further ones."""
        return [x for x, _ in form.terms if not (x.is_symbolic_or_constant or x in self.widths)]

    def by_distances(self, form: Linear) -> Linear:
        """A positive multiple of the form, with distances from walls in place of indices."""
        for index, equality in self.pivots:
            if c := coefficient(form, index):
                pivot = coefficient(equality, index)
                form = form.times(abs(pivot)).plus(equality, -c if pivot > 0 else c)
        return form

    def all_over(self, edge: Linear) -> Linear:
        """A form in the symbols that is `>= 0` only if `edge` is so at every point of the tile."""
        form = self.by_distances(edge)
        least = sum(min(0, c) * self.widths.get(atom, 0) for atom, c in form.terms)
        return Linear(
            tuple(x for x in form.terms if x[0] not in self.widths), form.constant + least
        )

    def is_edge(self, form: Linear) -> bool:
        """A bound with no symbol left is the same in every tile, like a side of a diamond."""
        form = self.by_distances(form)
        return not self.indices_in(form) and any(x not in self.widths for x, _ in form.terms)

    def options(self) -> Iterator[tuple[Conjunction, Region]]:
        """Conditions, each with the instances under it: first the whole tile, and then none.

        A statement for the boundary of a grid cannot fill a tile, and only misses a full one.
        """
        edges = list(filter(self.is_edge, self.forms))
        yield tuple(map(self.all_over, edges)), (tuple(x for x in self.forms if x not in edges),)
        for edge in edges:
            yield (self.all_over(edge.negated()),), ()
