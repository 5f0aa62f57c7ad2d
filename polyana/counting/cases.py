"""From a total of guarded polynomials to few cases with short conditions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.affine.polynomial import ONE, ZERO, Polynomial
from polyana.constraints.conjunction import irredundant, is_empty
from polyana.constraints.region import EVERYWHERE, Conjunction, conjoin
from polyana.counting.forms import has_floor, slabs, unfolded
from polyana.counting.vanishing import Piece, modulo, simplified
from polyana.isl.context import budgeted
from polyana.isl.regions import ParameterSet, conjunctions, parameter_set

Term = tuple[Conjunction, Polynomial]
"""A polynomial that counts where its guard holds."""

ByValue = dict[Polynomial, list[Conjunction]]
"""For each value, the conjunctions on which it applies."""

_MOST_PIECES = 32  # merging takes quadratic time, and nobody reads more conditions than these
_MOST_FLOORS = 64  # each is one more unknown whenever two values are compared


class Chamber(NamedTuple):
    """One case of a count: its value wherever one of the conjunctions holds.

    Chambers agree where they overlap.
    """

    where: tuple[Conjunction, ...]
    value: Polynomial


def collect(terms: Iterable[Term]) -> list[Term]:
    """The same total, with one term for each guard and no guard that is plainly idle."""
    totals: dict[frozenset[Linear], Term] = {}
    for forms, value in terms:
        guard = _plain_guard(forms, value)
        if guard is not None:
            key = frozenset(guard)
            totals[key] = guard, (totals[key][1] + value if key in totals else value)
    return [term for term in totals.values() if term[1]]


def _plain_guard(guard: Conjunction, value: Polynomial) -> Conjunction | None:
    if all(len(form.terms) == 1 and not has_floor(form) for form in guard):
        return None if any(width < 0 for _, width in slabs(guard)) else guard
    if is_empty(guard):
        return None
    for form in filter(has_floor, guard):
        # A sum from `a` to `a - 1` is zero by its formula too, so that case needs no guard.
        rest = tuple(other for other in guard if other != form)
        if not modulo(value, [form.shifted(1)]) and is_empty((*rest, form.shifted(1).negated())):
            guard = rest
    return irredundant(conjoin((), *map(unfolded, guard)) or ())


def to_cases(
    terms: Sequence[Term], context: Sequence[Conjunction], num_symbols: int
) -> list[Chamber] | None:
    """Cases that equal the total all over `context`, or None if that takes too many.

    The last case holds wherever no other does.
    """
    if not terms:
        return [Chamber(EVERYWHERE, ZERO)]
    if context == EVERYWHERE and (term := _one_term(terms)) is not None:
        return guarded(*term)
    if len({atom for _, value in terms for atom in value.atoms}) > num_symbols + _MOST_FLOORS:
        return None
    cases = _merged_cases(terms, context, num_symbols)
    if cases is None:
        return None
    cases = sorted((case for case in cases if case.where), key=_prominence)
    conditions = [*_shortened(cases, context), EVERYWHERE]
    cases = [Chamber(where, case.value) for where, case in zip(conditions, cases) if where]
    return cases or [Chamber(EVERYWHERE, ZERO)]


def _one_term(terms: Sequence[Term]) -> Term | None:
    """The total as a single term, where that shows without isl."""
    if len(terms) == 1:
        guard = terms[0][0]
        return None if any(map(has_floor, guard)) or any(slabs(guard)) else terms[0]
    # Guards that only ask for large enough sizes differ on a few slices of small ones. The total
    # of all terms is right there too, if those that do not apply add up to zero.
    corners = [{form.terms: -form.constant for form in guard} for guard, _ in terms]
    sizes = corners[0].keys()
    if any(x.keys() != sizes for x in corners) or any(x[1:] or x[0][1] != 1 for x in sizes):
        return None
    ranges = [range(min(c[x] for c in corners), max(c[x] for c in corners) + 1) for x in sizes]
    if prod(x.stop - x.start for x in ranges) > _MOST_PIECES:
        return None
    for point in product(*ranges):
        missing = (
            value
            for corner, (_, value) in zip(corners, terms)
            if any(at < corner[x] for x, at in zip(sizes, point))
        )
        slices = [Linear(x, -at) for x, at, span in zip(sizes, point, ranges) if at < span[-1]]
        if slices and modulo(Polynomial.total(missing), slices):
            return None
    guard = tuple(Linear(x, -span.start) for x, span in zip(sizes, ranges))
    total = Polynomial.total(value for _, value in terms)
    return (guard, total) if total and not any(map(has_floor, guard)) else None


@budgeted()
def _merged_cases(
    terms: Sequence[Term], context: Sequence[Conjunction], num_symbols: int
) -> list[Chamber] | None:
    regions = _overlay(terms, parameter_set(context, num_symbols), num_symbols)
    if regions is None:
        return None
    pieces = {value: _pieces(part) for value, part in regions.items()}
    merged = _simplest(_absorb(pieces))
    return [Chamber(tuple(_pieces(parameter_set(x, num_symbols))), v) for v, x in merged.items()]


def guarded(guard: Conjunction, value: Polynomial) -> list[Chamber]:
    """One term as cases, with no attempt to shorten them."""
    return (
        [Chamber((guard,), value), Chamber(EVERYWHERE, ZERO)]
        if guard
        else [Chamber(EVERYWHERE, value)]
    )


@budgeted()
def to_condition(
    where: Sequence[Conjunction], context: Sequence[Conjunction], num_symbols: int
) -> tuple[Conjunction, ...]:
    """A short condition that agrees with `where` all over `context`."""
    known, inside = parameter_set(context, num_symbols), parameter_set(where, num_symbols)
    holds = Chamber(tuple(_pieces(known.intersect(inside))), ONE)
    fails = Chamber(tuple(_pieces(known.subtract(inside))), ZERO)
    return next(_shortened([holds, fails], context))


def _overlay(
    terms: Sequence[Term], context: ParameterSet, num_symbols: int
) -> dict[Polynomial, ParameterSet] | None:
    """The disjoint regions on which the total is one polynomial."""
    regions = {ZERO: context}
    for guard, added in sorted(terms, key=lambda term: len(term[0])):
        inside = parameter_set([guard], num_symbols)
        refined: dict[Polynomial, ParameterSet] = {}
        for value, old in regions.items():
            both = old.intersect(inside)
            parts = [(value, old)]
            if not both.is_empty():
                parts = [(value + added, both), (value, old.subtract(inside))]
            for total, part in parts:
                if not part.is_empty():
                    refined[total] = refined[total].union(part) if total in refined else part
        regions = {value: part.coalesce() for value, part in refined.items()}
        if sum(part.n_basic_set() for part in regions.values()) > _MOST_PIECES:
            return None
    return regions


def _pieces(part: ParameterSet) -> list[Conjunction]:
    found = (conjoin((), *map(unfolded, forms)) for forms in conjunctions(part.coalesce()))
    return [forms for forms in found if forms is not None and not is_empty(forms)]


def _absorb(pieces: ByValue) -> ByValue:
    """Remove each case whose pieces all get the right value from other cases' polynomials."""
    for value in sorted(pieces, key=lambda value: (not value, -_size(value)[0], value.degree)):
        hosts = sorted((p for p in pieces if p != value), key=lambda p: (bool(p), -p.degree))
        moves = []
        for piece in pieces[value]:
            known = Piece(piece)
            host = next((host for host in hosts if known.annuls(host - value)), None)
            if host is None:
                break
            moves.append((host, piece))
        else:
            del pieces[value]
            for host, piece in moves:
                pieces[host].append(piece)
    return pieces


