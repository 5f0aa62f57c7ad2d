"""The pairs that isl's scheduler is told to keep in order, which may be more than there are.

Its time grows steeply with unrelated coefficients, as in `x[(7 * i + 13 * j) % 90]`, and no count
of its operations bounds that time. It could not use such a subscript anyway. So it is given the
dependence's direction instead, and the legality test judges the result against the true pairs.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product

from polyana.affine.expr import FloorDiv
from polyana.affine.linear import Linear, division_of
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import AccessModel, AccessPiece, Stretch, comparable
from polyana.analysis.regions import dim_form
from polyana.constraints.region import Region, where
from polyana.constraints.union import Relation


def simple_cover(dependence: DependenceModel) -> Relation:
    """Its pairs, and more if a subscript is irregular."""
    source, sink = comparable(dependence.source, dependence.sink)
    irregular = {
        position
        for first, second in product(source.cases, sink.cases)
        for position, ends in enumerate(zip(first.cell, second.cell))
        if _is_irregular(*ends)
    }
    if not irregular:
        return dependence.relation()
    source, sink = _without(source, irregular), _without(sink, irregular)
    return dependence._replace(source=source, sink=sink, within=_directions(dependence)).relation()


def _is_irregular(first: Stretch, second: Stretch) -> bool:
    """The strides of a flattened array, as in `1024 * i + 32 * j + k`, divide one another."""
    factors = sorted({x for stretch in (first, second) if stretch for x in _factors(stretch[0])})
    return any(larger % smaller for smaller, larger in pairwise(factors))


def _factors(form: Linear) -> Iterator[int]:
    for atom, coefficient in form.terms:
        yield abs(coefficient)
        if isinstance(atom, FloorDiv):
            numerator, divisor = division_of(atom)
            yield from (divisor, *_factors(numerator))


def _without(access: AccessModel, positions: set[int]) -> AccessModel:
    """The access as if these subscripts could have any value, and so split no domain into cases."""
    cells = dict.fromkeys(
        tuple(None if n in positions else x for n, x in enumerate(case.cell))
        for case in access.cases
    )
    cases = tuple(AccessPiece(*pair) for pair in product(access.statement.region, cells))
    return replace(access, cases=cases, unsplit=None)


def _directions(dependence: DependenceModel) -> Region:
    """That each distance has its one value, or else its sign. Wider ranges would slow isl again."""
    offset, forms = len(dependence.source.statement.loops), []
    for level, (least, greatest) in enumerate(dependence.distance):
        gap = dim_form(offset + level).minus(dim_form(level))
        if least is not None and least == greatest:
            forms += [gap.shifted(-least), gap.shifted(-least).times(-1)]
        elif least is not None and least >= 0:
            forms.append(gap)
        elif greatest is not None and greatest <= 0:
            forms.append(gap.times(-1))
    return where(*forms)
