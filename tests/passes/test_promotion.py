"""Python kernels against CPython and NumPy: operations, by pairs of types, by edge values."""

import itertools
import math
import os
import random

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.running import ENGINES, compiled, defined, interpreted, printed

HEAD = "import math\nimport numpy as np\n"
INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
KINDS = [bool, int, float, *(np.dtype(x).type for x in ("bool", *INTEGERS, "float32", "float64"))]
OPERATORS = "+ - * / // % << >> & | ^ < <= == != > >="
BINARY = [f"a {sign} b" for sign in OPERATORS.split()] + [
    *(f"{f}(a, b)" for f in ("min", "max", "np.minimum", "np.maximum", "np.fmax", "np.copysign")),
    *("np.clip(a, b, 100)", "np.clip(a, -1, b)", "np.where(a > 1, a, b)", "max(a, 1, b)"),
    *("(a if a > 1 else b) * 2", "max(a, b) + 1", "np.logical_xor(a, b)", "np.int64(a) * b"),
    *("np.float64(a) * b", "int(a) * b", "np.abs(a) * b", "(a > 0) + (b > 0)", "a + True + b"),
    *("(a > 0 and b > 0) + (a > 1)", "a ** 2 + b", "np.square(a) - b", "np.uint8(a) + b", "b"),
]
UNARY = [
    *(
        "-a",
        "~a",
        "abs(a)",
        "not a",
        "a + 300",
        "a > -1",
        "a << 33",
        "a >> 70",
        "2 ** a",
        "a * 0.1",
    ),
    *(f"np.{f}(a)" for f in ("fabs", "sign", "round", "floor", "rint", "isnan", "isinf", "int8")),
    *("np.clip(a, 0.0, 255.0) * 2", "np.maximum(0.0, a)", "math.isnan(a)", "a // 3", "a % -3"),
]
EXPRESSIONS = BINARY + UNARY
# Setting THOROUGH tries every pair of kinds.
PAIRS = list(itertools.product(KINDS, repeat=2))
PAIRS = PAIRS if os.environ.get("THOROUGH") else random.Random(0).sample(PAIRS, 4)


def python(text):
    return pa.loads(text, format="python", function="f")


def edges(kind):
    dtype = np.dtype(kind)
    if dtype.kind == "b":
        return [kind(0), kind(1)]
    if dtype.kind == "f":
        return [kind(x) for x in (0, 0.1, -2.5, 200, 1e30, math.inf, math.nan)]
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return [kind(x) for x in (0, 2, 33, -1, -7, 300, low, high) if low <= x <= high]


def outcome(function, errors, which, a, b):
    """The result as a double, and the low digits that a double would lose."""
    real, whole = np.zeros(1), np.zeros(1, np.uint64)
    try:
        with np.errstate(all="ignore"):
            function(np.array([which]), a, b, real, whole)
    except errors as error:
        return error
    return repr(real[0] + 0.0), whole[0]


def accepted(expression, first, second):
    """The type of the result, if Python has the operation for these kinds."""
    try:
        with np.errstate(all="ignore"):
            names = {"np": np, "math": math, "a": first(1), "b": second(1)}
            return np.asarray(eval(expression, names)).dtype
    except (TypeError, OverflowError):
        return None


