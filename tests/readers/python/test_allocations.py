"""A local array that takes its type from an input must round as NumPy's does."""

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.numpy_judge import assert_runs_as
from tests.support.running import defined

TEXT = """
def f(A, out):
    B = {creation}
    C = np.ones_like(B)
    for i in range(2):
        for j in range(3):
            B[i, j] = i / 3 + j * A[i, j]
            C[i, j] = B[i, j] * 1.7
            out[i, j] = C[i, j]
    return B
"""
CREATIONS = [
    "np.zeros_like(A)",
    "np.full_like(A, 2.5)",
    "np.zeros(A.shape, dtype=A.dtype)",
    "np.ones((3, 3), A.dtype)",
    "np.zeros_like(A, dtype=np.int16)",
]


def python_function(text):
    namespace = {"np": np}
    exec(text, namespace)
    return namespace["f"]


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
@pytest.mark.parametrize("creation", CREATIONS)
def test_it_runs_and_prints_as_python(creation, dtype):
    text = TEXT.format(creation=creation)
    kernel, model = pa.loads(text, "python"), np.ones((3, 3), dtype)
    expected = np.zeros((3, 3))
    result = python_function(text)(model, expected)
    for function in (kernel.run, python_function(kernel.to_python())):
        out = np.zeros((3, 3))
        np.testing.assert_array_equal(function(model, out), result, strict=True)
        np.testing.assert_array_equal(out, expected)


@needs_compiler
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_it_compiles(dtype):
    text = TEXT.format(creation="np.zeros_like(A)")
    model, out, expected = np.ones((3, 3), dtype), np.zeros((3, 3)), np.zeros((3, 3))
    found = pa.loads(text, "python").compile()(model, out)
    np.testing.assert_array_equal(found, python_function(text)(model, expected), strict=True)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    "value",
    [
        "np.where(A > 100, 2, 0) * A",
        "np.where(A > 100, a, 0) * A",
        "np.maximum(a, 1) * A",
        "np.abs(-3) * A",
        "np.add(len(A), 1) * A",
        "np.asarray(2) * A",
        "np.dot(A, 200)",
        "np.outer(A, 2.0)",
    ],
)
def test_a_function_of_numpy_makes_a_number_of_python_one_of_its_own(value, dtype):
    text = f"import numpy as np\ndef f(A, a):\n    return {value}"
    kernel = pa.loads(text, "python", like={"A": f"{dtype}[:]", "a": 1})
    arguments = np.array([3, 200], dtype), 2
    assert_runs_as([kernel.run, defined(kernel.to_python())], defined(text), arguments)


@pytest.mark.parametrize(
    "value",
    ["np.dot(A, s) + np.negative(s)", "np.full(2, s)", "np.array(t)", "(I * s).astype(np.int64)"],
)
def test_a_variable_that_starts_as_an_integer_may_hold_fractions_later(value):
    loop = f"for i in range(3): A += {value}; t = s; s = s + 0.5"
    text = f"import numpy as np\ndef f(A, I):\n s = t = 0\n {loop}"
    kernel = pa.loads(text, "python", like={"A": "float64[:]", "I": "int64[:]"})
    assert_runs_as([kernel.run], defined(text), [np.arange(2.0), np.arange(2)])


@pytest.mark.parametrize(
    "start",
    [
        "for i in range(3):\n  s = 0.5\n  if i == 1: break\n  s = 1",
        "for i in range(3):\n  s = 0.5\n  if i == 2: continue\n  s = 1",
        "for i in range(3):\n  s = 0.5\n  if I[1]: break\n else: s = 1",
        "s = 0.5\n for i in range(I[0]): s = 1",
        "for i in range(3): s = 2 ** -i",
        "s = 2 ** -1",
    ],
)
def test_an_array_holds_a_fraction_that_comes_by_any_path(start):
    text = f"def f(I):\n s = 0\n {start}\n scaled = I * s\n return scaled"
    kernel = pa.loads(text, "python", like={"I": "int64[:]"})
    assert_runs_as([kernel.run], defined(text), [np.arange(2)])


@pytest.mark.parametrize("like", [{"I": "int64[:]", "A": "float64[:]"}, None])
@pytest.mark.parametrize("update", ["p = q + 1; q = p + A", "p, q = q * 1, p + A"])
def test_fractions_may_reach_an_array_by_way_of_another(update, like):
    start = "I[0] += 1; A[0] += 1; p = I * 2; q = I + 1"
    text = f"def f(I, A):\n {start}\n for i in range(3): {update}\n return p"
    kernel = pa.loads(text, "python", like=like)
    assert_runs_as([kernel.run], defined(text), [np.arange(2), np.array([0.25, 0.5])])


@pytest.mark.parametrize(
    "loop",
    [
        "for i in range(2):\n  q, p = p, q\n  if i:\n   p += 1\n   q = A * 3",
        "for i in range(1): q, p = p, q + q\n q[0] = 9",
        "for i in range(2):\n  q += 1\n  for j in range(1): q = A[::-1]",
        "for i in range(1):\n  for j in range(1): q, p = p, q + q\n q[0] = 9",
    ],
)
def test_a_write_to_an_argument_under_another_name_is_refused(loop):
    text = f"def f(A):\n p = A; q = A * 2\n {loop}"
    with pytest.raises(pa.SourceError, match="second name"):
        pa.loads(text, "python", like={"A": "float64[:]"})


@pytest.mark.parametrize("first", [0.0, 1.0])
def test_a_name_keeps_its_argument_if_a_while_loop_never_runs(first):
    text = "def f(A):\n p = A\n while p[1] < 5 and A[0]: p = p * 2\n p += 1\n return p * 1"
    kernel = pa.loads(text, "python", like={"A": "float64[:]"})
    assert_runs_as([kernel.run], defined(text), [np.array([first, 1])])
