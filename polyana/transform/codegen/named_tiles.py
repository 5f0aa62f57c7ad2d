"""Loops for tiles whose sizes are parameters.

isl generates and proves loops for an affine problem, in which each such tile is one more dim.

If a tile loop is as `tile` made it, the dim is its first value: `first <= value < first + T`.
Those tiles overlap, but each instance is in exactly one that starts at a multiple of `T`. So the
loop is made to step by `T` afterwards.

If a step has computed with tile indices, as a wavefront does, the dim is the index, and takes all
values between the least and the greatest. `T * index <= value < T * index + T` is added afterwards.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from polyana.affine.expr import Symbol
from polyana.affine.linear import Linear
from polyana.analysis.formulas import expr_of
from polyana.analysis.regions import dim_form, equal, points_of
from polyana.constraints.region import EVERYWHERE, bounds_in, intersect, where
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Op, Parameter, op, subexpressions
from polyana.ir.nodes import Body, If, Loop, Node, Statement, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_bodies, rewrite_values
from polyana.isl.ast import Term, extremes
from polyana.transform.codegen.proof import unit_of
from polyana.transform.codegen.units import Unit
from polyana.transform.forms import as_named_tile, dims_in, has_named_size, substituted
from polyana.transform.plan import Plan
from polyana.transform.rewriting import at_indices, from_term, tidy, tidy_bound


class _Tile(NamedTuple):
    """The tile's dim, the value that it cuts, and its size, as they stand at one marker."""

    dim: Expr
    value: Expr
    size: Parameter


class NamedTiles:
    """The affine problem for one nest: its `units`, over `parameters` that it may add to."""

    def __init__(self, plan: Plan, units: Mapping[int, Unit]) -> None:
        self.parameters = list(plan.model.parameters)
        self.ends: dict[Expr, Expr] = {}  # what each added parameter stands for
        self.tiles: dict[int, list[tuple[Linear, int]]] = {}
        self.units, self.by_first = units, all(_is_plain(plan, unit) for unit in units.values())
        if any(has_named_size(*unit.row.values) for unit in units.values()):
            self.by_first = self.by_first and _have_one_size(units)
            unfolded = {number: self.unfolded(number, unit) for number, unit in units.items()}
            self.units = {
                number: x._replace(domain=points_of(x.region, x.indices, self.parameters))
                for number, x in unfolded.items()
            }

    def unfolded(self, number: int, unit: Unit) -> Unit:
        tiles = self.tiles[number] = []
        region, frame, indices = unit.region, EVERYWHERE, unit.indices

        def dim_for(value: Linear, size: int) -> Linear:
            nonlocal region, frame, indices
            if (value, size) not in tiles:
                tiles.append((value, size))
                dim, indices = dim_form(len(indices)), (*indices, f"tile {len(tiles)}")
                if self.by_first:
                    last = dim.plus(Linear.atom(Symbol(size))).shifted(-1)
                    frame = intersect(frame, where(value.minus(dim), last.minus(value)))
                    least, _ = bounds_in(region, value) or (None, None)
                    region = intersect(region, frame)
                    if least is not None and least >= 0:  # which saves a max in every tile
                        region = intersect(region, where(dim))
                else:
                    values = points_of(
                        intersect(region, (equal(dim, value),)), indices, self.parameters
                    )
                    first, final = self.range_of(extremes([values], len(indices) - 1), size)
                    region = intersect(region, where(dim.minus(first), final.minus(dim)))
            return dim_form(unit.depth + tiles.index((value, size)))

        row = unit.row._replace(
            values=tuple(substituted(x, None, dim_for) for x in unit.row.values)
        )
        return unit._replace(row=row, indices=indices, region=region, frame=frame)

    def range_of(self, ends: tuple[Term, Term] | None, size: int) -> list[Linear]:
        """Forms for the indices of the first and the last tile, each a new parameter or 0."""
        if ends is None:
            raise UnsupportedError(f"what {self.parameters[size]} tiles has no affine bounds")
        forms = []
        for end in ends:
            value = tidy(from_term(end, {}, self.parameters), Scope((), self.parameters))
            value = rewrite_values(value, lambda x: self.ends.get(x, x))
            tile = op("floordiv", value, Parameter(self.parameters[size]))
            if value == Literal(0):
                forms.append(Linear())
                continue
            if tile not in self.ends.values():
                self.parameters.append(f"end {len(self.ends)}")
                self.ends[Parameter(self.parameters[-1])] = tile
            position = list(self.ends.values()).index(tile) - len(self.ends)
            forms.append(Linear.atom(Symbol(len(self.parameters) + position)))
        return forms

    def restored(self, body: Body) -> Body:
        """The loops for the real tiles, from those for the affine problem."""
        if not self.tiles:
            return body
        body = self.confined(body, Scope((), self.parameters), frozenset())
        return rewrite_values(body, lambda x: self.ends.get(x, x))

    def tiles_at(self, call: Statement, scope: Scope) -> list[_Tile]:
        unit = self.units[unit_of(call)]
        own, values = Scope(unit.indices, self.parameters), dict(zip(unit.indices, call.values))
        return [
            _Tile(
                dim,
                tidy(at_indices(expr_of(value, own), values), scope),
                Parameter(self.parameters[size]),
            )
            for dim, (value, size) in zip(call.values[unit.depth :], self.tiles[unit_of(call)])
        ]

    def confined(self, body: Body, scope: Scope, done: frozenset[object]) -> Body:
        """Make each instance run only in its own tile, by a loop's header or else by a test."""
        nodes: list[Node] = []
        for node in body:
            if isinstance(node, Statement):
                tests = [
                    self.test(x) for x in self.tiles_at(node, scope) if self.key(x) not in done
                ]
                nodes.append(If(reduce(partial(op, "and"), tests), (node,)) if tests else node)
            elif isinstance(node, Loop):
                inner, met = scope.inside(node.index), done
                for tile in self.common_tiles(node.body, inner):
                    header = (_stepped if self.by_first else _bounded)(node, tile, inner)
                    if header and self.key(tile) not in met:
                        node, met = header, met | {self.key(tile)}
                nodes.append(replace(node, body=self.confined(node.body, inner, met)))
            else:
                nodes.append(rewrite_bodies(node, lambda x: self.confined(x, scope, done)))
        return tuple(nodes)

    def key(self, tile: _Tile) -> object:
        return (tile.dim, tile.size) if self.by_first else tile

    def test(self, tile: _Tile) -> Expr:
        if self.by_first:
            return op("==", op("mod", tile.dim, tile.size), 0)
        return op("==", op("floordiv", tile.value, tile.size), tile.dim)

    def common_tiles(self, body: Body, scope: Scope) -> list[_Tile]:
        """The tiles that every marker in the body is in."""
        inner = [node.index for node in nodes_in(body) if isinstance(node, Loop)]
        calls = [node for node in nodes_in(body) if isinstance(node, Statement)]
        scope = Scope(tuple(dict.fromkeys((*scope.indices, *inner))), scope.parameters)
        first, *rest = [self.tiles_at(call, scope) for call in calls] or [[]]
        return [x for x in first if all(self.key(x) in map(self.key, tiles) for tiles in rest)]