@needs_compiler
@pytest.mark.parametrize(("first", "second"), PAIRS, ids=lambda kind: repr(kind)[8:-2])
def test_operations_give_what_python_gives(first, second):
    lines, expressions = [], []
    for expression in EXPRESSIONS:
        dtype = accepted(expression, first, second)
        if dtype is not None and dtype != "float16":
            lines += [f"    if W[0] == {len(expressions)}:", f"        R[0] = {expression}"]
            if dtype.kind != "f" and not {first, second} & {float, np.float32, np.float64}:
                lines += [f"        U[0] = ({expression}) % 101"]
            expressions.append(expression)
    text = HEAD + "def f(W, a, b, R, U):\n" + "\n".join(lines)
    original, kernel = defined(text), python(text)
    engines = interpreted(kernel), printed(kernel), compiled(kernel)
    raised = (ArithmeticError, ValueError, TypeError)
    rng, wrong, refused, total = random.Random(1), [], [], 0
    values = list(itertools.product(edges(first), edges(second)))
    for which, expression in enumerate(expressions):
        for a, b in values if os.environ.get("THOROUGH") else rng.sample(values, 4):
            huge = "<<" in expression or "2 **" in expression
            if huge and int in (first, second) and max(abs(float(a)), abs(float(b))) > 300:
                continue  # Python would fill the memory
            right = outcome(original, raised, which, a, b)
            slow = engines[: 2 if rng.random() < 0.02 else 0]
            for engine in (*slow[:1], *engines[1:]):
                found = outcome(engine, (pa.RunError, *raised), which, a, b)
                total += 1
                if engine is engines[2] and isinstance(found, pa.RunError):
                    refused += [] if isinstance(right, Exception) else [(expression, a, b)]
                elif found != right and not all(isinstance(x, Exception) for x in (found, right)):
                    wrong.append((engines.index(engine), expression, a, b, found, right))
    assert not wrong, "\n".join(map(str, wrong[:: len(wrong) // 6 + 1]))
    assert len(refused) < total / 15, refused


def ran(engine, body, **arrays):
    kernel = python(f"{HEAD}def f({', '.join(arrays)}):\n    " + body.replace("\n", "\n    "))
    return engine(kernel)(**arrays)


def u8(*values):
    return np.array(values, np.uint8)


@pytest.mark.parametrize("engine", [*ENGINES, printed])
@pytest.mark.parametrize(
    ("body", "array", "right"),
    [
        ("return np.maximum(0.0, A[0])", np.array([math.nan]), math.nan),
        ("return np.minimum(A[0], A[1])", np.array([0, math.nan]), math.nan),
        ("return np.clip(A[0], 0.0, 1.0)", np.array([math.nan]), math.nan),
        ("return np.where(A[0] < 0, 0.0, A[0])", np.array([math.nan]), math.nan),
        ("return max(0.0, A[0])", np.array([math.nan]), 0.0),
        ("return max(A[0], max(A[1], A[2]))", np.array([0, math.nan, 5]), 0.0),
        ("return np.clip(A[0], 0.0, 255.0) * 2", u8(200), 400),
        ("return np.int64(A[0]) * A[1]", u8(200, 200), 40000),
        ("return np.int64(200) * A[1]", u8(200, 200), 40000),
        ("return np.maximum(len(A), 200) * A[0]", u8(200), 40000),
        ("return np.float64(A[0]) * A[0]", np.float32([0.1]), float(np.float32(0.1)) ** 2),
        ("return np.sqrt(float(A[0])) * A[0]", np.float32([2]), math.sqrt(2) * 2),
        ("s = A[0] > 0\nfor i in range(4): s += A[i] > 0\nreturn s", np.ones(4), True),
        ("s = True\nfor i in range(4): s += A[i] > 0\nreturn s", np.ones(4), True),
        ("return max(A[0], 0.1) * 3", np.float32([0]), 0.1 * 3),
        ("return (A[0] if A[0] > 1 else 0.5) * 2", u8(200), 144),
        ("return A[0] > -1", np.uint64([3]), True),
        ("return A[0] << 33", np.int32([5]), 0),
        ("t = A[0]\nt = t + t\nt = t * 0.5\nreturn t", u8(200), 72),
        ("s = -1\nfor i in range(2): s = max(s, A[i])\nreturn s", u8(7, 9), 9),
        ("s = 1000\nfor i in range(2): s = min(s, A[i])\nreturn s", u8(250, 251), 250),
    ],
)
def test_known_results(engine, body, array, right):
    with np.errstate(all="ignore"):
        np.testing.assert_equal(float(ran(engine, body, A=array)), right)


@needs_compiler
@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("A[0] = A[0] + 300", "out of the range"),
        ("for i in range(300): A[0] = i", "out of the range"),
        ("s = 1\nfor i in range(5): s *= 1000003\nA[0] = s % 7", "64 bits"),
        ("A[0] = 1.0 / int(A[0] - 1)", "division by zero"),
    ],
)
def test_compiled_code_raises_where_it_cannot_match(body, problem):
    with pytest.raises(pa.RunError, match=problem):
        ran(compiled, body, A=u8(1))


@needs_compiler
@pytest.mark.parametrize(
    ("body", "first", "data", "right"),
    [
        ("for i in range(8): m[0] += X[i]\nreturn m[0]", np.int64([100]), np.full(8, -0.5), 92),
        ("s = X[0] > 0\nfor i in range(4): s += X[i] > 0\nreturn s", u8(0), np.ones(4), True),
    ],
)
def test_a_reduction_that_its_types_undo_runs_in_order(body, first, data, right):
    def engine(kernel):
        parallel = kernel.schedule().parallelize("i", reductions=True).apply()
        assert "pragma omp" not in parallel.to_c(
            dtypes={"m": first.dtype} if "m[" in body else None
        )
        return parallel.compile(openmp=True, flags=["-O0"])

    result = ran(engine, body, m=first.copy(), X=data)
    assert result == right and type(result) is type(right)


MIXED_PRECISIONS = """
def f(w, F, X, out):
    last = 0.1
    total = 0.0
    for i in range(len(F)):
        x = F[i] if F[i] > 0 else X[i]
        y = max(F[i], 0.5)
        out[i, 0] = x * 3.3 + y / 0.7
        out[i, 1] = last * 1.7 + w * 0.3 + (last > 0.1)
        last = F[i] if i % 2 else 0.1
        w = w * F[i]
        total += F[i]
    return total / 3 + 0.1
"""


@needs_compiler
def test_a_variable_that_is_float32_on_some_paths_rounds_as_in_python():
    kernel, random = python(MIXED_PRECISIONS), np.random.default_rng(0)
    expanded = kernel.schedule().expand("x", "i").privatize("y").apply()
    for function, n in itertools.product(map(compiled, (kernel, expanded)), (0, 20)):
        given = 0.1, random.normal(size=n).astype("f4"), random.normal(size=n)
        right, found = np.zeros((2, n, 2))
        assert function(*given, found) == float(defined(MIXED_PRECISIONS)(*given, right))
        assert (found == right).all()
