"""Sets that stay as forms, so that the plain ones are counted with no matrix and no call to isl.

Most loop nests have unit coefficients, and most accesses to one array are copies of each other,
perhaps shifted. Whatever is not that plain becomes constraints, and takes the general way.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from operator import le
from typing import NamedTuple

from polyana.affine.expr import AffineExpr, Symbol
from polyana.affine.linear import Linear
from polyana.constraints.columns import Labelled
from polyana.constraints.flat import from_labelled
from polyana.constraints.forms import Forms, to_system
from polyana.constraints.names import numbered
from polyana.constraints.region import Conjunction, conjoin
from polyana.constraints.union import PointSet, union_of
from polyana.counting.forms import coefficient, has_floor, without

_MOST_PAIRS = 6  # of bounds on one variable: more would mostly make redundant forms
_MOST_PARTS = 64  # of inclusion and exclusion, which can double with each copy

_Constants = tuple[float, ...]
"""A part, as the constant that it gives each of a list of directions; `inf` for no bound."""


class Polyhedra(NamedTuple):
    """The values of `variables` at which some part holds. Parts may overlap, and have no floor."""

    variables: tuple[AffineExpr, ...]
    parts: Sequence[Conjunction]
    symbol_names: Sequence[str]

    def as_points(self) -> PointSet:
        dims, names = numbered("dim", len(self.variables)), tuple(self.symbol_names)
        columns = [*self.variables, *map(Symbol, range(len(names)))]
        systems = (to_system(columns, Forms.paired(forms)) for forms in self.parts)
        return union_of([from_labelled(Labelled(dims, names, x)) for x in systems], dims, names)

    def without_covered(self) -> Polyhedra:
        """The same points, without the parts that plainly lie in another."""
        if len(self.parts) < 2:
            return self
        parts = dict(zip(self._constants()[1], self.parts))
        kept = [
            forms
            for mine, forms in parts.items()
            if not any(other is not mine and all(map(le, mine, other)) for other in parts)
        ]
        return Polyhedra(self.variables, kept, self.symbol_names)

    def signed_parts(self) -> list[tuple[Conjunction, int]] | None:
        """Conjunctions with weights that total 1 at each point, by inclusion and exclusion.

        None unless the parts have parallel faces, so that they meet in parts of the same shape.
        """
        if len(self.parts) < 2:
            return [(forms, 1) for forms in self.parts]
        directions, parts = self._constants()
        for terms, constants in zip(directions, zip(*parts)):
            if inf in constants and not terms[0][0].is_symbolic_or_constant:
                return None
        weights: dict[_Constants, int] = {}
        for part in parts:
            for other, weight in list(weights.items()):
                both = tuple(map(min, part, other))
                weights[both] = weights.get(both, 0) - weight
            weights[part] = weights.get(part, 0) + 1
            weights = {constants: weight for constants, weight in weights.items() if weight}
            if len(weights) > _MOST_PARTS:
                return None
        return [
            (tuple([Linear(x, c) for x, c in zip(directions, part) if isinstance(c, int)]), weight)
            for part, weight in weights.items()
        ]

    def _constants(self) -> tuple[list[tuple[tuple[AffineExpr, int], ...]], list[_Constants]]:
        tables = [dict(forms) for forms in self.parts]
        directions = list({terms: None for table in tables for terms in table})
        return directions, [tuple([table.get(x, inf) for x in directions]) for table in tables]


def image(
    forms: Conjunction,
    indices: Sequence[AffineExpr],
    values: Sequence[Linear],
    results: Sequence[AffineExpr],
) -> Conjunction | None:
    """Forms on `results` that hold where those are the `values` at some solution of `forms`.

    The `indices` are eliminated, which is exact with unit coefficients. Other cases give None.
    """
    if any(map(has_floor, (*forms, *values))):
        return None
    left, solved = list(indices), dict[AffineExpr, Linear]()
    for result, value in zip(results, values):
        value = value.substituted(solved)
        for index, c in value.terms:
            if abs(c) == 1 and index in left:
                left.remove(index)
                new = {index: Linear(((result, c),)).plus(without(value, index), -c)}
                solved = {x: form.substituted(new) for x, form in solved.items()} | new
                break
        else:
            gap = value.minus(Linear.atom(result))
            forms += (gap, gap.times(-1))
    forms = tuple([form.substituted(solved) for form in forms])
    for index in reversed(left):
        sides: dict[int, list[Linear]] = {0: [], 1: [], -1: []}
        for form in forms:
            sides.setdefault(coefficient(form, index), []).append(form)
        if len(sides) > 3 or len(sides[1]) * len(sides[-1]) > _MOST_PAIRS:
            return None
        forms = (*sides[0], *[a.plus(b) for a in sides[1] for b in sides[-1]])
    return conjoin((), *forms)
