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


@either
@pytest.mark.parametrize("test", ["B[i] > 100", "B[i] == 0", "B[i] < -2", "B[i] == B[i - 1]"])
def test_branches_that_data_near_one_never_takes(test, compiled):
    first, second = (loop(f"A[i] = 0; if ({test}) A[i] = {x}") for x in (1, 2))
    assert verify(first, second, n=60, compiled=compiled).difference[2:] == (1, 2)
    assert verify(first, first, n=60, compiled=compiled)


def summing(last_line, header="def f(n, A):\n    T = np.zeros(n)", factor=1):
    body = f"    for i in range(n):\n        T[i] = {factor} * A[i]\n    {last_line}"
    return python(f"import numpy as np\n{header}\n{body}")


@pytest.mark.parametrize(
    "first, second, reason",
    [
        (loop("if (B[i] > 1e9) A[i] = 1"), loop("if (B[i] > 1e9) A[i] = 2"), "under a test"),
        (summing("return T[0]"), summing("pass", factor=2), "only the first kernel returns T[0]"),
        (summing("pass"), summing("pass", "def f(n, A, T):", 2), "T is local to one kernel"),
    ],
)
def test_comparing_nothing_is_not_agreement(first, second, reason):
    report = verify(first, second, n=5, compiled=False)
    assert report.status == "inconclusive" and reason in report.reason


@pytest.mark.parametrize("factor, status", [(1, "agree"), (2, "differ")])
def test_a_returned_array_is_compared_with_the_argument_that_stands_for_it(factor, status):
    in_place = summing("pass", "def f(n, A, T):", factor)
    assert verify(summing("return T"), in_place, n=5, compiled=False).status == status


@needs_compiler
def test_a_power_of_two_that_is_no_integer_of_c():
    k = python("def f(n, m, A):\n    for i in range(n):\n        A[i] = 2 ** (i - m)")
    assert verify(k, k, n=63, m=0, compiled=True).cells == 63
    for n, m, message in ((3, 2, "-2 is not"), (64, 0, "63 is not")):
        with pytest.raises(pa.RunError, match=message):
            verify(k, k, n=n, m=m, compiled=True)


@either
def test_a_scalar_input_may_be_given(compiled):
    scaled, fixed = loop("A[i] *= s"), loop("A[i] *= 2.5")
    assert verify(scaled, fixed, n=5, s=2.5, compiled=compiled)
    assert not verify(scaled, fixed, n=5, s=2, compiled=compiled)
    with pytest.raises(pa.InvalidArgumentError, match="s must be a number"):
        verify(scaled, fixed, n=5, s="2")


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=needs_compiler)])
@pytest.mark.parametrize(
    "other", ["B[i] >> 1", "(signed char)B[i] / 2", "(B[i] + 1 - 1L) / 2 % 99999"]
)
def test_integers_come_from_their_whole_range(other, compiled):
    text = "void f(int n, int *A, int *B) {{ for (int i = 0; i < n; i++) A[i] = {}; }}"
    first, second = c(text.format("B[i] / 2")), c(text.format(other))
    assert all(
        pa.verify(first, second, n=12, seed=seed, compiled=compiled).status == "differ"
        for seed in range(5)
    )


def float_sum(update, start="s[0]"):
    loop = f"for (int i = 0; i < n; i++) t {update};"
    return c(f"void f(int n, float *A, float *s) {{ float t = {start}; {loop} s[0] = t; }}")


@pytest.mark.parametrize("start", ["0", "s[0]"])
def test_the_tolerance_follows_the_data(start):
    plus, minus = (float_sum(f"{sign}= A[i] * 1e-6f", start) for sign in "+-")
    for kernel, status in ((plus, "agree"), (minus, "differ")):
        parallel = kernel.schedule().parallelize("i", reductions=True).apply()
        assert pa.verify(plus, parallel, n=12).status == status


def test_terms_that_cancel_are_no_difference():
    kernel = float_sum("+= A[i] - A[n - 1 - i]", "0")
    assert pa.verify(kernel, kernel.schedule().parallelize("i", reductions=True).apply(), n=101)


@needs_compiler
@pytest.mark.parametrize("around", ["", "for (int k = 0; k < 2; k++)"])
def test_a_missing_initial_value_shows(around):
    text = "void f(int n, double *A) {{ {} {{ double s{}; for (int i = 0; i < n; i++) s += A[i];"
    first, second = (c(text.format(around, x) + " A[0] = s; } }") for x in (" = 0", ""))
    assert pa.verify(first, second, n=12, compiled=True).status == "differ"


def test_loops_that_never_run_show_nothing():
    text = "void f(int n, double *A) {{ for (int i = 20; i < n; i++) A[i] = {}; }}"
    report = pa.verify(c(text.format(1)), c(text.format(2)), n=12)
    assert report.status == "inconclusive" and "no loop" in report.reason


@needs_compiler
def test_lengths_that_only_the_fallback_needs_may_be_left_out():
    k = python("def f(m, A):\n    for i in range(m):\n        A[i] += 1\n    A[m - 1] = 1.0")
    backwards = k.schedule().reverse("i").apply()
    assert k.assumptions == ("m >= 1",) and verify(k, backwards, m=4).cells == 4
    assert backwards.time(m=4, repeats=1) >= 0
    assert verify(k, backwards, m=4, A_shape0=6).cells == 4
    with pytest.raises(pa.InvalidArgumentError, match="needs a value for A_shape0"):
        verify(k, backwards, m=0)
