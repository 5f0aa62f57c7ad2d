import pickle
import random
from itertools import combinations, product

import islpy as isl
import pytest
import sympy

from polyana.affine.expr import as_expr, dim, symbol
from polyana.affine.integer_set import IntegerSet
from polyana.constraints.box import HyperRectangularSet as Box
from polyana.constraints.flat import FlatAffineConstraints
from polyana.errors import PolyanaError
from polyana.isl.convert import to_isl
from tests.support.point_sets import WINDOW, members, random_box

M, N = symbol(0), symbol(1)
BIG = 2**70


@pytest.mark.parametrize(
    ("upper", "context", "expected"),
    [
        ([N, N, 1 + N - 1], None, [N]),
        ([511, 256, 300], None, [256]),
        ([N, M, N - 1, M + BIG], None, [N - 1, M]),
        ([0, N, 2 * N], None, [0, 2 * N]),
        ([N % 4, 3], None, [N % 4]),
        ([N, M], "s0 <= s1", [M]),
        ([N, M], "s0 == s1", [N]),
        ([N, M], "0 == 1", [N]),
        ([128 * M + 127, N - 1], "128*s0 < s1", [128 * M + 127, N - 1]),
        ([BIG * M + BIG - 1, N - 1], f"s1 % {BIG} == 0 and {BIG}*s0 < s1", [BIG * M + BIG - 1]),
    ],
)
def test_bounds_merge(upper, context, expected):
    expected = tuple(map(as_expr, expected))
    assert Box([[]], [upper], context).upper == (expected,)
    mirrored = Box([[-bound for bound in upper]], [[]], context)
    assert mirrored.lower == (tuple(-bound for bound in expected),)


@pytest.mark.parametrize(
    "context",
    [
        "s1 % 128 == 0 and 128*s0 < s1",
        "()[M, N] : (N mod 128 == 0, 128*M < N)",
        IntegerSet.parse("(i)[M, N] : (N mod 128 == 0, N - 128*M - 1 >= 0)"),
        FlatAffineConstraints(0, 2, 1, [[0, 1, -128, 0]], [[-128, 1, 0, -1]]),
    ],
)
def test_a_full_tile_needs_no_min(context):
    tile = Box([[128 * M]], [[N - 1, 128 * M + 127]], context)
    assert tile.upper == ((128 * M + 127,),)
    assert tile.contains([127], [0, 128])
    assert not tile.contains([127], [0, 100])


def test_each_bound_that_stays_matters_according_to_isl():
    rng = random.Random(0)
    for _ in range(40):
        box, _ = random_box(rng, 1)
        (upper,) = box.upper
        whole = to_isl(Box([[]], [upper], box.context, symbol_names=box.symbol_names))
        for rest in combinations(upper, len(upper) - 1):
            looser = Box([[]], [rest], box.context, symbol_names=box.symbol_names)
            assert not to_isl(looser).is_subset(whole)


@pytest.mark.parametrize("num_dims", [0, 1, 2])
def test_operations_match_enumeration(num_dims):
    rng = random.Random(num_dims)
    for _ in range((20, 12, 4)[num_dims]):
        (first, mine), (second, theirs) = random_box(rng, num_dims), random_box(rng, num_dims)
        assert members(first, WINDOW) == members(first.to_constraints(), WINDOW) == mine
        assert members(first.intersect(second), WINDOW) == mine & theirs
        for parts, expected in [
            (first.union(second), mine | theirs),
            (first.difference(second), mine - theirs),
        ]:
            assert sorted(p for part in parts for p in members(part, WINDOW)) == sorted(expected)
            assert not any(part.is_empty() for part in parts)


