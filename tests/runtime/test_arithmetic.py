"""Random expressions, against the source itself as the C compiler or Python runs it."""

import ctypes
import random

import numpy as np
import pytest

from polyana.runtime.compiler import build
from tests.support.external import needs_compiler
from tests.support.running import c, compiled, defined, interpreted, printed, python

N, STATEMENTS = 12, 40
C_TYPES = {
    "signed char": "int8",
    "unsigned char": "uint8",
    "short": "int16",
    "int": "int32",
    "unsigned": "uint32",
    "long": "int64",
    "unsigned long": "uint64",
    "float": "float32",
    "double": "float64",
}


def c_expression(rng, depth, real):
    """Signed values stay small and divisors odd, so that nothing is undefined."""
    if not depth:
        arrays = [f"{dtype}s[i]" for dtype in C_TYPES.values() if real or "int" in dtype]
        return rng.choice([*arrays, "i", "(i - 5)", "3", "(-7)", *["0.1", "0.3f"] * real])
    a, b = (c_expression(rng, depth - 1, real and rng.random() < 0.8) for _ in "ab")
    whole = c_expression(rng, depth - 1, False)
    forms = [f"({a} {sign} {b})" for sign in ("+", "-", "*", "<", "==", "&&", "||")]
    forms += [f"({a} / ({whole} | 1))", f"({whole} ? {a} : {b})", f"(-{a})", f"(!{a})"]
    forms += [f"(({rng.choice(list(C_TYPES)[: 9 if real else 7])}){whole})"]
    if real:
        forms += [f"sqrt(fabs({a}))", f"fminf({a}, {b})", f"round({a})", f"sin({a})"]
    else:
        forms += [f"({a} % ({b} | 1))", f"({a} ^ ~{b})", f"({a} >> 2)"]
    return rng.choice(forms)


@needs_compiler
@pytest.mark.parametrize("seed", range(4))
def test_c_conversions(seed):
    rng, lines = random.Random(seed), []
    for row in range(STATEMENTS):
        dtype = rng.choice(list(C_TYPES.values()))
        value = c_expression(rng, 2, "float" in dtype)
        lines.append(f"{dtype}_out[{row}][i] {rng.choice(['=', '+='])} {value};")
    declared = [f"{x} {d}s[{N}], {x} {d}_out[{STATEMENTS}][{N}]" for x, d in C_TYPES.items()]
    body = "\n".join(lines)
    text = f"#include <math.h>\nvoid f({', '.join(declared)}) {{\n"
    text += f"for (int i = 0; i < {N}; i++) {{\n{body}\n}}}}"

    def arguments():
        data = np.random.default_rng(seed)
        pairs = [
            ((data.random(N) * 200 - 100).astype("float64" if "f" in d else int).astype(d), d)
            for d in C_TYPES.values()
        ]
        return [x for given, d in pairs for x in (given, np.ones((STATEMENTS, N), d))]

    expected, library = arguments(), build(text, ["-O0", "-fno-builtin"])
    library.f(*(ctypes.c_void_p(x.ctypes.data) for x in expected))
    for engine in (interpreted, compiled, printed):
        found = arguments()
        engine(c(text))(*found)
        for row, line in enumerate(lines):
            for ours, theirs in zip(found[1::2], expected[1::2]):
                np.testing.assert_array_equal(ours[row], theirs[row], f"{engine.__name__}: {line}")


def python_expression(rng, depth):
    if not depth:
        return rng.choice(["A[i]", "A[i]", "B[i]", "B[i]", "i", "3", "0.1", "alpha"])
    a, b = python_expression(rng, depth - 1), python_expression(rng, depth - 1)
    forms = [f"({a} {sign} {b})" for sign in "+-*"] + [f"({a} {s} 3)" for s in ("/", "//", "%")]
    forms += [
        f"(A[i] - {a}) ** 2",
        f"abs({a})",
        f"({a} * (A[i] < {b}))",
        f"np.sqrt(abs({a} * 1.0))",
    ]
    return rng.choice([*forms, f"math.sin({a})"])


@needs_compiler
@pytest.mark.parametrize(
    "first, second",
    [("float32", "float32"), ("float32", "int64"), ("int32", "float64"), ("int16", "int32")],
)
def test_numpy_conversions(first, second):
    rng = random.Random(first + second)
    lines = [f"R[{row}, i] = {python_expression(rng, 2)}" for row in range(STATEMENTS)]
    text = f"import math, numpy as np\ndef f(alpha, A, B, R):\n    for i in range({N}):\n        "
    text += "\n        ".join(lines)
    A, B = np.random.default_rng(0).random((2, N)) * 300 - 150
    inputs = 0.7, A.astype(first), B.astype(second)
    expected = np.zeros((STATEMENTS, N))
    with np.errstate(all="ignore"):
        defined(text)(*inputs, expected)
    for engine in (interpreted, compiled, printed):
        found = np.zeros_like(expected)
        engine(python(text))(*inputs, found)
        for line, ours, theirs in zip(lines, found, expected):
            np.testing.assert_array_equal(ours, theirs, f"{engine.__name__}: {line}")


def test_python_kernels_take_any_dtype():
    k = python("def f(A):\n    for i in range(1, len(A)):\n        A[i] = A[i] * A[i - 1] + 1")
    A, B = np.array([1j, 2, 3]), np.array([2**70, 2, 3], object)
    k(A), k(B)
    assert A.tolist() == [1j, 1 + 2j, 4 + 6j] and B[2] == 3 * (2**71 + 1) + 1
