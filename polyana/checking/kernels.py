"""Cross-checks of a kernel: its loops and statements here, and the rest beside this file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from math import gcd

from polyana.analysis.model import Model
from polyana.checking.answers import KernelAnswers, LoopAnswers, StatementAnswers
from polyana.checking.counts import check_counts
from polyana.checking.dependences import check_dependences
from polyana.checking.evaluation import formula_at
from polyana.checking.nests import Nest, Place, places
from polyana.checking.regions import check_regions
from polyana.checking.report import (
    ENUMERATION,
    ISL,
    Comparison,
    CrosscheckReport,
    Outcome,
    Outcomes,
    compare,
    equal,
)
from polyana.checking.runs import Runs
from polyana.checking.sets import AGREED, covers, same_sets
from polyana.errors import UnsupportedError
from polyana.ir.nodes import Loop
from polyana.isl.judge import IslFunction, IslSet


def check_kernel(kernel: KernelAnswers, model: Model, points: int) -> CrosscheckReport:
    runs = Runs(kernel, model, points)
    # Dependences go first, because their witnesses suggest sizes to trace at.
    dependences, comparisons = list(check_dependences(runs)), list[Comparison]()
    loops, statements = iter(kernel.loops), iter(kernel.statements)
    for node, place in places(runs.program.body, Place()):
        nest = Nest(runs.program, place)
        if isinstance(node, Loop):
            loop = next(loops)
            inside = Nest(runs.program, place._replace(loops=(*place.loops, node)))
            comparisons += [
                *_check_range(loop, node, nest, inside),
                *_check_loop(loop, node, nest, runs),
            ]
        else:
            comparisons += _check_domain(next(statements), nest, runs)
    return CrosscheckReport(
        f"kernel {kernel.name}",
        (*comparisons, *dependences, *check_counts(runs), *check_regions(runs)),
    )


def _check_domain(statement: StatementAnswers, nest: Nest, runs: Runs) -> Iterator[Comparison]:
    def by_isl() -> Outcomes:
        judged = same_sets if statement.exact else covers
        yield from judged(IslSet.of(statement.domain), nest.reached(), nest.names)

    traced = ((run, run.instances[statement.name]) for run in runs.traces)
    cases = runs.same_points(statement.domain, statement.exact, traced)
    yield compare(f"domain of {statement.name}", ISL, by_isl())
    yield compare(f"domain of {statement.name}", ENUMERATION, cases, runs.note(statement.exact))


def _check_range(loop: LoopAnswers, node: Loop, nest: Nest, inside: Nest) -> Iterator[Comparison]:
    def domain() -> Outcomes:
        judged = same_sets if loop.exact else covers
        yield from judged(IslSet.of(loop.domain), inside.reached(), inside.names)

    def bounds() -> Outcomes:
        depth = len(nest.indices)
        ours = theirs = nest.reached().with_free(depth)
        index, ascends = ours.variable(depth), node.step > 0
        theirs &= index.where(">=" if ascends else "<=", inside.value(node.start))
        theirs &= index.where("<" if ascends else ">", inside.value(node.stop))
        for comparison, side in ((">=", loop.lower), ("<=", loop.upper)):
            if side is None:
                raise UnsupportedError("a bound is not the min or max of affine expressions")
            for bound in side.map.results:
                ours &= index.where(comparison, ours.function(bound, depth + 1))
        yield from same_sets(ours, theirs, inside.names)

    yield compare(f"domain of loop {loop.name}", ISL, domain())
    yield compare(f"bounds of {loop.name}", ISL, bounds())


def _check_loop(loop: LoopAnswers, node: Loop, nest: Nest, runs: Runs) -> Iterator[Comparison]:
    entries = [
        (run.sizes | outer, count) for run in runs.traces for outer, count in run.trips[loop.name]
    ]

    def formula() -> Outcomes:
        if (ours := loop.trip_count) is None:
            raise UnsupportedError("it depends on data")
        used = sorted(symbol.name for symbol in ours.free_symbols)
        distinct = {(*(at[name] for name in used), count): (at, count) for at, count in entries}
        for at, count in runs.sampled(list(distinct.values())):
            yield equal(at, formula_at(ours, at), count)

    def constant() -> Outcomes:
        if (ours := loop.constant_trip_count) is not None:
            yield from (equal(at, ours, count) for at, count in entries)
        elif len({count for _, count in entries}) > 1:
            yield AGREED

    def divisor() -> Outcomes:
        ours = loop.trip_count_divisor
        for at, count in entries:
            yield Outcome(at, ours, f"{count} trips", gcd(ours, count) == ours)

    @cache
    def in_isl() -> tuple[IslSet, IslFunction, tuple[int, ...]]:
        reached, trips = nest.reached(), nest.trip_count(node)
        if (first := reached.sample()) is None:
            raise UnsupportedError("the loop is never entered")
        return reached, trips, first

    def constant_by_isl() -> Outcomes:
        reached, trips, first = in_isl()
        ours = loop.constant_trip_count
        other = (reached & trips.where("!=", trips.at(first) if ours is None else ours)).sample()
        if other is None:
            agrees = ours is not None or not loop.exact
            yield Outcome(dict(zip(nest.names, first)), ours, f"always {trips.at(first)}", agrees)
        else:
            yield Outcome(dict(zip(nest.names, other)), ours, trips.at(other), ours is None)

    def divisor_by_isl() -> Outcomes:
        # We find the divisor from samples. This proves it instead: it divides every count, and
        # no prime that is left in one count divides them all.
        from sympy import factorint

        reached, trips, first = in_isl()
        ours = loop.trip_count_divisor

        def not_divided_by(factor: int) -> tuple[int, ...] | None:
            return (
                reached & (trips.apply("mod", factor) if factor else trips).where("!=", 0)
            ).sample()

        if (point := not_divided_by(ours)) is not None:
            yield Outcome(dict(zip(nest.names, point)), ours, f"{trips.at(point)} trips", False)
        yield AGREED
        if loop.exact and ours:
            point = not_divided_by(0)
            at = dict(zip(nest.names, first if point is None else point))
            yield Outcome(at, ours, "0, as the loop never runs", point is not None)
            for prime in factorint(trips.at(point or first) // ours):
                yield Outcome(at, ours, ours * prime, not_divided_by(ours * prime) is not None)

    yield compare(f"trip_count of {loop.name}", ENUMERATION, formula())
    yield compare(f"constant_trip_count of {loop.name}", ISL, constant_by_isl())
    yield compare(f"constant_trip_count of {loop.name}", ENUMERATION, constant())
    yield compare(f"trip_count_divisor of {loop.name}", ISL, divisor_by_isl())
    yield compare(f"trip_count_divisor of {loop.name}", ENUMERATION, divisor())
