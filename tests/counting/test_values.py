"""Formulas under `lambdify` and `evaluate`, against what CPython counts."""

import copy
import pickle

import numpy as np
import pytest
import sympy

import polyana as pa
from tests.support.sets import enumerated, random_set

N, M = sympy.symbols("N M", integer=True)
MODULES = [None, "math", "numpy", "mpmath"]
HUGE = 10**30 + 7


def python(*lines):
    return pa.loads("\n".join(["def f(A, B, N, M):", *(f" {x}" for x in lines)]), format="python")


@pytest.mark.parametrize("module", MODULES)
def test_a_trip_count_is_exact(module):
    k = python("for i in range(0, N, 3): A[i] += 1")
    for formula in (k.loops[0].trip_count, k.statements[0].count, k.flops(), k.footprint("A")):
        f = sympy.lambdify(N, formula, module)
        assert [f(n) for n in range(-4, 40)] == [len(range(0, n, 3)) for n in range(-4, 40)]
        assert f(HUGE) == (HUGE + 2) // 3 and type(f(7)) is int


def test_arrays_substitution_arithmetic_and_pickles():
    k = python("for i in range(M, N, 3):", " for j in range(M, i): A[i] += 1")
    formula, sizes = k.statements[0].count, np.arange(-3, 60)
    truth = [sum(i - 1 for i in range(1, n, 3)) for n in sizes]
    for same in (formula, pickle.loads(pickle.dumps(formula)), copy.deepcopy(formula)):
        assert same == formula
        assert sympy.lambdify([N, M], same)(sizes, 1).tolist() == truth
    trips = k.loops[0].trip_count
    for derived, scale in ((trips.subs(M, 0), 1), (2 * trips.subs(M, 0), 2)):
        f = sympy.lambdify(N, derived)
        assert [f(n) for n in sizes] == [scale * len(range(0, n, 3)) for n in sizes]
    # What is derived from a count need not be an integer, so it must not be rounded.
    pairs = pa.count(pa.FlatAffineConstraints.parse("(i, j)[N] : (0 <= j < i < N)"), "N >= 0")
    assert sympy.lambdify(N, pairs / 4)(3) == 0.75
    assert sympy.lambdify(N, pairs.diff(N))(3) == 2.5


def test_formulas_equal_those_that_users_write():
    trips = python("for i in range(0, N, 3): A[i] = 0").loops[0].trip_count
    written = sympy.Max(0, sympy.floor((N + 2) / 3))
    assert trips == written and written == trips and hash(trips) == hash(written)
    assert trips - written == 0 and str(trips) == str(written)
    assert sympy.latex(trips) == sympy.latex(written)


@pytest.mark.parametrize("seed", range(12))
def test_random_counts(seed):
    points = random_set(seed)
    formula = pa.count(points)
    f = sympy.lambdify([N, M], formula)
    for n, m in ((0, 0), (7, -2), (-3, 5), (4, 11)):
        assert f(n, m) == pa.evaluate(formula, N=n, M=m) == enumerated(points, n, m)


def test_expressions_and_volumes():
    expr = pa.parse_expr("(s0 * 7 + 1) ceildiv 3 + (s0 floordiv 5) mod 3 + s0 floordiv s1")
    f = sympy.lambdify([N, M], pa.to_sympy(expr, (), [N, M]))
    for n in (*range(-20, 20), HUGE):
        assert f(n, 7) == expr.evaluate((), [n, 7])
    box = pa.HyperRectangularSet([0, 1], ["N // 3", "N"], "N % 2 == 1", symbol_names=["N"])
    assert sympy.lambdify(N, box.volume())(HUGE) == (HUGE // 3 + 1) * HUGE


def test_labels():
    bound = python("for i in range(0, N, 3):", " if B[i] > 0: A[i] = 0").statements[0].count
    assert isinstance(bound, pa.UpperBound)
    assert sympy.lambdify(N, bound)(HUGE) == (HUGE + 2) // 3
    assert sympy.lambdify(N, 2 * bound + 1)(7) == 7
    assert pa.evaluate(bound, N=7) == pa.UpperBound(3)
    five = pa.UpperBound(5)
    assert int(2 * five) == 10 and (2 * five).has(pa.UpperBound)
    assert [int(x) for x in (five + 1, 9 - five, five**2, five / 2, -five)] == [6, 4, 25, 2, -5]
    assert int(3 * (five + pa.LowerBound(2)) * five + 1) == 106
    assert int(1 - 2 * five * pa.UpperBound(3)) == -29 and int(2 * (five - 1)) == 8
    assert int((N * bound).subs(N, HUGE)) == HUGE * ((HUGE + 2) // 3)
    assert int(pickle.loads(pickle.dumps(2 * five))) == 10


def test_evaluate():
    k = python("for i in range(N):", " for j in range(M): A[i, j] += B[j] * 2")
    assert pa.evaluate(k.flops(), N=np.int64(10**10), M=10**10) == 2 * 10**20
    assert pa.evaluate(k.operations(), N=2, M=3) == {"*": 6, "+": 6}
    assert pa.evaluate(k.loops[0].trip_count, N=2, M=3) == 2
    assert pa.evaluate((N > 2, N / 4, 5), N=3) == (True, sympy.Rational(3, 4), 5)
    for formula, values in ((N * M, {"N": 1, "m": 2}), (N, {"N": 1.5}), ("N", {"N": 1})):
        with pytest.raises(pa.InvalidArgumentError):
            pa.evaluate(formula, **values)


def test_a_count_with_large_coefficients_ends():
    k = pa.loads(
        "void f(long n, double *A) { for (long i = 0; i < n; i++)"
        " for (long j = 0; 103 * j < 97 * i + n; j++)"
        " for (long l = 0; 107 * l < 89 * j + i; l++) A[0] += 1; }",
        format="c",
    )
    f = sympy.lambdify(sympy.Symbol("n", integer=True), k.flops())
    for n in (0, 1, 2, 9, 130):
        rows = ((i, j) for i in range(n) for j in range(len(range(0, 97 * i + n, 103))))
        assert f(n) == sum(len(range(0, 89 * j + i, 107)) for i, j in rows)
