"""Bounds that follow from a few facts, by Fourier-Motzkin elimination.

This is a quick prover for the simplifier, not a solver. It treats a product or a symbolic
quotient as one more unknown, and it drops facts when there are too many. Both only widen a
bound, so every bound holds, but it need not be the tightest.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from itertools import islice, product
from math import gcd

from polyana.affine.expr import AffineExpr, CeilDiv, Constant, Division, FloorDiv, Mod
from polyana.affine.interval import Bounds
from polyana.affine.linear import Linear, as_sum, conjoin

_MOST_DIVISIONS = 12
_MOST_ROWS = 128
_TARGET = Constant(0)  # no form has a constant as an atom, so this names a fresh unknown


def bounds_from(facts: Sequence[tuple[AffineExpr, bool]], form: Linear) -> Bounds:
    """Bounds on `form` at the integer points where the facts hold and all is defined.

    A fact is an expression, with whether it is `== 0` rather than `>= 0`.
    """
    stated = [(as_sum(expr), is_equality) for expr, is_equality in facts]
    stated += _definitions([form, *(row for row, _ in stated)])
    rows = [row for row, is_equality in stated if not is_equality]
    equalities = [row for row, is_equality in stated if is_equality]
    while equalities:
        equality = equalities.pop()
        unit = next((term for term in reversed(equality.terms) if abs(term[1]) == 1), None)
        if unit is None:
            rows += [equality, equality.times(-1)]
        else:
            form, *rows = (_without(row, equality, *unit) for row in (form, *rows))
            equalities = [_without(row, equality, *unit) for row in equalities]
    if not form.terms:
        return form.constant, form.constant
    # The form is `stride * target + constant`, so its bounds round to that stride.
    stride = gcd(*(c for _, c in form.terms))
    link = Linear(form.terms).floordiv(stride).minus(Linear.atom(_TARGET))
    offsets = dict(_eliminated([link, link.times(-1), *rows]))
    low, high = offsets.get(((_TARGET, 1),)), offsets.get(((_TARGET, -1),))
    return (
        None if low is None else form.constant - low * stride,
        None if high is None else form.constant + high * stride,
    )


def _definitions(forms: Iterable[Linear]) -> list[tuple[Linear, bool]]:
    """What is known of the outermost divisions in `forms`: rows, and whether each is `== 0`."""
    rows: list[tuple[Linear, bool]] = []
    seen: set[AffineExpr] = set()
    queue = deque(atom for form in forms for atom, _ in form.terms)
    while queue and len(seen) < _MOST_DIVISIONS:
        atom = queue.popleft()
        if not isinstance(atom, Division) or atom in seen:
            continue
        seen.add(atom)
        value, dividend, divisor = Linear.atom(atom), as_sum(atom.lhs), as_sum(atom.rhs)
        new = [(divisor.shifted(-1), False)]
        if isinstance(atom, Mod):
            new += [(value, False), (divisor.minus(value).shifted(-1), False)]
            if not divisor.terms:
                quotient = Linear.atom(FloorDiv(atom.lhs, atom.rhs))
                new.append((dividend.minus(value).plus(quotient, -divisor.constant), True))
                seen.add(quotient.terms[0][0])
        elif not divisor.terms:
            rest = dividend.plus(value, -divisor.constant)
            rest = rest.times(-1) if isinstance(atom, CeilDiv) else rest
            new += [(rest, False), (divisor.minus(rest).shifted(-1), False)]
        rows += new
        queue.extend(inner for row, _ in new for inner, _ in row.terms)
    return rows


def _without(row: Linear, equality: Linear, atom: AffineExpr, sign: int) -> Linear:
    coefficient = dict(row.terms).get(atom)
    return row.plus(equality, -coefficient * sign) if coefficient else row


def _eliminated(rows: list[Linear]) -> list[Linear]:
    """What the rows, each `>= 0`, say about the target alone."""
    while True:
        rows = list(conjoin((), *rows) or ())[:_MOST_ROWS]
        signs = Counter((atom, c > 0) for row in rows for atom, c in row.terms)
        pairs = {atom: signs[atom, True] * signs[atom, False] for atom, _ in signs}
        pairs.pop(_TARGET, None)
        if not pairs:
            return rows
        if free := {atom for atom, count in pairs.items() if not count}:
            rows = [row for row in rows if free.isdisjoint(dict(row.terms))]
            continue
        atom = min(pairs, key=pairs.__getitem__)
        weighted = [(dict(row.terms).get(atom, 0), row) for row in rows]
        opposed = product((w for w in weighted if w[0] > 0), (w for w in weighted if w[0] < 0))
        rows = [row for weight, row in weighted if not weight]
        rows += [a.times(-k).plus(b, j) for (j, a), (k, b) in islice(opposed, _MOST_ROWS)]
