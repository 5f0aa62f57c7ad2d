"""Regions: sets of integer points, as disjoint conjunctions of forms that are all `>= 0`."""

from __future__ import annotations

from math import gcd

from polyana.affine.linear import Linear
from polyana.budget import check_limit

Conjunction = tuple[Linear, ...]
Region = tuple[Conjunction, ...]
EVERYWHERE: Region = ((),)
NOWHERE: Region = ()


def conjoin(known: Conjunction, *forms: Linear) -> Conjunction | None:
    """`known` and every `form >= 0`; None when a comparison of constants refutes that."""
    bounds = {form.terms: form.constant for form in known}
    for terms, constant in forms:
        if not terms:
            if constant < 0:
                return None
            continue
        common = gcd(*[c for _, c in terms])
        if common > 1:
            terms, constant = tuple((a, c // common) for a, c in terms), constant // common
        opposite = bounds.get(tuple([(a, -c) for a, c in terms]))
        if opposite is not None and opposite + constant < 0:
            return None
        bounds[terms] = min(constant, bounds.get(terms, constant))
    return tuple([Linear(*bound) for bound in bounds.items()])


def where(*forms: Linear) -> Region:
    """The region in which every form is `>= 0`."""
    both = conjoin((), *forms)
    return NOWHERE if both is None else (both,)


def intersect(first: Region, second: Region) -> Region:
    if first == EVERYWHERE or second == EVERYWHERE:
        return second if first == EVERYWHERE else first
    result: list[Conjunction] = []
    for a in first:
        result += [both for b in second if (both := conjoin(a, *b)) is not None]
        check_limit("cases", len(result), "the number of cases of a condition")
    return tuple(result)


def complement(region: Region) -> Region:
    """Every point outside `region`."""
    result = EVERYWHERE
    for forms in region:
        outside = [where(*forms[:i], form.negated()) for i, form in enumerate(forms)]
        result = intersect(result, tuple(part for parts in outside for part in parts))
    return result
