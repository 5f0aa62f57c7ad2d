"""What a polynomial comes to on a set of parameter values. Only readability rests on this."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Linear
from polyana.counting.forms import Conjunction, as_rows, coefficient, is_empty, sample, without
from polyana.counting.polynomial import Polynomial
from polyana.isl.regions import implied_equalities


def modulo(polynomial: Polynomial, equalities: Iterable[Linear]) -> Polynomial:
    """The polynomial where each form is zero, with one atom less for each; floors go first."""
    pending = list(equalities)
    while pending := [form for form in pending if form.terms]:
        pivot = pending.pop(max(range(len(pending)), key=lambda i: pending[i].terms[-1][0].order))
        atom, c = pivot.terms[-1]
        polynomial = polynomial.substitute(atom, Polynomial.of(without(pivot, atom), -c))
        pending = [form.times(c).plus(pivot, -coefficient(form, atom)) for form in pending]
    return polynomial


def simplified(polynomial: Polynomial, where: Conjunction) -> Polynomial:
    """The polynomial under the equalities among its atoms that `where` implies."""
    atoms, rows, definitions = as_rows([*where, *map(Linear.atom, _in_order(polynomial))])
    found = implied_equalities(len(atoms), rows[: len(where)] + definitions)
    return modulo(polynomial, (Linear.of(dict(zip(atoms, row)), row[-1]) for row in found))


def vanishes(polynomial: Polynomial, where: Conjunction) -> bool:
    """True only if the polynomial is zero all over `where`. False may mean "not shown"."""
    point = sample(where, _in_order(polynomial))
    if point is None:
        return True
    if polynomial.numerator_at(point):
        return False
    rest = simplified(polynomial, where)
    if not rest:
        return True
    # A polynomial can vanish on as many parallel slices as its degree.
    for form in _thin(where, rest.degree):
        slices = ((form.shifted(-k), form.times(-1).shifted(k)) for k in range(rest.degree))
        return all(vanishes(rest, where + both) for both in slices)
    return False


def _thin(where: Conjunction, slices: int) -> Iterable[Linear]:
    """The forms that have more than one value on `where`, all of them below `slices`."""
    for form in where:
        if is_empty((*where, form.shifted(-slices))):
            point = sample(where, ())
            assert point is not None
            level = form.shifted(-Polynomial.of(form).numerator_at(point))
            if not all(is_empty((*where, f.negated())) for f in (level, level.times(-1))):
                yield form


def _in_order(polynomial: Polynomial) -> Sequence[AffineExpr]:
    return sorted(polynomial.atoms, key=lambda atom: atom.order)
