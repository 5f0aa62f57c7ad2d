"""Cross-check many seeded random expressions, systems and boxes.

    python -m tests.checking.long_run [--count 100000] [--first 0] [--every 1] [KIND ...]

The tests run a few seeds of each kind through the same functions.
"""

import argparse
import random
import sys
import time
from collections import Counter
from functools import cache

import polyana as pa
from polyana.affine.expr import constant
from polyana.checking.algebra import AlgebraChecks
from polyana.checking.boxes import BoxChecks, between
from polyana.checking.expressions import expression_checks
from polyana.checking.report import ISL, compare, equal
from polyana.checking.sets import same_sets
from polyana.checking.systems import SystemChecks
from polyana.constraints.box import HyperRectangularSet
from polyana.isl.judge import IslSet
from tests.support.expressions import NUM_DIMS, NUM_SYMBOLS, count_divisions, random_expr

POINTS = 12
SYMBOLS = ("M", "N")


def is_huge(seed):
    """One case in five has coefficients past 2**64."""
    return seed % 5 == 0


def expression(seed, rng, thorough):
    expr = random_expr(rng, rng.randint(1, 4), semi_affine=seed % 3 == 0, huge=is_huge(seed))
    checks = expression_checks(expr, NUM_DIMS, NUM_SYMBOLS, POINTS)

    def promises():
        simple = expr.simplify()
        yield equal({}, simple.simplify(), simple)
        yield equal({}, max(map(count_divisions, (expr, simple))), count_divisions(expr))

    def idempotent():
        yield compare("simplify is idempotent and adds no division", "itself", promises())

    return expr, [idempotent, *(checks if thorough else checks[:1])]


def system(seed, rng, thorough):
    dims, symbols, locals_ = rng.randint(1, 3), rng.randint(0, 1), rng.choice([0, 0, 1])
    width = dims + symbols + locals_

    def entry(largest):
        scale = 2**64 + rng.randrange(9) if is_huge(seed) and rng.random() < 0.3 else 1
        return rng.randint(-largest, largest) * scale + rng.randint(-1, 1) * (scale > 1)

    def row():
        largest = rng.choice([1, 2, 3, 7])
        return [entry(largest) if rng.random() < 0.7 else 0 for _ in range(width)] + [entry(9)]

    inequalities = [row() for _ in range(rng.randint(1, 4))]
    if rng.random() < 0.3:  # a thin slab, whose integer points are the hard ones to find
        inequalities.append([-x for x in inequalities[0]])
        inequalities[-1][-1] += rng.randrange(3)
    if rng.random() < 0.5:
        units = ([sign * (i == j) for j in range(width)] for i in range(width) for sign in (1, -1))
        inequalities += [[*unit, rng.randint(0, 6)] for unit in units]
    equalities = [row() for _ in range(rng.choice([0, 0, 1, 1, 2]))]
    made = pa.FlatAffineConstraints(dims, symbols, locals_, equalities, inequalities)
    checks = SystemChecks(made, POINTS)
    return made, [*checks.all(), *AlgebraChecks(checks).all()] if thorough else [checks.emptiness]


def box(seed, rng, thorough):
    dims, (m, n) = rng.randint(1, 2), (pa.symbol(0), pa.symbol(1))

    def bound():
        scale = 2**64 + 1 if is_huge(seed) and rng.random() < 0.4 else rng.choice([1, 1, 2, 4])
        slope = rng.choice([constant(0), constant(0), m, n, n, m + n, n - m, n // 2])
        return slope * scale + rng.randint(-4, 4)

    def side(shift):
        counts = rng.choices([0, 1, 1, 1, 1, 2, 3], k=dims)
        return [[bound() + shift for _ in range(count)] for count in counts]

    def parts():
        assumed = rng.sample(["M >= 0", "N >= 1", "N % 4 == 0", "4 * M < N"], rng.randrange(3))
        return side(-2), side(2), context(" and ".join(assumed))

    given = parts()
    made = HyperRectangularSet(*given, symbol_names=SYMBOLS)
    points = between(*given, dims + 2)

    def merged():
        names = made.dim_names + SYMBOLS
        yield from same_sets(IslSet.of(made.to_constraints()), points, names)
        yield equal({}, made.is_empty(), points.sample() is None)

    def merging():
        yield compare("merged bounds, as constraints, and is_empty", ISL, merged())

    if not thorough:
        return made, [merging]
    other = HyperRectangularSet(*parts(), symbol_names=SYMBOLS)
    return made, [merging, *BoxChecks(made, POINTS, other).all()]


@cache
def context(text):
    return pa.FlatAffineConstraints.parse(text, (), SYMBOLS) if text else None


KINDS = {"expressions": expression, "systems": system, "boxes": box}


def run_case(kind, seed, thorough=True):
    """The value for a seed, and its comparisons: all of them, or only the main ones."""
    # On huge numbers each step of isl is slow, so it gets fewer.
    budget = 5_000 if is_huge(seed) else 200_000
    with pa.limits(solver_steps=200_000, isl_operations=budget, counting_steps=2_000):
        value, checks = KINDS[kind](seed, random.Random(f"{kind} {seed}"), thorough)
        return value, [comparison for check in checks for comparison in check()]


def run(kind, seeds, every):
    """Print each disagreement and then the totals; return how many there were."""
    totals, refused, start = Counter(), Counter(), time.process_time()
    for done, seed in enumerate(seeds, 1):
        value, comparisons = run_case(kind, seed, seed % every == 0)
        for comparison in comparisons:
            totals[comparison.status] += 1
            if "past the limit" in comparison.note:
                refused[comparison.answer.split()[0]] += 1
            if comparison.status == "differ":
                print(f"{kind}, seed {seed}: {comparison}\n{value!r}", flush=True)
        if done % 5000 == 0 or done == len(seeds):
            print(
                f"{kind}: {done} cases in {time.process_time() - start:.0f} s of CPU; comparisons: "
                f"{totals['agree']} agree, {totals['differ']} differ, {totals['skipped']} skipped "
                f"(at a limit: {dict(refused) or 'none'})",
                flush=True,
            )
    return totals["differ"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--count", type=int, default=100_000, help="cases of each kind")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--every", type=int, default=1, help="only every Nth case gets all checks")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"no such kind: {', '.join(unknown)}")
    seeds = range(options.first, options.first + options.count)
    differing = sum(run(kind, seeds, options.every) for kind in options.kinds or KINDS)
    sys.exit(1 if differing else 0)


if __name__ == "__main__":
    main()
