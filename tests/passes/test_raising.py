"""What the passes make of jumps and counters in C: exact where they can be, and as gcc runs it."""

import numpy as np
import pytest

import polyana as pa
from tests.support import native

LOOP = "for (int i = 0; i < n; i++)"
PARALLEL = {
    "break_first": f"{LOOP} {{ if (i > m) break; A[i] = 1; }}",
    "break_last": f"{LOOP} {{ A[i] = 1; if (2 * i >= m) break; }}",
    "break_on_equal": "for (int i = n; i > 0; i -= 2) { if (i == m) break; A[i] = 1; }",
    "break_of_two": f"{LOOP} for (int j = 0; j < 3; j++){{ if (i > m) return; A[3 * i + j] = 1; }}",
    "early_return": f"if (m < 2) return; {LOOP} A[i] = 1;",
    "deep_continue": f"{LOOP} {{ if (i > 1) {{ if (i < m) continue; A[i] = 2; }} A[i] += 1; }}",
    "forward_goto": f"{LOOP} {{ if (i == m) goto end;"
    "if (i < 2) goto mid; A[i] = 2; mid: A[i]++; end:; }",
    "switch_": f"{LOOP} switch (i % 4)"
    "{ case 0: A[i] = 1; case 1: A[i] += 2; break; default: A[i] = 7; }",
    "counter": f"int k = 1; {LOOP} {{ A[k++] = 1; A[k++] = 2; }} A[60] = k;",
    "both_arms": f"int k = 0; {LOOP} if (i < m) A[k++] = 1; else {{ k += 2; A[--k] = 2; }}",
    "nested": f"int k = 0; {LOOP} for (int j = 0; j < 3; j++) A[k++] = j; A[60] = k;",
    "rectangle": f"long k = 0; {LOOP} for (int j = 0; j < m; j++) A[k++] = j;",
    "while_up": "int i = 1; while (i <= n) { A[i] = 1; i += 2; } A[60] = i;",
    "while_down": "while (n-- > 0) A[n] = 1; A[60] = n;",
    "do_while": "int i = 0; do A[i] = 1; while (++i < n); A[60] = i;",
    "pointer": "for (long *p = A + 1; p < A + n; p++) *p = 1;",
    "loaded": "long half = B[0]; for (int i = 0; i < half; i++) A[i + half] = A[i] + 1;",
}
NOT_EXACT = {
    "search": (f"{LOOP} {{ if (B[i] > 4) break; A[i] = 1; }}", "the loop i ends if B[i] > 4"),
    "walk": (
        "int i = 0; while (B[i] < 5) i = B[i]; A[0] = i;",
        "the while loop ends unless B[i] < 5",
    ),
    "stride": ("for (int i = 0; i < n; i += m + 2) A[i] = 1;", "of the loop i is not a constant"),
    "back": (
        "int i = 1; again: A[i] = 1; i *= 2; if (i < n) goto again;",
        "the while loop ends",
    ),
}
OTHERS = {
    "triangle": f"int k = 0; {LOOP} for (int j = 0; j <= i; j++) A[k++] = j; A[60] = k;",
    "packing": f"int k = 0; {LOOP} if (B[i] > 2) A[k++] = i;",
    "wrapped_limit": "unsigned long i = 3; while (i > m - 1 && m < 3) A[i--] = 1;",
    "wrapped_and_break": "unsigned long i = 0; while (i < m) { if (B[i] > 4) break; A[i++] = 1; }",
    "long_switch": f"{LOOP} switch (40 * B[i]) {{"
    + "".join(f"case {c}: A[i] = {c}; break;" for c in range(256))
    + "}",
    "only_counted": f"int k = 0; {LOOP} k += 2; A[0] = k;",
    "unset": f"int k; if (n > 0) k = 0; {LOOP} A[k++] = 1;",
    "division": "int k = 0; for (int i = 0; i < m; i++) { A[k] = 1; k += 4 / m; } A[60] = k;",
}
CASES = PARALLEL | OTHERS | {name: text for name, (text, _) in NOT_EXACT.items()}


def source(name):
    return f"void {name}(long n, long m, long *A, long *B) {{ {CASES[name]} }}\n"


def load(name):
    return pa.loads(source(name), function=name)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return native.build("".join(map(source, CASES)), tmp_path_factory.mktemp("raising"))


@pytest.mark.parametrize("name", CASES)
def test_it_runs_as_gcc_runs_it(name, library):
    kernel, table = load(name), np.array([3, 0, 1, 4, 6, 2, 5, 0])
    for n, m in [(0, 0), (1, 4), (7, 3), (6, -1), (6, 6)]:
        expected, found = np.zeros(64, int), np.zeros(64, int)
        native.call(library[name], n, m, expected, table)
        kernel.run(n, m, found, table)
        assert found.tolist() == expected.tolist(), (n, m)


@pytest.mark.parametrize("name", PARALLEL)
def test_affine_jumps_and_counters_are_exact(name):
    kernel = load(name)
    assert all(loop.exact and loop.parallel for loop in kernel.loops)
    assert all(statement.exact for statement in kernel.statements)


