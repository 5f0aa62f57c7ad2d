"""Regions: sets of integer points, as disjoint conjunctions of forms that are all `>= 0`.

This is the working view of a set. It has no names and no count of its dims, so regions combine
with no alignment. `FlatAffineConstraints` and `ConstraintUnion` are the same sets with named
columns: `points_of` and `region_of` go from one view to the other.

`where`, `intersect` and `complement` only compare constants, so they are quick and may leave
parts that have no point. The other functions ask the solver, and are exact.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import gcd

from polyana.affine.interval import Bounds
from polyana.affine.linear import Conjunction as Conjunction
from polyana.affine.linear import Linear
from polyana.affine.linear import conjoin as conjoin
from polyana.budget import check_limit
from polyana.constraints.conjunction import as_rows, is_empty
from polyana.constraints.optimum import hull, value_divisor, value_range
from polyana.constraints.rows import Row, System
from polyana.constraints.steps import Steps

Region = tuple[Conjunction, ...]
EVERYWHERE: Region = ((),)
NOWHERE: Region = ()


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


def has_points(region: Region) -> bool:
    return not all(map(is_empty, region))


def pruned(region: Region) -> Region:
    """A union without its empty parts, which would otherwise multiply with each intersection."""
    return region if len(region) < 2 else tuple(x for x in region if not is_empty(x))


def subtract(first: Region, second: Region, steps: Steps | None = None) -> Region:
    """The points of `first` that are not in `second`, in parts that all have a point."""
    result = []
    for part in outside(first, second, steps or Steps()):
        result.append(part)
        check_limit("cases", len(result), "the number of pieces of a difference")
    return tuple(result)


def is_subset(first: Region, second: Region) -> bool:
    return next(outside(first, second, Steps()), None) is None


def outside(parts: Iterable[Conjunction], others: Region, steps: Steps) -> Iterator[Conjunction]:
    """What `others` leave of each part, piece by piece. Either may have parts that overlap."""
    pending = [(forms, 0) for forms in parts if not is_empty(forms, steps)][::-1]
    while pending:
        forms, done = pending.pop()
        if done == len(others):
            yield forms
            continue
        cuts = [forms]
        if _meet(forms, others[done], steps) is not None:
            cuts = []
            for form in others[done]:  # each form in turn cuts off the points that break it
                if (cut := _meet(forms, (form.negated(),), steps)) is not None:
                    cuts.append(cut)
                    forms += (form,)
        pending += [(cut, done + 1) for cut in reversed(cuts)]


def _meet(first: Conjunction, second: Conjunction, steps: Steps) -> Conjunction | None:
    both = conjoin(first, *second)
    return None if both is None or is_empty(both, steps) else both


def bounds_in(region: Region, form: Linear) -> Bounds | None:
    """The least and the greatest value of a form; None if the region has no point."""
    return hull(value_range(*_problem(forms, form), Steps()) for forms in region)


def divisor_in(region: Region, form: Linear) -> int:
    """The greatest common divisor of the values of a form; 0 if it has no value but 0."""
    return gcd(*(value_divisor(*_problem(forms, form), Steps()) for forms in region))


def _problem(forms: Conjunction, objective: Linear) -> tuple[System, Row]:
    atoms, (row, *rows), definitions = as_rows([objective, *forms])
    return System(len(atoms), (), rows + definitions), row
