import random

import pytest

import polyana as pa
from tests.support.expressions import random_expr

parse = pa.IntegerSet.parse


def test_text():
    parsed = parse("affine_set<(i)[N] : (i >= 0, i <= N - 1, i mod 2 == 0)>")
    assert str(parsed) == "(d0)[s0] : (d0 >= 0, s0 - 1 - d0 >= 0, d0 mod 2 == 0)"
    assert parse(str(parsed)) == parsed
    assert parsed.equalities == (pa.dim(0) % 2,)
    assert [i for i in range(-2, 9) if parsed.contains([i], [5])] == [0, 2, 4]


@pytest.mark.parametrize(
    ("constraints", "simple"),
    [
        ("d0 * 4 - 6 >= 0, d0 - 1 >= 0", "d0 - 2 >= 0"),
        ("d0 * 2 - 4 == 0, 2 - d0 == 0", "d0 - 2 == 0"),
        ("d0 * 2 - 3 == 0, d0 >= 0", "1 == 0"),
        ("d0 - d0 - 1 >= 0", "1 == 0"),
        ("(d0 * 4) mod 2 == 0, 3 >= 0", ""),
    ],
)
def test_simplify(constraints, simple):
    assert str(parse(f"(d0) : ({constraints})").simplify()) == f"(d0) : ({simple})"


def test_random_sets_keep_their_points():
    for seed in range(60):
        rng = random.Random(seed)
        constraints = [(random_expr(rng, 2, seed % 2), rng.random() < 0.2) for _ in range(2)]
        given = pa.IntegerSet(3, 2, constraints)
        simple = given.simplify()
        assert simple.simplify() == simple
        for _ in range(20):
            point = rng.choices(range(-4, 5), k=3), rng.choices(range(1, 5), k=2)
            assert simple.contains(*point) == given.contains(*point)


def test_compose_gives_the_preimage():
    halved = parse("(i)[N] : (N - i >= 0)").compose(
        pa.AffineMap.parse("(a, b)[K] -> (b floordiv K)")
    )
    assert halved.drop_unused_inputs() == parse("(b)[N, K] : (N - b floordiv K >= 0)")


def test_a_python_comparison_is_not_taken_for_a_constraint():
    with pytest.raises(pa.InvalidArgumentError, match="is_equality"):
        pa.IntegerSet(1, 0, [pa.dim(0) == 0])