@pytest.mark.parametrize("name", NOT_EXACT)
def test_a_loop_that_is_not_exact_says_why(name):
    kernel = load(name)
    (loop,) = kernel.loops
    (reason,) = loop.reasons
    assert not loop.exact and reason.line == 1 and NOT_EXACT[name][1] in reason.text
    assert str(reason) in str(kernel)
    assert loop.constant_trip_count is None and loop.trip_count_divisor == 1
    assert (loop.trip_count is None) == (not loop.parallel) == (name != "stride")


def test_a_counter_under_a_test_of_data_keeps_its_loop_serial():
    assert not load("packing").loop("i").parallel


def test_a_triangle_counts_by_a_formula():
    assert load("triangle").statements[0].text == "A[j + i + i * (i - 1) // 2] = j"


def test_what_is_only_counted_stays_a_reduction():
    assert [x.array for x in load("only_counted").loop("i").reductions] == ["k"]


def test_a_loaded_integer_is_a_parameter_that_callers_do_not_pass():
    kernel = load("loaded")
    assert "half" in kernel.parameters and str(kernel.loop("i").trip_count) == "Max(0, half)"
    tiled = kernel.schedule().tile({"i": 4}).apply()
    assert "half = B[0];" in tiled.to_c()
    assert pa.verify(kernel, tiled, n=0, m=0, half=9, compiled=False).status == "agree"
    assert pa.crosscheck(kernel)


def test_the_code_around_a_loop_that_data_ends_can_be_transformed():
    kernel = pa.loads(
        "void f(int n, double A[n][n]) { for (int r = 0; r < n; r++)"
        "for (int i = 0; i < n; i++) { if (A[r][i] > 0.8) break; A[r][i] += 1; } }"
    )
    result = kernel.schedule().reverse("r").parallelize("r").apply()
    assert pa.verify(kernel, result, n=9).status == "agree"
    assert isinstance(kernel.statements[-1].count, pa.UpperBound)
    with pytest.raises(pa.PolyanaError):
        kernel.schedule().unroll("i", 2).apply()
    with pytest.raises(pa.UnsupportedError, match="data decides when the loop i ends"):
        kernel.to_mlir()


def test_a_compiled_while_stops_at_a_subscript_that_is_out_of_range():
    kernel = pa.loads("void f(long *A) { int i = 0; while (A[i] == 0) i += 1 + A[i]; A[0] = i; }")
    with pytest.raises(pa.PolyanaError, match="A"):
        kernel.compile()(np.zeros(4, int))


IN_PYTHON = {
    "share": "s = 0\n    for i in range(n, len(A), m):\n        s += A[i] * A[i]\n    return s",
    "downward": "s = 0\n    for i in range(9, 0, m - 1):\n        s += A[n + i]\n    return s",
    "slices": "for i in range(n, 3, m):\n        A[i : i + 2] += 1",
    "counting": "i = m * m\n    while i < n:\n        A[i] = 1\n        i += 1\n    return i",
    "loaded": "h = int(A[3])\n    for i in range(h):\n        A[i + h] = A[i] + n",
    "doubling": "h = 1\n    while h < n:\n        for i in range(0, n, 2 * h):\n"
    "            A[i] += A[i + h]\n        h *= 2",
    "otherwise": "for i in range(len(A)):\n        if i > 5 * n:\n            break\n"
    "        A[i] = m\n    else:\n        A[0] = 9\n    return i",
}


def in_python(name):
    return f"def f(A, n, m):\n    {IN_PYTHON[name]}\n"


@pytest.mark.parametrize("name", IN_PYTHON)
def test_it_runs_and_prints_as_python_runs_it(name):
    kernel = pa.loads(in_python(name), format="python")
    exec(in_python(name), original := {})
    exec(kernel.to_python(), printed := {})
    for n, m in [(1, 4), (9, -2), (0, 2), (7, -1)]:
        expected = np.arange(30)
        result = original["f"](expected, n, m)
        for run in (kernel.run, printed["f"]):
            found = np.arange(30)
            assert run(found, n, m) == result and (found == expected).all(), (n, m)


def test_a_step_that_is_a_parameter_has_a_trip_count_and_a_reduction():
    kernel = pa.loads(in_python("share"), format="python")
    loop = kernel.loop("i")
    assert kernel.assumptions == ("m >= 1", "n >= 0")
    assert pa.evaluate(loop.trip_count, **dict(zip(kernel.parameters, [1, 4, 10]))) == 3
    assert [x.array for x in loop.reductions] == ["s"]
    assert pa.Kernel.from_program(kernel.program) == kernel


def test_python_loads_a_parameter_too():
    kernel = pa.loads(in_python("loaded"), format="python")
    assert "h" in kernel.parameters and kernel.loop("i").exact and kernel.loop("i").parallel


def test_a_while_that_counts_in_python_is_a_loop():
    text = "def f(A, n):\n    i = 0\n    while i < n:\n        A[i] = 1\n        i += 1"
    loop = pa.loads(text, format="python").loop("i")
    assert loop.exact and loop.parallel and str(loop.trip_count) == "Max(0, n)"
