import pytest

import polyana as pa
from polyana.api.code import verify
from polyana.runtime.errors import SubscriptError
from tests.support.external import needs_compiler, needs_polybench
from tests.support.polybench import ENTRIES, load_polybench
from tests.support.running import c, marked, python

either = pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=needs_compiler)])


def loop(statement, header="i = 1; i < n; i++", result=""):
    head = f"{'double' if result else 'void'} f(int n, double A[n], double B[1000], int P[n])"
    return c(f"double s; {head} {{ for (int {header}) {{ {statement}; }} {result} }}")


DOWN = "i = n - 1; i >= 1; i--"


@either
def test_an_order_that_matters_and_one_that_does_not(compiled):
    same = verify(loop("A[i] += B[i]"), loop("A[i] += B[i]", DOWN), n=9, compiled=compiled)
    assert same and (same.cells, same.tolerance, same.compiled) == (8, 0, compiled)
    wrong = verify(loop("A[i] += A[i-1]"), loop("A[i] += A[i-1]", DOWN), n=9, compiled=compiled)
    assert not wrong and wrong.difference[:2] == ("A", (2,)) and "A[2] is" in repr(wrong)


@pytest.mark.parametrize(
    "first, second, name",
    [
        (loop("s = A[i]"), loop("s = A[i]", DOWN), "s"),
        (loop("A[i] = 0"), loop("A[i] = B[i] = 0"), "B"),
        (
            loop("B[i] = 0", result="return A[0];"),
            loop("B[i] = 0", result="return A[1];"),
            "result 0",
        ),
        (loop("B[i] = A[i] < 0 ? 1 : 2"), loop("B[i] = 2"), "B"),
        (loop("B[i] = A[i] * 0.1"), loop("B[i] = A[i] / 10"), "B"),
    ],
)
def test_what_is_compared(first, second, name):
    assert verify(first, second, n=30, compiled=False).difference.array == name


def test_nan_everywhere_is_not_agreement():
    k = loop("A[i] = sqrt(-1 - A[i] * A[i])")
    assert verify(k, k, n=5, compiled=False).status == "inconclusive"
    k = loop("A[i] = log(A[i])")
    assert verify(k, k, n=50, compiled=False)


@either
def test_a_tolerance_only_for_what_a_reduction_reaches(compiled):
    up = loop("s += A[i]; B[i] = A[i] * 0.1")
    down = loop("s += A[i]; B[i] = A[i] * 0.1", DOWN)
    assert not verify(up, down, n=200, compiled=compiled)
    report = verify(up, marked(down, reductions=(("+", "s"),)), n=200, compiled=compiled)
    assert report and report.tolerance == 1e-9
    other = marked(loop("s += A[i]; B[i] = A[i] / 10"), reductions=(("+", "s"),))
    assert verify(up, other, n=200, compiled=compiled).difference.array == "B"
    assert verify(up, other, n=200, compiled=compiled, tolerance=1e-12)


@either
@pytest.mark.parametrize(
    "k",
    [
        loop("A[P[i] + 3] += i"),
        loop("A[P[P[i]]] += 1"),
        python("def f(n, A, P):\n    for i in range(n):\n        A[i * i + P[i]] += 1"),
    ],
)
def test_subscripts_from_data_stay_in_range(k, compiled):
    assert verify(k, k, n=20, compiled=compiled).cells > 2


@either
def test_a_kernel_that_leaves_its_arrays(compiled):
    good, bad = loop("A[i] = 1"), loop("A[i + 1] = 1")
    assert "only the second kernel fails" in repr(verify(good, bad, n=5, compiled=compiled))
    with pytest.raises(SubscriptError, match="5 is out of range"):
        verify(bad, good, n=5, compiled=compiled)


def test_across_languages_names_and_bindings():
    k = c("void f(int n, float A[n]) { for (int i = 0; i < n; i++) A[i] = A[i] * 0.1f; }")
    other = python("def g(size, X):\n    for j in range(size):\n        X[j] *= 0.1")
    assert verify(k, other, n=7, compiled=False).cells == 7
    assert verify(k.bind(n=4), k, compiled=False).cells == 4
    seeded = python("def g(seed, X):\n    for j in range(seed):\n        X[j] *= 2")
    assert verify(seeded, seeded, {"seed": 3}, compiled=False).cells == 3


def test_without_a_compiler_it_interprets(monkeypatch):
    monkeypatch.setenv("CC", "/no/cc")
    report = verify(loop("A[i] = 1"), loop("A[i] = 1"), n=3)
    assert report and not report.compiled


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, "needs a value for n"),
        ({"n": 3, "m": 3}, "no parameter is named 'm'"),
        ({"n": "3"}, "must be an integer"),
        ({"n": 10**12}, "verify_cells"),
        ({"n": 3, "tolerance": -1}, "tolerance"),
    ],
)
def test_bad_sizes(options, message):
    with pytest.raises(pa.PolyanaError, match=message):
        verify(loop("A[i] = 1"), loop("A[i] = 1"), **options)


@needs_polybench
@pytest.mark.parametrize("name", ENTRIES)
def test_polybench_equals_its_printed_forms(name):
    k = load_polybench(name)
    sizes = dict.fromkeys(k.parameters, 4)
    for again in (c(k.to_c()), python(k.to_python())):
        assert [x.parallel for x in again.loops] == [x.parallel for x in k.loops]
        # NumPy's exp of a float32 may differ from C's in the last digit.
        tolerance = 1e-5 if name == "deriche" else None
        assert verify(k, again, compiled=False, tolerance=tolerance, **sizes).cells


@either
def test_a_local_array_starts_the_same_in_both(compiled):
    def reading(cell):
        return c(
            f"void f(double A[3]) {{ double t[4]; for (int i = 0; i < 3; i++) A[i] = {cell}; }}"
        )

    assert verify(reading("t[i]"), reading("t[i]"), compiled=compiled).cells == 3
    assert not verify(reading("t[i]"), reading("t[i + 1]"), compiled=compiled)


def test_a_parameter_of_one_kernel_may_be_a_scalar_of_the_other():
    k = c("void f(int v, double A[3]) { for (int i = 0; i < 3; i++) A[i] = v; }")
    assert verify(k, python(k.to_python()), v=77, compiled=False)
