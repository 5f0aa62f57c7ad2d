import pytest
import sympy

import polyana as pa

NAMES = {name: sympy.Symbol(name, integer=True) for name in "NMi"}


def innermost(*ranges, assume=None):
    lines = [f"for {index} in range({ends}):" for index, ends in zip("ij", ranges)] + ["A[0] = 0"]
    body = "\n".join(" " * (depth + 1) + line for depth, line in enumerate(lines))
    kernel = pa.loads(f"def f(N: int, M: int, A, P):\n{body}", format="python")
    return (kernel.assume(assume) if assume else kernel).loops[-1]


@pytest.mark.parametrize(
    ("ranges", "assume", "formula", "constant", "divisor"),
    [
        (["3, 20, 4"], None, "5", 5, 5),
        (["9, 2"], None, "0", 0, 0),
        (["10, 0, -3"], None, "4", 4, 4),
        (["6, N"], None, "Max(0, N - 6)", None, 1),
        (["N"], "N >= 0", "N", None, 1),
        (["N"], "N % 12 == 0", "Max(0, N)", None, 12),
        (["N"], "N == 6 or N == 9", "N", None, 3),
        (["N"], "N <= 0", "0", 0, 0),
        (["0, 8 * N, 2"], None, "Max(0, 4*N)", None, 4),
        (["min(N, M)"], None, "Max(0, Min(M, N))", None, 1),
        (["min(N, M)"], "0 <= N <= M", "N", None, 1),
        (["0, N, 6", "i"], None, "Max(0, i)", None, 6),
        (["0, N, 4", "i, min(i + 4, N)"], "N % 4 == 0", "4", 4, 4),
        (["0, N, 4", "i, min(i + 4, N)"], "N % 4 == 2", "Max(0, Min(N, i + 4) - i)", None, 2),
        (["0", "5"], None, "5", 5, 5),
        (["4 * N * M"], None, "Max(0, 4*M*N)", None, 4),
        (["N", "i * M, i * M + 3"], None, "3", 3, 3),
    ],
)
def test_trip_counts(ranges, assume, formula, constant, divisor):
    loop = innermost(*ranges, assume=assume)
    assert loop.trip_count == sympy.sympify(formula, NAMES)
    assert (loop.constant_trip_count, loop.trip_count_divisor) == (constant, divisor)


def test_bounds_from_data_have_no_formula():
    loop = innermost("N", "P[i], P[i + 1]")
    assert (loop.trip_count, loop.constant_trip_count, loop.exact) == (None, None, False)
    assert loop.needs_cleanup(2)


def test_cleanup_follows_the_divisor():
    loop = innermost("N", assume="N % 8 == 0")
    assert [loop.needs_cleanup(factor) for factor in (1, 3, 4, 16)] == [False, True, False, True]
    with pytest.raises(pa.PolyanaError, match="positive"):
        loop.needs_cleanup(0)


@pytest.mark.parametrize("stop", ["n // m", "n % m"])
def test_a_division_by_zero_has_no_formula(stop):
    kernel = pa.loads(f"def f(n, m, A):\n for i in range({stop}): A[i] = 0", "python")
    assert kernel.loop("i").trip_count is not None
    assert kernel.bind(m=0).loop("i").trip_count is None
