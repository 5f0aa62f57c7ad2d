"""Where the variables that a loop had afresh in each iteration live in the generated code.

Such a variable is one cell for each iteration of the loops around its declaration. It stays
private to the innermost new loop whose iterations keep its uses together. Where one of those
iterations holds several of the old ones, it gets a dim for each old index that varies there.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, zip_longest
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.analysis.formulas import expr_of
from polyana.analysis.model import LoopModel
from polyana.analysis.regions import dim_form
from polyana.constraints.region import Region, has_points, intersect
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Op, Parameter, op, subexpressions
from polyana.ir.nodes import Array, Loop
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import walk
from polyana.isl.schedule_pairs import Timed, spreads
from polyana.passes.inference import is_typed
from polyana.transform.codegen.contraction import folds, home_depth
from polyana.transform.codegen.units import Unit
from polyana.transform.forms import as_named_tile, dims_in, has_named_size
from polyana.transform.plan import Plan
from polyana.transform.rewriting import tidy
from polyana.transform.steps.references import extent_of, offset


class Home(NamedTuple):
    """The variable is private within `depth` loops, and its cells start with `subscripts`.

    Its own subscripts follow, and wrap around at the `moduli` that it has.
    """

    array: Array
    depth: int
    subscripts: tuple[Expr, ...]
    moduli: tuple[int | None, ...] = ()
    keeps_rank: bool = False

    def folded(self, own: Sequence[Expr], scope: Scope, loops: Sequence[Loop]) -> Iterator[Expr]:
        for subscript, modulus in zip_longest(own, self.moduli):
            if modulus is None:
                yield subscript
            elif modulus > 1:
                wrapped = op("mod", subscript, modulus)
                known = all(
                    x.name in scope.indices for x in walk(subscript) if isinstance(x, Index)
                )
                yield unwrapped(tidy(wrapped, scope), scope, loops) if known else wrapped
            elif self.keeps_rank:
                yield Literal(0)


def homes_of(plan: Plan, units: Mapping[int, Unit]) -> dict[str, dict[int, Home]]:
    """For each variable of a loop that is generated anew, its home in each unit that uses it."""
    model, homes = plan.model, dict[str, dict[int, Home]]()

    def users_of(name: str) -> dict[int, Unit]:
        numbers = {x.statement.number for x in model.accesses.get(name, ())}
        return {n: unit for n, unit in units.items() if not numbers.isdisjoint(unit.statements)}

    for loop in model.loops:
        for name in loop.node.private:
            users = {n: unit for n, unit in users_of(name).items() if unit.depth >= loop.depth}
            together = name in plan.storage.contracted
            for family in _families(users, 0 if together else loop.depth):
                home = _home(model.arrays[name], loop, list(family.values()))
                homes.setdefault(name, {}).update(dict.fromkeys(family, home))
    for name in dict.fromkeys(plan.storage.contracted):
        if name in homes or not model.accesses[name][0].private_depth:
            users = users_of(name)
            deepest = min(len(unit.row.loops) for unit in users.values())
            home = next(iter(homes.get(name, {}).values()), Home(model.arrays[name], 0, ()))
            homes[name] = dict.fromkeys(homes.get(name, users), _contracted(plan, home, deepest))
    return homes


def _families(users: Mapping[int, Unit], depth: int) -> list[dict[int, Unit]]:
    """The units that must share one variable.

    Pieces of a split that hold different iterations of the first `depth` loops share no value, so
    each can have its own.
    """
    families: dict[Region, dict[int, Unit]] = {}
    for number, unit in users.items():
        families.setdefault(unit.row.where, {})[number] = unit
    inner = any(x >= depth for where in families for forms in where for x in dims_in(forms))
    pairs = combinations(families.items(), 2)
    if len(families) > 1 and (
        inner
        or any(has_points(intersect(x.region, b)) for (_, a), (b, _) in pairs for x in a.values())
    ):
        return [dict(users)]
    return list(families.values())


def _contracted(plan: Plan, home: Home, deepest: int) -> Home:
    array, added = home.array, len(home.subscripts)
    depth = home.depth if added else max(home.depth, home_depth(plan, array.name, deepest))
    moduli = [
        None if isinstance(size, Literal) and 1 < size.value <= (modulus or 0) else modulus
        for size, modulus in zip(array.shape[added:], folds(plan, array.name, depth))
    ]
    # A buffer's order counts dimensions, and without types only an array converts what it stores.
    keeps_rank = any(x.array == array.name for axis in plan.axes.values() for x in axis.packs)
    keeps_rank |= set(moduli) == {1} and bool(array.dtype) and not is_typed(plan.model.program)
    sizes = [
        size if modulus is None else Literal(modulus)
        for size, modulus in zip(array.shape[added:], moduli)
        if modulus != 1 or keeps_rank
    ]
    array = replace(array, shape=(*array.shape[:added], *sizes))
    return Home(array, depth, home.subscripts, tuple(moduli), keeps_rank)


def _home(array: Array, loop: LoopModel, users: Sequence[Unit]) -> Home:
    if any(isinstance(x, Index) for x in subexpressions(*filter(None, array.shape))):
        raise UnsupportedError(f"the size of {array.name} depends on an index, so it cannot move")
    first, depth = users[0].row, 0
    for name, value in zip(first.loops, first.values):
        place = (name,), (value,)
        if any(
            (x.row.loops[depth : depth + 1], x.row.values[depth : depth + 1]) != place
            for x in users
        ):
            break
        if any(position >= loop.depth for position in dims_in([value])):
            break
        depth += 1
    times = first.values[:depth]
    if all(any(x.terms == dim_form(i).terms for x in times) for i in range(loop.depth)):
        return Home(array, depth, ())
    tiles = dict(filter(None, map(as_named_tile, times)))
    affine = [x for x in times if not has_named_size(x)]
    dims = list(_extra_dims(array, loop, [Timed(user.domain, affine) for user in users], tiles))
    shape = tuple(extent for _, extent in dims) + array.shape
    return Home(replace(array, shape=shape), depth, tuple(subscript for subscript, _ in dims))


def _extra_dims(
    array: Array, loop: LoopModel, uses: Sequence[Timed], tiles: Mapping[Linear, int]
) -> Iterator[tuple[Expr, Expr]]:
    """Subscripts and extents. An index with a constant spread wraps around, as in a tile.

    `tiles` gives the position of the size for each value that is in one tile of a named size.
    """
    scope = Scope((*loop.scope.indices, loop.node.index), loop.scope.parameters)
    for level, spread in enumerate(spreads(uses, loop.depth)):
        index = Index(scope.indices[level])
        if spread is None and dim_form(level) in tiles:
            size = Parameter(scope.parameters[tiles[dim_form(level)]])
            yield op("mod", index, size), size
        elif spread is None:
            extent = extent_of([use.domain for use in uses], level, scope)
            if extent is None:
                raise UnsupportedError(
                    f"{array.name} needs a cell for each value of {index.name}, "
                    "which has no affine bound"
                )
            yield offset(index, extent[0], scope), extent[1]
        elif spread:
            yield op("mod", index, spread + 1), Literal(spread + 1)


def unwrapped(subscript: Expr, scope: Scope, loops: Sequence[Loop]) -> Expr:
    """Replace `i % size` by an offset from the loop's start, where its bounds allow that."""
    match subscript:
        case Op("mod", (position, Literal(int(size)))) if form := scope.form(position):
            for level, loop in enumerate(loops):
                if form.terms != dim_form(level).terms:
                    continue
                ends = [loop.start, op("-", loop.stop, 1 if loop.step > 0 else -1)]
                low, high = ends if loop.step > 0 else ends[::-1]
                start = scope.form(loop.start)
                if start and loop.step % size == 0 and not (first := start.mod(size)).terms:
                    return Literal((first.constant + form.constant) % size)
                for base in scope.extremes(low, "max") or ():
                    aligned = base.shifted(form.constant).mod(size) == Linear()
                    if aligned and base.shifted(size - 1) in (scope.extremes(high, "min") or ()):
                        return expr_of(dim_form(level).minus(base), scope)
    return subscript
