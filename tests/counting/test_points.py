import pickle
import random
from math import comb

import islpy as isl
import pytest
import sympy

import polyana as pa
from tests.support.external import EXAMPLES
from tests.support.sets import at, enumerated, parsed, quickly_at, random_set

N, M = sympy.symbols("N M", integer=True)


def count(text, assume=None):
    return pa.count(isl.Set(text), assume)


@pytest.mark.parametrize("seed", range(60))
def test_random_sets_against_enumeration(seed):
    points, rng = random_set(seed, largest=2 + seed % 4), random.Random(seed)
    formula = pa.count(points)
    for n, m in [(0, 0), *((rng.randint(-8, 12), rng.randint(-8, 12)) for _ in range(4))]:
        assert quickly_at(formula, N=n, M=m) == enumerated(points, n, m)
    assert at(formula, N=n, M=m) == enumerated(points, n, m)


ASSUMPTIONS = ["N >= 1 and M >= 1", "N % 4 == 0", "N == M", "N < 0 or M > N", "0 <= N <= 3"]


@pytest.mark.parametrize("seed", range(110, 135))
def test_random_sets_under_an_assumption(seed):
    points, assumed = random_set(seed), ASSUMPTIONS[seed % len(ASSUMPTIONS)]
    formula = pa.count(points, assumed)
    sizes = [
        (n, m) for n in range(-8, 13) for m in range(-8, 13) if eval(assumed, {"N": n, "M": m})
    ]
    for n, m in random.Random(seed).sample(sizes, 5):
        assert quickly_at(formula, N=n, M=m) == enumerated(points, n, m)


@pytest.mark.parametrize(
    ("constraints", "assume", "expected"),
    [
        ("[i, j, k] : 0 <= k < j < i < N", "N >= 1", "N*(N - 2)*(N - 1)/6"),
        ("[i, j, k] : 0 <= j, k <= i < N", "N >= 0", "N*(N + 1)*(2*N + 1)/6"),
        (
            "[i, j] : 0 <= i < N and 0 <= j < M",
            None,
            "Piecewise((M*N, (M >= 1) & (N >= 1)), (0, True))",
        ),
        ("[i, j] : 0 < i, j < N - 1", "N >= 2", "(N - 2)**2"),
        (
            "[i, j] : 0 < i < N - 1 and 0 <= j < M",
            "N >= 2",
            "Piecewise((M*(N - 2), M >= 1), (0, True))",
        ),
        ("[i] : 0 <= i < N and i < M", "N >= 0 and M >= 0", "Piecewise((M, N >= M), (N, True))"),
        ("[i] : 0 <= i < N and i % 256 = 0", "N >= 0", "floor(N/256 + 255/256)"),
        ("[i] : 0 <= i < N and i % 32 = 0", "N >= 0 and N % 32 == 0", "N/32"),
        ("[i] : 2i = N", None, "Piecewise((1, Eq(Mod(N, 2), 0)), (0, True))"),
        ("[i] : 0 <= i < N or 5 <= i < N + 5", "N >= 5", "N + 5"),
        ("[t, i] : 0 <= i < N and 32t <= i < 32t + 32", "N >= 0", "N"),
        ("[i] : exists j : 0 <= j <= i < N", "N >= 0", "N"),
        ("[i] : i < N and i > N", None, "0"),
        ("[]", None, "1"),
    ],
)
def test_formulas_are_short(constraints, assume, expected):
    assert str(count(f"[N, M] -> {{ {constraints} }}", assume)) == expected


@pytest.mark.parametrize(
    "constraints",
    [
        "[i] : 0 <= i < N and i % 256 < 100",
        "[i, j] : 0 <= j <= i < N and (i + j) % 256 = 0",
        "[i, j] : i, j >= 0 and 32i + 255j <= N",
        "[a, b] : exists i, j : 0 <= j < i < N and a = floor(i / 256) and b = floor((i + j) / 32)",
    ],
)
def test_large_strides_make_no_case_per_residue(constraints):
    points = isl.Set(f"[N] -> {{ {constraints} }}")
    formula = pa.count(points)
    assert len(str(formula)) < 1500
    for n in [-300, -1, 0, 1, 2, 31, 32, 33, 99, 100, 101, 255, 256, 257, 700, 1023, 1025]:
        assert at(formula, N=n) == points.fix_val(isl.dim_type.param, 0, n).count_val().to_python()


def test_work_does_not_grow_with_bounds():
    big = 10**30
    with pa.limits(counting_steps=20):
        assert count(f"{{ [i, j, k] : 0 <= k < j < i < {big} }}") == comb(big, 3)


def test_large_coefficients():
    # Popoviciu: below a*b, half of the numbers up to the Frobenius number are reachable.
    a, b = 2**70 + 1, 3**40
    formula = count(f"[N] -> {{ [i, j] : i, j >= 0 and {a}i + {b}j <= N }}")
    assert quickly_at(formula, N=a * b - a - b) == (a - 1) * (b - 1) // 2


