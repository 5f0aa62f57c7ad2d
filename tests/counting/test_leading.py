import pickle

import islpy as isl
import pytest
import sympy

import polyana as pa

N, M = sympy.symbols("N M", integer=True)


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        ("[i, j, k] : 0 <= k < j < i < N", N**3 / 6),
        ("[i, j] : 0 <= i < N and 0 < j < M - 1", N * M),
        ("[i] : 0 <= i < N and i % 32 = 0", N / 32),
        ("[i, j] : i, j >= 0 and 3i + 5j <= N", N**2 / 30),
        ("[i] : 0 <= i < N and i < 32", 32),
        ("[i] : 0 <= i < N and i % 32 < 5", 5 * N / 32),
    ],
)
def test_leading_term_of_a_count(constraints, expected):
    assert pa.leading_term(pa.count(isl.Set(f"[N, M] -> {{ {constraints} }}"))) == expected


def test_cases_that_last_are_kept():
    term = pa.leading_term(pa.count(isl.Set("[N, M] -> { [i] : 0 <= i <= N and i < M }")))
    assert [term.subs({N: n, M: m}) for n, m in [(100, 900), (900, 200)]] == [100, 200]
    assert pa.leading_term(N - 4 * sympy.floor(N / 4) + 1).subs(N, 7) == 4


def test_only_some_parameters_grow():
    assert pa.leading_term(N**2 * (M + 1) + N * M**3, "N") == N**2 * (M + 1)
    assert pa.leading_term(N**2 * (M + 1) + N * M**3, M) == N * M**3


def test_ratios_and_bounds():
    assert pa.leading_term((2 * N**3 + N) / (24 * N**2 + 8)) == N / 12
    assert pa.leading_term(pa.UpperBound(N**2 + N)) == pa.UpperBound(N**2)
    assert pa.leading_term(pa.UpperBound(sympy.Min(N**2, N + 3))) == pa.UpperBound(N)
    assert pa.leading_term((N**2 + 1) / pa.UpperBound(N + 1)) == N**2 / pa.UpperBound(N)
    assert pa.leading_term(7) == 7


def test_bad_arguments():
    for arguments in [("N + 1",), (N, "K"), (None,), (sympy.sqrt(N) + 1,)]:
        with pytest.raises(pa.PolyanaError):
            pa.leading_term(*arguments)


def test_the_label_stays_until_it_is_taken_off():
    bound = pa.UpperBound(N**2)
    assert str((2 * bound).subs(N, 3)) == "2*UpperBound(9)"
    assert sympy.simplify(bound).has(pa.UpperBound)
    assert bound.subs(N, 3) != 9
    assert int(bound.subs(N, 3)) == 9
    assert bound.subs(N, 3) >= 9
    assert bound.subs(N, 0) == 0
    assert bound.bound == N**2
    assert "at\\ most" in sympy.latex(bound)
    assert pickle.loads(pickle.dumps(bound)) == bound


def test_leading_terms_of_trip_counts_and_volumes():
    assert pa.leading_term(sympy.Max(0, N - 1) ** 2) == N**2
    assert pa.leading_term(sympy.Max(0, sympy.floor(N / 2)) * sympy.Max(0, M)) == M * N / 2


@pytest.mark.parametrize(
    "formula",
    [
        N * M / sympy.Min(N + 1, M),
        N + M - sympy.Min(N, M + 1),
        sympy.Max(0, N - M + 1) ** 2 + N**2,
        sympy.Min(N, M) * sympy.Max(N, M + 2),
    ],
)
def test_a_min_or_max_keeps_its_sense(formula):
    leading = pa.leading_term(formula)
    for sizes in ({N: 10**9, M: 3 * 10**9}, {N: 3 * 10**9, M: 10**9}):
        assert abs(leading.subs(sizes) / formula.subs(sizes) - 1) < 1e-6


def test_the_boxes_of_a_union_or_difference_are_counted_together():
    first, second = pa.HyperRectangularSet([0], [5]), pa.HyperRectangularSet([3], [9])
    assert pa.count(first.union(second)) == pa.count([first, second]) == 10
    assert pa.count(first.difference(first)) == 0
