"""Conjunctions of linear forms, each `>= 0`.

Dims are the variables that are summed over. Symbols, and floor divisions of them, are the
parameters; a dim never stands under a floor.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import gcd

from polyana.affine.expr import AffineExpr, FloorDiv
from polyana.affine.linear import Linear, division_of, divisions_in
from polyana.constraints.rows import Row, System, negated
from polyana.constraints.solver import find_point, has_point
from polyana.constraints.steps import Steps

Conjunction = tuple[Linear, ...]
EVERYWHERE: tuple[Conjunction, ...] = ((),)


def coefficient(form: Linear, atom: AffineExpr) -> int:
    for other, c in form.terms:
        if other is atom:
            return c
    return 0


def without(form: Linear, atom: AffineExpr) -> Linear:
    return Linear(tuple([term for term in form.terms if term[0] is not atom]), form.constant)


def substitute(form: Linear, atom: AffineExpr, value: Linear) -> Linear:
    c = coefficient(form, atom)
    return without(form, atom).plus(value, c) if c else form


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


def tidy(forms: Iterable[Linear]) -> Conjunction | None:
    """The tightest of each set of parallel forms, in lowest terms; None if a constant fails."""
    constants: dict[tuple[tuple[AffineExpr, int], ...], int] = {}
    for terms, constant in forms:
        if not terms:
            if constant < 0:
                return None
            continue
        if abs(terms[0][1]) > 1 and (common := gcd(*[c for _, c in terms])) > 1:
            terms, constant = tuple([(a, c // common) for a, c in terms]), constant // common
        if constants.get(terms, constant) >= constant:
            constants[terms] = constant
    return tuple(map(Linear._make, constants.items()))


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


@lru_cache(maxsize=1024)
def _definition(atom: AffineExpr) -> Conjunction:
    """The forms that give a floor, and the floors under it, their values."""
    forms: Conjunction = ()
    for division, (numerator, divisor) in divisions_in([Linear.atom(atom)]).items():
        remainder = numerator.plus(Linear.atom(division), -divisor)
        forms += (remainder, remainder.negated().shifted(divisor))
    return forms


def as_rows(forms: Sequence[Linear]) -> tuple[list[AffineExpr], list[Row], list[Row]]:
    """A column for each atom, a row for each form, and the rows that define the floors."""
    floors = [atom for form in forms if has_floor(form) for atom, _ in form.terms]
    definitions = dict.fromkeys(form for atom in floors for form in _definition(atom))
    every = [*forms, *definitions]
    atoms = list({atom: None for form in every for atom, _ in form.terms})
    columns = {atom: column for column, atom in enumerate(atoms)}
    rows = []
    for terms, constant in every:
        row = [0] * len(atoms)
        for atom, c in terms:
            row[columns[atom]] = c
        rows.append((*row, constant))
    return atoms, rows[: len(forms)], rows[len(forms) :]


def is_empty(forms: Sequence[Linear]) -> bool:
    """Whether no integer dims and symbols satisfy the forms."""
    atoms, rows, definitions = as_rows(forms)
    return not has_point(System(len(atoms), (), rows + definitions), Steps())


def sample(forms: Sequence[Linear]) -> dict[AffineExpr, int] | None:
    """The values of the forms' atoms at some point that satisfies them."""
    atoms, rows, definitions = as_rows(forms)
    point = find_point(System(len(atoms), (), rows + definitions), Steps())
    return None if point is None else dict(zip(atoms, point))


def irredundant(forms: Sequence[Linear], given: Sequence[Conjunction] = EVERYWHERE) -> Conjunction:
    """The forms that do not follow from the others where any of the `given` holds."""
    kept = dict.fromkeys(range(len(forms)))
    systems = [as_rows([*forms, *known]) for known in given]
    # Of two forms that follow from each other, the one with fewer and smaller terms stays.
    for index in sorted(kept, key=lambda i: -sum([1 + abs(c) for _, c in forms[i].terms])):
        del kept[index]
        for atoms, rows, definitions in systems:
            others = [rows[i] for i in kept] + rows[len(forms) :] + definitions
            if _can_fail(rows[index], others, len(atoms)):
                kept[index] = None
                break
    return tuple([forms[index] for index in sorted(kept)])


def _can_fail(row: Row, others: list[Row], width: int) -> bool:
    return has_point(System(width, (), [*others, negated(row)]), Steps())
