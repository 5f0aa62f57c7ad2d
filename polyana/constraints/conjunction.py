"""The solver's questions about one conjunction of forms. Every atom is an integer unknown."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from polyana.affine.expr import AffineExpr, FloorDiv
from polyana.affine.linear import Conjunction, Linear, divisions_in
from polyana.constraints.rows import Row, System, negated
from polyana.constraints.solver import find_point, has_point
from polyana.constraints.steps import Steps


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
    floors = [atom for form in forms for atom, _ in form.terms if type(atom) is FloorDiv]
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


def is_empty(forms: Sequence[Linear], steps: Steps | None = None) -> bool:
    """Whether no integer dims and symbols satisfy the forms."""
    atoms, rows, definitions = as_rows(forms)
    return not has_point(System(len(atoms), (), rows + definitions), steps or Steps())


def sample(forms: Sequence[Linear]) -> dict[AffineExpr, int] | None:
    """The values of the forms' atoms at some point that satisfies them."""
    atoms, rows, definitions = as_rows(forms)
    point = find_point(System(len(atoms), (), rows + definitions), Steps())
    return None if point is None else dict(zip(atoms, point))


def irredundant(
    forms: Sequence[Linear], given: Sequence[Conjunction] = ((),), steps: Steps | None = None
) -> Conjunction:
    """The forms that do not follow from the others where any of the `given` holds."""
    kept = dict.fromkeys(range(len(forms)))
    systems = [as_rows([*forms, *known]) for known in given]
    # Of two forms that follow from each other, the one with fewer and smaller terms stays.
    for index in sorted(kept, key=lambda i: -sum([1 + abs(c) for _, c in forms[i].terms])):
        del kept[index]
        for atoms, rows, definitions in systems:
            others = [rows[i] for i in kept] + rows[len(forms) :] + definitions
            if has_point(System(len(atoms), (), [*others, negated(rows[index])]), steps or Steps()):
                kept[index] = None
                break
    return tuple([forms[index] for index in sorted(kept)])