def _is_plain(plan: Plan, unit: Unit) -> bool:
    for name, value in zip(unit.row.loops, unit.row.values):
        tile = as_named_tile(value)
        if has_named_size(tile[0] if tile else value) or (tile and plan.axes[name].unroll > 1):
            return False
    return True


def _have_one_size(units: Mapping[int, Unit]) -> bool:
    """Whether the units that share a loop all have the same named size in it, or none."""
    sizes: dict[str, int | None] = {}
    for unit in units.values():
        for name, tile in zip(unit.row.loops, map(as_named_tile, unit.row.values)):
            size = tile[1] if tile else None
            if sizes.setdefault(name, size) != size:
                return False
    return True


def _stepped(loop: Loop, tile: _Tile, scope: Scope) -> Loop | None:
    """The loop over those of its values that are multiples of the size."""
    if tile.dim != Index(loop.index) or abs(loop.step) > 1 or loop.scale:
        return None
    # Rounding up adds `T - 1`, which mostly cancels what isl has subtracted.
    start = op("-", op("+", loop.start, tile.size), 1) if loop.step > 0 else loop.start
    lowest = tidy_bound(op("-", tile.size, 1), scope)  # it is in the tile that 0 is in
    start = tidy_bound(start, scope)
    if isinstance(start, Op) and start.name == "max":
        parts = [Literal(0) if x == lowest else x for x in start.operands]
        if any(isinstance(x, Literal) and x.value > 0 for x in parts):
            parts = [x for x in parts if x != Literal(0)]
        start = Op("max", tuple(parts)) if parts[1:] else parts[0]
    start = Literal(0) if start == lowest else start
    if start != Literal(0):
        start = op("*", op("floordiv", start, tile.size), tile.size)
    return replace(loop, start=start, scale=tile.size)


def _bounded(loop: Loop, tile: _Tile, scope: Scope) -> Loop | None:
    """The loop over those of its values that are in the tile."""
    level = len(scope.indices) - 1
    if abs(loop.step) > 1 or not _is_known(scope, tile.dim, tile.value):
        return None
    value, index = scope.form(tile.value), scope.form(tile.dim)
    if value is None or index is None:
        return None
    rest = value.minus(dim_form(level))
    if level in dims_in([rest, index]):
        return None
    first: Expr = op("*", tile.size, tile.dim)
    if rest != Linear():
        first = op("-", first, expr_of(rest, scope))
    beyond: Expr = op("+", first, tile.size)
    if loop.step > 0:
        return replace(
            loop, start=_with("max", loop.start, first), stop=_with("min", loop.stop, beyond)
        )
    start, stop = op("-", beyond, 1), op("-", first, 1)
    return replace(loop, start=_with("min", loop.start, start), stop=_with("max", loop.stop, stop))


def _is_known(scope: Scope, *exprs: Expr) -> bool:
    return all(x.name in scope.indices for x in subexpressions(*exprs) if isinstance(x, Index))


def _with(name: str, bound: Expr, other: Expr) -> Op:
    parts: Sequence[Expr] = (
        bound.operands if isinstance(bound, Op) and bound.name == name else [bound]
    )
    return Op(name, (*parts, other))
