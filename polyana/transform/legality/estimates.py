"""The fast path of the legality test: the range of each gap, from the ranges of distances."""

from __future__ import annotations

from functools import lru_cache
from itertools import product
from math import inf
from typing import NamedTuple

from polyana.affine.expr import Constant, Dim, FloorDiv
from polyana.affine.linear import Linear, as_sum
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import comparable
from polyana.constraints.region import Region
from polyana.isl.dependence import Distance


class Sum(NamedTuple):
    """A constant plus multiples of the distances at some positions."""

    terms: tuple[tuple[int, int], ...]
    constant: int


class Quotient(NamedTuple):
    """The gap between two quotients whose numerators differ by a sum. The divisor 0 is any."""

    numerator: Sum
    divisor: int


class Estimate(NamedTuple):
    """A gap, as a sum plus multiples of gaps between quotients."""

    whole: Sum
    quotients: tuple[tuple[Quotient, int], ...] = ()


Estimates = tuple[tuple[Estimate | None, bool, bool], ...]
"""For each loop its gap, and whether a negative one and a positive one are sought."""


@lru_cache(maxsize=1024)
def estimate(source: Linear, sink: Linear, known: int) -> Estimate | None:
    """`sink - source`, if it follows from the first `known` distances."""
    if len(source.terms) != len(sink.terms):
        return None
    terms, constant, quotients = [], sink.constant - source.constant, []
    others = dict(sink.terms)
    for atom, factor in source.terms:
        if not isinstance(atom, FloorDiv):
            if others.pop(atom, None) != factor or (
                isinstance(atom, Dim) and atom.position >= known
            ):
                return None
            terms += [(atom.position, factor)] if isinstance(atom, Dim) else []
            continue
        alike = [
            x
            for x in others
            if isinstance(x, FloorDiv) and (x.rhs, others[x]) == (atom.rhs, factor)
        ]
        gaps = ((x, estimate(as_sum(atom.lhs), as_sum(x.lhs), known)) for x in alike)
        other, gap = next(((x, y) for x, y in gaps if y and not y.quotients), (atom, None))
        if gap is None:
            return None
        del others[other]
        divisor = atom.rhs.value if isinstance(atom.rhs, Constant) else 0
        # Forms keep their numerators' constants positive, which would hide a gap of -1.
        whole = (gap.whole.constant + divisor // 2) // divisor if divisor else 0
        numerator = gap.whole._replace(constant=gap.whole.constant - whole * divisor)
        quotients.append((Quotient(numerator, divisor), factor))
        constant += whole * factor
    return Estimate(Sum(tuple(terms), constant), tuple(quotients))


def _range(total: Sum, distance: Distance) -> tuple[float, float, int]:
    """The least and the greatest value, and how many of its distances vary."""
    least: float = total.constant
    most, varying = least, 0
    for position, factor in total.terms:
        low, high = distance[position] if factor > 0 else distance[position][::-1]
        varying += low is None or low != high
        least = -inf if low is None or least == -inf else least + factor * low
        most = inf if high is None or most == inf else most + factor * high
    return least, most, varying


def _quotient_range(quotient: Quotient, distance: Distance) -> tuple[float, float]:
    (least, most, _), divisor = _range(quotient.numerator, distance), quotient.divisor
    if not divisor:
        return min(least, 0), max(most, 0)
    return least if least == -inf else least // divisor, most if most == inf else -(
        -most // divisor
    )


@lru_cache(maxsize=4096)
def by_ranges(distance: Distance, levels: Estimates, ties: bool) -> bool | None:
    """Whether there is a sought pair; None if the ranges do not say.

    The ends of each range are attained. So are those of a gap in which only one distance varies,
    and that proves a pair as long as every gap before it is zero for all pairs.
    """
    every, zero = True, set[Quotient]()
    for gap, negative, positive in levels:
        if gap is None:
            return None
        least, most, varying = _range(gap.whole, distance)
        if gap.quotients:
            parts = [(least, most)]
            for quotient, factor in gap.quotients:
                ends = (0, 0) if quotient in zero else _quotient_range(quotient, distance)
                low, high = (x if abs(x) == inf else x * abs(factor) for x in ends)
                parts.append((low, high) if factor > 0 else (-high, -low))
            lows, highs = zip(*parts)
            least, most = -inf if -inf in lows else sum(lows), inf if inf in highs else sum(highs)
            varying = 2
            # Later loops matter only where this gap is zero, and parts of one sign then all are.
            if min(lows) >= 0 or max(highs) <= 0:
                zero.update(quotient for quotient, _ in gap.quotients)
        if (negative and least < 0) or (positive and most > 0):
            return True if every and varying < 2 else None
        if least > 0 or most < 0:
            return False
        every = every and least == 0 == most
    return ties and (True if every else None)


@lru_cache(maxsize=4096)
def are_apart(distance: Distance, source: Region, sink: Region) -> bool:
    """Whether ranges show that no pair starts in one region and ends in the other.

    That is so when a bound of each faces the other, and every pair moves away from it.
    """

    def exclude(first: Linear, second: Linear) -> bool:
        gap = estimate(first, second.times(-1), len(distance))
        return bool(gap and not gap.quotients and _range(gap.whole, distance)[0] > 0)

    return all(any(exclude(f, g) for f, g in product(*ends)) for ends in product(source, sink))


def with_offsets(dependence: DependenceModel) -> Distance:
    """The distance, and then ranges that cover the differences of indices in separate loops.

    Where one sweep writes `B[i]` and another reads `B[i - 1]`, the subscripts fix that difference.
    """
    source, sink = comparable(dependence.source, dependence.sink)
    depth = min(len(source.statement.loops), len(sink.statement.loops))
    found = [*dependence.distance] + [(None, None)] * (depth - len(dependence.distance))
    if len(source.cases) == len(sink.cases) == 1:
        for a, b in zip(source.cases[0].cell, sink.cases[0].cell):
            if a and b and a[0] == a[1] and b[0] == b[1] and a[0].terms == b[0].terms:
                match a[0].terms:
                    case ((Dim() as dim, 1),) if dim.position >= len(dependence.distance):
                        found[dim.position] = (a[0].constant - b[0].constant,) * 2
    return tuple(found)