def test_independent_dims_with_one_case_each_share_it():
    (statement,) = pa.load(EXAMPLES / "red_black.c").statements
    assert (
        str(statement.count) == "Piecewise((steps*(n - 2)**2, (n >= 3) & (steps >= 1)), (0, True))"
    )


def test_a_deep_simplex_factors_in_full():
    dims = [f"i{level}" for level in range(16)]
    formula = count(f"[N] -> {{ [{', '.join(dims)}] : 0 <= {' < '.join(dims)} < N }}")
    assert formula.args[0].expr == sympy.prod(N - k for k in range(16)) / sympy.factorial(16)


def test_independent_dims_multiply():
    strided = " and ".join(f"0 <= {x} < {n} and {x} % 32 < 5" for x, n in zip("ijk", "NMK"))
    formula = count(f"[N, M, K] -> {{ [i, j, k] : {strided} }}")
    assert formula.is_Mul
    assert at(formula, N=34, M=64, K=3) == 7 * 10 * 3
    assert at(formula, N=34, M=-64, K=-3) == 0


@pytest.mark.parametrize(
    "text",
    [
        "[N, M] -> { [i, j] : 0 <= i < N and 0 <= j < M and j <= i + 2 }",
        "[N, M] -> { [i, j, k] : 0 <= k < j < i < N and M % 3 = 1 }",
        "[N, M] -> { [i, j] : 0 <= 2j <= i < N and i % 5 < 2 }",
        "[b, a, B] -> { [i, j, k] : 0 <= i < b and 2 <= j < a and -1 <= k < B }",
    ],
)
def test_formulas_are_in_normal_form(text):
    """We bypass sympy's constructors, so check that they would have built the same."""
    formula = count(text)
    for part in sympy.preorder_traversal(formula):
        if isinstance(part, sympy.Add | sympy.Mul | sympy.And | sympy.Pow | sympy.Mod):
            assert part.func(*part.args) == part
    assert all(symbol.is_integer for symbol in formula.free_symbols)


def test_formulas_equal_those_written_by_hand():
    formula = count("[N] -> { [i, j, k] : 0 <= k < j < i < N }")
    assert formula == sympy.Piecewise((N * (N - 1) * (N - 2) / 6, N >= 3), (0, True))
    assert pickle.loads(pickle.dumps(formula)) == formula


@pytest.mark.parametrize(
    "constraints",
    [
        "[i] : i >= N",
        "[i, j] : 0 <= i < N",
        "[i, j] : i = j",
        "[i, j] : 0 <= 2i - 3j <= 7 and 3i + 2j >= 0",
        "[i] : 0 <= i < 4 or (N = 7 and i % 2 = 0)",
    ],
)
def test_unbounded_sets_are_refused(constraints):
    with pytest.raises(pa.UnboundedError, match="unbounded"):
        count(f"[N] -> {{ {constraints} }}")


def test_a_ray_with_no_integer_point_is_not_unbounded():
    assert pa.count(pa.FlatAffineConstraints(2, 0, 0, [[2, -2, 1]])) == 0
    assert count("[N] -> { [i] : 0 <= i < 4 or N < 0 }", "N >= 0") == 4
    assert count("[N] -> { [i] : i >= 0 and N = 1 }", "N < 0 or N > 4") == 0


def test_every_kind_of_set():
    box = pa.HyperRectangularSet([0, 1], [["N", 9], 4], symbol_names=["N"])
    assert [at(pa.count(box), N=n) for n in (-1, 0, 9, 50)] == [0, 4, 40, 40]
    assert pa.count(pa.IntegerSet.parse("(d0) : (d0 >= 0, 4 - d0 >= 0)")) == 5
    assert pa.count(isl.BasicSet("{ [i] : 0 <= i < 3 }")) == 3
    assert pa.count(isl.Map("{ [i] -> [j] : 0 <= i < j < 4 }")) == 6
    assert pa.count(isl.UnionSet("{ A[i] : 0 <= i < 3; B[i, j] : 0 <= i, j < 2 }")) == 7
    assert pa.count(isl.UnionSet("{ }")) == 0


def test_awkward_names():
    names = ["lambda", "größe"]
    points = pa.FlatAffineConstraints(1, 2, 0, [], [[1, -1, 0, 0], [-1, 0, 1, 0]], (), names)
    assert at(pa.count(points, "lambda <= größe"), **{"lambda": 2, "größe": 5}) == 4


@pytest.mark.parametrize("arguments", [(3,), ("{ [i] }",), (parsed("[N] -> { [] }"), "N < N")])
def test_bad_arguments(arguments):
    with pytest.raises(pa.InvalidArgumentError):
        pa.count(*arguments)


def test_the_budget_ends_in_an_error():
    text = "[N] -> { [i, j, k] : i, j, k >= 0 and 1009i + 997j + 991k <= N }"
    with pa.limits(counting_steps=10), pytest.raises(pa.LimitError, match="counting_steps"):
        count(text)
