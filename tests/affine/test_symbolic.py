import random

import pytest
import sympy

import polyana as pa
from tests.support.expressions import random_expr

i, j, N = sympy.symbols("i j N", integer=True)


def test_names():
    expr = pa.parse_expr("d0 + d1 * 2 + s0 ceildiv 4")
    assert pa.to_sympy(expr, [i, "j"], ["N"]) == i + 2 * j + sympy.ceiling(N / 4)
    assert {s.name for s in pa.to_sympy(expr, ["lambda"]).free_symbols} == {"lambda", "d1", "s0"}


def test_nested_remainders_keep_their_values():
    expr = pa.parse_expr("((d0 mod 3) * 2) mod 5 + ((d0 mod 4) * 3 + d0) mod 2")
    formula = pa.to_sympy(expr, [i])
    assert [formula.subs(i, x) for x in range(12)] == [expr.evaluate([x]) for x in range(12)]


def test_random_expressions_survive_substitution_one_symbol_at_a_time_and_the_way_back():
    names = ["a", "b", "c"], ["M", "N"]
    for seed in range(100):
        rng = random.Random(seed)
        expr = random_expr(rng, 3, semi_affine=seed % 2, huge=seed % 5 == 0)
        dims, symbols = rng.choices(range(-20, 21), k=3), rng.choices(range(1, 7), k=2)
        value = formula = pa.to_sympy(expr, *names)
        for name, number in zip(names[0] + names[1], dims + symbols):
            value = value.subs(sympy.Symbol(name, integer=True), number)
        assert value == expr.evaluate(dims, symbols), expr
        assert pa.from_sympy(formula, *names).evaluate(dims, symbols) == value, expr


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (3, "3"),
        (2 * i - N + 1, "d0 * 2 - s0 + 1"),
        (i * N**2, "d0 * (s0 * s0)"),
        (sympy.Mod(i + 1, N), "(d0 + 1) mod s0"),
        (sympy.ceiling((i + j) / (2 * N)), "(d0 + d1) ceildiv (s0 * 2)"),
        (sympy.Symbol("i") + 1, "d0 + 1"),
    ],
)
def test_from_sympy(formula, text):
    assert pa.from_sympy(formula, [i, "j"], [N]).simplify() == pa.parse_expr(text).simplify()


@pytest.mark.parametrize(
    "formula",
    [i / 2, i * j, sympy.floor(N / i), sympy.Max(i, 0), i * 0.5, sympy.Symbol("k"), "i + 1", i > 0],
)
def test_what_is_not_affine_is_refused(formula):
    with pytest.raises(pa.InvalidArgumentError):
        pa.from_sympy(formula, [i, j], [N])


def test_depth_that_sympy_cannot_take_is_refused():
    expr = pa.dim(0)
    for _ in range(10_000):
        expr = (expr * 2 + 1) // 3
    with pytest.raises(pa.LimitError):
        pa.to_sympy(expr)


def test_default_names_go_there_and_back():
    expr = pa.parse_expr("d1 + s2 floordiv 4")
    assert pa.from_sympy(pa.to_sympy(expr)) == expr
    with pytest.raises(pa.UnknownNameError):
        pa.from_sympy(i)


def test_integers_in_place_of_names():
    assert pa.to_sympy(pa.parse_expr("d0 floordiv s0 + d0 mod s0"), [7], [2]) == 4
    with pytest.raises(pa.InvalidArgumentError):
        pa.to_sympy(pa.dim(0), [None])
