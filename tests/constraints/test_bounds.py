import random
from collections import defaultdict
from itertools import product

import pytest

from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.errors import InvalidArgumentError
from polyana.isl.convert import to_isl
from tests.support.point_sets import members, points, random_system

parse = FlatAffineConstraints.parse


def slices(found, num_dims):
    """The dims of the points, by the values of the symbols."""
    by_symbols = defaultdict(set)
    for point in found:
        by_symbols[point[num_dims:]].add(point[:num_dims])
    return by_symbols


@pytest.mark.parametrize("size", [3, 2**70])
def test_symbolic_bounds_hold_and_are_filled_when_exact(size):
    rng, verdicts = random.Random(size), set()
    for _ in range(50):
        system = random_system(rng, 3, 1, size=size)
        values = defaultdict(set)
        for outer, middle, _, n in points(system):
            values[outer, n].add(middle)
        if not values:
            continue
        lower, upper, exact = system.symbolic_bounds(1)
        verdicts.add(exact)
        for (outer, n), taken in values.items():
            first = max(bound.evaluate([outer], [n]) for bound in lower)
            last = min(bound.evaluate([outer], [n]) for bound in upper)
            between = set(range(first, last + 1))
            assert taken == between if exact else taken <= between
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("text", "position", "in_terms_of", "expected"),
    [
        ("(i, j)[N] : (0 <= j <= i < N)", "i", None, "((0,), (s0 - 1,), True)"),
        ("(i, j)[N] : (0 <= j <= i < N)", "j", None, "((0,), (d0,), True)"),
        ("(i, j)[N] : (0 <= j <= i < N)", "j", [], "((0,), (s0 - 1,), True)"),
        ("(i, j)[N] : (0 <= j <= i < N)", "i", ["j"], "((d1,), (s0 - 1,), True)"),
        ("(i)[N] : (3*i <= N)", 0, None, "((), (s0 floordiv 3,), True)"),
        ("(i)[N] : (i >= (N floordiv 4) * 4)", 0, None, "(((s0 floordiv 4) * 4,), (), True)"),
        ("(i) : (0 <= i <= 9, i mod 2 == 0)", 0, None, "((0,), (9,), False)"),
    ],
)
def test_symbolic_bounds(text, position, in_terms_of, expected):
    assert str(tuple(parse(text).symbolic_bounds(position, in_terms_of))) == expected


def test_extents_and_bounding_boxes_of_unions_match_enumeration():
    rng = random.Random(0)
    for _ in range(30):
        first, second = random_system(rng, 2, 1), random_system(rng, 2, 1, rng.randint(0, 1))
        found, both = points(first) | points(second), first.union(second)
        box = both.bounding_box()
        assert all(box.contains(point[:2], point[2:]) for point in found)
        assert to_isl(both).is_subset(to_isl(box))
        for dim in range(2):
            spans = [[point[dim] for point in each] for each in slices(found, 2).values()]
            assert both.constant_extent(dim) == max([max(s) - min(s) + 1 for s in spans] or [0])
            if found:
                assert box.constant_bounds(dim) == both.constant_bounds(dim)


def test_bounding_boxes_of_unbounded_sets_hold_them_according_to_isl():
    rng = random.Random(1)
    for _ in range(40):
        system = random_system(rng, 2, 1, size=3, bounded=False)
        assert to_isl(system).is_subset(to_isl(system.bounding_box()))


def test_the_extent_of_a_tile_is_constant_though_its_bounds_are_not():
    tile = parse("(i)[t, N] : (32*t <= i < 32*t + 32, i < N)")
    assert (tile.constant_extent("i"), tile.constant_bounds("i")) == (32, (None, None))
    assert parse("(i)[N] : (0 <= i < N)").constant_extent(0) is None


def test_the_bounding_box_of_a_stencil_keeps_its_symbols():
    left, right = (
        parse("(i)[t] : (8*t - 1 <= i <= 8*t + 6)"),
        parse("(i)[t] : (8*t < i <= 8*t + 8)"),
    )
    assert str(left.bounding_box(right)) == "t * 8 - 1 <= i <= t * 8 + 8"


def test_is_hyper_rectangular_matches_enumeration():
    rng, verdicts = random.Random(2), []
    for _ in range(120):
        system = random_system(rng, 2, rng.randint(0, 1), size=rng.choice([1, 3, 2**70]))
        expected = all(
            each == set(product(*(range(min(values), max(values) + 1) for values in zip(*each))))
            for each in slices(points(system), 2).values()
        )
        assert system.is_hyper_rectangular() == expected
        verdicts.append(expected)
        if expected:
            assert members(HyperRectangularSet.from_constraints(system)) == points(system)
        else:
            with pytest.raises(InvalidArgumentError, match="bounding_box"):
                HyperRectangularSet.from_constraints(system)
    assert min(verdicts.count(True), verdicts.count(False)) > 10


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(i, j)[N] : (0 <= i < N, 0 <= 2*j < N, N mod 4 == 0)", True),
        ("(i, j) : (0 <= i <= 3, 0 <= j <= 3, i + j <= 6)", True),
        ("(i, j) : (0 <= i <= 3, 0 <= j <= 3, i + j <= 5)", False),
        ("(i)[t] : (i floordiv 32 == t)", True),
        ("(i) : (i mod 2 == 0)", False),
        ("(i, j) : (i >= 0)", True),
    ],
)
def test_is_hyper_rectangular_looks_at_points_not_rows(text, expected):
    assert parse(text).is_hyper_rectangular() == expected
    if expected:
        box = HyperRectangularSet.from_constraints(parse(text))
        assert to_isl(box).is_equal(to_isl(parse(text)))
