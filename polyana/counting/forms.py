"""Conjunctions of linear forms, each `>= 0`.

Dims are the variables that are summed over. Symbols, and floor divisions of them, are the
parameters; a dim never stands under a floor.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyana.affine.expr import AffineExpr, FloorDiv
from polyana.affine.linear import Conjunction, Linear, division_of


def coefficient(form: Linear, atom: AffineExpr) -> int:
    for other, c in form.terms:
        if other is atom:
            return c
    return 0


def without(form: Linear, atom: AffineExpr) -> Linear:
    return Linear(tuple([term for term in form.terms if term[0] is not atom]), form.constant)


def is_parametric(form: Linear) -> bool:
    """Whether the form has no dim. Dims sort first."""
    return not form.terms or form.terms[0][0].is_symbolic_or_constant


def has_floor(form: Linear) -> bool:
    return bool(form.terms) and isinstance(form.terms[-1][0], FloorDiv)


def floor(form: Linear, divisor: int) -> Linear:
    """`form // divisor`, written so that equal floors tend to be one atom, and so cancel.

    >>> from polyana.affine.expr import Symbol
    >>> floor(Linear(((Symbol(0), -1),), 0), 4).to_expr()
    -((s0 + 3) floordiv 4)
    """
    if divisor == 1:
        return form
    multiples = {atom: (c + (divisor - 1) // 2) // divisor for atom, c in form.terms}
    whole = Linear.of(multiples)
    rest = form.plus(whole, -divisor)
    for atom, c in rest.terms:
        if c == 1 and isinstance(atom, FloorDiv):
            numerator, inner = division_of(atom)
            return whole.plus(floor(numerator.plus(without(rest, atom), inner), inner * divisor))
    if rest.terms and rest.terms[0][1] < 0:
        return whole.minus(floor(rest.times(-1).shifted(divisor - 1), divisor))
    return whole.plus(rest.floordiv(divisor))


def unfolded(form: Linear) -> Linear:
    """The same inequality with fewer floors: `e // d >= r` is `e >= d * r`."""
    for atom, c in form.terms:
        if abs(c) == 1 and isinstance(atom, FloorDiv):
            numerator, divisor = division_of(atom)
            scaled = without(form, atom).times(divisor).plus(numerator, c)
            return unfolded(scaled if c > 0 else scaled.shifted(divisor - 1))
    return form


def slabs(forms: Conjunction) -> Iterator[tuple[Linear, int]]:
    """Each form that an opposite one confines to `0 <= form <= width`, with the width."""
    constants = dict(forms)
    for form in forms:
        if form.terms[0][1] < 0:
            facing = constants.get(tuple([(atom, -c) for atom, c in form.terms]))
            if facing is not None:
                yield form, form.constant + facing


def linked(
    variables: Sequence[AffineExpr], forms: Conjunction
) -> tuple[tuple[AffineExpr, ...], Conjunction]:
    """The variables that a chain of forms ties to the first, and the forms that use them."""
    group, size = {variables[0]}, 0
    while size < len(group):
        size = len(group)
        inside = tuple(form for form in forms if any(atom in group for atom, _ in form.terms))
        group |= {a for form in inside for a, _ in form.terms if not a.is_symbolic_or_constant}
    return tuple(variable for variable in variables if variable in group), inside
