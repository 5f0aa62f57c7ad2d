"""Substitution in forms, and tile sizes that are names.

The index of a tile of size `T` is `floor(value / T)`. That is not affine, but it is an atom like
any other, so steps add and divide it as they do every index. Legality and code generation
each replace such atoms with something affine, by `substituted`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from polyana.affine.expr import AffineExpr, Constant, Dim, FloorDiv, Symbol
from polyana.affine.linear import Linear, as_sum
from polyana.analysis.formulas import expr_of
from polyana.constraints.forms import Forms
from polyana.constraints.region import Conjunction, Region, where
from polyana.ir.expressions import Expr, Op, op
from polyana.ir.piecewise import Scope


def tile_index(value: Linear, size: int) -> Linear:
    """The tile of a value, where the size is the symbol at this position."""
    return Linear.atom(FloorDiv(value.to_expr(), Symbol(size)))


def substituted(
    form: Linear,
    dims: Sequence[Linear] | None = None,
    tile: Callable[[Linear, int], Linear] = tile_index,
) -> Linear:
    """The form with `dims` for its dims, and `tile(value, size)` for each tile of a named size."""
    result = Linear((), form.constant)
    for atom, coefficient in form.terms:
        part = Linear.atom(atom)
        if isinstance(atom, FloorDiv):
            value, divisor = substituted(as_sum(atom.lhs), dims, tile), atom.rhs
            if isinstance(divisor, Symbol):
                part = tile(value, divisor.position)
            elif isinstance(divisor, Constant):
                part = value.floordiv(divisor.value)
        elif isinstance(atom, Dim) and dims is not None:
            part = dims[atom.position]
        result = result.plus(part, coefficient)
    return result


def at_one(form: Linear) -> Linear:
    """The form where every named size is 1."""
    return substituted(form, None, lambda value, _: value)


def at_dims(region: Region, dims: Sequence[Linear]) -> Region:
    """The points whose values of `dims` lie in the region."""
    return tuple(part for forms in region for part in where(*(substituted(x, dims) for x in forms)))


def condition_of(cases: Sequence[Conjunction], scope: Scope) -> Expr:
    """A test that holds where one of the conjunctions does."""

    def junction(name: str, tests: Sequence[Expr]) -> Expr:
        return Op(name, tuple(tests)) if len(tests) > 1 else tests[0]

    def compared(name: str, form: Linear) -> Expr:
        return op(name, *(expr_of(side, scope) for side in form.balanced()))

    every = []
    for equalities, inequalities in map(Forms.paired, cases):
        tests = [compared("==", x) for x in equalities] + [compared(">=", x) for x in inequalities]
        every.append(junction("and", tests or [compared(">=", Linear())]))
    return junction("or", every)


def _atoms(forms: Iterable[Linear]) -> Iterator[AffineExpr]:
    for form in forms:
        for atom, _ in form.terms:
            yield atom
            if isinstance(atom, FloorDiv):
                yield from _atoms([as_sum(atom.lhs)])


def dims_in(forms: Iterable[Linear]) -> set[int]:
    """The positions of the dims that the forms use, in divisions too."""
    return {atom.position for atom in _atoms(forms) if isinstance(atom, Dim)}


def has_named_size(*forms: Linear) -> bool:
    return any(isinstance(x, FloorDiv) and isinstance(x.rhs, Symbol) for x in _atoms(forms))


def as_named_tile(form: Linear) -> tuple[Linear, int] | None:
    """The value and the position of the size, if the form is just the index of such a tile."""
    match form:
        case (((FloorDiv() as atom, 1),), 0) if isinstance(atom.rhs, Symbol):
            return as_sum(atom.lhs), atom.rhs.position
    return None
