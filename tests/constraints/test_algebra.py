"""Set algebra against plain enumeration, and against isl where the sets are unbounded."""

import os
import random
from itertools import product

import pytest

import polyana as pa
from polyana.constraints.flat import from_forms
from polyana.constraints.points import region_of
from tests.support.point_sets import WINDOW, random_box, random_system
from tests.support.point_sets import points as enumerated

SEEDS = range(int(os.environ.get("POLYANA_SEEDS", 40)))
parse = pa.FlatAffineConstraints.parse


def random_set(rng, dims, symbols, bounded=True):
    """One or two pieces with up to two locals, and their points if they are bounded."""
    pieces = [
        random_system(rng, dims, symbols, rng.randint(0, min(2, 4 - dims - symbols)), 3, bounded)
        for _ in range(rng.choice([1, 1, 2]))
    ]
    whole = pieces[0].union(pieces[-1])
    return whole, set().union(*map(enumerated, pieces)) if bounded else None


def listed(x):
    values = product(WINDOW, repeat=x.num_symbols)
    return {point + symbols for symbols in values for point in x.points(symbols)}


def extremes(points, free, pick):
    """For each value of the other columns, the point that `pick` chooses."""
    groups = {}
    for point in points:
        groups.setdefault(point[: free.start] + point[free.stop :], []).append(point)
    return {pick(group) for group in groups.values()}


@pytest.mark.parametrize("seed", SEEDS)
def test_sets_against_enumeration(seed):
    rng = random.Random(seed)
    dims, symbols = rng.choice([(1, 0), (2, 0), (1, 1), (1, 1), (2, 1), (1, 2)])
    (a, in_a), (b, in_b) = (random_set(rng, dims, symbols) for _ in range(2))
    for at in product((-1, 2), repeat=symbols):
        assert a.points(at) == sorted(x[:dims] for x in in_a if x[dims:] == at)
    assert listed(a.difference(b)) == in_a - in_b
    assert a.is_subset(b) == (in_a <= in_b)
    assert a.is_equal(b) == (in_a == in_b)
    assert a.intersect(b).is_subset(b)
    assert listed(a.lexmin()) == extremes(in_a, range(dims), min)
    assert listed(b.lexmax()) == extremes(in_b, range(dims), max)
    parts = [listed(from_forms(a.dim_names, a.symbol_names, (), x)) for x in region_of(a)]
    assert sorted(point for part in parts for point in part) == sorted(in_a)


@pytest.mark.parametrize("seed", SEEDS)
def test_unbounded_sets_against_isl(seed):
    rng = random.Random(seed)
    dims = rng.randint(1, 2)
    (a, _), (b, _) = (random_set(rng, dims, 1, bounded=False) for _ in range(2))
    assert pa.to_isl(a.difference(b)).is_equal(pa.to_isl(a).subtract(pa.to_isl(b)))
    assert a.is_subset(b) == pa.to_isl(a).is_subset(pa.to_isl(b))
    above = a.intersect(" and ".join(f"d{dim} + s0 >= {dim}" for dim in range(dims)))
    assert pa.to_isl(above.lexmin()).is_equal(pa.to_isl(above).lexmin())


@pytest.mark.parametrize("seed", SEEDS[:20])
def test_relations_against_enumeration(seed):
    rng = random.Random(seed)
    (a, in_a), (b, in_b), (c, in_c) = (random_set(rng, dims, 1) for dims in (2, 2, 1))
    r, s = (pa.Relation(x.pieces, ("x", "y"), ("N",), 1) for x in (a, b))
    assert listed(r.inverse()) == {(y, x, n) for x, y, n in in_a}
    assert listed(r.then(s)) == {(x, z, n) for x, y, n in in_a for z in WINDOW if (y, z, n) in in_b}
    assert listed(r.apply(c)) == {(y, n) for x, y, n in in_a if (x, n) in in_c}
    assert listed(r.deltas()) == {(y - x, n) for x, y, n in in_a}
    assert listed(r.lexmin()) == extremes(in_a, range(1, 2), min)
    assert r.difference(s).num_source_dims == 1


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_boxes_against_enumeration(seed):
    rng = random.Random(seed)
    (a, in_a), (b, in_b) = (random_box(rng, 1) for _ in range(2))
    window = parse("(i)[s0, s1] : (-3 <= i <= 3, -3 <= s0 <= 3, -3 <= s1 <= 3)")
    assert listed(window.intersect(a.difference(b.to_constraints()))) == in_a - in_b
    assert window.intersect(a).is_subset(b) == (in_a <= in_b)
    assert a.is_equal(a.to_constraints())
    for at in product((-2, 1), repeat=2):
        assert a.lexmax().points(at) == a.points(at)[-1:]


def test_locals_that_depend_on_each_other():
    stamps = parse("(n, a, b) : (n == 5*a + 7*b, a >= 0, b >= 0)").project_out(1, 2)
    missing = parse("(n) : (n >= 0)").difference(stamps)
    assert [n for (n,) in missing.points()] == [1, 2, 3, 4, 6, 8, 9, 11, 13, 16, 18, 23]
    nuggets = parse("(n, a, b, c) : (n == 6*a + 9*b + 20*c, a >= 0, b >= 0, c >= 0)")
    assert parse("(n) : (n >= 0)").difference(nuggets.project_out(1, 3)).lexmax().points() == [
        (43,)
    ]


def test_symbols_match_by_name():
    a, b = parse("(i)[N, M] : (0 <= i < N, i < M)"), parse("(j)[M] : (j < M)")
    assert a.is_subset(b) and not b.is_subset(a)
    assert b.difference(a).symbol_names == ("M", "N")


def test_an_optimum_or_a_list_that_does_not_exist_is_refused():
    ray = parse("(i, j)[N] : (i >= N, j <= i)")
    for question in (ray.lexmin, ray.lexmax, lambda: ray.points([0])):
        with pytest.raises(pa.UnboundedError):
            question()
    # An unbounded piece does no harm when another one comes before it.
    assert ray.union("i == N - 1 and j == 5").lexmin().points([3]) == [(2, 5)]
    assert parse("(i) : (0 < 2 * i < 2)").lexmin().is_empty()
    with pytest.raises(pa.LimitError, match="trace_steps"):
        parse("(i, j) : (0 <= i < 1000000000, 0 <= j < 2)").points()


def test_points_far_apart_are_listed_at_once():
    sparse = parse(f"(i) : (0 <= i <= {2 * 10**30}, i mod {10**30} == 0)")
    assert sparse.points() == [(0,), (10**30,), (2 * 10**30,)]


def test_sides_that_do_not_fit_are_refused():
    r = pa.Relation.from_map(pa.AffineMap.parse("(i, j) -> (i + j)"))
    for call in (r.deltas, lambda: r.then(r), lambda: r.apply(parse("(i) : (i >= 0)"))):
        with pytest.raises(pa.InvalidArgumentError, match="dims"):
            call()
