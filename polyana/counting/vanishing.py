"""What a polynomial comes to on a set of parameter values, so that cases can merge."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from polyana.affine.expr import AffineExpr, FloorDiv
from polyana.affine.linear import Linear, division_of
from polyana.affine.polynomial import Polynomial
from polyana.constraints.conjunction import as_rows, is_empty, sample
from polyana.constraints.optimum import implied_equalities
from polyana.constraints.region import Conjunction
from polyana.constraints.rows import System
from polyana.constraints.steps import Steps
from polyana.counting.forms import coefficient, without
from polyana.errors import LimitError

_SLICES = 4  # a polynomial can be zero on as many parallel slices as its degree
_EFFORT = 1 / 100  # of the solver's budget: a shorter formula is not worth a long wait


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
    """The polynomial under the equalities among its atoms that `where` is shown to imply."""
    own = sorted(polynomial.atoms, key=lambda atom: atom.order)
    atoms, rows, definitions = as_rows([*where, *map(Linear.atom, own)])
    try:
        system = System(len(atoms), (), rows[: len(where)] + definitions)
        found = implied_equalities(system, Steps(_EFFORT))
    except LimitError:
        return polynomial
    return modulo(polynomial, (Linear.of(dict(zip(atoms, row)), row[-1]) for row in found))


class _Point(dict[AffineExpr, int]):
    """The value of every atom. A symbol that no form constrains gets one that is no likely root."""

    def __missing__(self, atom: AffineExpr) -> int:
        if isinstance(atom, FloorDiv):
            numerator, divisor = division_of(atom)
            return self.setdefault(atom, self.value(numerator) // divisor)
        return 101 + 12 * atom.order[-1]

    def value(self, form: Linear) -> int:
        return form.constant + sum([c * self[atom] for atom, c in form.terms])


class Piece:
    """A conjunction on the parameters, with what has been found out about it."""

    def __init__(self, forms: Conjunction) -> None:
        self.forms = forms

    @cached_property
    def _corner(self) -> _Point | None:
        found = sample(self.forms)
        return None if found is None else _Point(found)

    @cached_property
    def _far_points(self) -> list[tuple[Linear, _Point | None]]:
        """For each form that varies, a point where it is past the slices, if there is one."""
        assert self._corner is not None
        points: list[tuple[Linear, _Point | None]] = []
        for form in self.forms:
            if (found := sample((*self.forms, form.shifted(-_SLICES)))) is not None:
                points.append((form, _Point(found)))
                continue
            level = form.shifted(-self._corner.value(form))
            if not all(is_empty((*self.forms, f.negated())) for f in (level, level.times(-1))):
                points.append((form, None))
        return points

    @cached_property
    def _slices(self) -> list[Piece]:
        """A few pieces of lower dimension that make up this one, or none."""
        for form, point in self._far_points:
            if point is None:
                levels = (form.shifted(-k) for k in range(_SLICES))
                return [Piece((*self.forms, level, level.times(-1))) for level in levels]
        return []

    def refutes(self, polynomial: Polynomial, within: Conjunction) -> bool:
        """A quick look for a point, here and `within` other forms, that is no root."""
        point = self._corner
        if point is None or any(point.value(form) < 0 for form in within):
            return False
        return polynomial.numerator_at(point) != 0

    def annuls(self, polynomial: Polynomial) -> bool:
        """True only if the polynomial is zero all over the piece. False may mean "not shown"."""
        if not polynomial or self._corner is None:
            return True
        if polynomial.numerator_at(self._corner):
            return False
        if any(point and polynomial.numerator_at(point) for _, point in self._far_points):
            return False
        rest = simplified(polynomial, self.forms)
        return not rest or (bool(self._slices) and all(part.annuls(rest) for part in self._slices))