def test_operations_match_isl_for_all_values_of_the_symbols():
    rng = random.Random(3)
    for _ in range(15):
        (first, _), (second, _) = random_box(rng, 2), random_box(rng, 2)
        mine, theirs = to_isl(first), to_isl(second)
        assert first.intersect(second).is_empty() == (mine & theirs).is_empty()
        assert to_isl(first.project_out(0)).is_equal(mine.project_out(isl.dim_type.set, 0, 1))
        assert to_isl(Box.from_constraints(first.to_constraints())).is_equal(mine)
        assert (mine | theirs).is_subset(to_isl(first.bounding_box(second)))
        rest = mine & theirs
        for part in map(to_isl, first.difference(second)):
            assert part.is_disjoint(rest)
            rest |= part
        assert rest.is_equal(mine)


def test_volume_matches_counting():
    rng, symbols = random.Random(4), sympy.symbols("s0 s1", integer=True)
    for _ in range(12):
        box, _ = random_box(rng, 2)
        volume = box.volume()
        for values in rng.sample([*product(range(-2, 3), repeat=2)], 5):
            count = sum(box.contains(p, values) for p in product(range(-10, 11), repeat=2))
            assert volume.subs(dict(zip(symbols, values))) == count


def test_volume_of_constant_empty_and_infinite_boxes():
    assert Box([0, M], [BIG - 1, M + 3]).volume() == 4 * BIG
    assert Box([5, []], [4, []]).volume() == 0
    assert str(Box([0], ["N - 1"], symbol_names=["N"]).volume()) == "Max(0, N)"
    with pytest.raises(PolyanaError, match="unbounded"):
        Box([0], [[]]).volume()


def test_emptiness_spans_dims_and_needs_integers():
    assert Box([[0], [N]], [[N - 5], [4]]).is_empty()
    assert Box([[2 * M], [1]], [[1], [2 * M]]).is_empty()
    assert not Box([[2 * M], [1]], [[2], [2 * M]]).is_empty()


def test_symbols_match_by_name():
    first = Box([0], ["N"], symbol_names=["N"])
    second = Box(["M"], ["N + 5"], "M >= 1", symbol_names=["M", "N"])
    assert str(first.intersect(second)) == "M <= d0 <= N\nwhere M - 1 >= 0"


def test_it_is_a_value_that_survives_constraints():
    box = Box([[0], [128, M]], [[511], [N - 1, 256]], "s1 % 4 == 0")
    assert len({box, pickle.loads(pickle.dumps(box)), Box.from_constraints(box.pieces[0])}) == 1
    assert box.bounds_of(dim(0) + dim(1)) == (128, 767)
    assert box.difference(box) == ()
    assert box.union(box) == (box,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Box([[0], [dim(0)]], [[9], [9]]), "uses a dim"),
        (lambda: Box([0, "i"], [9, 9], dim_names=["i", "j"]), "i uses a dim"),
        (lambda: Box([0], [9], "d0 >= 0"), "symbols only"),
        (lambda: Box([0], [9], "N >= 0"), "'N' is not declared"),
        (lambda: Box([0], [9], 3), "set"),
        (lambda: Box([0], [M * N]), "semi-affine"),
        (lambda: Box([0], [9, 9]), "1 dims"),
        (lambda: Box([0], [[0.5]]), "integer"),
        (lambda: Box(0, 9), "list"),
        (lambda: Box([0], [N]).contains([0], [1]), "each symbol"),
        (lambda: Box([0], [9]).union(Box([], [])), "1 dims"),
        (lambda: Box([0], [9]).intersect(FlatAffineConstraints(1)), "HyperRectangularSet"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(PolyanaError, match=message):
        call()


def test_constant_bounds_compare_with_integers():
    box = Box([[0, -3], [128, symbol(0)]], [[511], [symbol(1) - 1, 256, 300]])
    assert box.lower == ((0,), (128, symbol(0)))
    assert set(box.upper[1]) == {256, symbol(1) - 1}
    assert int(box.upper[0][0]) == 511


def test_bounds_in_sympy():
    n = sympy.Symbol("N")
    box = Box([sympy.Integer(0)], [[n // 2]], symbol_names=["N"])
    assert (box.lower, box.upper) == (((0,),), ((symbol(0) // 2,),))
