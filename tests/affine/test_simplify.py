import itertools
import random

import pytest

import polyana as pa
from polyana.checking.evaluation import values_at
from polyana.constraints.box import HyperRectangularSet
from tests.support.expressions import count_divisions, random_expr

PURE = [
    ("(d0 * 4 + s0) mod 4", "s0 mod 4"),
    ("d0 floordiv 4 - d0 floordiv 4", "0"),
    ("(d0 floordiv 4) * 4 + d0 mod 4", "d0"),
    ("d0 - (d0 floordiv 4) * 4", "d0 mod 4"),
    ("d0 - d0 mod 4", "(d0 floordiv 4) * 4"),
    ("d0 floordiv 2 - ((d0 floordiv 2) floordiv 4) * 4", "(d0 floordiv 2) mod 4"),
    ("d0 * 2 + 1 - ((d0 * 2 + 1) floordiv 4) * 4", "(d0 mod 2) * 2 + 1"),
    ("(d0 * 6 + d1 * 4) floordiv 8", "(d0 * 3 + d1 * 2) floordiv 4"),
    ("(d0 * 8 + d1) ceildiv 4", "d0 * 2 + d1 ceildiv 4"),
    ("(d0 floordiv 2) floordiv 3", "d0 floordiv 6"),
    ("(d0 ceildiv 2) ceildiv 3", "d0 ceildiv 6"),
    ("(d0 floordiv 2 + d1) floordiv 3", "(d0 + d1 * 2) floordiv 6"),
    ("(d0 mod 12) mod 4", "d0 mod 4"),
    ("(d0 mod 4) mod 12", "d0 mod 4"),
    ("(d0 mod 4) floordiv 4", "0"),
    ("(d0 * 5 + 7) mod 4", "(d0 + 3) mod 4"),
    ("d0 ceildiv 4 - (d0 + 3) floordiv 4", "0"),
    ("d0 ceildiv 4 + (-d0) floordiv 4", "0"),
    ("(d0 + 5) floordiv 4 - (d0 + 1) floordiv 4", "1"),
    ("d0 mod 4 + (3 - d0) mod 4", "3"),
    ("(d0 ceildiv 4 - d0 floordiv 4) floordiv 2", "0"),
    ("(d0 floordiv 12) * 12 + ((d0 floordiv 4) mod 3) * 4 + d0 mod 4", "d0"),
    ("(d0 floordiv 12) * 3 + (d0 mod 12) floordiv 4", "d0 floordiv 4"),
    ("(d0 * 8 + d1 mod 8) floordiv 16", "d0 floordiv 2"),
    ("((d0 - (d0 + 3)) floordiv 5) mod 5", "4"),
    ("(d0 * 18446744073709551616) floordiv 36893488147419103232", "d0 floordiv 2"),
]
SEMI_AFFINE = [
    ("(d0 * s0) floordiv s0", "d0"),
    ("(s0 * d0) mod s0", "0"),
    ("(d0 * s0 + d1) floordiv s0", "d0 + d1 floordiv s0"),
    ("(d0 * s0 + d1) mod s0", "d1 mod s0"),
    ("(d0 * (s0 + 1)) ceildiv (s0 + 1)", "d0"),
    ("(d0 * s0 * s1) floordiv s1", "d0 * s0"),
    ("(d0 * s0 * 2) floordiv (s0 * 4)", "d0 floordiv 2"),
    ("(s0 - 1) floordiv s0", "0"),
    ("d0 - (d0 floordiv s0) * s0", "d0 mod s0"),
    ("d0 - (d0 floordiv (s0 + s1)) * (s0 + s1)", "d0 mod (s0 + s1)"),
    ("(d0 floordiv s0) * s0 + d0 mod s0", "d0"),
    ("(d0 mod s0) floordiv s0", "0"),
    ("(d0 mod (s0 * 4)) mod s0", "d0 mod s0"),
    ("((d0 * s0) floordiv 4) floordiv s0", "d0 floordiv 4"),
    ("((d0 * s1) ceildiv s0) ceildiv s1", "d0 ceildiv s0"),
    ("(((s0 * 2) ceildiv 4) + s0 * 42) ceildiv s0", "43"),
    ("d0 * s0 - s0 * d0", "0"),
    ("d1 mod s0 + (d0 * 4) floordiv 2", "d0 * 2 + d1 mod s0"),
    ("d1 mod (s0 - s0) + (d0 * 4) floordiv 2", "d0 * 2 + d1 mod (s0 - s0)"),
]


@pytest.mark.parametrize(("text", "simple"), PURE + SEMI_AFFINE)
def test_simplify(text, simple):
    assert str(pa.parse_expr(text).simplify()) == simple


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("(((s0 * 3) ceildiv 7) * 4 + s0 * 10) ceildiv s0", {1: 14, 2: 12, 3: 13, 7: 12}),
        ("((((s0 * 2) ceildiv 4) * 5) + s0 * 42) ceildiv s0", {1: 47, 2: 45}),
        ("((((s0 * 2) floordiv 4) * 5) + s0 * 42) floordiv s0", {1: 42, 2: 44}),
        ("((s0 ceildiv 2) + (s0 ceildiv 3)) ceildiv s0", {1: 2, 6: 1}),
        ("((s0 floordiv 2) + ((s0 * 2) floordiv 3)) floordiv s0", {1: 0, 6: 1}),
        ("((d0 floordiv s0) + d0 * s0) * 3", {3: 39}),
        ("((s0 * -9) floordiv 2) mod 7", {3: 0, 14: 0, 1: 2}),
    ],
)
def test_divisions_that_must_not_commute(text, values):
    simple = pa.parse_expr(text).simplify()
    assert {s0: simple.evaluate([4], [s0]) for s0 in values} == values


