import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from polyana.affine.expr import dim, symbol
from polyana.budget import limits
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.lattice import reduced_basis
from polyana.constraints.points import EmptySetError
from polyana.constraints.steps import Steps
from polyana.errors import LimitError
from polyana.isl.convert import to_isl
from tests.support.point_sets import members, points, random_system, satisfies, solutions

parse = FlatAffineConstraints.parse
BIG = 2**70


@pytest.mark.parametrize("size", [2, 7, 100, BIG])
def test_samples_and_bounds_match_enumeration(size):
    rng, empty = random.Random(size), 0
    for _ in range(120):
        system = random_system(rng, rng.randint(1, 2), rng.randint(0, 1), size=size)
        found = solutions(system)
        assert system.is_empty() == (not found)
        assert system.sample() in (found or [None])
        empty += not found
        for column, values in enumerate(zip(*found)):
            assert system.constant_bounds(column) == (min(values), max(values))
    assert 15 < empty < 105


@pytest.mark.parametrize("size", [3, 50, BIG])
def test_unbounded_systems_match_isl(size):
    rng, empty = random.Random(size), 0
    for _ in range(150):
        system = random_system(rng, rng.randint(1, 4), size=size, bounded=False)
        sample = system.sample()
        assert (sample is None) == system.is_empty() == to_isl(system).is_empty()
        assert sample is None or satisfies(system, sample)
        empty += sample is None
    assert 15 < empty < 135


@pytest.mark.parametrize("size", [3, 50, BIG])
def test_bounds_are_reached_and_not_passed_according_to_isl(size):
    rng = random.Random(size)
    for _ in range(40):
        system = random_system(rng, rng.randint(1, 3), size=size, bounded=False)
        if system.is_empty():
            continue
        theirs = to_isl(system)
        for bound, sign in zip(system.constant_bounds(0), (-1, 1)):
            # The far threshold is past any vertex that these coefficients can make.
            edge = sign * size**20 if bound is None else bound
            rest = [0] * (system.num_dims - 1)
            at, past = (system.with_inequality([sign, *rest, -sign * edge - k]) for k in (0, 1))
            assert not to_isl(at).is_empty(), theirs
            assert to_isl(past).is_empty() == (bound is not None), theirs


def test_locals_are_existential():
    rng = random.Random(0)
    for _ in range(60):
        system = random_system(rng, 1, rng.randint(0, 1), rng.randint(1, 2))
        assert members(system) == points(system)


@pytest.mark.parametrize(
    ("text", "empty"),
    [
        ("() : ()", False),
        ("() : (0 >= 1)", True),
        ("(x, y) : (2*x + 4*y == 7)", True),
        ("(x, y) : (27 <= 11*x + 13*y <= 45, -10 <= 7*x - 9*y <= 4)", True),
        ("(x, y, z) : (27 <= 11*(x + z) + 13*y <= 45, -10 <= 7*(x + z) - 9*y <= 4, z > y)", True),
        ("(x, y, z) : (x + y == 2*z, x - y == 1)", True),
        ("(x, y) : (x >= 0, y >= 0, 12223*x + 12224*y == 149389505)", True),
        ("(x, y) : (x >= 0, y >= 0, 12223*x + 12224*y == 149389506)", False),
        (f"(x, y) : (x >= 0, y >= 0, {BIG}*x + {BIG + 1}*y == {BIG * BIG - BIG - 1})", True),
        (f"(x, y) : (x >= 0, y >= 0, {BIG}*x + {BIG + 1}*y == {BIG * BIG - BIG})", False),
        (f"(x, y) : (1 <= {BIG + 1}*x - {BIG}*y <= 2, 3 <= x <= {BIG})", True),
        (f"(x, y) : (1 <= {BIG + 1}*x - {BIG}*y <= 2, 3 <= x)", False),
    ],
)
def test_known_systems(text, empty):
    system = parse(text)
    assert system.is_empty() == empty
    assert system.sample() is None if empty else satisfies(system, system.sample())


def test_a_knapsack_that_defeats_branching_on_the_given_columns():
    weights = [12223, 12224, 36674, 61119, 85569]
    nonnegative = [[int(i == j) for j in range(6)] for i in range(5)]
    for total in (89643481, 89643482):
        system = FlatAffineConstraints(5, 0, 0, [[*weights, -total]], nonnegative)
        with limits(solver_steps=20_000):
            assert system.is_empty() == to_isl(system).is_empty() == (total == 89643481)


def test_empty_is_not_unbounded():
    assert parse("(x, y) : (x >= y)").constant_bounds("x") == (None, None)
    assert parse("(x) : (3*x >= 4)").constant_bounds(0) == (2, None)
    hollow = parse("(x, y, z) : (x + y == 2*z, x - y == 1)")
    for ask in (hollow.constant_bounds, hollow.bounds_of, hollow.symbolic_bounds):
        with pytest.raises(EmptySetError):
            ask(0)
    assert hollow.constant_extent(0) == 0
    assert hollow.bounding_box().is_empty()


def test_bounds_of_expressions_match_enumeration():
    rng = random.Random(1)
    for _ in range(60):
        system = random_system(rng, 1, 1, rng.randint(0, 1))
        inner = dim(0) * rng.randint(-5, 5) + symbol(0) * rng.choice([1, 3, BIG + 1])
        expr = (inner % 7 + inner // 3).ceildiv(2) - dim(0) * rng.randint(0, 3)
        if values := [expr.evaluate([d], [s]) for d, s in points(system)]:
            assert system.bounds_of(expr) == (min(values), max(values))
    assert parse("(i) : (i >= 0)").bounds_of("i * 2 % 8") == (0, 6)


def market_split(rows, columns):
    rng = random.Random(0)
    weights = [[rng.randint(0, 99) for _ in range(columns)] for _ in range(rows)]
    binary = [
        [*(sign * (i == j) for j in range(columns)), int(sign < 0)]
        for i in range(columns)
        for sign in (1, -1)
    ]
    return FlatAffineConstraints(columns, 0, 0, [[*w, -sum(w) // 2] for w in weights], binary)


def test_a_hard_system_ends_in_a_limit_error():
    hard = market_split(5, 40)
    for ask in (hard.is_empty, hard.sample, hard.remove_redundant, hard.bounding_box):
        with limits(solver_steps=30_000), pytest.raises(LimitError, match="solver_steps"):
            ask()


def test_threads_get_the_same_answers():
    systems = [random_system(random.Random(seed), 3, size=40) for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda s: s.sample(), systems)) == [s.sample() for s in systems]


def test_a_reduced_basis_is_unimodular_and_short():
    rng = random.Random(2)
    for _ in range(20):
        # A product of shears spans the standard lattice, whose short vectors are known.
        matrix = [[int(i == j) for j in range(4)] for i in range(4)]
        for _ in range(12):
            (a, b), factor = rng.sample(range(4), 2), rng.randint(-1000, 1000)
            matrix[a] = [x + factor * y for x, y in zip(matrix[a], matrix[b])]
        basis = reduced_basis(matrix, Steps())
        images = [[sum(a * b for a, b in zip(row, v)) for row in matrix] for v in basis]
        assert round(abs(np.linalg.det(images))) == 1
        assert max(sum(x * x for x in image) for image in images) <= 8