def _prominence(case: Chamber) -> tuple[bool, bool, int]:
    """Sorts the cases for large parameters first, and zero last."""
    capped = [any(all(c < 0 for _, c in f.terms) for f in piece) for piece in case.where]
    return not case.value, all(capped), -case.value.degree


def _shortened(
    cases: Sequence[Chamber], context: Sequence[Conjunction]
) -> Iterator[tuple[Conjunction, ...]]:
    """A short condition for each case but the last, which takes all that is left."""
    every = [(Piece(forms), case.value) for case in cases for forms in case.where]
    for case in cases[:-1]:
        if len(every) > _MOST_PIECES // 2:
            yield tuple(irredundant(piece, context) for piece in case.where)
        else:
            rivals = [(piece, value - case.value) for piece, value in every if value != case.value]
            yield _shortest(case, cases[-1].value, rivals, context)


def _shortest(
    case: Chamber,
    otherwise: Polynomial,
    rivals: Sequence[tuple[Piece, Polynomial]],
    context: Sequence[Conjunction],
) -> tuple[Conjunction, ...]:
    """The condition, as wide as the value stays right. A rival's polynomial is the error there."""

    def is_right_on(forms: Conjunction) -> bool:
        if any(piece.refutes(error, forms) for piece, error in rivals):
            return False
        return all(Piece(forms + piece.forms).annuls(error) for piece, error in rivals)

    pieces = list(case.where)
    if len(pieces) > 1:
        pieces = [p for p in pieces if not Piece(p).annuls(otherwise - case.value)]
        forms = dict.fromkeys(form for piece in pieces for form in piece)
        loosened = (form.shifted(slack) for form in forms for slack in range(3))
        envelope = conjoin((), *(x for x in loosened if not irredundant([x], pieces))) or ()
        if pieces and is_right_on(envelope):
            pieces = [envelope]
    shortened: list[Conjunction] = []
    for piece in pieces:
        if any(not irredundant(wider, [piece]) for wider in shortened):
            continue
        piece = irredundant(piece, context)
        for form in piece:
            if is_right_on(rest := tuple(other for other in piece if other != form)):
                piece = rest
        shortened = [*(other for other in shortened if irredundant(piece, [other])), piece]
    return tuple(shortened)


def _simplest(pieces: ByValue) -> ByValue:
    """Each value without the floors and symbols that are settled wherever it applies."""
    result: ByValue = {}
    for value, where in pieces.items():
        for piece in where[:2] if value.degree > 0 else ():
            shorter = simplified(value, piece)
            others = (Piece(other) for other in where if other != piece)
            if _size(shorter) < _size(value) and all(x.annuls(shorter - value) for x in others):
                value = shorter
        result.setdefault(value, []).extend(where)
    return result


def _size(value: Polynomial) -> tuple[int, int]:
    return sum(has_floor(Linear.atom(atom)) for atom in value.atoms), sum(map(len, value.terms))
