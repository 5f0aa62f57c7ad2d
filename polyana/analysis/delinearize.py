"""Linearised subscripts, such as `A[i * N + j]`, as the several subscripts that they stand for.

Where `0 <= j < N` at both of two accesses, `i * N + j` is the same at both exactly when `i` and
`j` are. So a subscript is divided by a stride, as a polynomial, and the range of the remainder
is proved. All accesses to an array use the same strides; one that they don't fit may touch any
cell. Two accesses that were both affine to begin with are still compared as they were written.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Linear
from polyana.affine.polynomial import ONE, ZERO, Polynomial
from polyana.analysis.accesses import uses_of
from polyana.analysis.model import AccessModel, AccessPiece, Stretch
from polyana.analysis.polynomials import polynomial_cases
from polyana.budget import check_limit
from polyana.constraints.region import Conjunction, conjoin, has_points, intersect, where

_CARRIES = (0, 1, -1, 2, -2)  # `i * N + N - 1` divides into (i + 1, -1), but means (i, N - 1)

_Options = Sequence[tuple[Conjunction, Polynomial | None]]
_Split = tuple[tuple[Linear, ...], dict["_Piece", list[Linear]]]
"""The strides of one dimension, outermost first, and the parts of the pieces that fit them."""


@dataclass(eq=False)
class _Piece:
    """A part of an access's domain in which each subscript is one polynomial, or is none."""

    access: AccessModel
    case: AccessPiece
    subscripts: tuple[Polynomial | None, ...]


def delinearize(accesses: Sequence[AccessModel]) -> None:
    """Split the subscripts of the accesses to one array, while its model is being built."""
    if not any(_has_product(access) for access in accesses if not access.exact):
        return
    pieces = {access: _pieces(access) for access in accesses}
    every = [piece for group in pieces.values() for piece in group]
    splits = [_split_dimension(every, at) for at in range(len(accesses[0].ref.subscripts))]
    if not any(strides for strides, _ in splits):
        return
    for access, group in pieces.items():
        if all(None not in case.cell for case in access.cases):
            access.unsplit = replace(access)
        access.cases = tuple(AccessPiece(piece.case.where, _cell(piece, splits)) for piece in group)
        affine = all(None not in case.cell for case in access.cases)
        use = uses_of(access.statement).get((access.ref, access.is_write))
        access.exact = access.statement.exact and affine and use is not None and use.certain
        access.strides = tuple(strides for strides, _ in splits)
        access.rank += sum(map(len, access.strides))


def _has_product(access: AccessModel) -> bool:
    return any(
        polynomial.as_linear() is None
        for subscript in access.ref.subscripts
        for _, polynomial in polynomial_cases(subscript, access.statement.scope) or ()
    )


def _pieces(access: AccessModel) -> list[_Piece]:
    scope = access.statement.scope
    pieces = [_Piece(access, case, ()) for case in access.cases]
    for at, subscript in enumerate(access.ref.subscripts, access.private_depth):
        options: _Options = polynomial_cases(subscript, scope) or [((), None)]
        pieces = [
            _Piece(access, AccessPiece(forms, piece.case.cell), (*piece.subscripts, polynomial))
            for piece in pieces
            for when, polynomial in _choices(piece.case.cell[at], options)
            if (forms := conjoin(piece.case.where, *when)) is not None
            and (not when or has_points((forms,)))
        ]
        check_limit("cases", len(pieces), "the number of cases of a subscript")
    return pieces


def _choices(interval: Stretch, options: _Options) -> _Options:
    """An affine subscript has been split into its cases already."""
    if interval is None:
        return options
    return [((), Polynomial.of(interval[0]) if interval[0] == interval[1] else None)]


def _cell(piece: _Piece, splits: Sequence[_Split]) -> tuple[Stretch, ...]:
    depth = piece.access.private_depth
    cell = list(piece.case.cell[:depth])
    for interval, (strides, parts) in zip(piece.case.cell[depth:], splits):
        if not strides:
            cell.append(interval)
        elif piece in parts:
            cell += [(form, form) for form in parts[piece]]
        else:
            cell += [None] * (len(strides) + 1)
    return tuple(cell)


def _split_dimension(pieces: Sequence[_Piece], position: int) -> _Split:
    rests = {x: found for x in pieces if (found := x.subscripts[position]) is not None}
    parts: dict[_Piece, list[Linear]] = {piece: [] for piece in rests}
    strides: list[Linear] = []
    while products := [piece for piece, rest in rests.items() if rest.as_linear() is None]:
        options = [
            (stride, {x: pair for x, p in rests.items() if (pair := _divide(x, p, stride))})
            for stride in dict.fromkeys(s for piece in products for s in _strides(rests[piece]))
        ]
        options = [option for option in options if any(x in option[1] for x in products)]
        if not options:
            break
        stride, divided = max(options, key=lambda option: len(option[1]))
        strides.insert(0, stride)
        rests = {piece: quotient for piece, (quotient, _) in divided.items()}
        for piece, (_, remainder) in divided.items():
            parts[piece].insert(0, remainder)
    return tuple(strides), {
        piece: [first, *parts[piece]]
        for piece, rest in rests.items()
        if (first := rest.as_linear()) is not None
    }


def _strides(polynomial: Polynomial) -> list[Linear]:
    """Candidates: the coefficients of the indices that are affine in the parameters."""
    # Atoms have no fixed order in a product, and the choice of a stride must not vary.
    monomials = [sorted(atoms, key=lambda atom: atom.order) for atoms in polynomial.terms]
    coefficients: dict[AffineExpr, Polynomial] = {}
    for factors, c in polynomial.terms.items():
        indices = [atom for atom in factors if not atom.is_symbolic_or_constant]
        if len(indices) == 1:
            term = Polynomial({tuple(atom for atom in factors if atom is not indices[0]): c})
            coefficients[indices[0]] = coefficients.get(indices[0], ZERO) + term
    forms = [form for p in coefficients.values() if (form := p.as_linear()) and form.terms]
    # Each parameter alone too: in `2 * i * N + j`, the row is `2 * i`.
    alone = [
        Linear.atom(a) for f in monomials if len(f) > 1 for a in f if a.is_symbolic_or_constant
    ]
    return alone + [form if form.terms[0][1] > 0 else form.times(-1) for form in forms]


def _divide(
    piece: _Piece, dividend: Polynomial, stride: Linear
) -> tuple[Polynomial, Linear] | None:
    """The quotient and the remainder, if that is proved to lie in `0 .. stride - 1`."""
    lead, scale = stride.terms[0]
    quotient = ZERO
    while terms := [f for f, c in dividend.terms.items() if lead in f and c % scale == 0]:
        factors = max(terms, key=lambda f: f.count(lead))
        at = factors.index(lead)
        step = Polynomial({factors[:at] + factors[at + 1 :]: dividend.terms[factors] // scale})
        quotient, dividend = quotient + step, dividend - step * Polynomial.of(stride)
    rest = dividend.as_linear()
    if rest is None:
        return None
    domain = (piece.case.where,)
    for carry in _CARRIES:
        remainder = rest.plus(stride, carry)
        outside = where(remainder.negated()) + where(remainder.minus(stride))
        if not has_points(intersect(domain, outside)):
            return quotient - ONE.scaled(carry), remainder
    return None
