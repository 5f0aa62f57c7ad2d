import pickle
import random

import pytest

import polyana as pa
from tests.support.expressions import random_expr

parse = pa.AffineMap.parse


@pytest.mark.parametrize("wrapper", ["{}", "affine_map<{}>", "#map0 = affine_map<{}>\n"])
def test_text(wrapper):
    parsed = parse(wrapper.format("(i, j)[N] -> (i + N, j floordiv 4)"))
    assert str(parsed) == "(d0, d1)[s0] -> (d0 + s0, d1 floordiv 4)"
    assert parsed == pa.AffineMap(2, 1, [pa.dim(0) + pa.symbol(0), pa.dim(1) // 4])
    assert {pickle.loads(pickle.dumps(parsed))} == {parsed}


def test_keywords_may_be_names_as_in_mlir():
    assert parse("(d0)[mod] -> (mod mod 2 - d0)") == parse("(d0)[s0] -> (s0 mod 2 - d0)")


def test_composition_is_evaluation_in_turn():
    for seed in range(60):
        rng = random.Random(seed)
        outer, inner = (
            pa.AffineMap(3, 2, [random_expr(rng, 2, semi_affine=True) for _ in range(3)])
            for _ in range(2)
        )
        dims, symbols = rng.choices(range(-9, 10), k=3), rng.choices(range(1, 6), k=4)
        expected = outer.evaluate(inner.evaluate(dims, symbols[2:]), symbols[:2])
        composed = outer.compose(inner)
        assert composed.evaluate(dims, symbols) == expected
        assert composed.simplify().evaluate(dims, symbols) == expected


def test_permutations():
    shuffle = pa.AffineMap.permutation([2, 0, 3, 1])
    assert shuffle.evaluate([10, 11, 12, 13]) == (12, 10, 13, 11)
    assert shuffle.is_permutation and not shuffle.is_identity
    assert shuffle.inverse_permutation().compose(shuffle) == pa.AffineMap.identity(4)
    repeating = parse("(i, j) -> (j, i + j, j, i)")
    assert not repeating.is_permutation
    assert repeating.inverse_permutation().compose(repeating).is_identity


def test_replace_result_and_drop_unused_inputs():
    replaced = parse("(i, j)[M, N] -> (i + M, j + N)").replace_result(0, 7)
    assert replaced == parse("(i, j)[M, N] -> (7, j + N)")
    assert replaced.drop_unused_inputs() == parse("(j)[N] -> (7, j + N)")


@pytest.mark.parametrize(
    "bad",
    [
        lambda: pa.AffineMap(1, 0, [pa.dim(1)]),
        lambda: pa.AffineMap(1, 0, [pa.symbol(0)]),
        lambda: pa.AffineMap(-1, 0, []),
        lambda: pa.AffineMap(1, 0, pa.dim(0)),
        lambda: pa.AffineMap.permutation([0, 0]),
        lambda: parse("(i) -> (i)").compose(parse("(i) -> (i, i)")),
        lambda: parse("(i) -> (i)").compose(pa.dim(0)),
        lambda: parse("(i) -> (i)").evaluate([1, 2]),
        lambda: parse("(i) -> (i)").replace_result(1, 0),
        lambda: parse("(i, j) -> (i)").inverse_permutation(),
        lambda: parse("affine_map<(i) -> (i)"),
        lambda: parse("(i, i) -> (i)"),
        lambda: parse("(i) : (i >= 0)"),
        lambda: parse(None),
    ],
)
def test_bad_input(bad):
    with pytest.raises(pa.PolyanaError):
        bad()
