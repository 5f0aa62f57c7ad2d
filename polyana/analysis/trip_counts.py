"""How many times a loop runs: `max(0, ceil(span / step))`."""

from __future__ import annotations

from functools import lru_cache
from math import gcd
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.analysis.model import LoopModel, Model
from polyana.analysis.polynomials import polynomial_of
from polyana.constraints.optimum import hull
from polyana.constraints.region import Region, bounds_in, divisor_in, has_points, intersect, where
from polyana.ir.expressions import Expr, op
from polyana.ir.nodes import Loop, stride_of
from polyana.ir.piecewise import Piecewise


class TripFacts(NamedTuple):
    """What holds wherever the loop is entered. The divisor is 0 if it never runs."""

    constant: int | None
    divisor: int


def _span(loop: Loop) -> Expr:
    return op("-", loop.stop, loop.start) if loop.step > 0 else op("-", loop.start, loop.stop)


def steps_of(loop: Loop) -> Expr:
    """`ceil(span / step)`, which is negative when the bounds have crossed."""
    return op("ceildiv", _span(loop), stride_of(loop))


def trip_count_of(loop: Loop) -> Expr:
    return op("max", 0, steps_of(loop))


def trip_facts(model: Model, loop: LoopModel) -> TripFacts:
    trips = loop.scope.value(trip_count_of(loop.node))
    if trips is None:
        return _polynomial_facts(loop)
    if len(trips) == 1 and not trips[0][1].terms:
        return TripFacts(trips[0][1].constant, trips[0][1].constant)
    # A loop that is never entered is judged by its own bounds.
    return _facts(trips, loop.reach) or _facts(trips, model.context) or _NEVER


_NEVER = TripFacts(0, 0)


def _polynomial_facts(loop: LoopModel) -> TripFacts:
    """For bounds that are not affine: true facts, though there may be stronger ones."""
    span, step = polynomial_of(_span(loop.node), loop.scope), abs(loop.node.step)
    if span is None or loop.node.scale:
        return TripFacts(None, 1)
    slopes = [c for factors, c in span.terms.items() if factors]
    offset = -(-span.terms.get((), 0) // step)
    if not slopes:
        return TripFacts(max(0, offset), max(0, offset))
    if any(c % step for c in slopes):
        return TripFacts(None, 1)
    return TripFacts(None, gcd(offset, *(c // step for c in slopes)))


@lru_cache(maxsize=1024)
def _facts(trips: Piecewise, reach: Region) -> TripFacts | None:
    found, divisor = None, 0
    for when, form in trips:
        for part in intersect(reach, (when,)):
            found = hull([found, bounds_in((part,), form)])
            divisor = divisor if divisor == 1 else gcd(divisor, divisor_in((part,), form))
            if divisor == 1 and found and found[0] != found[1]:
                return TripFacts(None, 1)  # whatever the other cases are: a tile has hundreds
    if found is None:
        return None
    least, greatest = found
    if least is not None and least == greatest:
        return TripFacts(least, least)
    return TripFacts(None, divisor)


@lru_cache(maxsize=1024)
def single_form(trips: Piecewise, context: Region) -> tuple[Linear, bool] | None:
    """A form that gives the trip count in all of `context`, and whether it needs `max(0, ...)`."""

    def differs(region: Region, first: Linear, second: Linear) -> bool:
        gap = first.minus(second)
        apart = where(gap.shifted(-1)) + where(gap.negated())
        return has_points(intersect(intersect(context, region), apart))

    for candidate in dict.fromkeys(form for _, form in trips if form.terms):
        runs, idle = where(candidate), where(candidate.negated())
        if not any(
            differs(intersect((when,), runs), form, candidate)
            or differs(intersect((when,), idle), form, Linear())
            for when, form in trips
        ):
            return candidate, has_points(intersect(context, idle))
    return None
