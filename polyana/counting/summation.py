"""Summing a polynomial over the integer points of a parametric polyhedron.

Variables leave one at a time, each by the first of these rules that applies. Every rule is
exact for all parameter values, and none looks at the size of a bound.

1. A variable that has one value, linear in the others, is replaced by it.
2. Any other equality gets such a variable from Euclid's algorithm.
3. A variable that is a floor of the others, as a tile's index is of its points', is dropped:
   it adds no points.
4. A variable whose bounds are linear in the others is summed in closed form, once for each
   choice of its greatest lower and least upper bound.
5. What is left goes to `polyana.counting.cones`.

A floor of parameters alone is one more parameter, so a stride makes no case per residue.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, product
from typing import NamedTuple

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Linear
from polyana.affine.polynomial import Polynomial
from polyana.constraints.algebra import UnboundedError
from polyana.constraints.conjunction import irredundant, is_empty
from polyana.constraints.region import Conjunction, conjoin
from polyana.constraints.rows import nearest_quotient
from polyana.counting.cones import is_bounded, vertex_sums
from polyana.counting.forms import coefficient, floor, is_parametric, linked, slabs, without
from polyana.counting.work import Work


class Sum(NamedTuple):
    """The sum of `weight` over the values of `variables` at which every form is `>= 0`."""

    variables: tuple[AffineExpr, ...]
    forms: Conjunction
    weight: Polynomial

    def replace(self, variable: AffineExpr, value: Linear) -> Sum:
        forms = tuple([form.substituted({variable: value}) for form in self.forms])
        return Sum(self.variables, forms, self.weight.substitute(variable, Polynomial.of(value)))

    def dropping(self, variable: AffineExpr) -> tuple[AffineExpr, ...]:
        return tuple([other for other in self.variables if other is not variable])


def closed_forms(whole: Sum, work: Work) -> Iterator[Sum]:
    """Sums with no variables left, which add up to `whole`."""
    pending = [whole]
    while pending:
        variables, loose, weight = pending.pop()
        work.spend(1 + len(weight.terms) // 16)
        forms = conjoin((), *loose)
        if forms is None or not weight:
            continue
        part = Sum(variables, forms, weight)
        if (closed := _sum_nest(part, work)) is None:
            pending += _reduce(part, work)
        elif closed.weight:
            yield closed


def _sum_nest(part: Sum, work: Work) -> Sum | None:
    """Rule 4 with no search, if each variable in turn has just the two bounds of a plain loop."""
    forms, loops = part.forms, []
    for variable in reversed(part.variables):
        bounds, free = {}, []
        for form in forms:
            if c := coefficient(form, variable):
                bounds[c] = form
            else:
                free.append(form)
        if len(forms) - len(free) != 2 or 1 not in bounds or -1 not in bounds:
            return None
        gap = bounds[1].plus(bounds[-1])
        if (rest := conjoin(tuple(free), gap)) is None:
            return None
        forms = rest
        loops.append((variable, bounds[1], bounds[-1], gap))
    weight = part.weight
    for variable, lower, upper, gap in loops:
        if variable in chain.from_iterable(weight.terms):
            first, last = without(lower, variable).times(-1), without(upper, variable)
            weight = weight.summed(variable, first, last)
        else:
            weight *= Polynomial.of(gap.shifted(1))
        work.spend(1 + len(weight.terms) // 16)
    return Sum((), forms, weight)


def _reduce(part: Sum, work: Work) -> list[Sum]:
    thin = [(form, width) for form, width in slabs(part.forms) if not is_parametric(form)]
    for form, width in thin:
        if (simpler := _replace_pinned(part, form, width)) is not None:
            return [simpler]
    for form, width in thin:
        if width == 0:
            return [_solve(part, form)]
    for form, width in thin:
        if (simpler := _drop_floor(part, form, width)) is not None:
            return [simpler]
    cases, variable = _cheapest(part)
    if variable is None or cases != 1:
        if is_empty(part.forms):
            return []
        guard = tuple(filter(is_parametric, part.forms))
        bounds = irredundant([form for form in part.forms if not is_parametric(form)], [guard])
        if len(guard + bounds) < len(part.forms):
            return [part._replace(forms=guard + bounds)]
    if variable is None:
        return _by_cones(part, work)
    if not cases:
        raise UnboundedError
    work.spend(cases - 1)
    return list(_sum_out(part, variable))


def _is_linear(form: Linear, c: int) -> bool:
    """Whether dividing `form` by `c` leaves no variable under the floor."""
    return abs(c) == 1 or all(a.is_symbolic_or_constant or k % c == 0 for a, k in form.terms)


def _bound(form: Linear, variable: AffineExpr, c: int) -> Linear:
    """The bound that `form >= 0` puts on `variable`: a lower one if its coefficient `c > 0`."""
    quotient = floor(without(form, variable), abs(c))
    return quotient.times(-1) if c > 0 else quotient


def _replace_pinned(part: Sum, form: Linear, width: int) -> Sum | None:
    """Rule 1, where `0 <= form <= width`."""
    for atom, c in reversed(form.terms):
        if abs(c) > width and not atom.is_symbolic_or_constant and _is_linear(form, c):
            return part.replace(atom, _bound(form, atom, c))._replace(variables=part.dropping(atom))
    return None


def _solve(part: Sum, equality: Linear) -> Sum:
    """Rule 2. Each change of variable maps integer points one to one."""
    while (simpler := _replace_pinned(part, equality, 0)) is None:
        terms = {atom: c for atom, c in equality.terms if not atom.is_symbolic_or_constant}
        pivot = min(terms, key=lambda atom: abs(terms[atom]))
        change = {atom: -nearest_quotient(c, terms[pivot]) for atom, c in terms.items()}
        value = Linear.of({**change, pivot: 1})
        part, equality = part.replace(pivot, value), equality.substituted({pivot: value})
    return simpler


def _drop_floor(part: Sum, form: Linear, width: int) -> Sum | None:
    """Rule 3, where `0 <= form <= width`: a variable with coefficient `width + 1` is a floor."""
    definition = (form, form.negated().shifted(width + 1))
    for atom, c in form.terms:
        if abs(c) != width + 1 or atom.is_symbolic_or_constant or atom in part.weight.atoms:
            continue
        above, below = definition if c < 0 else reversed(definition)
        sizes = {f: abs(coefficient(f, atom)) for f in part.forms if f not in definition}
        free, unit, scaled = ([f for f in sizes if min(sizes[f], 2) == k] for k in range(3))
        if scaled and irredundant(scaled, [(*free, *unit, *definition)]):
            continue
        # `e // d >= r` is `e >= d * r`, so Fourier-Motzkin elimination is exact on the rest.
        for other in unit:
            free.append((above if coefficient(other, atom) > 0 else below).plus(other, abs(c)))
        return Sum(part.dropping(atom), tuple(free), part.weight)
    return None


def _cheapest(part: Sum) -> tuple[int, AffineExpr | None]:
    """The variable for rule 4 that makes the fewest cases, innermost first, with their number."""
    sides = {variable: [0, 0] for variable in reversed(part.variables)}
    blocked = set()
    for form in part.forms:
        for atom, c in form.terms:
            if atom in sides:
                sides[atom][c > 0] += 1
                if not _is_linear(form, c):
                    blocked.add(atom)
    options = [(up * low, x) for x, (up, low) in sides.items() if x not in blocked]
    return min(options, key=lambda option: option[0]) if options else (0, None)


def _sum_out(part: Sum, variable: AffineExpr) -> Iterator[Sum]:
    """Rule 4. Of bounds that tie, the earliest counts as the tightest, so cases are disjoint."""
    lower: list[Linear] = []
    upper: list[Linear] = []
    free: list[Linear] = []
    for form in part.forms:
        if c := coefficient(form, variable):
            (lower if c > 0 else upper).append(_bound(form, variable, c))
        else:
            free.append(form)
    for (i, first), (j, last) in product(enumerate(lower), enumerate(upper)):
        tightest = [first.minus(x).shifted(-(k < i)) for k, x in enumerate(lower) if k != i]
        tightest += [x.minus(last).shifted(-(k < j)) for k, x in enumerate(upper) if k != j]
        forms = (*free, *tightest, last.minus(first))
        if not (tightest and is_empty(forms)):
            yield Sum(part.dropping(variable), forms, part.weight.summed(variable, first, last))


def _by_cones(part: Sum, work: Work) -> list[Sum]:
    """Rule 5, on one group of variables that share no form with the rest."""
    group, inside = linked(part.variables, part.forms)
    if not is_bounded(group, inside):
        raise UnboundedError
    others = tuple(variable for variable in part.variables if variable not in group)
    outside = tuple(form for form in part.forms if form not in inside)
    sums = vertex_sums(group, inside, part.weight, outside, work)
    return [Sum(others, outside + guard, weight) for guard, weight in sums]