def test_a_product_of_divisors_may_have_negative_factors():
    expr = pa.parse_expr("(d0 * s0) floordiv (s0 * s1)")
    assert expr.simplify().evaluate([7], [-2, -3]) == expr.evaluate([7], [-2, -3]) == -3


@pytest.mark.parametrize("kind", [lambda x: x, pa.FlatAffineConstraints.from_integer_set])
@pytest.mark.parametrize(
    ("text", "facts", "simple"),
    [
        ("(d0 * 32 + d1) floordiv 32", "d1 >= 0, d1 <= 31", "d0"),
        ("(d0 * 32 + d1) mod 32", "d1 >= 0, d1 <= 31", "d1"),
        ("(d0 * 32 + d1) floordiv 32", "d1 >= 0, d1 <= 32", "d0 + d1 floordiv 32"),
        ("(d0 * 32 + d1) floordiv 64", "d1 >= 0, d1 <= 31", "d0 floordiv 2"),
        ("d1 ceildiv 8", "d1 >= 9, d1 <= 16", "2"),
        ("d1 floordiv 32", "d1 >= d0 * 32, d1 <= d0 * 32 + 31", "d0"),
        ("d1 floordiv 8", "d1 >= d0, d0 >= 0, d1 <= s0, s0 <= 7", "0"),
        ("(d0 * s0 + d1) floordiv s0", "d1 >= 0, d1 <= s0 - 1", "d0"),
        ("(d0 * s0 + d1) mod s0", "d1 >= 0, d1 <= s0 - 1", "d1"),
        ("(s0 floordiv 4) * 4", "s0 mod 128 == 0", "s0"),
        ("(d0 + s0) mod 4", "s0 mod 128 == 0", "d0 mod 4"),
        ("(d0 * 8) floordiv s0", "s0 == 4", "d0 * 2"),
        ("d0 * (s0 floordiv 4)", "s0 >= d1 * 4, s0 <= d1 * 4 + 3", "d0 * (s0 floordiv 4)"),
        ("d1 floordiv 4 + d2 mod 2", "d1 >= 0, d1 <= 3", "d2 mod 2"),
    ],
)
def test_context(kind, text, facts, simple):
    context = kind(pa.IntegerSet.parse(f"(d0, d1)[s0] : ({facts})"))
    assert str(pa.parse_expr(text).simplify(context)) == simple


def test_a_box_as_context():
    box = HyperRectangularSet([[], [0]], [[], [31]])
    tiled = pa.AffineMap.parse("(i, j) -> ((i * 32 + j) floordiv 32, j mod 32)")
    assert tiled.simplify(context=box).is_identity


def test_random_expressions_keep_their_values():
    points = list(itertools.product((-7, 0, 5), (-1, 12), (3,), (-2, 1, 6), (-3, 2)))
    for seed in range(600):
        expr = random_expr(random.Random(seed), semi_affine=seed % 2, huge=seed % 5 == 0)
        simple = expr.simplify()
        for old, new in zip(values_at(expr, 3, points), values_at(simple, 3, points)):
            assert old is None or old == new, expr
        assert simple.simplify() is simple
        assert count_divisions(simple) <= count_divisions(expr)


@pytest.mark.parametrize("kind", [lambda x: x, pa.FlatAffineConstraints.from_integer_set])
def test_random_expressions_keep_their_values_in_a_context(kind):
    conditions = [
        "d0 >= 0",
        "d0 <= 3",
        "d1 >= d0 * 2",
        "d1 <= d0 * 2 + 1",
        "d2 >= 0",
        "d2 <= s0 - 1",
    ]
    conditions += ["s0 mod 2 == 0", "s1 == 2", "s0 <= 4", "d1 + d2 == 3"]
    grid = list(itertools.product((-1, 0, 2, 3), range(-1, 8), (0, 1, 3), (1, 2, 4), (2, 3)))
    shortened = 0
    for seed in range(80):
        rng = random.Random(seed)
        facts = pa.IntegerSet.parse(
            f"(d0, d1, d2)[s0, s1] : ({', '.join(rng.sample(conditions, 6))})"
        )
        points = [p for p in rng.sample(grid, 200) if facts.contains(p[:3], p[3:])]
        expr, context = random_expr(rng, 3, semi_affine=seed % 2), kind(facts)
        simple = expr.simplify(context)
        assert values_at(simple, 3, points) == values_at(expr, 3, points), (expr, facts)
        assert simple.simplify(context) is simple
        shortened += count_divisions(simple) < count_divisions(expr.simplify())
    assert shortened > 5
